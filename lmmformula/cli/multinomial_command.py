"""`lmmformula multinomial`."""

from typing import Annotated, Any

import typer

from . import options
from .output import show


def run(
    given: Annotated[
        list[str],
        typer.Argument(
            metavar="COUNTS | DATA COLUMN", help='The counts, or a file and its column or "count ~ category".'
        ),
    ],
    p: Annotated[
        str | None,
        typer.Option(
            metavar="SHARES",
            help='The expected proportions, by default equal: "0.5,0.3,0.2" or "a=0.7,b=0.3".',
        ),
    ] = None,
    prior: Annotated[float, typer.Option(help="The Dirichlet prior's concentration.")] = 1,
    exclude: options.Exclude = None,
    read: options.Read = None,
    report: options.Report = None,
    as_json: options.Json = False,
) -> None:
    """Bayesian multinomial test: do counts follow given proportions?

    \b
    Examples:
      lmmformula multinomial 18 31 11 --p 0.25,0.5,0.25
      lmmformula multinomial choices.csv colour
    """
    from ..default_tests.multinomial import multinomial_test

    counts, data = options.counts_or_column(given, read, report)
    shares: Any = p and [options.number_or_text(x) for x in p.split(",")]
    if p and "=" in p:
        named = options.as_mapping("--p", p.split(","), "CATEGORY=SHARE") or {}
        shares = {name: options.number_or_text(x) for name, x in named.items()}
    result = multinomial_test(counts, shares, prior, data=data, exclude=options.as_exclusions(exclude))
    show(result, as_json=as_json, report=report)
