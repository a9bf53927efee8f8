"""fixed32 against least squares and the plant's truth, with noise on every signal."""

import numpy as np
import pytest
from fixed_specs import fixed, fixed_plain
from scipy.signal import lfilter

from rlsgen import Estimator, Status

ARX = {"output": "y", "arx": {"input": "u", "na": 1, "nb": 2, "constant": True}}


def measured(random, values, noise=0.01):
    return values + noise * random.normal(size=np.shape(values))


def estimates(spec, random, z, theta, noise=0.01):
    y = measured(random, (z * theta).sum(axis=1), noise)
    columns = {f"x{i}": column for i, column in enumerate(measured(random, z, noise).T)}
    return Estimator(spec).run_signals(columns | {"y": y})


@pytest.mark.parametrize(("n", "forgetting"), [(1, 0.95), (4, 0.99), (9, 0.999), (4, 1)])
def test_it_is_least_squares_to_a_small_share_of_a_standard_error(n, forgetting):
    random = np.random.default_rng(n)
    x = random.normal(size=(3000, n)) + 1
    y = measured(random, x @ random.uniform(-1, 1, n))
    estimator = Estimator(fixed_plain(n, forgetting, parameters=4))
    theta = estimator.run_signals({f"x{i}": x[:, i] for i in range(n)} | {"y": y}).theta[-1]
    roots = forgetting ** (np.arange(len(y))[::-1, None] / 2)
    best = np.linalg.lstsq(roots * x, roots[:, 0] * y)[0]
    assert np.linalg.norm(roots * x @ (theta - best)) < 0.05 * 0.01
    np.testing.assert_allclose(estimator.covariance, np.linalg.inv((roots * x).T @ (roots * x)), rtol=0.01)


RESTS = {
    "silence": lambda random, k: np.zeros((len(k), 4)),
    "a held point": lambda random, k: np.tile([1, -0.7, 0.5, 1.2], (len(k), 1)),
    "one regressor active": lambda random, k: random.normal(size=(len(k), 4)) * [0, 1, 0, 0],
    "a slow fade": lambda random, k: random.normal(size=(len(k), 4)) * np.exp(-12 * k / len(k)),
    "ripple": lambda random, k: [1, -0.7, 0.5, 1.2] * (1 + 0.2 * np.sin(0.3 * k)),
}


@pytest.mark.parametrize("rest", RESTS)
def test_a_rest_keeps_the_parameters_and_a_new_plant_is_followed(rest):
    random, theta = np.random.default_rng(1), np.array([1.5, -1, 0.7, 2])
    z = np.vstack([random.normal(size=(2000, 4)), RESTS[rest](random, np.arange(50_000)[:, None])])
    z, truth = (
        np.vstack([z, random.normal(size=(800, 4))]),
        np.where(np.arange(52_800)[:, None] < 52_000, theta, -theta),
    )
    trace = estimates(fixed_plain(4), random, z, truth)
    assert np.abs(trace.theta[2000:52_000] - theta).max() < 0.05
    assert trace.holding[51_999]
    assert not trace.holding[100:2000].any()
    assert np.abs(trace.theta[-1] + theta).max() < 0.02


@pytest.mark.parametrize("noise", [0, 0.01])
def test_a_rest_in_exact_silence_or_with_an_exact_output_keeps_them_too(noise):
    random, theta = np.random.default_rng(2), np.array([5, 0.05, -4])
    z = np.vstack([random.uniform(-1, 1, (2000, 3)), np.zeros((50_000, 3))])
    columns = {f"x{i}": column for i, column in enumerate(measured(random, z, noise).T)}
    theta_along = Estimator(fixed_plain(3)).run_signals(columns | {"y": z @ theta}).theta
    assert np.abs(theta_along[2000:] - theta).max() < 0.05


def test_weak_real_excitation_replaces_a_held_value():
    random, theta = np.random.default_rng(3), np.array([1.5, -1, 0.7])
    z = random.normal(size=(9000, 3)) * np.where(np.arange(9000) < 2000, 1, 0.05)[:, None]
    trace = estimates(fixed_plain(3), random, z, np.where(np.arange(9000)[:, None] < 6000, theta, theta / 2), 0.002)
    assert trace.holding[5999]
    assert np.abs(trace.theta[-1] - theta / 2).max() < 0.03


