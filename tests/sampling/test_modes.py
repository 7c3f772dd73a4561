"""Posteriors with several modes, held to integration over a grid."""

from contextlib import nullcontext

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import lmmformula as lmm
from lmmformula.backends.compiled.assembly import assemble
from lmmformula.posterior.several_modes import plan_search
from lmmformula.sampling.cell_quadrature import CellQuadrature
from lmmformula.sampling.mixture import Mixture
from lmmformula.sampling.mode_search import find_modes
from tests.sampling.agreement import assert_share, without_integration

pytestmark = pytest.mark.filterwarnings("ignore:The posterior has . separate modes")
P = lmm.prior


def assert_follows_grid(fit, name, grid, log_density, cuts=()):
    """`log_density` is of the data and this parameter together."""
    assert fit.convergence.converged
    mass = np.exp(log_density - special.logsumexp(log_density))
    for cut in (*cuts, *grid[np.searchsorted(mass.cumsum(), [0.1, 0.3, 0.7, 0.9])]):
        assert_share(
            fit._posterior.draws[name] <= cut + (grid[1] - grid[0]) / 2, mass[grid <= cut].sum(), cut
        )
    evidence = fit.log_marginal_likelihood()
    expected = special.logsumexp(log_density) + np.log(grid[1] - grid[0])
    assert evidence.value == pytest.approx(expected, abs=4 * evidence.se + 0.01)


@pytest.mark.parametrize(("slope", "seed"), [(1, 1), (-1, 2), (2, 3)])
def test_reported_directions_follow_the_shown_ones(slope, seed):
    rng = np.random.default_rng(seed)
    shown = rng.uniform(-np.pi, np.pi, 200)
    data = pd.DataFrame({"shown": shown, "reported": rng.vonmises(slope * shown, 8)})
    fit = lmm.fit("reported ~ shown", data, "von_mises", link="identity", seed=seed, cores=1)
    grid = np.linspace(-6, 6, 12001)
    best = grid[np.abs(np.exp(1j * (data.reported.to_numpy() - grid[:, None] * shown)).sum(axis=1)).argmax()]
    found = fit.fixef().loc["shown"]
    assert fit.convergence.converged and not fit.convergence.notes
    assert found.estimate == pytest.approx(best, abs=0.3 * found.est_error)


@pytest.mark.parametrize(("frequency", "seed"), [(8, 1), (3.3, 2), (13, 3)])
def test_a_frequency_is_found_among_its_false_modes(frequency, seed):
    rng = np.random.default_rng(seed)
    t = rng.uniform(0, 10, 120)
    data = pd.DataFrame({"t": t, "y": rng.normal(np.sin(frequency * t), 0.5)})
    formulas = ["y ~ sin(w * t)", "w ~ 1", "sigma = 0.5", "nl = TRUE"]
    fit = lmm.fit(formulas, data, prior=P("normal(6, 4)", nlpar="w"), seed=seed, cores=1)
    grid = np.linspace(-20, 30, 100_001)
    log_density = stats.norm.logpdf(data.y, np.sin(grid[:, None] * t), 0.5).sum(axis=1) + stats.norm.logpdf(
        grid, 6, 4
    )
    assert_follows_grid(fit, "b_w_Intercept", grid, log_density)


def test_a_frequency_is_found_with_its_amplitude_phase_and_people():
    rng = np.random.default_rng(4)
    t, who = rng.uniform(0, 6, 400), np.arange(400) % 10
    data = pd.DataFrame(
        {"t": t, "id": who, "y": rng.normal(rng.normal(size=10)[who] + np.sin(8 * t + 2), 0.5)}
    )
    formulas = ["y ~ m + a * sin(w * t + p)", "m ~ 1 + (1 | id)", "a + w + p ~ 1", "nl = TRUE"]
    priors = {"m": "normal(0, 2)", "a": "lognormal(0, 1)", "w": "uniform(1, 15)", "p": "uniform(-3.15, 3.15)"}
    fit = lmm.fit(formulas, data, prior=[P(x, nlpar=k) for k, x in priors.items()], seed=1, cores=1)
    found = fit.fixef().loc["w_Intercept"]
    assert fit.convergence.converged and found.est_error < 0.05
    assert found.estimate == pytest.approx(8, abs=3.5 * found.est_error)


