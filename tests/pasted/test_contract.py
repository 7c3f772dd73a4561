"""Every term and family works with every step after a fit, or refuses with the reason."""

import numpy as np
import pandas as pd
import pytensor
import pytest

import lmmformula as lmm
from tests.pasted.calls import CALLS, DATA, KINSHIP, pasted_model

pytestmark = pytest.mark.filterwarnings(
    "ignore::lmmformula.AnalysisWarning", "ignore:Numba will use object mode"
)

RESPONSES = {"rescor": "b", "mediation": "yes"} | dict.fromkeys(
    ["missing_responses", "mi_cycle", "selection"], "agaps"
)
PREDICTORS = {"me": "noisy", "mi_se": "noisy"}
NEW = DATA.dropna()[:10]


@pytest.mark.parametrize("name", CALLS)
def test_a_fit_does_all_that_fits_do(name, tmp_path):
    model, one, x = pasted_model(name), {"resp": RESPONSES.get(name)}, PREDICTORS.get(name, "x")
    fit = model.fit(seed=1, cores=1, chains=2, draws=400, progress=False)

    new, fitted = fit.predict(NEW, **one), fit.predict(**one)
    assert np.isfinite(fitted.to_numpy()).all() and len(new) * len(DATA) == len(fitted) * len(NEW)
    drawn = fit.predict(NEW, kind="response", summary=False, **one)
    assert np.isfinite(drawn["y"] if name == "log_drift" else drawn).all()
    means = fit.means(x, at={x: [0, 1]}, scale="response", **one)
    assert means.estimate.nunique() == len(means) > 1
    assert -10 * len(DATA) < fit.loo(refit=False).elpd < 0

    # Under the user's normal(0, 2) prior, a slope's Bayes factor is the ratio of two densities at a point.
    slope = next(p for p in fit.parameters if p.startswith(("b_", "bs")) and "Intercept" not in p)
    draws = fit.draws(slope)[slope]
    found = fit.bayes_factor(slope, null=draws.mean()).log_bf10
    assert found == pytest.approx(np.log(draws.std() / 2) - draws.mean() ** 2 / 8, abs=0.35)

    fit.save(tmp_path / "fit.nc")
    opened = lmm.load(tmp_path / "fit.nc")
    assert str(opened) == str(fit)
    pd.testing.assert_frame_equal(opened.predict(NEW, **one), new)
    fit.report(tmp_path / "fit.html", bayes_factors=False)
    assert "<svg" in (page := (tmp_path / "fit.html").read_text("utf-8")) or "<img" in page

    density = model.pymc.compile_logp(mode=pytensor.compile.mode.Mode("py", "fast_compile"))
    assert np.isfinite(density(model.pymc.initial_point())) and set(fit.parameters) <= set(
        model.pymc.named_vars
    )


@pytest.mark.parametrize("name", ["thres_gr", "acat", "sratio"])
def test_means_read_thresholds_that_differ_between_rows(name):
    model = pasted_model(name, formula=CALLS[name]["formula"] + " + f")
    fit = model.fit(seed=1, cores=1, chains=1, draws=50, progress=False)
    means = fit.means("g", at={"x": 1, "f": "p"}, scale="response").estimate
    rows = pd.DataFrame({"g": ["a", "b"], "x": 1, "f": "p"})
    assert means.to_numpy() == pytest.approx(fit.predict(rows).estimate.to_numpy().ravel())
    with pytest.raises(lmm.Error, match="moves the thresholds"):
        fit.pairs("x" if name == "acat" else "g")
    averaged = fit.means("g", at={"x": 1}, scale="response").estimate
    assert averaged.to_numpy() == pytest.approx(means.to_numpy(), abs=0.12)


def test_the_table_of_tests_names_a_term_that_it_cannot_test():
    table = pasted_model("acat").fit(seed=1, cores=1, progress=False).tests()
    assert np.isfinite(table.log_bf10["g"]) and "No Bayes factor for cs(x)" in str(table)


def test_a_design_takes_a_covariance_matrix():
    design = lmm.design(CALLS["gr_cov"]["formula"], DATA, data2={"A": KINSHIP})
    assert list(design.X) == ["(Intercept)", "x"]


def test_scales_of_different_lengths_are_not_averaged(tmp_path):
    data = DATA.assign(rating=np.where(DATA.g == "a", DATA.rating.clip(upper=3), DATA.rating))
    fit = pasted_model("thres_gr", data).fit(seed=1, cores=1, chains=2, draws=400, progress=False)
    with pytest.raises(lmm.Error, match="different numbers of categories"):
        fit.means("x", scale="response")
    shares = fit.means("g", scale="response").estimate.to_numpy().reshape(2, 4)
    assert shares == pytest.approx(pd.crosstab(data.g, data.rating, normalize="index").to_numpy(), abs=0.08)
    fit.report(tmp_path / "fit.html")
