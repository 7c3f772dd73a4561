"""Time large and awkward fits. Run `python -m tests.benchmarks.scale [NAME...]` on a quiet machine.

Each runs in its own process, on all cores, with default settings and a warm cache.
"""

import json
import resource
import subprocess
import sys
import time

import numpy as np
import pandas as pd

import lmmformula as lmm
from tests.cases import SHARED


def simulated(people, trials, slopes=1, levels=None):
    """Times, answers and choices that depend on `slopes` predictors, continuous unless `levels` is given."""
    rng, rows = np.random.default_rng(0), people * trials
    X = (
        rng.integers(levels, size=(rows, slopes)) / levels - 0.5
        if levels
        else rng.normal(0, 0.3, (rows, slopes))
    )
    person, item = np.repeat(np.arange(people), trials), np.tile(np.arange(trials), people)
    eta = (
        np.sum(X * rng.normal(0.5, 0.5, (people, slopes))[person], axis=1)
        + rng.normal(0, 0.5, people)[person]
    )
    table = pd.DataFrame(X, columns=[f"x{k}" for k in range(slopes)]).assign(id=person, item=item)
    level = rng.integers(-4, 5, rows) / 2
    return table.assign(
        y=eta + rng.normal(0, 0.3, trials)[item] + rng.normal(size=rows),
        rt=0.6 + 0.1 * eta + rng.normal(0, 0.05, rows) + rng.exponential(0.2, rows),
        level=level,
        yes=level - eta > rng.normal(size=rows),
    )


def diffusion(people, trials):
    from lmmformula.families.wiener.passage_times import draw_passages

    table = simulated(people, trials, levels=2)
    drift = 1.5 + table.x0.to_numpy() + np.random.default_rng(1).normal(0, 0.4, people)[table.id]
    rt, upper = draw_passages(np.random.default_rng(2), drift, 1.4, 0.25, 0.5)
    return table.assign(rt=rt, upper=upper)


EIGHT = " + ".join(f"x{k}" for k in range(8))
FLANKER = [
    "rt | dec(acc) ~ 0 + factor(cond) + (0 + factor(cond) || sub)",
    "bs ~ 1 + (1 | sub)",
    "ndt ~ 1 + (1 | sub)",
    "bias = 0.5",
    "contaminant ~ 1",
    "guess_limit = 33.7",
]
CASES = {
    "million rows": lambda: ("y ~ x0 + (x0 | id)", simulated(1000, 1000)),
    "insteval": lambda: ("y ~ service + (1 | s) + (1 | d)", SHARED / "data/packaged/insteval.csv.gz"),
    "stroop": lambda: (
        ["rt ~ congruency + (congruency | pno)", "beta ~ 1"],
        SHARED / "data/packaged/stroop.csv.gz",
        "exgaussian",
    ),
    "hedge2018": lambda: (FLANKER, SHARED / "data/fetched/hedge2018_flanker.csv.gz", "wiener"),
    "three trials a person": lambda: ("y ~ x0 + (x0 | id)", simulated(500, 3)),
    "15 times a person": lambda: (
        ["rt ~ x0 + (x0 | id)", "sigma ~ (1 | id)", "beta ~ (1 | id)"],
        simulated(200, 15),
        "exgaussian",
    ),
    "crossed items": lambda: ("y ~ x0 + (x0 | id) + (x0 | item)", simulated(60, 80)),
    "eight slopes": lambda: (f"y ~ {EIGHT} + ({EIGHT} | id)", simulated(60, 200, slopes=8)),
}
for trials in (100, 1000):
    CASES |= {
        f"exgaussian {30 * trials}": lambda n=trials: ("rt ~ x0 + (x0 | id)", simulated(30, n), "exgaussian"),
        f"psychometric {30 * trials}": lambda n=trials: (
            "yes | stim(level) ~ x0 + (x0 | id)",
            simulated(30, n),
            "psychometric",
        ),
        f"wiener {30 * trials}": lambda n=trials: (
            "rt | dec(upper) ~ x0 + (1 | id)",
            diffusion(30, n),
            "wiener",
        ),
    }


def run_here(name):
    arguments = CASES[name]()
    start = time.perf_counter()
    fit = lmm.fit(*arguments, seed=1)
    seconds, summary = time.perf_counter() - start, fit.summary()
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    verdict = [summary.to_frame().ess_bulk.min(), fit.convergence.converged]
    print(json.dumps([summary.to_dict()["observations"], seconds, megabytes, *verdict]))


def main(names):
    print("| Case | Rows | Seconds | MB | Lowest ESS | Converged |\n|---|--:|--:|--:|--:|---|")
    for name in names or CASES:
        output = subprocess.check_output([sys.executable, "-m", __spec__.name, "--here", name], text=True)
        rows, seconds, megabytes, ess, converged = json.loads(output)
        figures = f"{rows:,} | {seconds:.1f} | {megabytes:,.0f} | {ess:,.0f}"
        print(f"| {name} | {figures} | {'yes' if converged else 'no'} |", flush=True)


if __name__ == "__main__":
    run_here(sys.argv[2]) if sys.argv[1:2] == ["--here"] else main(sys.argv[1:])
