"""The results of PCIbex and Ibex, whose comments name the columns of the rows below them."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator

import pandas as pd

from ...errors import DataError
from ..format_registry import Format
from ..numerals import respell
from ..read_options import Options
from ..records import MAX_COLUMNS, Record, check_text_size, check_values, table_of_records

_SIGN = re.compile(rb"# (?:Columns below this comment are|The lines below this comment are in groups)")
_NAME = re.compile(r"#\s*(?:Col\. )?(\d{1,4})[.:] (.*)")
_LINE_OF_GROUP = re.compile(r"#\s*Line (\d{1,2}):")
_ESCAPES = {"%2C": ",", "%0A": "\n", "%25": "%"}
_ESCAPE = re.compile("|".join(_ESCAPES))


def recognises(content: bytes) -> bool:
    return bool(_SIGN.search(content[:4000]))


def read(content: bytes, options: Options, source: str) -> pd.DataFrame:
    check_text_size(content)
    check_values(sum(map(content.count, b",;\t\n")))
    return respell(table_of_records(_records(content, options)), options.decimal)


def _records(content: bytes, options: Options) -> Iterator[Record]:
    # A comment lists only the columns that change. Ibex may describe a group of lines, which then cycles.
    group: list[dict[int, str]] = [{}]
    names: list[list[str]] = []
    turn, skipped = 0, set(options.skip)
    for number, line in enumerate(io.TextIOWrapper(io.BytesIO(content), encoding="utf-8"), 1):
        bare = line.strip(' ",;\t\n')  # a spreadsheet pads and quotes the comments
        if not bare or number in skipped or not (group[-1] or bare.startswith("#")):
            continue
        if not bare.startswith("#"):
            if not (bare[0].isdigit() or re.search("[,;\t]", bare)):
                continue  # somebody's remark
            names = names or [_distinct(columns) for columns in group]
            yield number, _cells(line.rstrip("\n"), names[turn % len(names)], number, options)
            turn += 1
        elif _SIGN.match(bare.encode()):
            group, names, turn = [group[-1]], [], 0
        elif (place := _LINE_OF_GROUP.match(bare)) and int(place[1]) == len(group) + 1:
            group.append(dict(group[-1]))
        elif (named := _NAME.match(bare)) and int(named[1]) <= MAX_COLUMNS:
            position, name = int(named[1]), named[2].removesuffix(".").strip()
            if name == "Comments":
                group[-1] = {k: x for k, x in group[-1].items() if k < position}
            group[-1][position], names = name, []


def _distinct(columns: dict[int, str]) -> list[str]:
    names = [columns.get(k, f"column_{k}") for k in range(1, max(columns, default=0) + 1)]
    seen: Counter[str] = Counter()
    for position, name in enumerate(names):
        seen[name] += 1
        names[position] = name if seen[name] == 1 else f"{name}.{seen[name]}"
    return names


def _cells(line: str, names: list[str], number: int, options: Options) -> dict[str, str]:
    # Each row begins with the time of its reception, so the first of these marks is the separator.
    separator = options.separator or next((x for x in line if x in ",;\t"), ",")
    cells = line.split(separator)
    if '"' in line:
        # PCIbex does not quote, but a spreadsheet that saves its file again does.
        try:
            quoted = next(csv.reader([line], delimiter=separator, strict=True, skipinitialspace=True))
        except csv.Error:
            quoted = cells
        cells = quoted if len(quoted) >= min(len(names), len(cells)) else cells
    # Only the last column, of comments, may be left off.
    if any(cell.strip() for cell in cells[len(names) :]) or (
        len(cells) < len(names) - 1 and not options.fill
    ):
        raise DataError(
            f"row {number} of these PCIbex results has {len(cells)} cells, but the comments above it name "
            f"{len(names)}. Correct it, or use lmm.read(path, skip=[{number}]), or fill=True if its last "
            "cells are missing."
        )
    return {name: _plain(cell.strip()) for name, cell in zip(names, cells, strict=False)}


def _plain(cell: str) -> str:
    return "" if cell == "NULL" else _ESCAPE.sub(lambda x: _ESCAPES[x[0]], cell) if "%" in cell else cell


FORMAT = Format("PCIbex results", (), recognises, read, is_text=True, numbers_rows=True)
