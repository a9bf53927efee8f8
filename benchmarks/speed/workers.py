"""Time `rlsgen verify` with one worker and with several, on an idle machine: python -m benchmarks.speed.workers"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from scipy.signal import lfilter

from benchmarks.speed.measure import WrongAnswer
from benchmarks.speed.programs import spec_of

SHORT = 1_000
REQUIRED_GAIN = 1.7


def write_log(path: Path, rows: int) -> None:
    """A second-order plant, with noise on both sensors."""
    u, *noise = np.random.default_rng(0).normal(size=(3, rows))
    signals = np.array([u, lfilter([0, 0.3, 0.2], [1, -1.2, 0.5], u)]) + 0.002 * np.array(noise)
    np.savetxt(path, signals.T, "%.7g", ",", header="u,y", comments="")


def rlsgen(folder: Path, *words: object) -> tuple[float, str]:
    """The seconds that the command takes, and what it prints."""
    start = time.perf_counter()
    line = [sys.executable, "-m", "rlsgen", *map(str, words)]
    done = subprocess.run(line, cwd=folder, capture_output=True, text=True, check=False)
    if done.returncode:
        raise WrongAnswer(done.stdout + done.stderr)
    return time.perf_counter() - start, done.stdout


def main() -> int:
    parser = argparse.ArgumentParser("python -m benchmarks.speed.workers", description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--jobs", type=int, default=2)
    parser.add_argument("-n", type=int, default=4, help="parameters of the ARX model; at least 4")
    options = parser.parse_args()
    print(f"| Rows | 1 worker | {options.jobs} workers | Gain |\n| --: | --: | --: | --: |")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "spec.toml").write_text(spec_of(options.n, arx=True).as_toml(), "utf-8")
        command = ("verify", "spec.toml", "--data", "log.csv", "--json", "--jobs")
        for rows in (SHORT, options.rows):
            write_log(folder / "log.csv", rows)
            if rows == SHORT:
                rlsgen(folder, *command, 1)  # Compiling is not timed.
            (alone, first), (shared, second) = (rlsgen(folder, *command, jobs) for jobs in (1, options.jobs))
            if json.loads(first) != json.loads(second):
                raise WrongAnswer(f"the verdicts differ:\n{first}\n{second}")
            print(f"| {rows:,} | {alone:.1f} s | {shared:.1f} s | {alone / shared:.2f} |", flush=True)
    return int(alone / shared < REQUIRED_GAIN)


if __name__ == "__main__":
    sys.exit(main())
