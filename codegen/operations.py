"""Split straight-line C assignments into single loads, arithmetic operations, copies and stores."""

import ast
import re
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Literal

Kind = Literal["load", "arithmetic", "copy", "store"]

_PLACE = r"[A-Za-z_](?:\w|->)*+(?:\[(?:[^][]|\[[^][]*\])*\])?"
_OPERAND = re.compile(rf"(?<!\w)(?:\d[\d.]*(?:e[-+]\d+)?f?|{_PLACE}(?!\())")
_ASSIGNMENT = re.compile(rf"({_PLACE}) ([-+*/]?)= ([^;?&]+);")
_SYMBOLS = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/"}


@dataclass(eq=False)
class Operation:
    kind: Kind
    form: str
    """The right-hand side, with {} for each operand."""
    operands: list["str | Operation"]
    """Each is a place, a constant, or the operation whose temporary holds it."""
    target: str | None = None
    """None for a temporary."""
    producers: list["Operation"] = field(default_factory=list)
    """The operations whose results it reads."""
    after: list["Operation"] = field(default_factory=list)
    """All that must come before it."""
    comment: str = ""


def is_assignment(statement: str) -> bool:
    return bool(_ASSIGNMENT.fullmatch(statement))


class Block:
    """Places that are spelled differently must be different places, and the functions called must be pure."""

    def __init__(self, memory: Collection[str]) -> None:
        """`memory` names the arrays that registers do not hold. Nor do they hold one with a run-time index."""
        self.operations: list[Operation] = []
        self._memory = memory
        self._dropped: set[Operation] = set()
        self._known: dict[str, str | Operation] = {}
        self._writer: dict[str, Operation] = {}
        self._readers: dict[str, list[Operation]] = {}

    def needed(self) -> list[Operation]:
        """Without the stores that a later one overwrites unread."""
        for operation in self.operations:
            operation.after = [each for each in operation.after if each not in self._dropped]
        return [each for each in self.operations if each not in self._dropped]

    def add(self, statement: str) -> None:
        match = _ASSIGNMENT.fullmatch(statement)
        assert match
        target, symbol, expression = match.groups()
        operands: list[str] = []

        def numbered(operand: re.Match[str]) -> str:
            operands.append(operand[0])
            return f"_{len(operands) - 1}"

        text = _OPERAND.sub(numbered, f"{target} {symbol} ({expression})" if symbol else expression)
        tree = ast.parse(text, mode="eval").body
        if self._is_memory(target):
            value = self._value(tree, operands)
            self._store(target, value)
        elif isinstance(tree, ast.Name):
            self._append(Operation("load" if self._is_memory(operands[0]) else "copy", "{}", [operands[0]], target))
        else:
            self._arithmetic(tree, operands, target)

    def _store(self, target: str, value: str | Operation) -> None:
        earlier, is_read = self._writer.get(target), target in self._readers
        store = self._append(Operation("store", "{}", [value], target))
        self._known[target] = value
        if earlier and not is_read:
            self._dropped.add(earlier)
            store.after += [each for each in earlier.after if each not in earlier.producers]

    def _is_memory(self, place: str) -> bool:
        name, _, index = place.partition("[")
        return name in self._memory or "->" in name or not (index[:-1] or "0").isdigit()

    def _value(self, node: ast.expr, operands: list[str]) -> str | Operation:
        if not isinstance(node, ast.Name):
            return self._arithmetic(node, operands)
        if not self._is_memory(place := operands[int(node.id[1:])]):
            return place
        if place not in self._known:
            self._known[place] = self._append(Operation("load", "{}", [place]))
        return self._known[place]

    def _arithmetic(self, node: ast.expr, operands: list[str], target: str | None = None) -> Operation:
        match node:
            case ast.BinOp(left, symbol, right):
                form, parts = f"{{}} {_SYMBOLS[type(symbol)]} {{}}", [left, right]
            case ast.UnaryOp(ast.USub(), operand):
                form, parts = "-{}", [operand]
            case ast.Call(ast.Name(function), parts):
                form = f"{function}({', '.join(['{}'] * len(parts))})"
            case _:
                raise ValueError(f"cannot split {ast.unparse(node)}")
        return self._append(Operation("arithmetic", form, [self._value(part, operands) for part in parts], target))

    def _append(self, operation: Operation) -> Operation:
        for operand in operation.operands:
            if producer := self._writer.get(operand) if isinstance(operand, str) else operand:
                operation.producers.append(producer)
        operation.after = list(operation.producers)
        if (target := operation.target) is not None:
            operation.after += [*self._readers.pop(target, ()), *filter(None, [self._writer.get(target)])]
            self._writer[target] = operation
            if operation.kind != "store" and target in self._known.values():
                self._known = {place: value for place, value in self._known.items() if value != target}
        for operand in operation.operands:
            if isinstance(operand, str) and operand != target:
                self._readers.setdefault(operand, []).append(operation)
        self.operations.append(operation)
        return operation
