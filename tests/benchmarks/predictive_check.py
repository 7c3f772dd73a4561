"""How often the report's predictive check flags true and wrong models.

Run `python -m tests.benchmarks.predictive_check [studies]`.
"""

import sys
import warnings

import numpy as np
import pandas as pd
from scipy.special import expit

import lmmformula as lmm
from lmmformula.posterior.misfit import check_predictions

SIZES = [(20, 10), (30, 60)]  # participants, and trials of each


def simulate(rng, people, trials):
    """A response of each kind, with an effect of x and differences between participants."""
    person, rows = np.repeat(np.arange(people), trials), people * trials
    x, z, own = np.resize([0, 1], rows), rng.normal(size=rows), rng.normal(size=people)[person]
    noise, rate = rng.normal(size=rows), np.exp(1.5 + 0.3 * x + 0.5 * own)
    lognormal = np.exp(6.2 + 0.1 * x + 0.15 * own + 0.3 * noise)
    return pd.DataFrame(
        {
            "id": person,
            "x": x,
            "z": z,
            "normal": 0.4 * x + own + noise,
            "rounded": np.round(0.4 * x + own + 1.5 * noise),
            "lognormal": lognormal,
            "limited": lognormal.clip(max=700),
            "late": (lognormal > 700) * 1,
            "exgaussian": 400 + 30 * x + 30 * own + 40 * noise + rng.exponential(150, rows),
            "shifted": 300 + np.exp(5 + 0.1 * x + 0.2 * own + 0.7 * noise),
            "poisson": rng.poisson(rate),
            "overdispersed": rng.poisson(rate * rng.gamma(3, 1 / 3, rows)),
            "binary": rng.random(rows) < expit(z + 0.7 * own),
            "curved": rng.random(rows) < expit(z**2 - 1 + 0.7 * own),
            "rating": 1 + np.digitize(0.5 * x + own + rng.logistic(size=rows), [-2, -0.5, 0.5, 2]),
        }
    )


TRUE = [
    ("normal ~ x", "gaussian"),
    ("rounded ~ x", "gaussian"),
    ("lognormal ~ x", "lognormal"),
    ("limited | cens(late) ~ x", "lognormal"),
    ("exgaussian ~ x", "exgaussian"),
    ("poisson ~ x", "poisson"),
    ("overdispersed ~ x", "negbinomial"),
    ("binary ~ z", "bernoulli"),
    ("rating ~ x", "cumulative"),
]
WRONG = [
    ("exgaussian ~ x", "gaussian"),
    ("exgaussian ~ x", "lognormal"),
    ("shifted ~ x", "gaussian"),
    ("shifted ~ x", "lognormal"),
    ("limited ~ x", "lognormal"),
    ("overdispersed ~ x", "poisson"),
    ("curved ~ z", "bernoulli"),
]


def is_flagged(formula, family, size, seed):
    data = simulate(np.random.default_rng([seed, *size]), *size)
    fit = lmm.fit(
        f"{formula} + (1 | id)", data, family, chains=2, draws=300, seed=seed, cores=1, progress=False
    )
    return check_predictions(fit._posterior).misfit is not None


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    studies = int(sys.argv[1]) if sys.argv[1:] else 40
    print(f"Flagged of {studies} studies, with {' and '.join(f'{a} x {b}' for a, b in SIZES)} trials")
    for kind, models in (("true", TRUE), ("wrong", WRONG)):
        for formula, family in models:
            counts = [sum(is_flagged(formula, family, size, k) for k in range(studies)) for size in SIZES]
            print(f"{kind:6}{formula:26}{family:13}", *(f"{count:4}" for count in counts), flush=True)
