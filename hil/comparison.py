"""Run scenarios on a device and compare them with a reference: in one pass, or in stretches on several emulators."""

import tempfile
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from rlsgen.calls import Array, Calls, Scenario, Trace
from rlsgen.hil.budgets import clock_of
from rlsgen.hil.connection import Connection
from rlsgen.hil.device import Device, emulator_url
from rlsgen.hil.image import IMAGE, Firmware
from rlsgen.hil.link import Link
from rlsgen.hil.serial_port import open_port
from rlsgen.hil.timing import Timing
from rlsgen.hil.wire import messages_of
from rlsgen.parity import Mismatch, compare
from rlsgen.runner import Runner
from rlsgen.spec import Spec
from rlsgen.stretches import STRETCH_BYTES, Stretch, are_workers_worthwhile, on_workers, recorded, seconds_per_call

Advance = Callable[[int], None]
"""Told how many more calls are done."""
STRETCH_SECONDS = 0.8
"""Long beside the start of an emulator, which every stretch pays for."""
STATE_SYMBOL, STATE_OFFSET = "rlsgen_state", 16
"""Where templates/hil/calls.c.j2 keeps the state: behind four guard words."""
CHUNK = 1024
"""Calls between reports of progress."""


@dataclass
class Tally:
    """What some scenarios gave."""

    samples: int = 0
    mismatches: int = 0
    first: tuple[str, int, Mismatch] | None = None
    """The scenario, the sample in it (from 1), and what differed."""
    histogram: Counter[int] = field(default_factory=Counter)
    others: dict[str, Counter[int]] = field(default_factory=dict)
    """The histograms of the timed calls that are not budgeted."""

    def add(self, other: "Tally") -> None:
        """Of calls that follow these."""
        self.samples += other.samples
        self.mismatches += other.mismatches
        self.first = self.first or other.first
        self.histogram += other.histogram
        for name, histogram in other.others.items():
            self.others.setdefault(name, Counter()).update(histogram)

    def as_json(self, device: Device) -> dict[str, Any]:
        first = None
        if self.first:
            scenario, sample, mismatch = self.first
            first = mismatch.as_json(scenario, sample)
        timing = Timing.of(self.histogram, device.greeting).as_json(clock_of(device))
        return {"samples": self.samples, "mismatches": self.mismatches, "first_mismatch": first, "timing": timing}


def run(device: Device, runner: type[Runner], scenarios: Sequence[Scenario], advance: Advance) -> Tally:
    """Compares each call's status, outputs and estimate, and the whole state at the end of each scenario."""
    tally = Tally()
    for histogram in device.histograms.values():
        histogram.clear()
    for scenario in scenarios:
        device.init()
        for stretch in recorded(runner(device.spec), scenario, CHUNK, keep=("theta",)):
            _compare_calls(device, stretch, tally)
            advance(len(stretch.calls))
            if stretch.start + len(stretch.calls) == len(scenario):
                _compare_state(device, stretch, tally)
    return _with_timing(device, tally)


@contextmanager
def started(
    device: Device, runner: type[Runner], scenarios: Sequence[Scenario], advance: Advance, jobs: int
) -> Iterator[Callable[[], Tally]]:
    """`run`, but a long one on the emulator goes to workers. Gives what waits for its result; the device is free."""
    firmware = device.firmware
    can_split = jobs != 1 and device.is_emulated and STATE_SYMBOL in firmware.image.symbols
    pace = seconds_per_call(device, scenarios) if can_split else 0.0
    if not are_workers_worthwhile(pace * sum(map(len, scenarios)), jobs):
        tally = run(device, runner, scenarios, advance)
        yield lambda: tally
        return

    size = max(1, min(int(STRETCH_SECONDS / pace), STRETCH_BYTES // device.theta.nbytes))
    stretches = (each for scenario in scenarios for each in recorded(runner(device.spec), scenario, size, ("theta",)))
    check = partial(_on_own_emulator, device.spec, firmware.connection, firmware.image.path.read_bytes())
    with on_workers(check, stretches, jobs) as results:

        def finish() -> Tally:
            whole = Tally()
            for part, stack_bytes, overrun in results:
                whole.add(part)
                device.copies_stack_bytes = max(device.copies_stack_bytes, stack_bytes)
                device.overrun |= overrun
                advance(part.samples)
            return whole

        yield finish


def _on_own_emulator(spec: Spec, connection: Connection, image: bytes, stretch: Stretch) -> tuple[Tally, int, set[str]]:
    """Also gives the bytes of stack and what was overrun. It takes the image, as a worker's compiler may differ."""
    firmware, tally = Firmware(spec, connection), Tally()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, IMAGE)
        path.write_bytes(image)
        with open_port(emulator_url(firmware.core, path), connection.baud) as port:
            device = Device(firmware, Link(port, f"the emulated {firmware.core.name}", connection.timeout))
            if stretch.before is not None:
                state = np.array([stretch.before]).astype(messages_of(spec)["state"].reply)
                port.board.write(STATE_SYMBOL, STATE_OFFSET, state.tobytes())  # type: ignore[attr-defined]
            _compare_calls(device, stretch, tally)
            _compare_state(device, stretch, tally)
            return _with_timing(device, tally), device.take_stack_bytes() or 0, device.overrun


def _compare_calls(device: Device, stretch: Stretch, tally: Tally) -> None:
    found = compare(_observed(stretch.trace), _replayed(device, stretch.calls))
    tally.samples += len(stretch.calls)
    tally.mismatches += found.count
    if found.first and not tally.first:
        tally.first = (stretch.scenario, stretch.start + found.first.call + 1, found.first)


def _replayed(device: Device, calls: Calls) -> dict[str, Array]:
    """With a queue, the first half of the steps is made as the firmware will make them, so that each part is timed."""
    if calls.operation != "step" or not device.spec.control.queue:
        return _observed(device.replay(calls))
    middle = (len(calls) + 1) // 2
    first, second = _observed(device.replay_in_halves(calls[:middle])), _observed(device.replay(calls[middle:]))
    return {name: np.concatenate([first[name], second[name]]) for name in first}


def _compare_state(device: Device, stretch: Stretch, tally: Tally) -> None:
    if not tally.first and (hidden := compare(_fields(stretch.after), _fields(device.state)).first):
        tally.mismatches, tally.first = 1, (stretch.scenario, stretch.start + len(stretch.calls), hidden)


def _with_timing(device: Device, tally: Tally) -> Tally:
    tally.histogram = sum((device.histograms[name] for name in device.budgeted), Counter())
    tally.others = {name: each.copy() for name, each in device.histograms.items() if name not in device.budgeted}
    return tally


def _observed(trace: Trace) -> dict[str, Array]:
    outputs = {f"output {name}": values for name, values in trace.outputs.items()}
    return {"theta": trace.theta, "status": trace.returned, **outputs}


def _fields(state: np.void) -> dict[str, Array]:
    return {name: np.array([state[name]]) for name in state.dtype.names or ()}
