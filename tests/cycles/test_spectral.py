import numpy as np
import pytest

from benchmarks.speed.programs import spec_of
from benchmarks.speed.samples import samples_of
from rlsgen import Estimator, Reference, Status


@pytest.mark.parametrize(
    ("n", "limit", "kind"),
    [(3, {"condition_max": 1.5}, "rich"), (5, {}, "near limit"), (9, {"p_min": 0.013}, "rich")],
)
def test_no_shortcut_lets_an_eigenvalue_past_a_limit(n, limit, kind):
    spec, samples = spec_of(n, guard={"bound": "spectral", **limit}), samples_of(n, kind)
    trace, expected = (each(spec).run(samples.phi, samples.y, keep=("covariance",)) for each in (Estimator, Reference))
    assert np.array_equal(trace.covariance, expected.covariance)
    values, limits = np.linalg.eigvalsh(trace.covariance.astype(float)), spec.bounds.spectral
    smallest, largest = values[:, 0], values[:, -1]
    used = np.max([largest / limits.p_max, limits.p_min / smallest, largest / smallest / limits.condition_max], axis=0)
    assert used.max() <= 1 + 1e-5
    assert used[(trace.status & Status.BOUNDED) == 0].max() > 0.98


def hard_rows(kind, n, count=300):
    normal = np.random.default_rng(n).normal
    if kind == "stall":
        return np.vstack([normal(size=(50, n)), np.tile(normal(size=n), (count, 1))])
    if kind == "plane":
        return 10 * normal(size=(count, 2)) @ normal(size=(2, n))
    spikes = np.where(normal(size=(count, 1)) > 1.6, 1e7, 1e-4)
    sizes = {"graded": np.logspace(4, -5, n), "spikes": spikes, "silence": 0}
    return normal(size=(count, n)) * sizes[kind]


def eigenvalues(n, precision, phi, **limits):
    """After each sample, descending. They come from the factor: the entries of P would blur the small ones."""
    spec = spec_of(n, precision=precision, estimator={"forgetting": 0.8}, guard={"bound": "spectral", **limits})
    trace = Estimator(spec).run(phi.astype("f4"), np.zeros(len(phi)), keep=("state",))
    assert (trace.status & Status.BOUNDED).any()
    assert not (trace.status & Status.REPAIRED).any()
    factor, (columns, rows) = np.zeros((len(phi), n, n)), np.tril_indices(n)
    factor[:, rows, columns] = trace.state["p"]
    root = (np.triu(factor, 1) + np.eye(n)) * np.sqrt(factor.diagonal(0, 1, 2))[:, None]
    return np.linalg.svd(root, compute_uv=False) ** 2


@pytest.mark.parametrize("n", [3, 6])
@pytest.mark.parametrize("kind", ["stall", "plane", "graded", "spikes", "silence"])
def test_clipping_meets_the_limits_in_float32(kind, n):
    values = eigenvalues(n, "float32", hard_rows(kind, n))
    assert values.max() <= 1e6
    assert (values[:, -1] >= (1 - 2e-5) * np.maximum(values[:, 0] / 1e7, 1e-8)).all()


@pytest.mark.parametrize("n", [3, 6])
@pytest.mark.parametrize("kind", ["stall", "plane", "graded"])
@pytest.mark.parametrize(("condition_max", "size"), [(1e7, 0.1), (1e13, 1)])
def test_clipping_keeps_the_small_eigenvalues_accurate_in_float32(kind, n, condition_max, size):
    phi = size * hard_rows(kind, n)
    single, double = (eigenvalues(n, each, phi, condition_max=condition_max)[150:] for each in ("float32", "float64"))
    assert (double[:, 0] > 1e3 * double[:, -1]).all()
    np.testing.assert_allclose(single, double, rtol=2e-4)


@pytest.mark.slow
def test_a_size_whose_root_is_transposed_has_the_bits_of_the_reference():
    limits, phi = {"bound": "spectral", "condition_max": 100}, hard_rows("plane", 33, count=4)
    spec = spec_of(33, guard=limits, diagnostics={"eigenvalues": True})
    compiled, reference = Estimator(spec), Reference(spec)
    assert all((each.run(phi, phi[:, 0]).status & Status.BOUNDED).all() for each in (compiled, reference))
    assert compiled.state.tobytes() == reference.state.tobytes()
    assert np.array_equal(compiled.spectrum(), reference.spectrum())
