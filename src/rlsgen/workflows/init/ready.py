"""From a log and a ready model to a tuned spec."""

import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import tomlkit
from threadpoolctl import threadpool_limits

from rlsgen.analysis.derived import derived_json
from rlsgen.analysis.identification.fitting import rounded
from rlsgen.analysis.logs import Log, read_log
from rlsgen.analysis.logs.names import Entry, unit_of
from rlsgen.analysis.masks import stretches
from rlsgen.calls import Columns, step_calls
from rlsgen.errors import BadInput, suggestion
from rlsgen.estimator import Estimator
from rlsgen.models import ReadyModel, refusal
from rlsgen.runner import DerivedValue
from rlsgen.spec import Spec
from rlsgen.support.files import protect_inputs, write_if_changed
from rlsgen.support.wording import listed
from rlsgen.workflows.init.draft import check_new_spec, name_from
from rlsgen.workflows.init.ready_columns import match_columns, unit_factor
from rlsgen.workflows.init.ready_fit import prefilter
from rlsgen.workflows.init.ready_tuning import Candidate, Search, computed, measured_constants, memory
from rlsgen.workflows.init.spec_text import add_comment, add_entry

NOISE_READINGS = 200
AT_WORK = 0.1
"""The plant is not at rest while a regressor has this share of its peak."""


@dataclass(frozen=True)
class ModelRequest:
    model: str
    """A built-in model's name, or a path."""
    signals: Mapping[str, str] = field(default_factory=dict)
    constants: Mapping[str, float] = field(default_factory=dict)
    sample_time: float | None = None


@dataclass(frozen=True)
class TunedModel:
    spec: Spec
    text: str
    derived: dict[str, DerivedValue]
    """From the compiled estimator, at the end of the log."""
    decisions: tuple[str, ...]
    notes: tuple[str, ...]
    warnings: tuple[str, ...]

    def as_json(self) -> dict[str, Any]:
        words = {"decisions": self.decisions, "notes": self.notes, "warnings": self.warnings}
        return {"spec": self.spec.as_dict(), "derived": derived_json(self.derived), **words}


def init_model(
    log: Path, request: ModelRequest, path: Path, name: str | None, precision: str | None, force: bool
) -> TunedModel:
    if precision == "fixed32":
        raise BadInput(
            "a ready model's physical values need floating point; for fixed32, use --output and --input or --regressor"
        )
    check_new_spec(path, [log], force)
    protect_inputs(path, [ReadyModel(request.model).path])
    tuned = tune_model(read_log(log), request, name or name_from(path), precision)
    write_if_changed(path, tuned.text)
    return tuned


def tune_model(log: Log, request: ModelRequest, name: str = "estimator", precision: str | None = None) -> TunedModel:
    model = ReadyModel(request.model)
    entries = match_columns(log, model, request.signals)
    spec = _untuned(log, model, entries, request).replace(name=name, precision=precision or model.spec.precision)
    selection = log.select(spec)
    measured = measured_constants(model, selection.columns, spec.constants | {"sample_time": spec.sample_time or 1})
    spec = spec.replace(constants={key: value for key, value in measured.items() if key not in request.constants})
    with threadpool_limits(1):  # On matrices this narrow, BLAS threads only spin.
        search = Search(model, selection.columns, request.constants)
        found = search.best(spec)
        if names := found.implausible:
            values = listed([f"{name} = {found.values[name]:.3g}" for name in names])
            cause = f"{log.name}: the model {model.name} does not fit: it gives {values}, out of range"
            raise refusal(
                cause, "check the columns and their units, and that the log moves the plant in every way that matters"
            )
        found = search.centred(found)
        settings = list(_settings(model, found))
    text = _text(log, model, found.spec, settings)
    if model.tuning.prior and (variance := _usual_noise_variance(Spec.parse(text), selection.columns)):
        text = _text(log, model, found.spec, [*settings, *_prior(model, found, variance)])
    estimator = Estimator(Spec.parse(text))
    estimator.run_signals(selection.columns, keep="last")
    reversed_signals = [
        f"The sign of {signal} is reversed: that puts the values in range."
        for signal in entries
        if found.spec.constants.get(f"{signal}_scale") != spec.constants.get(f"{signal}_scale")
    ]
    chosen = [f"{key} = {found.spec.constants[key]:g}" for key in model.tuning.choices if key not in request.constants]
    decisions = (
        ", ".join(f"{signal} is {entry.header!r}" for signal, entry in entries.items()) + ".",
        *reversed_signals,
        *([f"The log is likeliest with {listed(chosen)}."] if chosen else []),
        *(setting.reason for setting in settings if setting.is_decision),
    )
    derived = estimator.derived()
    warnings = (*_unit_warnings(model, entries, request), *_precision_warnings(derived))
    return TunedModel(estimator.spec, text, derived, decisions, selection.notes, warnings)


