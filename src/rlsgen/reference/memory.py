"""The front end's state over a run of samples. Each method works on the whole run, and notes how a field changes."""

from collections.abc import Mapping

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import DTypeLike

from rlsgen.calls import Array
from rlsgen.reference.filters import QuickFilter, filter_exactly
from rlsgen.spec.filters import Filter


class Memory:
    """`at` always lists, in order, the samples of the run that have a value."""

    def __init__(self, dtype: DTypeLike, fields: Mapping[str, Array] | None) -> None:
        """`fields` has views of a C struct's. Without them, filters in float64 need not give the C's last bits."""
        self.dtype = np.dtype(dtype)
        self._fields = dict(fields or {})
        self._is_exact = fields is not None or self.dtype != float
        self._quick: dict[str, QuickFilter] = {}
        self._changes: list[tuple[Array, Array, Array | None]] = []

    def field(self, name: str, size: int = 1, dtype: DTypeLike | None = None) -> Array:
        return self._fields.setdefault(name, np.zeros(size, dtype or self.dtype))

    def counter(self, name: str) -> Array:
        return self.field(name, 1, np.uint32)

    def note(self, field: Array, values: Array, at: Array | None = None) -> None:
        """The field's values: before the run, and after each sample of `at`, which by default is all of them."""
        self._changes.append((field, values, at))

    def enter(self, k: int) -> None:
        """Set the fields as sample k of the run leaves them."""
        for field, values, at in self._changes:
            field[:] = values[k + 1 if at is None else at.searchsorted(k, "right")]

    def end_run(self) -> None:
        self._changes = []

    def delayed(self, name: str, length: int, values: Array, at: Array) -> Array:
        """The delay line, oldest first, and then the values."""
        if not length:
            return values
        line = self.field(name, length)
        series = np.concatenate([line[::-1], values])
        self.note(line, sliding_window_view(series, length)[:, ::-1], at)
        return series

    def streak(self, name: str, is_valid: Array, most: int) -> Array:
        """How many samples in a row have been valid, up to and with each. The field stops counting at `most`."""
        counter = self.counter(name)
        counts = in_a_row(is_valid, int(counter[0]))
        self.note(counter, np.concatenate([counter, np.minimum(counts, most)]))
        return counts

    def count_down(self, name: str, start: int, is_restart: Array, is_tick: Array) -> Array:
        """Which ticks find the counter above 0. Each of those takes 1 from it."""
        counter, ticks = self.counter(name), np.cumsum(is_tick)
        left = np.maximum.accumulate(np.where(is_restart, ticks + start, int(counter[0]))) - ticks
        self.note(counter, np.concatenate([counter, np.maximum(left, 0)]))
        return np.asarray(is_tick & (left >= 0))

    def filtered(self, name: str, design: Filter, x: Array, at: Array, primed: str | None = None) -> Array:
        """x is [samples, columns]. With the name of a flag `primed`, the filter starts at rest at its first input."""
        if not self._is_exact:
            return self._quick.setdefault(name, QuickFilter(design, bool(primed)))(x)
        state, primes = self.field(name, x.shape[1] * design.size), False
        if primed:
            flag = self.counter(primed)
            primes = not flag[0]
            self.note(flag, np.array([flag[0], 1]), at[:1])
        y, states = filter_exactly(design, x, state.reshape(x.shape[1], -1), primes)
        self.note(state, states.reshape(len(states), -1), at)
        return y


def in_a_row(is_valid: Array, before: int) -> Array:
    index, start = np.arange(len(is_valid)), -1 - before
    return np.asarray(index - (start if is_valid.all() else np.maximum.accumulate(np.where(is_valid, start, index))))
