"""Text to a tree, with R's precedence. The text is never run as code."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from ..errors import FormulaError
from .syntax import CONSTANTS, PLAIN_NAME, Bracket, Call, Chain, Expression, Literal, Name, Prefix, Span

MAX_LENGTH = 20_000
MAX_DEPTH = 60

_LEVELS = ["=", "~", "| ||", "& &&", "!", "== != < <= > >=", "+ -", "* /", "%% %/% %in%", ":", "sign", "^"]
_PRECEDENCE = {operator: rank for rank, level in enumerate(_LEVELS) for operator in level.split()}

# What a Japanese keyboard or a word processor puts in place of ASCII, one character for one.
_ASCII = {ord(c) + 0xFEE0: c for c in "!\"%&'()*+,-/:<=>^`|~"} | str.maketrans(
    "“”‘’−–〜∼˜×、", "\"\"''--~~~*,"
)

_TOKEN = re.compile(
    rf"""(?P<space>[\s\u200b\ufeff]+|\#[^\n]*)
    |(?P<number>(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?L?)
    |(?:(?:base|stats|splines|brms)::)?(?P<name>{PLAIN_NAME}(?:\[[^\[\]]*\])?)
    |(?P<quoted>`[^`]+`)
    |(?P<text>"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*')
    |(?P<symbol>%in%|%/?%|\*\*|\|\||&&|[=!<>]=|[-+*/^:~|&!<>=(),])""",
    re.VERBOSE,
)
_BACKTICKS = "Put a name with spaces or signs in backticks, as in `reaction time`."
_HINTS = {
    "$": "Write the column's name alone, without its table.",
    "%": "The operators with % are %%, %/% and %in%.",
    "{": "Use I() for arithmetic.",
    "[": "Write a list of values as c(1, 2).",
    ";": "Give several formulas as a list of strings.",
}


class _Token(NamedTuple):
    kind: str  # a group of _TOKEN, or "end"; a symbol is its own kind
    text: str
    span: Span


def parse_expression(text: str) -> Expression:
    """Parse one R expression or formula.

    Raises
    ------
    FormulaError
        With the place underlined, if the text is malformed, longer than `MAX_LENGTH`
        characters or nested deeper than `MAX_DEPTH`.
    """
    if not isinstance(text, str):
        raise FormulaError(f"a formula or condition must be a string, not {type(text).__name__}.")
    if len(text) > MAX_LENGTH:
        raise FormulaError(f"the formula has {len(text):,} characters, and the limit is {MAX_LENGTH:,}.")
    if not text.strip():
        raise FormulaError("the formula or condition is empty.")
    parser = _Parser(text)
    tree = parser.expression(0, 0)
    parser.close("end", parser.next)
    layer = [tree]
    for _ in range(MAX_DEPTH):
        layer = [child for node in layer for child in node.children]
    if layer:
        raise _too_deep(layer[0].span)
    return tree


def _too_deep(span: Span) -> FormulaError:
    return span.error(f"the formula is nested too deeply: the limit is {MAX_DEPTH} levels.")


def _tokens(source: str) -> Iterator[_Token]:
    plain = source.translate(_ASCII)
    position = 0
    while position < len(source):
        # The original comes first, so that a curly apostrophe inside plain quotes stays text.
        match = _TOKEN.match(source if source[position] in "\"'`" else plain, position)
        if match is None:
            found = plain[position]
            span = Span(source, position, position + 1)
            if found in "\"'`":
                raise span.error("this quote is never closed.")
            raise span.error(f"{found!r} has no meaning in a formula. {_HINTS.get(found, _BACKTICKS)}")
        kind, span = str(match.lastgroup), Span(source, position, match.end())
        if kind == "symbol":
            symbol = match[kind].replace("**", "^")
            yield _Token(symbol, symbol, span)
        elif kind in ("quoted", "text"):
            yield _Token(kind, source[span.start + 1 : span.end - 1], span)
        elif kind != "space":
            yield _Token(kind, match[kind], span)
        position = match.end()
    yield _Token("end", "", Span(source, position, position))


class _Parser:
    def __init__(self, source: str) -> None:
        self.source = source
        self.pending = list(_tokens(source))[::-1]
        self.end = 0

    @property
    def next(self) -> _Token:
        return self.pending[-1]

    def take(self) -> _Token:
        self.end = self.next.span.end
        return self.pending.pop()

    def since(self, first: _Token) -> Span:
        return Span(self.source, first.span.start, self.end)

    def rank(self) -> int:
        return -1 if self.next.kind == "!" else _PRECEDENCE.get(self.next.kind, -1)

    def expression(self, lowest: int, depth: int) -> Expression:
        first = self.next
        if depth > MAX_DEPTH:
            raise _too_deep(first.span)
        left = self.operand(depth + 1)
        while (rank := self.rank()) >= lowest:
            operators, operands = [], [left]
            while self.rank() == rank:
                operators.append(self.take().kind)
                binds_right = operators[-1] == "^"
                operands.append(self.expression(rank if binds_right else rank + 1, depth + 1))
            left = Chain(tuple(operators), tuple(operands), span=self.since(first))
        return left

    def operand(self, depth: int) -> Expression:
        token = self.take()
        match token.kind:
            case "number":
                return Literal(float(token.text.removesuffix("L")), span=token.span)
            case "text":
                return Literal(re.sub(r"""\\(["'\\])""", r"\1", token.text), span=token.span)
            case "name" if self.next.kind == "(":
                return self.call(token, depth)
            case "name" if token.text in CONSTANTS:
                return Literal(CONSTANTS[token.text], span=token.span)
            case "name" | "quoted":
                return Name(token.text, span=token.span)
            case "(":
                inner = self.expression(0, depth)
                self.close(")", token)
                return Bracket(inner, span=self.since(token))
            case "+" | "-" | "!" | "~":
                rank = _PRECEDENCE["sign" if token.kind in "+-" else token.kind]
                return Prefix(token.kind, self.expression(rank + 1, depth), span=self.since(token))
            case "end":
                raise token.span.error("the formula ends too early: a name or number should follow.")
        raise token.span.error(f"a name or number should come before '{token.text}'.")

    def call(self, function: _Token, depth: int) -> Call:
        opening = self.take()
        arguments: list[Expression] = []
        keywords: list[str | None] = []
        while self.next.kind not in (")", "end"):
            if arguments:
                self.close(",", opening)
            is_named = self.next.kind in ("name", "quoted") and self.pending[-2].kind == "="
            keywords.append(self.take().text if is_named else None)
            if is_named:
                self.take()
            arguments.append(self.expression(0, depth))
        self.close(")", opening)
        return Call(function.text, tuple(arguments), tuple(keywords), span=self.since(function))

    def close(self, kind: str, opening: _Token) -> None:
        found = self.take()
        if found.kind == kind:
            return
        if found.kind == "end":
            raise opening.span.error("this bracket is never closed.")
        if found.kind == ")":
            raise found.span.error("this bracket was never opened.")
        if found.kind == ",":
            raise found.span.error("a comma cannot stand here. Join terms with +, and write decimals as 0.5.")
        if found.text in ("and", "or", "in"):
            raise found.span.error("write & for 'and', | for 'or' and %in% for 'in'.")
        raise found.span.error(f"an operator such as + is missing before '{found.text}'. {_BACKTICKS}")
