"""The same protocol over a real pty, against emulators that share no code with the built-in board's peripherals."""

import os
import re
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest
from hil_rig import ARDUINO_BUILDER, SPEC, log, needs, plain_spec

from rlsgen import Reference
from rlsgen.hil import Connection, check_hil, connect
from rlsgen.hil.export import export_firmware
from rlsgen.hil.image import Firmware
from rlsgen.scenarios import built_in

ARM, RISCV = needs("qemu-system-arm", "arm-none-eabi-gcc"), needs("qemu-system-riscv32", "riscv64-unknown-elf-gcc")
VIRT = "qemu-system-riscv32 -M virt -bios none -icount shift=0"
SMALL = plain_spec(2, estimator={"forgetting": 0.8, "form": "sqrt"})


@contextmanager
def running(command, stdin=subprocess.DEVNULL, **options):
    with subprocess.Popen(command, stdin=stdin, stdout=subprocess.PIPE, text=True, **options) as process:
        try:
            yield process
        finally:
            process.kill()


@contextmanager
def qemu(machine, spec, board, target):
    image = Firmware(spec, Connection(target, board=board, compiler="gcc")).image.path
    options = "-display none -monitor none -nic none -serial pty -kernel"
    with running([*machine.split(), *options.split(), image]) as process:
        yield Connection(port=re.search(r"/dev/\S+", process.stdout.readline())[0], timeout=30)


@pytest.mark.parametrize(
    ("machine", "board", "target", "kind"),
    [
        pytest.param(
            "qemu-system-arm -M mps2-an386", "mps2", "cortex-m4f", "unavailable", marks=[ARM, pytest.mark.slow]
        ),
        pytest.param(
            "qemu-system-arm -M netduinoplus2 -serial null", "netduinoplus2", "cortex-m4f", "unavailable", marks=ARM
        ),
        pytest.param(VIRT, "riscv-virt", "rv32imac", "instructions", marks=[RISCV, pytest.mark.slow]),
        pytest.param(VIRT, "riscv-virt", "rv32imafc", "instructions", marks=[RISCV, pytest.mark.slow]),
        pytest.param(
            "qemu-system-arm -M mps2-an385", "mps2", "cortex-m3", "unavailable", marks=[ARM, pytest.mark.slow]
        ),
        pytest.param(
            "qemu-system-arm -M mps2-an500", "mps2", "cortex-m7", "unavailable", marks=[ARM, pytest.mark.slow]
        ),
    ],
)
def test_qemu_gives_the_same_bits_and_passes_no_cycle_budget(machine, board, target, kind):
    spec = SMALL.replace(budget={"cycles": 10**6, "stack": 1000})
    with qemu(machine, spec, board, target) as connection:
        verdict = check_hil(spec, built_in(spec), connection)
    assert verdict.facts["mismatches"] == 0
    assert verdict.facts["timing"]["kind"] == kind
    assert verdict.facts["device"]["target"] == target
    assert verdict.facts["device"]["compiler"].startswith("gcc")
    assert [problem.code for problem in verdict.problems] == ["not-measured"]
    assert verdict.facts["budgets"]["cycles"]["passed"] is False


@RISCV
def test_qemu_counts_the_instructions_and_stack_that_the_built_in_emulator_does():
    # Painting cannot see what the hold reserves for its rare paths.
    spec = SPEC.replace(guard={"bound": "none"})

    def usage(connection):
        with connect(spec, connection) as device:
            device.replay(log(50)[0].batches[0])
            return device.histograms["update"], device.take_stack_bytes()

    with qemu(VIRT, spec, "riscv-virt", "rv32imafc") as connection:
        instructions, painted = usage(connection)
    expected, stack = usage(Connection("rv32imafc", compiler="gcc"))
    assert instructions == expected
    assert stack - 16 < painted <= stack  # a frame is a multiple of 16 bytes, and its padding is never written


