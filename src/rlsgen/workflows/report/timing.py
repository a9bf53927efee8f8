"""The cost of a sample on the target, against the budgets."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from rlsgen.workflows.report.drawing import BLUE, GREY, ORANGE, RED
from rlsgen.workflows.report.page import Page

BINS = 120
FAR = 10
"""A limit this many times the worst call is named but not drawn, as it would flatten the histogram."""
_UNITS = {
    "cycles": ("Cycles", 1),
    "time": ("Time (µs)", 1e6),
    "load_cycles": ("Load per sample (cycles)", 1),
    "load_time": ("Load per sample (µs)", 1e6),
    **{f"{name}_cycles": (f"Cycles of {name}", 1) for name in ("process", "derived", "trusted")},
}
_BYTES = {"stack": "Stack", "flash": "Flash", "ram": "RAM"}


def add_timing(page: Page, facts: Mapping[str, Any]) -> None:
    """`facts` are those of the hil verdict."""
    if "timing" not in facts:
        return
    page.heading("Timing and budgets")
    timings = {"these samples": facts["timing"], "built-in scenarios": (facts.get("built_in") or {}).get("timing", {})}
    histograms = {name: timing["histogram"] for name, timing in timings.items() if timing.get("histogram")}
    if "histogram" in facts["timing"]:
        caption = "The count is logarithmic, so that one slow call shows. An observed maximum is not a guaranteed one."
        with page.figure(caption, height=2.1) as axes:
            _draw(axes[0], histograms, _limits(facts))
            axes[0].set(xlabel=f"{facts['timing']['unit']} per sample", ylabel="samples")
    else:
        page.text(f"Timing unavailable: {facts['timing']['reason']}.")

    rows = []
    for name, figure in facts["budgets"].items():
        label, factor = _UNITS.get(name, (f"{_BYTES.get(name, name)} (bytes)", 1))
        value, limit = (None if figure[key] is None else figure[key] * factor for key in ("value", "limit"))
        if value is not None or limit is not None:
            rows.append(
                (label, value, limit, figure["passed"], "; ".join(filter(None, (figure["basis"], figure["kind"]))))
            )
    page.table(["Figure", "Worst", "Budget", "Within", "How it was found"], rows)


def _limits(facts: Mapping[str, Any]) -> list[tuple[str, float, str]]:
    """Label, place in cycles, and colour. A count of instructions has no budget to stand against."""
    cycles, time = facts["budgets"]["cycles"], facts["budgets"]["time"]
    limits = []
    if cycles["value"] and cycles["limit"]:
        limits.append((f"budget, {cycles['limit']:,}", cycles["limit"], RED))
    if time["value"] and time["limit"]:
        limits.append((f"budget, {time['limit'] * 1e6:g} µs", time["limit"] / time["value"] * cycles["value"], RED))
    if bound := facts.get("static_bound"):
        limits.append((f"static bound, {bound:,}", bound, GREY))
    return limits


def _draw(axes: Axes, histograms: Mapping[str, Mapping[int, int]], limits: list[tuple[str, float, str]]) -> None:
    worst = max(int(value) for histogram in histograms.values() for value in histogram)
    right = 1.05 * max([worst, *(place for _, place, _ in limits if place <= FAR * worst)])
    width = max(round(right / BINS), 1)
    edges = np.arange(0, right + 2 * width, width) - 0.5
    for (name, histogram), colour in reversed(list(zip(histograms.items(), (BLUE, ORANGE), strict=False))):
        counts = np.histogram(list(map(int, histogram)), edges, weights=list(histogram.values()))[0]
        axes.stairs(counts.clip(min=0.5), edges, baseline=0.5, fill=True, color=colour, alpha=0.8, label=name)
    for label, place, colour in limits:
        if place <= FAR * worst:
            axes.axvline(place, color=colour, linestyle="--", label=label)
        else:
            axes.plot([], [], " ", label=f"{label} (off the scale)")
    axes.set(yscale="log", xlim=(0, edges[-1]), ylim=(0.5, None))
    axes.figure.legend(loc="outside upper right", ncols=5)
