"""Refuses a design whose effects the data cannot tell apart, and finds a formula that works."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations, islice, product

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


def check_estimable(design: Design) -> None:
    """Raise a `DataError` for constant or collinear columns, empty cells, or a group with one level.

    The test does not depend on the predictors' units. The message ends with a formula that passes it.
    """
    encoder = design.encoder
    for parameter, terms in encoder.layout.terms.items():
        if fault := next(_faults(encoder, terms), None):
            left = design.formulas.left.text if parameter == "mu" else str(Name(parameter))
            left += " | mi()" * (parameter in design.formulas.further_responses)
            raise DataError(f"{fault} This formula works:\n    {left} ~ {_repaired(encoder, terms)}")


def _faults(encoder: Encoder, terms: Terms) -> Iterator[str]:
    coded = encoder.code(terms)
    if redundant := _redundant(coded):
        yield _explain(encoder, terms, coded, *next(iter(redundant.items())))
    for bar in terms.bars:
        levels = encoder.group(bar.group).levels
        if len(levels) < 2:
            yield (
                f"the grouping factor '{label(bar.group)}' has the one level '{levels[0]}', so there is no "
                "variation between groups to estimate."
            )
        for term in _constant_slopes(encoder, bar.effects):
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


def _explain(encoder: Encoder, terms: Terms, coded: Coded, column: int, others: list[int]) -> str:
    term, name = _term_of(terms, coded, column), coded.r_names[column]
    values = encoder.values(terms)
    # An empty cell can make a main effect redundant before its interaction is reached.
    crossings = [
        x for x in terms.terms if {*term} < {*x} and all(isinstance(values.get(v), Factor) for v in x)
    ]
    for crossing in (term, *crossings):
        if cause := _empty_cells(encoder, crossing, values):
            return cause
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
            return (
                f"the interaction '{label(term)}' has an empty cell, so it cannot be estimated: no row has "
                f"{', or '.join(cells[:3])}{', among others' * (len(cells) > 3)}. "
                f"interaction({', '.join(map(str, factors))}) is one factor of the cells that occur."
            )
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
