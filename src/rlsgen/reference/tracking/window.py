"""A sliding window, with a second estimator that starts afresh each window and takes over when it is full."""

import numpy as np

from rlsgen.calls import Array
from rlsgen.reference.arithmetic import Real, constant
from rlsgen.reference.part import Part, Sample
from rlsgen.reference.state import BOUNDED, innovations


class Window(Part):
    def prepare(self) -> None:
        spec, s = self.spec, self.s
        self._slots = s.window.reshape(spec.settings.window, spec.regression.rows, -1)
        self._leverage_max = self.real(1 - spec.real.epsilon**0.5)
        self._growth_max = self.real(spec.real.epsilon**-0.5)
        self._variance_max = constant(spec, spec.bounds.variance_max)
        self._energy_max = constant(spec, spec.bounds.energy_max)

    def on_assign(self) -> None:
        self._copy_estimate("", "next_")

    def on_restart(self) -> None:
        self.form.prior(self.s.next_p)
        self._copy_estimate("", "next_")
        self.s.slot[0], self.s.sliding[0] = 0, 0

    def on_restore(self) -> None:
        self.s.slot %= self.settings.window

    def on_observe(self, sample: Sample, row: Array) -> tuple[Array, Real]:
        return self.form.observe(self.s.p, row, self.one, self.one)

    def on_finish(self, sample: Sample) -> None:
        s, form = self.s, self.form
        is_last = s.slot[0] == self.settings.window - 1
        for row, y, stored in zip(sample.x, sample.z, self._slots[s.slot[0]], strict=True):
            e = self._innovations(s.next_theta, row, y)
            gain, inverse = form.observe(s.next_p, row, self.one, self.one)
            s.move(gain, inverse, e, s.next_theta, getattr(s, "next_carry", None))
            if s.sliding[0] and not is_last and not self._release(stored[: form.n], stored[form.n :]):
                s.sliding[0] = 0
                sample.status |= BOUNDED
            stored[:] = np.concatenate((row, y))
        s.slot[0] += 1
        if is_last:
            self._copy_estimate("next_", "")
            s.p[:] = s.next_p
            form.prior(s.next_p)
            grown = self._growth_max * form.variances(s.p)
            s.cap[:] = np.fmin(grown, self._variance_max)
            s.slot[0], s.sliding[0] = 0, 1

    def _copy_estimate(self, source: str, target: str) -> None:
        """Between the two estimators, named by the prefix of their fields."""
        for name in ("theta", "carry")[: 1 + self.settings.compensated]:
            getattr(self.s, target + name)[:] = getattr(self.s, source + name)

    def _innovations(self, theta: Array, row: Array, y: Array) -> Array:
        e, most = innovations(theta, row, y), self._energy_max
        return np.fmax(np.fmin(e, most), -most) if self.spec.guard.check_inputs else e

    def _release(self, row: Array, y: Array) -> bool:
        s, form = self.s, self.form
        leverage = form.quadratic(s.p, row)
        if not (leverage < self._leverage_max and (form.variances(s.p) <= (self.one - leverage) * s.cap).all()):
            return False
        gain, inverse = form.try_observe(s.p, row, -self.one, self.one)
        if form.can_repair and not inverse < 0:
            return False
        s.move(gain, inverse, self._innovations(s.theta, row, y), s.theta)
        return True
