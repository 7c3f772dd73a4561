"""Accept a frame, a mapping of columns, a file or a set of files as the data."""

import os
from collections.abc import Collection, Mapping, Sized
from pathlib import Path
from typing import Any

import pandas as pd

from ..errors import DataError, list_some, warn
from .cells import TEXT
from .column_types import infer_types
from .files import PathLike
from .finding import find_files
from .format_registry import Format, formats
from .layout import NoRowsError
from .other_formats import refuse_archive, refuse_other_binary, refuse_other_text
from .provenance import Places, RecordedCall, copy_table, remember, stamp_files
from .read_options import Options
from .stacking import stack
from .unpacking import to_utf8, unpack


def read(
    path: PathLike,
    *,
    encoding: str | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    header: int | None = None,
    skip: Collection[int] = (),
    fill: bool = False,
    missing: Collection[str | float] | None = None,
    sheet: str | int | None = None,
    name: str | None = None,
    labels: bool = True,
) -> pd.DataFrame:
    """Read a data file, or stack the files of a folder or pattern.

    Delimited text, workbooks, JSON, Parquet, and the files of SPSS, Stata, R, MATLAB, JASP, jamovi, PCIbex
    and E-Prime are recognised by their content, compressed or not. The options are needed only where a file
    is ambiguous, and the error then names one.

    Parameters
    ----------
    path
        A local file, a folder, or a pattern such as ``"data/*.csv"``. A folder or pattern adds a column
        `file` with the name of each row's file.
    encoding
        The text's encoding, if it is not UTF-8, UTF-16, Windows-1252 or Shift-JIS.
    separator
        The character between cells.
    decimal
        ``"."`` or ``","``. The other one then separates thousands.
    header
        The row of column names, counted from 1 as in an editor or spreadsheet. 0 means that there is none.
    skip
        Rows to leave out, counted in the same way.
    fill
        Whether rows with too few cells have left off their last ones, which are then missing.
    missing
        Values that are missing in every column, such as ``["NA", -99]``. Empty cells always are, and so are
        the usual marks among numbers.
    sheet
        A workbook's sheet, by name or counted from 1.
    name
        The data frame to take from an R workspace, the struct from a MATLAB file, or the list from JSON.
    labels
        Whether codes are replaced by their value labels.

    Returns
    -------
    pandas.DataFrame
        The table, indexed from 0.

    Raises
    ------
    DataError
        If a file is absent, damaged, malformed or ambiguous.
    """
    options = Options(encoding, separator, decimal, header, skip, fill, missing, sheet, name, labels)
    if not isinstance(path, str | os.PathLike):
        raise DataError(f"read needs the path of a file or folder, not {type(path).__name__}.")
    files, source = find_files(path), f"'{os.fspath(path)}'"
    stamps = stamp_files(files)
    untyped: set[str] = set()
    if files == [Path(path).expanduser()]:
        tables = {files[0].name: _read_file(files[0], options, untyped)}
        table = tables[files[0].name].reset_index(drop=True)
    else:
        tables = _read_files(files, options, untyped, source)
        table = stack(tables, source)
    # Types are settled after stacking, so that a column means the same in every file.
    text = [name for name in table.columns if name in untyped and table[name].dtype == TEXT]
    table = infer_types(table, text, missing, source)
    table = table.mask(table.isin(list(missing))) if missing else table
    places: Places = {file: part.index for file, part in tables.items()}
    given = {key: value for key, value in vars(options).items() if value != getattr(Options(), key)}
    return remember(table, RecordedCall("read", (os.fspath(path),), given), stamps, places)


def as_table(data: Any) -> pd.DataFrame:
    """Give `data` as a pandas table that the caller may change without touching the original."""
    if isinstance(data, pd.DataFrame):
        return copy_table(data)
    if isinstance(data, str | os.PathLike):
        return read(data)
    if isinstance(data, Mapping):
        return _from_columns(data)
    if type(data).__module__.startswith("polars.") and hasattr(data, "lazy"):
        return data.lazy().collect().to_pandas()
    raise DataError(
        f"data must be a pandas or Polars frame, a mapping of columns or a path, not {type(data).__name__}."
    )


def _from_columns(columns: Mapping[Any, Any]) -> pd.DataFrame:
    lengths = {name: len(x) for name, x in columns.items() if isinstance(x, Sized) and not isinstance(x, str)}
    if len(set(lengths.values())) > 1:
        counts = list_some(f"'{name}' has {length}" for name, length in lengths.items())
        raise DataError(f"the columns must have the same number of values, but {counts}.")
    indexes = [values.index for values in columns.values() if isinstance(values, pd.Series)]
    if not all(index.equals(indexes[0]) for index in indexes):
        raise DataError(
            "the columns are Series with different indexes, so it is unclear which values share a row. "
            "Join them in a DataFrame, or pass .to_numpy() of each to pair them by position."
        )
    try:
        return pd.DataFrame(dict(columns))
    except (TypeError, ValueError) as error:
        raise DataError(f"each column must be a flat list or array of values ({error}).") from error


def _read_file(file: Path, options: Options, untyped: set[str]) -> pd.DataFrame:
    """Read one file, indexed by its rows. `untyped` gains the columns whose text may stand for numbers."""
    source = f"'{file}'"
    try:
        format, content = _recognise(unpack(file), file, options)
        table = _read_as(format, content, options, source)
        if table.empty:
            raise NoRowsError
    except DataError as error:
        error.args = (f"{source}: {error}",)
        raise
    if not format.is_typed:
        untyped.update(table.columns)
    return table if format.numbers_rows else table.set_axis(pd.RangeIndex(1, len(table) + 1))


def _recognise(content: bytes, file: Path, options: Options) -> tuple[Format, bytes]:
    refuse_other_binary(content, file)
    if binary := next((x for x in formats() if not x.is_text and x.recognises(content)), None):
        return binary, content
    refuse_archive(content)
    content = to_utf8(content, options.encoding)
    refuse_other_text(content)
    return next(x for x in formats() if x.is_text and x.recognises(content)), content


def _read_as(format: Format, content: bytes, options: Options, source: str) -> pd.DataFrame:
    try:
        return format.read(content, options, source)
    except (DataError, Warning, ImportError, MemoryError):
        raise
    except Exception as error:  # each library has its own errors for a damaged file
        raise DataError(
            f"the file starts like {format.name} but cannot be read ({error}). It may be damaged or "
            "protected by a password. Save it again, or export it as CSV."
        ) from error


def _read_files(
    files: list[Path], options: Options, untyped: set[str], source: str
) -> dict[str, pd.DataFrame]:
    folder = os.path.commonpath([file.absolute().parent for file in files])
    tables, empty = {}, []
    for file in files:
        key = file.absolute().relative_to(folder).as_posix()
        try:
            tables[key] = _read_file(file, options, untyped)
        except NoRowsError:
            empty.append(key)  # as an aborted run leaves
    if not tables:
        raise DataError(f"{source}: none of the files has any rows of data.")
    if empty:
        warn(f"{source}: files without any rows of data were left out ({list_some(empty)}).")
    return tables
