"""What a firmware reviewer demands of the source."""

import io
import os
import re
import shutil
import subprocess
import sys
import tomllib

import pytest
from elftools.elf.elffile import ELFFile
from sanitized import assert_defined
from specs import BARE, plain, random_spec

from rlsgen import Spec
from rlsgen.codegen.render import render
from rlsgen.codegen.toolchain import build, host_library, system_compiler, zig
from rlsgen.estimator import HOST_MAIN, host_sources
from rlsgen.interface import interface_of
from rlsgen.scenarios import built_in

WARNINGS = ["-Wall", "-Wextra", "-Wpedantic", "-Wconversion", "-Wdouble-promotion", "-Wshadow", "-Wvla", "-Werror"]
M4F = ["-target", "thumb-freestanding-eabihf", "-mcpu=cortex_m4+vfp4d16sp"]
GCC_M4F = ["-mcpu=cortex-m4", "-mfpu=fpv4-sp-d16", "-mfloat-abi=hard"]
SEEDS = [*range(4), *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(4, 40))]


def installed(program):
    if not shutil.which(program):
        pytest.skip(f"{program} is not installed")
    return system_compiler(program)


def compiled_for_m4f(spec, compiler, *flags):
    compiler, machine = (zig(), M4F) if compiler == "clang" else (installed("arm-none-eabi-gcc"), GCC_M4F)
    return build(compiler, [*machine, "-O2", *flags, "-c", "est.c"], render(spec).files, "est.o")


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("compiler", ["clang", "gcc"])
def test_no_warnings_globals_or_library_calls(seed, compiler):
    spec = random_spec(seed)
    assert compiled_for_m4f(spec, compiler, "-x", "c++", *WARNINGS).exists()
    elf = ELFFile(io.BytesIO(compiled_for_m4f(spec, compiler, "-std=c99", *WARNINGS).read_bytes()))
    symbols = [symbol for symbol in elf.get_section_by_name(".symtab").iter_symbols() if symbol.name]

    needed = {symbol.name for symbol in symbols if symbol["st_shndx"] == "SHN_UNDEF"}
    allowed = r"sqrtf|__aeabi_unwind_cpp_pr\d" + (r"|sqrt|__aeabi_(d\w+|ui2d)" if spec.precision == "float64" else "")
    assert not [name for name in needed if not re.fullmatch(allowed, name)]
    defined = [symbol.name for symbol in symbols if symbol["st_info"]["type"] in ("STT_FUNC", "STT_OBJECT")]
    # For size, clang moves repeated instructions into local functions of its own.
    assert all(re.fullmatch(r"(est|EST)_.*|OUTLINED_FUNCTION_\d+", name) for name in set(defined) - needed)
    assert not [section.name for section in elf.iter_sections() if section["sh_flags"] & 1 and section["sh_size"]]


@pytest.mark.parametrize("seed", range(10))
def test_every_macro_is_prefixed_and_no_function_recurses(seed):
    code = render(random_spec(seed))
    assert all(name.startswith("EST_") for name in re.findall(r"#define (\w+)", code.header + code.source))
    # No function has a prototype in the source, so a cycle needs a call to a function that is defined later.
    defined = set()
    for name, body in re.findall(r"^\w[^\n(]* (est_\w+)\(.*?\n\{(.*?)^\}", code.source, re.M | re.S):
        assert set(re.findall(r"\b(est_\w+)\(", body)) <= defined
        defined.add(name)
    assert "est_update" in defined


def test_the_same_bytes_in_another_process_and_with_another_budget():
    spec = random_spec(5)
    script = "import sys, rlsgen.codegen.render as r; print(r.render(r.Spec.parse(sys.stdin.read())).digest)"
    text = spec.replace(budget={"cycles": 5}).as_toml()
    environment = os.environ | {"PYTHONHASHSEED": "7"}
    done = subprocess.run([sys.executable, "-c", script], input=text, capture_output=True, text=True, env=environment)
    assert done.stdout.strip() == render(spec).digest


def test_a_feature_that_is_off_leaves_nothing():
    spec = plain(3, guard=BARE, forgetting=0.98)
    assert [field.name for field in interface_of(spec).state] == ["theta", "p"]
    update = render(spec).source.partition("est_status_t est_update")[2].partition("\n}\n")[0]
    assert "if (" not in update


def test_a_column_header_stays_text():
    header = 'V */ #error x /* ??/ \\\n"µ" 🔋 /*/'
    spec = plain(1, more={"signals": {"y": header}})
    assert compiled_for_m4f(spec, "clang", "-std=c99", *WARNINGS).exists()
    text = render(spec).header
    assert text.isascii()
    banner = text.partition(f" * Spec {spec.fingerprint}\n")[2].partition(" */\n")[0]
    assert Spec(**tomllib.loads(re.sub(r"(?m)^ \*", "", banner))) == spec


@pytest.mark.slow
@pytest.mark.parametrize(
    ("platform", "target", "magic"), [("win32", "x86_64-windows-gnu", b"MZ"), ("darwin", "aarch64-macos", b"\xcf\xfa")]
)
def test_the_host_library_links_for_other_systems(platform, target, magic):
    library = host_library(host_sources(plain(4, form="sqrt")), HOST_MAIN, platform, target).read_bytes()
    assert library.startswith(magic)
    assert b"drive_update" in library or platform == "darwin"


@pytest.mark.parametrize("seed", SEEDS)
def test_no_undefined_behaviour_or_stray_access(seed):
    spec = random_spec(seed)
    assert_defined(spec, [batch for scenario in built_in(spec) for batch in scenario.batches])
