"""brms's `hypothesis`, with each evidence ratio a Bayes factor and named for what it compares."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import optimize, special

from ..engine.layout import Floats
from ..errors import Error
from ..formula import Chain, Expression, Literal, evaluate, parse_expression
from ..formula.arithmetic import COMPARISONS, LOGIC
from ..formula.syntax import split, unbracket
from ..posterior.intervals import describe_draws
from ..posterior.natural import natural_scale
from ..posterior.record import Posterior
from ..posterior.simulation import prior_scalars
from .asking import AS_FITTED, ask, expression_question, linear_form, parameters_in
from .bayes_factor import check_level, exponentiate
from .contrasts import answer, bayes_factor, within_bounds
from .estimate import LogEstimate, error_of_mean
from .submodels import require_usable
from .weighing import weigh

_PRIOR_DRAWS = 40_000
_FEW = 40  # draws on the rarer side, below which counting them is too rough
_ODDS = "BF for the order against its opposite: posterior odds / prior odds"
_COLUMNS = [
    "Hypothesis",
    "Estimate",
    "Est.Error",
    "CI.Lower",
    "CI.Upper",
    "CI.Level",
    "Evid.Ratio",
    "Post.Prob",
    "Star",
]
_COLUMNS += ["Prior.Prob", "Log.Evid.Ratio", "Log.Error", "Ratio", "Prior"]


def hypothesis_table(posterior: Posterior, texts: str | Sequence[str], alpha: float = 0.05) -> pd.DataFrame:
    check_level(1 - 2 * alpha)
    items = [texts] if isinstance(texts, str) else list(texts)
    claims = [
        parse_expression(part.strip()) for text in items for part in str(text).split(";") if part.strip()
    ]
    for claim in claims:
        parameters_in(posterior, claim)
    if not posterior.specification.completed:
        require_usable(posterior)
    return pd.DataFrame([_row(posterior, claim, alpha) for claim in claims], columns=_COLUMNS)


def _values(posterior: Posterior, expression: Expression, draws: Any = None) -> Floats:
    draws = posterior.draws if draws is None else draws
    with np.errstate(all="ignore"):
        return evaluate(
            expression, {name: draws[x] for name, x in parameters_in(posterior, expression).items()}
        )


def _relations(claim: Expression) -> Iterator[str]:
    for part in map(unbracket, split(unbracket(claim), *LOGIC)):
        if isinstance(part, Chain) and part.operators[0] in LOGIC:
            yield from _relations(part)
        elif isinstance(part, Chain) and set(part.operators) <= {*COMPARISONS, "="} - {"!="}:
            yield from part.operators
        else:
            raise part.error("a hypothesis compares two sides with =, < or >, as in 'x > 0' or 'a < b < c'.")


def _row(posterior: Posterior, claim: Expression, alpha: float) -> dict[str, Any]:
    relations, claim = list(_relations(claim)), unbracket(claim)
    is_point = relations[0] in ("=", "==")
    if len(relations) > 1:
        if {"=", "=="} & set(relations):
            raise claim.error("an equality cannot be combined with other claims. Test each on its own.")
        return {"Hypothesis": claim.text} | _order(posterior, claim, None, alpha)

    assert isinstance(claim, Chain)
    left, right = claim.operands
    difference = left if right == Literal(0.0) else parse_expression(f"({left.text}) - ({right.text})")
    values = _values(posterior, difference)
    if not np.isfinite(values).all():
        raise claim.error("this is infinite or undefined in some draws. Look for a log of a negative number.")
    level = 1 - alpha if is_point else 1 - 2 * alpha
    summary = describe_draws(values.reshape(-1, 1), level).iloc[0]
    row = dict(zip(_COLUMNS, [claim.text, *summary, level], strict=False))
    if not is_point:
        return row | _order(posterior, claim, difference, alpha)
    return (
        row
        | {"Star": "*" if summary["lower"] > 0 or summary["upper"] < 0 else ""}
        | _equality(posterior, difference)
    )


def _ratio(estimate: LogEstimate, name: str, prior: str) -> dict[str, Any]:
    ratio = min(float(exponentiate(estimate.value)), np.finfo(float).max)
    return {
        "Evid.Ratio": ratio,
        "Log.Evid.Ratio": estimate.value,
        "Log.Error": estimate.se,
        "Ratio": name,
        "Prior": prior,
    }


def _root(posterior: Posterior, difference: Expression) -> tuple[str, float, bool] | None:
    """If the difference is a monotone function of one parameter: its name, the root, and whether it rises."""
    used = set(parameters_in(posterior, difference).values())
    if len(used) > 1:
        return None
    name = used.pop()
    draws = posterior.flat(name)
    steps = np.geomspace(1e-3, 1e3, 400) * (draws.std() or 1)
    grid = np.unique(np.r_[draws.mean() - steps, draws.mean() + steps, -steps, 0, steps])
    values = _values(posterior, difference, {name: grid}) * 1.0
    grid, values = grid[np.isfinite(values)], values[np.isfinite(values)]
    rises = bool(values[-1] > values[0])
    if np.any(np.diff(values) * (1 if rises else -1) < 0) or not values.min() <= 0 <= values.max():
        return None
    root = optimize.brentq(
        lambda x: _values(posterior, difference, {name: np.float64(x)}),
        grid[0],
        grid[-1],
        xtol=1e-300,
        maxiter=3000,
    )
    return name, float(f"{root:.12g}") if abs(root) > 1e-12 * steps[0] else 0.0, rises


def _equality(posterior: Posterior, difference: Expression) -> dict[str, Any]:
    try:
        if root := _root(posterior, difference):
            result = bayes_factor(posterior, root[0], root[1])
        elif form := linear_form(posterior, difference):
            question = expression_question(posterior, *form, difference.text, None, 0.0)
            result = answer(posterior, question, (0.0, 0.0), "two-sided")
        else:
            reason = "its value would depend on how the equation is written; restate it as a linear one"
            return {"Ratio": f"none: {reason}"}
    except Error as error:
        return {"Ratio": f"none: {error}"}
    estimate = LogEstimate(-result.log_bf10, result.log_bf10_se)
    row = _ratio(estimate, "BF01: for the equality against a difference", result.prior)
    return row | {"Post.Prob": special.expit(estimate.value), "Prior.Prob": 0.5}


def _order(
    posterior: Posterior, claim: Expression, difference: Expression | None, alpha: float
) -> dict[str, Any]:
    structure = posterior.specification.structure
    if "prior draws" not in posterior.cache:
        scalars = prior_scalars(posterior.specification, posterior.rng("hypothesis"), _PRIOR_DRAWS)
        posterior.cache["prior draws"] = scalars | natural_scale(structure, scalars)
    holds = _values(posterior, claim).astype(float)
    prior_share = float(np.mean(_values(posterior, claim, posterior.cache["prior draws"])))
    if prior_share in (0, 1):
        raise claim.error(
            f"the priors make this {'certain' if prior_share else 'impossible'}, or all but so."
        )
    prior_error = 1 / math.sqrt(_PRIOR_DRAWS * prior_share * (1 - prior_share))
    prior_odds = LogEstimate(special.logit(prior_share), prior_error)

    # Half a draw on each side keeps the odds finite.
    share, rarer, name = (holds.sum() + 0.5) / (holds.size + 1), min(holds.sum(), (1 - holds).sum()), _ODDS
    error = error_of_mean(holds) / (share * (1 - share)) if rarer else math.nan
    ratio = LogEstimate(special.logit(share), error) - prior_odds
    if rarer < _FEW and difference and (sampled := _sampled_sides(posterior, claim, difference)):
        ratio, share = sampled, special.expit(sampled.value + prior_odds.value)
    elif not rarer:
        name += f"; {'a lower' if share > 0.5 else 'an upper'} bound, since every draw falls on one side"
    row = _ratio(ratio, name, "the model's own priors")
    return row | {"Post.Prob": share, "Prior.Prob": prior_share, "Star": "*" if share > 1 - alpha else ""}


def _sampled_sides(posterior: Posterior, claim: Expression, difference: Expression) -> LogEstimate | None:
    """Where the draws seldom reach one side of a single inequality, sample the model on that side."""
    try:
        if root := _root(posterior, difference):
            question, edge, rises = ask(posterior, root[0], AS_FITTED, 0.0), root[1], root[2]
        elif form := linear_form(posterior, difference):
            question, edge, rises = (
                expression_question(posterior, *form, difference.text, AS_FITTED, 0.0),
                0.0,
                True,
            )
        else:
            return None
    except Error:
        return None
    sides = [within_bounds(question, ends) for ends in ((-math.inf, edge), (edge, math.inf))]
    assert isinstance(claim, Chain)
    is_above = (claim.operators[0] in (">", ">=")) == rises
    return weigh(posterior, question, sides[is_above], sides[not is_above]).log_ratio
