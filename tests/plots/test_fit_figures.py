"""The numbers that the figures of a fit draw, read back from their artists."""

from io import BytesIO
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from scipy import special, stats

import lmmformula as lmm
from lmmformula.plots.fits.catalogue import standard_figures
from lmmformula.plots.parts import text_width, wrapped

QUICK = {"chains": 2, "draws": 300, "seed": 1, "cores": 1, "progress": False}
pytestmark = pytest.mark.filterwarnings("ignore::lmmformula.AnalysisWarning")


@pytest.fixture(autouse=True)
def close_figures():
    yield
    pyplot.close("all")


def drawn(axes, label):
    return [artist for artist in axes.get_children() if artist.get_label() == label]


def points(axes, label, which=0):
    return drawn(axes, label)[which].get_xydata().T


def segments(axes, label, which=0):
    return np.array(drawn(axes, label)[which].get_segments())


def band(axes, x, which=0):
    corners = drawn(axes, "interval")[which].get_paths()[0].vertices
    return np.array([np.sort(corners[corners[:, 0] == at, 1])[[0, -1]] for at in x])


def draws(fit, name):
    return fit.idata.posterior[name].values.ravel()


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(0)
    table = pd.MultiIndex.from_product([range(8), ["a", "b"], range(25)], names=["id", "cond", "trial"])
    table = table.to_frame(index=False).assign(x=lambda t: rng.uniform(0, 4, len(t)))
    table["age"] = np.where(table.id < 3, "old", "young")
    person = rng.normal(size=(2, 8))[:, table.id]
    table["y"] = person[0] + (0.4 + 0.4 * person[1]) * table.x + (table.cond == "b") + rng.normal(size=400)
    table["count"] = rng.poisson(np.exp(0.3 * table.x + (table.cond == "b")))
    table["rating"] = np.digitize(table.y, [0, 1, 2.5]) + 1
    table["size"] = table.trial % 5 - 2.0
    table["yes"] = rng.random(400) < special.ndtr(table["size"] - 0.5 * person[0] - 0.6 * (table.cond == "b"))
    return table


@pytest.fixture(scope="module")
def fit(data):
    return lmm.fit("y ~ x * cond + age + (x | id)", data, **QUICK)


def test_densities_and_traces_are_the_draws(fit):
    density, trace = fit.plot("x", level=0.8).axes
    slope = draws(fit, "b_x")
    x, height = density.lines[0].get_data()
    assert np.trapezoid(height, x) == pytest.approx(1, abs=0.02)
    assert np.average(x, weights=height) == pytest.approx(slope.mean(), abs=0.05 * slope.std())
    assert points(density, "estimate")[0] == pytest.approx([slope.mean()] * 2)
    (shaded,) = density.patches
    assert shaded.get_x() + np.array([0, shaded.get_width()]) == pytest.approx(np.quantile(slope, [0.1, 0.9]))
    assert np.concatenate([line.get_ydata() for line in trace.lines]) == pytest.approx(slope)
    assert {axes.get_title("left") for axes in fit.plot().axes[::2]} == set(fit.summary().to_frame().index)


def test_a_forest_puts_each_persons_interval_beside_their_name(fit):
    first, second = fit.plot_groups().axes
    names = [label.get_text() for label in first.get_yticklabels()]
    expected = fit.derive("x", by="id").to_frame().loc[names]
    assert points(second, "estimate")[0] == pytest.approx(expected.estimate.values)
    assert segments(second, "interval")[..., 0] == pytest.approx(expected[["lower", "upper"]].values)
    assert points(second, "population")[0, 0] == pytest.approx(fit.slopes("x", summary=False).mean().item())


