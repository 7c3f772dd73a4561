"""A formula's terms as standardised columns, which can be evaluated again for other imputed values."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from ..arrays import Floats
from ..designs.coding import Coded, build_matrix, r_blocks
from ..designs.frames import Frame
from ..designs.special_calls import ordinary_form
from ..designs.values import Basis, Codes, Factor, Mask, Numbers, Value, crossed, distinct_rows, factor_of
from ..formula import Call, Expression
from ..formula.terms import INTERCEPT, Term, Terms
from .variables import group_codes


def call(function: str, *arguments: Expression) -> Call:
    return Call(function, arguments, (None,) * len(arguments))


def population_terms(terms: Terms) -> list[Term]:
    """An offset counts as a term, whose coefficient an imputation is free to estimate."""
    return [*terms.terms, *((offset,) for offset in terms.offsets)]


def varying_terms(terms: Terms) -> dict[Term, list[Term]]:
    """The slopes that vary by each grouping factor."""
    found: dict[Term, list[Term]] = {}
    for bar in terms.bars:
        found.setdefault(bar.group, []).extend(bar.effects.terms)
    return found


def levels_of(frame: Frame, group: Term) -> Codes:
    parts = [frame.labels(node) for node in group]
    return group_codes(":".join(node.text for node in group), crossed(parts, "\x1f"), frame.table.index)


def is_same_grouping(first: Codes, second: Codes) -> bool:
    return bool(first.max() == second.max() == len(distinct_rows([first, second], len(first))[1]) - 1)


def residuals(x: Floats, y: Floats) -> Floats:
    return y - x @ np.linalg.lstsq(x, y, rcond=1e-9)[0]


class TermMatrix:
    """An intercept and some terms, with the levels, centres and spreads of the frame that it was made on."""

    def __init__(self, terms: Iterable[Term], frame: Frame) -> None:
        distinct = {frozenset(term): term for term in terms if term != (INTERCEPT,)}
        self.terms = Terms(True, tuple(sorted(distinct.values(), key=len)))
        self._levels: dict[Expression, tuple[str, ...]] = {}
        coded, _ = self._code(frame)
        self.columns = coded.terms  # by the terms' labels
        matrix = coded.matrix.values[coded.matrix.index]
        spreads = matrix.std(axis=0)
        is_constant = spreads <= 1e-12 * np.abs(matrix).max(axis=0)
        self._centres, self._spreads = matrix.mean(axis=0), np.where(is_constant, 1.0, spreads)
        self._centres[0] = 0

    def __call__(self, frame: Frame) -> tuple[Floats, Mask]:
        """The columns, and the rows in which all are defined."""
        coded, is_defined = self._code(frame)
        return ((coded.matrix.values - self._centres) / self._spreads)[coded.matrix.index], is_defined

    def _code(self, frame: Frame) -> tuple[Coded, Mask]:
        values: dict[Expression, Value] = {}
        is_defined = np.ones(len(frame.table), bool)
        for node in self.terms.variables:
            value = frame.value(ordinary_form(node))
            if isinstance(value, Factor) or (isinstance(value, Numbers) and value.logical):
                factor = factor_of(value)
                levels = factor.levels if isinstance(value, Numbers) else factor.used().levels
                value = factor.with_levels(self._levels.setdefault(node, levels))
                is_defined &= ~value.missing
                value = replace(value, codes=value.codes.clip(0), contrast=("treatment", None))
            elif isinstance(value, Basis):
                is_defined &= ~value.missing & np.isfinite(value.rows).all(axis=1)[value.codes]
                value = replace(value, codes=value.codes.clip(0), rows=_finite(value.rows))
            else:
                is_defined &= np.isfinite(value.values)
                value = Numbers(_finite(value.values))
            values[node] = value
        return build_matrix(r_blocks(self.terms, values), values, len(is_defined)), is_defined


def _finite(values: Floats) -> Floats:
    return np.where(np.isfinite(values), values, 0.0)
