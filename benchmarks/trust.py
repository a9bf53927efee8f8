"""How soon `trusted` falls after an abrupt change, as in docs/derived.md: python -m benchmarks.trust"""

import math
from functools import cache

import numpy as np
from scipy.signal import lfilter

from rlsgen import Estimator, Spec

MEMORY, POLE, GAIN, NOISE = 500, 0.96, 2.0, 0.01
RUNS, BEFORE, AFTER = 200, 5 * MEMORY, 2 * MEMORY
TAU = -1 / math.log(POLE)


@cache
def lag_spec(tolerance: float) -> Spec:
    return Spec(
        name="lag",
        model={"output": "y", "arx": {"input": "u", "na": 1, "nb": 1}, "prefilter": {"a": [1, -POLE]}},
        derived={"tau": "-1 / ln(-a1)", "gain": "b0 / (1 + a1)"},
        estimator={"forgetting": {"samples": MEMORY}},
        diagnostics={"trusted": {"tau": tolerance * TAU, "gain": tolerance * GAIN}},
    )


def excitation(random: np.random.Generator, count: int) -> np.ndarray:
    return np.repeat(random.uniform(-1, 1, count // 5), random.integers(5, 60, count // 5))[:count]


def response(u: np.ndarray, gain: float | np.ndarray, tau: float = TAU, start: float = 0.0) -> np.ndarray:
    pole = math.exp(-1 / tau)
    return lfilter([0, 1 - pole], [1, -pole], gain * u, zi=[start])[0]


def delays(tolerance: float, name: str, size: float, seed: int) -> tuple[int, int] | None:
    """Samples with the flag up after the change; and those that a CUSUM needs which is told the plant before and after.

    None if the flag was down already.
    """
    random, estimator = np.random.default_rng(seed), Estimator(lag_spec(tolerance))
    at = BEFORE + int(random.integers(MEMORY))
    u, noise = excitation(random, at + AFTER), random.normal(0, NOISE, at + AFTER)
    plant = {"gain": GAIN, "tau": TAU}
    plant[name] *= 1 + size * tolerance
    old = response(u, GAIN)
    new = np.concatenate([old[:at], response(u[at:], **plant, start=old[at])])
    signals = {"u": random.normal(u, NOISE / 5), "y": new + noise}
    estimator.run_signals({key: values[:at] for key, values in signals.items()}, keep=())
    if not estimator.trusted():
        return None
    delay = 0
    while delay < AFTER and estimator.trusted():
        estimator.step(**{key: values[at + delay] for key, values in signals.items()})
        delay += 1
    shift = (new - old)[at:] / NOISE
    ratio = np.cumsum(shift * (shift / 2 + noise[at:] / NOISE))
    is_alarmed = ratio - np.minimum.accumulate(ratio.clip(max=0)) > math.log(3000 * MEMORY)
    return delay, int(np.argmax([*is_alarmed, True])) + 1


def share_trusted(tolerance: float, drift: float, count: int = 1_000_000) -> tuple[float, int]:
    """With a gain that swings slowly, by `drift` tolerances per memory. Also gives how often the flag fell."""
    random, estimator = np.random.default_rng(0), Estimator(lag_spec(tolerance))
    u, memories = excitation(random, count), np.abs(np.arange(count) / MEMORY % 8 - 4) - 2
    y = response(u, GAIN * (1 + drift * tolerance * memories))
    pieces = np.stack([random.normal(u, NOISE / 5), random.normal(y, NOISE)]).reshape(2, -1, MEMORY // 5)
    flags = []
    for u, y in pieces.transpose(1, 0, 2):
        estimator.run_signals({"u": u, "y": y}, keep=())
        flags.append(estimator.trusted())
    return float(np.mean(flags[25:])), int(np.count_nonzero(np.diff(flags[25:]) < 0))


def main() -> None:
    sizes, tolerances = (2.2, 3, 5, 10), (0.1, 0.03, 0.01)
    print("| Tolerance | Step of |", " | ".join(f"{size} tolerances" for size in sizes), "|")
    print("|--:|---|" + "--:|" * len(sizes))
    for tolerance, name in ((tolerance, name) for tolerance in tolerances for name in ("gain", "tau")):
        cells = []
        for size in sizes:
            found = np.array([*filter(None, (delays(tolerance, name, size, seed) for seed in range(RUNS)))])
            (median, ideal), (late, ideal_late) = np.quantile(found, [0.5, 0.95], axis=0)
            cells.append(f"{median:.0f}, {late:.0f} ({ideal:.0f}, {ideal_late:.0f})")
        print(f"| {tolerance:.0%} | `{name}` |", " | ".join(cells), "|", flush=True)
    print("\n| Tolerance | Drift, in tolerances per memory | Trusted | Falls in a million samples |\n|--:|--:|--:|--:|")
    for tolerance, drift in ((tolerance, drift) for tolerance in tolerances for drift in (0, 0.25)):
        print("| {:.0%} | {} | {:.1%} | {} |".format(tolerance, drift, *share_trusted(tolerance, drift)))


if __name__ == "__main__":
    main()