def test_a_new_participant_follows_the_mixture_of_normals(fit):
    (axes,) = fit.plot_new_participant("x").axes
    x, height = points(axes, "density")
    expected = stats.norm.pdf(x[:, None], draws(fit, "b_x"), draws(fit, "sd_id__x")).mean(axis=1)
    # A kernel estimate from 100,000 values has a standard error of about 1% of its peak.
    assert height == pytest.approx(expected, abs=0.04 * expected.max())
    assert f"{fit.prevalence('x').estimate:.1%}" in axes.get_title()


def test_lines_and_bands_average_over_the_other_factors(fit, data):
    (axes,) = fit.plot_effects("x:cond", level=0.9).axes
    x, y = points(axes, "estimate", 1)
    start = draws(fit, "b_Intercept") + draws(fit, "b_condb") + draws(fit, "b_ageyoung") / 2
    expected = start + x[:, None] * (draws(fit, "b_x") + draws(fit, "b_x:condb"))
    assert [x[0], x[-1]] == [data.x.min(), data.x.max()]
    assert y == pytest.approx(expected.mean(axis=1))
    assert band(axes, x, 1) == pytest.approx(np.quantile(expected, [0.05, 0.95], axis=1).T)
    assert pytest.approx(data.query("cond == 'b'")[["x", "y"]].values) == points(axes, "data", 1).T
    assert "90% credible" in axes.figure.get_supxlabel()


def test_a_persons_line_keeps_their_own_group(fit):
    (axes,) = fit.plot_effects("x:age", at={"cond": "a"}).axes
    old, young = (segments(axes, "people", which) for which in (0, 1))
    assert (len(old), len(young)) == (3, 5)
    new = pd.DataFrame({"x": young[1, :, 0], "id": 4, "age": "young", "cond": "a"})
    assert young[1, :, 1] == pytest.approx(fit.predict(new).estimate.values)
    assert len(points(axes, "data", 0)[0]) == 3 * 25


def test_a_factor_shows_each_persons_observed_mean(fit, data):
    (axes,) = fit.plot_effects("cond").axes
    assert points(axes, "data")[1] == pytest.approx(data.groupby(["id", "cond"]).y.mean().values)


@pytest.fixture(scope="module")
def counts(data):
    return lmm.fit("count ~ x + cond + age", data, family="poisson", **QUICK)


def test_effects_through_a_link_are_the_marginal_means(counts, data):
    (axes,) = counts.plot_effects("cond").axes
    means = counts.means("cond", scale="response")
    assert points(axes, "estimate")[1] == pytest.approx(means.estimate.values)
    assert segments(axes, "interval")[..., 1] == pytest.approx(means[["lower", "upper"]].values)


def test_bars_of_counts_add_up_and_follow_the_poisson(counts, data):
    (axes,) = counts.pp_check().axes
    heights = np.array([bar.get_height() for bar in axes.containers[0]])
    assert heights == pytest.approx(np.bincount(data["count"].clip(upper=len(heights) - 1)) / 400)
    rates = counts.predict().estimate.values
    expected = stats.poisson.pmf(np.arange(len(heights) - 1)[:, None], rates).mean(axis=1)
    assert points(axes, "predicted")[1, :-1] == pytest.approx(expected, abs=4 * np.sqrt(0.15 / 400 / 200))


def test_the_histogram_is_of_the_data_and_its_line_of_the_model(fit, data):
    axes = fit.pp_check(by="cond").axes[1]
    heights, edges, _ = drawn(axes, "observed")[0].get_data()
    rows = data.cond == "b"
    assert heights * np.diff(edges) == pytest.approx(np.histogram(data.y[rows], edges)[0] / 200)
    mean = fit.predict()[rows]
    spread = np.hypot(mean.est_error, draws(fit, "sigma").mean()).values
    expected = np.diff(stats.norm.cdf(edges[:, None], mean.estimate.values, spread).mean(axis=1))
    shares = points(axes, "predicted")[1] * np.diff(edges)
    assert shares == pytest.approx(expected, abs=4 * np.sqrt(expected.max() / 200 / 200))


