"""The Python interface that the compiled estimator and the NumPy reference have in common."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from functools import partial
from os import PathLike
from threading import RLock
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from rlsgen.calls import Array, Calls, Columns, Trace, calls_of, converted, dtype_of, state_dtype, step_calls
from rlsgen.declarations import ValueFlag
from rlsgen.errors import BadInput
from rlsgen.fixed_point import covariance_of, from_counts
from rlsgen.interface import Operation, Status, interface_of, theta_shape
from rlsgen.spec import Spec

Keep = Collection[str] | Literal["last"]
CHUNK = 1 << 14
"""Calls converted at a time: this bounds the extra memory, and keeps it in the cache."""


@dataclass(frozen=True)
class DerivedValue:
    value: float
    standard_error: float
    flags: ValueFlag
    unit: str


def _as_batch(value: Any) -> ArrayLike:
    """A list would drop an array's mask."""
    return value[None] if isinstance(value, np.ndarray) else [value]


class Runner(ABC):
    """Each operation of the generated C is a method of the same name, without the state argument.

    Threads take turns, a whole call at a time. A copy or a pickle is an estimator of its own, with the same state.
    """

    def __init__(self, spec: Spec | str | PathLike[str]) -> None:
        self.spec = spec = Spec.of(spec)
        self.interface = interface_of(spec)
        self._state = np.zeros(1, state_dtype(spec))
        self._lock = RLock()

    def __reduce__(self) -> tuple[Any, ...]:
        with self._lock:
            return type(self), (self.spec,), self._state.copy()

    def __setstate__(self, state: Array) -> None:
        if state.dtype != self._state.dtype:
            raise BadInput("this estimator was pickled by another version of rlsgen; use save and restore instead")
        self._state[:] = state

    @abstractmethod
    def _drive(self, operation: Operation, inputs: list[Array], trace: Trace) -> None:
        """Make one call per entry of the inputs, and fill in the trace."""

    def replay(self, calls: Calls, keep: Collection[str] = ("theta",)) -> Trace:
        """Make the calls in order. `keep` names what to record after each: "theta", "covariance", "state"."""
        spec, operation, count = self.spec, self.interface.operation(calls.operation), len(calls)
        n = spec.regression.n
        if spec.is_fixed and "covariance" in keep:
            trace = self.replay(calls, {*keep, "state"} - {"covariance"})
            return replace(trace, kept={**trace.kept, "covariance": covariance_of(spec, trace.state)})
        layouts = {"theta": (spec.real.dtype, theta_shape(spec)), "state": (self._state.dtype, ())}
        if spec.settings.has_covariance:
            layouts["covariance"] = (spec.precision, (n, n))
        if not set(keep) <= set(layouts):
            raise BadInput(f"keep must be a list of some of {', '.join(layouts)}, not {keep!r}")
        trace = Trace(
            np.zeros(count, dtype_of(spec, operation.returns or "u32")),
            {out.name: np.empty((count, *out.shape), dtype_of(spec, out.kind)) for out in operation.outputs},
            {name: np.empty((count, *layouts[name][1]), layouts[name][0]) for name in keep},
        )
        with self._lock:
            for start in range(0, count, CHUNK):
                span = slice(start, start + CHUNK)
                outputs, kept = (
                    {key: all_[span] for key, all_ in part.items()} for part in (trace.outputs, trace.kept)
                )
                self._drive(operation, converted(spec, calls[span]), Trace(trace.returned[span], outputs, kept))
        return self._in_units(operation, trace) if spec.is_fixed else trace

    def _in_units(self, operation: Operation, trace: Trace) -> Trace:
        def scaled(counts: Array, steps: Sequence[float]) -> Array:
            return from_counts(counts, steps) if steps else counts

        steps = {"theta": self.spec.formats.parameter_steps, "state": ()}
        return Trace(
            scaled(trace.returned, operation.returned_steps),
            {out.name: scaled(trace.outputs[out.name], out.steps) for out in operation.outputs},
            {name: scaled(values, steps[name]) for name, values in trace.kept.items()},
        )

    def call(self, name: str, /, *arguments: ArrayLike) -> Any:
        """Make one call, and give its output array or return value."""
        operation = self.interface.operation(name)
        names = [argument.name for argument in operation.inputs]
        if len(arguments) != len(names):
            raise BadInput(f"{name} takes {', '.join(names) or 'no arguments'}, not {len(arguments)} arguments")
        # A block of an earlier version is shorter.
        values = [
            np.frombuffer(value.ljust(argument.count, b"\0"), np.uint8) if isinstance(value, bytes) else value
            for value, argument in zip(arguments, operation.inputs, strict=True)
        ]
        batch = {name: _as_batch(value) for name, value in zip(names, values, strict=True)}
        trace = self.replay(calls_of(self.spec, name, **batch), keep=())
        if len(operation.outputs) > 1:
            return {name: output[0] for name, output in trace.outputs.items()}
        if operation.outputs:
            output = trace.outputs[operation.outputs[0].name][0]
            return output.tobytes() if output.dtype == np.uint8 else output
        if operation.returns_status:
            return Status(int(trace.returned[0]))
        return trace.returned[0].item() if operation.returns else None

    def __getattr__(self, name: str) -> Callable[..., Any]:
        if name.startswith("_") or name == "interface":
            raise AttributeError(name)
        try:
            return partial(self.call, self.interface.operation(name).name)
        except BadInput as error:
            raise AttributeError(str(error)) from None

    def update(self, phi: ArrayLike, y: ArrayLike, *weight_or_rows: float) -> Status:
        return Status(self.call("update", phi, y, *weight_or_rows))

    def derived(self) -> dict[str, DerivedValue]:
        """Each value of the spec's [derived], by name."""
        outputs = self.replay(calls_of(self.spec, "derived"), keep=()).outputs
        columns = (outputs[name][0].tolist() for name in ("value", "standard_error", "flags"))
        return {
            quantity.name: DerivedValue(value, standard_error, ValueFlag(flags), quantity.unit)
            for quantity, value, standard_error, flags in zip(self.spec.derived_values, *columns, strict=True)
        }

    def step(self, /, **signals: float) -> Status:
        return self._with_signals("step", signals)

    def acquire(self, /, **signals: float) -> Status:
        return self._with_signals("acquire", signals)

    def _with_signals(self, operation: str, signals: dict[str, float]) -> Status:
        calls = step_calls(self.spec, {name: [value] for name, value in signals.items()})
        return Status(int(self.replay(replace(calls, operation=operation), keep=()).status[0]))

    def run(self, phi: ArrayLike, y: ArrayLike, *, keep: Keep = ("theta",), **more: ArrayLike) -> Trace:
        """`update` on whole arrays; `more` is `weight` or `rows` where the model has them.

        With keep="last" the trace has one entry, the last estimate and every flag that was raised, and the memory
        used does not grow with the samples.
        """
        return self._run(calls_of(self.spec, "update", phi=phi, y=y, **more), keep)

    def run_signals(self, columns: Columns, *, keep: Keep = ("theta",)) -> Trace:
        """`step` on whole columns."""
        return self._run(step_calls(self.spec, columns), keep)

    def _run(self, calls: Calls, keep: Keep) -> Trace:
        if keep != "last":
            return self.replay(calls, keep)
        flags = np.zeros(1, np.uint32)
        with self._lock:
            for chunk in calls.chunks(CHUNK):
                flags |= np.bitwise_or.reduce(self.replay(chunk, keep=()).status)
            return Trace(flags, {}, {"theta": self.theta[None]})

    @property
    def theta(self) -> Array:
        with self._lock:
            theta = np.array(self._state["theta"][0])
        return from_counts(theta, self.spec.formats.parameter_steps) if self.spec.is_fixed else theta

    @property
    def held(self) -> Array:
        """[n]: whether the next sample will leave each parameter in place. All False without the hold."""
        n = self.spec.regression.n
        return np.reshape(self.state["held"] != 0, n) if self.spec.bounds.hold else np.zeros(n, bool)

    @property
    def covariance(self) -> Array:
        if self.spec.is_fixed:
            return np.asarray(covariance_of(self.spec, np.array([self.state]))[0])
        return np.asarray(self.call("covariance"))

    @property
    def state(self) -> np.void:
        """A copy of the C struct, indexed by field name."""
        with self._lock:
            record: np.void = self._state.copy()[0]
        return record
