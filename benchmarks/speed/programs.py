"""The programs that are timed: generated estimators and their peers, each linked into an ELF file."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rlsgen import Spec
from rlsgen.codegen.render import render
from rlsgen.codegen.toolchain import Compiler, build, system_compiler, zig
from rlsgen.hil import Connection
from rlsgen.hil.cores import CORES
from rlsgen.hil.image import Firmware

M4F, M0PLUS = "cortex-m4f", "cortex-m0plus"
FORGETTING = 0.98
SIZES = (2, 4, 8, 16)
BARE = {"bound": "none", "check_inputs": False}
COMPILERS = ("gcc", "clang")
PEER_LEVELS = ("-O2", "-O3", "-O3 -ffast-math")
EIGEN = os.environ.get("EIGEN3_INCLUDE_DIR", "/usr/include/eigen3")
_LINK = ("-Wl,-e,est_init", "-Wl,--no-gc-sections")
_GCC_LINK = ("-nostartfiles", "--specs=nosys.specs", "-lm")


def compiler_named(name: str) -> Compiler:
    return zig() if name == "clang" else system_compiler(CORES[M4F].gcc)


def spec_of(n: int, *, arx: bool = False, **keys: Any) -> Spec:
    model: dict[str, Any] = {"regressors": [f"x{i}" for i in range(n)]}
    if arx:
        model = {"arx": {"input": "u", "na": n // 2, "nb": n - n // 2}}
    return Spec(name="est", model={"output": "y", **model}, **{"estimator": {"forgetting": FORGETTING}, **keys})


@dataclass(frozen=True)
class Generated:
    spec: Spec
    compiler: str = "gcc"
    core: str = M4F
    level: str = "-O2"

    @property
    def n(self) -> int:
        return self.spec.regression.n

    @property
    def function(self) -> str:
        return "est_update" if self.spec.regression.is_plain else "est_step"

    @property
    def _flags(self) -> list[str]:
        """Those of the test firmware, without the debug information that slows the compiler."""
        connection = Connection(target=self.core, compiler="zig" if self.compiler == "clang" else "gcc")
        return [*(flag for flag in Firmware(self.spec, connection).compile_flags if flag != "-g"), self.level]

    def object_file(self) -> Path:
        return build(compiler_named(self.compiler), [*self._flags, "-c", "est.c"], render(self.spec).files, "est.o")

    def elf(self) -> Path:
        # Without -g, zig strips the symbols of a build for size.
        libraries = ["-g"] if self.compiler == "clang" else _GCC_LINK
        flags = [*self._flags, str(self.object_file()), *_LINK, *libraries]
        return build(compiler_named(self.compiler), flags, {}, "est.elf")


@dataclass(frozen=True)
class Peer:
    file: str
    n: int
    level: str
    function: str = "est_update"
    core: str = M4F

    def elf(self) -> Path:
        sources = {name: _peer_text(name) for name in ("peer.h", self.file)}
        # A fused multiply-add takes 3 cycles on Cortex-M4 and a separate pair 2, so fusing would slow a peer down.
        flags = [*CORES[self.core].gcc_flags.split(), *self.level.split(), "-ffp-contract=off", "-fno-math-errno"]
        flags += ["-DNDEBUG", f"-DPARAMETERS={self.n}", f"-DLAMBDA={FORGETTING}f"]
        if self.file.startswith("eigen"):
            sources["eigen.cpp"] = _peer_text("eigen.cpp")
            flags += ["-isystem", EIGEN, "-DEIGEN_NO_MALLOC", "-fno-exceptions", "-fno-threadsafe-statics", "-w"]
        if self.file == "casadi.c":
            sources["generated.c"] = _casadi_source(self.n)
        flags += [self.file, *_LINK, *_GCC_LINK]
        return build(compiler_named("gcc"), flags, sources, "peer.elf")


def _peer_text(name: str) -> str:
    return (Path(__file__).with_name("peers") / name).read_text("utf-8")


def _casadi_source(n: int) -> str:
    """The standard update in scalar expressions, on one triangle."""
    import casadi

    theta, phi, y = casadi.SX.sym("theta", n), casadi.SX.sym("phi", n), casadi.SX.sym("y")
    triangle = casadi.SX.sym("p", casadi.Sparsity.upper(n))
    g = casadi.triu2symm(triangle) @ phi
    gain = g * (1 / (FORGETTING + casadi.dot(phi, g)))
    results = [theta + gain * (y - casadi.dot(phi, theta)), (triangle - casadi.triu(gain @ g.T)) * (1 / FORGETTING)]
    generator = casadi.CodeGenerator("generated", {"casadi_real": "float", "casadi_int": "int"})
    generator.add(casadi.Function("rls", [theta, triangle, phi, y], results))
    return str(generator.dump())
