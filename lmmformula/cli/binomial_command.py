"""`lmmformula binomial`."""

from typing import Annotated

import typer

from . import options
from .output import show


def run(
    data: Annotated[
        str, typer.Argument(help="A data file with a row for each trial, or the number of successes.")
    ],
    outcome: Annotated[
        str, typer.Argument(help="The column or condition to count, or the number of trials.")
    ],
    p0: Annotated[float, typer.Option(help="The proportion under the null.")] = 0.5,
    prior: Annotated[str, typer.Option(help='"beta(a, b)" or "logistic(0, scale)".')] = "beta(1, 1)",
    alternative: options.Alternative = "two-sided",
    exclude: options.Exclude = None,
    read: options.Read = None,
    report: options.Report = None,
    as_json: options.Json = False,
) -> None:
    """Bayesian binomial test of a proportion.

    \b
    Examples:
      lmmformula binomial 4 15
      lmmformula binomial trials.csv "outcome == 'correct'" --alternative greater
    """
    from ..default_tests.binomial import binomial_test

    counts, table = options.counts_or_column([data, outcome], read, report)
    result = binomial_test(
        *(counts if table is None else [counts]),
        data=table,
        p0=p0,
        prior=options.number_or_text(prior),
        alternative=alternative,
        exclude=options.as_exclusions(exclude),
    )
    show(result, as_json=as_json, report=report)