def test_checks_of_quantiles_and_means_repeat_exactly(fit, data):
    (axes,) = fit.pp_check("quantiles", by="cond").axes
    expected = data.groupby("cond").y.quantile([0.1, 0.3, 0.5, 0.7, 0.9])
    assert points(axes, "observed")[1] == pytest.approx(expected.values)
    first, second = (fit.pp_check("means", by="id").axes[0] for _ in range(2))
    assert points(first, "observed")[1] == pytest.approx(data.groupby("id").y.mean().values)
    assert np.array_equal(points(first, "predicted"), points(second, "predicted"))


def test_a_row_counts_as_often_as_its_weight(data):
    table = data.assign(w=data.trial % 3)
    (axes,) = lmm.fit("y | weights(w) ~ cond", table, **QUICK).pp_check("means").axes
    expected = [np.average(rows.y, weights=rows.w) for _, rows in table.groupby("cond")]
    assert points(axes, "observed")[1] == pytest.approx(expected)


def test_a_number_that_only_a_group_term_makes_a_factor_is_averaged_over(data):
    fit = lmm.fit("y ~ x + (0 + factor(size) || id)", data, **QUICK)
    x, y = segments(fit.plot_effects().axes[0], "people")[2, 0]
    assert y == pytest.approx(
        fit.predict(pd.DataFrame({"x": x, "id": 2, "size": range(-2, 3)})).estimate.mean()
    )


def test_censored_counts_fill_the_last_bar(data):
    table = data.assign(seen=data["count"].clip(upper=4))
    (axes,) = lmm.fit("seen | cens(count > 4) ~ x", table, family="poisson", **QUICK).pp_check().axes
    heights = [bar.get_height() for bar in axes.containers[0]]
    assert heights == pytest.approx(np.bincount(data["count"].clip(upper=5)) / 400)
    assert axes.get_xticklabels()[0].get_text() == "5+"
    assert points(axes, "predicted")[1].sum() == pytest.approx(1)


def test_a_check_of_choices_shows_each_alternatives_share():
    picks = np.random.default_rng(0).choice(3, 120, p=[0.5, 0.3, 0.2])
    table = pd.DataFrame({"task": np.repeat(range(120), 3), "brand": list("abc") * 120})
    table["chosen"] = np.eye(3)[picks].ravel()
    (axes,) = (
        lmm.fit("chosen | set(task) ~ brand", table, family="multinomial_logit", **QUICK).pp_check().axes
    )
    assert points(axes, "observed")[1] == pytest.approx(np.bincount(picks) / 120)
    assert points(axes, "predicted")[1].sum() == pytest.approx(1)


def test_any_parameter_can_be_drawn(data):
    fit = lmm.fit(["y ~ x", "sigma ~ cond"], data, **QUICK)
    (axes,) = fit.plot_effects(dpar="sigma").axes
    base = draws(fit, "b_sigma_Intercept")
    expected = np.exp([base, base + draws(fit, "b_sigma_condb")]).mean(axis=1)
    assert points(axes, "estimate")[1] == pytest.approx(expected)
    assert not drawn(axes, "data")


def test_an_ordinal_fit_draws_each_answers_probability(data):
    fit = lmm.fit("rating ~ cond", data, family="cumulative", **QUICK)
    (axes,) = fit.plot_effects().axes
    below = [special.expit(draws(fit, f"b_Intercept[{k}]") - draws(fit, "b_condb")).mean() for k in (1, 2, 3)]
    assert [points(axes, "estimate", k)[1, 1] for k in range(4)] == pytest.approx(np.diff([0, *below, 1]))
    shares = pd.crosstab(data.cond, data.rating, normalize="index")
    assert drawn(axes, "data")[2].get_offsets()[:, 1].tolist() == pytest.approx(shares[3].tolist())
    heights = [bar.get_height() for bar in fit.pp_check().axes[0].containers[0]]
    assert heights == pytest.approx(shares.mean().tolist())


