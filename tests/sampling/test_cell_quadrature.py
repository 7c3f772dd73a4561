import numpy as np
import pandas as pd
import pytest

import lmmformula as lmm
from lmmformula.families.wiener.passage_times import draw_passages
from lmmformula.sampling import cell_quadrature
from tests.sampling.agreement import assert_same_posterior

pytestmark = pytest.mark.filterwarnings("ignore::lmmformula.AnalysisWarning")


def trials(each):
    rng = np.random.default_rng(each)
    who, x = np.arange(12 * each) % 6, np.arange(12 * each) // 6 % 2
    rt, upper = draw_passages(rng, 1.5 + 0.5 * x + rng.normal(0, 0.3, 6)[who], 1.4, 0.3, 0.5)
    is_guess = rng.random(len(rt)) < 0.03
    return pd.DataFrame(
        {"id": who, "x": x, "up": upper, "rt": np.where(is_guess, rng.uniform(0.05, 2, len(rt)), rt)}
    )


def summed_rows(fit):
    return sum(len(term.weights) for term in fit._posterior.get_sampled().mixture.runs[0].program.terms)


@pytest.mark.parametrize("seed", range(5))
def test_a_rule_sums_every_polynomial_up_to_the_eleventh_degree(seed):
    rng = np.random.default_rng(seed)
    panels = [np.sort(rng.lognormal(size=size)) for size in (7, 40, 300)]
    weights = [rng.integers(1, 4, len(x)).astype(float) for x in panels]
    nodes, shares = cell_quadrature.gauss_rules(
        np.concatenate(panels), np.concatenate(weights), np.array([0, 7, 47])
    )
    for degree in range(12):
        expected = [w @ x**degree for x, w in zip(panels, weights, strict=True)]
        assert np.sum(shares * nodes**degree, axis=1) == pytest.approx(expected, rel=1e-7)


MODELS = {
    "wiener": ["rt | dec(up) ~ x + (1 | id)", "ndt ~ 1 + (1 | id)", "contaminant ~ 1"],
    "exgaussian": ["rt | cens(rt > 1.8) + trunc(lb = 0.05) ~ x + (1 | id)", "beta ~ 1"],
    "shifted_lognormal": ["rt ~ x + (1 | id)", "contaminant ~ 1"],
}


@pytest.mark.parametrize("family", MODELS)
def test_the_posterior_is_that_of_every_trial(family, monkeypatch):
    data = trials(150)
    summed = lmm.fit(MODELS[family], data, family, seed=1, cores=1)
    monkeypatch.setattr(cell_quadrature, "_LEAST_ROWS", 10**9)
    whole = lmm.fit(MODELS[family], data, family, seed=2, cores=1)
    assert summed_rows(summed) < summed_rows(whole) / 2
    assert_same_posterior(summed, whole)


def test_ten_times_the_trials_take_less_than_twice_the_rows():
    few, many = (
        lmm.fit(MODELS["wiener"], trials(n), "wiener", seed=1, draws=200, cores=1) for n in (200, 2000)
    )
    assert summed_rows(many) < 2 * summed_rows(few)


def test_a_rule_that_misses_the_full_density_is_replaced(monkeypatch):
    data = trials(400)
    expected = lmm.fit(MODELS["wiener"], data, "wiener", seed=1, cores=1)
    monkeypatch.setattr(cell_quadrature, "_AIM", 1e3)
    found = lmm.fit(MODELS["wiener"], data, "wiener", seed=2, cores=1)
    assert summed_rows(found) > summed_rows(expected)
    assert_same_posterior(found, expected)
