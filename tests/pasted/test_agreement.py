"""Calls pasted from R fit unchanged, and agree with brms under its names."""

import numpy as np
import pandas as pd
import pytest

from tests.pasted.calls import CALLS, DATA, brms_results, pasted_fit

pytestmark = pytest.mark.filterwarnings("ignore::lmmformula.AnalysisWarning")


def assert_agree(theirs, means, sds, errors):
    distance = (means - theirs["mean"]) / np.hypot(theirs["mcse"], errors)
    assert distance.abs().max() < 4, distance
    assert (sds / theirs["sd"] - 1).abs().max() < 0.15


@pytest.mark.parametrize("name", CALLS)
def test_the_posterior_agrees_with_brms(name):
    fit, brms = pasted_fit(name), brms_results(name)
    assert fit.convergence.converged
    ours, theirs = fit.summary().to_frame(), pd.DataFrame(brms["summary"]).set_index("variable")
    if name == "mi_se":  # its further formula only imputes a predictor, so the response goes unnamed
        theirs.index = theirs.index.str.replace(r"_a(?=_|$)", "", regex=True)
    assert set(theirs.index) <= set(ours.index)
    if "curve" in brms:  # a basis is unique only up to its signs
        curve = fit.predict(DATA[:25])
        errors = curve.est_error / np.sqrt(ours.ess_bulk.median())
        assert_agree(pd.DataFrame(brms["curve"]), curve.estimate, curve.est_error, errors)
        theirs = theirs[~theirs.index.str.startswith("bs_")]
    ours = ours.loc[theirs.index]
    assert_agree(theirs, ours.estimate, ours.est_error, ours.est_error / np.sqrt(ours.ess_bulk))
