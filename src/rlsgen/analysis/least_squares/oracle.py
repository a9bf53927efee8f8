"""Batch weighted least squares by QR, in about twice the estimator's precision.

It shares nothing with the templates or the NumPy reference but the spec, so it catches a mistake made in both.
Each law states its cost function as rows [regressors | outputs] and reduces them to a triangle as they come.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from rlsgen.analysis.least_squares.double_double import DoubleDouble, Wide, joined, rounded, triangle
from rlsgen.analysis.rows import spans
from rlsgen.calls import Array
from rlsgen.errors import BadInput
from rlsgen.interface import Status
from rlsgen.spec import Spec
from rlsgen.spec.parts import Oracle as Cost
from rlsgen.spec.parts import parts_of


@dataclass(frozen=True)
class TriangularSystem:
    """Minimise |factor @ (theta - estimate) - misfit|, per output, around the estimate that is being judged.

    The misfit is formed before rounding, so float64 holds it with all the accuracy that a comparison needs.
    """

    factor: Array
    """[n, n]"""
    misfit: Array
    """[n, m]"""
    residual: Array
    """[m]: the root of the least sum of squares."""


@dataclass(frozen=True)
class SufficientStatistics:
    """All that least squares needs to keep of the samples so far."""

    data: TriangularSystem
    with_prior: TriangularSystem
    rows: float
    """The sum of the weights of the rows behind `residual`."""
    memory: float
    """About how many rows the estimate rests on."""
    updates: float
    """About how many updates have left their rounding in it. Idle samples count here."""
    start_weight: float = 1.0
    """What forgetting has left of the prior and the first samples."""
    variance_share: float = 1.0
    """The estimate's variance over noise^2 * P. It falls to 1 / (1 + forgetting)."""
    squared_weights: Array | None = None
    """The data's factor with each forgetting weight squared, which shows how old the information is."""
    before_release: Array | None = None
    """A window's factor, with the prior, if it still held the rows that were taken out of the present covariance."""
    renewed_prior: Array | None = None
    """[n]: the most information that the hold's limit on leverage can have added, as the regressors grew."""


def missing_equivalent(spec: Spec) -> str | None:
    """The setting that leaves this estimator without a batch equivalent, if there is one."""
    return next((part.setting for part in parts_of(spec) if part.oracle is Cost.NONE), None)


def oracle_for(spec: Spec) -> "Oracle":
    """The spec must have a batch equivalent."""
    oracles: dict[Cost, Callable[[Spec], Oracle]] = {
        Cost.EXPONENTIAL: Exponential,
        Cost.WINDOW: SlidingWindow,
        Cost.RANDOM_WALK: RandomWalk,
    }
    if setting := missing_equivalent(spec):
        raise BadInput(f"{setting} has no batch least-squares equivalent")
    return next(oracles[part.oracle] for part in parts_of(spec) if part.oracle in oracles)(spec)


class Oracle(ABC):
    def __init__(self, spec: Spec) -> None:
        self.spec = spec
        self.n, self.m = spec.regression.n, spec.regression.m
        self.theta0 = np.array(spec.settings.theta0).T
        self.count = 0
        """Samples so far."""
        # In fixed32 one count is the least that a column holds, so that equal columns still have an order.
        self._prior = np.square(spec.formats.regressor_steps) if spec.is_fixed else 1 / np.array(spec.bounds.prior)
        """The information on each parameter that is not from the data."""
        self._is_unseen = np.ones(self.n, bool)
        self._renewed_prior = np.zeros(self.n)

    @abstractmethod
    def add(self, rows: Array, estimates: Array, status: Array) -> None:
        """Take the next applied samples [samples, rows, n + m], with the estimator's [samples, m, n] after each."""

    @abstractmethod
    def statistics(self, estimate: Array) -> SufficientStatistics:
        """Around an estimate [n, m]."""

    def _age_prior(self, rows: Array, forgetting: float = 1.0) -> None:
        """Under the hold and without p0, a prior weighs at least 1 / leverage_max of its regressor's first square,
        and at most that share of its largest."""
        if self.spec.is_fixed:
            return
        self._prior *= forgetting ** len(rows)
        if not (hold := self.spec.bounds.hold) or hold.keeps_p0:
            return
        weights = forgetting ** np.arange(len(rows) - 1.0, -1, -1)[:, None, None]
        largest = (np.square(rows[..., : self.n]) * weights).max(axis=(0, 1))
        self._renewed_prior = np.maximum(self._renewed_prior * forgetting ** len(rows), largest / hold.leverage_max)
        if self._is_unseen.any():
            phi = rows[..., : self.n].reshape(-1, self.n)
            first = np.argmax(phi != 0, axis=0)
            squares = np.square(phi[first, np.arange(self.n)]) * self._is_unseen
            age = len(rows) - first // rows.shape[1]
            self._prior = np.maximum(self._prior, squares / hold.leverage_max * forgetting**age)
            self._is_unseen &= squares == 0

    def _wide(self, values: Array) -> Wide:
        return DoubleDouble(values) if self.spec.precision == "float64" else values

    def _empty(self, size: int) -> Wide:
        return self._wide(np.zeros((size, size)))

    def _prior_rows(self, centre: Array, information: Array) -> Wide:
        """Rows that draw each parameter toward `centre`."""
        return self._wide(np.hstack([np.eye(self.n), centre])) * np.sqrt(information)[:, None]

    def _system(self, reduced: Wide, estimate: Array) -> TriangularSystem:
        n = self.n
        misfit = reduced[:n, n:] - (reduced[:n, :n, None] * estimate).sum(1)
        return TriangularSystem(
            rounded(reduced[:n, :n]), rounded(misfit), np.linalg.norm(rounded(reduced[n:, n:]), axis=0)
        )


