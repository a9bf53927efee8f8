"""The verdict `model`: whether the spec's estimate is the plant's, as a consistent estimate of its structure shows."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from rlsgen.analysis.identification import fitting
from rlsgen.analysis.identification.changes import find_changes
from rlsgen.analysis.identification.comparison import START, Comparison, after_start, prefilter_and_forgetting
from rlsgen.analysis.identification.consistent import INSTRUMENTS, PREDICTION_ERROR, Consistent, Stretch, steady_stretch
from rlsgen.analysis.identification.filters import Filter
from rlsgen.analysis.identification.holding import learning
from rlsgen.analysis.identification.outliers import outlying_samples
from rlsgen.analysis.identification.spec_rows import plant_alone, spec_rows
from rlsgen.analysis.identification.uncertainty import Estimate, least_squares
from rlsgen.analysis.rows import log_front_end, log_rows, sample_calls, update_reader
from rlsgen.calls import Array, Columns, signal_table
from rlsgen.problems import Problem
from rlsgen.spec import Spec
from rlsgen.verdict import Outcome, Verdict

STAGE = "model"
TOLERATED_BIAS = 0.1
SIGMAS = 4.0
"""Beyond chance, although the worst of many parameters or frequencies is taken."""
_NO_ESTIMATE = Verdict(
    STAGE,
    Outcome.NOT_APPLICABLE,
    "no consistent estimate can be formed, as the log does not tell the regressors from their noise",
)


@dataclass(frozen=True)
class _Finding:
    stretch: Stretch
    consistent: Consistent
    theta: Array
    quantity: str
    bias: float
    error: float

    @property
    def excess(self) -> float:
        return self.bias / max(TOLERATED_BIAS, SIGMAS * self.error)


def check_model(spec: Spec, columns: Columns) -> Verdict:
    if spec.model.predictor:
        return Verdict(STAGE, Outcome.NOT_APPLICABLE, "the spec asks for a one-step predictor, not for the plant")
    if spec.regression.is_transition:
        return Verdict(STAGE, Outcome.NOT_APPLICABLE, "a state-space model has no steady plant to compare with")
    if spec.estimator.method != "least_squares":
        return _check_method(spec, columns)
    rows, n = spec_rows(spec, columns), spec.regression.n
    with threadpool_limits(1):  # On matrices this narrow, BLAS threads only spin.
        is_usable = rows.is_complete & ~outlying_samples(rows.samples, n, rows.is_complete)
        seen = log_rows(spec, columns).weighted()[rows.at]
        seen[~(is_usable & fitting.is_complete(seen) & learning(spec, columns)[rows.at])] = 0
        findings = []
        for output in range(n, n + spec.regression.m):
            samples, own = (each[..., [*range(n), output]] for each in (rows.samples, seen))
            stretch, _ = steady_stretch(spec, samples, is_usable, _changes_in(own) if spec.model.prefilter else ())
            if finding := _compared(stretch, own[stretch.span]):
                findings.append(finding)
        if not findings:
            return _NO_ESTIMATE
        return _verdict(max(findings, key=lambda finding: finding.excess), rows.at, _prefilter_fix)


def _check_method(spec: Spec, columns: Columns) -> Verdict:
    """A recursive method's estimate is the fit of the rows that it built, so this judges the compiled code too."""
    plant = plant_alone(spec)
    rows, n = spec_rows(plant, columns), plant.regression.n
    with threadpool_limits(1):
        is_usable = rows.is_complete & ~outlying_samples(rows.samples, n, rows.is_complete)
        taken = update_reader(spec).read(sample_calls(spec, columns))[rows.at]
        taken[~(is_usable & fitting.is_complete(taken) & learning(spec, columns)[rows.at])] = 0
        stretch, _ = steady_stretch(plant, rows.samples, is_usable, _changes_in(taken))
        taken = taken[stretch.span]
        consistent = stretch.consistent
        if spec.model.instruments and stretch.is_usable.any():
            consistent = _by_named_instruments(spec, columns, rows.at[stretch.span], stretch.is_usable)
        if not consistent or np.count_nonzero(taken.any(axis=(1, 2))) < 10 * taken.shape[2]:
            return _NO_ESTIMATE
        own = least_squares(after_start(taken) if _forgets(stretch) else taken)
        return _verdict(_judged(stretch, consistent, Estimate(own.theta[:n], own.root[:n])), rows.at, _method_fix)


def _changes_in(filtered: Array) -> list[int]:
    """Noise hides a change in the plain rows, and a noise model fitted across it takes it for drift. Two fits across a
    change weigh its sides differently, which would pass for a bias. The filter's own start is no change.
    """
    return [at for at in find_changes(filtered, filtered.shape[2] - 1) if at > START * len(filtered)]


