import numpy as np
import pandas as pd
import pytest
from scipy import special

import lmmformula as lmm
from tests.posterior.assumed import assumed_fit

FORMULA = "y ~ a * b + a * x + I(x^2) + s + factor(size)"


@pytest.fixture(scope="module")
def data():
    i = np.arange(60)
    table = pd.DataFrame(
        {"a": np.array(list("pqr"))[(i * i + i // 4) % 3], "b": np.where(i % 5 < 2, "v", "u")}
    )
    table = table.assign(s=1.0 * (i % 7 < 2), x=2 + np.sin(i * 1.3), size=np.array([2, 4, 8])[i // 20])
    y = np.cos(i * 2.1) + table.x * (table.a == "q") + 0.5 * (table.b == "v") + 0.3 * table.x**2
    return table.assign(y=y, k=i % 4, n=5 + i % 3, id=i % 6)


@pytest.fixture(scope="module")
def least_squares(data):
    """Draws with exactly the mean and covariance that R's lm() estimates."""
    model, matrix = lmm.Model(FORMULA, data), lmm.design(FORMULA, data).X.to_numpy()
    estimates, squares = np.linalg.lstsq(matrix, data.y)[:2]
    size = len(estimates)
    root = np.linalg.cholesky(np.linalg.inv(matrix.T @ matrix) * squares / (60 - size))
    draws = estimates[:, None] + np.hstack([root, -root]) * np.sqrt(size - 0.5)
    names = model.simulate(draws=1).parameters.columns[:size]
    return assumed_fit(model, dict(zip(names, draws, strict=True)) | {"sigma": 1}, 2 * size)


# Estimates and standard errors from emmeans, on lm() with the same formula and data.
@pytest.mark.parametrize(
    ("method", "arguments", "estimates", "errors"),
    [
        (
            "means",
            {"factors": "a"},
            [1.57809524, 3.42613527, 1.28074607],
            [0.202997919, 0.336337303, 0.248164527],
        ),
        (
            "means",
            {"factors": "a", "weights": "proportional"},
            [1.51906267, 3.36630218, 1.20282420],
            [0.196827693, 0.313661650, 0.232303547],
        ),
        (
            "means",
            {"factors": "a", "by": "b", "at": {"x": 3}},
            [2.76223818, 5.70695179, 2.27864819, 3.30380967, 6.25652852, 3.00911266],
            [0.454380939, 0.557444785, 0.802132520, 0.366951032, 0.331683433, 0.375670236],
        ),
        (
            "means",
            {"factors": "size"},
            [2.13885041, 2.09677562, 2.04935056],
            [0.25261809, 0.25139065, 0.26909510],
        ),
        (
            "pairs",
            {"factor": "a", "by": "b"},
            [-1.844037415, 0.391795661, 2.235833076, -1.852042650, 0.202902685, 2.054945334],
            [0.375141971, 0.421578246, 0.457309477, 0.554849516, 0.512544594, 0.620918730],
        ),
        (
            "slopes",
            {"variable": "x", "by": "a"},
            [1.0984318, 2.2170984, 1.0051371],
            [0.2860259, 0.3559656, 0.4691001],
        ),
        (
            "pairs",
            {"factor": "a", "slope": "x"},
            [-1.1186666, 0.09329469, 1.2119613],
            [0.46141, 0.5538391, 0.5833572],
        ),
        ("pairs", {"factor": "a", "contrasts": {"c": [1, -0.5, -0.5]}}, [-0.77534543], [0.23167316]),
    ],
)
def test_means_contrasts_and_slopes_agree_with_emmeans(least_squares, method, arguments, estimates, errors):
    options = {} if method == "means" else {"bayes_factors": False}
    table = getattr(least_squares, method)(**arguments, **options)
    np.testing.assert_allclose(table["estimate"], estimates, rtol=1e-6)
    np.testing.assert_allclose(table["est_error"], errors, rtol=1e-6)


def test_tables_say_what_their_rows_are(least_squares):
    table = least_squares.pairs("a", by="b", bayes_factors=False)
    assert list(table.index[:4]) == [("u", "p - q"), ("u", "p - r"), ("u", "q - r"), ("v", "p - q")]
    assert "Averaged over s, size, with equal weights." in repr(table)
    assert "At x = 2.0" in table._repr_html_()


def test_means_are_for_the_population_on_either_scale(data):
    model = lmm.Model("k | trials(n) ~ b + s + (1 | id)", data, "binomial")
    fit = assumed_fit(model, {"b_Intercept": -1, "b_bv": 2, "b_s": 1, "sd_id__Intercept": 5})
    np.testing.assert_allclose(fit.means("b")["estimate"], [-0.5, 1.5])
    typical = fit.means("b", scale="response", groups=False)
    np.testing.assert_allclose(typical["estimate"], special.expit([-0.5, 1.5]))
    people = 5 * special.ndtri((np.arange(100_000) + 0.5) / 100_000)
    averaged = [special.expit(np.add.outer(people, cells)).mean() for cells in ([-1, 0], [1, 2])]
    np.testing.assert_allclose(fit.means("b", scale="response")["estimate"], averaged, atol=1e-3)
    assert fit.means()["estimate"].item() == pytest.approx(0.5)


def test_the_response_scale_uses_every_parameter_of_the_mean(data):
    model = lmm.Model(["x ~ b", "sigma ~ s"], data, "lognormal")
    fit = assumed_fit(model, {"b_Intercept": 1, "b_bv": 1, "b_sigma_Intercept": -1, "b_sigma_s": 1})
    np.testing.assert_allclose(
        fit.means("b", scale="response")["estimate"], np.exp(np.add([1, 2], np.exp(-1) / 2))
    )
    np.testing.assert_allclose(fit.means("s", dpar="sigma", scale="response")["estimate"], np.exp([-1, 0]))
    with pytest.raises(lmm.Error, match="dpar='sigma'"):
        fit.means("s")


def test_ordered_categories_get_a_probability_each(data):
    values = {"b_Intercept[1]": -1, "b_Intercept[2]": 0, "b_Intercept[3]": 1, "b_bv": 1}
    fit = assumed_fit(lmm.Model("k ~ b", data, "cumulative"), values)
    shares = fit.means("b", scale="response")["estimate"]
    np.testing.assert_allclose(shares["v"], np.diff(special.expit([-2, -1, 0]), prepend=0, append=1))
    table = fit.pairs("b", scale="response")
    assert table["bf10"].isna().all() and "scale='link'" in repr(table)


def test_a_monotonic_predictor_has_its_own_steps(data):
    values = {"b_Intercept": 1, "bsp_mok": 2, "sigma": 1}
    values |= {f"simo_mok1[{k + 1}]": share for k, share in enumerate([0.5, 0.4, 0.1])}
    fit = assumed_fit(lmm.Model("y ~ mo(k)", data), values)
    np.testing.assert_allclose(fit.means("k")["estimate"], [1, 4, 6.4, 7])


def test_a_persons_mean_stays_put_in_a_slope(data):
    model = lmm.Model("y ~ I(x - ave(x, id)) + ave(x, id)", data)
    fit = assumed_fit(model, dict(zip(model.simulate(draws=1).parameters, [0, 2, -1, 1], strict=True)))
    assert fit.slopes("x", bayes_factors=False)["estimate"].item() == pytest.approx(2)


def test_a_contrast_has_the_bayes_factor_of_the_same_question(data):
    fit = lmm.fit("y ~ b + x", data, seed=1, cores=1, draws=500)
    for table, term in (
        (fit.pairs("b"), "b"),
        (fit.pairs("b", scale="response"), "b"),
        (fit.slopes("x"), "x"),
    ):
        expected = fit.bayes_factor(term)
        error = 4 * np.hypot(expected.log_bf10_se, table["log_bf10_se"].item())
        assert table["log_bf10"].item() == pytest.approx(expected.log_bf10, abs=error + 1e-6)
    table = fit.pairs("b", slope="x")
    assert table["bf10"].isna().all() and "exactly zero" in repr(table)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda fit: fit.means("sise"), "Did you mean 'size'"),
        (lambda fit: fit.means("a * b"), "as a list"),
        (lambda fit: fit.means("a", at={"b": "w"}), "no level 'w'"),
        (lambda fit: fit.means("a", at={"x": "high"}), "finite numbers"),
        (lambda fit: fit.means("a", scale="log"), "scale must be"),
        (lambda fit: fit.pairs("a", by="a"), "named twice"),
        (lambda fit: fit.pairs("x"), "nothing to compare"),
        (lambda fit: fit.pairs("a", contrasts={"c": [1, -1]}), "3 weights"),
        (lambda fit: fit.slopes("a"), "numeric predictor"),
        (lambda fit: fit.means("a", at={"x": np.arange(9000)}), "the limit is"),
    ],
)
def test_bad_arguments_are_named(least_squares, call, message):
    with pytest.raises(lmm.Error, match=message):
        call(least_squares)
