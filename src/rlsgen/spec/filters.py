"""Filter design: from hertz, or from coefficients, to a cascade of sections in delta form."""

import cmath
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import zip_longest

from rlsgen.errors import BadInput
from rlsgen.spec.precision import Precision
from rlsgen.spec.refusals import conflict, invalid_value, missing, out_of_range
from rlsgen.spec.tables import Prefilter

SLOWEST_DECAY = 1e-7
"""The least distance of a pole from the unit circle."""
LARGEST_GAIN = 1e12
SHED = 0.25
"""Of an impulse of noise. What is left of it is then lost in the noise of the rows that follow."""

Factor = tuple[float, ...]
"""(1, c1) or (1, c1, c2), in powers of the delay."""


@dataclass(frozen=True)
class Section:
    """One or two poles, with as many zeros at most. With e = input - level:

        one pole:   slope = rate * e
        two poles:  curve = rate * e - damping * slope;  slope += curve
        both:       level += slope;  output = taps . (level, slope, curve)

    The coefficients are the poles' distances from 1, so rounding them hardly moves a slow pole, and an offset passes
    through `level` alone.
    """

    rate: float
    """The denominator at zero frequency: for one pole, the smoothing factor."""
    damping: float | None
    taps: tuple[float, ...] = (1.0,)
    is_compensated: bool = False
    """Whether what rounding drops from the level is carried to the next sample (Kahan's sum)."""

    @property
    def size(self) -> int:
        """Its state is the level, then the slope if it has two poles, then the carry."""
        return 1 + (self.damping is not None) + self.is_compensated

    @property
    def denominator(self) -> Factor:
        if self.damping is None:
            return 1.0, self.rate - 1
        return 1.0, self.rate + self.damping - 2, 1 - self.damping

    @property
    def numerator(self) -> tuple[float, ...]:
        return tuple(self.rate * value for value in _about_one(self.taps))

    @property
    def poles(self) -> list[complex]:
        if self.damping is None:
            return [1 - self.rate]
        half = (self.rate + self.damping) / 2
        return [1 - half + sign * cmath.sqrt(half * half - self.rate) for sign in (1, -1)]

    @property
    def decay(self) -> float:
        return 1 - max(map(abs, self.poles))

    @property
    def peak_gain(self) -> float:
        points = [1, -1, *(cmath.exp(1j * cmath.phase(pole)) for pole in self.poles)]
        zeros = (abs(sum(tap * (1 - 1 / z) ** power for power, tap in enumerate(self.taps))) for z in points)
        poles = (math.prod(abs(z - pole) for pole in self.poles) for z in points)
        return self.rate * max(above / below for above, below in zip(zeros, poles, strict=True))


@dataclass(frozen=True)
class Filter:
    sections: tuple[Section, ...]

    @property
    def size(self) -> int:
        return sum(section.size for section in self.sections)

    @property
    def memory(self) -> float:
        """The sections' time constants added up, in samples."""
        return sum(1 / section.decay for section in self.sections)

    def magnifies_for(self, order: int, most: int) -> int:
        """For how many samples the impulse response of the `order` slowest low-pass poles matters, if it swells."""
        poles = sorted((pole for each in self.sections if each.taps[0] for pole in each.poles), key=abs)[::-1][:order]
        if len(poles) < 2:
            return 0
        response = [1 + 0j] + [0j] * min(most, round(20 * sum(1 / (1 - abs(pole)) for pole in poles)))
        for pole in poles:
            for k in range(1, len(response)):
                response[k] += pole * response[k - 1]
        sizes = [abs(value) for value in response]
        return max(k for k, size in enumerate(sizes) if size > SHED) if max(sizes) > 1 else 0


def block(kind: str, hertz: float, order: int, period: float | None, real: Precision, key: str) -> Filter:
    """`kind` is lowpass, highpass or derivative."""
    return _finished(list(_butterworth(kind, hertz, order, period, key)), real, key)


def prefilter(table: Prefilter, period: float | None, real: Precision) -> Filter:
    key = "model.prefilter"
    bands = {kind: hertz for kind in ("highpass", "lowpass") if (hertz := getattr(table, kind))}
    if table.a is not None or table.b is not None:
        if bands or table.order:
            raise BadInput(conflict(key, "has both coefficients and a cut-off or order", "keep one or the other"))
        return _finished(_from_coefficients(table.a or [1.0], table.b), real, key)
    if not bands:
        raise BadInput(missing(key, "names no filter", "give lowpass or highpass in hertz, or the coefficients a"))
    if len(bands) == 2 and bands["highpass"] >= bands["lowpass"]:
        raise BadInput(conflict(key, "passes nothing", "put highpass below lowpass"))
    parts = (_butterworth(kind, hertz, table.order or 1, period, f"{key}.{kind}") for kind, hertz in bands.items())
    return _finished([section for part in parts for section in part], real, key)


