"""What docs/guards.md promises of the input check, the covariance bounds and the hold."""

from collections.abc import Iterator

import numpy as np
import numpy.linalg as la

from rlsgen.analysis.guarantees.bench import Bench, Untestable, learned, require, require_near
from rlsgen.calls import Array, Calls, update_calls
from rlsgen.estimator import Estimator
from rlsgen.interface import NOT_APPLIED, Status

MOST_WORK = 400_000
"""Samples of a long run, times the numbers in each."""
KEPT = 0.2
"""The share of a parameter that a rest may take. Least squares loses all of it."""


def input_check(bench: Bench) -> None:
    estimator, model = bench.trained(), bench.model
    values = (np.nan, np.inf, -np.inf, 2 * bench.spec.bounds.energy_max**0.5)
    width = model.n + model.m
    phi = bench.regressors(len(values) * width)
    rows = np.concatenate([phi, bench.outputs(phi)], axis=2)
    for k, row in enumerate(rows):
        row[k % model.rows, k % width] = values[k // width]
    batches = [update_calls(bench.spec, rows[..., : model.n], rows[..., model.n :])]
    if model.weight:
        batches.append(update_calls(bench.spec, phi[:3], bench.outputs(phi[:3]), np.array([np.nan, np.inf, -1])))
    before = learned(estimator)
    for calls in batches:
        require(estimator.replay(calls).status == Status.REJECTED, "a bad sample is not flagged REJECTED")
    require(learned(estimator) == before, "a bad sample changes theta or P")
    require_near(estimator.state["rejected"], sum(map(len, batches)), 0, "the counter rejected")
    bench.require_same_future(estimator, bench.trained(), "a bad sample changes later estimates")


def covariance_bound(bench: Bench) -> None:
    """A long memory winds up too slowly to wait for, so P is also put beyond each bound, and must come back."""
    model, settings = bench.model, bench.settings
    turn = bench.spec.bounds.hold.turn if bench.spec.bounds.hold else 1
    rounds = 2 * model.n * turn + min(bench.spec.guard.outlier_run, 1000)
    length = int(min(100 * settings.memory, MOST_WORK / model.rows / model.n**2) / 8) + 1
    for row in (np.zeros(model.n), bench.sizes):
        estimator, stall = bench.trained(), _stall(bench, row, length)
        for _ in range(8):
            estimator.replay(stall, keep=())
            _require_bounded(bench, estimator, "in a stall")
    for variances in () if settings.window else _beyond_the_bounds(bench):
        estimator = _with_variances(bench, variances)
        status = estimator.replay(_stall(bench, 1.5 * bench.gate, rounds), keep=()).status
        if np.count_nonzero(status & np.uint32(NOT_APPLIED) == 0) >= model.n * turn:
            _require_bounded(bench, estimator, "after a start beyond the bound")


def _stall(bench: Bench, row: Array, count: int) -> Calls:
    """With outputs that no dead zone skips."""
    phi = np.broadcast_to(row, (count, bench.model.rows, bench.model.n))
    swing = 4 * (bench.spec.guard.dead_zone or 0) * (-1) ** np.arange(count)
    return update_calls(bench.spec, phi, bench.outputs(phi) + swing[:, None, None])


def _beyond_the_bounds(bench: Bench) -> Iterator[Array]:
    bounds, per_scale, n = bench.spec.bounds, np.array(bench.settings.scale) ** -2.0, bench.model.n
    yield 4 * (bench.spec.guard.p_max * per_scale if bench.spec.guard.p_max else np.array(bounds.variance_max))
    if spectral := bounds.spectral:
        yield spectral.p_min / 4 * per_scale
        lowest = max(spectral.p_max / 8 / spectral.condition_max, spectral.p_min)
        yield np.where(np.arange(n) == 0, spectral.p_max / 2, lowest) * per_scale


def _with_variances(bench: Bench, variances: Array) -> Estimator:
    """At the start every form stores a diagonal: the variances or, in `sqrt`, their roots."""
    estimator = bench.fresh()
    state = np.array([estimator.state])
    stored, power = state["p"].reshape(-1), 0.5 if bench.spec.estimator.form == "sqrt" else 1
    stored[stored != 0] = variances[list(bench.spec.bounds.order)] ** power
    estimator.__setstate__(state)
    return estimator


def _require_bounded(bench: Bench, estimator: Estimator, when: str) -> None:
    spec, p = bench.spec, bench.scaled_covariance(estimator)
    require(np.isfinite(p).all() and np.isfinite(estimator.theta).all(), f"{when}, theta or P is not finite")
    eigenvalues, spectral = la.eigvalsh(p), spec.bounds.spectral
    smallest, largest = eigenvalues[0], eigenvalues[-1]
    # The entries of P are rounded, so its eigenvalues are known only to a share of the largest.
    blur = 32 * bench.model.n * bench.epsilon * largest
    if p_max := spec.guard.p_max or (spectral.p_max if spectral else None):
        require(largest - blur <= p_max, f"{when}, an eigenvalue of P is {largest:.4g}, above p_max = {p_max:.4g}")
    else:
        variances, most = estimator.covariance.diagonal(), np.array(spec.bounds.variance_max)
        require(variances <= 1.001 * most, f"{when}, a variance is {np.max(variances / most):.4g} times its bound")
    if spectral:
        lowest = max(spectral.p_min, largest / spectral.condition_max)
        cause = f"{when}, an eigenvalue of P is {smallest:.4g}, where p_min and condition_max allow {lowest:.4g}"
        is_diagonal = np.count_nonzero(p) == len(p)
        require(smallest + (0.01 * lowest if is_diagonal else blur) >= lowest, cause)


def hold(bench: Bench) -> None:
    """Excitation, and then a rest in which the sensors go on being noisy."""
    spec, model, settings = bench.spec, bench.model, bench.settings
    sizes, memory = bench.sizes, settings.memory
    if settings.drift and min(settings.drift) > 0:
        memory = 10.0 * (model.n + 4)
        sizes = np.maximum(np.array(settings.drift) ** -0.5 / memory, 2 * bench.gate)
    bench = Bench(spec, 100.0, sizes)
    most, is_constant = MOST_WORK // (model.rows * model.n), np.array(model.is_constant)
    excited, resting = (int(min(count, most)) for count in (4 * min(memory, 250) + 10 * model.n, 30 * min(memory, 500)))
    sensor_noise = sizes * min(0.01, np.min(bench.noise[:, None] / (np.abs(bench.truth) * sizes)))

    def measured(phi: Array) -> Calls:
        noise = sensor_noise * ~is_constant * bench.random.normal(size=phi.shape)
        return update_calls(spec, phi + noise, bench.outputs(phi))

    estimator = bench.fresh()
    history = estimator.replay(measured(bench.regressors(excited))).theta.reshape(-1, model.m, model.n)
    before = bench.estimate(estimator)
    if np.any(np.abs(history[-excited // 4 :] - bench.truth) > KEPT / 4 * np.abs(bench.truth)):
        raise Untestable("the built-in plant is not learned well enough before its rest")
    estimator.replay(measured(np.broadcast_to(sizes * is_constant, (resting, model.rows, model.n))), keep=())
    found, kept = bench.estimate(estimator)[:, ~is_constant], before[:, ~is_constant]
    require_near(found, kept, KEPT * np.abs(kept), "after a rest with noisy sensors, a parameter")
