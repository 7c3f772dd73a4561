"""A fit as ArviZ's DataTree."""

from typing import Any

import numpy as np
import xarray as xr

from .record import Posterior

_ARVIZ_NAMES = {"logp": "lp", "depth": "tree_depth", "mean_tree_accept": "acceptance_rate"}


def to_datatree(posterior: Posterior) -> xr.DataTree:
    structure, axes = posterior.specification.structure, ("chain", "draw")
    shape = posterior.statistics["diverging"].shape
    coords: dict[str, Any] = {axis: np.arange(length) for axis, length in zip(axes, shape, strict=True)}
    variables: dict[str, Any] = {name: (axes, _read_only(draws)) for name, draws in posterior.draws.items()}
    labels: dict[str, Any] = {}
    for grouping in structure.groupings:
        dims = (f"{grouping.name}__level", f"{grouping.name}__coefficient")
        labels |= {dims[0]: list(grouping.levels), dims[1]: [effect.name for effect in grouping.effects]}
        variables[f"r_{grouping.name}"] = (
            axes + dims,
            _read_only(posterior.effects[grouping.name].swapaxes(2, 3)),
        )
    statistics = {
        _ARVIZ_NAMES.get(name, name): (axes, _read_only(x)) for name, x in posterior.statistics.items()
    }
    attrs = {"inference_library": "nutpie", "modeling_interface": "lmmformula", "sample_dims": list(axes)}
    y = structure.outcome.columns["y"]
    groups = {
        "posterior": _dataset(variables, coords | labels, attrs),
        "sample_stats": _dataset(statistics, coords, attrs),
        "observed_data": _dataset({"y": (("row", "category")[: y.ndim], _read_only(y))}, {}, {}),
    }
    return xr.DataTree.from_dict(groups)


def _read_only(values: Any) -> Any:
    view = values.view()
    view.flags.writeable = False
    return view


def _dataset(variables: dict[str, Any], coords: dict[str, Any], attrs: dict[str, Any]) -> xr.Dataset:
    """A DataTree reads a slash in a name, as in b_I(x/2), as a path. A look-alike takes its place."""

    def safe(name: str) -> str:
        return name.replace("/", "\N{DIVISION SLASH}")

    arrays = {safe(name): (tuple(map(safe, dims)), values) for name, (dims, values) in variables.items()}
    return xr.Dataset(arrays, {safe(name): values for name, values in coords.items()}, attrs)
