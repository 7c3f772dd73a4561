"""Missing values inside the model: a response with `| mi()`, and the normal models of imputed predictors."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial

import numpy as np

from ..designs import Design
from ..designs.records import Matrices, imputed_name, missing_name
from ..errors import DataError
from ..families.base.family import Array, Family, Outcome, Parameter, positive_parameter
from ..families.base.scales import Scale
from ..families.base.values import COVARIATE, Values
from ..families.gaussian import normal_scales
from ..numerics.special import LOG_SQRT_2PI, Tensor
from ..responses.observations import Contribution, Observations
from .cells import distinct
from .names import imputed_sd_name

_BESIDE_MI = ("mi", "weights", "se")


def read_outcome(design: Design, family: Family) -> Outcome:
    """Read the response. Under `| mi()` its missing values stay, as NaN in the column "y"."""
    formulas, response = design.formulas, design.outcome
    if "mi" not in response.terms:
        return family.read(design)
    if formulas.response_terms["mi"]:
        raise formulas.error("mi", "mi(sdy) is not supported. For a response with known errors, use se().")
    for term in response.terms.keys() - _BESIDE_MI:
        raise formulas.error(term, f"{term}() cannot be combined with mi(). lmm.impute has no such limit.")
    column = response.columns[0]
    is_missing = column.values.isna().to_numpy()
    if is_missing.all():
        raise DataError(f"'{column.text}' is missing in every row.")
    # The family checks the observed values, which stand in for the missing ones meanwhile.
    rows = np.arange(len(is_missing))
    rows[is_missing] = np.resize(rows[~is_missing], is_missing.sum())
    whole = replace(column, values=column.values.iloc[rows].set_axis(column.values.index))
    outcome = family.read(replace(design, outcome=replace(response, columns=(whole, *response.columns[1:]))))
    if family.discrete or outcome.labels or outcome.thresholds or len(response.columns) > 1:
        raise formulas.error(
            "mi",
            f"mi() needs a continuous response, which {family.name} lacks. Remove it, or use lmm.impute.",
        )
    note = f"'{column.text}' is missing in {is_missing.sum()} rows, which are kept and can be predicted."
    return replace(
        outcome,
        columns={**outcome.columns, "y": np.where(is_missing, np.nan, outcome.columns["y"])},
        notes=(*outcome.notes, *[note] * bool(is_missing.any())),
    )


def observed_part(design: Design, outcome: Outcome) -> Outcome:
    """The outcome without its missing values, from which default priors are scaled."""
    if "mi" not in design.outcome.terms:
        return outcome
    rows = ~np.isnan(outcome.columns["y"])
    return replace(outcome, columns={name: x[rows] for name, x in outcome.columns.items()})


def with_imputed_predictors(design: Design, family: Family, outcome: Outcome) -> tuple[Family, Outcome]:
    """Give the family a mean and an SD for each imputed predictor, so that they get formulas and priors."""
    if not design.formulas.imputed:
        return family, outcome
    taken = {*(parameter.name for parameter in family.parameters), *outcome.columns, *outcome.settings}
    added: list[Parameter] = []
    observed, notes = {}, []
    for name in design.formulas.imputed:
        if name in taken:
            raise design.formulas.error(
                name, f"the {family.name} family has its own use for the name '{name}'. Rename the column."
            )
        is_missing = design.matrices.covariates[missing_name(name)] > 0
        observed[name] = design.matrices.covariates[imputed_name(name)][~is_missing]
        if len(np.unique(observed[name])) < 2:
            raise DataError(f"'{name}' has fewer than two different observed values in the rows used.")
        _refuse_property_of_groups(design.matrices, name, ~is_missing)
        added += [Parameter(name), positive_parameter(imputed_sd_name(name))]
        notes.append(f"'{name}' is missing in {is_missing.sum()} rows, and is imputed from a normal model.")

    def scales(outcome: Outcome, links: Mapping[str, str]) -> dict[str, Scale]:
        found = dict(family.scales(outcome, links))
        for name, values in observed.items():
            own = normal_scales(values, {"mu": links[name], "sigma": links[imputed_sd_name(name)]})
            found |= {name: own["mu"], imputed_sd_name(name): own["sigma"]}
        return found

    extended = replace(family, parameters=(*family.parameters, *added), scales=scales)
    return extended, replace(outcome, notes=(*outcome.notes, *notes))


def _refuse_property_of_groups(matrices: Matrices, name: str, seen: Array) -> None:
    """Drawn row by row, a person's missing age would differ between trials and average out."""
    values = matrices.covariates[imputed_name(name)][seen]
    for term in matrices.group_terms:
        levels = len(np.unique(term.codes[seen]))
        if (
            1.5 * levels <= len(values)
            and len(distinct([term.codes[seen], values], len(values))[1]) == levels
        ):
            raise DataError(
                f"'{name}' is constant within each level of '{term.group}', but mi() would give every row a "
                f"value of its own. Use lmm.impute(data, group={term.group!r}), "
                "which imputes one for each level."
            )


def predictor_observations(matrices: Matrices, variables: tuple[str, ...]) -> Observations:
    """The observed values of the imputed predictors, which are data for their own formulas."""
    parts = tuple(
        Contribution(
            partial(_normal_logp, name), np.flatnonzero(matrices.covariates[missing_name(name)] == 0)
        )
        for name in variables
    )
    return Observations({}, np.ones(matrices.rows), parts, False)


def _normal_logp(name: str, v: Values) -> Tensor:
    z = (v.column(COVARIATE + imputed_name(name)) - v[name]) / v[imputed_sd_name(name)]
    return -0.5 * z * z - v.log(imputed_sd_name(name)) - LOG_SQRT_2PI
