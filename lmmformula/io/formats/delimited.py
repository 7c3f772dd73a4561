"""Read text whose cells are set apart by commas, semicolons, tabs, bars or spaces."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from ...errors import DataError, list_some
from ..cells import TEXT, holds_any
from ..format_registry import Format
from ..layout import (
    MAX_FOOTER_ROWS,
    SAMPLE_ROWS,
    NoRowsError,
    Row,
    drop_notes,
    finish,
    from_rows,
    is_note,
    split_header,
)
from ..numerals import is_number
from ..read_options import Options
from ..unpacking import MAX_BYTES

_SEPARATORS = "\t;,|"
_SAMPLE_BYTES = 2**16
_SEPARATOR_LINE = re.compile(rb'"?sep=([^\r\n"])"?[,;\t]*(?=[\r\n])', re.IGNORECASE)
_LINE_END = re.compile(rb"\r\n?|\n")
_GORILLA_END = re.compile(rb'(?<=[\r\n])"?END\W+OF\W+FILE"?[",;\t ]*(?=[\r\n]|\Z)')
_QUOTED = re.compile(r'(?<![^\s,;|])"(?:[^"]|"")*+(?:"|\Z)')


def read(content: bytes, options: Options, source: str) -> pd.DataFrame:
    """Read delimited text as a table of text."""
    if b"FILE" in content:
        content = _GORILLA_END.sub(b"", content)
    separator = options.separator
    if declared := _SEPARATOR_LINE.match(content):
        separator = separator or declared[1].decode()
        content = content[declared.end() :]
    sample = _LINE_END.sub(b"\n", content[:_SAMPLE_BYTES]).decode(errors="ignore")
    separator = separator or _sniff_separator(sample, source)

    top = list(islice(_parse(content, separator, options), SAMPLE_ROWS + (options.header or 0)))
    header, body = split_header(top, options)
    if not body:
        raise NoRowsError
    is_quoted = all(f'"{name}"' in sample for name in header.filled) and bool(header.filled)
    # Without quotes, ids and a decimal comma (1,512,3) look just like row names.
    cannot_be_split = is_quoted or separator != ","
    names = ["", *header.cells] if cannot_be_split and _has_row_names(header, body) else header.cells
    # R quotes every label and leaves a missing one bare, so there NA is not in doubt.
    bare_na_is_missing = is_quoted and options.missing is None
    cells, rows = None, body[:1]
    if f'{separator} "' not in sample and separator != " " and not options.skip:
        cells = _parse_regular(content, separator, body[0].number, len(names), bare_na_is_missing)
    if cells is None:
        rows = [row for row in _parse(content, separator, options) if row.number >= body[0].number]
        rows = drop_notes(rows, len(names))
        _check_widths(header, names, rows, separator, options)
        cells = from_rows(rows, len(names))
        if bare_na_is_missing and b'"NA"' not in content:
            cells = cells.mask(cells == "NA")
    table = finish(names, cells, options, source)
    # A spreadsheet shows a cell with line breaks in one row, and hides the line that names the separator.
    above = np.searchsorted([row.number for row in rows], table.index, side="right") - 1
    return table.set_axis(table.index - np.array([row.breaks_above for row in rows])[above] - bool(declared))


def _sniff_separator(sample: str, source: str) -> str:
    lines = [line for line in _QUOTED.sub("q", sample).split("\n")[:SAMPLE_ROWS] if line.strip()]
    if not lines:
        raise NoRowsError
    candidates = [mark for mark in _SEPARATORS if 2 * sum(mark in line for line in lines) > len(lines)]
    if not source.lower().endswith(".csv'") and _is_spaced(lines, candidates):
        return " "
    if len(candidates) > 1:
        from clevercsv import Detector

        dialect = Detector().detect("\n".join(lines[:50]), delimiters=candidates)
        if dialect is None or not dialect.delimiter:
            raise DataError(
                f"the cells could be separated by {' or '.join(map(repr, candidates))}. "
                f"Say which, as in lmm.read(path, separator={candidates[0]!r})."
            )
        return dialect.delimiter
    is_one_column = "," not in lines[0] and all(
        is_number(line.strip()) for line in lines[1:-1] if "," in line
    )
    if candidates in ([], [","]) and is_one_column and '"' not in sample and not any(";" in x for x in lines):
        return ";"  # a single column, in which a comma is the decimal mark
    return next(iter(candidates or [mark for mark in _SEPARATORS if mark in lines[0]]), ",")


def _is_spaced(lines: list[str], candidates: list[str]) -> bool:
    """Tell whether spaces set the cells apart, as R's write.table has them."""
    if candidates not in ([], [","]) or any(mark in lines[0] for mark in _SEPARATORS):
        return False
    counts = {len(line.split()) for line in lines[1:-1] or lines[1:]}
    names = len(lines[0].split())
    return names > 1 and counts in ({names}, {names + 1})


