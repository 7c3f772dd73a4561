"""Bayes factors for the terms and parameters of a fitted model."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from numbers import Real

import numpy as np
import pandas as pd

from ..arrays import Floats
from ..errors import Error, PriorError, list_some, warn
from ..model.structure import Structure
from ..posterior.draws import Posterior
from ..posterior.intervals import describe_draws
from ..posterior.noted import noted
from ..sampling.log_estimate import relative_weights
from ..terms.coefficients import coefficients_of
from .coefficient_hypotheses import contrast_hypothesis, joint_hypothesis
from .default_priors import Ranges, StandardisedCauchy
from .effect_posterior import EffectPosterior
from .estimators import base_of, estimate_bayes_factor
from .hypotheses import ContrastHypothesis, Hypothesis
from .parsing import parse_hypothesis, term_labels
from .participant_unit import in_participant_units
from .prior_choice import TestOptions
from .result import ALTERNATIVES, BayesFactor, check_alternative
from .scalar_hypotheses import CentredError
from .submodels import require_usable
from .tested_models import uncentred, with_needed_slopes, with_wide_priors

type Null = float | tuple[float, float]

_LARGE_ERROR = 0.25
_READING = (
    "BF10 above 1 favours an effect. Each null model restricts only its own term, averaged over the other "
    "factors and at the mean of the numeric predictors, and keeps every other term and prior. The estimate "
    "is that averaged effect's posterior mean, with its 95% equal-tailed credible interval."
)
_NO_TERMS = 'This model has no terms. Its intercept is tested by bayes_factor("Intercept").'


def bayes_factor(
    posterior: Posterior, what: str | Sequence[str], null: Null, alternative: str, options: TestOptions
) -> BayesFactor:
    check_alternative(alternative)
    ends = _null_ends(null)
    key = ("bayes factor", repr(what), ends, alternative, repr(options))
    if key not in posterior.cache:
        hypothesis_for: Callable[[Posterior], Hypothesis]
        if isinstance(what, Sequence) and not isinstance(what, str):
            hypothesis_for = partial(_several_terms, texts=what, options=options)
        else:
            hypothesis_for = partial(parse_hypothesis, what=what, prior=options.prior, centre=sum(ends) / 2)
        posterior.cache[key] = run_test(posterior, hypothesis_for, ends, alternative, options)
    return posterior.cache[key]


def _several_terms(posterior: Posterior, texts: Sequence[str], options: TestOptions) -> Hypothesis:
    """Each term keeps the scale and the unit that its own test has."""
    each = [parse_hypothesis(posterior, text, options.prior, 0.0) for text in texts]
    if len(each) == 1:
        return each[0]
    each = [with_measured_unit(posterior, x) if options.unit == "participant" else x for x in each]
    return joint_hypothesis(each, options.prior)


def contrast_bayes_factor(
    posterior: Posterior, parameter: str, weights: Floats, label: str, options: TestOptions
) -> BayesFactor:
    """Test against zero a weighted sum of one formula's printed coefficients."""
    if posterior.whole:
        posterior, part = posterior.whole
        parameter = part.names[parameter]
    hypothesis_for = partial(
        contrast_hypothesis,
        parameter=parameter,
        weights=weights,
        text=label,
        choice=options.prior,
        centre=0.0,
    )
    return run_test(posterior, hypothesis_for, (0.0, 0.0), "two-sided", options)


def run_test(
    posterior: Posterior,
    hypothesis_for: Callable[[Posterior], Hypothesis],
    null: tuple[float, float],
    alternative: str,
    options: TestOptions,
) -> BayesFactor:
    """Test a hypothesis in the model that it needs, with any default prior in its unit."""
    require_usable(posterior)
    try:
        hypothesis = hypothesis_for(posterior)
    except CentredError as error:
        posterior = uncentred(posterior, error.group)
        hypothesis = hypothesis_for(posterior)
    _sides(posterior, hypothesis, null, alternative)  # a fault in these comes before any sampling
    adds = isinstance(hypothesis.prior, StandardisedCauchy) and not options.as_written
    tested, notes = with_needed_slopes(posterior, hypothesis.wording.terms, adds=adds)
    hypothesis = hypothesis if tested is posterior else hypothesis_for(tested)
    if options.unit == "participant":
        hypothesis = with_measured_unit(tested, hypothesis)
    return _answer(tested, hypothesis, null, alternative, notes)


def needs_measured_unit(hypothesis: Hypothesis, structure: Structure) -> bool:
    """Where each row is a participant, a residual SD that is a parameter is that very unit."""
    prior = hypothesis.prior
    return isinstance(prior, StandardisedCauchy) and bool(
        prior.effect and (structure.groupings or not prior.unit.reads)
    )


def with_measured_unit(posterior: Posterior, hypothesis: Hypothesis) -> Hypothesis:
    """The hypothesis with its default prior in the SD of one participant's observed effect."""
    prior, structure = hypothesis.prior, posterior.structure
    if not needs_measured_unit(hypothesis, structure):
        return hypothesis
    assert isinstance(prior, StandardisedCauchy) and prior.effect
    base = base_of(with_wide_priors(posterior, prior.effect), hypothesis)
    if isinstance(hypothesis, ContrastHypothesis):
        draws = hypothesis.effect(base.posterior.draws) @ np.linalg.inv(prior.shape).T
    else:
        draws = (
            coefficients_of(structure, prior.effect.parameter).centred_draws(base.posterior.draws)
            @ prior.effect.rows.T
        )
    weights = relative_weights(base.log_weights)[1]
    return replace(hypothesis, prior=in_participant_units(prior, base.posterior, draws, weights))


