"""Time the everyday analyses at three sizes, and beside the R packages that JASP calls.

Run from the repository's root: python -m tests.benchmarks.everyday [RSCRIPT]
R needs BayesFactor and Bayesrel. Each time includes the estimates, and is the best of three.
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

import lmmformula as lmm

ITEMS = [f"q{k}" for k in range(10)]
CALLS = {
    "Mann–Whitney": lambda d: lmm.ttest("y ~ a", data=d, method="rank").estimate,
    "Signed-rank": lambda d: lmm.ttest("y", data=d, method="rank").estimate,
    "Mann–Whitney, ratings": lambda d: lmm.ttest("q0 ~ a", data=d, method="rank").estimate,
    "Equivalence, raw units": lambda d: lmm.ttest("y ~ a", data=d, null=(-0.2, 0.2), units="raw").estimate,
    "Five outcomes": lambda d: lmm.ttest("q0 + q1 + q2 + q3 + q4 ~ a", data=d).to_frame(),
    "Partial correlation": lambda d: lmm.correlation("y", "q0", data=d, control=["q1", "b"]).estimate,
    "Multinomial": lambda d: lmm.multinomial_test("b", data=d).estimates,
    "A/B": lambda d: lmm.ab_test("hit ~ a", data=d).estimate,
    "Cramér's V": lambda d: lmm.contingency("~ a + b", data=d).cramers_v,
    "Reliability, 10 items": lambda d: lmm.reliability(d, ITEMS).to_frame(),
    "Meta-analysis": lambda d: (lambda x: (x.effects, x.estimates))(lmm.meta_analysis("y", "se", data=d)),
    "Regression, 5 predictors": lambda d: (lambda x: (x.estimates, x.r2))(
        lmm.regression("y ~ q0 + q1 + q2 + q3 + q4", d)
    ),
    "2 × 3 ANOVA": lambda d: (lambda x: (x.estimates, x.r2, x.means()))(lmm.anova("y ~ a * b", d)),
}
# With JASP's numbers of draws. It takes V from chisq.test, and samples each of an ANOVA's models.
IN_R = {
    "Cramér's V": """m <- contingencyTableBF(table(d$a, d$b), sampleType = "jointMulti")
        p <- posterior(m, iterations = 10000)
        apply(p * nrow(d), 1, function(x) chisq.test(matrix(x, 2))$statistic)""",
    "Reliability, 10 items": """strel(d[paste0("q", 0:9)], estimates = c("alpha", "omega"), freq = FALSE)""",
    "2 × 3 ANOVA": """m <- anovaBF(y ~ a * b, d)
        for (k in seq_along(m)) posterior(m[k], iterations = 10000)""",
}


def simulate(rows):
    rng = np.random.default_rng(rows)
    trait, a = rng.normal(size=rows), rng.integers(2, size=rows)
    table = pd.DataFrame(
        (3 + 0.7 * trait[:, None] + rng.normal(0, 0.8, (rows, 10))).round().clip(1, 5), columns=ITEMS
    )
    return table.assign(
        y=rng.normal(0.2 * a + 0.2 * trait),
        se=rng.uniform(0.3, 1, rows),
        a=np.array(["p", "q"])[a],
        b=rng.choice(["u", "v", "w"], rows),
        hit=rng.integers(2, size=rows),
    )


def seconds(call, table):
    times = []
    for _ in range(3):
        start = time.process_time()
        call(table)
        times.append(time.process_time() - start)
    return min(times)


def seconds_in_r(rscript, code, table):
    with tempfile.TemporaryDirectory() as folder:
        table.to_csv(path := Path(folder) / "data.csv", index=False)
        script = f"""library(BayesFactor); library(Bayesrel)
            d <- read.csv("{path.as_posix()}", stringsAsFactors = TRUE)
            cat("\\n", min(replicate(3, system.time({{ {code} }})[["user.self"]])))"""
        return float(
            subprocess.run([rscript, "-e", script], capture_output=True, check=True).stdout.split()[-1]
        )


if __name__ == "__main__":
    tables = [simulate(rows) for rows in (1000, 10_000, 100_000)]
    for name, call in CALLS.items():
        row = [f"{seconds(call, table):.3f} s" for table in tables]
        peer = (
            f"{seconds_in_r(sys.argv[1], IN_R[name], tables[0]):.2f} s"
            if sys.argv[1:] and name in IN_R
            else ""
        )
        print(f"| {' | '.join([name, *row, peer])} |", flush=True)
