"""The data frame in an .rds or .RData file. No R code runs, and no class or attribute is guessed at."""

import re
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from ...errors import DataError, did_you_mean, list_some
from ..cells import TEXT
from ..format_registry import Format
from ..provenance import CONTRASTS
from ..read_options import Options
from ..value_labels import with_labels
from .r_objects import RObject

_SIGNATURE = re.compile(rb"RD[XAB][23]\r?\n|[XB]\n\x00\x00\x00|A\r?\n[23]\r?\n[0-9]{6}\r?\n")
# These say nothing about what a column's values mean, or are read with their class.
_ATTRIBUTES = frozenset(
    {"class", "names", "dim", "dimnames", "comment", "label", "var.label", "description", "display_width"}
    | {"format.spss", "format.stata", "format.sas", "scaled:center", "scaled:scale", "coefs", "degree"}
    | {"levels", "contrasts", "labels", "value.labels", "na_values", "na_range", "tzone", "units", "tsp"}
    | {"knots", "Boundary.knots", "intercept"}
)
_PLAIN_CLASSES = frozenset(
    {"numeric", "double", "integer", "character", "logical", "matrix", "array", "AsIs", "vctrs_vctr", "ts"}
    | {"labelled", "haven_labelled", "haven_labelled_spss", "ordered", "POSIXt", "IDate", "glue", "table"}
    | {"poly", "ns", "bs", "basis", "hms"}
)


def read(content: bytes, options: Options, source: str) -> pd.DataFrame:
    from rdata import parser

    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Tag not implemented")  # of a function's byte code
        parsed = parser.parse_data(content, extension=".rda" if content.startswith(b"RD") else ".rds")
    frame = _choose_frame(RObject(parsed.object, options.encoding or _encoding(parsed)), options.name)
    columns: list[pd.Series] = []
    contrasts = {}
    for name, column in zip(frame.attribute("names"), frame.items(), strict=True):
        columns += _columns(str(name), column, options, source)
        if "contrasts" in column.attributes:
            contrasts[name] = _contrasts(name, column)
    if (names := pd.Index([column.name for column in columns])).has_duplicates:
        raise DataError(f"several columns are called '{names[names.duplicated()][0]}'. Rename them in R.")
    table = pd.DataFrame({column.name: column for column in columns})
    table.attrs |= {CONTRASTS: contrasts} if contrasts else {}
    return table


def _encoding(parsed: Any) -> str:
    """That of the R session. In the C locale its text is whatever it read, which is UTF-8 by now."""
    native = parsed.extra.encoding
    return "utf-8" if native in (None, "", "unknown", "ANSI_X3.4-1968", "US-ASCII", "ASCII") else str(native)


def _choose_frame(stored: RObject, wanted: str | None) -> RObject:
    if "data.frame" in stored.attribute("class"):
        return stored
    objects = stored.pairs() or dict(zip(stored.attribute("names"), stored.items(), strict=False))
    frames = {
        name: x for name, x in objects.items() if x.kind == "VEC" and "data.frame" in x.attribute("class")
    }
    if not frames:
        raise DataError("the file holds no data frame. In R, save one with saveRDS(as.data.frame(x), path).")
    if wanted is None and len(frames) > 1:
        raise DataError(
            f"the file holds several data frames ({list_some(frames)}). "
            f"Choose one, as in lmm.read(path, name={next(iter(frames))!r})."
        )
    if wanted is not None and wanted not in frames:
        raise DataError(
            f"there is no data frame {wanted!r} among {list_some(frames)}.{did_you_mean(wanted, frames)}"
        )
    return frames[wanted or next(iter(frames))]


