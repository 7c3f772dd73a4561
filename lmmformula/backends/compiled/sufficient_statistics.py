"""Reduce a normal likelihood to sufficient statistics, so that its cost does not grow with the trials."""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np
import pytensor.tensor as pt

from ...designs.records import Matrices, Matrix
from ...families.base.family import Array
from ...families.base.links import SYMBOLIC
from ...families.base.values import Values, Wiring
from ...model.cells import cells_of, distinct
from ...model.structure import Structure
from ...numerics.special import LOG_SQRT_2PI, Tensor
from ...numerics.symbols import Symbols
from .kernel import Kernel, compile_kernel


@dataclass(frozen=True)
class SufficientStatistics:
    """Rows that each add -(squares + weight (y - mu)^2) / (2 sigma^2) - count log sigma."""

    kernel: Kernel
    matrices: Matrices
    columns: dict[str, Array]
    constant: float


@cache
def _kernel(mu_link: str, sigma_link: str) -> Kernel:
    def density(s: Symbols) -> Tensor:
        v = Values(Wiring({"mu": mu_link, "sigma": sigma_link}, frozenset()), SYMBOLIC, s.input, s.data)
        return -0.5 * (v.squares + v.weight * pt.sqr(v.y - v.mu)) / pt.sqr(v.sigma) - v.count * v.log("sigma")

    return compile_kernel(density)


def is_normal(structure: Structure) -> bool:
    """Whether a function of each response is normal, with parameters that have linear predictors."""
    wiring, observations = structure.wiring, structure.observations
    is_linear = not (wiring.nonlinear or wiring.tied or wiring.at_bound)
    return bool(structure.family.to_normal and is_linear and observations.is_plain) and (
        len(observations.columns) == 1
    )


def single_rows(structure: Structure) -> dict[str, Array]:
    """The columns of `SufficientStatistics` for rows that are not pooled."""
    assert structure.family.to_normal
    y, weights = (
        structure.family.to_normal(structure.observations.columns["y"])[0],
        structure.observations.weights,
    )
    return {"y": y, "weight": weights, "count": weights, "squares": np.zeros(len(y))}


def normal_constant(structure: Structure) -> float:
    assert structure.family.to_normal
    log_slopes = structure.family.to_normal(structure.observations.columns["y"])[1]
    return float(np.sum(structure.observations.weights * (log_slopes - LOG_SQRT_2PI)))


def sufficient_statistics(structure: Structure) -> SufficientStatistics | None:
    """The reduced likelihood, if the model has one."""
    wiring, matrices = structure.wiring, structure.matrices
    if matrices.calls or not (is_normal(structure) and all(term.is_plain for term in matrices.group_terms)):
        return None
    rows = single_rows(structure)
    y, weights = rows["y"], rows["weight"]
    cell, first = distinct((cells_of(matrices, name)[0] for name in matrices.predictors), matrices.rows)
    count = np.bincount(cell, weights)
    mean = np.bincount(cell, weights * y) / np.where(count > 0, count, 1)
    columns = {
        "y": mean,
        "weight": count,
        "count": count,
        "squares": np.bincount(cell, weights * (y - mean[cell]) ** 2),
    }
    matrices = _take(matrices, first)
    if wiring.links["mu"] == "identity":
        matrices, columns = _rotate(matrices, columns)
    return SufficientStatistics(
        _kernel(wiring.links["mu"], wiring.links["sigma"]), matrices, columns, normal_constant(structure)
    )


def _take(matrices: Matrices, rows: Array) -> Matrices:
    def taken(matrix: Matrix) -> Matrix:
        return replace(matrix, index=matrix.index[rows])

    predictors = {
        name: replace(x, matrix=taken(x.matrix), offset=None if x.offset is None else x.offset[rows])
        for name, x in matrices.predictors.items()
    }
    terms = tuple(replace(t, codes=t.codes[rows], matrix=taken(t.matrix)) for t in matrices.group_terms)
    return Matrices(len(rows), predictors, terms, {})


def _rotate(matrices: Matrices, columns: dict[str, Array]) -> tuple[Matrices, dict[str, Array]]:
    """Replace the cells that share their levels and sigma by as few as their matrix's rank.

    This is what keeps a continuous predictor, which leaves no cells to share, as quick as a factor.
    """
    keys = [term.codes for term in matrices.group_terms]
    keys += [cells_of(matrices, "sigma")[0]] if "sigma" in matrices.predictors else []
    batch, firsts = distinct(keys, matrices.rows)
    mu = matrices.predictors["mu"]
    parts = [mu.matrix, *(term.matrix for term in matrices.group_terms if term.parameter == "mu")]
    if matrices.rows < 2 * len(firsts) * max(len(mu.matrix.names), 4) or not mu.matrix.names:
        return matrices, columns

    y, root = columns["y"] - (0 if mu.offset is None else mu.offset), np.sqrt(columns["weight"])
    designs, statistics = [], []
    for cells in np.split(np.argsort(batch, kind="stable"), np.cumsum(np.bincount(batch))[:-1]):
        design = np.hstack([part.values[part.index[cells]] for part in parts]) * root[cells, None]
        sizes = np.linalg.norm(design, axis=0)
        axes, lengths, _ = np.linalg.svd(design / np.where(sizes > 0, sizes, 1), full_matrices=False)
        axes = axes[:, : max(1, np.sum(lengths > 1e-13 * lengths[0]))]
        projected = axes.T @ (root[cells] * y[cells])
        squares = columns["squares"][cells].sum() + np.sum((root[cells] * y[cells] - axes @ projected) ** 2)
        shares = np.array([1.0, columns["count"][cells].sum() / len(projected), squares / len(projected)])
        designs.append(axes.T @ design)
        statistics.append(np.column_stack([projected, np.tile(shares, (len(projected), 1))]))

    rotated = _take(matrices, np.repeat(firsts, [len(design) for design in designs]))
    values = iter(np.hsplit(np.vstack(designs), np.cumsum([len(part.names) for part in parts])[:-1]))

    def filled(matrix: Matrix) -> Matrix:
        return Matrix(matrix.names, next(values), np.arange(rotated.rows))

    predictors = {**rotated.predictors, "mu": replace(mu, matrix=filled(mu.matrix), offset=None)}
    terms = tuple(
        replace(t, matrix=filled(t.matrix)) if t.parameter == "mu" else t for t in rotated.group_terms
    )
    pooled = dict(zip(("y", "weight", "count", "squares"), np.vstack(statistics).T, strict=True))
    return replace(rotated, predictors=predictors, group_terms=terms), pooled
