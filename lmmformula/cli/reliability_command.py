"""`lmmformula reliability`."""

from typing import Annotated

import typer

from . import options
from .output import show


def run(
    data: options.Data,
    items: Annotated[
        list[str] | None,
        typer.Argument(
            help=(
                'Columns, a run such as q1:q10, or a quoted pattern such as "anx*"; by default all numeric '
                "ones."
            )
        ),
    ] = None,
    reverse: options.Reverse = None,
    limits: options.Limits = None,
    level: Annotated[float, typer.Option(help="The intervals' level.")] = 0.95,
    exclude: options.Exclude = None,
    read: options.Read = None,
    report: options.Report = None,
    as_json: options.Json = False,
) -> None:
    """Cronbach's alpha and McDonald's omega, with item statistics.

    \b
    Example:
      lmmformula reliability survey.csv anx1:anx6 --reverse anx3 --limits 1 5
    """
    from ..default_tests.scales.reliabilities import reliability

    options.check_outputs(data, report=report)
    table, dropped = options.load(data, read), options.as_exclusions(exclude)
    result = reliability(table, items or None, reverse or (), limits=limits, level=level, exclude=dropped)
    show(result, as_json=as_json, report=report)
