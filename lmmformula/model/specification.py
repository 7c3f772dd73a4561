"""A checked model: what the user asked for, its structure, and its priors."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from ..families.family import Family
from ..families.links import SYMBOLIC
from ..families.registry import find_family
from ..families.values import Values
from ..kernels.kernel import Kernel, compile_kernel
from ..matrices import build_design
from ..matrices.tables import Exclude
from ..priors.matching import PriorTable
from ..priors.spelling import Prior, as_priors
from ..reading import as_table
from .observations import Contribution
from .structure import LinkChoice, Structure, build_structure
from .unknowns import resolve_priors


@dataclass(frozen=True)
class Request:
    """The arguments that define a model, apart from its data."""

    formula: str | Sequence[str]
    family: str | Family = "gaussian"
    link: LinkChoice = None
    prior: tuple[Prior, ...] = ()
    contrasts: Mapping[str, str] | None = None
    exclude: Exclude = None


@dataclass(frozen=True)
class Specification:
    request: Request
    structure: Structure
    priors: PriorTable

    @cached_property
    def kernels(self) -> list[tuple[Kernel, Contribution]]:
        """The compiled density for each contribution to the likelihood."""
        wiring = self.structure.wiring
        return [
            (compile_kernel(lambda s: part.density(Values(wiring, SYMBOLIC, s.input, s.data))), part)  # noqa: B023
            for part in self.structure.observations.contributions
        ]


def specify(request: Request, data: Any) -> Specification:
    """Check everything that can be checked before anything compiles."""
    family, priors = find_family(request.family), as_priors(request.prior)
    design = build_design(
        request.formula, as_table(data), contrasts=request.contrasts, exclude=request.exclude
    )
    structure = build_structure(design, family, request.link)
    return Specification(request, structure, resolve_priors(structure, priors))