@needs("renode", "arm-none-eabi-gcc")
@pytest.mark.slow
def test_renode_gives_the_same_bits_and_its_counter_is_not_believed(tmp_path):
    """Renode has no circular DMA, so this is the port that receives by interrupt."""
    spec, uart = SMALL.replace(budget={"cycles": 10**6}), tmp_path / "uart"
    image = Firmware(spec, Connection(board="netduinoplus2", compiler="gcc")).image.path
    steps = [
        "mach create",
        f"machine LoadPlatformDescription @{Path(__file__).with_name('stm32f4.repl')}",
        f'emulation CreateUartPtyTerminal "line" "{uart}"',
        "connector Connect sysbus.usart2 line",
        f"sysbus LoadELF @{image}",
        "cpu VectorTableOffset 0x08000000",
        "start",
    ]
    command = ["renode", "--disable-gui", "--console", "--plain", "-e", "; ".join(steps)]
    environment = {**os.environ, "XDG_CONFIG_HOME": str(tmp_path), "DOTNET_CLI_TELEMETRY_OPTOUT": "1"}
    with running(command, stdin=subprocess.PIPE, env=environment) as process:
        assert "started" in next(line for line in process.stdout if re.search("Machine started|rror", line))
        verdict = check_hil(spec, log(50, spec), Connection(port=str(uart), timeout=30))
    assert verdict.facts["mismatches"] == verdict.facts["built_in"]["mismatches"] == 0
    assert verdict.facts["timing"]["kind"] == "unavailable"
    assert [problem.code for problem in verdict.problems] == ["not-measured"]


@pytest.fixture(scope="module")
def uno(tmp_path_factory):
    """The Arduino sketch under simavr."""
    if not Path("/usr/include/simavr").is_dir():
        pytest.skip("not installed: libsimavr-dev")
    folder = tmp_path_factory.mktemp("uno")
    export_firmware(SMALL, Connection(board="arduino", baud=1_000_000), folder / "sketch")
    (folder / "out").mkdir()
    build = [*ARDUINO_BUILDER, "-fqbn", "arduino:avr:uno", "-build-path", folder / "out", folder / "sketch/sketch.ino"]
    subprocess.run(build, check=True)
    runner = Path(__file__).with_name("simavr_pty.c")
    subprocess.run(["gcc", "-O2", runner, "-o", folder / "runner", "-lsimavr"], check=True)
    device_end, host_end = os.openpty()
    with running([folder / "runner", folder / "out/sketch.ino.elf", str(device_end)], pass_fds=[device_end]):
        yield Connection(port=os.ttyname(host_end), timeout=30)
    os.close(device_end)
    os.close(host_end)


@needs("arduino-builder", "avr-gcc", "gcc")
@pytest.mark.slow
def test_the_arduino_sketch_passes_a_time_budget_on_its_own_clock(uno):
    spec = SMALL.replace(budget={"time": 2e-3, "stack": 200, "ram": 160})
    verdict = check_hil(spec, built_in(spec), uno)
    assert verdict.passed, verdict.problems
    assert verdict.facts["budgets"]["time"]["kind"] == "measured at 16 MHz"
    assert verdict.facts["budgets"]["time"]["value"] == verdict.facts["timing"]["max"] / 16e6 > 1e-4
    assert verdict.facts["device"]["buffer_bytes"] == 0


@needs("arduino-builder", "avr-gcc", "gcc")
def test_the_arduino_sketch_gives_the_same_bits_on_hard_samples(uno):
    hard = [scenario for scenario in built_in(SMALL) if scenario.name in ("subnormal samples", "bad samples")]
    assert len(hard) == 2
    with connect(SMALL, uno) as device:
        reference = Reference(SMALL)
        for calls in (calls for scenario in hard for calls in scenario.batches):
            assert device.replay(calls).theta.tobytes() == reference.replay(calls).theta.tobytes()
        assert device.state == reference.state
        assert device.cycles > 100
