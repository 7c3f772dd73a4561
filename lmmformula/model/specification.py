"""A checked model: what the user asked for, its structure, and its priors."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Protocol

from ..designs.declared_contrasts import all_contrasts
from ..designs.declared_people import ungrouped_people
from ..designs.group_options import read_covariances
from ..errors import Error, PriorError, list_some
from ..formula import parse_formulas
from ..io.sources import as_table
from ..priors.matching import PriorTable, assign_priors, matches, with_defaults
from ..priors.responses import for_response, is_for_every_response, without_resp
from ..priors.syntax import Prior, as_priors
from .building import structure_for
from .multiple_imputation import check_completed, completed_tables, with_pooling_note
from .request import Request
from .structure import Structure
from .term import Declaration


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
        self.require_data(what)
        self.refuse_extended(what)

    def require_data(self, what: str) -> None:
        if self.request.ignores_responses:
            raise Error(f'{what} needs draws that have seen the data. Leave out sample_prior="only".')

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
    tables = completed_tables(data) if isinstance(data, list | tuple) else [as_table(data)]
    written = parse_formulas(request.formula)
    given, optional = (tuple(without_resp(as_priors(x), written)) for x in (request.prior, optional))
    request = replace(
        request,
        prior=given,
        participants=ungrouped_people(written, tables[0], request.participants),
        contrasts=all_contrasts(written, tables[0], request.contrasts),
        data2=read_covariances(request.data2) or None,
    )
    if general := [x for x in given if written.responses and is_for_every_response(x, written.responses)]:
        return _with_general_priors(request, data, optional, general, list(written.responses))
    priors = (*optional, *given)
    first = structure_for(request, written, tables[0], priors)
    if optional:
        return specify(replace(request, prior=(*applicable_priors(first, optional, priors), *given)), data)
    if not request.centres_special_terms:
        first = replace(
            first, users_intercepts=frozenset(x.dpar or "mu" for x in priors if x.class_ == "Intercept")
        )
    assigned = resolve_priors(first, priors)
    if len(tables) == 1:
        return Specification(request, first, assigned)
    if first.parts:
        raise Error(
            "several responses cannot be pooled over imputed tables. Impute them in the model, with mi()."
        )
    others = (structure_for(request, written, table, priors, first) for table in tables[1:])
    structures = [
        first,
        *(
            replace(x, centred_like=first, bases=first.bases, users_intercepts=first.users_intercepts)
            for x in others
        ),
    ]
    check_completed(request.formula, structures, tables)
    completed = tuple(Specification(request, structure, assigned) for structure in structures)
    return Specification(request, with_pooling_note(first, len(tables)), assigned, completed)


def _with_general_priors(
    request: Request, data: Any, optional: Sequence[Prior], general: Sequence[Prior], responses: Sequence[str]
) -> Specification:
    """A prior that names no response is for each that has such a parameter, and no prior of its own there."""
    named = tuple(x for x in request.prior if x not in general)
    copies = {x: [for_response(x, name) for name in responses] for x in general}
    offered = with_defaults(named, [*(copy for own in copies.values() for copy in own), *optional])[
        len(named) :
    ]
    found = specify(replace(request, prior=named), data, offered)
    for prior, own in copies.items():
        if not any(matches(copy, row.parameter) for copy in own for row in found.priors.values()):
            raise PriorError(f"{prior!r} matches no parameter of any response. See Model(...).priors.")
    return found


def resolve_priors(structure: Structure, priors: Sequence[Prior]) -> PriorTable:
    """Every prior of the model: the user's where one matches, and the default elsewhere."""
    owned = [(term, parameter) for term in structure.terms for parameter in term.sampled(priors)]
    table = assign_priors([parameter for _, parameter in owned], priors)
    return PriorTable([row for term, parameter in owned for row in term.split_prior(table[parameter.name])])


def applicable_priors(structure: Structure, offered: Sequence[Prior], priors: Sequence[Prior]) -> list[Prior]:
    """Those `offered` that match a parameter. Non-linear parameters take their scales from all `priors`."""
    parameters = [parameter for term in structure.terms for parameter in term.sampled(priors)]
    return [prior for prior in offered if any(matches(prior, parameter) for parameter in parameters)]
