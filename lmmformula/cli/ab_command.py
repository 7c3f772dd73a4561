"""`lmmformula ab`."""

from typing import Annotated

import typer

from ..errors import Error
from . import options
from .output import show


def run(
    given: Annotated[
        list[str],
        typer.Argument(
            metavar="K1 N1 K2 N2 | DATA FORMULA",
            help='Each group\'s successes and trials, or a file and "success ~ group".',
        ),
    ],
    prior: Annotated[str, typer.Option(help="On the log odds ratio.")] = "normal(0, 1)",
    alternative: options.Alternative = "two-sided",
    exclude: options.Exclude = None,
    read: options.Read = None,
    report: options.Report = None,
    as_json: options.Json = False,
) -> None:
    """Bayesian A/B test of two proportions.

    The effect is the log odds ratio of the second group to the first.

    \b
    Examples:
      lmmformula ab 5 25 10 27 --alternative greater
      lmmformula ab people.csv "recovered ~ treatment"
    """
    from ..default_tests.two_proportions import ab_test

    counts, data = options.counts_or_column(given, read, report)
    if data is None and len(counts) != 4:
        raise Error("give four counts: the first group's successes and trials, then the second's.")
    k1, n1, k2, n2 = counts if data is None else (counts, None, None, None)
    result = ab_test(
        k1,
        n1,
        k2,
        n2,
        prior=options.number_or_text(prior),
        alternative=alternative,
        data=data,
        exclude=options.as_exclusions(exclude),
    )
    show(result, as_json=as_json, report=report)
