"""A pandas table as plain data, with every dtype and label kept and nothing that could run as code."""

import datetime
import decimal
import hashlib
import io
import json
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from pyarrow import feather

from ...errors import Error
from ..cells import TEXT

# The Python objects that a cell or a label may be: how each is written as text, and read back.
_KINDS: dict[str, tuple[Any, Callable[[Any], Any], Callable[[Any], Any]]] = {
    "none": (type(None), str, lambda _: None),
    "na": (type(pd.NA), str, lambda _: pd.NA),
    "nat": (type(pd.NaT), str, lambda _: pd.NaT),
    "text": (str, str, str),
    "bool": (bool | np.bool_, bool, bool),
    "timedelta": (datetime.timedelta | np.timedelta64, lambda x: pd.Timedelta(x).isoformat(), pd.Timedelta),
    "int": (int | np.integer, lambda x: str(int(x)), int),
    "float": (float | np.floating, lambda x: repr(float(x)), float),
    "decimal": (decimal.Decimal, str, decimal.Decimal),
    "bytes": (bytes, bytes.hex, bytes.fromhex),
    "timestamp": (datetime.datetime | np.datetime64, lambda x: pd.Timestamp(x).isoformat(), pd.Timestamp),
    "date": (datetime.date, datetime.date.isoformat, datetime.date.fromisoformat),
    "time": (datetime.time, datetime.time.isoformat, datetime.time.fromisoformat),
    "period": (pd.Period, lambda x: [str(x), x.freqstr], lambda x: pd.Period(*x)),
    "interval": (
        pd.Interval,
        lambda x: _tagged((x.left, x.right, x.closed)),
        lambda x: pd.Interval(*_untagged(x)),
    ),
    "tuple": (tuple, lambda x: [_tagged(part) for part in x], lambda x: tuple(map(_untagged, x))),
}


def _tagged(value: Any) -> list[Any]:
    for name, (kind, write, _) in _KINDS.items():
        if isinstance(value, kind):
            return [name, write(value)]
    raise Error(f"the data hold a {type(value).__name__}, which cannot be saved. Turn such values into text.")


def _untagged(tagged: list[Any]) -> Any:
    return _KINDS[tagged[0]][2](tagged[1])


def take_apart(table: pd.DataFrame, vectors: list[pd.Series]) -> dict[str, Any]:
    """Describe a table in JSON types, and add to `vectors` the typed values that the description numbers."""

    def describe(values: Any) -> dict[str, Any]:
        series = pd.Series(values, dtype=values.dtype, copy=False).reset_index(drop=True)
        found: dict[str, Any] = {}
        if isinstance(series.dtype, pd.SparseDtype):
            series = series.sparse.to_dense()
        if series.dtype == object:
            is_text = pd.api.types.infer_dtype(series, skipna=False) == "string"
            found["objects"] = "text" if is_text else "tagged"
            series = pd.Series(series if is_text else [json.dumps(_tagged(x)) for x in series], dtype=TEXT)
        elif isinstance(series.dtype, pd.CategoricalDtype):
            found = {"categories": describe(series.cat.categories), "ordered": bool(series.cat.ordered)}
            series = series.cat.codes
        vectors.append(series)
        return found | {"vector": len(vectors) - 1}

    index = table.index
    levels = [index.get_level_values(k) for k in range(index.nlevels)]
    return {
        "columns": [{"name": _tagged(name), **describe(column)} for name, column in table.items()],
        "index": [{"name": _tagged(level.name), **describe(level)} for level in levels],
    }


def put_together(description: dict[str, Any], vector: Callable[[int], pd.Series]) -> pd.DataFrame:
    def build(part: dict[str, Any]) -> pd.Series:
        series = vector(part["vector"])
        if "categories" in part:
            categories = _index(build(part["categories"]))
            return pd.Series(pd.Categorical.from_codes(series, categories, ordered=part["ordered"]))
        if part.get("objects") == "tagged":
            return pd.Series([_untagged(json.loads(x)) for x in series], dtype=object)
        return series.astype(object) if "objects" in part else series

    table = pd.DataFrame({k: build(part) for k, part in enumerate(description["columns"])})
    table.columns = pd.Index(
        [_untagged(part["name"]) for part in description["columns"]], tupleize_cols=False
    )
    levels = [_index(build(part), _untagged(part["name"])) for part in description["index"]]
    table.index = levels[0] if len(levels) == 1 else pd.MultiIndex.from_arrays(levels)
    return table


def _index(values: pd.Series, name: Any = None) -> pd.Index:
    return pd.Index(values.rename(None), dtype=values.dtype, name=name, tupleize_cols=False)


def as_bytes(vector: pd.Series) -> bytes:
    buffer = io.BytesIO()
    vector.to_frame("values").to_feather(buffer, compression="zstd")
    return buffer.getvalue()


def from_bytes(content: bytes) -> pd.Series:
    table = feather.read_table(io.BytesIO(content))
    # pandas cannot read back its own names for Arrow's types with parameters, such as dictionaries.
    if table.schema.pandas_metadata["columns"][0]["numpy_type"].endswith("[pyarrow]"):
        return pd.Series(pd.arrays.ArrowExtensionArray(table["values"]), name="values")
    return pd.read_feather(io.BytesIO(content))["values"]


def digest(description: Any, vectors: list[pd.Series]) -> str:
    """A fingerprint of a description and its vectors, which does not depend on how they lie in memory."""
    found = hashlib.sha256(json.dumps([description, [str(vector.dtype) for vector in vectors]]).encode())
    for vector in vectors:
        found.update(pd.util.hash_pandas_object(vector, index=False).to_numpy().tobytes())
    return found.hexdigest()
