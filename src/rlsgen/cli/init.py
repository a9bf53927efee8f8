"""rlsgen init"""

from collections.abc import Callable
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

import typer
from typer.core import TyperCommand

from rlsgen.cli.options import AsJson, Verbose
from rlsgen.cli.output import print_derived, print_json, print_notes, print_verdicts
from rlsgen.errors import BadInput

if TYPE_CHECKING:
    from rlsgen.workflows.init.ready import TunedModel

T = TypeVar("T")
_CHOSEN = "By default the likeliest."
_LISTS = ("--output", "--regressor", "--input", "--nb", "--nk", "--signal", "--set")


class Parser(TyperCommand):
    """Repeats an option before each further value: Click would forget which option a value followed."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        has_value = {name: not getattr(each, "is_flag", True) for each in self.get_params(ctx) for name in each.opts}
        words, option, has_log = list[str](), "", False
        for word in (rest := iter(args)):
            if word == "--":
                words += [word, *rest]
            elif word.startswith("--") or word[:2] in has_value:
                option = word.partition("=")[0]
                words += [word, *islice(rest, int(has_value.get(word, False)))]
            elif has_log and option in _LISTS:
                words += [option, word]
            else:
                words, has_log = [*words, word], True
        return super().parse_args(ctx, words)


def command(
    log: Annotated[Path, typer.Argument(metavar="LOG", help="A log, or - for standard input.", show_default=False)],
    spec: Annotated[Path, typer.Option("-o", "--spec", metavar="SPEC", help="The spec to write.")],
    ready: Annotated[
        str | None,
        typer.Option("--model", metavar="NAME", help="axis, cell, first_order, motor, three_axis, or a model's file."),
    ] = None,
    signals: Annotated[
        list[str] | None,
        typer.Option("--signal", metavar="NAME=COL", help="With --model: a signal's column, if it is not obvious."),
    ] = None,
    constants: Annotated[
        list[str] | None, typer.Option("--set", metavar="NAME=NUMBER", help="With --model: set one of its constants.")
    ] = None,
    sample_time: Annotated[
        float | None, typer.Option(metavar="SECONDS", help="With --model: by default the log's usual step.")
    ] = None,
    outputs: Annotated[
        list[str] | None, typer.Option("--output", metavar="COL", help="Without --model: the column to predict.")
    ] = None,
    regressors: Annotated[
        list[str] | None,
        typer.Option("--regressor", metavar="COL...", help="The model's terms: columns, or expressions such as x**2."),
    ] = None,
    inputs: Annotated[
        list[str] | None, typer.Option("--input", metavar="COL...", help="The inputs of an ARX model.")
    ] = None,
    na: Annotated[int | None, typer.Option(metavar="N", min=0, max=64, help=f"ARX: past outputs. {_CHOSEN}")] = None,
    nb: Annotated[
        list[int] | None,
        typer.Option(metavar="N", min=1, max=64, help=f"ARX: input terms, once or once per input. {_CHOSEN}"),
    ] = None,
    nk: Annotated[
        list[int] | None,
        typer.Option(metavar="N", min=0, max=1000, help=f"ARX: input delay, once or once per input. {_CHOSEN}"),
    ] = None,
    constant: Annotated[
        bool | None, typer.Option(help="Add a constant term. By default chosen for ARX, and otherwise left out.")
    ] = None,
    name: Annotated[
        str | None, typer.Option("--name", metavar="NAME", help="The prefix in C. By default the spec's file name.")
    ] = None,
    precision: Annotated[
        str | None,
        typer.Option(metavar="float32|float64|fixed32", help="By default float32, if that is right on the log."),
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace the spec if it exists.")] = False,
    verbose: Verbose = False,
    as_json: AsJson = False,
) -> None:
    """Write a commented spec that fits a log."""
    from rlsgen.workflows.init import ModelRequest, Request, init, init_model

    if ready is not None:
        if outputs or regressors or inputs or nb or nk or na is not None or constant is not None:
            raise BadInput("--model has its own equations; name its columns with --signal NAME=COL")
        request = ModelRequest(ready, _pairs("--signal", signals, str), _pairs("--set", constants, float), sample_time)
        _print_tuned(init_model(log, request, spec, name, precision, force), spec, as_json)
        return
    if signals or constants or sample_time is not None:
        raise BadInput("--signal, --set and --sample-time go with --model")
    if not outputs:
        raise BadInput("name a ready model with --model, or the column to predict with --output")
    output, *others = outputs
    if others:
        raise BadInput(f"init fits one output, not {len(outputs)}; run it once for each, and quote a name with blanks")
    draft = init(
        log, Request(output, regressors or (), inputs or (), na, nb, nk, constant), spec, name, precision, force
    )
    model, failed = draft.spec.regression, draft.accuracy.failed
    if as_json:
        print_json({"path": str(spec), **draft.as_json()})
    else:
        print_notes(draft.notes)
        for quantity in draft.spec.derived_values:
            typer.echo(f"{quantity.name} = {draft.derived[quantity.name]:.4g} {quantity.unit}".rstrip())
        typer.echo(f"Least squares for {draft.spec.model.output}:")
        width = max(map(len, model.parameters))
        for parameter, value, term in zip(model.parameters, draft.theta, model.equations[0].regressors, strict=True):
            typer.echo(f"  {parameter:<{width}} {value:>14.7g} * {term.text}")
        for decision in draft.decisions:
            typer.echo(decision)
        print_verdicts([draft.accuracy], verbose)
        for warning in draft.warnings:
            typer.echo(f"warning: {warning}")
        typer.echo(f"wrote {spec}" + ("" if failed else "; next, rlsgen tune chooses how it follows changes"))
    raise typer.Exit(int(failed))


def _pairs(option: str, texts: list[str] | None, convert: Callable[[str], T]) -> dict[str, T]:
    pairs: dict[str, T] = {}
    for text in texts or ():
        try:
            name, value = map(str.strip, text.split("=", 1))
            if name in pairs:
                raise BadInput(f"{option} names {name!r} twice")
            pairs[name] = convert(value)
        except BadInput:
            raise
        except ValueError:
            raise BadInput(f"{option} takes NAME={'NUMBER' if convert is float else 'COL'}, not {text!r}") from None
    return pairs


def _print_tuned(tuned: "TunedModel", path: Path, as_json: bool) -> None:
    if as_json:
        print_json({"path": str(path), **tuned.as_json()})
        return
    print_notes(tuned.notes)
    print_derived(tuned.derived)
    for line in (*tuned.decisions, *(f"warning: {warning}" for warning in tuned.warnings), f"wrote {path}"):
        typer.echo(line)
