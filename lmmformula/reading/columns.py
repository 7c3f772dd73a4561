"""Turn columns of text into numbers, truth values or labels."""

import unicodedata
from collections.abc import Collection

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ..errors import list_some, warn
from .numerals import as_floats, narrow_digits, to_arrow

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
_LARGEST_EXACT_INTEGER = 2**53
_PROBE_ROWS = 100


def is_missing_mark(cell: str) -> bool:
    """Tell whether a cell among numbers stands for a missing value."""
    return cell.strip().casefold() in MISSING_MARKS


def tidy_cell(cell: str) -> str:
    """Give one spelling to text that looks the same: no outer spaces, and accents composed."""
    return unicodedata.normalize("NFC", cell).strip()


def tidy(column: pd.Series) -> pd.Series:
    """Tidy every cell of a column of text, and mark the empty ones as missing."""
    cells = pc.utf8_trim_whitespace(to_arrow(column))
    if pc.all(pc.string_is_ascii(cells)).as_py() is False:
        distinct = cells.unique().drop_null()
        tidied = pa.array([narrow_digits(tidy_cell(cell)) for cell in distinct.to_pylist()], cells.type)
        cells = tidied.take(pc.index_in(cells, distinct))
    if pc.min(pc.binary_length(cells)).as_py() == 0:
        cells = _blank(cells, [""])
    return pd.Series(pd.array(cells, dtype="str"), index=column.index, copy=False)


def infer_types(
    table: pd.DataFrame, names: Collection[str], missing: Collection[str | float] | None, source: str
) -> pd.DataFrame:
    """Convert the named columns of text. Words such as None are missing among numbers but not among labels."""
    table = table.copy(deep=False)
    with_na: dict[str, pa.ChunkedArray] = {}
    numbers_have_na = False
    for name in names:
        cells = to_arrow(table[name])
        if missing:
            cells = _blank(cells, [str(mark) for mark in missing])
        values = _convert(cells)
        table[name] = pd.array(cells, dtype="str") if values is None else values
        if missing is None and (values is None or values.hasnans) and pc.any(pc.equal(cells, "NA")).as_py():
            if values is None:
                with_na[name] = cells
            else:
                numbers_have_na = True
    if with_na:
        where = f"{source}: 'NA' among the labels of {list_some(repr(name) for name in with_na)}"
        if numbers_have_na:
            for name, cells in with_na.items():
                table[name] = pd.array(_blank(cells, ["NA"]), dtype="str")
            warn(f"{where} is read as missing, as among the numbers. lmm.read(path, missing=[]) keeps it.")
        else:
            warn(f"{where} is read as a label. lmm.read(path, missing=['NA']) reads it as missing.")
    return table


def _blank(cells: pa.ChunkedArray, marks: list[str]) -> pa.ChunkedArray:
    return pc.if_else(pc.is_in(cells, pa.array(marks, cells.type)), None, cells)


def _convert(cells: pa.ChunkedArray) -> pd.Series | None:
    """Give numbers or truth values, or None for labels."""
    floats = as_floats(cells)
    if floats is None:
        probe = cells[:_PROBE_ROWS].unique().drop_null().to_pylist()
        first = [cell for cell in probe if not is_missing_mark(cell)]
        is_truth = all(cell.casefold() in ("true", "false") for cell in first)
        if not is_truth and as_floats(pa.array(first)) is None:
            return None
        lower = pc.utf8_lower(cells)
        cells = pc.if_else(pc.is_in(lower, pa.array(MISSING_MARKS, cells.type)), None, lower)
        if (
            cells.null_count == len(cells)
            and not pc.all(pc.is_in(lower.drop_null(), pa.array(["na"]))).as_py()
        ):
            return None
        if set(cells.unique().drop_null().to_pylist()[:3]) in ({"true"}, {"false"}, {"true", "false"}):
            truth = pc.equal(cells, "true").to_pandas()
            return truth.astype("boolean" if cells.null_count else bool)
        if (floats := as_floats(cells)) is None:
            return None
    if not pc.all(pc.equal(pc.floor(floats), floats)).as_py():
        return floats.to_pandas()
    return _convert_whole_numbers(cells, floats)


def _convert_whole_numbers(cells: pa.ChunkedArray, floats: pa.ChunkedArray) -> pd.Series | None:
    spellings = cells.unique().drop_null()
    integers = spellings.filter(pc.match_substring_regex(spellings, "^[+-]?[0-9]+$"))
    digits = integers.filter(pc.ascii_is_decimal(integers))
    is_exact = (
        not len(integers) or pc.max(pc.abs(integers.cast(pa.float64()))).as_py() < _LARGEST_EXACT_INTEGER
    )
    # Ids that differ, such as 01 and 1, or two of twenty digits, must not become the same number.
    if len(digits.cast(pa.float64()).unique()) < len(digits) or not is_exact:
        return None
    if len(integers) == len(spellings) and not cells.null_count:
        return floats.cast(pa.int64()).to_pandas()
    return floats.to_pandas()
