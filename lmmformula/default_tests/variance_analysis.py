"""Bayesian ANOVA and ANCOVA with the default priors of JASP and BayesFactor."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ..apa import join_words
from ..bayes_factors.result import BayesFactor
from ..designs import Design, as_factor, build_design
from ..designs.declared_people import ungrouped_people
from ..designs.reused_ids import reused_ids
from ..designs.values import Factor, to_series
from ..errors import DataError, FormulaError, did_you_mean, list_some, warn
from ..formula import Name, names_in
from ..formula.participants import participants_among
from ..formula.terms import label
from ..io.column_types import tidy_cell
from ..io.recording import recorded
from .array_inputs import as_scale, note_missing
from .cell_means import Trials
from .descriptives import Descriptives, summarise_cells
from .group_columns import advise_on_slopes, encode_groups
from .linear_model import LinearModel
from .linear_terms import encode_terms, read_terms, standardise
from .model_tables import Evidence, ModelComparison
from .post_hoc import compare_pairs
from .regressions import DEFAULT_SCALE as COVARIATE_SCALE
from .table_inputs import Simple, open_table, read_formula, spell
from .ttests import DEFAULT_SCALE as T_SCALE
from .variance_evidence import VarianceProblem

if TYPE_CHECKING:
    from .mixed_anova import MixedTests

_MOST_MODELS = 2048
_WIDEST = 100
_MANY_LEVELS = 12
_LARGE_ERROR = 0.02


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Anova(ModelComparison):
    """A `ModelComparison` that also gives post-hoc tests and the conditions' means."""

    response: pd.Series
    factors: pd.DataFrame
    people: pd.Series | None
    pair_method = "Default t-tests, not adjusted for any covariate."

    def pairs(
        self, factor: str, by: str | Sequence[str] | None = None, *, prior: float | str = T_SCALE
    ) -> pd.DataFrame:
        """Compare each two levels of a factor with a t-test, overall or within the levels of `by`.

        With a group term the tests use each person's mean, and are paired if the factor varies within
        people. As in JASP, covariates are not adjusted for, and only `posterior_odds` is corrected for
        the number of pairs. `median`, `lower` and `upper` are for δ, first minus second.
        """
        within: list[Any] = (
            list(dict.fromkeys(by)) if isinstance(by, list | tuple) else [by] * (by is not None)
        )
        for name in (factor, *within):
            if not isinstance(name, str) or name not in self.factors:
                hint = did_you_mean(str(name), self.factors) or f" It has {list_some(self.factors.columns)}."
                raise FormulaError(f"the formula has no factor '{name}'.{hint}")
        if factor in within:
            raise FormulaError(f"by= must be another factor than '{factor}'.")
        if not within:
            return self._pairs_at(factor, {}, prior)
        cells = self.factors[within].drop_duplicates().sort_values(within).itertuples(index=False, name=None)
        parts = {cell: self._pairs_at(factor, dict(zip(within, cell, strict=True)), prior) for cell in cells}
        names = within if within[1:] else ["by"]
        return pd.concat(parts, names=[*names, None]).reset_index(names).reset_index(drop=True)

    def _pairs_at(self, factor: str, at: Mapping[str, Any], prior: float | str) -> pd.DataFrame:
        rows = (self.factors[list(at)] == list(at.values())).all(axis=1)
        return pd.DataFrame(
            compare_pairs(self._cells(factor, rows), prior, self._pair_test(factor, at, prior))
        )

    def describe(self, level: float = 0.95) -> Descriptives:
        """Summarise the conditions, as `lmm.describe` does."""
        return summarise_cells(self.response, self.factors, self.people, level, [])

    def _pair_test(self, factor: str, at: Mapping[str, Any], prior: Any) -> Any:
        return None

    def _cells(self, factor: str, rows: Any) -> pd.DataFrame:
        values, factors = self.response[rows], self.factors[rows]
        if self.people is None:
            return pd.DataFrame({"value": values, "group": factors[factor]})
        # Cell means come first, so that unequal numbers of trials do not mix in other factors' effects.
        keys = [self.people[rows], factors[factor], *(factors[name] for name in factors if name != factor)]
        means = values.groupby(keys, observed=True).mean().groupby(level=[0, 1], observed=True).mean()
        return means.rename_axis(["id", "group"]).reset_index(name="value")


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class MixedAnova(Anova):
    """An `Anova` whose terms and pairs have the tests of the mixed model, as `Fit.tests` gives them."""

    mixed: "MixedTests"
    tests: Mapping[str, BayesFactor]
    columns: Mapping[str, str]  # that each factor reads
    pair_method = "Tests of the mixed model's marginal means."

    def bayes_factor(self, term: str) -> BayesFactor:
        """Give one term's Bayes factor."""
        return self.tests[self._find(term)]

    def _pair_test(self, factor: str, at: Mapping[str, Any], prior: Any) -> Any:
        held = {self.columns[name]: level for name, level in at.items()}
        return partial(self.mixed.pair, self.columns[factor], at=held, prior=as_scale(prior))


