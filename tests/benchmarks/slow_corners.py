"""Time the costliest fits. Run `python -m tests.benchmarks.slow_corners [NAME...]` on a quiet machine.

Each figure is the CPU time of one call on one core, at default settings and with a warm cache.
"""

import sys
import time
import warnings

import numpy as np

import lmmformula as lmm
from lmmformula.templates import consumer_choice, flanker, forced_choice, lba
from tests.benchmarks.scale import CASES as LARGE
from tests.benchmarks.scale import simulated
from tests.cases import SHARED

ONE_CORE = {"seed": 1, "cores": 1}
TWENTY = " + ".join(f"x{k}" for k in range(20))


def margarine():
    table = lmm.read(SHARED / "data/packaged/margarine.csv")
    return consumer_choice(table, household="hhid", attributes={"price": list(table.columns[2:])}, **ONE_CORE)


def big_five():
    names = {"triplet": "block", "trait_letter": "trait", "pos_neg": "keying"}
    key = lmm.read(SHARED / "data/fetched/kupffer2024_items.csv").rename(columns=names)
    return forced_choice(
        SHARED / "data/fetched/kupffer2024_triplets.csv", key=key, participant="ID", **ONE_CORE
    )


def untied_flanker(trials):
    table = flanker.simulate(seed=1, repeats=trials // 2)
    return flanker(
        table.assign(rt=table.rt + np.random.default_rng(1).uniform(0, 1e-3, len(table))), **ONE_CORE
    )


def many_levels(response, family):
    table = simulated(20, 500).assign(item=lambda x: "i" + x.item.astype(str), high=lambda x: x.y > 0)
    return lmm.fit(f"{response} ~ item + (1 | id)", table, family, **ONE_CORE)


CASES = {
    "margarine": margarine,
    "big five": big_five,
    "stroop": lambda: lmm.fit(*LARGE["stroop"](), **ONE_CORE),
    "hedge2018": lambda: lmm.fit(*LARGE["hedge2018"](), **ONE_CORE),
    "flanker 50": lambda: untied_flanker(50),
    "flanker 500": lambda: untied_flanker(500),
    "500 levels": lambda: many_levels("y", "gaussian"),
    "500 levels, binary": lambda: many_levels("high", "bernoulli"),
    "20 slopes": lambda: lmm.fit(
        f"y ~ {TWENTY} + ({TWENTY} | id)", simulated(60, 200, slopes=20), **ONE_CORE
    ),
    "lba": lambda: lba(lba.simulate(seed=1), common=(), **ONE_CORE),
}


def main(names):
    warnings.simplefilter("ignore", lmm.AnalysisWarning)
    print("| Case | CPU s | Lowest ESS | Converged |\n|---|--:|--:|---|")
    for name in names or CASES:
        start = time.process_time()
        verdict = CASES[name]().convergence
        figures = f"{time.process_time() - start:.1f} | {verdict.table.ess_bulk.min():,.0f}"
        print(f"| {name} | {figures} | {'yes' if verdict.converged else 'no'} |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
