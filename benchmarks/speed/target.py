"""The tables of modelled cycles, flash and stack."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

from benchmarks.speed import integer
from benchmarks.speed.measure import Timing, WrongAnswer, best_peer, flash, run, timing
from benchmarks.speed.programs import (
    BARE,
    COMPILERS,
    FORGETTING,
    M4F,
    SIZES,
    Generated,
    compiler_named,
    spec_of,
)
from benchmarks.speed.samples import Kind, samples_of
from benchmarks.speed.table import Table, by_size
from rlsgen.calls import state_dtype

OTHER_SIZES = (1, 3, 6, 11, 23, 32, 33, 64)
FEATURE_SIZES = (3, 6, 13)
MEMORY_SIZES = (2, 4, 8, 16, 64)
UNGUARDED_PEERS = {
    "Tuned Bierman UD in C": "tuned_ud.c",
    "Tuned standard form in C": "tuned_standard.c",
    "Textbook C": "textbook.c",
    "Eigen": "eigen.cpp",
    "CasADi": "casadi.c",
}


def _keys(guard: dict[str, Any] | None = None, **estimator: Any) -> dict[str, Any]:
    return {"estimator": {"forgetting": FORGETTING, **estimator}, "guard": guard}


BARE_FORMS = {f"bare {form}": _keys(BARE, form=form) for form in ("ud", "standard")}
FEATURES = {
    "default": _keys(),
    **{f"form `{form}`": _keys(form=form) for form in ("sqrt", "standard", "joseph")},
    "form `nlms`": {"estimator": {"form": "nlms"}},
    "form `gradient`": {"estimator": {"form": "gradient", "step_size": 0.01}},
    "forgetting 1": _keys(forgetting=1.0),
    "directional": _keys(tracking="directional"),
    "adaptive": _keys(tracking="adaptive", forgetting_min=0.92, noise=0.01),
    "window of 200": {"estimator": {"window": 200}},
    "random walk": {"estimator": {"smoothness": 1e4}},
    "`ridge`": _keys(ridge=0.01),
    "`leakage`": _keys(leakage=1e-4),
    "no bound": _keys({"bound": "none"}),
    "no input check": _keys({"check_inputs": False}),
    "parameter limits": _keys({"theta_min": -5.0, "theta_max": 5.0}),
    "`dead_zone`": _keys({"dead_zone": 1e-5}),
    "`excitation_min`": _keys({"excitation_min": 1e-3}),
    "`innovation_max`": _keys({"innovation_max": 10.0}),
    "`outlier_sigmas`": _keys({"outlier_sigmas": 4.0}, noise=0.01),
    "`student_t`": _keys({"student_t": 4.0}, noise=0.01),
    "ARX model, `step`": {"arx": True},
    '`optimize = "size"`': {"optimize": "size"},
}
NEARLY_FREE = ("`leakage`", "no input check", "`dead_zone`", "`excitation_min`", "`innovation_max`")
"""The regression check follows these, but no user would decide from their cost."""
SPECTRAL_CASES: list[tuple[str, Kind, bool]] = [
    ("No clipping, far from the limits", "rich", False),
    ("No clipping, near a limit", "near limit", False),
    ("Clipping", "over limit", True),
]


def _timing(keys: dict[str, Any], compiler: str, n: int) -> str:
    return str(timing(Generated(spec_of(n, **keys), compiler)))


def _typical(keys: dict[str, Any], compiler: str, n: int, **more: str) -> int:
    return run(Generated(spec_of(n, **keys), compiler, **more)).typical


def compilers() -> Table:
    return Table(["Compiler", "Version"], [[name, compiler_named(name).version] for name in COMPILERS])


def _on_both(measure: Callable[[str, int], object], n: int) -> str:
    found = (measure(compiler, n) for compiler in COMPILERS)
    return "{} ({})".format(*(f"{each:,}" if isinstance(each, int) else each for each in found))


def _eigen(function: str, kind: Kind, n: int) -> int:
    return best_peer("eigen_bounded.cpp", n, function, kind=kind)


def _fastest_bare(n: int) -> int:
    return min(_typical(keys, "gcc", n) for keys in BARE_FORMS.values())


def _fastest_peer(n: int, files: Iterable[str] = tuple(UNGUARDED_PEERS.values()), core: str = M4F) -> int:
    return min(best_peer(file, n, core=core) for file in files)


def headline() -> Table:
    """Each of rlsgen's rows is followed by the peer that does the same job."""
    rows = [
        ("**No guards:** rlsgen", _fastest_bare),
        ("The fastest of five peers", _fastest_peer),
        ("**P bounded:** rlsgen's default, typical / longest path", partial(_timing, {}, "gcc")),
        ("Eigen, checking the eigenvalues", partial(_eigen, "est_check", "rich")),
        ("**Eigenvalues clipped:** rlsgen's `spectral`", partial(spectral_cycles, "gcc", "over limit", True)),
        ("Eigen", partial(_eigen, "est_clip", "over limit")),
    ]
    return by_size([*rows, *integer.headline_rows()], SIZES)


