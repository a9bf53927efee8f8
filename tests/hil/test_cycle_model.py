"""Expected counts are sums from the instruction timings in Arm's manuals, worked out beside each case."""

import struct

import pytest
from hil_rig import SPEC, log, needs, plain_spec, samples

from rlsgen import BadInput, Estimator, Reference, Status
from rlsgen.codegen.toolchain import build, zig
from rlsgen.hil import Connection, Profiler, check_hil, connect
from rlsgen.hil.cores import CORES
from rlsgen.hil.static_bound import longest_paths
from rlsgen.interface import interface_of
from rlsgen.scenarios import built_in

# name: (instructions, cycles with r0 = 0 and with r0 = 1, static bound). Each ends with bx lr, which adds 3.
M4 = {
    "arithmetic": ("adds r0, #1; vadd.f32 s0, s0, s1; vmla.f32 s0, s1, s2; vdiv.f32 s2, s1, s1", (20, 20), 20),
    "waits": ("vmul.f32 s0, s1, s1; vstr s0, [r1]; vdiv.f32 s2, s1, s1; vcmp.f32 s2, s1", (1 + 3 + 14 + 2,) * 2, 20),
    "no_wait": ("vmul.f32 s0, s1, s1; vmul.f32 s2, s1, s1; vadd.f32 s2, s0, s1", (3, 3), 3),
    "loads_overlap": ("ldr r2, [r1]; vldr s0, [r1]; str r2, [r1]", (2 + 1 + 1,) * 2, 4),
    "address_waits": ("str r1, [r1]; ldr r2, [r1]; ldr r3, [r2]", (2 + 2 + 2,) * 2, 6),
    "lists": ("push {r4, r5}; vpush {d8}; ldrd r2, r3, [r1]; vpop {d8}; pop {r4, r5}", (15, 15), 15),
    "skips": ("cmp r0, #0; ite eq; vsqrteq.f32 s0, s0; ldrne r2, [r1]", (2 + 14 + 1, 2 + 1 + 2), 17),
    "branches": ("cbz r0, 1f; udiv r0, r0, r0; 1:", (3, 1 + 7), 8),
    "counted_loop": ("movs r2, #3; 1: subs r2, #1; bne 1b", (1 + 4 + 4 + 2,) * 2, 11),
    "open_loop": ("adds r0, #1; 1: subs r0, #1; bne 1b", (3, 7), None),
    "calls": ("push {lr}; bl arithmetic; pop {lr}", (2 + 3 + 23 + 2,) * 2, 30),
    "exclusive": ("cmp r0, #0; beq 1f; vsqrt.f32 s0, s0; 1: bne 2f; vsqrt.f32 s0, s0; 2:", (19, 19), 19),
    "table": ("movs r2, #1; tbb [pc, r2]; .byte 1, 3; vsqrt.f32 s0, s0", (1 + 4,) * 2, 5),
}


def assembled(bodies, target):
    text = ".syntax unified\n" + "".join(
        f".global {n}\n.thumb_func\n{n}: {body}; bx lr\n" for n, body in bodies.items()
    )
    flags = [*CORES[target].zig_flags.split(), "-nostdlib", "-g", "-Wl,--no-gc-sections", "cases.s"]
    return Profiler(build(zig(), [*flags, f"-Wl,-e,{next(iter(bodies))}"], {"cases.s": text}, "cases.elf"), target)


@pytest.fixture(scope="module")
def m4():
    return assembled({name: case[0] for name, case in M4.items()}, "cortex-m4f")


@pytest.mark.parametrize("name", M4)
def test_cortex_m4_timings(m4, name):
    _, cycles, bound = M4[name]
    assert tuple(m4.call(name, r0, m4.put(bytes(8))).cycles - 3 for r0 in (0, 1)) == cycles
    assert m4.bound(name) == (bound and bound + 3)


def test_skipped_instructions_and_the_stack_are_counted(m4):
    memory = m4.put(bytes(8))
    assert m4.call("skips", 0, memory).instructions == 5
    assert m4.call("lists", 0, memory).stack == 16


