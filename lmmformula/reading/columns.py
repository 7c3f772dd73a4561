"""Turn columns of text into numbers, truth values or labels."""

import unicodedata
from collections.abc import Collection

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ..errors import list_some, warn
from .cells import as_floats, blank, holds_any, is_within, map_distinct, to_arrow
from .numerals import narrow_digits

MISSING_MARKS = frozenset(
    {
        "",
        ".",
        "-",
        "na",
        "n/a",
        "[n/a]",
        "nan",
        "none",
        "null",
        "undefined",
        "<na>",
        "#n/a",
        "#null!",
        "#div/0!",
    }
)
_TRUTH = frozenset({"TRUE", "True", "true", "FALSE", "False", "false"})
_MAX_CONDITIONS = 10
_PROBE_ROWS = 100


def is_missing_mark(cell: str) -> bool:
    """Tell whether a cell among numbers stands for a missing value."""
    return cell.strip().casefold() in MISSING_MARKS


def tidy_cell(cell: str) -> str:
    """Give one spelling to text that looks the same: no outer spaces, and accents composed."""
    return unicodedata.normalize("NFC", cell).strip()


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
    return pd.Series(pd.array(cells, dtype="str"), index=column.index, copy=False)


def _tidy_each(cells: pa.Array) -> pa.Array:
    return pa.array([narrow_digits(tidy_cell(cell)) for cell in cells.to_pylist()], cells.type)


def infer_types(
    table: pd.DataFrame, names: Collection[str], missing: Collection[str | float] | None, source: str
) -> pd.DataFrame:
    """Convert the named columns of text. None and its like are missing among numbers, not among labels."""
    table = table.copy(deep=False)
    with_na: dict[str, pa.ChunkedArray] = {}
    numbers_have_na = False
    for name in names:
        cells = to_arrow(table[name])
        if missing:
            cells = blank(cells, [str(mark) for mark in missing])
        values = _convert(cells)
        table[name] = pd.array(cells, dtype="str") if values is None else values
        if missing is None and _has_na(cells):
            if values is not None:
                numbers_have_na = True
            else:
                with_na[name] = cells
    if with_na:
        where = f"{source}: 'NA' among the labels of {list_some(repr(name) for name in with_na)}"
        if numbers_have_na:
            for name, cells in with_na.items():
                table[name] = pd.array(blank(cells, ["NA"]), dtype="str")
            warn(
                f"{where} is read as missing, as among the numbers. "
                "lmm.read(path, missing=[]) keeps it as a label."
            )
        else:
            warn(f"{where} is read as a label. lmm.read(path, missing=['NA']) reads it as missing.")
    return table


def _has_na(cells: pa.ChunkedArray) -> bool:
    return holds_any(cells, "N") and bool(pc.any(pc.equal(cells, "NA")).as_py())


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
    # Programs write None for no answer, but people write none for a condition, as in none, 2, 4.
    if "none" in marks and others <= _MAX_CONDITIONS:
        return None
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
