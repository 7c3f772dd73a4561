"""How much the estimates depend on the priors, by ArviZ's power scaling (Kallioinen et al., 2024)."""

import warnings

import numpy as np
import pandas as pd
import xarray as xr
from arviz_stats import psense_summary

from ..posterior.draws import Posterior
from ..posterior.pointwise import reduce_pointwise
from ..posterior.simulation import log_priors


def prior_sensitivity(posterior: Posterior) -> pd.DataFrame:
    posterior.specification.require_own_density("the sensitivity to the priors")
    shape, varying = posterior.statistics["diverging"].shape, posterior.convergence.table.dropna().index
    loglik = np.sum(reduce_pointwise(posterior, lambda chunk: chunk.sum(axis=1)), axis=0)
    groups = {
        "posterior": {f"p{k}": posterior.draws[name] for k, name in enumerate(varying)},
        "log_prior": {
            "total": sum(
                log_priors(posterior.specification, posterior.parameters).values(), np.zeros(posterior.count)
            )
        },
        "log_likelihood": {"total": loglik},
    }
    datasets = {
        group: xr.Dataset({name: (("chain", "draw"), x.reshape(shape)) for name, x in arrays.items()})
        for group, arrays in groups.items()
    }
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", FutureWarning)  # from ArviZ's own use of xarray
        table = psense_summary(xr.DataTree.from_dict(datasets))
    return pd.DataFrame(table).loc[list(groups["posterior"])].set_axis(varying)
