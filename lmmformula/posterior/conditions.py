"""The columns behind a model's terms, and the conditions into which they split the fitted rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd

from ..arrays import Floats
from ..designs import Design
from ..designs.records import Column
from ..designs.values import Factor, Numbers
from ..errors import Error, did_you_mean, list_some
from ..families.base.family import Array
from ..formula import Call, Name, names_in
from ..model.structure import Structure

_READ: WeakKeyDictionary[Design, dict[str, "Variable"]] = WeakKeyDictionary()
_FEW = 6
_LONG_NAME = 20  # characters, beyond which a column's name would crowd its value out of a title


@dataclass(frozen=True, eq=False)
class Variable:
    name: str
    values: Array  # for each fitted row: a number, or a position in `levels`
    levels: tuple[Any, ...] | None = None  # as new data must give them

    @cached_property
    def distinct(self) -> Array:
        return np.unique(self.values[~np.isnan(self.values)])

    @property
    def is_discrete(self) -> bool:
        """A number with a few values usually codes conditions."""
        return self.levels is not None or len(self.distinct) <= _FEW

    def label(self, value: float, digits: int = 4) -> str:
        return f"{value:.{digits}g}" if self.levels is None else str(self.levels[int(value)])

    def titled(self, label: str) -> str:
        return label if self.levels and len(self.name) > _LONG_NAME else f"{self.name} = {label}"

    def as_column(self, values: Array) -> Array:
        """Numbers or positions as a column of new data."""
        return values if self.levels is None else pd.Series(self.levels).to_numpy()[values.astype(np.intp)]

    def as_given(self, values: Array) -> list[Any]:
        """Numbers or positions as a user would write them."""
        return list(plain_numbers(values)) if self.levels is None else [self.levels[int(k)] for k in values]

    def within(self, rows: Array) -> "Variable":
        return Variable(self.name, self.values[rows], self.levels)

    def binned(self, most: int) -> tuple[Array, Floats]:
        """Each row's bin, and each bin's mean. Levels stay apart, as do numbers if they are few."""
        values = np.where(np.isnan(self.values), np.nanmean(self.values), self.values)
        if self.levels is None and len(self.distinct) > most:
            # A value that fills several bins, as zero often does, gets one to itself.
            cuts = np.quantile(values, np.arange(1, most) / most, method="lower")
            keys = np.searchsorted(cuts, values)
        else:
            keys = values
        codes = np.unique(keys, return_inverse=True)[1]
        return codes, np.bincount(codes, values) / np.bincount(codes)


@dataclass(frozen=True)
class Conditions:
    """The combinations of some variables that occur in the data."""

    title: str
    labels: list[str]  # "fast, 40"
    titles: list[str]  # "pace = fast, angle = 40"
    codes: Array  # each fitted row's position in `labels`


def predictors_of(structure: Structure, parameters: Sequence[str]) -> dict[str, tuple[Any, ...] | None]:
    """The columns behind some parameters' population terms, each with its levels unless it is numeric."""
    found: dict[str, tuple[Any, ...] | None] = {}
    for parameter in parameters:
        while parameter in structure.wiring.tied:
            parameter = structure.wiring.tied[parameter]
        for name, levels in structure.design.variables(structure.formula_of(parameter)).items():
            found[name] = levels or found.get(name)
    # In ave(x, id), the id is a label even if it is a number: its mean would be a person who is not there.
    design = structure.design
    for call in (x for node in design.encoder.layout.variables() for x in node.walk() if isinstance(x, Call)):
        for group in call.arguments[1:] if call.function == "ave" else ():
            if isinstance(group, Name) and found.get(group.name, ()) is None:
                ids = design.encoder.frame.numbers(group)[design.encoder.keep]
                found[group.name] = plain_numbers(np.unique(ids[~np.isnan(ids)]))
    return found


def plain_numbers(numbers: Array) -> tuple[Any, ...]:
    """Whole numbers as integers, which label rows better."""
    return tuple(int(x) if x.is_integer() and abs(x) < 2**53 else x for x in map(float, numbers))


def read_variable(structure: Structure, name: str) -> Variable:
    """Any grouping factor, or any column that the formulas read."""
    found = _READ.setdefault(structure.design, {})
    if str(name) not in found:
        found[str(name)] = _read_variable(structure, name)
    return found[str(name)]


