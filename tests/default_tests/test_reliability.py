import numpy as np
import pandas as pd
import pyreadstat
import pytest
from scipy import optimize, special, stats

import lmmformula as lmm

ITEMS = ["q1", "q2", "q3", "q4"]


def answers(n, seed=1):
    rng = np.random.default_rng(seed)
    latent = rng.normal(size=(n, 1)) * [0.9, 0.8, 0.6, 0.7] + rng.normal(size=(n, 4)) * [0.5, 0.6, 0.9, 0.7]
    return pd.DataFrame((3 + latent).round().clip(1, 5), columns=ITEMS)


DATA = answers(60)


@pytest.fixture(scope="module")
def result():
    return lmm.reliability(DATA)


def test_alpha_agrees_with_scipys_inverse_wishart(result):
    draws = stats.invwishart.rvs(60 + 4, 59 * DATA.cov(), 20_000, 1)
    alphas = 4 / 3 * (1 - np.einsum("dii->d", draws) / draws.sum(axis=(1, 2)))
    row, error = result.to_frame().loc["alpha"], 4 * alphas.std() * np.sqrt(1 / 20_000 + 1 / 10_000)
    assert row.estimate == pytest.approx(alphas.mean(), abs=error)
    assert np.mean((row.lower < alphas) & (alphas < row.upper)) == pytest.approx(
        0.95, abs=4 * np.sqrt(0.95 * 0.05 * (1 / 20_000 + 1 / 10_000))
    )
    rest = draws[:, 1:, 1:]
    dropped = 1.5 * (1 - np.einsum("dii->d", rest) / rest.sum(axis=(1, 2)))
    assert result.items.alpha_if_dropped["q1"] == pytest.approx(dropped.mean(), abs=2 * error)
    assert result.items.item_rest["q1"] == pytest.approx(DATA.q1.corr(DATA.sum(axis=1) - DATA.q1))


def test_omega_agrees_with_importance_sampling_of_the_items_covariance(result):
    def log_posterior(x):
        loadings, uniques = x[..., :4], np.exp(x[..., 4:])
        covariance = loadings[..., None] * loadings[..., None, :] + uniques[..., None] * np.eye(4)
        misfit = np.linalg.slogdet(covariance)[1] + (np.linalg.inv(covariance) * DATA.corr().to_numpy()).sum(
            axis=(-1, -2)
        )
        return -59 / 2 * misfit - (loadings**2 / 2 + x[..., 4:] + 0.25 / uniques).sum(axis=-1)

    mode = optimize.minimize(lambda x: -log_posterior(x), [0.7] * 4 + [-0.7] * 4)
    proposal = stats.multivariate_t(mode.x, 1.3 * mode.hess_inv, df=8, seed=1)
    draws = proposal.rvs(60_000)
    weights = special.softmax(log_posterior(draws) - proposal.logpdf(draws))
    common = (draws[:, :4] @ DATA.std()) ** 2
    omegas = common / (common + np.exp(draws[:, 4:]) @ DATA.var())
    mean, row = weights @ omegas, result.to_frame().loc["omega"]
    assert row.estimate == pytest.approx(
        mean, abs=4 * np.hypot(row.mc_error, np.linalg.norm(weights * (omegas - mean)))
    )
    assert row.est_error == pytest.approx(np.sqrt(weights @ (omegas - mean) ** 2), rel=0.04)


def test_reverse_keying_and_units_leave_the_coefficients_as_they_were(result):
    turned = DATA.assign(q2=6 - DATA.q2, id=range(60), remark="none")
    again = lmm.reliability(turned, reverse="q2")
    pd.testing.assert_frame_equal(again.to_frame(), result.to_frame())
    assert again.scores.tolist() == pytest.approx(DATA.mean(axis=1))
    assert lmm.reliability(DATA * 1e-3 + 7).to_frame().estimate.tolist() == pytest.approx(
        result.to_frame().estimate, abs=2e-3
    )
    with pytest.warns(lmm.AnalysisWarning, match="q2 runs against the other items"):
        lmm.reliability(turned, "q1:q4")


