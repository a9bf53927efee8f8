"""The table of cores without a floating-point unit: fixed32 beside float32."""

import re
import shutil
import subprocess
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks.speed.measure import best_peer, flash
from benchmarks.speed.programs import M0PLUS, SIZES, Generated, spec_of
from benchmarks.speed.table import Table, by_size
from rlsgen import Spec
from rlsgen.codegen.render import render
from rlsgen.codegen.toolchain import build, system_compiler
from rlsgen.hil import Connection, connect
from rlsgen.hil.image import Firmware
from rlsgen.hil.static_bound import bound_of
from rlsgen.scenarios import informative

COUNTS = 2048
"""The range of a regressor."""


def fixed_spec(n: int, model: dict[str, Any] | None = None, **keys: Any) -> Spec:
    spec = spec_of(n, sample_time=1, **keys).replace(model=model or {})
    ends = {name: COUNTS * (n if name == "y" else 1) for name in spec.regression.signals}
    signals = {name: {"range": [-end, end], "step": 1} for name, end in ends.items()}
    parameters = {name: [-4, 4] for name in spec.regression.parameters}
    return spec.replace(precision="fixed32", ranges={"signals": signals, "parameters": parameters})


def longest(spec: Spec, core: str = M0PLUS, compiler: str = "gcc") -> int | None:
    """The static bound of `step`."""
    bound = bound_of(Firmware(spec, Connection(core, compiler="gcc" if compiler == "gcc" else "zig")), "step")
    return bound and bound.cycles


def _on_m0plus(n: int) -> int | None:
    return longest(fixed_spec(n))


def _on_both(core: str, n: int, **keys: Any) -> str:
    return "{:,} ({:,})".format(*(longest(fixed_spec(n, **keys), core, each) for each in ("gcc", "clang")))


def _seen(core: str, precision: str, n: int) -> int:
    """The longest `update` on rich data, in what that core's emulator counts."""
    spec = fixed_spec(n).replace(precision=precision)
    with connect(spec, Connection(core, compiler="gcc")) as device:
        device.replay(informative(spec)[0].batches[0], keep=())
        return max(device.histograms["update"])


def _on_avr(precision: str, n: int) -> int | None:
    if not (shutil.which("avr-gcc") and shutil.which("simavr")):
        return None
    spec = fixed_spec(n).replace(precision=precision)
    sources = {**render(spec).files, "main.c": Path(__file__).with_name("avr_timer.c").read_text("utf-8")}
    flags = ["-mmcu=atmega2560", "-O2", f"-DVALUE={spec.real.c_type}", "main.c", "est.c"]
    command = [
        "simavr",
        "-m",
        "atmega2560",
        "-f",
        "16000000",
        build(system_compiler("avr-gcc"), flags, sources, "avr.elf"),
    ]
    [cycles] = re.findall(r"(\d+)\.\.?$", subprocess.run(command, capture_output=True, text=True).stderr, re.MULTILINE)
    return int(cycles)


def _best_peer(core: str, n: int) -> int:
    return min(best_peer(file, n, core=core) for file in ("tuned_ud.c", "tuned_standard.c"))


def _flash(optimize: str, n: int) -> int:
    return flash(Generated(fixed_spec(n, optimize=optimize), core=M0PLUS, level="-Os" if optimize == "size" else "-O2"))


def headline_rows() -> list[tuple[str, Any]]:
    return [
        ("**No FPU, Cortex-M0+:** rlsgen's `fixed32` with its hold, longest path", _on_m0plus),
        ("The fastest float32 peer, without guards", partial(_best_peer, M0PLUS)),
    ]


def without_fpu() -> Table:
    rows = [
        ("**Cortex-M0+: `fixed32`**, longest path", partial(_on_both, M0PLUS)),
        ('with `optimize = "size"`', partial(_on_both, M0PLUS, optimize="size")),
        (
            "as an ARX model with a low-pass prefilter",
            partial(_on_both, M0PLUS, arx=True, model={"prefilter": {"lowpass": 0.05}}),
        ),
        ("float32, longest seen", partial(_seen, M0PLUS, "float32")),
        ("The fastest float32 peer, without guards", partial(_best_peer, M0PLUS)),
        ("**Cortex-M3: `fixed32`**, longest path", partial(_on_both, "cortex-m3")),
        ("The fastest float32 peer, without guards", partial(_best_peer, "cortex-m3")),
        ("**RV32IMAC, instructions: `fixed32`**, longest seen", partial(_seen, "rv32imac", "fixed32")),
        ("float32, longest seen", partial(_seen, "rv32imac", "float32")),
        ("**ATmega2560: `fixed32`**, longest seen", partial(_on_avr, "fixed32")),
        ("float32, longest seen", partial(_on_avr, "float32")),
        *((f"Flash of `fixed32` on Cortex-M0+, for {way}", partial(_flash, way)) for way in ("speed", "size")),
    ]
    return by_size(rows, SIZES)
