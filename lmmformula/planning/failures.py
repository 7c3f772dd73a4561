"""Count and show the simulated studies that gave no result."""

import re
from collections.abc import Iterable

import pandas as pd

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
