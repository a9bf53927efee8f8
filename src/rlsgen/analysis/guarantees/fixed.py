"""What docs/fixed-point.md promises of each operation, against least squares and the model's rows in float64."""

import zlib

import numpy as np

from rlsgen.analysis.guarantees import operations
from rlsgen.analysis.guarantees.bench import Bench, Untestable, learned, require, require_near, state_bits
from rlsgen.analysis.guarantees.direct_rows import DirectRows, recovery_calls
from rlsgen.calls import Array, Calls, calls_of, update_calls
from rlsgen.estimator import Estimator
from rlsgen.fixed_plant import PlantInRange
from rlsgen.fixed_point import factor_of
from rlsgen.interface import NOT_APPLIED, Status
from rlsgen.spec import Spec
from rlsgen.spec.fixed.values import FULL_SCALE

UPDATES = 24
SHARES = (1, 1 / 4, 1 / 16, 1 / 64, 1 / 256, 1 / 4096)
"""Of the signals' ranges. The first that gives enough rows is used."""
WEIGHT_ERROR = 2e-3
ROUNDINGS = 64
"""Counts by which an entry of the factor may be off after a few updates."""
KEPT = 0.2
"""The share of a parameter that a rest may take. Least squares loses all of it."""


class FixedBench(Bench):
    def __init__(self, spec: Spec) -> None:
        super().__init__(spec)
        self.plant = plant = PlantInRange(spec)
        self.steps = np.array([*spec.formats.regressor_steps, spec.formats.output_step])
        self.sizes, self.noise, self.truth = plant.sizes / 3, np.array([plant.noise]), plant.truth()[None]
        self.theta0 = np.multiply([spec.formats.theta0], spec.formats.parameter_steps)

    def regressors(self, count: int) -> Array:
        return self.plant.excitation(count)


def _require_rows(bench: FixedBench, estimator: Estimator, rows: Array, what: str) -> None:
    """R'[R z] must be the weighted products of the rows [updates, equations, n + 1], however they are conditioned."""
    state = estimator.state
    weights = bench.settings.forgetting ** (np.arange(len(rows))[::-1] / 2)
    table = (rows * weights[:, None, None]).reshape(-1, rows.shape[-1])
    factor, lengths = factor_of(bench.spec, np.array([state]))[0], np.linalg.norm(table, axis=0)
    blur = ROUNDINGS * bench.steps * FULL_SCALE / state["gain"] * 2.0 ** state["shift"]
    allowed = np.outer(lengths + blur, lengths + blur) - (1 - WEIGHT_ERROR) * np.outer(lengths, lengths)
    require_near((factor.T @ factor)[:-1], (table.T @ table)[:-1], allowed[:-1], what)


def init(bench: FixedBench) -> None:
    used = bench.trained()
    used.init()
    require(state_bits(used) == state_bits(bench.fresh()), "it leaves something of the earlier state")
    require_near(bench.estimate(used), bench.theta0, 0, "a parameter")


def update(bench: FixedBench) -> None:
    estimator, phi = bench.fresh(), bench.regressors(UPDATES)
    y = bench.outputs(phi)
    estimator.replay(update_calls(bench.spec, phi, y), keep=())
    _require_rows(bench, estimator, np.concatenate([phi, y], axis=2), "a weighted sum of products")
    estimator, low, high = bench.fresh(), bench.plant.low, bench.plant.high
    for edge, beyond in ((high, 2 * high - low), (low, 2 * low - high)):
        estimator.init()
        phi = bench.regressors(bench.settling) / 4
        trace = estimator.replay(update_calls(bench.spec, phi, bench.outputs(phi, beyond[None])))
        require((low <= trace.theta) & (trace.theta <= high), "a parameter leaves its range")
        if not estimator.held.any():
            require(trace.status[-1] & Status.LIMITED and estimator.state["limited"], "a range's edge is not flagged")
            require(
                estimator.theta == edge if len(edge) == 1 else (estimator.theta == edge).any(), "none is at its edge"
            )


def _signals(bench: FixedBench, half: int) -> tuple[Array, Array, Array]:
    """Signals with one out of range at `half`, their rows, and which of those are within their own ranges."""
    spec, formats = bench.spec, bench.spec.formats
    low, high, steps = np.array([(each.low, each.high, each.step) for each in formats.signals.values()]).T
    least, most = np.array([each or (-np.inf, np.inf) for each in formats.row_ranges]).T
    count = 2 * half + 1 + recovery_calls(spec)
    for share in SHARES:
        rest = np.clip(0, low, high)
        signals = np.rint(rest + share * (bench.random.uniform(low, high, (count, len(steps))) - rest)) * steps
        signals[half] = np.nan
        rows = DirectRows(spec, signals, 0).table()
        signals[half] = (high + (np.arange(len(high)) == 0)) * steps
        is_within = ((least <= rows) & (rows <= most)).all(axis=(1, 2))
        is_near_edge = (np.minimum(np.abs(rows - least), np.abs(rows - most)) < 1e-4 * np.abs(rows)).any()
        if is_within.sum() > UPDATES // 2 and not is_near_edge:
            return signals, rows, is_within
    raise Untestable("no built-in signals keep the rows within their ranges")


