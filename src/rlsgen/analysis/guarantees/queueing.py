"""`acquire` and `process`: however late the task is, they equal `step` without a queue, until that is full."""

import numpy as np

from rlsgen.analysis.guarantees.bench import Bench, Untestable, learned, require, state_bits
from rlsgen.analysis.guarantees.stepping import RANGES
from rlsgen.calls import Array, Calls, calls_of
from rlsgen.estimator import Estimator
from rlsgen.interface import Status

LAPS = 5
"""Of the ring buffer."""


def process(bench: Bench) -> None:
    """The task lets the queue fill, and then takes a varying number of entries."""
    split, whole = bench.fresh(), Estimator(bench.spec.replace(control={"queue": None}))
    length, signals = bench.spec.control.queue or 0, _signals(bench)
    waiting: list[tuple[int, bytes]] = []
    for sample in signals:
        expected, status = whole.call("step", sample), split.call("acquire", sample)
        require(not status & Status.OVERRUN, f"acquire drops an entry while only {len(waiting)} are waiting")
        if status & Status.QUEUED:
            waiting.append((expected, learned(whole)))
        else:
            require(status == expected, f"acquire returns {status.name} where step returns {expected.name}")
        for _ in range(bench.random.integers(length) + 1 if len(waiting) == length else 0):
            require((split.process(), learned(split)) == waiting.pop(0), "its update is not that of step")
    split.replay(Calls("process", len(waiting)), keep=())
    before = state_bits(split)
    require(split.process() == Status.EMPTY and state_bits(split) == before, "it takes an entry from an empty queue")


def acquire(bench: Bench) -> None:
    """The task never runs."""
    estimator, length = bench.trained(), bench.spec.control.queue or 0
    before = learned(estimator)
    status = estimator.replay(calls_of(bench.spec, "acquire", signals=_signals(bench)), keep=()).status
    queued, lost = (np.count_nonzero(status & np.uint32(flag)) for flag in (Status.QUEUED, Status.OVERRUN))
    require(learned(estimator) == before, "it changes theta or P")
    require(queued == length and lost, f"it puts {queued} entries in a queue of {length}, and drops {lost}")
    require(estimator.state["overruns"] == lost, f"overruns is {estimator.state['overruns']} after {lost} losses")


def _signals(bench: Bench) -> Array:
    spec, model = bench.spec, bench.model
    count = model.warm_up + LAPS * (spec.control.queue or 0) * spec.model.decimate
    for low, high in RANGES:
        signals = max(1, 2 * bench.gate.max()) * bench.random.uniform(low, high, (count, len(model.signals)))
        status = bench.fresh().replay(calls_of(spec, "step", signals=signals), keep=()).status
        if not np.any(status & np.uint32(Status.REJECTED)):
            return np.asarray(signals)
    raise Untestable("no built-in signals stay in the domain of the model's expressions")
