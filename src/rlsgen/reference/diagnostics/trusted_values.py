"""The trusted flag, by the device's own standard errors."""

import numpy as np

from rlsgen.calls import Array
from rlsgen.reference.arithmetic import Real, total
from rlsgen.reference.diagnostics.delta_method import DeltaMethod, linearised
from rlsgen.reference.diagnostics.probe import is_confirmed
from rlsgen.spec.parts import derived


class TrustedValues(DeltaMethod):
    def prepare(self) -> None:
        self._judged = derived.TrustedValues(self.spec).judged

    def on_restart(self) -> None:
        self.s.last_probe[:], self.s.last_probe_theta[:], self.s.probe_noise[0] = 0, 0, 0

    def on_period(self) -> None:
        s = self.s
        s.last_probe[:], s.last_probe_theta[:], s.probe_noise[:] = s.probe, s.probe_theta, s.noise_variance

    def call_trusted(self) -> bool:
        linear = linearised(self.spec, (quantity for quantity, _ in self._judged), self.s.theta[0])
        for (quantity, tolerance), (value, gradient) in zip(self._judged, linear, strict=True):
            standard_error, flags = self.assess(quantity, value, gradient)
            allowed = self.real(tolerance.size) * (abs(value) if tolerance.is_relative else self.one)
            if flags or not self._is_borne_out(gradient, standard_error, allowed):
                return False
        return is_confirmed(self)

    def _is_borne_out(self, gradient: Array, standard_error: Real, tolerance: Real) -> bool:
        s = self.s
        last_gap, gap = (
            abs(total(gradient * (theta[0] - s.theta[0]), self.zero)) for theta in (s.last_probe_theta, s.probe_theta)
        )
        last_error = np.sqrt(s.noise_variance[0] * self.factor_spread(s.last_probe, gradient))
        variance = s.probe_noise[0] * self.factor_spread(s.probe, gradient)
        return bool(
            2 * standard_error <= tolerance
            and 0.5 * last_gap + last_error <= tolerance
            and gap * gap <= 20 * variance + tolerance * tolerance
        )
