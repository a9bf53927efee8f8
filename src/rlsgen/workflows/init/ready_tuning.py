"""Choose what a ready model leaves to the log: constants, signs, decimation, prefilter and memory."""

import math
from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from itertools import product
from typing import TypeVar

import numpy as np

from rlsgen.analysis.derived import derived_along
from rlsgen.analysis.identification.fitting import rounded
from rlsgen.analysis.identification.spec_rows import spec_rows
from rlsgen.calls import Array, Columns
from rlsgen.errors import BadInput
from rlsgen.models import Lags, ReadyModel, refusal
from rlsgen.spec import Spec
from rlsgen.spec.derived import tolerances
from rlsgen.spec.expressions import Signal, evaluate, parse, walk
from rlsgen.spec.tables import MAX_DECIMATION
from rlsgen.workflows.init.ready_fit import Blocks, best_blocks

T = TypeVar("T")
MARGIN = 5
"""Each tolerance is this many standard errors of a fit to one memory."""
ROUNDS = 3


@dataclass(frozen=True)
class Candidate:
    spec: Spec
    time_constants: tuple[float, ...]
    """Of the prefilter's poles, in updates."""
    blocks: Blocks | None

    @property
    def cost(self) -> float:
        return self.blocks.cost if self.blocks else math.inf

    @property
    def fit(self) -> Blocks:
        if not self.blocks:
            cause = "the log is too short, or its signals vary too little, to determine the model's parameters"
            raise refusal(cause, "record more, with steps in the input")
        return self.blocks

    @property
    def values(self) -> dict[str, float]:
        return derived_values(self.spec, self.fit.theta)

    @property
    def implausible(self) -> list[str]:
        values = self.values
        return [each.name for each in self.spec.derived_values if not each.low <= values[each.name] <= each.high]

    @property
    def known(self) -> dict[str, float]:
        """What the expressions of [ready] may read."""
        theta = dict(zip(self.spec.regression.parameters, self.fit.theta.tolist(), strict=True))
        return theta | self.spec.constants | self.values

    def updates(self, model: ReadyModel, key: str) -> float:
        """A time that the model's file states in seconds."""
        seconds = computed(getattr(model.tuning, key), f"ready.{key}", self.known)
        return seconds / (self.spec.update_time or 1)


def derived_values(spec: Spec, theta: Array) -> dict[str, float]:
    """In float64; NaN where one is undefined."""
    with np.errstate(all="ignore"):
        return dict(zip(spec.derived, derived_along(spec, theta).tolist(), strict=True))


def computed(text: str, key: str, known: Mapping[str, float]) -> float:
    tree = parse(text, key).tree
    for node in walk(tree):
        if isinstance(node, Signal) and node.name not in known:
            raise refusal(f"{key}: {node.name!r} is unknown", f"use {', '.join(known)}")
    try:
        return float(evaluate(tree, lambda node: known[node.name], float))
    except (ArithmeticError, ValueError, TypeError):
        return math.nan


def measured_constants(model: ReadyModel, columns: Columns, constants: Mapping[str, float]) -> dict[str, float]:
    known = dict(constants)
    for signal, column in columns.items():
        values = np.asarray(column)[np.isfinite(column)]
        if len(values) < 3:
            raise refusal(f"the signal {signal} has fewer than 3 numbers", f"name its column: --signal {signal}=COLUMN")
        low, high = np.quantile(values, [0.001, 0.999]).tolist()
        # The median absolute second difference of white noise is 1.65 standard deviations.
        noise = float(np.median(np.abs(np.diff(values, 2)))) / 1.65
        known |= {f"{signal}_noise": noise, f"{signal}_peak": max(-low, high), f"{signal}_middle": (low + high) / 2}
    measured = model.tuning.measured
    return {name: rounded(computed(text, f"ready.measured.{name}", known), 4) for name, text in measured.items()}


