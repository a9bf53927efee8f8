"""Put a failure of accuracy into words: what happened, why, and the setting that fixes it."""

import numpy as np

from rlsgen.analysis.accuracy.checkpoints import Checkpoint, Distance
from rlsgen.analysis.accuracy.fixed import MORE_RESOLUTION, is_unresolved, parameters_out_of_range
from rlsgen.analysis.accuracy.rests import HoldError, Move
from rlsgen.analysis.accuracy.rounding import QuantisationLoss
from rlsgen.analysis.least_squares.identifiability import BatchFit
from rlsgen.calls import Array
from rlsgen.interface import Status
from rlsgen.problems import Problem
from rlsgen.spec import Spec
from rlsgen.support.wording import listed

HELPED_BY_FLOAT64 = frozenset(
    {
        "sample-too-large",
        "signals-rounded",
        "rounding-error",
        "ill-conditioned",
        "collinear-regressors",
    }
)
"""The codes of the problems that more digits can fix."""

USE_THE_HOLD = (
    "use the default estimator, which holds such a parameter: leave estimator.form and guard.bound at their defaults, "
    "and track by estimator.forgetting or estimator.drift, without estimator.tracking"
)
CHANGED_CODE = "look for a change to the templates, or a compiler flag that alters arithmetic"

NO_SAMPLES = Problem("no-samples", "there are no samples to judge", "give a log with data rows")
NO_EXCITATION = Problem(
    "no-excitation", "every regressor is zero, so there is nothing to judge", "use a log in which the plant is excited"
)


def not_finite(spec: Spec, row: int) -> Problem:
    if spec.estimator.form == "gradient":
        fix = "lower estimator.step_size"
    elif not spec.guard.check_inputs or (spec.settings.has_covariance and spec.settings.bound == "none"):
        fix = "leave guard.check_inputs and guard.bound at their defaults"
    else:
        fix = "change the signals' units"
    return Problem("not-finite", f"the estimate is not finite from row {row:,} on", fix)


def bad_sample_applied(row: int) -> Problem:
    cause = f"row {row:,} is not finite or could overflow, yet it was used"
    return Problem("bad-sample-used", cause, "leave guard.check_inputs at its default")


def nothing_applied(spec: Spec, status: Array) -> Problem:
    if np.any(status & np.uint32(Status.SKIPPED)):
        why, fix = "the guard skipped them", "lower guard.excitation_min or guard.dead_zone"
    elif len(status) <= spec.regression.warm_up:
        why, fix = f"the lags take {spec.regression.warm_up:,} rows to fill", "give a longer log"
    else:
        why, fix = "each has a value or a lag that is missing, not finite or out of range", "check the log's columns"
    return Problem("no-sample-used", f"none of the {len(status):,} samples was used: {why}", fix)


def too_large(spec: Spec, count: int, first: int) -> Problem:
    wider = ', or use precision = "float64"' if spec.precision == "float32" else ""
    prior = "" if spec.bounds.hold else ", lower estimator.p0"
    return Problem(
        "sample-too-large",
        f"{count:,} finite {'sample was' if count == 1 else 'samples were'} rejected as too large for "
        f"{spec.precision}, the first at row {first:,}",
        f"change the signals' units{prior}{wider}",
    )


def signals_rounded(spec: Spec, loss: QuantisationLoss) -> Problem:
    fix = 'subtract offsets from the signals before the estimator gets them, or use precision = "float64"'
    return Problem(
        "signals-rounded",
        f"rounding the signals to {spec.precision} changes each prediction by about {loss.rounding:.2g} where the "
        f"log's noise is {loss.noise:.2g}, and blurs what it says about {names(spec, loss.is_lost)}",
        "give the signals a finer step or a narrower range under ranges.signals" if spec.is_fixed else fix,
    )


def wrong_law(at: Checkpoint) -> Problem:
    return Problem(
        "wrong-law",
        f"the generated code does not compute the law that the spec states: on easy built-in data, "
        f"{_off(at, at.difference)}",
        CHANGED_CODE,
    )


def rounding(at: Checkpoint) -> Problem:
    spec, start = at.fit.spec, f"{_off(at, at.difference)}, because"
    if not spec.settings.is_factored:
        cause = f'{start} form = "{spec.estimator.form}" loses twice the digits of a factored form'
        return Problem("unfactored-form", cause, 'use form = "ud"')
    return Problem("rounding-error", f"{start} rounding adds up in {spec.precision}", _more_digits(spec))


def beyond_precision(fit: BatchFit) -> Problem | None:
    spec = fit.spec
    if fit.condition < (resolved := 0.03 / spec.real.epsilon):
        return None
    return Problem(
        "ill-conditioned",
        f"the regressors are too much alike for {spec.precision} to tell apart: their condition number is "
        f"{fit.condition:.1e}, and {spec.precision} resolves about {resolved:.0e}",
        _more_digits(spec),
    )


