"""Time the simple tests beside pingouin, and with --rscript beside BayesFactor. Prints a Markdown table.

python tests/benchmarks/classical.py [--rscript "Rscript"]
"""

import argparse
import itertools
import shlex
import subprocess
import sys
import tempfile
import timeit
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pingouin

import lmmformula as lmm

R_TIMINGS = """
suppressMessages(library(BayesFactor))
files <- commandArgs(TRUE)
pairs <- read.csv(files[1])
within <- read.csv(files[2], stringsAsFactors = TRUE)
best <- function(f, calls, rounds = 5)
  min(replicate(rounds, system.time(for (i in 1:calls) f())[[3]])) / calls
cat(best(function() ttestBF(pairs$x, pairs$y), 100), best(function() correlationBF(pairs$x, pairs$y), 200),
    best(function() anovaBF(y ~ A * B * C + id, within, whichRandom = "id", progress = FALSE), 1, 1))
"""
T_TEST, PEARSON, ANOVA = "t-test, n = 50", "Pearson, n = 50", "2 × 3 × 4 within ANOVA, 40 people"


def best_time(function, calls=1):
    function()
    return min(timeit.repeat(function, number=calls, repeat=5)) / calls


def script_time(code):
    return best_time(lambda: subprocess.run([sys.executable, "-c", code], check=True, capture_output=True))


def simulate_within(rng, people, sizes, slope_sd):
    levels = [[f"l{i}" for i in range(size)] for size in (people, *sizes)]
    table = pd.DataFrame(itertools.product(*levels), columns=["id", "A", "B", "C"])
    person = pd.factorize(table["id"])[0]
    slopes = (0.3 + slope_sd * rng.normal(size=people))[person] * (table["A"] == "l0")
    return table.assign(y=rng.normal(size=len(table)) + rng.normal(size=people)[person] + slopes)


def time_bayesfactor(rscript, pairs, within):
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, name) for name in ("timings.R", "pairs.csv", "within.csv")]
        paths[0].write_text(R_TIMINGS)
        pairs.to_csv(paths[1])
        within.to_csv(paths[2])
        output = subprocess.run([*shlex.split(rscript), *paths], check=True, capture_output=True).stdout
    return dict(zip((T_TEST, PEARSON, ANOVA), map(float, output.split()), strict=True))


def show(seconds, ours=None):
    if seconds is None:
        return ""
    text = f"{seconds:.2f} s" if seconds >= 0.5 else f"{1000 * seconds:.3g} ms"
    return text if ours is None else f"{text} ({seconds / ours:.1f}×)"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rscript", help="the command for an Rscript that has BayesFactor")
    rscript = parser.parse_args().rscript
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(2, 50))
    t = rng.normal(1, 2, 10_000)
    within, slopes = simulate_within(rng, 40, (2, 3, 4), 0), simulate_within(rng, 240, (2, 2, 2), 0.5)
    calls = {
        T_TEST: ("ttest", {}),
        "t-test, one-sided": ("ttest", {"alternative": "greater"}),
        PEARSON: ("correlation", {}),
        "Pearson, one-sided": ("correlation", {"alternative": "greater"}),
        "Kendall, n = 50": ("correlation", {"method": "kendall"}),
    }
    rows = {}
    for name, (function, options) in calls.items():
        pair = getattr(lmm, function), pingouin.ttest if function == "ttest" else pingouin.corr
        rows[name] = [best_time(lambda f=f, options=options: f(x, y, **options), 100) for f in pair]
    rows["10,000 t values"] = [
        best_time(lambda: lmm.ttest_from_stats(t, 30).bf10),
        best_time(lambda: [pingouin.bayesfactor_ttest(value, 30) for value in t]),
    ]
    script = "import {0}; print({0}.ttest([1, 2, 4, 3], [2, 5, 7, 6]))"
    rows["A script with one t-test"] = [
        script_time(script.format(name)) for name in ("lmmformula", "pingouin")
    ]
    errors = []
    for name, formula, table in (
        (ANOVA, "y ~ A * B * C + (1 | id)", within),
        ("2 × 2 × 2 with slopes, 240 people", "y ~ A * B * C + ((A + B + C)^2 | id)", slopes),
    ):
        with warnings.catch_warnings(action="ignore", category=lmm.AnalysisWarning):
            rows[name] = [best_time(lambda f=formula, table=table: lmm.anova(f, table).models), None]
            errors.append(lmm.anova(formula, table).models["log_bf10_se"].max())
    in_r = time_bayesfactor(rscript, pd.DataFrame({"x": x, "y": y}), within) if rscript else {}
    print("| Call | lmmformula | pingouin | BayesFactor |\n|---|---|---|---|")
    for name, (ours, theirs) in rows.items():
        print(f"| {name} | {show(ours)} | {show(theirs, ours)} | {show(in_r.get(name), ours)} |")
    print(f"\nThe ANOVAs' largest numerical error is {max(errors):.1%}.")


if __name__ == "__main__":
    main()
