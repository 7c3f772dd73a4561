"""A raw column becomes numbers, truth values or a factor, or is refused as ambiguous."""

import re
import unicodedata
from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd
from pandas.api import types

from ..errors import DataError, list_some, name_rows
from ..formula import Name
from ..io.column_types import MISSING_MARKS, tidy_cell
from ..io.lists import items_of, single_values
from .values import Factor, Numbers, level_name

# Among words, the other MISSING_MARKS can be real levels, such as a dose of "none" or the syllable "na".
_MISSING = {"", "NA", "N/A", "n/a", "#N/A", "[N/A]", "<NA>", "NaN", "nan", "NULL"}
_MISSING_UNLESS_KEYS = {".", "?"}

_NUMBER = re.compile(r"[-+]?(?:(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?|inf|infinity)", re.IGNORECASE)
_GARBLED_NUMBER = re.compile(
    r"[-+−]?\d[\d.]*,\d+(?:\.\d+|e[-+]?\d+)?|−[\d.]+"
    r"|\(\s*[-+−]?[\d.,]*\d\s*\)|[\d.,]*\d\s*[-−]",  # how accounts write a negative number
    re.IGNORECASE,
)
_WITH_UNIT = re.compile(
    r"[-+−]?[$€£¥]?\s*[\d.,]*\d\s*(?:%|°|€|ms|s|sec|min|[mc]?m|k?g|hz|db|deg|px)?", re.IGNORECASE
)
_PADDED = re.compile(r"0\d+")
_MOST_NUMBERED_LEVELS = 20


def number_in(text: str) -> float:
    """Read a level as a number, or give NaN."""
    return float(text) if _NUMBER.fullmatch(text) else np.nan


def read_labels(column: pd.Series, known: Collection[str] = ()) -> Factor:
    """Read a column whose values are names, so that "01" and "7b" stay as they are.

    Levels in `known` are never taken for marks of a missing value.
    """
    column = _without_dictionary(column)
    if isinstance(column.dtype, pd.CategoricalDtype):
        names = [tidy_cell(level_name(level)) for level in column.cat.categories]
        factor = Factor(column.cat.codes.to_numpy(np.intp), (), bool(column.cat.ordered)).renamed(names)
        return factor.with_levels([level for level in factor.levels if level])
    if not _holds_text(column):
        codes, values = pd.factorize(column, sort=True)
        distinct = values.to_numpy() if types.is_float_dtype(column) else values
        return Factor(codes, ()).renamed([level_name(value) for value in distinct])
    factor = _read_text(column)
    rest = [level for level in factor.levels if level.casefold() not in MISSING_MARKS]
    if not (rest and (all(map(_NUMBER.fullmatch, rest)) or _are_truth_values(rest))):
        # "z" and "." are the keys of a two-choice task, but "m", "f" and "." have a missing value.
        are_keys = all(len(level) == 1 for level in rest) and (len(rest) < 2 or not "".join(rest).isalnum())
        marks = _MISSING if are_keys else _MISSING | _MISSING_UNLESS_KEYS
        rest = [level for level in factor.levels if level not in marks]
    elif not _are_truth_values(rest) and (len(rest) < len(factor.levels) or not _is_all_text(column)):
        # Only its marks or its dtype made text of this column, so its order is that of numbers.
        return factor.with_levels([*sorted(rest, key=float), *(set(known) & set(factor.levels) - set(rest))])
    return factor.with_levels(list({*rest, *(set(known) & set(factor.levels))})).sorted()


def read_column(column: pd.Series, whole: pd.Series | None = None) -> Numbers | Factor:
    """Read a column as what it holds. `whole` is the same column before rows were excluded."""
    column = _without_dictionary(column)
    if isinstance(column.dtype, pd.CategoricalDtype):
        return read_labels(column)
    if (types.is_numeric_dtype(column) or types.is_bool_dtype(column)) and not types.is_complex_dtype(column):
        return Numbers(column.to_numpy(float, na_value=np.nan), types.is_bool_dtype(column))
    if not _holds_text(column) or types.infer_dtype(column) in ("date", "datetime", "time", "timedelta"):
        raise DataError(
            f"'{column.name}' holds {column.dtype} values, not numbers or labels. Convert it to numbers "
            f"in the unit that you mean, or write factor({column.name})."
        )
    factor = _read_text(column)
    _refuse_lists(column, factor)
    rest = [level for level in factor.levels if level.casefold() not in MISSING_MARKS]
    if rest and _are_truth_values(rest):
        truth = {"true": 1.0, "false": 0.0}
        return Numbers(
            factor.by_level((truth.get(x.casefold(), np.nan) for x in factor.levels), np.nan), True
        )
    stray = [level for level in rest if not _NUMBER.fullmatch(level)]
    if stray:
        _refuse_stray_text(column, factor.with_levels(rest), stray)
    if stray or (rest and _are_numbered_levels(rest, column if whole is None else whole)):
        return read_labels(column)
    if not rest and len(set(factor.levels) - _MISSING) > 1:
        return read_labels(column)
    return Numbers(factor.by_level(map(number_in, factor.levels), np.nan))


