import json
import subprocess
import sys
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from regressions import TRUTH, columns, held, judge_signals, plain, response, rich
from scipy.signal import lfilter

from rlsgen import BadInput, Estimator, Spec
from rlsgen.analysis.rows import sample_calls
from rlsgen.calls import Scenario
from rlsgen.workflows.inputs import Inputs, load
from rlsgen.workflows.run import run

PREFILTER = {"lowpass": 30}
TRACKING = plain(estimator={"forgetting": 0.98})


def inputs(spec, signals, time=None):
    return Inputs(spec, (Scenario("log", (sample_calls(spec, signals),)),), columns=signals, time=time)


def findings(spec, x, y):
    return " ".join(run(inputs(spec, columns(x, y))).findings)


@pytest.fixture
def files(tmp_path):
    x = rich(300)
    pd.DataFrame(columns(x, response(x))).to_csv(tmp_path / "log.csv", index=False)
    (tmp_path / "spec.toml").write_text(TRACKING.as_toml())
    return tmp_path / "spec.toml", tmp_path / "log.csv"


def test_command_prints_the_estimate_as_json_or_as_text(files):
    spec, log = files
    log.write_text(log.read_text() + ",1,1,1\n1,,1,1\n")
    command = [sys.executable, "-m", "rlsgen", "run", spec, "--data", log]
    result = json.loads(subprocess.run([*command, "--json"], capture_output=True, check=True).stdout)
    assert np.allclose(result["theta"], TRUTH, atol=0.01)
    assert (result["samples"], result["used"], result["events"]["rejected"]) == (302, 300, 2)
    text = subprocess.run(command, capture_output=True, check=True, text=True).stdout
    assert result["notes"][0] in text
    assert all(finding in text for finding in result["findings"])


@pytest.mark.slow
def test_report_holds_the_findings(files):
    report = files[0].with_name("report.html")
    result = run(load(*files), report=report)
    assert all(finding in report.read_text("utf-8") for finding in result.findings)


@pytest.mark.parametrize("precision", ["float32", "float64"])
def test_csv_holds_every_estimate_bit_for_bit(tmp_path, precision):
    spec, x = TRACKING.replace(precision=precision), rich(1000)
    y, time = response(x), 1.7e9 + 1e-3 * np.arange(1000)
    run(inputs(spec, columns(x, y), time), tmp_path / "out.csv")
    table, trace = pd.read_csv(tmp_path / "out.csv"), Estimator(spec).run(x, y)
    assert list(table) == ["row", "time", "p1", "p2", "p3", "innovation", "status"]
    assert np.array_equal(table[["p1", "p2", "p3"]].to_numpy(precision), trace.theta)
    assert np.array_equal(table["time"], time)
    assert np.allclose(table["innovation"][1:], y[1:] - np.vecdot(x[1:], trace.theta[:-1]), atol=1e-5)


def test_csv_columns_stay_distinct_and_plain(tmp_path):
    x = rich(100)
    signals = {"a": x[:, 0], "b": x[:, 1], "y": x[:, 2]}
    model = {"output": "y", "regressors": ["a", "b[-2]"], "parameters": ["row", "status"]}
    for outputs, header in (
        ("y", "_row,row,status,innovation,_status"),
        (["-y", "a+b"], "row,y1.row,y1.status,y2.row,y2.status,y1.innovation,y2.innovation,status"),
    ):
        result = run(inputs(Spec(name="est", model={**model, "output": outputs}), signals), tmp_path / "out.csv")
        assert (tmp_path / "out.csv").read_text().splitlines()[0] == header
    assert np.shape(result.as_json()["theta"]) == (2, 2)
    assert result.as_json()["theta"][1][0] == pytest.approx(1, abs=0.3)


