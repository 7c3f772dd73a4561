"""Arithmetic on whatever the names stand for: columns, draws or symbolic tensors."""

import operator
from collections.abc import Callable, Iterable, Mapping
from functools import reduce
from typing import Any

import numpy as np

from ..errors import FormulaError, did_you_mean
from .syntax import Bracket, Call, Chain, Expression, Literal, Prefix, joined_name

COMPARISONS = {
    "==": "equal",
    "!=": "not_equal",
    "<": "less",
    "<=": "less_equal",
    ">": "greater",
    ">=": "greater_equal",
}
LOGIC = {"&": "logical_and", "&&": "logical_and", "|": "logical_or", "||": "logical_or"}
ARITHMETIC = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "^": operator.pow,
    "%%": operator.mod,
    "%/%": operator.floordiv,
}
_SAME_NAME = "log2 log10 log1p exp expm1 sqrt abs sin cos tan sinh cosh tanh floor sign logit"
_SPECIAL = {"inv_logit": "expit", "plogis": "expit", "qlogis": "logit", "Phi": "ndtr", "pnorm": "ndtr"}
_OF_ONE_ARGUMENT = (
    {name: name for name in _SAME_NAME.split()}
    | {name: "arc" + name[1:] for name in ("asin", "acos", "atan", "asinh", "atanh")}
    | _SPECIAL
    | {"qnorm": "ndtri", "ceiling": "ceil"}
)
FUNCTIONS = frozenset({*_OF_ONE_ARGUMENT, "log", "ifelse", "pmin", "pmax", "I"})


def evaluate(expression: Expression, lookup: Mapping[str, Any] | Callable[[str], Any], xp: Any = np) -> Any:
    """Compute an arithmetic expression.

    Parameters
    ----------
    expression
        From `parse_expression`. `x:condb` is one name, and `a < b < c` means `a < b & b < c`.
    lookup
        A mapping or a function from a name to its value.
    xp
        A namespace with NumPy's function names, and `expit`, `logit`, `ndtr` and `ndtri`.
    """

    def value(node: Expression) -> Any:
        if (name := joined_name(node)) is not None:
            if not isinstance(lookup, Mapping):
                return lookup(name)
            if name not in lookup:
                raise node.error(f"'{name}' is not known here.{did_you_mean(name, lookup)}")
            return lookup[name]
        match node:
            case Literal(value=float() | bool()):
                return np.float64(node.value)
            case Bracket():
                return value(node.inner)
            case Prefix(operator="!"):
                return xp.equal(value(node.operand), 0)
            case Prefix(operator="-" | "+"):
                return ARITHMETIC[node.operator](0.0, _number(value(node.operand)))
            case Call():
                return apply_function(node, value, xp)
            case Chain() if node.operators[0] in COMPARISONS:
                sides = [value(operand) for operand in node.operands]
                steps = zip(node.operators, sides, sides[1:], strict=False)
                return reduce(xp.logical_and, (getattr(xp, COMPARISONS[op])(a, b) for op, a, b in steps))
            case Chain() if node.operators[0] in LOGIC:
                combine = getattr(xp, LOGIC[node.operators[0]])
                return reduce(combine, (xp.not_equal(value(operand), 0) for operand in node.operands))
            case Chain() if set(node.operators) <= set(ARITHMETIC):
                return apply_operators(node, value)
        raise not_arithmetic(node)

    return value(expression)


def apply_operators(chain: Chain, value: Callable[[Expression], Any]) -> Any:
    """Work through a chain of arithmetic operators, given the way to compute an operand."""
    result = _number(value(chain.operands[0]))
    for symbol, operand in chain.steps():
        result = ARITHMETIC[symbol](result, _number(value(operand)))
    return result


def apply_function(call: Call, value: Callable[[Expression], Any], xp: Any = np) -> Any:
    """Apply one of `FUNCTIONS`, given the way to compute an argument."""

    def arguments(*names: str, required: int = 1) -> list[Any]:
        return [_number(value(node)) for node in call.bind(names, required).values()]

    match call.function:
        case "I":
            return value(call.bind(["x"])["x"])
        case "log":
            x, *base = arguments("x", "base")
            return xp.log(x) / xp.log(base[0]) if base else xp.log(x)
        case "ifelse":
            test, yes, no = arguments("test", "yes", "no", required=3)
            return xp.where(xp.not_equal(test, 0), yes, no)
        case "pmin" | "pmax":
            if not call.arguments or any(call.keywords):
                raise call.error(f"{call.function}() takes the values to compare, without names.")
            pick = xp.minimum if call.function == "pmin" else xp.maximum
            return reduce(pick, (_number(value(node)) for node in call.arguments))
        case function if function in _OF_ONE_ARGUMENT:
            name = _OF_ONE_ARGUMENT[function]
            if xp is np and not hasattr(np, name):
                from scipy import special as xp  # type: ignore[no-redef]
            return getattr(xp, name)(*arguments("x"))
    raise unknown_function(call, FUNCTIONS)


def unknown_function(call: Call, known: Iterable[str]) -> FormulaError:
    """Refuse a function that is not on the fixed list."""
    names = sorted(known, key=str.casefold)
    hint = did_you_mean(call.function.rpartition(".")[2], names) or f" It has {', '.join(names)}."
    return call.error(f"the formula language has no function '{call.function}' here.{hint}")


def not_arithmetic(node: Expression) -> FormulaError:
    """Refuse a piece of syntax that has no value."""
    if isinstance(node, Chain) and node.operators[0] == "=":
        return node.error("write == to compare two values.")
    return node.error("this cannot be computed as a number here.")


def _number(value: Any) -> Any:
    # NumPy adds truth values as 'or', where R counts them.
    return value * np.float64(1) if str(getattr(value, "dtype", "")) == "bool" else value