def _read_variable(structure: Structure, name: str) -> Variable:
    design = structure.design
    frame, keep = design.encoder.frame, design.encoder.keep
    known = predictors_of(structure, design.formulas.parameters)
    for grouping in structure.groupings:
        if grouping.name == name and name not in known:
            return Variable(name, grouping.codes, grouping.levels)
    if not isinstance(name, str) or name not in frame.columns:
        hint = did_you_mean(str(name), frame.columns.names)
        raise Error(
            f"the formulas read no column {name!r}.{hint} They read {list_some(frame.columns.names, 12)}."
        )
    node, levels = Name(name), known.get(name)
    is_numeric = frame.holds_numbers(node) or (name in known and not isinstance((levels or [0])[0], str))
    if not is_numeric:
        factor = frame.labels(node, checked=False).take(keep).used()
        return Variable(name, factor.codes, factor.levels)
    column = frame.measured(node).take(keep)
    assert isinstance(column, Numbers)
    if name not in known:
        levels = (False, True) if column.logical else _levels_before_a_bar(design, name, column.values)
    values = column.values if levels is None else np.searchsorted(np.array(levels, float), column.values)
    return Variable(name, values, levels)


def _levels_before_a_bar(design: Design, name: str, values: Floats) -> tuple[Any, ...] | None:
    """The values of a number that only a group term makes a factor, as in (factor(size) | id)."""
    encoder, numbers = design.encoder, np.unique(values)
    for node in encoder.layout.variables():
        value = encoder.frame.value(node).take(encoder.keep) if names_in(node) == (name,) else None
        if isinstance(value, Factor) and len(value.used().levels) == len(numbers):
            return plain_numbers(numbers)
    return None


def variables_of(structure: Structure, parameters: Sequence[str] | None = None) -> list[Variable]:
    """The variables in some parameters' population terms, by default in all."""
    wanted = ["mu", *structure.design.formulas.parameters] if parameters is None else parameters
    return [read_variable(structure, name) for name in predictors_of(structure, wanted)]


def all_predictors(structure: Structure) -> list[Variable]:
    """Those of the population terms, and any that stand only before a bar."""
    found, encoder = {x.name: x for x in variables_of(structure)}, structure.design.encoder
    for node in encoder.layout.variables():
        for name in encoder.frame.columns.names_read(node):
            if name.name not in found:
                found[name.name] = read_variable(structure, name.name)
    return list(found.values())


def plain_text(column: Column) -> str:
    """An expression as a label, without the backticks that only the parser needs."""
    return column.text.replace("`", "")


def stimulus_of(structure: Structure) -> Variable | None:
    """What a psychometric curve is a function of, under the name that stands in stim()."""
    term = structure.design.outcome.terms.get("stim")
    return Variable(plain_text(term["x"]), structure.outcome.columns["stim"]) if term else None


def response_of(structure: Structure) -> Array:
    """The response in each fitted row, with a last axis if it is several shares."""
    columns = structure.outcome.columns
    shares = [column for name, column in columns.items() if name.startswith("y[")]
    return np.column_stack([columns["y"], *shares]) if shares else columns["y"]


def as_names(given: str | Sequence[str] | None) -> list[str]:
    """One name, several, or none, as a list."""
    if given is None or isinstance(given, str):
        return [] if given is None else [given]
    if not isinstance(given, Sequence) or not all(isinstance(name, str) for name in given):
        raise Error(f"give the name of a predictor, or a list of names, not {given!r}.")
    return list(given)


def names_of(names: str | Sequence[str]) -> list[str]:
    """Read "a", "a:b" or ["a", "b"]."""
    if isinstance(names, str):
        return [part.strip().strip("`") for part in names.replace("*", ":").split(":")]
    if not isinstance(names, list | tuple):
        raise Error(f'name columns as in "angle" or "angle:condition", not with {names!r}.')
    return list(names)


def conditions_of(variables: Sequence[Variable], rows: int, bins: int = _FEW, parts: int = 3) -> Conditions:
    """Cross some variables. A number with more than `bins` values is cut into `parts`."""
    codes = np.zeros(rows, np.intp)
    cells: list[tuple[str, ...]] = [()]
    for variable in variables:
        is_cut = variable.levels is None and len(variable.distinct) > bins
        own, centres = variable.binned(parts if is_cut else bins)
        names = [variable.label(centre) for centre in centres]
        if is_cut:
            ends = pd.Series(variable.values).groupby(own).agg(["min", "max"]).to_numpy()
            names = [f"{low:.3g} to {high:.3g}" for low, high in ends]
        pairs, codes = np.unique(codes * len(names) + own, return_inverse=True)
        cells = [(*cells[pair // len(names)], names[pair % len(names)]) for pair in pairs]
    columns = [variable.name for variable in variables]
    titles = [", ".join(map(Variable.titled, variables, cell)) for cell in cells]
    return Conditions(", ".join(columns), [", ".join(cell) for cell in cells], titles, codes)


def design_conditions(structure: Structure, most: int, without: Sequence[str] = ()) -> Conditions:
    """Cross as many of the factors, and the numbers with few values, as give at most `most` conditions."""
    rows = structure.matrices.rows
    variables = [x for x in variables_of(structure) if x.name not in without]
    chosen: list[Variable] = []
    for variable in variables:
        if variable.is_discrete and len(conditions_of([*chosen, variable], rows).labels) <= most:
            chosen.append(variable)
    return conditions_of(chosen, rows)
