"""Built-in data for when there is no log. Together the scenarios take every path through an estimator."""

import math
from collections.abc import Iterator

import numpy as np

from rlsgen import fixed_scenarios
from rlsgen.calls import Array, Calls, Scenario, calls_of
from rlsgen.interface import Status, interface_of
from rlsgen.reference import Reference
from rlsgen.spec import Spec
from rlsgen.spec.expressions import Signal, walk

STALL_MAX = 3000
"""Samples. A stall lasts until the bound acts, but no longer than this."""


def informative(spec: Spec) -> list[Scenario]:
    """The scenarios in which least squares has a meaningful answer."""
    if spec.is_fixed:
        return fixed_scenarios.informative(spec)
    plant = _PlantWithinLimits(spec)
    rich, jump = plant.excitation(plant.settling), plant.excitation(2 * plant.settling)
    changed = np.repeat([plant.truth(), plant.truth()], plant.settling, axis=0)
    return [
        Scenario("rich data", (plant.updates(rich, plant.truth()),)),
        Scenario("parameter jump", (plant.updates(jump, changed),)),
    ]


def built_in(spec: Spec) -> list[Scenario]:
    if spec.is_fixed:
        return fixed_scenarios.built_in(spec)
    plant = _Plant(spec)
    scenarios = [
        *informative(spec),
        Scenario("collinear", tuple(plant.collinear())),
        Scenario("stall", tuple(plant.stall())),
        Scenario("subnormal samples", tuple(plant.subnormal())),
        Scenario("signals", tuple(plant.signals())),
        Scenario("other operations", tuple(plant.operations())),
    ]
    if spec.estimator.form in ("standard", "joseph") and spec.settings.bound != "none":
        scenarios.append(Scenario("repair", tuple(plant.repairs())))
    if spec.bounds.hold:
        scenarios.append(Scenario("rest", tuple(plant.rest())))
    if spec.guard.check_inputs:
        scenarios.append(Scenario("bad samples", tuple(plant.bad_samples())))
    if spec.control.queue:
        scenarios.append(Scenario("queue", tuple(plant.queue())))
    if spec.derived or spec.trusts_values:
        reads = tuple(Calls(name) for name in ("derived", "trusted") if interface_of(spec).has(name))
        batches = (piece for batch in plant.rest() for chunk in batch.chunks(50) for piece in (*reads, chunk))
        scenarios.append(Scenario("derived values", (*batches, *reads)))
    return scenarios


