"""Reads the options of a call, such as the `3` of `ns(x, df = 3)`."""

from typing import Any

import numpy as np

from ..arrays import Floats
from ..errors import DataError, name_rows
from ..formula import Call, Chain, Expression, Literal
from ..formula.syntax import unbracket
from .scope import Scope
from .values import Factor

MAX_SEQUENCE = 100_000


def read_constants(frame: Scope, node: Expression) -> list[Any]:
    """Evaluate an expression that must not vary between rows: a value, `c(...)`, `1:3` or `quantile()`."""
    match node := unbracket(node):
        case Literal():
            return [node.value]
        case Call(function="c"):
            items = [item for argument in node.arguments for item in frame.constants(argument)]
            _limit(node, len(items))
            return items
        case Call(function="quantile"):
            given = node.bind(["x", "probs", "na.rm"], 2)
            shares = numbers_option(frame, given["probs"])
            if not ((shares >= 0) & (shares <= 1)).all():
                raise given["probs"].error("probabilities lie between 0 and 1.")
            return np.quantile(observed(frame, given["x"]), shares).tolist()
        case Chain(operators=(":",)):
            first, last = (whole_option(frame, end, -(10**15), 10**15) for end in node.operands)
            _limit(node, abs(last - first))
            return np.linspace(first, last, abs(last - first) + 1).round().tolist()
    value = frame.single(node)
    if isinstance(value, Factor) or (value.values != value.values[0]).any():
        raise node.error("a fixed value is needed here, not a column. Put text in quotes.")
    return [bool(value.values[0]) if value.logical else float(value.values[0])]


def option(frame: Scope, node: Expression | None, default: Any = None) -> Any:
    """Read an option with one value."""
    if node is None:
        return default
    values = frame.constants(node)
    if len(values) != 1:
        raise node.error("one value is needed here. To compare with several, write x %in% c(...).")
    return values[0]


def flag_option(frame: Scope, node: Expression | None, default: bool = False) -> bool:
    """Read TRUE or FALSE."""
    value = option(frame, node, default)
    if node is not None and value not in (0, 1):
        raise node.error("TRUE or FALSE is needed here.")
    return bool(value)


def whole_option(frame: Scope, node: Expression, lowest: int, highest: int) -> int:
    """Read a whole number within limits."""
    value = option(frame, node)
    if not isinstance(value, float) or not value.is_integer() or not lowest <= value <= highest:
        raise node.error(f"a whole number from {lowest:,} to {highest:,} is needed here.")
    return int(value)


def numbers_option(frame: Scope, node: Expression) -> Floats:
    """Read one or more numbers."""
    values = frame.constants(node)
    if not values or any(isinstance(value, str) or value != value for value in values):
        raise node.error("numbers are needed here.")
    return np.array(values, dtype=float)


def observed(frame: Scope, node: Expression) -> Floats:
    """Give the values that are not missing, which is what a mean or a knot is learnt from."""
    values = frame.numbers(node)
    if np.isinf(values).any():
        rows = name_rows(frame.table.index, np.isinf(values))
        raise DataError(f"'{node.text}' is infinite in {rows}. Correct or exclude those rows.")
    if np.isnan(values).all():
        raise DataError(f"'{node.text}' is missing in every row.")
    return values[~np.isnan(values)]


def _limit(node: Expression, count: int) -> None:
    if count > MAX_SEQUENCE:
        raise node.error(f"this list is too long: the limit is {MAX_SEQUENCE:,} values.")
