"""`lmmformula regression`."""

from typing import Annotated

import typer

from . import options
from .output import show


def run(
    data: options.Data,
    formula: Annotated[str, typer.Argument(help='Such as "y ~ x1 + x2".')],
    prior: Annotated[float, typer.Option(help="The JZS prior's scale.", show_default="0.354")] = 2**0.5 / 4,
    null: options.Null = None,
    inclusion: options.Inclusion = "matched",
    model_prior: options.ModelPrior = "uniform",
    means: options.Means = None,
    by: options.By = None,
    weights: Annotated[str | None, typer.Option(metavar="COLUMN", help="For weighted least squares.")] = None,
    exclude: options.Exclude = None,
    read: options.Read = None,
    report: options.Report = None,
    as_json: options.Json = False,
) -> None:
    """Bayesian linear regression, comparing every subset of the terms.

    \b
    Examples:
      lmmformula regression survey.csv "wellbeing ~ sleep + income" --null "age + gender" --report out.docx
      lmmformula regression survey.csv "wellbeing ~ sleep + income + age"
    """
    from ..default_tests.linear.regressions import regression

    options.check_outputs(data, report=report)
    follow_ups = options.as_follow_ups(means, None, by, None)
    result = regression(
        formula,
        options.load(data, read),
        prior=prior,
        null=null,
        inclusion=inclusion,
        model_prior=model_prior,
        weights=weights,
        exclude=options.as_exclusions(exclude),
    )
    show(result, as_json=as_json, report=report, **follow_ups)
