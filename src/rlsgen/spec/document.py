"""The spec as a whole: load it, validate it, derive another from it, write it."""

import hashlib
import re
import tomllib
from collections.abc import Iterable, Mapping
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any, Literal, Self

import tomlkit
from pydantic import Field, ValidationError

from rlsgen.errors import BadInput
from rlsgen.problems import Problem
from rlsgen.spec import bounds, messages, regression, settings
from rlsgen.spec.derived import Quantity, quantities
from rlsgen.spec.fixed import constants as fixed_constants
from rlsgen.spec.fixed import formats
from rlsgen.spec.fixed import hold as fixed_hold
from rlsgen.spec.parts import FORMS, LAWS, model_kind, parts_of
from rlsgen.spec.precision import PRECISIONS, Precision
from rlsgen.spec.stages import MAX_STAGES
from rlsgen.spec.tables import (
    MAX_DERIVED,
    BudgetTable,
    ControlTable,
    DerivedTable,
    DiagnosticsTable,
    EstimatorTable,
    GuardTable,
    Identifier,
    ModelTable,
    Number,
    Positive,
    RangesTable,
    Table,
)

MAX_BYTES = 1 << 20
MAX_KEY_DOTS = 16
"""tomllib takes time and memory with the square of a dotted key's parts."""
_STRING_OR_COMMENT = re.compile(
    r'"""(?:\\.|[^\\])*?(?:"{3,5}|\\?\Z)|"(?:\\.|[^"\\\n])*"?|' r"'''.*?(?:'{3,5}|\Z)|'[^'\n]*'?|#[^\n]*", re.DOTALL
)


