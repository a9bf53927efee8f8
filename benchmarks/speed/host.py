"""Speed and memory on this machine. Times are the least CPU time of several rounds, in which all take turns."""

import os
import platform
import subprocess
import sys
import tempfile
import time
import tracemalloc
from collections.abc import Callable, Mapping
from pathlib import Path

import numpy as np

from benchmarks.speed.measure import WrongAnswer
from benchmarks.speed.programs import FORGETTING, spec_of
from benchmarks.speed.table import Cell, Table
from rlsgen import Estimator
from rlsgen.calls import Array, Scenario, calls_of
from rlsgen.parity import check_parity
from rlsgen.verdict import Outcome

ROUNDS = 5
FEW, MANY, LONG = 2_000, 200_000, 10_000_000


def _least(jobs: Mapping[str, Callable[[], object]], clock: Callable[[], float]) -> dict[str, float]:
    least = dict.fromkeys(jobs, float("inf"))
    for _ in range(ROUNDS):
        for name, job in jobs.items():
            start = clock()
            job()
            least[name] = min(least[name], clock() - start)
    return least


def _data(count: int, n: int) -> tuple[Array, Array]:
    generator = np.random.default_rng(0)
    phi = generator.normal(size=(count, n))
    return phi, phi @ generator.normal(size=n) + 0.01 * generator.normal(size=count)


def _per_sample(n: int) -> dict[str, float]:
    """Seconds. Everyone gets float64 arrays, so the conversion to float32 counts against rlsgen."""
    from padasip.filters import FilterRLS

    spec, (phi, y) = spec_of(n), _data(MANY * 4 // max(n, 4), n)
    estimator, rows = Estimator(spec), list(zip(phi[:FEW], y[:FEW], strict=True))
    scenario = Scenario("rich", (calls_of(spec, "update", phi=phi[:FEW], y=y[:FEW]),))

    def one_by_one() -> None:
        for row, output in rows:
            estimator.update(row, output)

    def parity() -> None:
        if (verdict := check_parity(spec, [scenario])).outcome != Outcome.PASSED:
            raise WrongAnswer(verdict.summary)

    jobs = {
        "padasip": lambda: FilterRLS(n, mu=FORGETTING, w="zeros").run(y[:FEW], phi[:FEW]),
        "run": lambda: estimator.run(phi, y),
        "update": one_by_one,
        "parity": parity,
    }
    with np.errstate(all="ignore"):  # padasip's covariance loses its symmetry, and can overflow.
        seconds = _least(jobs, time.process_time)
    return {name: total / (len(y) if name == "run" else FEW) for name, total in seconds.items()}


def library() -> Table:
    sizes = (2, 4, 16, 64)
    found = [_per_sample(n) for n in sizes]
    rows: list[list[Cell]] = [["padasip `FilterRLS.run`", *(f"{each['padasip'] * 1e6:.3g} µs" for each in found)]]
    for name in ("run", "update"):
        cells = (f"{each[name] * 1e6:.3g} µs ({each['padasip'] / each[name]:.1f}×)" for each in found)
        rows.append([f"`Estimator.{name}`", *cells])
    rows.append(["Parity, samples/s", *(int(round(1 / each["parity"], -2)) for each in found)])
    return Table(["", *(f"n = {n}" for n in sizes)], rows)


def _long_run() -> str:
    phi, y = _data(LONG, 4)
    estimator = Estimator(spec_of(4))
    tracemalloc.start()
    start = time.process_time()
    estimator.run(phi, y, keep="last")
    seconds, (_, peak) = time.process_time() - start, tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return f"{seconds:.2f} s, {peak / 1e6:.1f} MB beyond the inputs"


def commands() -> Table:
    def children() -> float:
        """Windows does not report the CPU time of child processes."""
        return time.perf_counter() if os.name == "nt" else os.times().children_user + os.times().children_system

    with tempfile.TemporaryDirectory() as folder:

        def command(*words: str) -> Callable[[], object]:
            line = [sys.executable, "-m", "rlsgen", *words]
            return lambda: subprocess.run(line, cwd=folder, check=True, capture_output=True)

        jobs = {"`rlsgen --help`": command("--help")}
        for n in (4, 32):
            Path(folder, f"{n}.toml").write_text(spec_of(n).as_toml(), "utf-8")
            jobs[f"`rlsgen generate`, n = {n}"] = command("generate", f"{n}.toml", "-o", ".")
        rows: list[list[Cell]] = [[name, f"{seconds:.2f} s"] for name, seconds in _least(jobs, children).items()]
    rows.append([f'`run(phi, y, keep="last")`, {LONG:,} samples, n = 4', _long_run()])
    return Table([f"{platform.system()} {platform.machine()}, Python {platform.python_version()}", "CPU time"], rows)
