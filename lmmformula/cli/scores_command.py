"""`lmmformula scores`."""

from typing import Annotated

import typer

from ..errors import Error
from . import options
from .output import announce


def run(
    data: options.Data,
    output: Annotated[str, typer.Argument(help="A new .csv file, for the data with the scores added.")],
    scale: Annotated[
        list[str],
        typer.Option(
            metavar="NAME=ITEMS", help="A new column and its items: anxiety=q1:q6. May be repeated."
        ),
    ],
    reverse: options.Reverse = None,
    limits: options.Limits = None,
    read: options.Read = None,
) -> None:
    """Add each scale's score, the mean of its items, to a copy of the data.

    \b
    Example:
      lmmformula scores survey.sav scored.csv --scale anxiety=anx1:anx6 --scale "support=sup*" --reverse anx3
    """
    from ..default_tests.scales.scores import add_scores
    from ..io.files import check_output
    from ..report.tables import Table

    if (target := check_output(output)).suffix.lower() != ".csv" or target.exists():
        raise Error(
            "the scores go into a new .csv file, so that no data are replaced. Choose another name than "
            f"'{output}'."
        )
    scales = options.as_mapping("--scale", scale, "NAME=ITEMS") or {}
    scored = add_scores(options.load(data, read), scales, reverse=reverse or (), limits=limits)
    announce("data and scores", Table(scored).save(output))
