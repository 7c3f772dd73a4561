"""emmeans's reference grid: every combination of the factors, with each number at its mean."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..engine.layout import Floats
from ..errors import Error, did_you_mean, list_some
from ..formula import Call, Name
from ..matrices.designs import Design
from ..model.structure import Structure

MAX_ROWS = 100_000
_FEW_VALUES = 12


@dataclass(frozen=True)
class Grid:
    """Each cell owns an equal run of the table's rows, and its mean weighs them by `weights`."""

    table: pd.DataFrame
    cells: pd.Index
    weights: Floats
    averaged: Mapping[str, Sequence[Any]]
    held: Mapping[str, Any]

    def average(self, rows: Floats) -> Floats:
        """Turn an array whose first axis is the table's rows into one whose first axis is the cells."""
        return np.einsum("k,ck...->c...", self.weights, rows.reshape(len(self.cells), -1, *rows.shape[1:]))


def as_names(given: str | Sequence[str] | None) -> list[str]:
    """One name, several, or none, as a list."""
    if given is None or isinstance(given, str):
        return [] if given is None else [given]
    if not isinstance(given, Sequence) or not all(isinstance(name, str) for name in given):
        raise Error(f"give the name of a predictor, or a list of names, not {given!r}.")
    return list(given)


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
                found[group.name] = tuple(map(_plain, np.unique(numbers_of(design, group.name)).tolist()))
    return found


def numbers_of(design: Design, name: str) -> Floats:
    """A numeric predictor's observed values in the fitted rows."""
    values = design.encoder.frame.numbers(Name(name))[design.encoder.keep]
    return values[~np.isnan(values)]


def reference_grid(
    structure: Structure,
    parameters: Sequence[str],
    named: Sequence[str],
    at: Mapping[str, Any] | None = None,
    weights: str = "equal",
) -> Grid:
    """A cell for each combination of the `named` columns, averaged over the `parameters`' other factors."""
    design = structure.design
    everything = predictors_of(structure, design.formulas.parameters)
    own = predictors_of(structure, parameters)
    if at is not None and not isinstance(at, Mapping):
        raise Error('at maps a predictor to its values, as in {"age": [20, 40]}.')
    for name in (*named, *(at or {})):
        if name not in (own if name in named else everything):
            raise _unknown(structure, name, own, parameters)
    if len(set(named)) < len(named):
        raise Error(f"a predictor is named twice in {list_some(named)}.")

    values: dict[str, list[Any]] = {}
    for name in dict.fromkeys([*named, *everything]):
        levels = own.get(name) or everything[name]
        if at and name in at:
            values[name] = _chosen(name, at[name], levels)
        elif levels:
            values[name] = list(levels)
        else:
            numbers = numbers_of(design, name)
            distinct = np.unique(numbers).tolist()
            # As in emmeans, a number with two values, such as a dummy code, counts as a factor.
            is_factor = len(distinct) <= (_FEW_VALUES if name in named else 2)
            values[name] = [_plain(x) for x in distinct] if is_factor else [float(numbers.mean())]
        values[name] = values[name] if name in own else values[name][:1]
    if (rows := math.prod(map(len, values.values()))) > MAX_ROWS:
        raise Error(
            f"the predictors have {rows:,} combinations, and the limit is {MAX_ROWS:,}. "
            "Hold some of them at one value with at=."
        )
    codes = dict(zip(values, _crossed([len(x) for x in values.values()]), strict=True))
    table = pd.DataFrame({name: pd.Series(values[name]).array[codes[name]] for name in values}, range(rows))
    cells = _labels({name: values[name] for name in named})
    others = {name: x for name, x in values.items() if name in own and name not in named}
    averaged = {name: x for name, x in others.items() if len(x) > 1}
    held = {name: x[0] for name, x in others.items() if len(x) == 1}
    return Grid(table, cells, _weights(design, averaged, weights), averaged, held)


def _crossed(sizes: Sequence[int]) -> list[Any]:
    rows = np.arange(math.prod(sizes))
    return [rows // math.prod(sizes[k + 1 :]) % size for k, size in enumerate(sizes)]


def _plain(number: float) -> float:
    return int(number) if number.is_integer() and abs(number) < 2**53 else number


def _labels(values: Mapping[str, Sequence[Any]]) -> pd.Index:
    if not values:
        return pd.Index(["overall"])
    index = pd.MultiIndex.from_product(list(values.values()), names=list(values))
    return index if len(values) > 1 else index.get_level_values(0)


def _chosen(name: str, given: Any, levels: tuple[Any, ...] | None) -> list[Any]:
    wanted = list(dict.fromkeys(np.ravel(np.array(given, dtype=object)).tolist()))
    if not wanted:
        raise Error(f"at gives '{name}' no values.")
    if levels is None:
        if not all(isinstance(x, int | float | np.number) and math.isfinite(x) for x in wanted):
            raise Error(f"'{name}' is numeric, so at needs finite numbers for it, not {given!r}.")
        return wanted
    known = {str(level): level for level in levels} | {level: level for level in levels}
    for value in wanted:
        if value not in known and str(value) not in known:
            hint = did_you_mean(str(value), map(str, levels)) or f" Its levels are {list_some(levels, 12)}."
            raise Error(f"'{name}' has no level {value!r}.{hint}")
    return [known[value] if value in known else known[str(value)] for value in wanted]


def _weights(design: Design, averaged: Mapping[str, Sequence[Any]], kind: str) -> Floats:
    size = math.prod(map(len, averaged.values()))
    if kind not in ("equal", "proportional"):
        raise Error(f"weights must be 'equal' or 'proportional', not {kind!r}.")
    if kind == "equal" or not averaged:
        return np.full(size, 1 / size)
    frame, keep = design.encoder.frame, design.encoder.keep
    place, is_counted = np.zeros(design.matrices.rows, np.intp), np.ones(design.matrices.rows, bool)
    for name, values in averaged.items():
        if isinstance(values[0], str):
            factor = frame.labels(Name(name), checked=False).take(keep)
            codes = pd.Index(values).get_indexer(pd.Index(factor.levels))[factor.codes]
        else:
            codes = pd.Index(values, dtype=float).get_indexer(frame.numbers(Name(name))[keep])
        place, is_counted = place * len(values) + codes, is_counted & (codes >= 0)
    if not is_counted.any():
        raise Error("no row of the data has the values in at, so there are no proportions to weigh by.")
    return np.bincount(place[is_counted], minlength=size) / is_counted.sum()


def _unknown(structure: Structure, name: str, own: Mapping[str, Any], parameters: Sequence[str]) -> Error:
    hint = did_you_mean(str(name), own) or f" It has: {list_some(own, 12) or 'none'}."
    if others := [p for p in structure.design.formulas.parameters if name in predictors_of(structure, [p])]:
        hint = f" It predicts {others[0]}: give dpar={others[0]!r}."
    elif any(name == grouping.name for grouping in structure.groupings):
        hint = " It is a grouping factor, whose levels are in coef() and predict()."
    elif any(mark in str(name) for mark in "*:|~+"):
        hint = ' Give several predictors as a list, as in ["a", "b"].'
    return Error(f"the formula for {list_some(parameters)} has no predictor '{name}'.{hint}")
