"""Cross-validation over whole people, and refits, against the closed forms of the normal model."""

import numpy as np
import pytest
from scipy import special, stats

import lmmformula as lmm
from tests.studies import FORMULAS, study


def marginal_log_likelihoods(fit, rows):
    """Of one person's rows, with their intercept and slope integrated out, for some of the draws."""
    z = np.column_stack([np.ones(len(rows)), rows.x == "b"])
    names = ["b_Intercept", "b_xb", "sd_id__Intercept", "sd_id__xb", "cor_id__Intercept__xb", "sigma"]
    found = []
    for *b, first, second, r, sigma in zip(*(fit.derive(name).draws[::4] for name in names), strict=True):
        effects = np.array([[first**2, r * first * second], [r * first * second, second**2]])
        found.append(
            stats.multivariate_normal.logpdf(rows.y, z @ b, z @ effects @ z.T + sigma**2 * np.eye(len(z)))
        )
    return np.array(found)


@pytest.mark.parametrize(("trials", "slope_sd"), [(2, 0), (8, 3)])
def test_a_person_is_left_out_with_their_effects_integrated_out(trials, slope_sd):
    data = study(np.random.default_rng(1), people=20, trials=trials, slope_sd=slope_sd)
    fit = lmm.fit(FORMULAS["within"], data, seed=1)
    exact = [
        np.log(1000) - special.logsumexp(-marginal_log_likelihoods(fit, data[data.id == k])) for k in range(4)
    ]
    result = fit.loo(by="id")
    assert result.n_data_points == 20 and "Each level of id" in str(result)
    assert result.elpd_i.values[:4] == pytest.approx(exact, abs=0.15)


def test_a_person_with_a_high_pareto_k_is_left_out_of_a_refit():
    data = study(np.random.default_rng(2), people=12, trials=6)
    data.loc[data.id == 0, "y"] += 600
    priors = [lmm.prior("normal(0, 300)", x) for x in ("b", "sd", "sigma")] + [
        lmm.prior("normal(600, 300)", "Intercept")
    ]
    fit, others = (lmm.fit(FORMULAS["within"], x, prior=priors, seed=1) for x in (data, data[data.id > 0]))
    with pytest.warns(lmm.AnalysisWarning, match="unreliable for id 0"):
        fit.loo(by="id", refit=False)
    exact = marginal_log_likelihoods(others, data[data.id == 0])
    weights = np.exp(exact - exact.max())
    error = weights.std() / weights.mean() / 1000**0.5
    assert fit.loo(by="id").elpd_i.values[0] == pytest.approx(
        special.logsumexp(exact) - np.log(1000), abs=4 * error
    )


def test_a_row_with_a_high_pareto_k_gets_its_exact_predictive_density():
    x = np.append(np.linspace(-1, 1, 29), 40)
    y = x + np.random.default_rng(3).normal(size=30) + 15 * (x > 1)
    priors = [lmm.prior("normal(0, 1000)", name) for name in ("b", "Intercept")]
    line, spread = np.polyfit(x[:-1], y[:-1], 1), np.sqrt(1 + 1 / 29 + 1600 / (x[:-1] @ x[:-1]))
    exact = stats.norm.logpdf(y[-1], np.polyval(line, 40), spread)
    # The true k is 0.99, but its estimate is noisy, so not every run finds it high.
    results = [
        lmm.fit(["y ~ x", "sigma = 1"], {"x": x, "y": y}, prior=priors, seed=k).loo() for k in range(5)
    ]
    refitted = [result.elpd_i.values[-1] for result in results if result.refitted]
    assert len(refitted) >= 2 and refitted == pytest.approx([exact] * len(refitted), abs=0.2)
    assert not any(result.warning for result in results)


def test_people_are_left_out_just_where_their_own_effects_would_hide_the_difference():
    between = study(np.random.default_rng(4), design="between", people=20, effect=1.5)
    fits = [lmm.fit(f"y ~ {terms} + (1 | id)", between, seed=1) for terms in "x1"]
    table, by_row = lmm.compare(fits), lmm.compare(fits, leave_out="row")
    assert "Each level of id was left out" in repr(table) and "Each row" in repr(by_row)
    means = between.groupby("id").y.mean()
    gain = 20 * np.log(means.var(ddof=0) / means.groupby(means.index % 2).var(ddof=0).mean()) - 1
    assert -table.elpd_diff.min() == pytest.approx(gain, abs=1) and by_row.elpd_diff.min() > -gain / 3
    within = study(np.random.default_rng(5), people=12, trials=10)
    for effects, unit in (("1", "row"), ("x", "level of id")):
        fits = [lmm.fit(f"y ~ {terms} + ({effects} | id)", within, seed=1) for terms in "x1"]
        assert f"Each {unit} was left out" in repr(lmm.compare(fits))