def _butterworth(kind: str, hertz: float, order: int, period: float | None, key: str) -> Iterator[Section]:
    """The analogue poles s, placed at exp(s * period)."""
    if period is None:
        raise BadInput(missing(key, "a cut-off in hertz needs sample_time", "add it at the top of the spec"))
    if not 0 < hertz < 0.5 / period:
        cause = f"the cut-off {hertz:g} Hz is not between 0 and half the sample rate"
        raise BadInput(invalid_value(key, cause, f"use one below {0.5 / period:g} Hz"))
    radians = 2 * math.pi * hertz * period
    if radians < SLOWEST_DECAY:
        raise BadInput(invalid_value(key, f"the cut-off {hertz:g} Hz is too low for this sample rate", "raise it"))
    angles = [math.pi * (order - 1 - 2 * k) / (2 * order) for k in reversed(range(order // 2))]
    pairs = [cmath.exp(-radians * cmath.exp(1j * angle)) for angle in angles]
    sections = [Section(1 - math.exp(-radians), None)] * (order % 2)
    sections += [Section(abs(1 - pole) ** 2, 1 - abs(pole) ** 2) for pole in pairs]
    for index, section in enumerate(sections):
        if kind == "highpass":
            count = len(section.poles)
            at_nyquist = math.prod(abs(1 + pole) / 2 for pole in section.poles)
            section = replace(section, taps=(0.0,) * count + (at_nyquist / section.rate,))
        elif kind == "derivative" and index == 0:
            section = replace(section, taps=(0.0, 1 / period))
        yield section


def _from_coefficients(a: Sequence[float], b: Sequence[float] | None) -> list[Section]:
    """Without b, the gain at zero frequency is 1. Leading zeros of b would only delay whole rows, and are dropped."""
    if not a[0]:
        raise BadInput(invalid_value("model.prefilter.a", "starts with 0", "start it with 1"))
    if b is not None and not any(b):
        raise BadInput(invalid_value("model.prefilter.b", "is all zeros", "leave it out"))
    if any(value and not 1e-30 < abs(value) < 1e30 for value in (*a, *(b or ()))):
        raise BadInput(invalid_value("model.prefilter", "has a coefficient beyond 1e-30 to 1e30", "scale it, or use 0"))
    poles = _roots(a)
    if (radius := max(map(abs, poles), default=0)) > 1 - SLOWEST_DECAY:
        fix = "keep every root of a inside the unit circle, and write the coefficients with all their digits"
        raise BadInput(invalid_value("model.prefilter.a", f"is unstable: it has a pole of radius {radius:.8g}", fix))
    sections = []
    none: Factor = (1.0,)
    for below, above in list(zip_longest(_factors(poles), _factors(_roots(b or [1])), fillvalue=none)) or [
        (none, none)
    ]:
        rate, has_two = math.fsum(below), max(len(below), len(above)) == 3
        taps = (1.0,) if b is None else tuple(value / rate for value in _about_one(above))
        sections.append(Section(rate, 1 - (*below, 0, 0)[2] if has_two else None, taps))
    if b is not None:
        gain = next(filter(None, b)) / a[0]
        sections[0] = replace(sections[0], taps=tuple(gain * tap for tap in sections[0].taps))
    return sections


def _about_one(coefficients: Sequence[float]) -> list[float]:
    """From powers of x to powers of 1 - x, or back, with one rounding each."""
    exact = list(enumerate(map(Fraction, coefficients)))
    return [float((-1) ** j * sum(math.comb(k, j) * value for k, value in exact)) for j in range(len(exact))]


def _roots(coefficients: Sequence[float]) -> list[complex]:
    """Found as distances from 1, which separates a cluster there."""
    import numpy as np

    distances = np.roots(_about_one(np.trim_zeros(np.array(coefficients, float))[::-1].tolist())[::-1])
    # The last bits differ between linear algebra libraries, and the generated code should not.
    return [1 - complex(float(f"{each.real:.12g}"), float(f"{each.imag:.12g}")) for each in distances]


def _factors(roots: Sequence[complex]) -> list[Factor]:
    """Pairs, the nearest to 1 first, and then the odd one."""
    reals = sorted((root for root in roots if not root.imag), key=lambda root: abs(1 - root))
    pairs = [(root, root.conjugate()) for root in roots if root.imag > 0]
    pairs = sorted([*pairs, *zip(reals[::2], reals[1::2], strict=False)], key=lambda pair: abs(1 - pair[0]))
    factors: list[Factor] = [(1.0, -(p + q).real, (p * q).real) for p, q in pairs]
    return [*factors, (1.0, -reals[-1].real)] if len(reals) % 2 else factors


def _finished(sections: list[Section], real: Precision, key: str) -> Filter:
    """Rounded to the precision, and checked as rounded."""
    # An uncompensated level stops short of its input by up to half a unit in the last place, over the decay.
    is_first_order = len(sections) == 1 and sections[0].damping is None
    slow = 0.999e-3 if is_first_order else 0.05
    rounded, gain = [], 1.0
    for section in sections:
        damping = None if section.damping is None else real.round(section.damping)
        is_compensated = real.size == 4 and min(abs(1 - pole) for pole in section.poles) < slow
        section = Section(real.round(section.rate), damping, tuple(map(real.round, section.taps)), is_compensated)
        if section.decay < SLOWEST_DECAY / 2:
            raise BadInput(out_of_range(key, f"a pole is too near the unit circle for {real.name}", "move it inward"))
        gain *= section.peak_gain
        if not 1 / real.largest < gain <= LARGEST_GAIN:
            raise BadInput(out_of_range(key, f"the filter's gain reaches {gain:.3g}", "scale it to be nearer 1"))
        rounded.append(section)
    return Filter(tuple(rounded))
