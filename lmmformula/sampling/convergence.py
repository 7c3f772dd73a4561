"""Judge a set of chains."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..arrays import Floats
from ..errors import list_some
from .diagnostics import measure_mixing

MAX_RHAT = 1.01
_ESS_PER_DRAW = 0.1  # 400 for four chains of 1,000, the usual minimum for trusting R-hat and intervals
_ENOUGH_ESS = 400
_FULL_RUN = 4000


def diagnose(draws: Mapping[str, Floats]) -> pd.DataFrame:
    """R-hat and the effective sample sizes of each quantity; missing for one that is fixed."""
    rows = [measure_mixing(x) if np.ptp(x) > 0 else (np.nan,) * 3 for x in draws.values()]
    return pd.DataFrame(rows, index=list(draws), columns=["rhat", "ess_bulk", "ess_tail"], dtype=float)


@dataclass(frozen=True)
class Convergence:
    """The verdict on a fit's chains."""

    table: pd.DataFrame
    divergences: int
    draws: int  # in all chains
    lenient: bool = False  # for a bridge, which needs only the bulk and corrects itself with a proposal

    @property
    def unmixed(self) -> list[str]:
        """The parameters with a high R-hat or too few effective draws."""
        # R-hat's own noise grows as the run gets shorter.
        limit = min(1.1, 1 + (MAX_RHAT - 1) * max(1.0, _FULL_RUN / self.draws))
        sizes = self.table[["ess_bulk", "ess_tail"]].min(axis=1)
        is_poor = (self.table["rhat"] > limit) | (sizes < min(_ENOUGH_ESS, _ESS_PER_DRAW * self.draws))
        if self.lenient:
            is_poor = (self.table["rhat"] > 1.05) | (self.table["ess_bulk"] < 100)
        return list(self.table.index[is_poor])

    @property
    def converged(self) -> bool:
        return self.divergences <= self.lenient * self.draws // 100 and not self.unmixed

    @property
    def problems(self) -> list[str]:
        """A sentence for each fault, with what to try."""
        found = []
        if self.unmixed:
            worst = self.table.loc[self.unmixed].sort_values("rhat", ascending=False)
            sizes = worst[["ess_bulk", "ess_tail"]].min(axis=1)
            named = [f"{name} (R-hat {worst.rhat[name]:.3f}, ESS {sizes[name]:.0f})" for name in worst.index]
            found.append(
                f"The chains have not mixed for {list_some(named)}. Try more draws, priors that rule out "
                "implausible values of these parameters, or a simpler model."
            )
        if self.divergences:
            found.append(
                f"{self.divergences} of {self.draws} draws diverged, so the estimates may be biased. "
                "Try narrower priors on the SDs and the family's parameters, fewer group terms, "
                "or excluding outliers."
            )
        return found

    def __str__(self) -> str:
        if not self.converged:
            return " ".join(["NOT CONVERGED.", *self.problems])
        return (
            f"Converged: no divergences, R-hat at most {self.table['rhat'].max():.3f}, "
            f"bulk ESS at least {self.table['ess_bulk'].min():.0f}."
        )
