"""Rows of new data that stand for conditions, for the population or for each person."""

import math
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from typing import Any

import numpy as np
import pandas as pd

from ..arrays import Floats
from ..backends.numpy.evaluation import CHUNK, Evaluation
from ..backends.numpy.parameters import Parameters
from ..designs.values import Mask
from ..errors import Error, did_you_mean, list_some
from ..families.base.family import Array
from ..families.base.links import NUMERIC
from ..families.base.values import Values
from ..formula import Call, names_in
from ..model.cells import distinct
from ..model.groups import Grouping
from ..model.response_scale import constant_on_link
from ..model.structure import Structure
from ..term_registry import special_term
from .conditions import Variable, all_predictors, variables_of
from .empty_cells import fill_empty_cells

type At = Mapping[str, Any] | None
type Axes = Mapping[Variable, Array]  # numbers, or positions among the levels
type Measure = Callable[[Values], Floats]  # shaped (draw, cell, ...)

MAX_ROWS = 100_000


@dataclass(frozen=True)
class Grid:
    """Fitted rows with some columns replaced. Each cell owns a run of rows, which it weighs by `weights`."""

    rows: Array
    columns: Mapping[str, Array]
    grouping: Grouping | None  # whose effects are used
    cells: pd.Index
    held: Axes
    averaged: Axes = field(default_factory=dict)
    weights: Floats = field(default_factory=lambda: np.ones(1))
    occurs: Mask | bool = True  # whether each row lies in a cell that the fitted terms know

    @property
    def is_present(self) -> Mask:
        """Which cells have any row that occurs. The numbers of the others stand for nothing."""
        return np.broadcast_to(self.occurs, len(self.rows)).reshape(len(self.cells), -1).any(axis=1)

    @cached_property
    def _shares(self) -> Floats:
        """Each row's weight in its cell, shaped (cell, run)."""
        weights = np.reshape(np.tile(self.weights, len(self.cells)) * self.occurs, (len(self.cells), -1))
        weights[~weights.any(axis=1)] = 1
        return weights / weights.sum(axis=1, keepdims=True)

    @property
    def note(self) -> str:
        """What became of the variables that do not tell the cells apart."""
        note = f" Averaged over {list_some([x.name for x in self.averaged], 6)}." if self.averaged else ""
        places = [f"{x.name} = {x.label(values[0])}" for x, values in self.held.items()]
        return note + (f" At {list_some(places, 6)}." if places else "")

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

    def average(self, rows: Floats) -> Floats:
        """Turn an array whose first axis is the rows into one whose first axis is the cells."""
        return np.einsum("ck,ck...->c...", self._shares, rows.reshape(len(self.cells), -1, *rows.shape[1:]))

    def values(self, evaluation: Evaluation, cells: Array, column: Callable[[str], Array]) -> Values:
        """The parameters in some neighbouring cells, each averaged on the scale of its link."""
        structure, run = evaluation.structure, len(self.weights)
        own = np.arange(cells[0] * run, (cells[-1] + 1) * run)

        @cache
        def predictor(name: str) -> Floats:
            total = np.zeros((len(cells), evaluation.parameters.count))
            has_formula = name in evaluation.matrices.predictors or name in structure.wiring.nonlinear
            if name in structure.wiring.links and not has_formula:
                constant = constant_on_link(structure, evaluation.parameters.scalars, name)
                return np.broadcast_to(constant, total.shape).T
            if not has_formula:
                _refuse_unlike_scales(structure, {x.name for x in self.averaged})
            for rows, v in evaluation.chunks(own, whole_sets=False):
                places, starts = np.unique(rows // run - cells[0], return_index=True)
                linear = np.broadcast_to(v.linear(name), (total.shape[1], len(rows)))
                total[places] += np.add.reduceat(linear.T * self._shares.ravel()[rows, None], starts)
            return total.T

        return Values(replace(structure.wiring, nonlinear={}), NUMERIC, predictor, column)

    def measured(self, parameters: Parameters, measure: Measure, width: int = 1) -> Floats:
        """A function of the family's parameters, which gives `width` numbers for each draw and cell."""
        evaluation, run, count = self.evaluation(parameters), len(self.weights), len(self.cells)

        def piece(cells: Array) -> Floats:
            first = evaluation.values(cells * run)
            return measure(self.values(evaluation, cells, first.column) if run > 1 else first)

        pieces = min(count, math.ceil(count * max(run, width) * parameters.count / CHUNK))
        return np.concatenate([piece(cells) for cells in np.array_split(np.arange(count), pieces)], axis=1)


def moving_thresholds(structure: Structure, among: Collection[str | None]) -> Iterator[tuple[str, str, Call]]:
    """Each of these predictors that does, with the parameter and the term."""
    for parameter, call in structure.matrices.calls:
        if (term := special_term(call.function)).moves_thresholds:
            read = (name for node in term.reads(call) for name in names_in(node))
            yield from ((name, parameter, call) for name in read if name in among)


def _refuse_unlike_scales(structure: Structure, averaged: Collection[str]) -> None:
    for name, parameter, _ in moving_thresholds(structure, averaged):
        if len(set(structure.outcomes[parameter].threshold_groups.values())) > 1:
            raise Error(
                f"the levels of '{name}' have different numbers of categories, so they cannot be averaged. "
                "Name it too, or hold it with at=."
            )


def read_at(structure: Structure, at: At) -> dict[str, Array]:
    """The values at which the user holds or shows predictors, as numbers or positions among the levels."""
    if at is not None and not isinstance(at, Mapping):
        raise Error(f'at maps a predictor to its values, as in at={{"age": 30}}, not {at!r}.')
    known, found = {variable.name: variable for variable in all_predictors(structure)}, {}
    for name, given in (at or {}).items():
        if name not in known:
            hint = did_you_mean(str(name), known) or f" It has: {list_some(known, 12) or 'none'}."
            raise Error(f"this fit has no predictor {name!r}.{hint}")
        values = np.ravel(
            np.array(list(given) if pd.api.types.is_list_like(given) else given, object)
        ).tolist()
        if not values:
            raise Error(f"at gives '{name}' no value.")
        found[name] = pd.unique(np.array([_position(known[name], value) for value in values], dtype=float))
    return found


def _position(variable: Variable, value: Any) -> float:
    if variable.levels is None:
        if not isinstance(value, int | float | np.number) or not np.isfinite(value):
            raise Error(f"'{variable.name}' is a number, so at needs finite numbers for it, not {value!r}.")
        return float(value)
    for position, level in enumerate(variable.levels):
        if level == value or str(level) == str(value):
            return position
    hint = did_you_mean(str(value), map(str, variable.levels))
    raise Error(
        f"'{variable.name}' has no level {value!r}.{hint} Its levels are {list_some(variable.levels, 12)}."
    )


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


def crossed(
    structure: Structure,
    shown: Axes,
    relevant: Sequence[Variable],
    at: Mapping[str, Array],
    people: tuple[Grouping, Array] | None = None,
    most_averaged: float = math.inf,
) -> Grid:
    """A cell for each combination of a person and the `shown` values, averaged over the other factors.

    As in emmeans, other numbers are at their means, but one with two values counts as a factor. People keep
    their own values of what does not vary within them. Factors beyond `most_averaged` combinations stay at
    their first level.
    """
    names, wanted = {x.name for x in shown}, {x.name for x in relevant}
    grouping, levels = people or (None, np.zeros(1, np.intp))
    averaged: dict[Variable, Array] = {}
    held: dict[Variable, Array] = {}
    for x in sorted(all_predictors(structure), key=lambda x: x.name not in wanted):
        if x.name in names or (is_between(x, grouping) and x.name not in at):
            continue
        values = at.get(x.name, _typical(x) if x.levels is None and len(x.distinct) > 2 else x.distinct)
        has_room = len(values) * math.prod(map(len, averaged.values())) <= most_averaged or x.name in at
        if (x.name in wanted or grouping is not None) and len(values) > 1 and has_room:
            averaged[x] = values
        else:
            held[x] = values[:1] if x.name in at else _typical(x)
    axes = {**shown, **averaged, **held}
    sizes = [len(levels), *map(len, axes.values())]
    if (count := math.prod(sizes)) > MAX_ROWS and math.isinf(most_averaged):
        raise Error(
            f"the predictors have {count:,} combinations, and the limit is {MAX_ROWS:,}. "
            "Hold some of them at one value with at=."
        )
    person, *places = _combinations(sizes)
    rows = (first_rows(grouping)[levels] if grouping else levels)[person]
    given = {
        x: values[place]
        for (x, values), place in zip(axes.items(), places, strict=True)
        if x.name in at or not is_between(x, grouping)
    }
    given, occurs = fill_empty_cells(structure, rows, given, {x.name for x in (*shown, *averaged, *relevant)})
    labels = {x.name: x.as_given(values) for x, values in shown.items()}
    run = math.prod(map(len, averaged.values()))
    return Grid(
        rows,
        {x.name: x.as_column(values) for x, values in given.items()},
        grouping,
        pd.RangeIndex(count // run) if grouping else _index_of(labels),
        {x: values for x, values in held.items() if x.name in wanted},
        averaged,
        np.full(run, 1 / run),
        occurs,
    )


def _combinations(sizes: Sequence[int]) -> list[Array]:
    """Each axis's position in every combination. `np.indices` would stop at 64 axes."""
    rows = np.arange(math.prod(sizes))
    return [rows // math.prod(sizes[k + 1 :]) % size for k, size in enumerate(sizes)]


def _index_of(values: Mapping[str, Sequence[Any]]) -> pd.Index:
    if not values:
        return pd.Index(["overall"])
    index = pd.MultiIndex.from_product(list(values.values()), names=list(values))
    return index if len(values) > 1 else index.get_level_values(0)


def proportional(grid: Grid, counts: Floats) -> Grid:
    """Weigh the combinations that are averaged over by the `counts` of their fitted rows."""
    if not grid.averaged:
        return grid
    places = np.array([pd.Index(v, dtype=float).get_indexer(x.values) for x, v in grid.averaged.items()])
    if not (is_counted := (places >= 0).all(axis=0)).any():
        raise Error("no row of the data has the values in at, so there are no proportions to weigh by.")
    place = np.ravel_multi_index(tuple(places[:, is_counted]), [len(v) for v in grid.averaged.values()])
    return replace(grid, weights=np.bincount(place, counts[is_counted], len(grid.weights)))


def observed(
    structure: Structure, at: Mapping[str, Array], grouping: Grouping | None = None, most: float = math.inf
) -> tuple[Grid, pd.DataFrame]:
    """The combinations of factors, and of numbers with few values, that the data have; and their labels.

    Other numbers are at their means, or at a person's own value if that never varies. A factor that would
    make more than `most` combinations stays at its first level.
    """
    count = structure.matrices.rows
    variables = all_predictors(structure) if grouping else variables_of(structure)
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
    places = _combinations([len(rows), *map(len, given.values())])
    rows = rows[places[0]]
    columns = {x.name: x.as_column(v[k]) for (x, v), k in zip(given.items(), places[1:], strict=True)}
    labels = {grouping.name: np.array(grouping.levels)[grouping.codes[rows]]} if grouping else {}
    labels |= {x.name: x.as_column(x.values[rows]) for x in shown if x.name not in labels} | columns
    columns |= {x.name: x.as_column(np.repeat(values, len(rows))) for x, values in held.items()}
    whole = {name: int for name, x in labels.items() if x.dtype.kind == "f" and (x == x.round()).all()}
    table = pd.DataFrame(labels, index=range(len(rows))).astype(whole)
    return Grid(rows, columns, grouping, table.index, held), table
