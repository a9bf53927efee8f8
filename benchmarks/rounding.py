"""How much of the arithmetic limit sound estimators use. Usage: python benchmarks/rounding.py [SEED]

Random ARX plants: 300 to 200,000 rows, noise from 1e-5 to 0.1, offsets, held inputs, a gain step, coarse readings.
"""

import sys
from typing import Any

import numpy as np
from scipy.signal import butter, lfilter
from threadpoolctl import threadpool_limits

from rlsgen import Estimator, Spec
from rlsgen.analysis.accuracy.checkpoints import ARITHMETIC_LIMIT, measure
from rlsgen.analysis.least_squares.held import replay_with_held
from rlsgen.analysis.rows import is_applied, sample_calls, scan_rows
from rlsgen.calls import Array
from rlsgen.spec.fixed.ranges import with_headroom
from rlsgen.verdict import no_progress

LOGS = 20
MODEL = {"output": "y", "arx": {"input": "u", "na": 2, "nb": 2, "constant": True}}
LAWS = [
    *({"form": form, "forgetting": factor} for form in ("ud", "sqrt") for factor in (1, 0.9995, 0.998, 0.98)),
    {"window": 300},
    {"drift": 1e-7},
]
FIXED_LAWS = [{"forgetting": factor} for factor in (1, 0.9995, 0.998, 0.98)]


def simulated(random: np.random.Generator) -> dict[str, Array]:
    rows, hold, noise = int(10 ** random.uniform(2.5, 5.3)), random.choice([1, 5, 40]), 10 ** random.uniform(-5, -1)
    u = np.repeat(random.uniform(-1, 1, rows), hold)[:rows]
    b, a = butter(2, 10 ** random.uniform(-2, -0.5))
    gain = 1 + random.choice([0, 0.3]) * (np.arange(rows) > rows / 2)
    y = lfilter([0, *b[:2]], a, gain * u) + noise * random.normal(size=rows) + random.choice([0, 3, 30])
    return {"u": u, "y": np.round(y / (4 * noise)) * 4 * noise if random.random() < 0.3 else y}


def in_float32(law: dict[str, Any], _: dict[str, Array]) -> Spec:
    return Spec(name="bench", model=MODEL, estimator=law)


def in_fixed32(law: dict[str, Any], log: dict[str, Array]) -> Spec:
    signals = {name: with_headroom(np.abs(values).max()) for name, values in log.items()}
    parameters = {name: [-8, 8] for name in ("a1", "a2", "b0", "b1")} | {"c": [2 * end for end in signals["y"]]}
    return in_float32(law, log).replace(precision="fixed32", ranges={"signals": signals, "parameters": parameters})


def share_used(spec: Spec, log: dict[str, Array]) -> tuple[float, bool]:
    """The largest error over its limit, and whether any one direction went beyond."""
    calls = sample_calls(spec, log)
    trace, held = replay_with_held(Estimator(spec), calls)
    variation = scan_rows(spec, calls, is_applied(trace.status)).output_variation
    judged = [each for each in measure(spec, calls, trace, held, variation, no_progress) if not each.guards]
    share = max((each.difference.whole / (ARITHMETIC_LIMIT + each.floor) for each in judged), default=0)
    return share, any(each.difference.beyond_floor > ARITHMETIC_LIMIT for each in judged)


def main(seed: int) -> None:
    random = np.random.default_rng(seed)
    logs = [simulated(random) for _ in range(LOGS)]
    print("| Law | Median share | Largest share | Failed |\n|---|--:|--:|--:|")
    for law, make in (*((law, in_float32) for law in LAWS), *((law, in_fixed32) for law in FIXED_LAWS)):
        shares, failed = zip(*(share_used(make(law, log), log) for log in logs), strict=True)
        setting = ", ".join([make(law, logs[0]).precision, *(f"{key} {value}" for key, value in law.items())])
        print(f"| {setting} | {np.median(shares):.2f} | {max(shares):.2f} | {sum(failed)} |", flush=True)


if __name__ == "__main__":
    with threadpool_limits(1):
        main(int(sys.argv[1]) if sys.argv[1:] else 0)
