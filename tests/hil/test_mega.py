"""The sketch on a simulated Arduino Mega 2560, behind the boot loader that the board ships with."""

import ctypes
from contextlib import nullcontext
from pathlib import Path

import pytest
from fixed_specs import fixed, hostile_batches
from hil_rig import ARDUINO_BUILDER, needs, plain_spec, samples
from package_rig import run

from rlsgen import Reference, TargetUnreachable
from rlsgen.calls import Calls
from rlsgen.hil import Connection, connect, device, link
from rlsgen.hil.export import export_firmware
from rlsgen.hil.timing import Timing
from rlsgen.scenarios import built_in

SPEC = plain_spec(2)
INTEGER = fixed(
    {
        "output": "y",
        "regressors": ["y[-1]", "u**3 / (2 + abs(u))", "sign(u)", "1"],
        "prefilter": {"lowpass": 0.1, "order": 2},
        "decimate": 2,
    },
    3,
    sample_time=1,
    estimator={"forgetting": 0.95},
    control={"save": True},
)
BOOT_LOADER = Path("/usr/share/arduino/hardware/arduino/avr/bootloaders/stk500v2/stk500boot_v2_mega2560.hex")
BOOT_ADDRESS, CLOCK, READ_SECONDS = 0x3E000, 16_000_000, 0.005
pytestmark = [
    pytest.mark.slow,
    needs("arduino-builder", "avr-gcc", "gcc"),
    pytest.mark.skipif(not Path("/usr/include/simavr").is_dir(), reason="not installed: libsimavr-dev"),
]


class Mega:
    """A port. The chip runs only while the host reads, and `now` is its time."""

    in_waiting = 0

    def __init__(self, chip, flash):
        self.chip, self.now = chip, 0.0
        chip.reset(flash, len(flash), BOOT_ADDRESS)

    def write(self, data):
        for byte in data:
            self.chip.send_byte(byte)

    def read(self, size):
        output = ctypes.create_string_buffer(4096)
        self.now += READ_SECONDS
        return output[: self.chip.run(int(CLOCK * READ_SECONDS), output)]


@pytest.fixture(scope="module")
def parts(tmp_path_factory, request):
    """The sketch is built with -Ofast, as some cores do."""
    folder = tmp_path_factory.mktemp("mega")
    export_firmware(getattr(request, "param", SPEC), Connection(board="arduino"), folder / "sketch")
    (folder / "out").mkdir()
    options = ["-fqbn", "arduino:avr:mega:cpu=atmega2560", "-prefs", "compiler.c.extra_flags=-Ofast"]
    run(*ARDUINO_BUILDER, *options, "-build-path", folder / "out", folder / "sketch/sketch.ino")
    for name, source in (("sketch.bin", folder / "out/sketch.ino.hex"), ("boot.bin", BOOT_LOADER)):
        run("avr-objcopy", "-I", "ihex", "-O", "binary", source, folder / name)
    run(
        "gcc",
        "-O2",
        "-shared",
        "-fPIC",
        Path(__file__).with_name("simavr_mega.c"),
        "-o",
        folder / "chip.so",
        "-lsimavr",
    )
    flash = (folder / "sketch.bin").read_bytes().ljust(BOOT_ADDRESS, b"\xff") + (folder / "boot.bin").read_bytes()
    return ctypes.CDLL(str(folder / "chip.so")), flash


@pytest.fixture
def mega(parts, monkeypatch):
    board = Mega(*parts)
    monkeypatch.setattr(link, "monotonic", lambda: board.now)
    monkeypatch.setattr(device, "open_port", lambda *_: nullcontext(board))
    return board


def test_it_connects_and_gives_the_same_bits(mega):
    phi, y = samples(20, 2)
    with connect(SPEC, Connection(port="/dev/ttyACM0")) as board:
        assert mega.now < 2
        assert board.run(phi, y).theta.tobytes() == Reference(SPEC).run(phi, y).theta.tobytes()
        assert board.greeting.loop_counts == (16 * 11, 16 * 19)
        assert Timing.of(board.histograms["update"], board.greeting).kind == "measured"


@pytest.mark.parametrize("parts", [INTEGER], indirect=True)
def test_integers_have_the_same_bits_with_a_16_bit_int(mega):
    reference = Reference(INTEGER)
    with connect(INTEGER, Connection(port="/dev/ttyACM0")) as board:
        rest = next(each for each in built_in(INTEGER) if each.name == "rest").batches
        for calls in (*rest, *hostile_batches(INTEGER, 0, 120), Calls("save")):
            traces = [each.replay(calls[:120]) for each in (board, reference)]
            assert traces[0].theta.tobytes() == traces[1].theta.tobytes()
            assert board.state == reference.state
        assert board.restore(reference.save()) == 0


def test_an_early_greeting_would_hold_it_in_the_boot_loader(mega, monkeypatch):
    monkeypatch.setattr(device, "BOOT_SECONDS", 0)
    with pytest.raises(TargetUnreachable, match="no answer"), connect(SPEC, Connection(port="/dev/ttyACM0", timeout=3)):
        pass
