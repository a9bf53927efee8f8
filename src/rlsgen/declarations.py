"""The terms in which an estimator's C interface is described: status flags, state fields and operations."""

import math
from dataclasses import KW_ONLY, dataclass
from enum import IntFlag
from typing import Literal

Kind = Literal["real", "u32", "u8"]
"""`real` is the spec's precision."""


class Status(IntFlag):
    REJECTED = 0x01
    WARMING_UP = 0x02
    BOUNDED = 0x04
    REPAIRED = 0x08
    FROZEN = 0x10
    SKIPPED = 0x20
    OUTLIER = 0x40
    LIMITED = 0x80
    DECIMATED = 0x100
    HOLDING = 0x200
    QUEUED = 0x400
    OVERRUN = 0x800
    EMPTY = 0x1000


class ValueFlag(IntFlag):
    """Of a derived value."""

    UNDEFINED = 0x01
    OUT_OF_RANGE = 0x02
    UNDETERMINED = 0x04


QUEUE_FLAGS = Status.QUEUED | Status.OVERRUN | Status.EMPTY
"""Only `acquire` and `process` raise these."""
FAULTS = Status.REJECTED | Status.REPAIRED | Status.OVERRUN
NOT_APPLIED = Status.REJECTED | Status.WARMING_UP | Status.FROZEN | Status.SKIPPED | Status.OUTLIER | Status.DECIMATED
"""With any of these flags, the sample added nothing and nothing was forgotten."""

COUNTERS = {
    Status.REJECTED: "rejected",
    Status.BOUNDED: "bounded",
    Status.REPAIRED: "repaired",
    Status.SKIPPED: "skipped",
    Status.OUTLIER: "outliers",
    Status.LIMITED: "limited",
}
"""The state field that counts each flag, where the estimator can raise it."""


@dataclass(frozen=True)
class Size:
    """A shape of () is a scalar; C holds any other as a flat array."""

    shape: tuple[int, ...] = ()
    macros: tuple[str, ...] = ()
    """The header's macros whose product is the array's length, if it has such a name."""

    @property
    def count(self) -> int:
        return math.prod(self.shape)


def array(*shape: int) -> Size:
    return Size(shape)


@dataclass(frozen=True)
class Value:
    name: str
    size: Size = Size()
    _: KW_ONLY
    kind: Kind = "real"
    steps: tuple[float, ...] = ()
    """In fixed32: what one count stands for, along the last axis."""

    @property
    def shape(self) -> tuple[int, ...]:
        return self.size.shape

    @property
    def count(self) -> int:
        return self.size.count


@dataclass(frozen=True, kw_only=True)
class Field(Value):
    """A member of the state struct."""

    comment: str
    is_public: bool = False
    """Whether firmware may read it."""


@dataclass(frozen=True, kw_only=True)
class Argument(Value):
    is_output: bool = False
    is_signals: bool = False
    """Passed as a pointer to NAME_signals_t, which has one real per signal."""


@dataclass(frozen=True)
class Operation:
    """The C function NAME_<name>(state, arguments...)."""

    name: str
    comment: str
    arguments: tuple[Argument, ...] = ()
    returns: Kind | None = None
    returns_status: bool = False
    mutates: bool = True
    returned_steps: tuple[float, ...] = ()

    @classmethod
    def with_status(cls, name: str, comment: str, *arguments: Argument) -> "Operation":
        return cls(name, comment, arguments, "u32", returns_status=True)

    @classmethod
    def reading(cls, name: str, comment: str, result: str, size: Size, kind: Kind = "real") -> "Operation":
        """It fills one array, and leaves the state alone."""
        return cls(name, comment, (Argument(result, size, kind=kind, is_output=True),), mutates=False)

    @property
    def inputs(self) -> tuple[Argument, ...]:
        return tuple(argument for argument in self.arguments if not argument.is_output)

    @property
    def outputs(self) -> tuple[Argument, ...]:
        return tuple(argument for argument in self.arguments if argument.is_output)
