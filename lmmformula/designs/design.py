"""A model's matrices with all that is needed to encode new data in the same way."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ..arrays import Floats
from ..console import Printable
from ..errors import DataError, FormulaError, list_some
from ..formula import Call, Expression, Formulas, Name, names_in, parse_expression
from ..formula.syntax import split, unbracket
from ..formula.terms import INTERCEPT, Term, Terms, label
from .coding import build_matrix, equal_prior_blocks, factors_of_columns, mean_of, r_blocks
from .column_functions import LABEL_FUNCTIONS
from .encoding import Encoder, refuse_incomplete
from .frames import Frame
from .records import HIDDEN, GroupTerm, Matrices, Matrix, Predictor, ResponseSide
from .response_side import encode_response
from .special_calls import ordinary_form
from .values import Factor, Mask, Numbers


@dataclass(frozen=True, eq=False)
class Group:
    """One group term, row by row.

    Attributes
    ----------
    name : str
        The grouping factor.
    parameter : str
        Whose formula holds the term: "mu" for the first formula.
    correlated : bool
        Whether correlations are estimated for its effects.
    """

    name: str
    parameter: str
    correlated: bool
    _term: GroupTerm = field(repr=False)
    _index: pd.Index = field(repr=False)

    @cached_property
    def labels(self) -> pd.Series:
        """Each row's level."""
        levels = pd.Categorical.from_codes(self._term.codes, self._term.levels)
        return pd.Series(levels, index=self._index, name=self.name)

    @cached_property
    def Z(self) -> pd.DataFrame:
        """Each row's values of the effects that vary, under brms's names."""
        return _expanded(self._term.matrix, self._term.matrix.names, self._index)


