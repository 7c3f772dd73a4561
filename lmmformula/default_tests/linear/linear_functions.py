"""The quantities that users read, as weights on the coefficients of `LinearTerms`.

Each function gives a table with a row for each quantity and a column for each coefficient.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd

from ...arrays import Floats
from ...designs.coding import build_matrix, equal_prior_blocks, mean_of
from ...designs.column_words import name_columns
from ...designs.values import Basis, Factor, Numbers, Value
from ...errors import Error
from ...formula import Expression
from ...formula.terms import Term, label
from ..table_inputs import spell
from .linear_terms import LinearTerms, root_mean_square

_MOST_CELLS = 10_000
_ROUNDING = 1e-9


def marginal_means(encoded: LinearTerms, factors: Sequence[str]) -> pd.DataFrame:
    """Other factors' levels count equally, and numbers are at their means."""
    levels = {spell(node): x.levels for node, x in _values(encoded).items() if isinstance(x, Factor)}
    shape = [len(levels[name]) for name in factors]
    if np.prod(shape, dtype=float) > _MOST_CELLS:
        raise Error(f"these factors have more than {_MOST_CELLS:,} combinations. Ask for the means of fewer.")
    codes = dict(zip(factors, np.indices(shape).reshape(len(shape), int(np.prod(shape))), strict=True))
    rows = np.zeros((int(np.prod(shape)), len(encoded.centres)))
    for term in _terms(encoded):
        names = [spell(node) for node in term]
        others = tuple(k for k, name in enumerate(names) if name not in codes)
        averaged = _columns(encoded, term, at_means=True).mean(axis=others)
        rows[:, encoded.columns[label(term)]] = averaged[
            tuple(codes[name] for name in names if name in codes)
        ]
    rows = (rows - encoded.centres) / encoded.widths
    rows[:, 0] = 1
    if len(factors) > 1:
        return pd.DataFrame(
            rows, pd.MultiIndex.from_product([levels[name] for name in factors], names=factors)
        )
    return pd.DataFrame(rows, pd.Index(levels[factors[0]], name=factors[0]) if factors else ["all"])


def level_effects(encoded: LinearTerms) -> pd.DataFrame:
    """As in JASP: the grand mean, each level's or cell's departure from it, and the covariates' slopes.

    The index holds each one's name, its term and the words for it.
    """
    values, index, rows = (
        _values(encoded),
        [("Intercept", "", "Grand mean")],
        [marginal_means(encoded, []).to_numpy()],
    )
    for term in _terms(encoded):
        columns = _columns(encoded, term, at_means=False)
        own = np.zeros((columns[..., 0].size, len(encoded.widths)))
        own[:, encoded.columns[label(term)]] = columns.reshape(len(own), -1)
        rows.append(own / encoded.widths)
        for cell in product(*(_suffixes(values[node]) for node in term)):
            parts = list(zip(term, cell, strict=True))
            name = ":".join(f"{node}[{x}]" if x else str(node) for node, x in parts)
            index.append(
                (
                    name,
                    label(term),
                    " × ".join(f"{spell(node)} ({x})" if x else spell(node) for node, x in parts),
                )
            )
    return pd.DataFrame(np.vstack(rows), pd.MultiIndex.from_tuples(index))


def regression_coefficients(encoded: LinearTerms) -> pd.DataFrame:
    """As `lm` and `lmm.fit` code them, and indexed as `level_effects` is."""
    coded = encoded.design.encoder.code(encoded.design.encoder.layout.terms["mu"])
    names, rows = coded.matrix.names, np.unique(coded.matrix.index, return_index=True)[1]
    centres = coded.matrix.values.mean(axis=0)[1:]
    widths = root_mean_square(coded.matrix.values[:, 1:] - centres)
    own = np.column_stack([np.ones(len(rows)), (coded.matrix.values[:, 1:] - centres) / widths])
    weights = np.linalg.lstsq(own, np.column_stack([np.ones(len(rows)), encoded.matrix[rows, 1:]]))[0]
    # Exact zeros keep a coefficient at exactly zero in the models that lack it.
    weights[np.abs(weights) < _ROUNDING * np.abs(weights).max(axis=1, keepdims=True)] = 0
    weights[1:] /= widths[:, None]
    weights[0] -= centres @ weights[1:]
    words = name_columns(encoded.design.encoder, encoded.design.encoder.layout.terms["mu"])
    index = [("Intercept", "", "Intercept")]
    index += [(names[k], term, words[names[k]]) for term, columns in coded.terms.items() for k in columns]
    return pd.DataFrame(weights, pd.MultiIndex.from_tuples(index))


def _terms(encoded: LinearTerms) -> tuple[Term, ...]:
    return encoded.design.encoder.layout.terms["mu"].terms


def _values(encoded: LinearTerms) -> dict[Expression, Value]:
    return encoded.design.encoder.values(encoded.design.encoder.layout.terms["mu"])


def _suffixes(value: Value) -> Sequence[str]:
    return value.levels if isinstance(value, Factor) else value.suffixes if isinstance(value, Basis) else [""]


def _columns(encoded: LinearTerms, term: Term, *, at_means: bool) -> Floats:
    """A term's columns with an axis for each variable. Numbers are at their means, or else count one unit."""
    values = _values(encoded)
    blocks = equal_prior_blocks(encoded.design.encoder.layout.terms["mu"], values)
    means = (
        {node: mean_of(x) for node in term if not isinstance(x := values[node], Factor)} if at_means else {}
    )
    shape = [1 if node in means else len(_suffixes(values[node])) for node in term]
    grid: dict[Expression, Value] = {}
    for node, codes in zip(term, np.indices(shape).reshape(len(term), -1), strict=True):
        match value := values[node]:
            case Factor():
                grid[node] = replace(value, codes=codes)
            case Basis():
                grid[node] = replace(
                    value, codes=codes, rows=means[node][None] if at_means else np.eye(len(value.suffixes))
                )
            case _:
                grid[node] = Numbers(np.full(len(codes), means.get(node, 1.0)))
    matrix = build_matrix([x for x in blocks if x.term == term], grid, int(np.prod(shape)), means).matrix
    return matrix.values[matrix.index].reshape(*shape, -1)
