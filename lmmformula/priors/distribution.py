"""A prior on one number: truncated to its bounds, normalised, and ready for the compiled density."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..errors import PriorError
from ..families.base.links import NUMERIC
from .standard import STANDARD
from .syntax import NamedDistribution

# Stan's arguments to a standard distribution, its shapes, its location and its scale.
_IN_STANDARD: dict[str, Callable[..., tuple[str, tuple[float, ...], float, float]]] = {
    "normal": lambda mu, sigma: ("norm", (), mu, sigma),
    "student_t": lambda nu, mu, sigma: ("t", (nu,), mu, sigma),
    "cauchy": lambda mu, sigma: ("t", (1.0,), mu, sigma),
    "logistic": lambda mu, sigma: ("logistic", (), mu, sigma),
    "double_exponential": lambda mu, sigma: ("laplace", (), mu, sigma),
    "lognormal": lambda mu, sigma: ("lognorm", (sigma,), 0.0, math.exp(mu)),
    "exponential": lambda rate: ("gamma", (1.0,), 0.0, 1 / rate),
    "gamma": lambda shape, rate: ("gamma", (shape,), 0.0, 1 / rate),
    "chi_square": lambda nu: ("gamma", (nu / 2,), 0.0, 2.0),
    "inv_gamma": lambda shape, scale: ("invgamma", (shape,), 0.0, scale),
    "weibull": lambda shape, scale: ("weibull_min", (shape,), 0.0, scale),
    "beta": lambda a, b: ("beta", (a, b), 0.0, 1.0),
    "uniform": lambda lower, upper: ("beta", (1.0, 1.0), lower, upper - lower),
    # One partial correlation of an LKJ matrix; alone, it is the LKJ distribution in two dimensions.
    "lkj": lambda eta: ("beta", (eta, eta), -1.0, 2.0),
}


@dataclass(frozen=True)
class Distribution:
    """Make one with `truncated`."""

    spelling: NamedDistribution
    lower: float
    upper: float

    @property
    def fixed(self) -> float | None:
        """The value of a `constant()`."""
        return self.spelling.arguments[0] if self.spelling.name == "constant" else None

    def logpdf(self, x: ArrayLike) -> NDArray[np.float64]:
        kind, a, b, location, scale = self._standard
        x = np.asarray(x, float)
        with np.errstate(all="ignore"):
            found = STANDARD[kind].log_kernel(NUMERIC, (x - location) / scale, a, b) + self._log_constant
        # A density that vanishes at the end of its support gives infinity minus infinity there.
        return np.where((x >= self.lower) & (x <= self.upper) & ~np.isnan(found), found, -np.inf)

    def cdf(self, x: ArrayLike) -> NDArray[np.float64]:
        below = self._share(self._tail[0], np.clip(x, self.lower, self.upper))
        return np.abs(below - self._ends[0]) / self._mass

    def mass_between(self, low: float, high: float) -> float:
        part = Distribution(self.spelling, max(low, self.lower), min(high, self.upper))
        return part._mass / self._mass if part.lower < part.upper else 0.0

    @property
    def described(self) -> str:
        """The spelling, with any truncation."""
        whole = truncated(self.spelling)
        return f"{self}" if self == whole else f"{self} truncated to [{self.lower:g}, {self.upper:g}]"

    def quantile(self, share: ArrayLike) -> NDArray[np.float64]:
        low, high = self._ends
        kind, a, b, location, scale = self._standard
        with np.errstate(all="ignore"):
            z = getattr(STANDARD[kind], self._tail[1])(low + np.asarray(share) * (high - low), a, b)
        return np.clip(location + scale * z, self.lower, self.upper)

    def draw(self, rng: np.random.Generator, size: int) -> NDArray[np.float64]:
        return self.quantile(rng.random(size)) if self.fixed is None else np.full(size, self.fixed)

    @cached_property
    def quartiles(self) -> tuple[float, float, float]:
        low, middle, high = self.quantile([0.25, 0.5, 0.75]).tolist()
        return low, middle, high

    @cached_property
    def kernel_data(self) -> dict[str, float]:
        """A row of data for `prior_kernel`."""
        kind, a, b, location, scale = self._standard
        row = {"kind": list(STANDARD).index(kind), "a": a, "b": b, "location": location, "scale": scale}
        return row | {"constant": self._log_constant, "lower": self.lower, "upper": self.upper}

    @cached_property
    def _standard(self) -> tuple[str, float, float, float, float]:
        kind, shapes, location, scale = _IN_STANDARD[self.spelling.name](*self.spelling.arguments)
        a, b = (*shapes, 1.0, 1.0)[:2]
        return kind, a, b, location, scale

    @cached_property
    def _log_constant(self) -> float:
        kind, a, b, _, scale = self._standard
        return float(STANDARD[kind].log_constant(a, b)) - math.log(scale) - math.log(self._mass)

    def _share(self, tail: str, x: ArrayLike) -> Any:
        kind, a, b, location, scale = self._standard
        z = np.clip((np.asarray(x, float) - location) / scale, *STANDARD[kind].support)
        with np.errstate(all="ignore"):
            return getattr(STANDARD[kind], tail)(z, a, b)

    @cached_property
    def _tail(self) -> tuple[str, str]:
        # Far to the right the distribution function rounds to one.
        return ("sf", "isf") if self._share("cdf", self.lower) > 0.5 else ("cdf", "ppf")

    @cached_property
    def _ends(self) -> tuple[float, float]:
        low, high = self._share(self._tail[0], [self.lower, self.upper]).tolist()
        return low, high

    @property
    def _mass(self) -> float:
        return abs(self._ends[1] - self._ends[0])

    def __str__(self) -> str:
        return str(self.spelling)


@cache
@dataclass(frozen=True)
class _Part(Distribution):
    whole: NamedDistribution

    def __str__(self) -> str:
        return str(self.whole)


def part_of(distribution: Distribution, whole: NamedDistribution) -> Distribution:
    """One of the numbers behind a joint prior, such as a simplex's. It prints as that prior."""
    return _Part(distribution.spelling, distribution.lower, distribution.upper, whole)


def truncated(spelling: NamedDistribution, lower: float = -math.inf, upper: float = math.inf) -> Distribution:
    """The distribution within the bounds, which narrow to its own support."""
    distribution = Distribution(spelling, lower, upper)
    if distribution.fixed is not None:
        if not lower <= distribution.fixed <= upper:
            raise PriorError(f"{spelling} lies outside the parameter's range, {lower:g} to {upper:g}.")
        return distribution
    kind, _, _, location, scale = distribution._standard
    low, high = (location + scale * end for end in STANDARD[kind].support)
    distribution = Distribution(spelling, max(lower, low), min(upper, high))
    if distribution.lower >= distribution.upper or not distribution._mass > 1e-100:
        raise PriorError(f"{spelling} has no mass in the parameter's range, {lower:g} to {upper:g}.")
    return distribution