def test_scores_need_half_of_the_answers_and_come_from_a_file_with_their_script(tmp_path):
    gaps = DATA.assign(q2=6 - DATA.q2, age=np.arange(60.0) % 17)
    gaps.loc[0, ["q1", "q3"]] = gaps.loc[1, ["q1", "q3", "q4"]] = np.nan
    gaps.to_csv(tmp_path / "survey.csv", index=False)
    scored = lmm.add_scores(tmp_path / "survey.csv", {"mood": "q*"}, reverse=["q2"], limits=(1, 5))
    assert scored.mood[:3].tolist() == pytest.approx(
        [DATA.loc[0, ["q2", "q4"]].mean(), np.nan, DATA.loc[2].mean()], nan_ok=True
    )
    assert scored.q2.tolist() == gaps.q2.tolist()
    assert "lmm.add_scores(" in lmm.regression("mood ~ age", scored).script(embed_data=False)
    assert lmm.reliability(gaps, "q1, q2, q3, q4", "q2").n == 58


def test_scores_warn_of_a_wrong_key_and_rare_high_answers_are_no_missing_codes():
    with pytest.warns(lmm.AnalysisWarning, match="q3 runs against the other items"):
        lmm.add_scores(DATA, {"mood": ITEMS}, reverse="q3")
    floored = (DATA - 3).clip(0)
    floored.iloc[:3] = [[4], [7], [9]] * np.ones(4)
    floored.iloc[0, 0] = 5
    assert lmm.reliability(floored).n == 60


def test_labelled_answers_in_an_spss_file_are_scored_by_their_codes(tmp_path):
    labels = dict(enumerate(["never", "rarely", "sometimes", "often", "always"], 1))
    # Nobody answers "rarely" to q1, so its levels' positions are not its codes.
    data = DATA.assign(q1=DATA.q1.replace(2, 1), sex=[1, 2] * 30)
    by_column = dict.fromkeys(ITEMS, labels) | {"sex": {1: "woman", 2: "man"}}
    pyreadstat.write_sav(data, path := tmp_path / "survey.sav", variable_value_labels=by_column)
    scored = lmm.add_scores(path, {"mood": "q*"})
    assert scored.mood.tolist() == pytest.approx(data[ITEMS].mean(axis=1))
    assert scored.sex[0] == "woman"
    men = lmm.reliability(path, "q*", exclude="sex == 'woman'")
    assert men.scores.tolist() == pytest.approx(scored.mood[1::2])
    assert "1 = never, 2 = rarely" in men.text()


def test_two_items_have_no_omega_and_more_items_than_people_have_both():
    assert lmm.reliability(DATA, ["q1", "q2"]).to_frame().estimate.isna().tolist() == [False, True]
    rng = np.random.default_rng(2)
    found = lmm.reliability(rng.normal(size=(20, 1)) + rng.normal(size=(20, 30))).to_frame()
    assert ((found.lower < 30 / 31) & (found.upper > 30 / 31)).all()


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (
            DATA.assign(q3=DATA.q3.mask(DATA.index == 7, 99)),
            {"items": ITEMS},
            r"'q3' holds 99 .*missing=\[99\]",
        ),
        (DATA.assign(q3=DATA.q3.mask(DATA.index == 7, -9)), {"items": ITEMS}, "'q3' holds -9"),
        (DATA.assign(q3=DATA.q3.mask(DATA.index == 7, 6)), {"limits": (1, 5)}, "outside the limits"),
        (DATA.assign(age=np.arange(18, 78)), {}, "'age'.*name the items"),
        (DATA.assign(q3=DATA.q3.mask(DATA.index == 7, 9)), {}, "'q3' holds 9 "),
        ((DATA * 19).assign(q3=DATA.q3.mask(DATA.index == 7, 999)), {"items": ITEMS}, "'q3' holds 999"),
        (DATA.assign(mean=DATA.mean(axis=1)), {"items": [*ITEMS, "mean"]}, "follows exactly from the others"),
        (DATA.assign(mean=DATA.mean(axis=1).round(1)), {}, "'mean' follows almost exactly"),
        (DATA.assign(q_total=DATA.sum(axis=1)), {"items": "q*"}, "'q_total'"),
        (DATA.assign(q4=3), {}, "'q4' has zero variance"),
        (DATA.assign(q4=["agree", "disagree"] * 30), {"items": ITEMS}, "numeric answers"),
        (DATA, {"reverse": ["q5"]}, "no column 'q5' among the items"),
        (DATA, {"items": "q1"}, "at least 2"),
        (DATA.head(3), {}, "too few"),
    ],
)
def test_bad_input_names_its_cause(data, options, message):
    with pytest.raises(lmm.Error, match=message):
        lmm.reliability(data, **options)
