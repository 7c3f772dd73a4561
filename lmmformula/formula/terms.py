"""R's term algebra: the right of a formula becomes ordered terms, offsets and group terms.

A variable is a name or a call, and a term is a set of variables. As in R, terms are sorted by their
size, and the variables of a term by their first appearance in the formula.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from .arithmetic import COMPARISONS
from .grouping import GroupOptions, read_grouping
from .pasted import is_call
from .syntax import Bracket, Call, Chain, Expression, Literal, Name, Prefix, split, unbracket

MAX_TERMS = 2_000
INTERCEPT = Name("Intercept")
DOT = Name(".")

# Products can repeat the same few terms, so the work has a limit of its own.
_MAX_PRODUCTS = 1_000_000
_BARS = ("|", "||")
_LOGICAL = {*COMPARISONS, "&", "!"}
_IN_PYMC = ", but Model.pymc can be extended with them"
_LACKING = {
    "te() or ti(); t2(x, z) gives a smooth surface": "te ti",
    f"Gaussian processes{_IN_PYMC}; s(x) gives a smooth": "gp",
    "moving-average or spatial terms; it has ar(), cosy() and unstr()": "ma arma sar car fcor acformula",
    "covariates of multiple membership": "mmc",
    "error strata; write a group term such as (1 | id)": "Error",
}
# Terms that describe the residuals: brms's names for their arguments, and how many are required.
SERIES_TERMS = {
    "ar": (("time", "gr", "p", "cov"), 0),
    "cosy": (("time", "gr"), 0),
    "unstr": (("time", "gr"), 2),
}

type Term = tuple[Expression, ...]


@dataclass(frozen=True)
class Terms:
    """The right of a formula, or the left of a bar."""

    intercept: bool
    terms: tuple[Term, ...]
    offsets: tuple[Call, ...] = ()
    bars: tuple["Bar", ...] = ()
    removed: tuple[Expression, ...] = ()  # variables that were written but are in no term
    series: tuple[Call, ...] = ()  # of `SERIES_TERMS`
    has_cell_means: bool = True  # without an intercept, the first factor has a column for each level

    @property
    def variables(self) -> tuple[Expression, ...]:
        """The variables of the population terms, without the reserved `Intercept`."""
        return tuple(dict.fromkeys(v for term in self.terms for v in term if v != INTERCEPT))

    def __str__(self) -> str:
        parts = [":".join(map(_operand, term)) for term in self.terms]
        parts += [*map(str, self.offsets), *map(str, self.series), *map(str, self.bars)]
        return " + ".join(parts if self.intercept and parts else [str(int(self.intercept)), *parts])


@dataclass(frozen=True)
class Bar:
    """A group term with one grouping factor, which may be an interaction."""

    effects: Terms
    group: Term
    correlated: bool
    tie: str | None
    written: Expression
    options: GroupOptions | None = None

    @property
    def grouping(self) -> Term:
        """The columns of levels."""
        return self.options.members if self.options and self.options.members else self.group

    def __str__(self) -> str:
        call = self.options and self.options.call
        is_tied = self.tie and not (call and "id" in call.keywords)
        bar = f"| {self.tie} |" if is_tied else "|" if self.correlated else "||"
        return f"({self.effects} {bar} {call or label(self.group)})"


def label(term: Term) -> str:
    """Spell a term as R does."""
    return ":".join(map(str, term))


def _operand(variable: Expression) -> str:
    return str(variable) if isinstance(variable, Name | Call) else f"({variable})"


def refuse_lacking(expression: Expression) -> None:
    """Say so if the expression is one of brms's special terms that are not available."""
    if isinstance(expression, Call):
        for feature, functions in _LACKING.items():
            if expression.function in functions.split():
                raise expression.error(
                    f"{expression.function}() is not supported: lmmformula has no {feature}."
                )


