"""The nearest estimate inside the box, in the metric of the inverse of P: theta += P force."""

import numpy as np

from rlsgen.calls import Array
from rlsgen.reference.arithmetic import Real, at_least, constant
from rlsgen.reference.forms.form import Form
from rlsgen.spec import Spec


class Box:
    def __init__(self, spec: Spec) -> None:
        self.low, self.high = constant(spec, spec.settings.theta_min), constant(spec, spec.settings.theta_max)
        self._pivot_ratio, self._size_max = constant(spec, (16 * spec.real.epsilon, spec.bounds.energy_max))

    def outside(self, theta: Array) -> Array:
        return np.asarray((theta < self.low) | (theta > self.high))

    def project(self, form: Form, p: Array, theta: Array) -> None:
        k = int(self.outside(theta).argmax())
        column, limit = form.column(p, k), self._limit(theta, k)
        value = theta + column * ((limit - theta[k]) / column[k])
        value[k] = limit
        if self.outside(value).any():
            value[:] = theta
            self._meet_several(form, p, value)
        theta[:] = np.where(abs(value) <= self._size_max, value, theta)

    def _limit(self, value: Array, k: int) -> Real:
        return self.low[k] if value[k] < self.low[k] else self.high[k]

    def _furthest_outside(self, value: Array, variance: Array) -> int | None:
        worst, most = None, 0
        for i in np.flatnonzero(self.outside(value)).tolist():
            excess = value[i] - self._limit(value, i)
            if not (distance := (excess / abs(variance[i])) * excess) < most:
                worst, most = i, distance
        return worst

    def _meet_several(self, form: Form, p: Array, value: Array) -> None:
        """Goldfarb and Idnani's dual method. Row j of `a` is column j of the map."""
        a, (force, side) = np.zeros((form.n, form.n), value.dtype), np.zeros((2, form.n), value.dtype)
        variance, pushed = form.variances(p), form.zero
        for _ in range(3 * form.n - 2):
            if not abs(pushed) > 0:
                if (chosen := self._furthest_outside(value, variance)) is None:
                    break
                target, limit = chosen, self._limit(value, chosen)
                inward = 1 if value[target] < self.low[target] else -1
            k, pinned, column = target, np.flatnonzero(side).tolist(), form.column(p, target)
            slope = np.where(side, form.zero, column)
            for j in pinned:
                slope -= a[j] * column[j]
            slope[k] = at_least(slope[k], self._pivot_ratio * column[k])
            a[k], step = slope, (limit - value[k]) / slope[k]
            for j in pinned:
                left, fall = at_least(side[j] * force[j], form.zero), -(side[j] * (slope[j] * step))
                if fall > left:
                    step, k = step * (left / fall), j
            force[pinned] += slope[pinned] * step
            value[side == 0] += slope[side == 0] * step
            pushed += step
            if side[k]:
                side[k] = 0
            else:
                side[k], value[k], force[k], pushed = inward, limit, pushed, form.zero
            _exchange(a, side, k, variance)


def _exchange(a: Array, side: Array, k: int, variance: Array) -> None:
    """Swap input and output k of the linear map."""
    reciprocal, others = 1 / a[k, k], [j for j in np.flatnonzero(side) if j != k]
    ratio = a[others, k] * reciprocal
    a[others] -= a[k] * ratio[:, None]
    a[others, k] = -ratio
    variance += (a[k] * (-reciprocal if side[k] else reciprocal)) * a[k]
    a[k] *= reciprocal
    a[k, k] = variance[k] = reciprocal
