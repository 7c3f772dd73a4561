"""A fit allows for all that was added to `model.pymc`, or refuses."""

import arviz as az
import matplotlib.pyplot as plt
import numpy as np
import pymc as pm
import pytest

import lmmformula as lmm
from tests.catalogue import model_of

RNG = np.random.default_rng(1)
X = np.linspace(-1, 1, 40)
Y, FURTHER = 0.8 * X + RNG.normal(size=40), RNG.normal(0.2, 1, 25)


def known_sigma():
    return lmm.Model(["y ~ 0 + x", "sigma = 1"], {"x": X, "y": Y}, prior=lmm.prior("normal(0, 2)"))


@pytest.fixture(scope="module")
def extended():
    model = known_sigma()
    with model.pymc:
        pm.Potential("small", -0.5 * (model.pymc["b_x"] / 0.5) ** 2)
        pm.Normal("earlier", model.pymc["b_x"], 1, observed=FURTHER)
        pm.Normal("apart", [1, 5], 1)
        pm.Deterministic("twice", 2 * model.pymc["b_x"])
    return model, model.fit(seed=1)


def test_a_potential_a_variable_and_a_second_likelihood_give_the_exact_posterior(extended):
    table, precision = extended[1].summary().to_frame(), X @ X + 1 / 4 + 4 + len(FURTHER)
    mean = (X @ Y + FURTHER.sum()) / precision
    exact = {"b_x": (mean, precision**-0.5), "twice": (2 * mean, 2 * precision**-0.5), "apart[1]": (5, 1)}
    for name, (centre, sd) in exact.items():
        row = table.loc[name]
        assert row.estimate == pytest.approx(centre, abs=4 * sd / row.ess_bulk**0.5)
        assert row.est_error == pytest.approx(sd, rel=0.07)
    assert "small (potential)" in str(extended[1]) and extended[1].idata.posterior["apart"].shape == (
        4,
        1000,
        2,
    )


@pytest.mark.parametrize(
    "call",
    [
        lambda model, fit: fit.bayes_factor("x"),
        lambda model, fit: fit.tests(),
        lambda model, fit: fit.log_marginal_likelihood(),
        lambda model, fit: fit.prior_sensitivity(),
        lambda model, fit: fit.update(seed=2),
        lambda model, fit: fit.script(),
        lambda model, fit: lmm.plan(fit, "x", n=[10]),
        lambda model, fit: lmm.calibrate(model),
        lambda model, fit: model.simulate(),
        lambda model, fit: model.fit(backend="compiled"),
        lambda model, fit: model.fit(file="never.nc"),
    ],
)
def test_what_would_ignore_an_addition_is_refused_even_after_saving(extended, call, tmp_path):
    model, fit = extended
    fit.save(tmp_path / "fit.nc")
    for own in (fit, lmm.load(tmp_path / "fit.nc")):
        with pytest.raises(lmm.Error, match=r"PyMC|would ignore small|would ignore apart"):
            call(model, own)


def test_what_needs_only_the_draws_works(extended, tmp_path):
    fit = extended[1]
    slope = fit.fixef().estimate["x"]
    assert fit.predict().estimate.to_numpy() == pytest.approx(slope * X)
    assert fit.derive("twice").estimate == pytest.approx(2 * slope)
    assert fit.slopes("x").log_bf10.isna().all() and np.isfinite(fit.loo().elpd)
    order, equality = (row for _, row in fit.hypothesis("x > 0; x = 0").iterrows())
    assert order["Post.Prob"] > 0.9 and "PyMC" in order["Ratio"] and "PyMC" in equality["Ratio"]
    assert "prior" not in fit.idata.children and "small (potential)" in fit.text()
    assert "small (potential)" in fit.report(tmp_path / "fit.html").read_text()


def test_a_discrete_variable_is_sampled_too():
    model = known_sigma()
    with model.pymc:
        pm.Bernoulli("coin", 0.8)
    row = model.fit(seed=1, chains=2, progress=False).summary().to_frame().loc["coin"]
    assert row.estimate == pytest.approx(0.8, abs=4 * 0.4 / row.ess_bulk**0.5)


def test_the_pymc_backend_gives_the_same_fit_with_its_bayes_factors():
    model = model_of("imputed")
    theirs, ours = (model.fit(seed=1, backend=name) for name in ("pymc", "compiled"))
    first, second = theirs.summary().to_frame(), ours.summary().to_frame()
    errors = np.hypot(*(x.est_error / x.ess_bulk**0.5 for x in (first, second)))
    assert (
        list(first.index) == list(second.index)
        and ((first.estimate - second.estimate).abs() < 4 * errors).all()
    )
    assert theirs.predict().estimate.to_numpy() == pytest.approx(ours.predict().estimate.to_numpy(), abs=0.01)
    a, b = (fit.bayes_factor("mi(gaps)", as_written=True) for fit in (theirs, ours))
    assert a.log_bf10 == pytest.approx(b.log_bf10, abs=4 * np.hypot(a.log_bf10_se, b.log_bf10_se))
    assert "backend='pymc'" in theirs.script().replace('"', "'")


def test_arviz_finds_the_priors_the_predictors_and_the_imputed_values():
    fit = known_sigma().fit(seed=1)
    idata, slopes = fit.idata, fit.idata.posterior["b_x"].to_numpy()
    assert float(idata.prior["b_x"].std()) == pytest.approx(2, rel=0.05)
    assert idata.log_prior["b_x"].to_numpy() == pytest.approx(
        -(slopes**2) / 8 - np.log(2 * np.sqrt(2 * np.pi))
    )
    assert idata.constant_data["x"].to_numpy() == pytest.approx(X)
    assert list(az.psense_summary(idata).index) == ["b_x"]
    for plot in (az.plot_prior_posterior(idata), az.plot_bf(idata, var_names="b_x"), az.plot_lm(idata)):
        assert plot.viz["figure"].item().axes
    imputed = model_of("imputed").fit(seed=1).idata
    assert imputed.posterior["Ymi_gaps"].shape[2] == imputed.constant_data["gaps"].isnull().sum()
    assert az.plot_prior_posterior(imputed, var_names=["sd_id__Intercept", "r_id"]).viz["figure"].item().axes
    assert "sigma" in az.psense_summary(imputed).index
    plt.close("all")
