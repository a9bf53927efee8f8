"""Resolve a spec's choices to plain numbers, one per parameter and in the regressors' own units."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from rlsgen.errors import BadInput, suggestion
from rlsgen.spec.parts import FORMS
from rlsgen.spec.refusals import invalid_key, invalid_value, missing, out_of_range
from rlsgen.spec.tables import MAX_WINDOW, Memory, PerParameter

if TYPE_CHECKING:
    from rlsgen.spec.document import Spec

Vector = tuple[float, ...]

DEFAULT_P0 = 1e4
DEFAULT_STEP = 0.5
LONG_MEMORY, LONG_WINDOW = 500.5, 1000.5
"""Samples. Past this, float32 corrections near one ulp of the estimate, and need a compensated sum."""


@dataclass(frozen=True)
class Settings:
    has_covariance: bool
    is_factored: bool
    tracking: str | None
    """None in the gradient forms."""
    bound: str
    forgetting: float
    """As the precision holds it."""
    forgetting_min: float
    """The lowest factor that any update can use."""
    window: int
    scale: Vector
    p0: Vector
    """Where the start is diffuse, this only says what size of parameter is plausible."""
    theta0: tuple[Vector, ...]
    """One per output."""
    noise: Vector | None
    drift: Vector | None
    drift_range: tuple[float, float] | None
    """Limits of the factor on `drift`, where the smoothness adapts."""
    ridge: Vector | None
    step_size: Vector | None
    nlms_step: float | None
    theta_min: Vector
    theta_max: Vector
    excitation_min: Vector | None
    """Infinite where a regressor does not count."""
    trusted: Vector | None
    """Largest standard deviations; infinite where a parameter does not count. None if `Spec.trusts_values`."""
    trusted_window: int
    compensated: bool

    @property
    def memory(self) -> float:
        """In samples; infinite if nothing is forgotten."""
        return memory_of(self.forgetting, self.window)


def memory_of(forgetting: float, window: int = 0) -> float:
    return window or (1 / (1 - forgetting) if forgetting < 1 else math.inf)


def resolve(spec: "Spec") -> Settings:
    estimator, guard, n = spec.estimator, spec.guard, spec.regression.n
    form = FORMS[estimator.form]
    scale = _vector(spec, "estimator.scale", estimator.scale, 1.0)
    if not all(1e-40 < size < 1e40 for size in scale):
        raise BadInput(invalid_value("estimator.scale", "must lie between 1e-40 and 1e40", "change the signal's unit"))

    def in_scale(values: Sequence[float], power: int) -> Vector:
        return tuple(value * size**power for value, size in zip(values, scale, strict=True))

    forgetting = _factor(spec, "estimator.forgetting", estimator.forgetting)
    lowest = forgetting
    if estimator.forgetting_min is not None:
        lowest = _factor(spec, "estimator.forgetting_min", estimator.forgetting_min)
    window = _length(spec, "estimator.window", estimator.window, MAX_WINDOW) if estimator.window else 0
    memory = memory_of(forgetting, window)

    drift = drift_range = None
    if estimator.smoothness is not None:
        drift = (1 / estimator.smoothness,) * n
        if span := estimator.smoothness_range:
            drift_range = (estimator.smoothness / span[1], estimator.smoothness / span[0])
    elif estimator.drift is not None:
        drift = _vector(spec, "estimator.drift", estimator.drift, 0.0)
    if drift:
        slowest = min(drift) * (drift_range[0] if drift_range else 1)
        memory = slowest**-0.5 if slowest else math.inf

    step_size = None
    if not form.has_covariance:
        steps = _vector(spec, "estimator.step_size", estimator.step_size, DEFAULT_STEP)
        step_size, memory = in_scale(steps, -2), (n if estimator.form == "nlms" else 1) / min(steps)
    trusted_window = round(min(max(memory, 10 * n), 10_000 if spec.trusts_values and memory < math.inf else 1000))
    if spec.diagnostics.trusted_window:
        trusted_window = _length(spec, "diagnostics.trusted_window", spec.diagnostics.trusted_window, 10**9)
    trusted = spec.diagnostics.trusted
    may_be_long = memory > (LONG_WINDOW if window else LONG_MEMORY) or spec.control.forgetting
    may_be_long |= estimator.method != "least_squares"  # Its filter makes the rows large beside the corrections.

    return Settings(
        has_covariance=form.has_covariance,
        is_factored=form.is_factored,
        tracking=spec.tracking,
        bound=spec.bound,
        forgetting=forgetting,
        forgetting_min=lowest,
        window=window,
        scale=scale,
        p0=in_scale(_vector(spec, "estimator.p0", estimator.p0, DEFAULT_P0), -2),
        theta0=_initial_estimate(spec),
        noise=_noise(spec),
        drift=in_scale(drift, -2) if drift else None,
        drift_range=drift_range,
        ridge=in_scale((estimator.ridge,) * n, 2) if estimator.ridge else None,
        step_size=step_size,
        nlms_step=steps[0] if estimator.form == "nlms" else None,
        theta_min=_vector(spec, "guard.theta_min", guard.theta_min, -math.inf),
        theta_max=_vector(spec, "guard.theta_max", guard.theta_max, math.inf),
        excitation_min=_excitation(spec),
        trusted=None if trusted is None or spec.trusts_values else _tolerances(spec, trusted),
        trusted_window=trusted_window,
        compensated=spec.precision == "float32" and may_be_long,
    )


def _vector(spec: "Spec", key: str, value: PerParameter[float] | None, default: float) -> Vector:
    names = spec.regression.parameters
    if isinstance(value, dict):
        for name in value.keys() - set(names):
            raise BadInput(invalid_key(key, f"there is no parameter {name!r}", suggestion(name, names)))
        return tuple(float(value.get(name, default)) for name in names)
    if isinstance(value, list):
        if len(value) != len(names):
            cause = f"has {len(value)} values for {len(names)} parameters"
            raise BadInput(invalid_value(key, cause, "give one each, or one number"))
        return tuple(map(float, value))
    return (float(default if value is None else value),) * len(names)


def _tolerances(spec: "Spec", numbers: Any) -> Vector:
    return _vector(spec, "diagnostics.trusted", numbers, math.inf)


def _initial_estimate(spec: "Spec") -> tuple[Vector, ...]:
    given, m = spec.estimator.theta0, spec.regression.m
    is_per_output = isinstance(given, list) and given and isinstance(given[0], list)
    per_output: Any = given if is_per_output else [given] * m
    if len(per_output) != m:
        raise BadInput(
            invalid_value("estimator.theta0", f"has {len(per_output)} lists for {m} outputs", "give one each")
        )
    return tuple(_vector(spec, "estimator.theta0", values, 0.0) for values in per_output)


def _noise(spec: "Spec") -> Vector | None:
    noise, m = spec.estimator.noise, spec.regression.m
    if isinstance(noise, list):
        if len(noise) != m:
            cause = f"has {len(noise)} values for {m} outputs"
            raise BadInput(invalid_value("estimator.noise", cause, "give one each, or one number"))
        return tuple(noise)
    return None if noise is None else (noise,) * m


def _excitation(spec: "Spec") -> Vector | None:
    given = spec.guard.excitation_min
    if given is None:
        return None
    thresholds = _vector(spec, "guard.excitation_min", given, math.inf)
    is_constant = spec.regression.is_constant
    thresholds = tuple(math.inf if fixed else size for fixed, size in zip(is_constant, thresholds, strict=True))
    if not any(map(math.isfinite, thresholds)):
        cause = "names no regressor that can vary"
        raise BadInput(invalid_value("guard.excitation_min", cause, "name one, or remove the gate"))
    return thresholds


def _samples(spec: "Spec", key: str, memory: Memory) -> float:
    if memory.samples is not None and memory.seconds is None:
        return memory.samples
    if memory.seconds is None or memory.samples is not None:
        raise BadInput(invalid_value(key, "needs either samples or seconds", "write it as in { samples = 200 }"))
    if spec.update_time is None:
        raise BadInput(missing(key, "a memory in seconds needs sample_time", "add it at the top of the spec"))
    return memory.seconds / spec.update_time


def _length(spec: "Spec", key: str, given: int | Memory, longest: int) -> int:
    samples = _samples(spec, key, given) if isinstance(given, Memory) else given
    shortest = 2 * spec.regression.n
    if not shortest <= samples <= longest:
        raise BadInput(invalid_value(key, f"must be {shortest} (twice the parameters) to {longest:,} samples", ""))
    return round(samples)


def _factor(spec: "Spec", key: str, given: float | Memory) -> float:
    if isinstance(given, Memory):
        samples = _samples(spec, key, given)
        if samples <= 1:
            cause = f"a memory of {samples:g} samples remembers nothing"
            raise BadInput(invalid_value(key, cause, "make it longer than 1"))
        exact = 1 - 1 / samples
    elif given == 1:
        return 1.0
    else:
        exact = given
    # Within a few steps of 1, rounding decides the memory, and 1 / factor may be 1.
    if 1 - exact < 4 * spec.real.epsilon:
        cause = (
            f"the factor {exact:.12g} rounds to 1 or nearly in {spec.precision}, whose longest memory is "
            f"{0.25 / spec.real.epsilon:,.0f} samples"
        )
        fix = 'shorten the memory, update less often, use precision = "float64", or write forgetting = 1'
        raise BadInput(out_of_range(key, cause, fix))
    if exact < 0.01:
        raise BadInput(invalid_value(key, f"{exact:g} remembers nothing", "usual factors are 0.95 to 1"))
    return spec.real.round(exact)
