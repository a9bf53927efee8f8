"""Same bits: the compiled C against the NumPy reference, on the whole state and status after every call."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import asdict, dataclass
from functools import partial

import numpy as np

from rlsgen.calls import Array, Scenario, Trace, state_dtype
from rlsgen.guarded import GuardedEstimator, out_of_bounds
from rlsgen.interface import Operation, interface_of
from rlsgen.problems import Problem
from rlsgen.reference import Reference
from rlsgen.spec import Spec
from rlsgen.stretches import (
    STRETCH_BYTES,
    Stretch,
    are_workers_worthwhile,
    check_jobs,
    on_workers,
    recorded,
    seconds_per_call,
)
from rlsgen.support.wording import counted
from rlsgen.verdict import Outcome, Progress, Verdict, no_progress

STRETCH_CALLS = 4096
NO_SAMPLES = Problem("no-samples", "there were no samples to compare", "give a log with data rows")
STATE_NOT_FINITE = Problem(
    "not-finite", "the state is no longer finite, in the reference too", "leave guard.bound and guard.check_inputs on"
)
_REPORT_IT = "if the generated C and the compiler's options are unchanged, report this as a bug in rlsgen"


@dataclass(frozen=True)
class Mismatch:
    call: int
    """Counted from 0 within what was compared."""
    field: str
    expected: float
    actual: float
    ulps: int | None
    """None for integers and NaN."""

    def __str__(self) -> str:
        if np.isnan(self.expected) and np.isnan(self.actual):
            return f"{self.field} is NaN on both sides, which proves nothing"
        distance = "" if self.ulps is None else f", {counted(self.ulps, 'unit')} in the last place apart"
        return f"{self.field} is {self.actual!r} where the reference has {self.expected!r}{distance}"

    def as_json(self, scenario: str, sample: int) -> dict[str, object]:
        difference = {name: value for name, value in asdict(self).items() if name != "call"}
        return {"scenario": scenario, "sample": sample, **difference}


@dataclass(frozen=True)
class Differences:
    count: int
    """Calls with at least one difference."""
    first: Mismatch | None


def compare(expected: Mapping[str, Array], actual: Mapping[str, Array]) -> Differences:
    """Each array has one entry per call. Bits are compared, so 0 differs from -0, and NaN from everything."""
    any_field: Array | bool = False
    first = None
    for name, wanted in expected.items():
        is_scalar = wanted.ndim == 1
        wanted, got = (values.reshape(len(values), -1) for values in (wanted, actual[name]))
        differs = (_bits(wanted) != _bits(got)) | (wanted != wanted)
        any_field = any_field | differs.any(axis=1)
        if differs.any():
            call, index = map(int, np.unravel_index(differs.argmax(), differs.shape))
            if first is None or call < first.call:
                a, b = wanted[call, index], got[call, index]
                first = Mismatch(call, name if is_scalar else f"{name}[{index}]", a.item(), b.item(), _ulps(a, b))
    return Differences(int(np.sum(any_field)), first)


def _bits(values: Array) -> Array:
    return values.view(f"u{values.itemsize}")


def _ulps(a: Array, b: Array) -> int | None:
    if a.dtype.kind != "f" or np.isnan(a) or np.isnan(b):
        return None
    position_a, position_b = (int(_bits(abs(value))) * (-1 if np.signbit(value) else 1) for value in (a, b))
    return abs(position_a - position_b)


def agreement(code: str, samples: int, mismatches: int) -> str:
    if mismatches:
        return f"{code} differs from the Python reference on {mismatches:,} of {samples:,} samples"
    return f"{code} matches the Python reference bit for bit on {samples:,} samples"


def overruns(spec: Spec, scenarios: Sequence[Scenario]) -> set[str]:
    """What the C writes outside of. Without guard bytes, such code would corrupt this process."""
    found = set[str]()
    for scenario in scenarios:
        estimator = GuardedEstimator(spec)
        for chunk in (chunk for batch in scenario.batches for chunk in batch.chunks(_stretch_calls(spec))):
            estimator.replay(chunk, keep=())
        found |= estimator.overrun
    return found


def check_parity(
    spec: Spec,
    scenarios: Sequence[Scenario],
    progress: Progress = no_progress,
    jobs: int = 1,
    meanwhile: Callable[[], None] = lambda: None,
) -> Verdict:
    """The verdict is the same with any `jobs`. This process calls `meanwhile` once, while any workers are busy."""
    check_jobs(jobs)
    samples, done, mismatches = sum(map(len, scenarios)), 0, 0
    problems, first, overrun = [], None, set[str]()

    def stretches() -> Iterator[Stretch]:
        for scenario in scenarios:
            estimator = GuardedEstimator(spec)
            yield from recorded(estimator, scenario, _stretch_calls(spec), keep=("state",))
            overrun.update(estimator.overrun)

    check = partial(_check_stretch, spec)
    is_shared = jobs != 1 and are_workers_worthwhile(samples * seconds_per_call(Reference(spec), scenarios), jobs)
    with on_workers(check, stretches(), jobs) if is_shared else nullcontext(map(check, stretches())) as results:
        meanwhile()
        for scenario, start, operation, count, found in results:
            mismatches += found.count
            if found.first and not first:
                sample = start + found.first.call + 1
                first = found.first.as_json(scenario, sample)
                cause = f"first at sample {sample:,} of {scenario} ({operation}): {found.first}"
                if np.isnan(found.first.expected):
                    problems += [Problem("host-mismatch", cause), STATE_NOT_FINITE]
                else:
                    problems.append(Problem("host-mismatch", cause, _REPORT_IT))
            done += count
            progress(done, samples)

    if not samples:
        problems.append(NO_SAMPLES)
    summary = agreement("the C on this computer", samples, mismatches)
    if overrun:
        problems.append(out_of_bounds(overrun))
        summary += ", but writes out of bounds" * (not mismatches)
    facts = {"samples": samples, "mismatches": mismatches, "first_mismatch": first}
    return Verdict("parity", Outcome.FAILED if problems else Outcome.PASSED, summary, tuple(problems), facts=facts)


def _stretch_calls(spec: Spec) -> int:
    return min(max(16, STRETCH_BYTES // state_dtype(spec).itemsize), STRETCH_CALLS)


def _check_stretch(spec: Spec, stretch: Stretch) -> tuple[str, int, str, int, Differences]:
    """The scenario, the start, the operation, the number of calls, and what differed. It needs no compiler."""
    reference, calls = Reference(spec), stretch.calls
    if stretch.before is not None:
        reference.__setstate__(np.array([stretch.before]))
    operation = interface_of(spec).operation(calls.operation)
    found = compare(*(_observed(operation, each) for each in (reference.replay(calls, ("state",)), stretch.trace)))
    return stretch.scenario, stretch.start, operation.name, len(calls), found


def _observed(operation: Operation, trace: Trace) -> dict[str, Array]:
    returned = {"status" if operation.returns_status else "result": trace.returned}
    outputs = {f"output {name}": values for name, values in trace.outputs.items()}
    return {**returned, **outputs, **{name: trace.state[name] for name in trace.state.dtype.names or ()}}
