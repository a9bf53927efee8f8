"""The numbers of the integer estimator that do not come from the ranges. docs/fixed-point.md gives the reasons."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

from rlsgen.spec.fixed.values import FULL_SCALE

if TYPE_CHECKING:
    from rlsgen.spec.document import Spec

LONGEST_MEMORY = 100_000
"""Rows. With more, the newest would keep too few bits."""
MOST_SHIFT = 11
"""Of a weight, in the longest memory."""
SHORTEST_FORGETTING = 0.5
"""One halving of the factor must make room for the next sample."""


@dataclass(frozen=True)
class Constants:
    growth: int
    """Each sample weighs more than the one before by this share of full scale, in place of forgetting."""
    first_shift: int
    last_shift: int
    """The weight falls no further. Without forgetting, a longer memory would gain less than rounding takes."""
    most_shift: int = MOST_SHIFT
    energy_max: int = 1 << 27
    """Of the squared weights, in full scales. So no column of the factor is longer than 0.36 of full scale."""
    dither_step: int = 40503
    """2^16 over the golden ratio, so that the dither covers its range evenly."""
    least_pivot: int = 32
    """A rotation starts from at least this, so that rounding cannot pass for a regressor and use up a row."""
    pivot_min: int = 16
    """Times the root of the memory. Rounding alone gives a pivot of a few."""
    roots: tuple[int, ...] = tuple(round(128 / math.sqrt((index + 0.5) / 32)) for index in range(8, 64))
    """128 / sqrt(q), for q from 1/4 to 2 in steps of 1/32."""

    @property
    def most_rows(self) -> int:
        """In memory, at the least weight."""
        return (self.energy_max << 2 * (self.last_shift + 1)) // FULL_SCALE


def resolve(spec: "Spec") -> Constants:
    growth = round(FULL_SCALE * (spec.settings.forgetting**-0.5 - 1))
    return Constants(growth, 2 + spec.regression.rows.bit_length() // 2, MOST_SHIFT if growth else 9)
