"""The one description of an estimator's state and operations, gathered from its parts.

The header, the cffi declarations, parity, the firmware's dispatch and the wire format all derive from it.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache

from rlsgen.declarations import COUNTERS, FAULTS, NOT_APPLIED, Field, Kind, Operation, Status, Value
from rlsgen.errors import BadInput
from rlsgen.spec import Spec
from rlsgen.spec.parts import parts_of

__all__ = ["FAULTS", "NOT_APPLIED", "Interface", "Kind", "Operation", "Status", "Value", "interface_of", "theta_shape"]


@dataclass(frozen=True)
class Interface:
    state: tuple[Field, ...]
    """In the order of the struct."""
    operations: tuple[Operation, ...]
    counters: Mapping[Status, str]
    per_sample: str
    """The operation that a budget applies to: `step`, or `update` where the signals are the regressors."""

    def operation(self, name: str) -> Operation:
        for operation in self.operations:
            if operation.name == name:
                return operation
        known = ", ".join(operation.name for operation in self.operations)
        raise BadInput(f"this estimator has no {name!r}, only {known}; [control] and [diagnostics] add others")

    def has(self, name: str) -> bool:
        """Whether there is a state field or an operation of this name."""
        return name in [field.name for field in self.state] + [operation.name for operation in self.operations]


@lru_cache(maxsize=64)
def interface_of(spec: Spec) -> Interface:
    parts = parts_of(spec)
    counters = {flag: name for flag, name in COUNTERS.items() if any(flag in part.flags for part in parts)}
    fields = {field.name: field for part in parts for field in part.fields()}
    for flag, name in counters.items():
        fields[name] = Field(name, kind="u32", comment=f"samples flagged {flag.name}; saturates", is_public=True)

    def place(field: Field) -> tuple[bool, bool, int]:
        """Theta first and long arrays last, so that most offsets fit short instructions. Nothing needs padding."""
        return field.name != "theta", field.kind == "u32" and spec.real.size > 4, field.count

    return Interface(
        tuple(sorted(fields.values(), key=place)),
        tuple(operation for part in parts for operation in part.operations()),
        counters,
        per_sample="update" if spec.regression.is_plain and not (spec.control.queue or spec.is_fixed) else "step",
    )


def theta_shape(spec: Spec) -> tuple[int, ...]:
    """(n,), or (m, n) with several outputs."""
    return spec.regression.sizes.theta.shape