@pytest.mark.parametrize("size", [0, 0.2, 2])
def test_a_wrong_theta0_stands_at_rest_and_gives_way_to_excitation(size):
    random, theta = np.random.default_rng(4), np.array([1.5, -1])
    spec = fixed_plain(2, estimator={"forgetting": 0.99, "theta0": [1, 1]})
    last = estimates(spec, random, size * random.normal(size=(5000, 2)), theta).theta[-1]
    np.testing.assert_allclose(last, theta if size else [1, 1], atol=0.03)


def plant_log(random, u, gain=1.0, load=0.0, noise=0.002):
    y = lfilter([0, 0.06, 0.04], [1, -0.9], gain * u + load) + 2
    return {"u": measured(random, u, noise), "y": measured(random, y, noise)}


def gain_of(theta):
    return (theta[..., 1] + theta[..., 2]) / (1 + theta[..., 0])


@pytest.mark.parametrize("period", [8, 25])
def test_a_dynamic_plant_keeps_its_gain_through_a_rest_and_a_step_in_its_load(period):
    """Steps every 8 samples come in time with the turns of the four columns."""
    random = np.random.default_rng(5)
    u = np.r_[np.repeat(random.choice([-1.0, 1], 3000 // period), period), np.full(20_000, 0.4)]
    log = plant_log(random, u, load=0.5 * (np.arange(len(u)) > 8000))
    theta = Estimator(fixed(ARX, 8, estimator={"forgetting": 0.995})).run_signals(log).theta
    assert np.abs(gain_of(theta[3000:]) - 1).max() < 0.03


def test_a_dynamic_plant_that_changes_is_followed_on_weak_steps():
    random, k = np.random.default_rng(6), np.arange(15_000)
    u = np.repeat(random.choice([-1.0, 1], 600), 25) * np.where(k < 3000, 1, 0.2 * (k > 6000))
    log = plant_log(random, u, gain=np.where(k < 5000, 1, 0.5), noise=0.001)
    theta = Estimator(fixed(ARX, 8, estimator={"forgetting": 0.995})).run_signals(log).theta
    assert gain_of(theta[-1]) == pytest.approx(0.5, rel=0.05)


def test_counts_go_in_as_they_are_and_the_filter_and_decimation_match_float64():
    random = np.random.default_rng(7)
    u = np.repeat(random.choice([-1.0, 1], 200), 100)
    y = lfilter([0, 0.01], [1, -0.99], u)
    log = {"u": np.rint(measured(random, 2048 + 800 * u, 2)), "y": np.rint(measured(random, 1500 + 600 * y, 2))}
    model = {"output": "y", "arx": {"input": "u", "na": 1, "nb": 1, "constant": True}, "decimate": 5}
    counts = {name: {"range": [0, 4095], "step": 1} for name in log}
    limits = {"a1": [-1, 0], "b0": [0, 1], "c": [-500, 500]}
    spec = fixed(
        model | {"prefilter": {"lowpass": 0.005}}, counts, limits, sample_time=1, estimator={"forgetting": 0.998}
    )
    estimator = Estimator(spec)
    theta = estimator.run_signals(log).theta[-1]
    np.testing.assert_allclose(
        theta, Estimator(spec.replace(precision="float64")).run_signals(log).theta[-1], rtol=1e-3
    )
    assert theta[1] / (1 + theta[0]) == pytest.approx(0.75, rel=0.01)


def test_what_is_out_of_range_is_rejected_or_saturates_with_a_flag():
    estimator = Estimator(
        fixed({"output": "y", "regressors": ["x - x[-1]"]}, 10, 2).replace(ranges={"regressors": {"p1": [-1, 1]}})
    )
    statuses = [
        estimator.step(x=x, y=y) for x, y in ((0, 0), (0.5, 0.5), (5, 0), (10.1, 0), (np.nan, 0), (0, 0), (1, 9))
    ]
    rejected, waiting = Status.REJECTED, Status.WARMING_UP
    assert statuses == [waiting, 0, rejected, rejected, rejected, waiting, Status.LIMITED]
    assert estimator.theta == pytest.approx([2])
    assert (estimator.state["rejected"], estimator.state["limited"]) == (3, 1)
    assert np.isnan(estimator.predict([1e9]))
