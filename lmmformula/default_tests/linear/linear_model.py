"""The marginal likelihood of a linear model, given the prior variance of each of its terms.

The model is y = μ + Σ X_k β_k + noise, with β_k ~ N(0, g_k σ² I) and Jeffreys's prior on μ and σ².
Given the g, everything else integrates out: with W = [1, X, y], the Cholesky factor of W'W plus the
prior precisions holds both the determinant and the residual sum of squares. The columns of one
grouping factor (the people) never enter that matrix. They are eliminated person by person, and once
for all the people who have the same balanced design, so time does not grow with their number.

References
----------
Rouder, Morey, Speckman and Province (2012), Journal of Mathematical Psychology 56, 356-374.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ...arrays import Floats
from ...errors import DataError

type Codes = NDArray[np.intp]

_MOST_COLUMNS = 600
_MOST_NUMBERS = 10**8  # in the rows of the design
_NUMBERS_AT_ONCE = 2**17


@dataclass(frozen=True)
class GroupColumns:
    """Columns that are repeated for each level of a group, and share one g."""

    name: str
    values: Floats
    codes: Codes

    def spread(self, codes: Codes) -> Floats:
        """Give each value of `codes` its own copy of the columns."""
        rows, columns = self.values.shape
        spread = np.zeros((rows, codes.max() + 1, columns))
        spread[np.arange(rows), codes] = self.values
        return spread.reshape(rows, -1)


class LinearModel:
    """The cross-products that all the submodels of one design share.

    Parameters
    ----------
    y : array
    fixed : array
        The columns of every population term.
    groups : sequence of GroupColumns
        The group terms, which every submodel keeps.
    """

    def __init__(self, y: Floats, fixed: Floats, groups: Sequence[GroupColumns]) -> None:
        self.rows, self.group_count = len(y), len(groups)
        blocks, local_codes = _choose_blocks(groups, fixed.shape[1], self.rows)
        outer = {k: group.spread(group.codes) for k, group in enumerate(groups) if k not in local_codes}
        inner = {k: groups[k].spread(codes) for k, codes in local_codes.items()}
        self._outer_terms, self._inner_terms = _owners(outer), _owners(inner)
        standardised = (y - y.mean()) / y.std()
        w = np.column_stack([np.ones(self.rows), *outer.values(), fixed, standardised])
        self._cross = w.T @ w
        self._first_fixed = 1 + len(self._outer_terms)
        z = np.column_stack([np.empty((self.rows, 0)), *inner.values()])
        self._tabulate_blocks(z, w, blocks)

    def _tabulate_blocks(self, z: Floats, w: Floats, blocks: Codes) -> None:
        q, p = z.shape[1], w.shape[1]
        rows_of = np.split(np.argsort(blocks, kind="stable"), np.cumsum(np.bincount(blocks))[:-1])
        products = np.array([z[rows].T @ np.hstack([z[rows], w[rows]]) for rows in rows_of])
        sizes = np.einsum("bii->bi", products[:, :, :q])
        off_diagonal = np.abs(products[:, :, :q] - sizes[:, :, None] * np.eye(q)).sum(axis=(1, 2))
        is_balanced = off_diagonal <= 1e-12 * sizes.sum(axis=1)
        self._unbalanced = np.ascontiguousarray(products[~is_balanced].transpose(1, 2, 0))

        # Orthogonal columns with the same g and the same length act as one.
        lengths = sizes[is_balanced].ravel()
        terms = np.tile(self._inner_terms, is_balanced.sum())
        keys = np.column_stack([terms, lengths.astype(np.float32)])
        _, first, kind, self._counts = np.unique(
            keys, axis=0, return_index=True, return_inverse=True, return_counts=True
        )
        self._kind_terms, self._lengths = terms[first], lengths[first]
        crossed = products[is_balanced, :, q:].reshape(-1, p)
        sums = [crossed[kind == k].T @ crossed[kind == k] for k in range(len(first))]
        self._sums = np.array(sums).reshape(len(first), p, p)

    def submodel(self, factors: Sequence[Codes], covariates: Codes) -> "Submodel":
        """Give the model with some of the population terms, as a function of rows of log g.

        The columns of log g are the group terms, then the `factors`, then one for all the
        `covariates` if there are any. Those two hold positions in the matrix `fixed`.
        """
        chosen = np.concatenate([*factors, covariates]) + self._first_fixed
        kept = np.concatenate([np.arange(self._first_fixed), chosen, [len(self._cross) - 1]])
        of_factors = np.repeat(np.arange(len(factors)), [len(columns) for columns in factors])
        owners = np.concatenate([self._outer_terms, self.group_count + of_factors])
        diagonal, slopes = np.arange(1, 1 + len(owners)), slice(1 + len(owners), -1)
        cross = self._cross[np.ix_(kept, kept)]
        covariance = cross[slopes, slopes] / self.rows  # Zellner's prior precision, for centred columns
        constant = np.linalg.slogdet(covariance)[1] + self.rows * np.log(self.rows)
        sums = self._sums[:, kept][:, :, kept].reshape(len(self._sums), len(kept) ** 2)
        q = len(self._inner_terms)
        unbalanced = self._unbalanced[:, np.concatenate([np.arange(q), q + kept])]

        def precisions(log_g: Floats) -> tuple[Floats, Floats]:
            precision = np.exp(-log_g)
            pivots = precision[:, self._kind_terms] + self._lengths
            log_determinant = (np.log(pivots) + log_g[:, self._kind_terms]) @ self._counts
            matrix = cross - ((1 / pivots) @ sums).reshape(-1, len(kept), len(kept))
            if unbalanced.size:
                explained, log_pivots = _eliminate(unbalanced, precision[:, self._inner_terms])
                matrix -= explained
                log_determinant += log_pivots + unbalanced.shape[2] * log_g[:, self._inner_terms].sum(axis=1)
            matrix[:, diagonal, diagonal] += precision[:, owners]
            log_determinant += log_g[:, owners].sum(axis=1)
            if len(covariates):
                matrix[:, slopes, slopes] += precision[:, -1, None, None] * covariance
                log_determinant += len(covariates) * log_g[:, -1]
            return matrix, (constant - log_determinant) / 2

        step = max(1, _NUMBERS_AT_ONCE // (cross.size + unbalanced.size))
        return Submodel(precisions, step, self.rows, np.r_[0, self._first_fixed : len(kept) - 1])


@dataclass(frozen=True)
class Submodel:
    """Calling it gives the log Bayes factor against the intercept alone, for each row of log g."""

    # W'W plus the prior precisions, with the people eliminated; and the rest of the log Bayes factor.
    precisions: Callable[[Floats], tuple[Floats, Floats]]
    step: int  # the rows of log g that are taken at once
    rows: int
    population: Codes  # where the intercept and the population terms lie in that matrix

    def __call__(self, log_g: Floats) -> Floats:
        found = []
        for matrix, constant in self._in_parts(log_g):
            logs = np.log(np.einsum("sii->si", np.linalg.cholesky(matrix)))
            found.append(constant - logs[:, :-1].sum(axis=1) - (self.rows - 1) * logs[:, -1])
        return np.concatenate(found)

    def coefficients(self, log_g: Floats) -> tuple[Floats, Floats]:
        """Give the location and scale of their t distribution, for a response whose sum of squares is 1."""
        own = np.append(self.population, -1)
        inverse = np.concatenate([np.linalg.inv(x)[:, own][:, :, own] for x, _ in self._in_parts(log_g)])
        squares = 1 / inverse[:, -1:, -1:]
        slopes = -inverse[:, :-1, -1:] * squares
        scales = (inverse[:, :-1, :-1] * squares - slopes * slopes.transpose(0, 2, 1)) / (self.rows - 1)
        return slopes[..., 0] / np.sqrt(self.rows), scales / self.rows

    def _in_parts(self, log_g: Floats) -> Iterator[tuple[Floats, Floats]]:
        return (self.precisions(log_g[i : i + self.step]) for i in range(0, len(log_g), self.step))


def _eliminate(products: Floats, precision: Floats) -> tuple[Floats, Floats]:
    """Eliminate each block's own columns from [Z'Z, Z'W], for all blocks and values of g at once.

    LAPACK would spend most of its time on overhead, as the matrices are many and tiny.
    """
    q, _, blocks = products.shape
    work = np.repeat(products[None], len(precision), axis=0)
    log_pivots = np.zeros(len(precision))
    for j in range(q):
        pivot = work[:, j, j] + precision[:, j, None]
        log_pivots += np.log(pivot).sum(axis=1)
        row = work[:, j, j + 1 :]
        row /= np.sqrt(pivot)[:, None]
        for i in range(j + 1, q):
            work[:, i, i:] -= row[:, i - j - 1, None] * row[:, i - j - 1 :]
    whitened = work[:, :, q:].transpose(0, 2, 1, 3).reshape(len(precision), -1, q * blocks)
    return whitened @ whitened.transpose(0, 2, 1), log_pivots


def _owners(matrices: dict[int, Floats]) -> Codes:
    return np.array([term for term, matrix in matrices.items() for _ in matrix.T], dtype=np.intp)


def _choose_blocks(groups: Sequence[GroupColumns], fixed: int, rows: int) -> tuple[Codes, dict[int, Codes]]:
    """Pick the grouping factor whose elimination leaves the least work.

    Returns each row's block and, for each term nested in the blocks, its level within the block.
    """
    options = [(fixed, np.zeros(rows, dtype=np.intp), dict[int, Codes]())] if not groups else []
    for candidate in {id(group.codes): group.codes for group in groups}.values():
        nested = {k: _within(candidate, group.codes) for k, group in enumerate(groups)}
        local = {k: codes for k, codes in nested.items() if codes is not None}
        columns = sum((local.get(k, g.codes).max() + 1) * g.values.shape[1] for k, g in enumerate(groups))
        options.append((fixed + columns, candidate, local))
    columns, blocks, local = min(options, key=lambda option: option[0])
    if columns > (limit := min(_MOST_COLUMNS, _MOST_NUMBERS // rows)):
        raise DataError(
            f"this design needs {columns} columns beyond one block for each person, and the limit is "
            f"{limit}. Name numeric predictors in covariates=, average over trials or items, or use lmm.fit."
        )
    return blocks, local


def _within(blocks: Codes, codes: Codes) -> Codes | None:
    """Renumber levels from 0 in each block, or give `None` if some level spans two blocks."""
    block_of = np.zeros(codes.max() + 1, dtype=np.intp)
    block_of[codes] = blocks
    if (block_of[codes] != blocks).any():
        return None
    order = np.argsort(block_of, kind="stable")
    rank = np.empty_like(order)
    rank[order] = np.arange(len(order)) - np.searchsorted(block_of[order], block_of[order])
    return rank[codes]