def _by_named_instruments(spec: Spec, columns: Columns, at: Array, is_usable: Array) -> Consistent:
    """Two-stage least squares. That the instruments are free of the noise is the user's word."""
    n = spec.regression.n
    table = log_front_end(spec).rows(signal_table(spec, columns, float), with_instruments=True).weighted()[at]
    table[~(is_usable & fitting.is_complete(table))] = 0
    phi, instruments, y = np.split(table[:, 0], [n, -1], axis=1)
    basis = instruments @ fitting.orthonormal_basis(instruments)[0]
    predicted = basis @ (basis.T @ phi)
    theta = fitting.fitted(np.hstack([predicted, y]))
    estimate = least_squares(np.hstack([predicted, y - (phi - predicted) @ theta[:, None]])[:, None])
    return Consistent(INSTRUMENTS, estimate, Filter())


def _compared(stretch: Stretch, seen: Array) -> _Finding | None:
    """`seen` holds the rows that the estimator learns from, behind its prefilter."""
    consistent = stretch.consistent
    if not consistent or np.count_nonzero(seen[..., :-1].any(axis=(1, 2))) < 10 * seen.shape[2]:
        return None
    if consistent.is_partial and stretch.spec.model.prefilter:
        return None  # The filter may remove a bias that the instruments leave.
    own = least_squares(after_start(seen) if stretch.spec.model.prefilter and _forgets(stretch) else seen)
    return _judged(stretch, consistent, own)


def _judged(stretch: Stretch, consistent: Consistent, own: Estimate) -> _Finding:
    finding = _worst(stretch, consistent, own)
    # A noisy input biases the prediction-error method but not the instruments, so these may still clear the spec.
    if finding.excess > 1 and consistent.method == PREDICTION_ERROR and (other := stretch.by_instruments):
        second, between = _worst(stretch, other, own), _worst(stretch, other, consistent.estimate)
        if not other.is_partial and second.excess <= 1 < between.excess:
            return second
    return finding


def _forgets(stretch: Stretch) -> bool:
    return bool(stretch.spec.settings.drift) or stretch.spec.settings.memory < len(stretch.samples) / 2


def _worst(stretch: Stretch, consistent: Consistent, own: Estimate) -> _Finding:
    gap = Comparison(stretch, consistent).gap(own.theta, own.root)
    i = int(np.argmax(gap.sizes / np.maximum(TOLERATED_BIAS, SIGMAS * gap.errors)))
    return _Finding(stretch, consistent, own.theta, gap.names[i], float(gap.sizes[i]), float(gap.errors[i]))


def _verdict(finding: _Finding, at: Array, explain: Callable[[_Finding, str, dict[str, Any]], Problem]) -> Verdict:
    stretch, consistent = finding.stretch, finding.consistent
    first, last = int(at[stretch.span.start]) + 1, int(at[stretch.span.stop - 1]) + 1
    facts = {
        "method": consistent.method,
        "rows": [first, last],
        "theta": finding.theta.tolist(),
        "consistent_theta": consistent.estimate.theta.tolist(),
        "bias": finding.bias,
        "standard_error": finding.error,
    }
    gap = f"{finding.quantity} differs by {finding.bias:.1%} ± {finding.error:.1%}"
    details = (f"against the {consistent.method} on rows {first:,} to {last:,}, {gap}",)
    if finding.excess <= 1:
        summary = f"a consistent estimate shows no bias over {max(TOLERATED_BIAS, SIGMAS * finding.error):.0%}"
        if SIGMAS * finding.error > 1:
            summary = "the log determines the parameters too weakly to show a bias"
            return Verdict(STAGE, Outcome.NOT_APPLICABLE, summary, facts=facts)
        return Verdict(STAGE, Outcome.PASSED, summary, facts=facts, details=details)

    problem = explain(finding, f"{gap} from the estimate by the {consistent.method}", facts)
    summary = f"the estimate is {finding.bias:.0%} off the plant"
    return Verdict(STAGE, Outcome.FAILED, summary, (problem,), facts=facts, details=details)


def _method_fix(finding: _Finding, gap: str, facts: dict[str, Any]) -> Problem:
    fix = "choose the method that suits this noise and feedback (docs/methods.md), or use what rlsgen init writes"
    return Problem("biased-estimate", f"estimator.method has not found the plant: {gap}", fix)


def _prefilter_fix(finding: _Finding, gap: str, facts: dict[str, Any]) -> Problem:
    """The filter also goes into the facts."""
    stretch, consistent = finding.stretch, finding.consistent
    prefilter, forgetting = prefilter_and_forgetting(stretch, consistent)
    fix = f"under [model], set {prefilter.setting}" if prefilter.order else "remove model.prefilter"
    if forgetting < 1 and not _forgets(stretch):
        fix += f", and under [estimator], forgetting = {forgetting} to shed the filter's start"
    facts["prefilter"] = prefilter.as_table() if prefilter.order else None
    fix += " (or predictor = true, if only the next sample matters)"
    return Problem("biased-estimate", f"noise biases least squares: {gap}", fix)
