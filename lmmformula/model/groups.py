"""Gather the bar terms of all formulas by grouping factor."""

from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..designs.records import Matrices
from ..errors import Error
from .names import correlation_name, qualified, sd_name


@dataclass(frozen=True)
class Effect:
    """A coefficient that varies over a grouping factor's levels."""

    parameter: str
    coefficient: str
    term: int  # among the matrices' group terms
    column: int  # of that term's matrix
    covariance_block: int  # effects with the same number are correlated
    stratum: str = ""  # with gr(by = ), the level in which it has this SD

    @property
    def name(self) -> str:
        return qualified(self.parameter, self.coefficient) + f":{self.stratum}" * bool(self.stratum)


@dataclass(frozen=True)
class Grouping:
    name: str
    levels: tuple[str, ...]
    codes: NDArray[np.intp]
    effects: tuple[Effect, ...]
    mixing: NDArray[np.float64] | None = None  # a root of the levels' covariance
    is_multiple: bool = False  # a row reads several levels, and `codes` has only the first

    def require_one_population(self, what: str) -> None:
        if self.effects[0].stratum or self.mixing is not None:
            raise Error(
                f"{what} needs one distribution for new levels of '{self.name}', which gr(by = ) and "
                "gr(cov = ) do not give. Use derive() on the SDs."
            )

    def require_independent_levels(self, what: str, remedy: str = "") -> None:
        if self.is_multiple or self.mixing is not None:
            how = "share rows by mm()" if self.is_multiple else "are related by gr(cov = )"
            raise Error(
                f"{what} needs independent levels, but those of '{self.name}' {how}. {remedy}".strip()
            )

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

    def spreads(self, root: Any, xp: Any = np, varies: Any = None) -> dict[str, Any]:
        """The SDs and correlations by name, from roots of the covariance shaped (..., effect, any).

        An effect that never `varies` has no correlations.
        """
        sds = xp.sqrt((root * root).sum(axis=-1))
        varies = sds.reshape(-1, len(self.effects)).any(axis=0) if varies is None else varies
        found = {sd_name(self.name, effect.name): sds[..., k] for k, effect in enumerate(self.effects)}
        for i, k in self.correlated_pairs:
            if varies[i] and varies[k]:
                products = (root[..., i, :] * root[..., k, :]).sum(axis=-1)
                name = correlation_name(self.name, self.effects[i].name, self.effects[k].name)
                found[name] = xp.clip(products / (sds[..., i] * sds[..., k]), -1, 1)
        return found


def gather_groupings(matrices: Matrices) -> tuple[Grouping, ...]:
    effects: dict[str, list[Effect]] = {}
    blocks: dict[tuple[object, ...], int] = {}
    for index, term in enumerate(matrices.group_terms):
        for column, coefficient in enumerate(term.matrix.names):
            key = (index, column) if not term.correlated else (term.group, term.tie) if term.tie else (index,)
            stratum = term.strata[column] if term.strata else ""
            covariance_block = blocks.setdefault((*key, stratum), len(blocks))
            effects.setdefault(term.group, []).append(
                Effect(term.parameter, coefficient, index, column, covariance_block, stratum)
            )
    terms = {term.group: term for term in matrices.group_terms}
    return tuple(
        Grouping(
            name,
            terms[name].levels,
            terms[name].codes,
            tuple(effects[name]),
            terms[name].mixing,
            bool(terms[name].members),
        )
        for name in sorted(effects)
    )
