"""The formats of the signals, the rows and the parameters, and the front end as integer expressions."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import count
from typing import TYPE_CHECKING

from rlsgen.errors import BadInput, suggestion
from rlsgen.spec import expressions as ex
from rlsgen.spec.decimation import Decimation
from rlsgen.spec.fixed import values as fx
from rlsgen.spec.fixed.filters import FixedFilter, fixed_filter
from rlsgen.spec.fixed.values import Fixed
from rlsgen.spec.refusals import invalid_key, invalid_value, missing, out_of_range
from rlsgen.spec.tables import Interval, SignalRange

if TYPE_CHECKING:
    from rlsgen.spec.document import Spec

TERMS_OVER_FULL_SCALE = 1.9
"""The most that a prediction's terms add up to in its format. Their sum then fits 32 bits."""
MOST_PREDICTION_SHIFT = 12
FEWEST_COUNTS = 1 << 16
"""A parameter's range must span this many."""
_BINARY = {"+": fx.added, "-": fx.subtracted, "*": fx.multiplied, "/": fx.divided}


@dataclass(frozen=True)
class Formats:
    signals: dict[str, Fixed]
    terms: tuple[Fixed, ...]
    """With decimation: what each call adds to the sums."""
    early_shift: int
    """By how many bits those sums are shifted right, rounded, before they are summed again."""
    prefilter: FixedFilter | None
    rows: tuple[tuple[Fixed, ...], ...]
    """For each equation, the regressors and then the output. They read the signals, or decimation's sums."""
    row_ranges: tuple[tuple[float, float] | None, ...]
    """Those that the spec gives for the regressors and the output."""
    prediction_shift: int
    """How many bits coarser than the output a prediction is, as its terms may be larger."""
    parameters: tuple[Fixed, ...]
    theta0: tuple[int, ...]

    @property
    def checks_rows(self) -> bool:
        return any(value.is_checked for row in self.rows for value in row)

    @property
    def regressor_steps(self) -> tuple[float, ...]:
        return tuple(value.step for value in self.rows[0][:-1])

    @property
    def output_step(self) -> float:
        return self.rows[0][-1].step

    @property
    def prediction_step(self) -> float:
        return math.ldexp(self.output_step, self.prediction_shift)

    @property
    def parameter_steps(self) -> tuple[float, ...]:
        return tuple(value.step for value in self.parameters)


@contextmanager
def _as_refusal() -> Iterator[None]:
    try:
        yield
    except fx.Unscalable as error:
        raise BadInput(out_of_range("model", f"in fixed32, {error.args[0]}", error.args[1])) from None


class _FrontEnd:
    """The rows in whatever formats their expressions give them."""

    def __init__(self, spec: "Spec") -> None:
        plan, given = spec.regression.pipeline, _ranges("signals", spec.ranges.signals, spec.regression.signals)
        self.signals = sources = {name: _signal(name, each) for name, each in given}
        self.terms, self.early_shift = list[Fixed](), (spec.model.decimate - 1).bit_length()
        if slow := plan.decimation:
            self.terms = [_summand(lowered(term, sources), slow.factor) for term in slow.terms]
            sources = dict(_sums(slow, self.terms, self.early_shift))
        self.rows = [
            [lowered(each.tree, sources) for each in (*row.regressors, *row.outputs)] for row in plan.equations
        ]
        self.prefilter = design = fixed_filter(plan.prefilter) if plan.prefilter else None
        if design:
            slots = count()
            self.rows = [[_filtered(x, design, next(slots)) for x in row] for row in self.rows]


@_as_refusal()
def unchecked_rows(spec: "Spec") -> list[list[Fixed]]:
    """What the signals' ranges alone allow. The spec may have any precision."""
    return _FrontEnd(spec).rows


@_as_refusal()
def resolve(spec: "Spec") -> Formats:
    model, front = spec.regression, _FrontEnd(spec)
    given = _ranges("parameters", spec.ranges.parameters, model.parameters)
    limits = {name: _interval(f"ranges.parameters.{name}", each) for name, each in given}
    _check_names("regressors", spec.ranges.regressors, model.parameters)
    keyed = [(f"regressors.{name}", spec.ranges.regressors.get(name)) for name in model.parameters]
    row_ranges = tuple(
        _interval(f"ranges.{key}", each) if each else None for key, each in (*keyed, ("output", spec.ranges.output))
    )
    rows = [
        [fx.checked(x, *ends) if ends else x for x, ends in zip(row, row_ranges, strict=True)] for row in front.rows
    ]

    for key, column in zip((*model.parameters, "the output"), zip(*rows, strict=True), strict=True):
        if not any(x.size for x in column):
            raise fx.Unscalable(f"within the signals' ranges, the term of {key} is always 0", "drop it, or widen them")
    *steps, output_step = (fx.finest_step(max(x.largest for x in column)) for column in zip(*rows, strict=True))
    reaches = [max(-low, high) * step * fx.FULL_SCALE for (low, high), step in zip(limits.values(), steps, strict=True)]
    prediction_step = max(output_step, fx.finest_step(max(*reaches, sum(reaches) / TERMS_OVER_FULL_SCALE)))
    if prediction_step > output_step * 2**MOST_PREDICTION_SHIFT:
        cause = f"within their ranges, the terms can be over {2**MOST_PREDICTION_SHIFT:,} times the output's range"
        raise fx.Unscalable(
            cause, "narrow ranges.parameters, or give the largest terms' ranges under ranges.regressors"
        )
    parameters = tuple(
        _parameter(name, *interval, prediction_step / step / fx.FULL_SCALE)
        for (name, interval), step in zip(limits.items(), steps, strict=True)
    )
    return Formats(
        front.signals,
        tuple(front.terms),
        front.early_shift,
        front.prefilter,
        tuple(tuple(map(fx.rescaled, row, (*steps, output_step))) for row in rows),
        row_ranges,
        round(math.log2(prediction_step / output_step)),
        parameters,
        tuple(map(_start, parameters, limits.values(), spec.settings.theta0[0])),
    )


