"""From a log to a fixed32 spec, and what `verify` says when a spec does not suit a log."""

import numpy as np
import pytest
from fixed_specs import fixed, fixed_plain, random_fixed_spec
from scipy.signal import lfilter

from rlsgen import BadInput, Estimator
from rlsgen.analysis.accuracy import check_accuracy
from rlsgen.analysis.rows import log_scenario
from rlsgen.workflows.init import Request, init
from rlsgen.workflows.inputs import load
from rlsgen.workflows.run import run
from rlsgen.workflows.tune import tune
from rlsgen.workflows.verify import accuracy_stage


def written(path, **columns):
    np.savetxt(path, np.column_stack(list(columns.values())), "%.9g", ",", header=",".join(columns), comments="")
    return path


def test_init_tune_and_run_take_converter_counts_to_the_plant(tmp_path):
    random = np.random.default_rng(0)
    u = np.repeat(random.choice([-1.0, 1], 120), 25)
    clean = {"u": 2048 + 800 * u, "y": 1900 + 500 * lfilter([0, 0.05], [1, -0.95], u)}
    log = written(
        tmp_path / "log.csv", **{name: np.rint(each + 2 * random.normal(size=3000)) for name, each in clean.items()}
    )
    draft = init(log, Request("y", (), ["u"], 1, [1], [1], True), tmp_path / "est.toml", precision="fixed32")
    assert draft.accuracy.passed
    assert [(each.step, each.high > 1.9 * 2848) for each in draft.spec.formats.signals.values()] == [(1, True)] * 2
    tuning = tune(draft.spec, [log], factors=[0.99, 1], jobs=1)
    assert tuning.passed
    a1, b0, _ = run(load(tuning.spec, log), report=tmp_path / "run.html").survey.theta[0]
    assert (a1, b0 / (1 + a1)) == pytest.approx((-0.95, 500 / 800), rel=0.01)


def test_init_gives_a_small_difference_its_own_range_and_a_divisor_one_sign(tmp_path):
    random, k = np.random.default_rng(1), np.arange(6000)
    w, supply = 100 * np.sin(k / 300) + 50 * np.sin(k / 71), 24 + 3 * np.sin(k / 1000)
    torque = 2 * np.diff(w, prepend=0) + 0.01 * w + 10 / supply
    noisy = {name: each + 1e-3 * random.normal(size=6000) for name, each in {"w": w, "v": supply, "t": torque}.items()}
    request = Request("t", ["w - w[-1]", "w", "1 / v"])
    draft = init(written(tmp_path / "log.csv", **noisy), request, tmp_path / "est.toml", precision="fixed32")
    assert draft.accuracy.passed
    assert list(draft.spec.ranges.regressors) == ["p1"]
    assert draft.spec.formats.signals["v"].low > 0
    assert Estimator(draft.spec).run_signals(noisy).theta[-1] == pytest.approx([2, 0.01, 10], rel=0.01)


def slow_plant(seed, offset):
    """Its lags' terms cancel to a part in 2,000, and the input's is tiny beside them."""
    random, a = np.random.default_rng(seed), np.poly([0.99, 0.95])
    u = np.repeat(random.choice([-1.0, 1], 27), 150)[:4000]
    y = lfilter([0, 0.0015], a, u) + offset
    return {"u": u + 0.003 * random.normal(size=4000), "y": y + 0.01 * random.normal(size=4000)}


@pytest.mark.parametrize(("offset", "is_resolved"), [(0, True), (25, False), (600, False)])
def test_a_slow_plant_passes_only_where_its_small_term_is_resolved(tmp_path, offset, is_resolved):
    columns, request = slow_plant(1, offset), Request("y", (), ["u"], 2, [1], [1], True)
    draft = init(written(tmp_path / "log.csv", **columns), request, tmp_path / "est.toml", precision="fixed32")
    b0, exact = (
        Estimator(spec).run_signals(columns).theta[500:, 2]
        for spec in (draft.spec, draft.spec.replace(precision="float64"))
    )
    assert draft.accuracy.passed == (b0 == pytest.approx(exact, rel=0.01)) == is_resolved
    assert draft.spec.ranges.signals["u"] == [-1.3, 1.3]


def test_init_names_a_function_that_integers_lack(tmp_path):
    log = written(tmp_path / "log.csv", **slow_plant(0, 0))
    with pytest.raises(BadInput, match="sin"):
        init(log, Request("y", ["sin(u)", "y[-1]"]), tmp_path / "est.toml", precision="fixed32")


def verdict_on(spec, noise=0.01):
    random = np.random.default_rng(2)
    x = random.uniform(-1, 1, (2, 3000))
    columns = {"x0": x[0], "x1": x[1], "y": 1.5 * x[0] - x[1]}
    log = {name: each + noise * random.normal(size=3000) for name, each in columns.items()}
    return check_accuracy(spec, [log_scenario(spec, "log", log)])


PLAIN = fixed_plain(2, signals=4)
COARSE = {"x0": {"range": [-4, 4], "step": 1}, "x1": [-4, 4], "y": [-4, 4]}


@pytest.mark.parametrize(
    ("spec", "noise", "code", "fix"),
    [
        (fixed_plain(2, signals=2), 0.01, "signal-range", "widen ranges.signals.y to [-5.0, 5.0]"),
        (PLAIN.replace(ranges={"regressors": {"p2": [-0.5, 0.5]}}), 0.01, "signal-range", "widen it to [-2.1, 2.1]"),
        (fixed_plain(2, signals=4, parameters=1.2), 0.01, "parameter-range", "ranges.parameters.p1 to [-3.0, 3.0]"),
        (fixed_plain(2, signals=1e5), 1e-4, "rounding-error", "narrow the ranges"),
        (fixed(PLAIN.as_dict()["model"], COARSE), 1e-3, "signals-rounded", "finer step"),
    ],
)
def test_a_log_that_needs_more_range_or_resolution_fails_with_the_fix(spec, noise, code, fix):
    assert verdict_on(PLAIN, noise).passed
    assert any(each.code == code and fix in each.fix for each in verdict_on(spec, noise).problems)


@pytest.mark.parametrize("seed", [0, 1, 26, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(2, 26))])
def test_a_sound_estimator_raises_no_alarm(seed):
    verdict = accuracy_stage(load(random_fixed_spec(seed)))
    assert verdict.passed, verdict.problems
