"""An ANOVA or a regression in APA style."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ... import apa
from ...designs.column_words import name_term
from ...formula.participants import name_levels
from ...notes import for_paper
from ...report.tables import decimals_of, format_estimate
from ..descriptives import name_cell
from ..table_inputs import spell
from .estimates import Estimates
from .linear_functions import marginal_means

_MOST_LISTED = 12  # more belong in a table


def describe_design(result: Estimates) -> Iterator[str]:
    variables = result.encoded.design.encoder.layout.terms["mu"].variables
    predictors = [_describe_predictor(result, spell(node)) for node in variables]
    has_within = len(result._between) < result.factors.shape[1]
    kind = ("mixed " if result._between else "repeated-measures ") * has_within
    yield (
        f"We analysed {result.response.name} with a Bayesian {kind}{result.test} ({result.sample}), in which "
        f"the predictor{'s were' if predictors[1:] else ' was'} {apa.join_words(predictors)}."
    )
    yield from for_paper(result.notes)
    if result.baseline == "full":
        yield "Each term was tested by removing it from the full model."
    elif result.space.shapes:
        yield (
            "We compared {:,} models, under a beta-binomial({:g}, {:g}) prior on their number of terms."
        ).format(len(result.space.models), *result.space.shapes)
    else:
        yield f"We compared {len(result.space.models):,} models, which were equally probable beforehand."
    if common := common_terms(result):
        yield f"Every model included {apa.join_words(common)}."
    yield f"The prior on the effects was {'the default, ' * result.has_default_prior}{result.prior}."


def _describe_predictor(result: Estimates, name: str) -> str:
    if name not in result.factors:
        return name
    levels = result.factors[name].cat.categories
    listed = ", ".join(map(str, levels)) if len(levels) <= _MOST_LISTED // 2 else f"{len(levels)} levels"
    if result.people is None:
        return f"{name} ({listed})"
    where = "between" if name in result._between else "within"
    return f"{name} ({listed}; {where} {name_levels(str(result.people.name))})"


def common_terms(result: Estimates) -> list[str]:
    """Name what every model holds: the terms of `null`, and the group terms in lme4's words."""
    named = [name_term(term) for term in result.space.kept]
    bars = result.encoded.design.encoder.layout.terms["mu"].bars
    for bar, term in zip(bars, result.encoded.design.matrices.group_terms, strict=True):
        slopes = [" × ".join(node.text.strip("`") for node in own) for own in bar.effects.terms]
        kinds = ["intercepts"] * bar.effects.intercept + (
            [f"slopes of {apa.join_words(slopes)}"] if slopes else []
        )
        named.append(f"random {' and '.join(kinds)} for {name_levels(term.group)}")
    return named


def describe_evidence(result: Estimates) -> Iterator[str]:
    if result.baseline == "null":
        yield from _describe_best(result)
    findings = [
        f"{apa.grade_evidence(value)} evidence {'against' if value < 0 else 'for'} {_effect(result, term)} "
        f"({_inclusion_name(result, value)} = {apa.format_bayes_factor(abs(value))})"
        for term, value in result.effects["log_bf10"].items()
    ]
    opening = f"{result.matching.capitalize()}, there" if result.baseline == "null" else "There"
    yield f"{opening} was {apa.join_words(findings)}."
    if (error := result.effects["log_bf10_se"].max()) >= apa.VISIBLE_ERROR:
        yield f"Numerical errors of these Bayes factors were at most {error:.1%}."
    if not result._is_sampled:
        yield _describe_robustness(result)


def _describe_best(result: Estimates) -> Iterator[str]:
    best, runner_up = result.models.iloc[0], result.models.iloc[1]
    chance = f"posterior probability {apa.format_probability(best['probability'])}"
    if added := _added(result, best["terms"]):
        yield (
            f"The most probable model ({chance}) {'added' if common_terms(result) else 'held'} {added}, "
            f"BF₁₀ = {apa.format_bayes_factor(best['log_bf10'])} against the null model."
        )
    else:
        yield (
            f"The null model was the most probable ({chance}), BF₀₁ = "
            f"{apa.format_bayes_factor(-runner_up['log_bf10'])} against the next, with "
            f"{_added(result, runner_up['terms'])}."
        )
    if result.space.kept and result.sample_r2 is not None:
        full = int(np.argmax([len(model) for model in result.space.models]))
        before, after = result.sample_r2[[0, full]]
        start, end, change = (apa.format_number(x, 3, bounded=True) for x in (before, after, after - before))
        evidence = apa.format_bayes_factor(result.evidence.log_bf[full] - result.evidence.log_bf[0])
        evidence = f", BF₁₀ = {evidence}" * (best["terms"] != result.space.models[full])
        yield (
            f"Adding {_added(result, result.space.models[full])} to the null model raised the sample's R² "
            f"from {start} to {end}, ΔR² = {change}{evidence}."
        )


