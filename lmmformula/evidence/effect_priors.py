"""Priors on a tested effect. Each can be evaluated on draws and declared in a model that is sampled."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Protocol

import numpy as np
from scipy import stats

from ..engine.builder import REAL_LINE, Bounds
from ..engine.layout import Floats, Slots
from ..errors import PriorError
from ..families.links import NUMERIC, SYMBOLIC, Namespace
from ..families.values import COVARIATE, Values
from ..kernels.kernel import Symbols, compile_kernel
from ..kernels.special import Tensor
from ..model.declaration import Declarer
from ..model.structure import Structure
from ..priors.distribution import Distribution, truncated
from ..priors.spelling import Spelling

type Ranges = tuple[Bounds, ...]  # where a hypothesis lets an effect of one number lie
EVERYWHERE: Ranges = (REAL_LINE,)
type Typical = dict[str, Any]  # each parameter's linear predictor at the predictors' mean: draws, or slots

_SCALE_ARGUMENT = {"normal": 1, "cauchy": 1, "logistic": 1, "double_exponential": 1, "student_t": 2}
_SOBOL_POWER = 13


class EffectPrior(Protocol):
    @property
    def scale(self) -> float | None:
        """The setting that a robustness curve varies, if there is one."""

    def rescaled(self, scale: float) -> "EffectPrior": ...

    def log_density(self, effect: Floats, typical: Typical, ranges: Ranges) -> Floats:
        """At effects shaped (draw, number), renormalised to `ranges`, within which they must lie."""

    def declare(self, declarer: Declarer, effect: Slots, typical: Typical, ranges: Ranges) -> None: ...


@dataclass(frozen=True)
class Unit:
    """What a standardised effect on one parameter is measured in."""

    structure: Structure
    parameter: str

    @cached_property
    def reads(self) -> tuple[str, ...]:
        """The parameters that it depends on."""
        family, read = self.structure.family, []
        if (
            self.parameter != "mu"
            or not family.effect_unit
            or self.structure.wiring.links["mu"] != "identity"
        ):
            return ()
        with np.errstate(all="ignore"):
            unit = family.effect_unit(
                self._values(NUMERIC, lambda name: read.append(name) or np.float64(0.5))
            )  # type: ignore[func-returns-value]
        return tuple(dict.fromkeys(read)) if unit > 0 and "mu" not in read else ()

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
            return f"units of {self.structure.scales[self.parameter].effect:.3g}"
        return f"units of {self.reads[0]}" if len(self.reads) == 1 else "units of the residual SD"


@dataclass(frozen=True)
class StandardisedCauchy:
    """The JZS prior: inv(shape) (effect - centre) / unit is multivariate Cauchy with this scale."""

    scale: float
    shape: Floats
    centre: float
    unit: Unit
    what: str  # the standardised quantity, in words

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

    def declare(self, declarer: Declarer, effect: Slots, typical: Typical, ranges: Ranges) -> None:
        inverse, ends = np.linalg.inv(self.shape), self._ends(ranges)
        standard = declarer.builder.linear(effect, inverse, -self.centre * inverse.sum(axis=1))

        def density(s: Symbols) -> Tensor:
            width = s.data("scale") * (self.unit(SYMBOLIC, s.input) if self.unit.reads else 1.0)
            limits = [end if math.isinf(end) else s.data(f"end {k}") for k, end in enumerate(ends)]
            return self._log_density(
                SYMBOLIC, [s.input(f"effect {k}") for k in range(len(effect))], width, limits
            )

        values = {f"effect {k}": slot for k, slot in enumerate(standard)} | {
            f"end {k}": x for k, x in enumerate(ends)
        }
        values["scale"] = self.scale * (1.0 if self.unit.reads else self.unit(NUMERIC, None))
        declarer.builder.add(compile_kernel(density), typical | values)
        declarer.builder.constant += self._constant

    def __str__(self) -> str:
        kind = "Cauchy" if len(self.shape) == 1 else "multivariate Cauchy"
        about = f" less {self.centre:g}" if self.centre else ""
        return f"{kind}(0, {self.scale:.3g}) on {self.what}{about}, in {self.unit}"


@dataclass(frozen=True)
class Independent:
    """A distribution for each of the effect's numbers, in the data's units."""

    distributions: tuple[Distribution, ...]

    @property
    def scale(self) -> float | None:
        spelling = self.distributions[0].spelling
        is_scaled = spelling.name in _SCALE_ARGUMENT and len(set(self.distributions)) == 1
        return spelling.arguments[_SCALE_ARGUMENT[spelling.name]] if is_scaled else None

    def rescaled(self, scale: float) -> "Independent":
        first = self.distributions[0]
        spelling = Spelling(first.spelling.name, (*first.spelling.arguments[:-1], scale))
        return Independent((truncated(spelling, first.lower, first.upper),) * len(self.distributions))

    def _log_mass(self, ranges: Ranges) -> float:
        return _checked_log(sum(self.distributions[0].mass_between(*ends) for ends in ranges), self)

    def log_density(self, effect: Floats, typical: Typical, ranges: Ranges) -> Floats:
        parts = [prior.logpdf(x) for prior, x in zip(self.distributions, effect.T, strict=True)]
        return np.sum(parts, axis=0) - self._log_mass(ranges)

    def declare(self, declarer: Declarer, effect: Slots, typical: Typical, ranges: Ranges) -> None:
        for slot, distribution in zip(effect, self.distributions, strict=True):
            declarer.add_prior(slot, distribution)
        declarer.builder.constant -= self._log_mass(ranges)

    def __str__(self) -> str:
        each = " on each number" if len(self.distributions) > 1 else ""
        return ", ".join(dict.fromkeys(prior.described for prior in self.distributions)) + each


@dataclass(frozen=True)
class Induced:
    """What independent priors on the coefficients imply for `contrasts` of them.

    Those priors stay in the model, so this adds only the constant that conditions them on a hypothesis.
    """

    contrasts: Floats  # (number, coefficient)
    offsets: Floats
    distributions: tuple[Distribution, ...]
    solved: tuple[int, ...]  # the coefficients that the effect determines, given the others
    scale = None

    def rescaled(self, scale: float) -> "Induced":
        return self

    @cached_property
    def _involved(self) -> list[int]:
        return np.flatnonzero(self.contrasts.any(axis=0)).tolist()

    @cached_property
    def _normal(self) -> tuple[Floats, Floats] | None:
        priors = [self.distributions[k] for k in self._involved]
        if not all(x.spelling.name == "normal" and (x.lower, x.upper) == REAL_LINE for x in priors):
            return None
        means, sds = np.array([prior.spelling.arguments for prior in priors]).T
        contrasts = self.contrasts[:, self._involved]
        return contrasts @ means + self.offsets, (contrasts * sds**2) @ contrasts.T

    @cached_property
    def _others(self) -> Floats:
        """The other coefficients' share of the effect, at the nodes of a Sobol rule over their priors."""
        others = [k for k in self._involved if k not in self.solved]
        if not others:
            return self.offsets[None]
        shares = stats.qmc.Sobol(len(others), rng=0).random_base2(_SOBOL_POWER)
        nodes = np.column_stack(
            [self.distributions[k].quantile(x) for k, x in zip(others, shares.T, strict=True)]
        )
        return nodes @ self.contrasts[:, others].T + self.offsets

    def log_marginal(self, effect: Floats) -> float:
        """The effect's own density at one value."""
        if self._normal:
            factor = np.linalg.cholesky(self._normal[1])
            standard = np.linalg.solve(factor, effect - self._normal[0])
            return float(stats.norm.logpdf(standard).sum() - np.log(np.diag(factor)).sum())
        square = self.contrasts[:, self.solved]
        values = np.linalg.solve(square, (effect - self._others).T)
        logp = np.sum(
            [self.distributions[k].logpdf(x) for k, x in zip(self.solved, values, strict=True)], axis=0
        )
        return float(np.logaddexp.reduce(logp) - math.log(len(logp)) - np.linalg.slogdet(square)[1])

    def mass(self, ranges: Ranges) -> float:
        if ranges == EVERYWHERE:
            return 1.0
        if self._normal:
            normal = truncated(
                Spelling("normal", (float(self._normal[0][0]), math.sqrt(self._normal[1][0, 0])))
            )
            return sum(normal.mass_between(*ends) for ends in ranges)
        prior, weight = self.distributions[self.solved[0]], self.contrasts[0, self.solved[0]]
        below = [[prior.cdf((end - self._others[:, 0]) / weight).mean() for end in ends] for ends in ranges]
        return float(np.abs(np.diff(below)).sum())

    def log_density(self, effect: Floats, typical: Typical, ranges: Ranges) -> Floats:
        return np.full(len(effect), -_checked_log(self.mass(ranges), self))

    def declare(self, declarer: Declarer, effect: Slots, typical: Typical, ranges: Ranges) -> None:
        declarer.builder.constant -= _checked_log(self.mass(ranges), self)

    def __str__(self) -> str:
        priors = ", ".join(dict.fromkeys(self.distributions[k].described for k in self._involved))
        return f"that implied by the model's own priors on its coefficients: {priors}"


def _checked_log(mass: float, prior: object) -> float:
    if not mass > 0:
        raise PriorError(
            f"the prior, {prior}, gives one of the hypotheses no chance. Test with another prior=."
        )
    return math.log(mass)
