"""The formulas that a family gives its parameters unless the user writes one, a value or a prior."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from ..designs import Design
from ..families.base.family import Family
from ..formula import Formulas, Name, names_in, parse_formulas
from ..formula.participants import participants_of
from ..formula.terms import INTERCEPT, Term, Terms, expand, label
from ..priors.defaults import geometry
from ..priors.syntax import Prior


def with_implied(
    formulas: Formulas, family: Family, priors: Sequence[Prior], with_intercept: Collection[str] = ()
) -> Formulas:
    """Copies of the first formula get an intercept if their parameter is `with_intercept`."""
    decided = {*formulas.parameters, *formulas.tied.values(), *(prior.class_ for prior in priors)}
    decided |= {"sigma"} if "se" in formulas.response_terms else set()  # known errors stand in for it
    added: dict[str, str] = {}
    for parameter in (p for p in family.parameters if p.implied and p.name not in decided):
        if parameter.implied == "participants":
            people = participants_of(formulas)
            right = people and f"1 + (1 | {label(people)})"
        else:
            right = _first_formula(formulas, parameter.name in with_intercept)
        added |= {parameter.name: f"{parameter.name} ~ {right}"} if right else {}
    if not added:
        return formulas
    return replace(parse_formulas([*formulas.texts, *added.values()]), implied=tuple(added))


def lacking_intercept(design: Design) -> list[str]:
    """A mean may pass through the origin, as in `0 + x`, but the log of another parameter may not."""
    predictors = design.matrices.predictors
    return [name for name in design.formulas.implied if not geometry(predictors[name].matrix).level.any()]


def _first_formula(formulas: Formulas, needs_intercept: bool) -> str | None:
    terms = _as_linear(formulas, "mu")
    if not (terms.variables or terms.bars):
        return None
    if "mu" in formulas.linear and not (terms.offsets or needs_intercept):
        return formulas.linear["mu"].text
    return str(replace(terms, offsets=(), intercept=terms.intercept or needs_intercept))


def _as_linear(formulas: Formulas, parameter: str) -> Terms:
    """For a non-linear formula: the terms and columns that it reads, and a varying intercept a group."""
    if parameter in formulas.linear:
        return expand(formulas.linear[parameter])
    read = names_in(formulas.nonlinear[parameter])
    parts = [_as_linear(formulas, name) for name in read if name in (*formulas.linear, *formulas.nonlinear)]
    terms: list[Term] = [(Name(name),) for name in read if name not in formulas.parameters]
    terms += [term for part in parts for term in part.terms if term != (INTERCEPT,)]
    bars = {
        bar.group: replace(bar, effects=Terms(True, ()), correlated=True, tie=None)
        for part in parts
        for bar in part.bars
    }
    return Terms(True, tuple(dict.fromkeys(terms)), bars=tuple(bars.values()))
