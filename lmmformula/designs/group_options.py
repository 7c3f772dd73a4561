"""The arrays behind `gr(by =, cov =)` and `mm()`."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ..arrays import Floats
from ..errors import DataError, did_you_mean, list_some, name_rows
from ..formula.grouping import GroupOptions
from ..io.column_types import tidy_cell
from .frames import Frame
from .records import GroupTerm, Matrix
from .values import Factor, Mask, distinct_rows, level_name

MAX_RELATED_LEVELS = 2_000
type Covariances = Mapping[str, Any] | None


def read_covariances(data2: Covariances) -> dict[str, dict[str, dict[str, float]]]:
    """Each matrix in JSON's types, by column and row."""
    if data2 is not None and not isinstance(data2, Mapping):
        raise DataError('data2 maps a name to a covariance matrix, as in {"A": matrix}.')
    found = {}
    for name, given in (data2 or {}).items():
        try:
            table = pd.DataFrame(given).astype(float)
        except (TypeError, ValueError):
            table = pd.DataFrame()
        if not 0 < len(table) == table.shape[1] <= MAX_RELATED_LEVELS:
            raise DataError(
                f"'{name}' in data2 must be a square matrix of numbers, with up to {MAX_RELATED_LEVELS:,} "
                "rows."
            )
        # A bare array has no names, and so follows the order of the levels.
        is_named = [not isinstance(axis, pd.RangeIndex) for axis in table.axes]
        rows, columns = (
            [tidy_cell(level_name(x)) for x in axis] if any(is_named) else [f"#{k}" for k in axis]
            for axis in (table.axes[not is_named[0]], table.axes[is_named[1]])
        )
        if sorted(rows) != sorted(set(columns)):
            raise DataError(f"the rows and columns of '{name}' must name the same levels, each once.")
        found[str(name)] = table.set_axis(rows).set_axis(columns, axis=1).to_dict()
    return found


def members_of(frame: Frame, options: GroupOptions, keep: Mask | slice) -> list[Factor]:
    """Each column of `mm()`, with the levels of them all."""
    factors = [frame.labels(node).take(keep).used() for node in options.members]
    levels = tuple(dict.fromkeys(level for factor in factors for level in factor.levels))
    return [factor.with_levels(replace(factor, levels=levels).sorted().levels) for factor in factors]


def with_options(
    term: GroupTerm, options: GroupOptions, frame: Frame, keep: Mask | slice, covariances: Covariances
) -> GroupTerm:
    if options.members:
        codes = [factor.with_levels(term.levels).codes for factor in members_of(frame, options, keep)]
        term = replace(term, members=tuple(zip(codes, _weights(frame, options, keep), strict=True)))
    if options.covariance:
        key = (options.covariance, term.group, "root")
        root = frame.remember(key, lambda: _root(options, term, covariances or {}))
        if unknown := term.levels[len(root) :]:
            raise DataError(
                f"'{options.covariance}' relates only the fitted levels of '{term.group}', and not "
                f"{list_some(unknown)}. Give groups=False."
            )
        term = replace(term, mixing=root)
    return _stratified(term, options, frame, keep) if options.by else term


def _weights(frame: Frame, options: GroupOptions, keep: Mask | slice) -> Floats:
    rows = len(frame.table.index[keep])
    weights = np.array(
        [frame.numbers(x)[keep] for x in options.weights] or np.ones((len(options.members), rows))
    )
    if not options.is_scaled:
        return weights
    if (is_bad := (weights < 0).any(axis=0) | ~weights.any(axis=0)).any():
        where = name_rows(frame.table.index[keep], is_bad)
        raise DataError(f"the weights of mm() are negative or all zero in {where}. Correct them.")
    return weights / weights.sum(axis=0)


def _root(options: GroupOptions, term: GroupTerm, covariances: Mapping[str, Any]) -> Floats:
    name = str(options.covariance)
    if name not in covariances:
        hint = did_you_mean(name, covariances) or f" Give it as data2={{{name!r}: matrix}}."
        raise options.call.error(f"there is no matrix '{name}'.{hint}")
    table = pd.DataFrame(covariances[name])
    if table.index[0] == "#0":
        if len(table) != len(term.levels):
            raise DataError(
                f"'{name}' has {len(table)} rows without names, but '{term.group}' has {len(term.levels)} "
                "levels. Give a DataFrame with the levels as its index and columns."
            )
        table = table.set_axis(term.levels).set_axis(term.levels, axis=1)
    if lacking := [level for level in term.levels if level not in table.index]:
        raise DataError(
            f"'{name}' lacks the level {list_some(lacking)} of '{term.group}'. Add its row and column."
        )
    matrix = table.loc[list(term.levels), list(term.levels)].to_numpy()
    if not np.allclose(matrix, matrix.T, rtol=1e-6, atol=1e-9 * np.abs(matrix).max()):
        raise DataError(f"'{name}' is not symmetric, or has missing values, so it is no covariance matrix.")
    variances, axes = np.linalg.eigh(matrix)
    if variances[0] <= 1e-12 * variances[-1]:
        raise DataError(
            f"'{name}' is not positive definite (its smallest eigenvalue is {variances[0]:.3g}), so it is no "
            "covariance matrix. Look for levels that it makes identical."
        )
    # Along its own axes, balanced data leave the effects nearly independent, which suits the sampler.
    return axes * np.sqrt(variances)


def _stratified(term: GroupTerm, options: GroupOptions, frame: Frame, keep: Mask | slice) -> GroupTerm:
    """A copy of the columns for each level of `by`, which is zero in the rows of the others."""
    assert options.by
    by = frame.labels(options.by).take(keep)
    levels = frame.remember((options.by, "strata"), lambda: by.used().levels)
    if (codes := by.with_levels(levels).codes).min() < 0:
        raise DataError(f"the new data give '{options.by.text}' a level that was not fitted.")
    examples = distinct_rows([term.codes, codes], len(codes))[1]
    if (is_mixed := np.bincount(term.codes[examples], minlength=len(term.levels)) > 1).any():
        raise DataError(
            f"by = {options.by.text} must be constant within each level of '{term.group}', but it varies in "
            f"{list_some(np.array(term.levels)[is_mixed])}. For an SD in each condition, write "
            f"(0 + {options.by.text} | {term.group})."
        )
    matrix = term.matrix
    index, examples = distinct_rows([matrix.index, codes], len(codes))
    own = np.eye(len(levels))[codes[examples], :, None] * matrix.values[matrix.index[examples], None]
    strata = tuple(f"{options.by.text}{level}" for level in levels for _ in matrix.names)
    return replace(
        term, matrix=Matrix(matrix.names * len(levels), own.reshape(len(own), -1), index), strata=strata
    )