@pytest.mark.parametrize("centre", [0.0, 0.3])
def test_mirrored_student_slopes_keep_their_mass(centre):
    rng = np.random.default_rng(1)
    x = rng.uniform(-2, 2, 30)
    y = rng.normal(2 * x, 0.3)
    data = pd.DataFrame({"x": np.r_[x, x], "y": np.r_[y, -y]})
    fit = lmm.fit(
        ["y ~ 0 + x", "nu = 1.5", "sigma = 0.3"], data, "student", prior=P(f"normal({centre}, 1.5)"), seed=1
    )
    grid = np.linspace(-5, 5, 10_001)
    log_density = stats.t.logpdf(data.y, 1.5, grid[:, None] * data.x.to_numpy(), 0.3).sum(axis=1)
    log_density += stats.norm.logpdf(grid, centre, 1.5)
    assert_follows_grid(fit, "b_x", grid, log_density, cuts=[0.0])
    assert "2 separate modes" in str(fit) and "b_x" in fit.convergence.notes[0]
    result = fit.bayes_factor("x")
    expected = special.logsumexp(log_density) + np.log(0.001) - stats.t.logpdf(data.y, 1.5, 0, 0.3).sum()
    assert result.log_bf10 == pytest.approx(expected, abs=4 * result.log_bf10_se + 0.01)


@pytest.mark.parametrize("centre", [0.0, 1.0])
def test_both_signs_of_a_width_keep_their_mass(centre, tmp_path):
    rng = np.random.default_rng(2)
    x = rng.uniform(-4, 4, 80)
    data = pd.DataFrame({"x": x, "y": rng.normal(np.exp(-((x / 1.5) ** 2)), 0.1)})
    formulas = ["y ~ exp(-(x / w)^2)", "w ~ 1", "sigma = 0.1", "nl = TRUE"]
    fit = lmm.fit(formulas, data, prior=P(f"normal({centre}, 2)", nlpar="w"), seed=1, cores=1)
    grid = np.linspace(-5, 5, 10_000)
    log_density = stats.norm.logpdf(data.y, np.exp(-((x / grid[:, None]) ** 2)), 0.1).sum(axis=1)
    assert_follows_grid(
        fit, "b_w_Intercept", grid, log_density + stats.norm.logpdf(grid, centre, 2), cuts=[0.0]
    )
    fit.save(tmp_path / "fit.nc")
    assert lmm.load(tmp_path / "fit.nc").convergence.notes == fit.convergence.notes


def test_a_heavy_tailed_prior_that_the_data_contradict_keeps_its_own_mode():
    data = pd.DataFrame({"x": np.tile([-1.0, 1.0], 50)}).assign(
        y=lambda d: 0.6 * d.x + np.repeat([-1.0, 1.0], 50)
    )
    fit = lmm.fit(["y ~ 0 + x", "sigma = 1"], data, prior=P("student_t(4, 0, 0.005)"), seed=1, cores=1)
    grid = np.linspace(-1, 2, 30_001)
    log_density = stats.norm.logpdf(data.y, grid[:, None] * data.x.to_numpy()).sum(axis=1)
    assert_follows_grid(fit, "b_x", grid, log_density + stats.t.logpdf(grid, 4, 0, 0.005), cuts=[0.1])


def test_both_signs_of_a_loading_keep_their_mass():
    rng = np.random.default_rng(3)
    data = pd.DataFrame({"id": np.arange(300) % 30}).assign(
        y=lambda d: rng.normal(rng.normal(0, 2, 30)[d.id])
    )
    formulas = ["y ~ loading * score", "loading ~ 1", "score ~ 0 + (1 | id)", "nl = TRUE"]
    priors = [P("normal(0, 2)", nlpar="loading"), P("constant(1)", "sd", nlpar="score")]
    fit = lmm.fit(formulas, data, prior=priors, seed=1, cores=1)
    assert fit.convergence.converged
    assert_share(fit._posterior.draws["b_loading_Intercept"] > 0, 0.5)
    # Each draw's effects belong to its own mode.
    assert np.corrcoef(fit.predict().estimate, data.groupby("id").y.transform("mean"))[0, 1] > 0.99


