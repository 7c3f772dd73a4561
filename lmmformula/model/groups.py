"""Gather the bar terms of all formulas by grouping factor."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from ..matrices.records import Matrices
from .names import qualified


@dataclass(frozen=True)
class Effect:
    """A coefficient that varies over a grouping factor's levels."""

    parameter: str
    coefficient: str
    term: int  # among the matrices' group terms
    column: int  # of that term's matrix
    circle: int  # effects with the same number are correlated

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
            ((i, k) for i, k in pairs if self.effects[i].circle == self.effects[k].circle),
            key=lambda pair: (self.effects[pair[0]].circle, pair[1]),
        )


def gather_groupings(matrices: Matrices) -> tuple[Grouping, ...]:
    effects: dict[str, list[Effect]] = {}
    circles: dict[tuple[object, ...], int] = {}
    for index, term in enumerate(matrices.group_terms):
        for column, coefficient in enumerate(term.matrix.names):
            key = (index, column) if not term.correlated else (term.group, term.tie) if term.tie else (index,)
            circle = circles.setdefault(key, len(circles))
            effects.setdefault(term.group, []).append(
                Effect(term.parameter, coefficient, index, column, circle)
            )
    terms = {term.group: term for term in matrices.group_terms}
    return tuple(
        Grouping(name, terms[name].levels, terms[name].codes, tuple(effects[name]))
        for name in sorted(effects)
    )
