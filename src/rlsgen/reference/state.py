"""The estimator's state as named views, and what reads and moves theta."""

from types import SimpleNamespace

import numpy as np

from rlsgen.calls import Array
from rlsgen.declarations import QUEUE_FLAGS
from rlsgen.interface import Status, interface_of
from rlsgen.reference.arithmetic import Real, constant, total
from rlsgen.spec import Spec

# Plain integers: flag arithmetic on the enum would cost more than the update.
REJECTED, WARMING_UP, BOUNDED, REPAIRED, FROZEN, SKIPPED, OUTLIER, LIMITED, DECIMATED, HOLDING, *_ = map(int, Status)
QUEUED, OVERRUN, EMPTY = map(int, QUEUE_FLAGS)
_COUNTER_MAX = 2**32 - 1
_PER_OUTPUT = ("theta", "carry", "least_variance", "own_fit", "mean_fit")


class State(SimpleNamespace):
    """Each field of the C struct as an array that writes through. A scalar field is read and written as `[0]`."""

    def __init__(self, spec: Spec, record: Array) -> None:
        super().__init__(**{name: record[name].reshape(-1) for name in record.dtype.names or ()})
        for field in interface_of(spec).state:
            if field.name.endswith(_PER_OUTPUT) and not field.name.startswith("past_"):
                setattr(self, field.name, getattr(self, field.name).reshape(spec.regression.m, -1))
        self.theta0 = constant(spec, spec.settings.theta0)
        self._settings = spec.settings
        self._is_dense = spec.settings.has_covariance and not spec.settings.is_factored
        self._counters = [(getattr(self, name), int(flag)) for flag, name in interface_of(spec).counters.items()]

    def counted(self, status: int) -> int:
        if status:
            for counter, flag in self._counters:
                if status & flag:
                    count(counter)
        return status

    def move(self, gain: Array, inverse: Real, e: Array, theta: Array, carry: Array | None = None) -> None:
        """By gain * inverse * e, per output. A form that holds P itself groups that as its downdate does."""
        change = (gain * inverse) * e[:, None] if self._is_dense else gain * (inverse * e)[:, None]
        if self._settings.compensated:
            carry = self.carry if carry is None else carry
            change = carry + change
            moved = theta + change
            carry[:] = change - (moved - theta)
            theta[:] = moved
        else:
            theta += change


def count(counter: Array) -> None:
    if counter[0] < _COUNTER_MAX:
        counter[0] += 1


def innovations(theta: Array, row: Array, y: Array) -> Array:
    return np.asarray(y - total(row * theta))
