"""Exponential forgetting: P is divided by lambda in the same pass that takes in the first row."""

import numpy as np

from rlsgen.calls import Array
from rlsgen.reference.arithmetic import Real, constant
from rlsgen.reference.part import Part, Sample


def forgetting_factor(part: Part) -> Array:
    """One entry, which follows the state where firmware can set it."""
    return np.asarray(getattr(part.s, "forgetting", constant(part.spec, [part.settings.forgetting])))


class Exponential(Part):
    def prepare(self) -> None:
        self.factor = forgetting_factor(self)

    def on_predict(self, sample: Sample) -> None:
        self.forget_by(sample, self.factor[0])

    def forget_by(self, sample: Sample, forgetting: Real) -> None:
        sample.forgetting = self.row_forgetting = forgetting

    def on_observe(self, sample: Sample, row: Array) -> tuple[Array, Real]:
        forgetting, self.row_forgetting = self.row_forgetting, self.one
        return self.form.observe(self.s.p, row, self.one, forgetting)
