"""Bierman's update of P = U D U', with U unit upper triangular. D takes the place of U's diagonal."""

import numpy as np

from rlsgen.calls import Array
from rlsgen.reference.arithmetic import Real, at_least, at_most, running_sum
from rlsgen.reference.forms.factored import Alpha, Factored


class UD(Factored):
    def project(self, factor: Array, phi: Array) -> Array:
        return running_sum(np.concatenate((phi[None], factor * phi[:, None]))).diagonal()

    def columns(self, p: Array) -> tuple[Array, Array]:
        u = np.where(self.triangle.is_above, self.triangle.unpack(p), self.one)
        return u, p[self.triangle.diagonal] * u

    def pivots(self, diagonal: Array) -> Array:
        return diagonal

    def leverages(self, factor: Array, f: Array) -> Array:
        return np.asarray(f * (factor.diagonal() * f))

    def limit(self, factor: Array, phi: Array, f: Array, j: int) -> None:
        size = np.square(abs(phi[j]) + self.f_weight * abs(f[j]))
        if not factor[j, j] * size <= self.leverage_max:
            limit, p0 = self.leverage_max / size, self.kept_pivots[j]
            factor[j, j] = at_least(limit, at_most(factor[j, j], p0)) if p0 else limit

    def divide_column(self, p: Array, j: int, excess: Real) -> None:
        p[self.triangle.diagonal[j]] /= excess

    def unit_step(self, p: Array, step: Real, j: int) -> Real:
        return step

    def update(self, factor: Array, f: Array, taken: Array, alpha: Alpha) -> tuple[Array, Array, Real]:
        diagonal = factor.diagonal()
        v = diagonal * taken
        inverse, ratio = alpha(taken * v)
        multiplier = f * inverse[:-1]
        gain_before, gain = self.gains(np.where(self.triangle.is_above, factor * v, v), alpha.first)
        p = self.triangle.pack(factor) - gain_before * multiplier[self.triangle.columns]
        p[self.triangle.diagonal] = diagonal * ratio
        return p, gain, inverse[-1]

    def add_variances(self, p: Array, added: Array, lost: Array | None) -> None:
        factor = self.triangle.unpack(p)
        for axis, remaining in enumerate(added[self.order]):
            pivot = self.raised(factor[axis, axis], remaining, lost, axis)
            inverse, a = self.one / pivot, factor[:axis, axis].copy()
            factor[:axis, axis] -= (remaining * inverse) * a
            remaining *= factor[axis, axis] * inverse
            factor[axis, axis] = pivot
            for j in reversed(range(axis)):
                weighted = remaining * a[j]
                pivot = factor[j, j] + weighted * a[j]
                inverse = self.one / pivot
                remaining *= factor[j, j] * inverse
                factor[j, j] = pivot
                a[:j] -= a[j] * factor[:j, j]
                factor[:j, j] += (weighted * inverse) * a[:j]
        p[:] = self.triangle.pack(factor)

    def to_root(self, p: Array) -> Array:
        return np.triu(self.columns(p)[0] * np.sqrt(p[self.triangle.diagonal]))

    def from_root(self, p: Array, w: Array) -> None:
        p[:] = self.triangle.pack(self.orthogonalised(w))
