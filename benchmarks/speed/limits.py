"""What the generated code must not exceed, whatever the compiler's version. Cycles are at -O2, on Cortex-M4F or M0+."""

FLASH = 1536
DEFAULT = {
    "default worst": {2: 260, 4: 460, 8: 1100, 16: 3200},
    "default typical": {2: 180, 4: 330, 8: 760, 16: 2350},
}
BARE_UNDER_GCC = {
    "bare ud": {2: 80, 4: 205, 8: 580, 16: 2050},
    "bare standard": {2: 72, 4: 178, 8: 560, 16: 1950},
}
SPECTRAL = {
    # A fifth of Eigen's check, and all of its clip; at n = 4, half of that.
    "spectral rich": {4: 960},
    "spectral near limit": {4: 960},
    "spectral over limit": {2: 414, 3: 1270, 4: 3404, 8: 34080, 16: 160342},
}
UNMET = {
    "gcc": {
        *(f"default worst, n={n}" for n in (2, 4, 8, 16)),
        *(f"size flash, n={n}" for n in (3, 64)),
    },
    "clang": {
        *(f"default worst, n={n}" for n in (2, 4, 8, 16)),
        *(f"size flash, n={n}" for n in (3, 64)),
        "size stack, n=3",
        "M0+ fixed32, n=2",
        "spectral over limit, n=2",
    },
}
"""Limits that the code misses today. They are reported on every run, and the figure may not rise above its record."""


def stack(n: int) -> int:
    return 64 + 16 * n


def required(compiler: str) -> dict[str, int]:
    rows = {
        **DEFAULT,
        **(BARE_UNDER_GCC if compiler == "gcc" else {}),
        **SPECTRAL,
        "M0+ fixed32": {2: 1900, 4: 3500, 8: 9100, 16: 25_000},
        "held at a limit": {16: 8487},
        "default stack": {n: stack(n) for n in (2, 3, 4, 5, 8, 16)},
        "size stack": {n: stack(n) for n in (3, 64)},
        "size flash": dict.fromkeys((3, 64), FLASH),
    }
    return {f"{name}, n={n}": limit for name, row in rows.items() for n, limit in row.items()}
