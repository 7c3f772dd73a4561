"""The Bayesian Mann-Whitney and Wilcoxon signed-rank tests, which `ttest(method="rank")` runs."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ..apa import format_number
from ..arrays import Floats
from ..errors import DataError
from .array_inputs import unit_of
from .rank_likelihood import Ranks
from .rank_model import RankModel, tabulate_likelihood
from .samples import Samples

_FEWEST = 2


def weigh_ranks(samples: Samples, mu: float, settings: Mapping[str, Any]) -> tuple[RankModel, dict[str, Any]]:
    """Give the model, and the fields of the result that are particular to a rank test."""
    for name, values in zip(samples.names, samples.columns, strict=True):
        if len(values) < _FEWEST:
            raise DataError(
                f"too few values: '{name}' has {len(values)}, and the test needs at least {_FEWEST}."
            )
    ranks = _rank(samples, mu)
    counts = ranks.counts[int(ranks.has_zeros) :]  # as in R and JASP, the statistic ignores zeros
    midranks = counts.sum(axis=1).cumsum() - (counts.sum(axis=1) - 1) / 2
    (n1, n2), (first, second) = counts.sum(axis=0), midranks @ counts
    if samples.in_second is not None:
        first, second = first - n1 * (n1 + 1) / 2, second - n2 * (n2 + 1) / 2
    sizes = [len(x) for x in samples.columns[: 1 + (samples.design == "independent")]]
    statistics = {"W": first, "rank_biserial": (first - second) / (first + second)}
    statistics |= zip(("n1", "n2"), sizes, strict=False)
    places = [x for x in (settings["prior"].location, *(settings["null"] or ())) if x]
    correlation = format_number(statistics["rank_biserial"], bounded=True)
    return RankModel(**tabulate_likelihood(ranks, places), **settings), {
        "test": "Wilcoxon signed-rank test" if ranks.is_signed else "Mann–Whitney test",
        "method": "importance sampling of the ranks' likelihood on fixed draws",
        "sample": f"W = {format_number(first, 1).removesuffix('.0')}, rank-biserial r = {correlation}",
        "statistics": statistics,
        "uses_ranks": True,
    }


def _rank(samples: Samples, mu: float) -> Ranks:
    # A difference that is only rounding error, as in 0.3 - 0.1 against 0.5 - 0.3, is a tie.
    resolution = max(samples.resolution, 2e-15 * unit_of(samples.values) * bool(mu))
    if samples.in_second is not None:
        counts = _count(samples.values - mu * ~samples.in_second, samples.in_second, resolution)
        if len(counts) == 1:
            raise DataError("every value is the same, so there are no ranks to compare.")
        return Ranks(counts)
    differences = samples.values - mu
    is_zero = np.abs(differences) <= resolution
    if is_zero.all():
        raise DataError(
            f"every {'difference' if samples.members else 'value'} is {mu:g}, so there is nothing to rank."
        )
    return Ranks(
        _count(np.abs(differences), (differences < 0) & ~is_zero, resolution), True, bool(is_zero.any())
    )


def _count(values: Floats, in_second: Any, resolution: float) -> Floats:
    order = np.argsort(values)
    places = np.append(0, np.cumsum(np.diff(values[order]) > resolution))
    return (
        np.bincount(2 * places + in_second[order], minlength=2 * places[-1] + 2).reshape(-1, 2).astype(float)
    )