class Search:
    def __init__(self, model: ReadyModel, columns: Columns, fixed: Collection[str]) -> None:
        """`fixed` are the constants that the user set."""
        self._model, self._fixed, self._count = model, fixed, np.size(next(iter(columns.values())))
        # The signals count as steady before the log. Otherwise a long delay would gain by skipping the first step.
        longest = sum(choice.up_to for choice in model.tuning.choices.values() if isinstance(choice, Lags))
        padded = {name: np.pad(np.asarray(column), (longest, 0), "edge") for name, column in columns.items()}
        self._samples = lru_cache(2)(lambda spec: spec_rows(spec, padded).samples[longest // spec.model.decimate :])

    def best(self, spec: Spec) -> Candidate:
        """The interval may depend on the fit, so the two are found in turn."""
        found = self._candidate(spec, (0,) * self._model.tuning.poles)
        found = self._decimated(found, {}) or found
        # The poles' limits rest on fitted values, which noise biases badly until there is a filter.
        for pole in range(len(found.time_constants)):
            found = self._best_pole(found, pole, 0, math.inf)
        for _ in range(ROUNDS):
            found = self._signed(self._descend(found))
            if not (again := self._decimated(found, found.values)):
                return found
            found = again
        return self._descend(found)

    def centred(self, found: Candidate) -> Candidate:
        """With the constants of ready.fitted."""
        texts = {name: text for name, text in self._model.tuning.fitted.items() if name not in self._fixed}
        constants = {
            name: rounded(computed(text, f"ready.fitted.{name}", found.known), 4) for name, text in texts.items()
        }
        return self._candidate(found.spec.replace(constants=constants), found.time_constants) if texts else found

    def _candidate(self, spec: Spec, time_constants: tuple[float, ...]) -> Candidate:
        return Candidate(spec, time_constants, best_blocks(self._samples(spec), time_constants))

    def _decimated(self, found: Candidate, values: Mapping[str, float]) -> Candidate | None:
        """None if the decimation is within a factor of 1.5 of what the values ask for, or they ask for none."""
        spec, text = found.spec, self._model.tuning.interval
        if not text or not spec.sample_time:
            return None
        known = (
            dict.fromkeys(spec.derived, math.nan) | spec.constants | dict(values) | {"sample_time": spec.sample_time}
        )
        calls = computed(text, "ready.interval", known) / spec.sample_time
        if not 0 < calls < math.inf:
            return None
        decimate = max(round(min(calls, MAX_DECIMATION)), 1)
        if 2 / 3 < (ratio := spec.model.decimate / decimate) < 1.5:
            return None
        time_constants = tuple(each * ratio for each in found.time_constants)
        return self._candidate(spec.replace(model={"decimate": decimate}), time_constants)

    def _descend(self, found: Candidate) -> Candidate:
        """Coordinate descent."""
        for _ in range(ROUNDS):
            before = found
            for pole in range(len(found.time_constants)):
                limits = (found.updates(self._model, key) for key in ("fastest_pole", "slowest_pole"))
                found = self._best_pole(found, pole, *limits)
            for name, choice in self._model.tuning.choices.items():
                found = found if name in self._fixed else self._best_constant(found, name, choice)
            if found is before:
                break
        return found

    def _best_pole(self, found: Candidate, pole: int, fastest: float, slowest: float) -> Candidate:
        def moved(to: float) -> Candidate:
            return self._candidate(found.spec, (*found.time_constants[:pole], to, *found.time_constants[pole + 1 :]))

        longest = min(self._count / found.spec.model.decimate / 20, slowest)
        shortest = min(max(0, fastest), longest)
        if not 0.9 * shortest <= found.time_constants[pole] <= 1.1 * longest:
            found = moved(shortest)
        found = _lowest(
            found, moved, [shortest, *(each for each in 3.0 ** np.arange(10) if shortest < each <= longest)]
        )
        for ratio in (3**0.5, 3**0.25):
            near = (found.time_constants[pole] * ratio**power for power in (-1, 1))
            found = _lowest(found, moved, [each for each in near if shortest < each <= longest])
        return found

    def _best_constant(self, found: Candidate, name: str, choice: Lags | list[float]) -> Candidate:
        def moved(to: float) -> Candidate:
            return self._candidate(found.spec.replace(constants={name: to}), found.time_constants)

        if not isinstance(choice, Lags):
            return _lowest(found, moved, choice)
        most = min(choice.up_to, self._count // 4)
        found = _lowest(found, moved, sorted({min(int(1.5**power) - 1, most) for power in range(19)}))
        step = int(found.spec.constants[name] // 3) + 1
        while step:
            near = (found.spec.constants[name] + way * step for way in (-1, 1))
            before, found = found, _lowest(found, moved, [each for each in near if 0 <= each <= most])
            step = step // 2 if found is before else step
        return found

    def _signed(self, found: Candidate) -> Candidate:
        """A sign does not change the likelihood, so it is the one that leaves the fewest values out of range."""
        names = [f"{signal}_scale" for signal, sensor in self._model.tuning.signals.items() if sensor.reversible]
        options = [found]
        for signs in list(product((1, -1), repeat=len(names)))[1:]:
            scales = {name: sign * found.spec.constants[name] for name, sign in zip(names, signs, strict=True)}
            options.append(self._candidate(found.spec.replace(constants=scales), found.time_constants))
        return min(options, key=lambda option: len(option.implausible))


def _lowest(found: Candidate, moved: Callable[[T], Candidate], places: Iterable[T]) -> Candidate:
    for place in places:
        with suppress(BadInput):  # A delay can take a lag past its limit.
            if (other := moved(place)).cost < found.cost:
                found = other
    return found


def memory(model: ReadyModel, found: Candidate, spec: Spec) -> tuple[float, str]:
    """In updates, with what decided it: the shortest that meets the tolerances of `spec` and stays well excited."""
    fit, values = found.fit, found.values
    theta, covariance = fit.theta, fit.covariance
    steps = 1e-6 * np.sqrt(np.diag(covariance) / fit.working_samples + theta**2)
    moved = [derived_values(spec, theta + step) for step in np.diag(steps)]
    least, most = found.updates(model, "least_memory"), found.updates(model, "most_memory")
    # Exponential forgetting averages as well as a window of twice its memory.
    needs = {"the least that keeps every parameter excited": fit.exciting_window() / 2, "the model's least": least}
    for name, tolerance in tolerances(spec).items():
        if name in values and (allowed := tolerance.around(values[name]) / MARGIN):
            gradient = np.array([each[name] - values[name] for each in moved]) / steps
            needs[f"what the tolerance of {name} needs"] = float(gradient @ covariance @ gradient) / allowed**2
    reason = max((reason for reason in needs if math.isfinite(needs[reason])), key=needs.__getitem__)
    limit, what = min(
        (fit.working_samples, "all the time that the plant works in this log"), (most, "the model's most")
    )
    return (limit, f"{what}, which is short of {reason}") if needs[reason] > limit else (needs[reason], reason)
