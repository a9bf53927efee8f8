"""List scheduling of straight-line C for an in-order core. It changes no operation, and so no bit of a result.

On Cortex-M4 an operation waits a cycle for the result of the one just before it, and a load takes one cycle instead
of two when a load or a store follows it. GCC keeps to the order that it is given. clang knows neither rule, so it is
held to the order by marks: nothing that reads a marked value starts before all values of that mark are done.
"""

import re
from collections import Counter, deque
from collections.abc import Collection, Iterable, Iterator
from itertools import count, groupby, islice

from rlsgen.codegen.operations import Block, Operation, is_assignment

LOOKAHEAD = 6
"""How many operations may be passed over. Each one that is taken early can cost a register."""
MOST_MARKED = 4
FEWEST_OPERATIONS = 3


def in_order(code: str, memory: Collection[str], run: int, real: str, mark: str | None) -> str:
    """Reorder each stretch of assignments in `code`, with up to `run` loads in a row. Any other line ends a stretch."""
    lines = filter(None, map(str.strip, re.sub(r"\n\s*\+ ", " + ", code).splitlines()))
    writer = _Writer(mark)
    text: list[str] = []
    for is_straight, group in groupby(lines, lambda line: is_assignment(line) or _is_comment(line)):
        stretch = list(group)
        operations = _operations(stretch, memory) if is_straight else []
        text += writer.lines(_Scheduler(operations, run).order()) if len(operations) >= FEWEST_OPERATIONS else stretch
    declarations = [f"{real} {name}[{size}];" for name, size in writer.sizes.items()]
    return "\n".join(["{", *declarations, *text, "}"] if declarations else text)


def _is_comment(line: str) -> bool:
    return line.startswith("/*") and line.endswith("*/")


def _operations(stretch: Iterable[str], memory: Collection[str]) -> list[Operation]:
    block, comments = Block(memory), {}
    for line in stretch:
        if _is_comment(line):
            comments[len(block.operations)] = line
        else:
            block.add(line)
    for place, comment in comments.items():
        if first := next((each for each in block.operations[place:] if each.kind == "arithmetic"), None):
            first.comment = comment
    return block.needed()


class _Scheduler:
    """Keeps to the given order, except to fill a wait. Loads go in runs, with a store straight after them."""

    def __init__(self, operations: list[Operation], run: int) -> None:
        self._run = run
        self._loads = deque(each for each in operations if each.kind == "load")
        self._stores = deque(each for each in operations if each.kind == "store")
        self._others = deque(each for each in operations if each.kind in ("arithmetic", "copy"))
        self._done: dict[Operation, None] = {}
        self._unfinished: set[Operation] = set()
        """The last arithmetic operation while its result is not ready, and its copies."""

    def order(self) -> list[Operation]:
        while self._loads or self._stores or self._others:
            self._step()
        return list(self._done)

    def _step(self) -> bool:
        """The first of these that is possible. The last three cannot all fail."""
        return (
            (self._needs_a_load(1) and self._transfer())
            or (sum(map(self._is_ready, islice(self._stores, LOOKAHEAD))) > 1 and self._take(self._stores))
            or self._take(self._others)
            or self._take(self._stores)
            or (self._needs_a_load(LOOKAHEAD) and self._transfer())
            or self._take(self._others, may_wait=True)
            or self._take(self._stores, may_wait=True)
            or self._take(self._loads)
        )

    def _needs_a_load(self, reach: int) -> bool:
        needed = (each for operation in islice(self._others, reach) for each in operation.after)
        return any(each.kind == "load" and each not in self._done for each in needed)

    def _transfer(self) -> bool:
        before = len(self._done)
        for _ in range(self._run):
            self._take(self._loads, reach=1)
        while self._take(self._stores):
            pass
        return len(self._done) > before

    def _is_ready(self, operation: Operation) -> bool:
        return all(each in self._done for each in operation.after)

    def _take(self, queue: deque[Operation], reach: int = LOOKAHEAD, may_wait: bool = False) -> bool:
        for operation in islice(queue, reach):
            is_copy, reads_unfinished = operation.kind == "copy", not self._unfinished.isdisjoint(operation.producers)
            if self._is_ready(operation) and (may_wait or is_copy or not reads_unfinished):
                queue.remove(operation)
                self._done[operation] = None
                if not is_copy:
                    self._unfinished = {operation} if operation.kind == "arithmetic" else set()
                elif reads_unfinished:
                    self._unfinished.add(operation)
                return True
        return False


class _Writer:
    """Writes operations as C. Temporaries are reused, so that a build without optimisation needs little stack."""

    def __init__(self, mark: str | None) -> None:
        self._mark = mark
        self.sizes: dict[str, int] = {}

    def lines(self, operations: list[Operation]) -> Iterator[str]:
        reads_left = Counter(operand for each in operations for operand in each.operands)
        live: dict[Operation, str] = {}
        group: dict[Operation, str] = {}
        for operation in operations:
            if _ends(group, operation):
                yield from self._marked(group)
            operands = [each if isinstance(each, str) else live[each] for each in operation.operands]
            reads_left.subtract(operation.operands)
            live = {each: name for each, name in live.items() if reads_left[each]}
            if (target := operation.target) is None:
                target = live[operation] = self._free("old" if operation.kind == "load" else "term", live.values())
            yield from filter(None, [operation.comment])
            yield _assignment(target, operation.form.format(*operands))
            if operation.kind in ("load", "arithmetic"):
                group[operation] = target
        yield from self._marked(group)

    def _free(self, array: str, taken: Collection[str]) -> str:
        index = next(index for index in count() if f"{array}[{index}]" not in taken)
        self.sizes[array] = max(self.sizes.get(array, 0), index + 1)
        return f"{array}[{index}]"

    def _marked(self, group: dict[Operation, str]) -> Iterator[str]:
        if len(group) > 1 and self._mark:
            yield f"{self._mark}{len(group)}({', '.join(group.values())});"
        group.clear()


def _ends(group: dict[Operation, str], following: Operation) -> bool:
    """A mark covers loads, or arithmetic, of which none depends on another."""
    kinds = {each.kind for each in (following, *group)} - {"copy", "store"}
    is_dependent = not group.keys().isdisjoint(following.producers) or following.target in group.values()
    return len(group) == MOST_MARKED or len(kinds) > 1 or is_dependent


def _assignment(target: str, value: str) -> str:
    if compound := re.fullmatch(rf"{re.escape(target)} ([-+*/]) (.*)", value):
        return f"{target} {compound[1]}= {compound[2]};"
    return f"{target} = {value};"
