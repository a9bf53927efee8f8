"""cppcheck and its MISRA C:2012 add-on find what docs/misra.md lists in the generated C, and nothing else."""

import json
import re
from pathlib import Path
from typing import get_args

import pytest
from fixed_specs import random_fixed_spec
from hil_rig import needs
from package_rig import run, write
from specs import plain, random_spec, with_method

from rlsgen import Spec
from rlsgen.codegen.render import render
from rlsgen.spec import tables

pytestmark = needs("cppcheck")

PAGE = (Path(__file__).parents[2] / "docs/misra.md").read_text("utf-8")
OPTIONS = re.search(r"^cppcheck (.*) cell\.c$", PAGE, re.MULTILINE)[1].split()
LISTED = {
    finding: re.findall(r"`(.+?)`", marks)
    for finding, marks in re.findall(r"^\| `([\w.-]+)` \|[^|]*\|([^|]*)\|", PAGE, re.MULTILINE)
}
"""Each finding, with the texts of which its line must hold one; none means any line."""
LONGEST_NAME = int(re.search(r"up to (\d+) characters", PAGE)[1])
TABLES = ("model", "estimator", "guard", "control", "diagnostics")
CHOICES = {"method": tables.Method, "form": tables.Form, "tracking": tables.Tracking, "bound": tables.Bound}


def features(spec):
    keys = {(table, key) for table in TABLES for key in spec.as_dict().get(table, ())}
    choices = {("form", spec.estimator.form), ("tracking", spec.settings.tracking), ("bound", spec.settings.bound)}
    choices.add(("method", spec.estimator.method))
    return {(*feature, spec.optimize) for feature in keys | choices | {("precision", spec.precision)}}


def covering_specs():
    """Few specs that, for speed and again for size, use every key and every choice."""
    rare = {"p_min": 1e-8, "condition_max": 1e7, "outlier_sigmas": 3, "outlier_run": 2}
    diagnostics = {"trusted": 0.1, "trusted_window": 50}
    arx = Spec(name="est", model={"output": "y", "arx": {"input": "u", "na": 3, "nb": 1}, "predictor": True})
    by_hand = [
        plain(3, guard=rare, forgetting=0.9, noise=0.1).replace(diagnostics=diagnostics),
        plain(2).replace(estimator={"forgetting_min": 0.9}, control={"forgetting": True}),
        *(with_method(arx, method) for method in ("output_error", "armax")),
        with_method(plain(2), "instrumental"),
        plain(2, form="nlms", regularizer=1e-3).replace(model={"parameters": ["a", "b"]}),
    ]
    pool = [
        *(spec.replace(optimize=way) for spec in by_hand for way in ("speed", "size")),
        *map(random_spec, range(150)),
    ]
    offers = {spec: features(spec) for spec in pool}
    wanted = {(table, key) for table in TABLES for key in Spec.model_fields[table].annotation.model_fields}
    wanted |= {(key, choice) for key, choices in CHOICES.items() for choice in get_args(choices)}
    missing = {(*feature, way) for feature in wanted for way in ("speed", "size")}
    while missing:
        best = max(offers, key=lambda spec: len(offers[spec] & missing))
        assert offers[best] & missing, f"no spec uses {missing}"
        missing -= offers[best]
        yield best


def findings(folder, sources, *defines):
    write(folder, sources)
    units = [folder / name for name in sources if name.endswith(".c")]
    # cppcheck shows equal messages on one line only once, so each rule needs a text of its own.
    rules = [f"{group}.{rule}" for group in range(1, 23) for rule in range(1, 22)]
    texts = "Appendix A Summary of guidelines\n" + "".join(f"Rule {rule}\nText of {rule}\n\n" for rule in rules)
    addon = json.dumps({"script": "misra.py", "args": [f"--rule-texts={folder / 'rules.txt'}"]})
    write(folder, {"rules.txt": texts, "misra.json": addon})
    options = [f"--addon={folder / 'misra.json'}" if option == "--addon=misra" else option for option in OPTIONS]
    printed = run("cppcheck", "-q", *options, *defines, "--template={id}\t{file}\t{line}", *units)
    found = [line.split("\t") for line in printed.splitlines()]
    assert all(len(fields) == 3 for fields in found), printed
    return {(finding, sources[Path(file).name].splitlines()[int(line) - 1].strip()) for finding, file, line in found}


def findings_in(folder, specs, *defines):
    named = (spec.replace(name=f"cell{index}_".ljust(LONGEST_NAME, "x")) for index, spec in enumerate(specs))
    return findings(folder, {name: text for spec in named for name, text in render(spec).files.items()}, *defines)


def unlisted(found):
    return sorted(
        (finding, line)
        for finding, line in found
        if finding not in LISTED or not any(mark in line for mark in LISTED[finding] or [""])
    )


def test_every_feature_raises_only_what_is_listed_and_every_deviation_is_needed(tmp_path):
    found = findings_in(tmp_path, [*covering_specs(), *map(random_fixed_spec, range(3))], "-D__GNUC__")
    assert not unlisted(found)
    assert {finding for finding in LISTED if finding.startswith("misra")} <= {finding for finding, _ in found}


@pytest.mark.slow
@pytest.mark.parametrize(("first", "defines"), [(200, ["-D__GNUC__"]), (300, [])], ids=["gnu", "other compilers"])
def test_random_combinations_raise_only_what_is_listed(tmp_path, first, defines):
    assert not unlisted(findings_in(tmp_path, map(random_spec, range(first, first + 25)), *defines))


@pytest.mark.slow
def test_integer_code_raises_only_what_is_listed(tmp_path):
    assert not unlisted(findings_in(tmp_path, map(random_fixed_spec, range(3, 14))))


def test_derived_values_raise_only_what_is_listed(tmp_path):
    derived = {"ratio": {"value": "-2 / ln(p1 / p2)", "range": [0, 9]}, "twice": "2 * ratio", "fixed": "pi"}
    more = {"derived": derived, "diagnostics": {"trusted": {"ratio": "5%", "p1": 0.1}}}
    specs = [plain(2, more=more, forgetting=0.99), plain(6, more=more | {"optimize": "size"}, form="standard")]
    assert not unlisted(findings_in(tmp_path, specs, "-D__GNUC__"))


def test_a_violation_would_be_noticed(tmp_path):
    files = render(plain(2)).files
    files["est.c"] += "void est_more(int a);\nvoid est_more(int a)\n{\n    if (a) est_more(0);\n}\n"
    broken = {finding for finding, _ in unlisted(findings(tmp_path, files))}
    assert {"misra-c2012-14.4", "misra-c2012-15.6", "misra-c2012-17.2"} <= broken
