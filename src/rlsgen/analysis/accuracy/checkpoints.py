"""Run the estimator beside the oracle, and measure the distance between them at checkpoints."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import numpy.linalg as la

from rlsgen.analysis.accuracy.fixed import counts_floor, is_at_edge, least_parameter
from rlsgen.analysis.accuracy.rounding import EMPTIED, release_loss, rounding_floor
from rlsgen.analysis.least_squares.identifiability import ANALYSIS_RESOLUTION, FEWEST_SPARE_ROWS, Axes, BatchFit
from rlsgen.analysis.least_squares.oracle import oracle_for
from rlsgen.analysis.rows import RowReader, is_applied, row_values, spans
from rlsgen.calls import Array, Calls, Trace
from rlsgen.interface import Status
from rlsgen.spec import Spec
from rlsgen.verdict import Progress

ARITHMETIC_LIMIT = 0.01
BIAS_LIMIT = 1.0
"""Both in standard errors."""
SCATTER_MARGIN = 1.5
"""Least squares strays from a steadier estimate by about sqrt(n) standard errors, and seldom by this many more."""
HIGHEST_FLOOR = 1e-2
"""As a share of the estimate. Rounding that exceeds both this and a standard error is never excused."""
NEGLIGIBLE_BIAS = 1e-3
"""As a share of the estimate, where noise-free data leave no standard error."""
EVEN_CHECKPOINTS = 48
GUARDS = Status.BOUNDED | Status.REPAIRED | Status.LIMITED
ABOVE_WEAKEST_PRIOR = 1e3
"""The hold renews its weakest prior as rows come, which the oracle follows only roughly. In a direction with less than
this many times its information, a difference counts as bias from the prior."""
GUARD_MEMORIES = 20
"""Memories after which a guard's action no longer shows."""


@dataclass(frozen=True)
class Distance:
    """The largest error of any combination of parameters, in that combination's standard errors."""

    whole: float
    excess: Array
    """[n, m]: what the rounding floor does not cover, in coordinates that persist from checkpoint to checkpoint."""

    @property
    def beyond_floor(self) -> float:
        return _length(self.excess)


@dataclass(frozen=True)
class Checkpoint:
    row: int
    """Counted from 1."""
    fit: BatchFit
    guards: Status
    """The guards whose actions still show in the estimate."""
    difference: Distance
    """From least squares with the same prior, given the held parameters."""
    floor: float
    """The rounding floor, in standard errors."""
    prior_bias: Distance
    guard_bias: Distance
    held: Array
    """[n]"""
    hold_error: Array
    """[m]: the root mean square that the held values add to the predictions, in the outputs' units."""


def measure(
    spec: Spec, calls: Calls, trace: Trace, held: Array, variation: Array, progress: Progress
) -> Iterator[Checkpoint]:
    model, oracle, reader = spec.regression, oracle_for(spec), RowReader(spec)
    estimates = trace.theta.reshape(-1, model.m, model.n)
    backgrounds = trace.kept.get("background", estimates).reshape(estimates.shape)
    applied = is_applied(trace.status)
    status = trace.status[applied]
    if spec.settings.window and model.rows == 1:
        status = status & ~np.uint32(Status.BOUNDED)  # The oracle follows a window that keeps old rows.
    actions = {guard: np.flatnonzero(status & np.uint32(guard)) for guard in GUARDS}
    rows, history, start, informative = np.flatnonzero(applied), estimates[applied], 0, 0
    for count in _places(spec, history, actions):
        stop = int(rows[count - 1]) + 1
        for span in spans(start, stop, row_values(spec)):
            piece = reader.read(calls[span])
            if (used := applied[span]).any():
                oracle.add(*(each.compress(used, axis=0) for each in (piece, estimates[span], trace.status[span])))
                informative += int(piece[used, :, : model.n].any(axis=(1, 2)).sum())
            progress(span.stop, len(calls))
        start, estimate = stop, estimates[stop - 1].T.astype(float)
        # After a silent start, the first rows fit exactly: they have no residual to measure a standard error by.
        if informative < _fewest_samples(spec) and count < len(history):
            continue
        fit = BatchFit(spec, oracle.statistics(estimate), estimate, variation)
        guards, is_held = _still_showing(spec, actions, count), held[stop - 1]
        if spec.is_fixed and is_held.any():  # It may be a held value that pushes another to the edge.
            guards, is_held = Status(0), is_held | is_at_edge(fit)
        yield _compare(stop, fit, guards, history[:count], is_held, backgrounds[stop - 1].T)


def _fewest_samples(spec: Spec) -> int:
    return 2 * spec.regression.n + 2 * FEWEST_SPARE_ROWS


