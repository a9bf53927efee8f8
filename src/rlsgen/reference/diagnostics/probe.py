"""What the trusted flag rests on: a second estimator that sees only the last period."""

import numpy as np

from rlsgen.calls import Array
from rlsgen.reference.arithmetic import Real, at_most, constant
from rlsgen.reference.forms.factored import Factored
from rlsgen.reference.forms.ud import UD
from rlsgen.reference.part import Part, Sample
from rlsgen.reference.state import innovations
from rlsgen.spec import Spec


def probe_form(part: Part) -> Factored:
    return part.form if isinstance(part.form, Factored) else UD(part.spec)


def is_confirmed(part: Part) -> bool:
    """The probe does not see outliers, and several in a row may be a change of the plant."""
    return bool(part.s.confirmed[0] and not (part.spec.guard.outlier_sigmas and part.s.outlier_run[0] > 3))


def variance_limits(spec: Spec) -> Array:
    return np.asarray((np.array(spec.settings.trusted) / max(spec.settings.noise or ())) ** 2)


def misfit_max(spec: Spec) -> Real:
    return constant(spec, 25 * spec.settings.trusted_window * spec.regression.rows * spec.regression.m)


class Probe(Part):
    def prepare(self) -> None:
        spec, settings, hold = self.spec, self.settings, self.spec.bounds.hold
        self._probe = probe_form(self)
        limits = 100 * variance_limits(spec) if settings.trusted else np.inf
        self._probe_max = constant(spec, np.minimum(limits, np.array(spec.bounds.prior) / 4))
        self._collinear = constant(spec, hold.leverage_max / 16 if hold else 1e-4 / spec.real.epsilon**2)
        self._step_max, self._misfit_max = constant(spec, spec.bounds.energy_max**0.5), misfit_max(spec)
        self._per_noise = constant(spec, 1 / np.array(settings.noise or ()))

    def _start_period(self) -> None:
        self._probe.prior(self.s.probe)
        self.s.probe_age[0] = 0
        if self.settings.trusted:
            self.s.probe_misfit[0] = 0

    def on_restart(self) -> None:
        self._start_period()
        self.s.confirmed[0] = 0

    def on_call(self) -> None:
        s, probe = self.s, self._probe
        if s.probe_age[0] == self.settings.trusted_window:
            limits = (
                min(most, self._collinear * probe.pivot(s.probe, probe.column_of[i]))
                for i, most in enumerate(self._probe_max)
            )
            s.confirmed[0] = all(probe.variance(s.probe, i) <= limit for i, limit in enumerate(limits))
            self.engine.stage("on_period")
            self._start_period()
        else:
            self.engine.stage("on_amid_period")
        if s.probe_age[0] == 0:
            s.probe_theta[:] = s.theta
        s.probe_age[0] += 1

    def on_seen(self, sample: Sample) -> None:
        s, probe = self.s, self._probe
        for row, y in zip(sample.x, sample.z, strict=True):
            gain, inverse = probe.observe(s.probe, row, probe.one, probe.one)
            e = innovations(s.probe_theta, row, y)
            for misfit in inverse * np.square(e * self._per_noise) if self.settings.trusted else ():
                s.probe_misfit[0] = at_most(s.probe_misfit[0] + misfit, self._misfit_max)
            s.probe_theta += gain * (inverse * np.fmax(np.fmin(e, self._step_max), -self._step_max))[:, None]
