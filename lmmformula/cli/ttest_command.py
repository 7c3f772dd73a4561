"""`lmmformula ttest`."""

from typing import Annotated

import typer

from . import options
from .output import show


def run(
    data: options.Data,
    x: Annotated[str, typer.Argument(help='A formula, "outcome ~ group", or a column.')],
    y: Annotated[str | None, typer.Argument(help="A second column, in a wide table.")] = None,
    paired: Annotated[
        str | None, typer.Option(metavar="ID", help="With a formula: pair the rows by this column.")
    ] = None,
    paired_columns: Annotated[
        bool | None,
        typer.Option(
            "--paired-columns/--independent", help="With two columns: whether each row is one person."
        ),
    ] = None,
    mu: Annotated[float, typer.Option(help="The mean or difference under the null.")] = 0,
    alternative: options.Alternative = "two-sided",
    prior: Annotated[
        str | None, typer.Option(help='A Cauchy scale, or such as "normal(0.3, 0.15)".  [default: 0.707]')
    ] = None,
    equal_var: Annotated[
        bool, typer.Option("--equal-var/--unequal-var", help="Whether groups share an SD.")
    ] = True,
    null: Annotated[
        tuple[float, float] | None,
        typer.Option(metavar="LOW HIGH", help="An interval null for the effect size."),
    ] = None,
    aggregate: Annotated[
        str | None, typer.Option(help="Reduce each person's trials: mean or median.")
    ] = None,
    id: Annotated[
        str | None, typer.Option(help="The people's column, for --aggregate without --paired.")
    ] = None,
    exclude: options.Exclude = None,
    read: options.Read = None,
    report: options.Report = None,
    as_json: options.Json = False,
) -> None:
    """Bayesian t-test: one sample, paired or independent.

    The effect is the first level or column minus the second.

    \b
    Examples:
      lmmformula ttest rolls.csv "openness ~ rotation" --alternative greater
      lmmformula ttest trials.csv "rt ~ congruency" --paired id --aggregate median
      lmmformula ttest wide.csv post pre --paired-columns
      lmmformula ttest scores.csv iq --mu 100
    """
    from ..classical.ttests import DEFAULT_SCALE, ttest

    options.check_outputs(data, report=report)
    if y is not None and paired is None and paired_columns is None:
        raise typer.BadParameter("say whether each row is one person: add --paired-columns or --independent.")
    result = ttest(
        x,
        y,
        data=options.load(data, read),
        paired=paired or bool(paired_columns),
        mu=mu,
        alternative=alternative,
        prior=DEFAULT_SCALE if prior is None else options.number_or_text(prior),
        equal_var=equal_var,
        null=null,
        aggregate=aggregate,
        id=id,
        exclude=options.as_exclusions(exclude),
    )
    show(result, as_json=as_json, report=report)