def test_psychometric_curves_lie_over_the_observed_proportions(data):
    fit = lmm.fit("yes | stim(size) ~ 0 + cond + (1 | id)", data, family="psychometric", **QUICK)
    (axes,) = fit.plot_effects().axes
    x, y = points(axes, "estimate", 1)
    expected = special.ndtr((x[:, None] - draws(fit, "b_condb")) / draws(fit, "noise"))
    assert y == pytest.approx(expected.mean(axis=1))
    own = fit.predict(pd.DataFrame({"size": x, "cond": "b", "id": 5}))
    assert segments(axes, "people", 1)[5, :, 1] == pytest.approx(own.estimate.values)
    shares = data.query("cond == 'b'").groupby("size").yes.mean().reset_index().values
    assert np.asarray(drawn(axes, "data")[1].get_offsets()) == pytest.approx(shares)
    assert pytest.approx(shares) == points(fit.pp_check().axes[1], "observed").T


@pytest.fixture(scope="module")
def diffusion():
    rng = np.random.default_rng(3)
    table = pd.DataFrame({"cond": np.repeat(["easy", "hard"], 200), "side": rng.choice(["l", "r"], 400)})
    drift = np.where(table.cond == "easy", 1.5, 0.5) * np.where(table.side == "r", 1, -1)
    paths = np.cumsum(rng.normal(0.002 * drift[:, None], 0.002**0.5, (400, 2500)), axis=1)
    steps = (np.abs(paths) > 0.6).argmax(axis=1)
    table["rt"], table["key"] = 0.3 + 0.002 * steps, np.where(paths[np.arange(400), steps] > 0, "r", "l")
    return lmm.fit("rt | dec(key) + target(side) ~ 0 + cond", table, family="wiener", **QUICK), table


def test_a_diffusion_check_mirrors_errors_and_shows_accuracy_and_quantiles(diffusion):
    fit, table = diffusion
    _, hard, accuracy, _, errors = fit.pp_check().axes
    is_error = table.key != table.side
    heights, edges, _ = drawn(hard, "observed")[1].get_data()
    times = table.rt[is_error & (table.cond == "hard")]
    assert -heights * np.diff(edges) == pytest.approx(np.histogram(times, edges)[0] / 200)
    assert points(errors, "observed")[1, 5:] == pytest.approx(
        times.quantile([0.1, 0.3, 0.5, 0.7, 0.9]).values
    )
    assert points(accuracy, "observed")[1] == pytest.approx(1 - is_error.groupby(table.cond).mean().values)
    pull, bias = -2 * draws(fit, "b_condhard") * draws(fit, "bs"), draws(fit, "bias")
    sides = np.where(table.side[200:] == "r", bias[:, None], 1 - bias[:, None])
    expected = (np.expm1(pull[:, None] * sides) / np.expm1(pull[:, None])).mean()
    assert points(accuracy, "predicted")[1, 1] == pytest.approx(expected, abs=4 * np.sqrt(0.5 / 200 / 200))


def test_the_accumulation_diagram_has_the_fitted_values(diffusion):
    fit, _ = diffusion
    (axes,) = fit.plot_accumulation().axes
    bs, ndt = draws(fit, "bs"), draws(fit, "ndt")
    assert points(axes, "boundary")[1] == pytest.approx([bs.mean()] * 2)
    assert points(axes, "start").ravel() == pytest.approx([ndt.mean(), (draws(fit, "bias") * bs).mean()])
    for which, name in enumerate(["b_condeasy", "b_condhard"]):
        run, rise = np.diff(points(axes, "drift", which)).ravel()
        assert rise / run == pytest.approx(draws(fit, name).mean())
    titles = [entry.title for entry in standard_figures(fit._posterior)]
    assert titles == ["Effects", "Evidence accumulation", "Posterior predictive check", "Chains"]


