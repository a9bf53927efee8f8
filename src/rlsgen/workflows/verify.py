"""Check the C against its reference, against least squares, and on the target; and the model against the log."""

from collections.abc import Callable

from rlsgen.analysis.accuracy import check_accuracy
from rlsgen.analysis.accuracy.check import STAGE
from rlsgen.analysis.bias import check_model
from rlsgen.analysis.derived import Expected, check_truth, truths_of
from rlsgen.analysis.guarantees import with_guarantees
from rlsgen.errors import BadInput
from rlsgen.estimator import Estimator
from rlsgen.hil.check import check_hil
from rlsgen.hil.connection import Connection
from rlsgen.parity import check_parity, overruns
from rlsgen.reference import Reference
from rlsgen.scenarios import informative
from rlsgen.verdict import Outcome, Progress, Verdict, no_progress
from rlsgen.workflows.inputs import Inputs


def verify(
    inputs: Inputs,
    connection: Connection | None = None,
    progress: Callable[[str], Progress] = lambda stage: no_progress,
    expect: Expected | None = None,
    jobs: int = -1,
) -> list[Verdict]:
    """Every stage runs, even after one has failed. `rlsgen.verdict.all_passed` gives the overall verdict.

    `expect` holds true values with tolerances, as in {"r0": (0.05, "5%")}, for the end of the log.
    A long log is shared out among `jobs` workers of the joblib backend that is active.
    """
    spec, scenarios = inputs.spec, inputs.scenarios
    if expect and inputs.columns is None:
        raise BadInput("expected values need a log of the plant that has them; give one with --data")
    truths = truths_of(spec, expect or {})
    on_host: list[Verdict] = []

    def check_on_host() -> None:
        if overruns(spec, scenarios):
            summary = "code that writes out of bounds is not run on this computer"
            on_host.append(Verdict(STAGE, Outcome.NOT_APPLICABLE, summary))
            return
        on_host.append(accuracy_stage(inputs, progress(STAGE)))
        if inputs.columns is not None:
            on_host.append(check_model(spec, inputs.columns))
        if truths:
            on_host.append(check_truth(spec, scenarios[0], truths))

    parity = check_parity(spec, scenarios, progress("parity"), jobs, meanwhile=check_on_host)
    # After parity, the host's C has the reference's bits on every one of these samples, at a thousandth of the time.
    reference = Estimator if parity.passed else Reference
    on_target = check_hil(spec, scenarios, connection or Connection(), progress("hil"), reference, jobs)
    return [parity, *on_host, on_target]


def accuracy_stage(inputs: Inputs, progress: Progress = no_progress) -> Verdict:
    """The estimates against least squares, and each operation and guard against its stated property."""
    scenarios = informative(inputs.spec) if inputs.columns is None else inputs.scenarios
    return with_guarantees(inputs.spec, check_accuracy(inputs.spec, scenarios, progress))
