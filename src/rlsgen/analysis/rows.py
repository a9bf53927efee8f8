"""The regression rows behind a log or a run of calls, from one sequential pass of the front end."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from rlsgen.calls import Array, Calls, Columns, Scenario, calls_of, converted, signal_table, step_calls
from rlsgen.estimator import Estimator
from rlsgen.fixed_point import from_counts
from rlsgen.interface import NOT_APPLIED, Status, interface_of
from rlsgen.reference.front_end import FrontEnd, Rows
from rlsgen.spec import Spec

PIECE_VALUES = 1 << 17
"""Numbers handled at a time: this bounds the extra memory, and keeps it in the cache."""
LARGEST = 1e70
"""The input check lets no value this large through, and sums of fourth powers of smaller ones stay in range."""


def log_front_end(spec: Spec) -> FrontEnd:
    """For fits that handle missing values themselves: a NaN spoils only the rows that use it."""
    return FrontEnd(spec, float, check_inputs=False)


def log_rows(spec: Spec, columns: Columns, front_end: FrontEnd | None = None) -> Rows:
    """The rows of a whole log, or of the piece that follows what `front_end` has taken."""
    return (front_end or log_front_end(spec)).rows(signal_table(spec, columns, float))


def sample_calls(spec: Spec, columns: Columns) -> Calls:
    """The per-sample operation on a log's signals."""
    if interface_of(spec).per_sample == "step":
        return step_calls(spec, columns)
    rows = FrontEnd(spec, spec.precision, check_inputs=False).rows(signal_table(spec, columns, spec.precision))
    weight = {"weight": rows.weight} if spec.regression.weight else {}
    return calls_of(spec, "update", phi=rows.phi, y=rows.y, **weight)


def log_scenario(spec: Spec, name: str, columns: Columns) -> Scenario:
    """Its calls keep the log's own digits. Whoever runs them rounds them."""
    return Scenario(name, (sample_calls(spec if spec.is_fixed else spec.replace(precision="float64"), columns),))


def is_out_of_range(spec: Spec, steps: Calls) -> Array:
    """[samples, signals]: what a fixed32 estimator rejects."""
    [counts] = converted(spec, steps)
    low, high = np.array([(signal.low, signal.high) for signal in spec.formats.signals.values()]).T
    return np.asarray((counts < low) | (counts > high))


def is_applied(status: Array) -> Array:
    return np.asarray(status & np.uint32(NOT_APPLIED) == 0)


