"""The tables of an ANOVA or a regression, as they are printed and reported."""

from collections.abc import Sequence

import pandas as pd

from ... import apa
from ...designs.column_words import name_term
from ...report.tables import Table, with_labels
from .comparison_text import common_terms, describe_weights
from .estimates import Estimates

_COMPARED = {
    "matched": (
        "the models that hold the term, but no interaction with it, with the same models less the term, so "
        "the two sets' probabilities need not add up to 1"
    ),
    "all": "all the models that hold the term with all the others",
    "full": "the full model with the same less the term",
}
_CORRECTED = "Only the odds are corrected for the number of pairs."
_SPREAD = {"est_error": "SD", "standardised": "β"}


def models_table(result: Estimates) -> Table:
    kept = result.space.kept
    names = [
        " + ".join(name_term(x) for x in own if x not in kept) or "Null model"
        for own in result.models["terms"]
    ]
    note = (
        "P(M) and P(M | data) are the prior and posterior probabilities. BF₁₀ is against the "
        f"{result.baseline} "
    )
    note += "model, and BFM against all the other models together."
    if common := common_terms(result):
        note += f" Every model includes {apa.join_words(common)}."
    table = _in_order(
        result.models.assign(terms=names), ["terms", "prior_probability", "probability", "bf_model"]
    )
    return Table(
        table, "Model comparison", note, {"terms": "Model"}, ("log_bf10", "log_bf_model", *_idle(table))
    )


def effects_table(result: Estimates) -> Table:
    note = (
        f"Each Bayes factor compares {_COMPARED[result.space.inclusion]}. It is the change from the prior "
        "odds, "
    )
    note += "P(incl) over P(excl), to the posterior odds. Values above 1 favour the term."
    first = ["term", "prior_included", "prior_excluded", "p_included", "p_excluded"]
    table = _in_order(with_labels(result.effects.rename(index=name_term)), first)
    headings = {"term": "Term", "bf10": "BFincl"}
    return Table(table, f"Effects, {result.matching}", note, headings, ("log_bf10", *_idle(table)))


def estimates_table(result: Estimates) -> Table:
    table = with_labels(result.estimates)
    table.insert(0, "Coefficient", result._coefficients.index.get_level_values(2))
    note = _describe_intervals(result)
    if "posterior_sd" in table:
        note += " As in JASP, the SDs hold the residual variance at its estimate; the intervals do not."
        note += " β is a number's slope in SDs of both variables." * bool(table["standardised"].count())
    else:
        note += " A level's effect is its departure from the grand mean."
    return Table(
        table,
        f"Coefficients for {result.response.name}",
        note,
        _SPREAD,
        ("coefficient", "posterior_sd", *(name for name in table if not table[name].count())),
    )


def r2_table(result: Estimates) -> Table:
    note = "The share of the variance that the predictors explain" + ", without the random effects" * bool(
        result.group_terms
    )
    table = result.r2.to_frame().T
    return Table(
        with_labels(table.set_axis(["R²"])),
        "Explained variance",
        f"{note}. {_describe_intervals(result)}",
        _SPREAD,
        bounded=tuple(table),
    )


def means_table(result: Estimates, means: pd.DataFrame) -> Table:
    title = f"Estimated means of {result.response.name} by {apa.join_words(map(str, means.index.names))}"
    variables = {name_term(x) for own in result.terms.values() for x in own}
    note = _describe_intervals(result) + " Covariates are at their means." * bool(
        variables - set(result.factors)
    )
    return Table(
        with_labels(means),
        title,
        note,
        _SPREAD | {str(name): str(name) for name in means.index.names},
        ("posterior_sd",),
    )


def pairs_table(pairs: pd.DataFrame, factors: Sequence[str], by: Sequence[str], method: str) -> Table:
    is_planned = "contrast" in pairs.columns[len(by) :]
    title = f"{'Planned contrasts' if is_planned else 'Post hoc comparisons'} of {' × '.join(factors)}"
    note = (
        f"These are {method}. Here δ is the standardised "
        f"{'contrast' if is_planned else 'difference, first minus second'}"
    )
    note += ", with its posterior median and 95% equal-tailed credible interval."
    note = " ".join([note, *(describe_weights(pairs) if is_planned else [_CORRECTED])])
    headings = {
        "first": "First",
        "second": "Second",
        "contrast": "Contrast",
        "median": "δ",
        "by": ", ".join(by),
    }
    hidden = ("paired", "log_bf10", "t", "df", "weights")
    return Table(pairs, title + (f" by {apa.join_words(by)}" if by else ""), note, headings, hidden)


def _describe_intervals(result: Estimates) -> str:
    source = "of the full model" if result._is_sampled else "averaged over the models"
    return f"Posterior means and SDs, {source}. Lower and Upper bound 95% equal-tailed credible intervals."


def _in_order(table: pd.DataFrame, first: list[str]) -> pd.DataFrame:
    return table[[*first, *(name for name in table if name not in first)]]


def _idle(table: pd.DataFrame) -> list[str]:
    return ["log_bf10_se"] if table["log_bf10_se"].max() < apa.VISIBLE_ERROR else []
