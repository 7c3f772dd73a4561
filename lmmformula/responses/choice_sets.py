"""Sets of alternatives: the rows that `set()` joins into one observation."""

import numpy as np
import pandas as pd

from ..designs.records import ResponseSide
from ..errors import DataError, list_some
from ..families.base import checks
from ..families.base.family import Array
from ..families.base.values import ABSENT, table_of_sets

MAX_ALTERNATIVES = 64


def set_codes(response: ResponseSide) -> Array:
    """Number each row's set, in order of first appearance."""
    column = checks.required_term(response, "set", "chosen | set(participant:trial) ~ ...")
    return pd.factorize(column.values)[0]


def read_sets(response: ResponseSide, order: Array | None = None) -> Array:
    """The table for `Outcome.sets`. A set's rows rise in `order`, and otherwise keep the data's order."""
    sets = table_of_sets(set_codes(response), order)
    sizes = (sets != ABSENT).sum(axis=1)
    remedy = "Name every column that tells sets apart, as in set(participant:trial)."
    refuse_sets(response, sets, sizes > MAX_ALTERNATIVES, f"more than {MAX_ALTERNATIVES} rows", remedy)
    remedy = "Give a row for each alternative that was offered, chosen or not."
    refuse_sets(response, sets, sizes < 2, "only one row", remedy)
    return sets


def refuse_sets(response: ResponseSide, sets: Array, is_bad: Array, fault: str, remedy: str) -> None:
    """Name the sets that have a `fault`, such as "no choice"."""
    if is_bad.any():
        column = response.terms["set"]["x"]
        labels = list_some(column.values.iloc[sets[is_bad, 0]].tolist())
        raise DataError(
            f"{is_bad.sum()} of the {len(sets)} sets of '{column.text}' have {fault} ({labels}). {remedy}"
        )


def varies_within(sets: Array, values: Array) -> Array:
    """Whether each set's rows differ in `values`."""
    return np.any((values[sets] != values[sets[:, :1]]) & (sets != ABSENT), axis=1)
