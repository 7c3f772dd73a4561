"""Fit sixty awkward studies. Run `python -m tests.benchmarks.awkward_studies SEED [NAME...]`.

Each figure is the CPU time of the `fit` call on one core, at default settings.
"""

import runpy
import sys
import time
import warnings

import lmmformula as lmm
from tests.cases import SHARED


def run(study, name, seed):
    formula, data, options, truth = study(name, seed)
    start = time.process_time()
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            fit = lmm.fit(formula, data, **options, seed=seed, cores=1, progress=False)
    except lmm.Error as error:
        return time.process_time() - start, False, f"Refused: {error}"
    seconds, summary = time.process_time() - start, fit.summary()
    table, sampler = summary.to_frame(), summary.to_dict()["sampler"]
    errors = [f"{k} is {(table.estimate[k] - x) / table.est_error[k]:+.1f} SD off." for k, x in truth.items()]
    used = f"Target {sampler['target_accept']}, thin {sampler['thin']}."
    return seconds, fit.convergence.converged, " ".join([used, *errors, str(fit.convergence)])


def main():
    studies, seed = runpy.run_path(str(SHARED / "faults" / "studies.py")), int(sys.argv[1])
    names, converged = sys.argv[2:] or list(studies["S"]), 0
    for name in names:
        seconds, is_converged, verdict = run(studies["study"], name, seed)
        converged += is_converged
        print(f"{name:22} {seconds:5.1f} {verdict}", flush=True)
    print(f"{converged} of {len(names)} converged")


if __name__ == "__main__":
    main()
