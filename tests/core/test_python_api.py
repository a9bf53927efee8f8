import tracemalloc

import numpy as np
import pytest
from fixed_specs import fixed_plain
from specs import plain, rich

import rlsgen
from rlsgen import BadInput, Estimator, Reference, Status

SPEC = plain(4, forgetting=0.98)
PHI, Y = rich(50, [1, 2, 3, 4])
both_runners = pytest.mark.parametrize("runner", [Estimator, Reference])


@both_runners
def test_every_way_of_feeding_gives_the_same_bits(runner):
    by_update, by_list, by_step = (runner(SPEC) for _ in range(3))
    for phi, y in zip(np.asfortranarray(PHI), Y, strict=True):
        by_update.update(phi, y)
        by_list.update(phi.astype("f4").tolist(), np.float32(y))
        by_step.step(y=y, **{f"x{i}": value for i, value in enumerate(phi)})
    expected = runner(SPEC).run(PHI, Y).theta[-1]
    assert all((fed.theta == expected).all() for fed in (by_update, by_list, by_step))


@both_runners
@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda runner: runner.update([1, 2, 3], 1), "shape"),
        (lambda runner: runner.update([1, 2, 3, 4, 5], 1), "shape"),
        (lambda runner: runner.update([1, 2, 3, "4"], 1), "real numbers"),
        (lambda runner: runner.update([1, 2, 3, None], 1), "real numbers"),
        (lambda runner: runner.update(np.ones(4) * 1j, 1), "real numbers"),
        (lambda runner: runner.update([1, 2, 3, 4], 10**400), "real numbers"),
        (lambda runner: runner.update([1, 2, 3, 4], None), "real numbers"),
        (lambda runner: runner.update([1, 2, 3, 4], 1, 1), "takes phi, y"),
        (lambda runner: runner.run(PHI, Y[1:]), "shape"),
        (lambda runner: runner.run(PHI.T, Y), "shape"),
        (lambda runner: runner.run(PHI, Y, weight=Y), "takes phi, y"),
        (lambda runner: runner.run(PHI, Y, keep="theta"), "keep"),
        (lambda runner: runner.step(y=1), "'x0' is missing"),
    ],
)
def test_wrong_arguments_are_named_and_change_nothing(runner, call, cause):
    estimator = runner(SPEC)
    with pytest.raises(BadInput, match=cause):
        call(estimator)
    assert estimator.state == runner(SPEC).state


@pytest.mark.parametrize("rows", [0.5, np.nan, -1, 2**32 + 1])
def test_a_count_is_never_cast(rows):
    spec = rlsgen.Spec(name="est", model={"state_space": {"states": ["x"]}}, estimator={"smoothness": 100})
    with pytest.raises(BadInput, match="whole numbers"):
        Estimator(spec).update([1], 1, rows)


def test_a_masked_value_is_missing():
    phi = np.ma.masked_array(PHI, np.arange(PHI.size).reshape(PHI.shape) == 4)
    assert np.flatnonzero(Estimator(SPEC).run(phi, Y).status).tolist() == [1]
    assert Estimator(SPEC).update(phi[1], 1) == Status.REJECTED


@both_runners
def test_a_path_stands_for_its_spec(runner, tmp_path):
    (tmp_path / "est.toml").write_text(SPEC.as_toml())
    assert runner(tmp_path / "est.toml").spec == SPEC
    assert [path.name for path in rlsgen.generate(str(tmp_path / "est.toml"), tmp_path / "out")] == ["est.h", "est.c"]


def test_an_operation_that_the_spec_lacks_says_where_to_ask_for_it():
    with pytest.raises(AttributeError, match=r"\[control\]"):
        Estimator(SPEC).freeze()


def test_keeping_only_the_last_estimate_takes_bounded_memory():
    phi, y = rich(1_000_000, [1, 2, 3, 4])
    y[5], estimator = np.nan, Estimator(SPEC)
    tracemalloc.start()
    trace = estimator.run(phi, y, keep="last")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1_000_000
    assert trace.status.tolist() == [Status.REJECTED]
    assert (trace.theta[-1] == Estimator(SPEC).run(phi, y).theta[-1]).all()


@pytest.mark.parametrize("package", [rlsgen, rlsgen.analysis, rlsgen.hil])
def test_every_exported_name_exists(package):
    assert all(getattr(package, name) for name in package.__all__)


@pytest.mark.parametrize("spec", [plain(2, forgetting=0.9), fixed_plain(2, 0.9)], ids=lambda spec: spec.precision)
def test_one_sample_at_a_time_has_the_bits_of_a_whole_run(spec):
    phi, y = rich(60, [1, -2])
    phi[7, 0], phi[9, 1], y[11] = np.nan, 1e300, -np.inf
    whole, stepped, updated = Estimator(spec), Estimator(spec), Estimator(spec)
    expected = whole.run_signals({"x0": phi[:, 0], "x1": phi[:, 1], "y": y}).status.tolist()
    assert [stepped.step(x0=x0, x1=x1, y=each) for (x0, x1), each in zip(phi, y, strict=True)] == expected
    assert stepped.state == whole.state
    whole.init()
    assert [updated.update(*sample) for sample in zip(phi, y, strict=True)] == whole.run(phi, y).status.tolist()
    assert updated.state == whole.state
