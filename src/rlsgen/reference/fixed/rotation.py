"""One Givens rotation of a weighted row x into a row of [R z], as three shears. x has one more fractional bit."""

from typing import NamedTuple

from rlsgen.spec.fixed.constants import Constants
from rlsgen.spec.fixed.values import FULL_SCALE


class Reciprocal(NamedTuple):
    root: int
    error: int
    shift: int

    def of(self, numerator: int) -> int:
        """Over the pivot, in 2^-30."""
        return _corrected(self.root * (numerator << self.shift) >> 15, self.error)


def _corrected(x: int, error: int) -> int:
    return x + ((x >> 15) * error >> 11)


def angle(pivot: int, size: int) -> tuple[int, int, Reciprocal]:
    """The tangent of half of it in 2^-15, its sine in 2^-30, and the reciprocal of the new pivot."""
    shift = 30 - max(pivot, size >> 1).bit_length()
    a, b = pivot << shift, size << shift >> 1
    q = ((a >> 15) ** 2 + (b >> 15) ** 2) >> 15
    guess = Constants.roots[(q >> 10) - 8]
    better = guess * ((3 * 2**29 - q * guess**2) >> 14) >> 8
    root = better * ((3 * 2**30 - (q * better >> 15) * better) >> 16) >> 15
    sine, versine = root * b >> 15, FULL_SCALE - (root * a >> 15)
    u, tangent = versine >> 16, sine >> 14
    for _ in range(4):
        tangent += tangent * u >> 15
        u = u * u >> 15
    tangent = min((tangent + 3) >> 2, 2**15 - 1)
    error = (versine - (tangent * sine >> 15)) >> 4
    return tangent, _corrected(sine, error), Reciprocal(root, error, shift)


def rotate(factor: memoryview, start: int, x: list[int], j: int, dither: int) -> Reciprocal:
    """The row of the factor begins at `start`, and x at j."""
    pivot, size = max(factor[start], Constants.least_pivot), abs(x[j])
    tangent, sine, reciprocal = angle(pivot, size)
    factor[start] = pivot + ((tangent * size + dither) >> 16)
    if x[j] < 0:
        tangent, sine = -tangent, -sine
    sine_low = (sine + 2**15) % 2**16 - 2**15
    for entry, k in enumerate(range(j + 1, len(x)), start + 1):
        before, r = x[k], factor[entry]
        half_way = r + (tangent * before >> 16)
        x[k] = after = before - ((sine * half_way - sine_low * (half_way & 0xFFFF) + 2**28) >> 29)
        factor[entry] = r + ((tangent * (before + after) + dither) >> 16)
    return reciprocal
