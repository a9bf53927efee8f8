"""Built-in data for a fixed32 estimator. Together the scenarios take every path through it."""

from collections.abc import Iterator
from itertools import product

import numpy as np

from rlsgen.calls import Array, Calls, Scenario, calls_of, update_calls
from rlsgen.fixed_plant import PlantInRange
from rlsgen.reference import Reference
from rlsgen.spec import Spec
from rlsgen.spec.fixed.values import FULL_SCALE

REST_MAX = 1500
"""Samples."""


def informative(spec: Spec) -> list[Scenario]:
    plant = _Plant(spec)
    theta = plant.truth()
    changed = np.repeat([theta, plant.changed(theta)], plant.settling, axis=0)
    return [
        Scenario("rich data", (plant.updates(plant.excitation(plant.settling), plant.truth()),)),
        Scenario("parameter jump", (plant.updates(plant.excitation(2 * plant.settling), changed),)),
    ]


def built_in(spec: Spec) -> list[Scenario]:
    plant = _Plant(spec)
    return [
        *informative(spec),
        Scenario("rest", tuple(plant.rest())),
        Scenario("full scale", tuple(plant.full_scale())),
        Scenario("signals", tuple(plant.signals())),
        Scenario("other operations", tuple(plant.operations())),
    ]


class _Plant(PlantInRange):
    def __init__(self, spec: Spec) -> None:
        super().__init__(spec)
        self.settling = 100 + 4 * spec.regression.n
        self.resting = int(min(8 * spec.settings.memory, REST_MAX))

    def rest(self) -> Iterator[Calls]:
        """A held point with noisy sensors, weak excitation of a changed plant, and silence."""
        theta = self.truth()
        yield self.updates(self.excitation(self.settling), theta)
        point = np.repeat(self.excitation(1), self.resting, axis=0)
        yield update_calls(self.spec, point + 1e-3 * self.excitation(self.resting), self.outputs(point, theta))
        yield self.updates(0.1 * self.excitation(2 * self.settling), self.truth())
        yield self.updates(self.excitation(self.settling), theta)
        yield update_calls(self.spec, 0 * point, 0 * point[..., 0])

    def full_scale(self) -> Iterator[Calls]:
        """Rows of the largest size: constant, and of any sign. Then the smallest, any size, and one count too many."""
        model, formats = self.spec.regression, self.spec.formats
        shape = (self.settling // 2, model.rows, model.n + 1)
        signs = self.random.choice([-1, 1], shape)
        sizes = (FULL_SCALE * signs[0], FULL_SCALE * signs, signs, signs * 2 ** self.random.uniform(0, 30, shape))
        beyond = np.eye(model.n + 1)[:, None] * (FULL_SCALE + 1) * signs[: model.n + 1]
        for counts in (*(np.broadcast_to(each, shape) for each in sizes), beyond):
            rows = counts * np.array([*formats.regressor_steps, formats.output_step])
            yield update_calls(self.spec, rows[..., :-1], rows[..., -1])

    def signals(self) -> Iterator[Calls]:
        """`step`: within the ranges, at their ends and beyond them, after a gap, and at rest."""
        spec, formats = self.spec, self.spec.formats.signals.values()
        low, high, steps = np.array([(each.low, each.high, each.step) for each in formats]).T
        shape = (spec.regression.warm_up + max(self.settling // 2, 3 * spec.model.decimate), len(steps))
        inside = self.random.uniform(low, high, shape)
        ends = np.where(self.random.random(shape) < 0.5, low, high)
        beyond = np.array([np.where(axis, end, low) for axis, end in product(np.eye(len(low)), (low - 1, high + 1))])
        for counts in (inside, ends, beyond, inside):
            yield calls_of(spec, "step", signals=counts * steps)
        yield Calls("gap")
        yield calls_of(spec, "step", signals=np.tile(inside[0] * steps, (len(inside) + self.resting, 1)))

    def operations(self) -> Iterator[Calls]:
        spec, theta = self.spec, self.truth()
        first = self.updates(self.excitation(self.settling), theta)
        others = [
            Calls("theta"),
            calls_of(spec, "predict", phi=self.excitation(2)[:, 0]),
            calls_of(spec, "set_theta", theta=[self.high + (self.high - self.low), theta]),
        ]
        if spec.control.save:
            reference = Reference(spec)
            reference.replay(first, keep=())
            block: Array = np.frombuffer(reference.save(), np.uint8)
            others += [Calls("save"), calls_of(spec, "restore", block=[block ^ (np.arange(len(block)) == 13), block])]
        yield first
        for calls in others:
            yield from (calls, self.updates(self.excitation(4), theta))