def lowered(node: ex.Node, sources: Mapping[str, Fixed]) -> Fixed:
    value = _lowered(node, sources)
    return fx.constant(value.low * value.step) if value.low == value.high else value


def _lowered(node: ex.Node, sources: Mapping[str, Fixed]) -> Fixed:
    match node:
        case ex.Constant(value):
            return fx.constant(value)
        case ex.Signal(name, lag):
            return fx.read(name, sources[name], lag)
        case ex.Negative(operand):
            return fx.negated(lowered(operand, sources))
        case ex.Absolute(operand):
            return fx.absolute(lowered(operand, sources))
        case ex.Power(operand, exponent):
            return fx.raised(lowered(operand, sources), exponent)
        case ex.Binary(symbol, left, right):
            return _BINARY[symbol](lowered(left, sources), lowered(right, sources))
        case ex.Call("sign", (operand,)):
            return fx.sign(lowered(operand, sources))
        case ex.Call("min" | "max" as which, (left, right)):
            return fx.extreme(which, lowered(left, sources), lowered(right, sources))
    raise TypeError("the spec refuses every other function")


def _check_names(kind: str, given: Iterable[str], names: Sequence[str]) -> None:
    for name in set(given) - set(names):
        raise BadInput(invalid_key(f"ranges.{kind}.{name}", "the model has no such name", suggestion(name, names)))


def _ranges(
    kind: str, given: Mapping[str, Interval | SignalRange], names: Sequence[str]
) -> list[tuple[str, Interval | SignalRange]]:
    _check_names(kind, given, names)
    if absent := [name for name in names if name not in given]:
        fix = f"add {absent[0]} = [low, high], or have `rlsgen init --precision fixed32` write them from a log"
        raise BadInput(missing(f"ranges.{kind}", f"fixed32 needs the range of {', '.join(absent)}", fix))
    return [(name, given[name]) for name in names]


def _interval(key: str, given: Interval | SignalRange) -> tuple[float, float]:
    low, high = given.range if isinstance(given, SignalRange) else given
    if not low < high:
        raise BadInput(invalid_value(key, f"{low:g} is not below {high:g}", "write [low, high]"))
    if not 1e-20 < max(-low, high) < 1e20:
        raise BadInput(out_of_range(key, "must be between 1e-20 and 1e20 in size", "change the unit"))
    return low, high


def _signal(name: str, given: Interval | SignalRange) -> Fixed:
    key = f"ranges.signals.{name}"
    low, high = _interval(key, given)
    step = given.step if isinstance(given, SignalRange) else fx.finest_step(max(-low, high))
    if max(-low, high) / step > fx.ROOM or round(low / step) == round(high / step):
        fix = "use a step in which the range has at least two and at most 1e9 counts, or leave it out"
        raise BadInput(out_of_range(key, f"a step of {step:g} does not suit the range {low:g} to {high:g}", fix))
    return Fixed("read", step, round(low / step), round(high / step), name=name)


def _parameter(name: str, low: float, high: float, step: float) -> Fixed:
    if high - low < FEWEST_COUNTS * step:
        cause = f"beside the other terms it would move in steps of {step:.2g}, which is too coarse for its range"
        fix = "narrow the ranges of the parameters and signals of the largest terms, or widen this one"
        raise BadInput(out_of_range(f"ranges.parameters.{name}", cause, fix))
    return Fixed("read", step, math.ceil(low / step), math.floor(high / step), name=name)


def _start(parameter: Fixed, limits: tuple[float, float], theta0: float) -> int:
    """Without a theta0, a range that excludes 0 starts at its nearer end."""
    if theta0 and not limits[0] <= theta0 <= limits[1]:
        cause = f"{theta0:g} is outside the range of {parameter.name}"
        raise BadInput(invalid_value("estimator.theta0", cause, f"widen ranges.parameters.{parameter.name}"))
    return min(max(round(theta0 / parameter.step), parameter.low), parameter.high)


def _summand(term: Fixed, factor: int) -> Fixed:
    return fx.rescaled(term, fx.finest_step(term.largest, term.step, fx.ROOM // factor - 2))


def _sums(plan: Decimation, terms: Sequence[Fixed], early_shift: int) -> Iterator[tuple[str, Fixed]]:
    """A sum is the mean, in a finer format."""
    factor = plan.factor
    for i, term in enumerate(terms):
        mean = replace(term, step=term.step / factor, low=term.low * factor, high=term.high * factor)
        yield f"mean_{i}", mean
        if i in plan.held:
            size = factor * (mean.size // (2 << early_shift) + 1)
            yield f"early_{i}", Fixed("read", math.ldexp(term.step, early_shift) / factor**2, -size, size)


def _filtered(x: Fixed, design: FixedFilter, slot: int) -> Fixed:
    if not x.size:
        return x
    x, output = fx.normalised(x), design.output
    return Fixed("prefilter", x.step * output.step, output.low, output.high, (x,), slot)
