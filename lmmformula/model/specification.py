"""A checked model: what the user asked for, its structure, and its priors."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import pandas as pd

from ..backends.compiled.kernel import Kernel, Symbols, compile_kernel
from ..designs import Design, build_design
from ..designs.columns import Exclude
from ..designs.participants import ungrouped_people
from ..families.base.family import Family
from ..families.base.links import SYMBOLIC
from ..families.base.values import Values
from ..families.registry import find_family
from ..formula import Formulas, parse_formulas
from ..io.sources import as_table
from ..numerics.special import Tensor
from ..priors.matching import PriorTable
from ..priors.syntax import Prior, as_priors
from ..responses.observations import Contribution, Observations
from .implied import lacking_intercept, with_implied
from .multiple_imputation import check_completed, completed_tables, with_pooling_note
from .special import with_special_terms
from .structure import LinkChoice, Structure, build_structure
from .unknowns import applicable_priors, resolve_priors


@dataclass(frozen=True)
class Request:
    """The arguments that define a model, apart from its data."""

    formula: str | Sequence[str]
    family: str | Family = "gaussian"
    link: LinkChoice = None
    prior: tuple[Prior, ...] = ()
    contrasts: Mapping[str, str] | None = None
    exclude: Exclude = None
    participants: str | None = None  # the people's column, if a wide table declared it and no formula has it


@dataclass(frozen=True)
class Specification:
    request: Request
    structure: Structure
    priors: PriorTable
    completed: tuple["Specification", ...] = ()  # one for each imputed table, if the draws are to be pooled

    @cached_property
    def kernels(self) -> list[tuple[Kernel, Contribution]]:
        """The compiled density for each contribution to the likelihood."""
        return compile_contributions(self.structure, self.structure.observations)


def compile_contributions(
    structure: Structure, observations: Observations, *, special_terms: bool = True
) -> list[tuple[Kernel, Contribution]]:
    """Without `special_terms`, the kernels expect predictors that already hold what mo() and mi() add."""

    def density(part: Contribution, s: Symbols) -> Tensor:
        v = Values(structure.wiring, SYMBOLIC, s.input, s.data)
        return part.density(_WithSpecialTerms(structure, v) if special_terms else v)

    return [(compile_kernel(partial(density, part)), part) for part in observations.contributions]


class _WithSpecialTerms(Values):
    def __init__(self, structure: Structure, plain: Values) -> None:
        predictor = with_special_terms(structure, SYMBOLIC, plain._predictor, plain.column)
        super().__init__(plain.wiring, SYMBOLIC, predictor, plain.column)
        self._structure, self._plain = structure, plain

    @cached_property
    def alternatives(self) -> list[Values]:
        return [_WithSpecialTerms(self._structure, plain) for plain in self._plain.alternatives]


def specify(request: Request, data: Any, optional: Sequence[Prior] = ()) -> Specification:
    """Check everything that can be checked before anything compiles. A list holds completed tables.

    Of the `optional` priors, those that the model has parameters for join the request's.
    """
    family, priors = find_family(request.family), (*optional, *as_priors(request.prior))
    tables = completed_tables(data) if isinstance(data, list | tuple) else [as_table(data)]
    written = parse_formulas(request.formula)
    request = replace(request, participants=ungrouped_people(written, tables[0], request.participants))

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
    structures = [first, *(replace(other, centred_like=first, bases=first.bases) for other in others)]
    check_completed(request.formula, structures, tables)
    completed = tuple(Specification(request, structure, assigned) for structure in structures)
    return Specification(request, with_pooling_note(first, len(tables)), assigned, completed)
