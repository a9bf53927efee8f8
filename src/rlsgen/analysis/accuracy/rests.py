"""What becomes of the parameters at rest. Least squares loses them too, so agreeing with it is not enough."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from rlsgen.analysis.accuracy.checkpoints import Checkpoint
from rlsgen.analysis.least_squares.held import replay_with_held
from rlsgen.analysis.masks import stretches
from rlsgen.analysis.rows import is_applied
from rlsgen.calls import Array, Calls, Trace
from rlsgen.estimator import Estimator
from rlsgen.interface import Status
from rlsgen.spec import Spec

HOLD_LIMIT = 3.0
"""What holding may add to the prediction error, in multiples of the noise. Sensor noise alone adds at most 1."""
LONGEST_RELEASE = 1000
"""Samples that a wrong value may stay held, where the memory is longer than that."""
SHORTEST_REST = 20
"""Samples. With a shorter memory, a few small regressors in a row would pass for a rest."""
ONSET = 2
"""Memories of a rest that pass, at least, before the hold sets in."""
KNOWN = 0.2
ERASED = 0.5
"""Shares of a parameter: how little it varied before a rest, and how far it went during it."""


@dataclass(frozen=True)
class Move:
    parameter: int
    row: int
    """Counted from 1."""
    before: float
    after: float


@dataclass(frozen=True)
class HoldError:
    size: float
    """In multiples of the noise."""
    first: Checkpoint
    last: Checkpoint


def moved_while_held(spec: Spec, trace: Trace, held: Array) -> Move | None:
    """The first change of a held value, by as little as a bit. A limit or a restart may change one."""
    theta0 = Estimator(spec).theta.reshape(spec.regression.m, -1)
    theta = np.concatenate([theta0[None], trace.theta.reshape(-1, *theta0.shape)])
    is_bound = held & (trace.status & np.uint32(Status.LIMITED | Status.REPAIRED) == 0)[:, None]
    has_moved = (theta[1:] != theta[:-1]) & is_bound[:, None]
    if not has_moved.any():
        return None
    k, output, j = map(int, np.unravel_index(np.argmax(has_moved), has_moved.shape))
    return Move(j, k + 1, float(theta[k, output, j]), float(theta[k + 1, output, j]))


def lasting_hold_error(checkpoints: Sequence[Checkpoint]) -> HoldError | None:
    """The largest prediction error from held values that lasts for three checkpoints and two memories."""
    spec = checkpoints[0].fit.spec
    # A regressor's sensor noise is in the residual only while its parameter is not near 0, so before the rest.
    excited = [each.fit.noise for each in checkpoints if not each.held.any() and each.fit.can_tell_noise]
    usual = np.median(excited, axis=0) if excited else 0.0

    def size(at: Checkpoint) -> float:
        fit = at.fit
        level = fit.output_length / max(fit.statistics.memory, 1) ** 0.5
        # Held from start to end, with an output that is only noise: nothing says what the sensors' noise is.
        is_judged = bool(excited) | (level > HOLD_LIMIT * fit.noise)
        return float(np.max(is_judged * at.hold_error / np.maximum(fit.noise, usual)))

    shortest, found = 2 * min(spec.settings.memory, LONGEST_RELEASE) * spec.model.decimate, []
    for is_held, group in groupby(checkpoints, key=lambda each: bool(each.held.any())):
        run = list(group) if is_held else []
        sizes = [size(each) for each in run]
        for first, start in enumerate(run):
            later = (k for k in range(first + 2, len(run)) if run[k].row - start.row >= shortest)
            if last := next(later, None):
                found.append(HoldError(min(sizes[first : last + 1]), start, run[last]))
    return max(found, key=lambda error: error.size, default=None)


def _default(spec: Spec, memory: float) -> Spec:
    """The default estimator for the same model and method."""
    law = {"drift": spec.settings.drift} if spec.settings.drift else {"forgetting": 1 - 1 / memory}
    # In one step, because a state-space model is no valid spec without its law.
    defaults = dict.fromkeys(spec.as_dict().get("estimator", {}).keys() - {"method"})
    return spec.replace(estimator=defaults | law, guard=None, control=None, diagnostics=None)


def erased(spec: Spec, calls: Calls, trace: Trace) -> Move | None:
    """A parameter that the default estimator keeps through a rest of this log, and that this one knew and lost."""
    model, memory = spec.regression, max(spec.settings.memory, 2 * spec.regression.n, SHORTEST_REST)
    reference, held = replay_with_held(Estimator(_default(spec, memory)), calls)
    rows = np.flatnonzero(is_applied(reference.status))
    kept, own = (each.theta.reshape(-1, model.m, model.n)[rows] for each in (reference, trace))
    for start, stop in sorted({rest for column in held[rows].T for rest in stretches(column)}):
        if stop - start < min(memory, LONGEST_RELEASE):
            continue
        moving = int(max(start - ONSET * memory, 0))
        before, later = slice(int(max(moving - 10 * memory, 0)), moving + 1), slice((start + stop) // 2, stop)
        value, late = np.median(kept[later], axis=0), np.median(own[later], axis=0)
        spread = np.quantile(np.abs(own[before] - value), 0.9, axis=0)
        is_lost = (spread < KNOWN * np.abs(value)) & (np.abs(late - value) > ERASED * np.abs(value))
        if is_lost.any():
            output, j = np.argwhere(is_lost)[0]
            return Move(int(j), int(rows[start]) + 1, float(value[output, j]), float(late[output, j]))
    return None