class Spec(Table):
    """An estimator: its model, its arithmetic, its guards and its budgets."""

    name: Identifier = Field(description="Prefix of every file, symbol and macro")
    precision: Literal["float32", "float64", "fixed32"] = Field("float32", description="The type of all arithmetic")
    optimize: Literal["speed", "size"] = Field("speed", description="Unroll or loop; the bits are the same")
    sample_time: Positive | None = Field(None, description="Seconds between samples")
    signals: dict[Identifier, str] = Field(default_factory=dict, description="The log column behind each signal")
    constants: dict[Identifier, Number] = Field(default_factory=dict, description="Named numbers for expressions")
    intermediates: dict[Identifier, str] = Field(
        default_factory=dict, max_length=MAX_STAGES, description="Named expressions, which others read like signals"
    )
    model: ModelTable = Field(description="What is estimated")
    derived: dict[Identifier, str | DerivedTable] = Field(
        default_factory=dict, max_length=MAX_DERIVED, description="Physical values, as functions of the parameters"
    )
    ranges: RangesTable = Field(default_factory=RangesTable, description="What fixed32 scales its integers by")
    estimator: EstimatorTable = Field(default_factory=EstimatorTable, description="How it is estimated")
    guard: GuardTable = Field(default_factory=GuardTable, description="What keeps it safe")
    control: ControlTable = Field(default_factory=ControlTable, description="What firmware may do at run time")
    diagnostics: DiagnosticsTable = Field(default_factory=DiagnosticsTable, description="What firmware may ask")
    budget: BudgetTable = Field(default_factory=BudgetTable, description="What it may cost on the target")

    def __init__(self, /, **keys: Any) -> None:
        """Takes the keys of a spec file, with tables as dicts. Raises BadInput."""
        try:
            super().__init__(**_plain(keys))
        except ValidationError as error:
            raise BadInput(*messages.describe(error, Spec)) from None
        _ = self.regression
        parts = parts_of(self)
        _refuse(problem for part in parts for problem in (*part.unmet_needs(), *part.refusals()))
        _refuse(problem for part in parts for problem in part.number_refusals())
        _ = self.bounds

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Self:
        try:
            with Path(path).open("rb") as file:
                content = file.read(MAX_BYTES + 1)
            if len(content) > MAX_BYTES:
                raise _unreadable(f"is larger than {MAX_BYTES:,} bytes", "is it a log, not a spec?")
            return cls.parse(content.decode("utf-8-sig"))
        except OSError as error:
            raise _unreadable(f"cannot read the spec {path}: {error.strerror}") from None
        except UnicodeDecodeError:
            raise _unreadable(f"{path}: is not UTF-8 text", "save the spec as UTF-8") from None
        except BadInput as error:
            raise BadInput(*(problem.within(str(path)) for problem in error.problems)) from None

    @classmethod
    def of(cls, spec: "Spec | str | PathLike[str]") -> "Spec":
        """The spec itself, or the one in this file."""
        return spec if isinstance(spec, Spec) else cls.load(spec)

    @classmethod
    def parse(cls, text: str) -> Self:
        lines = re.split(r"\r\n?|\n", text)
        if any(
            part.count(".") > MAX_KEY_DOTS for part in re.split("[,=\n]", _STRING_OR_COMMENT.sub("", "\n".join(lines)))
        ):
            raise _unreadable(f"has a key with over {MAX_KEY_DOTS} dots", "no key needs more than three levels")
        try:
            return cls(**tomllib.loads("\n".join(lines)))
        except BadInput:
            raise
        except ValueError as error:
            # Quoting the line in ASCII reveals pasted no-break spaces and curly quotes.
            place = re.search(r"at line (\d+)", str(error))
            quoted = f" in {lines[int(place[1]) - 1][:80]!a}" if place else ""
            raise _unreadable(f"is not valid TOML: {error}{quoted}") from None
        except RecursionError:
            raise _unreadable("nests lists or tables too deeply", "no key needs more than three levels") from None

    def replace(self, **changes: Any) -> Self:
        """A spec with these keys changed. Tables are merged key by key, and None restores a default."""
        keys = self.as_dict()
        for name, change in changes.items():
            keys[name] = {**keys.get(name, {}), **change} if isinstance(change, Mapping) else change
        return type(self)(**keys)

    def as_dict(self) -> dict[str, Any]:
        """The keys that differ from their defaults."""
        return {name: value for name, value in self.model_dump(exclude_defaults=True).items() if value != {}}

    def as_toml(self) -> str:
        document = tomlkit.document()
        for name, value in self.as_dict().items():
            document[name] = {key: inline(item) for key, item in value.items()} if isinstance(value, dict) else value
        return tomlkit.dumps(document)

    def column(self, signal: str) -> str:
        """The header under which a log holds this signal."""
        return self.signals.get(signal, signal)

    @cached_property
    def without_budget(self) -> Self:
        """What the generated code depends on."""
        return self.replace(budget=None) if "budget" in self.as_dict() else self

    @cached_property
    def fingerprint(self) -> str:
        return hashlib.sha256(self.without_budget.as_toml().encode()).hexdigest()[:16]

    @property
    def real(self) -> Precision:
        return PRECISIONS[self.precision]

    @property
    def is_fixed(self) -> bool:
        return self.precision == "fixed32"

    @cached_property
    def formats(self) -> formats.Formats:
        """Only in fixed32."""
        return formats.resolve(self)

    @cached_property
    def fixed_constants(self) -> fixed_constants.Constants:
        return fixed_constants.resolve(self)

    @cached_property
    def fixed_rule(self) -> fixed_hold.Rule:
        return fixed_hold.resolve(self)

    @property
    def update_time(self) -> float | None:
        """Seconds between updates."""
        return self.sample_time and self.sample_time * self.model.decimate

    @cached_property
    def regression(self) -> regression.Regression:
        kind = model_kind(self)
        return regression.completed(kind.regression(), self, kind.setting)

    @cached_property
    def tracking(self) -> str | None:
        """The name of the tracking law; None in the gradient forms."""
        if not FORMS[self.estimator.form].has_covariance:
            return None
        implied = (law.name for law in LAWS if law(self).given(*law.implied_by))
        return self.estimator.tracking or next(implied, model_kind(self).default_law)

    @property
    def bound(self) -> str:
        """The name of the covariance bound. A window bounds its own."""
        if self.tracking in (None, "window"):
            return self.tracking or "none"
        guard = self.guard
        return guard.bound or ("cyclic" if guard.p_min is None and guard.condition_max is None else "spectral")

    @cached_property
    def derived_values(self) -> tuple[Quantity, ...]:
        return quantities(self, list(self.derived))

    @cached_property
    def trusts_values(self) -> bool:
        """Whether `trusted` goes by the device's own standard errors, and not by the spec's noise and P alone."""
        given = self.diagnostics.trusted
        sizes = given.values() if isinstance(given, dict) else given if isinstance(given, list) else [given]
        names_derived = isinstance(given, dict) and given.keys() & self.derived.keys()
        needs_own = self.estimator.noise is None or names_derived or any(isinstance(size, str) for size in sizes)
        return given is not None and bool(needs_own)

    @cached_property
    def settings(self) -> settings.Settings:
        return settings.resolve(self)

    @cached_property
    def bounds(self) -> bounds.Bounds:
        return bounds.resolve(self)

    def __hash__(self) -> int:
        return hash(self.fingerprint)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Spec) and self.as_dict() == other.as_dict()


def _plain(value: Any) -> Any:
    """Specs built in code bring tuples, NumPy values and None for "not given"."""
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items() if item is not None}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return value.tolist() if hasattr(value, "tolist") else value


def _refuse(problems: Iterable[Problem]) -> None:
    if found := list(problems):
        raise BadInput(*found)


def _unreadable(cause: str, fix: str = "") -> BadInput:
    return BadInput(Problem("unreadable-spec", cause, fix))


def inline(value: Any) -> Any:
    """As a value that tomlkit writes on one line."""
    if isinstance(value, Mapping):
        table = tomlkit.inline_table()
        table.update({key: inline(item) for key, item in value.items()})
        return table
    if isinstance(value, list):
        items = tomlkit.array()
        items.extend(map(inline, value))
        return items
    return value
