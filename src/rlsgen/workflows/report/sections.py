"""The sections that show what an estimator did, in the order of the page."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Ellipse
from matplotlib.transforms import Affine2D

from rlsgen.analysis.masks import stretches
from rlsgen.calls import Array
from rlsgen.interface import FAULTS, Status
from rlsgen.workflows.report import drawing
from rlsgen.workflows.report.drawing import BLUE, GREY, ORANGE, PURPLE, RED
from rlsgen.workflows.report.history import History
from rlsgen.workflows.report.labels import parameter_labels
from rlsgen.workflows.report.page import Page

MOST_PANELS = 24
MOST_INNOVATION_PANELS = 8
BAND = 1.96
"""Standard deviations that hold 95%."""

EVENTS = {
    Status.REJECTED: "the sample was not finite or too large, and was left out",
    Status.WARMING_UP: "the delay lines were filling",
    Status.BOUNDED: "the covariance met its bound",
    Status.REPAIRED: "the state was unsound and was restored",
    Status.FROZEN: "adaptation was frozen",
    Status.SKIPPED: "the dead zone or the excitation gate left the sample out",
    Status.OUTLIER: "the sample was dropped as an outlier",
    Status.LIMITED: "a parameter or the innovation met its limit",
    Status.HOLDING: "a parameter was held, for want of excitation",
    Status.DECIMATED: "the sample went into the average for the next update",
    Status.QUEUED: "the interrupt left an update for the task",
    Status.OVERRUN: "the queue was full, and an update was lost",
    Status.EMPTY: "the task found no update waiting",
}


@dataclass(frozen=True)
class Timeline:
    x: Array
    label: str

    @classmethod
    def of(cls, samples: Array, count: int, time: Array | None, sample_time: float | None) -> "Timeline":
        """Where these of `count` samples go. A clock that restarts or is missing in places would fold the plot."""
        if time is not None and len(time) == count and np.all(np.diff(time) >= 0) and np.inf > time[-1] > time[0]:
            is_far = time[0] > 100 * (time[-1] - time[0])
            return (
                cls(time[samples] - time[0], "time since the first row (s)")
                if is_far
                else cls(time[samples], "time (s)")
            )
        return cls(samples * sample_time, "time (s)") if sample_time else cls(samples + 1, "sample")


def event_name(flag: Status) -> str:
    return str(flag.name).lower().replace("_", " ")


def most_moving(movement: Array, most: int) -> Array:
    """Indices of the largest values, in their own order."""
    return np.sort(np.argsort(-np.nan_to_num(movement), kind="stable")[:most])


def estimates(page: Page, history: History, timeline: Timeline, errors: Array | None) -> None:
    spec, size, settled = history.spec, len(timeline.x), history.is_settled
    labels, last = parameter_labels(spec), history.theta.ravel()
    low, high = history.theta_low.reshape(size, -1), history.theta_high.reshape(size, -1)
    with np.errstate(all="ignore"):
        movement = (high[settled].max(axis=0) - low[settled].min(axis=0)) * (spec.settings.scale * spec.regression.m)
    shown = most_moving(movement, MOST_PANELS)

    caption, half = "This form keeps no covariance, so there are no bands.", np.full(low.shape, np.nan)
    if history.standard_errors is not None:
        half = BAND * history.standard_errors.reshape(size, -1)
        source = "the spec's noise level" if spec.settings.noise else "the size of the innovations"
        caption = f"Bands are 95%, from the covariance and {source}, and allow for correlated residuals."
    if history.held.any():
        caption += " A parameter is held where it is shaded, and keeps the band from its last excitation."
    caption += " The start may be off the scale."
    if len(shown) < len(labels):
        caption += f" These are the {len(shown)} of {len(labels)} estimates that move most; the table has all."

    page.heading("Estimates")
    rows, columns = drawing.grid_of(len(shown))
    with page.figure(caption, rows, columns, 2.2 if rows == 1 else 1.45) as axes, np.errstate(all="ignore"):
        for panel, i in zip(axes, shown, strict=False):
            panel.set_title(drawing.shortened(labels[i], 100 // columns))
            drawing.fit_limits(panel, low[settled, i], high[settled, i], margin=drawing.finite_median(half[:, i]))
            for start, stop in stretches(history.held[:, i % spec.regression.n]):
                panel.axvspan(*timeline.x[[start, min(stop, size - 1)]], color=GREY, alpha=0.15, linewidth=0)
            drawing.draw_band(panel, timeline.x, low[:, i] - half[:, i], high[:, i] + half[:, i], BLUE)
            drawing.draw_range(panel, timeline.x, low[:, i], high[:, i], BLUE)
        drawing.finish_grid(axes, len(shown), timeline.label)

    table: dict[str, Sequence[object]] = {"Parameter": list(labels)}
    if len(spec.regression.equations) == 1:
        table["Regressor"] = [term.text for term in spec.regression.equations[0].regressors] * spec.regression.m
    table["Last estimate"] = list(last)
    if history.standard_errors is not None:
        errors = history.standard_errors[-1] if errors is None else errors
        table["Standard error"] = [float(f"{error:.2g}") for error in errors.flat]
    if history.held[-1].any():
        table["Held"] = history.held[-1].tolist() * spec.regression.m
    page.table(list(table), zip(*table.values(), strict=True))


def innovations(page: Page, history: History, timeline: Timeline) -> None:
    names = [output.text for row in history.spec.regression.equations for output in row.outputs]
    shown, settled = min(len(names), MOST_INNOVATION_PANELS), history.is_settled
    caption = (
        "Each output less its prediction from the estimate before that sample. "
        "Dashed lines are at twice the typical size. Every spike is drawn, however long the log."
    )
    if shown < len(names):
        caption += f" These are the first {shown} of {len(names)} outputs."
    page.heading("Innovations")
    rows, columns = drawing.grid_of(shown)
    with page.figure(caption, rows, columns, 1.8 if rows == 1 else 1.45) as axes:
        for i, panel in enumerate(axes[:shown]):
            low, high, size = history.innovation_low[:, i], history.innovation_high[:, i], history.innovation_size[i]
            typical = f": typically {size:.3g}" if np.isfinite(size) else ""
            panel.set_title(drawing.shortened(names[i], 35) + typical)
            drawing.fit_limits(panel, low[settled], high[settled], np.zeros(1), margin=size)
            drawing.draw_range(panel, timeline.x, low, high, GREY)
            for level in (-2 * size, 2 * size) if np.isfinite(size) else ():
                panel.axhline(level, color=BLUE, linestyle="--", linewidth=0.8)
        drawing.finish_grid(axes, shown, timeline.label)


def spectrum(page: Page, history: History, timeline: Timeline) -> None:
    if history.widest is None:
        return
    spec, scale = history.spec, np.array(history.spec.settings.scale)
    scaled = history.widest * np.outer(scale, scale)
    is_finite = np.isfinite(scaled).all(axis=(1, 2))
    values, blur = np.full((2, *scaled.shape[:2]), np.nan)
    values[is_finite], vectors = np.linalg.eigh(scaled[is_finite])
    # P is read with each entry rounded, which hides the smallest eigenvalues of a factored form.
    blur[is_finite] = spec.real.epsilon * np.sum(
        np.abs(vectors) * (np.abs(scaled[is_finite]) @ np.abs(vectors)), axis=1
    )
    smallest = np.maximum(values, blur).min(axis=1)
    values[values < blur] = np.nan
    values[(values < 1 / drawing.LARGEST) | (values > drawing.LARGEST)] = np.nan
    caption = "A rising largest eigenvalue means that the data no longer excite some direction."
    if np.isnan(values).any():
        caption += f" A line breaks where the covariance is not finite, or {spec.precision} cannot resolve its value."
        caption += " The condition number there is at least that shown."
    page.heading("Eigenvalues and condition number")
    with page.figure(caption, 1, 2, 2.2) as axes:
        left, right = axes
        for inner in values.T[1:-1] if spec.regression.n <= 8 else ():
            left.plot(timeline.x, inner, color=GREY, linewidth=0.5)
        left.plot(timeline.x, values[:, -1], color=ORANGE, label="largest")
        left.plot(timeline.x, values[:, 0], color=BLUE, label="smallest")
        left.legend(loc="upper right", ncols=2)
        condition = values[:, -1] / np.where(smallest > 1 / drawing.LARGEST, smallest, np.nan)
        right.plot(timeline.x, condition, color=PURPLE)
        left.set_title("Eigenvalues of P" + ("" if np.all(scale == 1) else ", at the spec's scale"))
        right.set_title("Condition number")
        for panel, drawn in ((left, values), (right, condition)):
            panel.set_yscale("log" if np.isfinite(drawn).any() else "linear")
        drawing.finish_grid(axes, 2, timeline.label)


def guard_events(page: Page, history: History, timeline: Timeline) -> None:
    page.heading("Guard events")
    seen = {flag: counts for flag, counts in history.events.items() if counts.any()}
    if not seen:
        page.text(f"No guard acted on any of the {history.buckets.count:,} samples.")
        return
    caption = "A mark stands wherever at least one sample had the flag. Red flags are faults."
    with page.figure(caption, height=0.25 + 0.25 * len(seen)) as axes:
        for row, (flag, counts) in enumerate(seen.items()):
            x = timeline.x[counts > 0]
            heights = np.tile([row - 0.35, row + 0.35, np.nan], len(x))
            axes[0].plot(np.repeat(x, 3), heights, color=RED if flag & FAULTS else BLUE, linewidth=1.6)
        axes[0].update_datalim([(timeline.x[0], 0), (timeline.x[-1], 0)])
        axes[0].set_yticks(range(len(seen)), [event_name(flag) for flag in seen])
        axes[0].set_ylim(len(seen) - 0.5, -0.5)
        drawing.finish_grid(axes, 1, timeline.label)
    page.table(
        ["Flag", "Samples", "First near sample", "Meaning"],
        [
            (event_name(flag), counts.sum(), history.buckets.starts[np.flatnonzero(counts)[0]] + 1, EVENTS[flag])
            for flag, counts in seen.items()
        ],
    )


def ellipse(page: Page, history: History) -> None:
    n = history.spec.regression.n
    if history.covariance is None or history.standard_errors is None or n == 1:
        return
    page.heading("Uncertainty ellipse")
    if history.held[-1].any():
        page.text("There is none to draw: parameters are held at the end, so the last covariance is not theirs.")
        return
    deviations = history.standard_errors[-1, 0]
    if not np.all((deviations > 1e-13 * np.abs(history.theta[0])) & (deviations < drawing.LARGEST)):
        page.text("There is none to draw: the last covariance or the noise level is zero or not finite.")
        return
    spread = np.sqrt(np.diag(history.covariance))
    correlation = np.clip(history.covariance / np.outer(spread, spread), -1, 1)
    pair = list(max(zip(*np.triu_indices(n, 1), strict=True), key=lambda at: abs(correlation[at])))
    labels, strongest = parameter_labels(history.spec), correlation[pair[0], pair[1]]
    caption = (
        "The last estimate of the two parameters that are hardest to tell apart, with its 68% and 95% regions. "
        "A thin, slanted ellipse means that the data fix one combination of them far better than either."
    )
    with page.figure(caption, 1, 2, 3.0) as (left, right):
        _draw_ellipses(left, history.theta[0, pair], deviations[pair], strongest)
        left.set(xlabel=drawing.shortened(labels[pair[0]], 45), ylabel=drawing.shortened(labels[pair[1]], 35))
        left.set_title(f"Correlation {strongest:.4f}")
        image = right.imshow(correlation, cmap="RdBu_r", vmin=-1, vmax=1, interpolation="none")
        ticks = range(0, n, -(-n // 12))
        names = [drawing.shortened(history.spec.regression.parameters[i], 14) for i in ticks]
        right.set_xticks(ticks, names, rotation=90 if sum(map(len, names)) > 24 else 0)
        right.set_yticks(ticks, names)
        right.set_title("All correlations")
        right.grid(False)
        right.figure.colorbar(image, ax=right, ticks=[-1, 0, 1])


def _draw_ellipses(axes: Axes, centre: Array, deviations: Array, correlation: float) -> None:
    # In units of its own deviations, any such ellipse lies along a diagonal.
    placed = Affine2D().rotate_deg(45).scale(*deviations).translate(*centre) + axes.transData
    for share in (0.95, 0.68):
        width, height = 2 * np.sqrt(-2 * np.log(1 - share) * np.array([1 + correlation, 1 - correlation]))
        axes.add_patch(Ellipse((0, 0), width, height, transform=placed, facecolor=(BLUE, 0.2), edgecolor=BLUE))
    axes.plot(*centre, "+", color=RED)
    low, high = centre - 3 * deviations, centre + 3 * deviations
    axes.set(xlim=(low[0], high[0]), ylim=(low[1], high[1]))
    axes.locator_params(nbins=4)
