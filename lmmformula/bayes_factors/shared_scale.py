"""A prior for the SDs of a factor's contrasts that does not care how those contrasts were chosen."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import pytensor.tensor as pt

from ..backends.compiled.backend import CompiledBackend
from ..backends.compiled.kernel import compile_kernel
from ..model.term import Declaration
from ..numerics.special import Tensor
from ..numerics.symbols import Symbols


@dataclass(frozen=True)
class SharedScale:
    """The root mean square of some SDs is half-t(3, 0, scale), and the covariance is otherwise uniform.

    An LKJ(1) prior is uniform given every single SD, which a rotation of the contrasts changes. This one
    depends on them only through a trace, which it does not.
    """

    names: tuple[str, ...]
    scale: float
    block_size: int  # how many effects are correlated with these, they included

    def declare(self, declared: Declaration) -> None:
        def density(s: Symbols) -> Tensor:
            return self.log_change(pt, [*map(s.input, sds)], s.data("scale"), s.data("size"))

        assert isinstance(declared.backend, CompiledBackend)
        sds = {str(k): declared.scalar(name) for k, name in enumerate(self.names)}
        declared.backend.builder.add(
            compile_kernel(density), sds | {"scale": self.scale, "size": self.block_size}
        )

    def log_change(self, xp: Any, sds: Sequence[Tensor], scale: Tensor, block_size: Tensor) -> Tensor:
        """What to add, up to a constant, to the log of LKJ(1) and half-t priors with that scale."""

        def on_covariance(variance: Tensor, power: Tensor) -> Tensor:
            return -2 * xp.log(1 + variance / 3) - power / 2 * xp.log(variance)

        variances = [sd * sd / (scale * scale) for sd in sds]
        together = on_covariance(sum(variances) / len(sds), len(sds) * (block_size + 1) - 1)
        return together - sum(on_covariance(variance, block_size) for variance in variances)
