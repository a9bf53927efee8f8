"""Run a program under the cycle model."""

from dataclasses import dataclass

import numpy as np

from benchmarks.speed.programs import M4F, PEER_LEVELS, Generated, Peer
from benchmarks.speed.samples import SETTLING, TIMED, Kind, samples_of
from rlsgen import RlsgenError
from rlsgen.calls import Array, state_dtype
from rlsgen.hil import Profiler
from rlsgen.hil.cores import CORES
from rlsgen.hil.elf import Elf
from rlsgen.hil.static_bound import APART, longest_paths
from rlsgen.interface import Status

STATE_BYTES = 1 << 18


class WrongAnswer(RlsgenError):
    """The time of a program that does not estimate means nothing."""


@dataclass(frozen=True)
class Run:
    cycles: Array
    status: Array
    stack: int
    state: bytes

    @property
    def typical(self) -> int:
        return round(self.cycles[SETTLING : SETTLING + TIMED].mean())

    def mean_where_bounded(self, is_bounded: bool) -> int | None:
        chosen = self.cycles[SETTLING:][((self.status[SETTLING:] & Status.BOUNDED) != 0) == is_bounded]
        return round(chosen.mean()) if len(chosen) else None


@dataclass(frozen=True)
class Timing:
    typical: int
    worst: int
    is_proven: bool
    """Whether `worst` is the longest path through the machine code, or only the longest call seen."""
    stack: int

    def __str__(self) -> str:
        return f"{self.typical:,} / {self.worst:,}{'' if self.is_proven else '+'}"


def run(program: Generated | Peer, kind: Kind = "rich") -> Run:
    profiler, samples = Profiler(program.elf(), program.core), samples_of(program.n, kind)
    state, rows, row_bytes = profiler.put(bytes(STATE_BYTES)), profiler.put(samples.phi.tobytes()), 4 * program.n
    profiler.call("est_init", state)
    costs, is_plain = [], program.function != "est_step"
    for row, y in enumerate(samples.y.tolist()):
        # A model with lags takes the first numbers of each row as its signals, and ignores y.
        costs.append(profiler.call(program.function, state, rows + row * row_bytes, y))
        if is_plain and row == SETTLING + TIMED - 1:
            theta = np.frombuffer(profiler.read(state, row_bytes), "<f4")
            if not np.linalg.norm(theta - samples.theta) < 0.2 * np.linalg.norm(samples.theta):
                raise WrongAnswer(f"{program} estimates {theta}, not {samples.theta}")
    cycles, status = np.array([(cost.cycles, cost.returned) for cost in costs]).T
    return Run(cycles, status, max(cost.stack for cost in costs), profiler.read(state, STATE_BYTES))


def timing(program: Generated) -> Timing:
    spec = program.spec
    # An unbounded covariance overflows in a stall, and its update has only one path anyway.
    seen = run(program, "rich" if spec.settings.bound == "none" else "stall")
    worst = int(seen.cycles[(seen.status & Status.REPAIRED) == 0].max())
    longest = _longest_path(program) if program.core == M4F and spec.settings.bound != "spectral" else None
    if longest and longest < worst:
        raise WrongAnswer(f"{program} took {worst} cycles, but its longest path is {longest}")
    return Timing(seen.typical, longest or worst, longest is not None, seen.stack)


def _longest_path(program: Generated) -> int | None:
    """Of those that make no repair."""
    fields = state_dtype(program.spec).fields or {}
    cases = [{fields["axis"][1]: axis} for axis in range(program.n)] if "axis" in fields else [{}]
    elf = Elf(program.elf())
    stems = ((symbol.partition(".")[0].removeprefix("est_"), address) for symbol, address in elf.symbols.items())
    apart = {address & ~1: APART[stem] for stem, address in stems if stem in APART}
    paths = longest_paths(elf, CORES[program.core], program.function, 2, cases, apart=apart)
    return max((cycles for status, cycles in paths.items() if not (status or 0) & Status.REPAIRED), default=None)


def flash(program: Generated) -> int:
    return Elf(program.object_file()).flash_bytes


def best_peer(file: str, n: int, function: str = "est_update", core: str = M4F, kind: Kind = "rich") -> int:
    """Mean cycles at whichever optimisation level suits the peer best."""
    return min(run(Peer(file, n, level, function, core), kind).typical for level in PEER_LEVELS)