def prior_bias(at: Checkpoint) -> Problem:
    fit, spec = at.fit, at.fit.spec
    factor = 10 * at.prior_bias.whole
    p0, scale = np.array(spec.settings.p0), np.array(spec.settings.scale)
    # The bias falls as 1 / p0 only once the data outweigh the prior.
    needed = factor * np.max(np.maximum(p0, fit.determined_variances) * scale**2)
    hold, fix = spec.bounds.hold, f"raise estimator.p0 to {needed:.0e} or more"
    leverage = np.max(fit.determined_variances * fit.regressor_rms**2)
    if hold and not hold.keeps_p0 and (hold.is_diffuse or leverage > hold.leverage_max / 10):
        cause = (
            f"{_off(at, at.prior_bias)}, because the regressors are so much alike (condition number "
            f"{fit.condition:.1e}) that even the weakest prior that is safe in {spec.precision} outweighs the data"
        )
        wider = f", or set estimator.p0 to {needed:.0e} or more" if spec.precision == "float64" else ""
        return Problem("ill-conditioned", cause, _more_digits(spec) + wider)
    if hold:
        fix = f"leave out estimator.p0, estimator.scale and guard.p_max, so that there is no prior, or {fix}"
    elif small := names(spec, fit.is_small):
        fix = f"the regressors of {small} are small, so {set_scale(fit)}, or {fix}"
    return Problem("prior-bias", f"{_off(at, at.prior_bias)}, because the initial guess outweighs the data", fix)


def guard_bias(at: Checkpoint) -> Problem:
    fit, spec = at.fit, at.fit.spec
    start = f"{_off(at, at.guard_bias)}, because"
    if spec.is_fixed:
        return parameters_out_of_range(fit, at.row)
    if Status.LIMITED in at.guards:
        cause = f"{start} the data call for parameters outside their limits"
        return Problem("parameter-limits", cause, "widen guard.theta_min and guard.theta_max")
    if Status.REPAIRED in at.guards and not spec.settings.is_factored:
        cause = f"{start} rounding damaged the covariance and it was repaired"
        return Problem("unfactored-form", cause, 'use estimator.form = "ud"')

    if not spec.bounds.hold and (small := names(spec, fit.is_small)):
        return Problem(
            "covariance-bound",
            f"{start} the regressors of {small} are so small that the covariance reached its bound, and the estimator "
            "stopped tracking",
            set_scale(fit),
        )
    if spec.settings.bound == "spectral":
        fix = f"widen guard.p_min, guard.p_max and guard.condition_max, or {set_scale(fit)}"
        return Problem("covariance-bound", f"{start} the spectral bound acted", fix)
    if spec.guard.p_max and np.any(fit.determined_variances > np.array(spec.bounds.variance_max) / 4):
        return Problem("covariance-bound", f"{start} the covariance reached its ceiling", "raise guard.p_max")
    fix = _more_digits(spec) if spec.settings.is_factored else 'use estimator.form = "ud"'
    return Problem(
        "collinear-regressors",
        f"{start} the covariance bound acted on nearly collinear regressors (condition number {fit.condition:.1e})",
        fix,
    )


def held_moved(spec: Spec, move: Move) -> Problem:
    name = spec.regression.parameters[move.parameter]
    cause = f"at row {move.row:,} {name} was held, yet it moved from {move.before:.9g} to {move.after:.9g}"
    return Problem("held-value-moved", cause, CHANGED_CODE)


def wrong_value_held(error: HoldError) -> Problem:
    spec = error.last.fit.spec
    if spec.is_fixed and (is_lost := error.last.held & is_unresolved(error.last.fit)).any():
        cause = (
            f"from row {error.first.row:,} on, what tells {names(spec, is_lost)} from the other parameters is lost in "
            f"rounding, which puts the predictions off by {error.size:.3g} times the noise"
        )
        return Problem("ill-conditioned", cause, MORE_RESOLUTION)
    fix = "excite the plant more strongly"
    if spec.bounds.hold and spec.bounds.hold.starts_held:
        fix = f"correct estimator.theta0, or {fix}"
    return Problem(
        "wrong-value-held",
        f"from row {error.first.row:,} to row {error.last.row:,}, holding {names(spec, error.last.held)} puts the "
        f"predictions off by {error.size:.3g} times the noise, so the data contradict a held value",
        fix if spec.is_fixed else f'{fix}; guard.bound = "none" never holds',
    )


def drift(spec: Spec, move: Move) -> Problem:
    return Problem(
        "drift",
        f"{spec.regression.parameters[move.parameter]} drifted from {move.before:.3g} to {move.after:.3g} in the rest "
        f"from row {move.row:,} on, where this estimator replaced what was known with sensor noise",
        USE_THE_HOLD,
    )


def _off(at: Checkpoint, distance: Distance) -> str:
    return f"at row {at.row:,} the estimate misses least squares by {distance.whole:.3g} times the error due to noise"


def _more_digits(spec: Spec) -> str:
    if spec.is_fixed:
        return MORE_RESOLUTION
    centre = "make the regressors less alike (subtract offsets, drop a term)"
    return f'use precision = "float64", or {centre}' if spec.precision == "float32" else centre


def set_scale(fit: BatchFit) -> str:
    sizes = np.where(fit.is_idle, fit.spec.settings.scale, fit.regressor_rms)
    return f"set estimator.scale = [{', '.join(f'{size:.2g}' for size in sizes)}]"


def names(spec: Spec, is_meant: Array) -> str:
    return listed([name for name, chosen in zip(spec.regression.parameters, is_meant, strict=True) if chosen])
