"""The spectral bound: clip the eigenvalues of P, behind a test that most samples pass without solving for them."""

import numpy as np

from rlsgen.calls import Array
from rlsgen.reference.arithmetic import Real, at_least, at_most, constant, total
from rlsgen.reference.diagonalise import Diagonaliser
from rlsgen.reference.eigen import Eigen
from rlsgen.reference.part import Part, Sample
from rlsgen.reference.state import BOUNDED, REPAIRED


class SpectralBound(Part):
    def prepare(self) -> None:
        limits = self.spec.bounds.spectral
        assert limits
        self._limits = constant(self.spec, (limits.p_min, limits.p_max, 1 / limits.condition_max))
        self._eigen = Eigen(self.spec, self.form)
        self._diagonaliser = Diagonaliser(self.spec)

    def on_finish(self, sample: Sample) -> None:
        sample.status |= self._clip_eigenvalues(self.s.p)

    def _clip_eigenvalues(self, p: Array) -> int:
        form, real, (p_min, p_max, spread) = self.form, self.spec.real, self._limits
        w = self._eigen.scaled_root(p)
        trace = total(np.square(form.triangle.pack(w)))
        if trace <= p_max and self._invert(w)[1] * at_least(trace * spread, p_min) <= 1:
            return 0
        if form.n > 2 and (trace <= p_max or _is_below(_gram(w), p_max)):
            top = total(abs(_gram(w))).max()
            lowest, (inverse, inverse_trace) = at_least(at_most(top, p_max) * spread, p_min), self._invert(w)
            if inverse_trace * lowest <= 1 or _is_below(_gram(inverse), form.one / lowest):
                return 0
        if form.n > 2:
            self._diagonaliser.nearly(w, trace)
        length, smallest, largest = self._eigen.eigenvalues(w, 10 if self._diagonaliser.is_always_safe else 16)
        if not (smallest >= real.smallest_normal and trace <= real.largest / 16):
            form.prior(p)
            return REPAIRED
        lowest = at_least(at_most(largest, p_max) * spread, p_min)
        if largest <= p_max and smallest >= lowest:
            return 0
        stretch = np.sqrt(np.where(length < lowest, lowest, p_max)) / np.sqrt(length)
        form.from_root(p, np.where((length > p_max) | (length < lowest), w * stretch, w) / self._eigen.scale)
        return BOUNDED

    def _invert(self, w: Array) -> tuple[Array, Real]:
        """Back substitution, last row first. Also gives the sum of the inverse's squares."""
        inverse, rows = np.zeros_like(w), []
        for k in reversed(range(self.form.n)):
            inverse[k, k] = reciprocal = self.form.one / w[k, k]
            inverse[k, k + 1 :] *= -reciprocal
            inverse[:k, k:] += w[:k, k, None] * inverse[k, k:]
            rows.append(inverse[k, k:])
        return inverse, total(np.square(np.concatenate(rows)))


def _gram(triangle: Array) -> Array:
    return np.asarray(total(triangle.T[:, None, :] * triangle.T))


def _is_below(g: Array, limit: Real) -> bool:
    """Whether limit * I - g has only positive pivots. Only the upper triangle of g counts."""
    while len(g) > 1 and g[0, 0] < limit:
        g = g[1:, 1:] + (g[0, 1:, None] * (1 / (limit - g[0, 0]))) * g[0, 1:]
    return bool(g[0, 0] < limit)
