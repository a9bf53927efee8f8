"""The constants of the hold. docs/guards.md states its invariant, and derives these from it."""

from dataclasses import dataclass
from itertools import pairwise
from typing import TYPE_CHECKING

from rlsgen.spec.expressions import deepest_lags
from rlsgen.spec.parts.hold import Hold

if TYPE_CHECKING:
    from rlsgen.spec.document import Spec

FALL = 10.0
"""The loss of excitation at which a parameter is held. Sensor noise then biases it this many times as much."""
DYNAMIC_FALL = 6.0
"""The same in a dynamic model, where noise in the output's lags biases even the best data."""
FRISCH = 2.0
"""By Frisch's bound, sensor noise keeps a term or the cost of holding it below the residual. This leaves room."""
MARGIN = 4.0
"""The running means stray by up to the root of this, each way."""
SURE = 40.0
"""About six standard deviations, squared."""
PEAK_SLACK = 0.8
"""Down to this fall, a higher peak is not worth a visit."""
SETTLED = 2.0**-7
"""Until a new row weighs this little in the running means, the visits do not pause."""
LONGEST_PEAK = 1024
"""Samples. Under a longer memory, excitation that lasts this long counts in full."""
LONG_MEAN = 32
"""Memories over which an unproven column's fit is averaged."""
NOISE_COLOUR = 10.0
"""Samples for which a sensor's own noise may be correlated."""
LONGEST_ROUND = 32
"""Samples that the visits to all columns may be spread over."""
PAUSE = 4
"""Samples between two checks while the visits pause."""


@dataclass(frozen=True)
class Dynamics:
    """Of one equation whose regressors are lags of the output and inputs."""

    is_lag: tuple[bool, ...]
    """Per column, whether it reads the output."""
    inputs: int
    """How many columns are neither lags nor constant."""
    has_one_input: bool
    """Whether those all read the same signals."""
    driven_visits: int
    """For how many visits a move of an input counts: one memory."""
    anchor_weight: float
    """Of one visit in the level that a regressor's moves are measured from."""


@dataclass(frozen=True)
class HoldConstants:
    constants: int
    """How many of the first columns have a constant regressor. They are never held."""
    visit: tuple[tuple[str, ...], ...]
    """For each sample of a visit, the steps that it takes."""
    is_diffuse: bool
    """Whether the start has no prior, and so no unit."""
    keeps_p0: bool
    """Whether the spec gives p0. The limit on leverage then takes no pivot below it, until half of it is forgotten."""
    forgets_a_prior: bool
    starts_held: bool
    """Whether theta0 stands until the data are sure of another value."""
    has_unproven: bool
    """Whether anything can give a value that stands so: theta0, set_theta, a reset or a restored block."""
    has_lags: bool
    """Whether a regressor reads a signal that an output does."""
    dynamics: Dynamics | None
    can_feign_excitation: bool
    """Whether a rest can pass for excitation: through a filter, or lags of the output without an input."""
    fall_max: float
    steady_fall: float
    steady_band: float
    """A column whose fall is within this of `steady_fall` needs no visit."""
    significant: float
    """A term is significant when its energy in memory is this many times the residual."""
    fit_weight: float
    """Of one visit in the long mean of an unproven column's fit."""
    lasting: tuple[float, ...]
    """Per column, the residual over the least that this mean must explain. 0 where noise gives a lasting fit."""
    span_decay: float | None
    """What a visit leaves of the span, where the memory is fixed and at most `span_min`. Else each sample counts."""
    span_min: float
    """A peak of excitation stands for at least this many samples."""
    weight_min: float
    """Of a new row in the running means."""
    weight_settled: float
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
    fall: float = FALL
    frisch: float = FRISCH
    margin: float = MARGIN
    sure: float = SURE

    @property
    def compares_falls(self) -> bool:
        """Whether a refutation frees only columns that are about as weak. One input excites all of its plant."""
        return not (self.dynamics and self.dynamics.has_one_input)

    @property
    def pause(self) -> int:
        """Where `visit_sample` starts after a check, from which it counts down to the visit's length."""
        return len(self.visit) + min(len(self.visit), PAUSE) - 1

    @property
    def turn(self) -> int:
        """The most samples from one column's turn to the next one's."""
        return 1 if len(self.visit) == 1 else self.pause + 1


