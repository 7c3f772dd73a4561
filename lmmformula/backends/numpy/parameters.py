"""Sets of values for a model's parameters: posterior draws, prior draws, or one assumed set."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from ...arrays import Floats
from ...errors import Error
from ...model import names
from ...model.groups import Grouping
from ...model.structure import Structure

_ROUNDING = 1e-9


@dataclass(frozen=True)
class Parameters:
    """A grouping factor that `effects` lacks has only new levels, which are drawn from its population."""

    structure: Structure
    count: int
    scalars: Mapping[str, Floats]  # under brms's names, shaped (draw,)
    effects: Mapping[str, Floats] = field(default_factory=dict)  # shaped (draw, effect, level)

    def take(self, draws: Any) -> Self:
        """The draws that a slice or an array of positions picks."""
        return replace(
            self,
            count=len(np.arange(self.count)[draws]),
            scalars={name: x[draws] for name, x in self.scalars.items()},
            effects={name: x[draws] for name, x in self.effects.items()},
        )

    def thinned(self, count: int | None) -> Self:
        """At most `count` draws, evenly spaced over all chains."""
        if count is None or count >= self.count:
            return self
        return self.take(np.linspace(0, self.count - 1, count).round().astype(np.intp))

    def sampled_root(self, grouping: Grouping) -> Floats:
        """A `covariance_root` for the effects that have the priors, which may be centred."""
        return np.linalg.inv(self.structure.basis_of(grouping)) @ self.covariance_root(grouping)

    def covariance_root(self, grouping: Grouping) -> Floats:
        """Matrices shaped (draw, effect, effect) that turn standard normal values into group effects."""
        effects = [effect.name for effect in grouping.effects]
        sds = np.column_stack([self.scalars[names.sd_name(grouping.name, effect)] for effect in effects])
        correlations = np.tile(np.eye(len(effects)), (self.count, 1, 1))
        for i, k in grouping.correlated_pairs:
            name = names.correlation_name(grouping.name, effects[i], effects[k])
            correlations[:, i, k] = correlations[:, k, i] = self.scalars.get(name, 0.0)
        try:
            return sds[:, :, None] * np.linalg.cholesky(correlations)
        except np.linalg.LinAlgError:
            # A correlation of exactly one is possible, but has no Cholesky factor.
            variances, directions = np.linalg.eigh(correlations)
        if variances.min() < -_ROUNDING:
            raise Error(
                f"the correlations of '{grouping.name}' cannot all hold at once: their matrix is not "
                "positive semi-definite. Bring them closer to zero."
            )
        return sds[:, :, None] * directions * np.sqrt(variances.clip(0))[:, None, :]
