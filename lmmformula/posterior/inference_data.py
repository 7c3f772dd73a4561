"""A fit as ArviZ's DataTree."""

import math
from collections.abc import Callable, Mapping
from functools import cache, cached_property, partial
from typing import Any

import numpy as np
import xarray as xr
from xarray.backends import BackendArray
from xarray.core import indexing

from ..arrays import Floats
from ..backends.numpy.evaluation import Evaluation
from ..designs.records import HIDDEN
from ..errors import Error
from ..model.names import without_slash
from ..model.structure import Structure
from .draws import Posterior
from .one_response import one_response
from .pointwise import pointwise_log_likelihood
from .prediction import prediction_draws
from .simulation import draw_prior, log_priors, prior_scalars

_MOST_NUMBERS = 2**27  # a gigabyte
_ARVIZ_NAMES = {"logp": "lp", "depth": "tree_depth", "mean_tree_accept": "acceptance_rate"}


def to_datatree(posterior: Posterior) -> xr.DataTree:
    structure, axes = posterior.structure, ("chain", "draw")
    shape = posterior.statistics["diverging"].shape
    coords: dict[str, Any] = {axis: np.arange(length) for axis, length in zip(axes, shape, strict=True)}
    arrays = {x.name: x.shape for x in posterior.specification.additions if x.shape}
    variables: dict[str, Any] = {
        name: (axes, _read_only(draws))
        for name, draws in posterior.draws.items()
        if name.partition("[")[0] not in arrays
    }
    for name, size in arrays.items():
        dims = tuple(f"{name}_dim_{k}" for k in range(len(size)))
        variables[name] = (axes + dims, _read_only(posterior.effects[HIDDEN + name].reshape(*shape, *size)))
    labels: dict[str, Any] = {}
    for grouping in structure.groupings:
        dims = (f"{grouping.name}__level", f"{grouping.name}__coefficient")
        labels |= {dims[0]: list(grouping.levels), dims[1]: [effect.name for effect in grouping.effects]}
        variables[f"r_{grouping.name}"] = (
            axes + dims,
            _read_only(posterior.effects[grouping.name].swapaxes(2, 3)),
        )
    prior_groups = _of_priors(posterior, variables)
    for term in structure.terms:
        for name, (rows, compute) in term.latent_values(
            lambda rows: Evaluation(posterior.parameters).values(rows)
        ).items():
            labels[f"{name}__row"] = rows
            variables[name] = ((*axes, f"{name}__row"), _lazy(compute, (*shape, len(rows))))
    statistics = {
        _ARVIZ_NAMES.get(name, name): (axes, _read_only(x)) for name, x in posterior.statistics.items()
    }
    library = "lmmformula" if posterior.settings.backend in ("integrated", "slices") else "nutpie"
    attrs = {"inference_library": library, "modeling_interface": "lmmformula", "sample_dims": list(axes)}
    groups = {
        "posterior": _dataset(variables, coords | labels, attrs),
        "sample_stats": _dataset(statistics, coords, attrs),
    }
    for group, own in prior_groups.items():
        groups[group] = _dataset(
            own,
            coords | {k: x for k, x in labels.items() if any(k in dims for dims, _ in own.values())},
            attrs,
        )
    views = [one_response(posterior, name) for name in structure.parts] or [posterior]
    observed = [_observed_groups(view, coords, attrs) for view in views]
    groups |= {
        group: xr.merge([own[group] for own in observed], join="outer", combine_attrs="override")
        if structure.parts
        else x
        for group, x in observed[0].items()
    }
    if structure.parts:  # a row is one observation of them all
        rows = structure.observations.observed
        whole = _lazy(partial(_log_likelihoods, posterior), (*shape, len(rows)))
        groups["log_likelihood"] = _dataset(
            {structure.responses[0].name: ((*axes, "row"), whole)}, coords | {"row": rows}, attrs
        )
    first = groups["observed_data"][without_slash(structure.design.outcome.columns[0].text)]
    groups["constant_data"] = _predictors(structure, first, attrs).drop_vars(
        groups["observed_data"].data_vars, errors="ignore"
    )
    return xr.DataTree.from_dict(groups)


def _observed_groups(
    posterior: Posterior, coords: dict[str, Any], attrs: dict[str, Any]
) -> dict[str, xr.Dataset]:
    response = posterior.structure.design.outcome.columns[0].text
    return {
        group: _dataset({response: (axes, values)}, labels | (coords if "draw" in axes else {}), attrs)
        for group, (axes, values, labels) in _of_observations(posterior).items()
    }


def _log_likelihoods(posterior: Posterior) -> Floats:
    return np.concatenate(list(pointwise_log_likelihood(posterior)), axis=1)


