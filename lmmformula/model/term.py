"""What every kind of term offers: its parameters, their joint prior, and its share of a linear predictor."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import numpy as np

from ..arrays import Floats
from ..designs import Design
from ..designs.records import Matrices
from ..families.base.family import Array, Family, Outcome
from ..families.base.links import Namespace
from ..families.base.values import Values
from ..numerics.special import Tensor
from ..priors.matching import PriorTable, ResolvedPrior, SampledParameter
from ..priors.syntax import Prior
from ..responses.observations import Response
from .backend import Backend, Effects, NormalEffects, Number, Vector

COEFFICIENTS = "Regression Coefficients"
HYPERPARAMETERS = "Multilevel Hyperparameters"


@dataclass(frozen=True)
class ReportedParameter:
    """A row of the parameter table, under brms's name for its draws."""

    name: str
    class_: str
    section: str  # of the summary
    label: str  # of its row there
    bounds: tuple[float, float] = (-math.inf, math.inf)
    formula: str = ""  # the family's parameter in whose formula it stands
    group: str = ""
    input: str = ""  # the name under which a density reads it, if it does
    is_scale: bool = False  # an SD of normal effects, which vanish where it is zero

    @property
    def is_coefficient(self) -> bool:
        return self.section == COEFFICIENTS


@dataclass
class Declaration:
    """A model's parameters so far, as one backend's numbers."""

    backend: Backend
    priors: PriorTable
    sampled: dict[str, Number] = field(default_factory=dict)  # by the names of the priors
    scalars: dict[str, Number] = field(default_factory=dict)  # by the names of the parameter table
    effects: dict[str, Effects] = field(default_factory=dict)
    roots: dict[str, Any] = field(default_factory=dict)  # of the effects' covariances
    zeros: set[str] = field(default_factory=set)  # the parameters that a null model sets to zero

    def scalar(self, name: str) -> Number:
        """The parameter that has this prior, unless a restriction has put another number in its place."""
        if name not in self.sampled:
            self.sampled[name] = self.backend.scalar(self.priors[name])
        return self.sampled[name]

    def is_zero(self, name: str) -> bool:
        return name in self.zeros or self.priors[name].distribution.fixed == 0

    def add_effects(self, prior: NormalEffects) -> None:
        self.effects[prior.name], self.roots[prior.name] = self.backend.effects(prior)


@dataclass(frozen=True)
class Predictors:
    """What linear predictors are computed from: a backend's numbers, and the fitted rows or new ones."""

    backend: Backend
    matrices: Matrices
    scalars: Mapping[str, Number]
    effects: Mapping[str, Effects]  # a grouping factor that is absent adds nothing
    vectors: dict[str, Vector] = field(default_factory=dict)  # kept between chunks of rows


type Input = Callable[[Predictors, Array], Vector]  # of some rows


@dataclass(frozen=True, eq=False)
class Term:
    """Each method's default is right for a term that has no such part."""

    structure: Any  # the `Structure` that holds it

    @classmethod
    def extend(cls, design: Design, family: Family, outcome: Outcome) -> tuple[Family, Outcome]:
        """Give the family any further parameters that can have formulas."""
        return family, outcome

    @classmethod
    def find(cls, structure: Any) -> Iterable[Self]:
        """The model's terms of this kind."""
        return [cls(structure)]

    @property
    def levels(self) -> int:
        """Of its normal effects. Terms are declared from the fewest to the most."""
        return 0

    @property
    def scaled_effects(self) -> str | None:
        """The name of the normal effects, if any, that its own `parameters` scale."""
        return None

    def parameters(self) -> Iterable[ReportedParameter]:
        return ()

    def describe(self) -> Mapping[str, str]:
        """What a paper calls its `parameters` and those that have its priors, by name and without "the"."""
        return {}

    def sampled(self, priors: Sequence[Prior]) -> Iterable[SampledParameter]:
        """What needs a prior, each with its default."""
        return ()

    def split_prior(self, prior: ResolvedPrior) -> Iterable[ResolvedPrior]:
        """The priors that are sampled in the place of one of `sampled`."""
        return (prior,)

    def declare(self, declared: Declaration) -> None:
        """State the prior: fill in the term's `scalars` and effects, by linear operations alone."""

    def declare_around(
        self, declared: Declaration, name: str, value: Number, typical: Mapping[str, float]
    ) -> None:
        """Prepare to be declared with this `value` for one of the `parameters`, which is being tested."""
        declared.sampled[name] = value

    def report(self, xp: Namespace, declared: Declaration) -> Mapping[str, Tensor]:
        """Those `parameters` that are non-linear functions of the declared ones."""
        return {}

    def sampled_values(self, parameters: Any) -> Mapping[str, Floats]:
        """From draws of the parameter table, those of the parameters that have the priors."""
        return {row.name: parameters.scalars[row.name] for row in self.parameters()}

    def log_prior(self, priors: PriorTable, parameters: Any) -> Mapping[str, Floats]:
        """Up to a constant. The effects' own distribution is part of the model, and not of its prior."""
        values = self.sampled_values(parameters).items()
        return {
            k: priors[k].distribution.logpdf(x) for k, x in values if priors[k].distribution.fixed is None
        }

    def check_values(self, scalars: Mapping[str, Floats]) -> None:
        """Refuse assumed values that cannot all hold at once."""

    @cached_property
    def inputs(self) -> Mapping[str, Input]:
        """The linear predictors that it gives, by the names under which densities read them."""
        return {}

    def additions(self, parameter: str, v: Values) -> Iterable[Tensor]:
        """What it adds to a parameter's linear predictor, row by row, from any inputs and covariates."""
        return ()

    def as_effects(self, predictors: Predictors, rows: Array) -> Sequence[Any] | None:
        """Its `additions` as the varying part of `Backend.add`, if they are that linear."""
        return None

    def responses(self) -> Iterable[Response]:
        """Observed variables beside the first formula's."""
        return ()

    def draw_predictors(
        self, rng: np.random.Generator, values: Callable[[Mapping[str, Floats]], Values]
    ) -> tuple[Mapping[str, Floats], Mapping[str, Floats]]:
        """For one draw, new true and observed values of the columns behind its `responses`.

        `values` gives the model's values with some columns replaced.
        """
        return {}, {}

    def latent_values(
        self, values: Callable[[Array], Values]
    ) -> Mapping[str, tuple[Array, Callable[[], Floats]]]:
        """Draws worth having beyond the summary: some rows, and how to compute their values."""
        return {}
