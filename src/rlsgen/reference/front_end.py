"""The front end: signals in, regression rows out. It owns the delay lines, the expressions and the filters."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from rlsgen.calls import Array
from rlsgen.reference.decimation import decimated
from rlsgen.reference.functions import evaluate
from rlsgen.reference.memory import Memory
from rlsgen.reference.state import DECIMATED, REJECTED, WARMING_UP
from rlsgen.spec import Spec
from rlsgen.spec.decimation import Decimation
from rlsgen.spec.expressions import Node, Signal
from rlsgen.spec.parts.front_end import sample_max
from rlsgen.spec.precision import PRECISIONS


@dataclass(frozen=True)
class Rows:
    """One entry per sample. A sample that yields no rows has a status, and NaN for its numbers."""

    phi: Array
    """[samples, equations, n]; with any instruments behind the regressors, where they were asked for."""
    y: Array
    """[samples, equations, m]"""
    weight: Array
    status: Array

    def weighted(self) -> Array:
        """[samples, equations, n + m] in float64: phi beside y, times the root of the weight."""
        with np.errstate(all="ignore"):
            table: Array = np.concatenate([self.phi, self.y], axis=-1, dtype=float)
            table *= np.sqrt(self.weight, dtype=float)[:, None, None]
        return table


class FrontEnd:
    """Takes the signals in order, any number of samples at a time, with the same result however they are split."""

    def __init__(
        self, spec: Spec, dtype: DTypeLike, check_inputs: bool, state: Mapping[str, Array] | None = None
    ) -> None:
        """Without `check_inputs` or filters, a NaN spoils only the rows that use it.

        `state` has views of a C struct's fields.
        """
        self._plan = plan = spec.regression.pipeline
        self._memory = Memory(dtype, state)
        self._rejects = plan.has_filters or (check_inputs and plan.depth > 0)
        self._limit = sample_max(spec) if plan.has_filters else PRECISIONS[self._memory.dtype.name].largest

    def gap(self) -> None:
        memory, slow = self._memory, self._plan.decimation
        for name in ("filled", "phase", "intervals", *(f"run_{name}" for name in self._plan.screened_stages)):
            memory.counter(name)[0] = 0
        memory.counter("recovery")[0] = self._plan.recovery
        if slow:
            memory.field("sums", len(slow.terms))[:] = memory.field("early_sums", len(slow.held))[:] = 0

    def rows(self, signals: Array, *, with_instruments: bool = False) -> Rows:
        """`signals` is [samples, signals], in the model's order."""
        rows = self._run(signals)
        self._memory.enter(len(signals) - 1)
        self._memory.end_run()
        return rows if with_instruments else replace(rows, phi=rows.phi[..., : len(self._plan.equations[0].regressors)])

    def each_sample(self, signals: Array) -> Iterator[tuple[int, Array, Array, Array]]:
        """The status, phi, y and weight of one sample after another, with the state as that sample leaves it.

        Any instruments follow the regressors in phi.
        """
        rows = self._run(signals)
        for k, status in enumerate(rows.status.tolist()):
            self._memory.enter(k)
            yield status, rows.phi[k], rows.y[k], rows.weight[k]

    @np.errstate(all="ignore")
    def _run(self, signals: Array) -> Rows:
        plan, dtype, count = self._plan, self._memory.dtype, len(signals)
        self._memory.end_run()
        status, source = self._full_rate(signals.astype(dtype, copy=False))
        if plan.decimation:
            source = self._decimate(plan.decimation, source, status)
        height = len(plan.equations)
        phi = source.table([each.tree for row in plan.equations for each in row.columns])
        y = source.table([each.tree for row in plan.equations for each in row.outputs])
        weight = source.table([plan.weight.tree])[:, 0] if plan.weight else np.ones(count, dtype)
        if plan.prefilter:
            rows = np.concatenate([phi, y], axis=1)
            if plan.weight:
                rows, weight = rows * np.sqrt(weight)[:, None], np.ones(count, dtype)
            if plan.screens_rows:
                self._screen(rows, status)
            at = np.flatnonzero(status == 0)
            rows[at] = self._memory.filtered("prefilter", plan.prefilter, rows[at], at)
            if plan.recovery:
                status[self._memory.count_down("recovery", plan.recovery, status == REJECTED, status == 0)] = WARMING_UP
            phi, y = np.split(rows, [phi.shape[1]], axis=1)
        for values in (phi, y, weight) if plan.weight else (phi, y):
            values[status != 0] = np.nan
        phi, y = (values.reshape(count, height, values.shape[1] // height) for values in (phi, y))
        return Rows(phi, y, weight, status)

    def _full_rate(self, signals: Array) -> tuple[Array, "_Source"]:
        """Each sample's status so far, and the signals and stages."""
        plan, memory, count = self._plan, self._memory, len(signals)
        is_taken = self._is_in_range(signals) if self._rejects else np.ones(count, bool)
        at, is_rejected = np.flatnonzero(is_taken), ~is_taken
        source = _Source(count, at, {}, plan.lags, memory.dtype)
        for name, values in zip(plan.signals, (signals if len(at) == count else signals[at]).T, strict=True):
            source.series[name] = memory.delayed(f"past_{name}", plan.lags[name], values, at)
        filled = memory.streak("filled", is_taken, plan.depth)
        streaks: dict[str, Array] = {}

        def is_ready(trees: Sequence[Node]) -> Array:
            needs = plan.needs(trees)
            is_each = [streaks[name] > need for name, need in needs.items() if name in streaks]
            depth = max((need for name, need in needs.items() if name not in streaks), default=0)
            return np.asarray(reduce(np.logical_and, is_each, filled > depth))

        for name, stage in plan.stages.items():
            values, is_due = source.table([stage.tree]), is_ready([stage.tree])
            if name not in plan.screened_stages:
                source.series[name] = values[at, 0]
                continue
            is_valid = is_due & self._is_in_range(values)
            is_rejected |= is_due & ~is_valid
            values[~is_valid] = 0
            if stage.filter:
                fed = np.flatnonzero(is_valid)
                values[fed] = memory.filtered(f"filter_{name}", stage.filter, values[fed], fed, f"primed_{name}")
            streaks[name] = memory.streak(f"run_{name}", is_valid, plan.longest_run(stage))
            source.series[name] = memory.delayed(f"past_{name}", plan.lags[name], values[at, 0], at)
        status = np.where(is_rejected, REJECTED, np.where(is_ready(plan.terms), 0, WARMING_UP))
        return status.astype(np.uint32), source

    def _decimate(self, plan: Decimation, source: "_Source", status: Array) -> "_Source":
        terms = source.table(plan.terms)
        if self._plan.screens_terms:
            self._screen(terms, status)
        is_valid = status == 0
        ends, is_filled, series = decimated(plan, self._memory, terms, is_valid)
        status[is_valid] = DECIMATED
        status[ends] = np.where(is_filled, 0, WARMING_UP)
        return _Source(len(status), ends, series, plan.lags, source.dtype)

    def _is_in_range(self, values: Array) -> Array:
        return np.asarray(reduce(np.add, abs(values.T)) <= self._limit)

    def _screen(self, values: Array, status: Array) -> None:
        status[(status == 0) & ~self._is_in_range(values)] = REJECTED


@dataclass(frozen=True)
class _Source:
    """What expressions read, at some of a run's `count` samples."""

    count: int
    at: Array
    series: dict[str, Array]
    """Each name's delay line before the run, oldest first, and then its values."""
    lags: Mapping[str, int]
    dtype: np.dtype[Any]

    def table(self, trees: Sequence[Node]) -> Array:
        """[count, trees], with zeros at the other samples."""
        values = np.zeros((self.count, len(trees)), self.dtype)
        places = slice(None) if len(self.at) == self.count else self.at
        for i, tree in enumerate(trees):
            values[places, i] = evaluate(tree, self._read, self.dtype)
        return values

    def _read(self, signal: Signal) -> Array:
        return self.series[signal.name][self.lags[signal.name] - signal.lag :][: len(self.at)]
