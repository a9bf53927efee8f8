"""Instrumental variables, as two-stage least squares. The first stage uses Gentleman's rotations."""

import numpy as np

from rlsgen.reference.arithmetic import constant, total
from rlsgen.reference.methods.damping import UNSOUND, Damped
from rlsgen.reference.part import Sample
from rlsgen.reference.state import REJECTED
from rlsgen.spec.parts import methods


class Instrumental(Damped):
    def prepare(self) -> None:
        spec, method = self.spec, methods.Instrumental(self.spec)
        self.describe(method)
        self._forgetting, self._energy_min = constant(spec, (method.forgetting, 1 / spec.real.energy_max))
        self._fitted = list(method.fitted)
        self._fit = np.split(self.s.instrument_fit, np.cumsum(len(self._fitted) + np.arange(method.count - 1)))

    def on_step(self, sample: Sample) -> int:
        """The sample has the regressors, and then the instruments."""
        s, fitted, count = self.s, len(self._fitted), len(self._fit)
        if not total(abs(sample.x[0]), abs(sample.z[0, 0])) <= self.limit:
            return REJECTED
        if s.lesson_due[0]:
            self._learn()
        _, damping = self.doubt_and_damping()
        phi, instruments = np.split(sample.x[0].copy(), [self.spec.regression.n])
        s.lesson[:] = rest = np.concatenate((phi[self._fitted], instruments))
        share, extent = self.one, self.zero
        gain, energy = np.zeros((2, count), self.real)
        for k in reversed(range(count)):
            new, kept = rest[fitted + k], self._forgetting * s.instrument_energy[k] + self._energy_min
            energy[k] = kept + (share * new) * new
            gain[k] = (share * new) * (self.one / energy[k])
            rest[: fitted + k] -= new * self._fit[k]
            share, extent = share * (kept * (self.one / energy[k])), extent + abs(new)
        unexplained = rest[:fitted] * (share * (self.real(2) - share))
        phi[self._fitted] -= unexplained
        y = total(-(s.theta[0, self._fitted] * unexplained), sample.z[0, 0])
        sample.x, sample.z = damping * phi[None], np.full_like(sample.z, damping * y)
        if not total(abs(unexplained), extent) + abs(sample.z[0, 0]) <= self.limit:
            self._restart()
            return REJECTED
        self.keep_row(sample)
        s.lesson_gain[:], s.lesson_energy[:] = gain, energy
        is_usual = share >= self.real(methods.Instrumental.usual_share)
        s.lesson_due[0] = is_usual or s.unusual_run[0] == count
        s.unusual_run[0] = 0 if is_usual else min(s.unusual_run[0] + 1, count)
        return 0

    def on_stepped(self, outcome: int) -> None:
        if outcome & UNSOUND:
            self.s.lesson_due[0] = 0

    def _learn(self) -> None:
        s, fitted, rest = self.s, len(self._fitted), self.s.lesson.copy()
        for k in reversed(range(len(self._fit))):
            fit = self._fit[k]
            rest[: fitted + k] -= rest[fitted + k] * fit
            fit += s.lesson_gain[k] * rest[: fitted + k]
        s.instrument_energy[:], s.lesson_due[0] = s.lesson_energy, 0

    def _restart(self) -> None:
        self.s.instrument_fit[:], self.s.instrument_energy[:] = 0, 0
