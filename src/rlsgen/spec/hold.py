"""The constants of the hold. docs/guards.md states its invariant, and derives these from it."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import takewhile
from typing import TYPE_CHECKING

from rlsgen.spec.expressions import Expression, Signal, walk
from rlsgen.spec.parts.hold import Hold as Descriptor

if TYPE_CHECKING:
    from rlsgen.spec.document import Spec

FALL = 10.0
"""The loss of excitation at which a parameter is held. Sensor noise then biases it this many times as much."""
FRISCH = 2.0
"""By Frisch's bound, sensor noise keeps a term or the cost of holding it below the residual. This leaves room."""
MARGIN = 4.0
"""The running means stray by up to the root of this, each way."""
SURE = 40.0
"""About six standard deviations, squared."""
PEAK_SLACK = 0.8
"""Down to this fall, a higher peak is not worth a visit."""
SETTLED = 2.0**-7
"""Until a new row weighs this little in the running means, every sample makes a visit."""
LONG_MEAN = 32
"""Memories over which an unproven column's fit is averaged."""
LEVEL_MEAN = 16
"""Samples over which the output's level is averaged. What moves more slowly is a held point that drifts."""
NOISE_COLOUR = 10.0
"""Samples for which a sensor's own noise may be correlated."""


@dataclass(frozen=True)
class Hold:
    constants: int
    """How many of the first columns have a constant regressor. They are never held."""
    is_diffuse: bool
    """Whether the start has no prior, and so no unit."""
    keeps_p0: bool
    """Whether the spec gives p0. The limit on leverage then takes no pivot below it, until half of it is forgotten."""
    forgets_a_prior: bool
    starts_held: bool
    """Whether theta0 stands until the data are sure of another value."""
    can_start_held: bool
    """A restored block can do so too."""
    is_dynamic: bool
    """Whether a regressor of the one equation reads the output. Its swing then tells motion from a held point."""
    is_noise_correlated: bool
    """Whether a regressor's noise may predict the output's, through a filter or a signal that both read."""
    lags_end: int
    """Where the first columns after the constants are several lags of the output: the column after them. Else 0."""
    fall_max: float
    steady_fall: float
    steady_band: float
    """A column whose fall is within this of `steady_fall` needs no visit."""
    refuting: float
    """On real excitation, a cost of this many times the residual refutes a value."""
    shows: float
    """A term shows when it explains this many times the residual."""
    fit_weight: float
    """Of one visit in the long mean of an unproven column's fit."""
    lasting: tuple[float, ...]
    """Per parameter, the residual over the least that this mean must explain. 0 where noise gives a lasting fit."""
    span_settled: float | None
    """From here on a fixed memory is as good as full, and the span needs no update."""
    weight_min: float
    """Of a new row in the running means."""
    weight_settled: float
    span_min: float
    """A peak of excitation stands for at least this many samples."""
    young: float
    """While a new row weighs more than this, the means are too short to judge by."""
    leverage_max: float
    """With no pivot * phi^2 above this, rounding in f moves no term of the prediction by more than the innovation."""
    leverage_diffuse: float
    """Without a prior, a column with this much leverage takes the whole row. f may have this many times the highest."""
    sound_inverse: float
    """Below this 1 / alpha, the sweep has lost a pivot."""
    pivot_min: float
    variance_max: float
    level_weight: float = 1 / LEVEL_MEAN
    fall: float = FALL
    frisch: float = FRISCH
    margin: float = MARGIN
    sure: float = SURE


def _reads_output(spec: "Spec") -> list[bool]:
    """For each parameter, whether its regressor reads a signal that an output does."""

    def signals(expressions: Iterable[Expression]) -> set[str]:
        return {node.name for each in expressions for node in walk(each.tree) if isinstance(node, Signal)}

    equations = spec.regression.equations
    outputs = signals(each for row in equations for each in row.outputs)
    return [bool(outputs & signals(column)) for column in zip(*(row.regressors for row in equations), strict=True)]


def resolve(spec: "Spec") -> Hold | None:
    estimator, settings, model = spec.estimator, spec.settings, spec.regression
    if not Descriptor(spec).is_chosen:
        return None
    is_diffuse = estimator.p0 is None and estimator.scale is None and spec.guard.p_max is None
    starts_held = estimator.p0 is None and any(map(any, settings.theta0))
    rate = 1 - settings.forgetting
    fall_max, span_min = FALL * max(1, 10 * model.n * rate), 1 / max(rate, 2.0**-10)
    young = 1 / (2 * model.n + 16)
    # The running means must outgrow the start, or no column is ever judged.
    weight_min = min(2.0**-6 if settings.drift else max(rate, 2.0**-16), 2.0**-6, young)
    reads_output, prefilter = _reads_output(spec), model.pipeline.prefilter
    colour = max(NOISE_COLOUR, prefilter.memory if prefilter else 0)
    has_fixed_memory = settings.forgetting_min == settings.forgetting < 1 and not settings.drift
    varying = (reads for reads, is_constant in zip(reads_output, model.is_constant, strict=True) if not is_constant)
    lags = len(list(takewhile(bool, varying)))
    return Hold(
        constants=sum(model.is_constant),
        is_diffuse=is_diffuse,
        keeps_p0=estimator.p0 is not None,
        forgets_a_prior=not (is_diffuse or settings.drift),
        starts_held=starts_held,
        can_start_held=starts_held or spec.control.save,
        is_dynamic=any(reads_output) and model.rows == 1,
        is_noise_correlated=any(reads_output) or bool(prefilter or model.pipeline.stages),
        lags_end=sum(model.is_constant) + lags if lags > 1 and model.m == 1 else 0,
        fall_max=fall_max,
        steady_fall=(fall_max / MARGIN + PEAK_SLACK) / 2,
        steady_band=(fall_max / MARGIN - PEAK_SLACK) / 2,
        refuting=max(1, SURE * rate),
        shows=max(FRISCH, SURE * rate),
        fit_weight=model.n / (LONG_MEAN * span_min),
        lasting=tuple(0.0 if reads else span_min / colour for reads in reads_output),
        span_settled=0.98 / rate if has_fixed_memory and rate >= SETTLED else None,
        weight_min=weight_min,
        weight_settled=max(weight_min, SETTLED),
        span_min=span_min,
        young=young,
        leverage_max=2 / spec.real.epsilon,
        leverage_diffuse=1 / (2 * spec.real.epsilon),
        sound_inverse=(spec.real.epsilon / 2) ** 2 if estimator.p0 is None else 1e4 / spec.real.largest,
        pivot_min=spec.real.pivot_range[0],
        variance_max=spec.real.pivot_range[1],
    )
