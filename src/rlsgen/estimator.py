"""The generated C, compiled for the host and called through cffi."""

import struct
from functools import lru_cache
from os import PathLike
from typing import Any

import cffi
import numpy as np
from numpy.typing import ArrayLike

from rlsgen.calls import Array, Trace
from rlsgen.codegen.render import render, render_template
from rlsgen.codegen.toolchain import host_library
from rlsgen.errors import BuildFailed
from rlsgen.interface import Operation, Status, interface_of
from rlsgen.runner import Runner
from rlsgen.spec import Spec

_STATUSES = [Status(bits) for bits in range(Status.QUEUED)]
"""All that `update` and `step` can return."""


HOST_MAIN = "rlsgen-host.c"


def host_sources(spec: Spec) -> dict[str, str]:
    return {**render(spec).files, HOST_MAIN: render_template("host.c.j2", spec)}


@lru_cache(maxsize=32)
def _load(spec: Spec) -> tuple[Any, Any]:
    ffi = cffi.FFI()
    drivers = (f"void rlsgen_drive_{op.name}(void *, size_t, size_t, void **);" for op in interface_of(spec).operations)
    singles = "uint32_t rlsgen_update(void *, char *, double); uint32_t rlsgen_step(void *, char *);"
    ffi.cdef(f"size_t rlsgen_state_size(void); {singles} {' '.join(drivers)}")
    path = host_library(host_sources(spec), HOST_MAIN)
    try:
        return ffi, ffi.dlopen(str(path))
    except OSError as error:
        raise BuildFailed(f"cannot load {path}; set RLSGEN_CACHE to a folder that allows programs ({error})") from None


class Estimator(Runner):
    """The code that goes into the firmware, running on this machine."""

    def __init__(self, spec: Spec | str | PathLike[str]) -> None:
        super().__init__(spec)
        spec = self.spec
        self._ffi, self._library = _load(spec)
        if self._library.rlsgen_state_size() != self._state.itemsize:
            raise BuildFailed("the compiler lays the state out differently from NumPy on this machine")
        self._pointer = self._ffi.from_buffer(self._state)
        _, y, *more = self.interface.operation("update").arguments
        self._row_shape = None if more or y.shape else (spec.regression.n,)
        self._update_one = self._library.rlsgen_update if self._row_shape else None
        self._signals = spec.regression.signals
        self._pack_signals, self._step_one = struct.Struct(f"{len(self._signals)}d").pack, self._library.rlsgen_step
        self.init()

    def _drive(self, operation: Operation, inputs: list[Array], trace: Trace) -> None:
        self._call(operation, self._state, [*inputs, *trace.outputs.values()], 0, trace)

    def _call(self, operation: Operation, state: Array, arguments: list[Array], gap: int, trace: Trace) -> None:
        """`gap` elements lie between the entries of each argument."""
        kept = (trace.kept.get(name) for name in ("theta", "covariance", "state"))
        arrays = [state, *arguments, trace.returned, *kept]
        first, *others = (self._ffi.NULL if array is None else self._ffi.from_buffer(array) for array in arrays)
        getattr(self._library, f"rlsgen_drive_{operation.name}")(first, len(trace.returned), gap, others)

    def update(self, phi: ArrayLike, y: ArrayLike, *weight_or_rows: float) -> Status:
        try:
            row = np.asanyarray(phi)
            if (
                type(row) is np.ndarray
                and row.shape == self._row_shape
                and row.dtype.kind in "fiu"
                and not weight_or_rows
            ):
                doubles = row.astype(np.float64, copy=False).tobytes()
                with self._lock:
                    return _STATUSES[self._update_one(self._pointer, doubles, y)]  # type: ignore[misc]
        except (TypeError, ValueError, OverflowError):
            pass  # The general path takes other shapes, or says what is wrong.
        return super().update(phi, y, *weight_or_rows)

    def step(self, /, **signals: float) -> Status:
        try:
            doubles = self._pack_signals(*map(signals.__getitem__, self._signals))
        except (KeyError, struct.error, OverflowError):
            return super().step(**signals)  # It says what is wrong.
        with self._lock:
            return _STATUSES[self._step_one(self._pointer, doubles)]  # type: ignore[no-any-return]
