"""Time each figure of a crossed model against its fit: python tests/benchmarks/figures.py KB07_CSV"""

import sys
import time
from io import BytesIO

import matplotlib

import lmmformula as lmm

FORMULA = "rt_trunc ~ spkr + prec + load + (prec + load | subj) + (prec | item)"


def timed(name, work):
    wall, cpu = time.perf_counter(), time.process_time()
    result = work()
    print(f"{name:<22}{time.perf_counter() - wall:6.2f} s wall{time.process_time() - cpu:6.2f} s CPU")
    return result


def main(path):
    matplotlib.use("Agg")
    data = lmm.read(path)
    lmm.fit(FORMULA, data, seed=1, progress=False)
    fit = timed("warm fit", lambda: lmm.fit(FORMULA, data, seed=1, progress=False))
    # The first figure also loads Matplotlib's drawing code and the fonts.
    for name in ("pp_check", "pp_check", "plot_effects", "plot_groups", "plot_new_participant", "plot"):
        timed(name, lambda name=name: getattr(fit, name)().savefig(BytesIO(), format="png", dpi=110))


if __name__ == "__main__":
    main(sys.argv[1])
