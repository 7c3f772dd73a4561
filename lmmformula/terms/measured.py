"""`me(x, se)`: a predictor that was measured with known errors, whose true values are normal.

Its provisional column has the measurements. Given those, a true value is normal too, and its standard score
is what is sampled, so that neither small nor large errors leave a funnel.
"""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from ..arrays import Floats
from ..designs.records import HIDDEN, SpecialColumn
from ..designs.scope import Scope
from ..designs.special_calls import is_special
from ..designs.values import Mask, Numbers, Value
from ..errors import DataError, name_rows
from ..families.base.family import Array
from ..families.base.values import COVARIATE, Values, Wiring
from ..families.gaussian import GAUSSIAN
from ..formula import Call, Expression, Formulas, Name
from ..formula.terms import Terms
from ..model.backend import NormalEffects, Vector
from ..model.cells import distinct
from ..model.structure import Structure
from ..model.term import Declaration, Input, Predictors, ReportedParameter
from ..numerics.special import LOG_SQRT_2PI, Tensor
from ..priors.defaults import COEFFICIENT_WIDTH, wide_prior
from ..priors.matching import SampledParameter
from ..priors.syntax import Prior
from ..responses.observations import Contribution, Observations, Response
from .products import EstimatedFactor, provisional_name


def true_value(v: Values, mean: Tensor, sd: Tensor, measured: Tensor, error: Tensor, score: Tensor) -> Tensor:
    """With an error of zero, as in new data, it is the measurement."""
    total = sd * sd + error * error
    return measured + error * error / total * (mean - measured) + sd * error / v.xp.sqrt(total) * score


def normal_response(
    own: Callable[[Values], Values],
    name: str,
    columns: Mapping[str, Array],
    rows: Array,
    logp: Callable[[Values], Tensor],
) -> Response:
    """A predictor's observed values in some rows. `own` gives the mu and sigma of its true ones."""

    def simulate(rng: np.random.Generator, v: Values) -> dict[str, Array]:
        return {"y": rng.normal(own(v).mu, np.hypot(own(v).sigma, columns.get("se", 0.0)))}

    observations = Observations(columns, np.ones(len(columns["y"])), (Contribution(logp, rows),), False)
    return Response(name, replace(GAUSSIAN, logp=logp, simulate=simulate), observations)


def measurement(
    own: Callable[[Values], Values], name: str, columns: Mapping[str, Array], rows: Array
) -> Response:
    """Measurements "y", with the known errors "se"."""

    def logp(v: Values) -> Tensor:
        spread = v.xp.sqrt(own(v).sigma ** 2 + v.se**2)
        return -0.5 * ((v.y - own(v).mu) / spread) ** 2 - v.xp.log(spread) - LOG_SQRT_2PI

    return normal_response(own, name, columns, rows, logp)


def known_errors(frame: Scope, node: Expression, keep: Mask | slice, needed: Mask | bool = True) -> Floats:
    """New data give the true values."""
    if frame.is_new:
        return np.zeros(len(frame.table))
    errors = np.where(needed, frame.numbers(node)[keep], 1.0)
    if (is_bad := ~((errors > 0) & np.isfinite(errors))).any():
        where = name_rows(frame.table.index[keep], is_bad)
        raise DataError(f"the standard error '{node.text}' must be positive, but is not in {where}.")
    return errors


