"""Post-hoc t-tests of a factor's levels, with Westfall's correction of the prior odds.

References
----------
Westfall, Johnson and Utts (1997), Biometrika 84, 419-427.
"""

import math
from collections.abc import Callable
from itertools import combinations
from typing import Any

import pandas as pd

from ..bayes_factors.result import exponentiate
from ..errors import DataError
from .long_samples import compare_levels
from .ttests import check_settings, weigh_samples


def compare_pairs(
    cells: pd.DataFrame, prior: float | str, test: Callable[[tuple[str, str]], dict[str, Any]] | None = None
) -> list[dict[str, Any]]:
    """Test each pair of levels of `group` on `value`, person by person if there is an `id`, or by `test`."""
    settings = check_settings("two-sided", prior, None)
    levels = cells["group"].cat.remove_unused_categories().cat.categories
    # With this probability for each pair, all the levels are equal with probability one half.
    null = 0.5 ** (2 / len(levels))
    prior_odds = (1 - null) / null
    rows = []
    for first, second in combinations(levels, 2):
        pair = cells.assign(group=cells["group"].cat.set_categories([first, second])).dropna()
        is_paired = "id" in pair and pair["id"].duplicated().any()
        try:
            found = test((first, second)) if test else _t_test(pair, is_paired, settings)
        except DataError as error:
            raise DataError(f"'{first}' and '{second}' cannot be compared: {error}") from None
        log_bf10 = found.pop("log_bf10")
        rows.append(
            {"first": first, "second": second, "paired": bool(is_paired), **found}
            | {"prior_odds": prior_odds, "log_bf10": log_bf10, "bf10": exponentiate(log_bf10)}
            | {"posterior_odds": exponentiate(log_bf10 + math.log(prior_odds))}
        )
    return rows


def _t_test(pair: pd.DataFrame, is_paired: bool, settings: Any) -> dict[str, Any]:
    result = weigh_samples(compare_levels(pair, [], outcome="", paired=is_paired), 0, True, settings)
    found = {name: result.statistics[name] for name in ("t", "df")} | {"log_bf10": result.log_bf10}
    return found | dict(zip(("median", "lower", "upper"), result.estimate, strict=True))
