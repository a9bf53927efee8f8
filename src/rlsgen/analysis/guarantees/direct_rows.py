"""The rows that docs/front-end.md says `step` builds, by direct indexing of whole signals in float64.

NaN marks a value that does not exist yet, or that a break has spoiled.
"""

import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from rlsgen.analysis.masks import stretches
from rlsgen.calls import Array
from rlsgen.spec import Spec
from rlsgen.spec import expressions as tree
from rlsgen.spec.scope import model_numbers

FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv},
    **{"sign": np.sign, "min": np.minimum, "max": np.maximum, "sqrt": np.sqrt},
    **{"exp": np.exp, "ln": np.log, "sin": np.sin, "cos": np.cos, "tanh": np.tanh},
}
LARGEST_ANGLE = 1e4
LONGEST_RECOVERY = 20_000


def recovery_calls(spec: Spec) -> int:
    """That a check adds after a break, to see the updates resume. Of a longer wait it sees only the start."""
    return min(spec.regression.pipeline.recovery * spec.model.decimate, LONGEST_RECOVERY)


class DirectRows:
    """Raises FloatingPointError if the signals leave an expression's domain, or a value is too large to be a sample."""

    def __init__(self, spec: Spec, signals: Array, jitter: float = 0.0, names: Sequence[str] = ()) -> None:
        """Each result is moved at random by the share `jitter`, which shows what rounding can do to the rows.

        `names` are those of the columns, where they are not the model's signals.
        """
        self._spec, self._jitter, self._random = spec, jitter, np.random.default_rng(0)
        self._series: dict[str, Array] = dict(zip(names or spec.regression.signals, signals.T, strict=True))
        self._count = len(signals)
        self._is_present = ~np.isnan(signals).any(axis=1)
        self._largest = (spec.bounds.energy_max / max(spec.bounds.energy_weights)) ** 0.5 / 1e3

    @np.errstate(invalid="raise", over="raise", divide="raise", under="ignore")
    def define(self, name: str, node: tree.Node) -> Array:
        """The value at each call, which later expressions read by this name."""
        self._series[name] = self._value(node, 1)
        return self._series[name]

    @np.errstate(invalid="raise", over="raise", divide="raise", under="ignore")
    def table(self) -> Array:
        """[calls, equations, regressors, instruments and outputs], times the weight's root. NaN without an update."""
        model, factor = self._spec.regression, self._spec.model.decimate
        terms = [each.tree for row in model.equations for each in (*row.regressors, *row.instruments, *row.outputs)]
        rows = np.column_stack([self._value(term, factor) for term in terms])
        if model.weight:
            rows = rows * np.sqrt(self._value(model.weight.tree, 1))[:, None]
        if factor > 1:
            rows = self._averaged(rows, terms)
        is_due = self._is_present & ~np.isnan(rows).any(axis=1)
        rows[~is_due] = np.nan
        if self._spec.model.prefilter and is_due.any():
            rows[is_due] = self._rounded(self._prefiltered(rows[is_due]))
            for k in np.flatnonzero(~self._is_present):
                rows[k + np.flatnonzero(is_due[k:])[: model.pipeline.recovery]] = np.nan
        return rows.reshape(self._count, len(model.equations), -1)

    def _value(self, node: tree.Node, stride: int) -> Array:
        """At every call. A lag of one goes `stride` calls back."""
        match node:
            case tree.Constant(value):
                result = np.full(self._count, value)
            case tree.Signal(name, lag):
                is_held = stride > 1 and name in self._spec.regression.held_inputs
                lags = range(lag * stride - (stride - 1) * is_held, lag * stride + 1)
                return np.asarray(sum(_delayed(self._named(name), each) for each in lags) / len(lags))
            case tree.Negative(operand):
                result = -self._value(operand, stride)
            case tree.Absolute(operand):
                result = np.abs(self._value(operand, stride))
            case tree.Power(operand, exponent):
                result = self._value(operand, stride) ** exponent
            case tree.Binary(symbol, left, right):
                result = FUNCTIONS[symbol](self._value(left, stride), self._value(right, stride))
            case tree.Call(function, arguments):
                values = [self._value(each, stride) for each in arguments]
                if function in ("sin", "cos") and np.any(np.abs(values) > LARGEST_ANGLE):
                    raise FloatingPointError
                result = FUNCTIONS[function](*values)
            case tree.Block():
                result = self._block(node)
        return self._rounded(result)

    def _rounded(self, values: Array) -> Array:
        if np.any(np.abs(values) > self._largest):
            raise FloatingPointError
        return np.asarray(values * (1 + self._jitter * self._random.uniform(-1, 1, values.shape)))

    def _named(self, name: str) -> Array:
        if name not in self._series:
            text, numbers = self._spec.intermediates[name], model_numbers(self._spec, is_full_rate=True)
            values = self._value(tree.parse(text, name, numbers).tree, 1)
            self._series[name] = np.where(self._is_present, values, np.nan)
        return self._series[name]

    def _block(self, block: tree.Block) -> Array:
        """It starts at rest at its first input, and keeps its state over a break."""
        values, period = self._rounded(self._value(block.operand, 1)), self._spec.sample_time or 0.0
        is_fed, poles = ~np.isnan(values), _poles(block.hertz * period, block.order)
        if is_fed.any():
            first = values[is_fed][0]
            response = _butterworth(values[is_fed] - first, poles, block.function == "highpass")
            if block.function == "derivative":
                response = np.diff(self._rounded(response), prepend=0) / period
            values[is_fed] = response + first * (block.function == "lowpass")
        time_constants = np.sum(1 / (1 - np.abs(poles[: (block.order + 1) // 2])))
        settling = 0 if block.function == "highpass" else min(math.ceil(5 * time_constants), 1000)
        return np.where(np.isnan(_delayed(values, settling)), np.nan, values)

    def _averaged(self, rows: Array, terms: list[tree.Node]) -> Array:
        """Intervals start when every term has a value, and the first ones only fill the lags."""
        factor, means = self._spec.model.decimate, np.full_like(rows, np.nan)
        reads = {node for term in terms for node in tree.walk(term) if isinstance(node, tree.Signal | tree.Block)}
        deepest = max(node.lag if isinstance(node, tree.Signal) else 0 for node in reads)
        present = [self._named(node.name) if isinstance(node, tree.Signal) else self._block(node) for node in reads]
        for start, stop in stretches(~np.isnan(np.sum(present, axis=0))):
            for end in range(start + (deepest + 1) * factor, stop + 1, factor):
                means[end - 1] = rows[end - factor : end].mean(axis=0)
        return means

    def _prefiltered(self, rows: Array) -> Array:
        from scipy.signal import lfilter

        table, rows = self._spec.model.prefilter, self._rounded(rows)
        assert table
        if table.a or table.b:
            a = table.a or [1.0]
            return np.asarray(lfilter(np.trim_zeros(np.array(table.b or [math.fsum(a)]), "f"), a, rows, axis=0))
        for hertz, is_highpass in ((table.highpass, True), (table.lowpass, False)):
            if hertz:
                rows = _butterworth(rows, _poles(hertz * (self._spec.update_time or 0), table.order or 1), is_highpass)
        return rows


def _delayed(values: Array, lag: int) -> Array:
    """NaN unless all the values since then exist."""
    delayed = np.full(len(values), np.nan)
    for start, stop in stretches(~np.isnan(values)):
        if stop - start > lag:
            delayed[start + lag : stop] = values[start : stop - lag]
    return delayed


def _poles(cycles_per_sample: float, order: int) -> Array:
    """Butterworth's, at exp(sT). Those of the upper half plane come first."""
    analogue = 2 * np.pi * cycles_per_sample * np.exp(1j * np.pi * (2 * np.arange(order) + order + 1) / (2 * order))
    return np.asarray(np.exp(analogue))


def _butterworth(values: Array, poles: Array, is_highpass: bool) -> Array:
    """From a zero state, with a gain of 1 at half the sample rate or at zero frequency."""
    from scipy.signal import lfilter

    for pole in poles:
        numerator = np.array([1, -1]) * (1 + pole) / 2 if is_highpass else np.array([1 - pole])
        values = lfilter(numerator, np.array([1, -pole]), values, axis=0)
    return np.asarray(values.real)