def test_more_modes_than_can_be_weighed_is_no_convergence():
    t = np.arange(40.0) % 4
    data = pd.DataFrame({"t": t, "y": np.random.default_rng(1).normal(np.sin(t), 0.3)})
    formulas = ["y ~ sin(w * t)", "w ~ 1", "nl = TRUE"]
    with pytest.warns(lmm.AnalysisWarning, match="more than 8 separate modes"):
        fit = lmm.fit(formulas, data, prior=P("normal(0, 40)", nlpar="w"), seed=1, cores=1)
    assert not fit.convergence.converged


def test_a_formula_that_divides_by_the_priors_median_is_fitted():
    t = np.linspace(0, 10, 60)
    data = pd.DataFrame({"t": t, "y": np.random.default_rng(1).normal(100 * special.expit((t - 5) / 1.5), 3)})
    priors = [P("normal(100, 50)", nlpar="a"), P("normal(5, 5)", nlpar="b"), P("normal(0, 5)", nlpar="c")]
    fit = lmm.fit(
        ["y ~ a / (1 + exp((b - t) / c))", "a + b + c ~ 1", "nl = TRUE"], data, prior=priors, seed=1
    )
    table = fit.fixef()
    assert fit.convergence.converged
    assert (np.abs(table.estimate - [100, 5, 1.5]) < 3.5 * table.est_error).all()


@pytest.mark.parametrize("integrated", [True, False])
def test_a_normal_prior_that_the_data_contradict_may_or_may_not_give_way(integrated):
    x = np.tile([-1.0, 1.0], 10)
    data = pd.DataFrame({"x": x, "y": 3 * x + np.repeat([-0.1, 0.1], 10)})
    with nullcontext() if integrated else without_integration():
        fit = lmm.fit("y ~ 0 + x", data, prior=[P("normal(0, 0.27)"), P("exponential(0.3)", "sigma")], seed=1)
        grid, log_sigmas = np.linspace(-1.5, 3.5, 2501), np.linspace(-4, 3, 701)
        squares, sigmas = np.sum((data.y.to_numpy() - grid[:, None] * x) ** 2, axis=1), np.exp(log_sigmas)
        joint = -squares[:, None] / sigmas**2 / 2 - 19 * log_sigmas - 10 * np.log(2 * np.pi) - 0.3 * sigmas
        log_density = special.logsumexp(joint, axis=1) + np.log(0.3 * 0.01) + stats.norm.logpdf(grid, 0, 0.27)
        assert 0.1 < special.softmax(log_density)[grid > 2].sum() < 0.9
        assert_follows_grid(fit, "b_x", grid, log_density, cuts=[2.0])


def test_a_shared_mean_may_side_with_either_condition():
    noise = stats.norm.ppf((np.arange(40) + 0.5) / 40)
    data = pd.DataFrame({"a": np.repeat(["l", "r"], 40), "y": np.r_[noise - 4, noise + 4]})
    fit = lmm.fit(["y ~ 1", "sigma ~ 0 + a"], data, seed=1, cores=1)
    assert fit.convergence.converged
    assert_share(fit._posterior.draws["b_Intercept"] > 0, 0.5)


def test_modes_that_different_samplers_drew_keep_the_statistics_that_they_share():
    by_nuts = {"diverging": np.zeros((1, 2), bool), "energy": np.ones((1, 2))}
    by_slices = {"diverging": np.ones((1, 2), bool)}
    mixed = Mixture([], [], np.array([[0, 1]]), None).mixed([by_nuts, by_slices])
    assert {name: x.tolist() for name, x in mixed.items()} == {"diverging": [[False, True]]}


def test_rival_modes_are_weighed_on_every_trial_and_not_on_a_quadrature():
    rng = np.random.default_rng(1)
    data = pd.DataFrame({"id": np.arange(2400) % 4, "rt": 0.3 + rng.wald(0.3, 1, 2400)})
    specification = lmm.Model("rt ~ (1 | id)", data, "shifted_lognormal")._specification
    assembly = assemble(specification)
    quadrature = CellQuadrature(assembly.program)
    modes = find_modes(quadrature, plan_search(specification, assembly))
    rows = [
        sum(len(term.weights) for term in x.terms) for x in (quadrature.for_pilot(), quadrature.full, *modes)
    ]
    assert rows[0] < rows[1] / 2 and set(rows[2:]) == {rows[1]}
