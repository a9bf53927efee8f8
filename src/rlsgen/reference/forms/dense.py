"""The forms that hold one triangle of P itself: `standard` and `joseph`."""

from abc import abstractmethod

import numpy as np

from rlsgen.calls import Array
from rlsgen.reference.arithmetic import Real, at_least, constant, total
from rlsgen.reference.forms.form import Form
from rlsgen.spec import Spec


class Dense(Form):
    def __init__(self, spec: Spec) -> None:
        super().__init__(spec)
        self.can_repair = spec.settings.bound != "none"
        self._drop_max = self.real(1 - 4 * spec.real.epsilon)
        self._resolved = self.real(spec.bounds.resolved)
        self._variance_min = constant(spec, spec.bounds.resolved / spec.bounds.energy_max / 4)

    @abstractmethod
    def downdate(self, square: Array, phi: Array, gain: Array, k: Array, variance: Real) -> Array: ...

    def try_observe(self, p: Array, phi: Array, variance: Real, forgetting: Real) -> tuple[Array, Real]:
        square = self.triangle.unpack(p)
        gain = total(square * phi)
        noise = forgetting * variance
        alpha = total(phi * gain, noise)
        inverse = self.one / alpha
        k = gain * inverse
        if self.can_repair and not (alpha >= noise and (k * gain < self._drop_max * square.diagonal()).all()):
            return gain, self.zero
        p[:] = self.triangle.pack(self.downdate(square, phi, gain, k, noise)) * (self.one / forgetting)
        return gain, inverse

    def observe(self, p: Array, phi: Array, variance: Real, forgetting: Real) -> tuple[Array, Real]:
        gain, inverse = self.try_observe(p, phi, variance, forgetting)
        if abs(inverse) > 0 or not self.can_repair:
            return gain, inverse
        level, variances = phi * phi, np.fmax(abs(p[self.triangle.diagonal]), self._variance_min)
        p[:] = 0
        p[self.triangle.diagonal] = np.where(variances * level > self._resolved, self._resolved / level, variances)
        self.was_repaired = True
        return self.try_observe(p, phi, abs(variance), forgetting)

    def observe_axis(self, p: Array, axis: int, variance: Real) -> tuple[Array, Real]:
        return self.observe(p, np.eye(self.n, dtype=self.real)[axis], variance, self.one)

    def variance(self, p: Array, axis: int) -> Real:
        return p[self.triangle.diagonal[axis]]

    def quadratic(self, p: Array, phi: Array) -> Real:
        return total(phi * total(self.triangle.unpack(p) * phi))

    def dense(self, p: Array) -> Array:
        return self.triangle.unpack(p)

    def add_variances(self, p: Array, added: Array, lost: Array | None) -> None:
        for i, place in enumerate(self.triangle.diagonal):
            p[place] = self.raised(p[place], added[i], lost, i)

    def to_root(self, p: Array) -> Array:
        square = self.triangle.unpack(p)
        w = np.zeros_like(square)
        for j in reversed(range(self.n)):
            rest = total(np.column_stack((square[: j + 1, j], -(w[: j + 1, j + 1 :] * w[j, j + 1 :]))))
            w[j, j] = np.sqrt(at_least(rest[j], self.epsilon * square[j, j]))
            w[:j, j] = rest[:j] / w[j, j]
        return w

    def from_root(self, p: Array, w: Array) -> None:
        p[:] = self.triangle.pack(total(w[:, None, :] * w))
