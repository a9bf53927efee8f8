"""`step` split between an interrupt and a task."""

import platform
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

from rlsgen import BadInput, Estimator, Spec, Status
from rlsgen.calls import Calls, Scenario, calls_of
from rlsgen.codegen.render import render
from rlsgen.hil import Connection, check_hil, connect
from rlsgen.hil.device import BETWEEN_UPDATES
from rlsgen.hil.image import Firmware
from rlsgen.hil.static_bound import bound_of
from rlsgen.parity import check_parity

WHOLE = Spec(
    name="est",
    model={"output": "y", "arx": {"input": "u", "na": 1, "nb": 1}, "decimate": 3, "prefilter": {"a": [1, -0.5]}},
    estimator={"forgetting": 0.98},
    diagnostics={"trusted": {"b0": "20%"}, "trusted_window": 20},
)
SPLIT = WHOLE.replace(control={"queue": 3})


def signals(spec, count=900):
    random = np.random.default_rng(1)
    u = np.repeat(random.normal(size=count // 9), 9)
    y = np.convolve(u, [0, *0.2 * 0.8 ** np.arange(60)])[:count]
    columns = {"u": random.normal(u, 0.01), "y": random.normal(y, 0.01)}
    return np.column_stack([columns[name] for name in spec.regression.signals])


@pytest.mark.parametrize("method", ["least_squares", "output_error"])
def test_a_late_task_gives_the_bits_of_step_through_bad_samples(method):
    changes = {"estimator": {"method": method}, "model": {} if method == "least_squares" else {"prefilter": None}}
    whole, split = (Estimator(spec.replace(**changes)) for spec in (WHOLE, SPLIT))
    table = signals(WHOLE)
    table[100], table[200:230], table[300:400:4] = np.nan, np.nan, np.inf
    whole.replay(calls_of(whole.spec, "step", signals=table))
    for piece in calls_of(split.spec, "acquire", signals=table).chunks(5):
        split.replay(piece)
        while split.process() != Status.EMPTY:
            pass
    assert split.state["overruns"] == 0 < split.state["rejected_signals"] == whole.state["rejected"]
    for name in set(whole.state.dtype.names) - {"rejected"}:
        assert split.state[name].tobytes() == whole.state[name].tobytes(), name


@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize("name", ["u", "y", "w"])
def test_no_weight_cancels_a_row_that_is_not_finite(name, bad):
    whole = Spec(name="est", model={"output": "y", "regressors": ["u"], "weight": "w"})
    split, sample = whole.replace(control={"queue": 2}), {"u": 0.0, "y": 0.0, "w": 0.0} | {name: bad}
    assert Estimator(whole).step(**sample) == Estimator(split).step(**sample) == Status.REJECTED
    calls = calls_of(split, "step", signals=np.array([[sample[each] for each in split.regression.signals]]))
    assert check_parity(split, [Scenario("bad", (calls,))]).passed


def test_a_dead_sensor_takes_trust_away_and_does_not_flood_the_queue():
    estimator = Estimator(SPLIT)
    estimator.replay(calls_of(SPLIT, "step", signals=signals(SPLIT)))
    assert estimator.trusted()
    for _ in range(2 * 20):
        flags = [estimator.acquire(u=np.nan, y=0) for _ in range(3)]
        assert sorted(flags) == [Status.REJECTED, Status.REJECTED, Status.REJECTED | Status.QUEUED]
        assert estimator.process() == Status.REJECTED
    assert not estimator.trusted()


def test_overruns_lose_rows_but_do_not_bias_the_estimate():
    estimator, prompt, table = Estimator(SPLIT), Estimator(WHOLE), signals(SPLIT, 9000)
    prompt.replay(calls_of(WHOLE, "step", signals=table))
    for piece in calls_of(SPLIT, "acquire", signals=table).chunks(20):
        estimator.replay(piece)
        estimator.replay(Calls("process", 3))
    assert estimator.state["overruns"] > 1000
    assert estimator.theta == pytest.approx(prompt.theta, rel=0.02)


@pytest.mark.parametrize("length", [1, 65])
def test_the_length_has_limits(length):
    with pytest.raises(BadInput, match=r"control\.queue"):
        WHOLE.replace(control={"queue": length})


@pytest.mark.slow
@pytest.mark.skipif(
    (platform.system(), platform.machine()) != ("Linux", "x86_64") or not shutil.which("gcc"), reason="needs x86 traps"
)
@pytest.mark.parametrize("is_sound", [True, False])
def test_an_interrupt_after_any_instruction_changes_no_bit(tmp_path, is_sound):
    """The unsound code frees an entry before it has copied it."""
    spec = SPLIT.replace(model={"decimate": 1 + is_sound})
    release = "*shared_tail = next;"
    for name, text in render(spec).files.items():
        moved = text.replace(release, "").replace("/* Copy the entry,", f"{release} /*")
        (tmp_path / name).write_text(text if is_sound else moved)
    source = Path(__file__).with_name("preempt.c")
    subprocess.run(["gcc", "-O2", "-DLENGTH=3", "-I.", source, "-o", "preempt", "-lm"], cwd=tmp_path, check=True)
    assert subprocess.run([tmp_path / "preempt"], timeout=100, check=False).returncode == (not is_sound)


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("arm-none-eabi-gcc"), reason="needs GCC for Arm")
def test_both_halves_have_a_static_bound_when_optimised_for_size():
    spec = SPLIT.replace(optimize="size", model={"arx": {"input": "u", "na": 3, "nb": 3}}, diagnostics=None)
    firmware = Firmware(spec, Connection(compiler="arm-none-eabi-gcc"))
    assert bound_of(firmware, "acquire").cycles < bound_of(firmware, "process").cycles


def test_a_call_that_ends_an_interval_while_warming_up_counts_as_its_last():
    with connect(SPLIT, Connection()) as device:
        device.replay(calls_of(SPLIT, "acquire", signals=signals(SPLIT, 9)))
        assert device.histograms[BETWEEN_UPDATES].total() == 6
        assert max(device.histograms[BETWEEN_UPDATES]) <= bound_of(device.firmware, "acquire", {0, 1}).cycles


def test_the_budget_judges_the_interrupt_and_the_whole_load():
    spec = SPLIT.replace(diagnostics={"trusted": None, "trusted_window": None})
    log = [Scenario("log", (calls_of(spec, "step", signals=signals(spec, 90)),))]
    facts = check_hil(spec, log).facts
    interrupt, load, task = (facts["budgets"][name] for name in ("cycles", "load_cycles", "process_cycles"))
    assert facts["samples"] == 90 and facts["timing"]["max"] <= interrupt["value"] < load["value"]
    assert (interrupt["value"] + task["value"]) / 3 < load["value"] <= interrupt["value"] + task["value"] / 3
    assert all(
        each["basis"] == "static bound" and each["observed"] <= each["value"] for each in (interrupt, load, task)
    )

    spec = spec.replace(budget={"cycles": load["value"] - 1})
    [problem] = check_hil(spec, log).problems
    assert problem.code == "over-budget" and "task's share" in problem.cause