def _parse(content: bytes, separator: str, options: Options) -> Iterator[Row]:
    """Give the rows that hold anything, one by one, each with the line on which it starts."""
    csv.field_size_limit(MAX_BYTES)
    lines = io.TextIOWrapper(io.BytesIO(content), encoding="utf-8")
    padding = re.compile(f'(?<=") +(?={re.escape(separator)}|$)' if separator != " " else " +$")
    reader = csv.reader(
        (padding.sub("", line) if " " in line else line for line in lines),
        delimiter=separator,
        skipinitialspace=True,
        strict=True,
    )
    skipped, number = set(options.skip), 1
    try:
        for count, cells in enumerate(reader, 1):
            if number not in skipped and "".join(cells).strip():
                yield Row(number, cells, number - count)
            number = reader.line_num + 1
    except csv.Error as error:
        raise DataError(
            f'a quotation mark (") in row {number} is not closed where its cell ends. '
            "Close it, or double any that belongs to the text."
        ) from error


def _parse_regular(
    content: bytes, separator: str, first_line: int, width: int, bare_na_is_missing: bool
) -> pd.DataFrame | None:
    """Parse at full speed if every line is one row of `width` cells, and otherwise give None."""
    start = max((end.end() for end in islice(_LINE_END.finditer(content), first_line - 1)), default=0)
    names = [str(position) for position in range(width)]
    try:
        parsed = pyarrow.csv.read_csv(
            pa.BufferReader(pa.py_buffer(content)[start : _end_of_data(content, start, separator, width)]),
            pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=2**22),
            pyarrow.csv.ParseOptions(delimiter=separator, ignore_empty_lines=False, newlines_in_values=True),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.large_string()),
                check_utf8=False,
                null_values=["", "NA"] if bare_na_is_missing else [""],
                strings_can_be_null=True,
                quoted_strings_can_be_null=False,
            ),
        )
    except pa.ArrowInvalid:
        return None
    # Arrow lets an unclosed quotation mark swallow the lines below it.
    if b'"' in content and any(holds_any(column, "\r\n") for column in parsed.columns):
        return None
    closing = [Row(0, [cell or "" for cell in row.values()]) for row in parsed[-MAX_FOOTER_ROWS:].to_pylist()]
    if any(is_note(row, width) for row in closing):
        return None
    columns = {position: pd.array(column, dtype=TEXT) for position, column in enumerate(parsed.columns)}
    return pd.DataFrame(columns, index=pd.RangeIndex(first_line, first_line + parsed.num_rows), copy=False)


def _end_of_data(content: bytes, start: int, separator: str, width: int) -> int:
    """Find where closing notes begin, so that they do not cost a large file the fast parser."""
    end = len(content)
    closing = content[max(start, end - _SAMPLE_BYTES) :].splitlines(keepends=True)[1:][-MAX_FOOTER_ROWS:]
    for line in reversed(closing):
        row = Row(0, line.decode().split(separator))
        if b'"' in line or (row.filled and not is_note(row, width)):
            break
        end -= len(line)
    return end


def _has_row_names(header: Row, body: list[Row]) -> bool:
    """Tell R's row names from a stray separator: every row has one more cell, and the first is its own."""
    if any(len(row.cells) != len(header.cells) + 1 for row in body) or not any(row.cells[-1] for row in body):
        return False
    return len({row.cell(0) for row in body}) == len(body)


def _check_widths(header: Row, names: list[str], rows: list[Row], separator: str, options: Options) -> None:
    named = max((position + 1 for position, name in enumerate(names) if name.strip()), default=len(names))
    usual = Counter(len(row.cells) for row in rows).most_common(1)[0][0]

    def fits(row: Row) -> bool:
        if len(row.cells) < named:
            return options.fill
        # A lone extra cell, even an empty one, may mean that the cells before it have moved.
        return len(row.cells) <= len(names) or (len(row.cells) == usual and not any(row.cells[len(names) :]))

    misfits = [row for row in rows if not fits(row)]
    if not misfits:
        return
    row = misfits[0]
    if len(misfits) == len(rows) and usual < named:
        raise DataError(
            f"the header (row {header.number}) has {named} names, but the rows below have {usual} cells. "
            f"If a name contains {separator!r}, put the name in double quotes. Otherwise give lmm.read the "
            f"right separator= or header=. The names found are {list_some(map(repr, names), limit=15)}."
        )
    cells = "1 cell" if len(row.cells) == 1 else f"{len(row.cells)} cells"
    remedy = (
        "If the cells left off are the last ones, lmm.read(path, fill=True) reads them as missing."
        if len(row.cells) < named
        else f"If a label or a decimal number contains {separator!r}, put it in double quotes."
    )
    raise DataError(
        f"row {row.number} has {cells}, but the header (row {header.number}) has {named} "
        f"names. {remedy} Otherwise correct or skip= the rows that do not fit "
        f"({list_some(misfit.number for misfit in misfits)})."
    )


FORMAT = Format(
    "delimited text",
    ("csv", "tsv", "txt", "dat", "iqdat"),
    lambda _: True,
    read,
    is_text=True,
    numbers_rows=True,
)
