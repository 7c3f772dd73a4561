"""Calls that R and lmmformula both read as they stand, with brms's results on the simulated data."""

import json
from functools import cache
from pathlib import Path

import pandas as pd

import lmmformula as lmm

FOLDER = Path(__file__).parent
CALLS = json.loads((FOLDER / "calls.json").read_text())
DATA = pd.read_csv(FOLDER / "data.csv")
KINSHIP = pd.read_csv(FOLDER / "kinship.csv", index_col=0)


def pasted_model(name, data=DATA, **changes):
    call = CALLS[name] | changes
    formula = call["formula"] + " + lf(contaminant = 0)" * (name == "log_drift")  # brms has no contaminants
    return lmm.Model(formula, data, call["family"], prior=call["prior"], data2={"A": KINSHIP})


@cache
def pasted_fit(name):
    return pasted_model(name).fit(seed=1, cores=1, progress=False)


def brms_results(name):
    return json.loads((FOLDER / "brms" / f"{name}.json").read_text())
