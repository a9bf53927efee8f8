"""Between the integers of a fixed32 estimator and the values that they stand for."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from rlsgen.spec import Spec
from rlsgen.spec.fixed.values import FULL_SCALE

INVALID = -(2**31)
"""It stands for NaN, and is outside every range."""


def to_counts(values: ArrayLike, steps: Sequence[float]) -> NDArray[np.int32]:
    """The steps go along the last axis. Halves round away from zero, as in the header's macro."""
    with np.errstate(over="ignore", invalid="ignore"):
        counts = np.divide(values, np.squeeze(steps), dtype=float)
        counts += np.copysign(0.5, counts)
        counts[~(np.abs(counts) < 2e9)] = INVALID
        return np.ascontiguousarray(counts, np.int32)


def from_counts(counts: NDArray[Any], steps: Sequence[float]) -> NDArray[np.float64]:
    return np.where(counts == INVALID, np.nan, counts * np.squeeze(steps))


def factor_of(spec: Spec, states: NDArray[Any]) -> NDArray[np.float64]:
    """[states, n, n + 1]: [R z] in the rows' own units and order, for a newest weight of 1."""
    n, formats = spec.regression.n, spec.formats
    factor, axes = np.zeros((len(states), n, n + 1)), np.arange(n)
    factor[:, *np.triu_indices(n, m=n + 1)] = states["factor"]
    factor[:, axes, axes] = np.maximum(factor[:, axes, axes], 1)
    weight = states["gain"] / FULL_SCALE / 2.0 ** states["shift"]
    in_order = factor[..., np.argsort([*spec.bounds.order, n])]
    return np.asarray(in_order * [*formats.regressor_steps, formats.output_step] / weight[:, None, None])


def covariance_of(spec: Spec, states: NDArray[Any]) -> NDArray[np.float64]:
    """[states, n, n]: P is the inverse of R'R. The C never needs it."""
    root = np.linalg.inv(factor_of(spec, states)[..., :-1])
    return np.asarray(root @ root.swapaxes(1, 2))
