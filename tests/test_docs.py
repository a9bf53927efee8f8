"""The docs' commands and snippets run, in order, in a copy of the examples."""

import os
import re
import shlex
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from rlsgen import Spec
from rlsgen.codegen.render import render
from rlsgen.codegen.toolchain import build, zig
from rlsgen.spec import tables

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
MODEL = {"name": "est", "sample_time": 1, "model": {"output": "y", "regressors": ["u"]}}


def blocks(page):
    return re.findall(r"^```(\w*)\n(.*?)^```", page.read_text(encoding="utf-8"), re.M | re.S)


def run(folder, *arguments):
    environment = os.environ | {"PYTHONUTF8": "1"}
    done = subprocess.run([sys.executable, *arguments], cwd=folder, capture_output=True, text=True, env=environment)
    assert done.returncode == 0, f"{arguments}\n{done.stdout}{done.stderr}"


@pytest.mark.parametrize(
    "page",
    [
        page if page.stem in ("README", "tutorial") else pytest.param(page, marks=pytest.mark.slow)
        for page in PAGES
        if blocks(page)
    ],
    ids=lambda page: page.stem,
)
def test_every_block_works(page, tmp_path):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    headers = {}
    for language, text in blocks(page):
        assert language in ("sh", "python", "toml", "c", "text", "json", "cmake"), "a block needs a known language"
        if language == "toml":
            keys = tomllib.loads(text)
            headers |= render(Spec(**keys if "name" in keys else MODEL | keys)).files
        elif language == "python":
            run(tmp_path, "-c", text)
        elif language == "sh":
            for program, *arguments in filter(None, (shlex.split(line, comments=True) for line in text.splitlines())):
                run(tmp_path, *{"rlsgen": ["-m", "rlsgen"], "python": []}[program], *arguments)
        elif language == "c" and page.stem in ("README", "tutorial", "c-api", "fixed-point"):
            headers |= {path.name: path.read_text() for path in tmp_path.rglob("*.h")}
            build(
                zig(), ["-Wall", "-Wextra", "-Werror", "-c", "snippet.c"], {**headers, "snippet.c": text}, "snippet.o"
            )


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        path = page.parent / target if target else page
        assert path.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(encoding="utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text(encoding="utf-8")
    assert [page.name for page in PAGES[1:] if f"docs/{page.name}" not in readme] == []


def test_every_key_of_the_spec_is_documented():
    page = (ROOT / "docs" / "spec.md").read_text(encoding="utf-8")
    keys = {key for table in tables.Table.__subclasses__() for key in table.model_fields}
    assert [key for key in keys if not re.search(rf"`[\[{{]? ?(\w+\.)?{key}\b", page)] == []


def test_every_problem_code_is_documented():
    folders = [ROOT / name for name in ("src", "codegen", "hil")]
    source = "\n".join(path.read_text(encoding="utf-8") for folder in folders for path in folder.rglob("*.py"))
    codes = set(re.findall(r'(?:\bProblem\(\s*|_kind\(|^    code = |^NOT_MEASURED = )"([^"]+)"', source, re.M))
    page = (ROOT / "docs" / "problems.md").read_text(encoding="utf-8")
    assert {"over-budget", "bad-input", "not-measured", "wrong-law"} <= codes
    assert codes - set(re.findall(r"^\| `([a-z-]+)` \|", page, re.M)) == set()
