"""What fixed32 refuses, and what its header states."""

import pytest
from fixed_specs import fixed, fixed_plain

from rlsgen import BadInput, Estimator, Spec, Status
from rlsgen.codegen.render import render
from rlsgen.codegen.toolchain import build, zig

SPEC = fixed_plain(2, sample_time=0.01)


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"estimator": {"form": "sqrt"}}, "estimator.form: is not available in fixed32"),
        ({"estimator": {"p0": 10}}, "without a prior"),
        ({"estimator": {"window": 50, "forgetting": None}}, "estimator.window"),
        ({"estimator": {"forgetting": 0.999999}}, "longest memory in fixed32"),
        ({"estimator": {"forgetting": 0.3}}, "at least 0.5"),
        ({"estimator": {"theta0": 9}}, "outside the range of p1"),
        ({"guard": {"theta_min": 0}}, "use ranges.parameters"),
        ({"control": {"freeze": True}}, "control.freeze"),
        ({"derived": {"ratio": "p1 / p2"}}, "need floating point"),
        ({"diagnostics": {"variances": True}}, "diagnostics.variances"),
        ({"model": {"weight": "abs(x0)"}}, "model.weight"),
        ({"model": {"output": ["y", "z"]}}, "one output"),
        ({"model": {"regressors": ["sin(x0)", "x1"]}}, "sin"),
        ({"model": {"regressors": ["lowpass(x0, 5)", "x1"]}}, "lowpass"),
        ({"model": {"regressors": ["1 / x0", "x1"]}}, "divisor"),
        ({"model": {"regressors": ["x0", "0 * x1"]}}, "the term of p2 is always 0"),
        ({"model": {"regressors": ["(x0**32)**32", "x1"]}}, "too large or too small"),
        ({"model": {"regressors": ["x0", "X0"]}}, "letter case"),
        ({"model": {"prefilter": {"lowpass": 1e-5}}}, "time constant"),
        ({"model": {"regressors": ["x0", "w"]}}, "ranges.signals.x1"),
        ({"ranges": {"parameters": {"p1": [-1, 1]}}}, "needs the range of p2"),
        ({"ranges": {"parameters": {"p1": [1, 1], "p2": [0, 1]}}}, "is not below"),
        ({"ranges": {"parameters": {"p1": [-1e6, 1e6], "p2": [-1e6, 1e6]}}}, "times the output's range"),
        ({"ranges": {"parameters": {"p1": [0, 1e-6], "p2": [0, 1]}}}, "too coarse"),
        ({"ranges": {"regressors": {"p3": [0, 1]}}}, "no such name"),
        ({"ranges": {"regressors": {"p1": [20, 30]}}}, "holds no value"),
        ({"ranges": {"signals": {"x0": [0, 1], "x1": [0, 1], "y": {"range": [0, 1], "step": 1e-12}}}}, "does not suit"),
        ({"ranges": {"signals": {"x0": [0, 1], "x1": [0, 1], "y": 3}}}, "ranges.signals.y"),
        ({"ranges": {"parameters": {"p1": [1], "p2": [0, 1]}}}, "ranges.parameters.p1"),
    ],
)
def test_anything_else_is_refused_with_the_reason(changes, words):
    with pytest.raises(BadInput, match=words):
        SPEC.replace(**changes)


@pytest.mark.parametrize("square", ["x0 * x0", "x0**2"])
def test_a_square_is_never_negative_however_it_is_written(square):
    estimator = Estimator(SPEC.replace(model={"regressors": [f"1 / (1 + {square})", "x1"]}))
    assert not estimator.step(x0=-16, x1=1, y=1) & Status.REJECTED


def test_the_ranges_stay_in_a_spec_of_another_precision_and_in_its_text():
    assert Spec.parse(SPEC.as_toml()) == SPEC
    assert SPEC.replace(precision="float32").replace(precision="fixed32") == SPEC


def test_the_header_states_each_format_and_its_macros_convert_constants():
    signals = {"x": {"range": [0, 3.3], "step": 3.3 / 4096}, "y": [-2, 2]}
    spec = fixed({"output": "y", "regressors": ["x"], "parameters": ["gain"]}, signals, 3, control={"save": True})
    facts = (
        "EST_TO_FIXED(1.65, EST_SIGNAL_X_STEP) == 2048 && EST_SIGNAL_X_MAX == 4096",
        "EST_TO_FIXED(-2.0, EST_SIGNAL_Y_STEP) == EST_SIGNAL_Y_MIN",
        "EST_TO_FIXED(1e9, EST_SIGNAL_Y_STEP) == EST_INVALID",
        "EST_TO_REAL(1L << EST_THETA_GAIN_BITS, EST_THETA_GAIN_STEP) == 1",
        f"EST_SAVED_BYTES == {len(Estimator(spec).save())}",
        f"EST_THETA_GAIN_STEP == {spec.formats.parameter_steps[0]!r}",
    )
    text = '#include "est.h"\n' + "".join(f'static_assert({fact}, "");\n' for fact in facts)
    assert build(zig(), ["-c", "facts.cpp"], {**render(spec).files, "facts.cpp": text}, "facts.o").exists()


def test_a_block_opens_after_retuning_but_not_in_other_formats():
    spec = SPEC.replace(control={"save": True})
    estimator = Estimator(spec)
    for x0, x1 in ((1, 0), (0.5, 2), (-1, 1)):
        estimator.step(x0=x0, x1=x1, y=x0 - x1)
    retuned = Estimator(spec.replace(estimator={"forgetting": 1}))
    assert retuned.restore(estimator.save()) == 0
    assert retuned.theta == pytest.approx([1, -1], abs=1e-5)
    assert Estimator(fixed_plain(2, signals=64, control={"save": True})).restore(estimator.save()) == Status.REJECTED
