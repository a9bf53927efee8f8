"""Rests on noisy sensors: the hold passes, a broken hold fails, and so does an estimator that cannot hold."""

import re

import numpy as np
import pytest
from regressions import judge, plain, response, rich

from rlsgen import Estimator, estimator
from rlsgen.codegen import render
from rlsgen.verdict import Outcome

TRACKING = plain(estimator={"forgetting": 0.98})
TRUE = np.vstack([rich(1000), np.zeros((4000, 3)), rich(2000, 2)])
SENSED = TRUE + 0.01 * rich(len(TRUE), 1)


def codes(verdict):
    return [problem.code for problem in verdict.problems]


def cruising(seed):
    """V = R i + Ke w, with R = 0.7 and Ke = 0.05. After 3,000 rows, one operating point is held."""
    random = np.random.default_rng(seed)
    swing = random.choice([-1.0, 1.0], (600, 2)).repeat(20, axis=0) * (np.arange(12_000) < 3000)[:, None]
    true = [2, 200] + swing * [1, 80]
    return true + random.normal(size=true.shape) * [0.05, 0.5], random.normal(true @ [0.7, 0.05], 0.02)


@pytest.mark.parametrize("noise", [1e-4, 0.01])
@pytest.mark.parametrize("jump_at", [None, 3000])
def test_the_hold_passes_and_is_reported(noise, jump_at):
    verdict = judge(TRACKING, SENSED, response(TRUE, noise, jump_at))
    assert verdict.passed, verdict.problems
    assert 3500 < verdict.facts["held_samples"] < 4200
    assert 0.3 < verdict.facts["hold_error"] < 1.5
    assert "held" in verdict.summary


def test_python_says_what_is_held():
    true = np.vstack([rich(1000), rich(1000, 2) * [1, 0, 1]])
    x, runner = true + 0.01 * rich(2000, 1), Estimator(TRACKING)
    holding = runner.run(x, response(true)).holding
    assert not holding[:1000].any() and holding[1300:].all()
    assert runner.held.tolist() == [False, True, False]
    assert Estimator(TRACKING.replace(guard={"bound": "none"})).held.tolist() == [False] * 3


@pytest.mark.parametrize(
    ("pattern", "fault", "code"),
    [
        (r"(status \|= \w+_HOLDING;)", r"\1 s->theta[1] *= 1.0000002f;", "held-value-moved"),
        (r"(const uint32_t was = [^;]*;)", r"\1 if (was != 0u) { return; }", "wrong-value-held"),
        (r"(\] \+= column\[[^;]*\]) \* step;", r"\1 * (0.9f * step);", "rounding-error"),
    ],
    ids=["moves a held value", "never lets go", "misfits the free parameters"],
)
def test_a_fault_in_the_hold_fails(monkeypatch, pattern, fault, code):
    spec = TRACKING.replace(name=code.replace("-", "_"))
    sound = render.render(spec)
    source, changes = re.subn(pattern, fault, sound.source)
    assert changes
    monkeypatch.setattr(estimator, "render", lambda _: render.Code(sound.name, sound.header, source))
    true = np.vstack([rich(1000), rich(4000, 3) * [1, 0, 0], rich(2000, 2)])
    y = response(true) + true[:, 1] * (np.arange(len(true)) > 3000)
    assert code in codes(judge(spec, true + 0.01 * rich(len(true), 1), y))


@pytest.mark.parametrize(
    "tables",
    [
        {"estimator": {"form": "standard"}},
        {"estimator": {"tracking": "directional"}},
        {"estimator": {"forgetting": None, "window": 50}},
        {"guard": {"bound": "none"}},
    ],
    ids=["standard", "directional", "window", "none"],
)
def test_an_estimator_that_cannot_hold_fails_where_a_rest_erases_it(tables):
    spec, y = TRACKING.replace(**tables), response(TRUE)
    [problem] = judge(spec, SENSED, y).problems
    assert problem.code == "drift" and "default estimator" in problem.fix
    assert not judge(spec.replace(guard={"excitation_min": 0.1}), SENSED, y).failed


@pytest.mark.parametrize("seed", range(3))
def test_a_small_term_at_an_operating_point(seed):
    spec = plain(2, estimator={"forgetting": 0.995})
    assert judge(spec, *cruising(seed)).passed
    assert "drift" in codes(judge(spec.replace(guard={"bound": "none"}), *cruising(seed)))


def test_a_parameter_that_is_zero_cannot_be_erased():
    true = np.vstack([np.vstack([rich(500, seed), rich(500, seed + 20) * [1, 1, 0]]) for seed in range(10)])
    y = response(true * [1, 1, 0])
    assert judge(TRACKING.replace(guard={"bound": "none"}), true + 0.01 * rich(len(true), 50), y).passed


def test_a_law_without_a_batch_equivalent_holds_but_never_passes():
    spec = TRACKING.replace(estimator={"tracking": "adaptive", "forgetting_min": 0.9, "noise": 0.02})
    assert judge(spec, SENSED, response(TRUE)).outcome is Outcome.NOT_APPLICABLE