def spelling_key(level: str) -> str:
    """Reduce a level to what remains when case, width, zero padding and a closing stop are ignored."""
    folded = " ".join(unicodedata.normalize("NFKC", level).casefold().split())
    folded = re.sub(r"(?<=\w)\s*[.,;]$", "", folded)
    return re.sub(r"^0*(\d+)(?:\.0+)?$", r"\1", folded)


def refuse_variants(name: object, levels: Sequence[str]) -> None:
    """Refuse levels that are probably one level, typed in two ways."""
    seen: dict[str, str] = {}
    for level in levels:
        first = seen.setdefault(spelling_key(level), level)
        if first != level:
            merged = f" or write tolower({name})" if first.lower() == level.lower() else ""
            merged = f" or write as.numeric({name})" if _NUMBER.fullmatch(level) else merged
            raise DataError(
                f"'{name}' has both '{first}' and '{level}'. If they mean the same, fix the data{merged}. "
                "If they differ, make the column a pandas Categorical, or list them in "
                f"factor({name}, levels = c(...))."
            )


def _without_dictionary(column: pd.Series) -> pd.Series:
    """Arrow's dictionary type, in which a Parquet file holds a factor, is a Categorical."""
    kind = getattr(column.dtype, "pyarrow_dtype", None)
    if not hasattr(kind, "index_type"):
        return column
    return column.array.__arrow_array__().to_pandas().set_axis(column.index).rename(column.name)


def _holds_text(column: pd.Series) -> bool:
    return bool(types.is_object_dtype(column) or types.is_string_dtype(column.dtype))


def _is_all_text(column: pd.Series) -> bool:
    return bool(types.infer_dtype(column) == "string")


def _are_truth_values(levels: Sequence[str]) -> bool:
    return all(level.casefold() in ("true", "false") for level in levels)


def _read_text(column: pd.Series) -> Factor:
    try:
        codes, values = pd.factorize(column)
    except TypeError:
        raise DataError(
            f"'{column.name}' holds lists or other collections. {take_an_item(column.name)}"
        ) from None
    factor = Factor(codes, (), is_text=True)
    names = [tidy_cell(level_name(value)) for value in values.tolist()]
    items = single_values(names)
    return factor.renamed([items.get(name, name) for name in names])


def _refuse_lists(column: pd.Series, factor: Factor) -> None:
    """Lists of one length, such as positions on the screen, may be conditions."""
    lengths = {level: len(items) for level in factor.levels if (items := items_of(level))}
    has_numbers = bool(lengths) and any(map(_NUMBER.fullmatch, factor.levels))
    if len(set(lengths.values())) > 1 or has_numbers:
        longer = [level for level, length in lengths.items() if length > 1]
        rows = name_rows(column.index, ~factor.with_levels(longer).missing)
        raise DataError(
            f"'{column.name}' holds lists such as {longer[0]} in {rows}. {take_an_item(column.name)}"
        )


def take_an_item(column: object) -> str:
    name = Name(str(column))
    return f"Write first({name}) or last({name}) for one item of each list, or factor({name}) for labels."


def _are_numbered_levels(levels: Sequence[str], column: pd.Series) -> bool:
    """Tell numbers that may have been made text on purpose, as by `astype(str)`, from measurements."""
    if any(map(_PADDED.fullmatch, levels)) and all(map(str.isdigit, levels)):
        return True
    if len(levels) > min(_MOST_NUMBERED_LEVELS, len(column) / 2) or not _is_all_text(column):
        return False
    return all(map(_NUMBER.fullmatch, _read_text(column).levels))


def _refuse_stray_text(column: pd.Series, factor: Factor, stray: Sequence[str]) -> None:
    words = {level for level in stray if not _GARBLED_NUMBER.fullmatch(level)}
    if len(words) > _MOST_NUMBERED_LEVELS:
        # A few values such as "100ms" are conditions, but many are measurements.
        words = {level for level in words if not _WITH_UNIT.fullmatch(level)}
    is_word = factor.by_level((level in words for level in factor.levels), False)
    has_more_numbers = 2 * len(words) < len(factor.levels) or 2 * is_word.sum() < (~factor.missing).sum()
    if has_more_numbers:
        rows = name_rows(column.index, ~factor.with_levels(stray).missing)
        raise DataError(
            f"'{column.name}' holds numbers, but also text: {list_some([repr(text) for text in stray])} in "
            f"{rows}. Correct those cells (decimals take a point) or leave them empty. If the values are "
            f"labels, write factor({column.name})."
        )
