"""A model's formulas together: the response, each parameter's predictor, and fixed or tied values."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from graphlib import CycleError, TopologicalSorter

import numpy as np

from ..errors import FormulaError, did_you_mean
from .arithmetic import FUNCTIONS, evaluate, unknown_function
from .parser import parse_expression
from .syntax import Call, Chain, Expression, Name, Prefix, names_in, split
from .terms import expand, refuse_lacking

MAX_FORMULAS = 200

# Each term after the bar: brms's names for its arguments, and how many are required.
RESPONSE_TERMS = {
    "trials": (("x",), 1),
    "stim": (("x",), 1),
    "dec": (("x",), 1),
    "target": (("x",), 1),
    "cens": (("x", "y2"), 1),
    "trunc": (("lb", "ub"), 0),
    "weights": (("x", "scale"), 1),
    "se": (("x", "sigma"), 1),
    "thres": (("x", "gr"), 0),
    "set": (("x",), 1),
    "mi": (("sdy",), 0),
}
_LACKING_RESPONSE_TERMS = {"subset", "rate", "cat", "index", "vreal", "vint", "bhaz"}
_TRUTH = {"TRUE": True, "T": True, "True": True, "FALSE": False, "F": False, "False": False}


@dataclass(frozen=True)
class Formulas:
    """The parsed formulas of one model. The first formula's parameter is called "mu"."""

    texts: tuple[str, ...]
    left: Expression  # all that stands before the first formula's ~
    response: tuple[Expression, ...]  # one, or the arguments of cbind()
    response_terms: Mapping[str, Mapping[str, Expression]]  # by term, then by argument
    linear: Mapping[str, Expression]  # the right of each linear formula
    nonlinear: Mapping[str, Expression]  # ordered so that each follows those that it reads
    fixed: Mapping[str, float]
    tied: Mapping[str, str]
    places: Mapping[str, Expression]  # where each parameter, response term and name first stands
    further_responses: tuple[str, ...] = ()  # columns whose formulas, among `linear`, follow the first
    implied: tuple[str, ...] = ()  # parameters whose formulas the family added

    @property
    def parameters(self) -> tuple[str, ...]:
        """Every parameter that is predicted, fixed or tied."""
        return (*self.linear, *self.nonlinear, *self.fixed, *self.tied)

    @cached_property
    def functions(self) -> frozenset[str]:
        """Every function that the formulas call."""
        nodes = (node for text in self.texts for node in parse_expression(text).walk())
        return frozenset(node.function for node in nodes if isinstance(node, Call))

    def error(self, name: str, message: str) -> FormulaError:
        """Make an error that underlines a parameter, a response term or any other name."""
        return self.places[name].error(message) if name in self.places else FormulaError(message)


def parse_formulas(formula: str | Sequence[str]) -> Formulas:
    """Parse a formula, or a list of them as in brms's `bf()`, without looking at data or families."""
    texts = (formula,) if isinstance(formula, str) else formula
    if not isinstance(texts, list | tuple) or not texts:
        raise FormulaError("the formula must be a string such as 'y ~ x + (1 | id)', or a list of strings.")
    if len(texts) > MAX_FORMULAS:
        raise FormulaError(f"there are {len(texts):,} formulas, and the limit is {MAX_FORMULAS}.")
    first, *others = (item for text in texts for item in opened(parse_expression(text)))
    left, right = _sides(first)
    response, response_terms, places = _read_left(left)
    places["mu"] = right
    predicted, curved = {"mu": right}, set()
    fixed: dict[str, float] = {}
    tied: dict[str, str] = {}
    further: list[str] = []

    def declare(node: Expression) -> str:
        if not isinstance(node, Name):
            raise node.error("only the first formula has a response. Here a parameter's name should stand.")
        if node.name in predicted.keys() | fixed.keys() | tied.keys():
            raise node.error(f"'{node.name}' is given more than one formula or value.")
        places[node.name] = node
        return node.name

    for item in others:
        if _is_call(item, "set_rescor") and [_TRUTH.get(str(x)) for x in item.children] == [False]:
            continue  # brms needs this beside mi(), and it is what holds here anyway
        if isinstance(item, Chain) and item.operators == ("=",):
            name, value = item.operands
            if name == Name("nl"):
                if str(value) not in _TRUTH:
                    raise value.error("write nl = TRUE or nl = FALSE.")
                curved |= {"mu"} if _TRUTH[str(value)] else set()
            elif isinstance(value, Name):
                tied[declare(name)] = value.name
            else:
                fixed[declare(name)] = _fixed_value(value)
            continue
        inner = (
            item.bind(["formula"])["formula"] if _is_call(item, "nlf") and isinstance(item, Call) else item
        )
        names, right = _sides(inner)
        names, *additions = split(names, "|")
        if additions and (list(map(str, additions)) != ["mi()"] or inner is not item or names in response):
            raise additions[0].error(
                "only the first formula has a response. A later one may impute a predictor, "
                "as in 'x | mi() ~ z'."
            )
        for name in split(names, "+"):
            parameter = declare(name)
            further += [parameter] if additions else []
            predicted[parameter] = right
            curved |= {parameter} if inner is not item else set()

    for node in (node for item in (first, *others) for node in item.walk()):
        if isinstance(node, Name | Call):
            places.setdefault(node.name if isinstance(node, Name) else node.function, node)
    linear = {name: right for name, right in predicted.items() if name not in curved}
    for right in dict.fromkeys(linear.values()):
        expand(right)  # for its errors
    reads = {name: names_in(right) for name, right in predicted.items() if name in curved}
    order = reading_order(reads | {name: (other,) for name, other in tied.items()}, places)
    nonlinear = {name: predicted[name] for name in order if name in curved}
    formulas = Formulas(
        tuple(texts), left, response, response_terms, linear, nonlinear, fixed, tied, places, tuple(further)
    )
    _check_nonlinear(formulas)
    return formulas


