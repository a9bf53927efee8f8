"""With a queue: what the task costs, and the load of both halves together."""

import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace

from rlsgen.hil.budgets import STATIC_BOUND, Figure, cycles_seen, figure_of_call, figures_per_sample
from rlsgen.hil.device import BETWEEN_UPDATES, Device
from rlsgen.hil.static_bound import Bound, bound_of
from rlsgen.hil.timing import Timing


class Task:
    """What `process` costs, alone and on top of the interrupt."""

    def __init__(
        self, device: Device, histograms: Mapping[str, Counter[int]], interrupt: Timing, interrupt_bound: Bound | None
    ) -> None:
        self._device, self._interrupt, self._interrupt_bound = device, interrupt, interrupt_bound
        self.bound = bound_of(device.firmware, "process") if interrupt_bound else None
        self._between, seen = max(histograms[BETWEEN_UPDATES], default=0), histograms["process"]
        if not self.bound:
            # Most guard paths are reached by `update`, and half of a log by `step`.
            least = min(interrupt.histogram, default=0)
            seen = seen + histograms["update"] + Counter(each - least for each in histograms["step"] if each > least)
        self.timing = Timing.of(seen, device.greeting)

    def figures(self) -> list[Figure]:
        device, process = self._device, figure_of_call(self._device, "process", self.timing)
        (interrupt, interrupt_kind), (task, kind) = (
            cycles_seen(device, self._interrupt),
            cycles_seen(device, self.timing),
        )
        seen = self._load(self._between, interrupt, task) if interrupt and task else None
        bound = None
        if self.bound and self._interrupt_bound:
            process = replace(process, value=self.bound.cycles, basis=STATIC_BOUND)
            # The code only counts the phase up and compares it, so the first and the last stand for those between.
            factor = device.spec.model.decimate
            between = bound_of(device.firmware, "acquire", {0, factor - 2}) if factor > 1 else None
            last = self._interrupt_bound.cycles
            bound = self._load(between.cycles if between else last, last, self.bound.cycles)
        load = figures_per_sample(device, seen, kind if interrupt else interrupt_kind, bound)
        return [*(replace(each, name=f"load_{each.name}") for each in load), process]

    def _load(self, between: int, last: int, update: int) -> int:
        """Per sample, over one interval of decimation."""
        factor = self._device.spec.model.decimate
        return math.ceil(((factor - 1) * between + last + update) / factor)
