"""The front end in integers: signals in, rows out."""

import operator
from collections.abc import Callable, Iterator, Mapping
from functools import partial, reduce

from rlsgen.calls import Array
from rlsgen.reference.fixed.arithmetic import product, quotient
from rlsgen.reference.fixed.state import Words
from rlsgen.reference.state import DECIMATED, REJECTED, WARMING_UP
from rlsgen.spec import Spec
from rlsgen.spec.fixed.values import Fixed

_OPERATIONS: dict[str, Callable[..., int]] = {
    "product": product,
    "quotient": quotient,
    "add": operator.add,
    "subtract": operator.sub,
    "negate": operator.neg,
    "abs": abs,
    "sign": lambda x: (x > 0) - (x < 0),
    "min": min,
    "max": max,
}


def _shifted(x: int, bits: int) -> int:
    return x << bits if bits > 0 else (x + 2 ** (-1 - bits)) >> -bits


class FrontEnd:
    def __init__(self, spec: Spec, s: Words) -> None:
        self.s, self._plan, self._formats = s, spec.regression.pipeline, spec.formats
        self._is_sound = True

    def gap(self) -> None:
        self._clear("filled", "intervals", "phase", "sums", "early_sums")
        if self._plan.recovery:
            self.s.recovery[0] = self._plan.recovery

    def _clear(self, *names: str) -> None:
        for field in (vars(self.s).get(name, []) for name in names):
            for i in range(len(field)):
                field[i] = 0

    def each_sample(self, signals: Array) -> Iterator[tuple[int, list[list[int]]]]:
        """The status and the rows of one sample after another."""
        for sample in signals.tolist():
            status, rows = self._step(dict(zip(self._formats.signals, sample, strict=True)))
            if self._plan.recovery and not status and self.s.recovery[0]:
                self.s.recovery[0] -= 1
                status = WARMING_UP
            yield status, rows

    def _step(self, signals: dict[str, int]) -> tuple[int, list[list[int]]]:
        s, plan, formats, slow = self.s, self._plan, self._formats, self._plan.decimation
        if not all(each.low <= signals[name] <= each.high for name, each in formats.signals.items()):
            self.gap()
            return REJECTED, []
        if not slow:
            return self._lagged(formats.rows, signals, "past", "filled", plan.depth)
        status, terms = self._lagged((formats.terms,), signals, "past", "filled", plan.depth)
        if status:
            return status, []
        for k, i in enumerate(slow.held):
            s.early_sums[k] += _shifted(s.sums[i], -formats.early_shift)
        for i, term in enumerate(terms[0]):
            s.sums[i] += term
        s.phase[0] += 1
        if s.phase[0] < slow.factor:
            return DECIMATED, []
        sums = {f"mean_{i}": total for i, total in enumerate(s.sums)}
        sums |= {f"early_{i}": s.early_sums[k] for k, i in enumerate(slow.held)}
        self._clear("phase", "sums", "early_sums")
        return self._lagged(formats.rows, sums, "slow", "intervals", slow.depth)

    def _lagged(
        self, table: tuple[tuple[Fixed, ...], ...], now: Mapping[str, int], prefix: str, counter: str, depth: int
    ) -> tuple[int, list[list[int]]]:
        """Evaluate the table if the delay lines are full, and advance those."""
        fields = vars(self.s)

        def read(node: Fixed) -> int:
            return int(fields[f"{prefix}_{node.name}"][node.amount - 1] if node.amount else now[node.name])

        self._is_sound, is_filling = True, depth > 0 and fields[counter][0] < depth
        values = [] if is_filling else [[self._evaluate(read, node) for node in row] for row in table]
        if is_filling:
            fields[counter][0] += 1
        for name, value in now.items():
            if line := fields.get(f"{prefix}_{name}"):
                line[1:], line[0] = line[:-1], value
        return WARMING_UP * is_filling | REJECTED * (not self._is_sound), values

    def _evaluate(self, read: Callable[[Fixed], int], node: Fixed) -> int:
        operands = list(map(partial(self._evaluate, read), node.operands))
        match node.operation:
            case "literal":
                value = node.low
            case "read":
                value = read(node)
            case "shift":
                value = _shifted(operands[0], node.amount)
            case "power":
                value = reduce(product, operands * node.amount)
            case "checked":
                self._is_sound &= node.low <= operands[0] <= node.high
                value = min(max(operands[0], node.low), node.high)
            case "prefilter":
                value = self._prefiltered(node.amount, operands[0])
            case other:
                value = _OPERATIONS[other](*operands)
        assert node.low <= value <= node.high, "the interval that chose this value's format must hold"
        return value

    def _prefiltered(self, slot: int, value: int) -> int:
        design = self._formats.prefilter
        assert design
        state, named = self.s.prefilter[slot * len(design.next_state) :], {"input": value}

        def read(node: Fixed) -> int:
            return int(state[node.amount] if node.name == "state" else named[node.name])

        for name, node in design.statements:
            named[name] = self._evaluate(read, node)
        for i, node in enumerate(design.next_state):
            state[i] = read(node)
        return read(design.output)
