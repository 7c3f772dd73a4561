"""One formula's population coefficients, and the linear predictor that they begin.

As in brms, an intercept has its prior at the mean of the predictors, and is reported at their zero.
"""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from ..arrays import Floats
from ..designs.column_words import INTERCEPT
from ..designs.records import Predictor, SpecialCoefficient
from ..families.base.family import Array, Outcome
from ..families.base.links import LINKS
from ..model import names
from ..model.backend import Number, Vector
from ..model.structure import Structure
from ..model.term import COEFFICIENTS, Declaration, Input, Predictors, ReportedParameter, Term
from ..model.wording import describe_columns, name_formula
from ..priors.defaults import COEFFICIENT_WIDTH, wide_prior
from ..priors.matching import SampledParameter, assign, matches, narrowest
from ..priors.syntax import NamedDistribution, Prior

_QUARTILES_PER_SD = 1.35
_ZERO = NamedDistribution("constant", (0.0,))


@dataclass(frozen=True, eq=False)
class Coefficients(Term):
    parameter: str

    @classmethod
    def find(cls, structure: Structure) -> Iterable[Self]:
        return [cls(structure, parameter) for parameter in structure.matrices.predictors]

    @property
    def predictor(self) -> Predictor:
        return self.structure.matrices.predictors[self.parameter]

    @property
    def _outcome(self) -> Outcome | None:
        """If this is a response's first formula."""
        return self.structure.outcomes.get(self.parameter)

    @property
    def means(self) -> Floats:
        """Of the columns, or zeros if the intercept is an ordinary coefficient.

        brms does not centre special terms, so neither does a prior that the user wrote for it.
        """
        means = self.structure.geometries[self.parameter].means
        if self._outcome and self._outcome.threshold_groups:
            return 0 * means  # as in brms
        if self.parameter not in self.structure.users_intercepts:
            return means
        return means * [not isinstance(name, SpecialCoefficient) for name in self.predictor.matrix.names]

    @cached_property
    def column_names(self) -> list[str]:
        return [names.coefficient_name(self.parameter, column) for column in self.predictor.matrix.names]

    @cached_property
    def sampled_names(self) -> list[str | None]:
        """For each column. An ordinal model's intercept has none, since it is zero."""
        found: list[str | None] = [*self.column_names]
        if self.structure.is_centred(self.parameter):
            own = "Intercept" if self.parameter == "mu" else f"Intercept_{self.parameter}"
            found[0] = None if self._outcome and self._outcome.is_ordinal else own
        return found

    def parameters(self) -> Iterator[ReportedParameter]:
        for name, column, own in zip(
            self.column_names, self.predictor.matrix.names, self.sampled_names, strict=True
        ):
            if own:
                label = names.qualified(self.parameter, column)
                yield ReportedParameter(name, "b", COEFFICIENTS, label, formula=self.parameter)

    def describe(self) -> dict[str, str]:
        found: dict[str, str] = {}
        columns = describe_columns(self.structure, self.parameter).values()
        for name, sampled, column in zip(self.column_names, self.sampled_names, columns, strict=True):
            words = column
            if predicted := name_formula(self.structure, self.parameter):
                words = (
                    f"{column} for {predicted}"
                    if column == INTERCEPT
                    else f"effect of {column} on {predicted}"
                )
            found |= dict.fromkeys([name, sampled] if sampled else [], words)
        return found

    def sampled(self, priors: Sequence[Prior]) -> Iterable[SampledParameter]:
        if self.parameter not in self.structure.scales:
            return self._scaled_by_priors(priors)
        return self._anchored(list(self._scaled_by_data()), priors)

    def _anchored(self, found: list[SampledParameter], priors: Sequence[Prior]) -> list[SampledParameter]:
        """Fix the first coefficient of a level that the data cannot identify, unless the user's priors do."""
        parameter = next((x for x in self.structure.family.parameters if x.name == self.parameter), None)
        level = self.structure.geometries[self.parameter].level
        if parameter and parameter.is_unsigned:
            free = (k for k, x in enumerate(found) if x.default is not _ZERO)
            if (first := next(free, None)) is not None:
                found[first] = replace(found[first], bounds=(0.0, math.inf), start=found[first].unit)
        if not (parameter and parameter.is_relative and level.any()):
            return found
        k = int(np.flatnonzero(level)[0])
        own = [x for x in priors if x.dpar == self.parameter and x.class_ in ("b", "Intercept")]
        if any(matches(x, found[k]) or x.distribution.name == "constant" for x in own):
            return found
        value = level[k] * LINKS[self.structure.wiring.links[self.parameter]].forward(np.float64(1))
        found[k] = replace(found[k], default=NamedDistribution("constant", (round(float(value), 12) + 0.0,)))
        return found

    def _scaled_by_data(self) -> Iterator[SampledParameter]:
        predictor, shape = self.predictor, self.structure.geometries[self.parameter]
        scale, df = self.structure.scales[self.parameter], tail_df(self.structure, self.parameter)
        is_aliased = self.structure.aliased_columns(self.parameter)
        centre = scale.centre - (0.0 if predictor.offset is None else float(predictor.offset.mean()))
        for k, (name, column) in enumerate(zip(self.sampled_names, predictor.matrix.names, strict=True)):
            if name is None:
                continue
            start, unit = centre * float(shape.level[k]), scale.unit * float(shape.reach[k])
            is_intercept = name != self.column_names[k]
            yield SampledParameter(
                name,
                "Intercept" if is_intercept else "b",
                pinned(self.structure, self.parameter, column)
                or (_ZERO if is_aliased[k] else None)
                or wide_prior(start, COEFFICIENT_WIDTH * unit, df=df),
                start,
                unit,
                names.dpar_of(self.parameter),
                None if is_intercept else column,
                starts=tuple(start + (x - scale.centre) * float(shape.level[k]) for x in scale.starts),
                alias=f"centred_{name}" * is_intercept,
            )

    def _scaled_by_priors(self, priors: Sequence[Prior]) -> Iterator[SampledParameter]:
        """The user's priors are all that tells a non-linear parameter's scale."""
        for name, column in zip(self.column_names, self.predictor.matrix.names, strict=True):
            found = SampledParameter(name, "b", None, 0.0, 1.0, self.parameter, column)
            distribution = assign(found, narrowest(priors, found)).distribution
            if distribution.fixed is None:
                low, middle, high = distribution.quartiles
                yield replace(found, start=middle, unit=(high - low) / _QUARTILES_PER_SD)
            else:
                yield replace(found, unit=math.nan)

    def unit(self, priors: Sequence[Prior]) -> float:
        """A large but plausible change in the linear predictor."""
        if self.parameter in self.structure.scales:
            return self.structure.scales[self.parameter].unit
        units = np.array([x.unit for x in self._scaled_by_priors(priors)])
        units = (units / self.structure.geometries[self.parameter].reach)[np.isfinite(units)]
        return float(np.median(units)) if len(units) else 1.0

    def centred(self, declared: Declaration) -> Vector:
        """The coefficients with the intercept at the mean of the predictors."""
        return declared.backend.stack([declared.scalar(name) if name else 0.0 for name in self.sampled_names])

    def declare(self, declared: Declaration) -> None:
        for name, own in zip(self.column_names, self.sampled_names, strict=True):
            if own == name:
                declared.scalars[name] = declared.scalar(name)
            elif own:
                declared.scalars[name] = self.at_zero(declared, declared.scalar(own))

    def at_zero(self, declared: Declaration, centred: Number, sign: int = 1) -> Number:
        """Move an intercept, or with `sign` -1 a cut point, from the predictors' mean to their zero."""
        slopes = [declared.scalar(name) for name in self.column_names[1:]]
        weights = np.r_[1.0, -sign * self.means[1:]]
        return declared.backend.dot(weights[None], declared.backend.stack([centred, *slopes]))[0]

    def at_mean(self, scalars: Mapping[str, Floats], reported: Floats, sign: int = 1) -> Floats:
        """The reverse of `at_zero`, for draws."""
        slopes = zip(self.column_names[1:], self.means[1:], strict=True)
        return reported + sign * sum(mean * scalars[name] for name, mean in slopes)

    def centred_draws(self, draws: Mapping[str, Floats]) -> Floats:
        """Shaped (draw, column)."""
        zeros = np.zeros(next(iter(draws.values())).shape)
        columns = [
            draws[name] if own == name else self.at_mean(draws, draws[name]) if own else zeros
            for name, own in zip(self.column_names, self.sampled_names, strict=True)
        ]
        return np.reshape(columns, (-1, zeros.size)).T

    def centred_weights(self, weights: Floats) -> Floats:
        """Turn weights on the reported coefficients into weights on the centred ones."""
        return weights - weights[..., :1] * self.means

    def mean_row(self) -> tuple[Floats, float]:
        """The weights on the centred coefficients, and the offset, that give the predictor's mean."""
        matrix, offset = self.predictor.matrix, self.predictor.offset
        shares = np.bincount(matrix.index, minlength=len(matrix.values)) / len(matrix.index)
        return shares @ matrix.values - self.means, 0.0 if offset is None else float(offset.mean())

    def sampled_values(self, parameters: Any) -> Mapping[str, Floats]:
        columns = self.centred_draws(parameters.scalars).T
        return {name: x for name, x in zip(self.sampled_names, columns, strict=True) if name}

    def vector(self, predictors: Predictors) -> Vector:
        """The reported coefficient of each column."""
        if self.parameter not in predictors.vectors:
            numbers = [predictors.scalars.get(name, 0.0) for name in self.column_names]
            predictors.vectors[self.parameter] = predictors.backend.stack(numbers)
        return predictors.vectors[self.parameter]

    def linear_predictor(self, predictors: Predictors, rows: Array) -> Vector:
        """Xb + Zu + offset."""
        matrices, backend, varying = predictors.matrices, predictors.backend, []
        for grouping in (x for x in self.structure.groupings if x.name in predictors.effects):
            weights = np.zeros((len(rows), len(grouping.effects)))
            for k, effect in enumerate(grouping.effects):
                if effect.parameter == self.parameter:
                    matrix = matrices.group_terms[effect.term].matrix
                    weights[:, k] = matrix.values[matrix.index[rows], effect.column]
            if weights.any():
                term, effects = (
                    matrices.group_terms[grouping.effects[0].term],
                    predictors.effects[grouping.name],
                )
                members = [(codes[rows], weights * shares[rows, None]) for codes, shares in term.members]
                varying += [(effects, *member) for member in members or [(term.codes[rows], weights)]]
        own = matrices.predictors[self.parameter]
        population = backend.dot(own.matrix.values, self.vector(predictors), own.matrix.index[rows])
        return backend.add(population, None if own.offset is None else own.offset[rows], varying)

    @cached_property
    def inputs(self) -> Mapping[str, Input]:
        return {self.parameter: self.linear_predictor}


def coefficients_of(structure: Structure, parameter: str) -> Coefficients:
    return next(x for x in structure.terms if isinstance(x, Coefficients) and x.parameter == parameter)


def pinned(structure: Structure, parameter: str, column: str) -> NamedDistribution | None:
    """The default prior of what the data cannot identify."""
    is_pinned = column in structure.outcome.pinned.get(parameter, ())
    return _ZERO if is_pinned else None


def tail_df(structure: Structure, parameter: str) -> int:
    """Under perfect separation the prior's tail is the posterior's, and a heavy one makes chains diverge."""
    is_latent = (own := structure.outcomes.get(parameter)) and (own.is_ordinal or own.sets is not None)
    return 7 if is_latent or LINKS[structure.wiring.links[parameter]].latent_sd else 3


TERM = Coefficients
