"""The prefilter as integer statements. The sum of the impulse response's sizes bounds each value, on any input."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce

from rlsgen.spec.filters import Filter, Section
from rlsgen.spec.fixed import values as fx
from rlsgen.spec.fixed.values import Fixed

SLOWEST_DECAY = 1e-5
SLACK = 1 + 1 / 16
"""Rounding adds a few counts over the decay to a value: at most a thousandth of its range."""


@dataclass(frozen=True)
class FixedFilter:
    """Its input is `input`, in steps of 1. It reads its state as `state`, with the index in place of a lag."""

    statements: tuple[tuple[str, Fixed], ...]
    """Each names a value for the later ones."""
    next_state: tuple[Fixed, ...]
    output: Fixed


def fixed_filter(design: Filter) -> FixedFilter:
    statements: list[tuple[str, Fixed]] = []
    next_state: list[Fixed] = []
    value = Fixed("read", 1.0, -fx.LARGEST, fx.LARGEST, name="input")
    for index, section in enumerate(design.sections, 1):
        if section.decay < SLOWEST_DECAY:
            cause = f"the prefilter's time constant is over {1 / SLOWEST_DECAY:,.0f} samples"
            raise fx.Unscalable(cause, "raise its cut-off, or use model.decimate")
        value = _section(section, value, str(index), statements, next_state)
    return FixedFilter(tuple(statements), tuple(next_state), value)


def _gain(section: Section, taps: Sequence[float]) -> float:
    """The most that this mix of level, slope and curve can be, over the largest input."""
    import numpy as np
    from scipy.signal import lfilter

    impulse = np.zeros(round(30 / section.decay))
    impulse[0] = 1
    response = lfilter(replace(section, taps=tuple(taps)).numerator, section.denominator, impulse)
    # The last bits differ between machines, and the generated code should not.
    return float(f"{SLACK * np.abs(response).sum():.3g}")


def _section(
    section: Section, source: Fixed, suffix: str, statements: list[tuple[str, Fixed]], next_state: list[Fixed]
) -> Fixed:
    def named(name: str, value: Fixed) -> Fixed:
        statements.append((name + suffix, value))
        return fx.read(name + suffix, value)

    def state(index: int, largest: float, largest_change: float) -> Fixed:
        step = fx.finest_step(max(largest, largest_change), source.step)
        return Fixed("read", step, -round(largest / step), round(largest / step), amount=index, name="state")

    def advanced(name: str, old: Fixed, change: Fixed, largest_change: float) -> Fixed:
        change = fx.rescaled(fx.narrowed(change, largest_change), old.step)
        return named(name, Fixed("add", old.step, old.low, old.high, (old, change)))

    levels, slopes, curves = (source.largest * _gain(section, (0,) * order + (1,)) for order in range(3))
    old_level = state(len(next_state), levels, slopes)
    pull = fx.scaled(fx.subtracted(source, old_level), section.rate)
    if section.damping is None:
        changes = [named("slope", fx.narrowed(pull, slopes))]
    else:
        old_slope = state(len(next_state) + 1, slopes, curves)
        curve = named("curve", fx.narrowed(fx.subtracted(pull, fx.scaled(old_slope, section.damping)), curves))
        changes = [advanced("slope", old_slope, curve, curves), curve]
    level = advanced("level", old_level, changes[0], slopes)
    next_state += [level, *changes[:-1]]
    terms = [fx.scaled(value, tap) for value, tap in zip((level, *changes), section.taps, strict=False) if tap]
    return named("output", reduce(fx.added, terms))
