"""Terms to columns, by R's rules for when a factor gets contrasts and when a column for each level."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np
import pandas as pd

from ..arrays import Floats
from ..errors import DataError, FormulaError, list_some
from ..formula import Expression
from ..formula.terms import INTERCEPT, Term, Terms, label
from .contrasts import contrast_matrix
from .records import Matrix, SpecialCoefficient
from .special_calls import is_special, kind_of
from .values import Basis, Factor, Numbers, Value, distinct_rows

MAX_COLUMNS = 5_000
MAX_ENTRIES = 250_000_000

_BRMS_SPELLING = str.maketrans(
    dict.fromkeys(" ()[],\"'?`", "")
    | {"+": "P", "-": "M", "*": "MU", "/": "D", "^": "E", "=": "EQ", "$": "USD"}
)

type Values = Mapping[Expression, Value]


@dataclass(frozen=True)
class ColumnBlock:
    """A product of variables: all or part of one term's columns."""

    term: Term  # empty for the intercept
    variables: Term
    indicators: frozenset[Expression] = frozenset()  # factors with a column for each level
    centred: frozenset[Expression] = frozenset()  # numbers less their mean, factors with equal priors
    weight: float = 1.0


@dataclass(frozen=True)
class Coded:
    """A matrix, with R's names for its columns and the columns of each term."""

    matrix: Matrix
    r_names: tuple[str, ...]
    terms: Mapping[str, tuple[int, ...]]


def r_blocks(terms: Terms, values: Values) -> list[ColumnBlock]:
    """Lay out the columns of R's `model.matrix`.

    A factor gets contrasts if the rest of its term is empty or lies within an earlier term.
    Without an intercept, the first factor takes its place.
    """
    blocks = [ColumnBlock((), ())] if terms.intercept else []
    needs_intercept = terms.has_cell_means and not terms.intercept and (INTERCEPT,) not in terms.terms
    bits = {variable: 1 << i for i, variable in enumerate((*terms.variables, INTERCEPT))}
    earlier = [0]
    for term in terms.terms:
        mask = sum(bits[variable] for variable in term)
        factors = [variable for variable in term if isinstance(values.get(variable), Factor)]
        rests = {factor: mask & ~bits[factor] for factor in factors}
        indicators = {factor for factor, rest in rests.items() if all(rest & ~other for other in earlier)}
        if needs_intercept and factors:
            indicators.add(factors[0])
            needs_intercept = False
        blocks.append(ColumnBlock(term, tuple(v for v in term if v != INTERCEPT), frozenset(indicators)))
        earlier.append(mask)
    return blocks


def equal_prior_blocks(terms: Terms, values: Values) -> list[ColumnBlock]:
    """Lay out an intercept and the same terms with contrasts only, spanning what R's columns span.

    A factor's indicators are split into their mean and their contrasts, and each piece goes to the first
    term that holds it. So `0 + a:b` gets one column fewer than it has cells. A variable is centred unless
    that would change the model, as it would in `x:a` without `a`.
    """
    pieces = {frozenset[Expression](): ColumnBlock((), ())}
    for block in r_blocks(terms, values):
        indicators = [variable for variable in block.variables if variable in block.indicators]
        for count in range(len(indicators), -1, -1):
            for averaged in combinations(indicators, count):
                variables = tuple(variable for variable in block.variables if variable not in averaged)
                weight = math.prod(_width(values[factor], True) for factor in averaged) ** -0.5
                pieces.setdefault(frozenset(variables), ColumnBlock(block.term, variables, weight=weight))
    blocks = []
    for piece, block in pieces.items():
        centred, margins = set(), [piece]
        for variable in sorted(block.variables, key=lambda v: not isinstance(values[v], Factor)):
            smaller = [margin - {variable} for margin in margins]
            if all(margin in pieces for margin in smaller):
                centred.add(variable)
                margins += smaller
        blocks.append(replace(block, centred=frozenset(centred)))
    return blocks


def mean_of(value: Numbers | Basis) -> Floats:
    """Average each column of a numeric variable over the rows."""
    if isinstance(value, Numbers):
        return value.values.mean(keepdims=True)
    return np.bincount(value.codes, minlength=len(value.rows)) @ value.rows / len(value.codes)