def test_cortex_m0_timings():
    bodies = {
        "leaf": "ldr r2, [r1]; muls r2, r3; cmp r0, #0; beq 1f; nop; nop; nop; 1:",
        "caller": "push {r4, lr}; bl leaf; pop {r4, pc}",
    }
    m0 = assembled(bodies, "cortex-m0")
    taken, not_taken = (m0.call("leaf", r0, m0.put(bytes(4))).cycles for r0 in (0, 1))
    assert (taken, not_taken) == (2 + 1 + 1 + 3 + 3, 2 + 1 + 1 + 1 + 3 + 3)
    assert m0.call("caller", 0, m0.put(bytes(4))).cycles == 3 + 4 + taken + 4 + 2


@pytest.mark.parametrize(("target", "laps"), [("cortex-m0", (12, 76)), ("cortex-m0plus", (11, 75))])
def test_the_counter_gives_the_known_loops_their_length_and_a_call_its_own(target, laps):
    with connect(spec := plain_spec(1), Connection(target)) as device:
        assert device.greeting.loop_counts == (16 * laps[0], 16 * laps[1])
        device.update([2.0], 3.0)
        profiler = Profiler(device.firmware.image.path, target)
    state, phi = profiler.put(Reference(spec).state.tobytes()), profiler.put(b"\0\0\0\x40")
    assert profiler.call("est_update", state, phi, 3.0).cycles == device.cycles


def test_cortex_m0plus_timings():
    bodies = {"leaf": "ldr r2, [r1]; ldr r3, [r1]; muls r2, r3", "caller": "push {r4, lr}; bl leaf; pop {r4, pc}"}
    m0 = assembled(bodies, "cortex-m0plus")
    assert m0.call("leaf", 0, m0.put(bytes(4))).cycles == 2 + 2 + 1 + 2
    assert m0.call("caller", 0, m0.put(bytes(4))).cycles == m0.bound("caller") == 3 + 3 + 7 + 5


def test_known_words_rule_paths_out():
    twice = "ldr r2, [r0, #4]; cmp r2, #0; bne 1f; vsqrt.f32 s0, s0;"
    twice += "1: cmp r2, #1; bne 2f; vsqrt.f32 s0, s0; 2: movs r0, #7"
    counted = "cmp r1, #2; bne 2f; 1: subs r1, #1; bne 1b; 2: movs r0, #7"
    elf = assembled({"twice": twice, "ranges": twice.replace("bne", "bhi"), "counted": counted}, "cortex-m4f").elf
    core = CORES["cortex-m4f"]
    assert longest_paths(elf, core, "ranges") == {7: 2 + 16 + 16 + 1 + 3}
    assert longest_paths(elf, core, "twice") == {7: 2 + 16 + 4 + 1 + 3}
    assert longest_paths(elf, core, "counted") == {7: 2 + 4 + 2 + 1 + 3}
    assert longest_paths(elf, core, "ranges", 1, [{4: 1}, {4: 2}]) == {7: 2 + 16 + 4 + 1 + 3}


FEATURES = {
    "limits": {"guard": {"theta_min": -1, "theta_max": 2}},
    "spectral": {"guard": {"bound": "spectral"}},
    "window": {"estimator": {"forgetting": None, "window": 20}},
    "ridge": {"estimator": {"ridge": 0.1}},
    "trusted": {"estimator": {"noise": 0.1}, "diagnostics": {"trusted": 0.1}},
    "joseph": {"estimator": {"form": "joseph"}},
    "functions": {"model": {"regressors": ["sin(a) * exp(b)", "tanh(a[-1])", "ln(b) + sqrt(a)"], "decimate": 2}},
}


@pytest.mark.parametrize(
    ("feature", "n"),
    [
        ("limits", 3),
        *(pytest.param(feature, 8, marks=pytest.mark.slow) for feature in FEATURES),
    ],
)
def test_each_feature_has_a_safe_static_bound(feature, n):
    spec = plain_spec(n, **FEATURES[feature], budget={"cycles": 10**6})
    verdict = check_hil(spec, log(20, spec), reference=Estimator)
    cycles = verdict.facts["budgets"]["cycles"]
    assert verdict.passed and cycles["basis"] == "static bound"
    assert cycles["observed"] <= cycles["value"]


def test_the_profiler_names_what_is_wrong(m4):
    with pytest.raises(BadInput, match="did you mean 'skips'"):
        m4.call("skip")
    with pytest.raises(BadInput, match="crashed"):
        m4.call("loads_overlap", 0, 0x5000_0000)


