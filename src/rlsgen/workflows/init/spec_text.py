"""A drafted spec as TOML, with the reason for each value in a comment above it."""

import textwrap
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import tomlkit
from tomlkit import TOMLDocument
from tomlkit.items import Table

from rlsgen.analysis.logs import Log
from rlsgen.spec import Spec
from rlsgen.verdict import Verdict

COMMENT_WIDTH = 108
_OWN_RANGE = "Eight times the largest size in the log, which is far less than the signals' ranges would allow."


def spec_text(
    spec: Spec,
    log: Log,
    model: Mapping[str, Any],
    reasons: Mapping[str, str],
    theta: list[float],
    accuracy: Verdict,
    warnings: Sequence[str],
) -> str:
    document = tomlkit.document()
    add_comment(document, f"Written by rlsgen init from {Path(log.name).name} ({len(log):,} samples).")
    if accuracy.failed:
        add_comment(document, f"This spec does not give the least-squares answer on that log: {accuracy.problems[0]}.")
    add_comment(document, *(f"Warning: {warning}" for warning in warnings))
    document.add(tomlkit.nl())

    add_entry(document, "name", spec.name)
    add_entry(document, "precision", spec.precision, reasons["precision"])
    if spec.sample_time and log.clock:
        unit = "" if log.clock.has_unit else ", which names no unit. Correct this if it is not in seconds"
        source = f'Seconds: the usual step of the column "{log.clock.header}"{unit}.'
        add_entry(document, "sample_time", spec.sample_time, source)
    if spec.signals:
        signals = tomlkit.table()
        add_comment(signals, "The name in C = the column in the log.")
        signals.update(spec.signals)
        document["signals"] = signals
    document["model"] = _model(spec, model, reasons)
    if spec.derived:
        document["derived"] = _derived(spec)
    if spec.is_fixed:
        document["ranges"] = _ranges(spec)
    document["estimator"] = _estimator(spec, reasons["start"], theta)
    if reasons["outliers"]:
        document["guard"] = _guard(spec, reasons["outliers"])

    document.add(tomlkit.nl())
    add_comment(
        document,
        "What one sample may cost on the target. rlsgen verify checks it, and rlsgen tune says which forms fit.",
    )
    target, cycles = ("cortex-m0plus", 10_000) if spec.is_fixed else ("cortex-m4f", 1000)
    _suggest(document, budget={"target": target, "cycles": cycles})
    return tomlkit.dumps(document)


def _model(spec: Spec, model: Mapping[str, Any], reasons: Mapping[str, str]) -> Table:
    table = tomlkit.table()
    for key, value in model.items():
        if key == "arx":
            add_comment(table, f"{model['output']} = {_right_side(spec)}", reasons["model"])
        add_entry(table, key, value, reasons["prefilter"] if key == "prefilter" else "")
    return table


def _derived(spec: Spec) -> Table:
    table = tomlkit.table()
    add_comment(
        table,
        f"{spec.name}_derived gives these with standard errors, for which each update measures the noise. "
        "Remove the table if the firmware needs neither.",
    )
    for name, value in spec.as_dict()["derived"].items():
        add_entry(table, name, value)
    return table


def _ranges(spec: Spec) -> Table:
    reasons = {
        "signals": "Beyond its range a sample is rejected, so cover what can occur. A wider one costs resolution. "
        "To pass a converter's counts, write { range = [low, high], step = what one count stands for }.",
        "parameters": "At least twice the fit. An estimate stops at the edge.",
        "regressors": _OWN_RANGE,
    }
    ranges, given = tomlkit.table(is_super_table="output" not in spec.as_dict()["ranges"]), spec.as_dict()["ranges"]
    if "output" in given:
        add_entry(ranges, "output", given["output"], _OWN_RANGE)
    for kind in filter(given.get, reasons):
        ranges[kind] = table = tomlkit.table()
        add_comment(table, reasons[kind])
        for name, value in given[kind].items():
            add_entry(table, name, value)
    return ranges


def _right_side(spec: Spec) -> str:
    terms = []
    for name, term in zip(spec.regression.parameters, spec.regression.equations[0].regressors, strict=True):
        sign, factor = "-" if term.text[0] == "-" else "+", "" if term.text == "1" else f"*{term.text.lstrip('-')}"
        terms.append(f"{sign} {name}{factor}")
    return " ".join(terms).lstrip("+ ")


def _estimator(spec: Spec, warm_start: str, theta: list[float]) -> Table:
    table, given = tomlkit.table(), spec.as_dict()["estimator"]
    p0 = tomlkit.value(f"{spec.estimator.p0 or 1:.0e}")
    if "scale" in given:
        add_entry(
            table, "scale", given["scale"], "The size of each regressor in the log, which p0 and the bounds refer to."
        )
    if warm_start:
        add_entry(table, "theta0", given["theta0"], warm_start)
        add_entry(
            table, "p0", p0, "The initial variance: narrow enough for the outlier test to work from the first sample."
        )
    else:
        if "p0" in given:
            add_entry(table, "p0", p0, "The initial variance: wide enough for the data to decide the estimate.")
        add_comment(table, "To start from the answer on the log, use this line.")
        _suggest(table, theta0=theta)
    add_entry(table, "noise", given["noise"], "The output's noise: the residual of fits to the log's steady parts.")
    why = (
        "A factor of 1 forgets nothing." if spec.estimator.forgetting == 1 else "This one sheds the prefilter's start."
    )
    if spec.is_fixed:
        why = "Rounding grows with the memory, so check a longer one with rlsgen verify."
    add_entry(
        table, "forgetting", spec.estimator.forgetting, f"How changes are followed: rlsgen tune chooses this. {why}"
    )
    return table


def _guard(spec: Spec, reason: str) -> Table:
    table, guard = tomlkit.table(), spec.guard
    add_entry(table, "outlier_sigmas", guard.outlier_sigmas, reason)
    add_entry(
        table,
        "outlier_run",
        guard.outlier_run,
        "After this many outliers in a row, the plant has changed: accept them.",
    )
    return table


def add_entry(table: TOMLDocument | Table, key: str, value: Any, reason: str = "") -> None:
    add_comment(table, reason)
    if isinstance(value, Mapping):
        entries, value = value, tomlkit.inline_table()
        value.update(entries)
    table.add(key, value)


def add_comment(table: TOMLDocument | Table, *paragraphs: str) -> None:
    for text in paragraphs:
        printable = "".join(letter if letter.isprintable() else " " for letter in text)
        for line in textwrap.wrap(printable, COMMENT_WIDTH, break_on_hyphens=False):
            table.add(tomlkit.comment(line))


def _suggest(table: TOMLDocument | Table, **entries: Any) -> None:
    """Settings that are commented out."""
    for line in tomlkit.dumps(entries).splitlines():
        table.add(tomlkit.comment(line))
