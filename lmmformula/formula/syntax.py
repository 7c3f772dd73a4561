"""The tree of an R expression. Nodes compare by meaning, and remember where they were written."""

import json
import math
import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from ..errors import FormulaError, did_you_mean

PLAIN_NAME = r"(?:[^\W\d]|\.(?!\d))[\w.\u0300-\u036f\u0900-\u0eff\u3099\u309a\u30fb]*"
CONSTANTS: dict[str, float | bool] = {"TRUE": True, "FALSE": False, "NA": math.nan, "Inf": math.inf}

_TIGHT_OPERATORS = {"/", "^", ":", "%%", "%/%"}
_CONTEXT = 60


@dataclass(frozen=True)
class Span:
    """A stretch of the text that the user wrote."""

    source: str = ""
    start: int = 0
    end: int = 0

    def underline(self) -> str:
        """Show the text on one line, and mark this stretch on the next."""
        line = re.sub(r"\s", " ", self.source)
        end = min(self.end, self.start + 2 * _CONTEXT)
        before, marked, after = line[: self.start], line[self.start : end], line[end:]
        before = before if len(before) <= _CONTEXT else "..." + before[-_CONTEXT:]
        after = after if len(after) <= _CONTEXT else after[:_CONTEXT] + "..."
        return f"    {before}{marked}{after}\n    {' ' * _width(before)}{'^' * max(1, _width(marked))}"

    def error(self, message: str) -> FormulaError:
        """Make an error that shows this stretch."""
        return FormulaError(f"{message}\n{self.underline()}" if self.source else message)


@dataclass(frozen=True)
class Expression:
    """An R expression. `str` spells it as R's `deparse` does."""

    span: Span = field(default=Span(), compare=False, repr=False, kw_only=True)

    @property
    def children(self) -> tuple["Expression", ...]:
        """The expressions directly inside this one."""
        return ()

    @property
    def text(self) -> str:
        """The expression as the user wrote it."""
        return self.span.source[self.span.start : self.span.end] or str(self)

    def error(self, message: str) -> FormulaError:
        """Make an error that underlines this expression."""
        return self.span.error(message)

    def walk(self) -> Iterator["Expression"]:
        """Visit this expression and all inside it, from left to right."""
        pending = [self]
        while pending:
            node = pending.pop()
            yield node
            pending.extend(reversed(node.children))


@dataclass(frozen=True)
class Name(Expression):
    """A column, parameter or coefficient."""

    name: str

    def __str__(self) -> str:
        is_plain = re.fullmatch(PLAIN_NAME, self.name) and self.name not in CONSTANTS
        return self.name if is_plain else f"`{self.name}`"


@dataclass(frozen=True)
class Literal(Expression):
    """A number, a truth value or a text. `NA` is NaN."""

    value: float | bool | str = field(compare=False)
    spelling: str = field(init=False, repr=False)  # tells TRUE from 1, and makes NA equal itself

    def __post_init__(self) -> None:
        object.__setattr__(self, "spelling", _spell(self.value))

    def __str__(self) -> str:
        return self.spelling


@dataclass(frozen=True)
class Bracket(Expression):
    """An expression in round brackets."""

    inner: Expression

    @property
    def children(self) -> tuple[Expression, ...]:
        return (self.inner,)

    def __str__(self) -> str:
        return f"({self.inner})"


@dataclass(frozen=True)
class Prefix(Expression):
    """A sign, `!` or `~` before an operand."""

    operator: str
    operand: Expression

    @property
    def children(self) -> tuple[Expression, ...]:
        return (self.operand,)

    def __str__(self) -> str:
        return f"{self.operator}{self.operand}"


