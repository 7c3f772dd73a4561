"""Describe the data behind a result: their files and their columns."""

import hashlib
import platform
from collections.abc import Collection
from importlib import metadata
from typing import Any

import pandas as pd

from .. import __version__
from ..apa import join_words
from ..designs import as_factor, evaluate_column
from ..errors import Error, list_some
from ..io.provenance import Source
from .tables import Table

_LEVELS_SHOWN = 8


def name_files(source: Source | None) -> list[str]:
    """Say which files hold the data, with a checksum by which to recognise them."""
    if source is None or not source.is_on_disk:
        return []
    digest = hashlib.sha256()
    for file in source.files:
        with file.open("rb") as content:
            hashlib.file_digest(content, lambda: digest)
    names = list_some([file.name for file in source.files])
    where = names if len(source.files) == 1 else f"{len(source.files):,} files, {names}"
    return [f"The data were read from {where} (SHA-256 {digest.hexdigest()[:16]}…)."]


def describe_columns(
    table: pd.DataFrame, rows: str, *, factors: Collection[str] = (), people: Collection[str] = ()
) -> dict[str, Table]:
    """Tabulate the numbers and the labels. Numbers in `factors` are labels; `people` are only counted."""
    numeric, labelled = [], []
    for k, name in enumerate(map(str, table.columns)):
        values = _evaluate(table.iloc[:, [k]], as_labels=name in factors or name in people)
        if values is None:
            continue
        row: dict[str, Any] = {"Variable": name}
        if isinstance(values.dtype, pd.CategoricalDtype):
            counts = values.value_counts(sort=False)
            row |= {"Levels": len(counts), "Rows": _count_levels(counts, named=name not in people)}
            labelled.append(row | {"Missing": int(values.isna().sum())})
        else:
            row |= {"n": int(values.count()), "mean": values.mean(), "sd": values.std()}
            row |= {"min": values.min(), "median": values.median(), "max": values.max()}
            numeric.append(row | {"Missing": int(values.isna().sum())})
    tables = {}
    for key, title, found in (("numbers", "Numeric variables", numeric), ("factors", "Factors", labelled)):
        if found:
            frame = pd.DataFrame(found)
            hidden = () if frame["Missing"].any() else ("Missing",)
            tables[key] = Table(frame, f"{title}, in {rows}", hidden=hidden)
    return tables


def _evaluate(column: pd.DataFrame, *, as_labels: bool) -> pd.Series | None:
    try:
        if as_labels:
            return as_factor(column.iloc[:, 0])
        values = evaluate_column(str(column.columns[0]), column).values
    except Error:  # a column that serves only in a comparison may be neither numbers nor clean labels
        return None
    return as_factor(values) if values.dtype.kind == "b" else values


def _count_levels(counts: pd.Series, *, named: bool) -> str:
    if named and len(counts) <= _LEVELS_SHOWN:
        return "; ".join(f"{level} ({count:,})" for level, count in counts.items())
    return f"{describe_range(counts.min(), counts.max())} each"


def describe_range(least: Any, most: Any) -> str:
    return f"{least:,}" if least == most else f"{least:,} to {most:,}"


def name_software(*libraries: str) -> str:
    """Write a sentence with the versions that are installed."""
    versions = join_words(f"{name} {metadata.version(name)}" for name in libraries)
    return (
        f"The software was lmmformula {__version__}, on Python {platform.python_version()} with {versions}."
    )
