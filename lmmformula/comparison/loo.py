"""Expected log predictive density of single observations or of whole participants, by LOO and WAIC."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import xarray as xr
from arviz_stats.utils import ELPDData, ELPDDataLOO

from ..errors import Error, warn
from ..model.groups import Grouping
from ..posterior.draws import Posterior
from .cases import Levels, SingleCases, elpd_fields, good_k
from .psis import leave_one_out

_WAIC_VARIANCE_LIMIT = 0.4
_MOST_REFITS = 10


@dataclass(kw_only=True, repr=False)
class Waic(ELPDData):
    _kind: ClassVar[str] = "waic"


@dataclass(kw_only=True, repr=False)
class Loo(ELPDDataLOO):
    """ArviZ's result, with what was left out and how many of those needed a refit."""

    left_out: str
    refitted: int

    def __str__(self) -> str:
        refits = f" Refits were used for {self.refitted} with a high Pareto k." * bool(self.refitted)
        return f"{super().__str__()}\nEach {self.left_out} was left out in turn.{refits}"

    __repr__ = __str__


def loo(posterior: Posterior, by: Grouping | None = None, refit: bool = True) -> Loo:
    """Cases with a high Pareto k are left out of refits: one each, or if there are many, a tenth each."""
    posterior.specification.require_data("loo")
    if posterior.count < 25:
        raise Error("loo needs at least 25 draws, and thousands to be reliable. Fit with more draws.")
    is_extended = any(x.changes_posterior for x in posterior.specification.additions)
    refit = refit and not is_extended
    key = ("loo", by and by.name, refit)
    if key not in posterior.cache:
        cases = Levels(posterior, by) if by else SingleCases(posterior)
        chains = len(posterior.statistics["diverging"])
        fitted, elpd, k = cases.measured(lambda loglik: leave_one_out(loglik, chains))
        high = np.flatnonzero(k > good_k(posterior)) if refit else np.empty(0, np.intp)
        is_refitted = np.zeros(len(k), bool)
        for fold in (high[start::_MOST_REFITS] for start in range(min(len(high), _MOST_REFITS))):
            if (found := cases.held_out(fold)) is not None:
                elpd[fold], k[fold], is_refitted[fold] = found, 0.0, True
        fitted, elpd, k, is_refitted = (x[cases.repeats] for x in (fitted, elpd, k, is_refitted))
        if (is_bad := k > good_k(posterior)).any():
            why = "A refit without them did not converge." if refit else "Use refit=True."
            why = "A model that was extended in PyMC is not refitted." if is_extended else why
            warn(
                f"leave-one-out is unreliable for {cases.describe(is_bad)}, whose Pareto k is above "
                f"{good_k(posterior):.2g}. {why}"
            )
        posterior.cache[key] = Loo(
            **elpd_fields(posterior, fitted, elpd),
            warning=bool(is_bad.any()),
            pareto_k=xr.DataArray(k, dims="observation"),
            left_out=cases.name,
            refitted=int(is_refitted.sum()),
        )
    return posterior.cache[key]


def waic(posterior: Posterior, by: Grouping | None = None) -> ELPDData:
    posterior.specification.require_data("waic")
    cases = Levels(posterior, by) if by else SingleCases(posterior)
    fitted, variance = (x[cases.repeats] for x in cases.measured(lambda x: (x.var(axis=1, ddof=1),)))
    if (is_bad := variance > _WAIC_VARIANCE_LIMIT).any():
        warn(f"WAIC is unreliable for {cases.describe(is_bad)}, whose likelihood varies a lot. Use loo().")
    return Waic(**elpd_fields(posterior, fitted, fitted - variance), warning=bool(is_bad.any()))
