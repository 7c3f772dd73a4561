"""Simulate the data of the cases in this folder, and list each call as R and lmmformula both read it.

Run it, and then `Rscript fit.R CASE...` to add brms's results.
"""

import json
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit

FOLDER = Path(__file__).parent
PEOPLE, TIMES = 40, 5


def simulate():
    rng = np.random.default_rng(17)
    person, time = np.indices((PEOPLE, TIMES)).reshape(2, -1)
    rows = len(person)
    x, z, w = rng.normal(size=(3, rows))
    g, u = person % 2, rng.multivariate_normal([0, 0], [[0.5, 0.25], [0.25, 0.5]], PEOPLE)[person]
    e = rng.multivariate_normal([0, 0, 0], [[1, 0.5, 0.2], [0.5, 1, -0.3], [0.2, -0.3, 1]], rows)
    m = 0.5 * x + u[:, 0] + e[:, 0]
    lags = np.abs(np.subtract.outer(range(TIMES), range(TIMES)))
    serial = rng.multivariate_normal(np.zeros(TIMES), 0.55**lags, PEOPLE).ravel()
    kinship = 0.7 ** np.abs(np.subtract.outer(range(PEOPLE), range(PEOPLE)))
    other, share, error = (
        rng.integers(PEOPLE, size=rows),
        rng.uniform(0.2, 0.8, rows),
        rng.uniform(0.3, 0.7, rows),
    )
    own = rng.normal(0, 0.9, PEOPLE)
    a, b = 0.5 * x + e[:, 0], e[:, 1] - 0.3 * x
    drift = np.exp(0.2 + 0.3 * x)
    paths = 0.75 + np.cumsum(drift[:, None] * 0.001 + rng.normal(0, 0.001**0.5, (rows, 6000)), axis=1)
    step = (np.abs(paths - 0.75) > 0.75).argmax(axis=1)
    columns = {
        "id": [f"p{k:02}" for k in person],
        "other": [f"p{k:02}" for k in other],
        "time": time + 1,
        "g": np.where(g, "b", "a"),
        "f": np.array([*"pqr"])[np.arange(rows) % 3],
        "x": x,
        "z": z,
        "m": m,
        "a": a,
        "b": b,
        "c": e[:, 2],
        "yes": rng.binomial(1, expit(0.7 * m - 0.3 * x + u[:, 1])),
        "a_gaps": np.where(rng.random(rows) < 0.15, np.nan, a),
        "b_gaps": np.where(rng.random(rows) < 0.15, np.nan, b),
        "serial": 0.5 * x + serial,
        "rating": 1 + np.digitize(0.8 * x + 0.6 * g + rng.logistic(size=rows), [-1.2, 0.2, 1.5]),
        "curved": np.sin(1.5 * x) * (1 + g) + 0.4 * w,
        "surface": np.sin(x) * z + 0.3 * x**2 + 0.4 * w,
        "noisy": x + rng.normal(0, error),
        "error": error,
        "by": 0.5 * x + own[person] * (0.5 + g) + 0.7 * w,
        "kin": 0.5 * x + rng.multivariate_normal(np.zeros(PEOPLE), kinship)[person] + 0.7 * w,
        "share": share,
        "rest": 1 - share,
        "shared": 0.5 * x + share * own[person] + (1 - share) * own[other] + 0.5 * w,
        "mixed": np.where(rng.random(rows) < 0.35, 3 + 0.5 * w, 0.6 * x + 0.8 * w),
        "rt": 0.3 + 0.001 * (step + 1),
        "up": (paths[np.arange(rows), step] > 0.75).astype(int),
    }
    table = pd.DataFrame(columns).round(4)
    table["seen"] = table["a_gaps"].notna().astype(int)
    return table, pd.DataFrame(kinship, *[table["id"].unique()] * 2)


def priors(*classes, **narrowed):
    extra = "".join(f', {key} = "{value}"' for key, value in narrowed.items())
    return [f"prior({'lkj(2)' if 'cor' in x else 'normal(0, 2)'}, class = {x}{extra})" for x in classes]


def each(responses, *classes):
    return [prior for name in responses for prior in priors(*classes, resp=name)]


