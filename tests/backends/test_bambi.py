"""Bambi's and PyMC's own tools on the model that Bambi builds."""

import bambi as bmb
import numpy as np
import pymc as pm
import pytensor
import pytest
import xarray as xr

import lmmformula as lmm
from lmmformula.backends.numpy.evaluation import Evaluation
from lmmformula.backends.numpy.parameters import Parameters
from tests.catalogue import NAMES, model_of, table

pytestmark = pytest.mark.filterwarnings(
    "ignore::lmmformula.AnalysisWarning", "ignore:Numba will use object mode"
)

LACKING = {
    "monotonic": "mo",
    "imputed": "mi",
    "non-linear": "non-linear",
    "lba": "sets",
    "_pair": "sets",
    "multinomial": "sets",
    "ranked": "sets",
    "smooth": "s.. terms",
    **dict.fromkeys(["correlated residuals", "two families"], "several responses"),
    **dict.fromkeys(["autoregressive", "compound symmetry"], "correlated residuals"),
    "thresholds by group": "thres",
    "category-specific": "cs",
    "measured": "me",
    "several members": "mm",
    "mixture": "mixtures",
}


@pytest.mark.parametrize("name", NAMES)
def test_bambi_builds_the_model_or_says_what_it_lacks(name):
    model = model_of(name)
    if reason := next((text for key, text in LACKING.items() if key in name), None):
        with pytest.raises(lmm.Error, match=f"Bambi cannot express.*({reason}|mi)"):
            _ = model.bambi
    else:
        assert isinstance(model.bambi, bmb.Model) and model.bambi.backend.model is model.pymc
        assert model.bambi.formula.main in str(model.bambi)


@pytest.mark.parametrize(
    "name", ["factors", "functions", "tied to sigma", "crossed and nested", "cell means"]
)
def test_bambi_predicts_new_rows_as_the_model_does(name):
    model = model_of(name)
    with pytensor.config.change_flags(mode="FAST_COMPILE"):
        draws = model.bambi.prior_predictive(3, random_seed=1).prior.to_dataset()
    new, structure = table().iloc[[40, 3, 17, 8]], model._specification.structure
    found = model.bambi.predict(xr.DataTree.from_dict({"posterior": draws}), "response", new, inplace=False)
    scalars = {key: draws[key].to_numpy()[0] for key in structure.parameters}
    effects = {g.name: draws[f"r_{g.name}"].to_numpy()[0].swapaxes(1, 2) for g in structure.groupings}
    expected = Evaluation(Parameters(structure, 3, scalars, effects), new).values().mu
    assert found.posterior["mu"].to_numpy()[0] == pytest.approx(expected, rel=1e-8)
    assert found.posterior_predictive[structure.responses[0].name].shape == (1, 3, 4)


def test_a_column_name_never_reaches_bambi_as_code(tmp_path):
    name = f"open({str(tmp_path / 'ran')!r}, 'w')"
    model = lmm.Model(f"y ~ `{name}` + I(`{name}`^2)", table().rename(columns={"age": name}))
    with pytest.raises(lmm.Error, match="cannot safely hold"):
        _ = model.bambi
    assert len(model.pymc.free_RVs) == 4 and not (tmp_path / "ran").exists()


def test_bambi_fits_and_interprets_and_pymc_scores_predicts_and_draws():
    data = lmm.templates.mental_rotation.simulate(seed=1, participants=8, repeats=2)
    model = lmm.Model("rt ~ angle + (angle | participant)", data)
    assert "rt ~ angle + (angle | participant)" in str(model.bambi)
    assert f"{model.priors['b_angle'].distribution} on b_angle" in str(model.bambi)
    draws = model.bambi.fit(
        300, 400, chains=2, cores=1, inference_method="nutpie", random_seed=1, progressbar=False
    )
    ours = model.fit(seed=1).summary().to_frame().loc["b_angle"]
    assert float(draws.posterior["b_angle"].mean()) == pytest.approx(
        ours.estimate, abs=4 * ours.est_error / 10
    )
    slopes = bmb.interpret.slopes(model.bambi, draws, wrt="angle", average_by="all").summary
    assert slopes["estimate"].item() == pytest.approx(ours.estimate, abs=ours.est_error)
    scored = pm.compute_log_likelihood(draws, model=model.pymc, progressbar=False, extend_inferencedata=False)
    model.bambi.predict(draws)
    residuals = (data.rt.to_numpy() - draws.posterior["mu"]) / draws.posterior["sigma"]
    expected = -(residuals**2) / 2 - np.log(draws.posterior["sigma"] * np.sqrt(2 * np.pi))
    assert scored["rt"].to_numpy() == pytest.approx(expected.to_numpy())
    replicated = pm.sample_posterior_predictive(draws, model=model.pymc, random_seed=1, progressbar=False)
    assert float(replicated.posterior_predictive["rt"].mean()) == pytest.approx(data.rt.mean(), abs=0.02)
    assert "b_angle" in pm.model_to_mermaid(model.pymc)


def test_a_model_that_was_changed_through_bambi_is_not_sampled_as_if_it_were_not():
    model = lmm.Model("y ~ x", table())
    model.bambi.set_priors({"x": bmb.Prior("Normal", mu=0, sigma=0.01)})
    with pytest.raises(lmm.Error, match=r"model\.bambi\.fit"):
        model.fit()
