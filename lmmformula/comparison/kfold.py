"""K-fold cross-validation: each fold is predicted from a fit without it."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from arviz_stats.utils import ELPDData

from ..arguments import whole_number
from ..errors import Error
from ..model.groups import Grouping
from ..posterior.draws import Posterior
from .cases import Levels, SingleCases, elpd_fields


@dataclass(kw_only=True, repr=False)
class Kfold(ELPDData):
    _kind: ClassVar[str] = "kfold"


def kfold(posterior: Posterior, k: int, by: Grouping | None) -> Kfold:
    """The folds depend only on the number of cases, so models of the same data share them."""
    (posterior.whole[0] if posterior.whole else posterior).specification.require_own_density("kfold")
    cases = Levels(posterior, by) if by else SingleCases(posterior, merges=False)
    count = len(cases.repeats)
    if whole_number("k", k, 2) > count:
        raise Error(f"k can be at most {count:,}, which leaves out each {cases.name} in turn.")
    (fitted,), elpd = cases.measured(lambda _: ()), np.empty(count)
    folds = np.random.default_rng(count).permutation(count) % k
    for fold in range(k):
        if (found := cases.held_out(np.flatnonzero(folds == fold))) is None:
            raise Error(
                f"the fit without fold {fold + 1} has not converged. Raise k, or fit with more draws."
            )
        elpd[folds == fold] = found
    return Kfold(**elpd_fields(posterior, fitted, elpd), warning=False)
