"""Turn whatever was given as `data` into a pandas table."""

from .sources import as_table, read
from .stacking import find_files

__all__ = ["as_table", "find_files", "read"]
