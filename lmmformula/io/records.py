"""Make a table of records that each name their own columns, within limits on what that can cost."""

from array import array
from collections.abc import Iterable, Mapping

import numpy as np
import pandas as pd
import pyarrow as pa

from ..errors import DataError
from .cells import TEXT
from .column_types import tidy, tidy_cell
from .unpacking import MAX_BYTES

MAX_TEXT_BYTES = 2**28
MAX_VALUES = 10_000_000
MAX_COLUMNS = 5_000
MAX_CELLS = 50_000_000  # with the empty ones

type Record = tuple[int, Mapping[str, str]]  # its row in the file, and its cells


def table_of_records(records: Iterable[Record]) -> pd.DataFrame:
    """A table of text, indexed by the records' rows, in which a record lacks the columns of the others."""
    columns: dict[str, tuple[array[int], list[str]]] = {}
    numbers, values, characters = array("q"), 0, 0
    for position, (number, cells) in enumerate(records):
        numbers.append(number)
        for name, cell in cells.items():
            rows, texts = columns.get(name) or columns.setdefault(name, (array("q"), []))
            rows.append(position)
            texts.append(cell)
        values, characters = values + len(cells), characters + sum(map(len, cells.values()))
        check_values(values)
        check_shape(len(numbers), len(columns))
        check_characters(characters)
    table = {}
    for name, (rows, texts) in columns.items():
        places = np.full(len(numbers), -1)
        places[rows] = np.arange(len(rows))
        spread = pa.array(texts, pa.large_string()).take(pa.array(places, mask=places < 0))
        table[name] = tidy(pd.Series(pd.array(spread, dtype=TEXT)))
    frame = pd.DataFrame(table, index=range(len(numbers)), copy=False).set_axis(np.array(numbers))
    # Names that differ only in their spaces keep them.
    tidied = pd.Index([tidy_cell(name) for name in table])
    return frame.set_axis(tidied, axis=1) if tidied.is_unique else frame


def check_text_size(content: bytes) -> None:
    if len(content) > MAX_TEXT_BYTES:
        raise _past(f"{MAX_TEXT_BYTES // 2**20} MiB")


def check_values(count: int) -> None:
    if count > MAX_VALUES:
        raise _past(f"{MAX_VALUES:,} values")


def check_shape(rows: int, columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise _past(f"{MAX_COLUMNS:,} columns")
    if rows * columns > MAX_CELLS:
        raise _past(f"{MAX_CELLS:,} cells")


def check_characters(count: int) -> None:
    if count > MAX_BYTES:
        raise _past(f"{MAX_BYTES / 2**30:g} GiB of cells")


def _past(limit: str) -> DataError:
    return DataError(
        f"the file holds more than this format's limit of {limit}. Split it into several files and read "
        "their folder, or export the columns that you need as CSV."
    )
