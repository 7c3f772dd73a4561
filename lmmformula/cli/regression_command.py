"""`lmmformula regression`."""

from typing import Annotated

import typer

from . import options
from .output import show


def run(
    data: options.Data,
    formula: Annotated[str, typer.Argument(help='Such as "y ~ x1 + x2".')],
    prior: Annotated[float, typer.Option(help="The JZS prior's scale.", show_default="0.354")] = 2**0.5 / 4,
    exclude: options.Exclude = None,
    read: options.Read = None,
    report: options.Report = None,
    as_json: options.Json = False,
) -> None:
    """Bayesian linear regression, comparing every subset of the terms.

    \b
    Example:
      lmmformula regression survey.csv "wellbeing ~ sleep + income + age"
    """
    from ..default_tests.regressions import regression

    options.check_outputs(data, report=report)
    result = regression(
        formula, options.load(data, read), prior=prior, exclude=options.as_exclusions(exclude)
    )
    show(result, as_json=as_json, report=report)
