"""Time a report against its fit, in CPU seconds on one core: python tests/benchmarks/reports.py

Each case runs in a new process, after one that fills the caches. "First" is what a script or the command
line pays, with the loading of libraries; "again" is a second fit and report in the same process.
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import lmmformula as lmm

CASES = [
    ("mental_rotation", "correlated"),
    ("mental_rotation", "exgaussian"),
    ("constant_stimuli", None),
    ("flanker", None),
]


def measure(name, variant=None):
    template = getattr(lmm.templates, name)
    data = template.simulate(seed=1)
    for turn in ("first", "again"):
        times = [time.process_time()]
        fit = template(data, variant=variant, seed=1, cores=1, progress=False)
        times.append(time.process_time())
        fit.tests()
        times.append(time.process_time())
        with tempfile.TemporaryDirectory() as folder:
            fit.report(Path(folder) / "report.html")
        start, fitted, tested, done = *times, time.process_time()
        ratio = (done - fitted) / (fitted - start)
        print(
            f"{name:17}{variant or '':11}{turn}: fit {fitted - start:5.2f}, Bayes factors "
            f"{tested - fitted:5.2f}, page {done - tested:5.2f}, ratio {ratio:.1f}"
        )


if __name__ == "__main__":
    if sys.argv[1:]:
        measure(*sys.argv[1:])
    else:
        for case in CASES:
            command = [sys.executable, __file__, *filter(None, case)]
            subprocess.run(command, check=True, capture_output=True)
            subprocess.run(command, check=True)
