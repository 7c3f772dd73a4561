"""Evaluates expressions on a table, with R's rules for missing values, text and factors."""

import math
from collections.abc import Hashable, Iterable
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd

from ..arrays import Floats
from ..formula import Bracket, Call, Chain, Expression, Literal, Name, Prefix, arithmetic
from ..formula.terms import refuse_lacking
from ..term_registry import SPECIAL_TERMS
from . import logic
from .call_options import read_constants
from .column_functions import FUNCTIONS
from .scope import ColumnIndex, Scope
from .special_calls import is_special, kind_of
from .values import Numbers, Value

# As in R, a column of the same name hides these.
_BUILT_IN: dict[str, float | bool] = {"pi": math.pi, "T": True, "F": False, "True": True, "False": False}


class Columns(ColumnIndex):
    """Tells which of a table's columns an expression reads."""

    def read_by(self, expressions: Iterable[Expression]) -> list[int]:
        """Give the positions of the columns that some expressions read."""
        nodes = (node for expression in expressions for node in self.names_read(expression))
        return sorted({self.find(node) for node in nodes})

    def names_read(self, node: Expression) -> list[Name]:
        """List the names in an expression that must be columns."""
        if isinstance(node, Name):
            return [] if node.name in _BUILT_IN and node.name not in self else [node]
        children = node.children
        if isinstance(node, Call):
            refuse_lacking(node)
            if is_special(node):
                children = kind_of(node).reads(node)
            elif node.function not in FUNCTIONS and node.function not in arithmetic.FUNCTIONS:
                raise arithmetic.unknown_function(node, {*FUNCTIONS, *arithmetic.FUNCTIONS, *SPECIAL_TERMS})
            if node.function == "C":
                children = (node.bind(["object", "contr", "base"])["object"],)
            if node.function == "ave":
                children = tuple(x for key, x in zip(node.keywords, children, strict=True) if key != "FUN")
        return [name for child in children for name in self.names_read(child)]


class Frame(Scope):
    """A table on which expressions are evaluated, with the operators and functions of the language."""

    columns: Columns

    def __init__(
        self,
        table: pd.DataFrame,
        memory: dict[Hashable, Any] | None = None,
        whole: pd.DataFrame | None = None,
        *,
        compares_missing: bool = False,
    ) -> None:
        super().__init__(table, Columns(table), memory, whole)
        self._compares_missing = compares_missing  # as pandas does, where R's answer is missing

    def constants(self, node: Expression) -> list[Any]:
        return self.remember((node, "constants"), lambda: read_constants(self, node))

    def _compute(self, node: Expression) -> Value:
        match node:
            case Literal():
                return self.repeat(node.value)
            case Name() if node.name in _BUILT_IN and node.name not in self.columns:
                return self.repeat(_BUILT_IN[node.name])
            case Name():
                return self._column(node)
            case Bracket():
                return self.value(node.inner)
            case Call() if is_special(node):
                return kind_of(node).evaluate(self, node)
            case Call(function="isTRUE") if self._compares_missing:
                return Frame(self.table, whole=self._whole).value(node)
            case Call() if node.function in FUNCTIONS:
                return FUNCTIONS[node.function](self, node)
            case Call():
                return Numbers(arithmetic.apply_function(node, self.numbers))
            case Prefix(operator="!"):
                return Numbers(1 - logic.truth(self, node.operand), logical=True)
            case Prefix(operator="-" | "+"):
                return Numbers(arithmetic.ARITHMETIC[node.operator](0.0, self.numbers(node.operand)))
            case Chain(operators=("%in%",)):
                return logic.member(self, *node.operands)
            case Chain() if node.operators[0] in arithmetic.COMPARISONS:
                steps = zip(node.operators, node.operands, node.operands[1:], strict=False)
                return Numbers(reduce(logic.both, (self._compare(*step) for step in steps)), True)
            case Chain() if node.operators[0] in arithmetic.LOGIC:
                combine = logic.both if "&" in node.operators[0] else logic.either
                return Numbers(reduce(combine, (logic.truth(self, side) for side in node.operands)), True)
            case Chain() if set(node.operators) <= set(arithmetic.ARITHMETIC):
                return Numbers(arithmetic.apply_operators(node, self.numbers))
            case Chain() if node.operators[0] == ":":
                crossing = Call("interaction", node.operands, (None,) * len(node.operands), span=node.span)
                return self.value(crossing)
        raise arithmetic.not_arithmetic(node)

    def _compare(self, operator: str, left: Expression, right: Expression) -> Floats:
        found = logic.compare(self, operator, left, right)
        return np.nan_to_num(found, nan=float(operator == "!=")) if self._compares_missing else found
