"""A prior on one number: truncated to its bounds, normalised, and ready for the compiled density."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property, reduce
from typing import Any

import numpy as np
import pytensor.tensor as pt
from numpy.typing import ArrayLike, NDArray
from scipy import stats

from ..errors import PriorError
from ..kernels.kernel import Kernel, Symbols, compile_kernel
from ..kernels.special import Tensor
from .spelling import Spelling

# Stan's arguments to SciPy's distribution, its shapes, its location and its scale.
_IN_SCIPY: dict[str, Callable[..., tuple[str, tuple[float, ...], float, float]]] = {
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
# Log densities of the standardised value z with shapes a and b, less their constants.
_FORMS: dict[str, Callable[[Tensor, Tensor, Tensor], Tensor]] = {
    "norm": lambda z, a, b: -0.5 * z * z,
    "t": lambda z, a, b: -0.5 * (a + 1) * pt.log(1 + z * z / a),
    "logistic": lambda z, a, b: -z - 2 * pt.softplus(-z),
    "laplace": lambda z, a, b: -pt.abs(z),
    "lognorm": lambda z, a, b: -pt.log(z) - 0.5 * pt.sqr(pt.log(z) / a),
    "gamma": lambda z, a, b: (a - 1) * pt.log(z) - z,
    "invgamma": lambda z, a, b: -(a + 1) * pt.log(z) - 1 / z,
    "weibull_min": lambda z, a, b: (a - 1) * pt.log(z) - pt.exp(a * pt.log(z)),
    "beta": lambda z, a, b: (a - 1) * pt.log(z) + (b - 1) * pt.log(1 - z),
}


def _any_prior(s: Symbols) -> Tensor:
    x, kind = s.input("x"), s.data("kind")
    z = (x - s.data("location")) / s.data("scale")
    forms = [form(z, s.data("a"), s.data("b")) for form in _FORMS.values()]
    logp = reduce(lambda rest, k: pt.switch(pt.eq(kind, k), forms[k], rest), range(1, len(forms)), forms[0])
    return pt.switch((x >= s.data("lower")) & (x <= s.data("upper")), logp + s.data("constant"), -np.inf)


@cache
def prior_kernel() -> Kernel:
    """One kernel for every distribution, so that a change of prior compiles nothing."""
    return compile_kernel(_any_prior)


@dataclass(frozen=True)
class Distribution:
    """Make one with `truncated`."""

    spelling: Spelling
    lower: float
    upper: float

    @property
    def fixed(self) -> float | None:
        """The value of a `constant()`."""
        return self.spelling.arguments[0] if self.spelling.name == "constant" else None

    def logpdf(self, x: ArrayLike) -> NDArray[np.float64]:
        inside = np.greater_equal(x, self.lower) & np.less_equal(x, self.upper)
        return np.where(inside, self._scipy("logpdf", x) - math.log(self._mass), -np.inf)

    def cdf(self, x: ArrayLike) -> NDArray[np.float64]:
        below = self._scipy(self._tail[0], np.clip(x, self.lower, self.upper))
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
        return self._scipy(self._tail[1], low + np.asarray(share) * (high - low))

    def draw(self, rng: np.random.Generator, size: int) -> NDArray[np.float64]:
        return self.quantile(rng.random(size)) if self.fixed is None else np.full(size, self.fixed)

    @cached_property
    def quartiles(self) -> tuple[float, float, float]:
        low, middle, high = self.quantile([0.25, 0.5, 0.75]).tolist()
        return low, middle, high

    @cached_property
    def kernel_data(self) -> dict[str, float]:
        """A row of data for `prior_kernel`, with the constant that makes it agree with SciPy."""
        kind, shapes, location, scale = _IN_SCIPY[self.spelling.name](*self.spelling.arguments)
        a, b = (*shapes, 1.0, 1.0)[:2]
        row = {"kind": list(_FORMS).index(kind), "a": a, "b": b, "location": location, "scale": scale}
        inside = location + scale * (0.5 if kind == "beta" else max(a, 1.0) if kind == "gamma" else 1.0)
        unnormalised = prior_kernel()(row | {"x": inside, "constant": 0, "lower": -np.inf, "upper": np.inf})
        constant = float(self._scipy("logpdf", inside) - unnormalised) - math.log(self._mass)
        return row | {"constant": constant, "lower": self.lower, "upper": self.upper}

    def _scipy(self, method: str, *x: ArrayLike) -> Any:
        kind, shapes, location, scale = _IN_SCIPY[self.spelling.name](*self.spelling.arguments)
        return getattr(getattr(stats, kind), method)(*x, *shapes, loc=location, scale=scale)

    @cached_property
    def _tail(self) -> tuple[str, str]:
        # Far to the right the distribution function rounds to one.
        return ("sf", "isf") if self._scipy("cdf", self.lower) > 0.5 else ("cdf", "ppf")

    @cached_property
    def _ends(self) -> tuple[float, float]:
        low, high = self._scipy(self._tail[0], [self.lower, self.upper]).tolist()
        return low, high

    @property
    def _mass(self) -> float:
        return abs(self._ends[1] - self._ends[0])

    def __str__(self) -> str:
        return str(self.spelling)


@cache
def truncated(spelling: Spelling, lower: float = -math.inf, upper: float = math.inf) -> Distribution:
    """The distribution within the bounds, which narrow to its own support."""
    distribution = Distribution(spelling, lower, upper)
    if distribution.fixed is not None:
        if not lower <= distribution.fixed <= upper:
            raise PriorError(f"{spelling} lies outside the parameter's range, {lower:g} to {upper:g}.")
        return distribution
    low, high = distribution._scipy("support")
    distribution = Distribution(spelling, max(lower, float(low)), min(upper, float(high)))
    if distribution.lower >= distribution.upper or not distribution._mass > 1e-100:
        raise PriorError(f"{spelling} has no mass in the parameter's range, {lower:g} to {upper:g}.")
    return distribution
