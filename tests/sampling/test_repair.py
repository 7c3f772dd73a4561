from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import lmmformula as lmm
from lmmformula.backends.compiled.density import bend, unbend
from lmmformula.sampling import repair, run
from lmmformula.sampling.settings import Settings
from tests.sampling.agreement import assert_same_posterior

BOLD = Settings(4, 1000, 300, 1)
CAREFUL = replace(BOLD, target_accept=0.95)


def attempt(settings, divergences, earlier=(), floor=-np.inf):
    rng = np.random.default_rng([divergences, len(earlier)])
    draws = rng.permutation((x := rng.normal(size=9000))[x > floor])[:4000].reshape(4, 1000)
    return repair.judge({"x": draws}, np.arange(4000) < divergences, settings, earlier)


def test_a_stray_divergence_is_harmless_once_runs_with_other_steps_agree():
    first = attempt(BOLD, 6)
    second = attempt(CAREFUL, 2, [first]).convergence
    assert not first.convergence.converged and second.converged and not second.problems
    assert "2 of 4000 draws diverged, but harmlessly" in str(second)


def test_it_is_not_if_smaller_steps_reach_further():
    assert not attempt(CAREFUL, 2, [attempt(BOLD, 6, floor=-1.9)]).convergence.converged


def test_it_is_not_without_smaller_steps_or_if_there_are_many():
    assert not attempt(BOLD, 2, [attempt(BOLD, 6)]).convergence.converged
    assert not attempt(CAREFUL, 30, [attempt(BOLD, 60)]).convergence.converged


@pytest.fixture(scope="module")
def counts():
    rng = np.random.default_rng(1)
    table = pd.DataFrame({"id": np.arange(160) % 16, "x": rng.normal(size=160)})
    return table.assign(y=rng.poisson(np.exp(0.1 * table.x + rng.normal(0, 0.4, 16)[table.id])))


def test_harmless_divergences_are_reported_saved_and_allow_a_bayes_factor(counts, monkeypatch, tmp_path):
    def with_strays(*arguments, **options):
        chains = run_nuts(*arguments, **options)
        chains.statistics["diverging"][:] = np.arange(4000).reshape(4, -1) < 3
        return chains

    run_nuts = run.run_nuts
    with monkeypatch.context() as patch:
        patch.setattr(run, "run_nuts", with_strays)
        fit = lmm.fit("y ~ x + (x | id)", counts, "poisson", seed=1, cores=1)
    fit.save(tmp_path / "fit.nc")
    for found in (fit, lmm.load(tmp_path / "fit.nc")):
        assert (found.convergence.converged, found.convergence.divergences) == (True, 3)
    assert np.isfinite(fit.bayes_factor("x").log_bf10)
    assert "3 of 4,000 draws diverged. Runs with larger and smaller steps" in str(fit.text())


@pytest.mark.parametrize("cores", [1, 2])
def test_a_near_miss_keeps_its_draws_and_goes_on(counts, monkeypatch, cores):
    first = lmm.fit("y ~ x + (x | id)", counts, "poisson", seed=1, cores=1)
    needed = 1.1 * first.convergence.least_ess
    monkeypatch.setattr("lmmformula.sampling.convergence._ENOUGH_ESS", needed)
    monkeypatch.setattr("lmmformula.sampling.convergence._ESS_PER_DRAW", 1.0)
    longer = lmm.fit("y ~ x + (x | id)", counts, "poisson", seed=1, cores=cores)
    assert longer.summary().to_dict()["sampler"]["thin"] == 2
    assert np.array_equal(longer._posterior.draws["b_x"][:, :500], first._posterior.draws["b_x"][:, 1::2])
    assert_same_posterior(
        longer, lmm.fit("y ~ x + (x | id)", counts, "poisson", seed=2, draws=1000, warmup=301)
    )


def test_a_chain_can_go_on_from_a_bent_position():
    distances, skews = np.linspace(-9, 9, 19), np.linspace(-0.7, 0.7, 19)
    assert unbend(bend(distances, skews, 0.4)[0], skews, 0.4) == pytest.approx(distances)


def test_slices_give_the_posterior_and_bayes_factor_of_nuts_on_any_cores(counts, monkeypatch):
    expected = lmm.fit("y ~ x + (x | id)", counts, "poisson", seed=1, cores=1)
    with monkeypatch.context() as patch:
        patch.setattr(repair, "needs_slices", lambda _: True)
        real = run.run_nuts
        patch.setattr(run, "run_nuts", lambda *x, **options: real(*x, **options | {"depth": 1}))
        found, again = (lmm.fit("y ~ x + (x | id)", counts, "poisson", seed=2, cores=n) for n in (1, 2))
    assert found.summary().to_dict()["sampler"]["backend"] == "slices" and "slice sampling" in str(
        found.text()
    )
    assert np.array_equal(found._posterior.draws["b_x"], again._posterior.draws["b_x"])
    assert_same_posterior(found, expected)
    first, second = found.bayes_factor("x"), expected.bayes_factor("x")
    assert first.log_bf10 == pytest.approx(
        second.log_bf10, abs=4 * np.hypot(first.log_bf10_se, second.log_bf10_se)
    )


@pytest.fixture(scope="module")
def ratings():
    rng = np.random.default_rng(2)
    table = pd.DataFrame(
        {"id": np.char.add("p", (np.arange(360) % 30).astype(str)), "x": rng.normal(size=360)}
    )
    return table.assign(y=rng.normal(4, 1.2, 360).round())


def test_straight_liners_with_their_own_sigma_are_named(ratings):
    data = ratings.assign(y=ratings.y.mask(ratings.id.isin(["p3", "p17", "p20"]), 4))
    with pytest.raises(lmm.DataError, match="'y' never varies for id p17, p20, p3"):
        lmm.fit(["y ~ x + (1 | id)", "sigma ~ (1 | id)"], data, seed=1, cores=1)


def test_ties_in_a_student_model_are_named(ratings):
    with pytest.raises(lmm.DataError, match="of the 360 values of 'y' are tied"):
        lmm.fit(
            "y ~ x + (1 | id)", ratings.assign(y=ratings.y.mask(ratings.index % 7 < 5, 4)), "student", seed=1
        )


def test_ordinary_ties_are_no_fault(ratings):
    assert lmm.fit("y ~ x + (1 | id)", ratings, "student", seed=1, cores=1).convergence.converged


def test_answers_that_nobody_gave_leave_the_other_thresholds_easy(ratings):
    with pytest.warns(lmm.AnalysisWarning, match="categories"):
        fit = lmm.fit(
            "y ~ x + (1 | id)", ratings.assign(y=ratings.y.clip(4, 5)), "cumulative", seed=1, cores=1
        )
    assert fit.convergence.converged and fit.summary().to_dict()["sampler"]["thin"] == 1
