"""The device's standard errors against the scatter of many runs, and trust against the truth."""

import numpy as np
import pytest
from noisy_plants import AXIS, LAG, axis, axis_spec, in_pieces, lag, lag_spec, steps
from specs import plain, rich

from rlsgen import Estimator

CASES = {
    "white": (lag_spec(), lag, LAG),
    "coloured": (axis_spec(), axis, AXIS),
    "nothing forgotten": (axis_spec(estimator={"forgetting": 1}), axis, AXIS),
    "no hold": (axis_spec(estimator={"form": "standard"}), axis, AXIS),
    "root": (axis_spec(estimator={"form": "sqrt"}, model={"prefilter": {"lowpass": 0.5, "order": 2}}), axis, AXIS),
}


def scores(estimator, truth):
    values = estimator.derived()
    return [(values[name].value - true) / values[name].standard_error for name, true in truth.items()]


@pytest.mark.parametrize("case", CASES)
def test_intervals_cover_the_truth_and_are_not_too_wide(case):
    (spec, plant, truth), found = CASES[case], []
    for seed in range(1000, 1100):
        random, estimator = np.random.default_rng(seed), Estimator(spec)
        estimator.run_signals(plant(random, steps(random, 5000)), keep=())
        found.append(scores(estimator, truth))
    assert np.mean(np.abs(found) < 1.96, axis=0).min() >= 0.85
    assert np.sqrt(np.mean(np.square(found), axis=0)).min() > 0.7


@pytest.mark.parametrize("case", ["white", "coloured", "root"])
def test_a_rest_leaves_the_standard_errors_about_as_they_were(case):
    (spec, plant, truth), found = CASES[case], []
    for seed in range(1000, 1010):
        random, estimator = np.random.default_rng(seed), Estimator(spec)
        u = np.pad(steps(random, 5000), (0, 30_000), "edge")
        pieces = in_pieces(estimator, plant(random, u), 500)
        errors = np.array([estimator.derived()["tau"].standard_error for end in pieces if end >= 5000])
        assert estimator.state["holding"]
        assert 0.5 < (errors / errors[0]).min() <= (errors / errors[0]).max() < 2
        found.append(scores(estimator, truth))
    assert np.abs(found).max() < 4


def test_rows_without_weight_do_not_lower_the_noise():
    phi, y = rich(4000, [1, 2], noise=0.1)
    estimator = Estimator(plain(2, more={"derived": {"p1": "p1"}, "model": {"weight": "w"}}))
    estimator.run(phi, y, weight=np.arange(4000) % 10 == 0)
    assert estimator.derived()["p1"].standard_error == pytest.approx(0.1 / 400**0.5, rel=0.35)


@pytest.mark.parametrize(("tolerance", "change", "delay"), [(0.01, 1.03, 120), (0.03, 1.08, 60), (0.1, 1.3, 30)])
def test_trust_is_up_only_within_twice_the_tolerance(tolerance, change, delay):
    """The gain changes during a rest, and again in the middle of a period. Only that takes some samples to show."""
    spec = lag_spec(diagnostics={"trusted": {"tau": 0.25 * tolerance, "gain": f"{100 * tolerance}%"}})
    for seed in range(1000, 1003):
        random, estimator, gain = np.random.default_rng(seed), Estimator(spec), np.full(24_000, 2.0)
        u = steps(random, len(gain))
        u[5000:11_000], gain[8000:17_130] = u[5000], 2 * change
        up = []
        for end in in_pieces(estimator, lag(random, u, gain=gain), 20):
            if estimator.trusted():
                tau, found = (each.value for each in estimator.derived().values())
                up.append(end)
                error = max(abs(tau / 0.25 - 1), abs(found / gain[end - 1] - 1))
                assert error < 2 * tolerance or 0 < end - 17_130 < delay
        assert {5000, 17_000, 24_000} <= set(up)
        assert not set(up) & set(range(6100, 11_000))


@pytest.mark.parametrize("form", ["ud", "sqrt", "standard"])
def test_a_change_below_the_noise_takes_trust_away_about_as_soon_as_it_can_be_seen(form):
    """Three tolerances are one noise deviation, which squares hardly show. The limit is about 28 samples."""
    spec = plain(3, more={"diagnostics": {"trusted": {"p2": "1%"}}}, forgetting=0.998, form=form)
    delays = []
    for seed in range(10):
        estimator, (phi, y) = Estimator(spec), rich(2400, [1, 1 / 3, -2], seed=seed)
        estimator.run(phi[:2200], y[:2200])
        y += (-1) ** seed * 0.01 * phi[:, 1]
        k = 2200
        while k < 2400 and estimator.trusted():
            estimator.update(phi[k], y[k])
            k += 1
        delays.append(k - 2200)
    assert min(delays) > 0 and np.mean(delays) < 45


@pytest.mark.parametrize("case", ["white", "coloured"])
def test_a_steady_plant_keeps_its_trust(case):
    spec, simulate, truth = CASES[case]
    estimator = Estimator(spec.replace(diagnostics={"trusted": dict.fromkeys(truth, "10%")}))
    random = np.random.default_rng(7)
    ends = in_pieces(estimator, simulate(random, steps(random, 200_000)), 200)
    assert np.mean([estimator.trusted() for end in ends if end > 10_000]) > 0.98


@pytest.mark.parametrize("size", [1e-9, 1, 1e9])
@pytest.mark.parametrize("noise", [None, 0.01])
def test_trust_has_no_unit(size, noise):
    phi, y = rich(1000, [1, -2, 3])
    estimator = Estimator(plain(3, more={"diagnostics": {"trusted": 0.01 / size}}, forgetting=0.99, noise=noise))
    estimator.run(size * phi, y)
    assert estimator.trusted()
    estimator.run(np.tile(size * phi[0], (300, 1)), np.full(300, y[0]))
    assert not estimator.trusted()


def test_a_value_out_of_range_is_not_trusted():
    phi, y = rich(1000, [1, 2])
    for high, is_trusted in ((3, True), (1.5, False)):
        more = {"derived": {"p2": {"value": "p2", "range": [0, high]}}, "diagnostics": {"trusted": {"p2": "5%"}}}
        estimator = Estimator(plain(2, more=more, forgetting=0.99))
        estimator.run(phi, y)
        assert estimator.trusted() == is_trusted
