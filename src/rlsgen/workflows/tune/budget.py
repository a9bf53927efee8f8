"""Whether a candidate fits the spec's budget, measured on the emulated target."""

from rlsgen.spec import Spec
from rlsgen.verdict import Outcome, Verdict

_UNITS = {
    "cycles": "modelled cycles",
    "load_cycles": "modelled cycles of load",
    "time": "us modelled",
    "load_time": "us of modelled load",
    "stack": "bytes of stack",
    "flash": "bytes of flash",
    "ram": "bytes of state",
    "derived_cycles": "modelled cycles for derived",
}


def check_budget(spec: Spec) -> Verdict | None:
    """None without a budget. A limit that only a board can measure leaves the verdict open, unless another fails."""
    if not spec.budget.model_dump(exclude={"target", "clock_hz", "instances"}, exclude_none=True):
        return None
    from rlsgen.hil import check_hil
    from rlsgen.hil.timing import NOT_MEASURED
    from rlsgen.scenarios import built_in

    hil = check_hil(spec, built_in(spec))
    figures = {name: figure for name, figure in hil.facts["budgets"].items() if figure["limit"] is not None}
    measured = {name: figure["value"] for name, figure in figures.items() if figure["value"] is not None}
    costs = [
        (f"{value * 1e6:.3g} " if name.endswith("time") else f"{value:,} ") + _UNITS[name]
        for name, value in measured.items()
    ]
    summary, facts = ", ".join(costs) or "not measured", {"target": spec.budget.target, "budgets": figures}
    if hil.failed and all(problem.code == NOT_MEASURED for problem in hil.problems):
        return Verdict("budget", Outcome.NOT_APPLICABLE, summary, notes=hil.problems, facts=facts)
    if hil.failed and all(figure["passed"] for figure in figures.values()):
        summary += ", but its run on the target fails"
    return Verdict("budget", hil.outcome, summary, hil.problems, facts=facts)
