"""The layout of a fixed32 estimator's saved block. docs/fixed-point.md has it too."""

import zlib
from dataclasses import dataclass
from typing import TYPE_CHECKING

from rlsgen.spec.saved_format import MAGIC

if TYPE_CHECKING:
    from rlsgen.spec.document import Spec

VERSION = 1
LOG_MAX = 1 << 16
"""No logarithm of the hold is larger in size."""


@dataclass(frozen=True)
class FixedBlock:
    """The head, each field's words, and a CRC-32 of every byte before it."""

    head: tuple[int, ...]
    """The magic word, the version, and a checksum of the model and its formats."""
    words: dict[str, int]
    """How many each field of the state has."""

    @property
    def offsets(self) -> dict[str, int]:
        """In bytes."""
        counts = list(self.words.values())
        return {name: 4 * (len(self.head) + sum(counts[:index])) for index, name in enumerate(self.words)}

    @property
    def length(self) -> int:
        return 4 * (len(self.head) + sum(self.words.values()) + 1)


def fixed_block(spec: "Spec") -> FixedBlock:
    n, formats = spec.regression.n, spec.formats
    steps = (step.hex() for step in (*formats.regressor_steps, formats.output_step, formats.prediction_step))
    meaning = zlib.crc32(";".join([spec.precision, *spec.regression.meaning, *steps]).encode())
    words = {"theta": n, "factor": n * (n + 3) // 2, "gain": 1, "shift": 1, "energy": 1, "dither": 1, "held": n}
    words |= {"residual_sum": 2, "news": n, "peak_power": n, "least_variance": n}
    words |= dict.fromkeys(("rechecks", "round", "age", "axis"), 1)
    return FixedBlock((MAGIC, VERSION, meaning), words)
