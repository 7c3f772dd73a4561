"""The columns of `mo()` and `mi()` terms.

In the model matrix each has a stand-in: equal steps for `mo()`, and the mean for a missing value. Checks,
priors and contrasts therefore treat it as any other number, and the model adds what the stand-in lacks.
"""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from ..arrays import Floats
from ..errors import DataError, list_some
from ..formula import Call, Expression, Name
from ..formula.special import arguments_of, is_special
from ..formula.terms import Terms, label
from .call_options import observed
from .coding import Coded, build_matrix, r_blocks
from .records import HIDDEN, Monotonic, SpecialColumn, imputed_name, missing_name
from .scope import Scope
from .values import Factor, Mask, Numbers, Value

MAX_STEPS = 50


def ordinal(frame: Scope, call: Call) -> Numbers | Factor:
    """The argument of `mo()`: whole numbers or an ordered factor."""
    node = arguments_of(call)["x"]
    value = frame.measured(node) if not frame.is_new else frame.single(node)
    if isinstance(value, Factor):
        is_valid = value.ordered or frame.is_new
    else:
        is_valid = bool((value.values[~value.missing] % 1 == 0).all())
    if not is_valid:
        raise call.error(
            f"mo() needs whole numbers or an ordered factor, and '{node.text}' is neither. "
            "Give the order, as in "
            f'mo(ordered({node.text}, levels = c("low", "middle", "high"))).'
        )
    return Numbers(value.values) if isinstance(value, Numbers) else value


def filled(frame: Scope, call: Call) -> Numbers:
    """The argument of `mi()`, with its mean where it is missing. New data must be complete."""
    node = arguments_of(call)["x"]
    value = frame.measured(node)
    if frame.is_new:
        return Numbers(frame.numbers(node))
    if isinstance(value, Factor) or len(np.unique(observed(frame, node))) <= 2:
        raise call.error(
            "mi() draws missing values from a normal distribution, "
            f"but '{node.text}' holds labels or at most "
            "two different values. Use lmm.impute for such a column."
        )
    return Numbers(np.where(value.missing, np.nanmean(value.values), value.values))


def steps_taken(frame: Scope, call: Call, value: Numbers | Factor) -> Numbers:
    """Count each row's steps above the lowest fitted level."""
    levels: Any
    if isinstance(value, Factor):
        levels = frame.remember((call, "steps"), lambda: value.used().levels)
        steps = value.with_levels(levels).codes.astype(float)
        given = np.array(value.levels)[value.codes]
    else:
        ends = int(value.values.min()), int(value.values.max())
        levels = frame.remember((call, "steps"), lambda: range(ends[0], ends[1] + 1))
        steps, given = value.values - levels[0], value.values
    if not 1 <= len(levels[: MAX_STEPS + 2]) - 1 <= MAX_STEPS:
        raise call.error(
            f"mo() takes from 2 to {MAX_STEPS + 1} levels, but these run from {levels[0]} to {levels[-1]}. "
            "To count only the values that occur, put ordered() around the column."
        )
    if (is_unknown := (steps < 0) | (steps >= len(levels))).any():
        raise DataError(
            f"the new data give '{call.text}' levels that were not fitted: "
            f"{list_some(np.unique(given[is_unknown]).tolist())}. "
            f"The fitted levels are {list_some(levels, 12)}."
        )
    return Numbers(steps)


def special_columns(
    frame: Scope, keep: Mask | slice, parameter: str, terms: Terms, values: Mapping[Expression, Value]
) -> tuple[list[SpecialColumn], dict[str, Floats]]:
    """Describe one formula's special columns. Also gives the covariates that the descriptions name."""
    calls = [node for node in values if is_special(node)]
    rows, blocks = len(frame.table.index[keep]), r_blocks(terms, values)
    ones: dict[Expression, Value] = dict.fromkeys(calls, Numbers(np.ones(rows)))
    rest = build_matrix(blocks, {**values, **ones}, rows).matrix
    found = dict(_describe(frame, parameter, terms, build_matrix(blocks, values, rows)))
    covariates = {column.rest: rest.values[rest.index, position] for position, column in found.items()}
    return list(found.values()), covariates | _stand_ins(frame, keep, {call: values[call] for call in calls})


def _describe(
    frame: Scope, parameter: str, terms: Terms, coded: Coded
) -> Iterator[tuple[int, SpecialColumn]]:
    """As in brms, each coefficient has its own simplex unless `id` joins several."""
    shared: dict[tuple[Expression, Expression], str] = {}
    for term in (term for term in terms.terms if any(map(is_special, term))):
        imputed = tuple(_column_of(node) for node in term if is_special(node, "mi"))
        for position in coded.terms[label(term)]:
            coefficient, monotonic = coded.matrix.names[position], []
            for number, call in enumerate((node for node in term if is_special(node, "mo")), 1):
                given, simplex = arguments_of(call), f"{coefficient}{number}"
                simplex = shared.setdefault((given["x"], given["id"]), simplex) if "id" in given else simplex
                monotonic.append(Monotonic(simplex, len(frame.memory[call, "steps"]) - 1, f"{HIDDEN}{call}"))
            rest = f"{HIDDEN}rest of {parameter}: {coefficient}"
            yield position, SpecialColumn(parameter, coefficient, rest, tuple(monotonic), imputed)


def _stand_ins(frame: Scope, keep: Mask | slice, values: Mapping[Call, Value]) -> dict[str, Floats]:
    found = {}
    for call, value in values.items():
        assert isinstance(value, Numbers)
        if call.function == "mo":
            found[f"{HIDDEN}{call}"] = value.values
        else:
            name = _column_of(call)
            found[imputed_name(name)] = value.values
            found[missing_name(name)] = np.isnan(frame.numbers(Name(name))[keep]) * 1.0
    return found


def _column_of(call: Call) -> str:
    column = arguments_of(call)["x"]
    assert isinstance(column, Name)
    return column.name
