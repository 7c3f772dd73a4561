"""Respell numbers that were written with decimal commas or thousands separators."""

import re
import unicodedata
from collections.abc import Collection
from dataclasses import dataclass
from functools import partial

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ..errors import DataError
from .cells import TEXT, any_matches, as_floats, holds_any, is_within, map_distinct, to_arrow

_GAPS = " \u00a0\u202f\u2009'’"
_EXPONENT = "(?:[eE][+-]?[0-9]+)?"
_OTHER_MARK = {".": ",", ",": "."}
_PROBE_ROWS = 1000


def _pattern(decimal: str) -> str:
    grouped = f"[1-9][0-9]{{0,2}}(?:[{_OTHER_MARK[decimal]}{_GAPS}][0-9]{{3}})+"
    return f"^[+−-]?(?:(?:[0-9]+|{grouped})(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+){_EXPONENT}$"


_PATTERNS = {decimal: _pattern(decimal) for decimal in ".,"}
_ANY_NUMBER = re.compile("|".join(_PATTERNS.values()))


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


@dataclass(frozen=True)
class _Spelling:
    """What the cells of one numeric column show about the decimal mark."""

    proven: frozenset[str]  # marks under which alone some cell is a number
    doubtful: tuple[str, ...] = ()  # for each mark, a cell such as 1,234 that could use it either way
    is_plain: bool = True
    has_both_marks: bool = False  # as in 1.234,5
    has_hundreds: bool = False  # as in 987, beside which 1.234 may well be a thousand and more
    may_be_lists: bool = False  # only cells such as 1,3, as surveys record several ticked boxes


def respell(table: pd.DataFrame, decimal: str | None, *, exact: Collection[str] = ()) -> pd.DataFrame:
    """Write the numbers in a table of text with a decimal point and nothing between the thousands.

    A column's own cells decide its mark, then the rest of the table's, and otherwise the user must.
    Columns named in `exact` were stored as numbers, so their spelling is not in question.
    """
    columns = {name: to_arrow(table[name]) for name in table.columns if name not in exact}
    spellings = {name: found for name, cells in columns.items() if (found := _survey(cells, decimal))}
    in_table = {
        mark for spelling in spellings.values() if not spelling.may_be_lists for mark in spelling.proven
    }
    groups_thousands = any(spelling.has_both_marks for spelling in spellings.values())
    table = table.copy(deep=False)
    for name, spelling in spellings.items():
        mark = decimal or _choose_mark(name, spelling, in_table, groups_thousands)
        if mark == "," or (mark == "." and not spelling.is_plain):
            table[name] = pd.array(map_distinct(columns[name], partial(_rewrite, decimal=mark)), dtype=TEXT)
    return table


def _survey(cells: pa.ChunkedArray, decimal: str | None) -> _Spelling | None:
    probe = cells[:_PROBE_ROWS].unique().drop_null()[:100].to_pylist()
    seen = [cell for cell in probe if is_number(cell)]
    if not seen and len(probe) > 1 and not holds_any(cells, ","):
        return None
    if is_within(cells, "-", "~") or (is_within(cells, "(", "~") and not holds_any(cells, ",")):
        # The usual cases, settled without a pattern match on every row.
        if not holds_any(cells, "."):
            return None
        if decimal != "," and not all(re.match(_PATTERNS[","], cell) for cell in seen):
            return _Spelling(frozenset("."))
    distinct = cells.unique().drop_null()
    fits = {mark: pc.match_substring_regex(distinct, pattern) for mark, pattern in _PATTERNS.items()}
    numbers = distinct.filter(pc.or_(*fits.values()))
    with_digits = pc.sum(pc.match_substring_regex(distinct, "[0-9]"), min_count=0).as_py()
    if not len(numbers) or len(numbers) < 0.9 * with_digits - 1:
        return None  # codes or lists, such as 1,2 beside 1,2,4
    either = distinct.filter(pc.and_(*fits.values()))
    with_comma = numbers.filter(pc.match_substring(numbers, ","))[:100].to_pylist()
    return _Spelling(
        proven=frozenset(x for x in fits if pc.any(pc.and_not(fits[x], fits[_OTHER_MARK[x]])).as_py()),
        doubtful=tuple(
            cell for x in fits for cell in either.filter(pc.match_substring(either, x))[:1].to_pylist()
        ),
        is_plain=as_floats(numbers) is not None,
        has_both_marks=any_matches(numbers, "[.].*,|,.*[.]"),
        has_hundreds=any_matches(numbers, "^[+−-]?[1-9][0-9]{2}([.,][0-9]{1,2})?$")
        and any_matches(either, "^[+−-]?[0-9]{1,2}[.,]"),
        may_be_lists=bool(with_comma) and all(len(x) == 3 and "0" < x[0] < x[2] for x in with_comma),
    )


def _choose_mark(name: str, spelling: _Spelling, in_table: set[str], groups_thousands: bool) -> str | None:
    """Give the column's decimal mark, or None to leave it as text."""
    if len(spelling.proven) == 2 or (spelling.may_be_lists and in_table == {"."}):
        return None
    evidence = spelling.proven or in_table
    if not spelling.doubtful:
        return next(iter(spelling.proven), ".")
    cell = spelling.doubtful[0]
    if len(evidence) == 1:
        (mark,) = evidence
        grouped = [cell for cell in spelling.doubtful if mark not in cell]
        # 1.234 beside 0,5 may be a slip, so reading it as 1234 takes a further sign.
        if not grouped or groups_thousands or spelling.has_hundreds or (mark == "." and not spelling.proven):
            return mark
        cell = grouped[0]
    elif not evidence and spelling.is_plain and not spelling.has_hundreds:
        return "."
    raise DataError(
        f"'{cell}' in column '{name}' could be {cell.replace(',', '.')} or {re.sub('[.,]', '', cell)}. "
        "Correct it, or name the decimal mark: lmm.read(path, decimal=',') or decimal='.'."
    )


def _rewrite(cells: pa.Array, decimal: str) -> pa.Array:
    plain = pc.replace_substring_regex(cells, f"[{_OTHER_MARK[decimal]}{_GAPS}]", "")
    plain = pc.replace_substring(pc.replace_substring(plain, ",", "."), "−", "-")
    return pc.if_else(pc.match_substring_regex(cells, _PATTERNS[decimal]), plain, cells)


def narrow_digits(cell: str) -> str:
    """Give a number that was typed in full-width characters in ordinary ones, and other text unchanged."""
    narrow = unicodedata.normalize("NFKC", cell)
    return narrow if re.fullmatch("[0-9０-９.．,，+＋−－-]+", cell) and is_number(narrow) else cell
