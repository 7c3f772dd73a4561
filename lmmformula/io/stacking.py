"""Stack the tables of several files."""

from collections.abc import Mapping

import pandas as pd

from ..errors import DataError, list_some, warn
from .cells import TEXT
from .provenance import CONTRASTS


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
    files = pd.Series(list(tables), dtype=TEXT, name=label).repeat([len(part) for part in parts])
    stacked = pd.concat([stacked, files.reset_index(drop=True)], axis="columns")
    for file, table in tables.items():
        if table.attrs.get(CONTRASTS) != parts[0].attrs.get(CONTRASTS):
            raise DataError(
                f"{source}: '{file}' has other contrasts than '{next(iter(tables))}'. Set them alike."
            )
    stacked.attrs = parts[0].attrs
    return stacked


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
            text = part[name].astype(TEXT)
            part[name] = text.str.removesuffix(".0") if part[name].dtype.kind == "f" else text
