"""What keeps a new part to a few files: the schedule, the hooks, the descriptors and the front end as a stage."""

import re
from dataclasses import replace
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest
from specs import plain, random_spec

from rlsgen import Estimator, Spec, estimator
from rlsgen.codegen.render import environment, render
from rlsgen.codegen.schedule import Schedule
from rlsgen.reference.front_end import FrontEnd
from rlsgen.scenarios import informative
from rlsgen.spec.parts import PARTS, Part

TEMPLATES = Path(__file__).parents[2] / "templates"
SWITCHES = ("copies_vectors", "copies_columns", "keeps_row", "anchors", "specialises_axes", "reloads")


def one_change(schedule):
    yield from (replace(schedule, **{name: not getattr(schedule, name)}) for name in SWITCHES)
    yield from (replace(schedule, loads_in_a_row=0), replace(schedule, axes_per_pass=1))
    # As beyond 32 parameters, where an index can be a sum.
    yield replace(schedule, unrolled=frozenset({"kernel"}), indices_per_pass=2)
    for work in ("kernel", "vector", "square", "light cube", "cube"):
        yield replace(schedule, unrolled=schedule.unrolled ^ {work})


@pytest.mark.parametrize(
    "spec",
    [
        plain(3, forgetting=0.98, ridge=0.1),
        plain(3, form="standard", forgetting=0.98, guard={"bound": "spectral"}),
        plain(6, drift=1e-4),
        pytest.param(plain(5, forgetting=0.9, guard={"bound": "spectral", "condition_max": 2}), marks=pytest.mark.slow),
        *(pytest.param(random_spec(seed), marks=pytest.mark.slow) for seed in range(8)),
    ],
)
def test_any_schedule_compiles_and_gives_the_same_bits(spec, monkeypatch):
    [calls] = informative(spec)[1].batches
    expected = Estimator(spec).replay(calls, keep=("state",)).state.tobytes()
    monkeypatch.setattr(estimator, "_load", estimator._load.__wrapped__)
    for schedule in one_change(Schedule.of(spec)):
        monkeypatch.setattr(estimator, "render", lambda spec, schedule=schedule: render(spec, schedule))
        assert Estimator(spec).replay(calls, keep=("state",)).state.tobytes() == expected, schedule


def test_only_the_loop_macros_read_the_schedule():
    readers = [path.name for path in TEMPLATES.rglob("*.j2") if "schedule." in path.read_text("utf-8")]
    assert readers == ["loops.j2"]


@pytest.mark.parametrize("seed", range(12))
def test_every_field_has_a_comment_and_only_the_self_test_and_the_queue_have_volatile(seed):
    spec = random_spec(seed).replace(diagnostics={"self_test": False})
    code = render(spec)
    members = re.findall(r"typedef struct \{\n([^}]*)\} est_t;", code.header)[0].splitlines()
    assert all(re.search(r"; /\* .{6,} \*/$", member) for member in members)
    assert bool(re.search(r"\bvolatile\b", code.source)) == bool(spec.control.queue)


@pytest.mark.parametrize("part", [part for part in PARTS if part.path], ids=lambda part: part.__name__)
def test_a_template_and_its_reference_have_the_same_hooks(part):
    source = environment().loader.get_source(environment(), f"{part.path}.j2")[0]
    in_template = set(re.findall(r"\{% (?:macro|set) (on_\w+)", source))
    twin = getattr(import_module(f"rlsgen.reference.{part.path}".replace("/", ".")), part.__name__)
    assert in_template == {name for name in dir(twin) if name.startswith("on_")}


def test_a_part_must_state_its_oracle():
    class Unjudged(Part):
        keys = ("guard.dead_zone",)

    with pytest.raises(TypeError, match="oracle"):
        Unjudged(plain(1))


@pytest.mark.parametrize("check_inputs", [True, False])
def test_the_front_end_gives_the_same_rows_however_the_samples_are_split(check_inputs):
    spec = Spec(name="est", model={"output": "y", "regressors": ["u[-3] * y[-1]", "u"], "weight": "abs(u[-1])"})
    random = np.random.default_rng(0)
    signals = np.where(random.random((300, 2)) < 0.03, np.nan, random.normal(size=(300, 2)))
    whole = FrontEnd(spec, "float32", check_inputs).rows(signals)
    stage = FrontEnd(spec, "float32", check_inputs)
    pieces = [stage.rows(piece) for piece in np.split(signals, np.sort(random.integers(0, 300, 60)))]
    np.testing.assert_array_equal(np.concatenate([piece.weighted() for piece in pieces]), whole.weighted())
    np.testing.assert_array_equal(np.concatenate([piece.status for piece in pieces]), whole.status)
    assert 100 < np.isfinite(whole.weighted()).all(axis=(1, 2)).sum() < 290
