"""Remember which call and which files a table came from."""

import weakref
from collections.abc import Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..errors import Error, list_some, locating_rows
from .finding import find_files

if TYPE_CHECKING:
    import pandas as pd

# Among a table's attrs, which follow it through filters and new columns: the codings that R had set.
CONTRASTS = "lmmformula contrasts"

type Places = Mapping[
    str, "pd.Index"
]  # each file's rows, as a spreadsheet numbers them, in the table's order
type Stamp = tuple[Path, int, int]  # a file, its size, and when it was last changed


@dataclass(frozen=True, eq=False)
class RecordedCall:
    """A public function with its arguments as they were. Tables among them are `Source`s."""

    function: str
    arguments: tuple[Any, ...]
    keywords: Mapping[str, Any]
    defaults: Mapping[str, Any] = field(default_factory=dict)  # a test's parameters, in order

    @property
    def sources(self) -> list["Source"]:
        return [value for value in (*self.arguments, *self.keywords.values()) if isinstance(value, Source)]


@dataclass(frozen=True, eq=False)
class Origin:
    """The call that made a table from files, and the table as it came out."""

    call: RecordedCall
    table: "pd.DataFrame"
    stamps: tuple[Stamp, ...] = ()  # of the files that this call read itself
    places: Places = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Source:
    """A table as it was analysed, and where it came from, if that is known."""

    table: "pd.DataFrame"
    origin: Origin | None = None

    @property
    def files(self) -> list[Path]:
        """The files behind the table, which no output may replace."""
        if self.origin is None:
            return []
        inner = [file for source in self.origin.call.sources for file in source.files]
        return [file for file, *_ in self.origin.stamps] + inner

    @property
    def is_on_disk(self) -> bool:
        """Whether repeating the origin's call now would give this very table."""
        if self.origin is None or not _is_same_table(self.table, self.origin.table):
            return False
        if not self.origin.stamps:
            return all(source.is_on_disk for source in self.origin.call.sources)
        try:
            files = find_files(self.origin.call.arguments[0])
            return all(file.is_file() for file in files) and stamp_files(files) == self.origin.stamps
        except (Error, OSError):
            return False


# Not kept in `DataFrame.attrs`, which follow a table through changes and into the files that users share.
_ORIGINS: dict[int, Origin] = {}


def stamp_files(files: list[Path]) -> tuple[Stamp, ...]:
    """Note enough about each file to tell later whether it has changed."""
    return tuple((file.resolve(), (state := file.stat()).st_size, state.st_mtime_ns) for file in files)


def remember(
    table: "pd.DataFrame", call: RecordedCall, stamps: tuple[Stamp, ...] = (), places: Places | None = None
) -> "pd.DataFrame":
    """Note, for as long as `table` lives, that `call` made it."""
    return _attach(table, Origin(call, table.copy(deep=False), stamps, places or {}))


def copy_table(table: "pd.DataFrame", *, deep: bool = False) -> "pd.DataFrame":
    """Give a copy that has the same origin. Unless `deep`, it shares any array that the table was made of."""
    return _attach(table.copy(deep=deep), _ORIGINS.get(id(table)))


def naming_file_rows(table: "pd.DataFrame | None") -> AbstractContextManager[None]:
    """Within this block, messages give the file's rows for a table that is still as it was read."""
    origin = _ORIGINS.get(id(table))

    def locate(labels: Any) -> str | None:
        if table is None or not (origin and origin.places and _is_same_table(table, origin.table)):
            return None
        if labels.dtype.kind != "i" or not labels.isin(table.index).all():
            return None
        found, start = [], 0
        for file, rows in origin.places.items():
            own = rows[labels[(labels >= start) & (labels < start + len(rows))] - start]
            found += [f"row{'s' * (len(own) > 1)} {list_some(own)} of '{file}'"] * bool(len(own))
            start += len(rows)
        return list_some(found, 3)

    return locating_rows(locate)


def source_of(table: "pd.DataFrame") -> Source:
    """Pair a table with its origin, if that is known."""
    return Source(table, _ORIGINS.get(id(table)))


def _attach(table: "pd.DataFrame", origin: Origin | None) -> "pd.DataFrame":
    if origin is not None:
        _ORIGINS[id(table)] = origin
        weakref.finalize(table, _ORIGINS.pop, id(table), None)
    return table


def _is_same_table(first: "pd.DataFrame", second: "pd.DataFrame") -> bool:
    # pandas overlooks the order of a factor's levels, which decides the sign of an effect.
    levels = [[list(getattr(kind, "categories", ())) for kind in table.dtypes] for table in (first, second)]
    return first.equals(second) and levels[0] == levels[1] and first.attrs == second.attrs
