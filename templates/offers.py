"""Turn a table with a row a purchase into one with a row for each alternative on offer."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from lmmformula.errors import DataError, list_some, name_rows, warn
from lmmformula.io.reshaping import as_text, refuse_taken, require_columns
from lmmformula.io.sources import as_table

type Attributes = Sequence[str] | Mapping[str, Sequence[str] | Mapping[Any, str]]


def _columns_by_alternative(
    table: pd.DataFrame, attribute: str, given: Any, chosen: set[str]
) -> dict[str, str]:
    if given is None:
        name = re.escape(attribute)
        # One spelling must serve all the alternatives, so that total_price is not taken for one of them.
        spellings = [x for joint in (r"\.", "_", " ") for x in (f"{name}{joint}(.+)", f"(.+){joint}{name}")]
        candidates = (
            {match[1]: match[0] for x in table.columns if (match := re.fullmatch(spelling, str(x)))}
            for spelling in (*spellings, rf"{name}(\d+)")
        )
        found = max(candidates, key=lambda columns: (len(chosen & set(columns)), len(columns)))
        if len(found) < 2:
            raise DataError(
                f"the data have no column of '{attribute}' for each alternative, such as '{attribute}.a' and "
                f"'{attribute}.b'. List them, as in attributes={{'{attribute}': {{'a': 'column', ...}}}}, or "
                "for a table with a row an alternative, name alternative= and task=."
            )
        return found
    labels = as_text(list(given)) if isinstance(given, Mapping) else map(str, range(1, len(given) + 1))
    found = dict(zip(labels, given.values() if isinstance(given, Mapping) else given, strict=True))
    require_columns(table, found.values())
    return found


def from_purchases(table: pd.DataFrame, choice: str, attributes: Attributes) -> pd.DataFrame:
    """Adds `purchase`, `alternative` and `chosen`. An alternative without any attribute was not offered."""
    if not attributes:
        raise DataError(
            "with a row a purchase, the attributes' columns tell the alternatives. Name at least one."
        )
    given = attributes if isinstance(attributes, Mapping) else dict.fromkeys(attributes)
    picks = as_text(table[choice])
    chosen = set(picks.dropna())
    sources = {name: _columns_by_alternative(table, name, columns, chosen) for name, columns in given.items()}
    labels = list(dict.fromkeys(label for columns in sources.values() for label in columns))
    for name, columns in sources.items():
        if lacking := [label for label in labels if label not in columns]:
            raise DataError(f"'{name}' has no column for {list_some(lacking)}. Add one, of zeros if need be.")
    if (is_unknown := (picks.notna() & ~picks.isin(labels)).to_numpy()).any():
        raise DataError(
            f"'{choice}' is {list_some(picks[is_unknown].unique())} in {name_rows(table.index, is_unknown)}, "
            f"but the attributes' columns are for {list_some(labels, 12)}. Give each choice its columns."
        )
    if unchosen := [label for label in labels if label not in chosen]:
        warn(
            f"Nobody chose {list_some(unchosen)}. If that is no alternative, drop its columns; if it is, "
            "its constant depends on the prior."
        )
    rest = table.drop(columns=[column for columns in sources.values() for column in columns.values()])
    refuse_taken(rest, ["purchase", "alternative", "chosen", *sources])
    row, slot = np.divmod(np.arange(len(table) * len(labels)), len(labels))
    values = {
        name: pd.Series(table[[columns[x] for x in labels]].to_numpy().ravel()).infer_objects()
        for name, columns in sources.items()
    }
    offers = rest.iloc[row].reset_index(drop=True)
    offers = offers.assign(
        purchase=row + 1,
        alternative=pd.Categorical.from_codes(slot, pd.Index(labels)),
        chosen=np.where(
            picks.isna().to_numpy()[row], np.nan, picks.to_numpy()[row] == np.array(labels)[slot]
        ),
        **values,
    )
    # A chosen alternative without attributes stays, so that its set is dropped and counted as missing.
    return offers[offers[list(sources)].notna().any(axis=1) | (offers["chosen"] != 0)]


def with_households(table: pd.DataFrame, households: Any, by: str, covariates: Sequence[str]) -> pd.DataFrame:
    """Add `covariates` from a table with a row a household."""
    households = as_table(households)
    wanted = [name for name in covariates if name not in table.columns]
    require_columns(households, [by, *wanted], "the households have")
    known, own = pd.Index(as_text(households[by])), as_text(table[by])
    if known.has_duplicates:
        raise DataError(
            f"the households list {list_some(known[known.duplicated()].unique())} more than once."
        )
    if ((places := known.get_indexer(pd.Index(own))) < 0).any():
        raise DataError(f"the households have no row for {list_some(own[places < 0].unique())}.")
    return table.assign(**{name: households[name].array[places] for name in wanted})
