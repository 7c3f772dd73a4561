"""Checks that plans and calibrations share. They load nothing slow, since a t-test's plan needs them too."""

from numbers import Integral
from typing import Any

import numpy as np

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
