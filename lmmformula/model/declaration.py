"""Read a model's description with any backend: the joint prior, then the linear predictors."""

from collections.abc import Callable
from functools import cached_property

from ..families.base.family import Array
from ..families.base.links import Namespace
from ..families.base.values import Values
from ..numerics.special import Tensor
from .backend import Backend, Number, Vector
from .response_scale import constant_on_link, response_scale_draws
from .specification import Specification
from .structure import Structure
from .term import Declaration, Predictors

type Reader = Callable[[str], Tensor]


def declare(specification: Specification, backend: Backend) -> Declaration:
    declared = Declaration(backend, specification.priors)
    terms = sorted(specification.structure.terms, key=lambda term: term.levels)
    for part in (*specification.restrictions, *terms):
        part.declare(declared)
    return declared


def reported(structure: Structure, xp: Namespace, declared: Declaration) -> dict[str, Tensor]:
    """Every row of the summary, in its order, from a declaration in arrays or in tensors."""
    found = declared.scalars | {
        k: x for term in structure.terms for k, x in term.report(xp, declared).items()
    }
    found = {name: found[name] for name in structure.parameters if name in found}
    return found | response_scale_draws(structure, found, xp)


def linear_input(structure: Structure, predictors: Predictors, name: str, rows: Array) -> Vector | Number:
    """What a density reads as `name`, before the terms' additions: a value for each row, or one for all."""
    if name in structure.inputs:
        return structure.inputs[name](predictors, rows)
    return constant_on_link(structure, predictors.scalars, name, predictors.backend.on_link)


def with_additions(structure: Structure, xp: Namespace, predictor: Reader, column: Reader) -> Values:
    """A family's parameters, from a reader of `linear_input`."""
    return _WithAdditions(structure, Values(structure.wiring, xp, predictor, column))


class _Complete:
    """A closure would refer to itself, and so keep its arrays until the next garbage collection."""

    def __init__(self, structure: Structure, plain: Values) -> None:
        self.terms, self.plain, self.found = structure.terms, plain, dict[str, Tensor]()

    def __call__(self, name: str) -> Tensor:
        if name not in self.found:
            v = Values(self.plain.wiring, self.plain.xp, self, self.plain.column)
            added = (x for term in self.terms for x in term.additions(name, v))
            self.found[name] = sum(added, self.plain._predictor(name))
        return self.found[name]


class _WithAdditions(Values):
    def __init__(self, structure: Structure, plain: Values) -> None:
        super().__init__(plain.wiring, plain.xp, _Complete(structure, plain), plain.column)
        self._structure, self._plain = structure, plain

    @cached_property
    def alternatives(self) -> list[Values]:
        return [_WithAdditions(self._structure, plain) for plain in self._plain.alternatives]
