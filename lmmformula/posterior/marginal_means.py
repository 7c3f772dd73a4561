"""Marginal means and slopes averaged over people, or for the typical one, whose group effects are zero."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from ..arguments import check_choice
from ..arrays import Floats
from ..backends.numpy.evaluation import CHUNK, Evaluation
from ..backends.numpy.parameters import Parameters
from ..errors import Error, did_you_mean, list_some
from ..families.base.family import Array
from ..families.base.links import NUMERIC
from ..families.base.values import Values
from ..formula import names_in
from ..model.structure import Structure
from .conditions import predictors_of, read_variable, variables_of
from .grid import At, Grid, crossed, moving_thresholds, proportional, read_at
from .intervals import describe_draws
from .noted import noted
from .population_average import average_over_groups, is_exact, mean_response, transformation
from .prediction import linear, main_parameters, natural, parameter_names

_MOST_NUMBERS = 2**26
_FEW_VALUES = 12  # of a number that gets a row for each
_SLOPE_STEP = 1e-4  # in SDs of the predictor


@dataclass(frozen=True)
class Target:
    """What is averaged: some parameters on either scale, or the mean response that they give."""

    structure: Structure
    parameters: Sequence[str]  # whose contrasts are tested
    scale: str
    read: Sequence[str]  # every parameter that enters
    is_mean_response: bool = False

    def compute(self, v: Values) -> Floats:
        if self.is_mean_response:
            return mean_response(self.structure, v)
        if self.scale == "link":
            return linear(v, self.parameters)
        found = [natural(v, name) for name in self.parameters]
        return found[0] if len(found) == 1 else np.stack(found, axis=-1)

    @property
    def categories(self) -> Sequence[str]:
        return self.structure.outcome.labels if self.is_mean_response else self.parameters

    def __str__(self) -> str:
        response = ", ".join(column.text for column in self.structure.design.outcome.columns)
        if self.is_mean_response:
            if self.structure.outcome.is_ordinal or len(self.parameters) > 1:
                return f"the shares of the categories of {response}"
            if call := transformation(self.structure):
                inner = call.arguments[0].text
                return (
                    f"the expected {inner}"
                    if is_exact(self.structure)
                    else f"{inner}, transformed back from the mean {response}"
                )
            per_trial = "trials" in self.structure.outcome.columns
            return f"the expected {response}{' per trial' * per_trial}"
        link = self.structure.wiring.links.get(self.parameters[0], "identity")
        on_link = f" on the {link} scale" * (self.scale == "link" and link != "identity")
        meaning = f", {self.structure.family.meaning}," * bool(self.structure.family.meaning)
        family = f"{meaning} of the {self.structure.family.name} family" * (self.parameters[0] == "mu")
        return f"{list_some(self.parameters)}{family}{on_link}"


def choose_target(parameters: Parameters, dpar: str | None, scale: str) -> Target:
    structure = parameters.structure
    check_choice("scale", scale, ("link", "response"))
    if dpar is not None:
        check_choice("dpar", dpar, parameter_names(structure))
    chosen = main_parameters(structure) if dpar is None else [dpar]
    if scale == "response" and dpar is None:
        fitted = Evaluation(parameters.take(slice(1)), groups=False).values(np.arange(1))
        read: dict[str, Floats] = {}
        wiring, column = replace(structure.wiring, nonlinear={}), partial(_column, structure, 1)
        try:
            v = Values(wiring, NUMERIC, lambda name: read.setdefault(name, fitted.linear(name)), column)
            mean_response(structure, v)
        except _VariesByRow:
            pass  # The mean depends on a stimulus, say, so the first formula's parameter stands for it.
        else:
            known = parameter_names(structure)
            return Target(structure, chosen, scale, [*chosen, *(x for x in read if x in known)], True)
    return Target(structure, chosen, scale, chosen)


class _VariesByRow(Exception):
    pass


def _column(structure: Structure, cells: int, name: str) -> Array:
    values = np.ones(1) if name == "trials" else structure.observations.columns[name]
    if (values != values[0]).any():
        raise _VariesByRow
    return np.full(cells, values[0])


def reference_grid(
    structure: Structure, parameters: Sequence[str], named: Sequence[str], at: At, weights: str
) -> Grid:
    """A cell for each combination of the `named` columns, averaged over the `parameters`' other factors."""
    check_choice("weights", weights, ("equal", "proportional"))
    own = {x.name: x for x in variables_of(structure, parameters)}
    for name in named:
        if name not in own:
            raise _unknown(structure, name, own, parameters)
    if len(set(named)) < len(named):
        raise Error(f"a predictor is named twice in {list_some(named)}.")
    chosen, shown = read_at(structure, at), {}
    # A row of aggregated data counts as the single trials that it stands for.
    counts = structure.row_weights * structure.observations.columns.get("trials", 1.0)
    for x in own.values() if weights == "proportional" else ():
        if x.levels is None and len(x.distinct) > (_FEW_VALUES if x.name in named else 2):
            is_known = ~np.isnan(x.values)
            chosen.setdefault(x.name, np.average(x.values[is_known], weights=counts[is_known], keepdims=True))
    for x in (own[name] for name in named):
        has_few = x.levels is not None or len(x.distinct) <= _FEW_VALUES
        shown[x] = chosen.get(x.name, x.distinct if has_few else np.nanmean(x.values, keepdims=True))
    grid = crossed(structure, shown, list(own.values()), chosen)
    return proportional(grid, counts) if weights == "proportional" else grid


