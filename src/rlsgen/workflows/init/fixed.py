"""The ranges of a fixed32 spec, from a log and with headroom."""

from typing import Any

import numpy as np

from rlsgen.analysis.accuracy import check_accuracy
from rlsgen.analysis.identification.fitting import rounded
from rlsgen.analysis.rows import log_rows, log_scenario
from rlsgen.calls import Array, Columns
from rlsgen.errors import BadInput
from rlsgen.spec import Spec
from rlsgen.spec.expressions import Binary, deepest_lags, walk
from rlsgen.spec.fixed.constants import LONGEST_MEMORY
from rlsgen.spec.fixed.formats import unchecked_rows
from rlsgen.spec.fixed.ranges import rounded_up, with_headroom
from rlsgen.spec.parts.fixed import FixedEstimate
from rlsgen.workflows.init.settle import Fit, Settled

AMPLE, TIGHT = (2.0, 4.0, 4.0), (1.25, 1.25, 2.0)
"""Headroom of the inputs, the output and the parameters."""
SHORTER_MEMORIES = (2000, 500)
NEED_RESOLUTION = ("rounding-error", "ill-conditioned")
ROW_HEADROOM = 8.0
WORTH_A_CHECK = 8.0
"""What a row's own range must gain in resolution."""
FEWEST_LEVELS = 16
"""Whole numbers with this many values are a converter's counts. With fewer, they may be set points."""
LARGEST_COUNT = 2**24


def in_fixed_point(bare: Spec, fit: Fit, thetas: Array, clean: Columns, columns: Columns) -> Settled:
    """`thetas` has the fit to each steady part of the log, and `clean` the signals without their outliers.

    Headroom and a long memory cost resolution, so they are given up as far as the log needs it.
    """
    if refusals := list(FixedEstimate(bare).unmet_needs()):
        raise BadInput(*refusals)
    own = bare.settings.forgetting
    longest = own if own == 1 else min(own, 1 - 1 / LONGEST_MEMORY)
    factors = (min(longest, 1 - 1 / memory) for memory in SHORTER_MEMORIES)
    for headrooms, forgetting in dict.fromkeys(
        [(AMPLE, longest), (TIGHT, longest), *((TIGHT, each) for each in factors)]
    ):
        ranges = _ranges(bare, fit, thetas, clean, *headrooms)
        estimator = {"noise": rounded(fit.noise_in("fixed32")), "forgetting": forgetting}
        spec = bare.replace(precision="fixed32", ranges=ranges | _row_ranges(bare, ranges, clean), estimator=estimator)
        accuracy = check_accuracy(spec, [log_scenario(spec, "log", columns)])
        if not any(problem.code in NEED_RESOLUTION for problem in accuracy.problems):
            break
    return Settled(spec, accuracy)


def _ranges(
    bare: Spec, fit: Fit, thetas: Array, clean: Columns, of_inputs: float, of_output: float, of_parameters: float
) -> dict[str, Any]:
    model = bare.regression
    outputs = deepest_lags(each.tree for each in model.equations[0].outputs)
    nodes = (node for each in model.expressions for node in walk(each.tree))
    divisors = deepest_lags(node.right for node in nodes if isinstance(node, Binary) and node.symbol == "/")
    signals = {
        name: _signal(np.asarray(clean[name]), of_output if name in outputs else of_inputs, name in divisors)
        for name in model.signals
    }
    # A term that is small now gets the room to explain much of the output.
    sizes = np.maximum(np.abs(thetas).max(axis=0), fit.output_size / fit.scale * of_parameters / 8)
    parameters = {name: with_headroom(size, of_parameters) for name, size in zip(model.parameters, sizes, strict=True)}
    return {"signals": signals, "parameters": parameters}


def _row_ranges(bare: Spec, ranges: dict[str, Any], clean: Columns) -> dict[str, Any]:
    """For a difference, or behind a filter, the signals' ranges allow far more than ever occurs."""
    [allowed] = unchecked_rows(bare.replace(ranges=ranges))
    seen = np.nanmax(np.abs(log_rows(bare, clean).weighted()[:, 0]), axis=0)
    *regressors, output = (
        with_headroom(size, ROW_HEADROOM) if 0 < WORTH_A_CHECK * ROW_HEADROOM * size < value.largest else None
        for size, value in zip(seen, allowed, strict=True)
    )
    return {"regressors": dict(zip(bare.regression.parameters, regressors, strict=True)), "output": output}


def _signal(values: Array, headroom: float, is_divisor: bool) -> Any:
    values = values[np.isfinite(values)]
    smallest, largest = float(np.abs(values).min()), float(np.abs(values).max())
    limits = with_headroom(largest, headroom)
    if is_divisor and (values.min() > 0 or values.max() < 0):
        limits = sorted(float(np.copysign(end, values[0])) for end in (rounded_up(smallest / headroom), limits[1]))
    are_counts = (
        largest < LARGEST_COUNT and (values == np.rint(values)).all() and len(np.unique(values)) >= FEWEST_LEVELS
    )
    return {"range": limits, "step": 1} if are_counts else limits
