"""Imputed values follow the right distribution, also where most values at one end are missing."""

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import lmmformula as lmm
from tests.benchmarks.imputation import CASES, coverage, estimate, pooled_interval, rating, with_gaps


@pytest.mark.parametrize("name", CASES)
def test_the_pooled_estimate_agrees_with_that_from_the_rows_before_their_loss(name):
    case, rows = CASES[name], 800 if CASES[name].formula or len(CASES[name].lost) > 1 else 4000
    before, *_ = estimate(case, pd.DataFrame(case.simulate(np.random.default_rng(1), rows)))
    table = with_gaps(case, np.random.default_rng(1), rows, 1)
    found, _ = pooled_interval(case, lmm.impute(table, 6, 1, formula=case.formula, iterations=4))
    # The complete rows' standard error bounds how far the lost information can move the estimate.
    assert abs(found - before) < 3 * np.sqrt(estimate(case, table.dropna())[1])


def test_matching_cannot_reach_the_end_of_a_rating_that_the_default_recovers():
    rng = np.random.default_rng(2)
    x = rng.normal(size=3000)
    y = rating(4 + x + rng.normal(size=3000), 7)
    table = pd.DataFrame({"x": x, "y": np.where(x > 0, np.nan, y)})
    means = [pd.concat(lmm.impute(table, 10, 1, method=method)).y.mean() for method in (None, {"y": "pmm"})]
    assert means[0] == pytest.approx(y.mean(), abs=0.1)
    assert means[1] < y.mean() - 0.2


@pytest.mark.parametrize(
    ("make", "is_possible"),
    [
        (lambda z: np.exp(z), lambda v: v > 0),
        (lambda z: special.expit(2 * z), lambda v: (v > 0) & (v < 1)),
        (lambda z: np.round(70 + 25 * z).clip(0, 100), lambda v: v.isin(range(101))),
        (lambda z: z.clip(0), lambda v: v >= 0),
        (lambda z: np.round(4 * (3 + z)).clip(4, 20) / 4, lambda v: v.isin(np.arange(4, 21) / 4)),
        (lambda z: np.round(5 + 1.7 * z).clip(0, 10), lambda v: v.isin(range(11))),
        (lambda z: 10 * rating(3 + z, 5), lambda v: v.isin([10, 20, 30, 40, 50])),
        (lambda z: np.floor(np.exp(1.5 + z)), lambda v: (v >= 0) & (v % 1 == 0)),
    ],
)
def test_imputed_values_are_possible_ones_and_have_the_distribution_of_those_lost(make, is_possible):
    rng = np.random.default_rng(3)
    x = rng.normal(size=3000)
    y, is_lost = make(0.6 * x + 0.8 * rng.normal(size=3000)), rng.random(3000) < special.expit(x - 1)
    tables = lmm.impute({"x": x, "y": np.where(is_lost, np.nan, y)}, 5, 1)
    imputed = pd.concat(table.y[is_lost] for table in tables)
    assert is_possible(imputed).all()
    # The 0.1% point for about 900 lost values. The observed ones are three times as far from them.
    assert stats.ks_2samp(imputed, y[is_lost]).statistic < 0.075


def test_a_column_that_may_be_a_count_or_a_rating_says_how_to_choose():
    rng = np.random.default_rng(4)
    x = rng.normal(size=300)
    table = pd.DataFrame({"x": x, "y": np.where(x > 0.5, np.nan, rng.poisson(np.exp(0.6 + 0.6 * x)))})
    with pytest.warns(lmm.AnalysisWarning, match="may be a rating"):
        lmm.impute(table, 5, 1)
    highest = {x: pd.concat(lmm.impute(table, 5, 1, method={"y": x})).y.max() for x in ("ordinal", "count")}
    assert highest["ordinal"] == table.y.max() < highest["count"]


def people(rng, count, rows):
    person = np.repeat(np.arange(count), rows)
    level, slope = rng.normal(size=(2, count))[:, person]
    x = rng.normal(size=len(person))
    return pd.DataFrame({"id": person, "x": x, "y": level + 0.7 * slope * x + rng.normal(size=len(x))})


def own_slopes(table):
    return table.groupby("id").apply(lambda own: np.polyfit(own.x, own.y, 1)[0])


@pytest.mark.parametrize(
    ("lost", "formula"), [("x", "y ~ x + (x | id)"), ("y", "y ~ x + (x | id)"), ("y", None)]
)
def test_participants_keep_their_own_slopes(lost, formula):
    rng = np.random.default_rng(5)
    table = people(rng, 100, 30)
    completed = lmm.impute(
        table.assign(**{lost: table[lost].mask(rng.random(3000) < 0.5)}), 2, 1, formula=formula
    )
    # Without varying slopes in the imputation, their SD would halve.
    assert own_slopes(completed[1]).std() == pytest.approx(own_slopes(table).std(), rel=0.1)


