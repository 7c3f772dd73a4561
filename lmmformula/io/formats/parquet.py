"""Parquet files, with their stored types."""

import io
import re

import pandas as pd

from ..format_registry import Format
from ..read_options import Options


def read(content: bytes, options: Options, source: str) -> pd.DataFrame:
    table = pd.read_parquet(io.BytesIO(content))
    is_data = any(name is not None and name not in table for name in table.index.names)
    return table.reset_index(drop=not is_data).rename(columns=str)


FORMAT = Format("Parquet data", ("parquet",), re.compile(rb"PAR1[\x00-\x08\x15]").match, read, is_typed=True)
