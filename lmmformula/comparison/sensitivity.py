"""How much the estimates depend on the priors, by ArviZ's power scaling (Kallioinen et al., 2024)."""

import warnings

import numpy as np
import pandas as pd
import xarray as xr
from arviz_stats import psense_summary

from ..arrays import Floats
from ..bayes_factors.coefficient_space import CoefficientSpace
from ..model import names
from ..model.unknowns import coefficient_unknowns
from ..posterior.draws import Posterior
from ..posterior.pointwise import reduce_pointwise


def _log_prior(posterior: Posterior) -> Floats:
    """Of the top-level parameters. The group effects' own distribution is part of the model, so it stays."""
    structure, priors = posterior.structure, posterior.specification.priors
    values = {name: posterior.flat(name) for name in priors if name in posterior.draws}
    for parameter in structure.matrices.predictors:
        centred = CoefficientSpace.centred_draws(structure, parameter, posterior.draws)
        values |= {
            name: x
            for name, x in zip(coefficient_unknowns(structure, parameter), centred.T, strict=True)
            if name
        }
        for name in names.threshold_names(structure.outcome.thresholds) if parameter == "mu" else ():
            values[name] = posterior.flat(f"b_{name}") - centred @ structure.geometries["mu"].means
    roots = {x.name: posterior.parameters.sampled_root(x) for x in structure.groupings}
    for grouping in structure.groupings:
        values |= {name: x for name, x in grouping.spreads(roots[grouping.name]).items() if name in priors}
    total = np.zeros(posterior.count)
    for name, x in values.items():
        total += priors[name].distribution.logpdf(x) if priors[name].distribution.fixed is None else 0
    for grouping in (grouping for grouping in structure.groupings if grouping.correlated_pairs):
        root = np.linalg.qr(roots[grouping.name].swapaxes(1, 2), mode="r").swapaxes(1, 2)
        with np.errstate(all="ignore"):
            log_determinant = 2 * np.nansum(
                np.log(np.abs(np.einsum("nii->ni", root)) / np.linalg.norm(root, axis=2)), axis=1
            )
        eta = priors[names.correlation_name(grouping.name)].distribution.spelling.arguments[0]
        total += (eta - 1) * log_determinant
    return total


def prior_sensitivity(posterior: Posterior) -> pd.DataFrame:
    shape, varying = posterior.statistics["diverging"].shape, posterior.convergence.table.dropna().index
    loglik = np.sum(reduce_pointwise(posterior, lambda chunk: chunk.sum(axis=1)), axis=0)
    groups = {
        "posterior": {f"p{k}": posterior.draws[name] for k, name in enumerate(varying)},
        "log_prior": {"total": _log_prior(posterior)},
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
