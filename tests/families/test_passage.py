import json
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from scipy import integrate, special, stats

from lmmformula.backends.compiled.kernel import compile_kernel
from lmmformula.families.wiener.first_passage import log_density, log_tails
from lmmformula.families.wiener.passage_times import (
    averaged_over_drifts,
    draw_passages,
    mean_decision_time,
    upper_probability,
)

CASES = json.loads(Path(__file__).with_name("wiener_densities.json").read_text())  # from mpmath
NAMES = ("v", "a", "t0", "w", "sv")


@cache
def density(has_sv=True):
    return compile_kernel(
        lambda s: log_density(s.input("rt"), s.data("upper"), *map(s.input, NAMES[: 4 + has_sv]))
    )


@cache
def tail(side):
    return compile_kernel(lambda s: log_tails(s.input("rt"), *map(s.input, NAMES))[side])


def random_processes(seed, count):
    rng = np.random.default_rng(seed)
    return {
        "v": rng.uniform(-6, 6, count),
        "a": rng.uniform(0.5, 4, count),
        "t0": rng.uniform(0.1, 0.4, count),
        "w": rng.uniform(0.05, 0.95, count),
        "sv": rng.uniform(0, 2.5, count) * (rng.random(count) < 0.6),
    }


def log_mass(process, low, high, boundaries=(0, 1)):
    """The density's integral between two decision times, by Simpson's rule in log time."""
    times = np.geomspace(low, high, 8001)
    logs = [density()(process | {"rt": times, "t0": 0.0, "upper": side}) for side in boundaries]
    logs = special.logsumexp(logs, axis=0) + np.log(times)
    return logs.max(0) + np.log(integrate.simpson(np.exp(logs - logs.max(0)), x=np.log(times), axis=0))


@pytest.mark.parametrize("case", CASES)
def test_the_density_and_its_gradient_match_the_reference(case):
    values = case["input"] | {"upper": case["input"]["boundary"] == "upper"}
    kernel = density("sv" in values)
    assert kernel(values) == pytest.approx(case["logp"], rel=1e-9, abs=1e-9)
    assert kernel.gradient(values) == pytest.approx(case["grad"], rel=1e-7, abs=1e-7)


@pytest.mark.parametrize("start", [1e-4, 0.03, 0.5, 0.97, 1 - 1e-4])
def test_both_series_are_exact_around_their_changeover(start):
    times, k = np.linspace(0.2, 0.8, 61), np.arange(1, 40)[:, None]
    exact = np.pi * np.sum(k * np.exp(-((k * np.pi) ** 2) * times / 2) * np.sin(k * np.pi * start), axis=0)
    actual = density(False)({"rt": times, "upper": 0, "v": 0, "a": 1, "t0": 0, "w": start})
    assert actual == pytest.approx(np.log(exact), abs=1e-9)


def test_nothing_happens_before_the_non_decision_time_ends():
    values = {"rt": np.array([0.1, 0.3]), "upper": 1, "v": 1, "a": 1, "t0": 0.3, "w": 0.5, "sv": 1}
    assert (density()(values) == -np.inf).all()
    assert (tail(0)(values) == -np.inf).all()
    assert (tail(1)(values) == 0).all()
    assert not np.any(list(tail(1).gradient(values).values()))


def test_the_tails_are_the_integrals_of_the_density_over_both_boundaries():
    process = random_processes(1, 80)
    elapsed = np.geomspace(0.003, 3, 80) * process["a"] ** 2
    values = process | {"rt": process["t0"] + elapsed}
    assert tail(1)(values) == pytest.approx(
        log_mass(process, elapsed, elapsed + 8 * process["a"] ** 2), abs=1e-7
    )
    assert tail(0)(values) == pytest.approx(log_mass(process, elapsed / 1e4, elapsed), abs=1e-6)


def test_the_survival_has_the_right_gradient():
    process = random_processes(2, 200)
    values = process | {"rt": process["t0"] + np.geomspace(0.003, 3, 200) * process["a"] ** 2}
    for name, slope in tail(1).gradient(values).items():
        above, below = (tail(1)(values | {name: values[name] + step}) for step in (1e-6, -1e-6))
        assert slope == pytest.approx((above - below) / 2e-6, rel=1e-4, abs=1e-5)


@pytest.mark.parametrize(
    ("drift", "bs", "bias"),
    [(0, 1, 0.5), (2.22, 1.51, 0.49), (-1, 2.5, 0.9), (1e-9, 0.6, 0.07), (9, 3, 1 / 3)],
)
def test_simulated_times_and_boundaries_follow_the_density(drift, bs, bias):
    count = 200_000
    time, upper = draw_passages(np.random.default_rng(3), np.full(count, drift), bs, 0.2, bias)
    edges = np.concatenate([[1e-6], np.quantile(time - 0.2, [0.001, *np.arange(1, 10) / 10, 0.999]), [100]])
    process = {"v": drift, "a": bs, "w": bias, "sv": 0}
    expected = count * np.exp([log_mass(process, edges[:-1], edges[1:], [side]) for side in (0, 1)])
    observed = np.array([np.histogram(time[upper == side] - 0.2, edges)[0] for side in (0, 1)])
    is_common = expected > 5
    assert observed[~is_common].sum() <= stats.poisson.ppf(0.9999, expected[~is_common].sum())
    misfit = np.sum((observed - expected)[is_common] ** 2 / expected[is_common])
    assert stats.chi2.sf(misfit, is_common.sum() - 1) > 0.001


def test_a_process_that_is_not_a_number_gives_no_draw_and_no_endless_loop():
    time, _ = draw_passages(np.random.default_rng(1), [np.nan, 1, 1], [1, np.inf, 1], 0.2, 0.5)
    assert np.isnan(time).tolist() == [True, True, False]


def test_the_mean_time_and_the_choice_probability_are_those_of_the_density():
    process = random_processes(4, 30)
    process["v"][:3], process["sv"][:3] = [0, 3e-6, -1e-4], 0
    v, a, _, w, sv = process.values()
    share = averaged_over_drifts(lambda drift: upper_probability(drift, a, w), v, sv)
    assert share == pytest.approx(np.exp(log_mass(process, a * a * 1e-6, a * a * 8, [1])), abs=1e-4)
    times = np.linspace(0, 1, 4001)[:, None] ** 3 * 6 * a * a
    area = integrate.simpson(np.exp(tail(1)(process | {"rt": times, "t0": 0})), x=times, axis=0)
    assert averaged_over_drifts(lambda drift: mean_decision_time(drift, a, w), v, sv) == pytest.approx(
        area, rel=1e-4
    )
