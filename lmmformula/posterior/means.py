"""Marginal means and slopes for the typical member of the population, whose group effects are zero."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Any

import numpy as np
import pandas as pd

from ..engine.layout import Floats
from ..errors import Error, list_some
from ..families.family import Array
from ..families.links import NUMERIC
from ..families.values import Values
from ..model.structure import Structure
from .evaluation import Evaluation
from .grid import Grid, numbers_of, predictors_of, reference_grid
from .intervals import describe_draws
from .natural import constant_on_link
from .noted import noted
from .parameters import Parameters
from .prediction import check_name, linear, main_parameters, natural, parameter_names
from .responses import expectation

_MOST_NUMBERS = 2**26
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
            return expectation(self.structure, v)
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
            if self.structure.outcome.thresholds or len(self.parameters) > 1:
                return f"the shares of the categories of {response}"
            per_trial = "trials" in self.structure.outcome.columns
            return f"the expected {response}{' per trial' * per_trial}"
        link = self.structure.wiring.links.get(self.parameters[0], "identity")
        on_link = f" on the {link} scale" * (self.scale == "link" and link != "identity")
        family = f" of the {self.structure.family.name} family" * (self.parameters[0] == "mu")
        return f"{list_some(self.parameters)}{family}{on_link}"


def choose_target(parameters: Parameters, dpar: str | None, scale: str) -> Target:
    structure = parameters.structure
    check_name("scale", scale, ("link", "response"))
    if dpar is not None:
        check_name("dpar", dpar, parameter_names(structure))
    chosen = main_parameters(structure) if dpar is None else [dpar]
    if scale == "response" and dpar is None:
        fitted = Evaluation(parameters.take(slice(1)), groups=False).values(np.arange(1))
        read: dict[str, Floats] = {}
        try:
            v = _values(structure, lambda name: read.setdefault(name, fitted.linear(name)))
            expectation(structure, v)
        except _VariesByRow:
            pass  # The mean depends on a stimulus, say, so the first formula's parameter stands for it.
        else:
            known = parameter_names(structure)
            return Target(structure, chosen, scale, [*chosen, *(x for x in read if x in known)], True)
    return Target(structure, chosen, scale, chosen)


class _VariesByRow(Exception):
    pass


def _values(structure: Structure, predictor: Any, cells: int = 1) -> Values:
    """Values from predictors that already hold the result of any non-linear formula."""

    def column(name: str) -> Array:
        values = np.ones(1) if name == "trials" else structure.observations.columns[name]
        if (values != values[0]).any():
            raise _VariesByRow
        return np.full(cells, values[0])

    return Values(replace(structure.wiring, nonlinear={}), NUMERIC, predictor, column)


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
    ) -> None:
        structure = parameters.structure
        self.parameters, self.slope = parameters, slope
        self.target = choose_target(parameters, dpar, scale)
        self.grid: Grid = reference_grid(structure, list(dict.fromkeys(self.target.read)), named, at, weights)
        self.weighting = weights
        check_size(len(self.grid.cells), parameters.count)
        # The result is a weighted sum over one table, or for a slope over two that lie close together.
        tables = [(1.0, self.grid.table)]
        if slope is not None:
            numeric = [x for x, levels in predictors_of(structure, self.target.read).items() if not levels]
            if slope not in numeric:
                raise Error(
                    f"a slope needs a numeric predictor of {self.target}, not {slope!r}. There are: "
                    f"{list_some(numeric) or 'none'}. For a factor, use pairs()."
                )
            step = _SLOPE_STEP * float(numbers_of(structure.design, slope).std())
            table = self.grid.table
            tables = [
                (side / (2 * step), table.assign(**{slope: table[slope] + side * step})) for side in (1, -1)
            ]
        self._parts = [(weight, Evaluation(parameters, table, groups=False)) for weight, table in tables]

    @cached_property
    def draws(self) -> Floats:
        """Shaped (draw, cell), or (draw, cell, category)."""
        return np.asarray(
            sum(weight * self.target.compute(self._averaged(part)) for weight, part in self._parts)
        )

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
        notes = [f"{subject} {what}{', with group effects at zero' * bool(self.parameters.effects)}."]
        if grid.averaged:
            scale = " on the link scale" * (self.target.scale == "response")
            notes.append(f"Averaged{scale} over {', '.join(grid.averaged)}, with {self.weighting} weights.")
        if grid.held:
            values = [
                f"{name} = {x:.6g}" if isinstance(x, float) else f"{name} = {x}"
                for name, x in grid.held.items()
            ]
            notes.append(f"At {', '.join(values)}.")
        return notes

    def _averaged(self, evaluation: Evaluation) -> Values:
        structure, grid = evaluation.structure, self.grid
        shape, run = (self.parameters.count, len(grid.cells)), len(grid.weights)

        @cache
        def predictor(name: str) -> Floats:
            if name not in evaluation.matrices.predictors and name not in structure.wiring.nonlinear:
                constant = constant_on_link(structure, self.parameters.scalars, name)
                return np.broadcast_to(np.reshape(constant, (-1, 1)), shape)
            total = np.zeros(shape[::-1])
            for rows, v in evaluation.chunks(whole_sets=False):
                cells, starts = np.unique(rows // run, return_index=True)
                total[cells] += np.add.reduceat(v.linear(name).T * grid.weights[rows % run, None], starts)
            return total.T

        return _values(structure, predictor, shape[1])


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
    draws = labelled(margins.draws, margins.grid.cells, margins.target)
    if not summary:
        return draws
    subject = "Estimates of" if margins.slope else "Marginal means of"
    return noted(describe_draws(draws.to_numpy(), level, draws.columns), *margins.notes(subject), level=level)
