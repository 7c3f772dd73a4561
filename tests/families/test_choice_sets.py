"""The families whose alternatives compete, through their compiled densities."""

import itertools
import json
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import integrate, special, stats

import lmmformula as lmm
from lmmformula.backends.compiled.kernel import compile_kernel
from lmmformula.families.base.links import NUMERIC, SYMBOLIC
from lmmformula.families.base.values import Values, Wiring, split_slot
from lmmformula.families.registry import find_family

LBA_CASES = json.loads((Path(__file__).parent / "lba_densities.json").read_text())


def wiring(name, slots, **settings):
    links = {parameter.name: "identity" for parameter in find_family(name).parameters}
    return Wiring(links, frozenset(links), at_bound={"contaminant": 0.0}, settings=settings, slots=slots)


@cache
def kernel(name, slots, **settings):
    return compile_kernel(
        lambda s: find_family(name).logp(Values(wiring(name, slots, **settings), SYMBOLIC, s.input, s.data))
    )


def evaluate(name, slots, **given):
    """The log density of one set, and its gradient by parameter. Lists hold a value for each row."""
    size, compiled, values = len(given["mu"]), kernel(name, slots, has_factor="loading" in given), {}
    for key in compiled.inputs + compiled.data:
        slot, plain = split_slot(key)
        value = [slot < size] * slots if plain == "present" else given[plain]
        values[key] = value[slot if slot < size else 0] if isinstance(value, list) else value
    gradient = {}
    for key, slope in compiled.gradient(values).items():
        slot, plain = split_slot(key)
        gradient.setdefault(plain, np.zeros(slots))[slot or 0] += slope
    return compiled(values), {key: slopes[:size] for key, slopes in gradient.items()}


def on_arrays(name, draws, **given):
    size = len(given["mu"])
    return Values(
        wiring(name, size, has_factor="loading" in given),
        NUMERIC,
        lambda key: np.broadcast_to(given[key], (draws, size)),
        lambda _: np.zeros(size),
    )


@pytest.mark.parametrize("case", LBA_CASES, ids=lambda case: case["id"])
def test_the_lba_and_its_gradient_match_high_precision_values(case):
    x, expected = case["input"], case["expected"]
    order = sorted(range(len(x["v"])), key=lambda k: k != x["choice"])
    logp, slopes = evaluate(
        "lba" if case["kind"] == "lba_truncated" else "lba_untruncated",
        4,
        mu=[x["v"][k] for k in order],
        sv=[x["s"][k] for k in order],
        A=x["A"],
        B=x["b"] - x["A"],
        ndt=x["t0"],
        y=x["rt"],
    )
    assert logp == pytest.approx(expected["logp"], abs=1e-8, rel=0)
    found = [
        *slopes["mu"],
        *slopes["sv"],
        slopes["ndt"].sum(),
        slopes["B"].sum(),
        (slopes["A"] - slopes["B"]).sum(),
    ]
    wanted = expected["grad"]
    wanted = [*(wanted[p][k] for p in "vs" for k in order), wanted["t0"], wanted["b"], wanted["A"]]
    assert found == pytest.approx(wanted, rel=1e-6, abs=1e-6)


def test_the_lba_cannot_answer_before_its_non_decision_time():
    assert evaluate("lba", 4, mu=[1.0, 1.0], sv=1.0, A=0.5, B=0.5, ndt=0.3, y=0.3)[0] == -np.inf


@pytest.mark.parametrize("name", ["lba", "lba_untruncated"])
def test_simulated_races_follow_the_density(name):
    given = {"mu": [0.8, 1.6, -0.5], "sv": [1.0, 0.6, 1.2], "A": 0.7, "B": 0.4, "ndt": 0.2}
    drawn = find_family(name).simulate(np.random.default_rng(1), on_arrays(name, 100_000, **given))
    for limit in (0.5, 0.9, 3.0):
        times = np.linspace(0.2001, limit, 281)
        chance = integrate.simpson(np.exp(evaluate_times(name, given, times)), x=times)
        share = np.mean((drawn["dec"][:, 0] == 1) & (drawn["y"][:, 0] < limit))
        assert share == pytest.approx(chance, abs=4 * np.sqrt(chance * (1 - chance) / 100_000))


