"""`lmmformula anova`."""

from typing import Annotated

import typer

from . import options
from .output import show


def run(
    data: options.Data,
    formula: Annotated[str, typer.Argument(help='Such as "rt ~ a * b + (a + b | id)".')],
    prior: Annotated[float, typer.Option(help="The Cauchy scale for factors.")] = 0.5,
    group_prior: Annotated[float, typer.Option(help="The Cauchy scale for group terms.")] = 1,
    covariate: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMN", help="A predictor that is not a factor. May be repeated."),
    ] = None,
    covariate_prior: Annotated[
        float, typer.Option(help="The Cauchy scale for covariates.", show_default="0.354")
    ] = 2**0.5 / 4,
    null: options.Null = None,
    inclusion: options.Inclusion = "matched",
    model_prior: options.ModelPrior = "uniform",
    means: options.Means = None,
    pairs: options.Pairs = None,
    by: options.By = None,
    planned: options.Planned = None,
    aggregate: Annotated[bool, typer.Option(help="Reduce single trials to each person's cell means.")] = True,
    cells: options.Cells = None,
    within: options.Within = None,
    exclude: options.Exclude = None,
    read: options.Read = None,
    report: options.Report = None,
    as_json: options.Json = False,
) -> None:
    """Bayesian ANOVA or ANCOVA: between, within or mixed.

    \b
    Examples:
      lmmformula anova study.sav "intrusions ~ condition" --pairs condition
      lmmformula anova long.csv "rt ~ a * b + (a + b | id)" --pairs a --by b --report out.docx
      lmmformula anova wide.csv "score ~ time" --within time --cell pre --cell post
    """
    from ..default_tests.linear.variance_analysis import anova

    options.check_outputs(data, report=report)
    follow_ups = options.as_follow_ups(means, pairs, by, planned)
    result = anova(
        formula,
        options.reshape(options.load(data, read), formula, cells, within),
        prior=prior,
        group_prior=group_prior,
        covariates=covariate or (),
        covariate_prior=covariate_prior,
        null=null,
        inclusion=inclusion,
        model_prior=model_prior,
        exclude=options.as_exclusions(exclude),
        aggregate=aggregate,
    )
    show(result, as_json=as_json, report=report, **follow_ups)
