"""Columns that are products of estimated factors, with one another and with ordinary variables."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from ..designs.records import HIDDEN, Matrix, SpecialColumn
from ..designs.special_calls import SpecialCall, kind_of
from ..families.base.family import Array
from ..families.base.values import COVARIATE, Values
from ..formula import Call
from ..model.backend import Vector
from ..model.term import Input, Predictors, Term
from ..numerics.special import Tensor
from .coefficients import coefficients_of


class EstimatedFactor(Term, SpecialCall):
    """A special term that is one number a row. The covariate `provisional_name(call)` holds its column."""

    is_factor = True

    def is_for(self, call: Call) -> bool:
        """Whether this term estimates a call of its kind."""
        return True

    def estimate(self, column: SpecialColumn, position: int, v: Values) -> Tensor:
        """The value of the call at this position among a column's."""
        raise NotImplementedError


def provisional_name(call: Call) -> str:
    return f"{HIDDEN}{call}"


class Products(Term):
    @cached_property
    def _columns(self) -> dict[str, SpecialColumn]:
        """By the name of the input that is the column's coefficient, with its group effects."""
        columns = (x for x in self.structure.matrices.special if kind_of(x.calls[0]).is_factor)
        return {f"{HIDDEN}slope of {x.parameter}: {x.coefficient}": x for x in columns}

    @cached_property
    def inputs(self) -> Mapping[str, Input]:
        return {name: partial(self._slope, column) for name, column in self._columns.items()}

    def _slope(self, column: SpecialColumn, predictors: Predictors, rows: Array) -> Vector:
        """The linear predictor of a row in which this column is one, and all others are zero."""
        matrices = predictors.matrices

        def picking(matrix: Matrix) -> Matrix:
            chosen = np.array([[name == column.coefficient for name in matrix.names]], dtype=float)
            return Matrix(matrix.names, chosen, np.zeros(matrices.rows, np.intp))

        own = matrices.predictors[column.parameter]
        alone = replace(
            matrices,
            predictors={column.parameter: replace(own, matrix=picking(own.matrix), offset=None)},
            group_terms=tuple(replace(term, matrix=picking(term.matrix)) for term in matrices.group_terms),
        )
        return coefficients_of(self.structure, column.parameter).linear_predictor(
            replace(predictors, matrices=alone), rows
        )

    def additions(self, parameter: str, v: Values) -> Iterator[Tensor]:
        for slope, column in ((name, x) for name, x in self._columns.items() if x.parameter == parameter):
            value = provisional = 1.0
            for position, call in enumerate(column.calls):
                terms = (x for x in self.structure.terms if isinstance(x, EstimatedFactor))
                term = next(x for x in terms if isinstance(x, kind_of(call)) and x.is_for(call))
                value = value * term.estimate(column, position, v)
                provisional = provisional * v.column(COVARIATE + provisional_name(call))
            yield v.linear(slope) * v.column(COVARIATE + column.rest) * (value - provisional)


TERM = Products
