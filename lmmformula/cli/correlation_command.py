"""`lmmformula correlation`."""

from typing import Annotated

import typer

from ..errors import Error
from . import options
from .output import show


def run(
    data: options.Data,
    columns: Annotated[
        list[str] | None,
        typer.Argument(help="Two columns, or more for a matrix; without any, all numeric ones."),
    ] = None,
    method: Annotated[str, typer.Option(help="pearson or kendall.")] = "pearson",
    prior: Annotated[float, typer.Option(help="The stretched beta prior's width.")] = 1,
    alternative: options.Alternative = "two-sided",
    control: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMN", help="Hold it constant, for a partial correlation. May be repeated."),
    ] = None,
    exclude: options.Exclude = None,
    read: options.Read = None,
    report: options.Report = None,
    as_json: options.Json = False,
) -> None:
    """Bayesian correlation test, or a matrix of them.

    \b
    Examples:
      lmmformula correlation survey.csv anxiety sleep --alternative less
      lmmformula correlation survey.csv --method kendall
    """
    from ..default_tests.correlations import correlation

    options.check_outputs(data, report=report)
    if columns and len(columns) == 1 and "~" not in columns[0]:
        raise Error(f"name two or more columns with spaces between them, not only '{columns[0]}'.")
    table = options.load(data, read)
    variables = [table] if not columns else columns if len(columns) <= 2 else [columns]
    result = correlation(
        *variables,
        data=table if columns else None,
        method=method,
        prior=prior,
        alternative=alternative,
        control=control or (),
        exclude=options.as_exclusions(exclude),
    )
    show(result, as_json=as_json, report=report)
