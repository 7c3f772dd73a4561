"""Classic data sets converge at default settings, with the fullest formulas that their designs allow."""

import warnings

import pytest

import lmmformula as lmm

MODELS = {
    "wine": ("packaged/wine.csv", "rating ~ temp * contact + (temp + contact | judge)", "cumulative", None),
    "soup": (
        "packaged/soup.csv",
        ["SURENESS ~ PROD + (PROD | RESP)", "disc ~ 0 + as.numeric(PROD == 'Test')"],
        "cumulative",
        "probit",
    ),
    "penicillin": ("packaged/penicillin.csv", "diameter ~ 1 + (1 | plate) + (1 | sample)", "gaussian", None),
    "dyestuff2": ("packaged/dyestuff2.csv", "Yield ~ 1 + (1 | Batch)", "gaussian", None),
    "lexdec": (
        "fetched/lexdec.csv.gz",
        "RT ~ Frequency * NativeLanguage + (Frequency | Subject) + (NativeLanguage | Word)",
        "gaussian",
        None,
    ),
    "larks_and_owls": (
        "fetched/larks_and_owls.csv",
        "MWCount ~ Sleep + Chronotype * TimeOfDay + (TimeOfDay | Subject)",
        "poisson",
        None,
    ),
}


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=[pytest.mark.slow] * (name in ("soup", "lexdec"))) for name in MODELS]
)
def test_the_defaults_converge(shared, name):
    path, formula, family, link = MODELS[name]
    with warnings.catch_warnings():
        warnings.simplefilter("error", lmm.AnalysisWarning)
        fit = lmm.fit(formula, shared(f"data/{path}"), family, link=link, cores=1, seed=1, progress=False)
    table = fit.summary().to_frame()
    assert table.rhat.max() < 1.01
    assert min(table.ess_bulk.min(), table.ess_tail.min()) > 400