def _columns(name: str, column: RObject, options: Options, source: str) -> list[pd.Series]:
    classes = [x for x in column.attribute("class") if x not in _PLAIN_CLASSES]
    if unknown := [x for x in classes if x not in _CLASSES]:
        raise _not_understood(name, f"the class '{unknown[0]}'")
    if unknown := [x for x in column.attributes if x not in _ATTRIBUTES]:
        raise _not_understood(name, f"the attribute '{unknown[0]}'")
    if column.kind not in ("LGL", "INT", "REAL", "STR") or len(column.attribute("dim")) > 2:
        raise _not_understood(name, "lists or other values that are not one number or text")
    values = (_CLASSES[classes[0]](column) if classes else _plain(column.values())).rename(name)
    if "factor" not in classes:
        values = _labelled(values, column, options, source)
    # scale() and poly() leave a matrix in a column.
    rows, count = (*column.attribute("dim"), 1)[:2] if "dim" in column.attributes else (len(values), 1)
    if count == 1:
        return [values]
    return [
        values[k * rows : (k + 1) * rows].reset_index(drop=True).rename(f"{name}.{k + 1}")
        for k in range(count)
    ]


def _plain(values: Any) -> pd.Series:
    if values.dtype == object:
        return pd.Series(values, dtype=TEXT)
    if values.dtype.kind == "f":
        return pd.Series(np.where(np.isnan(values), np.nan, values))  # R's NA is a NaN with a payload
    array = pd.arrays.BooleanArray if values.dtype == bool else pd.arrays.IntegerArray
    return pd.Series(array(np.ma.getdata(values), np.ma.getmaskarray(values)))


def _labelled(values: pd.Series, column: RObject, options: Options, source: str) -> pd.Series:
    """haven keeps the codes that SPSS declares missing, and lists them."""
    if codes := column.attribute("na_values"):
        values = values.mask(values.isin(codes))
    if bounds := column.attribute("na_range"):
        values = values.mask(values.between(*bounds).fillna(False))
    named = column.attributes.get("labels") or column.attributes.get("value.labels")
    if named is None or not options.labels:
        return values
    labels = dict(zip(named.values().tolist(), named.attribute("names"), strict=False))
    return with_labels(values, labels, False, options, source)


def _factor(column: RObject) -> pd.Series:
    """The level that addNA() makes is a level like the others, as it is in R's models."""
    levels = ["<NA>" if level is None else level for level in column.attribute("levels")]
    codes = np.ma.filled(column.values(), 0).astype(int) - 1
    is_ordered = "ordered" in column.attribute("class")
    return pd.Series(pd.Categorical.from_codes(codes, pd.Index(levels, dtype=TEXT), is_ordered))


def _long_integers(column: RObject) -> pd.Series:
    """bit64 keeps them in the bits of doubles. Those that a double cannot hold are ids, and become text."""
    integers = np.ascontiguousarray(column.values(), float).view(np.int64)
    values = pd.Series(pd.arrays.IntegerArray(integers, integers == np.iinfo(np.int64).min))
    return values.astype(TEXT) if (values.abs() > 2**53).any() else values


def _numbers(column: RObject) -> pd.Series:
    return _plain(column.values()).astype(float)


_CLASSES: dict[str, Callable[[RObject], pd.Series]] = {
    "factor": _factor,
    "integer64": _long_integers,
    "Date": lambda x: pd.to_datetime(_numbers(x), unit="D"),
    "POSIXct": lambda x: pd.to_datetime(_numbers(x), unit="s", utc=True),
    "difftime": _numbers,  # in its own units, as R's models take it
}


def _contrasts(name: str, column: RObject) -> Any:
    """What contrasts() set: a function's name, or each contrast's weights by level."""
    stored, levels = column.attributes["contrasts"], list(_factor(column).cat.categories)
    if stored.kind == "STR":
        return stored.values()[0]
    if stored.attribute("dim") != [len(levels), len(levels) - 1]:
        raise _not_understood(name, "contrasts that are sparse, or fewer than its levels need")
    given = (
        stored.attributes["dimnames"].items()[1].values().tolist() if "dimnames" in stored.attributes else []
    )
    weights = np.asarray(stored.values(), float).reshape(-1, len(levels)).tolist()
    return {
        (given[k] if given else "") or str(k + 1): dict(zip(levels, own, strict=True))
        for k, own in enumerate(weights)
    }


def _not_understood(name: str, what: str) -> DataError:
    return DataError(
        f"R's column '{name}' has {what}, which cannot be read without guessing. In R, convert it with "
        "as.numeric(), as.character() or factor(), or drop it, and save the data again."
    )


FORMAT = Format("R data", ("rds", "rda", "rdata"), _SIGNATURE.match, read, is_typed=True)
