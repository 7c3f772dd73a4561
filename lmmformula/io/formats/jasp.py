"""JASP's own files, since version 0.18, which keep their data in SQLite."""

import io
import json
import sqlite3
import zipfile
from contextlib import closing
from typing import Any

import numpy as np
import pandas as pd

from ...errors import DataError
from ..format_registry import Format
from ..read_options import Options
from ..records import MAX_CELLS, check_shape
from ..unpacking import archive_members
from ..value_labels import from_levels, with_filter

_DATABASE = "internal.sqlite"
_UNLABELLED = -1  # in place of a label's number: the cell is its own value
_LONGEST_CELL = 2**20


def recognises(content: bytes) -> bool:
    members = archive_members(content)
    return _DATABASE in members or "analyses.json" in members


def read(content: bytes, options: Options, source: str) -> pd.DataFrame:
    if _DATABASE not in archive_members(content):
        raise _other_layout("it was saved before version 0.18, or holds no data")
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        stored = bytearray(archive.read(_DATABASE))
    stored[18:20] = b"\1\1"  # a database in memory cannot have a write-ahead log
    with closing(sqlite3.connect(":memory:")) as database:
        database.deserialize(stored)
        database.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, _LONGEST_CELL)
        database.set_authorizer(_only_plain_reading)
        try:
            return _table(database, options, source)
        except (sqlite3.OperationalError, KeyError) as error:
            raise _other_layout(f"its layout is not the known one ({error})") from error


def _only_plain_reading(action: int, _table: Any, _column: Any, _database: Any, view: Any) -> int:
    """A view in the file could compute without end."""
    is_plain = action in (sqlite3.SQLITE_SELECT, sqlite3.SQLITE_READ) and view is None
    return sqlite3.SQLITE_OK if is_plain else sqlite3.SQLITE_DENY


def _table(database: sqlite3.Connection, options: Options, source: str) -> pd.DataFrame:
    sets = database.execute("SELECT id, emptyValuesJson FROM DataSets").fetchall()
    if len(sets) != 1:
        raise _other_layout(f"it holds {len(sets)} data sets")
    number, usual = int(sets[0][0]), _empty_values(sets[0][1]) or set()
    described = "SELECT id, name, columnType, emptyValuesJson FROM Columns ORDER BY colIdx"
    columns = database.execute(described).fetchall()
    most = MAX_CELLS // max(1, len(columns)) + 1
    rows = database.execute(f"SELECT rowNumber FROM DataSet_{number} LIMIT {most}").fetchall()
    check_shape(len(rows), len(columns))

    def cells(column: str) -> pd.Series:
        found = database.execute(f"SELECT {column} FROM DataSet_{number} ORDER BY rowNumber")
        return pd.to_numeric(pd.Series([x for (x,) in found], dtype=object), errors="coerce").astype(float)

    labels: dict[int, dict[int, tuple[Any, str]]] = {}
    listed = "SELECT columnId, value, originalValueJson, label FROM Labels ORDER BY ordering, id"
    for column, code, value, label in database.execute(listed):
        value = json.loads(value or "null")
        labels.setdefault(column, {})[code] = (label if value is None else value), label or ""
    table = {}
    for key, name, measure, own in columns:
        numbers, codes = (cells(f"Column_{int(key)}_{kind}").rename(name) for kind in ("DBL", "INT"))
        empty = usual if (chosen := _empty_values(own)) is None else chosen
        table[name] = _column(numbers, codes, labels.get(key, {}), measure, empty, options, source)
    default = database.execute("SELECT id FROM Filters ORDER BY id").fetchone()
    passes = cells(f"Filter_{int(default[0])}").to_numpy() != 0 if default else np.ones(len(rows), bool)
    return with_filter(pd.DataFrame(table), passes, source)


def _empty_values(text: str | None) -> set[Any] | None:
    """The texts and numbers that stand for a missing value, if any were chosen."""
    stored = json.loads(text or "null") or {}
    if not stored.get("custom", bool(stored)):
        return None
    texts = stored["strings"] or []
    return {"", *texts, *pd.to_numeric(pd.Series(texts, dtype=object), errors="coerce").dropna()}


def _column(
    numbers: pd.Series,
    codes: pd.Series,
    labels: dict[int, tuple[Any, str]],
    measure: str,
    empty: set[Any],
    options: Options,
    source: str,
) -> pd.Series:
    numbers = numbers.mask(numbers.isin([x for x in empty if not isinstance(x, str)]))
    if measure == "scale":
        return numbers
    levels = {code: x for code, x in labels.items() if x[0] not in empty and (not x[1] or x[1] not in empty)}
    values = codes.map({code: value for code, (value, _) in levels.items()}).astype(object)
    values = values.mask(codes == _UNLABELLED, numbers)
    return from_levels(values, list(levels.values()), measure == "ordinal", options, source)


def _other_layout(why: str) -> DataError:
    return DataError(
        f"this JASP file cannot be read: {why}. Open it in JASP, and save it again or export the data as CSV."
    )


FORMAT = Format("a JASP file", ("jasp",), recognises, read, is_typed=True, may_be_aside=True)