def _describe_robustness(result: Estimates) -> str:
    moved = []
    for term, value in result.effects["log_bf10"].items():
        others = result._robustness(str(term)).log_bf10
        if any(_conclusion(x) != _conclusion(value) for x in others):
            values = " and ".join(apa.format_bayes_factor(-x if value < 0 else x) for x in others)
            moved.append(f"{_effect(result, term)} ({_inclusion_name(result, value)} = {values})")
    if not moved:
        return "With priors half and twice as wide, no Bayes factor crossed 3 or 1/3."
    return (
        f"With priors half and twice as wide, the Bayes factor crossed 3 or 1/3 for {apa.join_words(moved)}."
    )


def _conclusion(log_bf10: float) -> float:
    return np.sign(log_bf10) * (abs(log_bf10) >= np.log(3))


def describe_estimates(result: Estimates) -> Iterator[str]:
    source = "of the full model" if result._is_sampled else "averaged over the models"
    yield f"Estimates are posterior means {source}, with 95% equal-tailed credible intervals (CrI)."
    response, table = result.response.name, result.estimates
    terms, words = (result._coefficients.index.get_level_values(k) for k in (1, 2))
    is_regression = "regression" in result.test
    slopes, differences = list[str](), list[str]()
    for term, variables in result.terms.items():
        names = name_term(term).split(" × ")
        if not is_regression and set(names) <= set(result.factors):
            differences += _describe_factors(result, names)
        elif is_regression or len(variables) == 1:
            rows = zip(words[terms == term], table[terms == term].to_dict("records"), strict=True)
            slopes += [f"{name}, b = {_interval(row)}{_standardised(row)}" for name, row in rows]
    yield from differences[:_MOST_LISTED]
    if rest := slopes[2 * _MOST_LISTED :]:
        slopes[2 * _MOST_LISTED :] = [f"and {len(rest):,} more that the table of estimates lists"]
    if slopes:
        subject = "these coefficients" if slopes[1:] else "this coefficient"
        yield f"In units of {response}, we estimated {subject}: {'; '.join(slopes)}."
    share, lower, upper = (
        apa.format_number(result.r2[x], bounded=True) for x in ("estimate", "lower", "upper")
    )
    without = ", without the random effects," * bool(result.group_terms)
    yield (
        f"The share of the variance that the predictors explained{without} was R² = {share}, 95% CrI "
        f"[{lower}, {upper}]."
    )
    yield from result._assumptions.sentences


def _describe_factors(result: Estimates, names: list[str]) -> Iterator[str]:
    """A main effect as its difference or its means, and a 2 × 2 interaction as that of two differences."""
    levels = [[name_cell({name: x}) for x in result.factors[name].cat.categories] for name in names]
    shape, response = [len(own) for own in levels], result.response.name
    if shape in ([2], [2, 2]):
        weights = np.array([1, -1] if shape == [2] else [1, -1, -1, 1])
        function = pd.DataFrame([weights @ marginal_means(result.encoded, names).to_numpy()])
        row = result._summarise(function, 0.95).iloc[0]
        subject = f"On average, {response}" if shape == [2] else f"The difference {' minus '.join(levels[0])}"
        if row["lower"] * row["upper"] > 0:
            high, low = levels[-1][:: 1 if row["estimate"] > 0 else -1]
            yield f"{subject} was higher for {high} than for {low} by {_interval(_positive(row))}."
        else:  # the direction is uncertain, so the words claim none
            first, second = levels[-1]
            what = (
                f"The difference in {response}"
                if shape == [2]
                else f"The change in the difference {' minus '.join(levels[0])}"
            )
            yield f"{what}, {first} minus {second}, was {_interval(row)}."
    elif len(shape) == 1 and shape[0] <= _MOST_LISTED:
        yield describe_means(result.means(names), str(response))


def _positive(row: pd.Series) -> Mapping[str, float]:
    turned = {"estimate": -row["estimate"], "lower": -row["upper"], "upper": -row["lower"]}
    return {**row, **(turned if row["estimate"] < 0 else {})}


