"""Quick operations on whole columns of text, held as Arrow arrays."""

from collections.abc import Callable, Iterable

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ..errors import Error

if int(pd.__version__.partition(".")[0]) < 3:
    raise Error(
        f"lmmformula needs pandas 3, but pandas {pd.__version__} is loaded. If you have just installed "
        "lmmformula, restart Python or the notebook's kernel."
    )

TEXT = pd.StringDtype("pyarrow", na_value=np.nan)  # what "str" stands for depends on pandas's options


def to_arrow(column: pd.Series) -> pa.ChunkedArray:
    """View a column of text as Arrow data."""
    return pa.chunked_array(pa.array(column)) if len(column) else pa.chunked_array([], pa.large_string())


def is_within(cells: pa.ChunkedArray, first: str, last: str) -> bool:
    """Tell whether every character lies in a range of ASCII, far faster than a pattern could."""
    return all(ord(first) <= text.min() and text.max() <= ord(last) for text in _bytes(cells))


def holds_any(cells: pa.ChunkedArray, characters: str) -> bool:
    """Tell whether any cell has one of these ASCII characters."""
    return any((text == code).any() for text in _bytes(cells) for code in characters.encode())


def _bytes(cells: pa.ChunkedArray) -> Iterable[np.ndarray]:
    for chunk in cells.cast(pa.large_string()).chunks:
        _, offsets, text = chunk.buffers()
        if len(chunk) and text:
            start, end = np.frombuffer(offsets, np.int64)[[chunk.offset, chunk.offset + len(chunk)]]
            if end > start:
                yield np.frombuffer(text, np.uint8)[start:end]


def any_matches(cells: pa.ChunkedArray, pattern: str) -> bool:
    """Tell whether any cell has a match for a regular expression."""
    return bool(pc.any(pc.match_substring_regex(cells, pattern)).as_py())


def blank(cells: pa.ChunkedArray, marks: Iterable[str]) -> pa.ChunkedArray:
    """Make the cells that equal one of the marks missing."""
    return pc.if_else(pc.is_in(cells, pa.array(marks, cells.type)), None, cells)


def map_distinct(cells: pa.ChunkedArray, change: Callable[[pa.Array], pa.Array]) -> pa.ChunkedArray:
    """Apply a costly change once to each distinct cell."""
    encoded = cells.dictionary_encode()
    if not encoded.num_chunks:
        return cells
    distinct = encoded.chunk(0).dictionary  # all chunks share it
    changed = change(distinct)
    if changed.equals(distinct):
        return cells
    return pa.chunked_array(changed.take(chunk.indices) for chunk in encoded.chunks)


def as_floats(cells: pa.ChunkedArray) -> pa.ChunkedArray | None:
    """Convert plainly written numbers, or give None if any cell is something else."""
    try:
        # A failing cast is slow, so text columns are found from their first rows.
        cells[:200].cast(pa.float64())
        return cells.cast(pa.float64())
    except pa.ArrowInvalid:
        return None
