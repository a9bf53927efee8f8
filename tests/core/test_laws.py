"""Each law and safeguard against its own mathematics, written densely. Parity carries the results over to the C."""

import numpy as np
import pytest
from scipy.optimize import lsq_linear
from specs import BARE, COVARIANCE_FORMS, plain, rich

from rlsgen import Estimator, Reference, Spec, Status

N, P0, NOISE = 3, 100.0, 0.1
PHI, Y = rich(120, np.repeat([[1.0, -2.0, 0.5], [2.0, -2.0, 0.0]], 60, axis=0), NOISE)
every_form = pytest.mark.parametrize("form", COVARIANCE_FORMS)


def reference(form="ud", guard=None, more=None, **estimator):
    prior = {"p0": P0} if form in COVARIANCE_FORMS else {}
    return Reference(plain(N, "float64", guard, more, form=form, **prior | estimator))


def observe(theta, p, phi, e, variance=1.0):
    gain = p @ phi / (variance + phi @ p @ phi)
    return theta + gain * e, p - np.outer(gain, phi @ p)


def assert_follows(runner, law, y=Y):
    """`law(k, theta, p, phi, e)` gives the next theta and p."""
    trace, theta, p = runner.run(PHI, y, keep=("theta", "covariance")), np.zeros(N), P0 * np.eye(N)
    for k, phi in enumerate(PHI):
        theta, p = law(k, theta, p, phi, y[k] - phi @ theta)
        np.testing.assert_allclose(trace.theta[k], theta, atol=1e-8)
        np.testing.assert_allclose(trace.covariance[k], p, atol=1e-8)
    return trace


def least_squares(phi, y, weights, prior_weight, centre=0.0):
    information = phi.T @ (weights[:, None] * phi) + prior_weight * np.eye(phi.shape[1])
    return np.linalg.solve(information, (phi.T * weights) @ y + prior_weight * np.asarray(centre))


def surprise(p, phi, e):
    return e**2 / NOISE**2 / (1 + phi @ p @ phi)


@every_form
def test_forgetting_weights_and_theta0_give_weighted_least_squares(form):
    weight = np.where(np.arange(120) % 7, np.linspace(0.1, 3, 120), 0)
    runner = reference(form, more={"model": {"weight": "w"}}, forgetting=0.97, theta0=[3, 2, 1])
    runner.run(PHI, Y, weight=weight)
    expected = least_squares(PHI, Y, weight * 0.97 ** np.arange(119, -1, -1), 0.97**120 / P0, [3, 2, 1])
    assert runner.theta == pytest.approx(expected, abs=1e-10)
    assert runner.update(PHI[0], Y[0], -1.0) == runner.update(PHI[0], Y[0], np.nan) == Status.REJECTED


@every_form
def test_directional_forgetting(form):
    def law(k, theta, p, phi, e):
        r = phi @ p @ phi
        return observe(theta, p, phi, e)[0], observe(theta, p, phi, 0, 1 / (0.9 - 0.1 / r))[1]

    assert_follows(reference(form, tracking="directional", forgetting=0.9), law)


def test_directional_forgetting_keeps_what_is_not_excited():
    runner = reference(tracking="directional", forgetting=0.9)
    runner.run(PHI, Y)
    before = runner.covariance[2, 2]
    runner.run(np.tile([1.0, 0, 0], (500, 1)), np.ones(500))
    runner.run(np.zeros((500, N)), np.zeros(500))
    assert runner.covariance[2, 2] < 2 * before


@every_form
def test_adaptive_forgetting(form):
    def law(k, theta, p, phi, e):
        return observe(theta, p / max(0.7, 1 - surprise(p, phi, e) / 1000), phi, e)

    runner = reference(form, tracking="adaptive", forgetting=0.999, forgetting_min=0.7, noise=NOISE)
    assert assert_follows(runner, law).theta[-1] == pytest.approx([2, -2, 0], abs=0.15)


@every_form
def test_random_walk(form):
    drift = [1e-2, 0, 1e-4]
    assert_follows(reference(form, drift=drift), lambda k, theta, p, phi, e: observe(theta, p + np.diag(drift), phi, e))