class _Plant:
    """Simulated rows in the spec's own scale, noise level and limits."""

    def __init__(self, spec: Spec) -> None:
        self.spec, self.model, self.settings = spec, spec.regression, spec.settings
        self.random = np.random.default_rng(0)
        gates = np.array(self.settings.excitation_min or 0.0)
        self.size = np.maximum(self.settings.scale, np.where(np.isfinite(gates), 2 * gates, 0))
        self.past_gates = max(1.0, *2 * gates[np.isfinite(gates)].ravel())
        self.noise = np.array(self.settings.noise or (spec.guard.dead_zone or 0.01,))
        self.settling = max(100 + 4 * self.model.n, min(self.settings.window * 5 // 2, STALL_MAX))
        self.is_unguarded = self.settings.has_covariance and self.settings.bound == "none"

    def reach(self) -> Array:
        return np.asarray(self.noise[:, None] * np.minimum(100 / self.size, np.sqrt(self.settings.p0)))

    def truth(self) -> Array:
        """Parameters that the prior finds plausible and the limits allow."""
        theta = self.settings.theta0 + self.reach() * self.random.uniform(-1, 1, (self.model.m, self.model.n))
        return np.asarray(np.clip(theta, self.settings.theta_min, self.settings.theta_max))

    def excitation(self, count: int) -> Array:
        return np.asarray(self.size * self.random.normal(size=(count, self.model.rows, self.model.n)))

    def outputs(self, phi: Array, theta: Array) -> Array:
        clean = phi @ np.swapaxes(theta, -1, -2)
        return np.asarray(clean + self.noise * self.random.normal(size=clean.shape))

    def updates(self, phi: Array, theta: Array) -> Calls:
        return self.calls(phi, self.outputs(phi, theta))

    def calls(self, phi: Array, y: Array) -> Calls:
        more: dict[str, Array] = {}
        if self.model.weight:
            more["weight"] = self.random.uniform(0.5, 1.5, len(phi))
        if self.model.has_variable_rows:
            more["rows"] = self.model.rows - np.maximum(self.random.integers(-4, self.model.rows + 1, len(phi)), 0)
        return calls_of(self.spec, "update", phi=phi, y=y, **more)

    def stall_length(self, growth: float) -> int:
        """Samples until a variance has grown by this factor and every axis has had its turn."""
        memory = self.settings.memory
        if self.is_unguarded:
            return int(min(4 * memory, self.settling))
        return int(min(memory * math.log(growth), STALL_MAX) if memory < STALL_MAX else 0) + self.settling

    def collinear(self) -> Iterator[Calls]:
        phi = self.excitation(self.stall_length(100))
        yield self.updates(phi[..., :1] / self.size[0] * self.size, self.truth())

    def stall(self) -> Iterator[Calls]:
        """The large constant rows make a cyclic bound act on each axis, however long the memory is."""
        theta, n = self.truth(), self.model.n
        yield self.updates(self.excitation(self.settling), theta)
        yield self.updates(np.repeat(self.excitation(1), self.stall_length(1e3), axis=0), theta)
        yield self.updates(0 * self.excitation(self.settling), theta)
        yield self.updates(self.excitation(self.settling), theta)
        if self.settings.bound != "none":
            for axes in (n, 2, 1):
                yield Calls("init")
                yield self.swelling(axes)

    def swelling(self, axes: int) -> Calls:
        """One row, growing until rounding would spoil any gain."""
        held = np.repeat(self.excitation(1), min(40 * self.model.n, 2000), axis=0)
        held[..., axes:] = 0
        sizes = np.geomspace(1e2, self.spec.real.epsilon**-1.2, len(held))
        return self.restless(held * sizes[:, None, None])

    def restless(self, phi: Array) -> Calls:
        """Outputs that no dead zone skips."""
        swing = 4 * (self.spec.guard.dead_zone or 0) * (-1) ** np.arange(len(phi))
        return self.calls(phi, self.outputs(phi, self.truth()) + swing[:, None, None])

    def rest(self) -> Iterator[Calls]:
        """A burst, a rest with noisy sensors, then weak excitation of a changed plant: the hold sets in and lets go."""
        theta, count = self.truth(), self.settling
        yield self.updates(1e3 * self.excitation(count), theta)
        length = min(self.stall_length(1e3), STALL_MAX // 2)
        phi = np.repeat(self.excitation(1), length, axis=0)
        yield self.calls(phi + 0.01 * self.excitation(length), self.outputs(phi, theta))
        yield self.updates(self.excitation(2 * count), self.truth())
        yield from self.awakening()

    def awakening(self) -> Iterator[Calls]:
        """The dearest samples: all is held, and swelling rows have each column's leverage limited, then judged."""
        theta, sizes = self.truth(), np.geomspace(1e3, 1e12, max(self.model.n, 8))
        yield Calls("init")
        yield self.updates(self.excitation(self.settling), theta)
        yield self.updates(1e-3 * self.excitation(min(self.stall_length(10), STALL_MAX // 2)), theta)
        yield self.updates(sizes[:, None, None] * self.excitation(len(sizes)), theta)

    def repairs(self) -> Iterator[Calls]:
        """The dearest sample of a dense form: one regressor forces a repair, just as the bound acts on another."""
        spec, model = self.spec, self.model
        idle = self.updates(0 * self.excitation(self.stall_length(100)), self.truth())
        due = np.flatnonzero(Reference(spec).replay(idle, keep=()).returned & Status.BOUNDED)
        count = next((k for k in due.tolist() if k and k % model.n == 0), model.n)  # the first axis has its turn
        spike = math.sqrt(spec.bounds.energy_max / spec.bounds.energy_weights[-1]) / 1000
        phi = np.zeros((1, model.rows, model.n))
        phi[0, 0, 1:], phi[0, 0, -1] = spike / 1e5, spike
        yield from (idle[:count], self.updates(phi, self.truth()))
        if not (model.is_plain or model.pipeline.has_filters):
            trees = (regressor.tree for regressor in reversed(model.equations[0].regressors))
            factors = next(filter(None, ([node for node in walk(t) if isinstance(node, Signal)] for t in trees)), [])
            signals = np.full((model.warm_up + 1, len(model.signals)), 0.1)
            # A signal that the first regressor shares must stay small, or its variance would fall below the cap.
            shared = set(walk(model.equations[0].regressors[0].tree))
            carriers = [node for node in factors if node not in shared] or factors
            for node in factors:
                size = (spike / 0.1 ** (len(factors) - len(carriers))) ** (1 / len(carriers))
                signals[-1 - node.lag, model.signals.index(node.name)] = size if node in carriers else 0.1
            steps = calls_of(spec, "step", signals=signals)
            yield from (Calls("init"), *([steps[:-1]] if model.warm_up else []), idle[:count], steps[-1:])

    def subnormal(self) -> Iterator[Calls]:
        tiny, count = self.spec.real.smallest_normal, 24
        for size in (tiny, tiny / 1000, math.sqrt(tiny), 1):
            phi = self.excitation(count) / self.size
            yield self.calls(size * phi, tiny * self.outputs(phi, self.truth()))

    def bad_samples(self) -> Iterator[Calls]:
        theta, largest = self.truth(), self.spec.real.largest
        limit = math.sqrt(self.spec.bounds.energy_max)
        values = (math.nan, math.inf, -math.inf, -largest, 2 * limit, 100 * self.noise[0], 1e4 * self.noise[0])
        phi = self.excitation(self.settling + 8 * len(values))
        y = self.outputs(phi, theta)
        for k, value in enumerate(values):
            phi[self.settling + 8 * k, 0, k % self.model.n] = y[self.settling + 8 * k + 4, 0, 0] = value
        yield self.calls(phi, y)
        # An estimate so large that its innovation is out of range.
        yield calls_of(self.spec, "set_theta", theta=np.full((1, *theta.shape), limit**2 / (2 * self.model.n)))
        phi = np.full_like(phi[:2], 0.6 * limit / math.sqrt(self.model.rows * sum(self.spec.bounds.energy_weights)))
        yield self.calls(phi, y[:2])

    def signals(self) -> Iterator[Calls]:
        """`step`, through its warm-up, a gap, a bad signal and an idle stretch."""
        factor = self.spec.model.decimate
        count, width = self.model.warm_up + max(self.settling // 2, 3 * factor), len(self.model.signals)
        rich = self.random.uniform(0.5, 1.5, (3 * count, width))
        if self.spec.guard.check_inputs:
            rich[count, -1], rich[2 * count, 0] = math.nan, math.inf
        yield calls_of(self.spec, "step", signals=rich)
        yield Calls("gap")
        yield calls_of(self.spec, "step", signals=np.tile(rich[0], (count + self.stall_length(100), 1)))
        if self.settings.bound != "none" and not self.model.is_plain:
            # No signals may reach the bound through nonlinear regressors, so updates prepare the state for the steps.
            yield Calls("init")
            yield calls_of(self.spec, "step", signals=rich[: self.model.warm_up + 1])
            for rows in self.swelling(self.model.n).chunks(self.model.n):
                yield rows
                yield calls_of(
                    self.spec,
                    "step",
                    signals=self.past_gates * self.random.uniform(1, 2, (max(self.model.n, factor), width)),
                )

    def queue(self) -> Iterator[Calls]:
        """`acquire` and `process`: in turn, with bad signals, and with a task so late that entries are lost."""
        factor, length, width = self.spec.model.decimate, self.spec.control.queue or 0, len(self.model.signals)

        def acquire(count: int, scale: float = self.past_gates) -> Calls:
            return calls_of(self.spec, "acquire", signals=scale * self.random.uniform(1, 2, (count, width)))

        drain = Calls("process", length + 1)
        yield from (acquire(self.model.warm_up + 1), drain)
        for _ in range(2 * length + self.model.n):
            yield from (acquire(factor), Calls("process"))
        if self.spec.guard.check_inputs:
            yield from (acquire(2 * factor, math.nan), drain)
        for _ in range(2):
            yield from (acquire(self.model.warm_up + (length + 2) * factor), drain)

    def operations(self) -> Iterator[Calls]:
        """Every other operation, with good and bad arguments, between updates."""
        spec, theta = self.spec, self.truth()
        arguments: dict[str, dict[str, Array]] = {
            "predict": {"phi": self.excitation(2)[:, 0]},
            "set_theta": {"theta": np.stack([theta * math.nan, theta])},
            "set_forgetting": {"forgetting": np.array([0, 2, math.nan, 1, self.settings.forgetting_min])},
        }
        first = self.updates(self.excitation(self.settling), theta)
        if spec.control.save:
            reference = Reference(spec)
            reference.replay(first, keep=())
            block = np.frombuffer(reference.save(), np.uint8)
            arguments["restore"] = {"block": np.stack([block ^ (np.arange(len(block)) == 13), block])}
        yield first
        for operation in interface_of(spec).operations:
            if operation.name not in ("init", "update", "step", "acquire"):
                yield calls_of(spec, operation.name, **arguments.get(operation.name, {}))
                yield self.updates(self.excitation(4), theta)


class _PlantWithinLimits(_Plant):
    """Least squares knows no limits, so the true parameters stay many standard errors away from them."""

    def __init__(self, spec: Spec) -> None:
        super().__init__(spec)
        self.low, self.high = np.array(self.settings.theta_min), np.array(self.settings.theta_max)
        width = self.high - self.low
        self.noise = np.minimum(self.noise, max(np.min(width * self.size) / 100, spec.guard.dead_zone or 0))
        self.size = np.maximum(self.size, 100 * self.noise.max() / width)

    def truth(self) -> Array:
        reach = np.minimum(self.reach(), (self.high - self.low) / 6)
        centre = np.clip(self.settings.theta0, self.low + 2 * reach, self.high - 2 * reach)
        return np.asarray(centre + reach * self.random.uniform(-1, 1, centre.shape))
