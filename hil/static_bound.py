"""The longest path through a function's Cortex-M machine code, in modelled cycles.

Each branch that depends on data is taken both ways. Those that depend only on known integers are decided, which
unrolls loops of fixed length, and keeps tests of one index from adding up to a path that no call can take.

Paths advance in the order of the code. Where two meet with the same integers in all that is still to be read, they
go on as one, with the higher cost and with what both know (abstract execution with merging, after Gustafsson).
"""

import heapq
from collections import Counter
from collections.abc import Collection, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import count
from typing import NamedTuple

from rlsgen.calls import state_dtype
from rlsgen.hil.control_flow import SLOTS, ControlFlow, is_conditional_branch, label, writes_pc
from rlsgen.hil.cores import Core
from rlsgen.hil.cycle_model import CycleModel, Instruction
from rlsgen.hil.elf import Elf
from rlsgen.hil.image import Firmware
from rlsgen.hil.thumb_values import ANY_FLAGS, CONDITIONS, LR, NUMBERS, PC, SP, Values
from rlsgen.interface import Status, interface_of

STEPS, STEPS_FOR_A_BUDGET = 400_000, 4_000_000
"""Instructions to follow before giving up, and where a verdict rests on the bound. 100,000 take about half a second."""
MOST_RETURNS = 200
"""To a loop's head with nothing new known. The loop's end then depends on data."""
APART, APART_IN_FIXED32 = {"project": 2}, {"rotate": 4, "settle": 4, "logarithm": 0}
"""Functions with many paths of their own, and how many of their arguments decide their loops."""
ARGUMENTS, STACK_TOP = (0x6000_0000, 0x6800_0000, 0x6900_0000, 0x6A00_0000), 0x7000_0000
STACK_BOTTOM = STACK_TOP - (1 << 24)


@dataclass(slots=True)
class _Path:
    address: int
    values: Values
    case: Mapping[int, int]
    """The words that it started with, for as long as they stand."""
    cycles: int = 0
    guards: tuple[int, ...] = ()
    """The conditions of the rest of an IT block."""
    overlap: int = 0
    returns: tuple[int, ...] = ()
    callers: tuple[Hashable, ...] = ()
    """What each caller will read after its call."""
    has_looped: bool = False

    def branch(self, flags: int) -> "_Path":
        values = self.values
        return replace(self, values=Values(list(values.registers), dict(values.memory), flags, values.written))

    def absorb(self, other: "_Path") -> None:
        mine, theirs = self.values, other.values
        self.cycles, self.overlap = max(self.cycles, other.cycles), min(self.overlap, other.overlap)
        mine.registers = [a if a == b else None for a, b in zip(mine.registers, theirs.registers, strict=True)]
        mine.memory = dict(mine.memory.items() & theirs.memory.items())


class _NoBound(Exception):
    pass


class Bound(NamedTuple):
    cycles: int
    without_repair: int
    """Of the paths that do not report REPAIRED."""


def bound_of(firmware: Firmware, name: str, phases: Collection[int] = ()) -> Bound | None:
    """Only where the arithmetic is single instructions: software floating point loops on its operands.

    With `phases`, it covers only the calls that come so far into an interval of decimation.
    """
    spec = firmware.spec
    has_fpu_for_it = firmware.core.cycle_table == "m4" and spec.precision == "float32"
    if not (has_fpu_for_it or (spec.is_fixed and firmware.core.cycle_table)):
        return None
    fields = state_dtype(spec).fields
    assert fields
    takes_turns = "axis" in fields and name != "acquire" and not spec.is_fixed
    cases = [{fields["axis"][1]: axis} for axis in range(spec.regression.n)] if takes_turns else [{}]
    cases = [{fields["phase"][1]: phase} for phase in phases] or cases
    operation = interface_of(spec).operation(name)
    pointers = 1 + sum(bool(argument.shape) for argument in operation.arguments)
    steps = STEPS_FOR_A_BUDGET if spec.budget.cycles or spec.budget.time else STEPS
    known = {
        f"{spec.name}_{function}": arguments
        for function, arguments in (APART_IN_FIXED32 if spec.is_fixed else APART).items()
    }
    # GCC may add a suffix to a name.
    stems = ((symbol.partition(".")[0], address) for symbol, address in firmware.image.symbols.items())
    apart = {address & ~1: known[stem] for stem, address in stems if stem in known}
    search = partial(longest_paths, firmware.image, firmware.core, f"{spec.name}_{operation.name}", pointers)
    paths = search(cases, steps, apart)
    if not paths and len(cases) > 1:
        paths = search([{}], steps, apart)  # All axes at once: less to follow, and less tight.
    if not paths:
        return None
    unrepaired = (cycles for status, cycles in paths.items() if not (status or 0) & Status.REPAIRED)
    return Bound(max(paths.values()), max(unrepaired))