@every_form
def test_sliding_window(form):
    trace = reference(form, window=25).run(PHI, Y)
    assert not trace.status.any()
    for count in range(1, 121):
        rows, start = slice(max(count - 25, 0), count), 25 * (count // 25 - 1)
        centre = trace.theta[start - 1] if start > 0 else 0
        expected = least_squares(PHI[rows], Y[rows], np.ones(len(Y[rows])), 1 / P0, centre)
        assert trace.theta[count - 1] == pytest.approx(expected, abs=1e-9)


@every_form
def test_ridge(form):
    def law(k, theta, p, phi, e):
        theta, p = observe(theta, p / 0.95, phi, e)
        return observe(theta, p, np.eye(N)[k % N], -theta[k % N], 1 / (N * 0.05 * 4))

    runner = reference(form, forgetting=0.95, ridge=4)
    assert_follows(runner, law)
    runner.run(np.zeros((300, N)), np.zeros(300))
    assert runner.covariance == pytest.approx(np.eye(N) / 4, abs=0.02)


@every_form
def test_student_t(form):
    def law(k, theta, p, phi, e):
        return observe(theta, p / 0.95, phi, e, (3 + surprise(p, phi, e)) / 4)

    assert_follows(reference(form, {"student_t": 3}, forgetting=0.95, noise=NOISE), law)


def test_clipping_and_leakage():
    def law(k, theta, p, phi, e):
        clipped = np.clip(e, -0.5, 0.5)
        theta, shrunk = observe(theta, p, phi, clipped)
        return 0.99 * theta, p + clipped / e * (shrunk - p)

    assert (assert_follows(reference(guard={"innovation_max": 0.5}, leakage=0.01), law).status == Status.LIMITED).any()


def test_clipping_does_not_keep_a_cold_start_from_converging():
    phi, y = rich(1000, [1, 2, 3])
    trace = reference(guard={"innovation_max": 0.05}).run(phi, y)
    assert trace.theta[-1] == pytest.approx([1, 2, 3], abs=0.005)
    assert abs(np.sum(np.diff(trace.theta, axis=0) * phi[1:], axis=1)).max() < 0.05


@pytest.mark.parametrize(
    ("guard", "skips"),
    [
        ({"dead_zone": 0.2}, lambda phi, e: abs(e) < 0.2),
        ({"excitation_min": 1.0}, lambda phi, e: abs(phi).max() < 1),
        ({"excitation_min": {"p2": 0.5}}, lambda phi, e: abs(phi[1]) < 0.5),
    ],
)
def test_a_skipped_sample_forgets_nothing(guard, skips):
    def law(k, theta, p, phi, e):
        return (theta, p) if skips(phi, e) else observe(theta, p / 0.9, phi, e)

    runner = reference(guard=guard, forgetting=0.9)
    trace = assert_follows(runner, law)
    assert runner.state["skipped"] == np.count_nonzero(trace.status == Status.SKIPPED) > 10


def test_a_constant_regressor_does_not_open_the_gate():
    spec = Spec(name="est", model={"output": "y", "regressors": ["u", "1"]}, guard={"excitation_min": 0.1})
    assert [Reference(spec).step(y=1, u=u) for u in (0.01, 0.2)] == [Status.SKIPPED, 0]


def test_outliers_are_dropped_but_a_changed_plant_is_followed():
    y = Y.copy()
    y[[30, 31, 45]] += 50
    trace = reference(guard={"outlier_sigmas": 5}, forgetting=0.9, noise=NOISE).run(PHI, y)
    assert np.flatnonzero(trace.status[:60] == Status.OUTLIER).tolist() == [30, 31, 45]
    assert trace.theta[59] == pytest.approx([1, -2, 0.5], abs=0.1)
    assert trace.theta[-1] == pytest.approx([2, -2, 0], abs=0.15)


@every_form
def test_limits_project_in_the_metric_of_the_information(form):
    low, high, mixed = [-0.5, -1, -np.inf], [0.5, np.inf, 0.2], PHI @ (np.eye(N) + 2)

    runner, limited = reference(form, {"theta_min": low, "theta_max": high}, forgetting=0.9), 0
    for phi, y in zip(mixed, 3 * Y, strict=True):
        theta, p = observe(runner.theta, runner.covariance / 0.9, phi, y - runner.predict(phi))
        root = np.linalg.cholesky(np.linalg.inv(p)).T
        limited += runner.update(phi, y) == Status.LIMITED
        assert runner.theta == pytest.approx(lsq_linear(root, root @ theta, (low, high), "bvls").x, abs=1e-7)
    assert limited > 30


@pytest.mark.parametrize("n", [6, 16])
def test_limits_project_exactly_when_collinear_data_push_on_many_at_once(n):
    normal = np.random.default_rng(n).normal
    mixing = np.linalg.qr(normal(size=(n, n)))[0] * np.logspace(0, 2, n) @ np.linalg.qr(normal(size=(n, n)))[0]
    estimator = Estimator(plain(n, "float64", {"theta_min": -0.3, "theta_max": 0.3, **BARE}, forgetting=0.9, p0=1))
    for phi in normal(size=(100, n)) @ mixing:
        y = 3 * phi @ normal(size=n)
        theta, p = observe(estimator.theta, estimator.covariance / 0.9, phi, y - estimator.predict(phi))
        root = np.linalg.cholesky(np.linalg.inv(p)).T
        estimator.update(phi, y)
        nearest = lsq_linear(root, root @ theta, (-0.3, 0.3), "bvls", tol=1e-14, max_iter=1000).x
        assert estimator.theta == pytest.approx(nearest, abs=1e-6)


@every_form
def test_spectral_bound_clips_the_eigenvalues(form):
    def law(k, theta, p, phi, e):
        theta, p = observe(theta, p / 0.8, phi, e)
        values, vectors = np.linalg.eigh(p)
        values = np.clip(values, 0.15, P0)
        return theta, (vectors * np.maximum(values, values.max() / 4)) @ vectors.T

    runner = reference(form, {"p_min": 0.15, "p_max": P0, "condition_max": 4}, forgetting=0.8)
    assert 0 < np.count_nonzero(assert_follows(runner, law).status) < 120


@pytest.mark.parametrize(
    ("estimator", "correction"),
    [
        ({"form": "nlms", "step_size": 0.7, "regularizer": 0.1}, lambda phi: 0.7 * phi / (0.1 + phi @ phi)),
        ({"form": "gradient", "step_size": [0.01, 0.02, 0.05]}, lambda phi: [0.01, 0.02, 0.05] * phi),
    ],
)
def test_gradient_forms(estimator, correction):
    theta = np.zeros(N)
    for phi, y in zip(PHI, Y, strict=True):
        theta = np.clip(theta + correction(phi) * (y - phi @ theta), -1.5, 1.5)
    runner = reference(guard={"theta_min": -1.5, "theta_max": 1.5}, **estimator)
    assert runner.run(PHI, Y).theta[-1] == pytest.approx(theta, abs=1e-12)


def test_a_gradient_step_too_large_to_be_stable_is_shortened():
    trace = reference("gradient", step_size=50.0).run(PHI, Y)
    assert (trace.status == Status.LIMITED).mean() > 0.9
    assert trace.theta[-1] == pytest.approx([2, -2, 0], abs=0.5)


@pytest.mark.parametrize(
    "settings",
    [
        {"forgetting": 0.9, "ridge": 2},
        {"smoothness": 100},
        {"form": "nlms"},
        {"forgetting": 0.9, "guard": {"condition_max": 3}},
    ],
)
def test_a_scale_makes_the_answer_independent_of_units(settings):
    units = np.array([1e-6, 1, 1e5])
    scaled = reference(scale=units, **settings).run(PHI * units, Y).theta * units
    np.testing.assert_allclose(scaled, reference(**settings).run(PHI, Y).theta, atol=1e-9)


def test_outputs_share_one_covariance():
    runner = reference(more={"model": {"output": ["y", "z"]}}, forgetting=0.95)
    outputs = np.stack([Y, Y[::-1]], axis=1)
    runner.run(PHI, outputs)
    expected = least_squares(PHI, outputs, 0.95 ** np.arange(119, -1, -1), 0.95**120 / P0)
    np.testing.assert_allclose(runner.theta, expected.T, atol=1e-10)


def test_equations_share_theta_and_forget_once_per_sample():
    equations = [{"output": "y", "regressors": ["u", "w", "0"]}, {"output": "z", "regressors": ["w", "-u", "1"]}]
    estimator = {"forgetting": 0.95, "p0": P0}
    runner = Reference(Spec(name="est", precision="float64", model={"equations": equations}, estimator=estimator))
    u, w, z = PHI.T
    runner.run_signals({"u": u, "w": w, "y": Y, "z": z})
    phi = np.vstack([np.stack([u, w, 0 * u], 1), np.stack([w, -u, 0 * u + 1], 1)])
    expected = least_squares(phi, np.r_[Y, z], np.tile(0.95 ** np.arange(119, -1, -1), 2), 0.95**120 / P0)
    assert runner.theta == pytest.approx(expected, abs=1e-10)


@pytest.mark.parametrize("form", COVARIANCE_FORMS)
def test_a_drift_below_one_step_of_float32_still_adds_up(form):
    estimator, silence = Estimator(plain(2, form=form, drift=1e-9, p0=1)), np.zeros((1_000_000, 2))
    estimator.run(silence, silence[:, 0], keep="last")
    assert estimator.covariance.diagonal() == pytest.approx(1.001, abs=1e-6)


@pytest.mark.parametrize("n", [3, 6])
def test_limits_met_before_every_direction_is_observed_leave_no_bias(n):
    spec = plain(n, "float64", guard={"theta_min": 0})
    for seed in range(300):
        phi, y = rich(30, np.linspace(1, 3, n), seed=seed)
        estimate = Estimator(spec).run(phi, y).theta[-1]
        assert np.linalg.norm(phi @ (estimate - np.linalg.lstsq(phi, y, rcond=None)[0])) < 0.1 * 0.01
