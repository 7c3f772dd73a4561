"""Find the files of a folder or pattern, and stack their tables."""

import glob
import os
import re
from collections.abc import Mapping
from pathlib import Path

import pandas as pd

from ..errors import DataError, did_you_mean, list_some, warn
from ..files import PathLike

_DATA_FILE = re.compile(
    r"(?P<stem>.+)\.(?P<kind>csv|tsv|txt|dat|xls[xmb]?|ods|z?sav|dta|rds|rda|rdata|parquet)(\.(gz|bz2|xz|zst|zip))?",
    re.IGNORECASE,
)


def find_files(path: PathLike) -> list[Path]:
    """List the files that `read` would read for a file, folder or pattern, in the order of their names."""
    text = os.path.expanduser(path)
    if re.match(r"[a-zA-Z][a-zA-Z0-9+]+://", text):
        raise DataError(f"'{text}' is an address, and only local files are read. Download the file first.")
    if not text or "\n" in text:
        raise DataError(
            "data given as text must be the path of a file, a folder or a pattern such as '*.csv'."
        )
    if os.path.isdir(text):
        files = _data_files(text)
    elif os.path.exists(text):
        return [Path(text)]
    elif re.search(r"[*?[]", text):
        files = [file for file in map(Path, glob.glob(text, recursive=True)) if _is_visible_file(file)]
        if not files:
            raise DataError(f"no file matches '{text}'. The working folder is '{Path.cwd()}'.")
    else:
        folder, name = os.path.split(text)
        nearest = did_you_mean(name, glob.glob("*", root_dir=folder or None))
        raise DataError(f"there is no file '{text}'.{nearest or f" The working folder is '{Path.cwd()}'."}")
    return sorted(files, key=lambda file: re.sub(r"[0-9]+", lambda digits: digits[0].zfill(20), str(file)))


def _is_visible_file(file: Path) -> bool:
    # Excel keeps a lock file, ~$name, beside an open workbook.
    return file.is_file() and not file.name.startswith((".", "~$"))


def _data_files(folder: str) -> list[Path]:
    found = {
        file: match
        for file in Path(folder).glob("*")
        if _is_visible_file(file) and (match := _DATA_FILE.fullmatch(file.name))
        if match["stem"].casefold() not in ("readme", "license", "licence")
    }
    kinds = sorted({match["kind"].lower() for match in found.values()})
    if not kinds:
        raise DataError(
            f"the folder '{folder}' holds no data files. For subfolders, use '{folder}/**/*.csv'."
        )
    stems = {match["stem"] for match in found.values()}
    if len(stems) < len(found):
        raise DataError(
            f"the folder '{folder}' holds files of the same name in several formats ({list_some(kinds)}), "
            f"which may be copies. Choose with a pattern, such as '{os.path.join(folder, '*.' + kinds[0])}'."
        )
    return list(found)


def stack(tables: Mapping[str, pd.DataFrame], source: str) -> pd.DataFrame:
    """Put tables one below another, matching columns by name, with each one's key in a `file` column."""
    _check_alike(tables, source)
    parts = [table.copy(deep=False) for table in tables.values()]
    for name in dict.fromkeys(name for part in parts for name in part.columns):
        _reconcile([part for part in parts if name in part], name)
    stacked = pd.concat(parts, ignore_index=True)
    label = "file"
    while label in stacked:
        label = f"source_{label}"
    if label != "file":
        warn(f"{source}: the data have their own column 'file', so the files' names are in '{label}'.")
    files = pd.Series(list(tables), dtype="str", name=label).repeat([len(part) for part in parts])
    return pd.concat([stacked, files.reset_index(drop=True)], axis="columns")


def _check_alike(tables: Mapping[str, pd.DataFrame], source: str) -> None:
    first, *_ = tables
    spellings: dict[str, tuple[str, str]] = {}
    by_content: dict[int, str] = {}
    for file, table in tables.items():
        if table.columns.intersection(tables[first].columns).empty:
            raise DataError(
                f"{source}: '{file}' and '{first}' have no column in common. "
                "Choose the files of one experiment with a pattern, such as 'data/sub-*.csv'."
            )
        for name in table.columns:
            other, other_file = spellings.setdefault(name.casefold(), (name, file))
            if other not in table:
                raise DataError(
                    f"{source}: a column is '{other}' in '{other_file}' but '{name}' in '{file}'. Rename one."
                )
        content = hash(table.head(50).to_csv())
        twin = by_content.setdefault(content, file)
        if twin != file and table.equals(tables[twin]):
            warn(f"{source}: '{file}' holds the same data as '{twin}', so they count twice. Is it a copy?")
    everywhere = set.intersection(*(set(table.columns) for table in tables.values()))
    partial = [name for name, _ in spellings.values() if name not in everywhere]
    if partial:
        lacking = [file for file, table in tables.items() if not set(partial) <= set(table.columns)]
        warn(f"{source}: not every file has {list_some(partial)}. They are missing for {list_some(lacking)}.")


def _reconcile(parts: list[pd.DataFrame], name: str) -> None:
    """Give a column one type in all parts: a factor if it is one throughout, and text if types differ."""
    types = [part[name].dtype for part in parts]
    if all(isinstance(kind, pd.CategoricalDtype) for kind in types):
        longest_first = sorted((part[name].cat.categories for part in parts), key=len, reverse=True)
        levels = list(dict.fromkeys(level for levels in longest_first for level in levels))
        ordered = all(part[name].cat.ordered for part in parts)
        for part in parts:
            part[name] = part[name].cat.set_categories(levels, ordered=ordered)
    elif len(set(types)) > 1 and not all(kind.kind in "iuf" for kind in types):
        for part in parts:
            text = part[name].astype("str")
            part[name] = text.str.removesuffix(".0") if part[name].dtype.kind == "f" else text
