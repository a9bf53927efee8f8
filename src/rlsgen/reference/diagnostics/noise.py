"""The residual's long-run variance: the largest variance of its sums over batches of 1, 4, 16... samples."""

import numpy as np

from rlsgen.calls import Array
from rlsgen.reference.arithmetic import Real, constant
from rlsgen.reference.part import Part, Sample
from rlsgen.spec.parts import derived


class Noise(Part):
    def prepare(self) -> None:
        spec, plan = self.spec, derived.Noise(self.spec)
        self._lengths, self._weights_min = plan.lengths, constant(spec, plan.weights_min)
        self._usual_inverse, self._known = constant(spec, (plan.usual_inverse, 1 / plan.least_samples))
        self._given = constant(spec, self.settings.noise[0] ** 2 if self.settings.noise else 0)
        self._most = constant(spec, spec.bounds.energy_max**0.5)
        self._series = len(spec.regression.equations)
        self._sums = self.s.batch_sum.reshape(-1, self._series)
        self._variances = self.s.batch_variance.reshape(-1, self._series)

    def on_restart(self) -> None:
        s = self.s
        s.batch_sum[:], s.batch_variance[:], s.batch_weight[:] = 0, 0, 0
        s.batch_weight[0], s.batch_clock[0], s.noise_variance[0] = 1, 0, self._given

    def on_predict(self, sample: Sample) -> None:
        self._residuals: list[Real] = []

    def on_row(self, sample: Sample, r: int, inverse: Real) -> None:
        counts = not self.spec.regression.weight or sample.weight > 0
        if r < self._series and counts and inverse >= self._usual_inverse:
            self._residuals.append(np.fmax(np.fmin(sample.e[r, 0] * np.sqrt(inverse), self._most), -self._most))

    def on_finish(self, sample: Sample) -> None:
        if len(self._residuals) < self._series:
            return
        s, tick = self.s, int(self.s.batch_clock[0])
        s.batch_clock[0] = (tick + 1) % self._lengths[-1]
        self._end_batch(0, np.array(self._residuals))
        for level, length in enumerate(self._lengths[1:], 1):
            if tick % length == length // 4:
                self._end_batch(level, self._sums[level - 1])
                self._sums[level - 1] = 0
        if tick % 4 == 3 and s.batch_weight[0] < self._known:
            s.noise_variance[0] = max(self._given, s.batch_variance.max())
        self.engine.stage("on_residuals", sample, np.array(self._residuals))

    def _end_batch(self, level: int, sums: Array) -> None:
        weight, variances = self.s.batch_weight[level], self._variances[level]
        variances += weight * ((sums * self.real(1 / self._lengths[level])) * sums - variances)
        if level < len(self._sums):
            self._sums[level] += sums
        self.s.batch_weight[level] = weight / (self.one + weight) if weight > self._weights_min[level] else weight or 1
