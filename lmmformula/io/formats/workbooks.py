"""Read a sheet of an Excel or OpenDocument workbook."""

import io
from typing import Any

import pandas as pd

from ...errors import DataError, did_you_mean, list_some
from ..format_registry import Format
from ..layout import Row, drop_notes, finish, from_rows, split_header
from ..read_options import Options
from ..unpacking import archive_members

_PARTS = {"xl/workbook.xml", "xl/workbook.bin", "content.xml"}


def recognises(content: bytes) -> bool:
    return content.startswith(b"\xd0\xcf\x11\xe0") or not _PARTS.isdisjoint(archive_members(content))


def read(content: bytes, options: Options, source: str) -> pd.DataFrame:
    """Read the one sheet that holds a table, or the one asked for, as a table of text."""
    grid = _choose_sheet(content, options.sheet)
    skipped = set(options.skip)
    rows = [Row(number, list(map(_as_text, cells))) for number, cells in enumerate(grid, start=1)]
    rows = [row for row in rows if row.filled and row.number not in skipped]
    margin = min((next(i for i, cell in enumerate(row.cells) if cell.strip()) for row in rows), default=0)
    header, body = split_header([Row(row.number, row.cells[margin:]) for row in rows], options)
    width = len(header.cells)
    body = drop_notes(body, width)
    stored = zip(*(grid[row.number - 1][margin:] for row in body), strict=True)
    exact = [position for position, cells in enumerate(stored) if not any(map(_is_typed_number, cells))]
    return finish(header.cells, from_rows(body, width), options, source, exact=exact)


def _choose_sheet(content: bytes, wanted: str | int | None) -> list[list[Any]]:
    from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    book = CalamineWorkbook.from_filelike(io.BytesIO(content))
    names = book.sheet_names
    if wanted is not None:
        name = names[wanted - 1] if isinstance(wanted, int) and 0 < wanted <= len(names) else str(wanted)
        if name not in names:
            raise DataError(
                f"there is no sheet {wanted!r} among {list_some(names)}.{did_you_mean(name, names)}"
            )
        return _cells(book, name)
    sheets = [
        book.get_sheet_by_name(sheet.name, load_merged_cells=False)
        for sheet in book.sheets_metadata
        if sheet.typ == SheetTypeEnum.WorkSheet and sheet.visible == SheetVisibleEnum.Visible
    ]
    sheets = [sheet for sheet in sheets if sheet.height > 1]
    tables = [sheet for sheet in sheets if sheet.width > 1 or _has_numbers(sheet)] or sheets
    if len(tables) > 1:
        raise DataError(
            f"several sheets hold tables ({list_some(repr(sheet.name) for sheet in tables)}). "
            f"Choose one, as in lmm.read(path, sheet={tables[0].name!r})."
        )
    return _cells(book, tables[0].name) if tables else []


def _has_numbers(sheet: Any) -> bool:
    return any(isinstance(cell, int | float) for cells in sheet.to_python() for cell in cells)


def _cells(book: Any, name: str) -> list[list[Any]]:
    from python_calamine import MergedCellsNotSupported

    try:
        sheet = book.get_sheet_by_name(name, load_merged_cells=True)
    except MergedCellsNotSupported:  # in OpenDocument files
        return book.get_sheet_by_name(name, load_merged_cells=False).to_python(skip_empty_area=False)
    grid = sheet.to_python(skip_empty_area=False)
    # A label merged down several rows is stored in the first, but belongs to them all.
    for (top, left), (bottom, _) in sheet.merged_cell_ranges or ():
        for cells in grid[top + 1 : bottom + 1]:
            if left < len(cells):
                cells[left] = grid[top][left]
    return grid


def _as_text(cell: Any) -> str:
    return repr(cell).removesuffix(".0") if isinstance(cell, float) else str(cell)


def _is_typed_number(cell: Any) -> bool:
    return isinstance(cell, str) and any(map(str.isdigit, cell))


FORMAT = Format("a workbook", ("xls", "xlsx", "xlsm", "xlsb", "ods"), recognises, read, numbers_rows=True)
