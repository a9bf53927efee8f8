"""What an estimator costs on its target, against the spec's [budget]."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

from rlsgen.hil.device import Device
from rlsgen.hil.timing import Timing, not_measured
from rlsgen.problems import Problem
from rlsgen.verdict import Cost

STATIC_BOUND, OBSERVED_ONLY = "static bound", "observed only"
_LABELS = {
    "cycles": "slowest sample",
    "time": "slowest sample",
    "load_cycles": "load per sample",
    "load_time": "load per sample",
    "process_cycles": "slowest process",
    "ram": "RAM",
    "derived_cycles": "slowest derived",
    "trusted_cycles": "slowest trusted",
}
_SOURCES = {"modelled": "modelled from Arm's timings, not measured on a board", "measured": "measured on the board"}
_FIXES = {
    "cycles": "use fewer parameters, a cheaper floating-point form or bound, or raise the budget",
    "time": "use fewer parameters, a cheaper floating-point form or bound, a faster clock, or raise the budget",
    "load_cycles": "raise model.decimate, use fewer parameters, or raise the budget",
    "load_time": "raise model.decimate, use fewer parameters or a faster clock, or raise the budget",
    "stack": "use fewer parameters, or raise the budget",
    "flash": 'try optimize = "size" and fewer [control] and [diagnostics] functions, or raise the budget',
    "derived_cycles": "derive fewer values, or raise the budget",
    "ram": "use fewer parameters or a shorter window, or raise the budget",
}


@dataclass(frozen=True)
class Figure:
    name: str
    """Its key in [budget], with "load_" in front for both halves of a sample together."""
    value: float | None
    kind: str | Problem
    """How the value was found or, without one, the problem that kept it from being measured."""
    limit: float | None
    basis: str | None = None
    """Of cycles and time: STATIC_BOUND, or OBSERVED_ONLY where a sample that was not tried may take longer."""
    observed: float | None = None
    """Of cycles and time: the worst call seen."""
    instances: int = 1
    """How many estimators `value` and `observed` count."""

    def times(self, instances: int) -> "Figure":
        value, observed = (each and each * instances for each in (self.value, self.observed))
        return replace(self, value=value, observed=observed, instances=instances)

    @property
    def _key(self) -> str:
        return f"budget.{self.name.removeprefix('load_')}" + ", with the task's share" * self.name.startswith("load_")

    @property
    def _pack(self) -> str:
        return f" for {self.instances:,} instances" if self.instances > 1 else ""

    @property
    def problem(self) -> Problem | None:
        if self.limit is None or (self.value is not None and self.value <= self.limit):
            return None
        if self.value is None:
            assert isinstance(self.kind, Problem)
            return self.kind.within(f"{self._key} cannot be checked")
        over = f"{self._text(self.value)}{self._pack} ({self.kind}) is over the budget of {self._text(self.limit)}"
        if self.basis == STATIC_BOUND and self.observed:
            over += f" on the longest path; the worst call seen took {self._text(self.observed)}"
        return Problem("over-budget", f"{self._key}: {over}", _FIXES[self.name])

    def _text(self, value: float) -> str:
        if self.name.endswith("time"):
            return f"{value * 1e6:,.6g} us"
        return f"{value:,} {'cycles' if self.name.endswith('cycles') else 'bytes'}"

    def as_json(self) -> dict[str, Any]:
        return {**asdict(self), "passed": None if self.limit is None else not self.problem}

    def as_cost(self) -> Cost:
        used = "unknown" if self.value is None else self._text(self.value)
        budget = "none" if self.limit is None else self._text(self.limit)
        source = "not measured" if self.value is None else _SOURCES.get(self.kind, self.kind)
        source = f"{self.basis}; {source}" if self.basis else source
        return Cost(_LABELS.get(self.name, self.name) + self._pack, used, budget, source)


def clock_of(device: Device) -> float | None:
    return device.spec.budget.clock_hz or device.greeting.clock_hz or None


def figures_of(device: Device, worst: Timing, bound: int | None = None) -> list[Figure]:
    """`worst` holds every timed call. `bound` is the cycles of the longest path, where that is known."""
    budget = device.spec.budget
    memory = [Figure("stack", *_stack(device), budget.stack), Figure("flash", *_flash(device), budget.flash)]
    ram = Figure("ram", device.greeting.state_bytes, "size of the state", budget.ram).times(budget.instances)
    return [
        *figures_per_sample(device, *cycles_seen(device, worst), bound),
        *(_for_this_core(device, each) for each in memory),
        ram,
    ]


def figures_per_sample(device: Device, seen: int | None, kind: str, bound: int | None) -> list[Figure]:
    """The cycles and the time."""
    budget, clock = device.spec.budget, clock_of(device)
    cycles = seen and max(seen, bound or 0)
    basis = (STATIC_BOUND if bound else OBSERVED_ONLY) if seen else None
    if cycles and clock:
        own_clock = device.greeting.clock_hz or clock
        scaled = f", scaled to {clock / 1e6:g} MHz" if own_clock != clock else ""
        seconds, time_kind = cycles / clock, f"{kind} at {own_clock / 1e6:g} MHz{scaled}"
    else:
        seconds, time_kind = None, not_measured("the clock is not known", "set budget.clock_hz") if cycles else kind
    figures = [
        Figure("cycles", cycles, kind, budget.cycles, basis, seen),
        Figure("time", seconds, time_kind, budget.time, *((basis, seen / clock) if seen and clock else (None, None))),
    ]
    return [_for_this_core(device, each).times(budget.instances) for each in figures]


def figure_of_call(device: Device, name: str, timing: Timing) -> Figure:
    """Of one call off the per-sample path. It counts against no budget but its own."""
    seen, kind = cycles_seen(device, timing)
    limit = device.spec.budget.derived_cycles if name == "derived" else None
    return _for_this_core(device, Figure(f"{name}_cycles", seen, kind, limit, OBSERVED_ONLY if seen else None, seen))


def _for_this_core(device: Device, figure: Figure) -> Figure:
    budget = device.spec.budget
    if figure.limit is None or "target" not in budget.model_fields_set or device.core_name in (None, budget.target):
        return figure
    cause = f"it is for budget.target, {budget.target}, and this core is {device.core_name}"
    return replace(figure, value=None, kind=not_measured(cause, "change or remove that key"), basis=None)


def cost_table(figures: Sequence[Figure], worst: Timing) -> tuple[Cost, ...]:
    """Every figure that has a value or a budget. Without a cycle count, the instruction count stands in front."""
    rows = [figure.as_cost() for figure in figures if figure.value is not None or figure.limit is not None]
    if not worst.unavailable and not worst.is_in_cycles:
        rows.insert(0, Cost(_LABELS["cycles"], f"{worst.most:,} instructions", "none", "counted; these are not cycles"))
    return tuple(rows)


def narrow_counter(device: Device) -> Problem | None:
    if (bits := device.greeting.counter_bits) < 32:
        return not_measured(
            f"a call that outlasts the {bits}-bit counter would read as a short one",
            "extend the counter to 32 bits, as rlsgen_hil.h describes",
        )
    return None


def cycles_seen(device: Device, timing: Timing) -> tuple[int | None, str]:
    if timing.unavailable:
        return None, timing.unavailable.within("timing unavailable")
    if timing.is_in_cycles:
        return (None, problem) if (problem := narrow_counter(device)) else (timing.most, timing.kind)
    source = (
        f"{device.firmware.core.name} has no cycle model" if device.is_emulated else "the port has no cycle counter"
    )
    return None, not_measured(
        f"{source}, and an instruction count is not a cycle count", "measure on a board, with --port"
    )


def _stack(device: Device) -> tuple[int | None, str]:
    if (stack := device.take_stack_bytes()) is None:
        return None, not_measured(
            "the port gives no stack_limit, or the call came too near it", "see rlsgen_port_describe()"
        )
    return stack, "measured in the emulator" if device.is_emulated else "measured by stack painting"


def _flash(device: Device) -> tuple[int | None, str]:
    firmware, fix = device.firmware, "give the --target, --compiler and --cflags of its build"
    if device.core_name not in (None, firmware.core.name):
        return None, not_measured(f"this core is {device.core_name}", fix)
    if not (device.is_emulated or firmware.connection.target or (firmware.connection.board and firmware.board.memory)):
        return None, not_measured("a board cannot report it", fix)
    return (
        firmware.estimator_flash_bytes,
        f"compiled by {firmware.connection.compiler or 'zig'} for {firmware.core.name}",
    )
