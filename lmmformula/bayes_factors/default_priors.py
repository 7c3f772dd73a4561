"""Priors on a tested effect. Each can be evaluated on draws and declared in a model that is sampled."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Protocol

import numpy as np

from ..arrays import Floats
from ..backends.compiled.backend import CompiledBackend, Potential
from ..backends.compiled.builder import REAL_LINE, Bounds
from ..backends.compiled.memory_layout import Slots
from ..errors import PriorError
from ..families.base.links import NUMERIC, Namespace
from ..families.base.values import COVARIATE, Values
from ..model.declaration import Reader
from ..model.groups import Grouping
from ..model.structure import Structure
from ..numerics.special import Tensor
from ..priors.distribution import Distribution, truncated
from ..priors.syntax import NamedDistribution

type Ranges = tuple[Bounds, ...]  # where a hypothesis lets an effect of one number lie
EVERYWHERE: Ranges = (REAL_LINE,)
type Typical = dict[str, Any]  # each parameter's linear predictor at the predictors' mean: draws, or slots

_SCALE_ARGUMENT = {"normal": 1, "cauchy": 1, "logistic": 1, "double_exponential": 1, "student_t": 2}


class EffectPrior(Protocol):
    @property
    def scale(self) -> float | None:
        """The setting that a robustness curve varies, if there is one."""

    @property
    def bounds(self) -> tuple[Bounds, ...]:
        """Of each of the effect's numbers."""

    def rescaled(self, scale: float) -> "EffectPrior": ...

    def log_density(self, effect: Floats, typical: Typical, ranges: Ranges) -> Floats:
        """At effects shaped (draw, number), renormalised to `ranges`, within which they must lie."""

    def declare(self, backend: CompiledBackend, effect: Slots, typical: Typical, ranges: Ranges) -> None: ...


@dataclass(frozen=True)
class Standardised:
    """The standardised effects of a default prior, from which the participants' unit is found."""

    parameter: str
    rows: Floats  # (number, column): each as a function of that formula's centred coefficients
    terms: tuple[str, ...]  # those that they involve; "" is the grand mean
    scale: float  # the usual one of their prior
    grouping: Grouping | None = None  # whose levels stand for the participants, if not the usual ones


@dataclass(frozen=True)
class MeasuredUnit:
    """An SD that was measured in the data."""

    structure: Structure
    size: float
    error: float  # of its log, from sampling
    what: str
    multiple: float | None = None  # if it is the SD of the standardised effect itself: units in one such SD
    exists = True
    reads = ()

    def __call__(self, xp: Namespace, typical: Any) -> float:
        return self.size * (self.multiple or 1.0)

    def __str__(self) -> str:
        return f"units of {self.size:.3g}, {self.what}"


@dataclass(frozen=True)
class Unit:
    """The trial-level SD of one parameter, as the BayesFactor package standardises by."""

    structure: Structure
    parameter: str

    @property
    def exists(self) -> bool:
        """A non-linear parameter has none."""
        return self.parameter in self.structure.scales

    @cached_property
    def reads(self) -> tuple[str, ...]:
        """The parameters that it depends on."""
        effect_unit, links = self.structure.family.effect_unit, self.structure.wiring.links
        if self.parameter != "mu" or not effect_unit or links["mu"] != "identity":
            return ()
        read: dict[str, None] = {}

        def note(name: str) -> np.float64:
            read[name] = None
            return np.float64(0.5)

        with np.errstate(all="ignore"):
            unit = effect_unit(self._values(NUMERIC, note))
        return tuple(read) if unit > 0 and "mu" not in read else ()

    def __call__(self, xp: Namespace, typical: Any) -> Tensor:
        if not self.reads:
            return self.structure.scales[self.parameter].effect
        assert self.structure.family.effect_unit
        return self.structure.family.effect_unit(self._values(xp, typical))

    def _values(self, xp: Namespace, typical: Any) -> Values:
        columns = {**self.structure.observations.columns}
        columns |= {COVARIATE + name: x for name, x in self.structure.matrices.covariates.items()}
        return Values(self.structure.wiring, xp, typical, lambda name: float(np.nanmean(columns[name])))

    def __str__(self) -> str:
        if not self.reads:
            link = self.structure.wiring.links.get(self.parameter, "identity")
            scale = "" if link == "identity" else f" on the {link} scale"
            return f"units of {self.structure.scales[self.parameter].effect:.3g}{scale}"
        is_plain = len(self.reads) == 1 and math.isclose(self(NUMERIC, lambda _: np.float64(0.0)), 1)
        return f"units of {self.reads[0]}" if is_plain else "units of the residual SD"


