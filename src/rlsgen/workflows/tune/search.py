"""Compare forgetting factors, tracking laws and forms on the compiled C, and recommend one."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from rlsgen.analysis.identification.log_summary import LogSummary
from rlsgen.errors import BadInput, suggestion
from rlsgen.problems import Problem
from rlsgen.spec import Spec
from rlsgen.stretches import check_jobs
from rlsgen.support.wording import listed
from rlsgen.verdict import Outcome, Progress, Verdict, no_progress
from rlsgen.workflows.tune.budget import check_budget
from rlsgen.workflows.tune.candidates import CANNOT_HOLD, FORMS, LAWS, Candidate, CandidateMaker, as_written
from rlsgen.workflows.tune.ranking import Entry, best, relative_losses
from rlsgen.workflows.tune.trials import LogSource, Source, Trials
from rlsgen.workflows.tune.words import reasons_for

DEFAULT_FACTORS = 30
MAX_FACTORS = 1000
MOST_CHECKS = 8
"""Candidates that are checked against least squares before tune gives up."""


@dataclass(frozen=True)
class Tuning:
    recommended: Entry
    current: Entry
    """The spec as it was given."""
    entries: Sequence[Entry]
    """Everything that was compared."""
    forms: Sequence[Entry]
    """The last round: the chosen setting in each form."""
    reasons: Sequence[str]
    notes: Sequence[str]
    longest: Source

    @property
    def spec(self) -> Spec:
        return self.recommended.candidate.spec

    @property
    def logs(self) -> Sequence[LogSummary]:
        return self.recommended.logs

    @property
    def verdicts(self) -> list[Verdict]:
        return [verdict for verdict in (self.recommended.accuracy, self.recommended.budget) if verdict]

    @property
    def passed(self) -> bool:
        return not self.recommended.has_diverged and not any(verdict.failed for verdict in self.verdicts)

    def as_json(self) -> dict[str, Any]:
        return {
            "passed": self.passed,
            "derived": {name: {"scatter": share} for name, share in self.recommended.derived_scatter.items()},
            "recommended": self.recommended.as_json(),
            "reasons": self.reasons,
            "current": self.current.as_json(),
            "forms": [entry.as_json() for entry in self.forms],
            "candidates": [entry.as_json() for entry in self.entries],
            "logs": [
                {"name": log.name, "samples": log.samples, "noise": log.noise, "changes": log.changes}
                for log in self.logs
            ],
            "notes": self.notes,
            **{verdict.stage: verdict.as_json() for verdict in self.verdicts},
        }


def tune(
    spec: Spec,
    logs: Sequence[LogSource],
    *,
    factors: int | Sequence[float] = DEFAULT_FACTORS,
    laws: Sequence[str] = LAWS,
    forms: Sequence[str] = FORMS,
    jobs: int = -1,
    progress: Progress = no_progress,
) -> Tuning:
    """`factors` is the forgetting factors to try, or how many. Logs run on the joblib backend that is active."""
    _check_choices(spec, factors, laws, forms, jobs)
    if spec.is_fixed and (tuple(laws), tuple(forms)) == (LAWS, FORMS):
        laws, forms = LAWS[:1], [spec.estimator.form]
    search = _Search(spec, Trials(spec, logs, jobs, progress), forms)
    [current] = search.enter([as_written(spec)])
    settings = search.settings(factors, laws)
    finalists = search.finalists(settings, current)
    recommended = search.first_accurate(
        [entry for entry in finalists if entry.fits is not False] or finalists, search.usual_form
    )

    entries, trials = list(search.entries.values()), search.trials
    notes = [note if len(logs) == 1 else f"{log.name}: {note}" for log in trials.logs for note in log.notes]
    refusals = search.maker.refusals
    for why in dict.fromkeys(refusals.values()):
        notes.append(f"Left out {listed([what for what in refusals if refusals[what] == why])}: {why}.")
    notes += [
        f"Noise biases this model on {log.name}, whatever the setting; under [model], set {log.prefilter.setting}."
        for log in [log for log in trials.logs if log.prefilter.order][:1]
    ]
    longest = trials.sources[trials.logs.index(search.maker.summary)]
    reasons = reasons_for(recommended, current, entries, finalists)
    return Tuning(recommended, current, entries, finalists, reasons, notes, longest)


def _check_choices(
    spec: Spec, factors: int | Sequence[float], laws: Sequence[str], forms: Sequence[str], jobs: int
) -> None:
    if spec.regression.is_transition:
        raise BadInput("a state-space model has one setting, its smoothness; rlsgen smooth estimates it")
    if spec.estimator.method != "least_squares":
        raise BadInput(
            f'tune cannot score estimator.method = "{spec.estimator.method}"; tune the same model by least squares '
            "behind the prefilter that rlsgen init writes, and keep its memory"
        )
    for kind, chosen, known in (("law", laws, LAWS), ("form", forms, FORMS)):
        if not chosen:
            raise BadInput(f"tune needs at least one {kind}; choose from {', '.join(known)}")
        for name in set(chosen) - set(known):
            raise BadInput(f"tune has no {kind} {name!r}; {suggestion(name, known)}")
    if not (2 <= factors <= MAX_FACTORS if isinstance(factors, int) else 1 <= len(factors) <= MAX_FACTORS):
        raise BadInput(f"tune compares 2 to {MAX_FACTORS:,} forgetting factors")
    if not isinstance(factors, int) and not all(0 < factor <= 1 for factor in factors):
        raise BadInput("a forgetting factor lies above 0 and at most at 1; usual ones are 0.95 to 1")
    check_jobs(jobs)


class _Search:
    def __init__(self, spec: Spec, trials: Trials, forms: Sequence[str]) -> None:
        self.trials, self._own_form, self._has_any_form = trials, spec.estimator.form, set(forms) == set(FORMS)
        self._refusals: dict[str, Problem] = {}
        self._forms = self._able_to_hold(forms)
        self._rls_forms = [form for form in self._forms if form != "nlms"]
        if self._rls_forms and self._own_form not in self._rls_forms and spec.settings.has_covariance:
            spec = spec.replace(estimator={"form": self._rls_forms[0]})
        self.maker = CandidateMaker(spec, max(trials.logs, key=lambda summary: summary.samples), self._refusals)
        self.entries: dict[Spec, Entry] = {}

    def _able_to_hold(self, names: Sequence[str]) -> list[str]:
        """Of laws or forms; all of them if no log rests."""
        if resting := next((log for log in self.trials.logs if log.has_rests), None):
            cause = f"the plant rests in {resting.name}, and it cannot hold its estimate meanwhile"
            fix = "use exponential, adaptive or random_walk in the form ud or sqrt"
            self._refusals |= {name: Problem("cannot-hold", cause, fix) for name in names if name in CANNOT_HOLD}
        return [name for name in names if name not in self._refusals]

    def enter(self, candidates: Sequence[Candidate]) -> list[Entry]:
        """Score what is new. A score from a shared build gives way to one from the candidate's own code."""
        known = self.entries
        new = [
            one
            for one in candidates
            if one.spec not in known or (known[one.spec].candidate.shared_build and not one.shared_build)
        ]
        for candidate, scores in zip(new, self.trials.scores(new), strict=True):
            entry = known.setdefault(candidate.spec, Entry(candidate, scores, self.trials.logs))
            entry.candidate, entry.scores = candidate, scores
        return [known[candidate.spec] for candidate in candidates]

    def settings(self, factors: int | Sequence[float], laws: Sequence[str]) -> list[Entry]:
        """Every law in one form. Exponential forgetting always runs, as it shows the others where to look."""
        if not self._rls_forms:
            return []
        laws = self._able_to_hold(laws)
        grid = self.maker.default_factors(factors) if isinstance(factors, int) else sorted(set(map(float, factors)))
        by_factor = [law for law in LAWS[:2] if law in laws or law == LAWS[0]]
        entries = self.enter([one for law in by_factor for one in self.maker.by_factor(law, grid)])
        exponential = [entry for entry in entries if entry.candidate.law == LAWS[0]]
        memory = exponential[relative_losses(exponential)[0].argmin()].candidate.memory if exponential else math.inf
        entries += self.enter([one for law in LAWS[2:] if law in laws for one in self.maker.around(law, memory)])
        return [entry for entry in entries if entry.candidate.law in laws]

    def finalists(self, settings: Sequence[Entry], current: Entry) -> list[Entry]:
        """The best setting in each form; under a budget that none of these fits, the best of the next law too."""
        finalists: list[Entry] = []
        while settings and not any(entry.fits is not False for entry in finalists):
            leader = self.first_accurate(settings, best).candidate
            finalists += map(_budgeted, self.enter(self.maker.in_forms(leader, self._rls_forms)))
            cheaper = LAWS[: LAWS.index(leader.law)][:1]
            settings = [entry for entry in settings if entry.candidate.law in cheaper]
        if "nlms" in self._forms and (gradients := self.enter(self.maker.nlms())):
            finalists.append(_budgeted(best(gradients)))
        if self._own_form == "gradient" and self._has_any_form and self._able_to_hold(["gradient"]):
            finalists.append(_budgeted(current))
        if not finalists:
            refusals = (why.within(what) for what, why in self.maker.refusals.items())
            raise BadInput("the spec allows none of the settings asked for", *refusals)
        return finalists

    def usual_form(self, finalists: Sequence[Entry]) -> Entry:
        """The forms differ only in rounding and cost, so their errors do not count: the spec's own comes first."""
        forms = (self._own_form, *FORMS)
        return min(finalists, key=lambda entry: (not entry.is_sound, forms.index(entry.candidate.form)))

    def first_accurate(self, entries: Sequence[Entry], pick: Callable[[Sequence[Entry]], Entry]) -> Entry:
        """The first pick that rlsgen verify would pass on the logs, or else the first."""
        pool = list(entries)
        # A gradient law has nothing to be checked against, so it must not win where RLS fails the check.
        if self._own_form in FORMS[:-1]:
            pool = [entry for entry in pool if entry.candidate.law in LAWS] or pool
        first = pick(pool)
        for _ in range(MOST_CHECKS):
            entry = pick(pool)
            entry.accuracy = entry.accuracy or self._accuracy(entry)
            if not entry.accuracy.failed:
                return entry
            if not (pool := [other for other in pool if not _would_fail_too(other.candidate, entry)]):
                break
        return first

    def _accuracy(self, entry: Entry) -> Verdict:
        """A law without a batch equivalent must not win only because nothing can fail it."""
        verdict = self.trials.accuracy(entry.candidate.spec)
        if verdict.outcome is not Outcome.NOT_APPLICABLE:
            return verdict
        problems: tuple[Problem, ...] = ()
        if entry.candidate.law == "adaptive":
            plain = entry.candidate.spec.replace(estimator={"tracking": None, "forgetting_min": None})
            problems = tuple(each.within("at its nominal factor") for each in self.trials.accuracy(plain).problems)
        return replace(verdict, outcome=Outcome.FAILED, problems=problems) if problems else verdict


def _budgeted(entry: Entry) -> Entry:
    entry.budget = check_budget(entry.candidate.spec)
    return entry


def _would_fail_too(other: Candidate, entry: Entry) -> bool:
    """The next try in the same law and form remembers three times as much; or a third, if it must shed its prior."""
    failed, problems = entry.candidate, entry.accuracy.problems if entry.accuracy else ()
    is_alike = (other.law, other.form) == (failed.law, failed.form)
    if failed.memory == math.inf:
        return is_alike and other.memory == math.inf
    if any(problem.code == "prior-bias" for problem in problems):
        return is_alike and not other.memory <= failed.memory / 3
    return is_alike and not other.memory >= 3 * failed.memory