def test_a_persons_missing_value_follows_its_exact_posterior_despite_many_trials():
    rng = np.random.default_rng(6)
    w, level = rng.normal(size=(2, 400))
    person = np.repeat(np.arange(400), 25)
    y = (w + level)[person] + rng.normal(0, 0.1, len(person))
    table = pd.DataFrame({"id": person, "w": np.where(person < 100, np.nan, w[person]), "y": y})
    drawn = np.array(
        [t.w[:2500:25] for t in lmm.impute(table, 12, 1, formula="y ~ w + (1 | id)", iterations=3)]
    )
    assert np.polyfit((w + level)[:100], drawn.mean(axis=0), 1)[0] == pytest.approx(0.5, abs=0.1)
    assert drawn.var(axis=0, ddof=1).mean() == pytest.approx(0.5, rel=0.25)


def test_crossed_items_keep_their_effects_and_one_frequency():
    rng = np.random.default_rng(7)
    person, item = np.divmod(np.arange(2400), 60)
    frequency, effect = rng.normal(size=(2, 60))[:, item]
    y = rng.normal(size=40)[person] + frequency + effect + rng.normal(0, 0.5, 2400)
    is_lost = rng.random(2400) < 0.4
    table = pd.DataFrame({"id": person, "item": [f"word {k}" for k in item], "frequency": frequency, "y": y})
    table = table.assign(y=table.y.mask(is_lost), frequency=table.frequency.mask(item < 10))
    (completed,) = lmm.impute(table, 1, 1, formula="y ~ frequency + (1 | id) + (1 | item)")
    assert (completed.groupby("item").frequency.nunique() == 1).all()
    assert np.std((completed.y - y)[is_lost]) == pytest.approx(0.5 * np.sqrt(2), rel=0.1)


def test_a_formula_for_sigma_gives_each_group_its_own_spread():
    rng = np.random.default_rng(8)
    g = np.repeat(["a", "b"], 1000)
    y = pd.Series(rng.normal(0, np.where(g == "a", 1, 3))).mask(rng.random(2000) < 0.5)
    tables = lmm.impute({"g": g, "y": y}, 3, 1, formula=["y ~ g", "sigma ~ g"])
    assert pd.concat(tables).groupby("g").y.std().to_numpy() == pytest.approx([1, 3], rel=0.1)


def test_a_shift_works_with_a_formula_and_leaves_the_other_columns_alone():
    rng = np.random.default_rng(9)
    table = pd.DataFrame({"g": rng.choice(["no", "yes"], 200), "x": rng.normal(size=200)})
    table = table.assign(y=rng.normal(size=200)).mask(rng.random((200, 3)) < 0.2)
    plain, shifted = (
        lmm.impute(table, 2, 1, formula="y ~ g * x", shift=shift, iterations=2)[1]
        for shift in (None, {"g": 20})
    )
    assert set(shifted.g[table.g.isna()]) == {"yes"}
    assert shifted[["x", "y"]].equals(plain[["x", "y"]])


@pytest.mark.slow
@pytest.mark.parametrize("name", CASES)
def test_intervals_cover_the_truth(name):
    covered, *_ = coverage(CASES[name], 200, seed=1)
    assert covered >= 0.9  # three standard errors below 95%


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::lmmformula.AnalysisWarning")
@pytest.mark.parametrize(
    ("name", "slope"), [("7-point outcome", "b_x"), ("7-point predictor", "b_x"), ("interaction", "b_x:z")]
)
def test_the_pooled_fits_own_intervals_cover_the_truth(name, slope):
    case, covered = CASES[name], []
    truth = estimate(case, pd.DataFrame(case.simulate(np.random.default_rng(0), 1_000_000)))[0]
    for seed in range(100):
        table = with_gaps(case, np.random.default_rng([2, seed]), 300, (-1) ** seed)
        tables = lmm.impute(table, 20, seed, formula=case.formula)
        fit = lmm.fit(case.formula or "y ~ x", tables, chains=1, draws=100, warmup=100, cores=1, seed=seed)
        lower, upper = np.quantile(fit._posterior.flat(slope), [0.025, 0.975])
        covered.append(lower < truth < upper)
    print(name, np.mean(covered))
    assert np.mean(covered) >= 0.88  # three standard errors below 95%
