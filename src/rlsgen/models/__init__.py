"""Ready models: specs that leave open what depends on the log. docs/models.md describes their files."""

from importlib.resources import files
from pathlib import Path
from typing import Annotated, Any

import tomlkit
from pydantic import Field, ValidationError
from tomlkit.exceptions import TOMLKitError

from rlsgen.errors import BadInput, suggestion
from rlsgen.problems import Problem
from rlsgen.spec import Spec, messages
from rlsgen.spec.document import MAX_BYTES
from rlsgen.spec.expressions import MAX_LAG
from rlsgen.spec.tables import Factor, Identifier, Number, Positive, Table


class ReadyTable(Table):
    """A table that only a ready model has, and no spec."""


class Sensor(ReadyTable):
    names: list[str] = Field(default_factory=list, description="Other words for the signal in a header")
    units: dict[str, Positive] = Field(default_factory=dict, description="Each unit's factor, for SIGNAL_scale")
    reversible: bool = Field(False, description="The log decides the sign of SIGNAL_scale")


class Lags(ReadyTable):
    up_to: int = Field(ge=1, le=MAX_LAG, description="Any whole number from 0 to this")


class Tuning(ReadyTable):
    signals: dict[Identifier, Sensor] = Field(default_factory=dict, description="How to recognise each column")
    measured: dict[Identifier, str] = Field(default_factory=dict, description="Constants from the signals' statistics")
    choices: dict[Identifier, Lags | Annotated[list[Number], Field(min_length=1, max_length=100)]] = Field(
        default_factory=dict, description="Constants that take the likeliest of these values"
    )
    tolerances: dict[Identifier, str] = Field(default_factory=dict, description="For trusted, from the fitted values")
    interval: str | None = Field(None, description="Seconds between updates, from the fitted values")
    poles: int = Field(0, ge=0, le=2, description="Real poles of the prefilter")
    fastest_pole: str = Field("0", description="Their least time constant in seconds, from the fitted values")
    slowest_pole: str = Field("1e30", description="Their greatest")
    fitted: dict[Identifier, str] = Field(
        default_factory=dict, description="Constants from the fitted values; they may only shift the parameters"
    )
    prior: dict[Identifier, str] = Field(
        default_factory=dict, description="Start from the fit, with this standard deviation for each parameter"
    )
    gate: dict[Identifier, Factor] = Field(
        default_factory=dict, description="Learn only while a parameter's regressor has this share of its peak"
    )
    least_memory: str = Field("0", description="In seconds, from the fitted values")
    most_memory: str = Field("1e30", description="In seconds, from the fitted values")


class _File(ReadyTable):
    ready: Tuning


def built_in_names() -> list[str]:
    return sorted(Path(file.name).stem for file in files(__name__).iterdir() if file.name.endswith(".toml"))


class ReadyModel:
    def __init__(self, name: str) -> None:
        """`name` is that of a built-in model, or a path."""
        self.path = Path(str(files(__name__) / f"{name}.toml") if name in built_in_names() else name)
        self.name = self.path.stem
        try:
            self._text = self._read(name)
            keys = tomlkit.parse(self._text).unwrap()
            self.tuning = _File(ready=keys.pop("ready", {})).ready
            self.spec = Spec(**{"sample_time": 1.0} | keys | {"name": "ready"})
            self._check()
        except ValidationError as error:
            raise BadInput(*(problem.within(name) for problem in messages.describe(error, _File))) from None
        except (OSError, UnicodeDecodeError, TOMLKitError) as error:
            raise refusal(f"cannot read the model {name}: {error}", "save it as TOML in UTF-8") from None
        except BadInput as error:
            raise BadInput(*(problem.within(name) for problem in error.problems)) from None

    def document(self) -> Any:
        """The file without [ready], with its comments."""
        document = tomlkit.parse(self._text)
        for key in ("ready", "name", "sample_time"):
            document.pop(key, None)
        return document

    def sensor(self, signal: str) -> Sensor:
        return self.tuning.signals.get(signal, Sensor())

    def _read(self, name: str) -> str:
        if not self.path.is_file():
            raise refusal("is neither a ready model nor a file", suggestion(name, built_in_names()))
        if self.path.stat().st_size > MAX_BYTES:
            raise refusal(f"is larger than {MAX_BYTES:,} bytes", "is it a log, not a model?")
        return self.path.read_text(encoding="utf-8-sig")

    def _check(self) -> None:
        tuning, spec = self.tuning, self.spec
        if not spec.derived or spec.regression.m > 1:
            raise refusal("a ready model has one output per equation, and a [derived] table", "see docs/models.md")
        for signal in tuning.signals.keys() - set(spec.regression.signals):
            raise refusal(f"the model has no signal {signal!r}", suggestion(signal, spec.regression.signals))
        for name in tuning.tolerances.keys() - spec.derived.keys():
            raise refusal(f"there is no derived value {name!r}", suggestion(name, spec.derived))
        parameters = spec.regression.parameters
        for name in {*tuning.prior, *tuning.gate} - set(parameters):
            raise refusal(f"there is no parameter {name!r}", suggestion(name, parameters))
        if tuning.prior and len(tuning.prior) < len(parameters):
            raise refusal("ready.prior leaves out a parameter", f"give one for each of {', '.join(parameters)}")
        scales = [f"{signal}_scale" for signal, sensor in tuning.signals.items() if sensor.units or sensor.reversible]
        for name in {*scales, *tuning.measured, *tuning.fitted, *tuning.choices} - spec.constants.keys():
            raise refusal(f"[ready] sets the constant {name!r}, which is missing", "add it under [constants]")


def refusal(cause: str, fix: str) -> BadInput:
    return BadInput(Problem("ready-model", cause, fix))