@dataclass(frozen=True, eq=False, repr=False)
class Design(Printable):
    """What a model's formulas make of a table.

    Attributes
    ----------
    formulas, matrices, outcome
        The parsed formulas, and the arrays for their right and left.
    source : pandas.DataFrame
        Every input row of the columns that are named anywhere, from which the design can be rebuilt.
    kept : numpy.ndarray
        Whether each input row is used.
    removed : dict
        The number of rows removed for each reason in `exclude`, and then for missing values.
    notes : tuple
        What became of the rows that lack a value which a condition in `exclude` reads.
    """

    formulas: Formulas
    matrices: Matrices
    outcome: ResponseSide
    source: pd.DataFrame
    kept: Mask
    removed: Mapping[str, int]
    encoder: Encoder
    notes: tuple[str, ...] = ()

    @cached_property
    def table(self) -> pd.DataFrame:
        """The kept rows of the columns that the formulas read, as they came."""
        return self.encoder.frame.table.iloc[self.encoder.keep]

    @cached_property
    def X(self) -> pd.DataFrame:
        """R's model matrix for the first formula. For a non-linear one, the columns that it reads."""
        if "mu" in self.formulas.nonlinear:
            read = {name: x for name, x in self.matrices.covariates.items() if not name.startswith(HIDDEN)}
            return pd.DataFrame(read, index=self.table.index)
        coded = self.encoder.code(self._terms("mu"))
        return _expanded(coded.matrix, coded.r_names, self.table.index)

    @property
    def response(self) -> pd.Series | pd.DataFrame:
        """The response: the successes of `cbind(k, n - k)`, or a table if there are more columns."""
        columns = [column.values for column in self.outcome.columns]
        return columns[0] if len(columns) <= 2 else pd.concat(columns, axis=1)

    @property
    def dropped(self) -> list[Any]:
        """The index labels of the rows that were excluded or lack a value."""
        return self.source.index[~self.kept].tolist()

    @cached_property
    def groups(self) -> list[Group]:
        """The group terms of all formulas, in brms's order."""
        terms = self.matrices.group_terms
        return [Group(term.group, term.parameter, term.correlated, term, self.table.index) for term in terms]

    def encode(self, newdata: pd.DataFrame, *, groups: bool = True) -> Matrices:
        """Build the matrices for new data with the fitted levels, centres, scales and knots.

        New levels of a grouping factor follow the fitted ones. Without `groups` there are no group terms.
        """
        encoder = self._encoder_for(newdata)
        for node, value in encoder.layout.evaluate(encoder.frame, groups):
            refuse_incomplete(encoder.frame, node, value)
        return encoder.matrices(groups)

    def encode_response(self, newdata: pd.DataFrame) -> ResponseSide:
        """Evaluate as much of the response and its terms as the new data have columns for."""
        return encode_response(self.formulas, self._encoder_for(newdata))

    def variables(self, parameter: str = "mu") -> dict[str, tuple[Any, ...] | None]:
        """Map each column behind a parameter's population terms to its levels, or None if it is numeric.

        Levels are values that `encode` accepts, so those of `factor(size)` are numbers. A non-linear
        parameter has the columns that it reads, directly or through other parameters.
        """
        found: dict[str, tuple[Any, ...] | None] = {}
        if parameter in self.formulas.nonlinear:
            for node in self.formulas.nonlinear[parameter].walk():
                if isinstance(node, Name) and node.name in self.formulas.parameters:
                    inner = self.variables(node.name)
                    found |= {name: levels or found.get(name) for name, levels in inner.items()}
                elif isinstance(node, Name) and node.name in self.encoder.frame.columns:
                    found.setdefault(node.name, None)
            return found
        terms = self._terms(parameter)
        for node in (*terms.variables, *terms.offsets):
            for name in self.encoder.frame.columns.names_read(node):
                found[name.name] = found.get(name.name) or self._levels(name, node)
        return found

    def term_variables(self, parameter: str = "mu") -> dict[str, tuple[str, ...]]:
        """Map each population term's label to the columns that it reads."""
        read = self.encoder.frame.columns.names_read
        return {
            label(term): tuple(dict.fromkeys(name.name for node in term for name in read(node)))
            for term in self._terms(parameter).terms
            if term != (INTERCEPT,)
        }

    def factors_of_columns(self, parameter: str) -> Iterator[tuple[Expression, Floats, Floats]]:
        """Each variable with its factor in every entry of a population matrix, and at its mean."""
        terms = self._terms(parameter)
        values = self.encoder.values(terms)
        examples = np.unique(self.matrices.predictors[parameter].matrix.index, return_index=True)[1]
        for node in values:
            yield node, *factors_of_columns(r_blocks(terms, values), values, node, examples)

    def find_term(self, parameter: str, text: str) -> str | None:
        """Give the label of the population term that `text` names in any order, or None."""
        terms = [term for term in self._terms(parameter).terms if term != (INTERCEPT,)]
        readings: list[Term] = [tuple(Name(part.strip()) for part in text.split(":"))]
        try:
            readings.append(tuple(map(unbracket, split(parse_expression(text), ":"))))
        except FormulaError:
            readings.append((Name(text),))
        return next((label(term) for term in terms for other in readings if set(term) == set(other)), None)

    def equal_prior_matrix(self, parameter: str = "mu", newdata: pd.DataFrame | None = None) -> Predictor:
        """Recode a parameter's terms with an intercept, orthonormal contrasts and centred numbers.

        The columns span exactly the intercept and the model's own columns. A number is therefore left
        uncentred in a product whose margin the model lacks, such as `x:a` without `a`.
        """
        terms = self._terms(parameter)
        fitted = self.encoder.values(terms)
        means = {node: mean_of(value) for node, value in fitted.items() if not isinstance(value, Factor)}
        encoder = self.encoder if newdata is None else self._encoder_for(newdata)
        if newdata is not None:
            for node in (*terms.variables, *terms.offsets):
                refuse_incomplete(encoder.frame, node, encoder.frame.value(node))
        values = encoder.values(terms)
        return encoder.predictor(
            terms, build_matrix(equal_prior_blocks(terms, values), values, encoder.rows, means)
        )

    def __repr__(self) -> str:
        lines = [f"Design: {'; '.join(self.formulas.texts)}", f"  {self.matrices.rows} rows"]
        lines[1] += "".join(f"; {count} removed ({reason})" for reason, count in self.removed.items())
        lines += [
            f"  {name}: {list_some(x.matrix.names, 12)}" for name, x in self.matrices.predictors.items()
        ]
        for term in self.matrices.group_terms:
            effects = list_some(term.matrix.names, 12)
            lines.append(f"  {term.parameter} by {term.group} ({len(term.levels)} levels): {effects}")
        return "\n".join([*lines, *self.notes])

    def _terms(self, parameter: str) -> Terms:
        return self.encoder.layout.terms.get(parameter, Terms(intercept=True, terms=()))

    def _encoder_for(self, newdata: pd.DataFrame) -> Encoder:
        if len(newdata) == 0:
            raise DataError("the new data have no rows.")
        return Encoder(self.encoder.layout, Frame(newdata, self.encoder.frame.memory))

    def _levels(self, name: Name, variable: Expression) -> tuple[Any, ...] | None:
        frame, keep = self.encoder.frame, self.encoder.keep
        if frame.holds_numbers(name) or frame.memory.get((name, "kind"), "factor") != "factor":
            column = frame.single(name).take(keep)
            assert isinstance(column, Numbers)
            if column.logical:
                return tuple(np.unique(column.values[~column.missing]).astype(bool).tolist())
            nodes = ordinary_form(variable).walk()
            calls = [x for x in nodes if isinstance(x, Call) and x.function in LABEL_FUNCTIONS]
            if not calls:
                return None
            numbers = np.unique(column.values[~column.missing]).tolist()
            # The levels of factor(size / 2) stand for the column's values, but not those of factor(size > 4).
            if not any(name in call.arguments or self._is_one_to_one(call, name, numbers) for call in calls):
                return None
            return tuple(int(x) if x.is_integer() else x for x in numbers)
        return frame.labels(name, checked=False).take(keep).used().levels

    def _is_one_to_one(self, call: Call, name: Name, numbers: list[float]) -> bool:
        levels = self.encoder.frame.labels(call).take(self.encoder.keep).used().levels
        return names_in(call) == (name.name,) and len(levels) == len(numbers)


def _expanded(matrix: Matrix, names: tuple[str, ...], index: pd.Index) -> pd.DataFrame:
    return pd.DataFrame(matrix.values[matrix.index], index=index, columns=list(names), copy=False)
