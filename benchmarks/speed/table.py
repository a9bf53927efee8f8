"""Tables whose cells are measured in parallel, and their place in the manual."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from joblib import Parallel, delayed

from rlsgen.errors import BadInput
from rlsgen.support.files import write_if_changed

Cell = str | int | None | Callable[[], object]
"""A value, or what measures it."""


@dataclass(frozen=True)
class Table:
    header: Sequence[str]
    rows: Sequence[Sequence[Cell]]

    def markdown(self, jobs: int) -> str:
        measured = iter(Parallel(jobs)(delayed(cell)() for row in self.rows for cell in row if callable(cell)))
        rows = [[_text(next(measured) if callable(cell) else cell) for cell in row] for row in self.rows]
        rule = ["---", *["--:"] * (len(self.header) - 1)]
        return "".join(f"| {' | '.join(row)} |\n" for row in (self.header, rule, *rows))


def by_size(rows: Iterable[tuple[str, Callable[[int], object]]], sizes: Sequence[int]) -> Table:
    return Table(["", *(f"n = {n}" for n in sizes)], [[name, *(partial(f, n) for n in sizes)] for name, f in rows])


def _text(value: object) -> str:
    return "–" if value is None else f"{value:,}" if isinstance(value, int) else str(value)


def write_section(page: Path, name: str, text: str) -> None:
    """Replace what lies between `<!-- name -->` and `<!-- /name -->`."""
    start, end = f"<!-- {name} -->\n", f"<!-- /{name} -->"
    pattern = f"{re.escape(start)}.*?{re.escape(end)}"
    content, found = re.subn(pattern, lambda _: start + text + end, page.read_text("utf-8"), flags=re.DOTALL)
    if found != 1:
        raise BadInput(f"{page} needs one pair of the markers {start.strip()} and {end}, and has {found}")
    write_if_changed(page, content)
