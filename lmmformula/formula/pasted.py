"""Open what R adds up with +, as in `bf(y ~ x, sigma ~ z) + lf(...) + student()`, into single statements."""

from collections.abc import Iterator

from .syntax import Call, Chain, Expression, Literal, Name, split

TRUTH = {"TRUE": True, "T": True, "True": True, "FALSE": False, "F": False, "False": False}
STARTS = ("bf", "brmsformula")  # of a response's formulas
_SEVERAL = ("mvbf", "mvbrmsformula")
_CLOSED = ("nlf", "set_rescor", "set_mecor", "set_nl")
_OF_ONE_FORMULA = ("cmc", "center")
_ONLY_FOR_STAN = ("decomp", "sparse", "loop")  # they change how brms computes, and not the model


def is_call(node: Expression, *functions: str) -> bool:
    return isinstance(node, Call) and node.function in functions


def is_statement(node: Expression, name: str) -> bool:
    """Whether the node is `name = value`."""
    return isinstance(node, Chain) and node.operators == ("=",) and node.operands[0] == Name(name)


def truth_of(node: Expression) -> bool:
    if str(node) not in TRUTH:
        raise node.error("write TRUE or FALSE.")
    return TRUTH[str(node)]


def summands(node: Expression) -> Iterator[Expression]:
    """The calls that are added up, with any family among them as `family = ...`; or else the node itself."""
    parts = split(node, "+")
    if not is_call(parts[0], *STARTS, *_SEVERAL, "lf", *_CLOSED):
        yield node
        return
    for part in parts:
        if isinstance(part, Call) and part.function in _SEVERAL:
            for keyword, argument in zip(part.keywords, part.arguments, strict=True):
                if keyword == "rescor":
                    yield Call("set_rescor", (argument,), (None,))
                else:
                    yield from summands(
                        argument if "bf(" in argument.text else Call("bf", (argument,), (None,))
                    )
        elif is_call(part, "acformula"):
            raise part.error("put the term in the formula itself, as in y ~ x + ar(time, id).")
        else:
            yield part if is_call(part, *STARTS, "lf", *_CLOSED) else _statement(Name("family"), part)


def opened(node: Expression) -> Iterator[Expression]:
    """Each formula, and each option as a statement such as `nl = TRUE` or `cmc(disc) = FALSE`."""
    for part in summands(node):
        if is_call(part, "set_nl"):
            yield _statement(Name("nl"), next(iter(part.children), Literal(True)))
        elif not (isinstance(part, Call) and part.function in (*STARTS, "lf") and part.arguments):
            yield part
        else:
            yield from _arguments(part)


def _arguments(call: Call) -> Iterator[Expression]:
    pairs = list(zip(call.keywords, call.arguments, strict=True))
    lefts = [x.operands[0] for key, x in pairs if key is None and isinstance(x, Chain) and "~" in x.operators]
    # An option of bf() is for the first formula alone, and one of lf() for all of its own.
    owners = [Name("mu")] if call.function in STARTS else [x for left in lefts for x in split(left, "+")]
    for keyword, argument in sorted(pairs, key=lambda pair: pair[0] not in (None, "formula")):
        if keyword in (None, "formula"):
            yield argument
        elif keyword in _OF_ONE_FORMULA:
            yield from (_statement(Call(keyword, (x,), (None,)), argument) for x in owners)
        elif keyword not in _ONLY_FOR_STAN:
            yield _statement(Name(keyword, span=argument.span), argument)


def _statement(left: Expression, value: Expression) -> Chain:
    return Chain(("=",), (left, value), span=value.span)


def line_of(item: Expression) -> str:
    """An opened item as a text that reads the same."""
    is_named = isinstance(item, Chain) and item.operators == ("=",)
    return f"{item.children[0]} = {item.children[1].text}" if is_named else item.text
