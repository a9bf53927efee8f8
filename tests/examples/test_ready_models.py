"""Each ready model finds the truth of its simulator, and of plants that were simulated in other ways."""

import numpy as np
import pytest
from scipy.signal import lfilter

from benchmarks.models import score, scores, simulator, tuned, varied
from rlsgen import Estimator
from rlsgen.analysis.bias import check_model
from rlsgen.hil import check_hil
from rlsgen.models import built_in_names
from rlsgen.scenarios import informative
from rlsgen.verdict import Outcome
from rlsgen.workflows.inputs import load
from rlsgen.workflows.verify import verify

SLOW = pytest.mark.slow


def final_values(spec, log):
    estimator = Estimator(spec)
    estimator.run_signals({name: log[column] for name, column in spec.signals.items()}, keep=())
    return {name: each.value for name, each in estimator.derived().items()}


def assert_near(values, **truth):
    assert {name: values[name] for name in truth} == pytest.approx(truth, rel=0.05)


def held_steps(random, count, length, low, high):
    return np.repeat(random.uniform(low, high, count // length), length)


@pytest.mark.parametrize("model", [pytest.param(name, marks=[SLOW] * (name == "motor")) for name in built_in_names()])
def test_other_units_of_the_family_are_found_and_trusted_only_when_right(model):
    found = scores(model, families=1, units=3, seed=900)
    assert max(each.errors.max() for each in found) < 0.05
    assert np.mean([each.is_covered for each in found]) >= 0.85
    assert max(each.worst_trusted for each in found) < 2
    assert min(each.trusted_share for each in found) > 0.1


@SLOW
@pytest.mark.parametrize("model", ["three_axis", "axis", "first_order", "cell"])
def test_the_written_spec_passes_verify(model, tmp_path):
    log = simulator(model).simulate(7).log
    log = {name: column[:20_000] for name, column in log.items()} if model == "cell" else log
    np.savez(tmp_path / "log.npz", **log)
    verdicts = verify(load(tuned(model, log), tmp_path / "log.npz"))
    assert [each.problems for each in verdicts if each.outcome == Outcome.FAILED] == []


@SLOW
def test_much_dead_time_against_a_small_inductance_does_not_bias_ld():
    motor, plant = simulator("motor"), {"rs": 0.34, "ld": 2e-4, "lq": 4.5e-4, "flux": 0.008, "v_dead": 0.76}
    spec = tuned("motor", motor.simulate(0, plant).log)
    found = [final_values(spec, motor.simulate(seed, plant).log)["ld"] for seed in range(1, 9)]
    assert np.mean(found) == pytest.approx(plant["ld"], rel=0.007)


@SLOW
def test_the_motor_fits_5_us_at_170_mhz():
    spec = tuned("motor", simulator("motor").simulate().log).replace(budget={"clock_hz": 170e6, "time": 5e-6})
    # The dearest constants: nothing folds away.
    spec = spec.replace(constants={"advance": 1.5, "delay": 2} | {f"{name}_scale": 1e-3 for name in spec.signals})
    verdict = check_hil(spec, informative(spec))
    assert verdict.passed
    assert [verdict.facts["budgets"][name]["basis"] for name in ("time", "load_time")] == ["static bound"] * 2


@SLOW
@pytest.mark.parametrize(
    ("model", "seed", "spread"), [("first_order", 5, 1), ("first_order", 10, 1.6), ("cell", 9, 1.6)]
)
def test_rests_and_a_change_mislead_neither_init_nor_the_model_stage(model, seed, spread):
    """Before any filter, the first log's time constant seems tiny. In the others, noise hides the change."""
    run = simulator(model).simulate(seed, varied(simulator(model).PLANT, spread, seed))
    spec = tuned(model, run.log)
    assert score(spec, run).errors.max() < 0.05
    verdict = check_model(spec, {name: run.log[column] for name, column in spec.signals.items()})
    assert verdict.passed and verdict.facts["bias"] < 0.05


def test_a_large_cell_at_1_hz_in_milliamperes_of_discharge():
    random, pole = np.random.default_rng(3), np.exp(-1 / 40)
    drawn = held_steps(random, 4000, 20, -40, 60)
    volts = 3.9 - 4e-6 * np.cumsum(drawn) - 2e-3 * drawn - lfilter([0, 1.5e-3 * (1 - pole)], [1, -pole], drawn)
    log = {"time": np.arange(4000.0), "U_mV": random.normal(1e3 * volts, 1), "I_mA": random.normal(1e3 * drawn, 50)}
    spec = tuned("cell", log)
    assert (spec.constants["v_scale"], spec.constants["i_scale"]) == (1e-3, -1e-3)
    assert_near(final_values(spec, log), r0=2e-3, r1=1.5e-3, tau=40)


def test_a_fast_cell_whose_current_switches_at_the_samples():
    random, pole = np.random.default_rng(7), np.exp(-1 / 10)
    i = held_steps(random, 3000, 20, -4, 4)
    v = 3.7 + 0.01 * i + lfilter([0, 0.025 * (1 - pole)], [1, -pole], i)
    log = {"time": np.arange(3000.0), "v": random.normal(v, 1e-3), "i": random.normal(i, 0.01)}
    assert_near(final_values(tuned("cell", log).replace(constants={"step_age": 0}), log), r0=0.01, r1=0.025, tau=10)


@pytest.mark.parametrize("model", ["cell", "first_order"])
def test_lost_samples_do_not_spoil_the_values(model):
    run = simulator(model).simulate(8)
    spec = tuned(model, run.log)
    run.log[spec.signals[spec.regression.signals[0]]][700::1500] = np.nan
    assert score(spec, run).errors.max() < 0.05


def test_a_dead_time_far_from_the_logs_is_not_trusted_with_wrong_values():
    plants = simulator("first_order")
    spec = tuned("first_order", plants.simulate(9).log)
    for dead_time in (28, 31, 34):
        assert score(spec, plants.simulate(10, plants.PLANT | {"dead_time": dead_time})).worst_trusted < 2


@SLOW
def test_an_oversampled_plant_with_negative_gain_is_decimated():
    random, pole = np.random.default_rng(4), np.exp(-0.01 / 15)
    u = held_steps(random, 120_000, 2000, 0, 1)
    y = 5 + lfilter([*[0] * 301, -3 * (1 - pole)], [1, -pole], u)
    log = {"time": 0.01 * np.arange(len(u)), "u": random.normal(u, 0.005), "y": random.normal(y, 0.03)}
    spec = tuned("first_order", log)
    assert spec.model.decimate > 4
    assert_near(final_values(spec, log), gain=-3, tau=15, dead_time=3)


def test_a_plant_in_closed_loop():
    random, pole, count = np.random.default_rng(5), np.exp(-1 / 50), 8000
    plant, controller = ([*[0] * 7, 2 * (1 - pole)], [1, -pole]), ([1.02, -1], [1, -1])
    numerator, denominator = (np.convolve(a, b) for a, b in zip(plant, controller, strict=True))
    closed, noise = np.polynomial.polynomial.polyadd(numerator, denominator), random.normal(0, 0.05, count)
    u = lfilter(np.convolve(controller[0], plant[1]), closed, held_steps(random, count, 200, 0, 10) - noise)
    log = {"time": np.arange(count), "u": random.normal(u, 0.01), "y": lfilter(*plant, u) + noise}
    assert_near(final_values(tuned("first_order", log), log), gain=2, tau=50, dead_time=6)


def test_an_axis_with_an_encoder_and_a_late_reversed_torque():
    random, time = np.random.default_rng(6), 1e-3 * np.arange(30_000)
    rates, sizes = np.array([[1.1], [4.3], [17.0]]), np.array([[60], [30], [10]])
    counts = np.floor(np.sum(-sizes / rates * np.cos(rates * time), axis=0) * 8192 / (2 * np.pi))
    later = rates * (time + 0.004)
    speed, acceleration = np.sum(sizes * np.sin(later), axis=0), np.sum(sizes * rates * np.cos(later), axis=0)
    torque = 3e-3 * acceleration + 2e-3 * speed + 0.1 * np.sign(speed)
    rpm = np.diff(counts, prepend=counts[0]) * 60e3 / 8192
    log = {"time": time, "Speed [rpm]": rpm, "Torque [Nm]": random.normal(-torque, 0.005)}
    assert_near(final_values(tuned("axis", log), log), inertia=3e-3, viscous=2e-3, coulomb=0.1)
