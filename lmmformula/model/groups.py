"""Gather the bar terms of all formulas by grouping factor."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from ..arrays import Floats
from ..designs.records import Matrices
from .names import correlation_name, qualified, sd_name


@dataclass(frozen=True)
class Effect:
    """A coefficient that varies over a grouping factor's levels."""

    parameter: str
    coefficient: str
    term: int  # among the matrices' group terms
    column: int  # of that term's matrix
    covariance_block: int  # effects with the same number are correlated

    @property
    def name(self) -> str:
        return qualified(self.parameter, self.coefficient)


@dataclass(frozen=True)
class Grouping:
    name: str
    levels: tuple[str, ...]
    codes: NDArray[np.intp]
    effects: tuple[Effect, ...]

    @property
    def correlated_pairs(self) -> list[tuple[int, int]]:
        """Positions in `effects`, in brms's order."""
        pairs = combinations(range(len(self.effects)), 2)
        return sorted(
            (
                (i, k)
                for i, k in pairs
                if self.effects[i].covariance_block == self.effects[k].covariance_block
            ),
            key=lambda pair: (self.effects[pair[0]].covariance_block, pair[1]),
        )

    def is_nested_in(self, other: "Grouping") -> bool:
        """Whether each level lies within one level of the other, as every factor's do in its own."""
        parents = np.zeros(len(self.levels), np.intp)
        parents[self.codes] = other.codes
        return np.array_equal(parents[self.codes], other.codes)

    def spreads(self, root: Floats) -> dict[str, Floats]:
        """The SDs and correlations by name, from roots of the covariance shaped (..., effect, any).

        An effect whose SD is zero throughout has no correlations.
        """
        sds = np.linalg.norm(root, axis=-1)
        found = {sd_name(self.name, effect.name): sds[..., k] for k, effect in enumerate(self.effects)}
        for i, k in self.correlated_pairs:
            if sds[..., i].any() and sds[..., k].any():
                products = np.sum(root[..., i, :] * root[..., k, :], axis=-1)
                name = correlation_name(self.name, self.effects[i].name, self.effects[k].name)
                found[name] = (products / (sds[..., i] * sds[..., k])).clip(-1, 1)
        return found


def gather_groupings(matrices: Matrices) -> tuple[Grouping, ...]:
    effects: dict[str, list[Effect]] = {}
    blocks: dict[tuple[object, ...], int] = {}
    for index, term in enumerate(matrices.group_terms):
        for column, coefficient in enumerate(term.matrix.names):
            key = (index, column) if not term.correlated else (term.group, term.tie) if term.tie else (index,)
            covariance_block = blocks.setdefault(key, len(blocks))
            effects.setdefault(term.group, []).append(
                Effect(term.parameter, coefficient, index, column, covariance_block)
            )
    terms = {term.group: term for term in matrices.group_terms}
    return tuple(
        Grouping(name, terms[name].levels, terms[name].codes, tuple(effects[name]))
        for name in sorted(effects)
    )
