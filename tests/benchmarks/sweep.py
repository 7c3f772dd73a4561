"""Time every public call on a small and a large table. Run `python -m tests.benchmarks.sweep`.

Each size runs in a new process. "First" includes loading libraries; "again" repeats the call on a new fit,
so nothing is answered from a stored result. Commands are timed as whole processes.
"""

import io
import json
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import lmmformula as lmm

SIZES = {"small": (17, 36), "large": (500, 240)}  # people, trials
FORMULA = "rt ~ load * size + (size | id)"


def make_table(people, trials):
    rng, rows = np.random.default_rng(8), people * trials
    table = pd.DataFrame(
        {"id": np.repeat(np.arange(people), trials), "size": np.tile([2, 4, 8, 16], rows // 4)}
    )
    table["load"] = np.tile(np.repeat(["low", "mid", "high"], 4), rows // 12)
    own = rng.normal([6.2, 0.03], [0.15, 0.008], (people, 2))[table.id]
    table["rt"] = np.exp(own[:, 0] + own[:, 1] * table["size"] + rng.normal(0, 0.25, rows)).round(1)
    return table.assign(pupil=rng.normal(size=rows), half=np.where(table["size"] > 4, "big", "few"))


def drawn(figure):
    from matplotlib import pyplot

    figure.savefig(io.BytesIO(), format="png")
    pyplot.close(figure)


def calls(table, folder):
    """Names and functions, in an order in which each finds what it needs."""
    data, saved, state = folder / "data.csv", folder / "fit.nc", {}
    people, rng = table.id.nunique(), np.random.default_rng(1)
    answers = (
        pd.DataFrame(rng.logistic(size=(3 * people, 10)) < rng.normal(size=(3 * people, 1))).add_prefix("q")
        * 1
    )
    gappy = table[["rt", "size", "pupil", "load"]].assign(
        pupil=table.pupil.mask(rng.random(len(table)) < 0.1)
    )
    yield "read", lambda: lmm.read(data)
    yield "design", lambda: lmm.design(FORMULA, table).X
    yield "describe", lambda: lmm.describe("rt ~ load * size", table, id="id")
    yield "ttest", lambda: lmm.ttest("rt ~ half", data=table, paired="id", aggregate="mean").text()
    yield "correlation", lambda: lmm.correlation("rt", "pupil", data=table).text()
    yield "contingency", lambda: lmm.contingency(pd.crosstab(table.load, table.half))
    yield "anova", lambda: lmm.anova("rt ~ load * size + (load + size | id)", table)
    yield "regression", lambda: lmm.regression("rt ~ size + pupil", table)
    yield "impute", lambda: lmm.impute(gappy, m=5, seed=1)
    yield "irt", lambda: lmm.irt(answers, seed=1)
    yield "plan, t-test", lambda: lmm.plan("ttest", effect=0.4, n=[people, 2 * people], seed=1)
    yield "Model", lambda: lmm.Model(FORMULA, table, "lognormal").priors
    yield "fit", lambda: state.update(fit=lmm.fit(FORMULA, table, "lognormal", seed=1))
    fit = state["fit"]
    yield "summary, coef", lambda: (str(fit), fit.coef())
    yield "idata", lambda: fit.idata
    yield "bayes_factor, near", lambda: fit.bayes_factor("load", as_written=True)
    yield "bayes_factor, adding a slope", lambda: fit.bayes_factor("load")
    yield "bayes_factor, far", lambda: fit.bayes_factor("size")
    yield "hypothesis", lambda: fit.hypothesis("loadlow > loadmid")
    yield "loo", fit.loo
    yield "waic", fit.waic
    yield "prior_sensitivity", fit.prior_sensitivity
    yield "predict", fit.predict
    yield "predict responses", lambda: fit.predict(kind="response")
    yield "bayes_r2", fit.bayes_r2
    yield "means, pairs", lambda: (fit.means("load"), fit.pairs("load"))
    yield "derive, prevalence", lambda: (fit.derive("exp(size)", by="id"), fit.prevalence("size"))
    for name in ("plot", "plot_effects", "plot_groups", "pp_check"):
        yield name, lambda name=name: drawn(getattr(fit, name)())
    yield "text", fit.text
    yield "report", lambda: fit.report(folder / "report.html")
    yield "save", lambda: fit.save(saved)
    yield "load", lambda: lmm.load(saved)


def commands(folder):
    data = str(folder / "data.csv")
    yield "lmmformula fit", ["fit", data, FORMULA, "--family", "lognormal"]
    yield (
        "lmmformula fit --report",
        ["fit", data, FORMULA, "--family", "lognormal", "--report", str(folder / "r.html")],
    )
    yield "lmmformula ttest", ["ttest", data, "rt ~ half"]
    yield "lmmformula anova", ["anova", data, "rt ~ load + (load | id)"]


def seconds(function):
    start = time.perf_counter()
    function()
    return time.perf_counter() - start


def run_here(size):
    warnings.simplefilter("ignore", lmm.AnalysisWarning)
    table, times = make_table(*SIZES[size]), {}
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        table.to_csv(folder / "data.csv", index=False)
        for _ in range(2):
            for label, function in calls(table, folder):
                times.setdefault(label, []).append(seconds(function))
            for label, arguments in commands(folder):
                command = [sys.executable, "-m", "lmmformula", *arguments]
                times.setdefault(label, []).append(
                    seconds(lambda c=command: subprocess.run(c, check=True, capture_output=True))
                )
    print(json.dumps(times))


def main():
    results = [
        json.loads(subprocess.check_output([sys.executable, "-m", __spec__.name, size])) for size in SIZES
    ]
    rows = [f"{people * trials:,} rows" for people, trials in SIZES.values()]
    print(f"| Call | {rows[0]}, first | again | {rows[1]}, first | again |\n|---|--:|--:|--:|--:|")
    for label in results[0]:
        print(f"| `{label}` | {' | '.join(f'{x:.2f}' for times in results for x in times[label])} |")


if __name__ == "__main__":
    run_here(sys.argv[1]) if sys.argv[1:] else main()
