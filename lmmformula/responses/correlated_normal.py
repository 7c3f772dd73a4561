"""The density and draws of a few correlated normal or Student residuals, written out number by number."""

import math
from collections.abc import Sequence
from itertools import combinations
from typing import Any

import numpy as np
import pytensor.tensor as pt

from ..designs.records import HIDDEN
from ..families.base.values import Values
from ..numerics.log_cdfs import log_rising
from ..numerics.special import LOG_SQRT_2PI, Tensor

type Triangle = list[list[Any]]  # row k has k + 1 numbers


def partial_name(first: int, second: int) -> str:
    """The input that is a canonical partial correlation of the model's one matrix."""
    return f"{HIDDEN}partial correlation {first} {second}"


def pairs_of(size: int) -> list[tuple[int, int]]:
    """In brms's order."""
    return sorted(combinations(range(size), 2), key=lambda pair: pair[::-1])


def root_from_partials(partial: Any, size: int, sqrt: Any) -> Triangle:
    """The Cholesky factor of a correlation matrix, from a function that gives its partial correlations."""
    root = []
    for row in range(size):
        left, own = 1.0, []
        for column in range(row):
            value = partial(column, row)
            own.append(value * left)
            left = left * sqrt(1 - value * value)
        root.append([*own, left])
    return root


def correlations_of(root: Triangle) -> Triangle:
    return [
        [sum(a * b for a, b in zip(row, other, strict=False)) for other in root[: len(row)]] for row in root
    ]


def cholesky(matrix: Triangle, sqrt: Any) -> Triangle:
    root: Triangle = []
    for row in matrix:
        own: list[Any] = []
        for value, other in zip(row, root, strict=False):
            own.append((value - sum(a * b for a, b in zip(own, other, strict=False))) / other[-1])
        root.append([*own, sqrt(row[-1] - sum(x * x for x in own))])
    return root


def estimated_root(v: Values, size: int) -> Triangle:
    return root_from_partials(lambda *pair: v.linear(partial_name(*pair)), size, v.xp.sqrt)


def quadratic_form(
    root: Triangle, scores: Sequence[Tensor], present: Sequence[Tensor] | None
) -> tuple[Tensor, Tensor]:
    """The squared length of the scores, and the log of the root's determinant, among those `present`."""
    if present is not None:
        # An absent score is zero, and independent of the others.
        masked = [
            [1.0 if i == k else x * present[i] * present[k] for k, x in enumerate(row)]
            for i, row in enumerate(correlations_of(root))
        ]
        root, scores = (
            cholesky(masked, pt.sqrt),
            [x * is_in for x, is_in in zip(scores, present, strict=True)],
        )
    whitened: list[Tensor] = []
    for row, score in zip(root, scores, strict=True):
        whitened.append((score - sum(a * b for a, b in zip(row, whitened, strict=False))) / row[-1])
    return sum(x * x for x in whitened), pt.log(math.prod(row[-1] for row in root))


def log_density(squares: Tensor, log_scale: Tensor, count: Tensor, nu: Tensor | None) -> Tensor:
    """Of `count` numbers, given their `quadratic_form` and the sum of the logs of all their scales."""
    if nu is None:
        return -0.5 * squares - log_scale - count * LOG_SQRT_2PI
    return (
        log_rising(nu / 2, count / 2)
        - count * LOG_SQRT_2PI
        - log_scale
        - (nu + count) / 2 * pt.log1p(squares / nu)
    )


def draw_scores(rng: np.random.Generator, root: Triangle, shape: tuple[int, ...], nu: Any) -> list[Any]:
    normal = rng.standard_normal((len(root), *shape))
    normal *= 1.0 if nu is None else np.sqrt(nu / rng.chisquare(np.broadcast_to(nu, shape)))
    return [sum(a * b for a, b in zip(row, normal, strict=False)) for row in root]
