import json

import numpy as np
import pandas as pd
import pytest

import lmmformula as lmm


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "id": np.repeat(np.arange(10), 20),
            "angle": np.tile([0.0, 40, 80, 120], 50),
            "<b>": ["p", "q"] * 100,
        }
    )
    frame["rt"] = 1 + 0.004 * frame.angle + rng.normal(0, 0.3, 10)[frame.id] + rng.normal(0, 0.1, 200)
    frame.loc[[3, 4], "rt"], frame.loc[5, "rt"] = np.nan, 0.01
    return frame


@pytest.fixture(scope="module")
def fit(data):
    formulas = ["rt ~ angle + (angle | p | id)", "sigma ~ `<b>` + (1 | p | id)"]
    return lmm.fit(formulas, data, exclude={"anticipations": "rt < 0.15"}, seed=1)


def test_the_summary_has_brms_names_and_describes_the_draws(fit):
    table = fit.summary(level=0.8).to_frame()
    assert list(table) == ["estimate", "est_error", "lower", "upper", "rhat", "ess_bulk", "ess_tail"]
    assert {
        "b_angle",
        "b_sigma_Intercept",
        "sd_id__sigma_Intercept",
        "cor_id__angle__sigma_Intercept",
    } <= set(table.index)
    for name, row in table.iterrows():
        draws = fit.idata.posterior[name].to_numpy()
        assert draws.shape == (4, 1000)
        assert row.iloc[:4].tolist() == pytest.approx(
            [draws.mean(), draws.std(ddof=1), *np.quantile(draws, [0.1, 0.9])]
        )


def test_the_text_counts_removed_rows_and_shows_small_slopes(fit):
    text = str(fit)
    for part in (
        "1 of 200 rows removed: anticipations",
        "2 of 200 rows removed: missing values",
        "l-95% CI",
        "sd(angle)",
    ):
        assert part in text
    assert f"{fit.fixef().estimate['angle']:.5f}" in text
    assert json.loads(json.dumps(fit.summary().to_dict(), allow_nan=False))["observations"] == 197


def test_users_names_stay_text_in_a_notebook(fit):
    assert "<b>" not in fit._repr_html_() and "&lt;b&gt;" in fit._repr_html_()


def test_a_persons_coefficient_is_the_populations_plus_their_deviation(fit):
    own, deviation = fit.coef()["id"].estimate, fit.ranef()["id"].estimate
    assert own["3", "angle"] == pytest.approx(fit.fixef().estimate["angle"] + deviation["3", "angle"])


@pytest.mark.parametrize("formula", ["rt ~ 0 + a + (1 | id)", "rt ~ a + (0 + a | id)"])
def test_a_persons_coefficients_reproduce_their_predictions_under_any_coding(data, formula):
    frame = data.rename(columns={"<b>": "a"}).dropna()
    fit = lmm.fit(formula, frame, seed=1)
    X, own = lmm.design(formula, frame).X.to_numpy(), fit.coef()["id"].estimate["0"]
    np.testing.assert_allclose(X[:2] @ own, fit.predict().estimate[:2])
