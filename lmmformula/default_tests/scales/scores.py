"""Add scale scores to a table of answers."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from ...errors import DataError, Error
from ...io.provenance import RecordedCall, naming_file_rows, remember
from ...io.recording import open_source
from .items import Names, find_columns, read_items


def add_scores(
    data: Any, scales: Mapping[str, Names], *, reverse: Names = (), limits: tuple[float, float] | None = None
) -> pd.DataFrame:
    """Give the table with a new column for each scale: the mean of its items.

    Someone who answered fewer than half of a scale's items gets no score on it. The items' own columns stay
    as they are.

    Parameters
    ----------
    data
        A table or a path.
    scales
        Maps each new column's name to its items, as `reliability` takes them.
    reverse, limits
        As in `reliability`, for all the scales.

    Examples
    --------
    >>> scored = add_scores("survey.csv", {"anxiety": "anx1:anx6", "support": "sup*"}, reverse=["anx3"])
    >>> regression("anxiety ~ support", scored, null="age")
    """
    if not isinstance(scales, Mapping) or not scales:
        raise Error('scales maps each new column to its items, as in {"anxiety": ["q1", "q2", "q3"]}.')
    source = open_source(data)
    table = source.table
    if taken := [name for name in scales if name in table]:
        raise DataError(f"the data already have a column '{taken[0]}'. Give the scale another name.")
    items = {name: find_columns(list(map(str, table)), own) for name, own in scales.items()}
    turned = find_columns([x for own in items.values() for x in own], reverse, "among the items")
    scored = table.copy()
    with naming_file_rows(table):
        for name, own in items.items():
            scored[name] = read_items(
                table, scales[name], [x for x in turned if x in own], limits, table
            ).scores
    settings = {"reverse": turned, "limits": limits}
    return remember(
        scored, RecordedCall("add_scores", (source, items), {k: x for k, x in settings.items() if x})
    )
