"""Fits that release 0.1.0 saved, with what it computed from them."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import lmmformula as lmm

FOLDER = Path(__file__).with_name("format_1")
EXPECTED = json.loads((FOLDER / "expected.json").read_text())
SETTINGS = {"chains": 1, "draws": 20, "seed": 1}

pytestmark = pytest.mark.filterwarnings("ignore::lmmformula.AnalysisWarning")  # the chains are very short


def log_likelihood(fit):
    return float(next(iter(fit.idata.log_likelihood.data_vars.values())).sum())


@pytest.mark.parametrize("name", EXPECTED)
def test_a_fit_opens_as_the_model_that_it_was_and_stays_so_when_saved_again(name, tmp_path):
    opened = lmm.load(FOLDER / f"{name}.nc")
    opened.save(tmp_path / "again.nc")
    for fit in (opened, lmm.load(tmp_path / "again.nc")):
        assert log_likelihood(fit) == pytest.approx(EXPECTED[name]["log_likelihood"], rel=1e-10)
        assert np.sum(fit.predict(summary=False) ** 2) == pytest.approx(
            EXPECTED[name]["prediction"], rel=1e-10
        )
        assert {key: str(row.distribution) for key, row in fit.priors.items()} == EXPECTED[name]["priors"]


def test_an_update_keeps_the_one_tail_and_the_uncentred_priors():
    opened = lmm.load(FOLDER / "exgaussian.nc")
    priors = opened.update(seed=2).priors
    assert {key: str(row.distribution) for key, row in priors.items()} == EXPECTED["exgaussian"]["priors"]


@pytest.mark.parametrize(
    ("name", "formula", "family", "is_reused"),
    [
        ("missing", ["rt ~ mi(zm) + (1 | id)", "zm | mi() ~ age"], "gaussian", True),
        ("shifted_lognormal", ["rt ~ c + (1 | id)", "contaminant = 0"], "shifted_lognormal", True),
        ("shifted_lognormal", "rt ~ c + (1 | id)", "shifted_lognormal", False),
        ("wiener_guesses", ["rt | dec(up) ~ c", "contaminant ~ 1"], "wiener", False),
        ("exgaussian", "rt ~ age + (age | id)", "exgaussian", False),
    ],
)
def test_file_refits_just_where_a_default_has_changed_the_model(name, formula, family, is_reused, tmp_path):
    path = Path(shutil.copy(FOLDER / f"{name}.nc", tmp_path))
    before, data = path.read_bytes(), lmm.load(path)._posterior.structure.design.source
    lmm.fit(formula, data, family, file=path, **SETTINGS)
    assert (path.read_bytes() == before) == is_reused
