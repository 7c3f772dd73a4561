"""What every family must do, as checks that take a family and an independent answer.

`Row(family)` evaluates a family at parameters given by name on their natural scales, together with any
columns of the outcome: `Row("gamma").logp(y=[1, 2], mu=3, shape=2)`.
"""

import math
from functools import cached_property

import numpy as np
import pytensor.tensor as pt
from numpy.testing import assert_allclose
from scipy import integrate, special

from lmmformula.backends.compiled.kernel import compile_kernel
from lmmformula.families.base.links import LINKS, NUMERIC, SYMBOLIC
from lmmformula.families.base.values import Values, Wiring
from lmmformula.families.registry import find_family

DRAWS = 40_000
MOST_ERRORS = 4.5  # standard errors; a right answer lies further out once in 150,000 checks


class Row:
    def __init__(self, family, *, links=None, settings=None, at_bound=None):
        self.family = find_family(family)
        links = {parameter.name: parameter.links[0] for parameter in self.family.parameters} | (links or {})
        at_bound = {"contaminant": 0.0} if at_bound is None else at_bound
        self.wiring = Wiring(links, frozenset(links), at_bound=at_bound, settings=settings or {})

    def compile(self, density):
        return compile_kernel(lambda s: density(Values(self.wiring, SYMBOLIC, s.input, s.data)))

    @cached_property
    def density(self):
        return self.compile(self.family.logp)

    @cached_property
    def tails(self):
        """One kernel for both tails at `y`: the column `is_upper` chooses."""
        return self.compile(lambda v: pt.switch(v.is_upper > 0, *self.family.tails(v, v.y)[::-1]))

    def linked(self, **values):
        """What the kernels read: each parameter on the scale of its link."""
        links = self.wiring.links
        with np.errstate(divide="ignore"):
            return {
                n: LINKS[links.get(n, "identity")].forward(np.asarray(x, float)) for n, x in values.items()
            }

    def logp(self, **values):
        return self.density(self.linked(**values))

    def values(self, rows=1, **values):
        """Arrays shaped (1, rows), as `mean` and `simulate` get them."""
        arrays = {name: np.broadcast_to(x, (1, rows)) for name, x in self.linked(**values).items()}
        return Values(self.wiring, NUMERIC, arrays.__getitem__, arrays.__getitem__)

    def simulate(self, rows=DRAWS, seed=1, **values):
        drawn = self.family.simulate(np.random.default_rng(seed), self.values(rows, **values))
        return {name: np.asarray(x)[0] for name, x in drawn.items()}

    def mean(self, **values):
        return np.asarray(self.family.mean(self.values(**values)))[0, 0]


def check_gradient(kernel, linked, rtol=1e-6):
    """Hold a kernel's derivatives to five-point differences of its values."""
    value, step = kernel(linked), 1e-4
    is_finite = np.isfinite(value)
    for name, slope in kernel.gradient(linked).items():
        near = [kernel(linked | {name: linked[name] + k * step})[is_finite] for k in (-2, -1, 1, 2)]
        expected = np.tensordot([1, -8, 8, -1], near, 1) / (12 * step)
        rounding = 1e-8 * (1 + np.abs(value[is_finite]))
        errors = np.abs(slope[is_finite] - expected)
        assert (errors <= rtol * np.abs(expected) + rounding).all(), (name, slope[is_finite], expected)


def log_tails_by_summing(logpmf, points, last=5000):
    """Log probabilities at or below, and above, each point, for counts up to `last`."""
    counts = np.arange(last + 1)
    masses = logpmf(counts)
    sides = [[np.where(side, masses, -np.inf) for side in (counts <= x, counts > x)] for x in points]
    return special.logsumexp(sides, axis=-1).T


def log_tails_by_integrating(logpdf, points, support, breaks=()):
    """The same for a density. `breaks` are its kinks and its bulk, which quadrature must not miss."""
    inside = np.clip(points, *support)
    edges = np.unique([*support, *inside, *np.round(breaks, 9)])
    with np.errstate(all="ignore"):
        pieces = integrate.tanhsinh(logpdf, edges[:-1], edges[1:], log=True, rtol=math.log(1e-13), minlevel=5)
    sides = [
        [np.where(side, pieces.integral.real, -np.inf) for side in (edges[1:] <= x, edges[1:] > x)]
        for x in inside
    ]
    return special.logsumexp(sides, axis=-1).T


def check_tails(row, points, expected, rtol=1e-8, **values):
    """Both tails and their derivatives. `expected` is (log P(Y <= x), log P(Y > x))."""
    linked = row.linked(y=points, is_upper=[[0], [1]], **values)
    assert_allclose(row.tails(linked), expected, rtol=rtol, atol=rtol)
    check_gradient(row.tails, linked)


def check_shares(hits, probabilities):
    """Hold the shares of some events, shaped (draw, event), to their probabilities."""
    count, probabilities = len(hits), np.clip(probabilities, 0, 1)
    errors = np.sqrt(probabilities * (1 - probabilities) / count) + 1 / count
    shares = np.mean(hits, axis=0)
    assert (np.abs(shares - probabilities) < MOST_ERRORS * errors).all(), (shares, probabilities)


def check_mean(draws, mean):
    errors = np.std(draws, axis=0) / math.sqrt(len(draws))
    assert (np.abs(np.mean(draws, axis=0) - mean) <= MOST_ERRORS * errors).all(), (
        np.mean(draws, axis=0),
        mean,
    )


def check_recovery(fit, truth):
    """The chains agree, and each true value lies within four posterior SDs of its estimate."""
    table = fit.summary().to_frame().loc[list(truth)]
    assert (table.rhat < 1.05).all(), table
    assert ((table.estimate - list(truth.values())).abs() < 4 * table.est_error).all(), (table, truth)
