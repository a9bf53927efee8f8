"""Parameter limits: the nearest estimate inside the box, in the metric of the inverse of P."""

import numpy as np

from rlsgen.calls import Array
from rlsgen.reference.part import Part, Sample
from rlsgen.reference.projection import Box
from rlsgen.reference.state import LIMITED


class Limits(Part):
    def prepare(self) -> None:
        self._box = Box(self.spec)

    def clip(self, theta: Array) -> None:
        raised = np.where(theta > self._box.low, theta, self._box.low)
        theta[:] = np.where(raised < self._box.high, raised, self._box.high)

    def on_set_theta(self, theta: Array) -> bool:
        return bool(self._box.outside(theta).any())

    def on_restore(self) -> None:
        self.clip(self.s.theta)

    def on_finish(self, sample: Sample) -> None:
        for output, theta in enumerate(self.s.theta):
            if self._box.outside(theta).any():
                is_held = self.spec.bounds.hold and self.s.holding[0]
                if self.settings.has_covariance and len(theta) > 1 and not is_held:
                    self._box.project(self.form, self.s.p, theta)
                self.clip(theta)
                if self.settings.compensated:
                    self.s.carry[output] = 0
                sample.status |= LIMITED
