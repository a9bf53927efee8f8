"""Match a ready model's signals to a log's columns, by name and unit."""

import re
from collections.abc import Mapping

from rlsgen.analysis.logs import Log, names
from rlsgen.errors import suggestion
from rlsgen.models import ReadyModel, Sensor, refusal
from rlsgen.support.wording import listed

_BRACKETED = re.compile(r"\([^()]*\)|\[(?!\d+\])[^\[\]]*\]")


def match_columns(log: Log, model: ReadyModel, given: Mapping[str, str]) -> dict[str, names.Entry]:
    signals = model.spec.regression.signals
    for signal in given.keys() - set(signals):
        raise refusal(f"the model {model.name} has no signal {signal!r}", suggestion(signal, signals))
    found = {signal: names.require(log.entries, header) for signal, header in given.items()}
    clock = log.clock.header if log.clock else None
    for signal in (signal for signal in signals if signal not in given):
        taken = {clock, *(entry.header for entry in found.values())}
        free = [entry for entry in log.entries if entry.header not in taken]
        matches = _best_matches(free, signal, model.sensor(signal))
        if len(matches) != 1:
            headers = listed([repr(entry.header) for entry in matches or log.entries], 30)
            cause = f"{headers} could each be" if matches else f"none of {headers} is clearly"
            units = "" if matches else ", ".join(model.sensor(signal).units)
            cause += f" the signal {signal}" + f", whose known units are {units}" * bool(units)
            raise refusal(f"{log.name}: {cause}", f"name its column: --signal {signal}=COLUMN")
        found[signal] = matches[0]
    for signal, entry in found.items():
        if others := [other for other in found if other != signal and found[other].header == entry.header]:
            raise refusal(f"{signal} and {others[0]} are both {entry.header!r}", "give each its own column")
    return {signal: found[signal] for signal in signals}


def unit_factor(entry: names.Entry, sensor: Sensor) -> float | None:
    """None if the model does not know the column's unit. Without brackets, a header may end in one, as in I_mA."""
    stated = names.unit_of(entry)
    last = re.split(r"[_ ]", entry.field.strip())[-1]
    unit = re.sub(r"[ .*·-]", "", stated or last).replace("°", "deg")
    factors = [factor for name, factor in sensor.units.items() if name.lower() == unit.lower()]
    return factors[0] if factors else None


def _best_matches(entries: list[names.Entry], signal: str, sensor: Sensor) -> list[names.Entry]:
    """The whole name counts first, then one word of it, then the unit alone. A foreign unit rules a column out."""
    wanted = {"".join(_words(name)) for name in (signal, *sensor.names)}
    in_unit = [entry for entry in entries if unit_factor(entry, sensor)]
    possible = [entry for entry in entries if not (sensor.units and names.unit_of(entry)) or unit_factor(entry, sensor)]
    whole = [entry for entry in possible if "".join(_words(entry.field)) in wanted]
    return whole or [entry for entry in possible if wanted & set(_words(entry.field))] or in_unit


def _words(header: str) -> list[str]:
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+", _BRACKETED.sub("", header))]
