"""One formula's coefficients, and the coordinates in which a term means the same under every coding."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import linalg

from ..arrays import Floats
from ..backends.compiled.memory_layout import Slots
from ..designs.values import Factor
from ..formula.terms import label as label_of
from ..model.cells import distinct
from ..model.specification import Specification
from ..model.structure import Structure
from ..posterior.draws import Posterior
from ..priors.defaults import COEFFICIENT_WIDTH, geometry, wide_prior
from ..priors.distribution import truncated
from ..priors.matching import ResolvedPrior, SampledParameter
from ..terms.coefficients import Coefficients, coefficients_of

FACTOR_SCALE = 0.5  # Rouder, Morey, Speckman and Province (2012), for orthonormal contrasts
SLOPE_SCALE = 2**0.5 / 4  # Rouder and Morey (2012); a balanced 0/1 predictor then matches a two-level factor
DIFFERENCE_SCALE = 2**-0.5  # the JZS t-test's, which both of the above imply for two groups


@dataclass(frozen=True)
class TermCoordinates:
    """A term's equal-prior coefficients, and the JZS prior that suits them."""

    rows: Floats  # (number, column): each as a function of the model's coefficients
    units: Floats  # a large but plausible size of each
    shape: Floats  # the standardised effect is inv(shape) times them
    scale: float
    what: str


@dataclass(frozen=True)
class CoefficientSpace:
    """Columns are those of the population matrix, with the intercept at the predictors' mean."""

    specification: Specification
    parameter: str

    @property
    def structure(self) -> Structure:
        return self.specification.structure

    @property
    def names(self) -> tuple[str, ...]:
        return self.structure.matrices.predictors[self.parameter].matrix.names

    @property
    def parts(self) -> tuple["CoefficientSpace", ...]:
        return (self,)

    @cached_property
    def term(self) -> Coefficients:
        return coefficients_of(self.structure, self.parameter)

    @property
    def printed(self) -> list[str]:
        """Each column's coefficient, by its name in the summary."""
        return self.term.column_names

    @cached_property
    def _rows(self) -> list[ResolvedPrior | None]:
        names = self.term.sampled_names
        return [self.specification.priors[name] if name else None for name in names]

    @cached_property
    def free(self) -> Slots:
        """The columns whose coefficients are estimated."""
        return np.flatnonzero([row is not None and row.distribution.fixed is None for row in self._rows])

    @cached_property
    def fixed(self) -> Floats:
        """For every column: its `constant()`, or zero."""
        return np.array([(row and row.distribution.fixed) or 0.0 for row in self._rows])

    @cached_property
    def priors(self) -> tuple[ResolvedPrior, ...]:
        """Of the free coefficients."""
        return tuple(row for row in self._rows if row and row.distribution.fixed is None)

    def draws(self, draws: Mapping[str, Floats]) -> Floats:
        """Of the free coefficients."""
        return self.term.centred_draws(draws)[:, self.free]

    @cached_property
    def spans_intercept(self) -> bool:
        return bool(self.structure.geometries[self.parameter].level.any())

    @cached_property
    def terms(self) -> dict[str, TermCoordinates]:
        """With interactions, a main effect here is the average over factors at the mean of numbers."""
        structure, formula = self.structure, self.structure.formula_of(self.parameter)
        own = structure.matrices.predictors[self.parameter]
        if not own.terms:
            return {}
        recoded = structure.design.equal_prior_matrix(formula)
        cell, first = distinct([own.matrix.index, recoded.matrix.index], structure.matrices.rows)
        root = np.sqrt(np.bincount(cell) / len(cell))[:, None]
        new, old = (x.matrix.values[x.matrix.index[first]] * root for x in (recoded, own))
        old_sizes, new_sizes = (np.linalg.norm(x, axis=0).clip(1e-300) for x in (old, new))
        rows, _, rank, _ = np.linalg.lstsq(new / new_sizes, old / old_sizes, rcond=1e-10)
        is_recoded = rank == new.shape[1] == len(self.names) + (not self.spans_intercept)
        if is_recoded:
            rows = np.where(np.abs(rows) > 1e-9, rows, 0) * old_sizes / new_sizes[:, None]
        else:
            # Hand-made dummy columns hide an intercept, so each term is tested as it is coded.
            recoded, new, rows = own, old, np.eye(len(self.names))
        reach = geometry(recoded.matrix, centred=recoded.has_intercept).reach
        unit = structure.scales[self.parameter].unit if self.parameter in structure.scales else 1.0
        written = structure.design.encoder.layout.terms[formula]
        kinds = structure.design.encoder.values(written)
        factors = [label_of(x) for x in written.terms if all(isinstance(kinds.get(y), Factor) for y in x)]

        found = {}
        is_aliased = structure.aliased_columns(self.parameter)
        for label, listed in recoded.terms.items():
            if not (columns := [k for k in listed if is_recoded or not is_aliased[k]]):
                continue
            if is_recoded and label in factors:
                prior = (np.eye(len(columns)), FACTOR_SCALE, "its orthonormal contrasts")
            else:
                values = new[:, columns] - root * (root.T @ new[:, columns]) * self.spans_intercept
                prior = (
                    np.linalg.inv(triangle)
                    if np.linalg.matrix_rank(triangle := np.linalg.qr(values, mode="r")) == len(columns)
                    else np.eye(len(columns)),
                    SLOPE_SCALE,
                    "its effect per SD of the predictor",
                )
            found[label] = TermCoordinates(rows[columns], unit * reach[columns], *prior)
        return found

    @cached_property
    def wide_coordinates(self) -> tuple[Floats, tuple[ResolvedPrior, ...]]:
        """Functions of the free coefficients with independent priors, from which nuisances are taken.

        Default priors are restated on the equal-prior coefficients, so that a test does not depend on
        the coding. The user's own priors stay as they are.
        """
        as_fitted = np.eye(len(self.free)), self.priors
        is_centred = self.structure.is_centred(self.parameter)
        if not all(row.is_default for row in self._rows[is_centred:] if row):
            return as_fitted
        rows = [row for term in self.terms.values() for row in term.rows]
        priors = [_wide(0.0, unit) for term in self.terms.values() for unit in term.units]
        if is_centred and 0 in self.free:
            rows, priors = [np.eye(len(self.names))[0], *rows], [self.priors[0], *priors]
        elif self.spans_intercept and len(rows) < len(self.free):
            scale, (row, offset) = (
                self.structure.scales[self.parameter],
                self.term.mean_row(),
            )
            rows, priors = [row, *rows], [_wide(scale.centre - offset, scale.unit), *priors]
        return (np.array(rows)[:, self.free], tuple(priors)) if len(rows) == len(self.free) else as_fitted


