"""Specs and data in fixed32."""

import random

import numpy as np

from rlsgen import BadInput, Spec
from rlsgen.calls import calls_of, update_calls

TERMS = (
    *("u", "w", "1", "-y[-1]", "u[-2]", "abs(u) * w", "u**3", "w / (1 + u^2)", "0.1 - u[-1]", "2 * (w - w[-3])"),
    *(
        "sign(w)",
        "min(u, 0.3 * w)",
        "max(w, 0)",
        "(u - 3 * w) / 7",
        "u / -v",
        "v**-2",
        "0",
        "-2.5",
        "(0.01 * u + 1)**8",
    ),
)
PREFILTERS = (
    *({"lowpass": 0.05}, {"lowpass": 1e-4, "order": 2}, {"highpass": 0.001}, {"highpass": 0.01, "order": 3}),
    *({"lowpass": 0.01, "highpass": 0.001, "order": 4}, {"a": [1, -1.8, 0.99]}, {"a": [1, 0.9], "b": [2, -1, 0.5]}),
)


def fixed(model, signals, parameters=8, **keys):
    """`signals` and `parameters` are one size for all, or the ranges by name."""
    spec = Spec(name="est", model=model, **keys)

    def ranges(given, names):
        return given if isinstance(given, dict) else {name: [-given, given] for name in names}

    table = {"signals": ranges(signals, spec.regression.signals)}
    return spec.replace(
        precision="fixed32", ranges=table | {"parameters": ranges(parameters, spec.regression.parameters)}
    )


def fixed_plain(n, forgetting=0.99, signals=16, parameters=8, **keys):
    model = {"output": "y", "regressors": [f"x{i}" for i in range(n)]}
    return fixed(model, signals, parameters, **{"estimator": {"forgetting": forgetting}} | keys)


def random_fixed_spec(seed):
    chance = random.Random(seed)
    while True:
        try:
            return _attempt(chance)
        except BadInput:
            continue


def _attempt(chance):
    n = chance.choice([1, 2, 2, 3, 4, 5, 7])
    model = chance.choice(
        [
            {"output": "y", "regressors": [f"x{i}" for i in range(chance.choice([n, 18]))]},
            {"output": chance.choice(["y", "y - y[-1]"]), "regressors": chance.sample(TERMS, n)},
            {"output": "y", "arx": {"input": ["u", "w"], "na": n // 2, "nb": [1, 2], "nk": [0, 2], "constant": n > 2}},
            {
                "equations": [
                    {"output": output, "regressors": chance.sample(TERMS, n)} for output in ("y", "z", "y + z")
                ]
            },
        ]
    )
    if chance.random() < 0.4:
        model["prefilter"] = chance.choice(PREFILTERS)
    if chance.random() < 0.3:
        model["decimate"] = chance.choice([2, 3, 10])
    keys = {
        "sample_time": 1,
        "optimize": chance.choice(["speed", "size"]),
        "estimator": {"forgetting": chance.choice([0.9, 0.98, 0.999, 0.9999, 1]), "theta0": chance.choice([0, 0, 0.5])},
        "control": {"save": chance.random() < 0.5},
    }
    names = Spec(name="est", model=model, **keys).regression
    signals = [
        [-1, 1],
        [-3.3, 20],
        {"range": [0, 255], "step": 1},
        {"range": [-5, 5], "step": 3.3 / 4096},
        [0.1, 0.2],
    ]
    spec = fixed(
        model,
        {name: [0.5, 3] if name == "v" else chance.choice(signals) for name in names.signals},
        {name: chance.choice([[-1, 1], [0.25, 7], [-100, 3]]) for name in names.parameters},
        **keys,
    )
    if chance.random() < 0.3:
        first, *_, output = ([-0.3 * value.largest, 0.2 * value.largest] for value in spec.formats.rows[0])
        return spec.replace(ranges={"regressors": {names.parameters[0]: first}, "output": output})
    return spec


def hostile_counts(random, low, high, count):
    """Stretches of noise, of the ends of the ranges, of square waves, of a few counts, and of any 32-bit word."""
    pieces = []
    while sum(map(len, pieces)) < count:
        shape = (int(random.integers(1, count // 4)), *np.shape(low))
        is_high = np.arange(shape[0]) // random.integers(1, shape[0] + 1) % 2 == 0
        kinds = (
            random.integers(low, high, shape, endpoint=True),
            np.where(random.random(shape) < 0.5, low, high),
            np.where(is_high.reshape(-1, *[1] * np.ndim(low)) == (random.random(shape[1:]) < 0.5), low, high),
            np.clip(random.integers(-2, 3, shape), low, high),
            np.clip(np.rint(high * 2 ** random.uniform(-30, 0, shape)), low, high),
            random.integers(-(2**31), 2**31, (3, *shape[1:])),
        )
        pieces.append(kinds[random.integers(len(kinds))])
    return np.concatenate(pieces)[:count]


def hostile_batches(spec, seed, count):
    random, formats = np.random.default_rng(seed), spec.formats
    low, high, steps = np.array([(each.low, each.high, each.step) for each in formats.signals.values()]).T
    signals = hostile_counts(random, low.astype(int), high.astype(int), count) * steps
    full = np.full((spec.regression.rows, spec.regression.n + 1), 2**30)
    rows = hostile_counts(random, -full, full, count) * [*formats.regressor_steps, formats.output_step]
    return calls_of(spec, "step", signals=signals), update_calls(spec, rows[..., :-1], rows[..., -1])