def _of_priors(posterior: Posterior, variables: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    """Prior draws of the posterior's variables, and each prior's log density at the posterior's draws."""
    specification, shape = posterior.specification, posterior.statistics["diverging"].shape
    if any(x.changes_posterior for x in specification.additions):
        return {}  # these would not be the model's priors
    scalars = cache(lambda: prior_scalars(specification, posterior.rng("prior"), posterior.count))
    effects = cache(lambda: draw_prior(specification, posterior.rng("prior"), posterior.count).effects)
    densities = cache(lambda: log_priors(specification, posterior.parameters))
    groups = {f"r_{grouping.name}": grouping.name for grouping in posterior.structure.groupings}

    def drawn(name: str) -> Floats:
        if name in groups:
            return effects()[groups[name]].swapaxes(1, 2)
        return scalars().get(name, np.full(posterior.count, np.nan))  # a derived row can overflow

    added = [x.name for x in specification.additions]
    free = [name for name, row in specification.priors.items() if row.distribution.fixed is None]
    return {
        "prior": {
            name: (dims, _lazy(partial(drawn, name), x.shape))
            for name, (dims, x) in variables.items()
            if name not in added
        },
        "log_prior": {
            name: (("chain", "draw"), _lazy(partial(lambda name: densities()[name], name), shape))
            for name in free
        },
    }


def _predictors(structure: Structure, observed: xr.DataArray, attrs: dict[str, Any]) -> xr.Dataset:
    """The columns that the formulas read, beside the response."""
    row, table = str(observed.dims[0]), structure.design.table
    columns = table.iloc[observed[row].to_numpy()].items()
    found = {str(name): ((row,), x.to_numpy()) for name, x in columns if name not in (observed.name, row)}
    return _dataset(found, {row: observed[row].to_numpy()}, attrs)


def _of_observations(posterior: Posterior) -> dict[str, tuple[tuple[str, ...], Any, dict[str, Any]]]:
    """The response, and its predictions and log likelihoods, which are computed when they are first read."""
    structure, observations = (
        posterior.structure,
        posterior.structure.observations,
    )
    outcome, is_sets = structure.outcome, observations.sets is not None
    rows = np.arange(structure.matrices.rows) if is_sets or posterior.whole else observations.observed
    shares = [x[rows] for name, x in outcome.columns.items() if name.partition("[")[0] == "y"]
    y = shares[0] if len(shares) == 1 else np.column_stack(shares)
    taken = structure.design.outcome.columns[0].text
    row, category, set_ = (name + "_" * (name == taken) for name in ("row", "category", "set"))
    dims, labels = (row, category)[: y.ndim], {row: rows}
    shape = posterior.statistics["diverging"].shape

    def predictions() -> Any:
        evaluation = Evaluation(posterior.parameters)
        return prediction_draws(evaluation, "response", posterior.rng("responses"))["y"][:, rows]

    found = {
        "observed_data": (dims, y, labels),
        "posterior_predictive": (("chain", "draw", *dims), _lazy(predictions, (*shape, *y.shape)), labels),
    }
    if not (posterior.specification.completed or posterior.whole):
        unit, values = (
            set_ if is_sets else row,
            _lazy(partial(_log_likelihoods, posterior), (*shape, len(observations.observed))),
        )
        found["log_likelihood"] = (("chain", "draw", unit), values, {unit: observations.observed})
    return found


def _lazy(compute: Callable[[], Any], shape: tuple[int, ...]) -> Any:
    return indexing.LazilyIndexedArray(_Deferred(compute, shape))


class _Deferred(BackendArray):
    """An array that is computed once, when xarray first reads from it."""

    def __init__(self, compute: Callable[[], Any], shape: tuple[int, ...]) -> None:
        self._compute, self.shape, self.dtype = compute, shape, np.dtype(float)

    @cached_property
    def _values(self) -> Any:
        if (size := math.prod(self.shape)) > _MOST_NUMBERS:
            raise Error(
                f"a value for every draw and row would take {8 * size / 1e9:.1f} GB. "
                "Use fit.loo(), fit.waic() or fit.pp_check(), which work in chunks."
            )
        return _read_only(self._compute().reshape(self.shape))

    def __getitem__(self, key: Any) -> Any:
        support = indexing.IndexingSupport.BASIC
        return indexing.explicit_indexing_adapter(key, self.shape, support, self._values.__getitem__)

    def __deepcopy__(self, memo: Any) -> "_Deferred":
        return self

    def __reduce__(self) -> Any:
        return indexing.NumpyIndexingAdapter, (self._values,)


def _read_only(values: Any) -> Any:
    view = values.view()
    view.flags.writeable = False
    return view


def _dataset(variables: dict[str, Any], coords: dict[str, Any], attrs: dict[str, Any]) -> xr.Dataset:
    safe = without_slash
    arrays = {safe(name): (tuple(map(safe, dims)), values) for name, (dims, values) in variables.items()}
    return xr.Dataset(arrays, {safe(name): values for name, values in coords.items()}, attrs)