def _present(rows: Array) -> Array:
    """How many of each sample's rows say anything."""
    return np.asarray(rows.any(axis=-1).sum(axis=-1))


class Exponential(Oracle):
    """A sample of age k weighs forgetting^k, and so do the prior and the ridge's observations."""

    def __init__(self, spec: Spec) -> None:
        super().__init__(spec)
        self._data = self._empty(self.n + self.m)
        self._squared = np.zeros((self.n, self.n))
        self._sums = np.zeros(2)
        self._forgetting = spec.settings.forgetting

    def add(self, rows: Array, estimates: Array, status: Array) -> None:
        settings, n, count = self.spec.settings, self.n, len(rows)
        weights, kept = self._forgetting ** np.arange(count - 1.0, -1, -1), self._forgetting**count
        flat, row_weights = rows.reshape(-1, n + self.m), np.repeat(weights, rows.shape[1])[:, None]
        self._data = triangle(self._data * np.sqrt(kept), self._wide(flat) * np.sqrt(row_weights))
        if self._forgetting < 1:
            self._squared = rounded(triangle(self._squared * kept, flat[:, :n] * row_weights))
        self._sums = self._sums * [kept, kept**2] + np.stack([weights, weights**2]) @ _present(rows)
        self._age_prior(rows, self._forgetting)
        if settings.ridge:
            visits = np.bincount((self.count + np.arange(count)) % n, weights, n)
            self._prior += visits * n * (1 - self._forgetting) * np.array(settings.ridge)
        self.count += count

    def statistics(self, estimate: Array) -> SufficientStatistics:
        with_prior = triangle(self._data, self._prior_rows(self.theta0, self._prior))
        rows, squares = self._sums
        return SufficientStatistics(
            self._system(self._data, estimate),
            self._system(with_prior, estimate),
            rows,
            memory=rows,
            updates=min(self.count, self.spec.settings.memory) * self.spec.regression.rows,
            start_weight=self._forgetting**self.count,
            variance_share=max(squares / rows, 0.5) if rows else 1.0,
            squared_weights=self._squared if self._forgetting < 1 else None,
            renewed_prior=self._renewed_prior,
        )


class WholeLog(Exponential):
    """Every sample at full weight and in float64, whatever the law: enough to describe a log."""

    def __init__(self, spec: Spec) -> None:
        super().__init__(spec)
        self._forgetting = 1.0

    def _wide(self, values: Array) -> Wide:
        return values


