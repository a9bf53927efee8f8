import shutil
from dataclasses import dataclass

import numpy as np
import pytest

from benchmarks.speed.measure import WrongAnswer, run, timing
from benchmarks.speed.programs import Generated, Peer, spec_of
from benchmarks.speed.samples import P_MAX, SETTLING, samples_of
from rlsgen import Estimator, Status

needs_gcc = pytest.mark.skipif(not shutil.which("arm-none-eabi-gcc"), reason="needs arm-none-eabi-gcc")


def test_the_worst_case_is_a_proven_path_that_covers_the_hold():
    program = Generated(spec_of(3), "clang")
    seen, found = run(program, "stall"), timing(program)
    assert seen.cycles[seen.status & Status.HOLDING != 0].mean() > seen.typical
    assert found.is_proven
    assert seen.cycles.max() <= found.worst <= 2 * seen.cycles.max()
    if found.worst > 1.2 * seen.cycles.max():
        pytest.xfail("the hold's longest path joins floating-point branches that exclude one another")


def test_samples_near_a_limit_defeat_the_trace_test_without_clipping():
    samples = samples_of(4, "near limit")
    trace = Estimator(spec_of(4, guard={"bound": "spectral"})).run(samples.phi, samples.y, keep=("covariance",))
    unclipped = trace.covariance[SETTLING:][(trace.status[SETTLING:] & Status.BOUNDED) == 0]
    assert len(unclipped) > 50
    assert (np.trace(unclipped, axis1=1, axis2=2) > P_MAX).all()


@needs_gcc
@pytest.mark.parametrize("file", ["textbook.c", "tuned_standard.c", "tuned_ud.c"])
def test_a_peer_computes_what_rlsgen_does(file):
    samples, estimator = samples_of(3, "rich"), Estimator(spec_of(3))
    estimator.run(samples.phi, samples.y)
    theta = np.frombuffer(run(Peer(file, 3, "-O2")).state[:12], "<f4")
    np.testing.assert_allclose(theta, estimator.theta, atol=1e-5)


def test_a_program_that_does_not_estimate_is_not_timed():
    @dataclass(frozen=True)
    class Idle(Generated):
        function = "est_gap"

    with pytest.raises(WrongAnswer):
        run(Idle(spec_of(3), "clang"))


@pytest.mark.slow
@pytest.mark.parametrize("compiler", ["clang", pytest.param("gcc", marks=needs_gcc)])
def test_a_triangle_beyond_one_offset_keeps_its_bits_and_needs_little_stack(compiler):
    """Only Arm builds address P from its inside."""
    spec, samples = spec_of(24), samples_of(24, "rich")
    seen = run(Generated(spec, compiler))
    theta = Estimator(spec.replace(optimize="size")).run(samples.phi, samples.y).theta[-1]
    assert seen.state.startswith(theta.astype("<f4").tobytes())
    assert seen.stack <= 64 + 16 * 24