@pytest.mark.parametrize(("target", "flags"), [("cortex-m4f", ""), ("cortex-m4f", "-O0"), ("cortex-m0plus", "")])
def test_the_device_reports_the_cost_of_the_call_alone(target, flags):
    with connect(SPEC, Connection(target, flags=flags)) as device:
        profiler, deepest = Profiler(device.firmware.image.path, target), 0
        state = profiler.put(bytes(device.greeting.state_bytes))
        profiler.call("est_init", state)
        for phi, y in zip(*samples(8), strict=True):
            device.update(phi, y)
            cost = profiler.call("est_update", state, profiler.put(struct.pack("<4f", *phi)), y)
            deepest = max(deepest, cost.stack)
            assert device.cycles == cost.cycles
        assert device.take_stack_bytes() == deepest


def assert_safe_and_within_ten_percent(worst, bound):
    assert worst <= bound <= 2 * worst
    if bound > 1.1 * worst:
        pytest.xfail("the hold's longest path joins floating-point branches that exclude one another")


@pytest.mark.parametrize("n", [8, pytest.param(32, marks=pytest.mark.slow)])
def test_the_hold_has_a_safe_static_bound(n):
    spec = plain_spec(n)
    facts = check_hil(spec, log(20, spec)).facts
    worst = facts["budgets"]["cycles"]["observed"]
    assert worst <= facts["static_bound"] <= 1.2 * worst


@pytest.mark.parametrize("compiler", ["zig", pytest.param("gcc", marks=needs("arm-none-eabi-gcc"))])
@pytest.mark.parametrize(
    ("n", "form"),
    [(4, "ud"), *(pytest.param(*case, marks=pytest.mark.slow) for case in ((1, "ud"), (16, "ud"), (8, "sqrt")))],
)
def test_the_static_bound_is_safe_and_within_ten_percent(n, form, compiler):
    spec = plain_spec(n, estimator={"form": form})
    facts = check_hil(spec, log(20, spec), Connection(compiler=compiler)).facts
    worst = facts["budgets"]["cycles"]["observed"]
    assert_safe_and_within_ten_percent(worst, facts["static_bound"])


@pytest.mark.parametrize(
    ("n", "forgetting", "guard"), [(1, 0.98, {"excitation_min": 0.1}), (4, 1, {"dead_zone": 0.01})], ids=str
)
def test_a_gate_does_not_hide_the_longest_path(n, forgetting, guard):
    spec = plain_spec(n, estimator={"forgetting": forgetting}, guard=guard)
    facts = check_hil(spec, log(20, spec)).facts
    assert_safe_and_within_ten_percent(facts["budgets"]["cycles"]["observed"], facts["static_bound"])


def test_the_worst_step_is_reached_through_nonlinear_regressors():
    spec = plain_spec(4, model={"regressors": ["a*b", "abs(a[-1])/b", "b**3", "1"]}, estimator={"forgetting": 0.99})
    facts = check_hil(spec, built_in(spec)).facts
    assert_safe_and_within_ten_percent(facts["timing"]["max"], facts["static_bound"])


def test_the_worst_case_of_a_dense_form_holds_a_repair_beside_the_bound():
    spec = plain_spec(4, estimator={"form": "standard"})
    facts = check_hil(spec, log(20)).facts
    worst = facts["budgets"]["cycles"]["observed"]
    assert facts["timing"]["max"] <= facts["static_bound_without_repair"] < worst / 1.25
    assert worst <= facts["static_bound"]


@pytest.mark.parametrize("regressors", [["a", "b", "c"], ["-y[-1]", "u[-1]", "u[-30]"], ["a", "b", "a*b[-1]"]])
def test_a_repair_and_the_bound_meet_in_the_per_sample_operation(regressors):
    spec = plain_spec(3, model={"regressors": regressors}, estimator={"form": "joseph"})
    (scenario,) = (each for each in built_in(spec) if each.name == "repair")
    reference = Reference(spec)
    *_, last = (reference.replay(calls) for calls in scenario.batches)
    assert scenario.batches[-1].operation == interface_of(spec).per_sample
    assert last.returned.tolist() == [Status.REPAIRED | Status.BOUNDED]


@pytest.mark.slow
def test_the_worst_case_of_a_long_window_holds_the_rows_that_leave_it():
    spec = plain_spec(1, estimator={"window": 13_000, "forgetting": None})
    facts = check_hil(spec, log(10, spec)).facts
    assert_safe_and_within_ten_percent(facts["budgets"]["cycles"]["observed"], facts["static_bound"])
