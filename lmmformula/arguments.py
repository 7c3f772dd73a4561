"""Checks of the arguments that many public functions share."""

import secrets
from collections.abc import Sequence
from numbers import Integral

from .errors import Error, did_you_mean


def check_level(level: float) -> None:
    """Refuse an interval's level unless it is a probability."""
    if not 0 < level < 1:
        raise Error(f"level must lie between 0 and 1, such as 0.95, not {level!r}.")


def whole_number(name: str, value: object, least: int) -> int:
    """Give `value` as an int, or refuse it by `name`."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise Error(f"{name} must be a whole number of at least {least}, not {value!r}.")
    return int(value)


def choose_seed(seed: int | None) -> int:
    """Without a seed one is drawn, so that every run can be repeated."""
    return secrets.randbelow(2**31) if seed is None else whole_number("seed", seed, 0)


def check_choice(name: str, value: object, known: Sequence[str]) -> None:
    """Refuse an option that is not one of the `known` words."""
    if not isinstance(value, str) or value not in known:
        *rest, last = map(repr, known)
        listed = f"{', '.join(rest)} or {last}" if rest else last
        raise Error(f"{name} must be {listed}, not {value!r}.{did_you_mean(str(value), known)}")
