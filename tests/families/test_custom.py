import numpy as np
import pandas as pd
import pymc as pm
import pytensor.tensor as pt
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

import lmmformula as lmm
from lmmformula.model.request import Request
from lmmformula.model.specification import specify
from tests.families import contract

QUICK = {"chains": 2, "draws": 500, "cores": 1, "seed": 1, "progress": False}
LINKS = {"mu": "identity", "beta": "log"}
X = np.linspace(-1, 1, 300)
DATA = pd.DataFrame({"x": X, "y": np.random.default_rng(1).gumbel(500 + 30 * X, 40)})


def gumbel_logp(y, mu, beta):
    z = (y - mu) / beta
    return -z - pt.exp(-z) - pt.log(beta)


def mixture(mu, share):
    return pm.NormalMixture.dist(w=pt.stack([share, 1 - share], axis=-1), mu=pt.stack([mu, 0 * mu], axis=-1))


def mixture_logpdf(y):
    return special.logsumexp([stats.norm.logpdf(y, 2), stats.norm.logpdf(y)], b=[[0.3], [0.7]], axis=0)


@pytest.mark.parametrize(
    ("dist", "links", "values", "reference", "points"),
    [
        (pm.Gumbel, LINKS, {"mu": 1.0, "beta": 2.0}, stats.gumbel_r(1, 2), [-9, 0, 3, 30]),
        (
            pm.Gamma,
            {"mu": "log", "sigma": "log"},
            {"mu": 2.0, "sigma": 1.0},
            stats.gamma(4, scale=0.5),
            [1e-9, 1, 3, 40],
        ),
        (
            lambda mu, trials: pm.Binomial.dist(trials, mu),
            {"mu": "probit"},
            {"mu": 0.3, "trials": 12},
            stats.binom(12, 0.3),
            [0, 3, 7, 12],
        ),
    ],
)
def test_a_pymc_distribution_gives_density_tails_simulator_and_mean(dist, links, values, reference, points):
    row = contract.Row(lmm.custom_family("own", links, dist=dist))
    expected = reference.logpmf(points) if row.family.discrete else reference.logpdf(points)
    assert_allclose(row.logp(y=points, **values), expected, rtol=1e-9)
    contract.check_gradient(row.density, row.linked(y=points, **values))
    contract.check_tails(row, points, [reference.logcdf(points), reference.logsf(points)], **values)
    contract.check_shares(row.simulate(**values)["y"][:, None] <= points, reference.cdf(points))
    assert row.mean(**values) == pytest.approx(reference.mean())
    assert (row.simulate(9, **values)["y"] == row.simulate(9, **values)["y"]).all()


def test_a_mixtures_short_vectors_are_unrolled():
    row, points = (
        contract.Row(lmm.custom_family("own", {"mu": "identity", "share": "logit"}, dist=mixture)),
        [-30, 1, 4],
    )
    assert_allclose(row.logp(y=points, mu=2, share=0.3), mixture_logpdf(points), rtol=1e-9)
    contract.check_gradient(row.density, row.linked(y=points, mu=2, share=0.3))
    contract.check_mean(row.simulate(mu=2, share=0.3)["y"], 0.6)


def test_a_parameter_that_pymc_refuses_has_no_density():
    row = contract.Row(lmm.custom_family("own", {"mu": "identity"}, dist=pm.Poisson))
    assert_allclose(row.logp(y=0, mu=[-1, 2]), [-np.inf, -2])


@pytest.mark.parametrize("source", [{"dist": pm.Gumbel}, {"logp": gumbel_logp}])
def test_a_fit_recovers_the_true_values(source):
    fit = lmm.fit("y ~ x", DATA, lmm.custom_family("gumbel", LINKS, **source), **QUICK)
    contract.check_recovery(fit, {"b_Intercept": 500, "b_x": 30, "beta": 40})


@pytest.mark.parametrize("factor", [1e-3, 1e4])
def test_the_default_scales_follow_the_units(factor):
    family = lmm.custom_family("gumbel", LINKS, logp=gumbel_logp)
    plain, scaled = (
        specify(Request("y ~ x", family), DATA.assign(y=DATA.y * k)).structure.scales for k in (1, factor)
    )
    location, spread = stats.gumbel_r.fit(DATA.y)
    assert_allclose([plain["mu"].centre, np.exp(plain["beta"].centre)], [location, spread], rtol=1e-2)
    assert_allclose(
        [scaled["mu"].centre, scaled["mu"].unit],
        np.multiply([plain["mu"].centre, plain["mu"].unit], factor),
        rtol=1e-3,
    )
    assert scaled["beta"].centre == pytest.approx(plain["beta"].centre + np.log(factor), abs=1e-3)


def test_rows_outside_the_support_are_named():
    family = lmm.custom_family("own", {"mu": "log", "sigma": "log"}, dist=pm.Gamma)
    with pytest.raises(lmm.DataError, match=r"1 of 300 rows \(index 7\)"):
        lmm.Model("y ~ x", DATA.assign(y=DATA.y.mask(DATA.index == 7, -1)), family)


@pytest.mark.parametrize(
    ("links", "source", "message"),
    [
        (LINKS, {}, "dist="),
        ({"loc": "identity"}, {"logp": gumbel_logp}, '"mu"'),
        ({"mu": "identity", "beta": "lg"}, {"logp": gumbel_logp}, "Did you mean 'log'"),
        ({"mu": "identity", "y": "log"}, {"logp": gumbel_logp}, "cannot be called 'y'"),
        ({"mu": "identity", "scale": "log"}, {"logp": gumbel_logp}, "mu, scale"),
        ({"mu": "identity", "scale": "log"}, {"dist": pm.Gumbel}, "mu, scale"),
        (LINKS, {"logp": lambda y, mu, beta: mu if y > 0 else beta}, "pt.switch"),
        (LINKS, {"logp": lambda y, mu, beta: pt.stack([mu, beta])}, "one number"),
        (LINKS, {"dist": lambda mu, beta: pm.Normal.dist(mu, beta, shape=2)}, "one number"),
    ],
)
def test_a_bad_definition_is_refused_at_once(links, source, message):
    with pytest.raises(lmm.Error, match=message):
        lmm.custom_family("own", links, **source)


def test_what_was_not_given_is_asked_for():
    row = contract.Row(lmm.custom_family("gumbel", LINKS, logp=gumbel_logp))
    with pytest.raises(lmm.Error, match="give simulate="):
        row.simulate(mu=0, beta=1)
    with pytest.raises(lmm.Error, match="does not take cens"):
        lmm.Model("y | cens(x > 0) ~ x", DATA, row.family)
