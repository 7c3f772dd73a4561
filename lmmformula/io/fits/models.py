"""A model as plain data: its arguments, its tables and its priors, from which it is built again."""

import warnings
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, TypeGuard

import numpy as np
import pandas as pd

from ...backends.compiled.assembly import kernels_of
from ...errors import AnalysisWarning, Error
from ...families.base.family import Family
from ...families.registry import MODULES, find_family
from ...model.request import Request
from ...model.specification import Addition, Specification, specify
from ...model.structure import Structure
from ...priors.matching import PriorTable, ResolvedPrior
from ...priors.syntax import NamedDistribution, Prior
from .data_frames import put_together, take_apart
from .migrations import migrated

_PROBES = 16


def describe_model(specification: Specification) -> tuple[dict[str, Any], list[pd.Series]]:
    """JSON types, and the vectors of the tables."""
    request, vectors = specification.request, list[pd.Series]()
    is_own = is_own_family(request.family)
    structures = [own.structure for own in specification.completed or [specification]]
    description = {
        "formula": request.formula,
        "family": request.family.name if isinstance(request.family, Family) else request.family,
        "is_own_family": is_own,
        "density": _density_probe(specification) if is_own else [],
        "link": _plain(request.link),
        "contrasts": _plain(request.contrasts),
        "exclude": _plain(request.exclude),
        "participants": request.participants,
        "data2": request.data2,
        "ignores_responses": request.ignores_responses,
        "template": request.template,
        "centres_special_terms": request.centres_special_terms,
        "additions": [vars(x) | {"shape": list(x.shape)} for x in specification.additions],
        "prior": [vars(prior) | {"distribution": vars(prior.distribution)} for prior in request.prior],
        "sampled_priors": {name: _describe_prior(row) for name, row in specification.priors.items()},
        "layout": _layout(specification.structure),
        "tables": [take_apart(structure.design.source, vectors) for structure in structures],
    }
    return description, vectors


def rebuild_model(
    description: Mapping[str, Any], version: int, vector: Callable[[int], pd.Series], family: Family | None
) -> Specification:
    """The model that was described, with the priors that were sampled in place of today's defaults."""
    name = description["family"]
    if description["is_own_family"] and getattr(family, "name", None) != name:
        raise Error(
            f"it was fitted with a family of your own, '{name}', whose code is not saved. "
            "Define that family, and pass it as lmm.load(path, family=...)."
        )
    if family is not None and not description["is_own_family"]:
        raise Error(f"it was fitted with the built-in family '{name}'. Leave out family=.")
    tables = [put_together(table, vector) for table in description["tables"]]

    def build(model: Mapping[str, Any]) -> Specification:
        priors = [Prior(**x | {"distribution": _spelling(x["distribution"])}) for x in model["prior"]]
        arguments = {key: model[key] for key in vars(Request("")) if key not in ("family", "prior")}
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", AnalysisWarning)  # the data were judged when they were fitted
            request = Request(family=family or name, prior=tuple(priors), **arguments)
            return specify(request, tables if tables[1:] else tables[0])

    description = migrated(description, version, build)
    built = build(description)
    stored = description["sampled_priors"]
    if _layout(built.structure) != description["layout"] or set(built.priors) != set(stored):
        raise Error(
            "its formulas and family now give other parameters than those of its draws. "
            "Open it with the version and the family that saved it, or fit it again."
        )
    if family and _density_probe(built) != description["density"]:
        raise Error(f"the family '{name}' that was passed has another density than the one that was fitted.")
    sampled = PriorTable([_restore_prior(row, stored[key]) for key, row in built.priors.items()])
    return replace(
        built,
        priors=sampled,
        additions=tuple(Addition(**x) for x in description["additions"]),
        completed=tuple(replace(x, priors=sampled) for x in built.completed),
    )


def is_own_family(family: object) -> TypeGuard[Family]:
    return isinstance(family, Family) and not (family.name in MODULES and find_family(family.name) is family)


def _density_probe(specification: Specification) -> list[str]:
    """Some log densities, which show whether a user's own family has changed under the same name."""
    columns, found = specification.structure.observations.columns, []
    for kernel, part in kernels_of(specification, specification.structure.observations):
        rows = np.resize(part.rows, _PROBES)
        values = {name: np.sin(np.arange(1, _PROBES + 1) * (k + 1)) for k, name in enumerate(kernel.inputs)}
        values |= {name: columns[name][rows] if name in columns else np.ones(_PROBES) for name in kernel.data}
        found += [f"{x:.7g}" for x in kernel(values)]
    return found


def _plain(argument: Any) -> Any:
    return {str(key): value for key, value in argument.items()} if isinstance(argument, Mapping) else argument


def _layout(structure: Structure) -> dict[str, Any]:
    """What gives the draws their meaning."""
    return {
        "rows": structure.matrices.rows,
        "links": dict(structure.wiring.links),
        "categories": list(structure.outcome.labels),
        "groups": {
            g.name: {"levels": list(g.levels), "effects": [effect.name for effect in g.effects]}
            for g in structure.groupings
        },
    }


def _describe_prior(row: ResolvedPrior) -> dict[str, Any]:
    bounds = [
        repr(float(x)) for x in (row.distribution.lower, row.distribution.upper)
    ]  # JSON has no infinity
    return {**vars(row.distribution.spelling), "bounds": bounds, "is_default": row.is_default}


def _restore_prior(row: ResolvedPrior, stored: Mapping[str, Any]) -> ResolvedPrior:
    lower, upper = map(float, stored["bounds"])
    distribution = replace(row.distribution, spelling=_spelling(stored), lower=lower, upper=upper)
    return replace(row, distribution=distribution, is_default=stored["is_default"])


def _spelling(stored: Mapping[str, Any]) -> NamedDistribution:
    return NamedDistribution(stored["name"], tuple(map(float, stored["arguments"])))
