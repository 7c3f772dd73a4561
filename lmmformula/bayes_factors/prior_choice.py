"""Read the `prior` argument of a test."""

import math
from dataclasses import dataclass

from ..backends.compiled.builder import REAL_LINE, Bounds
from ..errors import Error, PriorError
from ..priors.distribution import Distribution, truncated
from ..priors.syntax import Prior, parse_distribution

type PriorChoice = float | str | Prior | None
AS_FITTED = "as fitted"  # a `PriorChoice` that keeps even the fit's default priors


@dataclass(frozen=True)
class TestOptions:
    """The arguments that `bayes_factor`, `tests` and `pairs` share."""

    prior: PriorChoice = None
    unit: str = "participant"
    as_written: bool = False

    def __post_init__(self) -> None:
        if self.unit not in ("participant", "residual"):
            raise Error(f'unit must be "participant" or "residual", not {self.unit!r}.')


def chosen_scale(choice: object) -> float:
    try:
        scale = math.nan if isinstance(choice, bool) else float(str(choice))
    except ValueError:
        scale = math.nan
    if not 0 < scale < math.inf:
        raise PriorError(
            f'prior is a positive scale, such as 0.5, or text such as "normal(0, 20)", not {choice!r}.'
        )
    return scale


def chosen_distribution(choice: str | Prior, bounds: Bounds = REAL_LINE) -> Distribution:
    low, high = bounds
    if isinstance(choice, Prior):
        spelling = choice.distribution
        low = low if choice.lb is None else max(low, choice.lb)
        high = high if choice.ub is None else min(high, choice.ub)
    else:
        spelling = parse_distribution(choice)
    if spelling.name == "constant":
        raise PriorError("a test's prior cannot be a constant. Give a fixed value as null=.")
    if spelling.name == "dirichlet":
        raise PriorError("a test's prior is for one number at a time, which a Dirichlet distribution is not.")
    return truncated(spelling, low, high)
