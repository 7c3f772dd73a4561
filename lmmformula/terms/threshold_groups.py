"""`thres(gr = )`: each row reads the thresholds of its own group, such as its item."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Self

import numpy as np

from ..arrays import Floats
from ..designs.encoding import fitted_levels
from ..designs.records import HIDDEN
from ..designs.scope import Scope
from ..designs.special_calls import SpecialCall, no_columns
from ..designs.values import Factor, Mask, Value, crossed
from ..families.base.family import Array
from ..formula import Call, Expression
from ..formula.syntax import split
from ..model import names
from ..model.backend import Vector
from ..model.structure import Structure
from ..model.term import Input, Predictors, Term
from .thresholds import Thresholds

_BEYOND = 100.0  # past a group's last threshold, which leaves no chance for the categories that it lacks


@dataclass(frozen=True, eq=False)
class ThresholdGroups(Term, SpecialCall):
    parameter: str
    call: Call

    moves_thresholds = True

    @classmethod
    def ordinary_form(cls, call: Call) -> Expression:
        return Call("factor", cls.reads(call), (None,), span=call.span)

    @classmethod
    def evaluate(cls, frame: Scope, call: Call) -> Factor:
        return crossed([frame.labels(node) for node in split(cls.reads(call)[0], ":")], "_")

    @classmethod
    def encode(cls, frame: Scope, keep: Mask | slice, call: Call) -> tuple[Value, Mapping[str, Floats]]:
        groups = cls.evaluate(frame, call).take(keep)
        levels = frame.remember((call, "groups"), lambda: groups.used().levels)
        codes = fitted_levels(cls.reads(call)[0], groups, levels).codes
        return no_columns(len(codes)), {f"{HIDDEN}{call}": codes.astype(float)}

    @classmethod
    def find(cls, structure: Structure) -> Iterable[Self]:
        return [cls(structure, *x) for x in structure.matrices.calls if x[1].function == "thres"]

    @cached_property
    def inputs(self) -> Mapping[str, Input]:
        count = self.structure.outcomes[self.parameter].thresholds
        return {
            names.qualified(self.parameter, f"Intercept[{k + 1}]"): partial(self._threshold, k)
            for k in range(count)
        }

    def _threshold(self, k: int, predictors: Predictors, rows: Array) -> Vector:
        groups = [
            x.labels
            for x in self.structure.terms
            if isinstance(x, Thresholds) and x.parameter == self.parameter
        ]
        numbers = [predictors.scalars[f"b_{labels[min(k, len(labels) - 1)]}"] for labels in groups]
        weights = np.column_stack([np.eye(len(groups)), [_BEYOND * (k >= len(labels)) for labels in groups]])
        codes = predictors.matrices.covariates[f"{HIDDEN}{self.call}"][rows].astype(np.intp)
        return predictors.backend.dot(weights, predictors.backend.stack([*numbers, 1.0]), codes)


TERM = ThresholdGroups
