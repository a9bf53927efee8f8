"""Which parameters the estimator held, sample by sample."""

import numpy as np

from rlsgen.analysis.rows import spans
from rlsgen.calls import Array, Calls, Trace, state_dtype
from rlsgen.runner import Runner
from rlsgen.spec.fixed.hold import UNRESOLVED


def replay_with_held(estimator: Runner, calls: Calls) -> tuple[Trace, Array]:
    """The trace of theta and its background, and [samples, n]: the parameters that each sample left in place."""
    spec = estimator.spec
    words = np.zeros((len(calls) + 1, spec.regression.n), np.uint8)
    if not spec.bounds.hold:
        return estimator.replay(calls), words[1:] != 0
    words[0], statuses, estimates, backgrounds = estimator.state["held"], [], [], []
    for span in spans(0, len(calls), state_dtype(spec).itemsize // 8):
        piece = estimator.replay(calls[span], keep=("theta", "state"))
        words[1:][span] = piece.state["held"].reshape(len(piece.status), -1)
        statuses.append(piece.status)
        estimates.append(piece.theta)
        if not spec.is_fixed:
            backgrounds.append(piece.state["background_theta"].reshape(len(piece.status), -1) * piece.holding[:, None])
    kept = {"theta": np.concatenate(estimates), "background": np.concatenate(backgrounds or estimates)}
    trace, before, after = Trace(np.concatenate(statuses), {}, kept), words[:-1], words[1:]
    if spec.is_fixed:
        return trace, before & ~np.uint8(UNRESOLVED) | after & UNRESOLVED != 0
    # The state speaks of the next sample, but the last release takes effect at once.
    return trace, (before != 0) & after.any(axis=1, keepdims=True) if words.any() else after != 0
