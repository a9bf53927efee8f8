"""The constants of the input check and of the covariance bounds. docs/guards.md gives the reasons."""

import math
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from rlsgen.errors import BadInput
from rlsgen.spec import hold as holding
from rlsgen.spec.refusals import conflict, invalid_value, out_of_range
from rlsgen.spec.settings import Vector

if TYPE_CHECKING:
    from rlsgen.spec.document import Spec

CEILING_OVER_PRIOR = 1e8
SHORTEST_DECAY = 1e-3
"""The least that may remain of the information between two visits of an axis."""


@dataclass(frozen=True)
class Cyclic:
    """Each sample visits one axis. A variance above its limit is brought down by observing that parameter."""

    ceiling: Vector
    """No visit leaves a variance above this."""
    leverage_max: float | None
    """The limit on variance * phi^2, past which rounding spoils the gain. None where the hold sees to that."""
    decay: float
    """What remains of the information between two visits of an axis."""
    wind_up: float = 30.0
    """Below this many times its lowest value, a high variance is collinear data or the prior, and is left alone."""


@dataclass(frozen=True)
class Spectral:
    p_min: float
    p_max: float
    condition_max: float


@dataclass(frozen=True)
class Bounds:
    variance_max: Vector
    """No variance exceeds this while a bound is on."""
    energy_weights: Vector
    energy_max: float
    """A sample is accepted while the weighted sum of its squares stays below this."""
    resolved: float
    """The largest variance * phi^2 that an unfactored covariance carries without losing its small directions."""
    prior: Vector
    """The variances that P starts from."""
    order: tuple[int, ...]
    """The parameter in each column of a factor. Constants come first, so that an offset that moves goes to them."""
    hold: holding.HoldConstants | None = None
    cyclic: Cyclic | None = None
    spectral: Spectral | None = None


def resolve(spec: "Spec") -> Bounds:
    settings, real = spec.settings, spec.real
    hold, decay = holding.resolve(spec), _decay(spec) if settings.bound == "cyclic" else 1.0
    cyclic = _cyclic(spec, decay, hold) if settings.bound == "cyclic" and (spec.guard.p_max or not hold) else None
    spectral = _spectral(spec) if settings.bound == "spectral" else None
    if cyclic:
        variance_max = tuple(
            (ceiling + _added_per_round(spec, i)) / cyclic.decay for i, ceiling in enumerate(cyclic.ceiling)
        )
    elif spectral:
        variance_max = tuple(spectral.p_max / size**2 for size in settings.scale)
    else:
        variance_max = tuple(2 * p0 for p0 in settings.p0)

    low, high = real.variance_range
    if settings.has_covariance and not (low <= min(settings.p0) and max(variance_max) <= high):
        cause = (
            f"with its scale and bound, variances span {min(settings.p0):.3g} to {max(variance_max):.3g}, but "
            f"{real.name} is safe from {low:g} to {high:g}"
        )
        raise BadInput(out_of_range("estimator.p0", cause, "change p0, scale or p_max, or use float64"))
    n, resolved, is_reordered = (
        spec.regression.n,
        0.03 / real.epsilon,
        settings.is_factored and settings.bound == "cyclic",
    )
    order = tuple(sorted(range(n), key=lambda i: is_reordered and not spec.regression.is_constant[i]))
    if spec.is_fixed:
        order = tuple(sorted(order, key=spec.regression.reads_output.__getitem__))
    if hold:
        prior = (hold.variance_max,) * n if hold.is_diffuse else settings.p0
        variance_max = variance_max if cyclic else (n * hold.variance_max / decay**hold.turn,) * n
        # A p0 that the spec gives is not limited as a sample goes in, so p0 * phi^2 must stay in range.
        excess = [max(1.0, hold.keeps_p0 * p0 * (1e5 * real.wide_energy_max / real.largest)) for p0 in prior]
        energy_max, weights = real.wide_energy_max / min(excess), tuple(each / min(excess) for each in excess)
        return Bounds(variance_max, weights, energy_max, resolved, prior, order, hold, cyclic)
    # phi' P phi must stay in range for every accepted sample. Regressors with far larger variances weigh more.
    factors = variance_max if settings.has_covariance else tuple(size**-2 for size in settings.scale)
    plain = min(max(factors), 1e3 * math.sqrt(real.energy_max))
    weights = tuple(max(1.0, factor / plain) for factor in factors)
    energy_max = real.energy_max * min(1.0, math.sqrt(real.energy_max) / (spec.regression.n * plain))
    return Bounds(variance_max, weights, energy_max, resolved, settings.p0, order, None, cyclic, spectral)


