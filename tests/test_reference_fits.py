"""Agreement with brms, and with exact marginal likelihoods, under the same priors."""

import json

import numpy as np
import pandas as pd
import pytest

from tests.cases import CASES, SIMULATED, fit_case

pytestmark = pytest.mark.filterwarnings("ignore:.*(varying slope|leave-one-out is unreliable)")


@pytest.fixture(scope="module", params=CASES)
def case(request, shared):
    path = SIMULATED / f"{request.param}.json"
    path = path if path.exists() else shared(f"reference/fits/{path.name}")
    return path, json.loads(path.read_text())["brms"], fit_case(path, seed=1)


@pytest.mark.parametrize("backend", ["compiled", pytest.param("pymc", marks=pytest.mark.slow)])
def test_the_posterior_agrees_with_brms(case, backend):
    path, brms, fit = case
    fit = fit if backend == "compiled" else fit_case(path, seed=1, backend=backend)
    theirs = pd.DataFrame(brms["summary"]).set_index("name")
    ours = fit.summary().to_frame().loc[theirs.index]
    errors = np.hypot(theirs.mcse, ours.est_error / np.sqrt(ours.ess_bulk))
    assert ((ours.estimate - theirs["mean"]).abs() < 4 * errors).all()
    assert ((ours.est_error / theirs.sd - 1).abs() < 0.15).all()
    assert ours.rhat.max() <= 1.01 and fit.convergence.divergences == 0


def test_default_priors_converge_too(case):
    assert fit_case(case[0], default_priors=True, seed=1).convergence.converged


def test_evidence_and_loo_agree_with_the_references(case):
    path, brms, fit = case
    found, exact_path = fit.log_marginal_likelihood(), path.with_suffix(".exact.json")
    if exact_path.exists():
        exact = json.loads(exact_path.read_text())
        assert found.value == pytest.approx(exact["log_marginal_likelihood"], abs=0.15)
        for term, expected in exact["terms"].items():
            result = fit.bayes_factor(term)
            tolerance = min(0.15, 4 * np.hypot(result.log_bf10_se, expected["se"]))
            assert result.log_bf10 == pytest.approx(expected["log_bf10"], abs=tolerance)
    if "log_marginal_likelihood" in brms and np.ptp(brms["log_marginal_likelihood"]) <= 0.3:
        assert found.value == pytest.approx(np.median(brms["log_marginal_likelihood"]), abs=0.5)
    if "elpd_loo" in brms:
        assert fit.loo(refit=False).elpd == pytest.approx(brms["elpd_loo"], abs=2)
