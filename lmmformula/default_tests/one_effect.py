"""What the tests of a single effect share: a likelihood ratio, a prior, and a side of the null."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np

from ..arrays import Floats
from ..bayes_factors.result import ALTERNATIVES, exponentiate
from ..errors import DataError
from ..results import Curves, Robustness, Sequential
from .quadrature import WHOLE_LINE, Anchor, Integral, Region, integrate

# The closed forms and fixed rules are at least this accurate.
FIXED_RULE_ERROR = 1e-8
NEARBY = np.array([0.5, 2])  # multiples of a prior's setting, under which the text repeats a test
_ROBUSTNESS_POINTS = 50
_SEQUENTIAL_POINTS = 300


@dataclass(frozen=True, kw_only=True)
class EffectModel(ABC):
    """A test of one effect, written on an unbounded working scale on which the null value is 0."""

    alternative: str
    null: Region | None = None  # an interval null
    overlaps: bool = False  # the alternative is the whole prior, that interval included

    @abstractmethod
    def log_ratio(self, x: Floats) -> Floats:
        """Give the log likelihood at `x` less that at 0."""

    @abstractmethod
    def log_prior(self, x: Floats) -> Floats:
        """Give the prior's log density on the whole line."""

    @property
    @abstractmethod
    def prior_anchor(self) -> Anchor:
        """Where the prior lies."""

    @property
    @abstractmethod
    def anchors(self) -> list[Anchor]:
        """Where the posterior may lie."""

    @property
    @abstractmethod
    def setting(self) -> tuple[str, float, float]:
        """The name, value and usual upper limit of the prior setting that a robustness check varies."""

    @abstractmethod
    def with_setting(self, value: float) -> Self:
        """Give the same test with another value of that setting."""

    @property
    def is_symmetric(self) -> bool:
        """Whether the prior has half of its mass on each side of 0."""
        return True

    def shortcut(self) -> float | None:
        """Give log BF10 by a closed form or a fixed rule, where there is one."""
        return None

    def likelihood_error(self, x: Floats) -> Floats:
        """Give the Monte Carlo error of `log_ratio`, if it is estimated."""
        return np.zeros_like(x)

    def to_effect(self, x: Floats) -> Floats:
        """Convert from the working scale."""
        return x

    def log_slope(self, x: Floats) -> Floats:
        """Give the log derivative of `to_effect`."""
        return np.zeros_like(x)

    @property
    def regions(self) -> tuple[Region, ...]:
        """The values that the alternative allows."""
        if self.overlaps or (self.null is None and self.alternative == "two-sided"):
            return WHOLE_LINE
        low, high = self.null or (0.0, 0.0)
        below, above = (-math.inf, low), (high, math.inf)
        return {"two-sided": (below, above), "greater": (above,), "less": (below,)}[self.alternative]

    @cached_property
    def posterior(self) -> Integral:
        """The posterior under the alternative."""
        return integrate(self.log_joint, self.anchors, self.regions)

    @cached_property
    def evidence(self) -> tuple[float, float]:
        """Log BF10 and its error."""
        if self.null is None and (log_bf10 := self.shortcut()) is not None:
            return log_bf10, FIXED_RULE_ERROR
        parts = [self.posterior, self._inside] if self.null else [self.posterior]
        error = self.posterior.error + sum(part.average(self.likelihood_error) for part in parts)
        return self.log_bf_against_point - self.log_bf_of_null_interval, error

    @cached_property
    def log_bf_against_point(self) -> float:
        """The evidence for the alternative against an effect of exactly 0."""
        return self.posterior.log_value - self._log_prior_mass(self.regions)

    @cached_property
    def log_bf_of_null_interval(self) -> float:
        """The evidence for the null interval against an effect of exactly 0."""
        if self.null is None:
            return 0.0
        return self._inside.log_value - self._log_prior_mass([self.null])

    def equivalence(self) -> dict[str, float]:
        """Weigh the null interval against each other hypothesis, and give its share of the whole prior."""
        assert self.null
        whole, outside = (replace(self, overlaps=x) for x in (True, False))
        log_prior = self._log_prior_mass([self.null])
        return {
            "log_bf_inside_vs_point": self.log_bf_of_null_interval,
            "log_bf_outside_vs_point": outside.log_bf_against_point,
            "log_bf_inside_vs_outside": -outside.evidence[0],
            "log_bf_inside_vs_all": -whole.evidence[0],
            "prior_inside": math.exp(log_prior),
            "posterior_inside": min(1, math.exp(log_prior - whole.evidence[0])),
        }

    def log_joint(self, x: Floats) -> Floats:
        """Give the posterior's log density, up to a constant."""
        return self.log_ratio(x) + self.log_prior(x)

    def quantiles(self, probabilities: Floats) -> Floats:
        """Give posterior quantiles of the effect."""
        return self.to_effect(self.posterior.quantiles(probabilities))

    def unrestricted_estimate(self) -> list[float]:
        """Give the posterior median and 95% interval without any restriction, which would bias them."""
        whole = self if self.regions == WHOLE_LINE else replace(self, alternative="two-sided", null=None)
        return whole.quantiles(np.array([0.5, 0.025, 0.975])).tolist()

    def curves(self) -> Curves:
        """Tabulate the prior and posterior densities where either has mass to show."""
        low, high = self.null or (0.0, 0.0)
        lowest, highest = self.posterior.quantiles(np.array([5e-4, 1 - 5e-4]))
        bulk = np.linspace(lowest, highest, 200)
        centre, width = self.prior_anchor
        first, last = min(bulk[0], centre - 2.8 * width, low), max(bulk[-1], centre + 2.8 * width, high)
        # The points just outside the null's ends draw a truncated density's upright edge.
        nudge = 1e-9 * (bulk[-1] - bulk[0])
        ends = [low - nudge, low, high, high + nudge]
        x = np.unique(np.concatenate([bulk, np.linspace(first, last, 300), ends]))
        is_allowed = np.any([(start <= x) & (x <= end) for start, end in self.regions], axis=0)
        to_density = np.where(is_allowed, -self.log_slope(x), -np.inf)
        prior = exponentiate(self.log_prior(x) + to_density - self._log_prior_mass(self.regions))
        posterior = exponentiate(self.log_joint(x) + to_density - self.posterior.log_value)
        low, high = self.to_effect(np.array([low, high]))
        is_finite = np.isfinite(prior + posterior)  # a beta's density can be unbounded
        return Curves(self.to_effect(x)[is_finite], prior[is_finite], posterior[is_finite], (low, high))

    def robustness(self, *, nearby: bool = False) -> Robustness:
        """Repeat the test over a range of priors, or if `nearby` with half and twice its setting."""
        label, used, limit = self.setting
        settings = (
            self._nearby(used) if nearby else np.union1d(self._settings(used, limit), self._nearby(used))
        )
        log_bf10 = np.array([self.with_setting(value).evidence[0] for value in settings])
        return Robustness(label, settings, log_bf10, used)

    def fields(self, symbol: str, null_value: str = "0") -> dict[str, Any]:
        """Give the fields of a `BayesFactor` that every such test fills in the same way."""
        if self.null is None:
            h1, h0 = f"{symbol} {ALTERNATIVES[self.alternative][0]} {null_value}", f"{symbol} = {null_value}"
        else:
            low, high = (f"{end:.4g}" for end in self.null)
            sides = {"less": f"{symbol} < {low}", "greater": f"{symbol} > {high}"}
            h1, h0 = sides.get(self.alternative, " or ".join(sides.values())), f"{low} ≤ {symbol} ≤ {high}"
            h1 = f"any {symbol}" if self.overlaps else h1
        return {
            "log_bf10": self.evidence[0],
            "log_bf10_se": self.evidence[1],
            "symbol": symbol,
            "alternative": self.alternative,
            "h1": h1,
            "h0": h0,
            "find_quantiles": self.quantiles,
            "find_estimate": self.unrestricted_estimate,
            "find_curves": self.curves,
            "find_robustness": self.robustness,
            "find_nearby": partial(self.robustness, nearby=True),
        }

    def _settings(self, used: float, limit: float) -> Floats:
        return spread_settings(used, limit)

    def _nearby(self, used: float) -> Floats:
        return used * NEARBY

    @cached_property
    def _inside(self) -> Integral:
        assert self.null
        return integrate(self.log_joint, self.anchors, [self.null])

    def _log_prior_mass(self, regions: Sequence[Region]) -> float:
        if regions == WHOLE_LINE:
            return 0.0
        if self.null is None and self.is_symmetric:
            return -math.log(2)
        width = self.prior_anchor[1]
        ends = [(end, width) for region in regions for end in region if math.isfinite(end)]
        return integrate(self.log_prior, [self.prior_anchor, *ends], regions).log_value


def spread_settings(used: float, limit: float) -> Floats:
    """Choose prior scales for a robustness check, dense near 0, where the Bayes factor changes fastest."""
    return np.union1d(max(limit, 1.2 * used) * np.linspace(0.05, 1, _ROBUSTNESS_POINTS) ** 2, [used])


def follow_evidence(
    model_of_first: Callable[[int], EffectModel], total: int, label: str, most: int = _SEQUENTIAL_POINTS
) -> Sequential:
    """Repeat a test on ever more of the observations, skipping stages with too few to test."""
    found = {}
    for n in np.unique(np.linspace(1, total, min(total, most)).round().astype(int)):
        with suppress(DataError):
            found[n] = model_of_first(int(n)).evidence[0]
    return Sequential(np.array(list(found)), np.array(list(found.values())), label)