def describe_means(table: pd.DataFrame, response: str) -> str:
    if len(table) > 2 * _MOST_LISTED:
        return (
            f"A table gives the estimated means of {response} by "
            f"{apa.join_words(map(str, table.index.names))}."
        )
    cells = zip(table.index.to_frame().to_dict("records"), table.to_dict("records"), strict=True)
    listed = "; ".join(f"{name_cell(levels)}, {_interval(row)}" for levels, row in cells)
    return f"The estimated means of {response} were as follows: {listed}."


def describe_pairs(
    table: pd.DataFrame, factors: Sequence[str], by: Sequence[str], method: str
) -> Iterator[str]:
    """The table's first columns hold the levels of `by`."""
    is_planned = "contrast" in table.columns[len(by) :]
    within = f" at each level of {apa.join_words(by)}" if by else ""
    yield (
        f"{'Planned contrasts' if is_planned else 'Post hoc comparisons'} of {' × '.join(factors)}{within} "
        f"used {method}."
    )
    yield from describe_weights(table) if is_planned else ()
    if len(table) > 3 * _MOST_LISTED:
        yield f"A table gives all {len(table):,} of them."
        return
    is_corrected = not is_planned and table["prior_odds"].iloc[0] != 1
    if is_corrected:
        odds = apa.format_bayes_factor(np.log(table["prior_odds"].iloc[0]))
        yield (
            f"Bayes factors are uncorrected; the posterior odds start from prior odds of {odds}, which "
            "correct for multiplicity (Westfall et al., 1997)."
        )
    for levels, row in zip(
        table.iloc[:, : len(by)].to_numpy(), table.iloc[:, len(by) :].to_dict("records"), strict=True
    ):
        where = f"For {name_cell(dict(zip(by, levels, strict=True)))}, the" if by else "The"
        decimals = apa.decimals_for(abs(row["difference"] / row["t"]) if row["t"] else 0)
        if is_planned:
            finding = f"contrast “{row['contrast']}” was {format_estimate(row['difference'], decimals)}"
        else:
            first, second = (name_cell({factors[0]: row[x]}) for x in ("first", "second"))
            size = format_estimate(abs(row["difference"]), decimals)
            finding = (
                f"mean was {size} {'higher' if row['difference'] >= 0 else 'lower'} for {first} than for "
                f"{second}"
            )
        effect = (
            f"δ = {apa.format_number(row['median'])}, 95% CrI "
            f"{apa.format_interval(row['lower'], row['upper'])}"
        )
        value = row["log_bf10"]
        numbers = f"BF{'₀₁' if value < 0 else '₁₀'} = {apa.format_bayes_factor(abs(value))}"
        if is_corrected:
            numbers += (
                ", posterior odds of a difference = "
                f"{apa.format_bayes_factor(value + np.log(row['prior_odds']))}"
            )
        yield (
            f"{where} {finding}, {effect}, with {apa.grade_evidence(value)} evidence "
            f"{'against' if value < 0 else 'for'} a difference ({numbers})."
        )


def describe_weights(contrasts: pd.DataFrame) -> list[str]:
    listed = contrasts[["contrast", "weights"]].drop_duplicates().to_numpy()
    return [f"The weights of “{name}” were {weights}." for name, weights in listed]


def _interval(row: Any) -> str:
    estimate, lower, upper = (
        format_estimate(row[x], decimals_of(row)) for x in ("estimate", "lower", "upper")
    )
    if row["lower"] == row["upper"] == 0:
        return f"{estimate} (exactly 0 with a probability above .95)"
    return f"{estimate}, 95% CrI [{lower}, {upper}]"


def _standardised(row: Mapping[Any, float]) -> str:
    return "" if np.isnan(slope := row.get("standardised", np.nan)) else f", β = {apa.format_number(slope)}"


def _effect(result: Estimates, term: Any) -> str:
    return (
        f"the {name_term(term)} interaction"
        if len(result.terms[term]) > 1
        else f"an effect of {name_term(term)}"
    )


def _inclusion_name(result: Estimates, log_bf10: float) -> str:
    return ("BF₁₀", "BF₀₁")[log_bf10 < 0] if result._is_sampled else ("BFincl", "BFexcl")[log_bf10 < 0]


def _added(result: Estimates, model: Sequence[str]) -> str:
    added = [name_term(term) for term in model if term not in result.space.kept]
    return apa.join_words(added) if added else ""
