"""Render a spec to C. Python supplies names and literals; the templates hold all of the C."""

import hashlib
import math
import re
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any

import jinja2
import numpy as np
from jinja2.runtime import Macro

from rlsgen.codegen.cache import CompiledTemplates
from rlsgen.codegen.ordering import in_order
from rlsgen.codegen.schedule import Schedule
from rlsgen.declarations import ValueFlag
from rlsgen.interface import Status, interface_of
from rlsgen.spec import Spec
from rlsgen.spec.fixed.saved_format import LOG_MAX, fixed_block
from rlsgen.spec.parts import parts_of
from rlsgen.spec.polynomials import polynomials
from rlsgen.spec.saved_format import saved_format
from rlsgen.version import __version__


@dataclass(frozen=True)
class Code:
    name: str
    header: str
    source: str

    @property
    def files(self) -> dict[str, str]:
        return {f"{self.name}.h": self.header, f"{self.name}.c": self.source}

    @property
    def digest(self) -> str:
        return hashlib.sha256((self.header + self.source).encode()).hexdigest()


@lru_cache(maxsize=32)
def render(spec: Spec, schedule: Schedule | None = None) -> Code:
    """The estimator's header and source: the same bytes for the same spec."""
    spec = spec.without_budget
    header, source = (render_template(f"{_folder(spec)}estimator.{kind}.j2", spec, schedule) for kind in "hc")
    return Code(spec.name, header, source)


def _folder(spec: Spec) -> str:
    """Of the templates that belong to the spec's arithmetic."""
    return "fixed/" if spec.is_fixed else ""


def render_template(template: str, spec: Spec, schedule: Schedule | None = None, /, **more: Any) -> str:
    c_types = {"real": spec.real.c_type, "u32": "uint32_t", "u8": "uint8_t"}
    definitions = _Definitions(spec.name)

    def literal(value: float) -> str:
        """The shortest text that a compiler reads back as the same number. Infinity becomes the largest one."""
        number = np.dtype(spec.precision).type(max(-spec.real.largest, min(value, spec.real.largest)))
        is_moderate = number == 0 or 1e-4 <= abs(number) < 1e6
        text = (np.format_float_positional if is_moderate else np.format_float_scientific)(number, trim="0")
        return text + ("f" if spec.precision == "float32" else "")

    def known_answer() -> object:
        from rlsgen.reference.known_answer import known_answer

        return known_answer(spec)

    names = {
        "spec": spec,
        "name": spec.name,
        "NAME": spec.name.upper(),
        "folder": _folder(spec),
        "parts": parts_of(spec),
        "interface": interface_of(spec),
        "real": spec.real.c_type,
        "c_type": c_types.__getitem__,
        "literal": literal,
        "definitions": definitions,
        "use": definitions.function,
        "constant": definitions.constant,
        "lookup": definitions.lookup,
        "known_answer": known_answer,
    }
    loops = environment().get_template("loops.j2").make_module({**names, "schedule": schedule or Schedule.of(spec)})
    macros = {name: value for name, value in vars(loops).items() if isinstance(value, Macro)}
    return environment().get_template(template).render(**names, **macros, **more)


@cache
def environment() -> jinja2.Environment:
    templates = jinja2.Environment(
        bytecode_cache=CompiledTemplates(),
        loader=jinja2.PackageLoader("rlsgen.templates", "."),
        extensions=["jinja2.ext.do"],
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    templates.globals.update(version=__version__, Status=Status, saved_format=saved_format, polynomials=polynomials)
    templates.globals.update(ValueFlag=ValueFlag, fixed_block=fixed_block, LOG_MAX=LOG_MAX, log2=math.log2)
    templates.globals.update(crc_table=[zlib.crc32(bytes([bits << 4]), 2**32 - 1) ^ 2**32 - 1 for bits in range(16)])
    templates.filters.update(comment_safe=_comment_safe, laid_out=_laid_out, in_order=in_order)
    return templates


class _Definitions:
    """The static functions and constants that the templates have asked for, so that C gets no others."""

    def __init__(self, prefix: str) -> None:
        self._prefix = prefix
        self.lookups: dict[str, tuple[Sequence[int], str]] = {}
        self.functions: dict[str, str] = {}
        self.constants: dict[str, tuple[Sequence[float], str]] = {}

    def function(self, macro: Macro) -> str:
        """Render the macro's function once, after those that it calls, and give its name."""
        name = f"{self._prefix}_{macro.name}"
        if name not in self.functions:
            self.functions[name] = macro(name)
        return name

    def lookup(self, name: str, meaning: str, values: Sequence[int], index: object) -> object:
        """An entry of a table of small indices: the number itself where the index is known."""
        if str(index).removesuffix("u").isdigit():
            return values[int(str(index).removesuffix("u"))]
        if list(values) == list(range(len(values))):
            return index
        name = f"{self._prefix}_{name}".upper()
        self.lookups[name] = (values, meaning)
        return f"(size_t){name}[{index}]"

    def constant(self, name: str, meaning: str, values: float | Sequence[float], index: object = None) -> str:
        """Name a number, or the entry of a table; a table of equal entries becomes a number."""
        values = values if isinstance(values, Sequence) else [values]
        is_table = len(set(values)) > 1
        name = f"{self._prefix}_{name}".upper()
        stored = list(values if is_table else values[:1])
        assert self.constants.setdefault(name, (stored, meaning))[0] == stored, f"{name} has two values"
        return f"{name}[{index}]" if is_table else name


def _comment_safe(text: str) -> str:
    """Escape, as TOML would, whatever could end a C comment, form a trigraph, or upset a compiler's character set."""

    def escaped(match: re.Match[str]) -> str:
        code = ord(match[0])
        return f"\\u{code:04x}" if code < 0x10000 else f"\\U{code:08x}"

    return re.sub(r"[^\n -~]|(?<=\*)/|/(?=\*)|(?<=\?)\?", escaped, text)


def _laid_out(source: str) -> str:
    """Indent by brace depth and space the paragraphs, so that macros can nest without counting spaces."""
    lines: list[str] = []
    depth = 0
    for line in filter(None, map(str.strip, source.splitlines())):
        depth -= line.startswith("}")
        previous = lines[-1] if lines else ""
        if previous == "}" or (line.startswith("/*") and not previous.endswith(("{", "*/"))):
            lines.append("")
        hanging = " " if line.startswith(("* ", "*/")) else "    " if line.startswith(("+ ", "&& ", "|| ")) else ""
        lines.append(line if line.startswith("#") else "    " * depth + hanging + line)
        depth += line.endswith("{")
    return "\n".join(lines) + "\n"
