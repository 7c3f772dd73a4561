"""A model's formulas together: the response, each parameter's predictor, and fixed or tied values."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from graphlib import CycleError, TopologicalSorter

import numpy as np

from ..errors import FormulaError, did_you_mean
from .arithmetic import FUNCTIONS, evaluate, unknown_function
from .parser import parse_expression
from .pasted import is_call, opened, truth_of
from .several_responses import joint_name, response_name, split_responses
from .syntax import Call, Chain, Expression, Literal, Name, Prefix, names_in, split
from .terms import SERIES_TERMS, expand, refuse_lacking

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
    measurement_errors: Mapping[str, Expression] = field(default_factory=dict)  # of `further_responses`
    family: str | None = None  # if it was written with the formulas
    # Formulas with `cmc = FALSE` and with `center = FALSE`.
    switched_off: Mapping[str, frozenset[str]] = field(default_factory=dict)
    correlates_true_values: bool = True  # unless set_mecor(FALSE)
    # With several responses: each one's own formulas. Those above then hold all of them, under joint names.
    responses: Mapping[str, "Formulas"] = field(default_factory=dict)
    rescor: bool | None = None

    @property
    def parameters(self) -> tuple[str, ...]:
        """Every parameter that is predicted, fixed or tied."""
        return (*self.linear, *self.nonlinear, *self.fixed, *self.tied)

    @cached_property
    def functions(self) -> frozenset[str]:
        """Every function that the formulas call."""
        nodes = (node for text in self.texts for node in parse_expression(text).walk())
        return frozenset(node.function.removeprefix("resp_") for node in nodes if isinstance(node, Call))

    @cached_property
    def imputed_predictors(self) -> tuple[Expression, ...]:
        """What the linear formulas read through mi()."""
        calls = (node for right in self.linear.values() for node in right.walk() if is_call(node, "mi"))
        return tuple(dict.fromkeys(call.children[0] for call in calls if call.children))

    def parameter_of(self, column: str) -> str:
        """The one that is the mean of an imputed column."""
        return response_name(column) if self.responses else column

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
    if several := split_responses(texts):
        return join_formulas(
            texts, {name: parse_formulas(x) for name, x in several.lines.items()}, several.rescor
        )
    first, *others = (item for text in texts for item in opened(parse_expression(text)))
    left, right = _sides(first)
    response, response_terms, places = _read_left(left)
    places["mu"] = right
    predicted, curved = {"mu": right}, set()
    fixed: dict[str, float] = {}
    tied: dict[str, str] = {}
    further: list[str] = []
    errors: dict[str, Expression] = {}
    switched_off: dict[str, frozenset[str]] = {}
    family, mecor = None, True

    def declare(node: Expression) -> str:
        if not isinstance(node, Name):
            raise node.error("only the first formula has a response. Here a parameter's name should stand.")
        if node.name in predicted.keys() | fixed.keys() | tied.keys():
            raise node.error(f"'{node.name}' is given more than one formula or value.")
        places[node.name] = node
        return node.name

    for item in others:
        if is_call(item, "set_rescor"):
            continue  # brms needs it to be FALSE beside mi(), which is what holds here anyway
        if is_call(item, "set_mecor"):
            mecor = all(map(truth_of, item.children))
            continue
        if isinstance(item, Chain) and item.operators == ("=",):
            name, value = item.operands
            if name == Name("nl"):
                curved |= {"mu"} if truth_of(value) else set()
            elif name == Name("family"):
                if family is not None:
                    raise value.error("this response has a family already.")
                family = value.text.strip("\"'")
            elif isinstance(name, Call) and name.function in ("cmc", "center"):
                off = names_in(name) * (not truth_of(value))
                switched_off[name.function] = switched_off.get(name.function, frozenset()).union(off)
            elif isinstance(value, Name):
                tied[declare(name)] = value.name
            else:
                fixed[declare(name)] = _fixed_value(value)
            continue
        inner = item.bind(["formula"])["formula"] if is_call(item, "nlf") and isinstance(item, Call) else item
        names, right = _sides(inner)
        names, *additions = split(names, "|")
        if additions and (
            additions[1:] or not is_call(additions[0], "mi") or inner is not item or names in response
        ):
            raise additions[0].error(
                "in a list, only the first formula has a response, and a later one may impute a predictor, "
                "as in 'x | mi() ~ z'. For several responses, write bf(...) + bf(...)."
            )
        for name in split(names, "+"):
            parameter = declare(name)
            further += [parameter] if additions else []
            for call in additions:
                if isinstance(call, Call) and call.arguments:
                    errors[parameter] = call.bind(["sdy"])["sdy"]
            predicted[parameter] = right
            curved |= {parameter} if inner is not item else set()

    for node in (node for item in (first, *others) for node in item.walk()):
        if isinstance(node, Name | Call):
            places.setdefault(node.name if isinstance(node, Name) else node.function, node)
    linear = {name: right for name, right in predicted.items() if name not in curved}
    for parameter, right in linear.items():
        for call in expand(right).series:
            if parameter != "mu" or response_terms.keys() & SERIES_TERMS:
                raise call.error(
                    "a model has one correlation of residuals, which stands in its first formula."
                )
            given = call.bind(*SERIES_TERMS[call.function])
            response_terms[call.function] = {key: x for key, x in given.items() if str(x) != "NA"}
            places[call.function] = call
    reads = {name: names_in(right) for name, right in predicted.items() if name in curved}
    order = reading_order(reads | {name: (other,) for name, other in tied.items()}, places)
    nonlinear = {name: predicted[name] for name in order if name in curved}
    formulas = Formulas(
        tuple(texts), left, response, response_terms, linear, nonlinear, fixed, tied, places, tuple(further)
    )
    _check_nonlinear(formulas)
    return replace(
        formulas,
        measurement_errors=errors,
        family=family,
        switched_off=switched_off,
        correlates_true_values=mecor,
    )


def join_formulas(texts: Sequence[str], responses: Mapping[str, Formulas], rescor: bool | None) -> Formulas:
    """The formulas of several responses as those of one model, whose left is the first's."""
    linear, places, implied = {}, dict[str, Expression](), list[str]()
    switched_off: dict[str, frozenset[str]] = {}
    for response, own in responses.items():
        for name, right in ((name, x) for name, x in own.linear.items() if name not in own.further_responses):
            linear[joint_name(name, response)], places[joint_name(name, response)] = right, own.places[name]
            if Name(".") in right.walk():
                raise right.error("with several responses, name the predictors in place of the dot.")
        implied += [joint_name(name, response) for name in own.implied]
        for option, names in own.switched_off.items():
            switched_off[option] = switched_off.get(option, frozenset()) | {
                joint_name(x, response) for x in names
            }
    read = {node for own in responses.values() for node in own.imputed_predictors}
    imputed = [own for own in responses.values() if own.response[0] in read and "mi" in own.response_terms]
    for node in read - {own.response[0] for own in imputed}:
        raise node.error(f"mi({node}) needs a model for the missing values. Add bf({node} | mi() ~ 1).")
    first = next(iter(responses.values()))
    return replace(
        first,
        texts=tuple(texts),
        linear=linear,
        nonlinear={},
        fixed={},
        tied={},
        places={**first.places, **places},
        further_responses=tuple(name for own in imputed for name in names_in(own.response[0])),
        implied=tuple(implied),
        measurement_errors={},
        switched_off=switched_off,
        correlates_true_values=all(own.correlates_true_values for own in responses.values()),
        responses=responses,
        rescor=rescor,
    )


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
    if error := terms.get("mi", {}).pop("sdy", None):
        # A normal response that is measured with a normal error has the sum of the two variances.
        terms["se"], places["se"] = {"x": error, "sigma": Literal(True)}, places["mi"]
    columns = response.children if is_call(response, "cbind") else (response,)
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
