"""Accept a frame, a mapping of columns or a path as the data."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from ..errors import DataError


def read(path: str | os.PathLike[str]) -> pd.DataFrame:
    """Read a data file."""
    if not Path(path).is_file():
        raise DataError(f"there is no file '{path}'.")
    return pd.read_csv(Path(path), keep_default_na=False, na_values=["", "NA"])


def as_table(data: Any) -> pd.DataFrame:
    """Give `data` as a pandas table that the caller may change without touching the original."""
    if isinstance(data, pd.DataFrame):
        return data.copy(deep=False)
    if isinstance(data, str | os.PathLike):
        return read(data)
    if isinstance(data, Mapping):
        return pd.DataFrame(dict(data))
    if type(data).__module__.startswith("polars"):
        return data.to_pandas()
    raise DataError(
        f"data must be a pandas or Polars frame, a mapping of columns or a path, not {type(data).__name__}."
    )
