"""A saved fit opens as what it was, or not at all."""

import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import lmmformula as lmm
from lmmformula.designs import coding
from lmmformula.io.fits import checks

pytestmark = pytest.mark.filterwarnings("ignore::lmmformula.AnalysisWarning")  # the chains are very short


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    data = pd.DataFrame({"a": np.tile([*"pqr"], 20), "y": np.random.default_rng(1).normal(size=60)})
    path = tmp_path_factory.mktemp("saved") / "fit.nc"
    lmm.fit("y ~ a", data, contrasts={"a": "equal_prior"}, seed=1).save(path)
    return path


def test_a_changed_basis_is_noticed(saved, monkeypatch):
    original = coding.contrast_matrix
    monkeypatch.setattr(coding, "contrast_matrix", lambda *x: (-original(*x)[0], original(*x)[1]))
    with pytest.raises(lmm.Error, match=r"encoding of mu would now differ.*Open it with lmmformula"):
        lmm.load(saved)


def test_a_changed_density_is_noticed(saved, monkeypatch):
    original = checks.pointwise_log_likelihood
    monkeypatch.setattr(checks, "pointwise_log_likelihood", lambda x: (y + 1e-4 for y in original(x)))
    with pytest.raises(lmm.Error, match="log likelihood would now differ"):
        lmm.load(saved)


def test_a_changed_predictor_is_noticed(saved, monkeypatch):
    original = checks.Evaluation
    doubled = lambda x: original(replace(x, scalars={k: 2 * y for k, y in x.scalars.items()}))  # noqa: E731
    monkeypatch.setattr(checks, "Evaluation", doubled)
    with pytest.raises(lmm.Error, match="linear predictor of mu would now differ"):
        lmm.load(saved)


@pytest.mark.parametrize("name", lmm.templates.__all__)
def test_a_templates_fit_opens_whole(name, tmp_path):
    template = getattr(lmm.templates, name)
    fit = template(template.simulate(seed=1), chains=1, draws=20, warmup=30, seed=1, progress=False)
    fit.save(tmp_path / "fit.nc")
    tables = {key: table.to_csv() for key, table in fit.tables(bayes_factors=False).items()}
    assert "derived_1" in tables
    for opened in (lmm.load(tmp_path / "fit.nc"), pickle.loads(pickle.dumps(fit))):
        assert {key: table.to_csv() for key, table in opened.tables(bayes_factors=False).items()} == tables
        assert template.figures(opened).keys() == template.draw(fit).keys()
