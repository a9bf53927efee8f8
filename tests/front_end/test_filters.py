"""Filters and decimation: against SciPy, against simulated plants, and under bad samples."""

import numpy as np
import pytest
from scipy import signal

from rlsgen import Estimator, Spec, Status
from rlsgen.analysis.rows import log_rows
from rlsgen.interface import FAULTS, NOT_APPLIED
from rlsgen.reference import Reference
from rlsgen.reference.front_end import FrontEnd
from rlsgen.workflows.inputs import load
from rlsgen.workflows.verify import accuracy_stage

ARX = {"output": "y", "arx": {"input": "u", "na": 1, "nb": 1}}
RESONANT = 0.9999 * np.exp([0.01j, -0.01j])


def spec_of(regressors=("u",), intermediates=None, precision="float32", **model):
    model = model if "arx" in model else {"output": "y", "regressors": regressors, **model}
    return Spec(name="est", sample_time=1e-3, precision=precision, intermediates=intermediates, model=model)


@pytest.mark.parametrize("precision", ["float32", "fixed32"])
@pytest.mark.parametrize("decimate", [1, 3])
def test_after_a_break_the_updates_wait_for_two_slow_poles(precision, decimate):
    a, wide = np.poly([0.9, 0.8]), [-4, 4]
    model = {"output": "y", "arx": {"input": "u", "na": 2, "nb": 1}, "prefilter": {"a": a.tolist()}}
    ranges = {"signals": dict.fromkeys("uy", wide), "parameters": dict.fromkeys(("a1", "a2", "b0"), wide)}
    spec = Spec(name="est", precision=precision, model=model | {"decimate": decimate}, ranges=ranges)
    wait = np.flatnonzero(signal.lfilter([1], a, np.eye(200)[0]) > 0.25)[-1]
    u, y = np.random.default_rng(0).uniform(-1, 1, (2, 500))
    y[100] = np.nan
    estimator, reference = Estimator(spec), Reference(spec)
    status = estimator.run_signals({"u": u, "y": y}).status
    first, again = (np.flatnonzero(part & np.uint32(NOT_APPLIED) == 0)[0] for part in (status, status[101:]))
    assert again - first == wait * decimate
    assert (reference.run_signals({"u": u, "y": y}).status == status).all()
    assert accuracy_stage(load(spec)).passed


