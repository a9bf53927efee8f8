"""Which checks apply to a spec, and their place in the accuracy verdict."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from rlsgen.analysis.guarantees import derived_values, fixed, guards, law, methods, operations, queueing, stepping
from rlsgen.analysis.guarantees.bench import Bench, Broken, Untestable
from rlsgen.interface import interface_of
from rlsgen.problems import Problem
from rlsgen.spec import Spec
from rlsgen.verdict import Outcome, Verdict

Check = Callable[[Any], None]
"""It takes the spec's bench."""

OPERATIONS: dict[str, Check] = {
    check.__name__: check
    for check in (
        law.update,
        stepping.step,
        stepping.gap,
        queueing.acquire,
        queueing.process,
        operations.init,
        operations.theta,
        operations.predict,
        operations.set_theta,
        operations.a,
        operations.b,
        operations.covariance,
        operations.variances,
        operations.spectrum,
        operations.reset_covariance,
        operations.freeze,
        operations.resume,
        operations.set_forgetting,
        operations.save,
        operations.restore,
        operations.self_test,
        operations.trusted,
        derived_values.derived,
    )
}
"""Every operation needs one."""
FIX = "look for a change to the templates, or a compiler flag that alters arithmetic"


def checks_of(spec: Spec) -> Iterator[tuple[str, str, Check]]:
    """What each is about, the code of its problem, and the check."""
    checks: Mapping[str, Check] = fixed.OPERATIONS if spec.is_fixed else OPERATIONS
    for operation in interface_of(spec).operations:
        yield operation.name, "broken-operation", checks[operation.name]
    if spec.is_fixed:
        yield "the input check", "broken-guard", fixed.input_check
        yield "the hold", "broken-guard", fixed.hold
        return
    if spec.estimator.method != "least_squares":
        yield "the method", "broken-operation", methods.consistency
    if spec.guard.check_inputs:
        yield "the input check", "broken-guard", guards.input_check
    if spec.settings.has_covariance and (spec.settings.bound != "none" or spec.settings.window):
        yield "the covariance bound", "broken-guard", guards.covariance_bound
    if spec.bounds.hold:
        yield "the hold", "broken-guard", guards.hold


def with_guarantees(spec: Spec, accuracy: Verdict) -> Verdict:
    """The checks run on built-in data, so they are the same with any log and with none."""
    problems, kept, untested = [], [], {}
    for name, code, check in checks_of(spec):
        try:
            with np.errstate(all="ignore"):
                check(fixed.FixedBench(spec) if spec.is_fixed else Bench(spec))
            kept.append(name)
        except Broken as broken:
            problems.append(Problem(code, f"{name} does not do what the manual states: {broken}", FIX))
        except Untestable as reason:
            untested[name] = str(reason)
    if problems and not accuracy.failed:
        accuracy = replace(accuracy, outcome=Outcome.FAILED, summary="the generated code does not do what it states")
    return replace(
        accuracy,
        problems=(*problems, *accuracy.problems),
        notes=(
            *accuracy.notes,
            *(f"Not checked on built-in data: {name}, as {why}." for name, why in untested.items()),
        ),
        details=(*accuracy.details, f"These do what the manual states, on built-in data: {', '.join(kept)}."),
        facts={**accuracy.facts, "guarantees_kept": kept, "guarantees_untested": list(untested)},
    )
