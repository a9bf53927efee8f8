"""The standard errors that `run` and the report give."""

import math

import numpy as np

from rlsgen.analysis.identification.whiteness import WhitenessTest
from rlsgen.analysis.masks import stretches
from rlsgen.calls import Array
from rlsgen.spec import Spec

RECENT = 3
"""Memories over which the noise is measured."""


class Uncertainty:
    """Takes a run's samples in order, with readings of the covariance between them."""

    def __init__(self, spec: Spec, samples: int, rows: int) -> None:
        """`samples` is about how many will come, with `rows` rows each."""
        n, m = spec.regression.n, spec.regression.m
        self._spec, self._rows = spec, rows
        self.whiteness = WhitenessTest(rows * m)
        # Past about a memory the estimate follows the noise, and the sums of scores stop growing.
        self._batch = max(int(min(spec.settings.memory / 2, (samples / spec.model.decimate) ** 0.5)), 1)
        self._unbatched = np.zeros((0, m, n))
        self._gram, self._single, self._batched = np.zeros((n, n)), np.zeros((m, n, n)), np.zeros((m, n, n))
        self._squares, self._counts, self._used = [np.zeros(m)], [0], [0]
        self._usual_size = 0.0
        self._variances: list[Array] = []
        self._held: list[Array] = []

    def add(self, phi: Array, innovation: Array, used: int, is_settled: Array) -> None:
        """Regressors [samples, rows, n] and innovations [samples, rows, m], of which `used` were applied."""
        self.whiteness.add(np.where(is_settled[:, None, None], innovation, np.nan))
        phi, innovation = phi[is_settled], innovation[is_settled]
        self._squares[-1] += np.square(innovation).sum(axis=(0, 1))
        # Rows that a model gates off carry no noise, and neither does the prefilter's fading memory of earlier ones.
        sizes = np.abs(np.concatenate([phi, innovation], axis=2)).max(axis=2)
        self._usual_size = max(self._usual_size, float(np.median(sizes[sizes > 0])) if sizes.any() else 0)
        self._counts[-1] += int(np.count_nonzero(sizes > self._spec.real.epsilon * self._usual_size))
        self._used[-1] += used
        flat = phi.reshape(-1, phi.shape[-1])
        self._gram += flat.T @ flat
        scores = np.concatenate([self._unbatched, np.einsum("klm,kln->kmn", innovation, phi)])
        whole, self._unbatched = np.split(scores, [len(scores) // self._batch * self._batch])
        sums = whole.reshape(-1, self._batch, *whole.shape[1:]).sum(axis=1)
        for total, terms in ((self._single, whole), (self._batched, sums)):
            total += terms.transpose(1, 2, 0) @ terms.transpose(1, 0, 2)

    def read(self, variances: Array, held: Array) -> None:
        """The diagonal of P and the held parameters, after the samples so far."""
        self._variances.append(variances)
        self._held.append(held)
        self._squares.append(np.zeros_like(self._squares[0]))
        self._counts.append(0)
        self._used.append(self._used[-1])

    def noise(self, reading: int = -1) -> Array:
        """[m]: the rms of the innovations in the last memories before a reading, and at most the later half."""
        stop = reading % len(self._variances) + 1
        counts = np.array(self._counts[:stop])
        is_recent = counts.sum() - np.cumsum(counts) < min(
            RECENT * self._spec.settings.memory * self._rows, counts.sum() / 2
        )
        with np.errstate(invalid="ignore"):
            return np.asarray(np.sqrt(np.array(self._squares[:stop])[is_recent].sum(axis=0) / counts[is_recent].sum()))

    def colour(self) -> Array:
        """[m, n]: by what factor correlated residuals widen each standard error.

        It is the sandwich estimate with the scores summed in batches, over that with the scores taken singly.
        """
        if self.whiteness.result().is_white or not np.isfinite(self._batched + self._single).all():
            return np.ones(self._single.shape[:2])
        sizes = np.sqrt(np.where(self._gram.diagonal() > 0, self._gram.diagonal(), 1))
        bread = np.linalg.pinv(self._gram / sizes / sizes[:, None], 1e-13, hermitian=True) / sizes
        batched, single = (((bread @ meat) * bread).sum(axis=-1) for meat in (self._batched, self._single))
        return np.asarray(
            np.sqrt(np.maximum(np.divide(batched, single, out=np.ones_like(single), where=single > 0), 1))
        )

    def standard_errors(self) -> Array:
        """[readings, m, n]. A held parameter has the one from when it was last excited, or NaN if it never was."""
        settings, hold, used = self._spec.settings, self._spec.bounds.hold, np.array(self._used[:-1])
        noise = np.array([settings.noise or self.noise(k) for k in range(len(used))])
        factor = settings.forgetting if settings.tracking in ("exponential", "adaptive") else 1.0
        # Forgetting inflates P beyond the estimate's true scatter, by 1 + λ once the memory is full.
        variances = np.array(self._variances, float) * ((1 + factor**used) / (1 + factor))[:, None]
        with np.errstate(all="ignore"):
            errors = noise[:, :, None] * np.sqrt(variances)[:, None] * self.colour()
        if hold:
            # P has already grown for this long when a hold begins.
            delay = (math.log(hold.fall_max) + 1) * settings.memory
            for j, is_held in enumerate(np.transpose(self._held)):
                for start, stop in stretches(is_held):
                    before = np.flatnonzero(used[:start] >= min(used[start] - delay, used[max(start - 1, 0)]))
                    before = before[~is_held[before]]
                    errors[start:stop, :, j] = (
                        errors[before[variances[before, j].argmin()], :, j] if len(before) else np.nan
                    )
        return np.asarray(errors)
