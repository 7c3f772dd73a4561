"""`lmmformula meta`."""

from typing import Annotated

import typer

from . import options
from .output import show


def run(
    data: options.Data,
    effect: Annotated[str, typer.Argument(help="The column of the studies' estimates.")],
    se: Annotated[str, typer.Argument(help='That of their standard errors, or such as "sqrt(vi)".')],
    labels: Annotated[str | None, typer.Option(metavar="COLUMN", help="The studies' names.")] = None,
    prior: Annotated[
        str | None, typer.Option(help="On the mean effect, as for ttest.  [default: 0.707]")
    ] = None,
    heterogeneity_prior: Annotated[
        str, typer.Option(help="On the SD of the true effects.")
    ] = "inv_gamma(1, 0.15)",
    alternative: options.Alternative = "two-sided",
    exclude: options.Exclude = None,
    read: options.Read = None,
    report: options.Report = None,
    as_json: options.Json = False,
) -> None:
    """Bayesian meta-analysis, averaged over fixed and random effects.

    \b
    Example:
      lmmformula meta studies.csv d se --labels author --report meta.docx
    """
    from ..default_tests.meta_analyses import meta_analysis
    from ..default_tests.ttests import DEFAULT_SCALE

    options.check_outputs(data, report=report)
    result = meta_analysis(
        effect,
        se,
        data=options.load(data, read),
        labels=labels,
        prior=DEFAULT_SCALE if prior is None else options.number_or_text(prior),
        heterogeneity_prior=heterogeneity_prior,
        alternative=alternative,
        exclude=options.as_exclusions(exclude),
    )
    show(result, as_json=as_json, report=report)
