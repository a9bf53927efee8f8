"""Specs and data for tests."""

import random

import numpy as np

from rlsgen import BadInput, Spec

COVARIANCE_FORMS = ("ud", "sqrt", "standard", "joseph")
BARE = {"bound": "none", "check_inputs": False}


def plain(n, precision="float32", guard=None, more=None, **estimator):
    """y on the columns x0, x1, ..."""
    more = dict(more or {})
    model = {"output": "y", "regressors": [f"x{i}" for i in range(n)], **more.pop("model", {})}
    estimator |= more.pop("estimator", {})
    return Spec(name="est", precision=precision, model=model, estimator=estimator, guard=guard, **more)


def rich(count, theta, noise=0.01, seed=0):
    generator = np.random.default_rng(seed)
    phi = generator.normal(size=(count, np.shape(theta)[-1]))
    return phi, (phi * theta).sum(axis=1) + noise * generator.normal(size=count)


def random_spec(seed):
    """Any accepted combination of model, form, law, guards and extras."""
    chance = random.Random(seed)
    while True:
        try:
            spec = _attempt(chance)
            if seed % 7 == 6:
                spec = with_method(spec, ("output_error", "armax", "instrumental")[seed // 7 % 3])
            if seed % 4 == 1:
                spec = spec.replace(control={"queue": 2 + seed % 3})
            return with_front_end(spec, chance) if seed % 3 == 2 else spec
        except BadInput:
            continue


def _model(chance):
    n = chance.choice([1, 1, 2, 2, 3, 4, 4, 5, 7])
    terms = ["u", "w", "1", "-y[-1]", "u[-2]", "abs(u) * w", "u**3", "w / (1 + u^2)", "0.1 - u[-1]", "2 * (w - w[-3])"]
    return chance.choice(
        [
            {"output": "y", "regressors": [f"x{i}" for i in range(n)]},
            {"output": "y", "regressors": chance.sample(terms, n)},
            {"output": ["y", "z - u"], "regressors": chance.sample(terms, n)},
            {"output": "y", "arx": {"input": ["u", "w"], "na": n // 2, "nb": [1, 2], "nk": [0, 2], "constant": n > 2}},
            {"equations": [{"output": output, "regressors": chance.sample(terms, n)} for output in "yz"]},
            {"state_space": {"states": ["y", "z"][:n], "inputs": ["u", "w"][: n // 2], "trajectories": 1 + n % 3}},
        ]
    )


def _attempt(chance):
    def maybe(value, odds=0.2):
        return value if chance.random() < odds else None

    model = _model(chance)
    n = Spec(name="est", model=model, estimator={"smoothness": 1e3}).regression.n

    def each(low, high):
        return chance.choice([low, [low * (high / low) ** chance.random() for _ in range(n)]])

    form = chance.choice([*COVARIANCE_FORMS, *COVARIANCE_FORMS, "ud", "nlms", "gradient"])
    estimator = {
        "form": form,
        "scale": maybe(each(1e-3, 1e3)),
        "theta0": maybe(each(0.1, 0.5)),
        "leakage": maybe(1e-3, 0.1),
    }
    guard = {
        "check_inputs": maybe(False, 0.1),
        "theta_min": maybe([-0.5 if i % 2 == 0 else -np.inf for i in range(n)], 0.15),
        "theta_max": maybe(0.6, 0.15),
        "dead_zone": maybe(0.005, 0.15),
        "excitation_min": maybe(each(0.01, 0.5), 0.15),
        "innovation_max": maybe(0.5, 0.15),
    }
    derived = None
    control = {"freeze": maybe(True), "save": maybe(True, 0.3)}
    diagnostics = {"innovation": maybe(True, 0.3), "self_test": maybe(True)}
    if form in ("nlms", "gradient"):
        estimator["step_size"] = 0.5 if form == "nlms" else each(0.01, 0.1)
    else:
        forgetting = chance.choice([0.9, 0.98, 0.9999])
        laws = [
            {"smoothness": 1e3, "smoothness_range": maybe([10, 1e5], 0.5)},
            {"drift": each(1e-8, 1e-2)},
            {},
            {"forgetting": forgetting},
            {"forgetting": forgetting, "ridge": 0.1},
            {"forgetting": forgetting, "tracking": "directional"},
            {"forgetting": forgetting, "tracking": "adaptive", "forgetting_min": 0.8},
            {"window": chance.choice([2 * n, 40])},
        ]
        estimator |= chance.choice(laws[:2] if "state_space" in model else laws)
        estimator |= {"noise": maybe(0.01, 0.8), "p0": maybe(each(1.0, 1e4))}
        if "forgetting" in estimator and maybe(True):
            estimator["forgetting_min"], control["forgetting"] = 0.85, True
        if "window" not in estimator:
            guard |= chance.choice([{}, {}, {"p_max": 1e7}, {"bound": "spectral", "p_max": 2e4}, {"bound": "none"}])
        guard |= {"outlier_sigmas": maybe(4.0), "student_t": maybe(4.0)}
        model["weight"] = maybe("abs(w)")
        control["reset"] = maybe(True, 0.3)
        diagnostics |= {"variances": maybe(True), "eigenvalues": maybe(True), "trusted": maybe(each(0.01, 0.1))}
        first, last = (
            Spec(name="est", model=model, estimator={"smoothness": 1e3}).regression.parameters[k] for k in (0, -1)
        )
        if not isinstance(model.get("output"), list) and "state_space" not in model and maybe(True, 0.4):
            derived = {"ratio": f"{first} / (1 + {last})", "decay": {"value": "-2 / ln(ratio)", "range": [0, 9]}}
            diagnostics["trusted"] = maybe({"ratio": "30%", last: 0.1}, 0.5)
    return Spec(
        name="est",
        derived=derived,
        precision=maybe("float64", 0.3),
        optimize=maybe("size", 0.4),
        model=model,
        estimator=estimator,
        guard=guard,
        control=control,
        diagnostics=diagnostics,
    )


def with_method(spec, method):
    """The same estimator with a consistent method. Many models refuse one."""
    model = {}
    if method == "armax" and spec.model.arx:
        model["arx"] = spec.model.arx.model_dump() | {"nc": 2}
    if method == "instrumental" and spec.model.regressors:
        model["instruments"] = ["u[-1] * w", *spec.model.regressors]
    return spec.replace(model=model, estimator={"method": method})


def with_front_end(spec, chance):
    """The same estimator behind filters, and with functions among its regressors."""
    prefilters = [
        {"lowpass": 5},
        {"lowpass": 10, "highpass": 0.1, "order": 3},
        {"a": [1, -1.9, 0.9025]},
        {"a": [2, -1.9999], "b": [1, 0.5, -0.3, 0.1]},
    ]
    terms = [
        "sign(w - 1) * gain",
        "min(u, w[-1]) + max(u, 1)",
        "sqrt(u) - ln(w)",
        "exp(-w) * tanh(u - 1)",
        "sin(2 * pi * u) + cos(w)",
        "derivative(w, 20) * sample_time",
        "highpass(u * w, 0.1, 2)",
        "smooth[-2] - rate",
    ]
    model = {"prefilter": chance.choice([None, None, *prefilters]), "decimate": chance.choice([1, 1, 3])}
    if regressors := spec.model.regressors:
        model["regressors"] = [*chance.sample(terms, min(len(regressors), 3)), *regressors[3:]]
    intermediates = {"smooth": "lowpass(rate, 30, 2)", "rate": "ln(u / u[-1]) / sample_time / 100"}
    return spec.replace(sample_time=0.01, constants={"gain": 0.5}, intermediates=intermediates, model=model)
