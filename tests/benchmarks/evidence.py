"""Over seeds: each Bayes factor's mean, its spread against its reported error, and its cost in fits.

Run from the repository's root: python -m tests.benchmarks.evidence [SEEDS [PATTERN]]
"""

import json
import re
import sys
import time
import warnings
from functools import partial

import numpy as np
import pandas as pd

import lmmformula as lmm
from tests.cases import SHARED, fit_case


def simulated(formula, family, levels, effect, **options):
    rng = np.random.default_rng(2)
    person, level, _ = np.indices((20, levels, 30)).reshape(3, -1)
    own = rng.normal(0, 0.7, (20, 1)) + rng.normal(0, 0.3, (20, levels))
    y = effect * level + own[person, level] + rng.normal(size=len(person))
    frame = pd.DataFrame({"id": person, "a": np.array(list("pqr"))[level], "y": y, "yes": y > 0})
    frame["rt"] = 500 + 40 * y + rng.exponential(60, len(y))
    return lmm.fit(formula, frame, family, **options)


def cases():
    for path in sorted((SHARED / "reference" / "fits").glob("*.exact.json")):
        name = path.name.removesuffix(".exact.json")
        terms = {term: x["log_bf10"] for term, x in json.loads(path.read_text())["terms"].items()}
        yield name, partial(fit_case, path.with_name(f"{name}.json")), terms
    for formula, family, levels, effect in [
        ("y ~ a + (a | id)", "gaussian", 2, 0.1),
        ("yes ~ a + (a | id)", "bernoulli", 2, 0.1),
        ("rt ~ a + (a | id)", "exgaussian", 2, 0.1),
        ("rt ~ a + (a | id)", "exgaussian", 2, 1.5),
        ("y ~ a + (a | id)", "gaussian", 3, 0.0),
        ("y ~ 0 + a + (0 + a | id)", "gaussian", 3, 1.0),
    ]:
        name = f"{formula}, {family}, {levels} levels"
        yield name, partial(simulated, formula, family, levels, effect), {"a": np.nan}


def main(seeds=20, pattern=""):
    warnings.simplefilter("ignore", lmm.AnalysisWarning)
    for name, fit_with, terms in (case for case in cases() if re.search(pattern, case[0])):
        found = {term: [] for term in terms}
        for seed in range(int(seeds)):
            start = time.process_time()
            fit = fit_with(seed=seed, cores=1)
            fitting = time.process_time() - start
            for term in terms:
                start = time.process_time()
                result = fit.bayes_factor(term)
                found[term].append(
                    (result.log_bf10, result.log_bf10_se, (time.process_time() - start) / fitting)
                )
        for term, rows in found.items():
            values, errors, costs = np.transpose(rows)
            print(
                f"{name}: {term}: exact {terms[term]:.3f}, mean {values.mean():.3f}, "
                f"spread {values.std(ddof=1):.3f}, error {errors.mean():.3f}, cost {np.median(costs):.2f}",
                flush=True,
            )


if __name__ == "__main__":
    main(*sys.argv[1:])
