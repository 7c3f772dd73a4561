"""`mo()`: an ordinal predictor whose steps are estimated (Bürkner and Charpentier, 2020).

Its provisional column has equal steps.
"""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from ..arrays import Floats
from ..designs.records import SpecialColumn
from ..designs.scope import Scope
from ..designs.values import Factor, Mask, Numbers, Value
from ..errors import DataError, list_some
from ..families.base.values import COVARIATE, Values
from ..formula import Call, Expression
from ..model import names
from ..model.term import ReportedParameter
from ..model.wording import describe_columns, in_formula
from ..numerics.special import Tensor
from ..priors.matching import SampledParameter
from ..priors.syntax import Prior
from .products import EstimatedFactor, provisional_name
from .simplex import Simplexes

MAX_STEPS = 50


class Monotonic(EstimatedFactor, Simplexes):
    arguments = ("x", "id")

    @classmethod
    def ordinary_form(cls, call: Call) -> Expression:
        return Call("factor", cls.reads(call), (None,), span=call.span)

    @classmethod
    def evaluate(cls, frame: Scope, call: Call) -> Numbers | Factor:
        (node,) = cls.reads(call)
        value = frame.single(node) if frame.is_new else frame.measured(node)
        if isinstance(value, Factor) and (value.ordered or frame.is_new):
            return value
        if isinstance(value, Numbers) and (value.values[~value.missing] % 1 == 0).all():
            return Numbers(value.values)
        raise call.error(
            f"mo() needs whole numbers or an ordered factor, and '{node.text}' is neither. Give the order, "
            f'as in mo(ordered({node.text}, levels = c("low", "middle", "high"))).'
        )

    @classmethod
    def encode(cls, frame: Scope, keep: Mask | slice, call: Call) -> tuple[Value, Mapping[str, Floats]]:
        """Count each row's steps above the lowest fitted level."""
        levels: Any
        value = frame.single(call).take(keep)
        if isinstance(value, Factor):
            levels = frame.remember((call, "steps"), lambda: value.used().levels)
            steps, given = value.with_levels(levels).codes.astype(float), np.array(value.levels)[value.codes]
        else:
            ends = int(value.values.min()), int(value.values.max())
            levels = frame.remember((call, "steps"), lambda: range(ends[0], ends[1] + 1))
            steps, given = value.values - levels[0], value.values
        if not 1 <= len(levels[: MAX_STEPS + 2]) - 1 <= MAX_STEPS:
            raise call.error(
                f"mo() takes from 2 to {MAX_STEPS + 1} levels, but these run from {levels[0]} to "
                f"{levels[-1]}. To count only the values that occur, put ordered() around the column."
            )
        if (is_unknown := (steps < 0) | (steps >= len(levels))).any():
            raise DataError(
                f"the new data give '{call.text}' levels that were not fitted: "
                f"{list_some(np.unique(given[is_unknown]).tolist())}. "
                f"The fitted levels are {list_some(levels, 12)}."
            )
        return Numbers(steps), {provisional_name(call): steps}

    @cached_property
    def _simplexes(self) -> dict[tuple[SpecialColumn, int], tuple[str, str, int]]:
        """Each call's formula, simplex and steps. As in brms, coefficients share one only by `id`."""
        found, shared, memory = {}, dict[Any, str](), self.structure.design.encoder.frame.memory
        for column in self.structure.matrices.special:
            own = [(position, call) for position, call in enumerate(column.calls) if call.function == "mo"]
            for number, (position, call) in enumerate(own, 1):
                given, simplex = call.bind(self.arguments), f"{column.coefficient}{number}"
                if "id" in given:
                    simplex = shared.setdefault((column.parameter, given["x"], given["id"]), simplex)
                found[column, position] = column.parameter, simplex, len(memory[call, "steps"]) - 1
        return found

    @cached_property
    def _shares(self) -> dict[tuple[str, str, int], list[str]]:
        return {
            (parameter, simplex, steps): [
                f"simo_{names.qualified(parameter, simplex)}[{k + 1}]" for k in range(steps)
            ]
            for parameter, simplex, steps in self._simplexes.values()
        }

    def parameters(self) -> Iterator[ReportedParameter]:
        for (parameter, *_), shares in self._shares.items():
            for name in shares:
                label, section = name.removeprefix("simo_"), "Monotonic Simplex Parameters"
                yield ReportedParameter(name, "simo", section, label, (0.0, 1.0), parameter, input=name)

    @property
    def simplexes(self) -> Sequence[Sequence[str]]:
        return list(self._shares.values())

    def describe(self) -> dict[str, str]:
        found: dict[str, str] = {}
        for (column, position), simplex in self._simplexes.items():
            call, shares = column.calls[position], self._shares[simplex]
            levels = self.structure.design.encoder.frame.memory[call, "steps"]
            effect = describe_columns(self.structure, column.parameter)[column.coefficient]
            effect = effect.replace(self.describe_call(call), self.reads(call)[0].text)
            for name, low, high in zip(shares, levels[:-1], levels[1:], strict=True):
                words = f"share of the step from {low} to {high} in the effect of {effect}"
                found.setdefault(name, in_formula(self.structure, column.parameter, words, "on"))
        return found

    @classmethod
    def describe_call(cls, call: Call) -> str:
        return f"{cls.reads(call)[0].text} (average step)"

    def sampled(self, priors: Sequence[Prior]) -> Iterator[SampledParameter]:
        for (parameter, simplex, _), shares in self._shares.items():
            yield self.whole(shares, "simo", names.dpar_of(parameter), simplex)

    def estimate(self, column: SpecialColumn, position: int, v: Values) -> Tensor:
        steps = [v.linear(name) for name in self._shares[self._simplexes[column, position]]]
        level = v.column(COVARIATE + provisional_name(column.calls[position]))
        return len(steps) * sum(v.xp.where(level > k, step, 0.0) for k, step in enumerate(steps)) / sum(steps)


TERM = Monotonic
