"""Expressions in scaled integers. Interval arithmetic, rounding included, proves that each value fits its word."""

import math
from dataclasses import dataclass, replace
from typing import Literal

FULL_SCALE = 1 << 30
"""A product of two values is divided by this."""
LARGEST = FULL_SCALE - (1 << 10)
"""No value exceeds this in size, so a sum of two, or one that is being rounded, fits 32 bits."""
ROOM = LARGEST - 16
"""A format is chosen for this size, which leaves room for rounding."""
STEPS = (2.0**-100, 2.0**100)

Arithmetic = Literal["shift", "product", "quotient", "power", "add", "subtract", "negate", "abs", "sign", "min", "max"]
Operation = Literal["literal", "read", "checked", "prefilter"] | Arithmetic


class Unscalable(Exception):
    """No format holds the value. It takes a cause and a fix."""


@dataclass(frozen=True)
class Fixed:
    """An integer from `low` to `high`, which stands for that many times `step`."""

    operation: Operation
    step: float
    low: int
    high: int
    operands: tuple["Fixed", ...] = ()
    amount: int = 0
    """The lag that is read, the bits shifted left, the exponent, or which of the prefilter's states it uses."""
    name: str = ""

    def __post_init__(self) -> None:
        if not STEPS[0] < self.step < STEPS[1]:
            raise Unscalable("a value is too large or too small for any format", "change the signals' units")
        if self.size > LARGEST:
            raise Unscalable(
                "a part of an expression is lost in rounding", "drop that part, or narrow its signals' ranges"
            )

    @property
    def size(self) -> int:
        return max(-self.low, self.high)

    @property
    def is_checked(self) -> bool:
        return self.operation == "checked" or any(operand.is_checked for operand in self.operands)

    @property
    def largest(self) -> float:
        """In its own unit."""
        return self.size * self.step


def literal(count: int, step: float) -> Fixed:
    return Fixed("literal", step, count, count)


def constant(value: float) -> Fixed:
    return literal((value > 0) - (value < 0), abs(value) or 1.0)


def read(name: str, like: Fixed, lag: int = 0) -> Fixed:
    return Fixed("read", like.step, like.low, like.high, amount=lag, name=name)


def finest_step(largest: float, base: float = 1.0, room: float = ROOM) -> float:
    """The smallest power of two times `base` in which this size fits."""
    return math.ldexp(base, math.frexp(largest / base / room)[1]) if largest else base


def shifted(x: Fixed, bits: int) -> Fixed:
    """To the left; or to the right, rounded."""
    if not bits:
        return x
    step = math.ldexp(x.step, -bits)
    low, high = (end << bits if bits > 0 else (end + (1 << ~bits)) >> -bits for end in (x.low, x.high))
    if x.operation == "literal":
        return literal(low, step)
    if bits < -30:
        return Fixed("shift", step, 0, 0, (shifted(x, -30),), -30)
    if x.operation == "shift" and x.amount > 0:
        return replace(shifted(x.operands[0], x.amount + bits), step=step, low=low, high=high)
    return Fixed("shift", step, low, high, (x,), bits)


