"""Eigenvalues of P, in units of the scale, by one-sided Jacobi rotations of a root w with P = w w'."""

from functools import reduce

import numpy as np

from rlsgen.calls import Array
from rlsgen.reference.arithmetic import Real, at_least, at_most, constant, total
from rlsgen.reference.forms.form import Form
from rlsgen.spec import Spec


class Eigen:
    def __init__(self, spec: Spec, form: Form) -> None:
        self._form = form
        self.scale = constant(spec, spec.settings.scale)[form.order, None]
        self._orthogonal = constant(spec, 16 * form.n * spec.real.epsilon**2)

    def scaled_root(self, p: Array) -> Array:
        return np.asarray(self._form.to_root(p) * self.scale)

    def eigenvalues(self, w: Array, sweeps: int = 16) -> tuple[Array, Real, Real]:
        """Rotate w in place. Gives the eigenvalues, the smallest and the largest."""
        n, length = self._form.n, total(np.square(w.T))
        for _ in range(1 if n == 2 else sweeps):
            rotated = [self._rotate(w, length, a, b) for b in range(n) for a in range(b)]
            if not any(rotated):
                break
        smallest = reduce(lambda so_far, value: at_most(value, so_far), length)
        largest = reduce(lambda so_far, value: at_least(value, so_far), length)
        return length, smallest, largest

    def _rotate(self, w: Array, length: Array, a: int, b: int) -> bool:
        one, left, right = self._form.one, w[:, a], w[:, b]
        overlap = total(left * right)
        if not (overlap / length[a]) * overlap > self._orthogonal * length[b]:
            return False
        gap = 0.5 * (length[b] - length[a])
        unit = one / (abs(gap) + abs(overlap))
        adjacent, opposite = abs(gap * unit), (-overlap if gap < 0 else overlap) * unit
        side = adjacent + np.sqrt(adjacent * adjacent + opposite * opposite)
        norm = one / np.sqrt(side * side + opposite * opposite)
        cosine, sine = side * norm, opposite * norm
        left[:], right[:] = cosine * left - sine * right, sine * left + cosine * right
        length[a], length[b] = total(left * left), total(right * right)
        return True
