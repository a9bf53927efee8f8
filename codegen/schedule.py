"""How the code is laid out for speed or size. No choice here changes a bit of any result.

Only templates/loops.j2 sees a schedule, and every schedule gives C that compiles.
"""

from dataclasses import dataclass
from typing import Literal

from rlsgen.spec import Spec

Work = Literal["kernel", "vector", "square", "light cube", "cube"]
"""How fast a loop nest's code grows when it is unrolled: as n, n^2, n^3 / 6 or n^3.
A kernel grows as n too, but is the innermost loop of cubic work, and so pays at any size."""

_UNROLLED_UP_TO: dict[Work, int] = {"kernel": 64, "vector": 17, "square": 32, "light cube": 8, "cube": 4}
_REGISTERS_HOLD_TWO_VECTORS_UP_TO = 17


@dataclass(frozen=True)
class Schedule:
    unrolled: frozenset[Work]
    copies_vectors: bool
    """Read a vector or a column into locals first: loads that follow one another are the cheapest."""
    separates_sweeps: bool
    """Keep each sweep over P a function of its own, so that its registers are not shared with the caller's."""
    separates_visits: bool
    """Keep the hold's rare path a function of its own, so that a small update saves no registers."""
    specialises_axes: bool
    """Make one copy per axis of what acts on a single axis, so that every index is a constant."""
    reorders_early: bool
    """Let the compiler reorder before it assigns registers. With more values than registers, that causes spills."""
    reloads: bool
    """Read the state again where it is needed twice. Left alone, a compiler keeps it on the stack."""

    @classmethod
    def of(cls, spec: Spec) -> "Schedule":
        n, is_fast = spec.regression.n, spec.optimize == "speed"
        unrolled = frozenset(work for work, most in _UNROLLED_UP_TO.items() if (is_fast and n <= most) or n == 1)
        is_narrow = n <= _REGISTERS_HOLD_TWO_VECTORS_UP_TO
        return cls(
            unrolled,
            copies_vectors="square" in unrolled and is_narrow,
            separates_sweeps="square" in unrolled and not is_narrow,
            separates_visits="cube" in unrolled and is_fast,
            specialises_axes="cube" in unrolled and spec.settings.is_factored,
            reorders_early=n <= 2,
            reloads="square" in unrolled and n > 2,
        )
