"""A user's own family, from a log density or a PyMC distribution."""

import inspect
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, NoReturn

import numpy as np
import pytensor.tensor as pt

from lmmformula.designs import Design
from lmmformula.errors import Error, did_you_mean
from lmmformula.numerics.log_cdfs import Tails
from lmmformula.numerics.scalar_graphs import as_scalar_graph
from lmmformula.numerics.special import Tensor

from ..base import checks
from ..base.family import Array, Family, Outcome, Parameter
from ..base.links import PROBABILITY_LINKS
from ..base.values import Values
from .default_scales import fit_pooled, pooled_scales

_DOMAINS = {"identity": (-math.inf, math.inf), "log": (0.0, math.inf), "softplus": (0.0, math.inf)}
_DOMAINS |= {"logm1": (1.0, math.inf)} | dict.fromkeys(PROBABILITY_LINKS, (0.0, 1.0))
_RESERVED = ("y", "y2", "lb", "ub", "trials", "b", "sd", "cor", "Intercept")


@dataclass(frozen=True)
class _Functions:
    """Each takes the parameters by name, after a response, a generator or nothing."""

    logp: Callable[..., Tensor] | None
    logcdf: Callable[..., Tensor] | None
    simulate: Callable[..., Any] | None
    mean: Callable[..., Any] | None
    logccdf: Callable[..., Tensor] | None = None
    discrete: bool = False


def custom_family(
    name: str,
    links: Mapping[str, str],
    *,
    dist: Any = None,
    logp: Callable[..., Tensor] | None = None,
    logcdf: Callable[..., Tensor] | None = None,
    simulate: Callable[..., Any] | None = None,
    mean: Callable[..., Any] | None = None,
    discrete: bool = False,
) -> Family:
    """Make a family to pass as `family=`. It is compiled and cached like the built-in ones.

    Give `dist` or `logp`. Every function gets the parameters by name, on their natural scales. If `dist` or
    `logp` has an argument `trials`, the response needs `trials()` and every function gets that too.

    Parameters
    ----------
    name
        Printed in the summary.
    links
        Maps each parameter to its link, which also sets its range: "identity" (any number), "log" or
        "softplus" (positive), "logm1" (above 1), "logit", "probit" or "cloglog" (0 to 1). The first formula
        predicts the one called "mu".
    dist
        A PyMC distribution whose arguments have those names, or a function that returns one made with
        `.dist()`. It supplies whichever of the arguments below are not given and PyMC knows.
    logp, logcdf
        `logp(y, mu, ...)` is one row's normalised log density, written with `pytensor.tensor`. `logcdf`,
        written likewise, allows `cens()` and `trunc()`.
    simulate, mean
        `simulate(rng, mu, ...)` draws responses and `mean(mu, ...)` gives their expectation, both on NumPy
        arrays of one shape. Predictions need them.
    discrete
        Whether `logp` is the probability of a count.

    Examples
    --------
    >>> import pymc as pm
    >>> gumbel = custom_family("gumbel", {"mu": "identity", "beta": "log"}, dist=pm.Gumbel)
    """
    parameters = _parameters(links)
    if dist is None and logp is None:
        raise Error("custom_family() needs a PyMC distribution as dist=, or a log density as logp=.")
    source = getattr(dist, "dist", dist) if logp is None else logp
    has_trials = "trials" in inspect.signature(source).parameters
    names = [*links, *(["trials"] if has_trials else [])]
    given = _Functions(logp, logcdf, simulate, mean, discrete=discrete or has_trials)
    try:
        functions = given if dist is None else _completed(given, getattr(dist, "dist", dist), names)
        _trace(functions.logp, pt.dscalar(), {key: pt.dscalar() for key in names})
    except TypeError as error:
        raise Error(
            f"the {name} family's density cannot be built from {', '.join(names)} ({error}). It must take "
            "these by name, and use pytensor.tensor's functions, with pt.switch in place of if."
        ) from error

    def density(function: Callable[..., Tensor] | None, v: Values, x: Tensor) -> Tensor:
        return _trace(function, x, {key: v[key] for key in names})

    def tails(v: Values, x: Tensor) -> Tails:
        x = pt.floor(x) if functions.discrete else x
        below = density(functions.logcdf, v, x)
        return below, density(functions.logccdf, v, x) if functions.logccdf else pt.log1mexp(below)

    def arrays(v: Values) -> dict[str, Array]:
        found = dict(zip(names, np.broadcast_arrays(*(v[key] for key in names)), strict=True))
        return found | ({"trials": found["trials"].astype(int)} if has_trials else {})

    def lacking(argument: str) -> Callable[..., NoReturn]:
        def refuse(*_: Any, **__: Any) -> NoReturn:
            raise Error(f"this needs the {name} family's {argument}: give {argument}= to custom_family().")

        return refuse

    def read(design: Design) -> Outcome:
        check = checks.counts if functions.discrete else checks.varying
        outcome = (checks.trials_reader(name) if has_trials else checks.reader(check, name))(design)
        return replace(
            outcome, settings={"pooled fit": fit_pooled(family, outcome, design.outcome.columns[0])}
        )

    family: Family = Family(
        name=name,
        parameters=parameters,
        terms=("trials",) if has_trials else (),
        read=read,
        scales=lambda outcome, chosen: pooled_scales(parameters, outcome.settings["pooled fit"], chosen),
        logp=lambda v: density(functions.logp, v, v.y),
        tails=tails if functions.logcdf else None,
        simulate=lambda rng, v: {"y": (functions.simulate or lacking("simulate"))(rng, **arrays(v))},
        mean=lambda v: (functions.mean or lacking("mean"))(**arrays(v)),
        discrete=functions.discrete,
    )
    return family


