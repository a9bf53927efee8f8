"""The forms that hold a triangular factor of P: `ud` (P = U D U') and `sqrt` (P = S S')."""

from abc import abstractmethod
from typing import NamedTuple

import numpy as np

from rlsgen.calls import Array
from rlsgen.reference.arithmetic import Real, constant, running_sum, total
from rlsgen.reference.forms.form import Form
from rlsgen.spec import Spec


class Alpha(NamedTuple):
    """The sum lambda variance + phi' P phi, which a sweep builds up column by column from `first` on."""

    variance: Real
    forgetting: Real
    first: int = 0
    shares_divisions: bool = False
    """Whether one division serves each pair of columns."""

    def __call__(self, energies: Array) -> tuple[Array, Array]:
        """1 / alpha before each column and after the last, and the ratio by which each column's pivot changes."""
        alpha = running_sum(np.concatenate(((self.forgetting * self.variance,), energies)))
        inverse, ratio = 1 / alpha, alpha[:-1] * (1 / self.forgetting)
        if self.shares_divisions:
            first, second = alpha[1:-1:2], alpha[2::2]
            shared = 1 / (first * second)
            inverse[1:-1:2], inverse[2::2] = shared * second, shared * first
        inverse[self.first], ratio[0] = 0, self.variance
        return inverse, ratio * inverse[1:]


class Factored(Form):
    """C sweeps the columns one by one. Here all columns go at once, with running sums for what C carries along."""

    def __init__(self, spec: Spec) -> None:
        super().__init__(spec)
        self._one_column_back = np.maximum(self.triangle.in_square - 1, 0)
        self._hold = hold = spec.bounds.hold
        self._shares_divisions = bool(hold and not hold.keeps_p0 and spec.estimator.form != "sqrt")
        if hold:
            self.kept_pivots = constant(spec, spec.bounds.prior)[self.order] * hold.keeps_p0
            self._usual, self.leverage_max, self.pivot_min = constant(
                spec, (hold.fall, hold.leverage_max, hold.pivot_min)
            )
            self._leverage_diffuse, self.f_weight = constant(spec, (hold.leverage_diffuse, hold.leverage_diffuse**-0.5))
            self.root_leverage_max = constant(spec, hold.leverage_max**0.5)

    @abstractmethod
    def project(self, factor: Array, phi: Array) -> Array:
        """f = U' phi, or S' phi."""

    @abstractmethod
    def columns(self, p: Array) -> tuple[Array, Array]:
        """The factor's columns, and the same times their pivots: P is the first times the second's transpose."""

    @abstractmethod
    def update(self, factor: Array, f: Array, taken: Array, alpha: Alpha) -> tuple[Array, Array, Real]:
        """The new triangle, the gain and 1 / alpha. `taken` is f, or zero in a column that takes none of the row."""

    @abstractmethod
    def pivots(self, diagonal: Array) -> Array: ...

    @abstractmethod
    def leverages(self, factor: Array, f: Array) -> Array:
        """Each column's term of phi' P phi."""

    @abstractmethod
    def limit(self, factor: Array, phi: Array, f: Array, j: int) -> None:
        """Shorten column j, and its f, until the regressor has the highest leverage and f stays in range."""

    @abstractmethod
    def divide_column(self, p: Array, j: int, excess: Real) -> None: ...

    @abstractmethod
    def unit_step(self, p: Array, step: Real, j: int) -> Real:
        """What to multiply column j by, to move its parameter by `step`."""

    def pivot(self, p: Array, j: int) -> Real:
        return self.pivots(p[self.triangle.diagonal[j]])

    def _projected(self, p: Array, phi: Array) -> tuple[Array, Array, list[int]]:
        """The factor and f, with each leverage limited; and the columns whose leverage was unusual."""
        factor, phi, unusual = self.triangle.unpack(p), phi[self.order], []
        f = self.project(factor, phi)
        if self._hold and not (is_usual := self.leverages(factor, f) <= self._usual).all():
            f, unusual = f.copy(), np.flatnonzero(~is_usual).tolist()
            for j in unusual:
                self.limit(factor, phi, f, j)
        return factor, f, unusual

    def _taken(self, factor: Array, f: Array, unusual: list[int], start: Real) -> Array:
        """The exact diffuse start: once a column has taken the whole row, later unusual ones take none of it."""
        if not (unusual and self._hold and self._hold.is_diffuse):
            return f
        before, taken = running_sum(np.concatenate(((start,), self.leverages(factor, f)))), f.copy()
        taken[[j for j in unusual if before[j] > self._leverage_diffuse]] = 0
        return taken

    def try_observe(self, p: Array, phi: Array, variance: Real, forgetting: Real) -> tuple[Array, Real]:
        factor, f, unusual = self._projected(p, phi)
        is_sound = all(self.pivots(factor[j, j]) >= self.pivot_min for j in unusual)
        taken = self._taken(factor, f, unusual, forgetting * variance)
        p[:], gain, inverse = self.update(factor, f, taken, Alpha(variance, forgetting, 0, self._shares_divisions))
        return gain[self.column_of], inverse if is_sound else self.zero

    def quadratic(self, p: Array, phi: Array) -> Real:
        factor, f, _ = self._projected(p, phi)
        return total(self.leverages(factor, f), self.zero)

    def observe_axis(self, p: Array, axis: int, variance: Real) -> tuple[Array, Real]:
        axis = self.column_of[axis]
        f = self.columns(p)[0][axis]
        f[:axis] = 0
        updated, gain, inverse = self.update(self.triangle.unpack(p), f, f, Alpha(variance, self.one, axis))
        start = axis * (axis + 1) // 2
        p[start:] = updated[start:]
        return gain[self.column_of], inverse

    def variance(self, p: Array, axis: int) -> Real:
        (plain, weighted), axis = self.columns(p), self.column_of[axis]
        return total(plain[axis, axis:] * weighted[axis, axis:])

    def dense(self, p: Array) -> Array:
        plain, weighted = self.columns(p)
        terms = np.where(self.triangle.is_upper, plain[:, None, :] * weighted, self.nothing)
        return self.triangle.unpack(self.triangle.pack(total(terms)))[np.ix_(self.column_of, self.column_of)]

    def column(self, p: Array, axis: int) -> Array:
        (plain, weighted), axis = self.columns(p), self.column_of[axis]
        terms = np.where(self.triangle.is_upper, plain * weighted[axis], self.nothing)[:, axis:]
        return np.asarray(total(np.column_stack((np.zeros(self.n, self.real), terms)))[self.column_of])

    def reorder(self, p: Array) -> None:
        """From a factor in the order of the parameters to one with the constants first."""
        if (self.order != np.arange(self.n)).any():
            self.from_root(p, self.to_root(p)[self.order])

    def gains(self, terms: Array, first: int) -> tuple[Array, Array]:
        """For each packed entry, its row's gain from the columns before it; and the whole gain."""
        terms = np.where(self.triangle.is_upper, terms, self.nothing)
        if first:
            terms[:first, :first] = 0
        gain = running_sum(terms, 1)
        return gain.take(self._one_column_back), gain[:, -1]

    def orthogonalised(self, w: Array) -> Array:
        """U and D of w w', in one square."""
        factor = np.zeros_like(w)
        for j in reversed(range(self.n)):
            factor[j, j] = total(w[j] * w[j])
            if j:
                factor[:j, j] = total(w[:j] * w[j]) / factor[j, j]
                w[:j] -= factor[:j, j, None] * w[j]
        return factor