def _signals_read(spec: "Spec", parameter: int) -> frozenset[str]:
    return frozenset(deepest_lags(row.regressors[parameter].tree for row in spec.regression.equations))


def _visit(spec: "Spec", is_dynamic: bool) -> tuple[tuple[str, ...], ...]:
    """Spread the steps over as many samples as keep a round well within the memory. That of a walk is not known."""
    steps = ("bound", "average", "survey", "explain", *["sense_input"] * is_dynamic, "weigh", "decide", "record")
    rate = 1 - spec.settings.forgetting_min
    longest = 0 if spec.settings.drift else min(LONGEST_ROUND, 2 / 3 / max(rate, 1e-3))
    samples = min(max(int(longest // spec.regression.n), 1), len(steps))
    return tuple(steps[a:b] for a, b in pairwise(k * len(steps) // samples for k in range(samples + 1)))


def resolve(spec: "Spec") -> HoldConstants | None:
    estimator, settings, model = spec.estimator, spec.settings, spec.regression
    if not Hold(spec).is_chosen:
        return None
    constants, varying = sum(model.is_constant), [i for i in range(model.n) if not model.is_constant[i]]
    is_lag = (False,) * constants + tuple(model.reads_output[i] for i in varying)
    inputs = [_signals_read(spec, i) for i in varying if not model.reads_output[i]]
    is_dynamic = any(is_lag) and bool(inputs) and model.rows == 1
    visit, rate = _visit(spec, is_dynamic), 1 - settings.forgetting
    span_min, young = 1 / max(rate, 1 / LONGEST_PEAK), 1 / (2 * model.n + 16)
    round_share = model.n * len(visit) / span_min
    driven_visits = max(2 * model.n, round(span_min / len(visit)))
    dynamics = Dynamics(is_lag, len(inputs), len(set(inputs)) == 1, driven_visits, min(round_share, 0.5))

    is_diffuse = estimator.p0 is None and estimator.scale is None and spec.guard.p_max is None
    scatter = max(1, 10 * model.n * rate)
    fall_max, steady_max = (DYNAMIC_FALL if is_dynamic else FALL) * scatter, FALL / MARGIN * scatter
    # The running means must outgrow the start, or no column is ever judged.
    weight_min = min(2.0**-6 if settings.drift else max(rate, 2.0**-16), 2.0**-6, young)
    prefilter = model.pipeline.prefilter
    colour = max(1, prefilter.memory if prefilter else 0)
    is_filtered = bool(prefilter or model.pipeline.stages) or estimator.method in ("output_error", "armax")
    has_fixed_memory = settings.forgetting_min == settings.forgetting and rate >= 1 / LONGEST_PEAK
    return HoldConstants(
        constants=constants,
        visit=visit,
        is_diffuse=is_diffuse,
        keeps_p0=estimator.p0 is not None,
        forgets_a_prior=not (is_diffuse or settings.drift),
        starts_held=estimator.p0 is None and any(map(any, settings.theta0)),
        has_unproven=estimator.p0 is None or spec.control.save or spec.control.reset,
        has_lags=any(is_lag),
        dynamics=dynamics if is_dynamic else None,
        can_feign_excitation=is_filtered or (any(is_lag) and not is_dynamic),
        fall_max=fall_max,
        steady_fall=(steady_max + PEAK_SLACK) / 2,
        steady_band=(steady_max - PEAK_SLACK) / 2,
        significant=SURE * colour,
        fit_weight=round_share / LONG_MEAN,
        lasting=tuple(0.0 if each else span_min / max(colour, NOISE_COLOUR) for each in is_lag),
        span_decay=settings.forgetting ** len(visit) if has_fixed_memory and not settings.drift else None,
        span_min=span_min,
        weight_min=weight_min,
        weight_settled=max(weight_min, SETTLED),
        young=young,
        leverage_max=2 / spec.real.epsilon,
        leverage_diffuse=1 / (2 * spec.real.epsilon),
        sound_inverse=1e4 / spec.real.largest,
        pivot_min=spec.real.pivot_range[0],
        variance_max=spec.real.pivot_range[1],
    )