def _added_per_round(spec: "Spec", axis: int) -> float:
    """The most that a random walk adds to a variance between two visits."""
    settings = spec.settings
    if not settings.drift:
        return 0.0
    return spec.regression.n * settings.drift[axis] * (settings.drift_range[1] if settings.drift_range else 1)


def _passes(spec: "Spec") -> int:
    """Directional forgetting forgets with every row."""
    return spec.regression.rows if spec.settings.tracking == "directional" else 1


def _decay(spec: "Spec") -> float:
    settings, steps = spec.settings, spec.regression.n * _passes(spec)
    if (decay := settings.forgetting_min**steps) < SHORTEST_DECAY:
        key = "forgetting" if settings.forgetting_min == settings.forgetting else "forgetting_min"
        cause = f"{settings.forgetting_min:.6g} forgets too fast to determine {spec.regression.n} parameters"
        fix = f"use at least {math.ceil(1000 * SHORTEST_DECAY ** (1 / steps)) / 1000:g}"
        raise BadInput(invalid_value(f"estimator.{key}", cause, fix))
    return decay


def _cyclic(spec: "Spec", decay: float, hold: holding.HoldConstants | None) -> Cyclic:
    settings, real = spec.settings, spec.real
    if spec.guard.p_max:
        ceiling = _ceiling_under(spec.guard.p_max, spec, decay)
    else:
        # It leaves room for faint regressors, as far as the precision does.
        highest = real.variance_range[1] * decay / 2
        least = (100 * (p0 + _added_per_round(spec, i)) for i, p0 in enumerate(settings.p0))
        roomy = (min(CEILING_OVER_PRIOR * p0, highest) for p0 in settings.p0)
        ceiling = tuple(map(max, least, roomy))
    leverage_max = (3 if settings.is_factored else 0.1) / math.sqrt(real.epsilon)
    can_wind_up = settings.forgetting_min < 1 or settings.drift
    return Cyclic(ceiling, leverage_max if can_wind_up and not hold else None, decay)


def _ceiling_under(p_max: float, spec: "Spec", decay: float) -> Vector:
    settings, n = spec.settings, spec.regression.n
    # The largest eigenvalue is at most the trace. The last factor covers rounding.
    each = p_max / n * decay * min(settings.forgetting_min ** _passes(spec), 0.999)
    ceiling = tuple(each / size**2 - _added_per_round(spec, i) for i, size in enumerate(settings.scale))
    if any(p0 > limit for p0, limit in zip(settings.p0, ceiling, strict=True)):
        room = min(limit * size**2 for limit, size in zip(ceiling, settings.scale, strict=True))
        fix = f"lower p0 to {0.99 * room:.3g} or raise p_max" if room > 0 else "raise p_max or lower the drift"
        cause = f"is above the share of guard.p_max that each of {n} variances may take"
        raise BadInput(conflict("estimator.p0", cause, fix))
    return ceiling


def _spectral(spec: "Spec") -> Spectral:
    guard, settings = spec.guard, spec.settings
    limits = Spectral(guard.p_min or 1e-8, guard.p_max or 1e6, guard.condition_max or 1e7)
    prior = [p0 * size**2 for p0, size in zip(settings.p0, settings.scale, strict=True)]
    slack = 1 + 1e-9
    if not (limits.p_min <= min(prior) * slack and max(prior) <= limits.p_max * slack):
        cause = f"must lie between guard.p_min ({limits.p_min:g}) and guard.p_max ({limits.p_max:g})"
        raise BadInput(conflict("estimator.p0", cause, "change one of the three"))
    if max(prior) > min(prior) * limits.condition_max * slack:
        cause = f"spans more than guard.condition_max ({limits.condition_max:g})"
        raise BadInput(conflict("estimator.p0", cause, "raise that"))
    low, high = spec.real.variance_range
    if limits.p_min < low * max(settings.scale) ** 2 or limits.p_min < low or limits.p_max > high:
        cause = f"with p_max and the scale, must stay within {low:g} to {high:g} in {spec.precision}"
        raise BadInput(out_of_range("guard.p_min", cause, "change them, or use float64"))
    # Rounding and the solver's tolerance must not carry a clipped eigenvalue past the limit.
    margin = 8 * (4 + spec.regression.n**1.5) * spec.real.epsilon
    return replace(limits, p_max=limits.p_max * (1 - margin))
