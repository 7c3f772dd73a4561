"""Read priors as Stan and brms write them."""

import math
from dataclasses import dataclass

import numpy as np

from ..errors import FormulaError, PriorError, did_you_mean
from ..formula import Call, evaluate, parse_expression
from .pasted import read_priors

# Each distribution's arguments; those that must be positive are marked with +.
_ARGUMENTS = {
    "normal": "mu sigma+",
    "std_normal": "",
    "student_t": "nu+ mu sigma+",
    "cauchy": "mu sigma+",
    "logistic": "mu sigma+",
    "double_exponential": "mu sigma+",
    "lognormal": "mu sigma+",
    "exponential": "rate+",
    "gamma": "shape+ rate+",
    "inv_gamma": "shape+ scale+",
    "chi_square": "nu+",
    "weibull": "shape+ scale+",
    "beta": "a+ b+",
    "uniform": "lower upper",
    "lkj": "eta+",
    "constant": "value",
}
_ALIASES = {"lkj_corr": "lkj", "lkj_corr_cholesky": "lkj"}
JOINT_DISTRIBUTIONS = ("lkj", "dirichlet")  # of several numbers at once
_CLASS_ALIASES = {"L": "cor", "Lrescor": "rescor", "Lcortime": "cortime"}
_SHRINKAGE = ("horseshoe", "R2D2", "lasso")


@dataclass(frozen=True)
class NamedDistribution:
    """A distribution's name and its arguments."""

    name: str
    arguments: tuple[float, ...]

    def __str__(self) -> str:
        return f"{self.name}({', '.join(f'{x:.12g}' for x in self.arguments)})"


def parse_distribution(text: str) -> NamedDistribution:
    """Read `normal(0, 1)`. The arguments may be arithmetic, as in `cauchy(0, sqrt(2) / 2)`."""
    if not isinstance(text, str) or not text.strip():
        raise PriorError(
            f'a prior is text such as "normal(0, 1)", not {text!r}. Flat priors are not offered.'
        )
    try:
        call = parse_expression(text)
        if not isinstance(call, Call):
            raise call.error('write a distribution with its arguments, such as "normal(0, 1)".')
        name = _ALIASES.get(call.function, call.function)
        if name == "dirichlet":
            return _dirichlet(call)
        if name in _SHRINKAGE:
            raise call.error("lmmformula has no shrinkage priors, but Model.pymc can be extended with one.")
        if name not in _ARGUMENTS:
            hint = did_you_mean(name, _ARGUMENTS) or f" There are {', '.join(_ARGUMENTS)}."
            raise call.error(f"there is no distribution '{name}'.{hint}")
        marked = _ARGUMENTS[name].split()
        names = [mark.rstrip("+") for mark in marked]
        if len(call.arguments) != len(names):
            raise call.error(f"write {name}({', '.join(names)}).")
        nodes = [call.bind(names, len(names))[argument] for argument in names]
        with np.errstate(all="ignore"):
            arguments = tuple(float(evaluate(node, {})) for node in nodes)
        for mark, node, value in zip(marked, nodes, arguments, strict=True):
            if not math.isfinite(value) or (mark.endswith("+") and value <= 0):
                raise node.error(f"{mark.rstrip('+')} must be a finite{' positive' * ('+' in mark)} number.")
        if name == "uniform" and arguments[0] >= arguments[1]:
            raise call.error("the lower bound must be below the upper one.")
    except FormulaError as error:
        raise PriorError(str(error)) from None
    return (
        NamedDistribution("normal", (0.0, 1.0))
        if name == "std_normal"
        else NamedDistribution(name, arguments)
    )


def _dirichlet(call: Call) -> NamedDistribution:
    """One concentration for all, or one each, perhaps inside c()."""
    lists = [x.arguments if isinstance(x, Call) and x.function == "c" else (x,) for x in call.arguments]
    values = tuple(float(evaluate(node, {})) for nodes in lists for node in nodes)
    if not values or not all(0 < value < math.inf for value in values):
        raise call.error("dirichlet takes positive numbers, as in dirichlet(1) or dirichlet(c(2, 1, 1)).")
    return NamedDistribution("dirichlet", values)


@dataclass(frozen=True)
class Prior:
    """A distribution and the parameters that it is for. Make one with `prior`."""

    distribution: NamedDistribution
    class_: str
    coef: str | None = None
    group: str | None = None
    dpar: str | None = None
    lb: float | None = None
    ub: float | None = None
    resp: str | None = None

    def arguments(self) -> dict[str, str | float]:
        """The keywords with which `prior` makes this again."""
        given = {name: value for name, value in vars(self).items() if value is not None}
        return given | {"distribution": str(self.distribution)}

    def __repr__(self) -> str:
        keywords = [f"{name}={value!r}" for name, value in self.arguments().items() if name != "distribution"]
        return f"prior({str(self.distribution)!r}, {', '.join(keywords)})"

    def __add__(self, other: "Prior | list[Prior]") -> "list[Prior]":
        return [self, *as_priors(other)]

    def __radd__(self, other: "list[Prior]") -> "list[Prior]":
        return [*as_priors(other), self]


def prior(
    distribution: str,
    class_: str = "b",
    *,
    coef: str | int | None = None,
    group: str | None = None,
    dpar: str | None = None,
    nlpar: str | None = None,
    resp: str | None = None,
    lb: float | None = None,
    ub: float | None = None,
) -> Prior:
    """Set a prior, as brms's `set_prior` does.

    Parameters
    ----------
    distribution
        In Stan's spelling and the data's own units, such as "normal(0, 1)". "constant(0)" fixes a value.
        On a bounded parameter it is truncated and renormalised.
    class_
        "b" (coefficients, without the intercept), "Intercept" (at the mean of the predictors), "sd", "cor",
        or the name of a family's parameter that has no formula, such as "sigma".
    coef, group
        Narrow the prior to one coefficient or grouping factor. The narrowest prior that matches wins.
    dpar, nlpar
        The family's parameter, or the non-linear one, whose formula is meant.
    resp
        The response that is meant, in a model of several. Without it a prior is for each that it fits.
    lb, ub
        Bounds at which to truncate the distribution.
    """
    if dpar and nlpar:
        raise PriorError("give dpar or nlpar, not both: either one names the formula that is meant.")
    for bound in (lb, ub):
        if bound is not None and (not isinstance(bound, int | float | np.number) or math.isnan(bound)):
            raise PriorError(f"lb and ub are numbers, not {bound!r}.")
    parameter = dpar or nlpar
    lower, upper = (None if bound is None or math.isinf(bound) else float(bound) for bound in (lb, ub))
    return Prior(
        parse_distribution(distribution),
        _CLASS_ALIASES.get(class_, class_),
        None if coef in (None, "") else str(coef),
        str(group) if group else None,
        None if parameter in ("", "mu") else parameter,
        lower,
        upper,
        resp or None,
    )


def as_priors(given: object) -> tuple[Prior, ...]:
    """Accept one prior, several, or none; and text as R writes them."""
    found: list[Prior] = []
    for item in given if isinstance(given, list | tuple) else () if given is None else (given,):
        if not isinstance(item, Prior | str):
            raise PriorError(f'make each prior with lmm.prior("normal(0, 1)", class_="b"); found {item!r}.')
        found += [item] if isinstance(item, Prior) else [prior(**keywords) for keywords in read_priors(item)]
    return tuple(found)
