"""Recover the codes behind value labels, which reading has turned into factors."""

import pandas as pd

from .provenance import source_of
from .sources import read


def read_codes(table: pd.DataFrame) -> pd.DataFrame | None:
    """Read a table's files again without labels, if it is still as it was read from them."""
    source = source_of(table)
    if source.origin is None or source.origin.call.function != "read" or not source.is_on_disk:
        return None
    call = source.origin.call
    return read(*call.arguments, **{**call.keywords, "labels": False})
