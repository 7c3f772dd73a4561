"""MATLAB files of versions 5 to 7 that hold columns of one length, alone or in one struct."""

import io
import math
import re
import struct
import zlib
from typing import Any

import numpy as np
import pandas as pd

from ...errors import DataError, did_you_mean, list_some
from ..cells import TEXT
from ..column_types import tidy
from ..format_registry import Format
from ..read_options import Options
from ..records import check_characters, check_shape

_HEADER_BYTES = 128
_COMPRESSED = 15
_CHUNK_BYTES = 2**16
_REMEDY = "In MATLAB, save vectors of one length, or write a table with writetable(t, 'data.csv')."


def read(content: bytes, options: Options, source: str) -> pd.DataFrame:
    from scipy.io import loadmat, whosmat

    _check_inflated_size(content)
    if content[116:124].strip(b" \0"):  # where the file keeps its objects' data
        raise _other_layout("a table, a string array or another object")
    check_shape(sum(math.prod(shape) for _, shape, _ in whosmat(io.BytesIO(content))), 1)
    stored = loadmat(io.BytesIO(content), simplify_cells=True)
    variables = _choose({name: x for name, x in stored.items() if not name.startswith("__")}, options.name)
    columns = {name: _column(name, value) for name, value in variables.items()}
    lengths = {name: len(x) for name, x in columns.items() if len(x) != 1}
    if len(set(lengths.values())) > 1:
        counts = list_some(f"'{name}' has {length}" for name, length in lengths.items())
        raise _other_layout(f"vectors of different lengths ({counts})")
    rows = max(lengths.values(), default=1)
    check_shape(rows, len(columns))
    texts = [x.str.len().sum() for x in columns.values() if len(x) == 1 and x.dtype == TEXT]
    check_characters(rows * int(sum(texts)))
    return pd.DataFrame({name: x.array.repeat(rows) if len(x) == 1 else x for name, x in columns.items()})


def _check_inflated_size(content: bytes) -> None:
    order, position, total = "<" if content[126:128] == b"IM" else ">", _HEADER_BYTES, 0
    while position + 8 <= len(content):
        kind, size = struct.unpack_from(f"{order}II", content, position)
        position, inflater = position + 8, zlib.decompressobj()
        for start in range(position, position + size, _CHUNK_BYTES) if kind == _COMPRESSED else ():
            total += len(inflater.decompress(content[start : min(start + _CHUNK_BYTES, position + size)]))
            check_characters(total)
        position += size


def _choose(variables: dict[str, Any], wanted: str | None) -> dict[str, Any]:
    """The variables themselves, with one struct's fields in its place."""
    structs = [name for name, x in variables.items() if isinstance(x, dict) or _is_struct_array(x)]
    if wanted is not None and wanted not in structs:
        known = list_some(variables)
        raise DataError(f"there is no MATLAB struct {wanted!r} among {known}.{did_you_mean(wanted, structs)}")
    if wanted is None and len(structs) > 1:
        raise DataError(
            f"the MATLAB file holds several structs ({list_some(structs)}). "
            f"Choose one, as in lmm.read(path, name={structs[0]!r})."
        )
    if not structs:
        return variables
    chosen = variables.pop(wanted or structs[0])
    fields = chosen if isinstance(chosen, dict) else {name: [x[name] for x in chosen] for name in chosen[0]}
    return fields if wanted else variables | fields


def _is_struct_array(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(x, dict) for x in value)


def _column(name: str, value: Any) -> pd.Series:
    if isinstance(value, list) or (isinstance(value, np.ndarray) and value.dtype.kind == "O"):
        if getattr(value, "ndim", 1) > 1:
            raise _other_layout(f"the cell matrix '{name}'")
        return _from_cells(name, list(value))
    values = np.atleast_1d(value)
    if values.dtype.kind not in "biufU":
        raise _other_layout(f"'{name}', which is neither numbers nor text")
    if values.ndim > 1:
        raise _other_layout(
            f"the {' × '.join(map(str, values.shape))} matrix '{name}', whose columns have no names"
        )
    if values.dtype.kind == "U":
        return tidy(pd.Series(values, dtype=TEXT))
    return pd.Series(
        values if values.dtype.itemsize == 8 else values.astype(float)
    )  # MATLAB packs its doubles


def _from_cells(name: str, cells: list[Any]) -> pd.Series:
    """Each holds one number or one text, or [] where a trial has none."""
    cells = [None if isinstance(x, np.ndarray) and not x.size else x for x in cells]
    filled = [x for x in cells if x is not None]
    if not all(isinstance(x, str | int | float | np.integer | np.floating | np.bool_) for x in filled):
        raise _other_layout(f"'{name}', which has several values in one cell")
    if any(isinstance(x, str) for x in filled):
        return tidy(
            pd.Series([x if x is None or isinstance(x, str) else f"{x:.15g}" for x in cells], dtype=TEXT)
        )
    return pd.Series(cells, dtype=float)


def _other_layout(what: str) -> DataError:
    return DataError(f"the MATLAB file holds {what}. {_REMEDY}")


FORMAT = Format("MATLAB data", ("mat",), re.compile(rb"MATLAB 5\.0").match, read, may_be_aside=True)
