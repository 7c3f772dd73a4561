"""A checked model: what the user asked for, its structure, and its priors."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Protocol

import pandas as pd

from ..designs import Design, build_design
from ..designs.columns import Exclude
from ..designs.contrasts import ContrastChoice
from ..designs.declared_contrasts import all_contrasts
from ..designs.declared_people import ungrouped_people
from ..errors import Error, list_some
from ..families.base.family import Family
from ..families.registry import find_family
from ..formula import Formulas, parse_formulas
from ..io.sources import as_table
from ..priors.matching import PriorTable, assign_priors, matches
from ..priors.syntax import Prior, as_priors
from .implied import lacking_intercept, with_implied
from .multiple_imputation import check_completed, completed_tables, with_pooling_note
from .structure import LinkChoice, Structure, build_structure
from .term import Declaration


@dataclass(frozen=True)
class Request:
    """The arguments that define a model, apart from its data."""

    formula: str | Sequence[str]
    family: str | Family = "gaussian"
    link: LinkChoice = None
    prior: tuple[Prior, ...] = ()
    contrasts: ContrastChoice = None
    exclude: Exclude = None
    participants: str | None = None  # the people's column, if a wide table declared it and no formula has it
    template: str | None = None  # the name of the one that wrote this request
    centres_special_terms: bool = False  # even under the user's prior on the intercept, as format 1 did


class Restriction(Protocol):
    def declare(self, declared: Declaration) -> None: ...


@dataclass(frozen=True)
class Addition:
    """A variable that the user added to the PyMC model."""

    name: str
    kind: str  # "parameter", "deterministic", "potential" or "observed variable"
    shape: Sequence[int] = ()

    @property
    def changes_posterior(self) -> bool:
        return self.kind != "deterministic"


@dataclass(frozen=True)
class Specification:
    request: Request
    structure: Structure
    priors: PriorTable
    completed: tuple["Specification", ...] = ()  # one for each imputed table, if the draws are to be pooled
    restrictions: tuple[Restriction, ...] = ()  # what makes it a test's model; declared before the terms
    additions: tuple[Addition, ...] = ()  # what the user added in PyMC
    kernels: dict[Any, Any] = field(default_factory=dict, repr=False)  # kept by the compiled backend

    def require_own_density(self, what: str) -> None:
        """Refuse a method that is valid only if this description is the whole model of the draws."""
        if self.completed:
            raise Error(
                f"{what} cannot be computed from draws that are pooled over imputed tables, since each table "
                "has its own likelihood. Estimates and intervals are valid. To compare models, impute inside "
                "the model with mi()."
            )
        self.refuse_extended(what)

    def refuse_extended(self, what: str) -> None:
        if added := [x.name for x in self.additions if x.changes_posterior]:
            raise Error(
                f"{what} would ignore what was added to the model in PyMC ({list_some(added)}). Estimates, "
                "predictions and loo() allow for that. For anything else, use PyMC or ArviZ on model.pymc."
            )


def specify(request: Request, data: Any, optional: Sequence[Prior] = ()) -> Specification:
    """Check everything that can be checked before anything compiles. A list holds completed tables.

    Of the `optional` priors, those that the model has parameters for join the request's.
    """
    family, priors = find_family(request.family), (*optional, *as_priors(request.prior))
    tables = completed_tables(data) if isinstance(data, list | tuple) else [as_table(data)]
    written = parse_formulas(request.formula)
    request = replace(
        request,
        participants=ungrouped_people(written, tables[0], request.participants),
        contrasts=all_contrasts(written, tables[0], request.contrasts),
    )

    def design_of(formulas: Formulas, table: pd.DataFrame, like: Design | None = None) -> Design:
        return build_design(
            formulas,
            table,
            contrasts=request.contrasts,
            exclude=request.exclude,
            like=like,
            keep=request.participants,
        )

    design = design_of(with_implied(written, family, priors), tables[0])
    if lacking := lacking_intercept(design):
        design = design_of(with_implied(written, family, priors, lacking), tables[0])
    first = build_structure(design, family, request.link, priors)
    if not request.centres_special_terms:
        first = replace(
            first, users_intercepts=frozenset(x.dpar or "mu" for x in priors if x.class_ == "Intercept")
        )
    if optional:
        request = replace(request, prior=(*applicable_priors(first, optional, priors), *request.prior))
        return specify(request, data)
    assigned = resolve_priors(first, priors)
    if len(tables) == 1:
        return Specification(request, first, assigned)
    others = (
        build_structure(design_of(design.formulas, x, design), family, request.link, priors)
        for x in tables[1:]
    )
    structures = [
        first,
        *(
            replace(other, centred_like=first, bases=first.bases, users_intercepts=first.users_intercepts)
            for other in others
        ),
    ]
    check_completed(request.formula, structures, tables)
    completed = tuple(Specification(request, structure, assigned) for structure in structures)
    return Specification(request, with_pooling_note(first, len(tables)), assigned, completed)


def resolve_priors(structure: Structure, priors: Sequence[Prior]) -> PriorTable:
    """Every prior of the model: the user's where one matches, and the default elsewhere."""
    owned = [(term, parameter) for term in structure.terms for parameter in term.sampled(priors)]
    table = assign_priors([parameter for _, parameter in owned], priors)
    return PriorTable([row for term, parameter in owned for row in term.split_prior(table[parameter.name])])


def applicable_priors(structure: Structure, offered: Sequence[Prior], priors: Sequence[Prior]) -> list[Prior]:
    """Those `offered` that match a parameter. Non-linear parameters take their scales from all `priors`."""
    parameters = [parameter for term in structure.terms for parameter in term.sampled(priors)]
    return [prior for prior in offered if any(matches(prior, parameter) for parameter in parameters)]