def spans(start: int, stop: int, values_per_sample: int) -> Iterator[slice]:
    length = max(PIECE_VALUES // values_per_sample, 16)
    return (slice(first, min(first + length, stop)) for first in range(start, stop, length))


def row_values(spec: Spec) -> int:
    """How many numbers one sample's rows hold."""
    return spec.regression.rows * (spec.regression.n + spec.regression.m)


class RowReader:
    """Follows an estimator from a fresh state. The front end has memory, so give it every call once, in order."""

    def __init__(self, spec: Spec, is_rounded: bool = True) -> None:
        """By default the arguments are rounded as the estimator receives them. Expressions are always in float64."""
        self._spec, self._is_rounded = spec, is_rounded
        self._front_end = self._fresh_front_end()

    def read(self, calls: Calls) -> Array:
        """[samples, rows, n + m] of `step` or `update` calls: regressors, then outputs, times the weight's root."""
        model, arguments = self._spec.regression, self._arguments(calls)
        if calls.operation == "step":
            return self._front_end.rows(*arguments).weighted()
        phi, y, *more = arguments
        phi, y = phi.reshape(-1, model.rows, model.n), y.reshape(-1, model.rows, model.m)
        weight = more[0] if model.weight else np.ones(len(y))
        if model.has_variable_rows:
            is_present = (np.arange(model.rows) < more[-1][:, None])[..., None]
            phi, y = np.where(is_present, phi, 0), np.where(is_present, y, 0)
        return Rows(phi, y, weight, np.zeros(len(y), np.uint32)).weighted()

    def skip(self, calls: Calls) -> None:
        """Follow calls of any operation whose rows are not wanted."""
        if calls.operation == "step":
            self._front_end.rows(*self._arguments(calls))
        elif calls.operation == "gap":
            self._front_end.gap()
        elif calls.operation in ("init", "restore"):
            self._front_end = self._fresh_front_end()

    def _fresh_front_end(self) -> FrontEnd:
        return FrontEnd(self._spec, float, self._spec.guard.check_inputs)

    def _arguments(self, calls: Calls) -> list[Array]:
        spec, inputs = self._spec, interface_of(self._spec).operation(calls.operation).inputs
        if not self._is_rounded:
            return [calls.arguments[value.name] for value in inputs]
        if not spec.is_fixed:
            return converted(spec, calls)
        values = [from_counts(counts, each.steps) for counts, each in zip(converted(spec, calls), inputs, strict=True)]
        if calls.operation == "step":
            values[0][is_out_of_range(spec, calls)] = np.nan
        return values


class _MethodReader(RowReader):
    """A consistent method builds its rows from the estimate, so only the estimator itself can tell them."""

    def __init__(self, spec: Spec) -> None:
        super().__init__(spec)
        self._estimator = Estimator(spec)

    def read(self, calls: Calls) -> Array:
        if calls.operation != "step":
            self.skip(calls)
            return super().read(calls)
        rows = np.empty((len(calls), 1, row_values(self._spec)))
        for span in spans(0, len(calls), self._estimator.state.nbytes // 8):
            trace = self._estimator.replay(calls[span], keep=("state",))
            has_none = trace.status & np.uint32(Status.REJECTED | Status.WARMING_UP | Status.DECIMATED) != 0
            rows[span, 0] = np.where(has_none[:, None], np.nan, trace.state["row"])
        return rows

    def skip(self, calls: Calls) -> None:
        self._estimator.replay(calls, keep=())


def update_reader(spec: Spec) -> RowReader:
    """Of the rows that `update` takes. Only in plain least squares are they the measured ones."""
    return RowReader(spec) if spec.estimator.method == "least_squares" else _MethodReader(spec)


def largest_magnitudes(rows: Array) -> Array:
    """[samples], NaN where a value is. Transposed, because NumPy is slow to reduce along a short axis."""
    return np.asarray(np.abs(rows.reshape(len(rows), -1).T, order="C").max(axis=0))


class RowScan(NamedTuple):
    sizes: Array
    """The largest magnitude in each sample's rows; NaN if a value is missing, or the sample yields no rows."""
    output_variation: Array
    """[m]: each output's standard deviation over its root mean square; near 0 under a large offset."""


def scan_rows(spec: Spec, calls: Calls, applied: Array) -> RowScan:
    """The variation is that of the applied samples, and means nothing if there are none or one is not finite."""
    n, m, reader, sizes = spec.regression.n, spec.regression.m, RowReader(spec), np.empty(len(calls))
    count, origin, total, squares = 0, np.zeros(m), np.zeros(m), np.zeros(m)
    with np.errstate(all="ignore"):
        for span in spans(0, len(calls), row_values(spec)):
            rows = reader.read(calls[span])
            sizes[span] = largest_magnitudes(rows)
            outputs = rows[..., n:][applied[span]].reshape(-1, m)
            if len(outputs) and not count:
                origin = outputs[0]  # Sums about the first output lose no digits to an offset.
            outputs = outputs - origin
            count, total, squares = count + len(outputs), total + outputs.sum(0), squares + np.square(outputs).sum(0)
        variance = np.maximum(squares / count - (total / count) ** 2, 0)
        mean_square = variance + (origin + total / count) ** 2
        return RowScan(sizes, np.sqrt(np.divide(variance, mean_square, out=np.zeros(m), where=mean_square > 0)))
