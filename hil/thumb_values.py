"""Follow Thumb instructions on the integers that are known, so that the static bound can rule out impossible paths.

None stands for any value. Floating-point values are never known, and what is not understood becomes unknown.
"""

import operator
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import lru_cache

from rlsgen.hil.cycle_model import Instruction
from rlsgen.hil.elf import Elf

SP, LR, PC = 13, 14, 15
WORD = 0xFFFF_FFFF
NUMBERS = {f"r{number}": number for number in range(13)} | {
    "sb": 9,
    "sl": 10,
    "fp": 11,
    "ip": 12,
    "sp": SP,
    "lr": LR,
    "pc": PC,
}


def _flags_where(holds: Callable[[int, int, int, int], object]) -> int:
    """A set of NZCV combinations, one bit each."""
    return sum(1 << nzcv for nzcv in range(16) if holds(nzcv >> 3, nzcv >> 2 & 1, nzcv >> 1 & 1, nzcv & 1))


ANY_FLAGS = 0xFFFF
_PAIRS = {
    ("eq", "ne"): _flags_where(lambda n, z, c, v: z),
    ("hs", "lo"): _flags_where(lambda n, z, c, v: c),
    ("mi", "pl"): _flags_where(lambda n, z, c, v: n),
    ("vs", "vc"): _flags_where(lambda n, z, c, v: v),
    ("hi", "ls"): _flags_where(lambda n, z, c, v: c and not z),
    ("ge", "lt"): _flags_where(lambda n, z, c, v: n == v),
    ("gt", "le"): _flags_where(lambda n, z, c, v: n == v and not z),
}
CONDITIONS = {
    name: flags for (yes, no), holds in _PAIRS.items() for name, flags in ((yes, holds), (no, holds ^ ANY_FLAGS))
}


def _signed(value: int) -> int:
    return value - (value >> 31 << 32)


_UNARY: dict[str, Callable[[int], int]] = {
    "mov": int,
    "movw": int,
    "mvn": operator.invert,
    "uxtb": lambda a: a & 0xFF,
    "clz": lambda a: 32 - a.bit_length(),
}
_BINARY: dict[str, Callable[[int, int], int]] = {
    **dict.fromkeys(("add", "addw", "cmn"), operator.add),
    **dict.fromkeys(("sub", "subw", "cmp"), operator.sub),
    **dict.fromkeys(("and", "tst"), operator.and_),
    **dict.fromkeys(("eor", "teq"), operator.xor),
    "orr": operator.or_,
    "mul": operator.mul,
    "rsb": lambda a, b: b - a,
    "bic": lambda a, b: a & ~b,
    "movt": lambda a, b: a & 0xFFFF | b << 16,
    "lsl": lambda a, b: a << (b & 0xFF),
    "lsr": lambda a, b: a >> (b & 0xFF),
    "asr": lambda a, b: _signed(a) >> (b & 0xFF),
}
_COMPARISONS = ("cmp", "cmn", "tst", "teq")
_ADDRESSING = re.compile(r"(.*?),? ?\[(\w+)(?:, (.*))?\](!)?(?:, (#.*))?")


