"""Pick a scale's items from a table, check their values, and turn the reverse-keyed ones."""

from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any

import numpy as np
import pandas as pd

from ... import apa
from ...errors import DataError, Error, did_you_mean, list_some, name_rows
from ...formula.participants import names_people
from ..array_inputs import as_numbers
from ..table_inputs import as_measurements, column

type Names = str | Sequence[str]

_LONGEST_RATING_SCALE = 10  # from its lowest to its highest answer


@dataclass(frozen=True)
class Items:
    values: pd.DataFrame  # a row for each row of the table, all keyed in one direction
    reversed: tuple[str, ...]
    limits: tuple[float, float]
    notes: tuple[str, ...]

    @property
    def scores(self) -> pd.Series:
        """Each person's mean, if they answered at least half of the items."""
        return self.values.mean(axis=1).where(2 * self.values.count(axis=1) >= self.values.shape[1])


def read_items(table: pd.DataFrame, items: Names | None, reverse: Names, limits: Any) -> Items:
    notes = []
    if items is None:
        names = [x for x in map(str, table.select_dtypes(["number", "bool"])) if not names_people(x)]
        if left_out := [x for x in map(str, table) if x not in names]:
            notes.append(f"These columns were not taken as items: {list_some(left_out)}.")
    else:
        names = find_columns(list(map(str, table)), items)
    if len(names) < 2:
        raise DataError(f"a scale needs at least 2 numeric items, but there are {len(names)}.")
    turned = find_columns(names, reverse, "among the items")
    values = pd.DataFrame({name: _read_answers(table, name) for name in names}, table.index)
    low, high = _check_limits(values, limits) if limits is not None else _find_limits(values, items is None)
    values[turned] = low + high - values[turned]
    if turned:
        notes.append(f"We reverse-scored {apa.join_words(turned)}, on a scale from {low:g} to {high:g}.")
    return Items(values, tuple(turned), (low, high), tuple(notes))


def find_columns(known: list[str], wanted: Names, where: str = "in the data") -> list[str]:
    """Each entry is a name, a pattern such as "anx*", or a run of neighbours such as "q1:q10"."""
    found: list[str] = []
    for entry in [wanted] if isinstance(wanted, str) else map(str, wanted):
        if entry in known:
            found.append(entry)
        elif "," in entry:
            found += find_columns(known, [part.strip() for part in entry.split(",")], where)
        elif len(ends := [part.strip() for part in entry.split(":")]) == 2:
            first, last = sorted(known.index(find_columns(known, end, where)[0]) for end in ends)
            found += known[first : last + 1]
        elif matches := [name for name in known if fnmatchcase(name, entry)]:
            found += matches
        else:
            raise DataError(f"there is no column '{entry}' {where}.{did_you_mean(entry, known)}")
    return list(dict.fromkeys(found))


def _read_answers(table: pd.DataFrame, name: str) -> np.ndarray:
    values = column(table, name)
    advice = (
        "Items need numeric answers: for an SPSS or Stata file, read it with lmm.read(path, labels=False)."
    )
    return as_measurements(values, advice).to_numpy()


def _check_limits(values: pd.DataFrame, limits: Any) -> tuple[float, float]:
    ends = as_numbers(limits, "limits")
    if ends.shape != (2,) or not -np.inf < ends[0] < ends[1] < np.inf:
        raise Error(
            f"limits must be the lowest and the highest possible answer, such as (1, 5), not {limits!r}."
        )
    _refuse_outside(values, ends[0], ends[1], f"the limits, {ends[0]:g} to {ends[1]:g}", "")
    return ends[0], ends[1]


def _find_limits(values: pd.DataFrame, may_hold_others: bool) -> tuple[float, float]:
    """Take the extremes, unless some lie so far out that they must be missing codes, or no answers at all."""
    if empty := [str(name) for name in values if not values[name].count()]:
        raise DataError(f"the item '{empty[0]}' has no answers.")
    # Quantiles, since one missing code may be in every column.
    low, high = np.median(values.quantile([0.1, 0.9], interpolation="nearest"), axis=1)
    is_rating = high - low <= _LONGEST_RATING_SCALE and (values % 1).fillna(0).to_numpy().max() == 0
    if is_rating or may_hold_others:
        reach = max(2 * (high - low), 4) if is_rating else 10 * (high - low)
        advice = (
            " If the column is no item, name the items in items=." * may_hold_others
            + " If all is well, give the possible range in limits=."
        )
        _refuse_outside(
            values,
            low - reach,
            high + reach,
            f"the other answers, most of which are {low:g} to {high:g}",
            advice,
        )
    return float(values.min().min()), float(values.max().max())


def _refuse_outside(values: pd.DataFrame, low: float, high: float, what: str, advice: str) -> None:
    for name, answers in values.items():
        if (is_outside := (answers < low) | (answers > high)).any():
            first = answers[is_outside].iloc[0]
            raise DataError(
                f"'{name}' holds {list_some(map('{:g}'.format, answers[is_outside].unique()), 3)} in "
                f"{name_rows(values.index, is_outside.to_numpy())}, outside {what}. If that marks a missing "
                f"answer, use lmm.read(path, missing=[{first:g}]).{advice}"
            )
