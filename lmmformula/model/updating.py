"""Change a model's arguments as R's `update` does."""

from collections.abc import Sequence
from dataclasses import replace

from ..formula import Call, Chain, Expression, Name, names_in, parse_expression, parse_formulas
from ..formula.formulas import opened
from ..formula.syntax import split
from ..priors.matching import matches
from ..priors.spelling import Prior
from .specification import Specification
from .structure import Structure
from .unknowns import resolve_priors


def updated_formulas(structure: Structure, formula: str | Sequence[str]) -> str | Sequence[str]:
    """A list replaces all formulas. A string replaces its own parameter's, and "." is what stood there."""
    if not isinstance(formula, str):
        return formula
    formulas = structure.design.formulas
    node = parse_expression(formula)
    if not formula.lstrip().startswith("~") and not (
        isinstance(node, Chain) and node.operators in (("~",), ("=",))
    ):
        return formula  # a whole bf(), or a fault that the parser will explain
    if not isinstance(node, Chain):
        return updated_formulas(structure, f". {formula.lstrip()}")
    first, *others = (item for text in formulas.texts for item in opened(parse_expression(text)))
    texts = {"mu": first.text}
    for item in others:
        if isinstance(item, Chain) and item.operators == ("=",):
            texts[str(item.operands[0])] = f"{item.operands[0]} = {item.operands[1].text}"
        elif isinstance(item, Chain) and not item.operands[0].text.endswith(")"):
            texts |= {str(x): f"{x} ~ {item.operands[1].text}" for x in split(item.operands[0], "+")}
        else:
            texts[item.text] = item.text

    left, right = node.operands
    parameters = {*formulas.parameters, *structure.wiring.links} - {"mu", formulas.left.text}
    name = str(left) if node.operators == ("=",) or str(left) in parameters else "mu"
    if node.operators == ("=",):
        texts[name] = formula
    else:
        old = formulas.linear.get(name) or formulas.nonlinear.get(name)
        sides = _with_dot(left, formulas.left.text), _with_dot(right, old.text if old else "1")
        texts[name] = " ~ ".join(sides)
    return texts["mu"] if len(texts) == 1 else list(texts.values())


def _with_dot(side: Expression, old: str) -> str:
    source, end, pieces = side.span.source, side.span.end, []
    for dot in reversed([node for node in side.walk() if node == Name(".")]):
        after = source[dot.span.end : end]
        is_bare = isinstance(parse_expression(old), Name | Call) or (
            dot.span.start == side.span.start and after.lstrip()[:1] in ("", "+", "-", "|")
        )
        pieces += [after, old if is_bare else f"({old})"]
        end = dot.span.start
    return source[side.span.start : end] + "".join(reversed(pieces))


def needed_to_build(priors: Sequence[Prior], formula: str | Sequence[str]) -> list[Prior]:
    """The priors of non-linear parameters' coefficients, which have no default."""
    formulas = parse_formulas(formula)
    read = {name for right in formulas.nonlinear.values() for name in names_in(right)} & set(formulas.linear)
    return [prior for prior in priors if prior.class_ == "b" and prior.dpar in read]


def with_priors(specification: Specification, kept: Sequence[Prior], added: Sequence[Prior]) -> Specification:
    """Give a model the `added` priors, and those of the `kept` ones that it has parameters for."""
    unknowns = [row.unknown for row in specification.priors.values()]
    priors = (*(prior for prior in kept if any(matches(prior, unknown) for unknown in unknowns)), *added)
    request, table = (
        replace(specification.request, prior=priors),
        resolve_priors(specification.structure, priors),
    )
    completed = tuple(replace(own, request=request, priors=table) for own in specification.completed)
    return replace(specification, request=request, priors=table, completed=completed)
