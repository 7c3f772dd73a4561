"""Scales for a family whose parameters mean nothing to us: fit it to the pooled rows, and see."""

import itertools
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from lmmformula.backends.compiled.kernel import Kernel, compile_kernel
from lmmformula.designs.records import Column

from ..base import checks
from ..base.family import Array, Family, Outcome, Parameter
from ..base.links import LINKS, NUMERIC, SYMBOLIC
from ..base.scales import Scale, positive, probability
from ..base.values import Values, Wiring

_MOST_ROWS = 500  # evenly spaced in rank, with both extremes
_MOST_STARTS = 2000


def fit_pooled(family: Family, outcome: Outcome, column: Column) -> list[tuple[float, float]]:
    """Each parameter's best value and spread, on its link. Rows outside the support are refused."""
    own = {parameter.name: parameter.links[0] for parameter in family.parameters}
    wiring = Wiring(own, frozenset(own))
    kernel = compile_kernel(lambda s: family.logp(Values(wiring, SYMBOLIC, s.input, s.data)))
    y = outcome.columns["y"]
    ranked = np.argsort(y)[: np.isfinite(y).sum()]
    rows = ranked[np.linspace(0, len(ranked) - 1, min(len(ranked), _MOST_ROWS)).astype(int)]
    sample = {name: values[rows] for name, values in outcome.columns.items()}

    def at(etas: Array, columns: Mapping[str, Array] = sample) -> dict[str, Array]:
        return {**columns, **dict(zip(own, etas[..., None], strict=True))}

    start = _best_start(family, sample["y"], lambda etas: kernel(at(etas)))
    is_outside = np.isfinite(y) & ~np.isfinite(kernel(at(start, outcome.columns)))
    needs = f"the {family.name} family needs a finite log density"
    remedy = "Drop those rows with exclude=, or check the density and the links."
    checks.refuse_rows(column, is_outside, needs, "has none", remedy)

    is_free = np.array([link == "identity" for link in own.values()])
    steps = np.where(is_free, _spreads(kernel, at(start), own), 1.0)
    best = _maximise(lambda etas: float(kernel(at(etas)).sum()), start, steps, is_free)
    return list(zip(best.tolist(), _spreads(kernel, at(best), own).tolist(), strict=True))


def pooled_scales(
    parameters: Sequence[Parameter], pooled: Sequence[tuple[float, float]], links: Mapping[str, str]
) -> dict[str, Scale]:
    return {p.name: _scale(p, links[p.name], *found) for p, found in zip(parameters, pooled, strict=True)}


def _best_start(family: Family, y: Array, logp: Callable[[Array], Array]) -> Array:
    """Try each parameter as a location, a scale, a rate, a bound and a pure number."""
    mean, sd, low, high = y.mean(), y.std() or 1.0, y.min(), y.max()
    values = [mean, sd, 1.0, 0.5, 3.0, 0.0, low - sd, low / 2, high + sd, 1 / sd, np.log(abs(mean) or 1.0)]
    with np.errstate(all="ignore"):
        tried = [LINKS[parameter.links[0]].forward(np.array(values)) for parameter in family.parameters]
    tried = [etas[np.isfinite(etas)] for etas in tried]
    if math.prod(map(len, tried)) <= _MOST_STARTS:
        starts = np.array(list(itertools.product(*tried))).T
    else:
        rng = np.random.default_rng(0)
        starts = np.array([rng.choice(etas, _MOST_STARTS) for etas in tried])
    logps = logp(starts)
    is_finite = np.isfinite(logps)
    return starts[:, np.lexsort([np.where(is_finite, logps, 0).sum(axis=1), is_finite.sum(axis=1)])[-1]]


def _spreads(kernel: Kernel, values: Mapping[str, Array], links: Mapping[str, str]) -> Array:
    """How well one row measures each parameter: one over the root of its Fisher information."""
    slopes = kernel.gradient(values)
    information = np.array([np.mean(np.square(slopes.get(name, 0.0))) for name in links])
    return np.where(np.isfinite(information) & (information > 0), information, 1.0) ** -0.5


def _maximise(log_likelihood: Callable[[Array], float], start: Array, steps: Array, is_free: Array) -> Array:
    from scipy.optimize import minimize

    def loss(moves: Array) -> float:
        # The slight penalty stops a shape whose best value is infinite.
        value = np.sum(moves[~is_free] ** 2) / 8 - log_likelihood(start + moves * steps)
        return value if np.isfinite(value) else math.inf

    # A simplex copes with the edges of a support that depends on the parameters.
    simplex = np.vstack([np.zeros(len(start)), 0.5 * np.eye(len(start))])
    options = {"initial_simplex": simplex, "xatol": 1e-4, "fatol": 1e-5, "adaptive": len(start) > 2}
    return start + steps * minimize(loss, simplex[0], method="Nelder-Mead", options=options).x


def _scale(parameter: Parameter, link: str, eta: float, spread: float) -> Scale:
    own = LINKS[parameter.links[0]]
    value = float(own.inverse(NUMERIC, eta))
    if parameter.domain == (0, 1):
        scale = probability(value, link)
    elif parameter.domain[0] >= 0:
        scale = positive(value, link)
    else:
        scale = Scale(eta, spread, spread)
    # An effect is measured against one row's noise, as Cohen's d is.
    return replace(scale, effect=min(spread, scale.unit)) if link == parameter.links[0] else scale
