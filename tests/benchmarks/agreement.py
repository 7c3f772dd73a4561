"""How default Bayes factors compare with the JZS t-test on people's means.

Usage: python -m tests.benchmarks.agreement [STUDIES [SEED [FAMILY ...]]]
"""

import sys
from itertools import product

import numpy as np
import pandas as pd

import lmmformula as lmm
from tests.studies import FORMULAS, study, t_test

FAMILIES = ("gaussian", "lognormal", "exgaussian", "bernoulli")
TRIALS = (10, 30, 100, 200)


def log_ratios(family, design, studies, seed):
    """A row for each study whose t-test gives less than 100, with each route's log ratio to that."""
    rng, rows = np.random.default_rng([seed, FAMILIES.index(family), design == "within"]), []
    for index in range(studies):
        settings = {"effect": rng.choice([0, 0.25, 0.5]), "slope_sd": rng.choice([0, 0.5, 1.5])}
        settings |= {"people": rng.choice([15, 25, 40]), "trials": TRIALS[index % len(TRIALS)]}
        data = study(rng, family, design, **settings)
        if (reference := t_test(data, design).log_bf10) < np.log(100):
            fit = lmm.fit(FORMULAS[design], data, family, seed=index, cores=1, progress=False)
            found = {
                "tests": fit.bayes_factor("x").log_bf10,
                "pairs": fit.pairs("x").log_bf10.item(),
                "anova": lmm.anova(FORMULAS[design], data).effects.log_bf10.item(),
            }
            rows.append({name: x - reference for name, x in found.items()} | settings | {"t": reference})
    return pd.DataFrame(rows)


if __name__ == "__main__":
    studies, seed = map(int, [*sys.argv[1:3], *["40", "1"][len(sys.argv[1:3]) :]])
    for family, design in product(sys.argv[3:] or FAMILIES, FORMULAS):
        table = log_ratios(family, design, studies, seed)
        routes = table[["tests", "pairs", "anova"]]
        medians, shares = np.exp(routes.median()), (routes.abs() < np.log(2.5)).mean()
        cells = [f"{name} {medians[name]:.2f} ({shares[name]:.0%})" for name in routes]
        by_trials = np.exp(table.groupby("trials").tests.median()).round(2).to_dict()
        print(family, design, len(table), *cells, by_trials, sep=" | ", flush=True)
