"""Read the informed priors of the simple tests, which are spelt as in Stan."""

import re
from collections.abc import Sequence

from ..errors import PriorError
from ..priors.syntax import parse_distribution
from .array_inputs import LARGEST_EFFECT


def read_prior(text: str, families: Sequence[str]) -> tuple[str, tuple[float, ...]]:
    """Give the family, which must be one of `families`, and its parameters."""
    if "(" not in text:
        raise PriorError(
            f"this test's prior is a number, or one of {', '.join(families)} with its arguments, not "
            f"the text '{text}'. BayesFactor's medium, wide and ultrawide t-tests use 0.707, 1 and 1.414."
        )
    spelling = parse_distribution(text)
    if spelling.name not in families:
        raise PriorError(f"this test's prior is a number or one of {', '.join(families)}, not '{text}'.")
    if max(map(abs, spelling.arguments)) > LARGEST_EFFECT:
        raise PriorError(f"the prior '{text}' needs numbers within ±{LARGEST_EFFECT:g}.")
    return spelling.name, spelling.arguments


def read_numbers(text: object, name: str) -> list[float] | None:
    """Give the numbers in `name(1, 2)`, none for the bare name, or None for anything else."""
    spelling = name.replace("_", "[_. -]?")
    found = re.fullmatch(rf"\s*{spelling}\s*(?:\((.*)\))?\s*", str(text), re.IGNORECASE)
    try:
        return [float(part) for part in found[1].split(",")] if found and found[1] else [] if found else None
    except ValueError:
        return None
