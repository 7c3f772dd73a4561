"""Checks that plans and calibrations share. They load nothing slow, since a t-test's plan needs them too."""

import secrets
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


def one_size(name: str, given: Any, least: int) -> int:
    if np.iterable(given):
        raise Error(f"{name} takes one whole number, not {given!r}.")
    return sizes(name, given, least)[0]


def choose_seed(seed: int | None) -> int:
    """Without a seed one is drawn, so that every run can be repeated."""
    return secrets.randbelow(2**31) if seed is None else one_size("seed", seed, 0)
