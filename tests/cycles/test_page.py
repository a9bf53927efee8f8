import re
from functools import partial

import pytest

from benchmarks.__main__ import PAGE, README, SECTIONS, page_of
from benchmarks.speed.table import Table, write_section
from rlsgen import BadInput


def test_measured_cells_land_in_their_places():
    table = Table(["", "a", "b"], [["x", partial(pow, 10, 4), 7], ["y", None, partial(str, "z")]])
    assert table.markdown(1).splitlines()[2:] == ["| x | 10,000 | 7 |", "| y | – | z |"]


def test_a_section_replaces_only_its_own_text(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("top\n<!-- a -->\nold\n<!-- /a -->\n<!-- b -->\nkept\n<!-- /b -->\n")
    write_section(page, "a", "new \\1\n")
    assert page.read_text() == "top\n<!-- a -->\nnew \\1\n<!-- /a -->\n<!-- b -->\nkept\n<!-- /b -->\n"
    with pytest.raises(BadInput, match="markers"):
        write_section(page, "c", "lost\n")


def test_the_page_has_a_table_for_every_section():
    for page in (PAGE, README):
        marked = re.findall(r"<!-- (\S+) -->\n\|", page.read_text("utf-8"))
        assert set(marked) == {name for name in SECTIONS if page_of(name) == page}