@dataclass(frozen=True)
class StandardisedCauchy:
    """The JZS prior: inv(shape) (effect - centre) / unit is multivariate Cauchy with this scale."""

    scale: float
    shape: Floats
    centre: float
    unit: Unit | MeasuredUnit
    what: str  # the standardised quantity, in words
    effect: Standardised | None = None

    @property
    def bounds(self) -> tuple[Bounds, ...]:
        return (REAL_LINE,) * len(self.shape)

    @property
    def measured(self) -> dict[str, float]:
        """The unit, if it was measured. That of a person's own effect is on the scale of the effect."""
        if not isinstance(self.unit, MeasuredUnit):
            return {}
        is_own = self.unit.multiple and len(self.shape) == 1
        return {"unit": self.unit.size * (abs(self.shape.item()) if is_own else 1.0)}

    def rescaled(self, scale: float) -> "StandardisedCauchy":
        return replace(self, scale=scale)

    def _log_density(
        self, xp: Namespace, standard: Sequence[Tensor], width: Tensor, ends: Sequence[Any]
    ) -> Tensor:
        count = len(standard)
        logp = -(count + 1) / 2 * xp.log1p(sum(x * x for x in standard) / (width * width)) - count * xp.log(
            width
        )
        # An infinite end adds its limit directly, since its slope would be infinity times zero.
        angles = [
            math.copysign(math.pi / 2, x) if isinstance(x, float) and math.isinf(x) else xp.arctan(x / width)
            for x in ends
        ]
        return logp - xp.log((sum(angles[1::2]) - sum(angles[::2])) / math.pi + 0 * width)

    @cached_property
    def _constant(self) -> float:
        half = (len(self.shape) + 1) / 2
        return math.lgamma(half) - half * math.log(math.pi) - float(np.linalg.slogdet(self.shape)[1])

    def _ends(self, ranges: Ranges) -> list[float]:
        return [(end - self.centre) / float(np.linalg.norm(self.shape[0])) for ends in ranges for end in ends]

    def log_density(self, effect: Floats, typical: Typical, ranges: Ranges) -> Floats:
        standard = np.linalg.inv(self.shape) @ (effect - self.centre).T
        width = self.scale * self.unit(NUMERIC, typical.__getitem__)
        return self._log_density(NUMERIC, list(standard), width, self._ends(ranges)) + self._constant

    def declare(self, backend: CompiledBackend, effect: Slots, typical: Typical, ranges: Ranges) -> None:
        inverse, ends = np.linalg.inv(self.shape), self._ends(ranges)
        standard = backend.builder.linear(effect, inverse, -self.centre * inverse.sum(axis=1))

        def density(xp: Namespace, read: Reader, data: Reader) -> Tensor:
            width = data("scale") * (self.unit(xp, read) if self.unit.reads else 1.0)
            limits = [end if math.isinf(end) else data(f"end {k}") for k, end in enumerate(ends)]
            return self._log_density(xp, [read(f"effect {k}") for k in range(len(effect))], width, limits)

        inputs = typical | {f"effect {k}": slot for k, slot in enumerate(standard)}
        scale = self.scale * (1.0 if self.unit.reads else self.unit(NUMERIC, None))
        data = {"scale": scale} | {f"end {k}": x for k, x in enumerate(ends)}
        backend.potentials.append(Potential(density, inputs, data))
        backend.builder.constant += self._constant

    def __str__(self) -> str:
        kind = "Cauchy" if len(self.shape) == 1 else "multivariate Cauchy"
        about = f" less {self.centre:g}" if self.centre else ""
        if not (isinstance(self.unit, MeasuredUnit) and self.unit.multiple):
            return f"{kind}(0, {self.scale:.3g}) on {self.what}{about}, in {self.unit}"
        size, times = self.measured["unit"], self.scale * self.unit.multiple
        on = f" on {self.what}" * (len(self.shape) > 1)
        reason = f"{times:.3g} times {self.unit.what} ({size:.3g}; JZS scale {self.scale:.3g})"
        return f"{kind}({self.centre:g}, {times * size:.3g}){on}, which is {reason}"


@dataclass(frozen=True)
class Independent:
    """A distribution for each of the effect's numbers, in the data's units."""

    distributions: tuple[Distribution, ...]

    @property
    def scale(self) -> float | None:
        spelling = self.distributions[0].spelling
        if spelling.name == "lkj":
            return 1 / spelling.arguments[0]  # JASP's width of a stretched beta distribution
        is_scaled = spelling.name in _SCALE_ARGUMENT and len(set(self.distributions)) == 1
        return spelling.arguments[_SCALE_ARGUMENT[spelling.name]] if is_scaled else None

    @property
    def bounds(self) -> tuple[Bounds, ...]:
        return tuple((prior.lower, prior.upper) for prior in self.distributions)

    def rescaled(self, scale: float) -> "Independent":
        first = self.distributions[0]
        scale = 1 / scale if first.spelling.name == "lkj" else scale
        spelling = NamedDistribution(first.spelling.name, (*first.spelling.arguments[:-1], scale))
        return Independent((truncated(spelling, first.lower, first.upper),) * len(self.distributions))

    def mass(self, ranges: Ranges) -> float:
        return sum(self.distributions[0].mass_between(*ends) for ends in ranges)

    def _log_mass(self, ranges: Ranges) -> float:
        return checked_log(self.mass(ranges), self)

    def log_density(self, effect: Floats, typical: Typical, ranges: Ranges) -> Floats:
        parts = [prior.logpdf(x) for prior, x in zip(self.distributions, effect.T, strict=True)]
        return np.sum(parts, axis=0) - self._log_mass(ranges)

    def declare(self, backend: CompiledBackend, effect: Slots, typical: Typical, ranges: Ranges) -> None:
        for slot, distribution in zip(effect, self.distributions, strict=True):
            backend.add_prior(slot, distribution)
        backend.builder.constant -= self._log_mass(ranges)

    def __str__(self) -> str:
        if self.distributions[0].spelling.name == "lkj":
            return f"a stretched beta distribution of width {self.scale:.3g}"
        each = " on each number" if len(self.distributions) > 1 else ""
        return ", ".join(dict.fromkeys(prior.described for prior in self.distributions)) + each


def checked_log(mass: float, prior: object) -> float:
    if not mass > 0:
        raise PriorError(
            f"the prior, {prior}, gives one of the hypotheses no chance. Test with another prior=."
        )
    return math.log(mass)
