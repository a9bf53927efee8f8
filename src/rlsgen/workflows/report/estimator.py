"""The reports of `verify`, `hil` and `run`."""

from collections.abc import Sequence
from pathlib import Path

from rlsgen.calls import Array, Scenario
from rlsgen.interface import Status
from rlsgen.support.files import protect_inputs
from rlsgen.verdict import Verdict
from rlsgen.workflows.inputs import Inputs
from rlsgen.workflows.report import sections
from rlsgen.workflows.report.derived import derived_values
from rlsgen.workflows.report.history import History, event_counts, sample_count
from rlsgen.workflows.report.page import Page
from rlsgen.workflows.report.timing import add_timing


def write_check_report(path: Path, inputs: Inputs, verdicts: Sequence[Verdict]) -> None:
    page = _start(inputs)
    page.verdicts(verdicts)
    page.sentences(inputs.notes)
    _add_behaviour(page, inputs)
    for verdict in verdicts:
        if verdict.stage == "hil":
            add_timing(page, verdict.facts)
    _finish(page, inputs, path)


def write_run_report(path: Path, inputs: Inputs, findings: Sequence[str], errors: Array | None = None) -> None:
    """`errors` are the standard errors [m, n] that the command printed, so that the page repeats them."""
    page = _start(inputs)
    _add_behaviour(page, inputs, errors, list(dict.fromkeys([*findings, *inputs.notes])))
    _finish(page, inputs, path)


def _start(inputs: Inputs) -> Page:
    spec, samples = inputs.spec, sum(map(sample_count, inputs.scenarios))
    parts = [f"n = {spec.regression.n}", "QR form" if spec.is_fixed else f"{spec.estimator.form} form", spec.precision]
    if spec.settings.forgetting < 1:
        parts.append(f"λ = {spec.settings.forgetting:.7g}")
    parts.append(f"{samples:,} samples " + ("of built-in scenarios" if inputs.columns is None else "of a log"))
    return Page(spec.name, " · ".join(parts))


def _add_behaviour(page: Page, inputs: Inputs, errors: Array | None = None, findings: Sequence[str] = ()) -> None:
    scenarios = [scenario for scenario in inputs.scenarios if sample_count(scenario)]
    if not scenarios:
        page.text("There are no samples to plot.")
        return
    scenario = next((each for each in scenarios if inputs.columns is None and "jump" in each.name), scenarios[0])
    if len(scenarios) > 1:
        page.text(f"The plots show the scenario “{scenario.name}”.")
    history = History(inputs.spec, scenario)
    timeline = sections.Timeline.of(history.buckets.starts, history.buckets.count, inputs.time, inputs.spec.sample_time)
    derived_values(page, history, timeline)
    if findings:
        page.heading("Findings")
        page.sentences(findings)
    sections.estimates(page, history, timeline, errors)
    for section in (sections.innovations, sections.spectrum, sections.guard_events):
        section(page, history, timeline)
    if len(scenarios) > 1:
        _add_events_by_scenario(page, inputs, scenarios)
    sections.ellipse(page, history)


def _add_events_by_scenario(page: Page, inputs: Inputs, scenarios: Sequence[Scenario]) -> None:
    counts = [event_counts(inputs.spec, scenario) for scenario in scenarios]
    flags = [flag for flag in Status if any(each[flag] for each in counts)]
    page.text("Flags in all the scenarios, some of which are made to set them:")
    page.table(
        ["Scenario", "Samples", *(sections.event_name(flag).capitalize() for flag in flags)],
        [
            (scenario.name, sample_count(scenario), *(each[flag] for flag in flags))
            for scenario, each in zip(scenarios, counts, strict=True)
        ],
    )


def _finish(page: Page, inputs: Inputs, path: Path) -> None:
    page.listing("Spec", inputs.spec.as_toml())
    protect_inputs(path, inputs.paths)
    page.write(path)