def test_state_space_model_on_one_of_several_trajectories(tmp_path):
    model = {"state_space": {"states": ["x", "v"], "inputs": ["u"], "trajectories": 3}}
    u, noise = rich(500)[:, 0], 0.01 * rich(500, 1)
    v = lfilter([0, 1], [1, -0.5], u + noise[:, 0])
    signals = {"u": u, "v": v, "x": lfilter([0, 0.1], [1, -0.9], v + noise[:, 1])}
    spec = Spec(name="est", model=model, estimator={"smoothness": 1e6})
    result = run(inputs(spec, signals), tmp_path / "out.csv")
    assert np.allclose(result.as_json()["theta"], [[0.9, 0.1, 0], [0, 0.5, 1]], atol=0.01)
    assert pd.read_csv(tmp_path / "out.csv")["v.u"].iloc[-1] == pytest.approx(1, abs=0.01)
    assert "residuals are white" in result.findings[-1]
    assert judge_signals(spec, signals).passed


def test_outputs_never_replace_an_input_or_each_other(files):
    spec, log = files
    before, other = log.read_bytes(), log.with_name("out")
    for outputs in ((log, None), (None, spec), (other, other)):
        with pytest.raises(BadInput):
            run(load(spec, log), *outputs)
    assert log.read_bytes() == before
    assert not other.exists()


@pytest.mark.parametrize("spec", [plain(), TRACKING], ids=["1", "0.98"])
def test_standard_errors_match_the_scatter(spec):
    errors = []
    for seed in range(20):
        random = np.random.default_rng(seed)
        x = random.normal(size=(400, 3))
        result = run(inputs(spec, columns(x, x @ TRUTH + 0.1 * random.normal(size=400)))).survey
        errors.append((result.theta - TRUTH) / result.standard_errors)
    assert 0.8 < np.std(errors) < 1.2


def test_healthy_data():
    text = findings(TRACKING, rich(3000), response(rich(3000)))
    for words in ("every parameter", "No parameter was held", "neither winds up nor collapses", "residuals are white"):
        assert words in text


def test_identifiable_combinations_are_in_the_parameters_units():
    x = rich(1000)
    same, scaled, absent = x[:, [0, 0, 2]] + [0, 1e-5, 0] * x, x[:, [0, 1, 0]] * [1, 1, -250], x * [1, 0, 1]
    assert "only the sum p1 + p2 = 0.70" in findings(plain(), same, response(same))
    assert "only p1 - 250*p3 = -148.5" in findings(plain(), scaled, response(scaled))
    assert "do not identify p2: its regressor" in findings(plain(), absent, response(absent))


def test_a_constant_regressor_is_never_called_determined():
    assert "do not identify p1, p2 and p3" in findings(TRACKING, held(1000), response(held(1000)))


def test_a_noisy_rest_is_located_and_keeps_its_standard_errors():
    true = np.vstack([rich(1200), rich(2400, 2) * [1, 0, 1], rich(1200, 1)])
    x, y = true + 0.01 * rich(4800, 3), response(true)
    result = run(inputs(TRACKING, columns(x, y))).as_json()
    [(first, last)] = result["excitation_lost"]
    round_of_visits = 3 * len(TRACKING.bounds.hold.visit)
    assert 1200 < first < 1400 and 3600 <= last < 3600 + 3 * round_of_visits
    assert result["held"]["p2"] == [[first, last]] and not result["held"]["p1"]
    assert any("held p2" in line for line in result["findings"])
    excited, resting = (run(inputs(TRACKING, columns(x[:rows], y[:rows]))).survey for rows in (1200, 3500))
    assert resting.standard_errors[0, 1] == pytest.approx(excited.standard_errors[0, 1], rel=0.3)


def test_wind_up_without_the_hold_is_located():
    x = np.vstack([rich(1200), held(2400), rich(1200, 1)])
    text = findings(TRACKING.replace(estimator={"form": "standard"}), x, response(x))
    assert "winds up by row 1," in text and "the bound acted" in text


@pytest.mark.parametrize("forgetting", [1, 0.998])
def test_standard_errors_match_the_scatter_behind_a_prefilter(forgetting):
    spec, errors = (
        plain(estimator={"forgetting": forgetting}).replace(model={"prefilter": PREFILTER}, sample_time=1e-3),
        [],
    )
    for seed in range(20):
        x = rich(3000, seed)
        result = run(inputs(spec, columns(x, x @ TRUTH + 0.1 * rich(3000, 50 + seed)[:, 0])))
        errors.append((result.survey.theta - TRUTH) / result.survey.standard_errors)
    assert 0.75 < np.std(errors) < 1.3
    assert "bias" not in " ".join(result.findings)


