from rlsgen.cli.options import AsJson, Jobs, OptionalLog, Scheduler, SpecPath, Verbose
from rlsgen.cli.output import finish, progress_bars


def command(
    spec: SpecPath,
    data: OptionalLog = None,
    jobs: Jobs = -1,
    scheduler: Scheduler = None,
    verbose: Verbose = False,
    as_json: AsJson = False,
) -> None:
    """Compare the compiled C with the NumPy reference, bit for bit."""
    from rlsgen.parity import check_parity
    from rlsgen.workflows.inputs import load
    from rlsgen.workflows.workers import on_cluster

    inputs = load(spec, data)
    with on_cluster(scheduler), progress_bars() as bar:
        verdict = check_parity(inputs.spec, inputs.scenarios, bar("parity"), jobs)
    finish([verdict], as_json, verbose, inputs.notes)
