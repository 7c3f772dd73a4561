"""Turn columns of text into numbers, truth values or labels."""

import unicodedata
from collections.abc import Collection

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ..errors import list_some, warn
from .cells import TEXT, as_floats, blank, holds_any, is_within, map_distinct, to_arrow
from .lists import single_values
from .numerals import is_number, narrow_digits

# What stands for a missing value among numbers, in lower case.
MISSING_MARKS = frozenset(
    {"", ".", "?", "-", "--", "[]", "na", "n.a.", "n/a", "[n/a]", "<na>", "nan", "none", "null", "missing"}
    | {"undefined", "#n/a", "#null!", "#div/0!"}
)
_TRUTH = frozenset({"TRUE", "True", "true", "FALSE", "False", "false"})
_MAX_CONDITIONS = 10
_PROBE_ROWS = 100


def is_missing_mark(cell: str) -> bool:
    """Tell whether a cell among numbers stands for a missing value."""
    return cell.strip().casefold() in MISSING_MARKS


def tidy_cell(cell: str) -> str:
    """Give one spelling to text that looks the same: no outer spaces, and accents composed."""
    return unicodedata.normalize("NFC", cell).strip().strip("\u200b\ufeff")


def tidy(column: pd.Series) -> pd.Series:
    """Tidy every cell of a column of text, and mark the empty ones as missing."""
    cells = to_arrow(column)
    if not is_within(cells, "!", "~"):
        cells = (
            pc.ascii_trim_whitespace(cells)
            if is_within(cells, "\0", "~")
            else map_distinct(cells, _tidy_each)
        )
    if pc.min(pc.binary_length(cells)).as_py() == 0:
        cells = blank(cells, [""])
    return pd.Series(pd.array(cells, dtype=TEXT), index=column.index, copy=False)


def _tidy_each(cells: pa.Array) -> pa.Array:
    return pa.array([narrow_digits(tidy_cell(cell)) for cell in cells.to_pylist()], cells.type)


def infer_types(
    table: pd.DataFrame, names: Collection[str], missing: Collection[str | float] | None, source: str
) -> pd.DataFrame:
    """Convert the named columns of text. None and its like are missing among numbers, not among labels."""
    table = table.copy(deep=False)
    with_na, with_none = [], []
    numbers_have_na = False
    for name in names:
        cells = _without_brackets(to_arrow(table[name]))
        if missing:
            cells = blank(cells, [str(mark) for mark in missing])
        values = _convert(cells)
        table[name] = pd.array(cells, dtype=TEXT) if values is None else values
        if values is None:
            if _has(cells, "NA") and not any(map(is_number, table[name].dropna().unique())):
                with_na.append(name)
            continue
        numbers_have_na = numbers_have_na or _has(cells, "NA")
        # Programs write None for no answer, but people write none for a condition, as in none, 2, 4.
        if _has(cells, "none") and values.nunique() <= _MAX_CONDITIONS and not holds_any(cells, "."):
            with_none.append(name)
            if missing is not None:
                levels = ["none", *(f"{value:.0f}" for value in sorted(values.dropna().unique()))]
                codes = values.rank(method="dense").fillna(-1).mask(pd.array(cells, dtype=TEXT) == "none", 0)
                table[name] = pd.Categorical.from_codes(codes.astype(int), levels)
    na_is_missing = numbers_have_na and missing is None
    for name in with_na:
        table[name] = table[name].mask(table[name] == "NA") if na_is_missing else _as_factor(table[name])
    if missing is None:
        _warn_of_mark(source, "NA", with_na, is_missing=na_is_missing)
        _warn_of_mark(source, "none", with_none, is_missing=True)
    return table


def _without_brackets(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """Lists of one item are that item."""
    if not holds_any(cells, "[") or not (values := single_values(cells.unique().drop_null().to_pylist())):
        return cells
    values["None"] = ""  # PsychoPy's mark for a trial without a key
    return blank(
        map_distinct(cells, lambda x: pa.array([values.get(y, y) for y in x.to_pylist()], x.type)), [""]
    )


def _as_factor(labels: pd.Series) -> pd.Series:
    """Make a factor, whose levels a formula takes as they are, where it would drop the text NA."""
    levels = sorted(labels.dropna().unique(), key=str.casefold)
    if len({level.casefold() for level in levels}) < len(levels):
        return labels  # as text, levels that differ only by case are refused
    return labels.astype(pd.CategoricalDtype(levels))


def _warn_of_mark(source: str, mark: str, names: list[str], *, is_missing: bool) -> None:
    if names:
        meaning, other, option = ("missing", "a level", []) if is_missing else ("a level", "missing", [mark])
        warn(
            f"{source}: '{mark}' in {list_some(map(repr, names))} is read as {meaning}. "
            f"If it is {other}, use lmm.read(path, missing={option})."
        )


def _has(cells: pa.ChunkedArray, mark: str) -> bool:
    return holds_any(cells, mark[0]) and bool(pc.any(pc.equal(cells, mark)).as_py())


def _convert(cells: pa.ChunkedArray) -> pd.Series | None:
    """Give numbers or truth values, or None for labels."""
    if (numbers := _convert_numbers(cells)) is not None:
        return numbers
    probe = [
        cell for cell in cells[:_PROBE_ROWS].unique().drop_null().to_pylist() if not is_missing_mark(cell)
    ]
    if not _TRUTH.issuperset(probe) and as_floats(pa.array(probe)) is None:
        return None
    distinct = cells.unique().drop_null()
    marks = distinct.filter(
        pc.is_in(pc.utf8_lower(distinct), pa.array(MISSING_MARKS, cells.type))
    ).to_pylist()
    others = len(distinct) - len(marks)
    if not others and marks != ["NA"]:
        return None
    cells = blank(cells, marks)
    if 0 < others <= len(_TRUTH) and _TRUTH.issuperset(set(distinct.to_pylist()).difference(marks)):
        truth = pc.starts_with(cells, "t", ignore_case=True).to_pandas()
        return truth.astype("boolean" if cells.null_count else bool)
    return _convert_numbers(cells)


def _convert_numbers(cells: pa.ChunkedArray) -> pd.Series | None:
    """Convert numbers, unless they are ids that would run together: 01 and 1, or two of twenty digits."""
    if cells.null_count == len(cells) or not is_within(cells, "+", "9") or holds_any(cells, ".+"):
        floats = as_floats(cells)
        return None if floats is None else floats.to_pandas()
    try:
        cells[:_PROBE_ROWS].cast(pa.int64())
        integers = cells.cast(pa.int64())
    except pa.ArrowInvalid:
        return None
    lengths = pc.binary_length(cells)
    longest = pc.max(lengths).as_py()
    if longest > 15 and pc.max(pc.abs(integers)).as_py() > 2**53:  # floats are exact up to there
        return None
    is_padded = longest > 1 and pc.any(pc.and_(pc.starts_with(cells, "0"), pc.greater(lengths, 1))).as_py()
    if is_padded and len(integers.unique()) < len(cells.unique()):
        return None
    return integers.to_pandas()
