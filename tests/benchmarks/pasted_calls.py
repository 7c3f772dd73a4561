"""Time the calls of tests/pasted beside brms: `python -m tests.benchmarks.pasted_calls [CASE...]`.

Ours is the CPU time of a whole process on one core. brms's is that of `brm()`, as its fit.R last recorded it.
"""

import sys
import tempfile

from tests.benchmarks.peers import measure
from tests.pasted.calls import CALLS, FOLDER, brms_results

OURS = "import sys; from tests.pasted.calls import pasted_fit; print(pasted_fit(sys.argv[1]))"
READ = f"import pandas as pd; data = pd.read_csv({str(FOLDER / 'data.csv')!r}); "
# Of these terms and families, Bambi has only a plain sratio.
SRATIO = {
    "lmmformula": "import lmmformula as lmm; print(lmm.fit('rating ~ g + x', data, 'sratio', cores=1))",
    "Bambi": "import bambi; data['rating'] = pd.Categorical(data.rating.astype(str), ordered=True); "
    "bambi.Model('rating ~ g + x', data, family='sratio').fit(chains=4, cores=1, progressbar=False)",
}

if __name__ == "__main__":
    print("| Call | First fit | CPU s | brms | Faster |\n|---|--:|--:|--:|--:|")
    for name in sys.argv[1:] or CALLS:
        with tempfile.TemporaryDirectory() as cache:
            command = [sys.executable, "-c", OURS, name]
            first, warm = (measure(command, {"LMMFORMULA_CACHE": cache})["cpu"] for _ in range(2))
        brms = brms_results(name)["cpu_total"]
        print(f"| `{name}` | {first:.1f} | {warm:.1f} | {brms:.0f} | {brms / warm:.0f} |", flush=True)
    for package, script in SRATIO.items():
        warm = [measure([sys.executable, "-c", READ + script])["cpu"] for _ in range(2)][1]
        print(f"sratio in {package}: {warm:.1f} s")
