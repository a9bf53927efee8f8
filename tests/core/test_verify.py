"""The main job through the command line, and proof that each of its verdicts can fail."""

import json
import sys
from pathlib import Path

import jinja2
import pytest

from rlsgen import Spec, cli
from rlsgen.codegen import render
from rlsgen.reference.tracking.exponential import Exponential

EXAMPLES = Path(__file__).parents[2] / "examples"
BUCK, LOG = Spec.load(EXAMPLES / "buck.toml"), EXAMPLES / "buck.csv"
STAGES = ("parity", "accuracy", "hil")


@pytest.fixture
def rlsgen(tmp_path, monkeypatch, capsys):
    def run(command, spec, *options):
        (tmp_path / "spec.toml").write_text(spec if isinstance(spec, str) else spec.as_toml())
        monkeypatch.setattr(sys, "argv", ["rlsgen", command, str(tmp_path / "spec.toml"), *map(str, options)])
        with pytest.raises(SystemExit) as exit_:
            cli.main()
        printed = capsys.readouterr()
        return exit_.value.code, json.loads(printed.out) if "--json" in options else printed.out + printed.err

    return run


@pytest.fixture
def miswrite(monkeypatch):
    """Change a template. Code is cached by spec, so give the spec a name of its own."""

    def change(template, right, wrong):
        environment = render.environment()
        source = environment.loader.get_source(environment, template)[0]
        assert right in source
        loader = jinja2.ChoiceLoader([jinja2.DictLoader({template: source.replace(right, wrong)}), environment.loader])
        changed = environment.overlay(loader=loader, cache_size=100)
        monkeypatch.setattr(render, "environment", lambda: changed)

    return change


def test_the_example_passes_on_every_row(rlsgen, tmp_path):
    status, result = rlsgen("verify", BUCK, "--data", LOG, "--json", "--junit", tmp_path / "out.xml")
    assert (status, result["passed"]) == (0, True)
    assert [result[stage]["passed"] for stage in STAGES] == [True] * 3
    assert [(result[stage]["samples"], result[stage]["mismatches"]) for stage in ("parity", "hil")] == [(1000, 0)] * 2
    assert all(stage in (tmp_path / "out.xml").read_text() for stage in STAGES)


@pytest.mark.parametrize("column", [1, 2], ids=["lagged input", "output"])
def test_an_empty_cell_is_reported_and_fails_nothing(rlsgen, tmp_path, column):
    rows = [line.split(",") for line in LOG.read_text().splitlines()]
    rows[300][column] = ""
    (tmp_path / "holed.csv").write_text("\n".join(map(",".join, rows)))
    status, result = rlsgen("verify", BUCK, "--data", tmp_path / "holed.csv", "--json")
    assert (status, result["accuracy"]["samples"]) == (0, 995)
    assert "301" in result["notes"][0]


def test_without_a_log_the_built_in_scenarios_are_used(rlsgen):
    status, printed = rlsgen("verify", BUCK)
    assert status == 0
    assert "modelled from Arm's timings" in printed
    assert printed.endswith("PASSED\n")


def test_a_changed_operation_fails_parity(rlsgen, miswrite):
    miswrite("forms/ud.j2", "* (ratio * inverse);", "* ratio * inverse;")
    status, result = rlsgen("parity", BUCK.replace(name="regrouped"), "--data", LOG, "--json")
    first = result["parity"]["first_mismatch"]
    assert (status, result["passed"]) == (1, False)
    assert first["sample"] < 10
    assert first["field"].startswith("p[")
    assert first["ulps"] in (1, 2)


def test_a_mistake_made_on_both_sides_fails_accuracy_alone(rlsgen, miswrite, monkeypatch):
    def forget_twice(law, sample):
        sample.forgetting = law.factor[0]
        law.row_forgetting = law.factor[0] * law.factor[0]

    miswrite("tracking/exponential.j2", '"forgetting" if sample', '"forgetting * forgetting" if sample')
    monkeypatch.setattr(Exponential, "on_predict", forget_twice)
    status, result = rlsgen("verify", BUCK.replace(name="forgets_twice"), "--data", LOG, "--json")
    assert (status, [result[stage]["passed"] for stage in STAGES]) == (1, [True, False, True])


def test_a_budget_of_20_cycles_fails(rlsgen):
    status, result = rlsgen("verify", BUCK.replace(budget={"cycles": 20}), "--data", LOG, "--json")
    assert (status, [result[stage]["passed"] for stage in STAGES]) == (1, [True, True, False])


def test_a_failure_has_a_code_a_cause_and_a_fix(rlsgen):
    arguments = ("hil", BUCK.replace(budget={"cycles": 20}), "--data", LOG)
    result, printed = rlsgen(*arguments, "--json")[1]["hil"], rlsgen(*arguments)[1]
    [found] = result["diagnostics"]
    assert result["problems"] == [f"{found['cause']}; {found['fix']}"]
    assert f"cause: {found['cause']} [over-budget]" in printed
    assert f"fix:   {found['fix']}" in printed


def test_the_figures_behind_a_verdict_are_printed_only_on_request(rlsgen):
    plain, verbose = (rlsgen("verify", BUCK, "--data", LOG, *options)[1] for options in ((), ("--verbose",)))
    assert [line.split()[0] for line in plain.splitlines() if line[0] != " "] == [*STAGES[:2], "model", "hil", "PASSED"]
    for figure in ("standard errors", "rounding floor", "percentile", "static bound:"):
        assert (figure in plain, figure in verbose) == (False, True)


def test_a_law_without_a_batch_equivalent_is_not_called_passed(rlsgen):
    status, result = rlsgen(
        "verify", BUCK.replace(estimator={"form": "nlms", "forgetting": None}), "--data", LOG, "--json"
    )
    assert (status, result["accuracy"]["outcome"], result["accuracy"]["passed"]) == (0, "not applicable", None)
    printed = rlsgen("verify", BUCK.replace(estimator={"form": "nlms", "forgetting": None}), "--data", LOG)[1]
    assert printed.endswith("PASSED, but accuracy could not be checked\n")


def test_long_work_reports_progress_without_a_terminal(rlsgen, monkeypatch):
    monkeypatch.setattr("rlsgen.cli.output.QUIET_SECONDS", 0)
    assert "parity: 1,000 of 1,000" in rlsgen("parity", BUCK, "--data", LOG)[1]


def test_the_target_is_compared_with_numpy_itself_once_parity_has_failed(rlsgen, miswrite):
    miswrite("forms/ud.j2", "* (ratio * inverse);", "* ratio * inverse;")
    result = rlsgen("verify", BUCK.replace(name="regrouped"), "--data", LOG, "--json")[1]
    assert result["hil"]["mismatches"] > 0


@pytest.mark.parametrize(
    ("spec", "options", "cause"),
    [
        ("name = 'buck'", [], "model"),
        (BUCK, ["--data", "absent.csv"], "absent.csv"),
        (BUCK.replace(signals={"duty": "PWM"}), ["--data", LOG], "voltage"),
        (BUCK, ["--data", LOG, "--report", LOG], "also an input"),
    ],
)
def test_bad_input_exits_with_2_and_its_cause(rlsgen, spec, options, cause):
    status, result = rlsgen("verify", spec, *options, "--json")
    assert (status, result["passed"]) == (2, False)
    assert cause in result["error"]
    assert set(result["diagnostics"][0]) == {"code", "cause", "fix"}


def test_a_missing_port_exits_with_3(rlsgen, tmp_path):
    assert rlsgen("verify", BUCK, "--data", LOG, "--port", tmp_path / "no-port")[0] == 3
