"""What fixed32 costs: its own rounding floor, and logs that need more range or resolution than the spec gives."""

from collections.abc import Iterator
from itertools import compress

import numpy as np

from rlsgen.analysis.least_squares.identifiability import SIGNIFICANT, TINY, Axes, BatchFit
from rlsgen.analysis.rows import RowReader, is_out_of_range
from rlsgen.calls import Array, Calls
from rlsgen.problems import Problem
from rlsgen.spec import Spec
from rlsgen.spec.fixed.ranges import with_headroom
from rlsgen.spec.fixed.values import FULL_SCALE

WEIGHT_ERROR = 2.0**-11
"""Of a row's weight, from the tangent of a rotation."""
MORE_RESOLUTION = (
    "narrow the ranges toward what occurs, give a small difference its own under ranges.regressors, "
    "shorten the memory, make the regressors less alike "
    '(subtract offsets, write lags as differences, drop a term), or use precision = "float32"'
)


def _count(spec: Spec, rows: float) -> float:
    """The most steps of a row that a count of the factor is worth: the squared weights fill a quarter of their cap."""
    return float((4 * rows * FULL_SCALE / spec.fixed_constants.energy_max) ** 0.5)


def counts_floor(fit: BatchFit, axes: Axes, history: Array) -> Array:
    """[n, 1]: the misfit that rounding to whole counts may leave in each direction. `history` is every estimate so far.

    The factors are measured: benchmarks/rounding.py shows how much of the floor sound estimators use.
    """
    spec, formats, gains = fit.spec, fit.spec.formats, axes.gains[:, None]
    n, most = spec.regression.n, spec.fixed_constants.most_rows
    rows, updates = (min(max(each, 1), most) for each in (fit.statistics.memory, fit.statistics.updates))
    steps, theta, prefilter = np.array(formats.regressor_steps), fit.estimate[:, 0], spec.regression.pipeline.prefilter

    count = _count(spec, rows)
    # Each update rounds the factor, as a random walk, and a prefilter rounds the rows for as long as it remembers.
    counts = count * 2 * (updates + n**2) ** 0.5 + (4 * (rows * prefilter.memory) ** 0.5 if prefilter else 0)
    floor = counts * np.hypot(formats.output_step, np.linalg.norm(theta * steps))
    floor += count * 2 * n**0.5 * formats.prediction_step + 8 * axes.length(np.array(formats.parameter_steps)[:, None])
    # Rounded regressors also correlate with the residual.
    floor = floor + fit.noise * counts * np.linalg.norm(axes.right * steps / axes.sizes, axis=1, keepdims=True) / gains
    if fit.statistics.memory > most:  # It has let go of rows, and scatters as a shorter memory does.
        floor = floor + SIGNIFICANT * fit.noise * (4 * n * fit.statistics.memory / most) ** 0.5
    # Wrong weights show as far as the rows disagree.
    remembered = history[-int(updates / spec.regression.rows) - 1 :]
    moved = axes.right @ ((fit.estimate - remembered[len(remembered) // 2].T) * axes.sizes[:, None]) * gains
    return np.asarray(floor + (WEIGHT_ERROR + 2.0**-14 * rows**0.5) * (n**0.5 * fit.noise + np.abs(moved)))


def least_parameter(fit: BatchFit, axes: Axes, best: Array) -> Array:
    """[n, 1]: the misfit in each direction that changes a significant term by its size, or by the largest input's.

    In a slow plant the lags' terms cancel, and the input's is tiny beside them.
    """
    errors = fit.noise * np.linalg.norm(axes.right / axes.gains[:, None], axis=0)
    terms, model = np.abs(best[:, 0]) * axes.sizes, fit.spec.regression
    of_inputs = terms[~np.logical_or(model.reads_output, model.is_constant)].max(initial=0)
    sizes = np.where(terms > SIGNIFICANT * errors, np.maximum(terms, of_inputs), np.inf)
    reaches = sizes / np.maximum(np.abs(axes.right), TINY)
    return np.asarray(axes.gains[:, None] * reaches.min(axis=1, keepdims=True))


def is_unresolved(fit: BatchFit) -> Array:
    """[n]: whether a column's pivot may be down at the level of rounding, where its parameter is held."""
    spec, order = fit.spec, list(fit.spec.bounds.order)
    pivots = np.abs(np.diag(np.linalg.qr(fit.statistics.data.factor[:, order], mode="r")))[np.argsort(order)]
    rows = min(fit.statistics.memory, spec.fixed_constants.most_rows)
    return np.asarray(
        pivots < spec.fixed_constants.pivot_min * _count(spec, rows) ** 2 * np.array(spec.formats.regressor_steps)
    )


def signals_out_of_range(spec: Spec, calls: Calls) -> Iterator[Problem]:
    if calls.operation != "step":
        return
    signals = calls.arguments["signals"]
    is_lost = is_out_of_range(spec, calls) & np.isfinite(signals)
    for (name, signal), values, lost in zip(spec.formats.signals.items(), signals.T, is_lost.T, strict=True):
        if lost.any():
            low, high = values[np.isfinite(values)].min(), values[np.isfinite(values)].max()
            yield Problem(
                "signal-range",
                f"{name} goes from {low:.6g} to {high:.6g}, beyond its range of {signal.low * signal.step:.6g} to "
                f"{signal.high * signal.step:.6g}, so {lost.sum():,} of the samples are rejected, the first at row "
                f"{lost.argmax() + 1:,}",
                f"if those are spikes or error codes, empty their cells; otherwise widen ranges.signals.{name} to "
                f"{with_headroom(max(-low, high))}",
            )


def rows_out_of_range(spec: Spec, calls: Calls, is_lost: Array) -> list[Problem]:
    """For the samples whose signals were in range."""
    largest = np.abs(RowReader(spec).read(calls)[is_lost]).max(axis=(0, 1))
    keys = [*(f"ranges.regressors.{name}" for name in spec.regression.parameters), "ranges.output"]
    return [
        Problem(
            "signal-range",
            f"a row reaches {size:.6g}, beyond {key}, and {is_lost.sum():,} of the samples are rejected, the first at "
            f"row {is_lost.argmax() + 1:,}",
            f"widen it to {with_headroom(size)}",
        )
        for key, size, limits in zip(keys, largest, spec.formats.row_ranges, strict=True)
        if limits and size > min(-limits[0], limits[1])
    ]


def is_at_edge(fit: BatchFit) -> Array:
    values = zip(fit.spec.formats.parameters, fit.estimate[:, 0], strict=True)
    return np.array([round(value / each.step) in (each.low, each.high) for each, value in values])


def parameters_out_of_range(fit: BatchFit, row: int) -> Problem:
    best = fit.estimate + fit.axes.solve(fit.statistics.data.misfit, fit.is_determined[:, 0])
    at_edge = list(compress(zip(fit.spec.regression.parameters, best[:, 0], strict=True), is_at_edge(fit)))
    return Problem(
        "parameter-range",
        f"at row {row:,} the estimate is at the edge of its range, and least squares gives "
        + ", ".join(f"{name} = {value:.4g}" for name, value in at_edge),
        "widen " + ", ".join(f"ranges.parameters.{name} to {with_headroom(abs(value))}" for name, value in at_edge),
    )
