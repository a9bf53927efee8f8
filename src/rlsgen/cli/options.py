"""Arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

SpecPath = Annotated[Path, typer.Argument(metavar="SPEC", help="The spec, a TOML file.", show_default=False)]
OptionalLog = Annotated[
    Path | None,
    typer.Option("--data", metavar="LOG", help="A log, or - for standard input. Without it: built-in scenarios."),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON object and nothing else.")]
Verbose = Annotated[bool, typer.Option("--verbose", "-v", help="Also print the figures behind each verdict.")]
ReportPath = Annotated[
    Path | None, typer.Option("--report", metavar="FILE.html", help="Also write a self-contained HTML report.")
]
Jobs = Annotated[int, typer.Option(metavar="N", help="Workers; -1 is one for each core.")]
Scheduler = Annotated[str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask scheduler.")]
