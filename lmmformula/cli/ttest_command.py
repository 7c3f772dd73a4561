"""`lmmformula ttest`."""

from typing import Annotated

import typer

from ..errors import Error
from . import options
from .output import show


def run(
    data: options.Data,
    x: Annotated[str, typer.Argument(help='A formula, "outcome ~ group", or a column.')],
    y: Annotated[str | None, typer.Argument(help="A second column, in a wide table.")] = None,
    paired: Annotated[
        str | None,
        typer.Option(
            metavar="[ID]", help="With a formula: pair the rows by this column. With two columns: alone."
        ),
    ] = None,
    paired_columns: Annotated[
        bool, typer.Option("--paired-columns", hidden=True)  # what a bare --paired becomes
    ] = False,
    independent: Annotated[
        bool, typer.Option("--independent", help="With two columns: they hold different people.")
    ] = False,
    mu: Annotated[float, typer.Option(help="The mean or difference under the null.")] = 0,
    alternative: options.Alternative = "two-sided",
    prior: Annotated[
        str | None, typer.Option(help='A Cauchy scale, or such as "normal(0.3, 0.15)".  [default: 0.707]')
    ] = None,
    equal_var: Annotated[
        bool, typer.Option("--equal-var/--unequal-var", help="Whether groups share an SD.")
    ] = True,
    method: Annotated[str, typer.Option(help="t, or rank for Mann-Whitney and Wilcoxon.")] = "t",
    null: Annotated[
        tuple[float, float] | None,
        typer.Option(metavar="LOW HIGH", help="An interval null for the effect size."),
    ] = None,
    units: Annotated[str, typer.Option(help="Of --null: standardised or raw.")] = "standardised",
    against: Annotated[str, typer.Option(help="What --null is compared with: outside, or all.")] = "outside",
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
      lmmformula ttest rolls.csv "openness + warmth ~ rotation" --method rank
      lmmformula ttest wide.csv post pre --paired
      lmmformula ttest scores.csv iq --mu 100
    """
    from ..default_tests.ttests import DEFAULT_SCALE, ttest

    options.check_outputs(data, report=report)
    if independent and (paired or paired_columns):
        raise Error("--paired and --independent contradict each other. Keep one.")
    if y is not None and not (paired or paired_columns or independent):
        raise Error(
            "say whether each row is one person: add --paired or --independent. "
            f'If {y} holds the groups, write "{x} ~ {y}".'
        )
    result = ttest(
        x,
        y,
        data=options.load(data, read),
        paired=paired or paired_columns,
        mu=mu,
        alternative=alternative,
        prior=DEFAULT_SCALE if prior is None else options.number_or_text(prior),
        equal_var=equal_var,
        method=method,
        null=null,
        units=units,
        against=against,
        aggregate=aggregate,
        id=id,
        exclude=options.as_exclusions(exclude),
    )
    show(result, as_json=as_json, report=report)