def longest_paths(
    elf: Elf,
    core: Core,
    function: str,
    pointers: int = 0,
    cases: Sequence[Mapping[int, int]] = ({},),
    steps: int = STEPS,
    apart: Mapping[int, int] | None = None,
) -> dict[int | None, int]:
    """The most cycles for each value that the function can return, with None for values that are not known.

    Empty if a loop or a jump depends on data, or there is too much to follow. The first `pointers` arguments point to
    separate objects. One of `cases` must hold on entry: each gives words of the first object, by their offset.
    The functions at `apart` are followed once for all callers, knowing only so many of their arguments.
    """
    registers: list[int | None] = [None] * 16
    registers[:pointers], registers[SP] = ARGUMENTS[:pointers], STACK_TOP
    entry = elf.address_of(function) & ~1
    memories = ({ARGUMENTS[0] + offset: word for offset, word in case.items()} for case in cases)
    try:
        walker = _Walker(elf, core, entry, steps, apart or {})
        return walker.longest([_Path(entry, Values(list(registers), dict(memory)), memory) for memory in memories])
    except _NoBound:
        return {}


class _Walker:
    def __init__(self, elf: Elf, core: Core, entry: int, steps: int, apart: Mapping[int, int]) -> None:
        self._elf, self._model, self._steps_left = elf, CycleModel(elf, core), steps
        self._flow = ControlFlow(elf, self._model, entry)
        self._apart = apart
        self._summaries: dict[tuple[int | None, ...], tuple[int, set[int | None]]] = {}

    def longest(self, arrivals: list[_Path]) -> dict[int | None, int]:
        waiting: dict[Hashable, _Path] = {}
        queue: list[tuple[tuple[int, ...], int, Hashable]] = []
        results: dict[int | None, int] = {}
        loops, tickets = Counter[Hashable](), count()
        while True:
            for path in arrivals:
                if (key := self._key(path)) in waiting:
                    waiting[key].absorb(path)
                else:
                    waiting[key] = path
                    heapq.heappush(queue, (self._turn(path), next(tickets), key))
            if not queue:
                return results
            path = waiting.pop(key := heapq.heappop(queue)[2])
            if path.has_looped:
                loops[digest := hash((key, *path.values.registers, *path.values.memory.values()))] += 1
                if loops[digest] > MOST_RETURNS:
                    raise _NoBound
            arrivals = self._advance(path, results)

    def _turn(self, path: _Path) -> tuple[int, ...]:
        flow = self._flow
        rank = flow.rank[path.address]
        calls = (flow.rank[flow.call_before[address]] for address in path.returns)
        return *calls, flow.rank_again.get(path.address, rank) if path.has_looped else rank

    def _key(self, path: _Path) -> Hashable:
        """Paths with the same key go on as one."""
        if not path.case.items() <= path.values.memory.items():
            path.case = {}
        place = path.address, path.has_looped, path.returns, path.guards, path.values.flags
        return place, path.callers, self._to_be_read(path.address, path.values), *path.case.values()

    def _to_be_read(self, address: int, values: Values) -> Hashable:
        if (live := self._flow.live.get(address)) is None or (stack := values.registers[SP]) is None:
            raise _NoBound
        registers, word = values.registers, values.memory.get
        return stack, *[registers[place] if place < SLOTS else word(stack + place - SLOTS) for place in live]

    def _advance(self, path: _Path, results: dict[int | None, int]) -> list[_Path]:
        """To the next open decision, which is then taken each way, or to the start of a loop's next round."""
        values, rank, path.has_looped = path.values, self._flow.rank, False
        previous = None
        while not path.has_looped:
            self._steps_left -= 1
            if self._steps_left < 0:
                raise _NoBound
            address = path.address
            this, timing = self._model.instruction(address), self._model.timing(address)
            name, following, is_guarded = this.name, address + this.size, bool(path.guards)
            is_branch = is_conditional_branch(this)
            condition = path.guards[0] if is_guarded else CONDITIONS[name[1:]] if is_branch else ANY_FLAGS
            holds, fails = values.flags & condition, values.flags & ~condition
            if holds and fails:
                values.flags = fails
                return [_knowing_equality(each, previous) for each in (path, path.branch(holds))]
            path.guards, target = path.guards[1:], following
            previous = previous if timing.guarded else None if is_guarded else this
            if fails:
                path.cycles, path.overlap = path.cycles + 1, 0
            else:
                path.cycles, path.overlap = path.cycles + timing.cycles - path.overlap, timing.overlap
                if timing.guarded:
                    path.guards = tuple(_conditions(name, this.operands))
                elif name in ("cbz", "cbnz"):
                    if (tested := values.registers[NUMBERS[this.registers[0]]]) is None:
                        taken, path.address = path.branch(values.flags), following
                        taken.address, taken.cycles = label(this.operands), taken.cycles + timing.refill
                        (taken if name == "cbz" else path).values.registers[NUMBERS[this.registers[0]]] = 0
                        for each in (path, taken):
                            each.has_looped = rank[each.address] <= rank[address]
                        return [path, taken]
                    target = label(this.operands) if (tested == 0) == (name == "cbz") else following
                elif name == "bl" and label(this.operands) in self._apart:
                    cycles = self._call_apart(label(this.operands), values)
                    path.address, path.cycles, path.overlap = following, path.cycles + timing.refill + cycles, 0
                    continue
                elif name in ("b", "bl") or is_branch:
                    target = label(this.operands)
                elif this.operands == "lr" if name == "bx" else _pops_pc(name, this.operands):
                    if name != "bx":
                        values.execute(self._elf, this, address, is_guarded)
                    if not path.returns:
                        result = values.registers[0]
                        results[result] = max(results.get(result, 0), path.cycles + timing.refill)
                        return []
                    target, path.returns, path.callers = path.returns[-1], path.returns[:-1], path.callers[:-1]
                    address, stack = self._flow.call_before[target], values.registers[SP]
                    values.memory = {at: word for at, word in values.memory.items() if not _is_freed(at, stack)}
                else:
                    target = self._execute(values, this, address, is_guarded)
                if name in ("bl", "blx"):
                    values.registers[LR] = None
                    path.callers = (*path.callers, self._to_be_read(following, values))
                    path.returns = (*path.returns, following)
                if target != following:
                    path.cycles, path.overlap = path.cycles + timing.refill, 0
            if target not in rank:
                raise _NoBound
            path.address, path.has_looped = target, rank[target] <= rank[address] and name not in ("bl", "blx")
        return [path]

    def _call_apart(self, function: int, values: Values) -> int:
        """Gives the cycles, and forgets what the call may change under Arm's procedure call standard."""
        registers = [
            value if k < self._apart[function] or k == SP else None for k, value in enumerate(values.registers)
        ]
        if (key := (function, *registers)) not in self._summaries:
            inside = Values(registers)
            results = self.longest([_Path(function, inside, {})])
            self._summaries[key] = max(results.values()), inside.written
        cycles, written = self._summaries[key]
        values.memory = {} if None in written else {at: word for at, word in values.memory.items() if at not in written}
        values.flags = ANY_FLAGS
        for number in (0, 1, 2, 3, 12, LR):
            values.registers[number] = None
        return cycles

    def _execute(self, values: Values, this: Instruction, address: int, is_guarded: bool) -> int:
        """An instruction without a label. Gives the address of the next one."""
        name = this.name
        if name in ("udf", "bkpt", "svc", "unknown") or (name in ("add", "mov") and "pc" in this.registers[1:]):
            raise _NoBound
        if name in ("bx", "blx"):
            register = NUMBERS[this.operands]
        else:
            values.execute(self._elf, this, address, is_guarded)
            if not (name in ("tbb", "tbh") or writes_pc(this)):
                return address + this.size
            register = PC
        if (destination := values.registers[register]) is None:
            raise _NoBound
        return destination & ~1


def _knowing_equality(path: _Path, previous: Instruction | None) -> _Path:
    """A compiler may use a register that it has just found equal to a constant, in place of that constant."""
    if previous and previous.name == "cmp" and not path.values.flags & ~CONDITIONS["eq"]:
        register, _, constant = previous.operands.partition(", #")
        if register in NUMBERS and constant:
            path.values.registers[NUMBERS[register]] = int(constant, 0) % 2**32
    return path


def _is_freed(address: int, stack: int | None) -> bool:
    return stack is not None and STACK_BOTTOM < address < stack


def _pops_pc(name: str, operands: str) -> bool:
    return operands.startswith("pc, [sp]") or (operands.endswith("pc}") and (name == "pop" or operands[:3] == "sp!"))


def _conditions(name: str, condition: str) -> Iterator[int]:
    flags = CONDITIONS.get(condition, ANY_FLAGS)
    return (flags if letter == "t" else flags ^ ANY_FLAGS for letter in name[1:])