@pytest.mark.parametrize(
    "given",
    [
        {"mu": [0.8, 1.6, -0.5], "sv": [1.0, 0.6, 1.2], "A": 0.7, "B": 0.4},
        {"mu": [0.2, -3.0], "sv": [1.0, 1.0], "A": 2.0, "B": 0.05},
        {"mu": [4.0, 1.0], "sv": [0.4, 1.0], "A": 0.0, "B": 900.0},
    ],
)
def test_a_races_mean_time_is_that_of_its_density(given):
    def weighted_density(log_time):
        orders = (np.roll(np.arange(len(given["mu"])), k) for k in range(len(given["mu"])))
        races = (given | {name: list(np.take(given[name], x)) for name in ("mu", "sv")} for x in orders)
        return sum(
            np.exp(2 * log_time + evaluate("lba", 4, **x, ndt=0, y=np.exp(log_time))[0]) for x in races
        )

    exact = integrate.quad(weighted_density, -8, 16, points=np.arange(-6, 9), epsrel=1e-6)[0]
    mean = find_family("lba").mean(on_arrays("lba", 1, **given, ndt=0.2))
    assert mean - 0.2 == pytest.approx(exact, rel=1e-4)


def test_an_untruncated_race_has_no_mean_time():
    with pytest.raises(lmm.Error, match="no finite mean"):
        find_family("lba_untruncated").mean(on_arrays("lba_untruncated", 1, mu=[1.0, 1.0]))


def evaluate_times(name, given, times):
    return [evaluate(name, 4, **given, y=time)[0] for time in times]


def exact_choice(mu, sigma):
    z = np.linspace(-12, 20, 6001)
    logs = stats.norm.logpdf(z) + sum(
        special.log_ndtr((mu[0] + sigma[0] * z - m) / s) for m, s in zip(mu[1:], sigma[1:], strict=True)
    )
    return special.logsumexp(logs) + np.log(z[1] - z[0])


def exact_ranking(mu, sigma):
    x, below = np.linspace(-25, 25, 50_001), 1.0
    for m, s in zip(mu[::-1], sigma[::-1], strict=True):
        below = integrate.cumulative_trapezoid(stats.norm.pdf(x, m, s) * below, x, initial=0)
    return np.log(below[-1])


@pytest.mark.parametrize(
    ("name", "slots", "exact", "tolerance"),
    [
        ("multinomial_probit", 4, exact_choice, 1e-4),
        ("ranked_probit", 3, exact_ranking, 1e-4),
        ("ranked_probit", 5, exact_ranking, 1e-2),
    ],
)
def test_normal_integrals_and_their_gradients_match_a_fine_grid(name, slots, exact, tolerance):
    rng = np.random.default_rng(2)
    for size in list(range(2, slots + 1)) * 4:
        mu, sigma = rng.normal(0, 1.2, size), np.exp(rng.uniform(-0.5, 0.5, size))
        logp, slopes = evaluate(name, slots, mu=list(mu), sigma=list(sigma))
        assert logp == pytest.approx(exact(mu, sigma), abs=tolerance)
        step = 1e-4 * rng.normal(size=(2, size))
        change = exact(mu + step[0], sigma + step[1]) - exact(mu - step[0], sigma - step[1])
        assert slopes["mu"] @ step[0] + slopes["sigma"] @ step[1] == pytest.approx(
            change / 2, abs=1e-3 * tolerance
        )


def test_correlated_errors_match_the_multivariate_normal():
    def exact(mu, sigma, loading):
        against = np.eye(len(mu))[1:] - np.eye(len(mu))[0]
        covariance = against @ (np.diag(sigma**2) + np.outer(loading, loading)) @ against.T
        normal = stats.multivariate_normal(against @ mu, covariance, abseps=1e-7, releps=1e-7, seed=1)
        return normal.cdf(np.zeros(len(mu) - 1))

    rng, family = np.random.default_rng(4), find_family("multinomial_probit")
    for size, slots in [(2, 2), (2, 3), *[(3, 3)] * 6, (3, 4), (4, 4), (4, 4)]:
        given = {"mu": rng.normal(size=size), "sigma": rng.uniform(0.8, 1.3, size)}
        given["loading"] = rng.normal(size=size)

        def ours(step, given=given, slots=slots):
            return evaluate(family.name, slots, **{k: list(x + step.get(k, 0)) for k, x in given.items()})

        logp, slopes = ours({})
        assert np.exp(logp) == pytest.approx(exact(**given), abs=1e-4)
        assert family.mean(on_arrays(family.name, 1, **given))[0, 0] == pytest.approx(np.exp(logp), abs=1e-3)
        step = {key: 1e-6 * rng.normal(size=size) for key in given}
        assert sum(slopes[key] @ x for key, x in step.items()) == pytest.approx(
            ours(step)[0] - logp, abs=1e-9
        )
        drawn = family.simulate(rng, on_arrays(family.name, 40_000, **given))["y"]
        assert drawn[:, 0].mean() == pytest.approx(np.exp(logp), abs=0.01)


@pytest.mark.parametrize("mu", [[-12.0, 0.0, 12.0], [9.0, -9.0, 0.0], [12.0, 0.0, -12.0], [0.0, 14.0, 0.0]])
def test_a_triplet_stays_exact_in_the_tails(mu):
    logp = evaluate("ranked_probit", 3, mu=mu, sigma=1.0)[0]
    assert logp == pytest.approx(exact_ranking(mu, [1, 1, 1]), abs=1e-3)


