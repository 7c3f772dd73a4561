"""A family's parameters for each draw and row, a bounded number of rows at a time."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ...arrays import Floats
from ...designs.records import GroupTerm, Matrices
from ...errors import DataError, Error, FormulaError, did_you_mean, list_some
from ...families.base.family import Array
from ...families.base.links import NUMERIC
from ...families.base.values import COVARIATE, SET, Values
from ...formula import Expression
from ...model.cells import distinct
from ...model.declaration import linear_input, with_additions
from ...model.groups import Grouping
from ...model.structure import Structure
from ...model.term import Predictors
from ...responses.observations import truncation_points
from ...terms.coefficients import coefficients_of
from .backend import NumpyBackend
from .parameters import Parameters

type Groups = bool | str | Sequence[str]

CHUNK = 2**18  # numbers in each (draw, row) array: small enough to stay in the processor's cache
_MOST_NEW_EFFECTS = 2**24


class Evaluation:
    """Parameters applied to the fitted rows, or to `newdata`.

    `groups` is True for all group effects, False for none, or the names of the grouping factors to use.
    Each new level gets its own draw from the population, taken from `rng`.
    """

    def __init__(
        self,
        parameters: Parameters,
        newdata: pd.DataFrame | None = None,
        *,
        groups: Groups = True,
        rng: np.random.Generator | None = None,
    ) -> None:
        self.parameters, self.structure, self.newdata = parameters, parameters.structure, newdata
        groupings = chosen_groupings(self.structure, groups)
        self.matrices = _matrices(self.structure, newdata, groupings)
        self.index = (self.structure.design.table if newdata is None else newdata).index
        self.levels = {
            g.name: LevelEffects(parameters, g, self.matrices.group_terms[g.effects[0].term], rng)
            for g in groupings
        }
        grouped = {grouping.name for grouping in self.structure.groupings}
        effects = {
            name: x.transpose(2, 1, 0) for name, x in parameters.effects.items() if name not in grouped
        }
        self._predictors = Predictors(
            NumpyBackend(parameters.count), self.matrices, parameters.scalars, effects | self.levels
        )

    @cached_property
    def columns(self) -> Mapping[str, Array]:
        return outcome_columns(self.structure, self.newdata)

    @cached_property
    def group_terms(self) -> tuple[GroupTerm, ...]:
        """Of all the grouping factors, whether or not their effects are used."""
        return _matrices(self.structure, self.newdata, list(self.structure.groupings)).group_terms

    def cells(self, *, columns: Sequence[str] = ()) -> tuple[Array, Array]:
        """Number the rows that agree in every parameter and in some `columns`, as `distinct` does."""
        matrices = self.matrices
        if self.structure.outcome.sets is not None:  # a row depends on the others of its set
            return np.arange(matrices.rows), np.arange(matrices.rows)
        keys: list[Array] = [*matrices.covariates.values()]
        for predictor in matrices.predictors.values():
            keys += [predictor.matrix.index, *([] if predictor.offset is None else [predictor.offset])]
        for term in matrices.group_terms:
            keys += term.keys if term.group in self.levels else []
        if self.structure.design.formulas.further_responses and self.newdata is None:
            keys.append(np.arange(matrices.rows))  # each missing value has its own draws
        keys += [x for name in columns for x in self.columns[name].reshape(matrices.rows, -1).T]
        return distinct(keys, matrices.rows)

    def chunks(
        self, rows: Array | None = None, size: int = CHUNK, *, whole_sets: bool = True
    ) -> Iterator[tuple[Array, Values]]:
        """Visit all rows, or those at the positions `rows`. Gives each chunk's positions and values.

        With `whole_sets`, the rows of a set of alternatives are brought together, and stay in one chunk.
        """
        rows = np.arange(self.matrices.rows) if rows is None else rows
        starts = np.arange(0, len(rows), max(1, size // self.parameters.count))
        if whole_sets and SET in self.structure.outcome.columns:
            rows = rows[np.argsort(self.columns[SET][rows], kind="stable")]
            sets = self.columns[SET][rows]
            starts = np.unique(np.searchsorted(sets, sets[starts]))
        for chunk in np.split(rows, starts[1:]):
            yield chunk, self.values(chunk)

    def values(self, rows: Array | None = None) -> Values:
        """Parameters shaped (draw, row) and columns shaped (row,), computed when they are first read."""
        at = np.arange(self.matrices.rows) if rows is None else rows

        def predictor(name: str) -> Floats:
            return np.atleast_2d(linear_input(self.structure, self._predictors, name, at)).T

        def column(name: str) -> Array:
            if name.startswith(COVARIATE):
                return self.matrices.covariates[name.removeprefix(COVARIATE)][at]
            return self.columns[name][at]

        return _Broadcast(
            with_additions(self.structure, NUMERIC, predictor, column), self.parameters.count, len(at)
        )

    def coefficients(self, parameter: str) -> Floats:
        """The draws for the columns of a population matrix, shaped (column, draw)."""
        return coefficients_of(self.structure, parameter).vector(self._predictors)


class LevelEffects:
    """One grouping factor's effects for the levels of some data, fitted or new."""

    def __init__(
        self, parameters: Parameters, grouping: Grouping, term: GroupTerm, rng: np.random.Generator | None
    ) -> None:
        self.grouping, self.codes = grouping, term.codes
        self._shape = (len(grouping.effects), parameters.count)
        fitted = parameters.effects.get(grouping.name)
        self._fitted = np.empty((0, *self._shape)) if fitted is None else fitted.transpose(2, 1, 0)
        self._new: Floats | None = None
        if new := len(term.levels) - len(self._fitted):
            assert rng is not None, "new levels need a generator"
            self._root, self._seed = parameters.covariance_root(grouping), int(rng.integers(2**63))
            if new * np.prod(self._shape) <= _MOST_NEW_EFFECTS:
                self._new = self._from_normal(rng.standard_normal((new, *self._shape)))

    def at(self, level: int) -> Floats:
        """One level's effects, shaped (effect, draw)."""
        if level < len(self._fitted):
            return self._fitted[level]
        if self._new is not None:
            return self._new[level - len(self._fitted)]
        # Too many to keep: a level's own seed gives it the same effects in every chunk.
        normal = np.random.default_rng([self._seed, level]).standard_normal((1, *self._shape))
        return self._from_normal(normal)[0]

    def of(self, levels: Array) -> Floats:
        """The effects of some levels, shaped (level, effect, draw)."""
        is_new = levels >= len(self._fitted)
        if not is_new.any():
            return self._by_level[levels]
        found = np.empty((len(levels), *self._shape))
        found[~is_new] = self._by_level[levels[~is_new]]
        if self._new is not None:
            found[is_new] = self._new[levels[is_new] - len(self._fitted)]
        else:
            wanted, place = np.unique(levels[is_new], return_inverse=True)
            found[is_new] = np.array([self.at(level) for level in wanted])[place]
        return found

    __getitem__ = of

    @cached_property
    def _by_level(self) -> Floats:
        fits_twice = self._fitted.size <= _MOST_NEW_EFFECTS
        return np.ascontiguousarray(self._fitted) if fits_twice else self._fitted

    def _from_normal(self, normal: Floats) -> Floats:
        return np.ascontiguousarray((self._root @ normal.T).T)