def _places(spec: Spec, estimates: Array, actions: dict[Status, Array]) -> list[int]:
    """Counts of applied samples: doubling, then even, before a guard first acts, and at the largest estimates."""
    total, first = len(estimates), _fewest_samples(spec)
    spacing = max(total // EVEN_CHECKPOINTS, first)
    places = {*range(total, 0, -spacing), *(first << np.arange(int(spacing // first).bit_length()))}
    places.update(acted[0] for acted in actions.values() if len(acted))
    if total > first:
        peaks = first + 1 + np.abs(estimates[first:]).max(axis=1).argmax(axis=0)
        # Peaks of several parameters within a few samples are one event.
        places.update(peaks[np.unique(peaks // (4 * first), return_index=True)[1]][:8])
    return [*sorted(int(count) for count in places if first <= count < total), total]


def _still_showing(spec: Spec, actions: dict[Status, Array], count: int) -> Status:
    # In fixed32, a range acts on theta alone, which each update solves for afresh.
    guards, lasting = Status(0), 2 if spec.is_fixed else GUARD_MEMORIES * spec.settings.memory
    for guard, acted in actions.items():
        before = np.searchsorted(acted, count)
        if before and count - acted[before - 1] < lasting:
            guards |= guard
    return guards


def _compare(row: int, fit: BatchFit, guards: Status, history: Array, held: Array, background: Array) -> Checkpoint:
    spec, statistics, data_axes = fit.spec, fit.statistics, fit.axes
    axes = Axes.of(spec, statistics.with_prior.factor)
    free = _free_part(spec, statistics.with_prior.factor / axes.sizes, held)
    misfit = free @ statistics.with_prior.misfit
    is_solved, hold = axes.gains > ANALYSIS_RESOLUTION, spec.bounds.hold
    weakest = ABOVE_WEAKEST_PRIOR / hold.leverage_max if hold and not (hold.keeps_p0 or spec.is_fixed) else -1
    is_informed = axes.gains**2 * statistics.memory > weakest
    shift = axes.solve(statistics.with_prior.misfit, is_solved)
    hold_shift, free_shift = shift - axes.solve(misfit, is_solved), axes.solve(misfit, is_solved & is_informed)
    size = data_axes.length(fit.estimate + shift)

    def floor(of: Axes) -> Array:
        highest = np.maximum(fit.error_unit, HIGHEST_FLOOR * of.gains[:, None] * size)
        if spec.is_fixed:
            of_each = np.maximum(fit.error_unit, HIGHEST_FLOOR * least_parameter(fit, of, fit.estimate + shift))
            return np.asarray(np.minimum(counts_floor(fit, of, history), np.minimum(highest, of_each)))
        return np.asarray(np.minimum(rounding_floor(fit, of, history, background), highest))

    own_floor, data_floor = np.abs(axes.left.T @ free @ axes.left) @ floor(axes), floor(data_axes)

    def distance(misfit: Array, of: Axes, allowed: Array, bases: list[Array]) -> Distance:
        def judged(along: Array) -> Array:
            columns = [basis.T @ (basis @ column) for basis, column in zip(bases, along.T, strict=True)]
            return np.asarray(of.right.T @ np.transpose(columns) / fit.error_unit)

        along = of.left.T @ misfit
        return Distance(_length(judged(along)), judged(_beyond(along, allowed)))

    def bias(misfit: Array) -> Distance:
        negligible = fit.is_noise_free * NEGLIGIBLE_BIAS * data_axes.gains[:, None] * size
        allowed = np.maximum(data_floor, negligible)
        return distance(misfit * fit.can_tell_noise, data_axes, allowed, fit.identified)

    is_judged = axes.is_resolved & is_informed & (release_loss(fit, axes) < EMPTIED)
    resolved = [np.eye(spec.regression.n)[is_judged]] * spec.regression.m
    hold_moved, free_moved = statistics.data.factor @ hold_shift, statistics.data.factor @ free_shift
    by_holding = la.norm(bias(hold_moved).excess, axis=0) * fit.error_unit
    return Checkpoint(
        row,
        fit,
        guards,
        difference=distance(misfit, axes, own_floor, resolved),
        floor=_length(own_floor[is_judged] / fit.error_unit),
        prior_bias=bias(statistics.data.misfit - hold_moved - free_moved),
        guard_bias=bias(free_moved * bool(guards)),
        held=held,
        hold_error=by_holding / max(statistics.memory, 1) ** 0.5,
    )


def _free_part(spec: Spec, factor: Array, held: Array) -> Array:
    """Projects a misfit onto what the free parameters answer for.

    In the order of the estimator's columns, row j of the triangle is parameter j's fit given the later ones.
    """
    if not held.any():
        return np.eye(len(held))
    order = list(spec.bounds.order)
    rows = la.qr(factor[:, order])[0][:, ~held[order]]
    return np.asarray(rows @ rows.T)


@dataclass(frozen=True)
class LastingBias:
    size: float
    scatter: float
    """How much of it chance can explain. Both are in standard errors."""
    at: Checkpoint

    @property
    def share_of_limit(self) -> float:
        return self.size / (BIAS_LIMIT + self.scatter)


def lasting_guard_bias(checkpoints: Sequence[Checkpoint]) -> LastingBias:
    """The largest bias that a guard keeps up over several checkpoints or leaves at the end.

    A bound lengthens the memory in a weak direction, and least squares then scatters about the steadier estimate.
    That is noise, not bias: a median over independent checkpoints tells them apart.
    """
    spec = checkpoints[0].fit.spec
    memory, total = spec.settings.memory * spec.model.decimate, len(checkpoints)
    may_scatter = math.isfinite(memory) or spec.settings.drift is not None
    errors = np.array([checkpoint.guard_bias.excess for checkpoint in checkpoints])
    runs = [(start, start + count) for count in (3, 7, 15, 31) for start in range(total - count + 1)]

    def lasting(start: int, stop: int) -> LastingBias:
        worst = max(checkpoints[start:stop], key=lambda each: each.guard_bias.beyond_floor)
        independent = min(stop - start, 1 + (checkpoints[stop - 1].row - checkpoints[start].row) / (2 * memory))
        scatter = may_scatter * (worst.fit.identified_count**0.5 + SCATTER_MARGIN) / independent**0.5
        return LastingBias(_length(np.median(errors[start:stop], axis=0)), scatter, worst)

    candidates = (lasting(*run) for run in [*runs, (total - 1, total)])
    return max(candidates, key=lambda bias: bias.share_of_limit)


def _beyond(values: Array, allowed: Array) -> Array:
    return np.asarray(values - np.clip(values, -allowed, allowed))


def _length(errors: Array) -> float:
    """Of [n, m] errors, for the worst output."""
    return float(la.norm(errors, axis=0).max())
