"""`lmmformula demo`."""

from typing import Annotated

import typer

from . import options
from .output import announce, print_json, print_text

_MOST_ROWS = 12  # a table with a row for each participant is left to the report


def run(
    name: Annotated[
        str, typer.Argument(metavar="template", help="`lmmformula new` lists them.")
    ] = "mental_rotation",
    variant: Annotated[str | None, typer.Option(metavar="NAME", help="One of its other models.")] = None,
    seed: Annotated[int, typer.Option(metavar="N", min=0, help="For the data and the draws.")] = 1,
    report: options.Report = None,
    as_json: options.Json = False,
) -> None:
    """Simulate an experiment and analyse it with a template.

    \b
    Examples:
      lmmformula demo
      lmmformula demo flanker --report flanker.html
    """
    from ..report.tables import table
    from ..templates.registry import find_template

    options.check_outputs(None, report=report)
    template = find_template(name)
    data = template.simulate(seed=seed)
    template.recipe(data, variant=variant)  # a misspelt variant is refused before anything is printed
    if not as_json:
        print_text(template.description, f"Simulated data, {len(data):,} rows:\n{data.head()}\n")
        typer.echo("The first fit of a family on this machine compiles it, which takes a while.", err=True)
    fit = template(data, variant=variant, seed=seed, progress=not as_json)
    derived = template.derived(fit)
    if as_json:
        print_json(
            fit.summary().to_dict() | {"derived": {title: x.to_dict() for title, x in derived.items()}}
        )
    else:
        short = {title: x.to_frame() for title, x in derived.items() if len(x.to_frame()) <= _MOST_ROWS}
        print_text(f"\n{fit}", *(table(frame, title) for title, frame in short.items()))
        typer.echo(f"\nFor your own data, start from: lmmformula new {template.name}", err=True)
    if report is not None:
        announce("report", fit.report(report, title=f"Demonstration of {template.name}, on simulated data"))