class _Broadcast(Values):
    """Computes a constant once a draw, and shows it in every row."""

    def __init__(self, values: Values, *shape: int) -> None:
        super().__init__(
            values.wiring,
            NUMERIC,
            lambda name: np.broadcast_to(values._predictor(name), shape),
            values.column,
        )
        self._values, self._shape = values, shape

    def __getitem__(self, name: str) -> Any:
        found = self._values[name]
        return np.broadcast_to(found, self._shape) if name in self.wiring.links else found

    def linear(self, name: str) -> Floats:
        return np.broadcast_to(self._values.linear(name), self._shape)

    def log(self, name: str) -> Floats:
        return np.broadcast_to(self._values.log(name), self._shape)

    def log1m(self, name: str) -> Floats:
        return np.broadcast_to(self._values.log1m(name), self._shape)


def outcome_columns(structure: Structure, newdata: pd.DataFrame | None) -> Mapping[str, Array]:
    """What the family reads beside its parameters. New data have no outcome."""
    if newdata is None:
        return structure.observations.columns
    response = structure.design.encode_response(newdata)
    for bound, column in structure.design.outcome.terms.get("trunc", {}).items():
        if bound not in response.terms.get("trunc", {}):
            raise DataError(f"the new data lack '{column.text}', which trunc() reads. Add it.")
    return {**structure.outcome.encode(response), **truncation_points(response, structure.family)}


def chosen_groupings(structure: Structure, groups: Groups) -> list[Grouping]:
    known = {grouping.name: grouping for grouping in structure.groupings}
    if isinstance(groups, bool | np.bool_):
        return list(known.values()) if groups else []
    if not isinstance(groups, Sequence):
        raise Error(f"groups must be True, False or the names of grouping factors, not {groups!r}.")
    wanted = [groups] if isinstance(groups, str) else list(groups)
    for name in wanted:
        if name not in known:
            hint = did_you_mean(str(name), known) or f" It has: {list_some(known) or 'none'}."
            raise Error(f"the model has no grouping factor '{name}'.{hint}")
    return [grouping for name, grouping in known.items() if name in wanted]


def _matrices(structure: Structure, newdata: pd.DataFrame | None, groupings: list[Grouping]) -> Matrices:
    if newdata is None:
        return structure.matrices
    if 0 < len(groupings) < len(structure.groupings):
        newdata = _with_unused_groups(structure, newdata, {grouping.name for grouping in groupings})
    design = structure.design
    try:
        return structure.spread(design.encode(newdata, groups=bool(groupings)))
    except FormulaError as error:
        design.encode(newdata, groups=False)  # a fault of the population terms comes first
        raise FormulaError(
            f"{error}\nGive groups=False to leave group effects out, or an unused id for a new person."
        ) from None


def _with_unused_groups(structure: Structure, newdata: pd.DataFrame, used: set[str]) -> pd.DataFrame:
    """New data need no column that only the unused group terms read, so any fitted value stands in."""
    design = structure.design
    layout, read = design.encoder.layout, design.encoder.frame.columns.names_read
    needed, spare = [*layout.variables(groups=False), *layout.numeric()], list[Expression]()
    for (_, bar), term in zip(layout.bars(), design.matrices.group_terms, strict=True):
        (needed if term.group in used else spare).extend([*bar.grouping, *bar.effects.variables])
        if bar.options:
            (needed if term.group in used else spare).extend(
                filter(None, [bar.options.by, *bar.options.weights])
            )
    columns = {x.name for node in spare for x in read(node)} - {x.name for node in needed for x in read(node)}
    first = design.table.iloc[np.zeros(len(newdata), np.intp)]
    return newdata.assign(**{name: first[name].array for name in columns if name in first})
