"""A table as an Excel workbook, in which text is stored as text and so never runs."""

import math
import re
from collections.abc import Sequence
from functools import cache
from io import BytesIO
from typing import Any

import xlsxwriter

from ..errors import Error
from ..io.files import AUTHOR

_MOST_ROWS, _MOST_COLUMNS, _LONGEST_TEXT = 2**20, 2**14, 32_767
_WIDEST = 60  # characters


def as_workbook(values: Sequence[Sequence[Any]], cells: list[list[str]], title: str, note: str) -> bytes:
    """`cells` are the headings, then each row's text. Numbers keep every digit, but look like those."""
    if len(cells) > _MOST_ROWS or len(cells[0]) > _MOST_COLUMNS:
        raise Error(f"a sheet holds {_MOST_ROWS:,} rows and {_MOST_COLUMNS:,} columns. Save this as .csv.")
    if any(len(text) > _LONGEST_TEXT for row in (*cells, [title, note]) for text in row):
        raise Error(f"a cell in Excel holds {_LONGEST_TEXT:,} characters. Save this table as .csv.")
    with xlsxwriter.Workbook(content := BytesIO(), {"in_memory": True}) as book:
        book.set_properties({"author": AUTHOR})
        sheet, ruled = book.add_worksheet("Table"), book.add_format({"top": 1, "bottom": 1, "bold": True})
        look = cache(lambda pattern: book.add_format({"num_format": pattern}))
        for column, shown in enumerate(zip(*cells, strict=True)):
            sheet.write_string(0, column, shown[0], ruled)
            sheet.set_column(column, column, min(_WIDEST, max(8, *map(len, shown)) + 2))
        sheet.freeze_panes(1, 0)
        for row, (own, texts) in enumerate(zip(values, cells[1:], strict=True), 1):
            for column, (value, text) in enumerate(zip(own, texts, strict=True)):
                if isinstance(value, int | float) and not isinstance(value, bool) and math.isfinite(value):
                    sheet.write_number(row, column, value, look(_number_format(text)))
                elif text:
                    sheet.write_string(row, column, text, look("@"))
        if title or note:  # apart, so that programs can read the first sheet as it is
            about = book.add_worksheet("Title and note")
            about.write_string(0, 0, title, look("@"))
            about.write_string(1, 0, note, look("@"))
    return content.getvalue()


def _number_format(shown: str) -> str:
    found = re.fullmatch(r"-?([\d,]*)(?:\.(\d+))?", shown)
    if not found:
        return "0.00E+00" if "×" in shown else "General"
    whole = "#,##0" if "," in found[1] else "0" if found[1] else "#"
    return f"{whole}.{'0' * len(found[2])}" if found[2] else whole
