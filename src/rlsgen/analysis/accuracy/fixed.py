"""What fixed32 costs: its own rounding floor, and logs that need more range or resolution than the spec gives."""

from collections.abc import Iterator
from itertools import compress

import numpy as np

from rlsgen.analysis.least_squares.identifiability import Axes, BatchFit
from rlsgen.analysis.rows import RowReader, is_out_of_range
from rlsgen.calls import Array, Calls
from rlsgen.problems import Problem
from rlsgen.spec import Spec
from rlsgen.spec.fixed.ranges import with_headroom
from rlsgen.spec.fixed.values import FULL_SCALE

WEIGHT_ERROR = 2.0**-11
"""Of a row's weight, from the tangent of a rotation."""
MORE_RESOLUTION = (
    "narrow the ranges to about twice what occurs, give a small difference its own under ranges.regressors, "
    "shorten the memory, make the regressors less alike "
    '(subtract offsets, drop a term), or use precision = "float32"'
)


def counts_floor(fit: BatchFit, axes: Axes, history: Array) -> Array:
    """[n, 1]: the misfit that rounding to whole counts may leave in each direction. `history` is every estimate so far.

    The factors are measured: benchmarks/rounding.py shows how much of the floor sound estimators use.
    """
    spec, formats, gains = fit.spec, fit.spec.formats, axes.gains[:, None]
    n, rows, updates = spec.regression.n, max(fit.statistics.memory, 1), max(fit.statistics.updates, 1)
    steps, theta, prefilter = np.array(formats.regressor_steps), fit.estimate[:, 0], spec.regression.pipeline.prefilter

    # The squared weights add up to at least a quarter of their limit. That sets the worth of a count in the factor.
    count = (4 * rows * FULL_SCALE / spec.fixed_constants.energy_max) ** 0.5
    # Each update rounds the factor, as a random walk, and a prefilter rounds the rows for as long as it remembers.
    counts = count * 2 * (updates + n**2) ** 0.5 + (4 * (rows * prefilter.memory) ** 0.5 if prefilter else 0)
    floor = counts * np.hypot(formats.output_step, np.linalg.norm(theta * steps))
    floor += count * 2 * n**0.5 * formats.prediction_step + 8 * axes.length(np.array(formats.parameter_steps)[:, None])
    # Rounded regressors also correlate with the residual.
    floor = floor + fit.noise * counts * np.linalg.norm(axes.right * steps / axes.sizes, axis=1, keepdims=True) / gains
    # Wrong weights show as far as the rows disagree.
    remembered = history[-int(updates / spec.regression.rows) - 1 :]
    moved = axes.right @ ((fit.estimate - remembered[len(remembered) // 2].T) * axes.sizes[:, None]) * gains
    return np.asarray(floor + (WEIGHT_ERROR + 2.0**-14 * rows**0.5) * (n**0.5 * fit.noise + np.abs(moved)))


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
                f"widen ranges.signals.{name} to {with_headroom(max(-low, high))}, or empty those cells if they are "
                "the sensor's error codes",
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
