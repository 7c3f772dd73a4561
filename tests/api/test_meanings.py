"""Calls whose plain reading must hold, where another answer would pass unnoticed."""

import warnings

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from scipy.special import expit

import lmmformula as lmm

QUICK = {"chains": 2, "cores": 1, "seed": 1}


@pytest.fixture
def rng():
    return np.random.default_rng(1)


def test_a_missing_count_is_an_error_that_names_its_cell():
    counts = {"a": [*"xxyy"], "b": [*"pqpq"], "n": [30, None, 12, 28]}
    with pytest.raises(lmm.DataError, match="missing for a = x and b = q"):
        lmm.contingency("n ~ a + b", data=counts)


def test_fits_that_dropped_different_rows_are_not_compared(rng):
    data = pd.DataFrame(rng.normal(size=(30, 3)), columns=[*"xzy"])
    data.loc[4, "y"] = data.y[3]
    data.loc[3, "x"] = data.loc[4, "z"] = np.nan
    first = lmm.fit("y ~ x", data, **QUICK)
    for table in (data, data.dropna(subset="z")):
        with pytest.raises(lmm.DataError, match=r"different rows \(29 each\)"):
            lmm.compare(first, lmm.fit("y ~ z", table, **QUICK))
    assert len(lmm.compare(first, lmm.fit("y ~ 1", data.dropna(subset="x").reset_index(), **QUICK))) == 2


def test_proportional_means_are_the_same_for_single_and_aggregated_trials(rng):
    long = pd.DataFrame({"a": np.repeat([*"pq"], 300), "b": np.tile(np.repeat([*"uv"], [270, 30]), 2)})
    long["x"] = rng.choice([0, 1, 4], 600, p=[0.8, 0.1, 0.1])
    long["y"] = rng.binomial(1, expit(-1 + 2 * (long.b == "v") + 0.4 * long.x))
    counts = long.groupby([*"abx"]).y.agg(k="sum", n="size").reset_index()
    weighted = long.groupby([*"abxy"]).size().rename("n").reset_index()
    single, *others = (
        lmm.fit(f"{left} ~ a + b + x", table, family, **QUICK).means("a", weights="proportional")
        for left, table, family in [
            ("y", long, "bernoulli"),
            ("k | trials(n)", counts, "binomial"),
            ("y | weights(n)", weighted, "bernoulli"),
        ]
    )
    assert all((abs(x.estimate - single.estimate) < 0.15 * single.est_error).all() for x in others)


@pytest.mark.parametrize("formula", [["y ~ z + mo(m)"], ["y ~ z + mi(x)", "x | mi() ~ 1"]])
def test_an_intercepts_prior_leaves_special_terms_uncentred_as_brms_does(rng, formula):
    data = pd.DataFrame({"m": rng.integers(1, 6, 80), "z": rng.normal(3, 1, 80), "x": rng.normal(9, 1, 80)})
    data["y"] = data.m + data.z + data.x + rng.normal(size=80)
    data.loc[:3, "x"] = np.nan
    fit = lmm.fit(formula, data, prior=lmm.prior("normal(5, 0.01)", "Intercept"), **QUICK)
    at_mean = fit.derive(f"b_Intercept + {data.z.mean()} * b_z").draws
    assert (at_mean.mean(), at_mean.std()) == pytest.approx((5, 0.01), abs=0.002)


def test_a_fit_owns_its_data(rng, tmp_path):
    array = rng.normal(size=(30, 2))
    before = array.copy()
    fit = lmm.fit("y ~ x", pd.DataFrame(array, columns=[*"xy"], copy=False), **QUICK)
    array *= 10
    fit.save(tmp_path / "fit.nc")
    assert np.array_equal(lmm.load(tmp_path / "fit.nc").design.table, before)


@pytest.mark.parametrize("is_reused", [True, False])
def test_ids_that_restart_in_each_group_are_pointed_out(rng, is_reused):
    data = pd.MultiIndex.from_product([[*"AB"], range(15), [*"tuv"]], names=["group", "id", "time"]).to_frame(
        False
    )
    people = rng.normal(0, 3, (2, 15)) if is_reused else rng.normal(0, 3, 15) + rng.normal(0, 1, (2, 15))
    data["y"] = np.repeat(people.ravel(), 3) + rng.normal(size=90)
    for analyse in (lmm.anova, lmm.Model):
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            analyse("y ~ group * time + (1 | id)", data)
            analyse("y ~ group * time + (1 | group:id)", data)
        assert (
            sum("(1 | group:id)" in str(x.message) and "strangers" in str(x.message) for x in caught)
            == is_reused
        )


