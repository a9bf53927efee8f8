"""rlsgen tune"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from rlsgen.cli.options import AsJson, Jobs, ReportPath, Scheduler, SpecPath, Verbose
from rlsgen.cli.output import print_json, print_notes, print_table, print_verdicts, progress_bars
from rlsgen.errors import BadInput

if TYPE_CHECKING:
    from rlsgen.workflows.tune import Tuning

MOST_NOTES = 20


def command(
    spec: SpecPath,
    data: Annotated[list[Path], typer.Option("--data", metavar="LOG...", help="Logs, or - for standard input.")],
    more: Annotated[list[Path] | None, typer.Argument(metavar="LOG", hidden=True)] = None,
    write: Annotated[
        bool, typer.Option("--write", help="Put the recommendation into SPEC, keeping its comments.")
    ] = False,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="SPEC", help="Write the recommended spec to a new file.")
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace that file if it exists.")] = False,
    factors: Annotated[int, typer.Option(metavar="N", help="How many forgetting factors to try.")] = 30,
    forgetting: Annotated[
        list[float] | None, typer.Option(metavar="X", help="Try only this factor; may be repeated.")
    ] = None,
    law: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Try only this tracking law; may be repeated.")
    ] = None,
    form: Annotated[list[str] | None, typer.Option(metavar="NAME", help="Try only this form; may be repeated.")] = None,
    jobs: Jobs = -1,
    scheduler: Scheduler = None,
    report: ReportPath = None,
    verbose: Verbose = False,
    as_json: AsJson = False,
) -> None:
    """Compare forgetting factors, tracking laws and forms on logs, and recommend one."""
    from rlsgen.spec import Spec
    from rlsgen.workflows.tune import tune
    from rlsgen.workflows.tune.candidates import FORMS, LAWS
    from rlsgen.workflows.tune.files import check_destinations, write_spec
    from rlsgen.workflows.workers import on_cluster

    if write and output:
        raise BadInput("--write changes SPEC itself, and -o writes another file; give one of them")
    given, logs, output = Spec.load(spec), [*data, *(more or ())], spec if write else output
    check_destinations(spec, logs, output, report, force)
    with on_cluster(scheduler), progress_bars() as bar:
        choices = {"factors": forgetting or factors, "laws": law or LAWS, "forms": form or FORMS}
        tuning = tune(given, logs, **choices, jobs=jobs, progress=bar("tune"))  # type: ignore[arg-type]
    if report:
        from rlsgen.workflows.tune.report import write_report

        write_report(report, tuning)
    if not tuning.passed:
        output = None
    if output:
        write_spec(spec, tuning.spec, output)

    if as_json:
        print_json({**tuning.as_json(), "path": output and str(output)})
    else:
        _print_tuning(tuning, verbose)
        for path in filter(None, (output, report)):
            typer.echo(f"wrote {path}")
        if not tuning.passed:
            typer.echo("No candidate passes, so no spec was written.")
        elif not output and tuning.spec != given:
            typer.echo("To keep it, add --write or -o SPEC.")
    raise typer.Exit(0 if tuning.passed else 1)


def _print_tuning(tuning: "Tuning", verbose: bool) -> None:
    import tomlkit

    from rlsgen.workflows.tune.files import changed_keys
    from rlsgen.workflows.tune.words import HEADER, LEGEND, shortlist, table_row

    notes, chosen = list(tuning.notes), tuning.recommended
    if len(notes) > MOST_NOTES:
        notes[MOST_NOTES:] = [f"{len(notes) - MOST_NOTES:,} more notes are in the output of --json."]
    print_notes(notes)
    shown = shortlist(chosen, tuning.current, tuning.entries, tuning.forms)
    print_table([("", *HEADER), *(("*" * (entry is chosen), *table_row(entry)) for entry in shown)])
    typer.echo(LEGEND)

    typer.secho(f"\n{'Recommended' if tuning.passed else 'Nearest'}: {chosen.candidate.label}", bold=True)
    for reason in tuning.reasons:
        typer.echo(f"  {reason}")
    print_verdicts(tuning.verdicts, verbose)
    changes = changed_keys(tuning.current.candidate.spec, tuning.spec)
    typer.echo("\n[estimator]" if changes else "\nThe spec has these settings already.")
    for key, value in changes.items():
        typer.echo(f"# remove {key}" if value is None else tomlkit.dumps({key: value}).rstrip())