USUAL = ("b", "Intercept", "sigma")
ORDINAL = priors("b", "Intercept")
CASES = {
    "rescor": ("bf(mvbind(a, b, c) ~ x) + set_rescor(TRUE)", None, each("abc", *USUAL) + priors("rescor")),
    "mediation": (
        "bf(m ~ x + (1 | p | id)) + bf(yes ~ x + m + (1 | p | id), family = bernoulli()) + set_rescor(FALSE)",
        None,
        each(["m"], *USUAL, "sd") + each(["yes"], "b", "Intercept", "sd") + priors("cor"),
    ),
    "missing_responses": (
        "bf(mvbind(a_gaps, b_gaps) | mi() ~ x) + set_rescor(TRUE)",
        None,
        each(["agaps", "bgaps"], *USUAL) + priors("rescor"),
    ),
    "mi_cycle": (
        "bf(a_gaps | mi() ~ mi(b_gaps) + x) + bf(b_gaps | mi() ~ mi(a_gaps)) + set_rescor(FALSE)",
        None,
        each(["agaps", "bgaps"], *USUAL),
    ),
    "selection": (
        "bf(a_gaps | mi() ~ x) + bf(seen ~ mi(a_gaps), family = bernoulli()) + set_rescor(FALSE)",
        None,
        each(["agaps"], *USUAL) + each(["seen"], "b", "Intercept"),
    ),
    "ar": ("serial ~ x + ar(time, id, p = 2)", None, priors(*USUAL, "ar")),
    "ar_cov": ("serial ~ x + ar(time = time, gr = id, cov = TRUE)", None, priors(*USUAL, "ar")),
    "cosy": ("serial ~ x + cosy(time, id)", None, priors(*USUAL, "cosy")),
    "unstr": ("serial ~ x + unstr(time, id)", None, priors(*USUAL, "cortime")),
    "thres_gr": ("rating | thres(gr = g) ~ x", 'cumulative("probit")', ORDINAL),
    "acat": ("rating ~ g + cs(x)", "acat()", ORDINAL),
    "cratio": ("rating ~ g + x", 'cratio(link = "cloglog")', ORDINAL),
    "sratio": ("rating ~ cs(g) + x", "sratio()", ORDINAL),
    "s_by": ("curved ~ g + s(x, by = g, k = 8)", None, priors(*USUAL, "sds")),
    "t2": ("surface ~ t2(x, z)", None, priors(*USUAL, "sds")),
    "me": ("a ~ me(noisy, error)", None, priors(*USUAL, "meanme", "sdme")),
    "mi_se": (
        "bf(a ~ mi(noisy)) + bf(noisy | mi(error) ~ z) + set_rescor(FALSE)",
        None,
        each(["a", "noisy"], *USUAL),
    ),
    "gr_by": ("by ~ x + (1 | gr(id, by = g))", None, priors(*USUAL, "sd")),
    "gr_cov": ("kin ~ x + (1 | gr(id, cov = A))", None, priors(*USUAL, "sd")),
    "mm": ("shared ~ x + (1 | mm(id, other, weights = cbind(share, rest)))", None, priors(*USUAL, "sd")),
    "mixture": (
        "mixed ~ x",
        "mixture(gaussian, gaussian)",
        [
            *priors("b", "Intercept", dpar="mu1"),
            *priors("b", "Intercept", dpar="mu2"),
            *priors("sigma1", "sigma2"),
        ],
    ),
    "log_drift": (
        "bf(rt | dec(up) ~ x, bias = 0.5)",
        'wiener(link = "log")',
        [*priors("b", "Intercept", "bs"), "prior(normal(0.3, 0.1), class = ndt)"],
    ),
    "cmc": (
        "bf(rating ~ g + x) + lf(disc ~ 0 + g, cmc = FALSE) + cumulative(probit)",
        None,
        ORDINAL + priors("b", dpar="disc"),
    ),
    "center": ("bf(a | resp_se(error, sigma = TRUE) ~ x, center = FALSE)", None, priors("b", "sigma")),
}

if __name__ == "__main__":
    data, kinship = simulate()
    data.to_csv(FOLDER / "data.csv", index=False)
    kinship.round(6).to_csv(FOLDER / "kinship.csv")
    calls = {
        name: {"formula": formula, "family": family or "gaussian()", "prior": f"c({', '.join(listed)})"}
        for name, (formula, family, listed) in CASES.items()
    }
    (FOLDER / "calls.json").write_text(json.dumps(calls, indent=1) + "\n")
