"""Which values are held, and those that come from outside the data: theta0, set_theta, a reset and a restored block."""

import numpy as np

from rlsgen.calls import Array
from rlsgen.reference.arithmetic import Real, at_most, constant
from rlsgen.reference.forms.factored import Factored
from rlsgen.reference.part import Part

HELD, UNPROVEN, SUSPECT = 1, 2, 4


class HeldValues(Part):
    def prepare(self) -> None:
        spec, hold, form = self.spec, self.spec.bounds.hold, self.form
        assert hold and isinstance(form, Factored)
        self.hold, self.factor, self.varying = hold, form, range(hold.constants, form.n)
        self.span_min, self.frisch, self.largest = constant(spec, (hold.span_min, hold.frisch, spec.real.largest))
        self._drift = constant(spec, self.settings.drift or ())

    def per_power(self, pivot: Real, span: Real, j: int) -> Real:
        """1 / the mean square of f in column j's memory."""
        if self._drift.size:
            drift = self._drift[self.factor.order[j]]
            drift = self.s.drift_factor[0] * drift if self.settings.drift_range else drift
            span = pivot / drift if drift * span > pivot else span
        return span * pivot

    def held(self, j: int) -> int:
        return int(self.s.held[self.factor.order[j]])

    def has_shown(self, j: int) -> Array:
        """For each output, whether the term at its present value was above the noise at the column's peak."""
        s, value = self.s, self.s.theta[:, self.factor.order[j]]
        return np.asarray(value * (value * s.peak_power[j]) > self.frisch * s.least_variance[:, j])

    def begin_hold(self, j: int) -> None:
        s = self.s
        if not s.holding[0]:
            s.background_theta[:] = s.theta
        s.holding[0] += 1
        s.held[self.factor.order[j]] = HELD
        if self.hold.dynamics and not self.hold.dynamics.is_lag[j]:
            s.held_inputs[0] += 1

    def end_hold(self, j: int) -> None:
        s = self.s
        s.holding[0] -= 1
        s.held[self.factor.order[j]] = 0
        if self.hold.dynamics and not self.hold.dynamics.is_lag[j]:
            s.held_inputs[0] -= 1
        if not s.holding[0]:
            s.theta[:] = s.background_theta

    def _hold_unproven(self, j: int, peak_power: Real) -> None:
        s = self.s
        if not self.held(j):
            self.begin_hold(j)
        if not self.held(j) & UNPROVEN:
            s.held[self.factor.order[j]], s.visit_sample[0] = UNPROVEN, 0
        s.peak_power[j], s.least_variance[:, j], s.mean_fit[:, j] = peak_power, self.largest, 0

    def _count_none(self) -> None:
        self.s.holding[0] = 0
        if self.hold.dynamics:
            self.s.held_inputs[0] = 0

    def on_init(self) -> None:
        self.s.held[:] = self.s.peak_power[:] = 0
        self._count_none()
        for j in self.varying if self.hold.starts_held else ():
            self._hold_unproven(j, self.largest)

    def on_restart(self) -> None:
        s = self.s
        if not (self.spec.control.reset or self.spec.control.save):
            return
        s.background_theta[:], s.peak_power[: self.hold.constants] = s.theta, 0
        for j in self.varying:
            if self.hold.keeps_p0:
                s.peak_power[j] = 0
                if self.held(j):
                    self._hold_unproven(j, self.largest)
            elif s.peak_power[j] > 0:
                self._hold_unproven(j, s.peak_power[j])

    def on_accept_theta(self, theta: Array) -> None:
        s, theta = self.s, theta.reshape(self.s.theta.shape)
        is_new = (theta != s.theta).any(axis=0)
        for j in () if self.hold.keeps_p0 else self.varying:
            if is_new[self.factor.order[j]] and not self.has_shown(j).any():
                self._hold_unproven(j, self.largest)
        s.background_theta[:] = np.where(s.held & UNPROVEN, s.background_theta, theta)

    def on_adopt(self) -> None:
        s = self.s
        self._count_none()
        s.span[0] = self.span_min
        if self.hold.forgets_a_prior:
            s.prior_information[0] = 0
        for j in self.varying:
            if self.held(j):
                s.held[self.factor.order[j]] = 0
                self._hold_unproven(j, self.largest)
            else:
                power = self.one / self.per_power(self.factor.pivot(s.p, j), s.span[0], j)
                s.peak_power[j] = at_most(power, self.largest)
