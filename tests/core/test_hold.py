"""What the default guard promises. Every measured signal has noise, and the simulator has the truth."""

import numpy as np
import pytest
from scipy import signal
from streams import hostile_calls, violations

from rlsgen import Estimator, Spec, Status
from rlsgen.calls import calls_of

RICH, REST, NOISE = 2000, 30_000, 0.01
TIME = np.arange(REST)[:, None]
RESTS = {
    "silence": lambda point, white: 0 * white,
    "held point": lambda point, white: point + 0 * white,
    "one silent": lambda point, white: white * (np.arange(white.shape[-1]) != 1),
    "one active": lambda point, white: white * (np.arange(white.shape[-1]) == 1),
    "fade": lambda point, white: white * np.exp(-TIME / 1500),
    "ripple": lambda point, white: point * (1 + 0.15 * np.cos(0.2 * TIME)),
    "on and off": lambda point, white: point * (TIME // 4000 % 2),
}


def spec_of(regressors="abcd", output="y", guard=None, precision="float32", **estimator):
    model = {"output": output, "regressors": list(regressors)}
    estimator = estimator if "drift" in estimator else {"forgetting": 0.99, **estimator}
    return Spec(name="hold", precision=precision, model=model, estimator=estimator, guard=guard or {})


def textbook(regressors="abcd"):
    return Estimator(spec_of(regressors, guard={"bound": "none"}, precision="float64", p0=1e8))


class Plant:
    def __init__(self, seed, n=4):
        self.random, self.n = np.random.default_rng(seed), n
        self.theta = self.random.uniform(0.6, 1.8, n) * self.random.choice([-1, 1], n)
        self.point = self.random.uniform(0.6, 1.4, n)

    def rich(self, count=RICH):
        return self.random.normal(size=(count, self.n))

    def rest(self, kind):
        return RESTS[kind](self.point, self.rich(REST))

    def measured(self, values, noise=NOISE):
        return values + noise * self.random.normal(size=np.shape(values))

    def feed(self, estimator, rows, units=1.0, noise=NOISE):
        """The largest error of a parameter at each sample, and whether any was held."""
        trace = estimator.run(self.measured(rows, noise) * units, self.measured(rows @ self.theta.T, noise))
        errors = abs(trace.theta * units - self.theta).reshape(len(rows), -1).max(1)
        return errors, (trace.returned & Status.HOLDING) != 0


LAWS = {
    "ud": {},
    "sqrt": {"form": "sqrt"},
    "float64": {"precision": "float64"},
    "adaptive": {"tracking": "adaptive", "forgetting": 0.995, "forgetting_min": 0.9, "noise": 0.03},
    "random walk": {"drift": 1e-4},
    "p_max": {"p0": 1, "guard": {"p_max": 10}},
    "limits": {"guard": {"theta_min": -3, "theta_max": 3}},
}


@pytest.mark.parametrize("kind", RESTS)
@pytest.mark.parametrize("law", LAWS)
def test_a_rest_keeps_the_parameters_and_tracking_resumes(law, kind):
    plant, estimator = Plant(len(law) + len(kind)), Estimator(spec_of(**LAWS[law]))
    plant.feed(estimator, plant.rich())
    errors, is_holding = plant.feed(estimator, plant.rest(kind))
    assert errors.max() < 0.1
    assert is_holding[-1000:].all()
    plant.theta += 0.5
    errors, is_holding = plant.feed(estimator, plant.rich())
    assert errors[1200:].max() < 0.03
    assert not is_holding[1200:].any()


def test_a_rest_does_not_dilute_an_estimate_that_forgets_nothing():
    plant, estimator = Plant(1, n=2), Estimator(spec_of("ab", forgetting=1))
    plant.feed(estimator, plant.rich(1000), noise=0.04)
    assert plant.feed(estimator, np.zeros((1_000_000, 2)), noise=0.04)[0].max() < 0.06


@pytest.mark.parametrize("kind", ["silence", "held point"])
def test_several_outputs(kind):
    plant, estimator = Plant(2), Estimator(spec_of(output=["y", "z"]))
    plant.theta = np.stack([plant.theta, 1 - plant.theta[::-1]])
    plant.feed(estimator, plant.rich())
    assert plant.feed(estimator, plant.rest(kind))[0].max() < 0.1
    plant.theta[1] += 0.5
    assert plant.feed(estimator, 0.1 * plant.rich(), noise=1e-3)[0][-500:].max() < 0.03


def test_several_equations():
    equations = [{"output": "y", "regressors": list("abcd")}, {"output": "z", "regressors": list("efgh")}]
    estimator = Estimator(Spec(name="hold", model={"equations": equations}, estimator={"forgetting": 0.99}))
    plant = Plant(3)
    plant.feed(estimator, plant.rich(2 * RICH).reshape(-1, 2, 4))
    errors, is_holding = plant.feed(estimator, np.tile(plant.rich(2), (REST, 1, 1)))
    assert errors.max() < 0.1
    assert is_holding[-1]


@pytest.mark.parametrize("seed", range(4))
def test_a_change_while_switched_off_leaves_the_other_parameters(seed):
    plant, estimator = Plant(seed), Estimator(spec_of())
    plant.feed(estimator, np.r_[plant.rich(), np.zeros((3000, 4))])
    plant.theta[0] += 0.4
    plant.feed(estimator, np.tile(plant.point, (REST, 1)))
    assert abs(estimator.theta - plant.theta).max() < 0.1


@pytest.mark.parametrize("kind", ["silence", "held point", "one silent"])
def test_theta0_outlasts_a_start_at_rest(kind):
    plant, estimator = Plant(4), Estimator(spec_of(theta0=Plant(4).theta.tolist()))
    assert plant.feed(estimator, plant.rest(kind))[0].max() < 0.1


@pytest.mark.parametrize(("noise", "samples"), [(0.01, 200), (2, 10_000)])
def test_a_wrong_theta0_gives_way_even_below_the_noise(noise, samples):
    plant = Plant(5)
    rows = plant.rich(samples)
    x, y = plant.measured(rows), plant.measured(rows @ plant.theta, noise)
    ours = Estimator(spec_of(theta0=Plant(4).theta.tolist())).run(x, y).theta
    assert ours[-1] == pytest.approx(textbook().run(x, y).theta[-1], abs=1e-3)


@pytest.mark.parametrize("units", [[1e-12] * 4, [1e13] * 4, [1e13, 1e-12, 1, 1e-6]])
def test_no_unit_matters(units):
    plant, estimator = Plant(6), Estimator(spec_of())
    errors, _ = plant.feed(estimator, np.r_[plant.rich(), plant.rest("held point")], np.array(units))
    assert errors[20:].max() < 0.1


def test_a_load_cell_in_raw_units():
    plant, load = Plant(7), np.tile(np.linspace(1.5e5, 3e6, 20), 2)
    reading = plant.measured(7e-4 + 7e-7 * load - 3e-15 * load**2, 2e-4)
    load = plant.measured(load, 10)
    x = np.c_[load, load**2, np.ones(len(load))]
    trace, size = Estimator(spec_of(["x", "x^2", "1"], forgetting=1)).run(x, reading), abs(x).max(0)
    assert not trace.returned.any()
    assert trace.theta[-1] * size == pytest.approx(np.linalg.lstsq(x / size, reading, rcond=None)[0], abs=2e-5)


def test_an_offset_that_moves_at_rest_goes_to_the_constant():
    plant = Plant(8, n=3)
    rows, offset = np.r_[plant.rich(), plant.rest("held point")], np.r_[np.zeros(RICH), np.linspace(0, 4, REST)]
    x = np.c_[plant.measured(rows), np.ones(len(rows))]
    theta = Estimator(spec_of("abc1")).run(x, plant.measured(rows @ plant.theta + offset)).theta
    assert abs(theta[RICH:, :3] - plant.theta).max() < 0.1
    assert theta[-1, 3] == pytest.approx(4, abs=0.1)


@pytest.mark.parametrize(
    ("poles", "noise", "prefilter", "tolerance"),
    [
        ([0.6], 0.01, {"lowpass": 0.02, "order": 2}, 0.03),
        ([0.9, 0.7], 0.01, {"a": [1, -1.6, 0.63]}, 0.03),
        ([0.9, 0.7], 0.02, None, 0.3),
    ],
)
def test_a_dynamic_plant_keeps_its_gain_at_a_set_point(poles, noise, prefilter, tolerance):
    plant, a = Plant(9), np.poly(poles)
    model = {"output": "y", "arx": {"input": "u", "na": len(poles), "nb": 1, "constant": True}, "prefilter": prefilter}
    estimator = Estimator(Spec(name="hold", sample_time=1, model=model, estimator={"forgetting": 0.995}))
    u = np.r_[np.repeat(plant.random.choice([-1, 1], 200), 25), np.full(REST, 0.4)]
    y = signal.lfilter([0, a.sum()], a, u)
    theta = estimator.run_signals({"u": plant.measured(u, noise), "y": plant.measured(y, noise)}).theta[5000:]
    assert abs(theta[:, -2] / (1 + theta[:, :-2].sum(1)) - 1).max() < tolerance
    if prefilter:
        assert abs(theta[:, :-2] - a[1:]).max() < 0.03


@pytest.mark.parametrize("start", [0, RICH])
@pytest.mark.parametrize("kind", ["garbage", "stuck", "glitch", "inrush", "wild sensor"])
def test_a_bad_stretch_is_not_what_is_held(kind, start):
    plant, bad = Plant(10), slice(start, start + 250)
    rows = plant.rich(8000)
    x, y = plant.measured(rows), plant.measured(rows @ plant.theta, 0.05)
    if kind == "garbage":
        x[bad], y[bad] = 3e3 * plant.rich(250), 3e3 * plant.rich(250)[:, 0]
    elif kind == "stuck":
        x[bad] = y[bad] = 4095
    elif kind == "glitch":
        x[start, 2] = -1e7
    elif kind == "inrush":
        x[bad], y[bad] = 200 * x[bad], np.clip(200 * y[bad], -100, 100)
    else:
        x[bad, 1] = 1e3 * plant.rich(250)[:, 0]
    assert abs(Estimator(spec_of()).run(x, y).theta[-1000:] - plant.theta).max() < 0.05


@pytest.mark.parametrize("noise", [0.01, 1])
def test_rich_data_give_the_textbook(noise):
    plant = Plant(11)
    rows = plant.rich(REST)
    x, y = plant.measured(rows), plant.measured(rows @ plant.theta, noise)
    trace = Estimator(spec_of()).run(x, y)
    assert not trace.returned.any()
    assert abs(trace.theta - textbook().run(x, y).theta)[100:].max() < 1e-4


@pytest.mark.parametrize("decades", [3, 12, 20])
@pytest.mark.parametrize("law", [*LAWS, "theta0"])
def test_hostile_input_leaves_the_state_finite_and_locks_nothing_out(law, decades):
    spec, plant = spec_of(**LAWS.get(law, {"theta0": Plant(4).theta.tolist()})), Plant(decades)
    for seed in range(3):
        hostile = hostile_calls(spec, seed, 4000, decades)
        assert violations(spec, hostile) == {}
        estimator, rows = Estimator(spec), plant.rich(2 * REST)
        estimator.replay(hostile)
        trace = estimator.replay(
            calls_of(spec, "update", phi=plant.measured(rows), y=plant.measured(rows @ plant.theta))
        )
        assert not (trace.returned[100:] & Status.REJECTED).any()
        assert abs(trace.theta[-1] - plant.theta).max() < 0.1


def test_what_a_single_pulse_taught_is_held():
    plant, estimator = Plant(12), Estimator(spec_of())
    rows = plant.rest("one silent")
    rows[500, 1] = 5
    assert plant.feed(estimator, rows)[0][500:].max() < 0.1


@pytest.mark.parametrize("size", [2, -3])
@pytest.mark.parametrize(("kind", "column"), [("silence", 0), ("silence", 3), ("held point", 1), ("held point", 3)])
def test_a_glitch_in_a_held_regressor_at_rest_releases_nothing(kind, column, size):
    plant, estimator = Plant(13 + column), Estimator(spec_of())
    rows = np.r_[plant.rich(), plant.rest(kind)[:8000]]
    x, y = plant.measured(rows), plant.measured(rows @ plant.theta)
    x[5000, column] += size
    assert abs(estimator.run(x, y).theta[-1] - plant.theta).max() < 0.1


def test_a_term_that_vanished_at_rest_is_let_go():
    plant, estimator = Plant(17), Estimator(spec_of())
    plant.feed(estimator, np.r_[plant.rich(), np.zeros((3000, 4))])
    plant.theta[2] = 0
    assert plant.feed(estimator, plant.rich())[0][100:].max() < 0.03


def test_single_steps_refute_a_gain_that_changed_at_rest():
    plant = Plant(18)
    model = {"output": "y", "arx": {"input": "u", "na": 1, "nb": 2, "constant": True}}
    u = np.r_[np.repeat(plant.random.choice([-1, 1], 200), 25), np.repeat([0.4, -0.5] * 3, 2000)]
    old, new = (signal.lfilter(b, [1, -0.85], u) for b in ([0, 0.1, 0.05], [0, 0.03, 0.02]))
    signals = {"u": plant.measured(u, 0.003), "y": plant.measured(np.r_[old[:5000], new[5000:]], 0.003)}
    theta = Estimator(Spec(name="hold", model=model, estimator={"forgetting": 0.99})).run_signals(signals).theta
    assert theta[-1, :3] == pytest.approx([-0.85, 0.03, 0.02], abs=0.03)


def first_order(nb=1, constant=False, **estimator):
    model = {"output": "y", "arx": {"input": "u", "na": 1, "nb": nb, "constant": constant}}
    return Estimator(Spec(name="hold", model=model, estimator=estimator))


@pytest.mark.parametrize("level", [0, 1])
@pytest.mark.parametrize("method", ["least_squares", "output_error", "instrumental"])
def test_a_moving_plant_overrules_theta0(method, level):
    plant = Plant(19)
    u = level + np.repeat(plant.random.uniform(-1, 1, 1000), 20)
    signals = {"u": plant.measured(u, 0.002), "y": plant.measured(signal.lfilter([0, 0.1], [1, -0.9], u), 0.05)}
    guessed, blank = (first_order(method=method, forgetting=0.999, theta0=each) for each in ([-0.8, 0.15], None))
    assert guessed.run_signals(signals).theta[-1] == pytest.approx(blank.run_signals(signals).theta[-1], abs=0.005)


@pytest.mark.parametrize(("level", "rise"), [(0, 0), (1, 0), (1, 0.1)])
def test_a_dynamic_plants_theta0_outlasts_a_start_at_rest(level, rise):
    plant, u = Plant(20), level + np.linspace(0, rise, REST)
    estimator = first_order(forgetting=0.99, theta0=[-0.9, 0.1])
    theta = estimator.run_signals({"u": plant.measured(u), "y": plant.measured(u)}).theta
    assert abs(theta[100:] - [-0.9, 0.1]).max() < 0.01


def test_single_steps_refute_values_that_fail_only_together():
    plant = Plant(21)
    u = np.r_[np.repeat(plant.random.choice([-1, 1], 200), 25), np.repeat([0.4, -0.5] * 5, 2000)]
    old, new = (signal.lfilter(b, [1, -0.85], u) for b in ([0, 0.1, 0.05], [0, 0.2, 0]))
    signals = {"u": plant.measured(u, 0.003), "y": plant.measured(np.r_[old[:5000], new[5000:]], 0.003)}
    theta = first_order(2, constant=True, forgetting=0.99).run_signals(signals).theta
    assert theta[-1, :3] == pytest.approx([-0.85, 0.2, 0], abs=0.03)


def test_sensors_that_grow_noisier_at_rest_refute_nothing():
    plant = Plant(22)
    u = np.r_[np.repeat(plant.random.choice([-1, 1], 200), 25), np.full(REST, 0.4)]
    y, noise = signal.lfilter([0, 0.1, 0.05], [1, -0.85], u), np.where(np.arange(len(u)) < 10_000, 0.003, 0.009)
    signals = {"u": plant.measured(u, noise), "y": plant.measured(y, noise)}
    theta = first_order(2, constant=True, forgetting=0.99).run_signals(signals).theta
    assert theta[-1, :3] == pytest.approx([-0.85, 0.1, 0.05], abs=0.02)


@pytest.mark.parametrize("law", [{"forgetting": 0.98}, {"drift": 1e-6}])
@pytest.mark.parametrize("theta0", [None, 0.1])
def test_many_parameters_under_a_short_memory_are_learned_and_held(law, theta0):
    plant = Plant(23, n=32)
    spec = spec_of([f"x{i}" for i in range(plant.n)], theta0=theta0, **law).replace(optimize="size")
    estimator = Estimator(spec)
    for rows in (plant.rich(), np.zeros((5000, plant.n))):
        theta = estimator.run(plant.measured(rows), plant.measured(rows @ plant.theta)).theta
        assert theta[-1] == pytest.approx(plant.theta, rel=0.1)


@pytest.mark.parametrize("level", [0, 1])
def test_a_filtered_dynamic_model_lets_go_of_stuck_sensors(level):
    plant = Plant(37)
    model = {"output": "y", "arx": {"input": "u", "na": 1, "nb": 1}, "prefilter": {"lowpass": 0.05, "order": 2}}
    u = level + np.repeat(plant.random.choice([-1, 1], 600), 25)
    signals = {"u": plant.measured(u, 0.003), "y": plant.measured(signal.lfilter([0, 0.3], [1, -0.8], u), 0.003)}
    signals["u"][2000:2200] = signals["y"][2000:2200] = 4095
    spec = Spec(name="hold", sample_time=1, model=model, estimator={"forgetting": 0.99})
    assert Estimator(spec).run_signals(signals).theta[-1] == pytest.approx([-0.8, 0.3], abs=0.01)


def set_point(plant, level):
    return np.r_[np.repeat(plant.random.choice([-1, 1], 200), 25), np.full(6000, level)]


@pytest.mark.parametrize("after", [500, 2000])
@pytest.mark.parametrize("load", [0.05, -1])
@pytest.mark.parametrize(("constant", "level"), [(True, 0.6), (False, 0), (False, 0.6)])
def test_a_load_at_rest_releases_nothing(constant, level, load, after):
    plant = Plant(24)
    u = set_point(plant, level)
    y = signal.lfilter([0, 0.12], [1, -0.88], u + load * (np.arange(len(u)) > 5000 + after))
    signals = {"u": plant.measured(u, 0.003), "y": plant.measured(y, 0.003)}
    theta = first_order(constant=constant, forgetting=0.99).run_signals(signals).theta
    assert abs(theta[5000:, :2] - [-0.88, 0.12]).max() < 0.005


@pytest.mark.parametrize("size", [30, -1000])
@pytest.mark.parametrize("column", range(4))
def test_a_huge_glitch_in_a_held_regressor_releases_nothing(column, size):
    plant, estimator = Plant(25 + column), Estimator(spec_of())
    rows = np.r_[plant.rich(), np.zeros((6000, 4))]
    x, y = plant.measured(rows), plant.measured(rows @ plant.theta)
    x[3500, column] += size
    assert abs(estimator.run(x, y).theta[RICH:] - plant.theta).max() < 0.1


@pytest.mark.parametrize("kind", ["silence", "held point"])
@pytest.mark.parametrize(("p0", "rested"), [(None, 30), (None, 1000), (100, 1000)])
def test_a_reset_at_rest_keeps_the_parameters(p0, rested, kind):
    plant, estimator = Plant(29), Estimator(spec_of(p0=p0).replace(control={"reset": True}))
    plant.feed(estimator, np.r_[plant.rich(), plant.rest(kind)[:rested]])
    estimator.reset_covariance()
    assert plant.feed(estimator, plant.rest(kind))[0][20:].max() < 0.1


def test_a_reset_on_moving_signals_starts_afresh():
    plant, estimator = Plant(30), Estimator(spec_of(forgetting=1).replace(control={"reset": True}))
    plant.feed(estimator, plant.rich(), noise=0.1)
    plant.theta *= -1
    estimator.reset_covariance()
    errors, is_holding = plant.feed(estimator, plant.rich(200), noise=0.1)
    assert errors[60:].max() < 0.2 and not is_holding[60:].any()


@pytest.mark.parametrize("rested", [1, 1000])
def test_set_theta_outlasts_a_rest_without_any_excitation(rested):
    plant, estimator = Plant(31), Estimator(spec_of())
    plant.feed(estimator, np.zeros((rested, 4)))
    estimator.set_theta(plant.theta)
    assert plant.feed(estimator, plant.rest("silence"))[0].max() < 0.01
    plant.theta += 0.5
    assert plant.feed(estimator, plant.rich())[0][600:].max() < 0.03


def test_a_caller_that_sets_theta_after_every_sample_still_learns():
    plant, estimator = Plant(32), Estimator(spec_of())
    for row in np.r_[np.zeros((100, 4)), plant.rich(600)]:
        estimator.update(plant.measured(row), plant.measured(row @ plant.theta))
        estimator.set_theta(np.clip(estimator.theta, -2, 2))
    assert estimator.theta == pytest.approx(plant.theta, abs=0.05)


@pytest.mark.parametrize("seed", range(4))
def test_small_terms_follow_a_change_that_larger_ones_refuted(seed):
    plant, estimator = Plant(33 + seed, n=8), Estimator(spec_of("abcdefgh"))
    plant.theta[2::3] /= 4
    plant.feed(estimator, plant.rich(), noise=1e-6)
    plant.feed(estimator, 1e-4 * plant.rich(), noise=1e-6)
    plant.theta *= 0.5
    assert plant.feed(estimator, 1e-4 * plant.rich(), noise=1e-6)[0][700:].max() < 0.03
