"""A check in stretches shows what one unbroken check would, on any number of workers."""

import tracemalloc
from pathlib import Path

import joblib
import numpy as np
import pytest
from specs import plain, random_spec

from rlsgen import BadInput, Estimator, parity, stretches
from rlsgen.calls import Scenario, calls_of
from rlsgen.guarded import GuardedEstimator
from rlsgen.hil import check_hil, comparison
from rlsgen.parity import check_parity
from rlsgen.scenarios import built_in
from rlsgen.workflows.inputs import load
from rlsgen.workflows.verify import verify
from rlsgen.workflows.workers import on_cluster

SPEC, STRETCH = plain(3, forgetting=0.98), 50
EXAMPLES = Path(__file__).parents[2] / "examples"


def log(rows=4 * STRETCH):
    generator = np.random.default_rng(0)
    phi = generator.normal(size=(rows, 3))
    return [Scenario("log", (calls_of(SPEC, "update", phi=phi, y=phi.sum(1) + 0.1 * generator.normal(size=rows)),))]


@pytest.fixture
def shared_out(monkeypatch):
    monkeypatch.setattr(stretches, "WORTHWHILE_SECONDS", 0)
    monkeypatch.setattr(parity, "STRETCH_CALLS", STRETCH)
    monkeypatch.setattr(comparison, "STRETCH_BYTES", 2 * STRETCH * 3 * 4)


@pytest.fixture
def threads(shared_out):
    with joblib.parallel_config(backend="threading"):
        yield


def faulty(base, sample, is_recorded=True):
    """After this sample it changes P, either within the call or before the next."""

    class Faulty(base):
        done = 0

        def replay(self, calls, keep=("theta",)):
            trace = super().replay(calls, keep)
            self.done += len(calls) * (calls.operation == "update")
            if self.done == sample:
                self._state["p"] *= 1.001
                if is_recorded and "state" in keep:
                    trace.state[-1] = self._state[0]
            return trace

    return Faulty


@pytest.mark.parametrize("jobs", [1, 2])
@pytest.mark.parametrize(("is_recorded", "found_at"), [(True, 2 * STRETCH), (False, 2 * STRETCH + 1)])
def test_a_fault_at_a_boundary_is_found_at_its_sample(threads, monkeypatch, jobs, is_recorded, found_at):
    monkeypatch.setattr(parity, "GuardedEstimator", faulty(GuardedEstimator, 2 * STRETCH, is_recorded))
    verdict = check_parity(SPEC, log(), jobs=jobs)
    assert verdict.failed
    assert (verdict.facts["samples"], verdict.facts["first_mismatch"]["sample"]) == (4 * STRETCH, found_at)


def test_a_state_that_the_target_does_not_reach_at_a_boundary_is_found(threads):
    verdict = check_hil(SPEC, log(), reference=faulty(Estimator, 2 * STRETCH), jobs=2)
    first = verdict.facts["first_mismatch"]
    assert (verdict.failed, first["sample"], first["field"]) == (True, 2 * STRETCH, "p[0]")


def test_emulators_that_share_a_log_measure_what_one_does(threads):
    shared, alone = (check_hil(SPEC, log(), reference=Estimator, jobs=jobs) for jobs in (2, 1))
    assert shared.passed
    assert shared.as_json() == alone.as_json()


@pytest.mark.parametrize("seed", [*range(3), *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(3, 24))])
def test_the_reference_keeps_nothing_outside_the_state(monkeypatch, seed):
    monkeypatch.setattr(parity, "STRETCH_CALLS", 7)
    spec = random_spec(seed)
    scenarios = [Scenario(each.name, tuple(batch[:100] for batch in each.batches)) for each in built_in(spec)]
    assert check_parity(spec, scenarios).passed


def test_a_short_log_starts_no_worker(monkeypatch):
    monkeypatch.delattr(joblib, "Parallel")
    assert check_parity(SPEC, log(), jobs=2).passed


def test_the_record_is_never_held_whole(threads, monkeypatch):
    monkeypatch.setattr(parity, "Reference", Estimator)
    monkeypatch.setattr(parity, "STRETCH_CALLS", 1000)
    scenarios, state_bytes = log(200_000), Estimator(SPEC).state.nbytes
    tracemalloc.start()
    verdict = check_parity(SPEC, scenarios, jobs=2)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert verdict.passed
    assert peak < 200_000 * state_bytes / 4


def test_no_workers_is_refused():
    with pytest.raises(BadInput, match="jobs must be"):
        check_parity(SPEC, log(), jobs=0)


@pytest.mark.slow
def test_other_processes_and_a_cluster_give_the_same_verdicts(shared_out):
    inputs = load(EXAMPLES / "buck.toml", EXAMPLES / "buck.csv")
    alone = [verdict.as_json() for verdict in verify(inputs, jobs=1)]
    assert [verdict.as_json() for verdict in verify(inputs, jobs=2)] == alone
    distributed = pytest.importorskip("distributed")
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with distributed.LocalCluster(**options) as cluster, on_cluster(cluster.scheduler_address):
        assert [verdict.as_json() for verdict in verify(inputs)] == alone
        assert cluster.scheduler.n_tasks >= 4