def _is_call(node: Expression, *functions: str) -> bool:
    return isinstance(node, Call) and node.function in functions


def opened(node: Expression) -> Iterator[Expression]:
    """Open `bf(y ~ x, sigma ~ z, nl = TRUE) + lf(...)`, so that a pasted brms formula works."""
    parts = split(node, "+")
    if not all(_is_call(part, "bf", "brmsformula", "lf", "nlf", "set_rescor") for part in parts):
        yield node
        return
    for part in parts:
        if not isinstance(part, Call) or part.function in ("nlf", "set_rescor") or not part.arguments:
            yield part
            continue
        for keyword, argument in zip(part.keywords, part.arguments, strict=True):
            named = Chain(("=",), (Name(keyword or "", span=argument.span), argument), span=argument.span)
            yield named if keyword else argument


def _sides(node: Expression) -> tuple[Expression, Expression]:
    if isinstance(node, Chain) and node.operators == ("~",):
        return node.operands[0], node.operands[1]
    if isinstance(node, Prefix) and node.operator == "~":
        raise node.error("a response or a parameter's name should stand before the ~.")
    if isinstance(node, Chain) and node.operators[0] == "~":
        raise node.error("a formula has only one ~. Give several formulas as a list of strings.")
    if isinstance(node, Chain) and node.operators[0] == "=" and "~" in node.text:
        raise node.error("= cannot stand in a formula. Write == to compare two values.")
    refuse_lacking(node)
    raise node.error("a formula needs a ~ between the response and its predictors, as in 'y ~ x'.")


def _read_left(
    left: Expression,
) -> tuple[tuple[Expression, ...], dict[str, dict[str, Expression]], dict[str, Expression]]:
    response, *additions = split(left, "|")
    for node in response.walk():
        refuse_lacking(node)
    terms: dict[str, dict[str, Expression]] = {}
    places: dict[str, Expression] = {}
    for call in (call for addition in additions for call in split(addition, "+")):
        if not isinstance(call, Call):
            raise call.error(
                "after the response's bar stand terms such as trials(n), joined by +. "
                "If the bar means 'or', put the whole response in brackets."
            )
        name = call.function.removeprefix("resp_")
        if name not in RESPONSE_TERMS:
            hint = "" if name in _LACKING_RESPONSE_TERMS else did_you_mean(name, RESPONSE_TERMS)
            hint = hint or f" There are {', '.join(RESPONSE_TERMS)}."
            raise call.error(f"the response term {name}() is not supported.{hint}")
        if name in terms:
            raise call.error(f"{name}() is given twice.")
        terms[name], places[name] = call.bind(*RESPONSE_TERMS[name]), call
        if not terms[name] and name != "mi":
            raise call.error(f"{name}() needs {' or '.join(RESPONSE_TERMS[name][0])}.")
    columns = response.children if _is_call(response, "cbind") else (response,)
    if not any(names_in(column) for column in columns):
        raise response.error("the response should name a column of the data.")
    return columns, terms, places


def _fixed_value(node: Expression) -> float:
    if names_in(node):
        raise node.error("= takes a number or one other parameter. Use ~ to predict a parameter.")
    with np.errstate(all="ignore"):
        value = float(evaluate(node, {}))
    if not np.isfinite(value):
        raise node.error("a fixed value must be a finite number.")
    return value


def reading_order(reads: Mapping[str, Sequence[str]], places: Mapping[str, Expression]) -> list[str]:
    try:
        return list(TopologicalSorter(reads).static_order())
    except CycleError as cycle:
        names = cycle.args[1]
        raise places[names[0]].error(f"'{names[0]}' is defined by itself: {' -> '.join(names)}.") from None


def _check_nonlinear(formulas: Formulas) -> None:
    for name, right in formulas.nonlinear.items():
        for node in right.walk():
            refuse_lacking(node)
            if isinstance(node, Call) and node.function not in FUNCTIONS:
                raise unknown_function(node, FUNCTIONS)
            if isinstance(node, Chain) and node.operators[0] in ("|", "||", ":") and _is_term_syntax(node):
                raise node.error("group terms and interactions belong in the parameters' own formulas.")
        if name == "mu" and not set(names_in(right)) & set(formulas.parameters):
            raise right.error("a non-linear formula needs a formula for each parameter, such as 'a + b ~ 1'.")
        with np.errstate(all="ignore"):
            evaluate(right, lambda _: np.float64(1))


def _is_term_syntax(node: Chain) -> bool:
    return node.operators[0] == ":" or isinstance(node.operands[-1], Name)
