"""What the checks share: a simulated plant in the spec's own units, and the ways in which a check ends."""

from copy import copy
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from rlsgen.calls import Array, Calls, update_calls
from rlsgen.estimator import Estimator
from rlsgen.spec import Spec

PRIOR_OVER_SAMPLE = 10.0
"""p0 * phi^2: small enough that no form loses digits to the prior."""


class Broken(Exception):
    """The C does not do what is stated. It takes what the C does instead, in words."""


class Untestable(Exception):
    """No built-in data reach the statement in this spec. It takes the reason."""


def require(holds: ArrayLike, otherwise: str) -> None:
    if not np.all(holds):
        raise Broken(otherwise)


def require_near(found: ArrayLike, expected: ArrayLike, allowed: ArrayLike, what: str) -> None:
    found, expected, allowed = np.broadcast_arrays(np.asarray(found, float), expected, allowed)
    if (is_off := ~(np.abs(found - expected) <= allowed)).any():
        raise Broken(f"{what} is {found[is_off][0]:.7g} and should be {expected[is_off][0]:.7g}")


def learned(estimator: Estimator) -> bytes:
    """The bits of theta and P."""
    has_covariance = estimator.spec.settings.has_covariance
    return estimator.theta.tobytes() + (estimator.covariance.tobytes() if has_covariance else b"")


def state_bits(estimator: Estimator) -> bytes:
    """Without the struct's padding."""
    state = estimator.state
    return b"".join(state[field.name].tobytes() for field in estimator.interface.state)


def condition(p: Array) -> float:
    """Of the correlation matrix, so that no unit matters."""
    if not np.all(p.diagonal() > 0):
        return np.inf
    eigenvalues = np.linalg.eigvalsh(p / spreads(p))
    return float(eigenvalues[-1] / eigenvalues[0]) if eigenvalues[0] > 0 else np.inf


def spreads(p: Array) -> Array:
    """The scale of each entry of a covariance."""
    deviations = np.sqrt(np.abs(p.diagonal()))
    return np.outer(deviations, deviations)


class Bench:
    """Independent regressors and noisy outputs, sized to pass the spec's gates and to stay inside its limits."""

    def __init__(self, spec: Spec, reach: float = 6.0, sizes: Array | None = None) -> None:
        """The true parameters lie `reach` standard errors of one sample from theta0."""
        self.spec, self.model, self.settings = spec, spec.regression, spec.settings
        settings, guard = spec.settings, spec.guard
        self.random, self.epsilon = np.random.default_rng(0), spec.real.epsilon
        self.gate = np.nan_to_num(np.broadcast_to(settings.excitation_min or 0.0, self.model.n), posinf=0)
        usual = np.sqrt(PRIOR_OVER_SAMPLE / np.array(settings.p0)) if settings.has_covariance else settings.scale
        self.sizes: Array = np.maximum(usual, 2 * self.gate) if sizes is None else sizes
        self.low, self.high = (self.rounded(each) for each in (settings.theta_min, settings.theta_max))
        self.theta0 = self.rounded(settings.theta0)

        noise = np.broadcast_to(settings.noise or 2 * (guard.dead_zone or 0.5), self.model.m)
        noise = np.minimum(noise, (guard.innovation_max or np.inf) / 4)
        room = np.maximum(self.theta0 - self.low, self.high - self.theta0)
        self.noise: Array = np.minimum(noise, np.min(room * self.sizes) / (2 * reach))
        inward = np.where(self.high - self.theta0 >= self.theta0 - self.low, 1, -1)
        steps = reach * self.random.uniform(0.7, 1, self.theta0.shape)
        self.truth: Array = self.theta0 + inward * steps * self.noise[:, None] / self.sizes
        self.settling = 40 + 4 * self.model.n

    def rounded(self, values: ArrayLike) -> Array:
        """In float64, as the C receives them."""
        return np.asarray(values, self.spec.real.value_dtype).astype(float)

    def regressors(self, count: int) -> Array:
        return np.asarray(self.sizes * self.random.normal(size=(count, self.model.rows, self.model.n)))

    def outputs(self, phi: Array, theta: Array | None = None) -> Array:
        clean = phi @ (self.truth if theta is None else theta).T
        return np.asarray(clean + self.noise * self.random.normal(size=clean.shape))

    def rich(self, count: int) -> Calls:
        phi = self.regressors(count)
        return update_calls(self.spec, phi, self.outputs(phi))

    def fresh(self) -> Estimator:
        return Estimator(self.spec)

    def trained(self) -> Estimator:
        """An estimator of its own, whose theta and P have no two entries alike."""
        return copy(self._trained)

    @cached_property
    def _trained(self) -> Estimator:
        estimator = self.fresh()
        estimator.replay(self.rich(self.settling), keep=())
        return estimator

    def estimate(self, estimator: Estimator) -> Array:
        """[m, n] in float64."""
        return estimator.theta.reshape(self.theta0.shape).astype(float)

    def scaled_covariance(self, estimator: Estimator) -> Array:
        return np.asarray(estimator.covariance * np.outer(self.settings.scale, self.settings.scale))

    def require_same_future(self, one: Estimator, other: Estimator, otherwise: str) -> None:
        calls = self.rich(self.settling)
        first, second = (each.replay(calls).theta.tobytes() + learned(each) for each in (one, other))
        require(first == second, otherwise)
