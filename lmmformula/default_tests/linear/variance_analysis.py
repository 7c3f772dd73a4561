"""Bayesian ANOVA and ANCOVA with the default priors of JASP and BayesFactor."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ...apa import join_words
from ...designs import Design, as_factor, build_design
from ...designs.declared_people import ungrouped_people
from ...designs.reused_ids import reused_ids
from ...designs.values import Factor
from ...errors import DataError, Error, FormulaError, did_you_mean, list_some, warn
from ...formula import Name, names_in
from ...formula.participants import name_levels
from ...formula.terms import label
from ...io.column_types import tidy_cell
from ...io.recording import recorded
from ..array_inputs import as_scale, note_missing
from ..outcomes import for_each_outcome
from ..r_squared import DEFAULT_SCALE as COVARIATE_SCALE
from ..r_squared import is_default
from ..table_inputs import Simple, open_table, read_formula, spell
from .anova_result import Anova, MixedAnova
from .cell_means import Trials
from .group_columns import advise_on_slopes, encode_groups
from .linear_functions import level_effects
from .linear_model import LinearModel
from .linear_terms import encode_terms, read_terms
from .model_space import (
    ModelOptions,
    ModelSpace,
    keep_terms,
    list_models,
    read_model_options,
    with_null_terms,
)
from .model_tables import Evidence
from .variance_evidence import VarianceProblem

_MOST_MODELS = 2048
_WIDEST = 100
_MANY_LEVELS = 12
_LARGE_ERROR = 0.02


@recorded(table_at=1)
@for_each_outcome
def anova(
    formula: str,
    data: Any,
    *,
    prior: float = 0.5,
    group_prior: float = 1,
    covariates: str | Sequence[str] = (),
    covariate_prior: float = COVARIATE_SCALE,
    null: str | Sequence[str] | None = None,
    inclusion: str = "matched",
    model_prior: str = "uniform",
    exclude: Mapping[str, str] | None = None,
    aggregate: bool = True,
) -> Any:
    """Compare the submodels of a factorial design, between people, within them or both.

    Parameters
    ----------
    formula
        Such as ``"rt ~ a * b + (a + b | id)"``. Every model keeps the group terms, without correlations:
        ``(a | id)`` is BayesFactor's ``id + a:id``.
    data
        A long table or a path. `from_wide` makes one from a table with a column for each condition.
    prior, group_prior, covariate_prior
        The Cauchy scales for the factors, the group terms and the covariates.
    covariates
        The predictors that are numbers. All others are factors, even if their levels are numbers.
    null
        Terms that every model keeps, such as ``"age + gender"``. They need not be in the formula.
    inclusion : {"matched", "all"}
        Whether a term's Bayes factor compares matched models or, as JASP does by default, all of them.
    model_prior
        "uniform", or ``"beta_binomial(1, 1)"`` on the number of terms, which is JASP's default for
        regression.
    exclude
        Maps a reason to a condition on the rows to leave out.
    aggregate
        Single trials are reduced to each person's cell means, which get JASP's varying slopes. Where items
        cross people, or a covariate varies within cells, the tests are those of `Fit.tests` instead.
        False analyses the rows as they are, with the group terms as they are written.

    Returns
    -------
    Anova or Outcomes

    References
    ----------
    Rouder, Morey, Speckman and Province (2012), Journal of Mathematical Psychology 56, 356-374.
    van den Bergh, Wagenmakers and Aust (2023), Advances in Methods and Practices in
    Psychological Science 6(2).
    """
    scale, group_scale = as_scale(prior, most=_WIDEST), as_scale(group_prior, "group_prior", _WIDEST)
    covariate_scale = as_scale(covariate_prior, "covariate_prior", _WIDEST)
    covariates = [covariates] if isinstance(covariates, str) else list(covariates or ())
    table, notes = open_table(data, exclude)
    options = read_model_options(null, inclusion, model_prior)
    formula = with_null_terms(formula, read_formula(formula, table.columns), options)
    simple, trials = read_formula(formula, table.columns), None
    if declared := ungrouped_people(simple.formulas, table):
        simple = read_formula(f"{formula} + (1 | {Name(declared)})", table.columns)
    table = _with_factors(table, simple, covariates)
    if simple.terms.bars and (aggregate or declared):
        trials = Trials(simple, build_design(simple.formulas, table))
        if aggregate and trials.are_repeated:
            notes += note_missing(trials.design.kept, "observations")
            if not trials.can_be_averaged:
                return _of_mixed_model(trials, table, covariates, (scale, covariate_scale), options, notes)
            simple, table = trials.averaged()
            notes.append(
                f"The {len(trials.cell):,} observations were reduced to each participant's cell means."
            )
        elif declared:
            simple = read_formula(f"{simple.formulas.left.text} ~ {trials.with_person_terms()}")
    space = list_models(read_terms(simple), options, _MOST_MODELS)
    encoded = encode_terms(simple, table, trials.design if trials else None)
    design = encoded.design
    numeric = _find_numeric_terms(design, covariates)
    encoded = encoded.standardised(numeric)
    groups = encode_groups(design)
    problem = VarianceProblem(
        LinearModel(encoded.y, encoded.matrix, groups),
        {term: columns for term, columns in encoded.columns.items() if term not in numeric},
        {term: encoded.columns[term] for term in numeric},
        groups,
        space.models,
        scale,
        group_scale,
        covariate_scale,
    )
    evidence = problem.weigh(1)
    cautions = [advice] if (advice := advise_on_slopes(design)) else []
    cautions = [*reused_ids(trials.design if trials else design, with_slopes=True), *cautions]
    if evidence.errors.max() > _LARGE_ERROR:
        cautions.append(
            "Some Bayes factors are imprecise, as the data say little about some of the variances."
        )
    for caution in cautions:
        warn(caution)

    scales = {"factors": scale} if problem.factors else {}
    scales |= ({"random effects": group_scale} if groups else {}) | (
        {"covariates": covariate_scale} if numeric else {}
    )
    return Anova(
        test="ANCOVA" if numeric else "ANOVA",
        formula=simple.formulas.texts[0],
        prior="a JZS prior of scale " + join_words(f"{x:.3g} for {kind}" for kind, x in scales.items()),
        method="quasi-Monte Carlo integration over the prior variances",
        sample=_describe_sample(design),
        notes=(*notes, *encoded.notes, *cautions),
        has_default_prior=(scale, group_scale) == (0.5, 1) and is_default(covariate_scale),
        group_terms=tuple(group.name for group in groups),
        space=space,
        submodels=problem,
        evidence=evidence,
        scales={term: covariate_scale if term in numeric else scale for term in space.terms},
        encoded=encoded,
        find_coefficients=level_effects,
    )


def _of_mixed_model(
    trials: Trials,
    table: pd.DataFrame,
    covariates: list[str],
    scales: tuple[float, float],
    options: ModelOptions,
    notes: list[str],
) -> MixedAnova:
    from .mixed_anova import MixedTests

    design, simple = trials.design, trials.simple
    terms, numeric = read_terms(simple), _find_numeric_terms(design, covariates)
    if options.inclusion == "all" or options.shapes:
        raise Error(
            "these trials need a mixed model, whose terms are tested against the full model alone. Leave out "
            "inclusion= and model_prior=, or leave out the items and any covariate that varies within a cell."
        )
    kept, encoded = keep_terms(terms, options), encode_terms(simple, table)
    mixed = MixedTests(simple.formulas.texts[0], table, encoded)
    tests = {term: mixed.term(term, scales[term in numeric]) for term in terms if term not in kept}
    values, errors = np.array([(test.log_bf10, test.log_bf10_se) for test in tests.values()]).T
    models = [tuple(terms), *(tuple(other for other in terms if other != term) for term in tests)]
    space, evidence = (
        ModelSpace(terms, kept, models, "full"),
        Evidence(np.append(0, -values), np.append(0, errors)),
    )
    if len(terms) == 1:
        space, evidence = (
            ModelSpace(terms, kept, models[::-1], "matched"),
            Evidence(np.append(0, values), evidence.errors),
        )
    reason = (
        "The trials differ in items or covariates, so they were not averaged but fitted by a mixed model."
    )
    read = design.encoder.frame.columns.names_read
    return MixedAnova(
        test="ANCOVA" if numeric else "ANOVA",
        formula=simple.formulas.texts[0],
        prior=f"a JZS prior of scale {scales[0]:.3g}, in the SD of one participant's observed effect",
        method=" or ".join(dict.fromkeys(test.method for test in tests.values())),
        sample=_describe_sample(design),
        notes=(*notes, reason, *dict.fromkeys(note for test in tests.values() for note in test.notes[1:])),
        has_default_prior=scales[0] == 0.5 and is_default(scales[1]),
        group_terms=tuple(dict.fromkeys(term.group for term in design.matrices.group_terms)),
        space=space,
        submodels=mixed,
        evidence=evidence,
        scales={term: scales[term in numeric] for term in terms},
        encoded=encoded,
        find_coefficients=level_effects,
        mixed=mixed,
        tests=tests,
        columns={spell(node): read(node)[0].name for node in trials.terms.variables},
    )


def _describe_sample(design: Design) -> str:
    counts = dict.fromkeys(f"{len(x.levels):,} {name_levels(x.group)}" for x in design.matrices.group_terms)
    return (
        f"{design.matrices.rows:,} observations of {join_words(counts)}"
        if counts
        else f"N = {design.matrices.rows:,}"
    )


def _with_factors(table: pd.DataFrame, simple: Simple, covariates: list[str]) -> pd.DataFrame:
    """Make a factor of each column that stands in the formula by its name and is not a covariate."""
    variables = [
        *simple.terms.variables,
        *(node for bar in simple.terms.bars for node in bar.effects.variables),
    ]
    known = {name for node in variables for name in (*names_in(node), spell(node), str(node))}
    if unknown := [name for name in covariates if name not in known]:
        hint = did_you_mean(str(unknown[0]), known) or " Add it there too."
        raise FormulaError(f"the covariate '{unknown[0]}' is not a predictor in the formula.{hint}")
    table = table.rename(columns=lambda name: tidy_cell(str(name)))
    for name in {node.name for node in variables if isinstance(node, Name)}.difference(covariates):
        if list(table.columns).count(name) != 1:
            continue  # building the design says what is wrong
        is_numeric = pd.api.types.is_numeric_dtype(table[name])
        table[name] = as_factor(table[name])
        levels = len(table[name].cat.categories)
        if is_numeric and levels > _MANY_LEVELS:
            message = f"'{name}' would be a factor with {levels:,} levels. If it is a measurement, "
            message += f"add covariates=['{name}']; if it names people, write (1 | {Name(name)}); "
            message += f"if it is a factor, write factor({Name(name)})."
            if 2 * levels > len(table):
                raise DataError(message)
            warn(message.replace("would be", "is taken as", 1))
    return table


def _find_numeric_terms(design: Design, covariates: list[str]) -> list[str]:
    terms = design.encoder.layout.terms["mu"]
    numeric = set()
    for side in (terms, *(bar.effects for bar in terms.bars)):
        for node, value in design.encoder.values(side).items():
            is_listed = not {*names_in(node), spell(node), str(node)}.isdisjoint(covariates)
            if not isinstance(value, Factor):
                if not is_listed:
                    raise node.error(f"this gives numbers. Name it in covariates=, or write factor({node}).")
                numeric.add(node)
            elif is_listed and isinstance(node, Name):
                raise DataError(
                    f"the covariate '{node.name}' holds the labels {list_some(value.levels)}, not numbers."
                )
    return [label(term) for term in terms.terms if numeric.intersection(term)]
