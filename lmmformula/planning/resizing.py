"""Grow or shrink a design to other numbers of people, items and trials, keeping it balanced."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..designs import Design
from ..errors import Error, did_you_mean, list_some
from ..formula import Expression

type Codes = NDArray[np.intp]

ROWS = "rows"  # what `n` counts in a model without group terms


@dataclass(frozen=True)
class StudyLayout:
    """A design's rows, and the parts that their columns play."""

    table: pd.DataFrame
    groups: tuple[Any, ...]
    sets: tuple[Any, ...]
    predictors: tuple[Any, ...]

    @classmethod
    def of(cls, design: Design, table: pd.DataFrame) -> Self:
        frame, layout, terms = design.encoder.frame, design.encoder.layout, design.formulas.response_terms

        def columns(nodes: Sequence[Expression]) -> tuple[Any, ...]:
            return tuple(frame.table.columns[k] for k in frame.columns.read_by(nodes))

        shown = [terms[name]["x"] for name in ("stim", "target") if name in terms]
        sets = columns([terms["set"]["x"]] if "set" in terms else [])
        predictors = columns([*layout.variables(), *layout.numeric(), *shown])
        return cls(table, columns(list(layout.grouping())), sets, predictors)

    def counted(self, name: str | None) -> Any:
        """The grouping column that a number of levels is for."""
        if name in self.groups or (name in (None, ROWS) and not self.groups):
            return name or ROWS
        candidates = [group for group in self.groups if group not in self.predictors] or list(self.groups)
        if name is None and len(candidates) == 1:
            return candidates[0]
        known = [str(group) for group in self.groups]
        if name is None:
            raise Error(
                f'say what n counts, as in n={{"{known[0]}": [20, 40]}}. There are {list_some(known)}.'
            )
        hint = did_you_mean(str(name), known) or f" It has {list_some(known) or 'none: give n as numbers'}."
        raise Error(f"the model has no grouping column '{name}'.{hint}")

    def resized(self, counts: Mapping[Any, int], trials: int | None) -> tuple[pd.DataFrame, Codes]:
        """The new rows, and for each the order in which its level of the first group joins the study.

        Every first few of those levels are as balanced as they can be, which a sequential design needs.
        """
        table, first = self.table, next(iter(counts))
        for group, count in reversed(list(counts.items())):
            table, order = self._with_levels(table, group, count)
        if trials is None:
            return table, order
        units = self._units(table)
        if first == ROWS and not self.groups:
            raise Error("trials= counts each person's rows, but the model has no group term. Use n alone.")
        people = np.split(np.arange(len(table)), np.flatnonzero(np.diff(order)) + 1)
        factors = [_codes(table, [x]) for x in self.predictors]
        picks = [_cycle(units[rows], [x[rows] for x in factors], trials) for rows in people]
        rows = np.concatenate([own[pick[0]] for own, pick in zip(people, picks, strict=True)])
        rounds = np.concatenate([pick[1] for pick in picks])
        own = [x for x in self.sets if x not in (*self.groups, *self.predictors)]
        if self.sets and rounds.any() and not own:
            raise Error("to repeat sets, set() needs a column that only numbers them, as in set(task).")
        return _copied(table, rows, rounds, own), order[rows]

    def _units(self, table: pd.DataFrame) -> Codes:
        """A trial is a row, or a set of alternatives."""
        return _codes(table, self.sets) if self.sets else np.arange(len(table))

    def _with_levels(self, table: pd.DataFrame, group: Any, count: int) -> tuple[pd.DataFrame, Codes]:
        levels = _codes(table, [group]) if self.groups else self._units(table)
        others = [_codes(table, [x]) for x in (*self.predictors, *self.groups) if x != group]
        rows, rounds, order = _cycle(levels, [x for x in others if _determines(levels, x)], count)
        # A copy of a person is a new person, and whatever belongs to one person only is new with them.
        names = [x for x in (*self.groups, *self.sets) if x == group or x not in self.predictors]
        nested = [x for x in dict.fromkeys(names) if _determines(_codes(table, [x]), levels)]
        if self.sets and not self.groups and rounds.any():
            nested = [x for x in self.sets if x not in self.predictors]
        return _copied(table, rows, rounds, nested), order


def _codes(table: pd.DataFrame, columns: Sequence[Any]) -> Codes:
    return table.groupby(list(columns), sort=False, dropna=False).ngroup().to_numpy()


def _determines(first: Codes, second: Codes) -> bool:
    return len(np.unique(first * (second.max() + 1) + second)) == len(np.unique(first))


def _balanced_order(factors: Sequence[Codes], count: int) -> Codes:
    """An order that takes the coarsest factor's levels in proportion, and within each the next factor's."""
    # Tables are often sorted by a covariate, whose range the first few units must not narrow.
    order = np.random.default_rng(0).permutation(count)
    coarsest_first = sorted(factors, key=lambda codes: len(np.unique(codes)))
    for depth in range(len(factors), 0, -1):
        cells = pd.Series(order).groupby([codes[order] for codes in coarsest_first[:depth]])
        progress = (cells.cumcount() + 0.5) / cells.transform("size")
        order = order[np.argsort(progress.to_numpy(), kind="stable")]
    return order


def _cycle(units: Codes, factors: Sequence[Codes], count: int) -> tuple[Codes, Codes, Codes]:
    """Take `count` units in a balanced order, and start again when all are used.

    Gives their rows, and for each row its unit's round and place.
    """
    _, firsts, units = np.unique(units, return_index=True, return_inverse=True)
    members = np.split(np.argsort(units, kind="stable"), np.cumsum(np.bincount(units))[:-1])
    taken = np.resize(_balanced_order([codes[firsts] for codes in factors], len(firsts)), count)
    places = np.repeat(np.arange(count), [len(members[unit]) for unit in taken])
    return np.concatenate([members[unit] for unit in taken]), places // len(firsts), places


def _copied(table: pd.DataFrame, rows: Codes, rounds: Codes, renamed: Sequence[Any]) -> pd.DataFrame:
    result = table.iloc[rows].reset_index(drop=True)
    for column in renamed:
        codes = _codes(table, [column])
        result[column] = 1 + codes[rows] + rounds * (codes.max() + 1)
    return result
