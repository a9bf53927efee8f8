"""The integer operations that are not exact."""

from rlsgen.spec.fixed.hold import OCTAVE


def product(a: int, b: int) -> int:
    """a b / 2^30, without the product of the two low halves."""
    a_low = (a + 2**14) % 2**15 - 2**14
    return (a * b - a_low * (b % 2**15) + 2**29) >> 30


def quotient(a: int, b: int) -> int:
    size = (abs(a) << 30) // abs(b)
    return size if (a < 0) == (b < 0) else -size


def logarithm(value: int) -> int:
    """Mitchell's: the exponent, and the next bits as the fraction."""
    value |= 1
    exponent = value.bit_length() - 1
    return OCTAVE * (exponent - 1) + (OCTAVE * value >> exponent)


def near_logarithm(value: int) -> int:
    """For a value from 2^29 to 2^31."""
    exponent = 30 if value >> 30 else 29
    return OCTAVE * (exponent - 1) + (OCTAVE * value >> exponent)


def sum_logarithm(value: int) -> int:
    """Of a sum of squares, from the 30 bits at one of three places."""
    dropped = 32 if value >> 40 else 10 if value >> 30 else 0
    return logarithm(value >> dropped) + OCTAVE * dropped
