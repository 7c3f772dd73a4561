"""What brms users do next, against simple calculations."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from scipy import stats

import lmmformula as lmm
from tests.pasted.calls import DATA

pytestmark = pytest.mark.filterwarnings("ignore::lmmformula.AnalysisWarning")
QUICK = {"seed": 1, "cores": 1, "progress": False}


@pytest.fixture(scope="module")
def fit():
    return lmm.fit("by ~ x * g + z + (1 | id)", DATA.assign(z=DATA.z.mask(DATA.index == 3)), **QUICK)


def test_the_draws_table_has_brms_columns(fit):
    draws = fit.draws()
    assert len(draws) == 4000 and list(draws[".draw"]) == list(range(1, 4001))
    assert draws[".chain"].max() == 4 and draws[".iteration"].max() == 1000
    assert draws["b_x"].mean() == pytest.approx(fit.fixef().estimate["x"])
    assert draws["r_id[p01,Intercept]"].mean() == pytest.approx(fit.ranef()["id"].estimate["p01"].item())
    assert fit.fixef(summary=False)["x"].to_numpy() == pytest.approx(draws["b_x"].to_numpy())
    assert fit.draws("r_id").shape[1] == 40 + 3
    own, whole = (x(summary=False)["id"] for x in (fit.ranef, fit.coef))
    assert (whole["p01", "Intercept"] - own["p01", "Intercept"]).to_numpy() == pytest.approx(
        draws.b_Intercept
    )
    with pytest.raises(lmm.Error, match="b_y"):
        fit.draws("b_y")


def test_predictions_and_residuals_line_up_with_the_rows_used(fit):
    assert 3 not in fit.data.index and len(fit.data) == 199
    table = fit.predict(with_data=True)
    assert table["x"].equals(DATA.x.drop(3))
    assert (fit.residuals(kind="mean").estimate + table.estimate).to_numpy() == pytest.approx(fit.data["by"])


def test_intervals_direction_and_rope_match_a_normal_posterior(fit):
    row, draws = fit.describe_posterior((-0.05, 0.05)).loc["b_z"], fit.draws()["b_z"]
    normal = stats.norm(draws.mean(), draws.std())
    assert [row.hdi_lower, row.hdi_upper] == pytest.approx(normal.interval(0.95), abs=0.25 * draws.std())
    assert row.pd == pytest.approx(max(normal.cdf(0), normal.sf(0)), abs=0.03)
    inside = np.diff(normal.cdf(np.clip([-0.05, 0.05], row.hdi_lower, row.hdi_upper))).item()
    assert row.in_rope == pytest.approx(inside / 0.95, abs=0.03)


def test_kfold_agrees_with_leave_one_out():
    fit = lmm.fit("a ~ x", DATA, **QUICK)
    assert fit.kfold().elpd == pytest.approx(fit.loo().elpd, abs=2)
    with pytest.raises(lmm.Error, match="at most 200"):
        fit.kfold(201)


def test_kfold_of_whole_people_predicts_worse(fit):
    assert fit.kfold(4, by="id").elpd < fit.kfold(4).elpd - 10


def test_several_terms_are_tested_as_their_marginal_likelihoods_compare():
    prior = [lmm.prior("normal(0, 1)", x) for x in ("Intercept", "sigma")]
    full = lmm.fit("c ~ x + z", DATA, prior=[*prior, lmm.prior("normal(0, 0.5)")], **QUICK)
    null = lmm.fit("c ~ 1", DATA, prior=prior, **QUICK)
    expected = full.log_marginal_likelihood().value - null.log_marginal_likelihood().value
    assert full.bayes_factor(["x", "z"]).log_bf10 == pytest.approx(expected, abs=0.1)


def test_a_fit_of_the_prior_alone_plots_and_predicts():
    prior = "c(prior(normal(3, 2), class = b), prior(normal(0, 1), class = Intercept))"
    fit = lmm.fit("a ~ x + (1 | id)", DATA, prior=prior, sample_prior="only", **QUICK)
    assert stats.kstest(fit.draws()["b_x"], stats.norm(3, 2).cdf).pvalue > 0.001
    ends = fit.predict(pd.DataFrame({"x": [0, 1]}), groups=False).estimate
    assert ends[1] - ends[0] == pytest.approx(3, abs=0.15)
    assert fit.pp_check().axes and fit.plot_effects().axes
    with pytest.raises(lmm.Error, match="seen the data"):
        fit.loo()


@pytest.mark.parametrize(
    "draw",
    [
        lambda fit, ax: fit.plot_halfeye(ax=ax),
        lambda fit, ax: fit.pp_check("dens_overlay", ax=ax),
        lambda fit, ax: fit.pp_check("stat", stat=np.ptp, ax=ax),
        lambda fit, ax: fit.plot_effects("x", ax=ax),
    ],
)
def test_a_figure_is_drawn_in_the_users_axes(fit, draw):
    figure, (left, right) = plt.subplots(1, 2)
    assert draw(fit, right) is figure
    assert right.has_data() and not left.has_data() and len(figure.axes) == 2
    plt.close(figure)


def test_checks_take_any_number_of_people_and_effects_a_panel_a_group(fit):
    assert fit.pp_check("stat", by="id").axes and fit.pp_check("dens_overlay", by="id").axes
    assert sum(x.has_data() for x in fit.plot_effects("x", panels="g").axes) == 2


def test_contrasts_as_weights_and_successive_differences_give_differences_of_means():
    means = DATA.groupby("f").a.mean()
    steps = lmm.fit("a ~ f", DATA, contrasts={"f": "sdif"}, **QUICK).fixef().estimate
    assert steps.to_numpy() == pytest.approx([means.mean(), *np.diff(means)], abs=0.02)
    halves = lmm.fit("a ~ g", DATA, contrasts={"g": [-0.5, 0.5]}, **QUICK).fixef().estimate
    means = DATA.groupby("g").a.mean()
    assert halves.to_numpy() == pytest.approx([means.mean(), *np.diff(means)], abs=0.02)


def test_a_design_with_an_empty_cell_gives_the_means_of_the_others():
    data = DATA[(DATA.g != "b") | (DATA.f != "r")]
    fit = lmm.fit("a ~ g * f", data, **QUICK)
    found = fit.means(["g", "f"]).estimate.dropna()
    assert found.to_numpy() == pytest.approx(data.groupby(["g", "f"]).a.mean().to_numpy(), abs=0.02)
    assert np.isfinite(fit.bayes_factor("g:f").log_bf10)


def test_a_rank_deficient_design_is_fitted_only_under_the_users_priors():
    data = DATA.assign(double=2 * DATA.x)
    with pytest.raises(lmm.Error, match="Priors of your own"):
        lmm.Model("a ~ x + double", data)
    draws = lmm.fit("a ~ x + double", data, prior=lmm.prior("normal(0, 1)"), **QUICK).draws()
    assert (draws.b_x + 2 * draws.b_double).mean() == pytest.approx(
        np.polyfit(data.x, data.a, 1)[0], abs=0.01
    )
    assert ((2 * draws.b_x - draws.b_double) / np.sqrt(5)).std() == pytest.approx(1, abs=0.08)
