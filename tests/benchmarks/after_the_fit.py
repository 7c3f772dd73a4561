"""Time what follows a fit against the fit itself. The argument is the path of the kb07 data."""

import sys
import tempfile
import time
from pathlib import Path

import matplotlib

import lmmformula as lmm

FORMULA = "rt_trunc ~ spkr + prec + load + (prec + load | subj) + (prec | item)"


def report(name, call):
    """The first call also imports and compiles, so both are shown."""
    times = []
    for _ in range(2):
        wall, cpu = time.perf_counter(), time.process_time()
        result = call()
        times.append(f"{time.perf_counter() - wall:6.3f} s ({time.process_time() - cpu:.3f} s of CPU)")
    print(f"{name:18} first {times[0]}, again {times[1]}")
    return result


def main(path):
    matplotlib.use("Agg")
    data = lmm.read(path)
    fit = report("fit", lambda: lmm.fit(FORMULA, data, "lognormal", seed=1, progress=False))
    report("summary", lambda: str(fit.summary()))
    report("predict", fit.predict)
    report("predict responses", lambda: fit.predict(kind="response"))
    report("means", lambda: fit.means("prec", by="load"))
    report("pp_check", fit.pp_check)
    with tempfile.TemporaryDirectory() as folder:
        report("save", lambda: fit.save(Path(folder) / "fit.nc"))
        report("load", lambda: lmm.load(Path(folder) / "fit.nc"))


if __name__ == "__main__":
    main(sys.argv[1])
