"""Judge a set of chains."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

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
    harmless: bool = False  # the divergences are strays, and a run with larger steps agrees
    faults: tuple[str, ...] = ()  # sentences on what else is wrong, or on why the chains failed
    notes: tuple[str, ...] = ()

    def with_fault(self, fault: str) -> "Convergence":
        return replace(self, faults=(*self.faults, fault))

    @property
    def least_ess(self) -> float:
        return float(self.table[["ess_bulk", "ess_tail"]].min().min())

    @property
    def _has_diverged(self) -> bool:
        return not self.harmless and self.divergences > self.lenient * self.draws // 100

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
        return not (self._has_diverged or self.unmixed or self.faults)

    @property
    def problems(self) -> list[str]:
        """A sentence for each fault, with what to try."""
        found = list(self.faults)
        if self.unmixed:
            worst = self.table.loc[self.unmixed].sort_values("rhat", ascending=False)
            sizes = worst[["ess_bulk", "ess_tail"]].min(axis=1)
            named = [f"{name} (R-hat {worst.rhat[name]:.3f}, ESS {sizes[name]:.0f})" for name in worst.index]
            found.append(
                f"The chains have not mixed for {list_some(named)}. Try more draws, priors that rule out "
                "implausible values of these parameters, or a simpler model."
            )
        if self._has_diverged:
            found.append(
                f"{self.divergences} of {self.draws} draws diverged, so the estimates may be biased. "
                "Try narrower priors on the SDs and the family's parameters, fewer group terms, "
                "or excluding outliers."
            )
        return found

    def __str__(self) -> str:
        if not self.converged:
            return " ".join(["NOT CONVERGED.", *self.problems, *self.notes])
        rhat, bulk = self.table["rhat"].max(), self.table["ess_bulk"].min()
        mixing = f"R-hat at most {rhat:.3f}, bulk ESS at least {bulk:.0f}."
        if not self.divergences:
            return " ".join([f"Converged: no divergences, {mixing}", *self.notes])
        strays = (
            f"{self.divergences} of {self.draws} draws diverged, but harmlessly: runs with larger and "
            "smaller steps gave the same estimates and intervals."
        )
        return " ".join([f"Converged: {mixing}", strays, *self.notes])


def worst_of(verdicts: Sequence[Convergence]) -> Convergence:
    """A verdict on one run's worth of draws, which is good only if every run's is."""
    by_name = pd.concat([verdict.table for verdict in verdicts]).groupby(level=0, sort=False)
    return replace(
        verdicts[0],
        table=by_name.min().assign(rhat=by_name["rhat"].max()),
        divergences=max(verdict.divergences for verdict in verdicts),
        harmless=all(verdict.harmless or not verdict.divergences for verdict in verdicts),
        faults=tuple(dict.fromkeys(x for verdict in verdicts for x in verdict.faults)),
        notes=tuple(dict.fromkeys(x for verdict in verdicts for x in verdict.notes))[:1],
    )