def test_rows_gated_to_zero_behind_a_prefilter_do_not_pass_for_a_perfect_fit():
    spec = TRACKING.replace(model={"prefilter": {"a": [1, -0.7]}}, guard={"bound": "none"})
    is_on = (np.arange(2400) < 2000)[:, None]
    x, y = is_on * rich(2400), is_on[:, 0] * response(rich(2400))
    working, gated = (run(inputs(spec, columns(x[:rows], y[:rows]))).survey for rows in (2000, 2400))
    assert (gated.standard_errors > working.standard_errors).all()


def test_collapse():
    x = rich(3000)
    assert "set estimator.forgetting" in findings(plain(), x, response(x, jump_at=2000))
    y = response(x)
    x[1500, 1] = 1e5
    text = findings(TRACKING, x, y)
    assert "The covariance of p2 collapses by row 1,5" in text
    assert "winds up" not in text


@pytest.mark.parametrize("idle", [0, 1e-4])
@pytest.mark.parametrize("start", [400, 405, 410, 415])
def test_excitation_that_sets_in_is_no_collapse(idle, start):
    """As from a motor that runs up, with rows that are gated to zero, or only noise, before it."""
    size = idle + np.clip((np.arange(3000) - start) / 100, 0, 1)[:, None] ** 4
    x = size * rich(3000)
    assert "collapses by" not in findings(TRACKING, x, x @ TRUTH + 0.01 * size[:, 0] * rich(3000, 1)[:, 0])


def test_coloured_residuals_and_none():
    x = rich(3000)
    assert "not white" in findings(TRACKING, x, x @ TRUTH + lfilter([0.01], [1, -0.7], rich(3000, 1)[:, 0]))
    assert "no noise to test" in findings(TRACKING, x, x @ TRUTH)


@pytest.mark.parametrize(("stated", "words"), [(0.1, None), (0.02, "too small"), (0.5, "too large")])
def test_a_noise_that_the_innovations_contradict(stated, words):
    x = rich(1000)
    text = findings(plain(estimator={"noise": stated}), x, x @ TRUTH + np.random.default_rng(5).normal(0, 0.1, 1000))
    assert words in text if words else "contradicts" not in text


def test_spikes_are_named():
    x = rich(40_000)
    y = response(x)
    assert "spike" not in findings(plain(), x, y)
    signals = columns(x, y)
    second = plain().regression.signals[2]
    signals["y"][[99, 29_999]], signals[second][499] = -127, 999
    lagging = Spec(name="est", model={"output": "y", "regressors": [*plain().model.regressors, "y[-1]"]})
    for spec in (plain(), lagging):
        text = " ".join(run(inputs(spec, signals)).findings)
        assert "'y' has 2 spikes in rows 100 and 30000." in text
        assert f"{second!r} has 1 spike in row 500." in text
        assert "set guard.outlier_sigmas" in text


def test_small_regressors_get_a_scale_only_under_a_prior():
    assert "scale" not in findings(TRACKING, 1e-5 * rich(3000), response(rich(3000)))
    assert "estimator.scale = [1e-05" in findings(
        TRACKING.replace(estimator={"p0": 1e4}), 1e-5 * rich(3000), response(rich(3000))
    )
    # P returns to the prior in a rest, although the data had outweighed it.
    x = 1e-3 * rich(3000) * (np.arange(3000) < 1500)[:, None]
    assert "scale" not in findings(TRACKING.replace(estimator={"p0": 1e7}), x, response(x))


def test_runs_that_go_wrong_are_explained_not_refused():
    x = rich(200)
    assert "No sample was used" in findings(TRACKING, x, np.full(200, np.nan))
    unstable = plain(estimator={"form": "gradient", "step_size": 50.0}, guard={"check_inputs": False})
    assert "lower estimator.step_size" in findings(unstable, x, response(x))


def test_extra_memory_does_not_follow_the_log():
    x = rich(1_000_000).astype(np.float32)
    given = inputs(TRACKING, columns(x, response(x)))
    findings(TRACKING, x[:100], x[:100, 0])  # Imports and the compiler are not the subject.
    tracemalloc.start()
    run(given)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8e6
