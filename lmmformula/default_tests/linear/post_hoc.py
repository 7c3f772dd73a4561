"""Post-hoc t-tests of a factor's levels, with Westfall's correction of the prior odds, and planned contrasts.

References
----------
Westfall, Johnson and Utts (1997), Biometrika 84, 419-427.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from itertools import combinations
from typing import Any

import numpy as np

from ...apa import join_words
from ...arrays import Floats
from ...bayes_factors.result import exponentiate
from ...errors import DataError, Error, list_some
from ..array_inputs import as_numbers, unit_of
from ..ttests import check_settings, model_of_one

type Test = Callable[[Floats], dict[str, Any]]  # from a weight for each level to the columns of its row


def compare_pairs(levels: Sequence[str], test: Test) -> list[dict[str, Any]]:
    """Test each two levels, the earlier minus the later."""
    # With this probability for each pair, all the levels are equal with probability one half.
    null = 0.5 ** (2 / len(levels))
    rows, each = [], np.eye(len(levels))
    for (i, first), (j, second) in combinations(enumerate(levels), 2):
        found = _run(test, each[i] - each[j], f"'{first}' and '{second}' cannot be compared")
        corrected = exponentiate(found["log_bf10"] + math.log((1 - null) / null))
        rows.append(
            {
                "first": first,
                "second": second,
                **found,
                "prior_odds": (1 - null) / null,
                "posterior_odds": corrected,
            }
        )
    return rows


def weigh_contrasts(levels: Sequence[str], contrasts: Mapping[str, Any], test: Test) -> list[dict[str, Any]]:
    """Test each label's weights, which are listed in the order of the levels or mapped from them."""
    if not isinstance(contrasts, Mapping):
        raise Error('contrasts maps each label to its weights, as in {"a vs rest": [1, -0.5, -0.5]}.')
    rows = []
    for name, given in contrasts.items():
        weights = _read_weights(name, given, levels)
        listed = join_words(f"{x:.3g} for {level}" for level, x in zip(levels, weights, strict=True))
        rows.append(
            {"contrast": name, **_run(test, weights, f"'{name}' cannot be tested"), "weights": listed}
        )
    return rows


def _read_weights(name: str, given: Any, levels: Sequence[str]) -> Floats:
    if isinstance(given, Mapping):
        given = {str(level): weight for level, weight in given.items()}
        if unknown := [level for level in given if level not in levels]:
            raise Error(
                f"the contrast '{name}' weighs '{unknown[0]}', but the levels are {list_some(levels, 12)}."
            )
        given = [given.get(level, 0) for level in levels]
    weights = as_numbers(given, f"the weights of '{name}'")
    if weights.shape != (len(levels),):
        raise Error(
            f"the contrast '{name}' needs {len(levels)} weights, for {list_some(levels, 12)} in that order."
        )
    # Thirds are typed as 0.33.
    if not (weights.any() and abs(weights.sum()) <= 0.006 * np.abs(weights).sum()):
        raise Error(
            f"the weights of '{name}' must add up to zero, and not all be zero. They add up to "
            f"{weights.sum():g}."
        )
    return np.where(weights < 0, weights * weights[weights > 0].sum() / -weights[weights < 0].sum(), weights)


def _run(test: Test, weights: Floats, failure: str) -> dict[str, Any]:
    try:
        found = test(weights)
    except DataError as error:
        raise DataError(f"{failure}: {error}") from None
    return found | {"bf10": exponentiate(found["log_bf10"])}


def t_test(table: Floats, prior: float | str, weights: Floats) -> dict[str, Any]:
    """Test a contrast of the columns of `table`, which has a row a person and NaN for levels they lack.

    People who have the same levels form a group, and each gives one score. The groups share the scores' SD,
    which is the unit of δ. So two levels get the paired or the independent t-test, as the design has it.
    """
    table, weights = table[:, weights != 0], weights[weights != 0]
    patterns, group = np.unique(~np.isnan(table), axis=0, return_inverse=True)
    complete = [k for k, own in enumerate(patterns) if (patterns >= own).all(axis=1).sum() == 1]
    if (patterns[complete].sum(axis=0) != 1).any():
        raise DataError("too few values: nobody has all the levels that it needs.")
    unit = unit_of(np.nan_to_num(table))
    difference = squares = spread = df = total = 0.0
    for k in complete:
        own = weights[patterns[k]]
        reach = max(own[own > 0].sum(), -own[own < 0].sum())
        scores = table[group == k][:, patterns[k]] / unit @ own / reach
        if len(scores) < 2:
            raise DataError("too few values: each group needs at least 2.")
        difference, squares = difference + reach * scores.mean(), squares + len(scores) * scores.var()
        spread, df = spread + reach**2 / len(scores), df + len(scores) - 1
        # δ compares two weighted averages of the groups' scores, or one group's scores with zero.
        total += reach / min(len(complete), 2)
    if squares <= 1e-28 * df:
        raise DataError("the values have zero variance.")
    t, is_paired = (
        difference / math.sqrt(spread * squares / df),
        bool(patterns[complete].sum(axis=1).max() > 1),
    )
    model = model_of_one(t, df, total**2 / spread, check_settings("two-sided", prior, None))
    found = {"paired": is_paired, "difference": difference * unit, "t": t, "df": int(df)}
    return (
        found
        | dict(zip(("median", "lower", "upper"), model.unrestricted_estimate(), strict=True))
        | {"log_bf10": model.evidence[0]}
    )
