"""`lmmformula contingency`."""

from typing import Annotated

import typer

from . import options
from .output import show


def run(
    data: options.Data,
    formula: Annotated[
        str | None,
        typer.Argument(
            help='"~ row + column" or "count ~ row + column"; without it, the file is the table of counts.'
        ),
    ] = None,
    sampling: Annotated[
        str, typer.Option(help="The fixed totals: rows, columns, total, none or both.")
    ] = "rows",
    prior: Annotated[float, typer.Option(help="The Dirichlet prior's concentration.")] = 1,
    alternative: options.Alternative = "two-sided",
    exclude: options.Exclude = None,
    read: options.Read = None,
    report: options.Report = None,
    as_json: options.Json = False,
) -> None:
    """Bayesian test of association in a contingency table.

    \b
    Examples:
      lmmformula contingency people.csv "~ treatment + recovered"
      lmmformula contingency counts.csv --sampling total
    """
    from ..default_tests.contingency_tables import contingency

    options.check_outputs(data, report=report)
    table = options.load(data, read)
    result = contingency(
        formula or table,
        data=table if formula else None,
        sampling=sampling,
        prior=prior,
        alternative=alternative,
        exclude=options.as_exclusions(exclude),
    )
    show(result, as_json=as_json, report=report)
