"""All that a normal likelihood needs of the data, arranged to eliminate the largest grouping factor.

That factor's levels are independent given the rest, so each is integrated out by a small Cholesky factor.
What remains is one dense system in the other factors' effects and the coefficients, as in lme4. The response
is its last column.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from ...arrays import Floats
from ...model.cells import distinct
from ..compiled.memory_layout import Slots

type Matrix = Any  # dense, or sparse where that is quicker

_SPARSE = 0.1  # the largest share of entries that a sparse matrix has


def _compact(matrix: sparse.csr_array) -> Matrix:
    return matrix if matrix.nnz < _SPARSE * np.prod(matrix.shape) else matrix.toarray()


def dense(matrix: Matrix) -> Floats:
    return matrix.toarray() if sparse.issparse(matrix) else matrix


def gram(columns: sparse.csr_array) -> Floats:
    compact = _compact(columns)
    return dense(compact.T @ compact)


def conditional_roots(patterns: Floats, counts: Floats, prior_root: Floats) -> tuple[Floats, Floats]:
    """R with R R' = inv(Z'Z + inv(A A')) for each pattern, and log det(I + A' Z'Z A) / 2 over the levels.

    `prior_root` is A, shaped (effect, effect, draw), and R is shaped (effect, effect, pattern, draw).
    A is never inverted, since SDs may vanish.
    """
    width = len(patterns)
    products = (prior_root[:, None, :, None] * prior_root[None, :, None, :]).reshape(
        width**2, width, width, -1
    )
    factor = patterns.reshape(width**2, -1).T @ products.transpose(1, 2, 0, 3)
    roots, log_determinant = np.empty_like(factor), np.zeros(prior_root.shape[2])
    for j in range(width):
        factor[j, j] += 1
        roots[:, j] = prior_root[:, j, None]
        for k in range(j):
            factor[j:, j] -= factor[j:, k] * factor[j, k]
            roots[:, j] -= roots[:, k] * factor[j, k]
        pivot = np.sqrt(factor[j, j])
        factor[j + 1 :, j] /= pivot
        roots[:, j] /= pivot
        log_determinant += counts @ np.log(pivot)
    return roots, log_determinant


@dataclass(frozen=True)
class CrossProducts:
    """With Z the largest factor's matrix and X the rest: X'X, Z'X, and each level's block of Z'Z."""

    rest: Matrix
    mixed: Matrix  # a row for each effect and, within that, each level
    patterns: Floats  # (effect, effect, pattern): the distinct blocks, which balanced designs share
    pattern: Slots  # of each level

    @classmethod
    def of(cls, largest: sparse.csr_array, width: int, rest: sparse.csr_array) -> "CrossProducts":
        levels = largest.shape[1] // width
        parts = [largest[:, k * levels : (k + 1) * levels] for k in range(width)]
        blocks = np.array([[(a * b).sum(axis=0) for b in parts] for a in parts]).reshape(-1, levels)
        sizes = np.abs(blocks[:: width + 1]).max(axis=1).clip(1e-300) ** 0.5
        pattern, first = distinct((blocks / np.outer(sizes, sizes).reshape(-1, 1)).round(13), levels)
        return cls(
            _compact(sparse.csr_array(gram(rest))),
            _compact(sparse.csr_array(largest.T.tocsr() @ _compact(rest))),
            blocks[:, first].reshape(width, width, -1),
            pattern,
        )

    @property
    def width(self) -> int:
        return len(self.patterns)

    @property
    def size(self) -> int:
        """Of the dense system, with the response."""
        return self.rest.shape[0]

    @property
    def system_cost(self) -> float:
        """About the multiplications that it takes to form and factorise one draw's system."""
        return self.patterns.shape[2] * self.width * (self.width + 1) / 4 * self.size**2 + self.size**3 / 2

    @cached_property
    def counts(self) -> Floats:
        return np.bincount(self.pattern).astype(float)

    @cached_property
    def _by_pattern(self) -> tuple[Floats, Floats, Slots]:
        """Lower triangles of X'X and of what each entry of a pattern's R R' takes away; and their places."""
        width, size, (rows, columns) = self.width, self.size, np.tril_indices(self.size)
        mixed = dense(self.mixed).reshape(width, -1, size)
        pairs = list(zip(*np.tril_indices(width), strict=True))
        table = np.empty((len(pairs), len(self.counts), len(rows)))
        for count in np.unique(self.counts).astype(int):
            own = np.flatnonzero(self.counts == count)
            levels = np.flatnonzero(self.counts[self.pattern] == count)
            stacked = mixed[:, levels[np.argsort(self.pattern[levels])].reshape(len(own), count)]
            for entry, (a, b) in enumerate(pairs):
                product = stacked[a].swapaxes(1, 2) @ stacked[b]
                table[entry, own] = product[:, rows, columns] + (product[:, columns, rows] if a != b else 0)
        places = np.empty((size, size), np.intp)
        places[rows, columns] = places[columns, rows] = np.arange(len(rows))
        return dense(self.rest)[rows, columns], table.reshape(-1, len(rows)), places

    def systems(self, roots: Floats) -> Floats:
        """X'X - X'Z R R' Z'X, shaped (draw, column, column)."""
        whole, table, places = self._by_pattern
        entries = [
            np.einsum("kpn,kpn->pn", roots[a], roots[b]) for a in range(self.width) for b in range(a + 1)
        ]
        return np.take(whole - np.vstack(entries).T @ table, places, axis=1)

    def system(self, roots: Floats) -> Floats:
        """`systems` for the first draw alone, without its large table."""
        own = roots[:, :, self.pattern, 0]
        blocks = [[sparse.diags_array(own[a, k]) for a in range(self.width)] for k in range(self.width)]
        explained = sparse.block_array(blocks, format="csr") @ self.mixed
        return dense(self.rest) - dense(explained.T @ explained)

    def project(self, level_roots: Floats, vectors: Floats) -> Floats:
        """R' Z'X times `vectors`, which have a column for each draw. Shaped (effect, level, draw)."""
        totals = (self.mixed @ vectors).reshape(self.width, len(self.pattern), -1)
        return np.einsum("akln,aln->kln", level_roots, totals)

    def times(self, level_roots: Floats, vectors: Floats) -> Floats:
        """Each draw's system times its column of `vectors`."""
        effects = np.einsum("akln,kln->aln", level_roots, self.project(level_roots, vectors))
        return self.rest @ vectors - self.mixed.T @ effects.reshape(self.mixed.shape[0], -1)
