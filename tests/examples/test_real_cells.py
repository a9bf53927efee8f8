"""The cell model on what real cells and their logs have, and its simulator lacks."""

import numpy as np
import pytest
from scipy.signal import lfilter

from benchmarks.models import tuned
from rlsgen import Estimator
from rlsgen.analysis.derived import derived_along


def cell_log(current, capacity, r0, pairs, seed):
    """At 1 Hz. The open-circuit voltage has a knee near empty, and there are several pairs (r, tau)."""
    random, charge = np.random.default_rng(seed), 1 + np.cumsum(current) / capacity
    volts = 3.55 + 0.6 * charge - 0.6 * np.exp(-25 * charge) + r0(current, charge) * current
    for r, tau in pairs:
        volts += lfilter([r * (1 - np.exp(-1 / tau))], [1, -np.exp(-1 / tau)], current)
    noisy = random.normal(volts, 3e-4).round(3), random.normal(current, 5e-3).round(2)
    return {"time": np.arange(len(current), dtype=float), "voltage": noisy[0], "current": noisy[1]}


def follow(spec, log):
    """r0, tau, r1 and c1 after each sample, and the estimator at the end."""
    estimator = Estimator(spec)
    theta = estimator.run_signals({name: log[column] for name, column in spec.signals.items()}).theta
    return derived_along(spec, theta).T, estimator


def assert_determined(estimator):
    assert all(not each.flags and each.standard_error < 0.3 * each.value for each in estimator.derived().values())


@pytest.mark.parametrize("logs_rests", [True, False])
def test_a_pulse_test_down_to_the_knee(logs_rests):
    """A cycler logs little of a rest, and resumes with the last sample before the pulse."""
    current = np.tile(np.repeat([0.0, -30, 0, 22, -10], [1800, 30, 40, 10, 1000]), 10)
    pairs = [(1e-4, 2), (6e-4, 18), (4e-4, 300)]
    log = cell_log(current, 1.07e5, lambda _, charge: 1.6e-3 + 3e-4 * np.cos(7 * charge) ** 2, pairs, 1)
    if not logs_rests:
        log["voltage"][np.arange(len(current)) % 2880 < 1799] = np.nan
    spec = tuned("cell", log)
    (r0, tau, r1, _), estimator = follow(spec, log)
    assert spec.guard.excitation_min
    assert r0.min() > 1.5e-3 and r0.max() < 2.1e-3
    assert tau.min() > 9 and tau.max() < 60 and r1.min() > 3e-4 and r1.max() < 3e-3
    # One pair stands for three. The middle one dominates a pulse.
    assert (np.median(tau), np.median(r1)) == pytest.approx((18, 6e-4), rel=1 / 3)
    assert_determined(estimator)


def test_a_cold_cell_whose_resistance_falls_with_current_and_time():
    random = np.random.default_rng(2)
    drive = np.minimum(lfilter([0.5], [1, -0.6], random.normal(-2, 5, 2400)), 0)
    current = np.r_[np.zeros(30), -1.5, -3.5, -5.7, -8.7, 0, drive, np.zeros(300)]

    def r0(current, charge):
        return 0.04 + (0.02 + 0.08 * charge**8) / np.hypot(1, current / 4)

    log = cell_log(current, 1e4, r0, [(0.03, 7), (0.03, 80)], 2)
    spec = tuned("cell", log)
    values, estimator = follow(spec, log)
    assert not spec.guard.excitation_min
    assert values.min() > 0
    assert_determined(estimator)
    # The values come from the data, not from the start.
    unprejudiced = follow(spec.replace(estimator={"theta0": 0, "p0": None}), log)[0]
    assert values[:, 2400] == pytest.approx(unprejudiced[:, 2400], rel=0.01)
