"""A head start for the Jacobi rotations: rotations of neighbouring columns that make w' w nearly diagonal."""

import numpy as np

from rlsgen.calls import Array
from rlsgen.reference.arithmetic import Real, constant, total
from rlsgen.spec import Spec

MAX_STEPS = 4
"""Of the QR algorithm, for each eigenvalue."""


class Diagonaliser:
    """It works in place. Entries of w' w are in units of its trace."""

    def __init__(self, spec: Spec) -> None:
        real, self._n = spec.real, spec.regression.n
        self._zero, self._one = constant(spec, (0, 1))
        self._side_min = constant(spec, (real.smallest_normal / real.epsilon) ** 0.5)
        self._off_diagonal_min, self._spread_min = constant(spec, (4 * real.epsilon / self._n, real.epsilon**2))
        self._refinements = 1 if spec.precision == "float32" else 4
        assert spec.bounds.spectral
        self.is_always_safe = spec.bounds.spectral.condition_max * real.epsilon <= 2
        self._pivot_share = constant(spec, real.epsilon / self._n)

    def nearly(self, w: Array, trace: Real) -> None:
        if self.is_always_safe or np.fmin.reduce(np.square(w.diagonal())) > self._pivot_share * trace:
            (self._closed_form if self._n == 3 else self._qr_steps)(w, self._one / trace)

    def _givens(self, x: Real, y: Real) -> tuple[Real, Real, Real]:
        """The radius, cosine and sine."""
        opposite = y if abs(y) > self._side_min else self._side_min
        radius = np.sqrt(x * x + opposite * opposite)
        reciprocal = self._one / radius
        return radius, x * reciprocal, opposite * reciprocal

    def _gather(self, w: Array, z: Array, first: int) -> None:
        for here in range(self._n - 1, first, -1):
            z[here - 1], cosine, sine = self._givens(z[here - 1], -z[here])
            _turn(w, here, here - 1, cosine, sine)

    def _tridiagonalise(self, w: Array, unit: Real) -> tuple[Array, Array]:
        d, e = np.zeros((2, self._n), w.dtype)
        for k in range(self._n):
            d[k:] = total(w[:, k] * w.T[k:]) * unit
            self._gather(w, d, k + 1)
            e[k + 1 : k + 2] = d[k + 1 : k + 2]
        return d, e

    def _qr_steps(self, w: Array, unit: Real) -> None:
        d, e = self._tridiagonalise(w, unit)
        for k in range(self._n - 1, 0, -1):
            for _ in range(MAX_STEPS):
                if not abs(e[k]) > self._off_diagonal_min:
                    break
                gap = 0.5 * (d[k - 1] - d[k])
                reach = np.sqrt(gap * gap + e[k] * e[k])
                shift = (d[k] + gap) + (reach if gap < 0 else -reach)
                pivot, cosine, sine = d[0] - shift, self._one, self._zero
                for here in range(k):
                    beside, before, shifted = cosine * e[here + 1], shift + cosine * pivot, d[here + 1] - shift
                    last_sine = sine
                    radius, cosine, sine = self._givens(pivot, e[here + 1])
                    e[here] = last_sine * radius
                    pivot = cosine * shifted - sine * beside
                    d[here] = before + sine * (cosine * beside + sine * shifted)
                    _turn(w, here, here + 1, cosine, sine)
                e[k], d[k] = sine * pivot, shift + cosine * pivot

    def _outer_eigenvector(self, w: Array, unit: Real) -> Array:
        g = np.array([[total((w[:, i] * w[:, j])[: min(i, j) + 1]) for j in range(3)] for i in range(3)]) * unit
        diagonal = np.diag_indices(3)
        g[diagonal] -= 1 / 3
        beside = total(np.square(g[np.triu_indices(3, 1)]), self._spread_min)
        spread = beside + abs(g[0, 0] * g[0, 0] - g[1, 1] * g[2, 2])
        determinant = total(g[0] * _cofactors(g)[0])
        size = -np.sqrt(spread) if determinant < 0 else np.sqrt(spread)
        per_cube = self._one / (spread * size)
        skew = determinant * per_cube
        g[diagonal] -= size * (self._one + skew * (0.487 - 0.223 * skew))
        adjugate = _cofactors(g)
        first, second, third = adjugate.diagonal()
        z = adjugate[0 if first > second and first > third else 1 if second > third else 2]
        for _ in range(self._refinements):
            z = total(adjugate * (z * (per_cube * size)))
        return np.asarray(z)

    def _closed_form(self, w: Array, unit: Real) -> None:
        self._gather(w, self._outer_eigenvector(w, unit), 0)
        left, right = w[:, 1], w[:, 2]
        overlap, gap = total(left * right) * unit, (total(right * right) - total(left * left)) * (0.5 * unit)
        reach = np.sqrt(gap * gap + overlap * overlap)
        _turn(w, 2, 1, *self._givens(gap + (-reach if gap < 0 else reach), overlap)[1:])


def _turn(w: Array, here: int, next_: int, cosine: Real, sine: Real) -> None:
    column, old = w[:, here], w[:, next_]
    column[:], old[:] = sine * old + cosine * column, cosine * old - sine * column


def _cofactors(g: Array) -> Array:
    one, two = [1, 2, 0], [2, 0, 1]
    return np.asarray(g[one][:, one] * g[two][:, two] - g[one][:, two] * g[two][:, one])
