"""Turn pydantic's findings into problems that name the key and the fix."""

from collections.abc import Iterator
from typing import Any, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from rlsgen.errors import suggestion
from rlsgen.problems import Problem
from rlsgen.spec.refusals import invalid_key, invalid_value, missing

MAX_PROBLEMS = 12
_TYPE_NAMES = {
    "float_type": "a number (without quotes, with a decimal point)",
    "int_type": "a whole number (without quotes)",
    "string_type": "text in quotes",
    "bool_type": "true or false",
    "list_type": "a list",
    "dict_type": "a table",
    "model_type": "a table",
}


def describe(error: ValidationError, root: type[BaseModel]) -> list[Problem]:
    """A value that fits no branch of a union fails once per branch; the branch of its own type explains why."""
    by_key: dict[str, list[tuple[ErrorDetails, type[BaseModel]]]] = {}
    for detail in error.errors():
        key, table = _locate(detail, root)
        by_key.setdefault(key, []).append((detail, table))
    problems = []
    for key, found in by_key.items():
        specific = [(detail, table) for detail, table in found if detail["type"] not in _TYPE_NAMES]
        if specific:
            problems.append(_explain(key, *specific[0], root))
        elif not any(other.startswith((f"{key}.", f"{key}[")) for other in by_key):
            kinds = dict.fromkeys(_TYPE_NAMES[detail["type"]] for detail, _ in found)
            problems.append(invalid_value(key, f"must be {' or '.join(kinds)}, not {_shown(found[0][0]['input'])}", ""))
        if len(problems) == MAX_PROBLEMS:
            break
    return problems


def _tables_in(annotation: Any) -> Iterator[type[BaseModel]]:
    if arguments := get_args(annotation):
        for argument in arguments:
            yield from _tables_in(argument)
    elif isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation


def _locate(detail: ErrorDetails, root: type[BaseModel]) -> tuple[str, type[BaseModel]]:
    """The dotted key without pydantic's names for union branches, and the table that holds it."""
    key, holder = "", root
    table: type[BaseModel] | None = root
    previous = ""
    for position, part in enumerate(detail["loc"], 1):
        if isinstance(part, int):
            key += f"[{part}]"
        elif previous == "derived" or (key.startswith(".ranges.") and key.count(".") == 2):
            key += f".{part}"
        elif table and part in table.model_fields:
            key, holder = f"{key}.{part}", table
            table = next(_tables_in(table.model_fields[part].annotation), None)
        elif table and detail["type"] == "extra_forbidden" and position == len(detail["loc"]):
            key, holder = f"{key}.{part}", table
        elif previous.startswith("dict[") or previous == "signals":
            key += f".{part}"
        previous = str(part)
    return key.lstrip("."), holder


def _explain(key: str, detail: ErrorDetails, table: type[BaseModel], root: type[BaseModel]) -> Problem:
    last, value = str(detail["loc"][-1]), detail["input"]
    match detail["type"]:
        case "extra_forbidden":
            if last in root.model_fields:
                return invalid_key(key, "unknown key here", "move it to the top of the spec, above the first table")
            for name, field in root.model_fields.items():
                if any(last in other.model_fields for other in _tables_in(field.annotation)):
                    return invalid_key(key, "unknown key here", f"move it under [{name}]")
            return invalid_key(key, "unknown key", suggestion(last, table.model_fields))
        case "missing":
            return missing(key, "is missing", f"add it ({table.model_fields[last].description})")
        case "literal_error":
            choices = detail["ctx"]["expected"].split("'")[1::2]
            return invalid_value(key, f"{_shown(value)} is unknown", suggestion(str(value), choices))
        case "string_pattern_mismatch" if last == "unit":
            cause = f"{_shown(value)} must be one line of text"
        case "string_pattern_mismatch":
            cause = f"{_shown(value)} must start with a letter and hold only ASCII letters, digits and _"
        case "too_long" | "too_short":
            cause = detail["msg"].replace(" after validation", "").replace("List should", "must")
        case _:
            rule = detail["msg"].replace("Input should", "must").replace("String should", "must")
            cause = f"{rule}, not {_shown(value)}"
    return invalid_value(key, cause, "")


def _shown(value: object) -> str:
    text = repr(value)
    return text if len(text) <= 60 else f"{text[:57]}..."
