"""Time fits on one core and on two. Run `python -m tests.benchmarks.cores` on a quiet machine."""

import time

from tests.cases import SHARED, fit_case


def seconds(name, cores):
    start = time.perf_counter()
    fit_case(SHARED / "reference" / "fits" / f"{name}.json", seed=1, cores=cores)
    return time.perf_counter() - start


if __name__ == "__main__":
    print("| Case | One core | Two | Ratio |\n|---|--:|--:|--:|")
    for name in (
        "rotation_gaussian",
        "constant_probit",
        "rotation_exgaussian",
        "kb07_crossed",
        "flanker_wiener",
    ):
        one, two = (min(seconds(name, cores) for _ in range(3)) for cores in (1, 2))
        print(f"| `{name}` | {one:.2f} | {two:.2f} | {one / two:.2f} |")
