"""Pool each candidate's scores over the logs, and choose by the one-standard-error rule."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from rlsgen.analysis.identification.log_summary import LogSummary
from rlsgen.analysis.identification.scoring import Score
from rlsgen.calls import Array
from rlsgen.verdict import Verdict
from rlsgen.workflows.tune.candidates import LAWS, Candidate


@dataclass
class Entry:
    candidate: Candidate
    scores: Sequence[Score]
    """One for each log."""
    logs: Sequence[LogSummary]
    accuracy: Verdict | None = None
    budget: Verdict | None = None
    """These two are None until checked."""

    @property
    def error(self) -> float:
        rows = [log.samples for log in self.logs]
        return math.sqrt(np.average([min(score.error, 1e150) ** 2 for score in self.scores], weights=rows))

    @property
    def settling(self) -> float | None:
        """The median over all changes; None if there are none."""
        times = [time for score in self.scores for time in score.settling]
        return float(np.quantile(times, 0.5, method="higher")) if times else None

    @property
    def scatter(self) -> float:
        return float(np.mean([score.scatter for score in self.scores]))

    @property
    def derived_scatter(self) -> dict[str, float]:
        return {name: float(np.mean([score.derived[name] for score in self.scores])) for name in self.scores[0].derived}

    @property
    def variances(self) -> Array:
        return np.asarray(np.mean([score.variances for score in self.scores], axis=0))

    @property
    def guards(self) -> dict[str, int]:
        return {flag: sum(score.guards[flag] for score in self.scores) for flag in self.scores[0].guards}

    @property
    def has_diverged(self) -> bool:
        return not all(math.isfinite(score.error) for score in self.scores)

    @property
    def is_sound(self) -> bool:
        return not self.has_diverged and not self.guards["repaired"]

    @property
    def fits(self) -> bool | None:
        """None if that is not known."""
        return self.budget.passed if self.budget and (self.budget.passed or self.budget.failed) else None

    def as_json(self) -> dict[str, Any]:
        candidate, settling = self.candidate, self.settling
        return {
            "form": candidate.form_name,
            "law": candidate.law,
            "setting": candidate.setting,
            "estimator": candidate.spec.as_dict().get("estimator", {}),
            "memory": candidate.memory,
            "loss_by_log": [score.loss for score in self.scores],
            "prediction_error": None if self.has_diverged else self.error,
            "prediction_error_by_log": [score.error for score in self.scores],
            "settling": settling,
            "settles": None if settling is None else math.isfinite(settling),
            "parameter_variance": self.variances.squeeze(0) if len(self.variances) == 1 else self.variances,
            "scatter": self.scatter,
            "derived_scatter": self.derived_scatter,
            "guards": self.guards,
            "accurate": self.accuracy and self.accuracy.as_json()["passed"],
            "fits": self.fits,
            "budget": self.budget and self.budget.as_json(),
        }


def relative_losses(entries: Sequence[Entry]) -> tuple[Array, Array]:
    """Each entry's loss and its standard error. Every log counts the same, as a share of the lowest loss on it."""
    losses, errors = np.minimum([[(s.loss, s.loss_error) for s in entry.scores] for entry in entries], 1e100).T
    # What rounding could account for is no difference.
    rounding = np.square([[3 * log.rounding] for log in entries[0].logs])
    unit = losses.min(axis=1, keepdims=True) + rounding
    return np.mean(losses / unit, axis=0), np.hypot.reduce((errors + rounding) / unit, axis=0) / len(unit)


def best(entries: Sequence[Entry]) -> Entry:
    """Of those within one standard error of the lowest loss (Breiman's rule): the simplest law's longest memory."""
    pool = [entry for entry in entries if entry.is_sound] or list(entries)
    losses, errors = relative_losses(pool)
    lowest, laws = np.argmin(losses), (*LAWS, "gradient")
    tied = [entry for entry, loss in zip(pool, losses, strict=True) if loss <= losses[lowest] + errors[lowest]]
    return min(tied, key=lambda entry: (laws.index(entry.candidate.law), -np.nan_to_num(entry.candidate.memory)))
