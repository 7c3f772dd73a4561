"""Find the varying slopes that a term needs and the formula lacks.

Without its slope, the differences between people or items count as evidence for a term's average effect
(Barr, Levy, Scheepers and Tily, 2013). A term that is constant within them needs their intercept.
"""

import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from ..designs.special_calls import is_special, kind_of
from ..designs.values import Factor, Numbers
from ..errors import AnalysisWarning
from ..families.base.family import Array
from ..formula import Expression, Name
from ..formula.several_responses import write_responses
from ..formula.terms import INTERCEPT, Bar, Term, Terms, label
from .cells import distinct
from .groups import Grouping
from .specification import Specification, specify
from .structure import Structure
from .updating import formulas_by_parameter

type NamedTerm = tuple[str, str]  # a parameter, and a term's label in its formula; "" is the intercept

_WITHIN = 0.25  # the share of a grouping factor's levels in which a variable must take several values
_MOST_CORRELATED = 8  # cells; beyond, they get one SD, as in (1 | id:a)


@dataclass(frozen=True)
class MissingSlope:
    formula: str  # the parameter in whose formula it belongs
    group: Term
    within: Term  # the term's variables that vary within the group; none for a missing intercept
    by_cell: bool = False

    def __str__(self) -> str:
        group = label(self.group)
        bar = (
            f"(1 | {group}:{label(self.within)})"
            if self.by_cell
            else f"({' * '.join(map(str, self.within)) or 1} | {group})"
        )
        return bar + f" in the formula for {self.formula}" * (self.formula != "mu")


def variables_of_term(structure: Structure, parameter: str, term: str) -> Term:
    written = structure.design.encoder.layout.terms[structure.formula_of(parameter)]
    return next((x for x in written.terms if label(x) == term and x != (INTERCEPT,)), ())


def within_variables(structure: Structure, variables: Term, grouping: Grouping) -> Term:
    """Those of some variables that vary within the levels of a grouping factor."""

    def varies(node: Expression) -> bool:
        first = distinct([grouping.codes, _codes(structure, node)], len(grouping.codes))[1]
        return bool(np.mean(np.bincount(grouping.codes[first]) > 1) >= _WITHIN)

    return tuple(filter(varies, variables))


def needed_formula(model: Specification, terms: Sequence[NamedTerm]) -> tuple[list[str], list[MissingSlope]]:
    """The formulas in which these terms can be tested, and what had to be added."""
    structure, request, people = model.structure, model.request, list[MissingSlope]()
    if structure.parts:
        return _for_each_response(model, terms)
    formula = list(formulas_by_parameter(request.formula).values())
    if request.participants and terms and "mu" in structure.design.formulas.linear:
        people = [MissingSlope("mu", (Name(request.participants),), ())]
        formula = _with_slopes(structure, formula, people)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", AnalysisWarning)
            structure = specify(replace(request, formula=formula), structure.design.source).structure
    slopes = _missing_slopes(structure, terms)
    added = [*(x for x in people if not any(_covers(slope, x) for slope in slopes)), *slopes]
    return _with_slopes(structure, formula, slopes), added


def _for_each_response(
    model: Specification, terms: Sequence[NamedTerm]
) -> tuple[list[str], list[MissingSlope]]:
    lines, added = [], []
    for part in model.structure.parts.values():
        own = {joint: name for name, joint in part.names.items()}
        request = replace(model.request, formula=part.structure.design.formulas.texts, prior=())
        implied = len(part.structure.design.formulas.implied)
        request = replace(request, formula=request.formula[: len(request.formula) - implied])
        formula, slopes = needed_formula(
            Specification(request, part.structure, model.priors),
            [(own[parameter], term) for parameter, term in terms if parameter in own],
        )
        standing_in = {f"{x} | mi() ~ 1" for x in part.structure.design.formulas.imputed_predictors}
        lines.append([line for line in formula if line not in standing_in])
        added += [replace(slope, formula=part.names[slope.formula]) for slope in slopes]
    return write_responses(lines, bool(model.structure.outcome.correlation_matrix)), added


def _missing_slopes(structure: Structure, terms: Iterable[NamedTerm]) -> list[MissingSlope]:
    """What the tests of these terms need, without those that another one's margins cover."""
    groups = {
        label(bar.group).replace("`", ""): bar.group for _, bar in structure.design.encoder.layout.bars()
    }
    found: dict[MissingSlope, None] = {}
    for parameter, term in terms:
        variables = tuple(map(_as_slope, variables_of_term(structure, parameter, term)))
        formula = structure.formula_of(parameter)
        if formula in structure.design.formulas.implied and "mu" in structure.design.formulas.linear:
            formula = "mu"
        for grouping in (x for x in structure.groupings if not x.is_multiple):
            within = within_variables(structure, variables, grouping)
            if cells := _lacking_cells(structure, parameter, grouping, within):
                values = structure.design.encoder.values(Terms(True, (within,)))
                by_cell = cells > _MOST_CORRELATED and all(isinstance(x, Factor) for x in values.values())
                found[MissingSlope(formula, groups[grouping.name], within, by_cell)] = None
    return [x for x in found if not any(_covers(other, x) for other in found)]


def _as_slope(node: Expression) -> Expression:
    """Of a special term that cannot vary, its variable can."""
    return kind_of(node).reads(node)[0] if is_special(node) and not kind_of(node).is_factor else node


def all_terms(structure: Structure) -> list[NamedTerm]:
    return [(name, term) for name, x in structure.matrices.predictors.items() for term in x.terms]


