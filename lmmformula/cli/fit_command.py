"""`lmmformula fit`."""

import os
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ..errors import Error
from ..follow_ups import read_follow_ups
from . import options
from .output import announce, print_json, print_text

if TYPE_CHECKING:
    from ..api.fit import Fit


def run(
    data: options.Data,
    formulas: Annotated[
        list[str],
        typer.Argument(
            metavar="formula",
            help='As in lme4. Further ones predict or fix a family\'s other parameters: "sigma ~ group".',
        ),
    ],
    family: Annotated[
        str, typer.Option(metavar="NAME", help="Such as exgaussian, bernoulli, psychometric or wiener.")
    ] = "gaussian",
    link: Annotated[
        list[str] | None,
        typer.Option(metavar="[PARAMETER=]LINK", help="Such as probit, or sigma=identity. May be repeated."),
    ] = None,
    prior: Annotated[
        list[str] | None,
        typer.Option(
            "--prior",
            metavar="PRIOR",
            help='As in brms: "normal(0, 1), class = b, coef = x", with or without prior() around it. '
            "May be repeated.",
        ),
    ] = None,
    contrast: Annotated[
        list[str] | None,
        typer.Option(
            metavar="COLUMN=CODING", help="treatment, sum, helmert, poly or equal_prior. May be repeated."
        ),
    ] = None,
    exclude: options.Exclude = None,
    chains: Annotated[int, typer.Option(metavar="N", help="The number of chains.")] = 4,
    draws: Annotated[int, typer.Option(metavar="N", help="The draws kept from each chain.")] = 1000,
    warmup: Annotated[int | None, typer.Option(metavar="N", help="The draws that tune each chain.")] = None,
    cores: Annotated[int | None, typer.Option(metavar="N", help="By default all.")] = None,
    seed: options.Seed = None,
    level: Annotated[float, typer.Option(help="The credible intervals' level.")] = 0.95,
    bayes_factors: Annotated[
        bool | None,
        typer.Option(
            "--bayes-factors/--no-bayes-factors",
            help="Test every term. By default only the report and text do.",
        ),
    ] = None,
    test: Annotated[
        list[str] | None,
        typer.Option(metavar="WHAT", help="Test only this term, coefficient or SD. May be repeated."),
    ] = None,
    means: options.Means = None,
    pairs: options.Pairs = None,
    by: options.By = None,
    planned: options.Planned = None,
    text: Annotated[bool, typer.Option("--text", help="Also print Method and Results in APA style.")] = False,
    show_priors: Annotated[
        bool, typer.Option("--show-priors", help="Check the model and print its priors, without fitting.")
    ] = False,
    cells: options.Cells = None,
    within: options.Within = None,
    read: options.Read = None,
    report: options.Report = None,
    save: Annotated[str | None, typer.Option(metavar="FILE", help="Also save the fit, for lmm.load.")] = None,
    as_json: options.Json = False,
) -> None:
    """Fit a Bayesian mixed model.

    \b
    Examples:
      lmmformula fit trials.csv "rt ~ angle + (angle | id)" --family exgaussian --report out.html
      lmmformula fit trials.csv "correct ~ load + (1 | id)" --family bernoulli --bayes-factors
      lmmformula fit trials.csv "rt ~ cue * load + (cue * load | id)" --pairs cue --by load --text
      lmmformula fit "raw/*.csv" "rt | dec(key) ~ cue + (1 | file)" "bs ~ cue" --family wiener
      lmmformula fit sleep.csv "rt ~ days + (days | id)" --exclude "practice: days < 2" --json
      lmmformula fit sleep.csv "rt ~ days + (days | id)" --prior "normal(0, 20), class = sd"
    """
    if stray := [formula for formula in formulas if "~" not in formula and os.path.exists(formula)]:
        raise Error(
            f"'{stray[0]}' is a file, where a formula should be. The data come first; for several files, "
            'name their folder or put the pattern in quotes: "raw/*.csv".'
        )
    if show_priors and (report or save):
        raise Error("--show-priors fits nothing, so there would be nothing for --report or --save to write.")
    options.check_outputs(data, report=report, save=save)

    from ..apa import as_plain
    from ..arguments import check_level
    from .prior_option import read_priors

    check_level(level)
    follow_ups = options.as_follow_ups(means, pairs, by, planned)
    settings: dict[str, Any] = {
        "link": options.as_mapping("--link", link, "LINK or PARAMETER=LINK", default="mu"),
        "prior": [one for written in prior or () for one in read_priors(written)],
        "contrasts": options.as_mapping("--contrast", contrast, "COLUMN=CODING"),
        "exclude": options.as_exclusions(exclude),
    }
    table = options.reshape(options.load(data, read), formulas[0], cells, within)

    from ..api.model import Model
    from ..designs.declared_people import ungrouped_people
    from ..formula import Name, parse_formulas

    if save is not None:
        from ..io.fits.storage import check_destination

        check_destination(save)
    if cells and (people := ungrouped_people(parse_formulas(formulas), table)):
        formulas = [f"{formulas[0]} + (1 | {Name(people)})", *formulas[1:]]
    model = Model(formulas if formulas[1:] else formulas[0], table, family, **settings)
    if follow_ups:
        from ..report.fits.follow_ups import read_requests

        read_requests(model._specification.structure, read_follow_ups(**follow_ups))
    if show_priors and as_json:
        print_json({"priors": as_plain(model.priors.to_frame().to_dict("index"))})
    elif show_priors:
        print_text(model)
    else:
        fit = model.fit(
            chains=chains, draws=draws, warmup=warmup, cores=cores, seed=seed, progress=not as_json
        )
        if save is not None:
            fit.save(save)
            announce("fit", save)
        written = {"level": level, "bayes_factors": test or bayes_factors is not False, **follow_ups}
        _show_fit(fit, test or bool(bayes_factors), written, follow_ups, text=text, as_json=as_json)
        if report is not None:
            announce("report", fit.report(report, **written))


def _show_fit(
    fit: "Fit",
    tests: list[str] | bool,
    written: dict[str, Any],
    follow_ups: dict[str, Any],
    *,
    text: bool,
    as_json: bool,
) -> None:
    """`written` has the keywords of the text and the report, which test terms even if `tests` is False."""
    from ..apa import as_plain
    from ..report.fits.follow_ups import follow_up_tables
    from ..report.fits.term_evidence import weigh_terms

    findings = fit._findings(written["level"], written["bayes_factors"], read_follow_ups(**follow_ups))
    if not as_json:
        print_text(findings.summary)  # first, so that a misspelt --test does not cost the fit
    evidence = weigh_terms(fit._posterior, tests)
    remarks, tables = [*evidence.refusals, *evidence.notes], follow_up_tables(findings.follow_ups)
    prose = {"text": fit.text(**written)} if text else {}
    if as_json:
        found = {name: result.to_dict() for name, result in evidence.tests.items()}
        followed = {
            name: {"title": x.title, "note": x.note, "rows": as_plain(x.data.to_dict("records"))}
            for name, x in tables.items()
        }
        print_json(
            findings.summary.to_dict()
            | ({"bayes_factors": found, "bayes_factor_notes": remarks} if tests else {})
            | ({"follow_ups": followed} if followed else {})
            | prose
        )
    elif parts := [*evidence.tables().values(), *remarks, *tables.values(), *prose.values()]:
        typer.echo()
        print_text(*parts)
