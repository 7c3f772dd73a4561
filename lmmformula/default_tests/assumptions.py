"""Check that residuals look normal and equally spread, as t-tests, ANOVA and regression assume."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..apa import format_number
from ..arrays import Floats

_FEWEST = 8
# A departure counts if it is this large, and also this many standard errors from what is assumed.
_SKEWNESS, _KURTOSIS, _SD_RATIO, _STANDARD_ERRORS = 1.0, 3.0, 2.0, 3.5


@dataclass(frozen=True)
class Assumptions:
    sentences: tuple[str, ...] = ()  # for the text
    cautions: tuple[str, ...] = ()  # for the top of a report


def check_residuals(
    residuals: Floats,
    groups: Sequence[Floats],
    *,
    if_not_normal: str,
    if_unequal: str,
    name: str = "residuals",
) -> Assumptions:
    """`groups` are the residuals that should have one SD. The two `if_` sentences are remedies."""
    if (count := len(residuals)) < _FEWEST:
        return Assumptions()
    z = residuals / np.abs(residuals).max()
    z = (z - z.mean()) / z.std()
    skewness, kurtosis, error = np.mean(z**3), np.mean(z**4) - 3, _STANDARD_ERRORS * math.sqrt(6 / count)
    shape = f"The {name} had a skewness of {format_number(skewness)} and an excess kurtosis of "
    sentences, cautions = [shape + format_number(kurtosis)], []
    if abs(skewness) > max(_SKEWNESS, error) or kurtosis > max(_KURTOSIS, 2 * error):
        sentences[0] += ", so normality is doubtful"
        cautions.append(
            f"The {name} are {'skewed' if abs(skewness) > _SKEWNESS else 'heavy-tailed'}. {if_not_normal}"
        )
    spreads = sorted(
        (float(np.std(x / np.abs(residuals).max(), ddof=1)), len(x)) for x in groups if len(x) > 1
    )
    if len(spreads) > 1 and spreads[0][0]:
        (least, n_least), (most, n_most) = spreads[0], spreads[-1]
        sentences.append(
            f"The largest of the groups' SDs was {format_number(most / least)} times the smallest"
        )
        error = _STANDARD_ERRORS * math.sqrt(0.5 / (n_least - 1) + 0.5 / (n_most - 1))
        if math.log(most / least) > max(math.log(_SD_RATIO), error):
            sentences[-1] += ", so equal variances are doubtful"
            cautions.append(f"The groups' SDs differ {format_number(most / least, 1)}-fold. {if_unequal}")
    return Assumptions(tuple(f"{sentence}." for sentence in sentences), tuple(cautions))
