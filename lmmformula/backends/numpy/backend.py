"""The backend whose numbers are arrays of draws. What it declares is drawn from the priors."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np

from ...arrays import Floats
from ...families.base.family import Array
from ...families.base.links import NUMERIC, unconstrained
from ...model.backend import NormalEffects, Number
from ...priors.joint import covariance_factor, draw_in_order, partial_correlation_prior
from ...priors.matching import ResolvedPrior


@dataclass(frozen=True)
class NumpyBackend:
    count: int
    rng: Any = None  # needed only to declare

    def scalar(self, prior: ResolvedPrior) -> Floats:
        return prior.distribution.draw(self.rng, self.count)

    def ordered(self, name: str, priors: Sequence[ResolvedPrior]) -> Floats:
        return draw_in_order([row.distribution for row in priors], self.rng, self.count)

    def effects(self, prior: NormalEffects) -> tuple[int, Floats]:
        """Only the number of levels, since their effects are seldom wanted and can fill the memory."""
        partials = np.zeros((self.count, len(prior.sds), len(prior.sds)))
        for members, eta in prior.correlated:
            for first, second in combinations(members, 2):
                distribution = partial_correlation_prior(eta, len(members), members.index(first))
                partials[:, second, first] = distribution.draw(self.rng, self.count)
        root = covariance_factor(self.stack(prior.sds).T, partials.clip(-1 + 1e-15, 1 - 1e-15))
        return len(prior.levels), prior.basis @ root

    def stack(self, numbers: Sequence[Number]) -> Floats:
        # Each row's draws lie together in memory, which suits both gathering levels and sorting draws.
        return np.reshape([np.broadcast_to(x, self.count) for x in numbers], (-1, self.count))

    def dot(self, matrix: Floats, vector: Floats, rows: Array | None = None) -> Floats:
        return (matrix if rows is None else matrix[rows]) @ vector

    def add(
        self, base: Floats, offset: Floats | None, varying: Sequence[tuple[Any, Array, Floats]]
    ) -> Floats:
        """Indexed by levels, the effects are shaped (level, effect, draw)."""
        if offset is not None:
            base += offset[:, None]
        for effects, codes, weights in varying:
            base += (weights[:, None] @ effects[codes])[:, 0]
        return base

    def on_link(self, number: Floats, domain: tuple[float, float]) -> Floats:
        return unconstrained(NUMERIC, number, domain)
