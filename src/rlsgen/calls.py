"""Batches of calls and what they gave: shared by the host runners, parity and HIL."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from rlsgen.errors import BadInput
from rlsgen.fixed_point import to_counts
from rlsgen.interface import Kind, Status, Value, interface_of
from rlsgen.spec import Spec

Array = NDArray[Any]
Columns = Mapping[str, ArrayLike]
"""One value per sample for each signal, by the signal's name."""


def dtype_of(spec: Spec, kind: Kind) -> np.dtype[Any]:
    return np.dtype({"real": spec.real.dtype, "u32": "uint32", "u8": "uint8"}[kind])


def record_dtype(spec: Spec, values: Sequence[Value], align: bool = False) -> np.dtype[Any]:
    return np.dtype([(value.name, dtype_of(spec, value.kind), value.shape) for value in values], align=align)


def state_dtype(spec: Spec) -> np.dtype[Any]:
    """The state as the host's C compiler lays it out."""
    return record_dtype(spec, interface_of(spec).state, align=True)


@dataclass(frozen=True)
class Calls:
    """`count` calls of one operation. Each argument has one entry per call along its first axis."""

    operation: str
    count: int = 1
    arguments: Mapping[str, Array] = field(default_factory=dict)

    def __len__(self) -> int:
        return self.count

    def __getitem__(self, span: slice) -> "Calls":
        count = len(range(*span.indices(self.count)))
        return Calls(self.operation, count, {name: values[span] for name, values in self.arguments.items()})

    def chunks(self, size: int) -> Iterator["Calls"]:
        return (self[start : start + size] for start in range(0, self.count, size))


@dataclass(frozen=True)
class Scenario:
    """Calls that start from a fresh state."""

    name: str
    batches: tuple[Calls, ...]

    def __len__(self) -> int:
        return sum(map(len, self.batches))


@dataclass(frozen=True)
class Trace:
    """One entry per call. `kept` holds what was asked for of "theta", "covariance" and "state", after each call."""

    returned: Array
    """Zeros where the operation returns nothing."""
    outputs: Mapping[str, Array]
    kept: Mapping[str, Array]

    @property
    def status(self) -> Array:
        return self.returned

    @property
    def holding(self) -> Array:
        """Whether each sample left some parameter in place, for want of excitation."""
        return np.asarray(self.returned & np.uint32(Status.HOLDING) != 0)

    @property
    def theta(self) -> Array:
        return self.kept["theta"]

    @property
    def covariance(self) -> Array:
        return self.kept["covariance"]

    @property
    def state(self) -> Array:
        return self.kept["state"]


def calls_of(spec: Spec, operation: str, /, **arguments: ArrayLike) -> Calls:
    """Check the arguments' shapes. Conversion to the spec's precision is left to whoever runs them, chunk by chunk."""
    expected = interface_of(spec).operation(operation).inputs
    if set(arguments) != {argument.name for argument in expected}:
        names = ", ".join(argument.name for argument in expected) or "no arguments"
        raise BadInput(f"{operation} takes {names}, not {', '.join(arguments) or 'none'}")
    arrays = {name: _numbers(name, values) for name, values in arguments.items()}
    count = len(next(iter(arrays.values()))) if arrays else 1
    for argument in expected:
        given, wanted = arrays[argument.name].shape, (count, *argument.shape)
        if given[0] != count or [size for size in given[1:] if size != 1] != [size for size in wanted[1:] if size != 1]:
            raise BadInput(f"{operation}: {argument.name} has shape {given}, but {count} calls need {wanted}")
        values = arrays[argument.name] = arrays[argument.name].reshape(wanted)
        if argument.kind != "real":
            most = np.iinfo(dtype_of(spec, argument.kind)).max
            if not np.all((values >= 0) & (values <= np.uint32(most)) & (values == np.floor(values))):
                raise BadInput(f"{operation}: {argument.name} must hold whole numbers from 0 to {most:,}")
    return Calls(operation, count, arrays)


def update_calls(spec: Spec, phi: Array, y: Array, weight: Array | None = None, rows: Array | None = None) -> Calls:
    """`weight` and `rows` count only where the model takes them. They default to 1 and to every row."""
    given = {"phi": phi, "y": y, "weight": weight, "rows": rows}
    defaults = {"weight": 1.0, "rows": spec.regression.rows}
    names = (argument.name for argument in interface_of(spec).operation("update").inputs)
    values = {name: np.full(len(phi), defaults[name]) if (value := given[name]) is None else value for name in names}
    return calls_of(spec, "update", **values)


def converted(spec: Spec, calls: Calls) -> list[Array]:
    """The arguments in the operation's order, contiguous and of the types that C takes."""
    with np.errstate(over="ignore", invalid="ignore"):
        return [
            to_counts(calls.arguments[argument.name], argument.steps)
            if argument.steps
            else np.ascontiguousarray(calls.arguments[argument.name], dtype_of(spec, argument.kind))
            for argument in interface_of(spec).operation(calls.operation).inputs
        ]


def step_calls(spec: Spec, columns: Columns) -> Calls:
    return calls_of(spec, "step", signals=signal_table(spec, columns, spec.real.value_dtype))


def signal_table(spec: Spec, columns: Columns, dtype: DTypeLike) -> Array:
    """[samples, signals], in the model's order."""
    if missing := [name for name in spec.regression.signals if name not in columns]:
        raise BadInput(f"the model needs the signals {', '.join(spec.regression.signals)}; {missing[0]!r} is missing")
    with np.errstate(over="ignore"):
        signals = [_numbers(name, columns[name]).astype(dtype, copy=False) for name in spec.regression.signals]
    if len({values.shape for values in signals}) != 1 or signals[0].ndim != 1:
        raise BadInput("each signal must be one column, and all of the same length")
    return np.stack(signals, axis=1)


def _numbers(name: str, values: ArrayLike) -> Array:
    try:
        array = np.asarray(values)
    except ValueError:
        raise BadInput(f"{name} has rows of different lengths") from None
    if array.dtype.kind not in "biuf" or not array.ndim:
        raise BadInput(f"{name} must hold real numbers, one entry per sample")
    return np.where(np.ma.getmask(values), np.nan, array) if np.ma.is_masked(values) else array
