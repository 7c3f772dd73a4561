"""The psychometric and wiener families at default settings on public data, which are never shipped."""

import json

import numpy as np
import pandas as pd
import pytest

import lmmformula as lmm

pytestmark = pytest.mark.slow


def varying(group, *parameters):
    return [f"{name} ~ 1 + (1 | {group})" for name in parameters]


MODELS = {
    "fetched/vibro_exp3.csv": [
        "cbind(faster, slower) | stim(speed) ~ factor(vibration) + (factor(vibration) | subject)",
        "noise ~ factor(vibration) + (1 | subject)",
    ],
    "fetched/qpdat.csv": [
        "resp | stim(phase) ~ factor(cond) * factor(interval) + (1 | participant)",
        *varying("participant", "noise"),
        "lapse = guess",
    ],
    "fetched/ecc2.csv": [
        "cbind(Correct, Incorrect) | stim(log(Contr)) ~ task * factor(Size)",
        "noise ~ task",
        "guess = 0.25",
        "lapse ~ 1",
    ],
    "fetched/staircase.csv": ["Response | stim(log(Contrast)) ~ 1", "guess = 0.5", "lapse ~ 1"],
    "fetched/ulrich2015_flanker.csv": [
        "RT / 1000 | dec(Error == 0) ~ 0 + Comp + (0 + Comp | Subject)",
        *varying("Subject", "bs", "ndt"),
        "bias = 0.5",
    ],
    "fetched/forstmann.csv.gz": [
        "rt | dec(R) + target(S) ~ 1 + (1 | subjects)",
        "bs ~ E + (E | subjects)",
        *varying("subjects", "ndt", "bias"),
    ],
    "fetched/speed_acc.csv.gz": [
        "rt | dec(response) + target(stim_cat) ~ 0 + frequency + (1 | id)",
        "bs ~ condition + (condition | id)",
        *varying("id", "ndt", "bias"),
    ],
    "packaged/cavanagh_theta.csv": [
        "rt | dec(response) ~ 0 + stim + (0 + stim | participant_id)",
        "bs ~ theta * conf + (1 | participant_id)",
        *varying("participant_id", "ndt"),
    ],
    "fetched/hedge2018_flanker.csv.gz": [
        "rt | dec(acc) ~ 0 + factor(cond) + (0 + factor(cond) || sub)",
        *varying("sub", "bs", "ndt"),
        "bias = 0.5",
    ],
}


@pytest.mark.parametrize("name", MODELS)
def test_the_fit_converges(name, shared):
    family = "psychometric" if "stim(" in MODELS[name][0] else "wiener"
    exclude = {"flagged by the authors": "censor"} if "speed_acc" in name else None
    summary = lmm.fit(MODELS[name], shared(f"data/{name}"), family, exclude=exclude, seed=1).summary()
    assert summary.convergence.converged, summary


def test_detection_thresholds_agree_with_those_of_the_authors(shared):
    """Nilsson, Tirado and Szychowska (2019) fitted each of the 144 curves alone."""
    data, theirs = (
        pd.read_csv(shared(f"data/fetched/{name}")) for name in ("data109det.csv.gz", "ths_det.csv")
    )
    data["bincond"] = (data.ild > 0) + 2 * (data.itd > 0)
    for table in (data, theirs):
        table["curve"] = [
            f"{a}/{b:g}/{c}" for a, b, c in zip(table.id, table.ici, table.bincond, strict=True)
        ]
    formulas = ["answer == correct | stim(ratio) ~ 1 + (1 | curve)", *varying("curve", "noise")]
    fit = lmm.fit([*formulas, "guess = 0.5", "lapse ~ 1"], data, "psychometric", seed=1)
    assert fit.summary().convergence.converged
    theirs = theirs.set_index("curve")
    ours = fit.threshold(0.75, by="curve").estimate[theirs.index]
    assert ours.corr(theirs.thmode) > 0.99
    assert ours.between(theirs["X.0.95"], theirs["X0.95."]).mean() > 0.95


def test_the_hierarchical_diffusion_model_agrees_with_brms(shared):
    case = json.loads(shared("reference/fits/flanker_wiener.json").read_text())
    priors = [lmm.prior(x["prior"], x["class"], dpar=x.get("dpar")) for x in case["priors"]]
    fit = lmm.fit(
        case["formulas"], shared("reference/fits/flanker_wiener.csv.gz"), "wiener", prior=priors, seed=1
    )
    theirs = pd.DataFrame(case["brms"]["summary"]).set_index("name")
    ours = fit.summary().to_frame().loc[theirs.index]
    error = np.hypot(theirs.mcse, ours.est_error / np.sqrt(ours.ess_bulk))
    assert fit.summary().convergence.converged
    assert ((ours.estimate - theirs["mean"]).abs() < 4 * error).all()
    assert ours.est_error.to_numpy() == pytest.approx(theirs.sd.to_numpy(), rel=0.15)
