"""The few operations in which terms state a model, and which each backend carries out in its own way."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from ..arrays import Floats
from ..families.base.family import Array
from ..priors.matching import ResolvedPrior

# To the compiled backend a number is a slot of its workspace, to PyMC a tensor, and to NumPy an array of
# draws. A vector of them is indexed along its first axis. A Python float is a constant to all three.
type Number = Any
type Vector = Any
type Effects = Any


@dataclass(frozen=True)
class NormalEffects:
    """For each level, `basis` times a normal vector with mean zero, these SDs and LKJ correlations."""

    name: str
    levels: Sequence[Any]
    labels: Sequence[str]  # of the rows of `basis`
    sds: Sequence[Number]
    units: Floats  # a plausible size for each SD
    basis: Floats
    codes: Array  # each row's level, from which nesting is read
    correlated: Sequence[tuple[Sequence[int], float]] = ()  # positions among the SDs, with their LKJ shape
    given: Mapping[tuple[int, int], Number] = field(default_factory=dict)  # correlations declared before
    mixing: Floats | None = None  # a root of the levels' covariance, unless they are independent


class Backend(Protocol):
    def scalar(self, prior: ResolvedPrior) -> Number:
        """A parameter with its prior."""

    def ordered(self, name: str, priors: Sequence[ResolvedPrior]) -> Vector:
        """Parameters whose independent priors are conditioned on their rising."""

    def effects(self, prior: NormalEffects) -> tuple[Effects, Any]:
        """The effects, and a root of their covariance."""

    def stack(self, numbers: Sequence[Number]) -> Vector: ...

    def dot(self, matrix: Floats, vector: Vector, rows: Array | None = None) -> Vector:
        """Of the product, only these `rows`, which may repeat."""

    def add(
        self, base: Vector, offset: Floats | None, varying: Sequence[tuple[Effects, Array, Floats]]
    ) -> Vector:
        """Add to each row its offset, and its level's effects times its weights, shaped (row, effect)."""

    def on_link(self, number: Number, domain: tuple[float, float]) -> Number: ...
