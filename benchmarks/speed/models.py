"""The table of what `step` and the other calls cost, by method, front end and diagnostics."""

from functools import partial
from typing import Any

import numpy as np
from scipy.signal import lfilter

from benchmarks.speed.measure import STATE_BYTES, WrongAnswer
from benchmarks.speed.programs import FORGETTING, Generated
from benchmarks.speed.samples import SETTLING, TIMED
from benchmarks.speed.table import Table, by_size
from rlsgen import Spec, Status
from rlsgen.calls import Array
from rlsgen.hil import Profiler

SIZES = (3, 6, 13)
DERIVED = {"gain": "b0 / (1 + a1)", "tau": "-sample_time / ln(abs(a1))"}
TRUSTED_VALUES = {"derived": DERIVED, "diagnostics": {"trusted": {"gain": "5%", "tau": "5%"}}}
STEPS: dict[str, dict[str, Any]] = {
    "ARX, least squares": {},
    **{f"`{method}`": {"method": method} for method in ("output_error", "armax", "instrumental")},
    "Prefilter, first order": {"model": {"prefilter": {"lowpass": 100}}},
    "Prefilter, fourth order": {"model": {"prefilter": {"lowpass": 100, "order": 4}}},
    "One `lowpass` block": {"first": "lowpass(u, 200)"},
    "One `sin` or `cos`": {"first": "sin(u)"},
    "One `exp`, `ln` or `tanh`": {"first": "ln(abs(u))"},
    "`decimate = 10`, mean of all calls": {"model": {"decimate": 10}},
    "Two equations": {"equations": 2},
    "`[derived]`, two values": {"derived": DERIVED},
    "The same, with `trusted`": TRUSTED_VALUES,
}
OTHER_CALLS = {
    "derived": {"derived": DERIVED},
    "trusted": TRUSTED_VALUES,
    **{name: {"control": {"save": True}} for name in ("save", "restore")},
}


def _spec(n: int, method: str = "least_squares", first: str = "", equations: int = 1, **keys: Any) -> Spec:
    """An ARX model with n parameters. `first` takes the place of one regressor."""
    na, nc = (n // 3, n // 3) if method == "armax" else (n // 2, 0)
    nb = n - na - nc
    model: dict[str, Any] = {"output": "y", "arx": {"input": "u", "na": na, "nb": nb, **({"nc": nc} if nc else {})}}

    def regressors(output: str) -> list[str]:
        return [*(f"-{output}[-{k + 1}]" for k in range(na)), *(f"u[-{k + 1}]" for k in range(nb))]

    if first:
        model = {"output": "y", "regressors": [first, *regressors("y")[1:]]}
    if equations > 1:
        model = {"equations": [{"output": name, "regressors": regressors(name)} for name in ("y", "z")]}
    estimator = {"forgetting": FORGETTING, "method": method}
    return Spec(name="est", sample_time=1e-3, model={**model, **keys.pop("model", {})}, estimator=estimator, **keys)


def _signals(spec: Spec, count: int) -> Array:
    """A stable plant of the model's order, with noise on every sensor. z is a second sensor of the output."""
    n, generator = spec.regression.n, np.random.default_rng(0)
    denominator = np.zeros(n // 2 + 1)
    denominator[[0, -1]] = 1, -0.6
    u = generator.normal(size=count)
    y = lfilter([0, *generator.normal(size=n - n // 2)], denominator, u)
    exact = np.stack([u if name == "u" else y for name in spec.regression.signals], axis=1)
    return (exact + 0.01 * generator.normal(size=exact.shape)).astype("<f4")


def cycles(keys: dict[str, Any], call: str, n: int) -> int:
    """The mean of `step` once it has settled, or one other call after that."""
    spec = _spec(n, **keys)
    profiler, per_update = Profiler(Generated(spec).elf()), spec.model.decimate or 1
    signals = _signals(spec, (SETTLING + TIMED) * per_update)
    state, first = profiler.put(bytes(STATE_BYTES)), profiler.put(signals.tobytes())
    profiler.call("est_init", state)
    costs = [profiler.call("est_step", state, first + k * signals[0].nbytes) for k in range(len(signals))]
    timed = costs[SETTLING * per_update :]
    if any(cost.returned & (Status.REJECTED | Status.WARMING_UP) for cost in timed):
        raise WrongAnswer(f"some timed samples made no update:\n{spec.as_toml()}")
    if call == "step":
        return round(np.mean([cost.cycles for cost in timed]))
    buffers = [profiler.put(bytes(STATE_BYTES)) for _ in range(3)]
    if call == "restore":
        profiler.call("est_save", state, *buffers)
    return profiler.call(f"est_{call}", state, *buffers).cycles


def models() -> Table:
    steps = [(name, partial(cycles, keys, "step")) for name, keys in STEPS.items()]
    others = [(f"One call of `{call}`", partial(cycles, keys, call)) for call, keys in OTHER_CALLS.items()]
    return by_size([*steps, *others], SIZES)
