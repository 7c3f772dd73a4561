"""Change a model's arguments as R's `update` does."""

from collections.abc import Sequence

from ..errors import FormulaError
from ..formula import Call, Chain, Expression, Name, parse_expression, parse_formulas
from ..formula.pasted import line_of, opened
from ..formula.syntax import split
from .specification import Specification


def updated_formulas(specification: Specification, formula: str | Sequence[str]) -> str | Sequence[str]:
    """A list replaces all formulas. A string replaces its own parameter's, and "." is what stood there."""
    if not isinstance(formula, str):
        return formula
    structure = specification.structure
    if structure.parts and "bf(" not in formula:
        raise FormulaError(
            "with several responses, give update the whole new formula, as in bf(...) + bf(...)."
        )
    formulas = structure.design.formulas
    node = parse_expression(formula)
    if not formula.lstrip().startswith("~") and not (
        isinstance(node, Chain) and node.operators in (("~",), ("=",))
    ):
        return formula  # a whole bf(), or a fault that the parser will explain
    if not isinstance(node, Chain):
        return updated_formulas(specification, f". {formula.lstrip()}")
    texts = formulas_by_parameter(specification.request.formula)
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


def formulas_by_parameter(formula: str | Sequence[str]) -> dict[str, str]:
    """A text for each parameter. Lines that are for none, such as "nl = TRUE", keep their places."""
    first, *others = (
        item for text in parse_formulas(formula).texts for item in opened(parse_expression(text))
    )
    texts = {"mu": first.text}
    for item in others:
        if isinstance(item, Chain) and item.operators == ("=",):
            texts[str(item.operands[0])] = line_of(item)
        elif isinstance(item, Chain):
            names, *additions = split(item.operands[0], "|")
            right = "".join(f" | {x.text}" for x in additions) + f" ~ {item.operands[1].text}"
            texts |= {x.text.strip("`"): f"{x}{right}" for x in split(names, "+")}
        else:
            texts[item.text] = item.text
    return texts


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