def _untuned(log: Log, model: ReadyModel, entries: Mapping[str, Entry], request: ModelRequest) -> Spec:
    for key in request.constants.keys() - model.spec.constants.keys():
        raise refusal(f"the model {model.name} has no constant {key!r}", suggestion(key, model.spec.constants))
    headers = {signal: entry.header for signal, entry in entries.items()}
    sample_time = request.sample_time
    if sample_time is None and not (sample_time := log.sample_time(next(iter(headers.values())))):
        raise refusal(f"{log.name}: has no time column", "give the seconds per row with --sample-time")
    factors = {f"{signal}_scale": unit_factor(entry, model.sensor(signal)) for signal, entry in entries.items()}
    constants = {key: factor for key, factor in factors.items() if factor} | dict(request.constants)
    return model.spec.replace(sample_time=sample_time, signals=headers, constants=constants)


def _unit_warnings(model: ReadyModel, entries: Mapping[str, Entry], request: ModelRequest) -> Iterator[str]:
    for signal, entry in entries.items():
        sensor, key = model.sensor(signal), f"{signal}_scale"
        if sensor.units and unit_of(entry) and not unit_factor(entry, sensor) and key not in request.constants:
            yield (
                f"{entry.header!r} is not in {' or '.join(sensor.units)}, and is taken as it stands. "
                f"To convert it to {next(iter(sensor.units))}, add --set {key}=FACTOR."
            )


def _precision_warnings(derived: Mapping[str, DerivedValue]) -> Iterator[str]:
    if vague := [name for name, each in derived.items() if each.flags or each.standard_error > abs(each.value)]:
        yield f"The end of the log leaves {listed(vague)} undetermined. Record more steps, with a steady spell first."


@dataclass(frozen=True)
class _Setting:
    table: str
    key: str
    value: Any
    reason: str
    is_decision: bool = True


def _settings(model: ReadyModel, found: Candidate) -> Iterator[_Setting]:
    spec, update_time = found.spec, found.spec.update_time or 1
    if (decimate := spec.model.decimate) > 1:
        yield _Setting("model", "decimate", decimate, f"One update per {update_time:.3g} s, from {decimate} samples.")
    if any(found.time_constants):
        seconds = listed([f"{each * update_time:.3g} s" for each in sorted(found.time_constants) if each])
        reason = f"The prefilter that whitens the residual best has its poles at {seconds}."
        yield _Setting("model", "prefilter", prefilter(found.time_constants).as_table(), reason)
    if model.tuning.tolerances:
        known, given = found.known, spec.diagnostics.trusted
        sizes = {key: computed(text, f"ready.tolerances.{key}", known) for key, text in model.tuning.tolerances.items()}
        trusted = (given if isinstance(given, dict) else {}) | {key: rounded(abs(x), 2) for key, x in sizes.items()}
        spec = spec.replace(diagnostics={"trusted": trusted})
        yield _Setting("diagnostics", "trusted", trusted, "", is_decision=False)
    updates, why = memory(model, found, spec)
    seconds_kept = rounded(math.ceil(updates) * update_time, 2)
    yield _Setting("estimator", "forgetting", {"seconds": seconds_kept}, f"The memory of {seconds_kept:g} s is {why}.")
    if model.tuning.gate:
        yield _gate(model.tuning.gate, found, updates)


