"""List a model's unknowns, each with its default prior and a place to start."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from ..families.base.links import LINKS, NUMERIC
from ..priors.defaults import COEFFICIENT_WIDTH, geometry, wide_prior
from ..priors.matching import PriorTable, SampledParameter, assign, assign_priors, matches, narrowest
from ..priors.syntax import NamedDistribution, Prior, parse_distribution
from . import names
from .special import simplex_priors
from .structure import Structure

_SD_START = 0.2  # in units; small, so that early effects stay within a family's support
_QUARTILES_PER_SD = 1.35


def resolve_priors(structure: Structure, priors: Sequence[Prior]) -> PriorTable:
    """Every prior of the model: the user's where one matches, and the default elsewhere."""
    shares = simplex_priors(structure.matrices, priors)
    others = assign_priors(
        _unknowns(structure, priors), [prior for prior in priors if prior.class_ != "simo"]
    )
    return PriorTable([*others.values(), *shares])


def applicable_priors(structure: Structure, offered: Sequence[Prior], priors: Sequence[Prior]) -> list[Prior]:
    """Those `offered` that match a parameter. Non-linear parameters take their scales from all `priors`."""
    nonlinear = set(structure.matrices.predictors) - set(structure.wiring.links)
    unknowns = _unknowns(structure, [prior for prior in priors if prior.dpar in nonlinear])
    unknowns += [row.parameter for row in simplex_priors(structure.matrices, ())]
    return [prior for prior in offered if any(matches(prior, unknown) for unknown in unknowns)]


def _unknowns(structure: Structure, priors: Sequence[Prior]) -> list[SampledParameter]:
    unknowns: list[SampledParameter] = []
    units = {name: scale.unit for name, scale in structure.scales.items()}
    for parameter in structure.matrices.predictors:
        if parameter in structure.wiring.links:
            unknowns += _coefficients(structure, parameter)
        else:
            found, units[parameter] = _nonlinear_coefficients(structure, parameter, priors)
            unknowns += found
    return [*unknowns, *_group_unknowns(structure, units), *_constants(structure)]


def coefficient_unknowns(structure: Structure, parameter: str) -> list[str | None]:
    """The unknown behind each column of a population matrix; None where thresholds replace the intercept."""
    columns = structure.matrices.predictors[parameter].matrix.names
    found: list[str | None] = [names.coefficient_name(parameter, column) for column in columns]
    if structure.is_centred(parameter):
        has_thresholds = parameter == "mu" and structure.outcome.thresholds
        found[0] = None if has_thresholds else names.centred_intercept_name(parameter)
    return found


def _dpar(parameter: str) -> str | None:
    return None if parameter == "mu" else parameter


def _pin(structure: Structure, parameter: str, column: str) -> NamedDistribution | None:
    return (
        NamedDistribution("constant", (0.0,))
        if column in structure.outcome.pinned.get(parameter, ())
        else None
    )


def _tail_df(structure: Structure, parameter: str) -> int:
    """Under perfect separation the prior's tail is the posterior's, and a heavy one makes chains diverge."""
    outcome = structure.outcome
    is_latent = parameter == "mu" and (outcome.thresholds > 0 or outcome.sets is not None)
    return 7 if is_latent or LINKS[structure.wiring.links[parameter]].latent_sd else 3


def _coefficients(structure: Structure, parameter: str) -> Iterator[SampledParameter]:
    predictor, shape = structure.matrices.predictors[parameter], structure.geometries[parameter]
    scale = structure.scales[parameter]
    df = _tail_df(structure, parameter)
    centre = scale.centre - (0.0 if predictor.offset is None else float(predictor.offset.mean()))
    for column, name in enumerate(coefficient_unknowns(structure, parameter)):
        if name is None:
            continue
        start, unit = centre * float(shape.level[column]), scale.unit * float(shape.reach[column])
        is_intercept = column == 0 and structure.is_centred(parameter)
        yield SampledParameter(
            name,
            "Intercept" if is_intercept else "b",
            _pin(structure, parameter, predictor.matrix.names[column])
            or wide_prior(start, COEFFICIENT_WIDTH * unit, df=df),
            start,
            unit,
            _dpar(parameter),
            None if is_intercept else predictor.matrix.names[column],
            starts=tuple(start + (x - scale.centre) * float(shape.level[column]) for x in scale.starts),
        )


