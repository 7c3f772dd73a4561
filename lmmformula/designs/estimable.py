"""Refuses a design whose effects the data cannot tell apart, and finds a formula that works."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import chain, combinations, islice, product

import numpy as np

from ..arrays import Floats
from ..errors import DataError, Error, list_some
from ..formula import Name
from ..formula.terms import INTERCEPT, Term, Terms, label
from .coding import Coded, Values
from .design import Design
from .encoding import Encoder
from .values import Factor, distinct_rows

_COLLINEAR = 1e-7  # R's tolerance, here on centred columns of length 1
_CONSTANT = 1e-13
_CHUNK_ROWS = 20_000
_MOST_REPAIRS = 20


@dataclass(frozen=True)
class Aliased:
    """Columns that the others determine, because some cells are empty."""

    columns: frozenset[str]
    cause: str


def check_estimable(
    design: Design, has_prior: Callable[[str, str], bool] | None = None
) -> dict[str, Aliased]:
    """Raise a `DataError` for constant or collinear columns, empty cells, or a group with one level.

    The test does not depend on the predictors' units. The message ends with a formula that passes it.
    Given which parameters' columns have the user's priors, those may be collinear. The columns that empty
    cells leave without a meaning are then given back, and not refused.
    """
    encoder, found = design.encoder, {}
    for parameter, terms in encoder.layout.terms.items():
        coded = encoder.code(terms)
        redundant = _redundant(coded)
        if redundant and has_prior:
            if all(has_prior(parameter, name) for name in _confounded(coded)):
                redundant = {}
            elif all(causes := [_empty_cell_behind(encoder, terms, coded, column) for column in redundant]):
                names = frozenset(coded.matrix.names[column] for column in redundant)
                found[parameter], redundant = Aliased(names, causes[0]), {}
        faults = [_explain(encoder, terms, coded, *first) for first in islice(redundant.items(), 1)]
        if fault := next(chain(faults, _faults_of_groups(encoder, terms, bool(has_prior))), None):
            left = design.formulas.left.text if parameter == "mu" else str(Name(parameter))
            left += " | mi()" * (parameter in design.formulas.further_responses)
            if redundant and has_prior:
                fault += " Priors of your own on all those effects would let it be fitted."
            raise DataError(f"{fault} This formula works:\n    {left} ~ {_repaired(encoder, terms)}")
    return found


def _confounded(coded: Coded) -> list[str]:
    """The slopes that can change together and leave the fit as it is."""
    triangle = np.linalg.qr(
        coded.matrix.values / np.linalg.norm(coded.matrix.values, axis=0).clip(1e-300), mode="r"
    )
    _, lengths, axes = np.linalg.svd(triangle)
    is_free = np.abs(axes[np.count_nonzero(lengths > _COLLINEAR) :]).max(axis=0, initial=0) > 1e-5
    names = zip(coded.matrix.names, coded.r_names, is_free | ~is_free.any(), strict=True)
    return [name for name, r_name, is_it in names if is_it and r_name != "(Intercept)"]


def _faults_of_groups(encoder: Encoder, terms: Terms, allows_empty_cells: bool) -> Iterator[str]:
    for bar in terms.bars:
        levels = encoder.group(bar.group).levels
        if len(levels) < 2:
            yield (
                f"the grouping factor '{label(bar.group)}' has the one level '{levels[0]}', so there is no "
                "variation between groups to estimate."
            )
        for term in _constant_slopes(encoder, bar.effects):
            if allows_empty_cells and _empty_cells(encoder, term, encoder.values(bar.effects)):
                continue
            yield f"'{label(term)}' is constant, so its effect cannot vary in {bar.written.text}."


def _is_constant(values: Floats) -> np.ndarray:
    return np.ptp(values, axis=0) <= _CONSTANT * np.maximum(values.max(axis=0), -values.min(axis=0))


def _constant_slopes(encoder: Encoder, effects: Terms) -> list[Term]:
    coded = encoder.code(effects)
    values = coded.matrix.values
    is_idle = _is_constant(values) if effects.intercept else ~values.any(axis=0)
    return [
        term
        for term in effects.terms
        if is_idle[list(coded.terms.get(label(term), ()))].all() and term != (INTERCEPT,)
    ]


def _redundant(coded: Coded) -> dict[int, list[int]]:
    """Map each column that earlier columns determine to those columns."""
    values = coded.matrix.values
    if values.size == 0:
        return {}
    is_constant = _is_constant(values)
    intercepts = np.flatnonzero(is_constant & (values[0] != 0))[:1].tolist() or _stand_in_for_intercept(coded)
    # Centring keeps a predictor far from zero, such as a date, from passing for the intercept.
    means = values.mean(axis=0) if intercepts else np.zeros(values.shape[1])
    sizes = np.maximum(values.max(axis=0) - means, means - values.min(axis=0))
    is_idle = is_constant if intercepts else sizes == 0
    redundant: dict[int, list[int]] = {int(i): [] for i in np.flatnonzero(is_idle) if i not in intercepts}
    columns = np.setdiff1d(np.flatnonzero(~is_idle), intercepts).astype(np.intp)
    triangle = np.empty((0, len(columns)))
    for start in range(0, len(values), _CHUNK_ROWS):
        chunk = (values[start : start + _CHUNK_ROWS, columns] - means[columns]) / sizes[columns]
        triangle = np.linalg.qr(np.vstack([triangle, chunk]), mode="r")
    triangle /= np.linalg.norm(triangle, axis=0)
    if len(triangle) < len(columns) or (np.abs(np.diag(triangle)) < _COLLINEAR).any():
        basis = np.zeros((len(triangle), len(triangle)))
        independent: list[int] = []
        for i, column in enumerate(triangle.T):
            found = basis[: len(independent)]
            rest = column - (found @ column) @ found
            rest -= (found @ rest) @ found
            if (length := np.linalg.norm(rest)) >= _COLLINEAR:
                basis[len(independent)] = rest / length
                independent.append(i)
            elif any(redundant.values()):
                redundant[int(columns[i])] = []  # only the first is explained
            else:
                weights = np.linalg.lstsq(triangle[:, independent], column)[0]
                redundant[int(columns[i])] = columns[independent][np.abs(weights) > 1e-5].tolist()
    return dict(sorted(redundant.items()))


def _stand_in_for_intercept(coded: Coded) -> list[int]:
    """Find indicators that sum to 1, and give one that the intercept could replace."""
    for columns in coded.terms.values():
        block = coded.matrix.values[:, columns]
        if (block.sum(axis=1) == 1).all():
            return [columns[np.flatnonzero(block.any(axis=0))[0]]]
    return []


def _term_of(terms: Terms, coded: Coded, column: int) -> Term:
    return next((term for term in terms.terms if column in coded.terms.get(label(term), ())), (INTERCEPT,))


def _empty_cell_behind(encoder: Encoder, terms: Terms, coded: Coded, column: int) -> str:
    """An empty cell can make a main effect redundant before its interaction is reached."""
    term, values = _term_of(terms, coded, column), encoder.values(terms)
    crossings = [
        x for x in terms.terms if {*term} < {*x} and all(isinstance(values.get(v), Factor) for v in x)
    ]
    return next(
        filter(None, (_empty_cells(encoder, crossing, values) for crossing in (term, *crossings))), ""
    )


def _explain(encoder: Encoder, terms: Terms, coded: Coded, column: int, others: list[int]) -> str:
    name = coded.r_names[column]
    if cause := _empty_cell_behind(encoder, terms, coded, column):
        return f"{cause}, so it cannot be estimated."
    if not others:
        value = coded.matrix.values[0, column]
        return f"'{name}' is constant ({value:g} in every row used), so its effect cannot be estimated."
    rows, count = coded.matrix.values.shape
    cause = f" There are {count} columns for {rows} distinct rows." if count > rows else ""
    return (
        f"the predictors are collinear: '{name}' can be computed from "
        f"{list_some([repr(coded.r_names[i]) for i in others], 8)}, so their effects are confounded.{cause}"
    )


def _empty_cells(encoder: Encoder, term: Term, values: Values) -> str:
    factors = {node: value for node in term if isinstance(value := values.get(node), Factor)}
    if len(factors) > 1:
        _, examples = distinct_rows([factor.codes for factor in factors.values()], encoder.rows)
        seen = set(
            zip(*(factor.by_level(factor.levels, "")[examples] for factor in factors.values()), strict=True)
        )
        empty = (
            cell for cell in product(*(factor.levels for factor in factors.values())) if cell not in seen
        )
        cells = [
            " and ".join(f"{x} = '{y}'" for x, y in zip(factors, cell, strict=True))
            for cell in islice(empty, 4)
        ]
        if cells:
            listed = f"{', or '.join(cells[:3])}{', among others' * (len(cells) > 3)}"
            return f"the interaction '{label(term)}' has an empty cell (no row has {listed})"
    return ""


def _repaired(encoder: Encoder, terms: Terms) -> Terms:
    bars = []
    for bar in terms.bars:
        idle = _constant_slopes(encoder, bar.effects)
        effects = replace(bar.effects, terms=tuple(term for term in bar.effects.terms if term not in idle))
        if len(encoder.group(bar.group).levels) > 1 and (effects.intercept or effects.terms):
            bars.append(replace(bar, effects=effects))
    terms = replace(terms, bars=tuple(bars))
    if _works(encoder, terms):
        return terms
    # R's coding alone can repeat a column, as in a:b with an intercept. Then nothing need be lost.
    values = encoder.values(terms)
    has_cells = any(len(x) > 1 and all(isinstance(values.get(v), Factor) for v in x) for x in terms.terms)
    for candidate in (replace(terms, intercept=terms.intercept and not has_cells), _with_margins(terms)):
        if _works(encoder, candidate) and _rank(encoder, candidate) == _rank(encoder, terms):
            return candidate
    for _ in range(_MOST_REPAIRS):
        coded = encoder.code(terms)
        if not (redundant := _redundant(coded)):
            return terms
        faulty = {frozenset(_term_of(terms, coded, column)) for column in redundant}
        terms = replace(terms, terms=tuple(x for x in terms.terms if not any(f <= set(x) for f in faulty)))
    return replace(terms, intercept=True, terms=())


def _with_margins(terms: Terms) -> Terms:
    small = (term for term in terms.terms if len(term) <= 6)
    margins = (part for term in small for size in range(1, len(term)) for part in combinations(term, size))
    return replace(terms, terms=tuple(sorted(dict.fromkeys([*terms.terms, *margins]), key=len)))


def _rank(encoder: Encoder, terms: Terms) -> int:
    coded = encoder.code(terms)
    return len(coded.r_names) - len(_redundant(coded))


def _works(encoder: Encoder, terms: Terms) -> bool:
    try:
        return not _redundant(encoder.code(terms))
    except Error:
        return False
