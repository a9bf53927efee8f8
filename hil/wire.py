"""What a request and its reply hold. Both the host and the firmware's dispatch are made from this."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from rlsgen.calls import dtype_of, record_dtype
from rlsgen.interface import Operation, Value, interface_of
from rlsgen.spec import Spec


def timed_operations(spec: Spec) -> tuple[str, ...]:
    """The per-sample calls, then those that compute derived values."""
    halves = ("acquire", "process") if spec.control.queue else ()
    return ("update", "step", *halves, *["derived"] * bool(spec.derived), *["trusted"] * spec.trusts_values)


@dataclass(frozen=True)
class Message:
    name: str
    code: int
    operation: Operation | None
    """None for the harness's own two: "state" and "usage"."""
    inputs: tuple[Value, ...]
    results: tuple[Value, ...]
    request: np.dtype[Any]
    reply: np.dtype[Any]

    @property
    def is_timed(self) -> bool:
        return any(value.name == "cycles" for value in self.results) and self.operation is not None

    @property
    def input_words(self) -> int:
        return self.request.itemsize // 4

    @property
    def output_words(self) -> int:
        """Of the function's output arguments, which lead the reply."""
        return sum(self.reply[each.name].itemsize for each in self.operation.outputs) // 4 if self.operation else 0


@lru_cache(maxsize=64)
def messages_of(spec: Spec) -> Mapping[str, Message]:
    interface, messages = interface_of(spec), dict[str, Message]()

    def widest_first(values: Iterable[Value]) -> tuple[Value, ...]:
        return tuple(sorted(values, key=lambda value: -dtype_of(spec, value.kind).itemsize))

    def add(name: str, results: Iterable[Value], operation: Operation | None = None) -> None:
        sent, received = widest_first(operation.inputs if operation else ()), widest_first(results)
        request, reply = (record_dtype(spec, values).newbyteorder("<") for values in (sent, received))
        messages[name] = Message(name, len(messages), operation, sent, received, request, reply)

    for operation in interface.operations:
        results: list[Value] = list(operation.outputs)
        if operation.mutates:
            results.append(Value("estimate", spec.regression.sizes.theta))
        if operation.returns:
            results.append(Value("returned", kind=operation.returns))
        if operation.name in timed_operations(spec):
            results.append(Value("cycles", kind="u32"))
        add(operation.name, results, operation)
    add("state", interface.state)
    usage = [f"{name}_{figure}" for name in timed_operations(spec) for figure in ("overhead", "stack")]
    add("usage", [Value(name, kind="u32") for name in (*usage, "overruns")])
    return messages


def chunk_bytes(spec: Spec) -> int:
    """The most payload in a frame. Small frames survive noise; a sample that fits in one saves a round trip."""
    sample = messages_of(spec)[interface_of(spec).per_sample]
    needed = max(sample.request.itemsize, sample.reply.itemsize)
    return 32 if needed <= 32 else 64 if needed <= 64 else 128
