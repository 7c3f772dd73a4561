"""The four numbers that describe any set of draws."""

from typing import Any

import numpy as np
import pandas as pd

from ..apa import format_level
from ..arguments import check_level
from ..arrays import Floats

_MAD_PER_SD = 0.6744897501960817


def describe_draws(
    draws: Floats, level: float = 0.95, index: Any = None, robust: bool = False
) -> pd.DataFrame:
    """A row for each column of `draws`: the mean, the SD and the equal-tailed interval."""
    check_level(level)
    # Sorting contiguous rows is several times quicker than selecting quantiles down columns.
    ordered = np.array(draws.T, dtype=float, order="C")
    ordered.sort(axis=1)
    place = np.array([(1 - level) / 2, 0.5, (1 + level) / 2]) * (len(draws) - 1)
    below, above = ordered[:, np.floor(place).astype(int)], ordered[:, np.ceil(place).astype(int)]
    lower, median, upper = (below + (above - below) * (place % 1)).T
    if robust:
        estimate, error = median, np.median(np.abs(ordered - median[:, None]), axis=1) / _MAD_PER_SD
    else:
        estimate, error = ordered.mean(axis=1), ordered.std(axis=1, ddof=1)
    table = pd.DataFrame(
        {"estimate": estimate, "est_error": error, "lower": lower, "upper": upper}, index=index
    )
    table.attrs["interval"] = f"{format_level(level)} equal-tailed"
    return table
