"""`lmmformula describe`."""

from typing import Annotated

import typer

from . import options
from .output import show


def run(
    data: options.Data,
    formula: Annotated[str, typer.Argument(help='Such as "rt ~ a * b".')],
    id: Annotated[str | None, typer.Option(help="The people's column, for within-person intervals.")] = None,
    level: Annotated[float, typer.Option(help="The intervals' level.")] = 0.95,
    cells: options.Cells = None,
    within: options.Within = None,
    exclude: options.Exclude = None,
    read: options.Read = None,
    report: options.Report = None,
    as_json: options.Json = False,
) -> None:
    """Means, SDs and intervals for each condition.

    \b
    Example:
      lmmformula describe trials.csv "rt ~ congruency * posture" --id participant
    """
    from ..default_tests.descriptives import describe

    options.check_outputs(data, report=report)
    id = id or ("id" if cells else None)
    table = options.reshape(options.load(data, read), formula, cells, within, id)
    show(
        describe(formula, table, id, level=level, exclude=options.as_exclusions(exclude)),
        as_json=as_json,
        report=report,
    )
