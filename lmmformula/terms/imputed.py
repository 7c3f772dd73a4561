"""`mi()`: a continuous predictor with missing values, which is the response of a normal model of its own.

Its provisional column has the mean where it is missing. Such a value is its own formula's mean plus its SD
times a standard normal residual. Where formulas lead back to each other, it is the observed values' mean plus
their SD times that residual, and the likelihood puts its own formula's density in the residual's place.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from graphlib import CycleError, TopologicalSorter
from typing import Self

import numpy as np

from ..arrays import Floats
from ..designs import Design
from ..designs.call_options import observed
from ..designs.records import HIDDEN, Matrices, SpecialColumn
from ..designs.scope import Scope
from ..designs.special_calls import is_special, plain_expressions
from ..designs.values import Factor, Mask, Numbers, Value
from ..errors import DataError, Error
from ..families.base.family import Array, Family, Outcome, Parameter, positive_parameter
from ..families.base.scales import Scale
from ..families.base.values import COVARIATE, Values, renamed
from ..families.gaussian import GAUSSIAN, normal_logp, normal_scales
from ..formula import Call, Formulas, Name, names_in
from ..formula.several_responses import joint_name
from ..formula.terms import Terms
from ..model.backend import NormalEffects, Vector
from ..model.cells import distinct
from ..model.structure import Structure
from ..model.term import Declaration, Input, Predictors
from ..numerics.special import LOG_SQRT_2PI, Tensor
from ..responses.observations import Response
from .measured import known_errors, measurement, normal_response, true_value
from .products import EstimatedFactor, provisional_name


def _filled(variable: str) -> str:
    return f"{HIDDEN}filled {variable}"


def _missing(variable: str) -> str:
    """The covariate that is 1 where a variable is missing."""
    return f"{HIDDEN}missing {variable}"


def _error(variable: str) -> str:
    """The covariate with the known errors of its measurements, if it has any."""
    return f"{HIDDEN}error of {variable}"


def _residual(variable: str) -> str:
    return f"{HIDDEN}residual of {variable}"


class Imputed(EstimatedFactor):
    effects_name = "mi()"  # among a posterior's effects, shaped (variable, incomplete row)

    @classmethod
    def check(cls, formulas: Formulas, terms: Mapping[str, Terms]) -> None:
        modelled = formulas.further_responses
        calls = {
            name: [x for x in own.variables if is_special(x) and x.function == "mi"]
            for name, own in terms.items()
        }
        reads = {name: [cls._variable(call, modelled, name) for call in own] for name, own in calls.items()}
        inside = {
            id(node)
            for own in terms.values()
            for side in (own, *(bar.effects for bar in own.bars))
            for x in side.variables
            if is_special(x) and x.function == "mi"
            for node in x.children
        }
        for node in (
            node for x in plain_expressions(formulas, terms) if id(x) not in inside for node in x.walk()
        ):
            # Outside mi(), its missing values would drop their rows after all.
            if isinstance(node, Name) and node.name in modelled:
                raise node.error(f"'{node.name}' is imputed, so it can only be read as the term mi({node}).")
        for name in modelled:
            if not any(name in own for own in reads.values()):
                raise formulas.error(
                    name,
                    f"no formula has the term mi({Name(name)}), and only the first formula has a response. "
                    "Add the term, or remove this formula.",
                )
        for name in (name for name in modelled if name in reads.get(formulas.parameter_of(name), ())):
            raise formulas.error(name, f"'{name}' cannot predict itself.")

    @classmethod
    def _variable(cls, call: Call, modelled: Sequence[str], parameter: str) -> str:
        (column,) = cls.reads(call)
        if not isinstance(column, Name):
            raise column.error("mi() takes the name of a column. Add the calculation to the table first.")
        if column.name not in modelled:
            raise call.error(
                f"{call} needs a model for the missing values. Add a formula such as '{column} | mi() ~ 1' "
                "after the first, with the other predictors on its right."
                + " For the first response as a predictor, write bf(...) + bf(...)."
                * (parameter != "mu")
            )
        return column.name

    @classmethod
    def evaluate(cls, frame: Scope, call: Call) -> Numbers:
        """New data must be complete."""
        (node,) = cls.reads(call)
        value = frame.measured(node)
        if frame.is_new:
            return Numbers(frame.numbers(node))
        if isinstance(value, Factor) or len(np.unique(observed(frame, node))) <= 2:
            raise call.error(
                f"mi() draws missing values from a normal distribution, but '{node.text}' holds labels or at "
                "most two different values. Use lmm.impute for such a column."
            )
        return Numbers(np.where(value.missing, np.nanmean(value.values), value.values))

    @classmethod
    def encode(cls, frame: Scope, keep: Mask | slice, call: Call) -> tuple[Value, Mapping[str, Floats]]:
        (node,), values = cls.reads(call), frame.numbers(call)[keep]
        (name,) = names_in(node)
        is_missing = np.isnan(frame.numbers(node)[keep]) * 1.0
        covariates = {provisional_name(call): values, _filled(name): values, _missing(name): is_missing}
        if error := frame.measurement_errors.get(name):
            covariates[_error(name)] = known_errors(frame, error, keep, is_missing == 0)
        return Numbers(values), covariates

    @classmethod
    def extend(cls, design: Design, family: Family, outcome: Outcome) -> tuple[Family, Outcome]:
        """Each variable's mean and SD become parameters, so that they get formulas and priors."""
        taken = {*(parameter.name for parameter in family.parameters), *outcome.columns, *outcome.settings}
        added: list[Parameter] = []
        seen, notes = {}, []
        for name in design.formulas.further_responses:
            if name in taken:
                message = (
                    f"the {family.name} family has its own use for the name '{name}'. Rename the column."
                )
                raise design.formulas.error(name, message)
            is_missing = design.matrices.covariates[_missing(name)] > 0
            seen[name] = design.matrices.covariates[_filled(name)][~is_missing]
            if len(np.unique(seen[name])) < 2:
                raise DataError(f"'{name}' has fewer than two different observed values in the rows used.")
            _refuse_property_of_groups(design.matrices, name, ~is_missing)
            added += [Parameter(name), positive_parameter(f"sigma_{name}")]
            notes.append(
                f"'{name}' is missing in {is_missing.sum()} rows, and is imputed from a normal model."
            )

        def scales(outcome: Outcome, links: Mapping[str, str]) -> dict[str, Scale]:
            found = dict(family.scales(outcome, links))
            for name, values in seen.items():
                own = normal_scales(values, {"mu": links[name], "sigma": links[f"sigma_{name}"]})
                found |= {name: own["mu"], f"sigma_{name}": own["sigma"]}
            return found

        words = {name: f"mean of {name}" for name in seen} | {
            f"sigma_{x}": f"residual SD of {x}" for x in seen
        }
        extended = replace(
            family, parameters=(*family.parameters, *added), scales=scales, words={**family.words, **words}
        )
        return extended, replace(outcome, notes=(*outcome.notes, *notes))

    @classmethod
    def describe_call(cls, call: Call) -> str:
        return cls.reads(call)[0].text

    @classmethod
    def find(cls, structure: Structure) -> Iterable[Self]:
        return [cls(structure)] if structure.design.formulas.further_responses else []

    @property
    def _variables(self) -> tuple[str, ...]:
        return self.structure.design.formulas.further_responses

    @cached_property
    def _order(self) -> list[str] | None:
        """In which each variable follows those that predict it; None if they lead back to each other."""
        formulas = self.structure.design.formulas
        reads = {
            name: [
                x for own in self._names(name).values() for x in names_in(formulas.linear.get(own, Name("")))
            ]
            for name in self._variables
        }
        try:
            return [name for name in TopologicalSorter(reads).static_order() if name in reads]
        except CycleError:
            if formulas.measurement_errors:
                raise formulas.error(
                    "mi", "mi(sdy) is not available where formulas lead back to each other."
                ) from None
            return None

    def _names(self, variable: str) -> dict[str, str]:
        """Of its own model's parameters."""
        return {
            x: joint_name(x, self.structure.design.formulas.parameter_of(variable)) for x in ("mu", "sigma")
        }

    def _unknown(self, variable: str, covariates: Mapping[str, Floats]) -> Floats:
        """1 in the rows where its true value is a parameter."""
        return np.maximum(covariates[_missing(variable)], covariates.get(_error(variable), 0) > 0)

    @cached_property
    def _incomplete(self) -> Array:
        """The fitted rows in which any variable is unknown."""
        return np.flatnonzero(
            sum(self._unknown(x, self.structure.matrices.covariates) for x in self._variables)
        )

    @property
    def levels(self) -> int:
        return self.structure.matrices.rows

    def declare(self, declared: Declaration) -> None:
        """The residuals are effects with an SD of one, and are whitened like any other."""
        rows, count = self._incomplete, len(self._variables)
        if len(rows):
            labels, sds = self._variables, [1.0] * count
            declared.add_effects(
                NormalEffects(
                    self.effects_name,
                    rows.tolist(),
                    labels,
                    sds,
                    np.ones(count),
                    np.eye(count),
                    np.arange(len(rows)),
                )
            )

    @cached_property
    def inputs(self) -> Mapping[str, Input]:
        return {_residual(name): partial(self._residuals, name) for name in self._variables}

    def _residuals(self, name: str, predictors: Predictors, rows: Array) -> Vector:
        backend, is_missing = predictors.backend, self._unknown(name, predictors.matrices.covariates)[rows]
        zeros = backend.stack([0.0])[np.zeros(len(rows), np.intp)]
        if not is_missing.any():
            return zeros
        codes = np.searchsorted(self._incomplete, rows).clip(max=len(self._incomplete) - 1)
        weights = np.outer(is_missing, [name == other for other in self._variables])
        return backend.add(zeros, None, [(predictors.effects[self.effects_name], codes, weights)])

    def estimate(self, column: SpecialColumn, position: int, v: Values) -> Tensor:
        return self._completed(v, names_in(self.reads(column.calls[position])[0])[0])

    def completed(self, v: Values) -> dict[str, Floats]:
        return {name: self._completed(v, name) for name in self._variables}

    def standing_for(self, completed: Mapping[str, Floats]) -> tuple[dict[str, float], dict[str, Floats]]:
        """The scalars and effects with which formulas such as `x | mi() ~ 1` give these values."""
        scalars = {
            key: x
            for name in self._variables
            for key, x in ((f"b_{name}_Intercept", 0.0), (f"sigma_{name}", 1.0))
        }
        residuals = np.stack([completed[name][:, self._incomplete] for name in self._variables], axis=1)
        return scalars, {self.effects_name: residuals} if len(self._incomplete) else {}

    def _completed(self, v: Values, variable: str) -> Tensor:
        """The observed value, or the current draw of an unknown one."""
        filled, score = v.column(COVARIATE + _filled(variable)), v.linear(_residual(variable))
        if self._order is None:
            return filled + self._spread(variable) * score
        own = renamed(v, self._names(variable))
        if _error(variable) in self.structure.matrices.covariates:
            filled = true_value(v, own.mu, own.sigma, filled, v.column(COVARIATE + _error(variable)), score)
        return v.xp.where(v.column(COVARIATE + _missing(variable)) > 0, own.mu + own.sigma * score, filled)

    def _spread(self, variable: str) -> float:
        """To one digit, since it is a constant of the compiled density."""
        return float(f"{self.structure.matrices.covariates[_filled(variable)].std():.0e}")

    def responses(self) -> Iterator[Response]:
        """The observed values are data for their own formulas, as they are anyway among several responses."""
        covariates = self.structure.matrices.covariates
        for name in self._variables:
            own, is_missing = partial(renamed, names=self._names(name)), covariates[_missing(name)] > 0
            columns, seen = {"y": covariates[_filled(name)]}, np.flatnonzero(~is_missing)
            if _error(name) in covariates:
                yield measurement(own, name, columns | {"se": covariates[_error(name)]}, seen)
            elif not self.structure.parts:
                yield normal_response(own, name, columns, seen, lambda v, own=own: GAUSSIAN.logp(own(v)))  # type: ignore[misc]
            if self._order is None and is_missing.any():
                density = partial(self._in_place_of_residual, name)
                yield normal_response(own, f"{name}__missing", columns, np.flatnonzero(is_missing), density)

    def _in_place_of_residual(self, variable: str, v: Values) -> Tensor:
        own, score = renamed(v, self._names(variable)), v.linear(_residual(variable))
        standard = -0.5 * score * score - LOG_SQRT_2PI - math.log(self._spread(variable))
        return normal_logp(own, self._completed(v, variable)) - standard

    def draw_predictors(
        self, rng: np.random.Generator, values: Callable[[Mapping[str, Floats]], Values]
    ) -> tuple[Mapping[str, Floats], Mapping[str, Floats]]:
        if self._order is None:
            raise Error("formulas that lead back to each other describe no way to simulate data.")
        if self.structure.parts:
            return {}, {}  # they are drawn as responses
        covariates = self.structure.matrices.covariates
        true, seen = {name: covariates[_filled(name)] for name in self._variables}, {}
        for name in self._order:
            true[name] = np.asarray(GAUSSIAN.simulate(rng, renamed(values(true), self._names(name)))["y"])[0]
            measured = rng.normal(true[name], covariates.get(_error(name), 0.0))
            seen[name] = np.where(covariates[_missing(name)] > 0, np.nan, measured)
        return true, seen

    def latent_values(
        self, values: Callable[[Array], Values]
    ) -> Mapping[str, tuple[Array, Callable[[], Floats]]]:
        def draws(name: str, rows: Array) -> Floats:
            return self._completed(values(rows), name)

        gaps = {
            name: np.flatnonzero(self._unknown(name, self.structure.matrices.covariates))
            for name in self._variables
        }
        return {f"Ymi_{name}": (rows, partial(draws, name, rows)) for name, rows in gaps.items() if len(rows)}


def _refuse_property_of_groups(matrices: Matrices, name: str, seen: Array) -> None:
    """Drawn row by row, a person's missing age would differ between trials and average out."""
    values = matrices.covariates[_filled(name)][seen]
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


TERM = Imputed
