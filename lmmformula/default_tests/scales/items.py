"""Pick a scale's items from a table, check their values, and turn the reverse-keyed ones."""

from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any

import numpy as np
import pandas as pd

from ... import apa
from ...errors import DataError, Error, did_you_mean, list_some, name_rows, warn
from ...formula.participants import names_people
from ...io.label_codes import read_codes
from ..array_inputs import as_numbers
from ..table_inputs import as_measurements, column

type Names = str | Sequence[str]

_LONGEST_RATING_SCALE = 10  # from its lowest to its highest answer
_MISSING_CODES = (7, 8, 9, 77, 88, 97, 98, 99, 777, 888, 997, 998, 999, 9998, 9999, 99999)  # with either sign
_ALL_BUT_EXACT = 0.003  # the smallest eigenvalue of the items' correlations


@dataclass(frozen=True)
class Items:
    values: pd.DataFrame  # a row for each row of the table, all keyed in one direction
    reversed: tuple[str, ...]
    notes: tuple[str, ...]
    cautions: tuple[str, ...]

    @property
    def scores(self) -> pd.Series:
        """Each person's mean, if they answered at least half of the items."""
        return self.values.mean(axis=1).where(2 * self.values.count(axis=1) >= self.values.shape[1])


def read_items(table: pd.DataFrame, items: Names | None, reverse: Names, limits: Any, whole: Any) -> Items:
    """`table` has some of the rows of `whole`, whose file may hold the codes of labelled answers."""
    items = items if items is None or isinstance(items, str) else list(items)
    notes = []
    if items is None:
        names = [x for x in map(str, table.select_dtypes(["number", "bool"])) if not names_people(x)]
        if left_out := [x for x in map(str, table) if x not in names]:
            notes.append(f"These columns were not taken as items: {list_some(left_out)}.")
    else:
        names = find_columns(list(map(str, table)), items)
    if len(names) < 2:
        raise DataError(
            f"a scale needs at least 2 numeric items, but there are {len(names)}. Name them in items=."
        )
    turned = find_columns(names, reverse, "among the items")
    if labelled := [name for name in table.select_dtypes("category") if name in names]:
        table, notes = _with_codes(table, labelled, whole)
    values = pd.DataFrame({name: _read_answers(table, name) for name in names}, table.index)
    typed = [items] if isinstance(items, str) else list(map(str, items or ()))
    if set(names) - {*typed, *(part.strip() for entry in typed for part in entry.split(","))}:
        _refuse_other_columns(values)
    low, high = _find_limits(values) if limits is None else _check_limits(values, limits)
    values[turned] = low + high - values[turned]
    if turned:
        notes.append(f"We reverse-scored {apa.join_words(turned)}, on a scale from {low:g} to {high:g}.")
    cautions = _check_keying(values)
    for caution in cautions:
        warn(caution)
    return Items(values, tuple(turned), tuple(notes), cautions)


def _check_keying(values: pd.DataFrame) -> tuple[str, ...]:
    """Name the items that clearly fall as the majority rise, as the first principal component sorts them."""
    standardised = ((values - values.mean()) / values.std()).fillna(0).to_numpy()
    axis = np.linalg.eigh(standardised.T @ standardised)[1][:, -1]
    is_minor = axis * np.sign(np.sign(axis).sum() + axis[0] / 2) < 0
    majority = standardised[:, ~is_minor].sum(axis=1)
    # A correlation of two standard errors below zero.
    is_against = is_minor & (majority @ standardised < -2 * np.linalg.norm(majority))
    if not (against := list(map(str, values.columns[is_against]))):
        return ()
    return (
        f"{apa.join_words(against)} {'run' if against[1:] else 'runs'} against the other items, which lowers "
        "the reliability and distorts the scores. Check the keying, and what is named in reverse=.",
    )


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


def _with_codes(table: pd.DataFrame, labelled: list[str], whole: Any) -> tuple[pd.DataFrame, list[str]]:
    """Score labelled answers by their codes, and list those, so that a "don't know" among them is seen."""
    codes = read_codes(whole)
    if codes is None or not all(map(pd.api.types.is_numeric_dtype, codes.dtypes[labelled])):
        return table, []
    coded = table.assign(**{name: codes[name] for name in labelled})
    pairs = pd.concat(
        pd.DataFrame({"code": coded[name], "label": table[name].astype(object)}) for name in labelled
    )
    listed = (
        f"{code:g} = {label}"
        for code, label in pairs.dropna().drop_duplicates().sort_values("code").to_numpy()
    )
    return coded, [f"Answers were scored by their codes ({list_some(listed, 12)})."]


def _read_answers(table: pd.DataFrame, name: str) -> np.ndarray:
    values = column(table, name)
    advice = (
        "Items need numeric answers. If those are value labels, give the file's path, or read it with "
        "labels=False."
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


def _find_limits(values: pd.DataFrame) -> tuple[float, float]:
    """Take the extremes, unless they look like missing codes that stand apart from all the answers."""
    if empty := [str(name) for name in values if not values[name].count()]:
        raise DataError(f"the item '{empty[0]}' has no answers.")
    distinct = np.unique(values.to_numpy()[values.notna()])
    answers = distinct[~np.isin(np.abs(distinct), _MISSING_CODES)]
    if len(answers):
        low, high = answers[[0, -1]]
        # Codes that continue the scale, as 7, 8 and 9 may, are answers.
        for value in distinct[np.argsort(np.abs(distinct - (low + high) / 2))]:
            if max(low - value, value - high) <= max(2, (high - low) / 2):
                low, high = min(low, value), max(high, value)
        advice = " If it is an answer, give the possible range in limits=."
        _refuse_outside(values, low, high, f"the other answers, {low:g} to {high:g}", advice)
    return distinct[0], distinct[-1]


def _refuse_other_columns(values: pd.DataFrame) -> None:
    """Where the items were not listed one by one, a column such as age or a total must not pass for one."""
    ends = values.quantile([0.1, 0.9])
    low, high = ends.median(axis=1)
    reach = max(2 * (high - low), 4) if high - low <= _LONGEST_RATING_SCALE else 10 * (high - low)
    for name, (first, last) in ends.items():
        if first < low - reach or last > high + reach:
            raise DataError(
                f"'{name}' runs from about {first:.3g} to {last:.3g}, unlike the other columns ({low:.3g} to "
                f"{high:.3g}). To say whether it is an item, name the items one by one."
            )
    complete = values.dropna()
    if len(complete) > 3 * values.shape[1] + 10 and complete.std().all():
        sizes, axes = np.linalg.eigh(complete.corr())
        if sizes[0] < _ALL_BUT_EXACT:
            raise DataError(
                f"'{values.columns[np.abs(axes[:, 0]).argmax()]}' follows almost exactly from other columns, "
                "as a total or a copy does. To leave it out, name the items one by one."
            )


def _refuse_outside(values: pd.DataFrame, low: float, high: float, what: str, advice: str) -> None:
    for name, answers in values.items():
        if (is_outside := (answers < low) | (answers > high)).any():
            first = answers[is_outside].iloc[0]
            raise DataError(
                f"'{name}' holds {list_some(map('{:g}'.format, answers[is_outside].unique()), 3)} in "
                f"{name_rows(values.index, is_outside.to_numpy())}, outside {what}. If that marks a missing "
                f"answer, use lmm.read(path, missing=[{first:g}]).{advice}"
            )