def _follow(bench: FixedBench, breaking: Calls | None) -> None:
    """With a break in the middle: a gap, or else a signal that is out of range."""
    half = bench.model.warm_up + UPDATES // 2 * bench.spec.model.decimate
    signals, rows, is_due = _signals(bench, half)
    estimator, calls = bench.fresh(), calls_of(bench.spec, "step", signals=signals)
    batches = (calls[:half], breaking or calls[half : half + 1], calls[half + 1 :])
    status = np.concatenate([estimator.replay(each, keep=()).status for each in batches])
    if not breaking:
        require(status[half] == Status.REJECTED, "it takes a signal that is out of range")
    require_near(estimator.state["rejected"], np.sum(status == Status.REJECTED), 0, "the counter rejected")
    is_applied = status & np.uint32(NOT_APPLIED) == 0
    require(np.delete(is_due == is_applied, half), "it does not update on exactly the calls that have valid rows")
    _require_rows(bench, estimator, rows[is_due], "its rows are not the model's: a weighted sum of products")


def step(bench: FixedBench) -> None:
    _follow(bench, None)


def gap(bench: FixedBench) -> None:
    _follow(bench, Calls("gap"))


def predict(bench: FixedBench) -> None:
    estimator, steps = bench.trained(), bench.steps[:-1]
    for row in np.rint(bench.regressors(3)[:, 0] / steps) * steps:
        allowed = len(row) * bench.spec.formats.prediction_step
        require_near(estimator.predict(row), estimator.theta @ row, allowed, "a prediction")
    require(np.isnan(estimator.predict(steps * (FULL_SCALE + 1))), "it takes regressors that are out of range")


def set_theta(bench: FixedBench) -> None:
    estimator, low, high = bench.trained(), bench.plant.low, bench.plant.high
    for allowed in (low, high):
        require(not estimator.set_theta(allowed), "it refuses an allowed value")
        require_near(estimator.theta, allowed, 0, "a parameter")
    state = state_bits(estimator)
    for step in np.diag(bench.spec.formats.parameter_steps):
        for refused in (low - step, high + step):
            require(estimator.set_theta(refused) == Status.REJECTED, "it accepts a value outside its range")
    require(state_bits(estimator) == state, "a refused value changes the state")


def save(bench: FixedBench) -> None:
    estimator = bench.trained()
    block = estimator.save()
    require(block.startswith(b"RLSG"), "the block does not start with RLSG")
    require(block[-4:] == zlib.crc32(block[:-4]).to_bytes(4, "little"), "the block does not end with its CRC-32")
    require(estimator.state["theta"].astype("<i4").tobytes() in block, "the block does not hold theta")


def input_check(bench: FixedBench) -> None:
    estimator, model = bench.trained(), bench.model
    entries = np.eye(model.rows * (model.n + 1)).reshape(-1, model.rows, model.n + 1)
    rows, before = np.concatenate([entries, -entries]) * (FULL_SCALE + 1) * bench.steps, learned(estimator)
    status = estimator.replay(update_calls(bench.spec, rows[..., :-1], rows[..., -1]), keep=()).status
    require(status == Status.REJECTED, "a sample that is out of range is not flagged REJECTED")
    require(learned(estimator) == before, "such a sample changes theta or the factor")
    require_near(estimator.state["rejected"], len(rows), 0, "the counter rejected")


def hold(bench: FixedBench) -> None:
    """Excitation, and then a rest in which the sensors go on being noisy."""
    estimator, memory, is_constant = bench.fresh(), bench.settings.memory, np.array(bench.model.is_constant)
    excited, resting = int(4 * min(memory, 250)) + 10 * bench.model.n, int(30 * min(memory, 500))
    phi = np.concatenate([bench.regressors(excited), np.zeros((resting, bench.model.rows, bench.model.n))])
    phi[excited:, :, is_constant] = bench.plant.sizes[is_constant]
    measured = phi + 0.003 * bench.regressors(len(phi)) * ~is_constant
    theta = estimator.replay(update_calls(bench.spec, measured, bench.outputs(phi))).theta[:, ~is_constant]
    kept, truth = theta[excited - 1], bench.truth[0, ~is_constant]
    is_learned = np.abs(kept - truth) < KEPT / 2 * np.abs(truth)
    if not is_learned.any():
        raise Untestable("the built-in plant is not learned well enough before its rest")
    require_near(
        theta[-1],
        kept,
        np.where(is_learned, KEPT * np.abs(kept), np.inf),
        "after a rest with noisy sensors, a parameter",
    )


OPERATIONS = {
    check.__name__: check
    for check in (init, update, step, gap, operations.theta, predict, set_theta, save, operations.restore)
}
