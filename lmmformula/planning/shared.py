"""What plans and calibrations share: checks, and the count of failed studies. It loads nothing slow."""

import re
from collections.abc import Iterable
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from ..errors import Error

TRUTHS = ("effect", "null")


def sizes(name: str, given: Any, least: int) -> tuple[int, ...]:
    """One whole number or several, in rising order."""
    values = list(given) if np.iterable(given) and not isinstance(given, str) else [given]
    if not values or any(
        isinstance(x, bool) or not isinstance(x, Integral) or int(x) < least for x in values
    ):
        raise Error(f"{name} takes whole numbers of at least {least}, not {given!r}.")
    return tuple(sorted({int(x) for x in values}))


_NUMBERS = re.compile(r"(?<![\w'])-?\d[\d.,e+-]*(?: \d[\d,]*)*")
_SHOWN = 5


def count_failures(reasons: Iterable[str]) -> pd.Series:
    """By reason, the commonest first. Reasons that differ only in their numbers are shown by their first."""
    examples: dict[str, str] = {}
    named = [examples.setdefault(_NUMBERS.sub("", x.partition(" (index")[0]), x) for x in reasons]
    return pd.Series(named, dtype=str, name="reason").value_counts().rename("fits")


def describe_failures(failures: pd.Series) -> list[str]:
    lines = [f"{count} failed: {reason}" for reason, count in failures.head(_SHOWN).items()]
    if rest := failures.iloc[_SHOWN:].sum():
        lines.append(f"{rest} failed for other reasons: see .failures.")
    return lines
