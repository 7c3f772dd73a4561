"""The reference fits: a model, its priors and data, and brms's results."""

import json
from pathlib import Path

import lmmformula as lmm

SHARED = Path(__file__).resolve().parents[2] / "shared"
SIMULATED = Path(__file__).with_name("reference")  # the cases whose data are not public ones
CASES = [
    "sleepstudy",
    "cbpp",
    "epilepsy",
    "inhaler",
    "kb07_crossed",
    "constant_probit",
    "rotation_gaussian",
    "rotation_exgaussian",
    "ganis_exgaussian",
    "flanker_wiener",
    "smooth_gaussian",
]


def fit_case(path, *, default_priors=False, **options):
    case = json.loads(path.read_text())
    priors = (
        []
        if default_priors
        else [lmm.prior(x["prior"], x["class"], dpar=x.get("dpar")) for x in case["priors"]]
    )
    return lmm.fit(
        case["formulas"] + ["contaminant = 0"] * (case["family"] == "wiener" and not default_priors),
        path.with_suffix(".csv.gz"),
        case["family"],
        link=case["link"],
        prior=priors,
        **options,
    )
