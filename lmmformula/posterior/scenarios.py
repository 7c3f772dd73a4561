"""Rows of new data that stand for conditions, for the population or for each person."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from ..engine.layout import Floats
from ..errors import Error, did_you_mean, list_some
from ..families.family import Array
from ..families.values import Values
from ..model.cells import distinct
from ..model.groups import Grouping
from ..model.structure import Structure
from .conditions import Variable, read_variable, variables_of
from .evaluation import CHUNK, Evaluation
from .parameters import Parameters

type At = Mapping[str, Any] | None
type Measure = Callable[[Values], Floats]  # shaped (draw, row, ...)

MOST_AVERAGED = 64  # combinations of the factors that are not shown


@dataclass(frozen=True)
class Scenarios:
    """Fitted rows with some of their columns replaced."""

    rows: Array
    columns: Mapping[str, Array]
    grouping: Grouping | None  # whose effects are used
    note: str  # where the variables that do not tell the scenarios apart are held
    run: int = 1  # the number of neighbouring rows over which each scenario is averaged

    def evaluation(self, parameters: Parameters) -> Evaluation:
        structure = parameters.structure
        table = structure.design.table.iloc[self.rows].reset_index(drop=True)
        table = table.set_axis(structure.design.encoder.frame.columns.names, axis=1)
        for name, column in self.columns.items():
            table[name] = column
        evaluation = Evaluation(parameters, table, groups=self.grouping.name if self.grouping else False)
        fitted = structure.observations.columns
        typical = {name: np.median(fitted[name]) for name in ("lb", "ub") if name in fitted} | {"trials": 1.0}
        evaluation.columns = {
            name: np.full(len(table), typical[name]) if name in typical else column[self.rows]
            for name, column in fitted.items()
        }
        return evaluation


def read_at(structure: Structure, at: At) -> dict[str, Array]:
    """The values at which the user holds or shows predictors, as numbers or positions among the levels."""
    if at is not None and not isinstance(at, Mapping):
        raise Error(f'at maps a predictor to its values, as in at={{"age": 30}}, not {at!r}.')
    known, found = {variable.name: variable for variable in _all_predictors(structure)}, {}
    for name, given in (at or {}).items():
        if name not in known:
            hint = did_you_mean(str(name), known) or f" It has: {list_some(known, 12) or 'none'}."
            raise Error(f"this fit has no predictor {name!r}.{hint}")
        values = list(given) if pd.api.types.is_list_like(given) else [given]
        if not values:
            raise Error(f"at gives '{name}' no value.")
        found[name] = np.array([_position(known[name], value) for value in values], dtype=float)
    return found


def _position(variable: Variable, value: Any) -> float:
    if variable.levels is None:
        if not isinstance(value, int | float | np.number) or not np.isfinite(value):
            raise Error(f"'{variable.name}' is a number, so it cannot be held at {value!r}.")
        return float(value)
    for position, level in enumerate(variable.levels):
        if level == value or str(level) == str(value):
            return position
    raise Error(f"'{variable.name}' has no level {value!r}. Its levels are {list_some(variable.levels, 12)}.")


def _all_predictors(structure: Structure) -> list[Variable]:
    """Those of the population terms, and any that stand only before a bar."""
    found, encoder = {x.name: x for x in variables_of(structure)}, structure.design.encoder
    for node in encoder.layout.variables():
        for name in encoder.frame.columns.names_read(node):
            if name.name not in found:
                found[name.name] = read_variable(structure, name.name)
    return list(found.values())


def first_rows(grouping: Grouping) -> Array:
    return np.unique(grouping.codes, return_index=True)[1]


def is_between(variable: Variable, grouping: Grouping | None) -> bool:
    """Whether each level of the group has a single value of the variable, which is then a part of it."""
    if grouping is None:
        return False
    return np.array_equal(
        variable.values, variable.values[first_rows(grouping)][grouping.codes], equal_nan=True
    )


def _typical(variable: Variable) -> Array:
    return np.array([np.nanmean(variable.values) if variable.levels is None else 0])


def _held_note(held: Mapping[Variable, Array]) -> str:
    places = [f"{x.name} = {x.label(values[0])}" for x, values in held.items()]
    return f" At {list_some(places, 6)}." if places else ""


def crossed(
    structure: Structure,
    shown: Mapping[Variable, Array],
    relevant: Sequence[Variable],
    at: Mapping[str, Array],
    people: tuple[Grouping, Array] | None = None,
) -> Scenarios:
    """Every combination of a person and the `shown` values, averaged over the other factors' levels.

    Other numbers are at their means, and people keep their own values of what does not vary within them.
    """
    names, wanted = {x.name for x in shown}, {x.name for x in relevant}
    grouping, levels = people or (None, np.zeros(1, np.intp))
    averaged: dict[Variable, Array] = {}
    held: dict[Variable, Array] = {}
    for x in sorted(_all_predictors(structure), key=lambda x: x.name not in wanted):
        if x.name in names or (is_between(x, grouping) and x.name not in at):
            continue
        values = at.get(x.name, _typical(x) if x.levels is None else x.distinct)
        room = MOST_AVERAGED // math.prod(map(len, averaged.values()))
        is_needed = x.name in wanted or grouping is not None
        if is_needed and len(values) > 1 and (len(values) <= room or x.name in at):
            averaged[x] = values
        else:
            held[x] = values[:1]
    axes = {**shown, **averaged, **held}
    places = np.unravel_index(
        np.arange(len(levels) * math.prod(map(len, axes.values()))),
        [len(levels), *(len(values) for values in axes.values() if len(values) > 1)],
    )
    varying = iter(places[1:])
    chosen = {x: v[next(varying)] if len(v) > 1 else np.repeat(v, len(places[0])) for x, v in axes.items()}
    columns = {
        x.name: x.as_column(v) for x, v in chosen.items() if x.name in at or not is_between(x, grouping)
    }
    note = f" Averaged over {list_some([x.name for x in averaged], 6)}." if averaged else ""
    note += _held_note({x: values for x, values in held.items() if x.name in wanted})
    rows = first_rows(grouping)[levels] if grouping else levels
    return Scenarios(rows[places[0]], columns, grouping, note, math.prod(map(len, averaged.values())))


def observed(
    structure: Structure, at: Mapping[str, Array], grouping: Grouping | None = None, most: float = math.inf
) -> tuple[Scenarios, pd.DataFrame]:
    """The combinations of factors, and of numbers with few values, that the data have; and their labels.

    Other numbers are at their means, or at a person's own value if that never varies. A factor that would
    make more than `most` combinations stays at its first level.
    """
    count = structure.matrices.rows
    variables = _all_predictors(structure) if grouping else variables_of(structure)
    keys, shown, held = [grouping.codes] if grouping else [], [], {}
    for x in (x for x in variables if x.name not in at):
        if x.is_discrete and len(distinct([*keys, x.values], count)[1]) <= most:
            keys.append(x.values)
            shown.append(x)
        elif not is_between(x, grouping):
            held[x] = _typical(x)
    rows = distinct(keys, count)[1]
    rows = rows[np.lexsort([key[rows] for key in reversed(keys)])] if keys else rows
    given = {x: at[x.name] for x in variables if x.name in at}
    places = np.indices([len(rows), *map(len, given.values())]).reshape(1 + len(given), -1)
    rows = rows[places[0]]
    columns = {x.name: x.as_column(v[k]) for (x, v), k in zip(given.items(), places[1:], strict=True)}
    labels = {grouping.name: np.array(grouping.levels)[grouping.codes[rows]]} if grouping else {}
    labels |= {x.name: x.as_column(x.values[rows]) for x in shown if x.name not in labels} | columns
    columns |= {x.name: x.as_column(np.repeat(values, len(rows))) for x, values in held.items()}
    whole = {name: int for name, x in labels.items() if x.dtype.kind == "f" and (x == x.round()).all()}
    table = pd.DataFrame(labels, index=range(len(rows))).astype(whole)
    return Scenarios(rows, columns, grouping, _held_note(held)), table


def measured(scenarios: Scenarios, parameters: Parameters, measure: Measure, width: int = 1) -> Floats:
    """A function of the family's parameters, which gives `width` numbers for each draw and scenario."""
    evaluation, run = scenarios.evaluation(parameters), scenarios.run
    rows = np.arange(len(scenarios.rows)).reshape(-1, run)
    count = min(len(rows), math.ceil(len(rows) * max(run, width) * parameters.count / CHUNK))
    pieces = (evaluation.values(piece.ravel()) for piece in np.array_split(rows, count))
    return np.concatenate([measure(_averaged(v, run) if run > 1 else v) for v in pieces], axis=1)


def _averaged(v: Values, run: int) -> Values:
    """Average each run of rows on the scale of the links, as marginal means do."""

    @cache
    def predictor(name: str) -> Floats:
        values = v.linear(name)
        return values.reshape(len(values), -1, run).mean(axis=2)

    return Values(replace(v.wiring, nonlinear={}), v.xp, predictor, lambda name: v.column(name)[::run])
