"""Nothing wraps, nothing is undefined, and the bits are the same everywhere."""

import io
import struct
import zlib

import numpy as np
import pytest
from elftools.elf.elffile import ELFFile
from fixed_specs import fixed_plain, hostile_batches, random_fixed_spec
from hil_rig import needs
from sanitized import assert_defined

from rlsgen import Estimator, Status
from rlsgen.calls import Scenario, calls_of
from rlsgen.codegen.render import render
from rlsgen.codegen.toolchain import build, system_compiler, zig
from rlsgen.fixed_point import factor_of
from rlsgen.hil import Connection
from rlsgen.hil.check import check_hil
from rlsgen.hil.cores import CORES
from rlsgen.parity import check_parity
from rlsgen.reference.fixed.arithmetic import logarithm, product
from rlsgen.reference.fixed.rotation import angle
from rlsgen.scenarios import built_in
from rlsgen.spec.fixed.saved_format import fixed_block

WARNINGS = ["-Wall", "-Wextra", "-Wpedantic", "-Wconversion", "-Wshadow", "-Wvla", "-Werror"]


def seeds(quick, slow):
    return [*range(quick), *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(quick, slow))]


@pytest.mark.parametrize("seed", seeds(8, 40))
def test_the_c_has_the_bits_of_unbounded_integers(seed):
    """The reference cannot wrap, and it asserts the interval of every value of the front end."""
    spec = random_fixed_spec(seed)
    shortened = [Scenario(each.name, tuple(batch[:300] for batch in each.batches)) for each in built_in(spec)]
    verdict = check_parity(spec, [*shortened, Scenario("hostile", hostile_batches(spec, seed, 600))])
    assert verdict.passed, (verdict.problems, spec.as_toml())


@pytest.mark.parametrize("seed", seeds(3, 20))
def test_no_input_is_undefined(seed):
    spec = random_fixed_spec(seed)
    batches = [batch for scenario in built_in(spec) for batch in scenario.batches]
    assert_defined(spec, [*batches, *hostile_batches(spec, seed, 30_000)])


@pytest.mark.parametrize("n", [1, 3, pytest.param(16, marks=pytest.mark.slow)])
def test_the_factor_keeps_its_bound_at_full_scale_and_without_forgetting(n):
    spec, random = fixed_plain(n, 1, control={"save": True}), np.random.default_rng(n)
    estimator, steps = Estimator(spec), np.array([*spec.formats.regressor_steps, spec.formats.output_step])
    for _ in range(50):
        rows = steps * 2**30 * np.repeat(random.choice([-1, 1], (4, n + 1)), 25_000, axis=0)
        estimator.run(rows[:, :-1], rows[:, -1], keep="last")
        state = estimator.state
        in_counts = factor_of(spec, np.array([state]))[0] / steps * state["gain"] / 2.0 ** (30 + state["shift"])
        assert np.square(in_counts).sum(axis=0).max() < 1.05 * 2.0**30 * state["energy"]
    assert state["shift"] == spec.fixed_constants.last_shift
    assert estimator.restore(estimator.save()) == 0


def test_a_block_with_a_right_checksum_and_any_words_is_refused_or_safe():
    spec, random = fixed_plain(3, 0.9, control={"save": True}), np.random.default_rng(0)
    _, updates = hostile_batches(spec, 0, 200)
    trained = Estimator(spec)
    trained.replay(updates)
    words, batches, accepted = np.frombuffer(trained.save(), "<u4"), [], 0
    for place in range(len(fixed_block(spec).head), len(words) - 1):
        for value in (0, 1, 11, 2**16, 2**27, 2**28, 2**30 - 1, 2**31 - 1, 2**31, 2**32 - 2**28, 2**32 - 1):
            data = np.where(np.arange(len(words) - 1) == place, value, words[:-1]).astype("<u4").tobytes()
            block = data + struct.pack("<I", zlib.crc32(data))
            accepted += trained.restore(block) != Status.REJECTED
            start = random.integers(190)
            batches += [calls_of(spec, "restore", block=[np.frombuffer(block, np.uint8)]), updates[start : start + 10]]
    assert 0.2 < accepted / (len(batches) / 2) < 0.8
    assert check_parity(spec, [Scenario("blocks", tuple(batches))]).passed
    assert_defined(spec, batches)


def test_a_rotation_keeps_its_stated_accuracy_and_its_words():
    random = np.random.default_rng(0)
    edges = [(1, 0), (1, 1), (1, 2**30), (2**29, 0), (2**29, 2**30), (2**28, 2**29), (2**28 - 1, 2**29 - 1)]
    pairs = np.rint(2 ** random.uniform(0, [29, 30], (5000, 2))).astype(int).tolist()
    pairs += random.integers(1, [2**29, 2**30], (20_000, 2)).tolist()
    for pivot, size in (*edges, *pairs):
        tangent, sine, reciprocal = angle(pivot, size)
        x = size / 2
        assert tangent / 2**15 == pytest.approx(x / (pivot + np.hypot(pivot, x)), rel=2**-11, abs=2**-15)
        assert sine / 2**30 == pytest.approx(x / (pivot + tangent / 2**15 * x), rel=3e-7, abs=2**-26)
        assert abs(reciprocal.error) < 2**15.5


def test_a_product_is_within_a_count_and_a_logarithm_within_six_percent():
    for a, b in np.random.default_rng(0).integers(-(2**30), 2**30, (5000, 2), endpoint=True).tolist():
        assert abs(product(a, b) * 2**30 - a * b) <= 2**30
        assert 0.935 < 2 ** (logarithm(abs(a)) / 256) / (abs(a) | 1) <= 1


@needs("arm-none-eabi-gcc")
@pytest.mark.parametrize("seed", seeds(3, 16))
@pytest.mark.parametrize("compiler", ["clang", "gcc"])
def test_no_warnings_and_no_arithmetic_from_a_library(seed, compiler):
    core, files = CORES["cortex-m0plus"], render(random_fixed_spec(seed)).files
    tool, flags = (zig(), core.zig_flags) if compiler == "clang" else (system_compiler(core.gcc), core.gcc_flags)
    for language in (["-x", "c++"], ["-std=c99"]):
        built = build(tool, [*flags.split(), "-O2", *language, *WARNINGS, "-c", "est.c"], files, "est.o")
    symbols = ELFFile(io.BytesIO(built.read_bytes())).get_section_by_name(".symtab").iter_symbols()
    needed = [symbol.name for symbol in symbols if symbol.name and symbol["st_shndx"] == "SHN_UNDEF"]
    assert [
        name for name in needed if not any(word in name for word in ("memset", "memclr", "memmove", "unwind"))
    ] == []


@pytest.mark.parametrize(
    "target", [name if name == "cortex-m0plus" else pytest.param(name, marks=pytest.mark.slow) for name in CORES]
)
def test_every_target_has_the_same_bits_and_a_tight_bound_where_it_has_timings(target):
    spec = random_fixed_spec(list(CORES).index(target) + 101)
    verdict = check_hil(spec, [Scenario("hostile", hostile_batches(spec, 0, 300))], Connection(target))
    assert verdict.passed, verdict.problems
    if CORES[target].cycle_table:
        assert verdict.facts["static_bound"] < 1.25 * verdict.facts["built_in"]["timing"]["max"]


def test_size_and_speed_give_the_same_bits():
    fast = fixed_plain(5)
    _, calls = hostile_batches(fast, 0, 5000)
    traces = [Estimator(spec).replay(calls, keep=["state"]) for spec in (fast, fast.replace(optimize="size"))]
    assert traces[0].state.tobytes() == traces[1].state.tobytes()