@pytest.mark.filterwarnings("error::UserWarning", "ignore::lmmformula.AnalysisWarning")
@pytest.mark.parametrize("people", [3, 300])
def test_awkward_labels_stay_text_and_inside_the_figure(people):
    rng = np.random.default_rng(0)
    levels = [
        "一致条件（矢印がすべて同じ向き）",
        "_a level with a very long label, which goes on and on",
        r"$\frac{",
    ]
    table = pd.DataFrame({"参加者": np.repeat([f"参加者の名前 {k} $a$" for k in range(people)], 6)})
    table["$x_1$"], table["反応 時間"] = np.resize(levels, len(table)), rng.normal(size=len(table))
    fit = lmm.fit("`反応 時間` ~ `$x_1$` + (1 | 参加者)", table, **QUICK)
    figures = [entry.make() for entry in standard_figures(fit._posterior)]
    assert (figures[0].axes[0].get_xlabel(), figures[0].axes[0].get_ylabel()) == ("$x_1$", "反応 時間")
    assert len(points(figures[1].axes[0], "estimate")[0]) == people
    for figure in figures:
        figure.savefig(BytesIO(), format="png", dpi=60)
        box, (width, height) = figure.get_tightbbox(), figure.get_size_inches()
        assert min(box.x0, box.y0, width - box.x1, height - box.y1) > -0.05


@pytest.mark.parametrize("seed", range(5))
def test_a_wrapped_label_fits_and_keeps_its_end(seed):
    rng = np.random.default_rng(seed)
    for _ in range(100):
        text = "".join(rng.choice(list("abc_:反応"), rng.integers(1, 90)))
        width, most = int(rng.integers(12, 40)), int(rng.integers(1, 4))
        lines = wrapped(text, width, most).split("\n")
        assert len(lines) <= most and max(map(text_width, lines)) <= width
        assert "".join(lines) == text or text.endswith(lines[-1].partition("…")[2])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda fit: fit.plot("z"), "no parameter 'z'"),
        (lambda fit: fit.plot_effects("cnd"), "Did you mean 'cond'"),
        (lambda fit: fit.plot_effects(dpar="sigma"), "no formula for 'sigma'"),
        (lambda fit: fit.plot_effects(at={"cond": "c"}), "Its levels are a, b"),
        (lambda fit: fit.plot_effects(at={"x": "high"}), "is a number"),
        (lambda fit: fit.plot_effects(by="person"), "no grouping factor"),
        (lambda fit: fit.plot_groups("condb"), "does not vary"),
        (lambda fit: fit.plot_accumulation(), "wiener"),
        (lambda fit: fit.pp_check("bars"), "It has histogram, quantiles, means"),
        (lambda fit: fit.pp_check(by="trial"), "read no column 'trial'"),
        (lambda fit: fit.pp_check(draws=1), "at least 20"),
    ],
)
def test_bad_requests_are_explained_and_leave_no_figure_open(fit, call, message):
    pyplot.close("all")  # those of other tests
    with pytest.raises(lmm.Error, match=message):
        call(fit)
    assert not pyplot.get_fignums()


def test_panels_by_a_predictor_do_not_repeat_their_titles_in_the_note(data):
    figure = lmm.fit("y ~ cond + age + x", data, **QUICK).plot_effects("cond", panels="age")
    note = " ".join(figure.get_supxlabel().split())
    assert note.count("At ") == 1 and "At x = " in note and "age =" not in note


def test_the_labels_of_forty_people_stand_apart():
    table = pd.DataFrame({"id": np.repeat([f"p{k:02}" for k in range(40)], 3)})
    table["y"] = np.random.default_rng(0).normal(size=120)
    figure = lmm.fit("y ~ (1 | id)", table, **QUICK).pp_check("stat", by="id")
    figure.draw_without_rendering()
    boxes = [label.get_window_extent() for label in figure.axes[0].get_xticklabels()]
    assert len(boxes) == 40
    assert min(right.x0 - left.x1 for left, right in pairwise(boxes)) > 0.05 * figure.dpi
