"""A simulated plant that stays inside a fixed32 spec's ranges."""

import numpy as np

from rlsgen.calls import Array, Calls, update_calls
from rlsgen.spec import Spec

NOISE = 0.01
"""Over the smallest term."""


class PlantInRange:
    """Independent regressors, whose terms together fit the output's range."""

    def __init__(self, spec: Spec) -> None:
        self.spec, self.random, formats = spec, np.random.default_rng(0), spec.formats
        self.low, self.high = np.array([(each.low * each.step, each.high * each.step) for each in formats.parameters]).T
        *largest, output = np.max([[value.largest for value in row] for row in formats.rows], axis=0)
        largest = np.maximum(largest, 2**28 * np.array(formats.regressor_steps))
        output = max(output, 2**28 * formats.output_step)
        reaches = np.maximum(-self.low, self.high)
        self.sizes: Array = np.minimum(largest / 2, output / len(largest) / reaches)
        self._least_term = float(np.min(self.sizes * (self.high - self.low))) / 4
        self.noise = NOISE * self._least_term

    def truth(self) -> Array:
        """In the middle half of each range, and not at its centre."""
        offset = self.random.uniform(0.125, 0.25, len(self.low)) * self.random.choice([-1, 1], len(self.low))
        return np.asarray(self.low + (self.high - self.low) * (0.5 + offset))

    def changed(self, theta: Array) -> Array:
        """Toward the centre. Each term changes by as much, or the large would push the small to their edges."""
        return np.asarray(theta - np.sign(2 * theta - self.low - self.high) * self._least_term / self.sizes)

    def excitation(self, count: int) -> Array:
        return np.asarray(self.sizes * self.random.uniform(-1, 1, (count, self.spec.regression.rows, len(self.low))))

    def outputs(self, phi: Array, theta: Array) -> Array:
        """`theta` may have a row for each sample."""
        clean = (phi * theta[..., None, :]).sum(axis=-1)
        return np.asarray(clean + self.noise * self.random.normal(size=clean.shape))

    def updates(self, phi: Array, theta: Array) -> Calls:
        return update_calls(self.spec, phi, self.outputs(phi, theta))
