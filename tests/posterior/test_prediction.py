import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import lmmformula as lmm
from lmmformula.backends.numpy import evaluation
from tests.posterior.assumed import assumed_fit

VALUES = {
    "b_Intercept": 1.0,
    "b_x": 0.5,
    "sd_g__Intercept": 2.0,
    "sd_g__x": 1.0,
    "cor_g__Intercept__x": -0.6,
    "sd_h__Intercept": 0.7,
    "sigma": 0.3,
}
DRAWS = 4000


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(1)
    table = pd.DataFrame({"g": np.repeat(list("abcdef"), 10), "h": np.tile(range(5), 12)})
    table = table.assign(x=rng.normal(2, 1, 60), y=rng.normal(size=60), f=rng.choice(list("pqr"), 60))
    table = table.assign(k=rng.integers(1, 5, 60), n=rng.integers(5, 9, 60), t=rng.uniform(0.6, 0.9, 60))
    return table.set_axis([f"r{k}" for k in range(60)])


@pytest.fixture(scope="module")
def crossed(data):
    return assumed_fit(lmm.Model("y ~ x + (x | g) + (1 | h)", data), VALUES, DRAWS)


def by_hand(fit, data, groups):
    effects = fit._posterior.effects
    g = effects["g"][0][:, :, pd.factorize(data.g)[0]]
    parts = {"g": g[:, 0] + g[:, 1] * data.x.to_numpy(), "h": effects["h"][0][:, 0, data.h]}
    return 1 + 0.5 * data.x.to_numpy() + sum((parts[name] for name in groups), np.zeros((DRAWS, 1)))


@pytest.mark.parametrize(("groups", "used"), [(True, "gh"), (False, ""), ("h", "h"), (["g"], "g")])
def test_predictions_add_the_chosen_group_effects(crossed, data, groups, used):
    expected = by_hand(crossed, data, used)
    np.testing.assert_allclose(crossed.predict(groups=groups, summary=False), expected, atol=1e-12)
    table = crossed.predict(data[["x", *used]].iloc[::-1], groups=groups, level=0.8)
    assert table.index.equals(data.index[::-1])
    np.testing.assert_allclose(table["upper"], np.quantile(expected, 0.9, axis=0)[::-1], atol=1e-12)
    assert "80% equal-tailed" in repr(table)


@pytest.mark.parametrize("most_kept", [2**24, 0])
def test_each_new_level_gets_its_own_draw_from_the_population(crossed, monkeypatch, most_kept):
    monkeypatch.setattr(evaluation, "_MOST_NEW_EFFECTS", most_kept)
    new = pd.DataFrame({"g": ["u", "v", "a", *["u"] * 200], "x": [0, 0, 0, 1, *[0] * 199]})
    draws = crossed.predict(new, groups="g", summary=False)
    error = 4 / np.sqrt(DRAWS)
    np.testing.assert_array_equal(draws[:, 0], draws[:, -1])  # these lie in different chunks
    np.testing.assert_allclose(draws[:, 2], 1 + crossed._posterior.effects["g"][0, :, 0, 0])
    assert draws[:, 1].std() == pytest.approx(2, rel=error)
    assert np.corrcoef(draws[:, 0], draws[:, 1])[0, 1] == pytest.approx(0, abs=error)
    assert np.corrcoef(draws[:, 0], draws[:, 3] - draws[:, 0])[0, 1] == pytest.approx(-0.6, abs=error)


def test_new_responses_repeat_with_a_seed_and_differ_between_equal_rows(crossed):
    new = pd.DataFrame({"x": [1, 1]})
    first, again, other = (
        crossed.predict(new, kind="response", groups=False, summary=False, seed=seed)
        for seed in (None, None, 5)
    )
    np.testing.assert_array_equal(first, again)
    assert (first != other).all() and (first[:, 0] != first[:, 1]).all()
    assert stats.kstest(first.ravel(), stats.norm(1.5, 0.3).cdf).pvalue > 0.001