def test_the_rankings_of_a_triplet_add_up_to_one_and_to_the_mean_ranks():
    mu, sigma, total, ranks = np.array([0.5, -1.0, 0.2]), np.array([1.0, 0.4, 2.0]), 0, np.zeros(3)
    for order in map(list, itertools.permutations(range(3))):
        chance = np.exp(evaluate("ranked_probit", 3, mu=list(mu[order]), sigma=list(sigma[order]))[0])
        total += chance
        ranks[order] += chance * np.arange(1, 4)
    assert total == pytest.approx(1, abs=1e-5)
    family = find_family("ranked_probit")
    assert family.mean(on_arrays(family.name, 1, mu=mu, sigma=sigma))[0] == pytest.approx(ranks, abs=1e-4)


@pytest.mark.parametrize("name", ["multinomial_logit", "multinomial_probit", "ranked_probit"])
def test_simulated_choices_average_to_the_family_mean(name):
    family, given = find_family(name), {"mu": [0.5, -1.0, 0.2, 1.0], "sigma": [1.0, 0.5, 2.0, 1.0]}
    drawn = family.simulate(np.random.default_rng(3), on_arrays(name, 50_000, **given))["y"]
    error = drawn.mean(axis=0) - family.mean(on_arrays(name, 1, **given))[0]
    assert np.all(np.abs(error) < 4 * drawn.std(axis=0) / np.sqrt(50_000))


def test_the_logit_is_a_softmax_over_the_alternatives_present():
    for mu in ([0.3, -1.0], [-900.0, 5.0, 2.0], [1.0, 2.0, 3.0, 4.0]):
        assert evaluate("multinomial_logit", 4, mu=mu)[0] == pytest.approx(special.log_softmax(mu)[0])


@pytest.fixture
def offers():
    rng = np.random.default_rng(4)
    table = pd.DataFrame({"task": np.repeat(np.arange(40), 3), "brand": ["a", "b", "c"] * 40})
    table = table.assign(
        price=rng.normal(size=120), income=rng.normal(size=40)[table.task], id=table.task // 4
    )
    return table.assign(
        chosen=np.eye(3)[rng.integers(3, size=40)].ravel(), rt=rng.uniform(0.4, 1, 40)[table.task]
    )


@pytest.mark.parametrize(
    ("marks", "message"), [(0, r"no choice \(7\)"), (1, r"more than one choice \(7\)"), (2, "with 1 or 0")]
)
def test_a_set_without_exactly_one_choice_is_named(offers, marks, message):
    offers.loc[offers.task == 7, "chosen"] = marks
    with pytest.raises(lmm.DataError, match=message):
        lmm.Model("chosen | set(task) ~ price", offers, "multinomial_logit")


@pytest.mark.parametrize(
    ("right", "message"),
    [
        ("price + income", "'income' is the same"),
        ("0 + brand", "a combination of branda, brandb, brandc"),
        ("brand:income", "a combination of"),
        ("price + (1 | id)", "group term"),
    ],
)
def test_what_choices_cannot_identify_is_refused(offers, right, message):
    with pytest.raises(lmm.DataError, match=message):
        lmm.Model(f"chosen | set(task) ~ {right}", offers, "multinomial_logit")


def test_what_cancels_within_a_set_is_fixed_at_zero(offers):
    model = lmm.Model(
        ["chosen | set(task) ~ brand * income + (price | id)", "sigma ~ brand"], offers, "multinomial_probit"
    )
    fixed = {name for name, row in model.priors.items() if row.distribution.fixed == 0}
    assert fixed == {"b_Intercept", "b_income", "sd_id__Intercept", "b_sigma_Intercept"}


def test_tied_ranks_and_a_trial_with_two_times_are_named(offers):
    with pytest.raises(lmm.DataError, match="ranks that are not 1, 2, 3"):
        lmm.Model("chosen | set(task) ~ price", offers, "ranked_probit")
    offers.loc[4, "rt"] = 2.0
    with pytest.raises(lmm.DataError, match=r"several values of 'rt' \(1\)"):
        lmm.Model("rt | dec(chosen) + set(task) ~ price", offers, "lba")


def test_a_scale_that_is_fixed_for_the_average_person_still_varies_between_people(offers):
    model = lmm.Model(["chosen | set(task) ~ price", "sigma ~ 1 + (1 | id)"], offers, "multinomial_probit")
    fixed = {name for name, row in model.priors.items() if row.distribution.fixed == 0}
    assert fixed == {"b_Intercept", "b_sigma_Intercept"}
