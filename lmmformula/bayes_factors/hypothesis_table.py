"""brms's `hypothesis`: read the claims, and lay out their table."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ..errors import Error, did_you_mean
from ..formula import Chain, Expression, Literal, parse_expression
from ..formula.arithmetic import COMPARISONS, LOGIC
from ..formula.syntax import split, unbracket
from ..posterior.conditional_coefficients import find_grouping, main_grouping
from ..posterior.draws import Posterior
from ..posterior.intervals import describe_draws
from ..posterior.noted import noted
from .hypothesis_ratios import NameContext, weigh_equality, weigh_order
from .submodels import require_usable

type Claims = str | Sequence[str] | Mapping[str, str]

_ESTIMATES = {"estimate": "Estimate", "est_error": "Est.Error", "lower": "CI.Lower", "upper": "CI.Upper"}
_COLUMNS = ["Hypothesis", *_ESTIMATES.values(), "Evid.Ratio", "Post.Prob", "Star", "CI.Level", "Prior.Prob"]
_COLUMNS += ["Log.Evid.Ratio", "Log.Error", "Ratio", "Prior"]
_SCOPES = ("standard", "coef", "ranef")
_EQUALS = {"=", "=="}
_READING = (
    "Evid.Ratio above 1 favours the claim as it is written. Estimates are of its left side minus its right."
)


def hypothesis_table(
    posterior: Posterior, texts: Claims, alpha: float, class_: str | None, group: str | None, scope: str
) -> pd.DataFrame:
    if not (isinstance(alpha, float) and 0 < alpha < 0.5):
        raise Error(f"alpha must lie between 0 and 0.5, such as 0.05, not {alpha!r}.")
    context, claims = _context(posterior, class_, group, scope), _read(texts)
    for _, claim in claims:
        context.check_names(claim)
    if not (posterior.specification.completed or posterior.specification.additions):
        require_usable(posterior)
    rows = [
        {"Star": "", "Prior": ""} | row | {"Hypothesis": label}
        for label, claim in claims
        for row in _rows(context, claim, alpha)
    ]
    table = pd.DataFrame(rows, columns=_COLUMNS)
    if context.grouping:
        table.insert(0, "Group", list(context.grouping.levels) * len(claims))
    notes = [f"{name}: {text}" for name in ("Ratio", "Prior") for text in table[name].unique() if text]
    return noted(table, _READING, *notes)


def _context(posterior: Posterior, class_: str | None, group: str | None, scope: str) -> NameContext:
    structure = posterior.structure
    if scope not in _SCOPES:
        raise Error(
            f"scope must be 'standard', 'coef' or 'ranef', not {scope!r}.{did_you_mean(scope, _SCOPES)}"
        )
    if class_ not in (None, "", "b", "sd", "cor") or (class_ in ("sd", "cor") and scope != "standard"):
        raise Error(f"class_ is 'b', or with the standard scope 'sd' or 'cor', not {class_!r}.")
    if scope != "standard" or class_ in ("sd", "cor"):
        if group is None and len(structure.groupings) > 1:
            raise Error(f"name the grouping factor, as in group={main_grouping(structure).name!r}.")
        grouping = main_grouping(structure, group)
        if scope == "standard":
            return NameContext(posterior, prefix=f"{class_}_{grouping.name}__")
        return NameContext(posterior, grouping=grouping, deviations=scope == "ranef")
    if group is not None:
        find_grouping(structure, group)
        raise Error("group= needs scope='coef' or 'ranef' for each level, or class_='sd' or 'cor'.")
    return NameContext(posterior)


def _read(texts: Claims) -> list[tuple[str, Expression]]:
    """Each claim with its label."""
    given = list(texts.values()) if isinstance(texts, Mapping) else texts
    items: list[object] = list(given) if isinstance(given, list | tuple) else [given]
    if not items or not all(isinstance(text, str) and text.strip("; ") for text in items):
        raise Error(f'a hypothesis is text such as "x > 0", or a list of them, not {texts!r}.')
    if isinstance(texts, Mapping):
        return [(str(label), unbracket(parse_expression(text))) for label, text in texts.items()]
    parts = [part.strip() for text in items for part in str(text).split(";") if part.strip()]
    return [(part, unbracket(parse_expression(part))) for part in parts]


def _relations(claim: Expression) -> Iterator[str]:
    for part in map(unbracket, split(unbracket(claim), *LOGIC)):
        if isinstance(part, Chain) and part.operators[0] in LOGIC:
            yield from _relations(part)
        elif isinstance(part, Chain) and set(part.operators) <= {*COMPARISONS, "="} - {"!="}:
            yield from part.operators
        else:
            raise part.error("a hypothesis compares two sides with =, < or >, as in 'x > 0' or 'a < b < c'.")


def _rows(context: NameContext, claim: Expression, alpha: float) -> list[dict[str, Any]]:
    """One row, or one for each level of the grouping factor."""
    relations = list(_relations(claim))
    if len(relations) > 1:
        if _EQUALS & set(relations):
            raise claim.error("an equality cannot be combined with other claims. Test each on its own.")
        return weigh_order(context, claim, None, alpha)

    assert isinstance(claim, Chain)
    left, right = claim.operands
    difference = left if right == Literal(0.0) else parse_expression(f"({left.text}) - ({right.text})")
    values = context.values(difference)
    if not np.isfinite(values).all():
        raise claim.error("this is infinite or undefined in some draws. Look for a log of a negative number.")
    level = 1 - alpha if relations[0] in _EQUALS else 1 - 2 * alpha
    estimates = describe_draws(values, level).rename(columns=_ESTIMATES).assign(**{"CI.Level": level})
    if relations[0] in _EQUALS:
        ratio = weigh_equality(context, difference)
        excludes_zero = (estimates["CI.Lower"] > 0) | (estimates["CI.Upper"] < 0)
        estimated = [ratio | {"Star": "*" * bool(x)} for x in excludes_zero]
    else:
        estimated = weigh_order(context, claim, difference, alpha)
    return [dict(estimate) | row for (_, estimate), row in zip(estimates.iterrows(), estimated, strict=True)]