def test_new_data_get_the_fitted_encoding_and_offset(data):
    model = lmm.Model(["y ~ poly(x, 2) + scale(t) + f + offset(log(n))", "sigma ~ f"], data)
    names = model.simulate(draws=1).parameters.filter(regex="^b_").columns
    fit = assumed_fit(model, dict(zip(names, np.linspace(0.1, 1, len(names)), strict=True)))
    part = data[data.f == "r"].iloc[:3]
    expected = lmm.design("y ~ poly(x, 2) + scale(t) + f", data).X @ np.linspace(0.1, 1, 9)[:6] + np.log(
        data.n
    )
    np.testing.assert_allclose(fit.predict(part)["estimate"], expected[part.index])
    np.testing.assert_allclose(fit.predict(part, kind="sigma")["estimate"], np.exp(0.775 + 1))
    np.testing.assert_allclose(fit.predict(part, kind="linear", dpar="sigma")["estimate"], 1.775)


def test_a_nonlinear_formula_reads_its_covariates(data):
    priors = [lmm.prior("normal(0, 1)", nlpar=name) for name in "ab"]
    model = lmm.Model(["y ~ a * exp(b * x)", "a + b ~ 1", "nl = TRUE"], data, prior=priors)
    fit = assumed_fit(model, {"b_a_Intercept": 2, "b_b_Intercept": -0.5, "sigma": 1})
    np.testing.assert_allclose(fit.predict()["estimate"], 2 * np.exp(-0.5 * data.x))
    np.testing.assert_allclose(fit.predict(kind="b")["estimate"], -0.5)
    assert fit.slopes("x", at={"x": 1}, summary=False).iloc[0, 0] == pytest.approx(-np.exp(-0.5))


def test_rows_that_lack_a_predictor_each_have_their_own_imputed_value(data):
    model = lmm.Model(["y ~ mi(x)", "x | mi() ~ 1"], data.assign(x=data.x.mask(data.h == 0)))
    fit = assumed_fit(model, dict.fromkeys(model.simulate(draws=1).parameters, 1))
    np.testing.assert_allclose(fit.predict()["estimate"], fit.predict(summary=False).mean(axis=0))
    assert fit.predict()["estimate"][data.h == 0].is_unique


def test_trials_are_needed_only_for_counts(data):
    fit = assumed_fit(lmm.Model("k | trials(n) ~ 1", data, "binomial"), {"b_Intercept": 0})
    np.testing.assert_allclose(fit.predict()["estimate"], data.n / 2)
    assert fit.predict({"x": [1]}, kind="mu")["estimate"].item() == 0.5
    with pytest.raises(lmm.DataError, match="trials"):
        fit.predict({"x": [1]})


def test_ordered_categories_have_probabilities_and_keep_their_labels(data):
    cuts = np.array([0.0, 1.0, 2.5])
    values = {f"b_Intercept[{k + 1}]": cut for k, cut in enumerate(cuts)} | {"b_x": 0.5}
    fit = assumed_fit(lmm.Model("k ~ x", data, "cumulative"), values, DRAWS)
    expected = np.diff(special.expit(cuts - 0.5 * data.x.to_numpy()[:, None]), prepend=0, append=1)
    table = fit.predict()
    assert list(table["estimate"].columns) == ["1", "2", "3", "4"]
    np.testing.assert_allclose(table["estimate"], expected)
    np.testing.assert_allclose(fit.predict(kind="response")["estimate"], expected, atol=2.5 / DRAWS**0.5)
    assert set(np.unique(fit.predict(kind="response", summary=False))) == {1, 2, 3, 4}


def test_diffusion_predictions_hold_time_and_choice(data):
    model = lmm.Model(["t | dec(k > 2) ~ 1", "contaminant = 0"], data, "wiener")
    fit = assumed_fit(model, {"b_Intercept": 2.22, "bs": 1.51, "ndt": 0.196, "bias": 0.49}, DRAWS)
    assert fit.predict()["estimate"].iloc[0] == pytest.approx(0.518, abs=5e-4)
    draws = fit.predict(kind="response", summary=False)
    upper = np.expm1(-2 * 2.22 * 1.51 * 0.49) / np.expm1(-2 * 2.22 * 1.51)
    assert draws["dec"].mean() == pytest.approx(upper, abs=2 / draws["dec"].size ** 0.5)
    assert fit.predict(kind="response")["mean_dec"].iloc[0] == pytest.approx(upper, abs=0.02)


