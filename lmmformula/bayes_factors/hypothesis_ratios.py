"""The evidence for one claim of `hypothesis`. Each ratio is a Bayes factor, named for what it compares."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import special

from ..arrays import Floats
from ..backends.numpy.parameters import Parameters
from ..errors import Error, list_some
from ..formula import Expression, evaluate, names_in
from ..model.groups import Grouping
from ..posterior.conditional_coefficients import DrawScope
from ..posterior.draws import Posterior, as_posterior
from ..posterior.simulation import draw_prior, prior_scalars
from ..sampling.log_estimate import LogEstimate, error_of_mean
from .coefficient_hypotheses import expression_hypothesis
from .default_priors import Independent, Ranges
from .estimators import estimate_bayes_factor
from .hypotheses import Hypothesis
from .induced_prior import Induced
from .linear_forms import LinearForm, zero_plane
from .parsing import parse_hypothesis
from .prior_choice import AS_FITTED, PriorChoice, TestOptions
from .result import exponentiate
from .testing import run_test, within_bounds

type Row = dict[str, Any]

_PRIOR_DRAWS = 40_000
_MOST_EFFECTS = 20_000_000  # numbers, in the prior draws of every level's effects
_FEW = 40  # draws on the rarer side, below which counting them is too rough
_ODDS = "BF for the order against its opposite: posterior odds / prior odds"


@dataclass(frozen=True)
class NameContext:
    """What the names of a claim stand for."""

    posterior: Posterior
    prefix: str = ""  # as "sd_id__"
    grouping: Grouping | None = None  # whose levels' own coefficients are meant
    deviations: bool = False  # those less the population's

    def check_names(self, claim: Expression) -> None:
        if not (used := names_in(claim, coefficients=True)):
            raise claim.error("this names none of the fit's parameters.")
        if self.grouping and not any(self._scope.compute(name).shape[1] > 1 for name in used):
            raise claim.error(f"nothing here varies over '{self.grouping.name}'. Leave out scope=.")
        for name in used:
            self._scope.compute(self.prefix + name)

    def values(self, expression: Expression) -> Floats:
        """Shaped (draw, 1), or (draw, level)."""
        return self._evaluate(expression, self._scope)

    def prior_values(self, expression: Expression) -> Floats:
        """Shaped (draw,), since the levels are alike beforehand."""
        scope = self._prior_with_levels if self.names_levels(expression) else self._prior
        return self._evaluate(expression, scope)[:, 0]

    def names_levels(self, expression: Expression) -> bool:
        return any(map(self._scope.is_level, names_in(expression, coefficients=True)))

    def _evaluate(self, expression: Expression, scope: DrawScope) -> Floats:
        with np.errstate(all="ignore"):
            return evaluate(expression, lambda name: scope.compute(self.prefix + name))

    def _scope_of(self, parameters: Parameters, effects: Floats | None = None) -> DrawScope:
        is_zero = self.posterior.structure.is_coefficient if self.deviations else lambda _: False
        scalars = {name: x * (not is_zero(name)) for name, x in parameters.scalars.items()}
        posterior = as_posterior(self.posterior.specification, replace(parameters, scalars=scalars))
        return DrawScope(replace(posterior, cache=self.posterior.cache), self.grouping, effects)

    @cached_property
    def _scope(self) -> DrawScope:
        return self._scope_of(self.posterior.parameters)

    @cached_property
    def prior_scalars(self) -> Mapping[str, Floats]:
        specification, cache = self.posterior.specification, self.posterior.cache
        if "prior draws" not in cache:
            cache["prior draws"] = prior_scalars(
                specification, self.posterior.rng("hypothesis"), _PRIOR_DRAWS
            )
        return cache["prior draws"]

    @cached_property
    def _prior(self) -> DrawScope:
        parameters = Parameters(self.posterior.structure, _PRIOR_DRAWS, self.prior_scalars)
        if not self.grouping:
            return self._scope_of(parameters)
        standard = self.posterior.rng("a level").standard_normal(
            (_PRIOR_DRAWS, len(self.grouping.effects), 1)
        )
        return self._scope_of(parameters, parameters.covariance_root(self.grouping) @ standard)

    @cached_property
    def _prior_with_levels(self) -> DrawScope:
        size = sum(x[0, 0].size for x in self.posterior.effects.values()) or 1
        count = max(1000, min(_PRIOR_DRAWS, _MOST_EFFECTS // size))
        return self._scope_of(draw_prior(self.posterior.specification, self.posterior.rng("levels"), count))


def _ratio(estimate: LogEstimate, name: str, prior: str) -> Row:
    return {
        "Evid.Ratio": min(float(exponentiate(estimate.value)), np.finfo(float).max),
        "Log.Evid.Ratio": estimate.value,
        "Log.Error": estimate.se,
        "Ratio": name,
        "Prior": prior,
    }


def _plane(context: NameContext, difference: Expression) -> LinearForm | None:
    if context.grouping or context.names_levels(difference):
        raise Error("a level's own effect has no point null. Test the SD of the effects, or state an order.")
    return zero_plane(context.posterior, difference, context.prefix)


def _sole_weight(form: LinearForm) -> float:
    """That of the form's one parameter, or zero if it has several."""
    return sum(form.weights.values()) if len(form.weights) == 1 else 0.0


