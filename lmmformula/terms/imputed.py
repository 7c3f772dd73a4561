"""`mi()`: a continuous predictor with missing values, which is the response of a normal model of its own.

Its provisional column has the mean where it is missing. Such a value is its own formula's mean plus its SD
times a standard normal residual.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from ..arrays import Floats
from ..designs import Design
from ..designs.call_options import observed
from ..designs.records import HIDDEN, Matrices, SpecialColumn
from ..designs.scope import Scope
from ..designs.special_calls import is_special, plain_expressions
from ..designs.values import Factor, Mask, Numbers, Value
from ..errors import DataError
from ..families.base.family import Array, Family, Outcome, Parameter, positive_parameter
from ..families.base.scales import Scale
from ..families.base.values import COVARIATE, Values, Wiring
from ..families.gaussian import GAUSSIAN, normal_scales
from ..formula import Call, Formulas, Name, names_in
from ..formula.formulas import reading_order
from ..formula.terms import Terms
from ..model.backend import NormalEffects, Vector
from ..model.cells import distinct
from ..model.term import Declaration, Input, Predictors
from ..numerics.special import Tensor
from ..responses.observations import Contribution, Observations, Response
from .products import EstimatedFactor, provisional_name

_RESIDUALS = "mi()"  # among a posterior's effects, shaped (variable, incomplete row)


def _filled(variable: str) -> str:
    return f"{HIDDEN}filled {variable}"


def _missing(variable: str) -> str:
    """The covariate that is 1 where a variable is missing."""
    return f"{HIDDEN}missing {variable}"


def _residual(variable: str) -> str:
    return f"{HIDDEN}residual of {variable}"


class Imputed(EstimatedFactor):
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
        reading_order(reads, formulas.places)

    @classmethod
    def _variable(cls, call: Call, modelled: Sequence[str], parameter: str) -> str:
        (column,) = cls.reads(call)
        if not isinstance(column, Name):
            raise column.error("mi() takes the name of a column. Add the calculation to the table first.")
        if column.name not in modelled:
            raise call.error(
                f"{call} needs a model for the missing values. Add a formula such as '{column} | mi() ~ 1' "
                "after the first, with the other predictors on its right."
                + " The first formula's response cannot be a predictor."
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
        return Numbers(values), {
            provisional_name(call): values,
            _filled(name): values,
            _missing(name): is_missing,
        }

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

        extended = replace(family, parameters=(*family.parameters, *added), scales=scales)
        return extended, replace(outcome, notes=(*outcome.notes, *notes))

    @property
    def _variables(self) -> tuple[str, ...]:
        return self.structure.design.formulas.further_responses

    @cached_property
    def _incomplete(self) -> Array:
        """The fitted rows in which any variable is missing."""
        return np.flatnonzero(sum(self.structure.matrices.covariates[_missing(x)] for x in self._variables))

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
                    _RESIDUALS,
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
        backend, is_missing = predictors.backend, predictors.matrices.covariates[_missing(name)][rows]
        zeros = backend.stack([0.0])[np.zeros(len(rows), np.intp)]
        if not is_missing.any():
            return zeros
        codes = np.searchsorted(self._incomplete, rows).clip(max=len(self._incomplete) - 1)
        weights = np.outer(is_missing, [name == other for other in self._variables])
        return backend.add(zeros, None, [(predictors.effects[_RESIDUALS], codes, weights)])

    def estimate(self, column: SpecialColumn, position: int, v: Values) -> Tensor:
        return _completed(v, names_in(self.reads(column.calls[position])[0])[0])

    def responses(self) -> Iterator[Response]:
        """The observed values are data for their own formulas."""
        covariates, ones = self.structure.matrices.covariates, np.ones(self.structure.matrices.rows)
        for name in self._variables:
            family = replace(
                GAUSSIAN,
                logp=lambda v, name=name: GAUSSIAN.logp(_own(v, name)),  # type: ignore[misc]
                simulate=lambda rng, v, name=name: GAUSSIAN.simulate(rng, _own(v, name)),  # type: ignore[misc]
            )
            part = Contribution(family.logp, np.flatnonzero(covariates[_missing(name)] == 0))
            yield Response(name, family, Observations({"y": covariates[_filled(name)]}, ones, (part,), False))

    def latent_values(
        self, values: Callable[[Array], Values]
    ) -> Mapping[str, tuple[Array, Callable[[], Floats]]]:
        def draws(name: str, rows: Array) -> Floats:
            return _completed(values(rows), name)

        gaps = {
            name: np.flatnonzero(self.structure.matrices.covariates[_missing(name)])
            for name in self._variables
        }
        return {f"Ymi_{name}": (rows, partial(draws, name, rows)) for name, rows in gaps.items() if len(rows)}


def _own(v: Values, variable: str) -> Values:
    """A variable's own model, under the names that the Gaussian family reads."""
    own = {"mu": variable, "sigma": f"sigma_{variable}"}
    wiring = Wiring({key: v.wiring.links[name] for key, name in own.items()}, frozenset())
    return Values(wiring, v.xp, lambda key: v.linear(own[key]), v.column)


def _completed(v: Values, variable: str) -> Tensor:
    """The observed value, or the current draw of a missing one."""
    own = _own(v, variable)
    drawn = own.mu + own.sigma * v.linear(_residual(variable))
    return v.xp.where(
        v.column(COVARIATE + _missing(variable)) > 0, drawn, v.column(COVARIATE + _filled(variable))
    )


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
