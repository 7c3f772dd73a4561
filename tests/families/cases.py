"""Each general family beside SciPy's version of it, in brms's parameterisation."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from scipy import special, stats

from lmmformula.families.base.family import Outcome
from lmmformula.families.registry import find_family
from tests.families import contract

REAL, POSITIVE = (-math.inf, math.inf), (0.0, math.inf)


@dataclass
class Case:
    name: str
    logpdf: Callable  # of y and the values below
    values: dict  # ordinary ones, which a fit must recover
    points: tuple  # from the bulk to far in the tails
    support: tuple | None = None  # of a continuous family
    others: tuple = ()  # changes to `values` that reach other branches of the code
    settings: dict = field(default_factory=dict)
    atoms: tuple = ()  # points with a probability, in an otherwise continuous family

    @cached_property
    def row(self):
        family = find_family(self.name)
        family = family.specialise(Outcome({}, self.settings)) if family.specialise else family
        return contract.Row(family, settings=self.settings)

    @property
    def variants(self):
        return [self.values | change for change in ({}, *self.others)]

    def log_tails(self, points, values):
        def logpdf(y):
            return self.logpdf(y, **values)

        if self.support is None:
            return contract.log_tails_by_summing(logpdf, points)
        breaks = np.clip([self.row.mean(**values), values["mu"], values.get("ndt", 0)], *self.support)
        support = (values.get("ndt", self.support[0]), self.support[1])
        below, above = contract.log_tails_by_integrating(logpdf, points, support, np.clip(breaks, *support))
        for atom in self.atoms:
            is_past = np.greater_equal(points, atom)
            below = np.where(is_past, np.logaddexp(below, logpdf(atom)), below)
            above = np.where(is_past, above, np.logaddexp(above, logpdf(atom)))
        return np.array([below, above])


def skew_normal(y, mu, sigma, alpha):
    mean, variance = stats.skewnorm.stats(alpha)
    scale = sigma / math.sqrt(variance)
    return stats.skewnorm.logpdf(y, alpha, mu - scale * mean, scale)


def asym_laplace(y, mu, sigma, quantile):
    kappa = math.sqrt(quantile / (1 - quantile))
    return stats.laplace_asymmetric.logpdf(y, kappa, mu, sigma / math.sqrt(quantile * (1 - quantile)))


def exgaussian_location(y, mu, sigma, beta):
    return stats.exponnorm.logpdf(y, beta / sigma, mu, sigma)


def lognormal(y, mu, sigma, ndt=0.0):
    return stats.lognorm.logpdf(y, sigma, ndt, math.exp(mu))


def gamma(y, mu, shape=1.0):
    return stats.gamma.logpdf(y, shape, scale=mu / shape)


def weibull(y, mu, shape):
    return stats.weibull_min.logpdf(y, shape, scale=mu / stats.weibull_min.mean(shape))


def beta(y, mu, phi):
    return stats.beta.logpdf(y, mu * phi, (1 - mu) * phi)


def binomial(y, mu, trials=1):
    return stats.binom.logpmf(y, trials, mu)


def beta_binomial(y, mu, phi, trials):
    return stats.betabinom.logpmf(y, trials, mu * phi, (1 - mu) * phi)


def negbinomial(y, mu, shape=1.0):
    return stats.nbinom.logpmf(y, shape, shape / (shape + mu))


def inflated(base):
    def logpmf(y, zi, **values):
        return np.logaddexp(
            np.where(np.equal(y, 0), math.log(zi), -np.inf), math.log1p(-zi) + base(y, **values)
        )

    return logpmf


def hurdle(base, *, is_count=False, share="hu"):
    def logpdf(y, **values):
        zero = values.pop(share)
        kept = np.log(-np.expm1(base(0, **values))) if is_count else 0.0
        return np.where(np.equal(y, 0), math.log(zero), math.log1p(-zero) + base(y, **values) - kept)

    return logpdf


def zero_one_inflated_beta(y, mu, phi, zoi, coi):
    at_ends = np.log(zoi * np.where(np.equal(y, 1), coi, 1 - coi))
    return np.where(np.isin(y, (0, 1)), at_ends, math.log1p(-zoi) + beta(y, mu, phi))


def _case(name, logpdf, points, support=None, others=(), atoms=(), **values):
    return Case(name, logpdf, values, points, support, others, atoms=atoms)


_LINE = (-39.0, -7.5, -1.0, 0.9, 1.5, 2.2, 6.0, 41.0)
_TIMES = (1e-3, 0.21, 0.7, 1.3, 2.5, 9.0, 150.0)
_SHARES = (1e-30, 1e-4, 0.2, 0.45, 0.8, 1 - 1e-5)
_COUNTS = (0, 1, 2, 5, 12, 60, 400)
_SUCCESSES = (0, 1, 4, 11, 19, 20)
_UNIT, _CIRCLE = (0.0, 1.0), (-math.pi, math.pi)
_MANY = {"mu": 0.01, "trials": 400}

CASES = [
    _case("gaussian", lambda y, mu, sigma: stats.norm.logpdf(y, mu, sigma), _LINE, REAL, mu=1.0, sigma=1.2),
    _case(
        "student",
        lambda y, mu, sigma, nu: stats.t.logpdf(y, nu, mu, sigma),
        (*_LINE, 1.0),
        REAL,
        ({"nu": 2.5}, {"nu": 150.0}, {"nu": 3e4}),
        mu=1.0,
        sigma=1.2,
        nu=5.0,
    ),
    _case(
        "skew_normal",
        skew_normal,
        _LINE,
        REAL,
        ({"alpha": -0.4}, {"alpha": 0.0}, {"alpha": -12.0}),
        mu=1.0,
        sigma=1.2,
        alpha=3.0,
    ),
    _case("laplace", lambda y, mu, sigma: stats.laplace.logpdf(y, mu, sigma), _LINE, REAL, mu=1.0, sigma=1.2),
    _case("asym_laplace", asym_laplace, _LINE, REAL, mu=1.0, sigma=0.5, quantile=0.3),
    _case(
        "exgaussian",
        lambda y, mu, sigma, beta: exgaussian_location(y, mu - beta, sigma, beta),
        _LINE,
        REAL,
        mu=1.0,
        sigma=0.7,
        beta=1.5,
    ),
    _case(
        "exgaussian_location",
        exgaussian_location,
        _LINE,
        REAL,
        ({"beta": 0.05},),
        mu=1.0,
        sigma=0.7,
        beta=1.5,
    ),
    _case("lognormal", lognormal, _TIMES, POSITIVE, mu=0.2, sigma=0.4),
    _case("shifted_lognormal", lognormal, _TIMES, POSITIVE, mu=-0.3, sigma=0.6, ndt=0.2),
    _case("gamma", gamma, _TIMES, POSITIVE, ({"shape": 0.3}, {"shape": 400.0}), mu=1.2, shape=4.0),
    _case("exponential", gamma, _TIMES, POSITIVE, mu=1.2),
    _case("weibull", weibull, _TIMES[:-1], POSITIVE, ({"shape": 0.6},), mu=1.2, shape=2.5),
    _case(
        "inverse_gaussian",
        lambda y, mu, shape: stats.invgauss.logpdf(y, mu / shape, scale=shape),
        (0.02, *_TIMES[1:]),
        POSITIVE,
        ({"shape": 0.5}, {"shape": 600.0}),
        mu=0.8,
        shape=9.0,
    ),
    _case("beta", beta, _SHARES, _UNIT, ({"mu": 0.1, "phi": 3.0}, {"phi": 3000.0}), mu=0.4, phi=8.0),
    _case(
        "von_mises",
        lambda y, mu, kappa: stats.vonmises.logpdf(y, kappa, mu),
        (-3.14, -2.9, -1.0, 0.45, 0.7, 2.0, 3.1),
        _CIRCLE,
        ({"kappa": 0.01}, {"kappa": 19.0, "mu": -2.5}, {"kappa": 21.0}, {"kappa": 900.0}),
        mu=0.5,
        kappa=4.0,
    ),
    _case("bernoulli", binomial, (0, 1), None, ({"mu": 1e-200},), mu=0.3),
    _case("binomial", binomial, _SUCCESSES, None, (_MANY,), mu=0.3, trials=20),
    _case(
        "beta_binomial", beta_binomial, _SUCCESSES, None, (_MANY, {"phi": 9e3}), mu=0.3, phi=6.0, trials=20
    ),
    _case("poisson", stats.poisson.logpmf, _COUNTS, None, ({"mu": 1e-6}, {"mu": 900.0}), mu=3.0),
    _case("negbinomial", negbinomial, _COUNTS, None, ({"shape": 0.2}, {"shape": 2e4}), mu=3.0, shape=2.0),
    _case("geometric", negbinomial, _COUNTS, mu=3.0),
    _case("zero_inflated_poisson", inflated(stats.poisson.logpmf), _COUNTS, mu=3.0, zi=0.3),
    _case("zero_inflated_negbinomial", inflated(negbinomial), _COUNTS, mu=6.0, shape=4.0, zi=0.3),
    _case("zero_inflated_binomial", inflated(binomial), _SUCCESSES, mu=0.2, zi=0.3, trials=20),
    _case(
        "zero_inflated_beta_binomial", inflated(beta_binomial), _SUCCESSES, mu=0.4, phi=9.0, zi=0.3, trials=20
    ),
    _case(
        "zero_inflated_beta",
        hurdle(beta, share="zi"),
        (0, *_SHARES),
        _UNIT,
        atoms=(0,),
        mu=0.4,
        phi=8.0,
        zi=0.3,
    ),
    _case(
        "zero_one_inflated_beta",
        zero_one_inflated_beta,
        (0, *_SHARES, 1),
        _UNIT,
        atoms=(0, 1),
        mu=0.4,
        phi=8.0,
        zoi=0.3,
        coi=0.7,
    ),
    _case(
        "hurdle_poisson",
        hurdle(stats.poisson.logpmf, is_count=True),
        _COUNTS,
        None,
        ({"mu": 1e-5},),
        mu=2.0,
        hu=0.3,
    ),
    _case(
        "hurdle_negbinomial",
        hurdle(negbinomial, is_count=True),
        _COUNTS,
        None,
        ({"shape": 0.05},),
        mu=4.0,
        shape=2.0,
        hu=0.3,
    ),
    _case("hurdle_gamma", hurdle(gamma), (0, *_TIMES), POSITIVE, atoms=(0,), mu=1.2, shape=4.0, hu=0.3),
    _case(
        "hurdle_lognormal", hurdle(lognormal), (0, *_TIMES), POSITIVE, atoms=(0,), mu=0.2, sigma=0.4, hu=0.3
    ),
]


def _of_codes(log_probabilities, y):
    return np.append(log_probabilities, -np.inf)[np.minimum(y, len(log_probabilities))]


def _cumulative(curve, distribution):
    def logpmf(y, mu, disc, **thresholds):
        edges = disc * (np.array([-np.inf, *thresholds.values(), np.inf]) - mu)
        # Each interval is measured from its nearer tail.
        left, right = distribution.logcdf(edges), distribution.logsf(edges)
        with np.errstate(all="ignore"):
            from_left = left[1:] + np.log(-np.expm1(left[:-1] - left[1:]))
            from_right = right[:-1] + np.log(-np.expm1(right[1:] - right[:-1]))
        return _of_codes(np.where(edges[1:] < 0, from_left, from_right), y)

    values = {"mu": 0.0, "disc": 1.0, "Intercept[1]": -1.0, "Intercept[2]": 0.2, "Intercept[3]": 0.9}
    others = ({"mu": 0.4, "disc": 1.7}, {"mu": 45.0}, {"mu": -4.0 if curve == "cloglog" else -45.0})
    return Case(
        "cumulative", logpmf, values, (0, 1, 2, 3), None, others, settings={"curve": curve, "thresholds": 3}
    )


def _categorical(y, muB, muC):
    return _of_codes(special.log_softmax(special.logit([0.5, muB, muC])), y)


CASES += [
    _cumulative("logit", stats.logistic),
    _cumulative("probit", stats.norm),
    _cumulative("cloglog", stats.gumbel_l),
    Case(
        "categorical",
        _categorical,
        {"muB": 0.7, "muC": 0.4},
        (0, 1, 2),
        None,
        ({"muB": 1e-250},),
        settings={"log_odds": ("muB", "muC")},
    ),
]
