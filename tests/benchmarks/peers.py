"""Time lmmformula beside its peers. Run `python -m tests.benchmarks.peers [CASE...]` on a quiet machine.

Each figure is the CPU time of a whole process held to one core, for 4 chains of 1,000 draws, and the
lowest bulk ESS in its summary. The reference cases and the peers' scripts lie in ../shared.
"""

import argparse
import json
import os
import re
import shlex
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import pandas as pd

from tests.cases import CASES, SHARED

OURS = """
import json, pathlib, sys
import pandas as pd

from tests.cases import fit_case
fit = fit_case(pathlib.Path(sys.argv[1]), seed=int(sys.argv[2]), cores=1)
print(fit, json.dumps({"min_ess_bulk": fit.summary().to_frame().ess_bulk.min()}), sep="\\n")
"""
# Bambi lacks the Wiener family, and does not converge on the probit case.
NOT_IN_BAMBI = {"flanker_wiener", "constant_probit"}


def measure(command, environment=None):
    """CPU seconds, peak megabytes, and the JSON of the last line printed, if there is any."""
    core = min(os.sched_getaffinity(0))
    # Users' Python keeps its bytecode.
    variables = {k: v for k, v in os.environ.items() if k != "PYTHONDONTWRITEBYTECODE"} | (environment or {})
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL, "text": True, "env": variables}
    with subprocess.Popen(command, preexec_fn=lambda: os.sched_setaffinity(0, {core}), **options) as process:
        output = process.stdout.read().strip()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{shlex.join(map(str, command))} failed")
    printed = json.loads(output.splitlines()[-1]) if output.endswith("}") else {}
    return {"cpu": usage.ru_utime + usage.ru_stime, "megabytes": usage.ru_maxrss / 1024, **printed}


def median_of(runs):
    return {key: statistics.median(run[key] for run in runs) for key in runs[0]}


def in_bambis_spelling(path, folder):
    """A copy of the case in which `k | trials(n)` is `p(k, n)`, and ratings are labels."""
    (folder / path.name).write_text(re.sub(r"(\w+) \| trials\((\w+)\)", r"p(\1, \2)", path.read_text()))
    data = pd.read_csv(path.with_suffix(".csv.gz"))
    if "rating" in data:
        data["rating"] = "r" + data["rating"].astype(str)
    data.to_csv((folder / path.name).with_suffix(".csv.gz"), index=False)
    return folder / path.name


def time_peers(name, path, options):
    peers, scripts = {}, SHARED / "peers"
    if name not in NOT_IN_BAMBI:
        with tempfile.TemporaryDirectory() as folder:
            command = [sys.executable, scripts / "bambi_fit.py", in_bambis_spelling(path, Path(folder))]
            runs = [measure(command) for _ in range(1 + (1 if "exgaussian" in name else options.repeats))]
        peers["Bambi"] = median_of(runs[1:])  # the first run fills its cache
    if options.hssm and name == "flanker_wiener":
        peers["HSSM"] = measure([options.hssm, scripts / "hssm_fit.py", path.with_suffix(".csv.gz")])
    if options.brms:
        with tempfile.TemporaryDirectory() as folder:
            out = Path(folder) / "out.json"
            run = measure([*shlex.split(options.brms), scripts / "brms_fit.R", path, out])
            peers["brms"] = run | {"min_ess_bulk": json.loads(out.read_text())["brms"]["min_ess_bulk"]}
    if not peers:
        stored = json.loads(path.read_text())["brms"]
        peers["brms (stored)"] = {"cpu": stored["cpu_total"], "min_ess_bulk": stored["min_ess_bulk"]}
    return peers


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=[x for x in CASES if x != "smooth_gaussian"])
    parser.add_argument("--brms", metavar="RSCRIPT", help="also run brms, with this Rscript command (slow)")
    parser.add_argument("--hssm", metavar="PYTHON", help="also run HSSM, with a Python that has it (slow)")
    parser.add_argument("--cold", action="store_true", help="also time a first fit, with an empty cache")
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    print("| Case | CPU s | ESS | MB | First fit | Fastest peer | CPU s | ESS | Faster | ESS a second |")
    print("|---|--:|--:|--:|--:|---|--:|--:|--:|--:|")
    for name in options.cases:
        path = SHARED / "reference" / "fits" / f"{name}.json"
        command = [sys.executable, "-c", OURS, path]
        ours = median_of([measure([*command, str(seed)]) for seed in range(1 + options.repeats)][1:])
        with tempfile.TemporaryDirectory() as empty:
            cold = (
                f"{measure([*command, '1'], {'LMMFORMULA_CACHE': empty})['cpu']:.0f}" if options.cold else ""
            )
        peer, theirs = min(time_peers(name, path, options).items(), key=lambda item: item[1]["cpu"])
        faster = theirs["cpu"] / ours["cpu"]
        cells = [
            f"`{name}`",
            f"{ours['cpu']:.2f}",
            f"{ours['min_ess_bulk']:,.0f}",
            f"{ours['megabytes']:.0f}",
            cold,
        ]
        cells += [peer, f"{theirs['cpu']:.1f}", f"{theirs['min_ess_bulk']:,.0f}", f"{faster:.1f}×"]
        print(
            f"| {' | '.join(cells)} | {faster * ours['min_ess_bulk'] / theirs['min_ess_bulk']:,.0f}× |",
            flush=True,
        )


if __name__ == "__main__":
    main()
