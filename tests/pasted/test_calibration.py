"""Simulation-based calibration of each term and family, under the priors of the pasted calls, narrowed."""

import pytest

import lmmformula as lmm
from tests.pasted.calls import CALLS, DATA, pasted_model
from tests.planning.models import sets

# Responses that predict each other define no process that could simulate them.
NAMES = [name for name in CALLS if name != "mi_cycle"]


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::lmmformula.AnalysisWarning")
@pytest.mark.parametrize("name", NAMES)
def test_ranks_are_uniform(name):
    prior = CALLS[name]["prior"].replace("normal(0, 2)", "normal(0, 0.5)")
    for scale in ("sigma", "bs"):
        prior = prior.replace(f"normal(0, 0.5), class = {scale}", f"lognormal(0, 0.3), class = {scale}")
    result = lmm.calibrate(
        pasted_model(name, DATA[:80], prior=prior), simulations=100, draws=250, seed=1, cores=1
    )
    print(result)
    assert result.p_value > 0.05 / len(NAMES)
    assert result.failures.sum() <= 0.1 * result.simulations


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::lmmformula.AnalysisWarning")
def test_ranks_are_uniform_with_correlated_probit_errors():
    offers = sets(3).assign(brand=lambda table: table["rank"].astype("category"))
    prior = [lmm.prior("normal(0, 1)", coef="x")]
    prior += [lmm.prior("normal(0, 1)", coef=f"brand{k}", dpar="loading") for k in (2, 3)]
    model = lmm.Model(
        ["chosen | set(task) ~ x", "loading ~ brand"], offers, "multinomial_probit", prior=prior
    )
    result = lmm.calibrate(model, simulations=100, draws=250, seed=1, cores=1)
    print(result)
    assert result.passed and result.failures.sum() <= 0.1 * result.simulations