def _with_slopes(
    structure: Structure, formula: str | Sequence[str], slopes: Iterable[MissingSlope]
) -> list[str]:
    """The model's `formula` with these added to the group terms that it has, and otherwise as written."""
    texts, layout = formulas_by_parameter(formula), structure.design.encoder.layout
    changed: dict[str, list[Bar]] = {}
    for slope in slopes:
        bars = changed.setdefault(slope.formula, list(layout.terms[slope.formula].bars))
        _add(bars, slope)
    for parameter, bars in changed.items():
        right, written = structure.design.formulas.linear[parameter], layout.terms[parameter].bars
        text = right.text
        for node in sorted({bar.written for bar in written}, key=lambda node: -node.span.start):
            old, new = (
                [bar for bar in some[: len(written)] if bar.written == node] for some in (written, bars)
            )
            if old != new:
                start, end = (x - right.span.start for x in (node.span.start, node.span.end))
                text = text[:start] + " + ".join(map(str, new)) + text[end:]
        left = texts.get(parameter, f"{Name(parameter)} ~").partition("~")[0]
        texts[parameter] = " + ".join([f"{left}~ {text}", *map(str, bars[len(written) :])])
    return list(texts.values())


def _add(bars: list[Bar], slope: MissingSlope) -> None:
    for within in _margins(slope.within) if slope.by_cell else [()]:
        group = (*slope.group, *within)
        if all(set(bar.group) != set(group) for bar in bars):
            bars.append(Bar(Terms(True, ()), group, True, None, INTERCEPT))
    if slope.by_cell:
        return
    own = [k for k, bar in enumerate(bars) if bar.group == slope.group]
    present = {frozenset(term) for k in own for term in bars[k].effects.terms}
    added = [term for term in _margins(slope.within)[1:] if frozenset(term) not in present]
    place = max(own, key=lambda k: bars[k].effects.intercept)
    effects = bars[place].effects
    terms = tuple(sorted([*effects.terms, *added], key=len))
    bars[place] = replace(bars[place], effects=Terms(effects.intercept or not slope.within, terms))


def _margins(variables: Term) -> list[Term]:
    return [part for size in range(len(variables) + 1) for part in combinations(variables, size)]


def _covers(larger: MissingSlope, smaller: MissingSlope) -> bool:
    is_alike = (larger.formula, larger.group) == (smaller.formula, smaller.group)
    return is_alike and set(smaller.within) < set(larger.within)


def _codes(structure: Structure, node: Expression) -> Array:
    value = structure.design.encoder.values(Terms(True, ((node,),)))[node]
    return value.values if isinstance(value, Numbers) else value.codes


def _lacking_cells(structure: Structure, parameter: str, grouping: Grouping, within: Term) -> int:
    """The number of effects that each level needs, if the data can carry them and the model lacks one."""
    matrices, count = structure.matrices, len(grouping.levels)
    coded = structure.design.encoder.code(Terms(True, tuple(_margins(within)[1:])))
    matrix, columns = coded.matrix, list(coded.terms.get(label(within), (0,)))
    cells = len(distinct([grouping.codes, matrix.index], matrices.rows)[1])
    is_cancelled = not within and "Intercept" in structure.outcome.pinned.get(parameter, ())
    # With one trial a cell, the residual is the varying slope.
    if is_cancelled or _trials(structure) <= min(cells, count * len(matrix.names)):
        return 0
    terms = [term for term in matrices.group_terms if term.parameter == parameter]
    for term in (term for term in terms if term.group != grouping.name and len(term.levels) >= cells):
        if (
            len(distinct([term.codes, grouping.codes, matrix.index], matrices.rows)[1])
            == len(term.levels)
            == cells
        ):
            return 0  # it has an intercept for each of a person's conditions, as in (1 | id:a)
    varying = [term.matrix for term in terms if term.group == grouping.name]
    first = distinct([matrix.index, *(x.index for x in varying)], matrices.rows)[1]
    present = np.hstack(
        [np.full((len(first), 1), float(bool(within))), *(x.values[x.index[first]] for x in varying)]
    )
    present /= np.linalg.norm(present, axis=0).clip(1e-300)
    wanted = matrix.values[matrix.index[first]][:, columns]
    left = wanted - present @ np.linalg.lstsq(present, wanted)[0]
    return len(matrix.names) * bool(np.any(np.abs(left) > 1e-6 * np.abs(wanted).max(axis=0)))


def _trials(structure: Structure) -> float:
    outcome, family = structure.outcome, structure.family
    if (
        family.discrete
        and len(family.parameters) == 1
        and not outcome.labels
        and "trials" not in outcome.columns
    ):
        return float(max(outcome.columns["y"].sum(), structure.matrices.rows))  # events, with no residual SD
    return float(outcome.columns.get("trials", np.ones(structure.matrices.rows)).sum())


def describe_missing(slopes: Sequence[MissingSlope]) -> str:
    """Begin a sentence."""
    return f"The model lacks {name_missing(slopes, 'varying', 'group term')}"


def name_missing(
    slopes: Sequence[MissingSlope], adjective: str = "random", both: str = "random effect"
) -> str:
    """By default in lme4's words: "the random slope (x | id)"."""
    kinds = {"slope" if slope.within else "intercept" for slope in slopes}
    kind = f"{adjective} {kinds.pop()}" if len(kinds) == 1 else both
    return f"the {kind}{'s' * (len(slopes) > 1)} {', '.join(map(str, slopes))}"