def test_disc_without_an_intercept_is_one_in_the_first_level(rng):
    data = pd.DataFrame({"a": np.repeat([*"pq"], 1500)})
    data["y"] = 1 + np.digitize(rng.normal(0, np.where(data.a == "p", 1, 2)), [-0.84, 0, 0.84])
    fit = lmm.fit(["y ~ a", "disc ~ 0 + a"], data, "cumulative", link="probit", **QUICK)
    found = fit.summary().to_frame().loc[["b_Intercept[1]", "b_Intercept[3]", "b_disc_aq"]]
    assert (abs(found.estimate - [-0.84, 0.84, np.log(0.5)]) < 3 * found.est_error).all()
    assert found.est_error.max() < 0.08
    assert fit.bayes_factor("disc_aq").log_bf10 > 10
    assert (
        lmm.Model(["y ~ a", "disc ~ a"], data, "cumulative").priors["Intercept_disc"].distribution.fixed == 0
    )
    own = lmm.prior("normal(0, 1)", "Intercept", dpar="disc")
    assert (
        not lmm.Model(["y ~ a", "disc ~ a"], data, "cumulative", prior=own)
        .priors["Intercept_disc"]
        .is_default
    )


def test_a_threshold_is_named_by_its_number():
    data, own = {"y": [1, 2, 3, 1, 2, 3]}, lmm.prior("normal(-1, 2)", "Intercept", coef=1)
    priors = lmm.Model("y ~ 1", data, "cumulative", prior=own).priors
    assert [row.is_default for row in priors.values()] == [False, True]


def test_an_anovas_pairs_go_by_several_factors(rng):
    data = pd.MultiIndex.from_product([[*"pq"], [*"uv"], [*"xy"], range(6)], names=[*"abci"]).to_frame(False)
    data["y"] = rng.normal(size=len(data))
    pairs = lmm.anova("y ~ a * b * c", data).pairs("a", by=["b", "c"]).set_index(["b", "c"])
    assert len(pairs) == 4
    assert pairs.bf10["v", "x"] == pytest.approx(
        lmm.ttest("y ~ a", data=data.query("b == 'v' & c == 'x'")).bf10
    )


def test_a_design_with_empty_cells_gives_means_pairs_and_a_figure(rng):
    data = pd.DataFrame(
        {"drug": np.tile([*"0AABB"], 30), "dose": np.tile(["zero", *["low", "high"] * 2], 30)}
    )
    data["y"] = rng.normal(data.drug == "A", 1)
    fit = lmm.fit("y ~ drug * dose", data, **QUICK)
    for factors in (["drug", "dose"], ["drug"]):
        means = fit.means(factors)
        assert (abs(means.estimate - data.groupby(factors).y.mean()) < 0.15 * means.est_error).all()
    pairs = fit.pairs("drug", by="dose")
    assert list(pairs.index) == [("high", "A - B"), ("low", "A - B")]
    cells = lmm.fit("y ~ interaction(drug, dose)", data, **QUICK).pairs("drug", by="dose")
    assert (abs(pairs.log_bf10 - cells.log_bf10) < 4 * np.hypot(pairs.log_bf10_se, cells.log_bf10_se)).all()
    pyplot.close(fit.plot_effects())


def test_new_data_for_cbind_need_only_the_number_of_trials(rng):
    data = pd.DataFrame({"x": rng.normal(size=40), "n": rng.integers(5, 30, 40)})
    data["k"] = rng.binomial(data.n, expit(data.x))
    fit, new = lmm.fit("cbind(k, n - k) ~ x", data, "binomial", **QUICK), {"x": [0.0], "n": [100]}
    assert fit.predict(new).estimate[0] == pytest.approx(100 * fit.predict(new, kind="mu").estimate[0])
    fit = lmm.fit("cbind(k, wrong) ~ x", data.assign(wrong=data.n - data.k), "binomial", **QUICK)
    with pytest.raises(lmm.DataError, match=r"'k' and 'wrong'.*kind=.mu"):
        fit.predict(new)
    assert 0.4 < fit.predict(new, kind="mu").estimate[0] < 0.6
