"""What the precision costs: the floor under any sound recursion, and signals that do not survive being rounded."""

from dataclasses import dataclass

import numpy as np
import numpy.linalg as la

from rlsgen.analysis.identification import fitting
from rlsgen.analysis.least_squares.identifiability import SIGNIFICANT, TINY, Axes, BatchFit
from rlsgen.analysis.rows import LARGEST, RowReader, row_values, spans
from rlsgen.calls import Array, Calls
from rlsgen.spec import Spec

EMPTIED = 1e3
"""A direction that keeps less than one part in this many of its information has left a window."""
STALL_UPDATES = 2000
"""How far back to look for lost corrections."""
ERASED = 0.01
"""Rounding matters from this share of what one regressor alone explains."""
MOST_PIECES = 4


def rounding_floor(fit: BatchFit, axes: Axes, history: Array, background: Array) -> Array:
    """[n, m]: the misfit that rounding may leave in each direction. `history` is every estimate so far, [k, m, n].

    Under the hold the estimate comes from the `background`, [n, m], and is rounded as coarsely as that.
    The factors are measured: benchmarks/rounding.py shows how much of the floor sound estimators use.
    """
    spec, updates, gains = fit.spec, max(fit.statistics.updates, 1), axes.gains[:, None]
    theta, noise = np.abs([fit.estimate, np.transpose(spec.settings.theta0), background]).max(axis=0), fit.noise
    remembered = history[-int(updates / spec.regression.rows) - 1 :]

    def along(parameters: Array) -> Array:
        """The misfit of independent errors of these sizes."""
        return np.asarray(np.sqrt(np.square(axes.right) @ np.square(parameters * axes.sizes[:, None])) * gains)

    # Predictions and the estimate are rounded, and the errors of the factor add up as a random walk.
    floor = 4 * axes.length(theta) + 2 * along(theta) + 10 * updates**0.5 * noise / gains
    if spec.bounds.hold:
        # With no prior to damp it, the cancellation in the weakest direction spoils the gain of every later column.
        floor += noise / axes.gains[axes.is_resolved].min(initial=1.0)
    if not spec.settings.compensated and len(remembered) > 1:
        # Without a compensated sum the estimate's errors add up too, and a correction below half an ulp is lost.
        stalled = theta * (np.diff(remembered[-STALL_UPDATES:], axis=0) == 0).mean(axis=0).T ** 2
        floor += 2 * updates**0.5 * along(theta) + updates / 2 * along(stalled) + 10 * axes.length(theta)
    floor *= release_loss(fit, axes)[:, None]
    # Each weight is uncertain by epsilon * age, which shows as far as old and new rows disagree.
    moved = axes.right @ ((fit.estimate - remembered[len(remembered) // 2].T) * axes.sizes[:, None]) * gains
    floor = spec.real.epsilon * (floor + 2 * updates * (noise + np.abs(moved)))
    if (prior := fit.statistics.renewed_prior) is not None:
        shares = np.minimum(prior / axes.sizes**2, spec.real.epsilon)
        # A prior of weight w that is off by theta shifts the normal equations by w theta.
        floor += along(theta * shares[:, None]) / gains**2
        # Renewing it also counts again what a weak column's rows said of later parameters: at most about one row,
        # where the prior and the data weigh the same. That row is off by up to a significant error.
        weights, data = np.square(fit.axes.right) @ shares, fit.axes.gains**2
        recounted = 4 * weights * data / np.square(weights + data + TINY)
        floor += SIGNIFICANT * noise * (recounted.sum() / max(fit.statistics.memory, 1)) ** 0.5
    if not spec.settings.is_factored:
        # The first samples subtract nearly all of p0 from P, so their weights are off by epsilon * p0 * phi^2.
        cancelled = spec.real.epsilon * np.dot(spec.settings.p0, fit.regressor_rms**2)
        floor += min(20 * cancelled * fit.statistics.start_weight**0.5, 0.3) * fit.error_unit
    return np.asarray(floor)


def release_loss(fit: BatchFit, axes: Axes) -> Array:
    """[n]: by what factor the information fell as rows left a window. Taking them out amplifies rounding as much."""
    if (before := fit.statistics.before_release) is None:
        return np.ones(len(axes.gains))
    return np.asarray(np.square(np.clip(la.norm(before / axes.sizes @ axes.right.T, axis=0) / axes.gains, 1, EMPTIED)))


@dataclass(frozen=True)
class QuantisationLoss:
    rounding: float
    noise: float
    """Both in the output's unit."""
    is_lost: Array
    """[n]"""


def _some_rows(spec: Spec, calls: Calls, is_sound: Array, is_rounded: bool) -> Array:
    """The sound rows of a few pieces, spread over the log."""
    pieces, reader, kept = list(spans(0, len(calls), row_values(spec))), RowReader(spec, is_rounded), []
    wanted = range(0, len(pieces), len(pieces) // MOST_PIECES + 1)
    for index, span in enumerate(pieces[: wanted[-1] + 1]):
        if index in wanted:
            kept.append(reader.read(calls[span])[is_sound[span]])
        else:
            reader.skip(calls[span])
    return np.concatenate(kept)


def quantisation_loss(spec: Spec, calls: Calls, is_sound: Array) -> QuantisationLoss | None:
    """The oracle gets the signals rounded, as the estimator does, so it cannot see what the rounding took."""
    n, width = spec.regression.n, spec.regression.n + spec.regression.m
    exact, rounded = (_some_rows(spec, calls, is_sound, is_rounded) for is_rounded in (False, True))
    exact, rounded = exact.reshape(-1, width), rounded.reshape(-1, width)
    is_usable = (np.maximum(np.abs(exact), np.abs(rounded)) < LARGEST).all(axis=1) & exact.any(axis=1)
    exact, errors = exact[is_usable], rounded[is_usable] - exact[is_usable]
    if len(exact) < 2 * width or not errors.any():
        return None

    triangle, root = fitting.reduced(exact), len(exact) ** 0.5
    axes = Axes.of(spec, triangle[:n, :n])
    spreads = la.norm(axes.right / axes.gains[:, None], axis=0)
    for column, noise in enumerate(fitting.noise_levels(exact, n), n):
        fitted, chance = triangle[:n, column, None], SIGNIFICANT * la.norm(triangle[n:, column]) / root
        is_known = (axes.gains > fitting.RESOLVED) & (np.abs(axes.left.T @ fitted)[:, 0] > chance)
        theta = axes.solve(fitted, is_known)[:, 0]
        rounding = float(np.quantile(np.abs(errors[:, :n] @ theta - errors[:, column]), 0.7))
        explained_alone = np.abs(theta) * axes.sizes / spreads
        is_real = explained_alone > max(chance, fitting.RESOLVED * la.norm(fitted), TINY)
        if rounding > noise and (is_lost := is_real & (rounding > ERASED * explained_alone / root)).any():
            return QuantisationLoss(rounding, float(noise), is_lost)
    return None
