"""The left of the first formula on one table."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ..formula import Chain, Expression, Formulas, Name
from ..formula.syntax import split, unbracket
from ..formula.terms import SERIES_TERMS
from .encoding import Encoder, fitted_levels, refuse_incomplete
from .frames import Frame
from .records import Column, ResponseSide
from .values import Factor, Mask, Numbers, crossed, factor_of, to_series

_OUTCOMES = (None, "dec", "cens")  # what was observed, which data for a prediction need not hold


@dataclass(frozen=True)
class Part:
    """A column of the response (with no term), or one argument of a term after the bar."""

    term: str | None
    argument: str
    node: Expression

    @property
    def is_finite(self) -> bool:
        """Whether an infinite value is a fault. A bound may be infinite."""
        return self.term != "trunc" and self.argument != "y2"

    def evaluate(self, frame: Frame) -> Numbers | Factor:
        """Evaluate the part for every row."""
        if self.term == "set" or self.argument == "gr":
            return crossed([frame.labels(node) for node in split(self.node, ":")], "_")
        return frame.measured(self.node)


def parts_of(formulas: Formulas) -> Iterator[Part]:
    """Visit the response's columns, then the arguments of its terms."""
    yield from (Part(None, "", node) for node in formulas.response)
    for term, arguments in formulas.response_terms.items():
        yield from (Part(term, argument, node) for argument, node in arguments.items())


def rows_that_need(part: Part, formulas: Formulas, frame: Frame) -> Mask:
    """Find the rows that cannot do without this part. A censored trial needs no decision."""
    terms = formulas.response_terms
    if "cens" in terms and (part.term == "dec" or part.argument == "y2"):
        censoring = factor_of(frame.measured(terms["cens"]["x"]))
        needing = ("none", "0", "false") if part.term == "dec" else ("interval", "2")
        # brms takes any start of these words.
        return censoring.by_level(
            (any(x.startswith(y.lower()) for x in needing) for y in censoring.levels), True
        )
    return np.full(len(frame.table), "mi" not in terms or part.term not in (None, "mi"))


def encode_response(formulas: Formulas, encoder: Encoder) -> ResponseSide:
    """Evaluate the response and its terms. From new data, take those whose columns are present."""
    frame = encoder.frame
    index = frame.table.index[encoder.keep]
    columns: list[Column] = []
    terms: dict[str, dict[str, Column]] = {
        name: {} for name, given in formulas.response_terms.items() if not given
    }
    for part in parts_of(formulas):
        if frame.is_new and not all(
            name.name in frame.columns for name in frame.columns.names_read(part.node)
        ):
            continue
        value = part.evaluate(frame).take(encoder.keep)
        if frame.is_new and part.term not in (*_OUTCOMES, "mi"):
            refuse_incomplete(frame, part.node, value, finite=part.is_finite)
        if isinstance(value, Factor):
            used = value.used()
            levels = frame.memory.setdefault((part, "levels"), used.levels)
            value = used if part.term in ("set", *SERIES_TERMS) else fitted_levels(part.node, used, levels)
        name = part.node.name if isinstance(part.node, Name) else part.node.text
        column = Column(part.node.text, to_series(value, index, name))
        if part.term is None:
            columns.append(column)
        else:
            terms.setdefault(part.term, {})[part.argument] = column
    if len(columns) < len(formulas.response):
        columns = _none_of_total(formulas, encoder)
    return ResponseSide(tuple(columns) if len(columns) == len(formulas.response) else (), terms, len(index))


def _none_of_total(formulas: Formulas, encoder: Encoder) -> list[Column]:
    """New data for cbind(k, n - k) need only n, which is all that a prediction reads of the two."""
    frame = encoder.frame
    match tuple(map(unbracket, formulas.response)):
        case (successes, Chain(operators=("-",), operands=(total, taken))) if unbracket(taken) == successes:
            if all(name.name in frame.columns for name in frame.columns.names_read(total)):
                trials = Numbers(frame.numbers(total))
                refuse_incomplete(frame, total, trials)
                values = to_series(trials, frame.table.index, total.text)
                return [Column(successes.text, values * 0), Column(total.text, values)]
    return []
