"""Conditional effects as numbers: what varies along which predictors, for the population and for people."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..arrays import Floats
from ..backends.numpy.parameters import Parameters
from ..backends.numpy.responses import expectation
from ..errors import Error, did_you_mean, list_some
from ..families.base.family import Array
from ..families.base.values import Values
from ..model.groups import Grouping
from ..model.structure import Structure
from . import grid
from .conditional_coefficients import main_grouping
from .conditions import Variable, names_of, stimulus_of, variables_of
from .intervals import describe_draws
from .prediction import natural

MOST_PEOPLE = 60
MOST_AVERAGED = 64  # combinations of the factors that are not shown
_POINTS, _CURVE_POINTS = 40, 100
_NUMBERS = 2**20  # draws times rows; beyond it the draws are thinned
_LEAST_DRAWS, _PERSON_DRAWS = 400, 100
_MOST_CELLS = 400


@dataclass(frozen=True, eq=False)
class ConditionalEffect:
    """A parameter, or else the response's mean, as a function of some variables. The first is the x axis."""

    structure: Structure
    parameter: str | None
    variables: tuple[Variable, ...]
    at: Mapping[str, Array]
    person: tuple[Grouping, Array] | None = None  # the one level whose own effects and rows are meant
    split: str = ""  # the predictor whose value titles this panel, and so needs no note

    @property
    def is_curve(self) -> bool:
        """Whether the first variable is a psychometric curve's stimulus."""
        return self.parameter is None and "stim" in self.structure.outcome.columns

    @property
    def is_line(self) -> bool:
        first = self.variables[0]
        return self.is_curve or (first.levels is None and len(self.values[0]) > 2)

    @cached_property
    def values(self) -> list[Array]:
        """Where each variable is shown."""
        first, *others = self.variables
        along = self.at.get(first.name, first.distinct)
        if first.levels is None and (self.is_curve or len(along) > 2 or len(first.distinct) > 2):
            along = np.linspace(along.min(), along.max(), _CURVE_POINTS if self.is_curve else _POINTS)
        found = [along, *(self.at.get(x.name, _few_values(x)) for x in others)]
        if (cells := np.prod([len(x) for x in found[first.levels is None :]])) > _MOST_CELLS:
            names = ":".join(x.name for x in self.variables)
            raise Error(f"'{names}' has {cells:,} cells, too many to draw. Choose some levels with at=.")
        return found

    @cached_property
    def places(self) -> list[Array]:
        """Each fitted row's position among each variable's values: the nearest, or -1 for another level."""
        found = []
        for variable, values in zip(self.variables, self.values, strict=True):
            order = np.argsort(values)
            nearest = order[np.searchsorted((values[order][1:] + values[order][:-1]) / 2, variable.values)]
            is_other = variable.is_discrete and not (variable is self.variables[0] and self.is_line)
            found.append(np.where(is_other & (values[nearest] != variable.values), -1, nearest))
        return found

    @cached_property
    def covers(self) -> Array:
        """Which fitted rows belong in the figure."""
        covered = np.all([place >= 0 for place in self.places], axis=0)
        for variable in variables_of(self.structure):
            if variable.name in self.at and variable.levels is not None:
                covered &= np.isin(variable.values, self.at[variable.name])
        return covered & (np.isin(self.person[0].codes, self.person[1]) if self.person else True)

    def split_by(self, name: str) -> dict[str, "ConditionalEffect"]:
        """The effect in each level of a grouping factor, or at each value of another predictor."""
        if grouping := next((x for x in self.structure.groupings if x.name == name), None):
            return {
                f"{name} = {x}": replace(self, person=(grouping, np.array([k])))
                for k, x in enumerate(grouping.levels)
            }
        others = [
            x for x in variables_of(self.structure) if x.name not in [own.name for own in self.variables]
        ]
        _refuse_unknown([name], others, None)
        variable = next(x for x in others if x.name == name)
        values = self.at.get(name, _few_values(variable))
        return {
            variable.titled(variable.label(x)): replace(self, at={**self.at, name: np.array([x])}, split=name)
            for x in values
        }

    def population(self, parameters: Parameters, level: float) -> tuple[Floats, str]:
        """The mean and the interval's ends, shaped (3, *values, [category]); and a note on the rest."""
        rows = self._grid(self.person)
        draws = self._evaluate(rows, parameters, self._measure, _LEAST_DRAWS)[:, 0]
        table = describe_draws(draws.reshape(len(draws), -1), level)[["estimate", "lower", "upper"]]
        held = {x: values for x, values in rows.held.items() if x.name != self.split}
        return table.to_numpy().T.reshape(3, *draws.shape[1:]), replace(rows, held=held).note

    def people(self, parameters: Parameters, grouping: Grouping) -> Floats | None:
        """Posterior means shaped (person, *values), and NaN in conditions that the person was never in."""
        if grid.is_between(self.variables[0], grouping):
            return None
        present = np.unique(grouping.codes[self.covers])
        levels = present[np.linspace(0, len(present) - 1, min(len(present), MOST_PEOPLE)).astype(np.intp)]
        if not len(levels):
            return None
        rows = self._grid((grouping, levels))
        means = self._evaluate(
            rows, parameters, lambda v: self._measure(v).mean(axis=0)[None], _PERSON_DRAWS
        )[0]
        seen = np.zeros((len(grouping.levels), *means.shape[2:]), bool)
        seen[tuple(x[self.covers] for x in (grouping.codes, *self.places[1:]))] = True
        return np.where(seen[levels, None], means, np.nan)

    def _grid(self, people: tuple[Grouping, Array] | None) -> grid.Grid:
        shown = dict(list(zip(self.variables, self.values, strict=True))[self.is_curve :])
        return grid.crossed(
            self.structure, shown, _inputs(self.structure, self.parameter), self.at, people, MOST_AVERAGED
        )

    def _evaluate(self, rows: grid.Grid, parameters: Parameters, measure: grid.Measure, least: int) -> Floats:
        """Shaped (draw, person, *values, [category]), from at least `least` draws."""
        width = _CURVE_POINTS if self.is_curve else 1
        size = len(rows.cells) * max(len(rows.weights), width)
        found = rows.measured(parameters.thinned(max(least, _NUMBERS // size)), measure, width)
        found = np.where(rows.is_present.reshape(-1, *[1] * (found.ndim - 2)), found, np.nan)
        shape = [len(values) for values in self.values[self.is_curve :]]
        found = found.reshape(len(found), -1, *shape, *found.shape[2:])
        return np.moveaxis(found, -1, 2) if self.is_curve else found

    def _measure(self, v: Values) -> Floats:
        if self.is_curve:
            from ..families.psychometric.curve import probability

            return np.moveaxis(probability(v, self.values[0][:, None, None]), 0, -1)
        if self.parameter is None:
            return expectation(self.structure, v)
        derived = self.structure.family.derived.get(self.parameter)
        return derived(v) if derived else natural(v, self.parameter)


def _few_values(variable: Variable) -> Array:
    """As in brms, a number that is not on the x axis is shown at its mean and one SD to each side."""
    if variable.is_discrete:
        return variable.distinct
    return np.nanmean(variable.values) + np.nanstd(variable.values, ddof=1) * np.array([-1, 0, 1])


def _inputs(structure: Structure, parameter: str | None) -> list[Variable]:
    is_own = parameter is not None and parameter not in structure.family.derived
    return variables_of(structure, [parameter] if parameter and is_own else None)


def choose_effects(
    structure: Structure, effects: str | Sequence[str] | None, dpar: str | None, at: grid.At
) -> list[ConditionalEffect]:
    """The named effects; by default each term that is not part of a higher one. There may be none."""
    held = grid.read_at(structure, at)
    predicted = [*structure.matrices.predictors, *structure.wiring.nonlinear]
    known = dict.fromkeys([*predicted, *structure.family.derived])
    if dpar is not None and dpar not in known:
        hint = did_you_mean(str(dpar), known) or f" It has {list_some(known, 12)}."
        raise Error(f"this fit has no formula for {dpar!r}.{hint}")
    # The mean of such a family mixes its answers, or depends on the other alternatives.
    by_parameter = dpar is None and ("dec" in structure.outcome.columns or structure.outcome.sets is not None)
    parameters = [name for name in predicted if name in structure.wiring.links] if by_parameter else [dpar]
    wanted = None if effects is None else effects if isinstance(effects, list | tuple) else [effects]
    stimulus = stimulus_of(structure) if dpar is None else None
    found = []
    for parameter in parameters:
        inputs = {variable.name: variable for variable in _inputs(structure, parameter)}
        for names in _default_terms(structure, parameter, inputs) if wanted is None else wanted:
            listed = [names] if isinstance(names, str) and names in inputs else names_of(names)
            listed = [name for name in dict.fromkeys(listed) if not (stimulus and name == stimulus.name)]
            _refuse_unknown(listed, variables_of(structure) if by_parameter else list(inputs.values()), dpar)
            if all(name in inputs for name in listed):
                variables = (*([stimulus] if stimulus else []), *(inputs[name] for name in listed))
                found.append(ConditionalEffect(structure, parameter, variables, held))
    return [effect for effect in found if effect.variables]


def _refuse_unknown(names: list[str], variables: list[Variable], dpar: str | None) -> None:
    known = [variable.name for variable in variables]
    for name in names:
        if name not in known:
            hint = did_you_mean(str(name), known) or f" It has: {list_some(known, 12) or 'none'}."
            raise Error(f"{'this fit' if dpar is None else repr(dpar)} has no predictor {name!r}.{hint}")


def _default_terms(
    structure: Structure, parameter: str | None, inputs: Mapping[str, Variable]
) -> list[list[str]]:
    groups = {grouping.name for grouping in structure.groupings}
    usable = {name: x for name, x in inputs.items() if name not in groups and len(x.distinct) > 1}
    if parameter is None and "stim" in structure.outcome.columns:
        return [_within_limits([x for x in usable.values() if x.is_discrete], along=False)]
    formulas = structure.design.formulas
    sources = [structure.formula_of(parameter or "mu")]
    if sources[0] not in formulas.linear:
        terms = [tuple(usable)]
    else:
        read = structure.design.term_variables(sources[0]).values()
        terms = [tuple(name for name in names if name in usable) for names in read]
    distinct = list({frozenset(term): term for term in terms if term}.values())
    highest = [term for term in distinct if not any(set(term) < set(other) for other in distinct)]
    people = main_grouping(structure) if groups else None

    def rank(x: Variable) -> tuple[bool, bool, int]:
        """The best x axis is a line, along which people have lines of their own, with many values."""
        return x.levels is not None or len(x.distinct) == 2, grid.is_between(x, people), -len(x.distinct)

    ordered = [sorted((usable[name] for name in term), key=rank) for term in highest]
    return [names for term in ordered if (names := _within_limits(term, along=True))]


def _within_limits(variables: list[Variable], *, along: bool) -> list[str]:
    """The variables that fit into one x axis, eight colours and six panels. The rest are averaged over."""
    chosen: list[Variable] = []
    panels = 1
    for variable in variables:
        count, role = len(_few_values(variable)), len(chosen) + (not along)
        if count <= (MOST_PEOPLE if role == 0 else 8 if role == 1 else 6 // panels):
            chosen.append(variable)
            panels *= count if role > 1 else 1
    return [variable.name for variable in chosen]
