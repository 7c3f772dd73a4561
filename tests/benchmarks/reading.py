"""Time `lmm.read` against `pandas.read_csv`. Run with `python tests/benchmarks/reading.py`."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

import lmmformula as lmm

FIRST_READ = """
import sys, time, pandas
start = time.process_time()
import lmmformula
lmmformula.read(sys.argv[1])
print(time.process_time() - start)
"""


def simulate(rows):
    rng = np.random.default_rng(1)
    return pd.DataFrame(
        {
            "participant": np.char.add("s", (np.arange(rows) // 500).astype(str)),
            "trial": np.arange(rows) % 500,
            "condition": rng.choice(["congruent", "incongruent"], rows),
            "rt": np.where(rng.random(rows) < 0.02, np.nan, rng.lognormal(-0.5, 0.3, rows).round(4)),
            "correct": rng.integers(0, 2, rows),
        }
    )


def cpu_seconds(read, path, **options):
    times = []
    for _ in range(3):
        start = time.process_time()
        read(path, **options)
        times.append(time.process_time() - start)
    return min(times)


def main():
    trials = simulate(1_000_000)
    japanese = trials.replace({"congruent": "一致", "incongruent": "不一致"})
    cases = [
        ("plain.csv", trials, {}, {}),
        ("integers.csv", trials[["trial", "correct"]].assign(row=trials.index), {}, {}),
        ("compressed.csv.gz", trials, {"compression": {"method": "gzip", "compresslevel": 1}}, {}),
        ("windows.csv", trials, {"lineterminator": "\r\n", "encoding": "utf-8-sig"}, {}),
        ("quoted_with_na.csv", trials, {"quoting": 2, "na_rep": "NA"}, {}),
        ("japanese.csv", japanese, {}, {}),
        ("decimal_comma.csv", trials, {"sep": ";", "decimal": ","}, {"sep": ";", "decimal": ","}),
    ]
    with tempfile.TemporaryDirectory() as folder:
        print(f"{'1,000,000 rows, CPU s':24}{'lmm.read':>10}{'read_csv':>10}{'ratio':>8}")
        for name, table, saved_with, pandas_needs in cases:
            path = Path(folder, name)
            table.to_csv(path, index=False, **saved_with)
            ours, theirs = cpu_seconds(lmm.read, path), cpu_seconds(pd.read_csv, path, **pandas_needs)
            print(f"{name:24}{ours:10.2f}{theirs:10.2f}{ours / theirs:8.2f}")
        small = Path(folder, "small.csv")
        simulate(5000).to_csv(small, index=False)
        runs = [float(subprocess.check_output([sys.executable, "-c", FIRST_READ, small])) for _ in range(3)]
        print(f"first read of 5,000 rows after importing pandas: {1000 * min(runs):.0f} ms")


if __name__ == "__main__":
    main()