def expand(right: Expression, dot: Sequence[str] = (".",)) -> Terms:
    """Expand the right of a formula, where `.` stands for the columns in `dot`."""
    if _is_bar(right):
        effects, *rest = right.children
        *fixed, last = split(effects, "+")
        head = "".join(f"{part.text} + " for part in fixed)
        group, *after = split(rest[-1], "+")
        tail = right.span.source[effects.span.end : group.span.end]
        fix = f"{head}({last.text}{tail})" + "".join(f" + {part.text}" for part in after)
        raise right.error(f"a group term needs brackets around it, as in: {fix}")
    return _Expansion(dot).run(right)


def _is_bar(node: Expression) -> bool:
    return isinstance(node, Chain) and node.operators[0] in _BARS


class _Expansion:
    """One pass over a formula. A term is an integer with a bit for each variable."""

    def __init__(self, dot: Sequence[str]) -> None:
        self.dot = dot
        self.intercept = True
        self.positions: dict[Expression, int] = {}
        self.bars: dict[Expression, list[Bar]] = {}
        self.products = 0
        self.group_effects = 0

    def run(self, right: Expression) -> Terms:
        masks = sorted(self.encode(right, adding=True), key=int.bit_count)
        variables = list(self.positions)
        terms, offsets, bars, series = [], list[Call](), [], list[Call]()
        for mask in masks:
            term = tuple(variables[i] for i in range(mask.bit_length()) if mask >> i & 1)
            special = [v for v in term if v in self.bars or is_call(v, "offset", *SERIES_TERMS)]
            if not special:
                terms.append(term)
            elif len(term) > 1:
                raise special[0].error("this cannot be part of an interaction. Add it to the formula with +.")
            elif isinstance(term[0], Call):
                (offsets if term[0].function == "offset" else series).append(term[0])
            else:
                bars.extend(self.bars[term[0]])
        if self.intercept and (INTERCEPT,) in terms:
            raise variables[self.positions[INTERCEPT]].error(
                "'Intercept' replaces the usual intercept, so write 0 + Intercept."
            )
        used = _union(masks)
        removed = tuple(v for i, v in enumerate(variables) if not used >> i & 1)
        return Terms(self.intercept, tuple(terms), tuple(offsets), tuple(bars), removed, tuple(series))

    def variable(self, node: Expression) -> int:
        return 1 << self.positions.setdefault(node, len(self.positions))

    def encode(self, node: Expression, adding: bool) -> list[int]:
        match node:
            case Name(name="."):
                return self.distinct((self.variable(Name(name, span=node.span)) for name in self.dot), node)
            case Name() | Call():
                for inner in node.walk():
                    refuse_lacking(inner)
                return [self.variable(node)]
            case Literal(value=str()):
                raise node.error(f"a column's name takes backticks, not quotes: `{node.value}`.")
            case Literal(value=0 | 1):
                self.intercept = bool(node.value) == adding
                return []
            case Literal():
                raise node.error(
                    "the only numbers among terms are 0 and 1. Put arithmetic inside I(), as in I(x / 100), "
                    "and fix a parameter with =, as in 'bias = 0.5'."
                )
            case Bracket() if _is_bar(node.inner):
                self.bars[node] = self.group_terms(node, node.inner)
                return [self.variable(node)]
            case Bracket(inner=Chain(operators=(first, *_)) | Prefix(operator=first)) if first in _LOGICAL:
                return [self.variable(node.inner)]
            case Bracket():
                return self.encode(node.inner, adding)
            case Prefix(operator="!", operand=Name() | Call()):
                return [self.variable(node)]
            case Prefix(operator="+"):
                return self.encode(node.operand, adding)
            case Prefix(operator="-"):
                self.encode(node.operand, not adding)
                return []
            case Chain(operators=("^",)):
                return self.power(node, adding)
            case Chain() if set(node.operators) <= {"+", "-", "*", "/", ":", "%in%"}:
                terms = self.encode(node.operands[0], adding)
                for operator, operand in node.steps():
                    right = self.encode(operand, adding != (operator == "-"))
                    terms = self.distinct(self.combine(operator, terms, right, node), node)
                return terms
            case Chain() if node.operators[0] in ("~", "="):
                raise node.error(f"'{node.operators[0]}' cannot stand among the terms.")
        raise node.error(f"put a comparison or calculation inside I(), as in I({node.text}).")

    def combine(self, operator: str, left: list[int], right: list[int], node: Expression) -> Iterable[int]:
        if operator == "+":
            return left + right
        if operator == "-":
            unwanted = set(right)
            return (term for term in left if term not in unwanted)
        if not left or not right:
            raise node.error(f"'{operator}' needs a variable on each side. Put arithmetic inside I().")
        if operator == "%in%":
            return self.cross(left, [_union(right)], node)
        if operator == "/":
            return left + self.cross([_union(left)], right, node)
        return (
            self.cross(left, right, node) if operator == ":" else left + right + self.cross(left, right, node)
        )

    def power(self, node: Chain, adding: bool) -> list[int]:
        exponent = unbracket(node.operands[1])
        order = exponent.value if isinstance(exponent, Literal) else None
        if not isinstance(order, float) or not order.is_integer() or order < 1:
            raise node.error(f"^ crosses terms up to a whole order. For a power, write I({node.text}).")
        terms = base = self.encode(node.operands[0], adding)
        for _ in range(min(int(order) - 1, len(base))):
            terms = self.cross(base, terms, node)
        return terms

    def cross(self, left: list[int], right: list[int], node: Expression) -> list[int]:
        self.products += len(left) * len(right)
        if self.products > _MAX_PRODUCTS:
            raise _too_many(node)
        return self.distinct((a | b for a in left for b in right), node)

    def distinct(self, terms: Iterable[int], node: Expression) -> list[int]:
        found = list(dict.fromkeys(terms))
        if len(found) > MAX_TERMS:
            raise _too_many(node)
        return found

    def inside_bar(self, node: Expression) -> Terms:
        inner = _Expansion(self.dot)
        inner.products = self.products
        terms = inner.run(node)
        self.products = inner.products
        if terms.bars or terms.offsets or terms.series:
            raise node.error(
                "a group term cannot hold an offset, a correlation of residuals or another group term."
            )
        return terms

    def group_terms(self, written: Bracket, chain: Expression) -> list[Bar]:
        assert isinstance(chain, Chain)
        if chain.operators not in (("|",), ("||",), ("|", "|")):
            raise written.error("a group term is written (x | g), (x || g) or (x | p | g).")
        left, *middle, right = chain.operands
        call = read_grouping(right)
        correlated = chain.operators[0] == "|" and call.is_correlated
        middle, right = [call.tie] if call.tie else middle, call.group
        if middle and not isinstance(middle[0], Name | Literal):
            raise middle[0].error("between two bars stands a plain label, as in (x | p | g).")
        effects, groups = self.inside_bar(left), self.inside_bar(right)
        if not effects.intercept and not effects.terms:
            raise left.error("this group term has no effects. Write 1 for a varying intercept.")
        if not groups.terms or (DOT,) in groups.terms:
            raise right.error("a grouping column should follow the bar, as in (1 | participant).")
        tie = str(middle[0]).strip('"') if middle and correlated else None
        if tie and len(groups.terms) > 1:
            raise written.error(f"the label '{tie}' can tie only one grouping factor. Write each term out.")
        if call.options and len(groups.terms) > 1:
            raise written.error("these options are for one grouping factor. Write each term out.")
        self.group_effects += len(groups.terms) * (len(effects.terms) + effects.intercept)
        if self.group_effects > MAX_TERMS:
            raise _too_many(written)
        return [Bar(effects, group, correlated, tie, written, call.options) for group in groups.terms]


def _union(terms: Iterable[int]) -> int:
    mask = 0
    for term in terms:
        mask |= term
    return mask


def _too_many(node: Expression) -> Exception:
    return node.error(f"the formula expands to too many terms: the limit is {MAX_TERMS:,}.")
