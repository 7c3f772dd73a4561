"""Bayes factors for the terms and parameters of a fitted model."""

import math
from dataclasses import replace
from numbers import Real

import numpy as np
import pandas as pd

from ..arrays import Floats
from ..errors import Error, PriorError, list_some, warn
from ..posterior.noted import noted
from ..posterior.record import Posterior
from .asking import ask, term_labels
from .asking_coefficients import contrast_question
from .bayes_factor import ALTERNATIVES, BayesFactor, check_alternative
from .effect_posterior import EffectPosterior
from .effect_priors import Ranges
from .prior_choice import PriorChoice
from .questions import ContrastQuestion, Question
from .submodels import require_usable
from .weighing import weigh

type Null = float | tuple[float, float]

_LARGE_ERROR = 0.25
_READING = (
    "BF10 above 1 favours an effect. Each null model restricts only its own term, averaged over the other "
    "factors and at the mean of the numeric predictors, and keeps every other term and prior."
)
_NO_TERMS = 'This model has no terms. Its intercept is tested by bayes_factor("Intercept").'


def bayes_factor(
    posterior: Posterior,
    what: str,
    null: Null = 0.0,
    alternative: str = "two-sided",
    prior: PriorChoice = None,
) -> BayesFactor:
    check_alternative(alternative)
    ends = _null_ends(null)
    key = ("bayes factor", repr(what), ends, alternative, repr(prior))
    if key not in posterior.cache:
        require_usable(posterior)
        posterior.cache[key] = answer(
            posterior, ask(posterior, what, prior, sum(ends) / 2), ends, alternative
        )
    return posterior.cache[key]


def contrast_bayes_factor(posterior: Posterior, parameter: str, weights: Floats, label: str) -> BayesFactor:
    """Test against zero a weighted sum of one formula's printed coefficients."""
    require_usable(posterior)
    question = contrast_question(posterior, parameter, np.asarray(weights, dtype=float), label, None, 0.0)
    return answer(posterior, question, (0.0, 0.0), "two-sided")


def term_table(posterior: Posterior, prior: PriorChoice = None) -> pd.DataFrame:
    """A term that cannot be tested gets an empty row and a note, so that it does not hide the others."""
    require_usable(posterior)
    columns, terms = ["log_bf10", "bf10", "log_bf10_se"], term_labels(posterior)
    table = pd.DataFrame(np.nan, pd.Index(list(terms), name="term"), columns)
    priors: dict[str, list[str]] = {}
    remarks: dict[str, None] = {}
    for term in terms:
        try:
            result = bayes_factor(posterior, term, prior=prior)
        except Error as error:
            if prior is not None and isinstance(error, PriorError):
                raise
            remarks[f"No Bayes factor for {term}: {error}"] = None
            warn(f"no Bayes factor for {term}: {error}")
        else:
            table.loc[term] = result.log_bf10, result.bf10, result.log_bf10_se
            priors.setdefault(result.prior, []).append(term)
            remarks |= dict.fromkeys(result.notes[1:])
    notes = [f"Prior for {list_some(named, 12)}: {text}." for text, named in priors.items()]
    return noted(table, _READING if terms else _NO_TERMS, *notes, *remarks)


def _null_ends(null: Null) -> tuple[float, float]:
    ends = (null, null) if isinstance(null, Real) else tuple(null) if isinstance(null, tuple | list) else ()
    is_valid = len(ends) == 2 and all(isinstance(x, Real) and math.isfinite(x) for x in ends)
    if not is_valid or ends[0] > ends[1]:
        raise Error(f"null must be a number, or an interval such as (-0.1, 0.1), not {null!r}.")
    return float(ends[0]), float(ends[1])


def within_bounds(question: Question, *ranges: tuple[float, float]) -> Ranges:
    """The parts of `ranges` that the effect can reach."""
    cut = ((max(low, question.bounds[0]), min(high, question.bounds[1])) for low, high in ranges)
    return tuple((low, high) for low, high in cut if low < high)


def answer(
    posterior: Posterior, question: Question, null: tuple[float, float], alternative: str
) -> BayesFactor:
    symbol, (low, high) = question.wording.symbol, null
    numbers, is_point = question.effect(posterior.draws).shape[1], low == high
    if numbers > 1 and (alternative != "two-sided" or null != (0.0, 0.0)):
        raise Error(
            f"'{symbol}' has {numbers} coefficients, so it has no single direction or value. Test it "
            "two-sided against 0, test one coefficient, or state an order in hypothesis()."
        )
    sides = {"greater": [(high, math.inf)], "less": [(-math.inf, low)]}
    both = [(-math.inf, math.inf)] if is_point else [*sides["less"], *sides["greater"]]
    first, second = within_bounds(question, *sides.get(alternative, both)), within_bounds(question, null)
    if not first or not (question.allows(low) if is_point else second):
        least, most = question.bounds
        raise Error(
            f"'{symbol}' lies between {least:g} and {most:g} under its prior, which leaves no room for one "
            "of the hypotheses. Change null=, alternative= or prior=."
        )
    weighed = weigh(posterior, question, first, low if is_point else second)
    if weighed.log_ratio.se > _LARGE_ERROR:
        warn(
            f"the log Bayes factor for '{symbol}' has an error of {weighed.log_ratio.se:.2f}. "
            "Fit with more draws."
        )

    if is_point and alternative == "two-sided" and numbers == 1 and low in question.bounds:
        # From the edge of its range, as an SD from zero, the effect can go only one way.
        relation = ">" if low == question.bounds[0] else "<"
    else:
        relation = ALTERNATIVES[alternative][0]
    h1 = f"{symbol} {relation} {low if alternative == 'less' else high:g}"
    structure = posterior.specification.structure
    shown = EffectPosterior(question, weighed, first, null)
    kept = "keeps every other term and prior" + (", the group terms too" if structure.groupings else "")
    if weighed.is_recoded:
        kept += "; in both models the group effects' default priors are on their equal-prior coding"
    result = BayesFactor(
        log_bf10=weighed.log_ratio.value,
        log_bf10_se=weighed.log_ratio.se,
        test=f"test of {symbol} in the {structure.family.name} model",
        effect=question.wording.effect,
        symbol=symbol,
        alternative=alternative,
        h1=h1 if is_point or alternative != "two-sided" else f"{symbol} outside [{low:g}, {high:g}]",
        h0=f"{symbol} = {low:g}" if is_point else f"{low:g} ≤ {symbol} ≤ {high:g}",
        prior=str(question.prior),
        method=weighed.method,
        notes=(f"The null model restricts only {symbol}, and {kept}.", *question.wording.notes),
        bounded=not isinstance(question, ContrastQuestion) and question.bounds == (-1, 1),
        find_robustness=shown.robustness if question.prior.scale and is_point else None,
    )
    return (
        replace(result, find_quantiles=shown.quantiles, find_curves=shown.curves) if numbers == 1 else result
    )
