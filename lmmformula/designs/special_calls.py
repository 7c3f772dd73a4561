"""Special terms: calls such as brms's, whose columns depend on parameters.

In the model matrix each has provisional columns. Checks, priors and contrasts treat those as any other
numbers, and the term adds to the linear predictor what they lack.
"""

from collections.abc import Iterator, Mapping
from typing import ClassVar, TypeGuard

import numpy as np

from ..arrays import Floats
from ..formula import Call, Expression, Formulas
from ..formula.terms import Terms, label
from ..term_registry import SPECIAL_TERMS, special_term, special_terms
from .scope import Scope
from .values import Basis, Mask, Value


class SpecialCall:
    """What a design needs of a special term. Its parameters are described by `model.term.Term`."""

    arguments: ClassVar[tuple[str, ...]] = ("x",)
    coefficient_prefix: ClassVar[str] = "bsp"
    is_factor: ClassVar[bool] = False  # one number a row, which may stand in interactions and vary by group
    moves_thresholds: ClassVar[bool] = False  # and not the linear predictor

    @classmethod
    def reads(cls, call: Call) -> tuple[Expression, ...]:
        """The arguments that are computed from the data."""
        return (call.bind(cls.arguments)["x"],)

    @classmethod
    def reads_when_fitted(cls, call: Call) -> tuple[Expression, ...]:
        """Further arguments from the data, which new data need not have."""
        return ()

    @classmethod
    def check(cls, formulas: Formulas, terms: Mapping[str, Terms]) -> None:
        """Refuse formulas that misuse the term."""

    @classmethod
    def evaluate(cls, frame: Scope, call: Call) -> Value:
        """A value for each row of the table, which is missing where the row cannot be used."""
        raise NotImplementedError

    @classmethod
    def encode(cls, frame: Scope, keep: Mask | slice, call: Call) -> tuple[Value, Mapping[str, Floats]]:
        """The provisional columns in the rows that are used, and the covariates that the term will read.

        What is learnt from the fitted rows, such as levels or knots, goes to `frame.remember`.
        """
        raise NotImplementedError

    @classmethod
    def stem(cls, call: Call) -> str:
        """The start of its columns' names."""
        return str(call)

    @classmethod
    def describe_call(cls, call: Call) -> str:
        """What a paper calls its coefficient."""
        return call.text

    @classmethod
    def ordinary_form(cls, call: Call) -> Expression:
        """A plain variable that can have the same effects, for grids of conditions and for imputation."""
        return cls.reads(call)[0]


def no_columns(rows: int) -> Basis:
    """For a term that has no share in the model matrix."""
    return Basis(np.zeros(rows, np.intp), np.empty((1, 0)), ())


def is_special(node: Expression) -> TypeGuard[Call]:
    return isinstance(node, Call) and node.function in SPECIAL_TERMS


def kind_of(call: Call) -> type[SpecialCall]:
    return special_term(call.function)


def ordinary_form(node: Expression) -> Expression:
    return kind_of(node).ordinary_form(node) if is_special(node) else node


def refuse_special(expression: Expression) -> None:
    """Refuse a special term anywhere within an expression."""
    for node in filter(is_special, expression.walk()):
        raise node.error(
            f"{node.function}() can only be a term of a linear formula. It cannot stand inside a "
            "calculation or after a bar."
        )


def check_special(formulas: Formulas, terms: Mapping[str, Terms]) -> None:
    for node in plain_expressions(formulas, terms):
        refuse_special(node)
    for own in terms.values():
        population = {label(term) for term in own.terms}
        for term in (term for term in own.terms if len(term) > 1):
            _refuse_product(term)
        for bar in own.bars:
            for term in (term for term in bar.effects.terms if any(map(is_special, term))):
                _refuse_product(term)
                if label(term) not in population:
                    raise bar.written.error(
                        f"'{label(term)}' can vary only if it is also a population term, "
                        "written in the same order."
                    )
    for kind in special_terms(formulas.functions):
        kind.check(formulas, terms)


def _refuse_product(term: tuple[Expression, ...]) -> None:
    for node in filter(is_special, term):
        if not kind_of(node).is_factor:
            raise node.error(f"{node.function}() cannot be part of an interaction or of a group term.")


def plain_expressions(formulas: Formulas, terms: Mapping[str, Terms]) -> Iterator[Expression]:
    """All that the formulas compute from the data, with each special term's arguments in its place."""
    yield from (*formulas.nonlinear.values(), *(() if formulas.responses else formulas.response))
    yield from (node for term in formulas.response_terms.values() for node in term.values())
    for own in terms.values():
        yield from (*own.offsets, *(node for bar in own.bars for node in bar.grouping))
        for node in (*own.variables, *(node for bar in own.bars for node in bar.effects.variables)):
            yield from node.children if is_special(node) else (node,)