@dataclass(frozen=True)
class JointSpace:
    """The coefficients of several formulas, side by side."""

    parts: tuple[CoefficientSpace, ...]

    @property
    def structure(self) -> Structure:
        return self.parts[0].structure

    @cached_property
    def free(self) -> Slots:
        starts = np.cumsum([0, *(len(part.names) for part in self.parts[:-1])])
        return np.concatenate([start + part.free for start, part in zip(starts, self.parts, strict=True)])

    @cached_property
    def fixed(self) -> Floats:
        return np.concatenate([part.fixed for part in self.parts])

    @cached_property
    def priors(self) -> tuple[ResolvedPrior, ...]:
        return tuple(row for part in self.parts for row in part.priors)

    def draws(self, draws: Mapping[str, Floats]) -> Floats:
        return np.hstack([part.draws(draws) for part in self.parts])

    @cached_property
    def wide_coordinates(self) -> tuple[Floats, tuple[ResolvedPrior, ...]]:
        functions, priors = zip(*(part.wide_coordinates for part in self.parts), strict=True)
        return linalg.block_diag(*functions), sum(priors, ())


type Space = CoefficientSpace | JointSpace


def space_of(posterior: Posterior, parameter: str) -> CoefficientSpace:
    space = CoefficientSpace(posterior.specification, parameter)
    return posterior.cache.setdefault(("space", parameter), space)


def _wide(centre: float, unit: float) -> ResolvedPrior:
    spelling = wide_prior(centre, COEFFICIENT_WIDTH * unit)
    return ResolvedPrior(SampledParameter("", "b", spelling, centre, unit), truncated(spelling), True)
