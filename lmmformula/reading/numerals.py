"""Respell numbers that were written with decimal commas or thousands separators."""

import re
import unicodedata
from collections.abc import Collection
from dataclasses import dataclass

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ..errors import DataError

_GAPS = " \u00a0\u202f\u2009'’"
_EXPONENT = "(?:[eE][+-]?[0-9]+)?"
_OTHER_MARK = {".": ",", ",": "."}
_PROBE_ROWS = 1000


def _pattern(decimal: str) -> str:
    grouped = f"[1-9][0-9]{{0,2}}(?:[{_OTHER_MARK[decimal]}{_GAPS}][0-9]{{3}})+"
    return f"^[+−-]?(?:(?:[0-9]+|{grouped})(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+){_EXPONENT}$"


_PATTERNS = {decimal: _pattern(decimal) for decimal in ".,"}
_ANY_NUMBER = re.compile("|".join(_PATTERNS.values()))
_PLAIN = re.compile(f"[+-]?[0-9]*[.]?[0-9]*{_EXPONENT}")


def is_number(cell: str) -> bool:
    """Tell whether a cell is a number under either decimal mark."""
    return _ANY_NUMBER.match(cell) is not None


def readings(cell: str) -> list[tuple[float, int]]:
    """Give each value that a cell could mean, with its count of decimal places."""
    plain = [
        re.sub(f"[{_OTHER_MARK[mark]}{_GAPS}]", "", cell).replace(",", ".").replace("−", "-")
        for mark, pattern in _PATTERNS.items()
        if re.match(pattern, cell)
    ]
    return [(float(text), len(text.partition(".")[2])) for text in plain]


def as_floats(cells: pa.ChunkedArray) -> pa.ChunkedArray | None:
    """Convert plainly written numbers, or give None if any cell is something else."""
    try:
        # A failing cast is slow, so text columns are found from their first rows.
        cells[:20].cast(pa.float64())
        return cells.cast(pa.float64())
    except pa.ArrowInvalid:
        return None


def to_arrow(column: pd.Series) -> pa.ChunkedArray:
    """View a column of text as Arrow data."""
    return pa.chunked_array(pa.array(column)) if len(column) else pa.chunked_array([], pa.large_string())


@dataclass(frozen=True)
class _Spelling:
    """What the cells of one numeric column show about the decimal mark."""

    proven: frozenset[str]  # marks under which alone some cell is a number
    doubtful: str | None  # a cell such as 1,234, which has a value under each mark
    is_plain: bool


def respell(table: pd.DataFrame, decimal: str | None, *, exact: Collection[str] = ()) -> pd.DataFrame:
    """Write the numbers in a table of text with a decimal point and nothing between the thousands.

    A column's own cells decide its mark, then the rest of the table's, and otherwise the user must.
    Columns named in `exact` were stored as numbers, so their spelling is not in question.
    """
    columns = {name: to_arrow(table[name]) for name in table.columns if name not in exact}
    spellings = {name: found for name, cells in columns.items() if (found := _survey(cells, decimal))}
    in_table = {mark for spelling in spellings.values() for mark in spelling.proven}
    table = table.copy(deep=False)
    for name, spelling in spellings.items():
        mark = decimal or _choose_mark(name, columns[name], spelling, in_table)
        if mark == "," or (mark == "." and not spelling.is_plain):
            table[name] = pd.array(_rewrite(columns[name], mark), dtype="str")
    return table


def _survey(cells: pa.ChunkedArray, decimal: str | None) -> _Spelling | None:
    filled = cells.drop_null()
    probe = filled[:_PROBE_ROWS].to_pylist()
    if not any(is_number(cell) for cell in probe):
        return None
    if decimal != "," and as_floats(filled) is not None:
        # The usual case, settled without a pattern match on every row.
        if not any(is_number(cell) and "." in cell for cell in probe) and not _holds(filled, "."):
            return None
        if any(
            _PLAIN.fullmatch(cell) and not re.match(_PATTERNS[","], cell) and "." in cell for cell in probe
        ):
            return _Spelling(frozenset("."), None, is_plain=True)
    distinct = filled.unique()
    fits = {mark: pc.match_substring_regex(distinct, pattern) for mark, pattern in _PATTERNS.items()}
    numbers = distinct.filter(pc.or_(*fits.values()))
    with_digits = pc.sum(pc.match_substring_regex(distinct, "[0-9]")).as_py()
    if len(numbers) < 0.9 * with_digits - 1:
        return None  # codes or lists, such as 1,2 beside 1,2,4
    proven = {mark for mark in fits if pc.any(pc.and_not(fits[mark], fits[_OTHER_MARK[mark]])).as_py()}
    either = distinct.filter(pc.and_(pc.and_(*fits.values()), pc.match_substring_regex(distinct, "[.,]")))
    doubtful = either[0].as_py() if len(either) else None
    return _Spelling(frozenset(proven), doubtful, is_plain=as_floats(numbers) is not None)


def _choose_mark(name: str, cells: pa.ChunkedArray, spelling: _Spelling, in_table: set[str]) -> str | None:
    if len(spelling.proven) == 2:
        return None  # left as text, which is refused if a formula uses it
    if spelling.proven:
        return next(iter(spelling.proven))
    if spelling.doubtful is None:
        return "."
    if len(in_table) == 1 and not (spelling.is_plain and in_table == {","} and not _has_hundreds(cells)):
        return next(iter(in_table))
    if not in_table and spelling.is_plain and not _has_hundreds(cells):
        return "."
    cell = spelling.doubtful
    raise DataError(
        f"'{cell}' in column '{name}' could be {cell.replace(',', '.')} or {re.sub('[.,]', '', cell)}. "
        "Name the decimal mark: lmm.read(path, decimal=',') or decimal='.'."
    )


def _has_hundreds(cells: pa.ChunkedArray) -> bool:
    """Tell whether cells such as 987 stand beside ones such as 1.234, as if the point marked thousands."""
    whole = pc.any(pc.match_substring_regex(cells, "^-?[1-9][0-9]{2}$")).as_py()
    return bool(whole and pc.any(pc.match_substring_regex(cells, "^-?[0-9]{1,2}[.]")).as_py())


def _holds(cells: pa.ChunkedArray, text: str) -> bool:
    return bool(pc.any(pc.match_substring(cells, text)).as_py())


def _rewrite(cells: pa.ChunkedArray, decimal: str) -> pa.ChunkedArray:
    plain = pc.replace_substring_regex(cells, f"[{_OTHER_MARK[decimal]}{_GAPS}]", "")
    plain = pc.replace_substring(pc.replace_substring(plain, ",", "."), "−", "-")
    return pc.if_else(pc.match_substring_regex(cells, _PATTERNS[decimal]), plain, cells)


def narrow_digits(cell: str) -> str:
    """Give a number that was typed in full-width characters in ordinary ones, and other text unchanged."""
    narrow = unicodedata.normalize("NFKC", cell)
    return narrow if re.fullmatch("[0-9０-９.．,，+＋−－-]+", cell) and is_number(narrow) else cell
