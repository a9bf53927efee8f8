"""The spec's parts, put together: one update in its one order, and the operations that every estimator has."""

from collections import defaultdict
from collections.abc import Callable
from importlib import import_module
from typing import Any

import numpy as np

from rlsgen.calls import Array
from rlsgen.reference.arithmetic import Real, total
from rlsgen.reference.forms.form import Form
from rlsgen.reference.front_end import FrontEnd
from rlsgen.reference.part import Sample
from rlsgen.reference.state import REJECTED, REPAIRED, State, innovations
from rlsgen.spec import Spec
from rlsgen.spec.parts import parts_of


class Engine:
    def __init__(self, spec: Spec, record: Array) -> None:
        self.spec, self.record, self.s = spec, record, State(spec, record)
        self.front_end = FrontEnd(spec, spec.precision, spec.guard.check_inputs, vars(self.s))
        self.form: Form | None = None
        self._hooks: dict[str, list[Callable[..., Any]]] = defaultdict(list)
        self.operations: dict[str, Callable[..., Any]] = {}
        self._enter(self)
        descriptors = parts_of(spec)
        for each in (each for each in descriptors if each.path):
            kind = getattr(import_module(f"rlsgen.reference.{each.path}".replace("/", ".")), type(each).__name__)
            if issubclass(kind, Form):
                self.form = kind(spec)
            else:
                self._enter(kind(self))
        self._is_reweighted = any(each.reweights for each in descriptors)
        self._has_axis = hasattr(self.s, "axis")
        self._counts_waits = hasattr(self.s, "waited")
        self._can_hold = bool(spec.bounds.hold)

    def _enter(self, part: object) -> None:
        for name in dir(part):
            if name.startswith("on_"):
                self._hooks[name].append(getattr(part, name))
            elif name.startswith("call_"):
                self.operations[name.removeprefix("call_")] = getattr(part, name)

    def stage(self, hook: str, *arguments: Any) -> int:
        """Run each part's hook, up to the first that gives a status."""
        for run in self._hooks[hook]:
            if status := run(*arguments):
                return int(status)
        return 0

    def update(self, sample: Sample) -> int:
        s, stage = self.s, self.stage
        theta = s.background_theta if self._can_hold and s.holding[0] else s.theta
        if self._has_axis:
            sample.axis = int(s.axis[0])
        sample.given = sample.x
        stage("on_call")
        if refusal := stage("on_admit", sample):
            return s.counted(refusal)
        stage("on_weigh", sample)
        sample.e = innovations(theta, sample.x[:, None], sample.z)
        if refusal := stage("on_screen", sample):
            return s.counted(refusal)
        stage("on_seen", sample)
        stage("on_predict", sample)

        [observe] = self._hooks["on_observe"]
        for r, row in enumerate(sample.x):
            gain, inverse = observe(sample, row)
            if r or self._is_reweighted:
                sample.e[r] = innovations(theta, row, sample.z[r])
            if restart := stage("on_row", sample, r, inverse):
                return s.counted(restart)
            s.move(gain, inverse, sample.e[r], theta)
        if self._has_axis:
            s.axis[0] = (sample.axis + 1) % self.spec.regression.n
        if restart := stage("on_finish", sample):
            return s.counted(restart)
        if self.form and self.form.was_repaired:
            self.form.was_repaired = False
            sample.status |= REPAIRED
        return s.counted(sample.status)

    def assign(self, theta: Array) -> None:
        self.s.theta[:] = theta
        if self.spec.settings.compensated:
            self.s.carry[:] = 0
        self.stage("on_assign")

    def restart_estimate(self) -> None:
        self.assign(self.s.theta0)
        self.stage("on_restart_estimate")

    def restart_covariance(self) -> None:
        if self.form:
            self.form.prior(self.s.p)
            self.stage("on_restart")

    def call_init(self) -> None:
        self.record.view(np.uint8)[:] = 0
        self.restart_estimate()
        self.restart_covariance()
        self.stage("on_init")

    def call_update(self, phi: Array, y: Real, *more: Real) -> int:
        model = self.spec.regression
        x, z = phi.reshape(model.rows, -1), np.reshape(y, (model.rows, -1))
        weight, rows = more[0] if model.weight else None, int(more[-1]) if model.has_variable_rows else None
        return self.update(Sample(x, z, weight, rows))

    def call_step(self, status: int, phi: Array, y: Array, weight: Real) -> int:
        """Takes what the front end made of the signals."""
        self.s.counted(status)
        return self.take(status, phi, y, weight) if self.is_due(status) else status

    def is_due(self, status: int) -> bool:
        """Whether this call has rows, or ends a whole interval without any."""
        if not self._counts_waits:
            return True
        waited = self.s.waited
        waited[0] = (waited[0] + 1) % self.spec.model.decimate if status else 0
        return not waited[0]

    def take(self, status: int, phi: Array, y: Array, weight: Real) -> int:
        """An update, or with a status, a missed one."""
        if status:
            self.stage("on_call")
            self.stage("on_break")
            return status
        sample = Sample(phi, y, weight, len(phi))
        if refusal := self.stage("on_step", sample):
            return self.s.counted(refusal)
        outcome = self.update(sample)
        self.stage("on_stepped", outcome)
        return outcome

    def call_gap(self) -> None:
        self.front_end.gap()

    def call_theta(self) -> Array:
        return np.asarray(self.s.theta)

    def call_covariance(self) -> Array:
        assert self.form, "the interface offers this only where there is a covariance"
        return self.form.dense(self.s.p)

    def call_predict(self, phi: Array) -> Real:
        return total(phi * self.s.theta).squeeze()

    def call_set_theta(self, theta: Array) -> int:
        largest = theta.dtype.type(self.spec.bounds.energy_max)
        if not np.all(total(abs(theta)) <= largest) or self.stage("on_set_theta", theta):
            return REJECTED
        self.stage("on_accept_theta", theta)
        self.assign(theta)
        return 0