@dataclass
class Values:
    registers: list[int | None]
    memory: dict[int, int] = field(default_factory=dict)
    """Known words, by address."""
    flags: int = ANY_FLAGS
    written: set[int | None] = field(default_factory=set)
    """The address of each word stored so far, with None for any that is not known."""

    def execute(self, elf: Elf, instruction: Instruction, address: int, is_guarded: bool) -> None:
        """Any instruction but a branch to a label. One that writes the program counter leaves its target there."""
        name = instruction.name
        self.registers[PC] = address + 4 if name in ("tbb", "tbh") else address + 4 & ~3
        if "{" in instruction.operands:
            self._transfer_list(elf, instruction)
        elif "[" in instruction.operands and name.startswith(("ld", "st", "vld", "vst", "tb")):
            self._transfer(elf, instruction)
        elif name.startswith("v"):
            if name == "vmrs":
                self.flags = ANY_FLAGS
            if instruction.registers and instruction.registers[0] in NUMBERS:
                self._forget(instruction.registers)
        else:
            # In an IT block, the short encodings leave the flags alone.
            self._compute(instruction, keeps_flags=is_guarded and instruction.size == 2)

    def _forget(self, names: list[str]) -> None:
        for name in names:
            if name in NUMBERS:
                self.registers[NUMBERS[name]] = None

    def _value(self, words: tuple[str, ...]) -> int | None:
        """An immediate or a register, with its shift if it has one."""
        first, *shift = words
        value = int(first[1:], 0) & WORD if first[0] == "#" else self.registers[NUMBERS[first]]
        if shift and value is not None:
            kind, _, amount = shift[0].partition(" #")
            return _BINARY[kind](value, int(amount, 0)) & WORD if kind in _BINARY and amount else None
        return value

    def _compute(self, instruction: Instruction, keeps_flags: bool) -> None:
        name, words = instruction.name, _words(instruction.operands)
        sets_flags = name in _COMPARISONS or (name.endswith("s") and not keeps_flags) or name in ("msr", "unknown")
        name = name.removesuffix("s")
        a = b = result = None
        if name in _UNARY:
            a = self._value(words[1:])
            result = None if a is None else _UNARY[name](a)
        elif name in _BINARY:
            is_short = len(words) == 2 or (len(words) == 3 and words[2][0] != "#" and words[2] not in NUMBERS)
            sources = words if is_short else words[1:]
            a, b = self._value(sources[:1]), self._value(sources[1:])
            result = None if a is None or b is None else _BINARY[name](a, b)
        elif name == "mla":
            a, b, addend = (self._value((word,)) for word in words[1:])
            result = None if a is None or b is None or addend is None else a * b + addend
        elif name == "adr":
            result = (self.registers[PC] or 0) + int(words[1][1:], 0)
        elif name not in ("adc", "sbc"):  # These leave their sources alone.
            self._forget(list(NUMBERS) if name == "unknown" else instruction.registers)
        if name not in _COMPARISONS and instruction.registers:
            self.registers[NUMBERS[instruction.registers[0]]] = None if result is None else result & WORD
        if sets_flags:
            self.flags = ANY_FLAGS if result is None else _flags_of(name, a, b, result)

    def _transfer(self, elf: Elf, instruction: Instruction) -> None:
        match = _ADDRESSING.fullmatch(instruction.operands)
        assert match, instruction
        names, base, index, writes_back, afterwards = match.groups()
        start, offset = self.registers[NUMBERS[base]], self._value(_words(index)) if index else 0
        address = None if start is None or offset is None else start + offset & WORD
        name = instruction.name
        size = 1 if name.endswith("b") else 2 if name.endswith("h") else 4
        if name.startswith("tb"):
            entry = self._load(elf, address, size)
            self.registers[PC] = None if entry is None or start is None else start + 2 * entry
            return
        is_plain = name in ("ldr", "ldrb", "ldrh", "ldrd", "str", "strd")
        self._move(elf, _words(names), address, size, is_store="st" in name, is_plain=is_plain)
        if writes_back or afterwards:
            step = int(afterwards[1:], 0) if afterwards else 0
            self.registers[NUMBERS[base]] = None if address is None else address + step & WORD

    def _transfer_list(self, elf: Elf, instruction: Instruction) -> None:
        before, _, listed = instruction.operands.rstrip("}").partition("{")
        name, names, base = instruction.name, _words(listed), NUMBERS[before.rstrip("!, ") or "sp"]
        size = sum(8 if each[0] == "d" else 4 for each in names)
        start, descends = self.registers[base], name.endswith(("push", "db"))
        address = None if start is None else start - size * descends
        self._move(elf, names, address, 4, is_store="st" in name or "push" in name, is_plain=True)
        if not before or "!" in before:
            self.registers[base] = None if address is None else address + size * (not descends)

    def _move(
        self, elf: Elf, names: tuple[str, ...], at: int | None, size: int, is_store: bool, is_plain: bool
    ) -> None:
        if is_store and at is None:
            self.memory.clear()
            self.written.add(None)
            return
        for name in names:
            width, number = 8 if name[0] == "d" else size, NUMBERS.get(name)
            if is_store and at is not None:
                for word in range(at & ~3, at + width, 4):
                    self.memory.pop(word, None)
                    self.written.add(word)
                if is_plain and at % 4 == 0 and number is not None and (value := self.registers[number]) is not None:
                    self.memory[at] = value
            elif number is not None:
                self.registers[number] = self._load(elf, at, size) if is_plain else None
            at = None if at is None else at + width

    def _load(self, elf: Elf, address: int | None, size: int) -> int | None:
        if address is None:
            return None
        if len(constant := elf.read(address, size, only_constants=True)) == size:
            return int.from_bytes(constant, "little")
        return self.memory.get(address) if size == 4 else None


@lru_cache(maxsize=1 << 14)
def _words(operands: str) -> tuple[str, ...]:
    return tuple(operands.split(", "))


def _flags_of(name: str, a: int | None, b: int | None, result: int) -> int:
    negative, zero = result >> 31 & 1, result & WORD == 0
    if name in ("add", "cmn", "sub", "cmp") and a is not None and b is not None:
        carry = result > WORD if name in ("add", "cmn") else a >= b
        overflow = _BINARY[name](_signed(a), _signed(b)) != _signed(result & WORD)
        return 1 << (negative << 3 | zero << 2 | carry << 1 | overflow)
    return 0b1111 << (negative << 3 | zero << 2)
