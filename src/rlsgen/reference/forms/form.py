"""The primitives that each covariance form supplies. They act on a packed triangle `p`, in place."""

from abc import ABC, abstractmethod

import numpy as np

from rlsgen.calls import Array
from rlsgen.reference.arithmetic import Real, Triangle, constant
from rlsgen.spec import Spec


class Form(ABC):
    can_repair = False
    was_repaired = False
    """Set by a repair, and cleared by whoever reports it."""

    def __init__(self, spec: Spec) -> None:
        self.n = spec.regression.n
        self.real = np.dtype(spec.precision).type
        self.zero, self.one = self.real(0), self.real(1)
        self.nothing = self.real(-0.0)
        """Adding this changes no number, not even the sign of a zero."""
        self.triangle = Triangle(self.n)
        self.epsilon = self.real(spec.real.epsilon)
        self._p0 = constant(spec, spec.bounds.prior)
        self.order = np.array(spec.bounds.order)
        """The parameter in each column."""
        self.column_of = np.argsort(self.order)

    def prior(self, p: Array, variances: Array | None = None) -> None:
        p[:] = 0
        p[self.triangle.diagonal] = self.diagonal_from((self._p0 if variances is None else variances)[self.order])

    def diagonal_from(self, pivots: Array) -> Array:
        return pivots

    def raised(self, old: Real, rise: Real, lost: Array | None, j: int) -> Real:
        """old + rise, as a compensated sum where `lost` is given."""
        if lost is None:
            return old + rise
        whole = rise + lost[j] if abs(lost[j]) <= self.epsilon * old else rise
        raised = old + whole
        lost[j] = whole - (raised - old)
        return raised

    @abstractmethod
    def try_observe(self, p: Array, phi: Array, variance: Real, forgetting: Real) -> tuple[Array, Real]:
        """P = (P - g g' / d) / lambda, with g = P phi and d = lambda variance + phi' g. Gives g and 1 / d."""

    def observe(self, p: Array, phi: Array, variance: Real, forgetting: Real) -> tuple[Array, Real]:
        """The same, after a repair if the form needs one."""
        return self.try_observe(p, phi, variance, forgetting)

    @abstractmethod
    def observe_axis(self, p: Array, axis: int, variance: Real) -> tuple[Array, Real]: ...

    @abstractmethod
    def variance(self, p: Array, axis: int) -> Real: ...

    def variances(self, p: Array) -> Array:
        return np.array([self.variance(p, axis) for axis in range(self.n)])

    @abstractmethod
    def quadratic(self, p: Array, phi: Array) -> Real: ...

    @abstractmethod
    def dense(self, p: Array) -> Array: ...

    def column(self, p: Array, axis: int) -> Array:
        return np.asarray(self.dense(p)[axis])

    @abstractmethod
    def add_variances(self, p: Array, added: Array, lost: Array | None) -> None: ...

    @abstractmethod
    def to_root(self, p: Array) -> Array:
        """The upper triangular w with P = w w'."""

    @abstractmethod
    def from_root(self, p: Array, w: Array) -> None:
        """P = w w', for any square w."""
