"""What `verify` and `hil` share: the options for a target, and the files that they write."""

import inspect
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Annotated

import typer

from rlsgen.cli.hil_options import Baud, Board, Compiler, Flags, Flash, JunitPath, Port, Target, Timeout
from rlsgen.cli.options import AsJson, Jobs, OptionalLog, ReportPath, Scheduler, SpecPath, Verbose
from rlsgen.cli.output import finish, progress_bars
from rlsgen.hil.connection import BAUD, TIMEOUT, Connection
from rlsgen.verdict import Verdict

Check = Callable[..., Sequence[Verdict]]
"""It takes the inputs, the connection and a maker of progress bars; and `expect` and `jobs`, if it has those."""
Expect = Annotated[
    list[str] | None,
    typer.Option(
        metavar="NAME=VALUE:TOL", help="A true value at the end of the log, as in r0=0.05:5%. Repeat for more."
    ),
]


def _protect(spec: Path, data: Path | None, junit: Path | None, report: Path | None) -> None:
    """Refuse bad output paths now: a run on a board can be long, and an error in an input is written to `junit`."""
    from rlsgen.workflows.outputs import check_outputs

    inputs = [spec]
    if data:
        from rlsgen.analysis.logs.formats import file_and_part

        inputs.append(file_and_part(data)[0])
    check_outputs(None, report, inputs, junit)


def target_command(check: Check) -> Callable[..., None]:
    """The command that runs `check`, whose docstring becomes its help."""
    takes = inspect.signature(check).parameters
    left_out = {"expect": "expect" not in takes, "jobs": "jobs" not in takes, "scheduler": "jobs" not in takes}

    def command(
        spec: SpecPath,
        data: OptionalLog = None,
        expect: Expect = None,
        target: Target = None,
        port: Port = None,
        baud: Baud = BAUD,
        board: Board = None,
        compiler: Compiler = None,
        flags: Flags = "",
        flash: Flash = None,
        timeout: Timeout = TIMEOUT,
        jobs: Jobs = -1,
        scheduler: Scheduler = None,
        junit: JunitPath = None,
        report: ReportPath = None,
        verbose: Verbose = False,
        as_json: AsJson = False,
    ) -> None:
        from rlsgen.hil.junit import errors_to_junit, write_junit
        from rlsgen.workflows.inputs import load
        from rlsgen.workflows.workers import on_cluster

        _protect(spec, data, junit, report)
        with errors_to_junit(junit), on_cluster(scheduler), progress_bars() as bar:
            connection = Connection(target, port, baud, board, compiler, flags, flash, timeout)
            inputs = load(spec, data)
            own = {"expect": expect or [], "jobs": jobs}
            verdicts = check(inputs, connection, bar, **{name: own[name] for name in own if name in takes})
            if report:
                from rlsgen.workflows.report import write_check_report

                write_check_report(report, inputs, verdicts)
        if junit:
            write_junit(junit, verdicts, inputs.spec.name)
        finish(verdicts, as_json, verbose, inputs.notes)

    options = [each for each in inspect.signature(command).parameters.values() if not left_out.get(each.name)]
    command.__dict__["__signature__"] = inspect.Signature(options)
    command.__doc__ = check.__doc__
    return command
