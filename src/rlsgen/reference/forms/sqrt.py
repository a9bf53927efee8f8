"""P = S S', with S upper triangular."""

import numpy as np

from rlsgen.calls import Array
from rlsgen.reference.arithmetic import Real, at_least, at_most, running_sum
from rlsgen.reference.forms.factored import Alpha, Factored


class SquareRoot(Factored):
    def diagonal_from(self, pivots: Array) -> Array:
        return np.asarray(np.sqrt(pivots))

    def project(self, factor: Array, phi: Array) -> Array:
        return running_sum(factor * phi[:, None]).diagonal()

    def columns(self, p: Array) -> tuple[Array, Array]:
        s = self.triangle.unpack(p)
        return s, s

    def pivots(self, diagonal: Array) -> Array:
        return diagonal * diagonal

    def leverages(self, factor: Array, f: Array) -> Array:
        return f * f

    def limit(self, factor: Array, phi: Array, f: Array, j: int) -> None:
        size = abs(factor[j, j] * phi[j]) + self.f_weight * abs(f[j])
        if not size <= self.root_leverage_max:
            shortening = self.root_leverage_max / size
            if p0 := self.kept_pivots[j]:
                shortening = at_least(shortening, at_most(np.sqrt(p0) / factor[j, j], self.one))
            factor[: j + 1, j] *= shortening
            f[j] *= shortening

    def divide_column(self, p: Array, j: int, excess: Real) -> None:
        end = self.triangle.diagonal[j] + 1
        p[end - j - 1 : end] *= self.one / np.sqrt(excess)

    def unit_step(self, p: Array, step: Real, j: int) -> Real:
        return step / p[self.triangle.diagonal[j]]

    def update(self, factor: Array, f: Array, taken: Array, alpha: Alpha) -> tuple[Array, Array, Real]:
        inverse, ratio = alpha(taken * taken)
        multiplier = f * inverse[:-1]
        ratio = np.sqrt(ratio)
        gain_before, gain = self.gains(factor * taken, alpha.first)
        p = self.triangle.pack(factor) - gain_before * multiplier[self.triangle.columns]
        p[self.triangle.diagonal] = factor.diagonal()
        return p * ratio[self.triangle.columns], gain, inverse[-1]

    def add_variances(self, p: Array, added: Array, lost: Array | None) -> None:
        s = self.triangle.unpack(p)
        for axis, variance in enumerate(added[self.order]):
            a = np.zeros(self.n, self.real)
            a[axis] = np.sqrt(variance)
            for j in range(axis, -1, -1):
                length = np.sqrt(s[j, j] * s[j, j] + a[j] * a[j])
                cosine, sine = s[j, j] / length, a[j] / length
                if j == axis and lost is not None:
                    length = self.raised(s[j, j], variance / (s[j, j] + length), lost, j)
                s[j, j] = length
                if j == axis:
                    s[:j, j], a[:j] = s[:j, j] * cosine, sine * s[:j, j]
                else:
                    s[:j, j], a[:j] = cosine * s[:j, j] + sine * a[:j], cosine * a[:j] - sine * s[:j, j]
        p[:] = self.triangle.pack(s)

    def to_root(self, p: Array) -> Array:
        return np.triu(self.triangle.unpack(p))

    def from_root(self, p: Array, w: Array) -> None:
        factor = self.orthogonalised(w)
        roots = np.sqrt(factor.diagonal())
        p[:] = self.triangle.pack(np.where(self.triangle.is_above, factor * roots, roots))