def build_matrix(
    blocks: Sequence[ColumnBlock], values: Values, rows: int, means: Mapping[Expression, Floats] | None = None
) -> Coded:
    """Build the columns on the distinct rows only. Each factor must carry its contrast."""
    widths = [
        math.prod(_width(values[v], v in block.indicators) for v in block.variables) for block in blocks
    ]
    variables = list(dict.fromkeys(variable for block in blocks for variable in block.variables))
    index, examples = distinct_rows([_codes(values[variable]) for variable in variables], rows)
    if sum(widths) > MAX_COLUMNS or sum(widths) * len(examples) > MAX_ENTRIES:
        widest = blocks[int(np.argmax(widths))].term
        raise widest[0].error(
            f"the matrix would have {sum(widths):,} columns ({max(widths):,} for '{label(widest)}') and "
            f"{len(examples):,} distinct rows. The limits are {MAX_COLUMNS:,} columns and {MAX_ENTRIES:,} "
            "entries. A factor with many levels belongs in a group term, such as (1 | id)."
        )
    cells = {variable: values[variable].take(examples) for variable in variables}
    matrix = np.empty((len(examples), sum(widths)))
    names: list[str] = []
    spelt: list[str] = []
    terms: dict[str, tuple[int, ...]] = {}
    for block, width in zip(blocks, widths, strict=True):
        product, parts = np.full((len(examples), 1), block.weight), [""]
        for variable in block.variables:
            value = cells[variable]
            if isinstance(value, Factor) and variable in block.centred:
                value = replace(value, contrast=("equal_prior", None))
            columns, suffixes = _columns(value, variable in block.indicators)
            if means and variable in means and variable in block.centred:
                columns = columns - means[variable]
            with np.errstate(over="ignore", invalid="ignore"):
                product = (columns[:, :, None] * product[:, None, :]).reshape(len(examples), -1)
            stem = kind_of(variable).stem(variable) if is_special(variable) else variable
            parts = [f"{part}:{stem}{suffix}" for suffix in suffixes for part in parts]
        if not np.isfinite(product).all():
            raise DataError(f"the values of '{label(block.term)}' are too large to multiply. Rescale them.")
        matrix[:, len(names) : len(names) + width] = product + 0.0  # no negative zeros
        if block.variables:
            own = tuple(range(len(names), len(names) + width))
            terms[label(block.term)] = terms.get(label(block.term), ()) + own
        names += [part[1:] or ("Intercept" if block.term else "(Intercept)") for part in parts]
        spelt += [_coefficient(name, block.variables) for name in names[len(spelt) :]]
    return Coded(Matrix(tuple(spelt), matrix, index), tuple(names), terms)


def brms_spelling(name: str) -> str:
    return name.translate(_BRMS_SPELLING)


def _coefficient(r_name: str, variables: Term) -> str:
    for call in filter(is_special, variables):
        name = SpecialCoefficient(brms_spelling(r_name))
        name.prefix = kind_of(call).coefficient_prefix
        return name
    return brms_spelling(r_name)


def factors_of_columns(
    blocks: Sequence[ColumnBlock], values: Values, variable: Expression, rows: np.ndarray
) -> tuple[Floats, Floats]:
    """One variable's factor in each column, in some rows and at its mean, which weighs levels equally."""
    value, found = values[variable], []
    every = replace(value, codes=np.arange(len(value.levels))) if isinstance(value, Factor) else value
    for block in blocks:
        widths = [_width(values[v], v in block.indicators) for v in block.variables]
        own = np.ones((len(rows) + 1, math.prod(widths)))
        if variable in block.variables:
            place, indicators = block.variables.index(variable), variable in block.indicators
            columns = [_columns(value.take(rows), indicators)[0], _columns(every, indicators)[0].mean(axis=0)]
            own = np.vstack(columns)[:, np.arange(own.shape[1]) // math.prod(widths[:place]) % widths[place]]
        found.append(own)
    return np.hstack(found)[:-1], np.hstack(found)[-1]


def refuse_shared_names(coded: Coded) -> None:
    """Refuse two columns that would be the same coefficient in priors and summaries."""
    seen: dict[str, str] = {}
    for name, r_name in zip(coded.matrix.names, coded.r_names, strict=True):
        if name in seen:
            raise FormulaError(
                f"the columns {list_some([repr(seen[name]), repr(r_name)])} would both have the coefficient "
                f"name '{name}'. Rename one of the variables or levels."
            )
        seen[name] = r_name


def _codes(value: Value) -> np.ndarray:
    return pd.factorize(value.values)[0] if isinstance(value, Numbers) else value.codes


def _width(value: Value, indicators: bool) -> int:
    if isinstance(value, Factor):
        return len(value.levels) - (not indicators)
    return len(value.suffixes) if isinstance(value, Basis) else 1


def _columns(value: Value, indicators: bool) -> tuple[Floats, tuple[str, ...]]:
    if isinstance(value, Numbers):
        return value.values[:, None], ("",)
    if isinstance(value, Basis):
        return value.rows[value.codes], value.suffixes
    if indicators:
        return np.eye(len(value.levels))[value.codes], value.levels
    assert value.contrast is not None
    name, base = value.contrast
    contrasts, suffixes = contrast_matrix(
        name, value.levels, value.levels.index(base) if base in value.levels else 0
    )
    return contrasts[value.codes], suffixes
