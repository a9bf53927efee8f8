"""The "right answer" verdict: the compiled estimator against batch least squares. docs/accuracy.md states the rules."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from rlsgen.analysis.accuracy import causes
from rlsgen.analysis.accuracy.checkpoints import (
    ARITHMETIC_LIMIT,
    BIAS_LIMIT,
    Checkpoint,
    LastingBias,
    lasting_guard_bias,
    measure,
)
from rlsgen.analysis.accuracy.fixed import rows_out_of_range, signals_out_of_range
from rlsgen.analysis.accuracy.probe import probe
from rlsgen.analysis.accuracy.rests import HOLD_LIMIT, HoldError, erased, lasting_hold_error, moved_while_held
from rlsgen.analysis.accuracy.rounding import quantisation_loss
from rlsgen.analysis.least_squares.held import replay_with_held
from rlsgen.analysis.least_squares.oracle import missing_equivalent
from rlsgen.analysis.rows import LARGEST, is_applied, scan_rows
from rlsgen.calls import Array, Calls, Scenario, Trace
from rlsgen.errors import BadInput
from rlsgen.estimator import Estimator
from rlsgen.interface import Status
from rlsgen.problems import Problem
from rlsgen.spec import Spec
from rlsgen.verdict import Outcome, Progress, Verdict, no_progress

STAGE = "accuracy"


@dataclass
class _Findings:
    """What one scenario showed."""

    spec: Spec
    name: str
    samples: int = 0
    held_samples: int = 0
    checkpoints: list[Checkpoint] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)

    @property
    def unguarded(self) -> list[Checkpoint]:
        return [checkpoint for checkpoint in self.checkpoints if not checkpoint.guards]

    @property
    def miscalculated(self) -> Checkpoint | None:
        worst = max(self.unguarded, key=lambda checkpoint: checkpoint.difference.beyond_floor, default=None)
        return worst if worst and worst.difference.beyond_floor > ARITHMETIC_LIMIT else None

    @cached_property
    def best_informed(self) -> Checkpoint:
        """The last checkpoint that identifies as much as the log can. A prior is meant to count before that."""
        counts = [checkpoint.fit.identified_count for checkpoint in self.checkpoints]
        # Among many checkpoints, one or two find a direction significant by chance.
        most = sorted(counts)[-min(1 + len(counts) // 10, 3)]
        return [checkpoint for checkpoint, count in zip(self.checkpoints, counts, strict=True) if count >= most][-1]

    @property
    def does_ridge_dominate(self) -> bool:
        """Whether the ridge, not the prior, causes the bias toward theta0. The user asked for that bias."""
        settings, left = self.spec.settings, self.best_informed.fit.statistics.start_weight
        return settings.ridge is not None and bool(np.all(np.multiply(settings.ridge, settings.p0) > left))

    @property
    def prior_bias(self) -> float:
        """In full, unless only the rounding floor keeps it within the limit."""
        bias = self.best_informed.prior_bias
        return 0.0 if self.does_ridge_dominate else bias.whole if bias.whole <= BIAS_LIMIT else bias.beyond_floor

    @cached_property
    def guard_bias(self) -> LastingBias:
        return lasting_guard_bias(self.checkpoints)

    @cached_property
    def hold_error(self) -> HoldError | None:
        return lasting_hold_error(self.checkpoints)

    @property
    def is_clipped(self) -> bool:
        """Clipping is meant to part from least squares, and then has no batch equivalent."""
        bias, may_clip = self.guard_bias, self.spec.guard.innovation_max is not None
        return may_clip and bias.share_of_limit > 1 and Status.LIMITED in bias.at.guards


def check_accuracy(spec: Spec, scenarios: Sequence[Scenario], progress: Progress = no_progress) -> Verdict:
    """Each scenario is one batch of `step` or `update` calls."""
    total, done, results = sum(map(len, scenarios)), 0, []
    for scenario in scenarios or [Scenario("", ())]:
        results.append(_run(spec, scenario, lambda rows, _: progress(done + rows, total)))  # noqa: B023
        done += len(scenario)
    progress(total, total)

    # A log can hide a wrong law behind a guard, or by having no noise. Well-conditioned noisy data cannot.
    measured = [findings for findings in results if findings.checkpoints]
    needs_probe = measured and not spec.is_fixed  # Its guards leave the factor alone.
    probed = _run(spec, probe(spec), no_progress, judges_rests=False) if needs_probe else _Findings(spec, "")
    problems = [causes.wrong_law(probed.miscalculated)] if probed.miscalculated else []
    facts = {"samples": sum(findings.samples for findings in results), **_figures(measured)}
    notes, details = [], [_figures_in_words(facts)] if measured else []
    for findings in results:
        judged = _problems(findings) if findings.checkpoints and not probed.miscalculated else ()
        problems += [each.within(findings.name) if len(results) > 1 else each for each in (*findings.problems, *judged)]
    for findings in measured:
        label = f"{findings.name}: " if len(results) > 1 else ""
        notes += [label + line for line in _notes(findings)]
        details += [label + line for line in _details(findings)]

    outcome, summary = Outcome.FAILED if problems else Outcome.PASSED, _summary(facts, bool(problems))
    if not problems and (obstacle := missing_equivalent(spec) or _obstacle(measured, probed)):
        outcome, summary = Outcome.NOT_APPLICABLE, f"{obstacle} has no batch least-squares equivalent to compare with"
    return Verdict(STAGE, outcome, summary, tuple(problems), tuple(notes), facts, tuple(details))


def _obstacle(measured: Sequence[_Findings], probed: _Findings) -> str | None:
    if any(findings.is_clipped for findings in measured):
        return "guard.innovation_max clipped samples, which"
    if not any(findings.unguarded for findings in (*measured, probed)):
        return "a guard acted from the first samples on, which"
    return None


def _run(spec: Spec, scenario: Scenario, progress: Progress, judges_rests: bool = True) -> _Findings:
    if len(scenario.batches) > 1 or any(calls.operation not in ("step", "update") for calls in scenario.batches):
        raise BadInput(f"accuracy needs one batch of step or update calls, which {scenario.name!r} is not")
    findings = _Findings(spec, scenario.name)
    if not len(scenario):
        findings.problems.append(causes.NO_SAMPLES)
        return findings
    [calls] = scenario.batches
    trace, held = replay_with_held(Estimator(spec), calls)
    findings.held_samples = int(trace.holding.sum())
    findings.samples = int(is_applied(trace.status).sum())
    sizes, variation = scan_rows(spec, calls, is_applied(trace.status))
    is_sound = trace.status & np.uint32(Status.REJECTED | Status.OUTLIER) == 0
    if spec.precision != "float64" and (loss := quantisation_loss(spec, calls, is_sound)):
        findings.problems.append(causes.signals_rounded(spec, loss))
    # The oracle leaves out what the estimator left out, so that must not be good data.
    if spec.is_fixed:
        findings.problems += signals_out_of_range(spec, calls)
    if (is_lost := np.isfinite(sizes) & (trace.status & np.uint32(Status.REJECTED) != 0)).any():
        explained = rows_out_of_range(spec, calls, is_lost) if spec.is_fixed else []
        findings.problems += explained or [causes.too_large(spec, int(is_lost.sum()), int(np.argmax(is_lost)) + 1)]
    is_finite = np.isfinite(trace.theta.reshape(len(calls), -1)).all(axis=1)
    if not is_finite.all():
        findings.problems.append(causes.not_finite(spec, int(np.argmin(is_finite)) + 1))
    elif (is_bad := is_applied(trace.status) & ~(sizes < LARGEST)).any():
        findings.problems.append(causes.bad_sample_applied(int(np.argmax(is_bad)) + 1))
    elif not findings.samples:
        findings.problems.append(causes.nothing_applied(spec, trace.status))
    else:
        findings.problems += _at_rest(spec, calls, trace, held) if judges_rests else ()
        if not missing_equivalent(spec):
            findings.checkpoints += measure(spec, calls, trace, held, variation, progress)
    return findings


def _at_rest(spec: Spec, calls: Calls, trace: Trace, held: Array) -> list[Problem]:
    if spec.bounds.hold:
        move = moved_while_held(spec, trace, held) if held.any() else None
        return [causes.held_moved(spec, move)] if move else []
    # Leakage and a ridge are meant to move an estimate that nothing excites.
    if not spec.settings.has_covariance or spec.estimator.leakage or spec.settings.ridge:
        return []
    move = erased(spec, calls, trace)
    return [causes.drift(spec, move)] if move else []


def _problems(findings: _Findings) -> Iterator[Problem]:
    checkpoints, informed = findings.checkpoints, findings.best_informed
    if not any(checkpoint.fit.rank for checkpoint in checkpoints):
        yield causes.NO_EXCITATION
    found = []
    if miscalculated := findings.miscalculated:
        found.append(causes.rounding(miscalculated))
    if findings.prior_bias > BIAS_LIMIT:
        found.append(causes.prior_bias(informed))
    if findings.guard_bias.share_of_limit > 1 and not findings.is_clipped:
        found.append(causes.guard_bias(findings.guard_bias.at))
    reason = causes.beyond_precision(informed.fit)
    if reason and (found or informed.fit.is_unsolvable):
        yield reason
    yield from (problem for problem in found if not reason or problem.code != reason.code)
    if (error := findings.hold_error) and error.size > HOLD_LIMIT:
        yield causes.wrong_value_held(error)


def _notes(findings: _Findings) -> Iterator[str]:
    fit = findings.best_informed.fit
    if not (combinations := fit.combinations()).is_complete:
        yield f"{combinations.describe()} Only what they identify is checked for bias."
    if not fit.can_tell_noise:
        yield "There are too few rows to measure the noise, so only the arithmetic is judged."


def _details(findings: _Findings) -> Iterator[str]:
    checkpoints, informed = findings.checkpoints, findings.best_informed
    fit = informed.fit
    if weaker := sum(other.fit.identified_count < fit.identified_count for other in checkpoints):
        yield f"At {weaker} of {len(checkpoints)} checkpoints the recent data left some directions unidentified."
    if fit.can_tell_noise and fit.is_noise_free.all():
        yield "The data are free of noise, so the errors are judged against the size of the estimate."
    early = [other.row for other in checkpoints if other.prior_bias.beyond_floor > BIAS_LIMIT]
    if early and findings.does_ridge_dominate:
        yield f"estimator.ridge draws the estimate {informed.prior_bias.whole:.2g} standard errors toward theta0."
    elif early and findings.prior_bias <= BIAS_LIMIT:
        yield f"The prior biases the estimate by more than a standard error as late as row {early[-1]:,}."
    if findings.held_samples:
        error = findings.hold_error
        cost = f", which added {error.size:.2g} times the noise to predictions (limit {HOLD_LIMIT:g})" if error else ""
        yield f"Parameters were held on {findings.held_samples:,} samples{cost}."
    if guarded := len(checkpoints) - len(findings.unguarded):
        yield f"A guard had acted before {guarded} of {len(checkpoints)} checkpoints; a difference there is bias."


def _figures(results: Sequence[_Findings]) -> dict[str, Any]:
    if not results:
        return {"checkpoints": 0}
    unguarded = [checkpoint for findings in results for checkpoint in findings.unguarded]
    # Without noise a standard error is itself rounding, and an error in that unit would only alarm.
    noisy = [checkpoint for checkpoint in unguarded if not checkpoint.fit.is_noise_free.any()]
    worst = max(noisy, key=lambda checkpoint: checkpoint.difference.whole, default=None)
    informed = [findings.best_informed for findings in results]
    guarded = max((findings.guard_bias for findings in results), key=lambda bias: bias.share_of_limit)
    return {
        "checkpoints": sum(len(findings.checkpoints) for findings in results),
        "arithmetic_error": worst.difference.whole if worst else None,
        "rounding_floor": worst.floor if worst else None,
        "arithmetic_beyond_floor": max((checkpoint.difference.beyond_floor for checkpoint in unguarded), default=None),
        "arithmetic_limit": ARITHMETIC_LIMIT,
        "prior_bias": max(findings.prior_bias for findings in results),
        "guard_bias": guarded.size,
        "guard_scatter": guarded.scatter if guarded.size else 0.0,
        "bias_limit": BIAS_LIMIT,
        "held_samples": sum(findings.held_samples for findings in results),
        "hold_error": max((each.hold_error.size for each in results if each.hold_error), default=0.0),
        "hold_limit": HOLD_LIMIT,
        "identified": min(checkpoint.fit.identified_count for checkpoint in informed),
        "condition": max(checkpoint.fit.condition for checkpoint in informed),
    }


def _summary(facts: dict[str, Any], has_failed: bool) -> str:
    if not facts["checkpoints"]:
        return "there is no estimate to compare with least squares"
    claim = "the estimates cannot be trusted" if has_failed else "the estimates match least squares"
    held = facts["held_samples"] and not has_failed
    given = f", given the parameters that were held on {facts['held_samples']:,}" if held else ""
    return f"{claim} on the {facts['samples']:,} samples used{given}"


def _figures_in_words(facts: dict[str, Any]) -> str:
    error, excess = facts["arithmetic_error"], facts["arithmetic_beyond_floor"]
    if excess is None:
        arithmetic = "judged on built-in data only"
    elif error is None or excess > max(error, ARITHMETIC_LIMIT):
        arithmetic = f"{excess:.2g} beyond the rounding floor (limit {ARITHMETIC_LIMIT:g})"
    else:
        arithmetic = f"{error:.2g} (limit {ARITHMETIC_LIMIT:g} + rounding floor {facts['rounding_floor']:.2g})"
    scatter = f" + scatter {facts['guard_scatter']:.2g}" if facts["guard_scatter"] else ""
    guards = f", from guards {facts['guard_bias']:.2g} (limit {BIAS_LIMIT:g}{scatter})" if facts["guard_bias"] else ""
    return (
        f"{facts['samples']:,} samples, {facts['checkpoints']} checkpoints; standard errors from least squares: "
        f"arithmetic {arithmetic}, bias from the prior {facts['prior_bias']:.2g} (limit {BIAS_LIMIT:g}){guards}"
    )
