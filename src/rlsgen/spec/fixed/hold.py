"""The constants of the hold in fixed32, as logarithms. docs/fixed-point.md states its rule."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

from rlsgen.spec.fixed.values import FULL_SCALE
from rlsgen.spec.hold import FALL, FRISCH, LONGEST_PEAK, MARGIN, SURE

if TYPE_CHECKING:
    from rlsgen.spec.document import Spec

OCTAVE = 256
"""The hold compares powers as base-2 logarithms, in these counts to a factor of 2."""
UNRESOLVED = 4
"""The bit of `held` that an update sets for a pivot that is only rounding. The others speak of the next sample."""
NO_PEAK = -32 * OCTAVE
PLAIN_MOTION = 1 / 16
"""Of a regressor's range. No sensor is that noisy, so a theta0 gives way to it."""


def octaves(ratio: float) -> int:
    return round(OCTAVE * math.log2(ratio))


@dataclass(frozen=True)
class Rule:
    """The columns are the constants, then the inputs, then the regressors that read the output: its lags."""

    constants: int
    first_lag: int
    inputs: range
    """The columns that show whether a dynamic plant is driven. Empty for any other model."""
    is_filtered: bool
    starts_held: bool
    first_peaks: tuple[int, ...]
    young: int
    """Updates before the residual is known well enough to judge by."""
    unproven_young: int
    """The same for a theta0, in samples that the prefilter leaves independent, up to a memory."""
    fall_max: int
    span_min: int
    significant: int
    rounding: int
    """The least residual per row: a count for each term, so that silence cannot pass for a perfect fit."""
    frisch: int = octaves(FRISCH)
    margin: int = octaves(MARGIN)
    sure: int = octaves(SURE)
    slack: int = octaves(1.15)
    """For the errors of the logarithms, where a square wave's samples are compared with its power."""


def resolve(spec: "Spec") -> Rule:
    model, rate, prefilter = spec.regression, 1 - spec.settings.forgetting, spec.regression.pipeline.prefilter
    constants, first_lag = sum(model.is_constant), model.n - sum(model.reads_output)
    # Without a constant, a steady input excites the first column. A second input tells that from motion.
    first_input = constants or int(first_lag > 1)
    is_dynamic = constants < first_lag < model.n and model.rows == 1
    lowpass = [section for section in prefilter.sections if section.taps[0]] if prefilter else []
    colour, young = max(1, 2 * sum(1 / section.decay for section in lowpass)), 2 * model.n + 16
    span_min = 1 / max(rate, 1 / LONGEST_PEAK)
    fall_max, starts_held = octaves(FALL * max(1, 10 * model.n * rate)), any(spec.settings.theta0[0])
    sizes = (max(FULL_SCALE // 4, *(row[i].size for row in spec.formats.rows)) for i in spec.bounds.order)
    return Rule(
        constants,
        first_lag,
        inputs=range(first_input, first_lag) if is_dynamic else range(0),
        is_filtered=prefilter is not None,
        starts_held=starts_held,
        first_peaks=tuple(
            octaves((size * PLAIN_MOTION) ** 2 / FULL_SCALE) + fall_max if starts_held else NO_PEAK for size in sizes
        ),
        young=young,
        unproven_young=round(min(young * colour, max(young, span_min))),
        fall_max=fall_max,
        span_min=octaves(model.rows * span_min),
        significant=octaves(SURE * colour),
        rounding=octaves(model.n),
    )
