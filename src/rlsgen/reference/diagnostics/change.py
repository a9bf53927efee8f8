"""Page's CUSUM tests for a change of the plant: on the squared innovations, and on each value's least visible shift."""

import numpy as np

from rlsgen.calls import Array
from rlsgen.reference.arithmetic import Real, total
from rlsgen.reference.diagnostics.delta_method import linearised
from rlsgen.reference.part import Part, Sample
from rlsgen.spec.parts import derived


class Change(Part):
    def prepare(self) -> None:
        plan = derived.Change(self.spec)
        self._watched, self._threshold = plan.watched, self.real(plan.threshold)
        self._series, self._most = len(self.spec.regression.equations), self.real(self.spec.bounds.energy_max)
        self._shifts = self.s.shifts.reshape(len(self._watched), -1)

    def _clear_tests(self) -> None:
        self.s.alarm[0], self.s.cusum[0], self.s.log_ratios[:] = 0, 0, 0

    def on_restart(self) -> None:
        self._clear_tests()
        self.s.shifts[:], self.s.stale_shifts[0], self.s.cusum_drift[0] = 0, 0, 0

    def on_period(self) -> None:
        s = self.s
        if s.alarm[0]:
            s.confirmed[0] = 0
            self._clear_tests()
        s.stale_shifts[0] = s.confirmed[0] * len(self._watched)
        s.cusum_drift[0] = total(3 * s.batch_variance[: self._series])

    def on_amid_period(self) -> None:
        s = self.s
        if s.stale_shifts[0]:
            s.stale_shifts[0] -= 1
            quantity, tolerance = self._watched[s.stale_shifts[0]]
            [(value, gradient)] = linearised(self.spec, [quantity], s.theta[0])
            size = self.real(2 * tolerance.size) * (abs(value) if tolerance.is_relative else self.one)
            self._shifts[s.stale_shifts[0], self.form.order] = self._shift(
                s.last_probe, gradient[self.form.order], size
            )

    def _shift(self, p: Array, g: Array, size: Real) -> Array:
        """size * P g / (g' P g), in the order of the factor's columns."""
        shift, spread, is_root = np.zeros_like(g), self.zero, self.spec.estimator.form == "sqrt"
        for j, end in enumerate(self.form.triangle.diagonal):
            f = total(p[end - j : end] * g[:j], p[end] * g[j] if is_root else g[j])
            shift[j] = p[end] * f
            weighted = f if is_root else shift[j]
            spread += f * weighted
            shift[:j] += p[end - j : end] * weighted
        shift *= size / spread
        return np.where(np.isfinite(shift), shift, 0)

    def on_residuals(self, sample: Sample, residuals: Array) -> None:
        s, noise = self.s, self.s.probe_noise[0]
        means = total(self._shifts[:, None] * sample.x[: self._series])
        match, half_energy = total(means * residuals), 0.5 * total(np.square(means))
        is_large = self._add_evidence(s.cusum, total(np.square(residuals), -s.cusum_drift[0]), 30 * noise)
        evidence = np.column_stack([match - half_energy, -match - half_energy]).ravel()
        if self._add_evidence(s.log_ratios, evidence, self._threshold * noise) or is_large:
            s.alarm[0], s.confirmed[0], s.probe_age[0] = 1, 0, self.settings.trusted_window

    def _add_evidence(self, cusums: Array, evidence: Array, threshold: Real) -> bool:
        sums = cusums + evidence
        cusums[:] = np.where(sums > 0, np.fmin(sums, self._most), 0)
        return bool((sums > threshold).any())