def peers() -> Table:
    bare = [(f"**rlsgen {name}**", partial(_on_both, partial(_typical, keys))) for name, keys in BARE_FORMS.items()]
    return by_size([*bare, *((name, partial(best_peer, file)) for name, file in UNGUARDED_PEERS.items())], SIZES)


def sizes() -> Table:
    every = sorted((*SIZES, *OTHER_SIZES))
    return Table(["n", *COMPILERS], [[n, *(partial(_timing, {}, each, n) for each in COMPILERS)] for n in every])


def at_a_limit(compiler: str, n: int) -> Timing:
    """The first parameter's true value lies just beyond its limit, so that the estimate is projected back."""
    limit = samples_of(n, "rich").theta[0] - 0.005
    return timing(Generated(spec_of(n, **_keys({"theta_max": {"p1": limit}}, theta0={"p1": limit})), compiler))


def features() -> Table:
    left_out = (*NEARLY_FREE, "form `gradient`", "ARX model, `step`")
    rows = [(name, partial(_timing, keys, "gcc")) for name, keys in FEATURES.items() if name not in left_out]
    return by_size([*rows, ("held at a parameter limit", partial(at_a_limit, "gcc"))], FEATURE_SIZES)


def spectral_cycles(compiler: str, kind: Kind, is_clipped: bool, n: int) -> int | None:
    return run(Generated(spec_of(n, guard={"bound": "spectral"}), compiler), kind).mean_where_bounded(is_clipped)


def _spectral_on(kind: Kind, is_clipped: bool, compiler: str, n: int) -> int | None:
    return spectral_cycles(compiler, kind, is_clipped, n)


def spectral() -> Table:
    rows: list[tuple[str, Callable[[int], object]]] = []
    for name, kind, is_clipped in SPECTRAL_CASES:
        rows += [(f"**{name}**", partial(_on_both, partial(_spectral_on, kind, is_clipped)))]
        if kind != "rich":  # Eigen's check takes as long far from a limit as near one.
            job, function = ("clipping", "est_clip") if is_clipped else ("checking", "est_check")
            rows += [(f"Eigen, {job}", partial(_eigen, function, kind))]
    return by_size(rows, (2, 3, 4, 8, 16))


def _sized(optimize: str, compiler: str, n: int) -> Generated:
    return Generated(spec_of(n, optimize=optimize), compiler, level="-Os" if optimize == "size" else "-O2")


def _flash(optimize: str, compiler: str, n: int) -> int:
    return flash(_sized(optimize, compiler, n))


def _stack(optimize: str, compiler: str, n: int) -> int:
    """Also proves that every build ends in the same state, bit for bit."""
    found = run(_sized(optimize, compiler, n), "stall")
    if found.state != run(Generated(spec_of(n)), "stall").state:
        raise WrongAnswer(f"at n = {n} with optimize = {optimize}, {compiler} gives other bits")
    return found.stack


def _state(n: int) -> int:
    return state_dtype(spec_of(n)).itemsize


def memory() -> Table:
    rows = [
        (f"{name}, for {optimize}", partial(_on_both, partial(measure, optimize)))
        for name, measure in (("Flash", _flash), ("Stack", _stack))
        for optimize in ("speed", "size")
    ]
    return by_size([*rows, ("State", _state)], MEMORY_SIZES)
