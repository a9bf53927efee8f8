"""The NumPy reference behind the interface of every runner."""

from collections.abc import Iterable
from itertools import repeat
from os import PathLike
from typing import Any

import numpy as np

from rlsgen.calls import Array, Trace
from rlsgen.interface import Operation
from rlsgen.reference.engine import Engine
from rlsgen.reference.fixed.engine import FixedEngine
from rlsgen.runner import Runner
from rlsgen.spec import Spec


class Reference(Runner):
    """The same interface and the same bits as `Estimator`, with no compiler involved."""

    def __init__(self, spec: Spec | str | PathLike[str]) -> None:
        super().__init__(spec)
        self._engine = (FixedEngine if self.spec.is_fixed else Engine)(self.spec, self._state)
        self._engine.call_init()

    def _drive(self, operation: Operation, inputs: list[Array], trace: Trace) -> None:
        engine = self._engine
        perform = engine.operations[operation.name]
        calls: Iterable[Any] = zip(*inputs, strict=True) if inputs else repeat(())
        if any(argument.is_signals for argument in operation.inputs):
            calls = engine.front_end.each_sample(*inputs)
        results = next(iter(trace.outputs.values()), trace.returned)
        thetas, covariances, states = (trace.kept.get(name) for name in ("theta", "covariance", "state"))
        state_bytes = self._state.view(np.uint8)
        kept_bytes = None if states is None else states.view(np.uint8).reshape(len(states), -1)
        with np.errstate(all="ignore"):
            for k, arguments in zip(range(len(results)), calls, strict=False):
                result = perform(*arguments)
                if len(trace.outputs) > 1:
                    for array, each in zip((*trace.outputs.values(), trace.returned), result, strict=True):
                        array[k] = each
                elif result is not None:
                    results[k] = result
                if thetas is not None:
                    thetas[k] = engine.s.theta
                if covariances is not None:
                    covariances[k] = engine.operations["covariance"]()
                if kept_bytes is not None:
                    kept_bytes[k] = state_bytes