def steps(random, count, length):
    return np.repeat(random.uniform(-1, 1, count // length + 1), length)[:count]


@pytest.mark.parametrize(
    ("b", "a"),
    [
        ([1], [1, -1.9, 0.9025]),
        ([0.3, 1, -2, 0.5], [2, 0.4]),
        ([1, 1], [1]),
        ([3], [1]),
        signal.butter(5, 0.1),
        signal.butter(4, 0.05, "high"),
        signal.ellip(4, 1, 40, [0.1, 0.3], "band"),
    ],
)
def test_coefficients_mean_what_they_do_in_scipy(b, a):
    spec, u = spec_of(prefilter={"a": a, "b": b}), np.random.default_rng(0).normal(size=500)
    expected = signal.lfilter(b, a, u)
    for dtype in ("float32", "float64"):
        rows = FrontEnd(spec, dtype, True).rows(np.c_[u, u])
        np.testing.assert_allclose(rows.phi.ravel(), expected, atol=1e-5 * abs(expected).max())


@pytest.mark.parametrize("poles", [[0.9999], [0.9999, 0.999], RESONANT, [*RESONANT, 0.99, 0.9, 0.5, -0.5, 0.7j, -0.7j]])
def test_slow_poles_stay_accurate_in_float32_under_an_offset(poles):
    u = (1000 + np.random.default_rng(0).normal(size=20_000)).astype("float32")
    expected = u.astype(complex)
    for pole in poles:
        expected = signal.lfilter([1 - pole], [1, -pole], expected)
    rows = FrontEnd(spec_of(prefilter={"a": np.poly(poles)}), "float32", True).rows(np.c_[u, u])
    assert abs(rows.phi.ravel() - expected).max() < 1e-5 * 1000


@pytest.mark.parametrize("order", [1, 2, 5])
@pytest.mark.parametrize("hertz", [2, 10, 40])
def test_blocks_have_the_gains_of_butterworth_filters(hertz, order):
    u = np.sin(2 * np.pi * hertz * np.arange(4000) / 1000)
    spec = spec_of([f"{kind}(u + 50, 10, order={order})" for kind in ("lowpass", "highpass", "derivative")])
    gains = log_rows(spec, {"u": u, "y": u}).phi[2000:, 0].std(axis=0) * np.sqrt(2)
    low = (1 + (hertz / 10) ** (2 * order)) ** -0.5
    np.testing.assert_allclose(gains, [low, low * (hertz / 10) ** order, low * 2 * np.pi * hertz], rtol=0.02)


def test_a_block_starts_at_rest():
    spec = spec_of(["lowpass(u, 10, 3)", "highpass(u, 0.01, 2)", "derivative(u, 50)"])
    rows = FrontEnd(spec, "float32", True).rows(np.full((400, 2), 300.0))
    assert np.flatnonzero(rows.status == 0)[0] == spec.regression.warm_up
    assert (rows.phi[rows.status == 0] == [300, 0, 0]).all()


@pytest.mark.parametrize(
    ("model", "tolerance"),
    [({"prefilter": {"a": [1, -0.98]}}, 0.01), ({"decimate": 10}, 0.02), ({"decimate": 25}, 0.5**2 / 6)],
)
def test_a_noisy_plant_with_a_stepped_input_is_recovered_through_dropouts(model, tolerance):
    """The last interval is half the time constant, where the averaged model's own error exceeds that from noise."""
    random, factor = np.random.default_rng(2), model.get("decimate", 1)
    u = steps(random, 60_000, 73)
    y = signal.lfilter([0, 0.04], [1, -0.98], u) + random.normal(0, 0.05, len(u))
    y[5000::9001] = np.nan
    trace = Estimator(spec_of(**ARX, **model)).run_signals({"u": u + random.normal(0, 1e-3, len(u)), "y": y})
    a, b = trace.theta[-1]
    np.testing.assert_allclose([1 + a, b], np.array([1, 2]) * (1 - 0.98**factor), rtol=tolerance)


def test_decimation_keeps_nonlinear_equations_valid():
    random, true = np.random.default_rng(3), [0.5, 0.2, -1]
    w, iq = steps(random, 20_000, 7), steps(random, 20_000, 3)
    y = np.c_[np.sign(w), w * iq, w] @ true
    measured = {name: x + random.normal(0, 1e-3, len(x)) for name, x in {"w": w, "iq": iq, "y": y}.items()}
    trace = Estimator(spec_of(["sign(w)", "w * iq", "w"], decimate=20)).run_signals(measured)
    np.testing.assert_allclose(trace.theta[-1], true, rtol=0.02)
    assert np.flatnonzero(trace.status != Status.DECIMATED).tolist() == list(range(19, 20_000, 20))
    assert Status.DECIMATED in NOT_APPLIED and Status.DECIMATED not in FAULTS


def test_a_row_of_weight_zero_stays_out_of_the_prefilter():
    random = np.random.default_rng(4)
    u, valid = random.normal(size=2000), steps(random, 2000, 5) > 0
    columns = {"u": u, "valid": valid, "y": np.where(valid, 2 * u, 9) + random.normal(0, 0.01, 2000)}
    trace = Estimator(spec_of(weight="valid", prefilter={"lowpass": 20})).run_signals(columns)
    assert trace.theta[-1] == pytest.approx(2, rel=0.01)


FILTERED = [
    spec_of(["u", "u[-1]"], prefilter={"lowpass": 1, "order": 2}),
    spec_of(["u", "u**3 / y"], prefilter={"highpass": 1}, decimate=4, precision="float64"),
    spec_of(
        ["v[-1]", "derivative(u, 200)"],
        {"v": "lowpass(ratio, 300)", "ratio": "u / u[-2]"},
        decimate=3,
        prefilter={"a": [1, -0.5]},
    ),
    spec_of(**ARX, decimate=5).replace(diagnostics={"trusted": 0.1}, estimator={"noise": 1.0}),
]


@pytest.mark.parametrize("spec", FILTERED)
def test_bad_samples_poison_nothing_however_the_run_is_split(spec):
    random = np.random.default_rng(5)
    signals = random.uniform(1, 2, (900, 2))
    signals[50:850:80, 1] = np.nan, np.inf, -np.inf, 3e38, 1e150, 1e70, 0, 1e-30, 1e62, -1e300
    columns = dict(zip("yu", signals.T, strict=True))
    c, reference = (kind(spec).run_signals(columns, keep=("state",)) for kind in (Estimator, Reference))
    assert c.state.tobytes() == reference.state.tobytes() and (c.status == reference.status).all()
    assert 8 <= np.count_nonzero(c.status & Status.REJECTED) <= 12

    whole, stage = FrontEnd(spec, spec.precision, True).rows(signals), FrontEnd(spec, spec.precision, True)
    assert abs(whole.phi[whole.status == 0]).max() < 1e4
    pieces = [stage.rows(piece).weighted() for piece in np.split(signals, np.sort(random.integers(0, 900, 200)))]
    np.testing.assert_array_equal(np.concatenate(pieces), whole.weighted())
    np.testing.assert_allclose(log_rows(spec, columns).weighted(), whole.weighted(), atol=1e-3)