@recorded(table_at=1)
def anova(
    formula: str,
    data: Any,
    *,
    prior: float = 0.5,
    group_prior: float = 1,
    covariates: str | Sequence[str] = (),
    covariate_prior: float = COVARIATE_SCALE,
    exclude: Mapping[str, str] | None = None,
    aggregate: bool = True,
) -> Anova:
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
    exclude
        Maps a reason to a condition on the rows to leave out.
    aggregate
        Single trials are reduced to each person's cell means, which get JASP's varying slopes. Where items
        cross people, or a covariate varies within cells, the tests are those of `Fit.tests` instead.
        False analyses the rows as they are, with the group terms as they are written.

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
    simple, trials = read_formula(formula, table.columns), None
    if declared := ungrouped_people(simple.formulas, table):
        simple = read_formula(f"{formula} + (1 | {Name(declared)})", table.columns)
    table = _with_factors(table, simple, covariates)
    if simple.terms.bars and (aggregate or declared):
        trials = Trials(simple, build_design(simple.formulas, table))
        if aggregate and trials.are_repeated:
            notes += note_missing(trials.design.kept, "rows")
            if not trials.can_be_averaged:
                return _of_mixed_model(trials, table, covariates, (scale, covariate_scale), notes)
            simple, table = trials.averaged()
            notes.append(f"The {len(trials.cell):,} rows were reduced to each participant's cell means.")
        elif declared:
            simple = read_formula(f"{simple.formulas.left.text} ~ {trials.with_person_terms()}")
    encoded = encode_terms(simple, table, _MOST_MODELS, trials.design if trials else None)
    design = encoded.design
    numeric = _find_numeric_terms(design, covariates)
    for term in numeric:
        encoded.matrix[:, encoded.columns[term]] = standardise(encoded.matrix[:, encoded.columns[term]])
    groups = encode_groups(design)
    problem = VarianceProblem(
        LinearModel(encoded.y, encoded.matrix, groups),
        {term: columns for term, columns in encoded.columns.items() if term not in numeric},
        {term: encoded.columns[term] for term in numeric},
        encoded.submodels,
        group_scale,
        covariate_scale,
    )
    evidence = problem.weigh(scale)
    cautions = [advice] if (advice := advise_on_slopes(design)) else []
    cautions = [*reused_ids(trials.design if trials else design, with_slopes=True), *cautions]
    if evidence.errors.max() > _LARGE_ERROR:
        cautions.append(
            "Some Bayes factors are imprecise, as the data say little about some of the variances."
        )
    for caution in cautions:
        warn(caution)

    scales = {"factors": scale} if problem.factors else {}
    scales |= ({"group terms": group_scale} if groups else {}) | (
        {"covariates": covariate_scale} if numeric else {}
    )
    return Anova(
        test="ANCOVA" if numeric else "ANOVA",
        formula=simple.formulas.texts[0],
        prior="a JZS prior of scale " + join_words(f"{x:.3g} for {kind}" for kind, x in scales.items()),
        method="quasi-Monte Carlo integration over the prior variances",
        sample=_describe_sample(design),
        notes=(*notes, *encoded.notes, *cautions),
        terms=encoded.terms,
        group_terms=tuple(group.name for group in groups),
        submodels=encoded.submodels,
        evidence=evidence,
        scale=scale,
        find_evidence=problem.weigh,
        **_keep_columns(design, simple),
    )


def _of_mixed_model(
    trials: Trials, table: pd.DataFrame, covariates: list[str], scales: tuple[float, float], notes: list[str]
) -> MixedAnova:
    from .mixed_anova import MixedTests

    design, simple = trials.design, trials.simple
    terms, numeric = read_terms(simple), _find_numeric_terms(design, covariates)
    mixed = MixedTests(simple.formulas.texts[0], table)
    tests = {term: mixed.term(term, scales[term in numeric]) for term in terms}
    values, errors = np.array([(test.log_bf10, test.log_bf10_se) for test in tests.values()]).T
    submodels = [tuple(terms), *(tuple(other for other in terms if other != term) for term in terms)]
    evidence = Evidence(np.append(0, -values), np.append(0, errors))
    if len(terms) == 1:
        submodels, evidence = submodels[::-1], Evidence(np.append(0, values), np.append(0, errors))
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
        terms=terms,
        group_terms=tuple(dict.fromkeys(term.group for term in design.matrices.group_terms)),
        submodels=submodels,
        evidence=evidence,
        scale=scales[0],
        find_evidence=None,
        mixed=mixed,
        tests=tests,
        columns={spell(node): read(node)[0].name for node in trials.terms.variables},
        **_keep_columns(design, simple),
    )


def _describe_sample(design: Design) -> str:
    counts = dict.fromkeys(f", {len(x.levels):,} levels of {x.group}" for x in design.matrices.group_terms)
    return f"{design.matrices.rows:,} observations{''.join(counts)}"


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


def _keep_columns(design: Design, simple: Simple) -> dict[str, Any]:
    index = pd.RangeIndex(design.matrices.rows)
    values = design.encoder.values(design.encoder.layout.terms["mu"])
    factors = {spell(node): to_series(x, index, None) for node, x in values.items() if isinstance(x, Factor)}
    people = None
    if group := participants_among(bar.group for bar in simple.terms.bars):
        people = to_series(design.encoder.group(group), index, label(group))
    response = pd.Series(np.asarray(design.outcome.columns[0].values, dtype=float), name=simple.response)
    return {"response": response, "factors": pd.DataFrame(factors, index=index), "people": people}
