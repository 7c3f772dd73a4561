"""Read `--prior` as brms users write priors."""

from ..errors import FormulaError, PriorError, did_you_mean
from ..formula import Call, Expression, Literal, evaluate, parse_expression
from ..formula.syntax import split
from ..priors.syntax import Prior, prior

_MAKERS = ("prior", "set_prior", "prior_string")
_ARGUMENTS = ("prior", "class", "coef", "group", "dpar", "nlpar", "lb", "ub")
_USAGE = 'Write it as brms does: --prior "normal(0, 1), class = b, coef = x".'


def read_priors(text: str) -> list[Prior]:
    """Read the arguments of brms's `prior()`, or such calls joined by `+` or `c()`."""
    opening = text.partition("(")[0].strip()
    if "~" in opening:
        raise PriorError(f"'{text}' is not a prior. {_USAGE}")
    try:
        return _collect(parse_expression(text if opening in (*_MAKERS, "c") else f"prior({text})"))
    except FormulaError as error:
        raise PriorError(f"{error}\n{_USAGE}") from None


def _collect(node: Expression) -> list[Prior]:
    found = []
    for part in split(node, "+"):
        if not isinstance(part, Call) or part.function not in (*_MAKERS, "c"):
            raise part.error("each prior must stand in its own prior(...).")
        found += (
            [x for inner in part.arguments for x in _collect(inner)]
            if part.function == "c"
            else [_make(part)]
        )
    return found


def _make(call: Call) -> Prior:
    for keyword, node in zip(call.keywords, call.arguments, strict=True):
        if keyword is not None and keyword not in _ARGUMENTS:
            raise node.error(f"a prior has no setting '{keyword}'.{did_you_mean(keyword, _ARGUMENTS)}")
    given = call.bind(_ARGUMENTS, 1)
    low, high = (float(evaluate(given.pop(end), {})) if end in given else None for end in ("lb", "ub"))
    words = {name: _as_word(node) for name, node in given.items()}
    return prior(words.pop("prior"), words.pop("class", "b"), lb=low, ub=high, **words)


def _as_word(node: Expression) -> str:
    return (
        node.value
        if isinstance(node, Literal) and isinstance(node.value, str)
        else node.text.replace("`", "")
    )
