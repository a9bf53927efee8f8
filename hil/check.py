"""The HIL verdict: the same bits on the target as in the reference, and within budget."""

from collections.abc import Sequence
from typing import Any

from rlsgen.calls import Scenario
from rlsgen.guarded import out_of_bounds
from rlsgen.hil.budgets import OBSERVED_ONLY, Figure, cost_table, figure_of_call, figures_of, narrow_counter
from rlsgen.hil.comparison import Tally, run, started
from rlsgen.hil.connection import Connection
from rlsgen.hil.device import Device, connect
from rlsgen.hil.diagnosis import diagnose, unsafe_options
from rlsgen.hil.emulator import StackOverflow
from rlsgen.hil.frames import CounterKind
from rlsgen.hil.load import Task
from rlsgen.hil.static_bound import bound_of
from rlsgen.hil.timing import Timing
from rlsgen.parity import NO_SAMPLES, agreement
from rlsgen.problems import Problem
from rlsgen.reference import Reference
from rlsgen.runner import Runner
from rlsgen.scenarios import built_in, informative
from rlsgen.spec import Spec
from rlsgen.verdict import Outcome, Progress, Verdict, no_progress


def check_hil(
    spec: Spec,
    scenarios: Sequence[Scenario],
    connection: Connection = Connection(),  # noqa: B008 (it is frozen)
    progress: Progress = no_progress,
    reference: type[Runner] = Reference,
    jobs: int = 1,
) -> Verdict:
    """Raises TargetUnreachable if the device cannot be reached, or is lost on the way."""
    try:
        with connect(spec, connection) as device:
            return check_device(device, scenarios, progress, reference, jobs)
    except StackOverflow as error:
        return Verdict("hil", Outcome.FAILED, "the C overflows its stack", error.problems, facts={"budgets": {}})


def check_device(
    device: Device,
    scenarios: Sequence[Scenario],
    progress: Progress = no_progress,
    reference: type[Runner] = Reference,
    jobs: int = 1,
) -> Verdict:
    """The built-in scenarios run too, so that the worst case includes the guard paths that these may never take.

    `reference` is for a faster runner that is known to give the reference's bits on `scenarios`.
    On the emulator, long scenarios are shared out among `jobs` workers.
    """
    spec, greeting = device.spec, device.greeting
    given = {(scenario.name, len(scenario)) for scenario in scenarios}
    added = [scenario for scenario in built_in(spec) if (scenario.name, len(scenario)) not in given]
    added += _full_window(spec)
    total, done = sum(map(len, (*scenarios, *added))), 0

    def advance(count: int) -> None:
        nonlocal done
        done += count
        progress(done, total)

    with started(device, reference, scenarios, advance, jobs) as finish:
        guards = run(device, Reference, added, advance)
        has_bound = device.is_emulated and greeting.counter is CounterKind.MODELLED
        operation = "acquire" if spec.control.queue else device.interface.per_sample
        bound = bound_of(device.firmware, operation) if has_bound else None
        own = finish()

    worst = Timing.of(own.histogram + guards.histogram, greeting)
    others = {name: histogram + guards.others[name] for name, histogram in own.others.items()}
    figures, bounded = figures_of(device, worst, bound.cycles if bound else None), [(worst, bound)]
    if spec.control.queue:
        task = Task(device, others, worst, bound)
        figures[2:2] = task.figures()
        bounded.append((task.timing, task.bound))
    for name in filter(others.__contains__, ("derived", "trusted")):
        figures.append(figure_of_call(device, name, Timing.of(others[name], greeting)))

    problems = [] if own.samples else [NO_SAMPLES]
    if first := own.first or guards.first:
        problems += [
            Problem("target-mismatch", "first at sample {1:,} of {0}: {2}".format(*first)),
            *diagnose(device, first[2]),
        ]
    problems += unsafe_options(device) + ([out_of_bounds(device.overrun)] if device.overrun else [])
    problems += [figure.problem for figure in figures if figure.problem]
    for timing, most in bounded:
        if most and timing.most > most.cycles:
            cause = f"a call took {timing.most:,} cycles, over the static bound of {most.cycles:,}"
            problems.append(Problem("static-bound-exceeded", cause, "report this as a bug in rlsgen"))

    notes: list[str] = []
    details = [f"per sample: {Timing.of(own.histogram, greeting)}"]
    if added and not worst.unavailable:
        details.append(
            f"{guards.samples:,} built-in samples, with the guard paths: {Timing.of(guards.histogram, greeting)}"
        )
    if not worst.unavailable and (warning := narrow_counter(device)):
        notes.append(warning)
    if bound:
        usual = f", or {bound.without_repair:,} without a repair" if bound.without_repair < bound.cycles else ""
        details.append(f"static bound: no path takes more than {bound.cycles:,} modelled cycles{usual}")
    if device.link.resent:
        notes.append(f"{device.link.resent:,} frames were sent again; the line loses or damages bytes")

    facts = {
        **own.as_json(device),
        "built_in": guards.as_json(device) if added else None,
        "static_bound": bound and bound.cycles,
        "static_bound_without_repair": bound and bound.without_repair,
        "budgets": {figure.name: figure.as_json() for figure in figures},
        "device": _description(device),
    }
    outcome = Outcome.FAILED if problems else Outcome.PASSED
    summary, costs = _summary(device, own, guards, worst, figures), cost_table(figures, worst)
    return Verdict("hil", outcome, summary, tuple(problems), tuple(notes), facts, tuple(details), costs)


def _full_window(spec: Spec) -> list[Scenario]:
    """Rows leave a window only once it is full, which costs most. A long one outlasts the built-in scenarios."""
    if not spec.settings.window:
        return []
    rich = informative(spec)[0]
    repeats = spec.settings.window // len(rich) + 1
    return [Scenario("full window", rich.batches * (repeats + 1))] if repeats > 1 else []


def _summary(device: Device, own: Tally, guards: Tally, worst: Timing, figures: Sequence[Figure]) -> str:
    place = device.link.name if device.is_emulated else f"{device.link.name} ({device.greeting.board})"
    summary = agreement(f"the C on {place}", own.samples, own.mismatches)
    if own.mismatches:
        return summary
    if guards.mismatches:
        return f"{summary}, but differs on {guards.mismatches:,} built-in test samples"
    if device.overrun:
        return f"{summary}, but writes out of bounds"
    if unsafe_options(device):
        return f"{summary}, but is built with an unsafe option"
    if unmet := [figure for figure in figures if figure.problem]:
        is_over = any(figure.value is not None for figure in unmet)
        return f"{summary}, but {'is over budget' if is_over else 'its budget cannot be checked'}"
    if any(figure.limit and figure.basis == OBSERVED_ONLY for figure in figures):
        return f"{summary}; its timing is within budget ({OBSERVED_ONLY})"
    return summary + ("; timing unavailable" if worst.unavailable else "")


def _description(device: Device) -> dict[str, Any]:
    greeting = device.greeting
    return {
        "emulated": device.is_emulated,
        "target": device.core_name,
        "port": device.firmware.connection.port,
        "board": greeting.board,
        "compiler": greeting.compiler,
        "clock_hz": greeting.clock_hz or None,
        "buffer_bytes": greeting.buffer_bytes,
        "counter_bits": greeting.counter_bits,
        "frames_resent": device.link.resent,
    }
