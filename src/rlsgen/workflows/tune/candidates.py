"""The settings that tune compares, each as a change to the user's spec."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, get_args

import numpy as np

from rlsgen.analysis.identification.fitting import rounded
from rlsgen.analysis.identification.log_summary import LogSummary
from rlsgen.errors import BadInput
from rlsgen.problems import Problem
from rlsgen.spec import Spec
from rlsgen.spec.fixed.constants import LONGEST_MEMORY
from rlsgen.spec.settings import DEFAULT_STEP, memory_of
from rlsgen.spec.tables import Form, Tracking

LAWS = ("exponential", "directional", "random_walk", "adaptive", "window")
"""Cheapest and simplest first."""
FORMS = tuple(form for form in get_args(Form) if form != "gradient")
"""The plain gradient has no gain that is safe beyond the log."""
assert set(LAWS) == set(get_args(Tracking))

CANNOT_HOLD = ("directional", "window", "standard", "joseph", "nlms", "gradient")
"""The laws and forms that learn from sensor noise while the plant rests."""

COMPILED_MEMORIES = (0.5, 1.0, 2.0, 4.0)
"""A law whose setting is fixed in the code is tried at these multiples of the best exponential memory."""
LONGEST_WINDOW = 2000
NLMS_STEPS = (0.03, 0.1, 0.4)

_LAW_KEYS = ("tracking", "forgetting", "forgetting_min", "window", "drift", "smoothness", "smoothness_range")


@dataclass(frozen=True)
class Candidate:
    spec: Spec
    """As the user would write it."""
    memory: float
    """Nominal, in samples."""
    shared_build: Spec | None = None
    """An estimator whose factor is set at run time, so that one build serves many candidates."""

    @property
    def form(self) -> str:
        return self.spec.estimator.form

    @property
    def form_name(self) -> str:
        """As it is shown: fixed32 has one form, and no key for it."""
        return "qr" if self.spec.is_fixed else self.form

    @property
    def law(self) -> str:
        return self.spec.settings.tracking or "gradient"

    @property
    def setting(self) -> str:
        estimator, settings = self.spec.estimator, self.spec.settings
        if settings.step_size:
            return f"step_size {estimator.step_size or DEFAULT_STEP}"
        if settings.window:
            return f"window {settings.window}"
        if settings.drift:
            return f"drift {max(np.array(settings.drift) * np.square(settings.scale)):.2g}"
        factor = estimator.forgetting
        return f"forgetting {factor if isinstance(factor, float) else rounded(settings.forgetting, 7):.12g}"

    @property
    def label(self) -> str:
        return f"{self.law} {self.form_name}, {self.setting}"


def as_written(spec: Spec) -> Candidate:
    return Candidate(spec, spec.settings.memory if spec.settings.tracking and not spec.settings.drift else math.nan)


def _factor(memory: float) -> float:
    return round(1 - rounded(1 / memory, 2), 15)


@dataclass
class CandidateMaker:
    """Makes candidates, and keeps the reasons why the spec's other choices rule some out."""

    spec: Spec
    summary: LogSummary
    refusals: dict[str, Problem] = field(default_factory=dict)

    @property
    def shortest(self) -> float:
        return max(4 * self.spec.regression.n, 8)

    @property
    def longest(self) -> float:
        """Past half of the log, a memory cannot be told from an endless one."""
        resolved = (
            LONGEST_MEMORY / self.spec.regression.rows / 2 if self.spec.is_fixed else 0.1 / self.spec.real.epsilon
        )
        return max(min(self.summary.samples / 2, resolved), 2 * self.shortest)

    def default_factors(self, count: int) -> list[float]:
        memories = np.geomspace(self.shortest, self.longest, count - 1)
        return sorted({*map(_factor, memories), 1.0})

    def by_factor(self, law: str, factors: Sequence[float]) -> list[Candidate]:
        found = [
            *self._made(law, [(self._forgetting(law, f), memory_of(f)) for f in factors if f < 1 or law == LAWS[0]])
        ]
        below_one = [candidate.spec.settings.forgetting for candidate in found if candidate.memory < math.inf]
        if len(below_one) < 2:
            return found
        try:
            estimator = {"forgetting": max(below_one), "forgetting_min": min(below_one)}
            shared_build = found[0].spec.without_budget.replace(estimator=estimator, control={"forgetting": True})
        except BadInput:  # Such as a ridge, whose weight depends on the factor.
            return found
        return [Candidate(candidate.spec, candidate.memory, shared_build) for candidate in found]

    def around(self, law: str, memory: float) -> list[Candidate]:
        """The laws that need a build for each setting."""
        centre = min(memory, self.longest / 2)
        memories = sorted({max(centre * multiple, self.shortest) for multiple in COMPILED_MEMORIES})
        if law == "window":
            # A window as noisy as an exponential memory is twice as long.
            lengths = sorted({min(round(rounded(2 * memory, 2)), LONGEST_WINDOW) for memory in memories})
            return [*self._made(law, [({"window": length}, length) for length in lengths])]
        if law == "adaptive":
            # It forgets faster when it must, so it can afford a long memory.
            noise = self.spec.estimator.noise or _one_or_list([rounded(level) for level in self.summary.noise])
            fixed = {"tracking": law, "forgetting_min": _factor(max(self.spec.regression.n, 2)), "noise": noise}
            memories = sorted({min(4 * memory, self.longest) for memory in memories})
            return [*self._made(law, [({**fixed, "forgetting": _factor(memory)}, memory) for memory in memories])]
        ratios = np.square(np.divide(self.spec.settings.scale, self.summary.sizes))
        ratios[(ratios > 0.25) & (ratios < 4)] = 1
        drifts = [_one_or_list([rounded(ratio / memory**2, 2) for ratio in ratios]) for memory in memories]
        return [*self._made(law, [({"drift": drift}, memory) for drift, memory in zip(drifts, memories, strict=True)])]

    def in_forms(self, candidate: Candidate, forms: Sequence[str]) -> list[Candidate]:
        found = []
        for form in forms:
            try:
                found.append(Candidate(candidate.spec.replace(estimator={"form": form}), candidate.memory))
            except BadInput as refusal:
                self.refusals.setdefault(form, refusal.problems[0])
        return found

    def nlms(self) -> list[Candidate]:
        n = self.spec.regression.n
        changes = [({"form": "nlms", "step_size": step, "p0": None}, n / step) for step in NLMS_STEPS]
        return [*self._made("nlms", changes)]

    def _forgetting(self, law: str, factor: float) -> dict[str, Any]:
        changes: dict[str, Any] = {"tracking": None if law == LAWS[0] else law, "forgetting": factor}
        if self.spec.control.forgetting:
            lowest = self.spec.estimator.forgetting_min
            changes["forgetting_min"] = lowest if self.spec.settings.forgetting_min <= factor else factor
        return changes

    def _made(self, kind: str, variants: Sequence[tuple[dict[str, Any], float]]) -> Iterator[Candidate]:
        cleared: dict[str, Any] = dict.fromkeys((*_LAW_KEYS, "step_size"))
        if kind != "nlms" and not self.spec.settings.has_covariance:
            cleared.update(form="ud", regularizer=None)
        refusals = []
        for changes, memory in variants:
            try:
                yield Candidate(self.spec.replace(estimator={**cleared, **changes}), memory)
            except BadInput as refusal:
                refusals.append((memory, refusal.problems[0]))
        if refusals:
            what = kind if len(refusals) == len(variants) else f"{len(refusals)} of the {kind} settings"
            self.refusals[what] = refusals[0][1]


def _one_or_list(values: list[float]) -> float | list[float]:
    return values[0] if len(set(values)) == 1 else values
