from dataclasses import replace

import bambi as bmb
import numpy as np
import pandas as pd
import pymc as pm
import pytest

import lmmformula as lmm
from lmmformula.backends.compiled.assembly import assemble
from lmmformula.sampling.initialise import initialise

pytestmark = pytest.mark.filterwarnings("ignore:Numba will use object mode")


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(1)
    frame = pd.DataFrame({"id": np.repeat(np.arange(8), 10), "x": rng.normal(size=80), "a": ["p", "q"] * 40})
    return frame.assign(
        y=frame.x + rng.normal(size=8)[frame.id] + rng.exponential(size=80) + rng.normal(size=80)
    )


@pytest.mark.parametrize(
    ("formula", "family", "prior"),
    [
        ("y ~ x + (x | id)", "gaussian", ()),
        ("y ~ 1", "gaussian", ()),
        ("y ~ 0 + (1 | id)", "gaussian", ()),
        (
            ["y ~ x + a + (1 | p | id)", "sigma ~ a + (1 | p | id)"],
            "exgaussian",
            lmm.prior("gamma(2, 1)", coef="x"),
        ),
    ],
)
def test_the_pymc_model_that_bambi_builds_has_the_density_that_is_sampled(data, formula, family, prior):
    model = lmm.Model(formula, data, family, prior=prior)
    assert isinstance(model.bambi, bmb.Model) and isinstance(model.pymc, pm.Model)
    shaped = initialise(assemble(model._specification).program)
    program = replace(shaped, preconditioner=None)
    position = shaped.preconditioner.apply(np.random.default_rng(0).normal(size=program.size))
    logp, gradient = program(position)
    assert model.pymc.compile_logp(mode="FAST_COMPILE")({"position": position}) == pytest.approx(logp)
    found = model.pymc.compile_dlogp(mode="FAST_COMPILE")({"position": position})
    np.testing.assert_allclose(found, gradient, rtol=1e-6, atol=1e-8)
    assert {name for name in model.priors if name.startswith(("b_", "sd_"))} <= set(model.pymc.named_vars)


@pytest.mark.slow
def test_pymc_can_sample_the_model_itself(data):
    model = lmm.Model("y ~ x + (1 | id)", data)
    draws = pm.sample(
        model=model.pymc, nuts_sampler="pymc", chains=2, cores=2, random_seed=1, progressbar=False
    )
    ours = model.fit(seed=1).summary().to_frame().loc["b_x"]
    assert float(draws.posterior["b_x"].mean()) == pytest.approx(ours.estimate, abs=4 * ours.est_error / 30)