def _parameters(links: Mapping[str, str]) -> tuple[Parameter, ...]:
    if not isinstance(links, Mapping) or "mu" not in links:
        raise Error(
            "links must map each parameter to its link, and call the one that the first formula predicts "
            '"mu", as in {"mu": "identity", "sigma": "log"}.'
        )
    for name, link in links.items():
        if not (name.isidentifier() and name.isalnum()) or name in _RESERVED:
            raise Error(
                f"a parameter cannot be called '{name}'. Use letters and digits, "
                f"and avoid {', '.join(_RESERVED)}."
            )
        if link not in _DOMAINS:
            hint = did_you_mean(str(link), _DOMAINS)
            raise Error(f"'{name}' cannot have the link {link!r}.{hint} There are {', '.join(_DOMAINS)}.")
    return tuple(
        Parameter(name, (links[name],), _DOMAINS[links[name]])
        for name in sorted(links, key=lambda name: name != "mu")
    )


def _trace(function: Callable[..., Tensor] | None, x: Tensor, arguments: Mapping[str, Tensor]) -> Tensor:
    assert function
    return as_scalar_graph(function(x, **arguments))


def _completed(given: _Functions, make: Callable[..., Any], names: list[str]) -> _Functions:
    """Take from a PyMC distribution whatever the user has not given."""
    import pymc as pm
    from pymc.distributions.moments.means import mean as mean_of

    example = make(**{name: pt.dscalar() for name in names})
    if getattr(example, "ndim", None) != 0:
        raise Error(
            "dist must describe one number, and be made with .dist(), as in pm.Normal.dist(mu, sigma)."
        )

    def is_known(quantity: Callable[..., Any], *point: Tensor) -> bool:
        try:
            quantity(example, *point)
        except NotImplementedError:
            return False
        return True

    def symbolic(quantity: Callable[..., Tensor]) -> Callable[..., Tensor] | None:
        return (lambda x, **values: quantity(make(**values), x)) if is_known(quantity, pt.dscalar()) else None

    # PyTensor's Python mode calls NumPy on whole arrays, and compiles nothing.
    def simulate(rng: np.random.Generator, **values: Array) -> Array:
        return np.asarray(pm.draw(make(**values), random_seed=rng, mode="FAST_COMPILE"))

    def mean(**values: Array) -> Array:
        return np.asarray(mean_of(make(**values)).eval(mode="FAST_COMPILE"))

    return _Functions(
        given.logp or symbolic(pm.logp),
        given.logcdf or symbolic(pm.logcdf),
        given.simulate or simulate,
        given.mean or (mean if is_known(mean_of) else None),
        None if given.logcdf else symbolic(pm.logccdf),
        given.discrete or "int" in example.dtype,
    )
