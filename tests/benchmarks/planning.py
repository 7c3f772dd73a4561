"""Time simulated mental-rotation studies, each with its Bayes factor. Prints a Markdown table.

python tests/benchmarks/planning.py [--studies 1000] [--scaling-studies 200] [--variant correlated]

Half the studies have the effect and half do not. Each has 24 people and about 130 trials a person.
Every time includes starting the workers, except that Dask's have started and run two studies each.
"""

import argparse
import time
from concurrent.futures import ThreadPoolExecutor

import lmmformula as lmm


def timed(pilot, studies, **options):
    start = time.perf_counter()
    plan = lmm.plan(pilot, "angle", n=24, studies=max(2, studies // 2), seed=1, progress=False, **options)
    return time.perf_counter() - start, plan


def on_dask(pilot, studies, workers):
    from distributed import Client, LocalCluster

    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with LocalCluster(n_workers=workers, **options) as cluster, Client(cluster) as client:
        timed(pilot, 2 * workers + 2, executor=client)
        return timed(pilot, studies, executor=client)


def on_threads(pilot, studies):
    with ThreadPoolExecutor(2) as executor:
        return timed(pilot, studies, executor=executor)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=1000)
    parser.add_argument("--scaling-studies", type=int, default=200, help="0 skips the comparison of workers")
    parser.add_argument("--variant", choices=["correlated", "exgaussian"], default="correlated")
    arguments = parser.parse_args()
    template, few = lmm.templates.mental_rotation, arguments.scaling_studies
    pilot = template(template.simulate(seed=1), variant=arguments.variant, seed=1, progress=False)
    timed(pilot, 4, cores=1)  # so that nothing below compiles

    runs = {"all cores": lambda: timed(pilot, arguments.studies)}
    if few:
        runs |= {
            "one core": lambda: timed(pilot, few, cores=1),
            "two processes": lambda: timed(pilot, few, cores=2),
            "two threads": lambda: on_threads(pilot, few),
            "one Dask worker": lambda: on_dask(pilot, few, 1),
            "two Dask workers": lambda: on_dask(pilot, few, 2),
        }
    print("| Workers | Studies | Failed | Seconds |\n|---|---|---|---|")
    seconds, plans = {}, {}
    for name, run in runs.items():
        seconds[name], plans[name] = run()
        plan = plans[name]
        print(f"| {name} | {len(plan.studies)} | {plan.failures.sum()} | {seconds[name]:.1f} |", flush=True)
    if few:
        ratio = seconds["one Dask worker"] / seconds["two Dask workers"]
        same = all(plans[name].studies.equals(plans["one core"].studies) for name in list(runs)[1:])
        print(f"\nTwo Dask workers are {ratio:.2f} times as fast as one. Results are identical: {same}.")


if __name__ == "__main__":
    main()
