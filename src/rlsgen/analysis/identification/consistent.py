"""A consistent estimate of a spec's own structure, on a stretch of the log in which the plant does not change."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rlsgen.analysis.identification import fitting
from rlsgen.analysis.identification.changes import find_changes, richest, steady_parts
from rlsgen.analysis.identification.filters import Filter, stabilised
from rlsgen.analysis.identification.instruments import instrumental_variables
from rlsgen.analysis.identification.prediction_error import Regression, best_noise_model
from rlsgen.analysis.identification.spec_rows import own_output
from rlsgen.analysis.identification.uncertainty import Estimate, least_squares
from rlsgen.calls import Array
from rlsgen.spec import Spec

MOST_VALUES = 600_000
"""The numbers in one stretch's rows. More would hardly sharpen the estimate."""
MAX_NOISE_ORDER = 6
SIGNIFICANCE = 1e-4
PREDICTION_ERROR, INSTRUMENTS = "prediction-error method", "instrumental-variable method"


@dataclass(frozen=True)
class Consistent:
    method: str
    estimate: Estimate
    emphasis: Filter
    """The filter that brings out the frequencies which inform it."""
    is_partial: bool = False
    """Whether it takes some regressors to be free of noise, for want of an instrument."""


@dataclass(frozen=True)
class Stretch:
    """One output's rows."""

    spec: Spec
    span: slice
    samples: Array
    """[samples, equations, regressors | output] before any prefilter, zero where one is not usable."""
    is_usable: Array

    @cached_property
    def consistent(self) -> Consistent | None:
        """None if the rows are too few, or if nothing tells the regressors from their noise."""
        if self.is_usable.sum() < 10 * self.samples.shape[2] or not self.samples[..., :-1].any():
            return None
        if not (own := own_output(self.spec)):
            return self.by_instruments
        efficient = self._by_prediction_error(own.lag)
        return self.by_instruments if self._has_noisy_input(efficient.estimate.theta, own.lag) else efficient

    @cached_property
    def by_instruments(self) -> Consistent | None:
        found = instrumental_variables(self.samples, self.spec.regression.warm_up // self.spec.model.decimate)
        return Consistent(INSTRUMENTS, found.estimate, found.smoothing, found.weak > 0) if found.instrumented else None

    def _by_prediction_error(self, depth: int) -> Consistent:
        model, regression = self.spec.model, Regression(self.samples[:, 0], self.is_usable)
        na = model.arx.na if model.arx and self.spec.regression.m == 1 else 0
        fit = best_noise_model(regression, min(depth, MAX_NOISE_ORDER), na)
        root = least_squares(np.column_stack(regression.gradients(fit))[:, None]).root
        return Consistent(PREDICTION_ERROR, Estimate(fit.theta, root[: len(fit.theta)]), fit.whitening)

    def _has_noisy_input(self, theta: Array, depth: int) -> bool:
        """The prediction-error method takes the inputs as exact, and the instruments take the sensors' noise as white.

        If Hausman's test finds that the two disagree, and the second assumption holds, the first does not.
        """
        from scipy.special import chdtri

        if not (other := self.by_instruments) or other.is_partial:
            return False
        gap = fitting.solve(other.estimate.root, theta - other.estimate.theta)
        if gap @ gap < chdtri(len(theta), SIGNIFICANCE):
            return False
        # White noise on every signal makes the equation's error a moving average, as long as the lags of one signal.
        arx, errors = self.spec.model.arx, fitting.residuals(self.samples[:, 0], other.estimate.theta)
        order = min(max(depth, int(np.max(arx.nb or 1)) - 1 if arx else 0), MAX_NOISE_ORDER)
        noise = best_noise_model(Regression(np.column_stack([np.ones_like(errors), errors]), self.is_usable), order)
        return len(noise.whitening.b) == 1

    def filtered(self, prefilter: Filter) -> Array:
        """The usable rows as the estimator sees them: its filter passes over the others."""
        return prefilter(self.samples[self.is_usable])


def steady_stretch(
    spec: Spec, samples: Array, is_usable: Array, known: Collection[int] = ()
) -> tuple[Stretch, list[int]]:
    """The richest steady stretch of one output's rows, and the samples at which the plant changes.

    Noise can hide a change or mimic one, so a second search filters the rows as the consistent estimate does.
    The stretch also avoids the `known` changes.
    """
    samples, n = samples * is_usable[:, None, None], spec.regression.n

    def within(changes: list[int]) -> Stretch:
        span = richest(
            samples[..., :n], steady_parts(sorted({*changes, *known}), len(samples)), MOST_VALUES // samples[0].size
        )
        return Stretch(spec, span, samples[span], is_usable[span])

    changes = find_changes(samples, n)
    stretch = within(changes)
    if stretch.consistent and stretch.consistent.emphasis.order:
        emphasis = stretch.consistent.emphasis
        # A filter that forgets quickly keeps a change sharp.
        quick = Filter.of(emphasis.b, stabilised(np.array(emphasis.a), 1 - max(0.01, 100 / max(len(samples), 200))))
        changes = find_changes(without_transients(quick, samples, is_usable), n)
        if (again := within(changes)).span != stretch.span:
            return again, changes
    return stretch, changes


def without_transients(by: Filter, samples: Array, is_usable: Array) -> Array:
    """The filtered samples, and zeros where they are not usable."""
    filtered = np.zeros_like(samples)
    for equation in range(samples.shape[1]):
        filtered[is_usable, equation] = Regression(samples[:, equation], is_usable).filtered(by)
    return filtered


def batch_estimate(samples: Array) -> Array:
    return fitting.fitted(samples.reshape(-1, samples.shape[2]))