def _unknown(structure: Structure, name: str, own: Mapping[str, Any], parameters: Sequence[str]) -> Error:
    hint = did_you_mean(str(name), own) or f" It has: {list_some(own, 12) or 'none'}."
    if others := [p for p in structure.design.formulas.parameters if name in predictors_of(structure, [p])]:
        hint = f" It predicts {others[0]}: give dpar={others[0]!r}."
    elif any(name == grouping.name for grouping in structure.groupings):
        hint = " It is a grouping factor, whose levels are in coef() and predict()."
    elif any(mark in str(name) for mark in "*:|~+"):
        hint = ' Give several predictors as a list, as in ["a", "b"].'
    return Error(f"the formula for {list_some(parameters)} has no predictor '{name}'.{hint}")


def _refuse_threshold_effects(
    structure: Structure, parameters: Sequence[str], named: set[str | None]
) -> None:
    for name, parameter, call in moving_thresholds(structure, named):
        if parameter in parameters:
            raise Error(
                f"'{name}' moves the thresholds, in {call}, so the latent mean does not show its effect. "
                'Give scale="response" for the shares of the categories.'
            )


class Margins:
    """The draws of a target in each cell of a grid, or of its slope in the predictor `slope`."""

    def __init__(
        self,
        parameters: Parameters,
        named: Sequence[str],
        *,
        dpar: str | None = None,
        at: Mapping[str, Any] | None = None,
        scale: str = "link",
        weights: str = "equal",
        slope: str | None = None,
        groups: bool = True,
    ) -> None:
        structure = parameters.structure
        self.parameters, self.slope = parameters, slope
        self.target = choose_target(parameters, dpar, scale)
        self.grid: Grid = reference_grid(structure, list(dict.fromkeys(self.target.read)), named, at, weights)
        if not self.target.is_mean_response:
            _refuse_threshold_effects(structure, self.target.parameters, {*named, slope})
        self.weighting, self._groups = weights, groups
        if not isinstance(groups, bool | np.bool_):
            raise Error(
                f"groups is True for the average over people, or False for the typical one, not {groups!r}."
            )
        check_size(len(self.grid.cells), parameters.count)
        if not self.grid.is_present.any():
            raise Error("no row of the data has the combination of levels in at.")
        # The result is a weighted sum over one grid, or for a slope over two that lie close together.
        grids = [(1.0, self.grid)]
        if slope is not None:
            numeric = [x for x, levels in predictors_of(structure, self.target.read).items() if not levels]
            if slope not in numeric:
                raise Error(
                    f"a slope needs a numeric predictor of {self.target}, not {slope!r}. There are: "
                    f"{list_some(numeric) or 'none'}. For a factor, use pairs()."
                )
            step = _SLOPE_STEP * float(np.nanstd(read_variable(structure, slope).values))
            columns = self.grid.columns
            grids = [
                (
                    side / (2 * step),
                    replace(self.grid, columns={**columns, slope: columns[slope] + side * step}),
                )
                for side in (1, -1)
            ]
        self._parts = [(weight, grid.evaluation(parameters)) for weight, grid in grids]

    @cached_property
    def draws(self) -> Floats:
        """Shaped (draw, cell), or (draw, cell, category)."""
        if self._varying:
            return np.asarray(sum(weight * self._over_groups(part) for weight, part in self._parts))
        return self._typical

    @cached_property
    def _typical(self) -> Floats:
        return np.asarray(
            sum(weight * self.target.compute(self._averaged(part)) for weight, part in self._parts)
        )

    @cached_property
    def is_linear(self) -> bool:
        """Whether the response's scale is the link's, as it is for a Gaussian mean."""
        on_link = self.linear_draws(self.target.parameters[0])
        is_alike = self._typical.shape == on_link.shape
        return is_alike and bool(
            np.allclose(self._typical, on_link, rtol=0, atol=1e-7 * np.abs(on_link).max())
        )

    @property
    def is_over_groups(self) -> bool:
        return bool(self._varying)

    @property
    def is_for_typical_group(self) -> bool:
        """Whether the group effects are at zero on request, where their average could differ."""
        structure = self.parameters.structure
        is_curved = bool(structure.wiring.nonlinear) or not self.is_linear
        return not self._groups and bool(structure.groupings) and is_curved

    @cached_property
    def _varying(self) -> list[str]:
        """The parameters whose group effects are averaged over, where that makes a difference."""
        structure = self.parameters.structure
        if not (self._groups and self.target.scale == "response"):
            return []
        read = [*self.target.read]
        for name in read:  # grows by what non-linear formulas and ties read
            inner = names_in(structure.wiring.nonlinear[name]) if name in structure.wiring.nonlinear else ()
            read += [x for x in (*inner, structure.wiring.tied.get(name)) if x and x not in read]
        found = [
            name
            for name in dict.fromkeys(x.parameter for x in structure.matrices.group_terms)
            if name in read
        ]
        if self.is_linear and not structure.wiring.nonlinear:
            return []
        for grouping in structure.groupings:
            grouping.require_independent_levels("an average over their population", "Give groups=False.")
        return found

    def _over_groups(self, evaluation: Evaluation) -> Floats:
        count, size = evaluation.matrices.rows, CHUNK // self.parameters.count + 1
        check_size(count, self.parameters.count)
        parts = [
            average_over_groups(
                evaluation,
                self._varying,
                rows,
                self.target.compute,
                partial(_column, evaluation.structure, len(rows)),
            )
            for rows in np.split(np.arange(count), range(size, count, size))
        ]
        return self.grid.average(np.concatenate(parts, axis=1).swapaxes(0, 1)).swapaxes(0, 1)

    def linear_draws(self, parameter: str) -> Floats:
        """The same margins of one parameter on the scale of its link."""
        return np.asarray(
            sum(weight * self._averaged(part).linear(parameter) for weight, part in self._parts)
        )

    def matrix(self, parameter: str) -> Floats:
        """Each cell's weights on the columns of a parameter's population matrix, and then on its offset."""
        total = []
        for weight, part in self._parts:
            predictor = part.matrices.predictors[parameter]
            offset = np.zeros(part.matrices.rows) if predictor.offset is None else predictor.offset
            total.append((weight, np.column_stack([predictor.matrix.values[predictor.matrix.index], offset])))
        return self.grid.average(np.asarray(sum(weight * rows for weight, rows in total)))

    def notes(self, subject: str) -> list[str]:
        grid = self.grid
        what = f"the slope of {self.target} in {self.slope}" if self.slope else str(self.target)
        groups = list_some(x.name for x in self.parameters.structure.groupings)
        whose = (
            f", averaged over the population of {groups}" if self._varying else ", with group effects at zero"
        )
        notes = [f"{subject} {what}{whose * bool(groups)}."]
        if grid.averaged:
            scale = " on the link scale" * (self.target.scale == "response" and not self._varying)
            names = ", ".join(x.name for x in grid.averaged)
            notes.append(f"Averaged{scale} over {names}, with {self.weighting} weights.")
        if not np.all(grid.occurs):
            notes.append("Combinations that no row has are left out, of averages too.")
        if grid.held:
            values = [f"{x.name} = {x.label(held[0], 6)}" for x, held in grid.held.items()]
            notes.append(f"At {', '.join(values)}.")
        return notes

    def _averaged(self, evaluation: Evaluation) -> Values:
        count = len(self.grid.cells)
        return self.grid.values(evaluation, np.arange(count), partial(_column, evaluation.structure, count))


def check_size(rows: int, draws: int) -> None:
    if rows * draws > _MOST_NUMBERS:
        raise Error(
            f"the table would have {rows:,} rows, and the limit is {_MOST_NUMBERS // draws:,} for this many "
            "draws. Choose some levels with at=."
        )


def labelled(draws: Floats, index: pd.Index, target: Target) -> pd.DataFrame:
    """Draws shaped (draw, row) or (draw, row, category), with a column for each row of their summary."""
    if draws.ndim == 3:
        levels = [index.get_level_values(k).repeat(draws.shape[2]) for k in range(index.nlevels)]
        categories = pd.Index(list(target.categories) * len(index), name="category")
        index = pd.MultiIndex.from_arrays([*levels, categories])
    return pd.DataFrame(draws.reshape(len(draws), -1), columns=index).rename_axis("draw")


def margins_table(margins: Margins, level: float, summary: bool) -> pd.DataFrame:
    is_present = margins.grid.is_present
    draws = labelled(margins.draws[:, is_present], margins.grid.cells[is_present], margins.target)
    if not summary:
        return draws
    subject = "Estimates of" if margins.slope else "Marginal means of"
    return noted(describe_draws(draws.to_numpy(), level, draws.columns), *margins.notes(subject), level=level)
