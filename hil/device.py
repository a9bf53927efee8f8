"""The estimator on a target, behind the same interface as `Estimator` and `Reference`."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import compress
from pathlib import Path
from typing import NoReturn
from urllib.parse import quote

import numpy as np

from rlsgen.calls import Array, Calls, Trace, converted
from rlsgen.errors import BadInput, TargetUnreachable
from rlsgen.hil import frames
from rlsgen.hil.boards import EMULATED
from rlsgen.hil.connection import Connection
from rlsgen.hil.cores import Core
from rlsgen.hil.image import Firmware, digest_of
from rlsgen.hil.link import BOOT_SECONDS, Link, Request
from rlsgen.hil.serial_port import REAPPEAR_SECONDS, open_port, run_flash_command
from rlsgen.hil.wire import Message, messages_of, timed_operations
from rlsgen.interface import Operation, Status
from rlsgen.runner import Runner
from rlsgen.spec import Spec

STACK_UNKNOWN = 0xFFFF_FFFF
EXCHANGE_BYTES = 1 << 19
BETWEEN_UPDATES = "acquire within an interval"
GUARDED = ("the state", "an input", "an output")
"""By their bits in the firmware's report."""


class Device(Runner):
    """The calls in `histograms` are timed by the device's counter; `greeting.counter` says what that counts."""

    def __init__(self, firmware: Firmware, link: Link) -> None:
        super().__init__(firmware.spec)
        self.firmware, self.link, self.greeting = firmware, link, link.greeting
        self.cycles: int | None = None
        """Of the last timed call, without the counter's overhead. None if the counter did not advance."""
        self.histograms: dict[str, Counter[int]] = {name: Counter() for name in timed_operations(self.spec)}
        """For each timed operation: how many calls took each number of cycles."""
        self._messages = messages_of(self.spec)
        if self.greeting.digest != digest_of(self.spec):
            raise TargetUnreachable(
                f"{link.name} runs the firmware of another spec or rlsgen version (its hash is "
                f"{self.greeting.digest.hex()[:12]}, not {digest_of(self.spec).hex()[:12]}); "
                "flash what `rlsgen firmware` writes for this spec"
            )
        usage = self._fetch("usage")
        self._overheads = {name: int(usage[f"{name}_overhead"]) for name in self.histograms}
        if self.spec.control.queue:
            self.histograms[BETWEEN_UPDATES] = Counter()
        self.overrun: set[str] = set()
        """What the C has written outside of, as far as `take_stack_bytes` has asked."""
        self.copies_stack_bytes = 0
        """The most stack on other emulators that have run a part of this one's work."""
        self.init()

    def __reduce__(self) -> NoReturn:
        raise TypeError("a device cannot be copied or pickled, as its state is on the target")

    @property
    def is_emulated(self) -> bool:
        return self.firmware.connection.port is None

    @property
    def core_name(self) -> str | None:
        """What the device says that it is, or else what the connection does."""
        if self.is_emulated:
            return self.firmware.core.name
        return self.greeting.core or self.firmware.connection.target

    @property
    def budgeted(self) -> set[str]:
        """The per-sample operation, and `update`: a step includes one, so its cost is one that a sample can have.

        With a queue, it is the interrupt's half alone.
        """
        return {"acquire"} if self.spec.control.queue else {self.interface.per_sample, "update"}

    @property
    def state(self) -> np.void:
        record: np.void = self._fetch("state").astype(self._state.dtype)
        return record

    def take_stack_bytes(self) -> int | None:
        """The most stack of a `budgeted` call since this was last asked. None if the port cannot tell.

        With a queue that of `process` is added, as the interrupt may come at its deepest point, on the same stack.
        """
        usage = self._fetch("usage")
        self.overrun |= {place for bit, place in enumerate(GUARDED) if usage["overruns"] >> bit & 1}
        most = max(int(usage[f"{name}_stack"]) for name in self.budgeted)
        most += int(usage["process_stack"]) if self.spec.control.queue else 0
        return None if most >= STACK_UNKNOWN else max(most, self.copies_stack_bytes)

    def replay_in_halves(self, steps: Calls) -> Trace:
        """With a queue: what these calls of `step` give, from `acquire` and `process` in turn, each timed alone."""
        acquire, process = self._messages["acquire"], self._messages["process"]
        arguments = np.empty(len(steps), acquire.request)
        [arguments["signals"]] = converted(self.spec, steps)
        with self._lock:
            first, second = self._exchange(acquire, arguments, [process])
            self._note_cycles("acquire", first)
            self._note_cycles("process", second)
            self._state["theta"] = second["estimate"][-1]
        status, outcome = first["returned"], second["returned"]
        status = np.where(outcome == Status.EMPTY.value, status, outcome | (status & Status.OVERRUN.value))
        return Trace(status, {}, {"theta": second["estimate"].copy()})

    def _drive(self, operation: Operation, inputs: list[Array], trace: Trace) -> None:
        message = self._messages[operation.name]
        arguments = np.empty(len(trace.returned), message.request)
        for argument, values in zip(operation.inputs, inputs, strict=True):
            arguments[argument.name] = values
        afterwards = [self._messages[name] for name in ("covariance", "state") if name in trace.kept]
        replies, *fetched = self._exchange(message, arguments, afterwards)

        for name, values in trace.outputs.items():
            values[:] = replies[name]
        if operation.returns:
            trace.returned[:] = replies["returned"]
        if operation.mutates:
            self._state["theta"] = replies["estimate"][-1]
        if "theta" in trace.kept:
            trace.theta[:] = replies["estimate"] if operation.mutates else self._state["theta"]
        for other, records in zip(afterwards, fetched, strict=True):
            trace.kept[other.name][:] = records["p"] if other.operation else records
        if message.is_timed:
            self._note_cycles(message.name, replies)

    def _note_cycles(self, name: str, replies: Array) -> None:
        wrap = 2**self.greeting.counter_bits
        cycles = ((replies["cycles"].astype(np.int64) - self._overheads[name]) % wrap).tolist()
        self.histograms[name].update(cycles)
        self.cycles = cycles[-1] or None
        if name == "acquire":
            is_between = replies["returned"] & np.uint32(Status.DECIMATED | Status.REJECTED)
            self.histograms[BETWEEN_UPDATES].update(compress(cycles, is_between))

    def _fetch(self, name: str) -> np.void:
        message = self._messages[name]
        with self._lock:
            record: np.void = self._exchange(message, np.empty(1, message.request), ())[0][0]
        return record

    def _exchange(self, message: Message, arguments: Array, afterwards: Sequence[Message]) -> list[Array]:
        """Make one call per record of arguments, each followed by those of `afterwards`. Gives each one's replies."""
        messages, data, size = (message, *afterwards), arguments.tobytes(), message.request.itemsize
        plan = [part for each in messages for part in _parts(each, self.greeting.chunk_bytes)]
        reply = np.dtype([(f"f{index}", each.reply) for index, each in enumerate(messages)])
        at_a_time, received = max(1, EXCHANGE_BYTES // (size + reply.itemsize + 16)), bytearray()
        for first in range(0, len(arguments), at_a_time):
            requests = [
                Request(kind, data[call * size + start : call * size + stop], reply_bytes)
                for call in range(first, min(first + at_a_time, len(arguments)))
                for kind, start, stop, reply_bytes in plan
            ]
            received += b"".join(self.link.exchange(requests))
        records = np.frombuffer(received, reply)
        return [records[name] for name in reply.names or ()]


def _parts(message: Message, chunk: int) -> Iterator[tuple[int, int, int, int]]:
    """The frames of one call: the kind, the span of the arguments that it carries, and the size of its reply."""
    sent, returned = message.request.itemsize, message.reply.itemsize
    *leading, last = range(0, max(sent, 1), chunk)
    yield from ((frames.PUT, start, start + chunk, 0) for start in leading)
    yield message.code, last, sent, min(chunk, returned)
    yield from ((frames.MORE, 0, 0, min(chunk, returned - start)) for start in range(chunk, returned, chunk))


@contextmanager
def connect(spec: Spec, connection: Connection = Connection()) -> Iterator[Device]:  # noqa: B008 (it is frozen)
    """Reach the target, check that it runs this spec's code, and give its estimator, freshly initialised."""
    firmware = Firmware(spec, connection)
    name = f"the emulated {firmware.core.name}"
    if connection.port:
        url = name = connection.port
        if connection.flash:
            run_flash_command(connection.flash, {"port": url, **_images(firmware, connection.flash)})
    elif firmware.board is EMULATED:
        url = emulator_url(firmware.core, firmware.image.path)
    else:
        raise BadInput(f"give the --port of the {firmware.board.name}, or leave --board out to use the emulator")
    with open_port(url, connection.baud, REAPPEAR_SECONDS if connection.flash else 0) as port:
        yield Device(firmware, Link(port, name, connection.timeout, BOOT_SECONDS if connection.port else 0))


def emulator_url(core: Core, image: Path) -> str:
    return f"emulator://{core.name}/{quote(str(image))}"


def _images(firmware: Firmware, command: str) -> dict[str, Path]:
    if "{elf}" not in command and "{bin}" not in command:
        return {}
    if not firmware.connection.board:
        raise BadInput("--flash asks for an image, so say with --board what to build it for")
    return {"elf": firmware.image.path, "bin": firmware.binary}
