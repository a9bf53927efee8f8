"""TI's C2000 has a 16-bit char and no uint8_t. Its compiler is not at hand, so GCC plays the part."""

import re

import pytest
from hil_rig import needs
from package_rig import CELL, run
from specs import random_spec

from rlsgen.codegen.render import render
from rlsgen.codegen.toolchain import build, system_compiler
from rlsgen.errors import BuildFailed
from rlsgen.hil import Connection
from rlsgen.hil.image import Firmware

pytestmark = needs("gcc")

HEADERS = {
    "c2000/stdint.h": "typedef __UINT16_TYPE__ uint16_t; typedef __UINT32_TYPE__ uint32_t;\n"
    "typedef __UINT16_TYPE__ uint_least8_t;\n"
    "typedef __UINT64_TYPE__ uint64_t;\n#define UINT_LEAST8_MAX 65535u\n#define UINT32_MAX 0xFFFFFFFFu\n",
    "c2000/math.h": "float sqrtf(float); double sqrt(double);\n",
}
FLAGS = ["-std=c99", "-U__GNUC__", "-ffreestanding", "-Ic2000", "-ffp-contract=off"]


def in_wide_chars(source):
    """A char has 16 bits, and sizeof counts those."""
    return re.sub(r"sizeof ?(\*\w+|\(\w+\))", r"(sizeof(\1) / 2u)", source).replace("unsigned char", "uint16_t")


@pytest.mark.parametrize("seed", [0, 1, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(2, 8))])
def test_the_estimator_compiles_and_stays_in_bounds(seed):
    spec = random_spec(seed).replace(control={"save": False}, diagnostics={"self_test": True})
    main = """#include "est.c"
        int main(void) {
            static est_t s;
            static REAL theta[sizeof s.theta / sizeof *s.theta];
            if (est_self_test(&s) || est_set_theta(&s, theta) == 0xFFu) return 1;
            theta[0] = (REAL)__builtin_nan("");
            return est_set_theta(&s, theta) != EST_REJECTED;
        }""".replace("REAL", spec.real.c_type)
    sources = {name: in_wide_chars(text) for name, text in render(spec).files.items()}
    flags = [*FLAGS, "-fsanitize=address", "main.c", "-lm"]
    run(build(system_compiler("gcc"), flags, {**HEADERS, **sources, "main.c": main}, "wide"))


@pytest.mark.parametrize("unit", ["cell.c", "rlsgen_hil.c"])
def test_what_needs_bytes_stops_with_an_error(unit):
    """TI's driver library declares a uint8_t of 16 bits, with which they would compile and overrun."""
    sources = Firmware(CELL.replace(control={"save": True}), Connection(board="cube")).sources
    with pytest.raises(BuildFailed, match=r"#error .* 8-bit bytes"):
        build(system_compiler("gcc"), [*FLAGS, "-Duint8_t=uint16_t", "-E", unit], {**HEADERS, **sources}, "unit.i")
