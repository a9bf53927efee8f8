"""Check a long run in stretches, on several workers.

One runner goes through a scenario in a single pass, and is recorded. Each stretch of the record is then checked from
the state that the stretch before it ends in and confirms. By induction, that shows as much as one unbroken check.
"""

import timeit
import warnings
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from importlib import import_module
from typing import TypeVar

import numpy as np

from rlsgen.calls import Calls, Scenario, Trace
from rlsgen.errors import BadInput
from rlsgen.runner import Runner

T = TypeVar("T")
STRETCH_BYTES = 1 << 22
"""The most that a stretch records. Only a few stretches per worker exist at a time."""
WORTHWHILE_SECONDS = 2.0
"""Workers take most of a second to start, so less work than this stays in this process."""
_TRIAL_CALLS = 32


@dataclass(frozen=True)
class Stretch:
    scenario: str
    start: int
    """How many calls of the scenario precede it."""
    calls: Calls
    trace: Trace
    before: np.void | None
    """The recorded state. None at the start of a scenario, where `init` is to give it."""
    after: np.void


def recorded(runner: Runner, scenario: Scenario, size: int, keep: Collection[str]) -> Iterator[Stretch]:
    """The runner must be fresh."""
    start, before = 0, None
    for calls in (chunk for batch in scenario.batches for chunk in batch.chunks(size)):
        trace = runner.replay(calls, keep)
        after = trace.state[-1].copy() if "state" in keep else runner.state
        yield Stretch(scenario.name, start, calls, trace, before, after)
        start, before = start + len(calls), after


def check_jobs(jobs: int) -> None:
    if not jobs:
        raise BadInput("jobs must be 1 or more, or -1 for all cores")


def seconds_per_call(runner: Runner, scenarios: Sequence[Scenario]) -> float:
    """From a short trial, which changes the runner's state."""
    longest = max((batch for scenario in scenarios for batch in scenario.batches), key=len, default=None)
    if not longest:
        return 0.0
    trial = longest[:_TRIAL_CALLS]
    return min(timeit.repeat(lambda: runner.replay(trial), number=1, repeat=3)) / len(trial)


def are_workers_worthwhile(seconds: float, jobs: int) -> bool:
    return seconds > WORTHWHILE_SECONDS and import_module("joblib").effective_n_jobs(jobs) > 1


@contextmanager
def on_workers(check: Callable[[Stretch], T], stretches: Iterable[Stretch], jobs: int) -> Iterator[Iterator[T]]:
    """The results in order, from the joblib backend that is active. Its workers start at once."""
    from joblib import Parallel, delayed

    results = Parallel(jobs, return_as="generator", max_nbytes=None)(map(delayed(check), stretches))
    try:
        yield results
    finally:
        with warnings.catch_warnings(action="ignore"):  # After an error, joblib warns of the unused results.
            results.close()