def _nonlinear_coefficients(
    structure: Structure, parameter: str, priors: Sequence[Prior]
) -> tuple[list[SampledParameter], float]:
    """The user's priors are all that tells a non-linear parameter's scale."""
    found, units = [], []
    for column, reach in zip(
        structure.matrices.predictors[parameter].matrix.names,
        structure.geometries[parameter].reach,
        strict=True,
    ):
        unknown = SampledParameter(
            names.coefficient_name(parameter, column), "b", None, 0.0, 1.0, parameter, column
        )
        distribution = assign(unknown, narrowest(priors, unknown)).distribution
        if distribution.fixed is None:
            low, middle, high = distribution.quartiles
            unknown = replace(unknown, start=middle, unit=(high - low) / _QUARTILES_PER_SD)
            units.append(unknown.unit / reach)
        found.append(unknown)
    return found, float(np.median(units)) if units else 1.0


def _group_unknowns(structure: Structure, units: dict[str, float]) -> Iterator[SampledParameter]:
    terms = enumerate(structure.matrices.group_terms)
    reaches = [geometry(structure.in_basis(k, term.matrix)).reach for k, term in terms]
    for grouping in structure.groupings:
        for effect in grouping.effects:
            unit = units[effect.parameter] * float(reaches[effect.term][effect.column])
            # What cancels from a utility cancels for everyone. A scale is pinned for the average person only.
            pin = _pin(structure, "mu", effect.coefficient) if effect.parameter == "mu" else None
            yield SampledParameter(
                names.sd_name(grouping.name, effect.name),
                "sd",
                pin or wide_prior(0.0, unit),
                _SD_START * unit,
                unit,
                _dpar(effect.parameter),
                effect.coefficient,
                grouping.name,
                bounds=(0.0, math.inf),
            )
        if grouping.correlated_pairs:
            name, lkj = names.correlation_name(grouping.name), NamedDistribution("lkj", (1.0,))
            yield SampledParameter(name, "cor", lkj, 0.0, 0.5, group=grouping.name, bounds=(-1.0, 1.0))


def _constants(structure: Structure) -> Iterator[SampledParameter]:
    for parameter in structure.constants:
        scale, link = structure.scales[parameter.name], LINKS[structure.wiring.links[parameter.name]]
        start, further = (float(link.inverse(NUMERIC, scale.centre + step)) for step in (0, scale.unit))
        default = (
            parse_distribution(scale.prior)
            if scale.prior
            else wide_prior(start, COEFFICIENT_WIDTH * scale.unit)
        )
        bounds = (parameter.domain[0], min(parameter.domain[1], scale.upper))
        others = tuple(float(link.inverse(NUMERIC, x)) for x in scale.starts)
        yield SampledParameter(
            parameter.name, parameter.name, default, start, further - start, bounds=bounds, starts=others
        )
    if count := structure.outcome.thresholds:
        unit = structure.scales["mu"].unit
        shares = (np.bincount(structure.outcome.columns["y"].astype(int), minlength=count + 1) + 1.0).cumsum()
        starts = LINKS["logit"].forward(shares[:-1] / shares[-1]) * unit / COEFFICIENT_WIDTH
        for k, name in enumerate(names.threshold_names(count)):
            default = wide_prior(0.0, COEFFICIENT_WIDTH * unit, df=_tail_df(structure, "mu"))
            yield SampledParameter(name, "Intercept", default, float(starts[k]), unit, coef=str(k + 1))