def term_table(posterior: Posterior, options: TestOptions) -> pd.DataFrame:
    """A term that cannot be tested gets an empty row and a note, so that it does not hide the others."""
    require_usable(posterior)
    columns, terms = ["log_bf10", "bf10", "log_bf10_se", "estimate", "lower", "upper"], term_labels(posterior)
    table = pd.DataFrame(np.nan, pd.Index(list(terms), name="term"), columns)
    priors: dict[str, list[str]] = {}
    remarks: dict[str, None] = {}
    for term in terms:
        try:
            result = bayes_factor(posterior, term, 0.0, "two-sided", options)
        except Error as error:
            if options.prior is not None and isinstance(error, PriorError):
                raise
            remarks[f"No Bayes factor for {term}: {error}"] = None
            warn(f"no Bayes factor for {term}: {error}")
        else:
            table.loc[term] = (
                result.log_bf10,
                result.bf10,
                result.log_bf10_se,
                *(result.estimate if result.find_estimate else [np.nan] * 3),
            )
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


def within_bounds(hypothesis: Hypothesis, *ranges: tuple[float, float]) -> Ranges:
    """The parts of `ranges` that the effect can reach."""
    cut = ((max(low, hypothesis.bounds[0]), min(high, hypothesis.bounds[1])) for low, high in ranges)
    return tuple((low, high) for low, high in cut if low < high)


def _sides(
    posterior: Posterior, hypothesis: Hypothesis, null: tuple[float, float], alternative: str
) -> tuple[Ranges, float | Ranges]:
    """Where the alternative and the null let the effect lie."""
    symbol, (low, high) = hypothesis.wording.symbol, null
    numbers, is_point = hypothesis.effect(posterior.draws).shape[1], low == high
    if numbers > 1 and (alternative != "two-sided" or null != (0.0, 0.0)):
        raise Error(
            f"'{symbol}' has {numbers} coefficients, so it has no single direction or value. Test it "
            "two-sided against 0, test one coefficient, or state an order in hypothesis()."
        )
    sides = {"greater": [(high, math.inf)], "less": [(-math.inf, low)]}
    both = [(-math.inf, math.inf)] if is_point else [*sides["less"], *sides["greater"]]
    first, second = within_bounds(hypothesis, *sides.get(alternative, both)), within_bounds(hypothesis, null)
    if not first or not (hypothesis.allows(low) if is_point else second):
        least, most = hypothesis.bounds
        raise Error(
            f"'{symbol}' lies between {least:g} and {most:g} under its prior, which leaves no room for one "
            "of the hypotheses. Change null=, alternative= or prior=."
        )
    return first, low if is_point else second


def _answer(
    posterior: Posterior,
    hypothesis: Hypothesis,
    null: tuple[float, float],
    alternative: str,
    notes: tuple[str, ...],
) -> BayesFactor:
    symbol, (low, high), effect = hypothesis.wording.symbol, null, hypothesis.effect(posterior.draws)
    numbers, is_point = effect.shape[1], low == high
    first, second = _sides(posterior, hypothesis, null, alternative)
    estimated = estimate_bayes_factor(posterior, hypothesis, first, second)
    if estimated.log_ratio.se > _LARGE_ERROR:
        warn(
            f"the log Bayes factor for '{symbol}' has an error of {estimated.log_ratio.se:.2f}. "
            "Fit with more draws."
        )

    if is_point and alternative == "two-sided" and numbers == 1 and low in hypothesis.bounds:
        # From the edge of its range, as an SD from zero, the effect can go only one way.
        relation = ">" if low == hypothesis.bounds[0] else "<"
    else:
        relation = ALTERNATIVES[alternative][0]
    h1 = f"{symbol} {relation} {low if alternative == 'less' else high:g}"
    structure = posterior.structure
    shown = EffectPosterior(hypothesis, estimated, first, null)
    kept = "keeps every other term and prior" + (", the group terms too" if structure.groupings else "")
    if estimated.is_recoded:
        kept += "; in both models the group effects' default priors are on their equal-prior coding"
    result = BayesFactor(
        log_bf10=estimated.log_ratio.value,
        log_bf10_se=math.hypot(estimated.log_ratio.se, shown.error_from_unit()),
        test=f"test of {symbol} in the {structure.family.name} model",
        effect=hypothesis.wording.effect,
        symbol=symbol,
        alternative=alternative,
        h1=h1 if is_point or alternative != "two-sided" else f"{symbol} outside [{low:g}, {high:g}]",
        h0=f"{symbol} = {low:g}" if is_point else f"{low:g} ≤ {symbol} ≤ {high:g}",
        prior=str(hypothesis.prior),
        method=estimated.method,
        statistics=hypothesis.prior.measured if isinstance(hypothesis.prior, StandardisedCauchy) else {},
        notes=(f"The null model restricts only {symbol}, and {kept}.", *notes),
        bounded=not isinstance(hypothesis, ContrastHypothesis) and hypothesis.bounds == (-1, 1),
        find_robustness=shown.robustness if hypothesis.prior.scale and is_point else None,
    )
    if numbers > 1:
        return result
    estimate = describe_draws(effect).loc[0, ["estimate", "lower", "upper"]].tolist()
    return replace(
        result,
        find_quantiles=shown.quantiles,
        find_curves=shown.curves,
        find_estimate=partial(list, estimate),
        estimated="mean",
    )