def _gate(shares: Mapping[str, float], found: Candidate, memory: float) -> _Setting:
    """A gate also stops forgetting at rest, so that a change there takes longer to follow. The log shows the need."""
    # The fit's filter is monic, and the spec's passes a constant unchanged.
    sizes = sum(prefilter(found.time_constants).a) * found.fit.regressor_sizes
    peaks, names = np.quantile(sizes, 0.999, axis=0), found.spec.regression.parameters
    least = peaks * [shares.get(name, np.inf) for name in names]
    gates = {name: rounded(size, 2) for name, size in zip(names, least.tolist(), strict=True) if name in shares}
    is_steady = (sizes < least).all(axis=1) & (sizes > AT_WORK * peaks).any(axis=1)
    if any(stop - start > memory / 2 for start, stop in stretches(is_steady)):
        words = " or ".join(f"{name} has {100 * share:g}%" for name, share in shares.items())
        reason = f"The log has a steady load, so it learns only while the regressor of {words} of its peak."
        return _Setting("guard", "excitation_min", gates, reason)
    line = ", ".join(f"{name} = {size:g}" for name, size in gates.items())
    reason = f"The log has no steady load. If the device has, set guard.excitation_min = {{ {line} }}."
    return _Setting("guard", "excitation_min", None, reason)


def _prior(model: ReadyModel, found: Candidate, noise_variance: float) -> Iterator[_Setting]:
    start = [rounded(value, 6) for value in found.fit.theta]
    yield _Setting("estimator", "theta0", start, "The fit to the log.", is_decision=False)
    names = found.spec.regression.parameters
    spreads = (computed(model.tuning.prior[name], f"ready.prior.{name}", found.known) for name in names)
    p0 = [rounded(spread**2 / noise_variance, 2) for spread in spreads]
    reason = "How far another unit may be from that fit. The first data that tell more overrule it."
    yield _Setting("estimator", "p0", p0, reason, is_decision=False)


def _usual_noise_variance(spec: Spec, columns: Columns) -> float:
    """As the device measures it, which is the unit of p0; changes of the plant only raise it. 0 if never known."""
    estimator, calls, found = Estimator(spec), step_calls(spec, columns), []
    for piece in calls.chunks(len(calls) // NOISE_READINGS + 1):
        estimator.replay(piece, keep=())
        found.append(float(estimator.state["noise_variance"]))
    return float(np.quantile(list(set(found) - {0} or {0}), 0.1))


def _text(log: Log, model: ReadyModel, spec: Spec, settings: list[_Setting]) -> str:
    head, body = tomlkit.document(), model.document()
    add_comment(head, f"Written by rlsgen init from the model {model.name} and {Path(log.name).name}.")
    head.update({"name": spec.name, "precision": spec.precision, "sample_time": spec.sample_time})
    for key in ("precision", "signals"):
        body.pop(key, None)
    for key, value in spec.constants.items():
        body["constants"][key] = int(value) if value.is_integer() and abs(value) < 1e9 else value
    for setting in settings:
        table = body.setdefault(setting.table, tomlkit.table())
        table.pop(setting.key, None)
        if setting.value is None:
            add_comment(table, setting.reason)
        else:
            add_entry(table, setting.key, setting.value, setting.reason)
    text = "\n".join(tomlkit.dumps(part) for part in (head, body, {"signals": spec.signals}))
    return re.sub(r"\n+(?=\[\w+\]\n)", "\n\n", text)  # One blank line before each table.