@pytest.mark.parametrize(
    ("left", "family", "values", "exact", "lower", "upper"),
    [
        ("t | trunc(lb = lo, ub = hi)", "gaussian", {"sigma": 1}, stats.norm(0.2), -0.5, 1),
        ("t | trunc(lb = lo, ub = hi)", "gaussian", {"sigma": 1}, stats.norm(0.2), 8, np.inf),
        ("t | trunc(lb = lo, ub = hi)", "gaussian", {"sigma": 1}, stats.norm(0.2), -np.inf, -6),
        (
            "t | trunc(lb = lo, ub = hi)",
            "lognormal",
            {"sigma": 1},
            stats.lognorm(1, 0, np.e**0.2),
            -np.inf,
            1,
        ),
        ("t | trunc(lb = lo, ub = hi)", "lognormal", {"sigma": 1}, stats.lognorm(1, 0, np.e**0.2), 2, np.inf),
        ("k | trunc(lb = lo, ub = hi)", "poisson", {}, stats.poisson(np.e**0.2), 1, np.inf),
        ("k | trunc(lb = lo, ub = hi)", "poisson", {}, stats.poisson(np.e**0.2), 0, 2),
        ("k | trunc(lb = lo, ub = hi)", "poisson", {}, stats.poisson(np.e**0.2), 11, 14),
    ],
)
def test_truncation_bounds_responses_and_moves_the_mean(data, left, family, values, exact, lower, upper):
    model = lmm.Model(f"{left} ~ 1", data.assign(lo=0, hi=9), family)
    fit, new = assumed_fit(model, {"b_Intercept": 0.2} | values, DRAWS), {"lo": [lower], "hi": [upper]}
    if family == "poisson":
        points = np.arange(lower, min(upper, 60) + 1)
        weights = exact.pmf(points)
    else:
        edges = np.linspace(max(lower, exact.ppf(1e-30)), min(upper, exact.isf(1e-30), 3000), 2_000_001)
        points = (edges[1:] + edges[:-1]) / 2
        weights = exact.pdf(points)
    mean = np.average(points, weights=weights)
    sd = np.sqrt(np.average((points - mean) ** 2, weights=weights))
    assert fit.predict(new, draws=2)["estimate"].item() == pytest.approx(mean, abs=1e-4 * sd)
    draws = fit.predict(new, kind="response", summary=False)
    assert lower <= draws.min() and draws.max() <= upper
    assert draws.mean() == pytest.approx(mean, abs=4 * sd / DRAWS**0.5)


def test_bayes_r2_is_the_share_of_variance_in_each_draw(crossed, data):
    fitted = by_hand(crossed, data, "gh")
    expected = fitted.var(axis=1) / (fitted.var(axis=1) + (data.y.to_numpy() - fitted).var(axis=1))
    np.testing.assert_allclose(crossed.bayes_r2().draws, expected)


def test_many_rows_are_predicted_in_bounded_memory(crossed):
    new = pd.DataFrame({"x": np.linspace(0, 1, 40_000), "g": "a", "h": 1})
    tracemalloc.start()
    crossed.predict(new, draws=500)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 40_000 * 500 * 8 / 4
    with pytest.raises(lmm.Error, match="draws=100"):
        crossed.predict(new, summary=False)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"kind": "respones"}, "Did you mean 'response'"),
        ({"groups": "gg"}, "no grouping factor 'gg'"),
        ({"groups": None}, "groups must be"),
        ({"level": 95}, "level must"),
        ({"draws": 0}, "draws must"),
        ({"newdata": {"x": [1, None]}, "groups": False}, "lack 'x'"),
        ({"newdata": {"x": [1]}}, "groups=False"),
    ],
)
def test_bad_arguments_are_named(crossed, arguments, message):
    with pytest.raises(lmm.Error, match=message):
        crossed.predict(**arguments)
