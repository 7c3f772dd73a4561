"""Limits, spellings and response terms that the contract does not reach."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import lmmformula as lmm
from lmmformula.families.registry import find_family
from tests.families import contract

QUICK = {"chains": 2, "draws": 500, "cores": 1, "seed": 1, "progress": False}
Y = np.array([0, 1, 4, 20])


@pytest.mark.parametrize("size", [1e12, 1e40])
@pytest.mark.parametrize(
    ("name", "shape", "values", "limit"),
    [
        ("negbinomial", "shape", {"mu": 3}, stats.poisson.logpmf(Y, 3)),
        ("beta_binomial", "phi", {"mu": 0.3, "trials": 20}, stats.binom.logpmf(Y, 20, 0.3)),
        ("student", "nu", {"mu": 3, "sigma": 2}, stats.norm.logpdf(Y, 3, 2)),
    ],
)
def test_a_huge_shape_gives_the_limit_without_noise(name, shape, values, limit, size):
    row = contract.Row(name)
    linked = row.linked(y=Y, **values, **{shape: size})
    assert_allclose(row.density(linked), limit, atol=1e-8)
    assert_allclose(row.density.gradient(linked)[shape], 0, atol=1e-8)


@pytest.mark.parametrize(
    ("spelling", "name"), [("Gamma", "gamma"), ("Beta()", "beta"), ("inverse.gaussian", "inverse_gaussian")]
)
def test_rs_spellings_work(spelling, name):
    assert find_family(spelling).name == name


def test_censored_and_truncated_counts_recover_their_rate():
    y = np.random.default_rng(1).poisson(2.5, 1000)
    data = pd.DataFrame({"y": np.minimum(y, 4), "more": y > 4})[y > 0]
    fit = lmm.fit("y | cens(more) + trunc(lb = 1) ~ 1", data, "poisson", **QUICK)
    contract.check_recovery(fit, {"b_Intercept": np.log(2.5)})


def test_angles_around_the_links_jump_warn_and_the_identity_link_fits_them():
    data = pd.DataFrame({"y": np.random.default_rng(1).vonmises(3.0, 3.0, 200)})
    with pytest.warns(lmm.AnalysisWarning, match='link="identity"'):
        lmm.Model("y ~ 1", data, "von_mises")
    fit = lmm.fit("y ~ 1", data, "von_mises", link="identity", **QUICK)
    contract.check_recovery(fit, {"b_Intercept": 3.0, "kappa": 3.0})


@pytest.mark.parametrize("family", ["hurdle_poisson", "zero_inflated_negbinomial", "zero_one_inflated_beta"])
def test_a_response_that_never_reaches_the_base_family_is_refused(family):
    with pytest.raises(lmm.DataError, match="bernoulli"):
        lmm.Model("y ~ 1", pd.DataFrame({"y": [0, 0, int("one" in family)]}), family)


def test_anticipations_that_cap_the_shift_are_named():
    data = pd.DataFrame({"rt": [500, 620, 18, 710, 450]})
    with pytest.warns(lmm.AnalysisWarning, match=r"1 of 5 rows \(index 2\)"):
        lmm.Model(["rt ~ 1", "contaminant = 0"], data, "shifted_lognormal")
    with pytest.raises(lmm.DataError, match=r"1 of 5 rows \(index 2\)"):
        lmm.Model(["rt ~ 1", "ndt = 200", "contaminant = 0"], data, "shifted_lognormal")
