"""A piecewise-constant fit of a log's rows behind a prefilter, and the description length that ranks such fits.

With a monic prefilter the residuals are an ARMAX model's innovations, so the ranking is by maximum likelihood.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import numpy.linalg as la

from rlsgen.analysis.identification import fitting
from rlsgen.analysis.identification.filters import Filter
from rlsgen.calls import Array

MOST_BLOCKS = 64
ROWS_PER_PARAMETER = 10
WORKING = 0.1
"""A block works if its weakest direction has this share of the information of the best block's."""
PERSISTENT = 0.3
"""A window is persistently exciting if its weakest direction has this share of the mean information."""


def prefilter(time_constants: tuple[float, ...]) -> Filter:
    """Real poles, in samples; one at 0 is left out."""
    return Filter.of([1], np.atleast_1d(np.poly([np.exp(-1 / each) for each in time_constants if each])))


@dataclass(frozen=True)
class Blocks:
    """Equal stretches of the log, each with parameters and a noise variance of its own."""

    rows: Array
    """[blocks, samples, equations, regressors | output], with the regressors orthonormal over the whole log."""
    counts: Array
    basis: Array

    @cached_property
    def _fits(self) -> tuple[Array, Array, Array]:
        rows = self.rows.reshape(len(self.rows), -1, self.rows.shape[-1])
        products = rows.mT @ rows
        information, cross = products[:, :-1, :-1], products[:, :-1, -1:]
        theta = la.solve(information + 1e-12 * np.eye(information.shape[1]), cross)
        squares = products[:, -1, -1] - np.sum(theta * cross, axis=(1, 2))
        floor = 1e-13 * products[:, -1, -1].mean() + 1e-300
        return information, theta[..., 0], np.maximum(squares, floor) / np.maximum(self.counts - theta.shape[1], 1)

    @property
    def cost(self) -> float:
        """Schwarz's criterion, per row."""
        total, used = self.counts.sum(), np.count_nonzero(self.counts)
        return float((self.counts @ np.log(self._fits[2]) + used * self.rows.shape[-1] * np.log(total)) / total)

    @cached_property
    def works(self) -> Array:
        weakest = la.eigvalsh(self._fits[0])[:, 0]
        return np.asarray(weakest >= min(WORKING * weakest.max(), weakest.max()))

    @property
    def theta(self) -> Array:
        """Of the working block that determines it best."""
        information, theta, variances = (each[self.works] for each in self._fits)
        return np.asarray(self.basis @ theta[np.argmax(la.slogdet(information / variances[:, None, None])[1])])

    @property
    def working_samples(self) -> int:
        return int(self.works.sum() * self.rows.shape[1])

    @property
    def variance(self) -> float:
        return float(np.median(self._fits[2][self.works]))

    @property
    def regressor_sizes(self) -> Array:
        """[samples, regressors]: the largest of each among a sample's equations."""
        return np.asarray(np.abs(np.concatenate(self.rows)[..., :-1] @ la.inv(self.basis)).max(axis=1))

    @property
    def covariance(self) -> Array:
        """Of an estimate from one typical working sample: M samples give an M-th of it."""
        inverse = la.pinv(self._fits[0][self.works].sum(axis=0) / self.working_samples, hermitian=True)
        return np.asarray(self.variance * self.basis @ inverse @ self.basis.T)

    def exciting_window(self) -> int:
        """The fewest samples, within a factor of 1.5, of which most working stretches are persistently exciting."""
        samples = self.rows[self.works][..., :-1].reshape(self.working_samples, self.rows.shape[2], -1)
        samples = samples @ fitting.orthonormal_basis(samples.reshape(-1, samples.shape[2]))[0]
        length = ROWS_PER_PARAMETER * samples.shape[2]
        while length < len(samples):
            windows = fitting.blocks(samples, length).reshape(len(samples) // length, -1, samples.shape[2])
            if np.median(la.eigvalsh(windows.mT @ windows)[:, 0]) >= PERSISTENT * length / len(samples):
                return length
            length += length // 2
        return len(samples)


def best_blocks(samples: Array, time_constants: tuple[float, ...]) -> Blocks | None:
    """Of [samples, equations, regressors | output], zero where missing. None unless they determine every parameter."""
    is_present, n = np.asarray(samples.any(axis=2)), samples.shape[2] - 1
    if is_present.any(axis=1).sum() < ROWS_PER_PARAMETER * n:
        return None
    filtered = prefilter(time_constants)(samples) * is_present[..., None]
    flat = filtered.reshape(-1, n + 1)
    basis = fitting.orthonormal_basis(flat[:, :-1])[0]
    if basis.shape[1] < n:
        return None
    rows = np.column_stack([flat[:, :-1] @ basis, flat[:, -1]]).reshape(samples.shape)
    splits, count = [], 1
    while count <= MOST_BLOCKS and (length := len(rows) // count) >= ROWS_PER_PARAMETER * n:
        counts = fitting.blocks(is_present, length).sum(axis=(1, 2))
        splits.append(Blocks(fitting.blocks(rows, length), counts, basis))
        count *= 2
    return min(splits, key=lambda blocks: blocks.cost)
