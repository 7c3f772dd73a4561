"""The package's errors and warning, and the phrases that they share."""

import difflib
import warnings
from collections.abc import Callable, Iterable, Iterator, Sized
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import islice
from pathlib import Path
from typing import Any

_ITEMS_SHOWN = 5
_LOCATE: ContextVar[Callable[[Any], str | None]] = ContextVar("locate", default=lambda _: None)


class Error(ValueError):
    """Input that lmmformula cannot use. The message names the place and the remedy."""


class FormulaError(Error):
    """A formula, or another expression in the formula language, cannot be used."""


class DataError(Error):
    """A file or table cannot be used."""


class PriorError(Error):
    """A prior cannot be used."""


class AnalysisWarning(UserWarning):
    """The analysis ran, but its result may mislead."""


def warn(message: str) -> None:
    """Issue an `AnalysisWarning` that points at the user's own line."""
    package = Path(__file__).parent
    folders = tuple(str((package / name).resolve()) for name in (".", "families", "templates"))
    warnings.warn(message, AnalysisWarning, skip_file_prefixes=folders)


def did_you_mean(name: str, known: Iterable[str]) -> str:
    """Offer the nearest known name as a sentence with a leading space, or nothing."""
    by_folded = {str(option).casefold(): option for option in known}
    nearest = difflib.get_close_matches(name.casefold(), by_folded, n=1)
    return f" Did you mean '{by_folded[nearest[0]]}'?" if nearest else ""


def list_some(items: Iterable[Any], limit: int = _ITEMS_SHOWN) -> str:
    """Join the first few items, and say how many more there are."""
    items = items if isinstance(items, Sized) else list(items)
    shown = ", ".join(str(item) for item in islice(items, limit))
    return shown if len(items) <= limit else f"{shown} and {len(items) - limit} more"


def no_such_column(
    name: object, known: Iterable[object], hint: str = "", owner: str = "the data have"
) -> str:
    """Say that the data lack a column, with the `hint`, or else their nearest column, or else a list."""
    names = [str(label) for label in known]
    hint = hint or did_you_mean(str(name), names) or f" The columns are {list_some(names, 12)}."
    return f"{owner} no column '{name}'.{hint}"


@contextmanager
def locating_rows(locate: Callable[[Any], str | None]) -> Iterator[None]:
    """Within this block, `name_rows` asks `locate` where the rows with some index labels are."""
    token = _LOCATE.set(locate)
    try:
        yield
    finally:
        _LOCATE.reset(token)


def name_rows(index: Any, is_bad: Any) -> str:
    """Name rows by their place in a file, or by their labels: '3 of 4800 rows (index 17, 902, 3311)'."""
    bad = index[is_bad]
    return f"{len(bad)} of {len(index)} rows ({_LOCATE.get()(bad) or f'index {list_some(bad)}'})"