@dataclass(frozen=True, eq=False)
class Measured(EstimatedFactor):
    call: Call

    arguments = ("x", "sdx", "gr")

    @classmethod
    def reads(cls, call: Call) -> tuple[Expression, ...]:
        return (call.bind(cls.arguments, 2)["x"],)

    @classmethod
    def reads_when_fitted(cls, call: Call) -> tuple[Expression, ...]:
        return tuple(call.bind(cls.arguments, 2).values())[1:]

    @classmethod
    def stem(cls, call: Call) -> str:
        arguments = (f"gr = {x}" if key == "gr" else str(x) for key, x in call.bind(cls.arguments).items())
        return f"me({', '.join(arguments)})"

    @classmethod
    def check(cls, formulas: Formulas, terms: Mapping[str, Terms]) -> None:
        calls = list(
            {x: None for own in terms.values() for x in own.variables if is_special(x) and x.function == "me"}
        )
        if len({cls.reads(call) for call in calls}) < len(calls):
            raise calls[-1].error("one measurement has one true value, so write its me() alike everywhere.")
        if len(calls) > 1 and formulas.correlates_true_values:
            raise calls[1].error(
                "the true values of several me() terms are independent here, while brms correlates them. "
                "Add set_mecor(FALSE), or model one by the other with 'x | mi(se) ~ mi(z)'."
            )

    @classmethod
    def evaluate(cls, frame: Scope, call: Call) -> Numbers:
        return Numbers(frame.numbers(cls.reads(call)[0]))

    @classmethod
    def encode(cls, frame: Scope, keep: Mask | slice, call: Call) -> tuple[Value, Mapping[str, Floats]]:
        given, values = call.bind(cls.arguments), frame.numbers(call)[keep]
        errors, codes = known_errors(frame, given["sdx"], keep), np.arange(len(values)) * (not frame.is_new)
        if "gr" in given and not frame.is_new:
            codes = frame.labels(given["gr"]).take(keep).used().codes
            if len(distinct([codes, values, errors], len(codes))[1]) > codes.max() + 1:
                raise call.error(f"a level of '{given['gr'].text}' has more than one measurement or error.")
        name = provisional_name(call)
        return Numbers(values), {name: values, f"{name} error": errors, f"{name} code": codes.astype(float)}

    @classmethod
    def find(cls, structure: Structure) -> Iterator[Self]:
        for call in dict.fromkeys(call for _, call in structure.matrices.calls if call.function == "me"):
            yield cls(structure, call)

    def is_for(self, call: Call) -> bool:
        return call == self.call

    @property
    def scaled_effects(self) -> str:
        return self._label

    @property
    def _label(self) -> str:
        return f"me{self.reads(self.call)[0].text.strip('`')}"

    def _covariate(self, part: str = "") -> Floats:
        return self.structure.matrices.covariates[f"{provisional_name(self.call)} {part}".strip()]

    @cached_property
    def _first_rows(self) -> Array:
        return np.unique(self._covariate("code"), return_index=True)[1]

    @property
    def levels(self) -> int:
        return len(self._first_rows)

    def parameters(self) -> Iterator[ReportedParameter]:
        for class_, lowest in (("meanme", -math.inf), ("sdme", 0.0)):
            name = f"{class_}_{self._label}"
            yield ReportedParameter(
                name, class_, "True Values of Predictors", name, (lowest, math.inf), input=name
            )

    def describe(self) -> dict[str, str]:
        name = self.reads(self.call)[0].text
        return {
            row.name: f"{what} of the true values of {name}"
            for row, what in zip(self.parameters(), ("mean", "SD"), strict=True)
        }

    @classmethod
    def describe_call(cls, call: Call) -> str:
        return f"{cls.reads(call)[0].text} (true value)"

    def sampled(self, priors: Sequence[Prior]) -> Iterator[SampledParameter]:
        values = self._covariate()[self._first_rows]
        centre, unit = float(values.mean()), float(values.std())
        for row, at, start in zip(self.parameters(), (centre, 0.0), (centre, unit), strict=True):
            default = wide_prior(at, COEFFICIENT_WIDTH * unit)
            yield SampledParameter(
                row.name, row.class_, default, start, unit, coef=self._label, bounds=row.bounds
            )

    def declare(self, declared: Declaration) -> None:
        declared.scalars |= {row.name: declared.scalar(row.name) for row in self.parameters()}
        levels = np.arange(self.levels)
        declared.add_effects(
            NormalEffects(self._label, levels.tolist(), ["score"], [1.0], np.ones(1), np.eye(1), levels)
        )

    @cached_property
    def inputs(self) -> Mapping[str, Input]:
        return {f"{HIDDEN}score of {self._label}": self._scores}

    def _scores(self, predictors: Predictors, rows: Array) -> Vector:
        backend, codes = (
            predictors.backend,
            predictors.matrices.covariates[f"{provisional_name(self.call)} code"],
        )
        varying = [(predictors.effects[self._label], codes[rows].astype(np.intp), np.ones((len(rows), 1)))]
        return backend.add(backend.stack([0.0])[np.zeros(len(rows), np.intp)], None, varying)

    def _true(self, v: Values) -> Tensor:
        mean, sd, score = map(v.linear, [*(row.name for row in self.parameters()), *self.inputs])
        name = COVARIATE + provisional_name(self.call)
        return true_value(v, mean, sd, v.column(name), v.column(f"{name} error"), score)

    def estimate(self, column: SpecialColumn, position: int, v: Values) -> Tensor:
        return self._true(v)

    def responses(self) -> Iterator[Response]:
        names = dict(zip(("mu", "sigma"), (row.name for row in self.parameters()), strict=True))

        def own(v: Values) -> Values:
            wiring = Wiring(dict.fromkeys(names, "identity"), frozenset())
            return Values(wiring, v.xp, lambda name: v.linear(names[name]), v.column)

        columns = {"y": self._covariate(), "se": self._covariate("error")}
        yield measurement(own, self.reads(self.call)[0].text, columns, np.sort(self._first_rows))

    def draw_predictors(
        self, rng: np.random.Generator, values: Callable[[Mapping[str, Floats]], Values]
    ) -> tuple[Mapping[str, Floats], Mapping[str, Floats]]:
        if not isinstance(node := self.reads(self.call)[0], Name):
            raise node.error("to be simulated, a measurement must be a column of its own.")
        mean, sd = (values({}).linear(row.name).flat[0] for row in self.parameters())
        true, codes = rng.normal(mean, sd, self.levels), self._covariate("code").astype(np.intp)
        return {node.name: true[codes]}, {
            node.name: rng.normal(true, self._covariate("error")[self._first_rows])[codes]
        }

    def latent_values(
        self, values: Callable[[Array], Values]
    ) -> Mapping[str, tuple[Array, Callable[[], Floats]]]:
        return {f"Xme_{self._label[2:]}": (self._first_rows, lambda: self._true(values(self._first_rows)))}


TERM = Measured
