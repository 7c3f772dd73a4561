"""A prior for the SDs of a factor's contrasts that does not care how those contrasts were chosen."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import pytensor.tensor as pt

from ..backends.compiled.kernel import Kernel, compile_kernel
from ..numerics.special import Tensor


@dataclass(frozen=True)
class SharedScale:
    """The root mean square of some SDs is half-t(3, 0, scale), and the covariance is otherwise uniform.

    An LKJ(1) prior is uniform given every single SD, which a rotation of the contrasts changes. This one
    depends on them only through a trace, which it does not.
    """

    names: tuple[str, ...]
    scale: float
    covariance_block: int  # how many effects are correlated with these, they included

    def kernel(self) -> Kernel:
        """`log_change` of the inputs "0", "1" and so on."""
        numbers = [str(k) for k in range(len(self.names))]
        return compile_kernel(
            lambda s: self.log_change(
                pt, [*map(s.input, numbers)], s.data("scale"), s.data("covariance_block")
            )
        )

    def log_change(self, xp: Any, sds: Sequence[Tensor], scale: Tensor, covariance_block: Tensor) -> Tensor:
        """What to add, up to a constant, to the log of LKJ(1) and half-t priors with that scale."""

        def on_covariance(variance: Tensor, power: Tensor) -> Tensor:
            return -2 * xp.log(1 + variance / 3) - power / 2 * xp.log(variance)

        variances = [sd * sd / (scale * scale) for sd in sds]
        together = on_covariance(sum(variances) / len(sds), len(sds) * (covariance_block + 1) - 1)
        return together - sum(on_covariance(variance, covariance_block) for variance in variances)
