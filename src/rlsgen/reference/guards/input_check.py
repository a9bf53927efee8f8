"""The check that comes before any state is written. Every comparison is phrased so that NaN fails it."""

import numpy as np

from rlsgen.reference.arithmetic import constant, total
from rlsgen.reference.part import Part, Sample
from rlsgen.reference.state import REJECTED, REPAIRED


class InputCheck(Part):
    def prepare(self) -> None:
        self._energy_max = constant(self.spec, self.spec.bounds.energy_max)
        self._weights = constant(self.spec, (1,) * self.spec.regression.m + self.spec.bounds.energy_weights)

    def on_screen(self, sample: Sample) -> int:
        if not len(sample.x):
            return 0
        error = total(abs(sample.e).ravel())
        energy = total((self._weights * np.square(np.concatenate((sample.z, sample.x), 1))).ravel())
        if energy + error <= self._energy_max:
            return 0
        if energy + energy <= self._energy_max:
            self.engine.restart_estimate()
            return REJECTED | REPAIRED
        return REJECTED
