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
_REGISTERS_HOLD_A_SWEEP_UP_TO = 12
_OFFSETS_RUN_OUT_FROM = 14


@dataclass(frozen=True)
class Schedule:
    unrolled: frozenset[Work]
    copies_vectors: bool
    """Work on a vector in locals, which no store to the state can alias."""
    keeps_row: bool
    """Keep the regressors in registers for the whole update. They then share them with a column and the gain."""
    loads_in_a_row: int
    """How far ahead of the arithmetic to load. With 0, the statements stay as the templates have them."""
    indices_per_pass: int
    """Of an innermost loop that is not unrolled."""
    axes_per_pass: int
    """How many of a random walk's rank-one updates share one pass over the factor."""
    anchors: bool
    """Address P from a register of its own, where offsets from the start of the state would be too long."""
    copies_columns: bool
    """Read a column into locals first: loads that follow one another are the cheapest."""
    separates_sweeps: bool
    """Keep the sweep over P a function of its own under GCC, which otherwise runs out of registers for its loops."""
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
        is_unrolled, settings = "square" in unrolled, spec.settings
        is_bare = settings.bound == "none" and not spec.guard.check_inputs
        # Such a sweep just about fits the 16 registers that a function need not save.
        is_tight = is_bare and settings.is_factored and 3 <= n <= 5
        return cls(
            unrolled,
            copies_vectors=is_unrolled,
            keeps_row=is_unrolled and n <= _REGISTERS_HOLD_A_SWEEP_UP_TO,
            loads_in_a_row=(2 if is_tight else 4) if is_fast else 0,
            indices_per_pass=4 if is_fast else 1,
            axes_per_pass=min(n, 2),
            anchors=is_unrolled and n >= _OFFSETS_RUN_OUT_FROM,
            copies_columns=is_unrolled and n <= _REGISTERS_HOLD_TWO_VECTORS_UP_TO,
            separates_sweeps=not (is_fast or is_unrolled) and bool(spec.bounds.hold),
            specialises_axes="cube" in unrolled and spec.settings.is_factored,
            reorders_early=n <= (4 if spec.bounds.hold else 0 if is_bare else 2),
            reloads=is_unrolled and n > 2,
        )
