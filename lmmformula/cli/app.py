"""The application, and what becomes of errors and warnings in every subcommand."""

import atexit
import gc
import os
import sys
import warnings
from collections.abc import Sequence
from typing import Annotated

import typer

from .. import __version__
from ..errors import Error
from . import (
    ab_command,
    anova_command,
    binomial_command,
    contingency_command,
    correlation_command,
    demo_command,
    describe_command,
    fit_command,
    meta_command,
    multinomial_command,
    new_command,
    regression_command,
    reliability_command,
    scores_command,
    ttest_command,
)
from .output import report_warning, with_options

BAD_INPUT = 2

# Plain help: it loads faster, and formulas' brackets are not taken for markup.
app = typer.Typer(
    no_args_is_help=True, add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False
)
app.command("fit")(fit_command.run)
app.command("ttest")(ttest_command.run)
app.command("correlation")(correlation_command.run)
app.command("anova")(anova_command.run)
app.command("regression")(regression_command.run)
app.command("binomial")(binomial_command.run)
app.command("contingency")(contingency_command.run)
app.command("multinomial")(multinomial_command.run)
app.command("ab")(ab_command.run)
app.command("reliability")(reliability_command.run)
app.command("scores")(scores_command.run)
app.command("meta")(meta_command.run)
app.command("describe")(describe_command.run)
app.command("demo")(demo_command.run)
app.command("new")(new_command.run)


def _show_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"lmmformula {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Bayesian mixed models and Bayes factors for psychology.

    \b
    Examples:
      lmmformula demo
      lmmformula fit trials.csv "rt ~ angle + (angle | id)" --family exgaussian --report out.html
      lmmformula ttest sleep.csv "extra ~ group" --paired ID
      lmmformula anova stroop.csv "rt ~ congruency * posture + (congruency + posture | id)"
    """


def _as_meant(arguments: Sequence[str]) -> list[str]:
    """Let --paired stand alone, which the parser cannot, and notice a formula that the shell has split."""
    meant = list(arguments)
    for i, argument in enumerate(meant):
        if i > 2 and argument in ("~", os.path.expanduser("~")) and not meant[i - 1].startswith("-"):
            raise Error('put the formula in quotes, as in "y ~ x + (1 | id)", or the shell takes it apart.')
        if meant[0] == "ttest" and argument == "--paired" and [*meant, "--"][i + 1].startswith("--"):
            meant[i] = "--paired-columns"
    return meant


def main(arguments: Sequence[str] | None = None) -> None:
    """Run the command line and exit: with status 2, and no traceback, for bad input."""
    # Searching the libraries' objects for cycles would take a fifth of a small fit. Every file is closed by
    # then.
    atexit.register(gc.freeze)
    with warnings.catch_warnings():
        warnings.showwarning = report_warning
        try:
            app(_as_meant(sys.argv[1:] if arguments is None else arguments), prog_name="lmmformula")
        except (Error, OSError) as error:
            typer.echo(f"Error: {with_options(str(error))}", err=True)
            raise SystemExit(BAD_INPUT) from None