class SlidingWindow(Oracle):
    """The last W samples. The prior is centred on the estimate that stood two multiples of W back."""

    def __init__(self, spec: Spec) -> None:
        super().__init__(spec)
        self._pieces: list[Array] = []
        self._centres = [self.theta0] * 2
        self._oldest = 0
        """The first sample that has not left the window."""
        self._is_holding = False
        """Whether old rows stay until the next multiple of W, because removing one would have cost accuracy."""

    def add(self, rows: Array, estimates: Array, status: Array) -> None:
        window = self.spec.settings.window
        counts = self.count + 1 + np.arange(len(rows))
        self.count += len(rows)
        for multiple in np.flatnonzero(counts % window == 0)[-2:]:
            self._centres = [self._centres[1], estimates[multiple].T.astype(float)]
            self._is_holding = False
        if not self._is_holding:
            held = counts[(status & Status.BOUNDED != 0) & (counts > self.count // window * window)]
            self._is_holding = bool(len(held))
            self._oldest = max((held[0] - 1 if len(held) else self.count) - window, 0)
        self._pieces.append(rows)
        while sum(map(len, self._pieces[1:])) >= window + self.count % window:
            del self._pieces[0]

    def statistics(self, estimate: Array) -> SufficientStatistics:
        window = self.spec.settings.window
        recent = np.concatenate(self._pieces)[-(window + self.count % window) :]
        released, rows = np.split(recent, [len(recent) - (self.count - self._oldest)])
        data = self._empty(self.n + self.m)
        for span in spans(0, len(rows), rows[0].size):
            data = triangle(data, rows[span].reshape(-1, self.n + self.m))
        with_prior = triangle(data, self._prior_rows(self._centres[0], self._prior))
        before = rounded(triangle(rounded(with_prior), released.reshape(-1, self.n + self.m)))[: self.n, : self.n]
        present = float(_present(rows).sum())
        systems = self._system(data, estimate), self._system(with_prior, estimate)
        return SufficientStatistics(
            *systems, present, present, updates=2 * len(recent) * rows.shape[1], before_release=before
        )


class RandomWalk(Oracle):
    """Every sample has its own parameters, and each step between two costs step^2 / drift.

    A stretch of samples reduces to a triangle in [walk, last parameters | outputs], where the parameters before the
    stretch were last - sqrt(drift) * walk. Neighbouring stretches merge in pairs, all pairs at once.
    """

    def __init__(self, spec: Spec) -> None:
        super().__init__(spec)
        self._step = np.sqrt(np.array(spec.settings.drift))
        self._past: Wide | None = None
        self._rows = 0
        self._energy = np.zeros(self.n)

    def add(self, rows: Array, estimates: Array, status: Array) -> None:
        n, width = self.n, 2 * self.n + self.m
        for span in spans(0, len(rows), width**2):
            piece = rows[span]
            single = np.zeros((len(piece), n + piece.shape[1], width))
            single[:, :n, :n], single[:, n:, n:] = np.eye(n), piece
            stretches = self._wide(single)
            while (count := stretches.shape[0]) > 1:
                merged = self._merged(stretches[: count - 1 : 2], stretches[1::2])
                stretches = joined([merged, self._padded(stretches[-1:], merged)], 0) if count % 2 else merged
            self._past = stretches if self._past is None else self._merged(self._past, stretches)
        self._age_prior(rows)
        self._rows += int(_present(rows).sum())
        self._energy += np.square(rows[..., :n]).sum(axis=(0, 1))
        self.count += len(rows)

    @staticmethod
    def _padded(stretch: Wide, like: Wide) -> Wide:
        return stretch if stretch.shape[1:] == like.shape[1:] else triangle(stretch)

    def _merged(self, early: Wide, late: Wide) -> Wide:
        """In the unknowns [late walk, whole walk, last parameters], of which the first is then eliminated."""
        n = self.n
        late_walk = early[..., n : 2 * n] * -self._step - early[..., :n]
        early_rows = joined([late_walk, early], -1)
        late_rows = joined([late[..., :n], np.zeros((*late.shape[:-1], n)), late[..., n:]], -1)
        return triangle(early_rows, late_rows)[..., n:, n:]

    def statistics(self, estimate: Array) -> SufficientStatistics:
        assert self._past is not None
        n, past = self.n, self._past[0]
        prior_rows = self._prior_rows(self.theta0, self._prior)
        prior = joined([prior_rows[:, :n] * -self._step, prior_rows], -1)
        data = self._system(triangle(past)[n:, n:], estimate)
        information = np.square(data.factor).sum(axis=0)
        remembered = np.divide(information, self._energy, out=np.zeros(n), where=self._energy > 0).max()
        with_prior = self._system(triangle(past, prior)[n:, n:], estimate)
        memory = max(remembered * self._rows, 1)
        return SufficientStatistics(data, with_prior, self._rows, memory, memory, renewed_prior=self._renewed_prior)