@dataclass(frozen=True)
class Chain(Expression):
    """Operands joined by operators of one precedence. A long sum is flat, so it needs no recursion."""

    operators: tuple[str, ...]
    operands: tuple[Expression, ...]

    @property
    def children(self) -> tuple[Expression, ...]:
        return self.operands

    def steps(self) -> Iterator[tuple[str, Expression]]:
        """Pair each operand after the first with the operator before it."""
        return zip(self.operators, self.operands[1:], strict=True)

    def __str__(self) -> str:
        rest = (f"{op}{node}" if op in _TIGHT_OPERATORS else f" {op} {node}" for op, node in self.steps())
        return str(self.operands[0]) + "".join(rest)


@dataclass(frozen=True)
class Call(Expression):
    """A function with its arguments. A positional argument has the keyword None."""

    function: str
    arguments: tuple[Expression, ...]
    keywords: tuple[str | None, ...]

    @property
    def children(self) -> tuple[Expression, ...]:
        return self.arguments

    def bind(self, names: Sequence[str], required: int = 1) -> dict[str, Expression]:
        """Match the arguments to `names` as R does: by name or its unique start, then by position."""
        usage = f"{self.function}({', '.join(names)})"
        bound: dict[str, Expression] = {}
        positional = []
        for keyword, argument in zip(self.keywords, self.arguments, strict=True):
            if keyword is None:
                positional.append(argument)
                continue
            matches = [keyword] if keyword in names else [n for n in names if n.startswith(keyword)]
            if len(matches) != 1:
                raise self.error(f"{usage} has no argument '{keyword}'.{did_you_mean(keyword, names)}")
            if matches[0] in bound:
                raise self.error(f"the argument '{matches[0]}' is given twice.")
            bound[matches[0]] = argument
        free = [name for name in names if name not in bound]
        if len(positional) > len(free):
            raise self.error(f"there are too many arguments for {usage}.")
        bound.update(zip(free, positional, strict=False))
        for name in names[:required]:
            if name not in bound:
                raise self.error(f"{usage} needs its argument '{name}'.")
        return {name: bound[name] for name in names if name in bound}

    def __str__(self) -> str:
        pairs = zip(self.keywords, self.arguments, strict=True)
        return f"{self.function}({', '.join(f'{key} = {node}' if key else str(node) for key, node in pairs)})"


def names_in(expression: Expression, *, coefficients: bool = False) -> tuple[str, ...]:
    """List the names that an expression reads, once each, from left to right.

    With `coefficients`, `x:condb` is one name, as it is for `evaluate`.
    """
    if name := (joined_name(expression) if coefficients else None):
        return (name,)
    if isinstance(expression, Name):
        return (expression.name,)
    inner = (name for child in expression.children for name in names_in(child, coefficients=coefficients))
    return tuple(dict.fromkeys(inner))


def joined_name(expression: Expression) -> str | None:
    """Read `x` or `x:condb` as one name."""
    parts = split(expression, ":")
    names = [part.name for part in parts if isinstance(part, Name)]
    return ":".join(names) if len(names) == len(parts) else None


def split(expression: Expression, *operators: str) -> tuple[Expression, ...]:
    """Give the operands that these operators join, or else the expression alone."""
    is_joined = isinstance(expression, Chain) and set(expression.operators) <= set(operators)
    return expression.children if is_joined else (expression,)


def unbracket(expression: Expression) -> Expression:
    """Remove the outer brackets."""
    while isinstance(expression, Bracket):
        expression = expression.inner
    return expression


def _spell(value: float | bool | str) -> str:
    if isinstance(value, str):
        return json.dumps(value, ensure_ascii=False)
    if isinstance(value, bool):
        return str(value).upper()
    if not math.isfinite(value):
        return "NA" if math.isnan(value) else "Inf"
    # R prints 15 digits, in scientific notation only where that is shorter.
    mantissa, exponent = f"{value:.14e}".split("e")
    mantissa = mantissa.rstrip("0").rstrip(".")
    decimals = max(0, len(mantissa.partition(".")[2]) - int(exponent))
    return min(f"{value:.{decimals}f}", f"{mantissa}e{exponent}", key=len)


def _width(text: str) -> int:
    return sum(0 if unicodedata.combining(c) else 1 + (unicodedata.east_asian_width(c) in "WF") for c in text)