def _root(form: LinearForm) -> float:
    """The value of the hypothesis's effect at which the form is zero."""
    return -form.constant / weight + 0.0 if (weight := _sole_weight(form)) else 0.0


def _hypothesis(posterior: Posterior, form: LinearForm, prior: PriorChoice) -> Hypothesis:
    if _sole_weight(form):
        return parse_hypothesis(posterior, next(iter(form.weights)), prior, _root(form))
    return expression_hypothesis(posterior, form.weights, form.constant, str(form), prior, 0.0)


def weigh_equality(context: NameContext, difference: Expression) -> Row:
    try:
        if not (form := _plane(context, difference)):
            raise Error(
                "no linear restriction says the same, so its value would depend on how the equation is "
                "written. State an order or an interval instead."
            )
        root = _root(form)
        result = run_test(
            context.posterior,
            lambda fit: _hypothesis(fit, form, None),
            (root, root),
            "two-sided",
            TestOptions(),
        )
    except Error as error:
        return {"Ratio": f"none: {error}"}
    estimate = LogEstimate(-result.log_bf10, result.log_bf10_se)
    prior = ". ".join([f"for {result.symbol}: {result.prior}", *result.notes[1:]])
    row = _ratio(estimate, "BF01: for the equality against a difference", prior)
    return row | {"Post.Prob": special.expit(estimate.value), "Prior.Prob": 0.5}


def weigh_order(
    context: NameContext, claim: Expression, difference: Expression | None, alpha: float
) -> list[Row]:
    """`difference` is that of the two sides, if the claim is a single inequality."""
    posterior = context.posterior
    try:
        posterior.specification.require_own_density("a Bayes factor")
        added = {x.name for x in posterior.specification.additions}
        if own := [x for x in names_in(claim, coefficients=True) if x.partition("[")[0] in added]:
            raise Error(f"the prior of {list_some(own)}, which was added in PyMC, is not known.")
    except Error as error:
        shares = context.values(claim).mean(axis=0)
        return [
            {"Post.Prob": x, "Ratio": f"none: {error}", "Star": "*" * bool(x > 1 - alpha)} for x in shares
        ]
    beforehand = context.prior_values(claim)
    prior_share, sides = float(beforehand.mean()), _sides(context, difference, beforehand)
    prior_error = 1 / math.sqrt(len(beforehand) * prior_share * (1 - prior_share) or math.nan)
    if sides and isinstance(prior := sides[0].prior, Independent | Induced):
        prior_share, prior_error = prior.mass(sides[1]), 0.0

    rows = []
    for column in context.values(claim).T:
        holds = column.reshape(posterior.settings.chains, -1).astype(float)
        row: Row = {"Post.Prob": holds.mean(), "Prior.Prob": prior_share}
        if not 0 < prior_share < 1:
            row["Ratio"] = f"none: the priors make this {'certain' if prior_share else 'all but impossible'}."
        else:
            row |= _odds_ratio(posterior, holds, LogEstimate(special.logit(prior_share), prior_error), sides)
        rows.append(row | {"Star": "*" * bool(row["Post.Prob"] > 1 - alpha)})
    return rows


def _sides(
    context: NameContext, difference: Expression | None, beforehand: Floats
) -> tuple[Hypothesis, Ranges, Ranges] | None:
    """If the claim is that one linear effect lies to one side: its hypothesis, that side and the other."""
    try:
        if difference is None or not (form := _plane(context, difference)):
            return None
        hypothesis, root, rises = (
            _hypothesis(context.posterior, form, AS_FITTED),
            _root(form),
            _sole_weight(form) >= 0,
        )
    except Error:
        return None
    # a / b > 1 has the zeros of a - b, but not its sign.
    agreement = np.mean((form(context.prior_scalars) > 0) == beforehand)
    below, above = (within_bounds(hypothesis, ends) for ends in ((-math.inf, root), (root, math.inf)))
    if 1e-3 < agreement < 1 - 1e-3 or not (below and above):
        return None
    return (hypothesis, above, below) if (agreement > 0.5) == rises else (hypothesis, below, above)


def _odds_ratio(
    posterior: Posterior,
    holds: Floats,
    prior_odds: LogEstimate,
    sides: tuple[Hypothesis, Ranges, Ranges] | None,
) -> Row:
    rarer, prior = min(holds.sum(), (1 - holds).sum()), "the model's own priors"
    if rarer < _FEW and sides:
        # The draws seldom reach one side, so the model is sampled there.
        ratio = estimate_bayes_factor(posterior, *sides).log_ratio
        return _ratio(ratio, _ODDS, prior) | {"Post.Prob": special.expit(ratio.value + prior_odds.value)}
    # Half a draw on each side keeps the odds finite.
    share, name = (holds.sum() + 0.5) / (holds.size + 1), _ODDS
    error = error_of_mean(holds) / (share * (1 - share)) if rarer else math.nan
    if not rarer:
        name += f"; roughly {'a lower' if share > 0.5 else 'an upper'} bound, as every draw falls on one side"
    return _ratio(LogEstimate(special.logit(share), error) - prior_odds, name, prior)
