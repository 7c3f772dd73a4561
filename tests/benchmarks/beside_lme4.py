"""Time whole posteriors beside lme4's point estimates, and beside rstanarm.

Run `python -m tests.benchmarks.beside_lme4 RSCRIPT [CASE...]` on a quiet machine. Each figure is the median
CPU time of a whole process on one core, at default settings.
"""

import argparse
import json
import shlex
import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from tests.benchmarks.peers import measure, median_of
from tests.cases import SHARED

OURS = """
import json, pathlib, sys
from tests.cases import fit_case

fit = fit_case(pathlib.Path(sys.argv[1]), default_priors=True, seed=int(sys.argv[2]), cores=1)
print(fit, fit.tests() if sys.argv[3:] else "")
assert fit.convergence.converged
print(json.dumps({"min_ess_bulk": fit.convergence.table.ess_bulk.min()}))
"""
SMALL = ["sleepstudy", "rotation_gaussian", "cbpp", "epilepsy", "kb07_crossed"]


def crossed():
    """45 people, half in each task, who see about half of 600 words and non-words."""
    rng = np.random.default_rng(1)
    person, item = np.nonzero(rng.random((45, 600)) < 0.48)
    task, word = person % 2 - 0.5, item % 2 - 0.5
    u, v = rng.normal(0, [0.2, 0.08], (45, 2))[person], rng.normal(0, [0.05, 0.15], (600, 2))[item]
    mean = u[:, 0] + v[:, 0] + (u[:, 1] - 0.18) * word + (v[:, 1] - 0.2) * task - 0.25 * task * word
    return pd.DataFrame({"id": person, "item": item, "task": task, "word": word, "y": rng.normal(mean, 0.28)})


def path_of(name, folder):
    if name in SMALL:
        return SHARED / "reference" / "fits" / f"{name}.json"
    if name == "insteval":
        formula = "y ~ service + (1 | s) + (1 | d)"
        shutil.copy(SHARED / "data/packaged/insteval.csv.gz", folder)
    else:
        formula = "y ~ task * word + (word | id) + (task | item)"
        crossed().to_csv(folder / f"{name}.csv.gz", index=False)
    (folder / f"{name}.json").write_text(
        json.dumps({"formulas": [formula], "family": "gaussian", "link": None})
    )
    return folder / f"{name}.json"


def time_case(name, folder, options):
    path, peer = path_of(name, folder), [*shlex.split(options.rscript), SHARED / "peers/precompiled_fit.R"]
    ours = [sys.executable, "-c", OURS, path]
    first = measure([*ours, "0"], {"LMMFORMULA_CACHE": str(folder / "empty")})
    measure([*ours, "0", "tests"])
    runs = [
        (
            measure([*ours, seed]),
            measure([*ours, seed, "tests"]),
            {"cpu": measure([*peer, "lme4", path])["cpu"]},
        )
        for seed in map(str, range(1, 1 + options.repeats))
    ]
    fit, tested, lme4 = map(median_of, zip(*runs, strict=True))
    stan = f"{measure([*peer, 'rstanarm', path])['cpu']:.0f}" if options.rstanarm and name in SMALL else ""
    ratios = [f"{x['cpu']:.2f} | {x['cpu'] / lme4['cpu']:.1f}" for x in (fit, tested)]
    return [f"{lme4['cpu']:.2f}", *ratios, f"{fit['min_ess_bulk']:,.0f}", f"{first['cpu']:.1f}", stan]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rscript", help="an Rscript command that has lme4 and jsonlite")
    parser.add_argument("cases", nargs="*", default=[*SMALL, "45_by_600", "insteval"])
    parser.add_argument("--rstanarm", action="store_true", help="also run it once on the small cases (slow)")
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    print("| Case | lme4 | `fit` | Ratio | With `tests()` | Ratio | ESS | First fit | rstanarm |")
    print("|---|--:|--:|--:|--:|--:|--:|--:|--:|")
    for name in options.cases:
        with tempfile.TemporaryDirectory() as folder:
            print(f"| `{name}` | {' | '.join(time_case(name, Path(folder), options))} |", flush=True)


if __name__ == "__main__":
    main()
