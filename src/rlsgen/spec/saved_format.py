"""The layout of a saved block, in today's version and in those that `restore` still reads. docs/c-api.md has both."""

import zlib
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from rlsgen.declarations import Value, array
from rlsgen.spec.parts.hold import Hold

if TYPE_CHECKING:
    from rlsgen.spec.document import Spec

MAGIC = 0x47534C52
"""The letters RLSG, as a little-endian word."""


@dataclass(frozen=True)
class Section:
    """Values from `start` on, and at `end` a CRC-32 of every byte before it. A value that the state lacks is zeros."""

    values: tuple[Value, ...]
    start: int
    end: int


@dataclass(frozen=True)
class SavedFormat:
    head: tuple[int, ...]
    """The magic word, the version, and a checksum of what gives the stable values their meaning."""
    guard_layout: int
    """The word after the head. Where it differs, the guards' section is discarded."""
    stable: Section
    guards: Section
    first_head: tuple[int, ...]
    first: Section
    """Version 1, whose factor is in the order of the parameters."""

    @property
    def length(self) -> int:
        """It has room for a block of any version."""
        return self.guards.end + 4


def saved_format(spec: "Spec") -> SavedFormat:
    def section(values: list[Value], start: int, least_end: int = 0) -> Section:
        size = sum(value.count * (spec.real.size if value.kind == "real" else 4) for value in values)
        return Section(tuple(values), start, max(start + size, least_end))

    def layout(values: Iterable[Value], *more: str) -> int:
        names = (f"{value.name}:{value.count}" for value in values)
        return zlib.crc32(";".join([spec.precision, spec.estimator.form, *names, *more]).encode())

    meaning, first = spec.regression.meaning, section(_version_1(spec), 12)
    stable = section(_stable(spec), 16)
    guards = section(_guards(spec), stable.end + 4, first.end)
    head = (MAGIC, 2, layout(stable.values, *meaning, *map(str, spec.bounds.order)))
    return SavedFormat(head, layout(guards.values), stable, guards, (MAGIC, 1, layout(first.values, *meaning)), first)


def _stable(spec: "Spec") -> list[Value]:
    sizes, settings = spec.regression.sizes, spec.settings
    values = [Value("theta", sizes.theta), *_steered(spec)]
    if settings.has_covariance:
        values += [Value("p", sizes.triangle), Value("held", sizes.vector, kind="u32")]
    if settings.window:
        values += [Value("cap", sizes.vector), Value("next_theta", sizes.theta), *_window(spec), *_window_counts()]
    return values


def _guards(spec: "Spec") -> list[Value]:
    """Those that depend on the tuning are always there, so that retuning discards nothing."""
    sizes, settings = spec.regression.sizes, spec.settings
    values = [Value("carry", sizes.theta), Value("axis", kind="u32"), Value("outlier_run", kind="u32")]
    values += [Value("next_carry", sizes.theta)] * bool(settings.window)
    values += [Value("drift_lost", sizes.vector)] * bool(settings.drift)
    if (cyclic := spec.bounds.cyclic) and cyclic.leverage_max:
        values.append(Value("lowest", sizes.vector))
    if spec.bounds.hold:
        by_tuning = [Value("prior_information"), Value("held_power", array(spec.regression.m))]
        elsewhere = ("held", *(value.name for value in by_tuning))
        values += [field for field in Hold(spec).fields() if field.name not in elsewhere] + by_tuning
    return values


def _steered(spec: "Spec") -> list[Value]:
    return [Value("forgetting")] * spec.control.forgetting + [Value("drift_factor")] * bool(spec.settings.drift_range)


def _window(spec: "Spec") -> list[Value]:
    model = spec.regression
    ring = array(spec.settings.window, model.rows, model.n + model.m)
    return [Value("next_p", model.sizes.triangle), Value("window", ring)]


def _window_counts() -> list[Value]:
    return [Value("slot", kind="u32"), Value("sliding", kind="u32")]


def _version_1(spec: "Spec") -> list[Value]:
    settings, sizes = spec.settings, spec.regression.sizes
    vectors = [Value(name, sizes.vector) for name in ("cap", "allowed", "room") if settings.bound == "cyclic"]
    vectors += _steered(spec)
    matrices, counts = [Value("p", sizes.triangle)] * settings.has_covariance, []
    if settings.window:
        vectors += [Value("cap", sizes.vector), Value("next_theta", sizes.theta)]
        vectors += [Value("next_carry", sizes.theta)] * settings.compensated
        matrices, counts = matrices + _window(spec), _window_counts()
    return [
        Value("theta", sizes.theta),
        *([*counts, *vectors, *matrices] if spec.real.size == 4 else [*vectors, *matrices, *counts]),
        Value("carry", sizes.theta),
        *(Value(name, sizes.vector) for name in ("energy", "doubt")),
        *(Value(name, kind="u32") for name in ("axis", "outlier_run")),
    ]
