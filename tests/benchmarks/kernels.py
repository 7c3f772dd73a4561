"""Time each family's log density and gradient: `python tests/benchmarks/kernels.py [FAMILY...]`.

The figure is the CPU time of one evaluation of a whole model, over its rows. A continuous predictor gives
every row its own linear predictor. Only gaussian and lognormal still pool their rows, into sums of squares.
"""

import sys
import time
import warnings

import numpy as np
import pandas as pd

from lmmformula.backends.compiled.assembly import assemble
from lmmformula.families.registry import MODULES
from lmmformula.model.request import Request
from lmmformula.model.specification import specify

ROWS = 6000
LEFT_SIDES = {
    "bernoulli": "yes",
    "cumulative": "rating",
    "categorical": "rating",
    "dirichlet": "cbind(share / 2, 0.3, 0.7 - share / 2)",
    "beta": "share",
    "zero_inflated_beta": "share",
    "zero_one_inflated_beta": "share",
    "von_mises": "share",
    "psychometric": "yes | stim(level)",
    "wiener": "time | dec(yes)",
}


def left_side(family):
    if family in LEFT_SIDES:
        return LEFT_SIDES[family]
    if family.endswith(("poisson", "negbinomial", "geometric")):
        return "count"
    if family.endswith("binomial"):
        return "count | trials(20)"
    if family.startswith(("lba", "wiener_pair")):
        return "time | dec(chosen) + set(trial)"
    if family.startswith(("multinomial", "ranked")):
        return f"{'rank' if family.startswith('ranked') else 'chosen'} | set(trial)"
    return "time"


def simulate():
    rng = np.random.default_rng(1)
    level, rank = rng.normal(size=ROWS), np.arange(ROWS) % 3 + 1
    return pd.DataFrame(
        {
            "x": rng.normal(size=ROWS),
            "level": level,
            "yes": level > rng.normal(size=ROWS),
            "time": 0.3 + rng.gamma(3, 0.1, ROWS),
            "share": rng.beta(3, 4, ROWS),
            "count": rng.binomial(20, 0.15, ROWS),
            "rating": rng.integers(1, 6, ROWS),
            "trial": np.arange(ROWS) // 3,
            "rank": rank,
            "chosen": rank == 1,
        }
    )


def nanoseconds(family, data):
    if family == "wiener_pair":
        data = data.assign(trial=data.index // 2, chosen=data.index % 2 == 0)
    if family.startswith(("lba", "wiener_pair")):
        data = data.assign(time=data.groupby("trial").time.transform("first"))
    program = assemble(specify(Request(f"{left_side(family)} ~ x", family), data)).program
    positions = np.random.default_rng(1).normal(0, 0.01, (20, program.size))
    times = []
    for _ in range(6):
        start = time.process_time()
        for position in positions:
            program(position)
        times.append(time.process_time() - start)
    return min(times) / len(positions) / ROWS * 1e9


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    table = simulate()
    for name in sys.argv[1:] or MODULES:
        print(f"{name:30}{nanoseconds(name, table):8.1f} ns a row", flush=True)
