"""What `mo()` and `mi()` add to a linear predictor, beyond the stand-ins in its matrix.

A simplex is a set of gamma variables over their sum, which has the Dirichlet distribution. A missing
value is its own formula's mean plus its SD times a standard normal residual.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from math import inf
from typing import TYPE_CHECKING

import numpy as np

from ..designs.records import HIDDEN, Matrices, Matrix, Monotonic, SpecialColumn, imputed_name, missing_name
from ..errors import PriorError
from ..families.base.family import Array
from ..families.base.links import Namespace
from ..families.base.values import COVARIATE, Values
from ..numerics.special import Tensor
from ..priors.distribution import Distribution
from ..priors.matching import ResolvedPrior, SampledParameter, matches, narrowest
from ..priors.syntax import NamedDistribution, Prior
from . import names

if TYPE_CHECKING:
    from .structure import Structure

type Reader = Callable[[str], Tensor]

RESIDUALS = "mi()"  # among a posterior's effects: those of the missing values, (variable, incomplete row)


def slope_name(column: SpecialColumn) -> str:
    """Names the predictor that is one special column's coefficient, with its group effects."""
    return f"{HIDDEN}slope of {column.parameter}: {column.coefficient}"


def residual_name(variable: str) -> str:
    return f"{HIDDEN}residual of {variable}"


def with_special_terms(structure: "Structure", xp: Namespace, predictor: Reader, column: Reader) -> Reader:
    """Complete `predictor`, which knows only the matrices. It must also give slopes, steps and residuals."""
    if not structure.matrices.special:
        return predictor

    @cache
    def linear(parameter: str) -> Tensor:
        total = predictor(parameter)
        for own in (own for own in structure.matrices.special if own.parameter == parameter):
            value = stand_in = 1.0
            for term in own.monotonic:
                stand_in = stand_in * column(COVARIATE + term.covariate)
                value = value * monotonic(parameter, term)
            for variable in own.imputed:
                stand_in = stand_in * column(COVARIATE + imputed_name(variable))
                value = value * completed(Values(structure.wiring, xp, linear, column), variable)
            total = total + predictor(slope_name(own)) * column(COVARIATE + own.rest) * (value - stand_in)
        return total

    def monotonic(parameter: str, term: Monotonic) -> Tensor:
        steps = [predictor(name) for name in names.simplex_names(parameter, term.simplex, term.steps)]
        level = column(COVARIATE + term.covariate)
        return term.steps * sum(xp.where(level > k, step, 0.0) for k, step in enumerate(steps)) / sum(steps)

    return linear


def completed(v: Values, variable: str) -> Tensor:
    """An imputed predictor: the observed value, or the current draw of a missing one."""
    drawn = v[variable] + v[names.imputed_sd_name(variable)] * v.linear(residual_name(variable))
    is_missing = v.column(COVARIATE + missing_name(variable)) > 0
    return v.xp.where(is_missing, drawn, v.column(COVARIATE + imputed_name(variable)))


def slope_matrices(matrices: Matrices, column: SpecialColumn) -> Matrices:
    """Matrices under which the parameter's predictor is just that column's coefficient in each row."""

    def picking(matrix: Matrix) -> Matrix:
        chosen = np.array([[name == column.coefficient for name in matrix.names]], dtype=float)
        return Matrix(matrix.names, chosen, np.zeros(matrices.rows, np.intp))

    predictor = matrices.predictors[column.parameter]
    return replace(
        matrices,
        predictors={column.parameter: replace(predictor, matrix=picking(predictor.matrix), offset=None)},
        group_terms=tuple(replace(term, matrix=picking(term.matrix)) for term in matrices.group_terms),
    )


def incomplete_rows(matrices: Matrices, variables: Sequence[str]) -> Array:
    """The rows in which any imputed variable is missing."""
    return np.flatnonzero(sum(matrices.covariates[missing_name(name)] for name in variables))


def residuals_in(
    matrices: Matrices, variables: Sequence[str], effects: Mapping[str, Array], variable: int, rows: Array
) -> Array:
    """The draws of one variable's residuals in some rows, shaped (draw, row). Complete rows read none."""
    incomplete = incomplete_rows(matrices, variables)
    if not len(incomplete):
        return np.zeros((1, 1))
    return effects[RESIDUALS][:, variable, np.searchsorted(incomplete, rows).clip(max=len(incomplete) - 1)]


def simplexes(matrices: Matrices) -> dict[tuple[str, str], list[str]]:
    """The names of each simplex's shares, by parameter and simplex."""
    return {
        (column.parameter, term.simplex): names.simplex_names(column.parameter, term.simplex, term.steps)
        for column in matrices.special
        for term in column.monotonic
    }


def normalised_simplexes(matrices: Matrices, draws: Mapping[str, Array]) -> dict[str, Array]:
    """Turn the draws of the gamma variables into shares."""
    found: dict[str, Array] = {}
    for shares in simplexes(matrices).values():
        total = sum(draws[name] for name in shares)
        found |= {name: draws[name] / total for name in shares}
    return found


@dataclass(frozen=True)
class DirichletStep(Distribution):
    """One of the gamma variables behind a simplex. It prints as the whole simplex's prior."""

    whole: NamedDistribution

    def __str__(self) -> str:
        return str(self.whole)


def simplex_priors(matrices: Matrices, priors: Sequence[Prior]) -> list[ResolvedPrior]:
    """A prior for each share of each simplex. By default all simplexes are equally likely."""
    found = {
        SampledParameter(
            simplex, "simo", None, 1.0, 1.0, None if parameter == "mu" else parameter, simplex
        ): shares
        for (parameter, simplex), shares in simplexes(matrices).items()
    }
    _check_simplex_priors(priors, list(found))
    rows = []
    for unknown, shares in found.items():
        given = narrowest(priors, unknown)
        whole = given.distribution if given else NamedDistribution("dirichlet", (1.0,))
        if len(whole.arguments) not in (1, len(shares)):
            raise PriorError(
                f"{given!r} has {len(whole.arguments)} values, but the simplex '{unknown.coef}' has "
                f"{len(shares)} steps. Give one value for each step, or one for all."
            )
        for name, weight in zip(shares, np.broadcast_to(whole.arguments, len(shares)).tolist(), strict=True):
            share = replace(unknown, name=name, start=weight, unit=weight**0.5, bounds=(0.0, inf))
            rows.append(
                ResolvedPrior(
                    share,
                    DirichletStep(NamedDistribution("gamma", (weight, 1.0)), 0.0, inf, whole),
                    not given,
                )
            )
    return rows


def _check_simplex_priors(priors: Sequence[Prior], unknowns: Sequence[SampledParameter]) -> None:
    targets = set()
    for prior in (p for p in priors if p.class_ == "simo" or p.distribution.name == "dirichlet"):
        if (prior.class_, prior.distribution.name, prior.lb, prior.ub) != ("simo", "dirichlet", None, None):
            raise PriorError(
                f"{prior!r} cannot be used: class 'simo' takes dirichlet() without bounds, "
                "and no other class does."
            )
        if not any(matches(prior, unknown) for unknown in unknowns):
            known = "; ".join(unknown.selector() for unknown in unknowns) or "none, since it has no mo() term"
            raise PriorError(f"{prior!r} matches no simplex. This model has: {known}.")
        if (prior.dpar, prior.coef) in targets:
            raise PriorError(f"{prior!r} is the second prior for the same simplex. Keep one.")
        targets.add((prior.dpar, prior.coef))
