"""`verify` catches every fault of the table, without a log."""

import pytest
from planted.faults import FAULTS, QUICK

from rlsgen.codegen import render as rendering
from rlsgen.estimator import Estimator
from rlsgen.hil import Connection
from rlsgen.scenarios import informative
from rlsgen.verdict import Outcome, Verdict, all_passed
from rlsgen.workflows import verify as workflow
from rlsgen.workflows.inputs import Inputs, load


def planted(monkeypatch, name):
    fault, original = FAULTS[name], rendering.render_template

    def edited(template, spec, *more, **named):
        def render(**changes):
            return original(template, spec.replace(**changes), *more, **named)

        is_target = template.endswith("estimator.c.j2") and spec == target
        return fault.plant(render(), render) if is_target else render()

    # The column's name keeps this spec apart from every other in the caches of this process.
    target = fault.spec.replace(signals={fault.spec.regression.signals[0]: name})
    monkeypatch.setattr(rendering, "render_template", edited)
    return target


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=[pytest.mark.slow] * (k >= QUICK)) for k, name in enumerate(FAULTS)]
)
def test_verify_catches(monkeypatch, name):
    fault, spec = FAULTS[name], planted(monkeypatch, name)
    if "accuracy" in fault.stages:
        monkeypatch.setattr("rlsgen.parity.Reference", Estimator)
    if "hil" not in fault.stages:  # It has no say in these, and takes most of the time.
        monkeypatch.setattr(workflow, "check_hil", lambda *_: Verdict("hil", Outcome.NOT_APPLICABLE, ""))
    inputs = load(spec) if fault.code == "out-of-bounds" else Inputs(spec, tuple(informative(spec)))
    verdicts = {each.stage: each for each in workflow.verify(inputs, Connection(**dict(fault.connection)))}
    assert not all_passed(list(verdicts.values()))
    assert verdicts["parity"].passed or "parity" in fault.stages
    for verdict in map(verdicts.get, fault.stages):
        assert verdict.failed
        assert any(each.code == fault.code and fault.culprit in each.cause for each in verdict.problems)
