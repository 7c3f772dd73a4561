"""Turn whatever was given as `data` into a pandas table."""

from .sources import as_table, read

__all__ = ["as_table", "read"]
