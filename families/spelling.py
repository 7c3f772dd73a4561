"""A family as R spells it: `cumulative("probit")`, `wiener(link_bs = "identity")`, or a mixture."""

from dataclasses import dataclass, field

from lmmformula.errors import FormulaError
from lmmformula.formula import Call, Expression, Literal, Name, parse_expression
from lmmformula.formula.pasted import truth_of

_MOST_COMPONENTS = 10
# Options of brms that are accepted at their defaults.
_DEFAULTS = {"threshold": "flexible", "refcat": "NULL"}


@dataclass(frozen=True)
class Spelling:
    name: str
    links: dict[str, str] = field(default_factory=dict)  # by parameter
    components: tuple["Spelling", ...] = ()
    is_ordered: bool | None = None  # a mixture's means; None if it was not said


def read_spelling(text: str) -> Spelling:
    return _read(parse_expression(text)) if "(" in text else Spelling(text.strip())


def listed_families(text: str) -> list[str] | None:
    """The families in R's `list(gaussian(), bernoulli())`."""
    node = parse_expression(text) if "(" in text else None
    return (
        [x.text for x in node.arguments]
        if isinstance(node, Call) and node.function in ("list", "c")
        else None
    )


def _read(node: Expression) -> Spelling:
    if not isinstance(node, Call):
        return Spelling(_word(node))
    pairs = list(zip(node.keywords, node.arguments, strict=True))
    if node.function == "mixture":
        return _mixture(node, pairs)
    name = node.function
    if name == "brmsfamily" and pairs:
        name, pairs = _word(pairs[0][1]), pairs[1:]
    links = {}
    for position, (keyword, value) in enumerate(pairs):
        if keyword == "link" or (keyword is None and not position):
            links["mu"] = _word(value)
        elif keyword and keyword.startswith("link_"):
            links[keyword.removeprefix("link_")] = _word(value)
        elif _DEFAULTS.get(keyword or "") != _word(value):
            raise value.error(
                f"{name}() takes only links here, as in link = 'log' or link_sigma = 'identity'."
            )
    return Spelling(name, links)


def _mixture(call: Call, pairs: list[tuple[str | None, Expression]]) -> Spelling:
    components = [_read(x) for keyword, x in pairs if keyword is None]
    options = {keyword: x for keyword, x in pairs if keyword}
    for keyword in options.keys() - {"nmix", "order"}:
        raise options[keyword].error("mixture() takes families, nmix and order.")
    if "nmix" in options:
        counts = [str(x) for x in options["nmix"].children or (options["nmix"],)]
        if len(counts) != len(components) or not all(
            x.isdigit() and int(x) <= _MOST_COMPONENTS for x in counts
        ):
            raise options["nmix"].error("nmix gives a small whole number for each family.")
        components = [own for own, count in zip(components, counts, strict=True) for _ in range(int(count))]
    if not 2 <= len(components) <= _MOST_COMPONENTS or any(x.components for x in components):
        raise call.error(
            f"a mixture has from 2 to {_MOST_COMPONENTS} plain families, as mixture(gaussian, gaussian) has."
        )
    order = options.get("order")
    words = {"mu": True, "none": False}
    is_ordered = None if order is None else words[_word(order)] if _word(order) in words else truth_of(order)
    links = {f"{name}{k}": link for k, own in enumerate(components, 1) for name, link in own.links.items()}
    return Spelling("mixture", links, tuple(components), is_ordered)


def _word(node: Expression) -> str:
    if isinstance(node, Name):
        return node.name
    if isinstance(node, Literal):
        return node.value if isinstance(node.value, str) else str(node)
    raise FormulaError(f"a family's or a link's name should stand in place of {node.text}.")
