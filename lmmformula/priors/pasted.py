"""Read priors as an R script has them: `c(prior(normal(0, 1), class = b), set_prior("lkj(2)", "cor"))`."""

from collections.abc import Iterator
from typing import Any

from ..errors import FormulaError, PriorError
from ..formula import Call, Expression, Literal, Name, evaluate, parse_expression
from ..formula.syntax import split, unbracket

_ARGUMENTS = ["prior", "class", "coef", "group", "resp", "dpar", "nlpar", "lb", "ub", "check"]


def read_priors(text: str) -> list[dict[str, Any]]:
    """The keywords of `prior` for each."""
    try:
        return list(_priors(parse_expression(text)))
    except FormulaError as error:
        raise PriorError(str(error)) from None


def _priors(node: Expression) -> Iterator[dict[str, Any]]:
    for part in map(unbracket, split(node, "+")):
        if isinstance(part, Call) and part.function in ("c", "rbind"):
            yield from (found for inner in part.arguments for found in _priors(inner))
        elif isinstance(part, Call) and part.function in ("prior", "set_prior", "prior_string"):
            yield from _keywords(part.bind(_ARGUMENTS))
        else:
            raise part.error(
                'make each prior with lmm.prior("normal(0, 1)", class_="b"), or write it as in R: '
                "prior(normal(0, 1), class = b)."
            )


def _keywords(given: dict[str, Expression]) -> list[dict[str, Any]]:
    """As in brms, a vector such as `resp = c("a", "b")` gives a prior for each of its values."""
    found: list[dict[str, Any]] = [{}]
    for name, node in given.items():
        key = {"prior": "distribution", "class": "class_"}.get(name, name)
        values = node.arguments if isinstance(node, Call) and node.function == "c" else (node,)
        if name != "check" and str(node) not in ("NA", "NULL"):
            found = [own | {key: _value(name, x)} for own in found for x in values]
    return found


def _value(name: str, node: Expression) -> str | float:
    if name in ("lb", "ub"):
        return float(evaluate(parse_expression(node.value) if _is_text(node) else node, {}))  # type: ignore[attr-defined]
    if isinstance(node, Literal) and _is_text(node):
        return str(node.value)
    return node.name if isinstance(node, Name) else node.text


def _is_text(node: Expression) -> bool:
    return isinstance(node, Literal) and isinstance(node.value, str)
