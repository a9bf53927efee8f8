"""Healthy data raise no alarm."""

import json

import numpy as np
import pytest
from regressions import columns, held, judge, judge_signals, plain, response, rich
from scipy.signal import lfilter

from rlsgen import Estimator, Spec
from rlsgen.analysis.accuracy import check_accuracy
from rlsgen.analysis.rows import sample_calls
from rlsgen.calls import Scenario
from rlsgen.scenarios import informative

TRACKING = plain(estimator={"forgetting": 0.98})
SPECS = {
    "1": plain(),
    "0.98": TRACKING,
    "float64": TRACKING.replace(precision="float64"),
    "window": plain(estimator={"window": 50}),
}
SINE = np.sin(0.05 * (np.arange(5000)[:, None] - np.arange(3)))
REGRESSORS = {
    "rich": rich(3000),
    "short": 0.3 * rich(60),
    "idle": np.vstack([rich(500), np.zeros((5000, 3)), rich(500, 1)]),
    "idle past underflow": np.vstack([rich(500), np.zeros((90_000, 3))]),
    "held": np.vstack([rich(500), held(5000), rich(500, 1)]),
    "one channel": np.vstack([rich(500), held(5000) * [1, 0, 0]]),
    "one sine": np.vstack([rich(500), SINE]),
    "flat start": np.vstack([held(500), rich(1000)]),
    "constant": held(3000),
    "collinear": rich(3000)[:, [0, 0, 2]] * [1, 0.3, 1],
}


@pytest.mark.parametrize("noise", [0, 0.01])
@pytest.mark.parametrize("data", REGRESSORS)
@pytest.mark.parametrize("spec", SPECS)
def test_passes(spec, data, noise):
    x = REGRESSORS[data]
    verdict = judge(SPECS[spec], x, response(x, noise, jump_at=2500))
    # The plant jumps at the held point. A window spreads that over parameters which the default estimator keeps.
    expected = ["drift"] if (spec, data) == ("window", "held") else []
    assert [problem.code for problem in verdict.problems] == expected and verdict.passed != bool(expected)


@pytest.mark.parametrize("unit", [1e-9, 1e6])
def test_units_do_not_matter(unit):
    x, scale = rich(2000), [1e-6, 1, 1e3]
    assert judge(TRACKING, x, response(x) * unit).passed
    assert judge(TRACKING.replace(estimator={"scale": scale}), x * scale, response(x) * unit).passed


@pytest.mark.parametrize("spec", ["1", "0.98"])
def test_mixed_units_need_no_scale(spec):
    true = np.vstack([rich(1000), np.zeros((2000, 3)), rich(500, 2)])
    verdict = judge(SPECS[spec], (true + 0.01 * rich(3500, 1)) * [1e-12, 1, 1e13], response(true))
    assert verdict.passed, verdict.problems


@pytest.mark.parametrize("difference", [0, 1e-5])
def test_unidentified_directions_are_reported(difference):
    x = rich(2000, 1)
    x[:, 1] = x[:, 0] + difference * x[:, 1]
    verdict = judge(plain(), x, response(x, 0.03))
    assert verdict.passed
    assert verdict.facts["identified"] == 2
    assert "only the sum p1 + p2 is known" in verdict.notes[0]


@pytest.mark.parametrize("forgetting", [1, 0.99])
def test_quantised_arx_log_with_an_offset_a_flat_start_and_holes(forgetting):
    random = np.random.default_rng(3)
    u = np.r_[np.full(100, 0.3), random.uniform(0.1, 0.7, 2900)]
    disturbance = np.r_[np.zeros(100), 0.4 * random.normal(size=2900)]
    y = np.round(98 + lfilter([1], [1, -1.2, 0.3], -2.4 * (u - 0.3) + disturbance), 2)
    y[[500, 1700]] = np.nan
    model = {"output": "y", "arx": {"input": "u", "na": 2, "nb": 2, "nk": 0, "constant": True}}
    verdict = judge_signals(Spec(name="est", model=model, estimator={"forgetting": forgetting}), {"u": u, "y": y})
    assert verdict.passed, verdict.problems
    assert verdict.facts["samples"] == 3000 - 2 - 2 * 3


def test_long_memory_follows_a_small_step():
    y = np.repeat([3.7, 3.705], 300_000)
    assert judge(plain(1, estimator={"forgetting": 0.99999}), np.ones((len(y), 1)), y).passed


@pytest.mark.parametrize("digits", [6, 10])
def test_collinear_columns_written_with_few_digits(digits):
    x = rich(3000)[:, [0, 0, 2]] * [1, 0.3, 1]
    assert judge(plain(), x.round(digits), response(x, 1e-3)).passed


def test_scatter_about_a_bounded_estimate_is_printed_as_it_is():
    x = np.vstack([rich(500), held(20_000) + 1e-3 * rich(20_000, 1)])
    verdict = judge(
        TRACKING.replace(estimator={"p0": 10}, guard={"bound": "spectral", "p_max": 100}, precision="float64"),
        x,
        response(x, 1e-3),
    )
    facts = verdict.facts
    assert verdict.passed, verdict.problems
    assert 0 < facts["guard_bias"] < 1 + facts["guard_scatter"]
    assert f"from guards {facts['guard_bias']:.2g} (limit 1 + scatter" in verdict.details[0]


def test_a_single_row_is_judged_on_arithmetic_only():
    verdict = judge(plain(), rich(1), np.ones(1))
    assert verdict.passed
    assert any("too few rows" in note for note in verdict.notes)


def test_facts_are_plain_json_and_progress_reaches_the_end():
    x, seen = rich(1000), []
    scenarios = [*informative(TRACKING), Scenario("log", (sample_calls(TRACKING, columns(x, response(x))),))]
    verdict = check_accuracy(TRACKING, scenarios, lambda done, total: seen.append((done, total)))
    facts = json.loads(json.dumps(verdict.as_json(), allow_nan=False))
    assert 0 < facts["arithmetic_error"] < 0.01
    assert facts["checkpoints"] > 50
    assert seen == sorted(seen)
    assert seen[-1] == (sum(map(len, scenarios)),) * 2


@pytest.mark.parametrize("forgetting", [0.98, 0.998])
@pytest.mark.parametrize("weak", [[0.03, 1, 1], [0.03, 0.03, 0.03]])
def test_a_real_change_under_weak_excitation_is_no_drift(weak, forgetting):
    x = np.vstack([rich(2000), rich(12_000, 1) * weak])
    verdict = judge(plain(estimator={"forgetting": forgetting}), x, response(x, 0.003, jump_at=8000))
    assert verdict.passed, verdict.problems


@pytest.mark.parametrize("form", ["ud", "sqrt"])
@pytest.mark.parametrize("column", range(3))
def test_a_regressor_that_starts_small_leaves_no_bias(form, column):
    spec = plain(estimator={"form": form})
    for seed in range(4):
        x = rich(200, seed)
        x[0, column] = 1e-3
        y = response(x, 1e-4)
        error = Estimator(spec).run(x, y).theta[-1] - np.linalg.lstsq(x, y, rcond=None)[0]
        assert np.linalg.norm(x @ error) < 0.5 * 1e-4


def test_no_checkpoint_falls_in_the_first_rows_after_a_silent_start():
    """Three rows fit three parameters exactly, which would pass for data without noise."""
    x = np.vstack([np.zeros((11, 3)), rich(17)])
    assert judge(TRACKING, x, response(x)).facts["checkpoints"] == 1
