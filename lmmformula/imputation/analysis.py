"""What an imputation allows for beyond linear effects: a formula's terms, or else those that come cheaply."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from ..designs.frames import Columns, Frame
from ..designs.response_side import parts_of
from ..designs.values import Mask
from ..errors import DataError
from ..formula import Call, Expression, Formulas, Name, names_in, parse_formulas
from ..formula.terms import Term, Terms, expand
from .linear import Clusters, Predictors
from .term_matrices import TermMatrix, call, population_terms, varying_terms
from .variables import ImputedColumn

_MOST_PRODUCTS = 30
_MOST_SLOPES = 4
_CONDITIONS = 4  # complete numbers with no more values may be the codes of conditions


@dataclass(frozen=True)
class Side:
    """The right of a formula: its population terms, and the slopes for each grouping factor."""

    terms: Sequence[Term] = ()
    slopes: Mapping[Term, Sequence[Term]] = field(default_factory=dict)

    @property
    def variables(self) -> list[Expression]:
        terms = [*self.terms, *(term for own in self.slopes.values() for term in own)]
        return [node for term in terms for node in term]


def side_of(terms: Terms) -> Side:
    return Side(population_terms(terms), varying_terms(terms))


class SideMatrices:
    """Evaluates a `Side`. `groups` holds every grouping factor, and `names` each one's key there."""

    def __init__(
        self, side: Side, frame: Frame, groups: Mapping[str, Clusters], names: Mapping[Term, str]
    ) -> None:
        self._groups, self._population = groups, TermMatrix(side.terms, frame)
        slopes: dict[str, list[Term]] = {}
        for group, terms in side.slopes.items():
            if terms and group in names:
                slopes.setdefault(names[group], []).extend(terms)
        self._slopes = {name: TermMatrix(terms, frame) for name, terms in slopes.items()}

    def __call__(self, frame: Frame, rows: Any = slice(None)) -> tuple[Predictors, Mask]:
        """For a frame that holds these `rows` of the table. Also tells where all terms are defined."""
        x, is_defined = self._population(frame)
        groups = {name: group.take(rows) for name, group in self._groups.items()}
        for name, matrix in self._slopes.items():
            z, has_slopes = matrix(frame)
            groups[name], is_defined = (
                Clusters(groups[name].codes, groups[name].count, z),
                is_defined & has_slopes,
            )
        return Predictors(x, groups), is_defined


class Analysis:
    """A model's formulas, read against the table's columns."""

    def __init__(self, formula: str | Sequence[str], table: pd.DataFrame) -> None:
        self.formulas = formulas = parse_formulas(formula)
        refuse_mi(formulas)
        self._labels, self._columns = table.columns, Columns(table)
        left = [part.node for part in parts_of(formulas)]
        on_left = self._columns.read_by(left)
        dot = [name for position, name in enumerate(self._columns.names) if position not in on_left]
        self.sides = {name: side_of(expand(right, dot)) for name, right in formulas.linear.items()}
        self.mean, sigma = self.sides.get("mu", Side()), self.sides.get("sigma", Side())
        self.sigma = sigma if sigma.terms or sigma.slopes else None
        self.groups = list(dict.fromkeys(group for side in self.sides.values() for group in side.slopes))
        self.predictors = self.read_by([*self.mean.variables, *sigma.variables])
        observed = [part.node for part in parts_of(formulas) if part.term in (None, "dec", "cens")]
        self.responses = self.read_by(observed)
        curved = [Name(x) for own in formulas.nonlinear.values() for x in names_in(own) if x in self._columns]
        linear = [node for side in self.sides.values() for node in side.variables]
        self.columns = self.read_by([*left, *linear, *curved, *(x for group in self.groups for x in group)])

    def read_by(self, nodes: Sequence[Expression]) -> list[Any]:
        """The labels of the columns that some expressions read."""
        return [self._labels[position] for position in self._columns.read_by(nodes)]

    def refuse_other_parameters(self, incomplete: Sequence[Any]) -> None:
        """Imputation models have a mean and an SD. No other formula can involve imputed values."""
        lacking = [name for name in self.columns if name in incomplete]
        for parameter in (*self.formulas.nonlinear, *self.sides):
            if parameter in self.formulas.nonlinear:
                what, involved = f"the non-linear formula of '{parameter}'", lacking
            elif parameter not in ("mu", "sigma") and (side := self.sides[parameter]) != Side([], {}):
                what, read = f"the formula of '{parameter}'", [*self.responses, *self.read_by(side.variables)]
                involved = [name for name in lacking if name in read]
            else:
                continue
            if involved:
                raise DataError(
                    f"lmm.impute cannot allow for {what} when it imputes '{involved[0]}'. Remove the rows "
                    f"that lack it first, with data.dropna(subset={involved!r}). That is sound if only the "
                    "response is missing. A continuous predictor can also be imputed with mi()."
                )


def refuse_mi(formulas: Formulas) -> None:
    if formulas.further_responses:
        raise formulas.error("mi", "completed tables need no mi(). Give mi() the incomplete table.")


def linear_terms(variable: ImputedColumn) -> list[tuple[Call]]:
    """The terms by which a column predicts the others."""
    name = Name(str(variable.name))
    if variable.is_labelled:
        return [(call("factor", name),)]
    logs = {None: [], 0: [(call("log", name),)], 1: [(call("log1p", name),)]}
    return [(call("as.numeric", name),), *logs[variable.log_offset]]


def cheap_terms(variables: Sequence[ImputedColumn], group: Term | None, sizes: Any) -> Side:
    """Products and varying slopes of the complete columns, as far as the observed rows can bear them.

    Their values never change, so they cost no more than any other predictor. `sizes` counts the rows in
    each level of `group`.
    """
    complete = [x for x in variables if x.given.all() and x.distinct > 1 and "`" not in str(x.name)]
    complete.sort(key=lambda x: x.distinct)
    factors = [x for x in complete if x.is_labelled or x.distinct <= _CONDITIONS]
    nodes = {x: linear_terms(x)[0][0] for x in complete} | {
        x: call("factor", Name(str(x.name))) for x in factors
    }
    widths = {x: x.distinct - 1 if x in factors else 1 for x in complete}
    fewest = min((len(x.known) for x in variables if not x.is_complete and not x.level), default=0)
    room = min(_MOST_PRODUCTS, (fewest - 2 * sum(x.width for x in variables) - 12) // 8)
    chosen: dict[tuple[ImputedColumn, ...], int] = {}
    for columns, order in ((factors, 1), (factors, 2), (complete, 2), (factors, 3), (complete, 3)):
        if math.comb(len(columns), order) > _MOST_PRODUCTS:
            continue
        more = {own: math.prod(widths[x] for x in own) for own in combinations(columns, order)}
        more = {own: width for own, width in more.items() if order > 1 or width > own[0].width}
        if sum((chosen | more).values()) <= room:
            chosen |= more
    terms: list[Term] = [(nodes[x],) for own in chosen for x in own]  # so that products get contrasts
    terms += [tuple(nodes[x] for x in own) for own in chosen]
    if group is None:
        return Side(terms)
    slopes: list[Term] = []
    room = min(_MOST_SLOPES, int(np.median(sizes)) - 2)
    within = [(x,) for x in complete if not x.level]
    for own in (*within, *(own for own in chosen if len(own) == 2 and all((x,) in within for x in own))):
        if (room := room - math.prod(widths[x] for x in own)) >= 0:
            slopes.append(tuple(nodes[x] for x in own))
    return Side(terms, {group: slopes})