def normalised(x: Fixed) -> Fixed:
    return shifted(x, max((LARGEST // max(x.size, 1)).bit_length() - 1, 0))


def rescaled(x: Fixed, step: float) -> Fixed:
    """The same value in another format, which must have room for it."""
    if x.operation == "literal":
        return literal(round(x.low * x.step / step), step)
    if abs(math.log2(x.step / step) - (bits := round(math.log2(x.step / step)))) < 2**-31:
        return replace(shifted(x, bits), step=step)
    wide = normalised(x)
    mantissa, bits = math.frexp(wide.step / step)
    if mantissa * FULL_SCALE > LARGEST:
        mantissa, bits = mantissa / 2, bits + 1
    return replace(shifted(_product(literal(round(mantissa * FULL_SCALE), 1.0), wide), bits), step=step)


def narrowed(x: Fixed, largest: float) -> Fixed:
    """For a value that is known to be smaller than its operands' intervals suggest."""
    size = math.ceil(largest / x.step)
    return replace(x, low=max(x.low, -size), high=min(x.high, size))


def checked(x: Fixed, low: float, high: float) -> Fixed:
    """Outside this range, the sample is rejected."""
    least, most = max(x.low, math.ceil(low / x.step)), min(x.high, math.floor(high / x.step))
    if least > most:
        raise Unscalable(f"a range of {low:g} to {high:g} holds no value that its signals can give", "correct it")
    return x if (least, most) == (x.low, x.high) else Fixed("checked", x.step, least, most, (x,))


def negated(x: Fixed) -> Fixed:
    return literal(-x.low, x.step) if x.low == x.high else Fixed("negate", x.step, -x.high, -x.low, (x,))


def scaled(x: Fixed, factor: float) -> Fixed:
    """It takes no arithmetic: only the format changes."""
    if not factor:
        return constant(0)
    return replace(x if factor > 0 else negated(x), step=x.step * abs(factor))


def absolute(x: Fixed) -> Fixed:
    return Fixed("abs", x.step, max(x.low, -x.high, 0), x.size, (x,))


def sign(x: Fixed) -> Fixed:
    return Fixed("sign", 1.0, -1, 1, (x,))


def _aligned(a: Fixed, b: Fixed, largest: float) -> tuple[Fixed, Fixed]:
    """In one format, which the larger variable reaches by a shift."""
    base = max(a, b, key=lambda x: (x.low != x.high, x.largest)).step
    step = finest_step(largest, base)
    if a.step == b.step > step:
        return a, b
    return rescaled(a, step), rescaled(b, step)


def added(a: Fixed, b: Fixed) -> Fixed:
    a, b = _aligned(a, b, a.largest + b.largest)
    return Fixed("add", a.step, a.low + b.low, a.high + b.high, (a, b))


def subtracted(a: Fixed, b: Fixed) -> Fixed:
    a, b = _aligned(a, b, a.largest + b.largest)
    return Fixed("subtract", a.step, a.low - b.high, a.high - b.low, (a, b))


def extreme(which: Literal["min", "max"], a: Fixed, b: Fixed) -> Fixed:
    a, b = _aligned(a, b, max(a.largest, b.largest))
    pick = min if which == "min" else max
    return Fixed(which, a.step, pick(a.low, b.low), pick(a.high, b.high), (a, b))


def _product(a: Fixed, b: Fixed) -> Fixed:
    """It is off by at most one count."""
    corners = [one * other for one in (a.low, a.high) for other in (b.low, b.high)]
    low, high = min(corners) // FULL_SCALE - 1, max(corners) // FULL_SCALE + 2
    return Fixed("product", a.step * b.step * FULL_SCALE, low, high, (a, b))


def multiplied(a: Fixed, b: Fixed) -> Fixed:
    for one, other in ((a, b), (b, a)):
        if one.low == one.high:
            return scaled(other, one.low * one.step)
    return raised(a, 2) if a == b else _product(normalised(a), normalised(b))


def raised(x: Fixed, exponent: int) -> Fixed:
    """The base fills its word, or each factor would cost up to a bit."""
    if not x.size:
        return x
    base = result = rescaled(x, x.largest / ROOM)
    for _ in range(exponent - 1):
        result = _product(result, base)
    low = result.low if exponent % 2 else max(result.low, -2 * exponent)
    return Fixed("power", result.step, low, result.high, (base,), exponent)


def divided(a: Fixed, b: Fixed) -> Fixed:
    b = normalised(b)
    least = max(b.low, -b.high)
    if least < FULL_SCALE >> 16:
        raise Unscalable(
            "a divisor's range includes zero, or its ends are over 30,000 to 1 apart",
            "narrow the ranges of its signals, or use max()",
        )
    if b.low == b.high:
        return scaled(a, 1 / (b.low * b.step))
    a = rescaled(a, finest_step(a.largest, a.step, least * (ROOM / FULL_SCALE) - 2))
    corners = [one * FULL_SCALE // other for one in (a.low, a.high) for other in (b.low, b.high)]
    return Fixed("quotient", a.step / b.step / FULL_SCALE, min(corners), max(corners) + 1, (a, b))
