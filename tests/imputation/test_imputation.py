import warnings

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from scipy import special, stats

import lmmformula as lmm

QUICK = {"chains": 2, "draws": 300, "cores": 1, "seed": 1}


def missing_at_random(rng, rows=200):
    """The slope is 0.6, and x is lost more often the higher the outcome is."""
    x = rng.normal(size=rows)
    y = 0.6 * x + rng.normal(size=rows)
    return pd.DataFrame({"y": y, "x": np.where(rng.random(rows) < special.expit(2 * y - 0.5), np.nan, x)})


def by_rubins_rules(tables, response, predictors):
    """The pooled least-squares coefficients and their standard errors."""
    estimates, variances = [], []
    for table in tables:
        x = np.column_stack([np.ones(len(table)), table[predictors]])
        estimate, squares, *_ = np.linalg.lstsq(x, table[response])
        estimates.append(estimate)
        variances.append(np.diag(np.linalg.inv(x.T @ x)) * squares / (len(x) - x.shape[1]))
    between = np.var(estimates, axis=0, ddof=1)
    return np.mean(estimates, axis=0), np.sqrt(np.mean(variances, axis=0) + (1 + 1 / len(tables)) * between)


@pytest.fixture(scope="module")
def mixed():
    rng = np.random.default_rng(1)
    z = rng.normal(size=300)
    table = pd.DataFrame(
        {
            "z": z,
            "time": np.abs(z + rng.normal(1, 1, 300)),
            "age": pd.array(np.round(40 + 8 * z + rng.normal(0, 5, 300)), dtype="Int64"),
            "rating": np.clip(np.round(3 + z + rng.normal(size=300)), 1, 5),
            "smoker": np.where(z + rng.logistic(size=300) > 0, "yes", "no"),
            "passed": pd.array(z > 0, dtype="boolean"),
            "colour": pd.Categorical(
                rng.choice(["red", "green", "blue"], 300), ["red", "green", "blue", "pink"]
            ),
            "size": pd.cut(z + rng.normal(size=300), [-9, -1, 1, 9], labels=["small", "medium", "large"]),
        },
        index=np.arange(300)[::-1] // 2,
    )
    return table.mask((rng.random(table.shape) < 0.15) & (table.columns != "z"))


def test_patterns_are_counted_with_marks_as_missing():
    table = pd.DataFrame(
        {"late": ["1.5", "n/a", ".", ".", "2"], "early": [1, 2, None, None, 3], "id": list("abcde")}
    )
    patterns = lmm.missing_patterns(table)
    counts = dict(zip(map(tuple, patterns.patterns.to_numpy().tolist()), patterns.rows, strict=True))
    assert counts == {(False, False, False): 2, (False, True, True): 2, (False, False, True): 1}
    assert patterns.missing.to_dict() == {"id": 0, "early": 2, "late": 3}
    assert patterns.is_monotone
    assert "2 of 5 rows are complete" in repr(patterns)
    figure = patterns.plot()
    assert [label.get_text() for label in figure.axes[0].get_xticklabels()] == [
        "id (0)",
        "early (2)",
        "late (3)",
    ]
    pyplot.close(figure)


def test_completed_tables_keep_observed_values_types_and_possible_values(mixed):
    before = mixed.copy()
    tables = lmm.impute(mixed, 3, seed=1)
    pd.testing.assert_frame_equal(mixed, before)
    for table in tables:
        assert table.notna().all().all()
        pd.testing.assert_frame_equal(table.mask(mixed.isna().to_numpy()), mixed)
        assert table.time.min() > 0
        assert set(table.rating) == {1, 2, 3, 4, 5}
        assert "pink" not in set(table.colour)
    assert not tables[0].equals(tables[1])
    pd.testing.assert_frame_equal(lmm.impute(mixed, 1, seed=1)[0], tables[0])


def test_one_missing_number_follows_the_exact_predictive_distribution():
    rng = np.random.default_rng(2)
    x = np.append(rng.normal(size=9), 3.0)
    y = np.append(x[:9] + rng.normal(size=9), np.nan)
    drawn = [t.y[9] for t in lmm.impute({"x": x, "y": y}, 1500, 1, method={"y": "normal"})]
    known, new = np.column_stack([np.ones(9), x[:9]]), np.array([1, 3.0])
    estimate, squares, *_ = np.linalg.lstsq(known, y[:9])
    scale = np.sqrt(squares[0] / 7 * (1 + new @ np.linalg.inv(known.T @ known) @ new))
    assert stats.kstest(drawn, stats.t(7, new @ estimate, scale).cdf).pvalue > 0.01


def test_labels_missing_at_random_regain_their_shares():
    rng = np.random.default_rng(3)
    z = rng.normal(size=4000)
    label = pd.Series(
        np.array(list("abc"))[np.argmax(np.outer(z, [0, 1, -1]) + rng.gumbel(size=(4000, 3)), axis=1)]
    )
    table = pd.DataFrame({"z": z, "label": label.mask(rng.random(4000) < special.expit(1.5 * z))})
    shares = pd.concat(lmm.impute(table, 5, 1)).label.value_counts(normalize=True)
    assert (shares - label.value_counts(normalize=True)).abs().max() < 0.03
    assert (table.label.value_counts(normalize=True) - label.value_counts(normalize=True)).abs().max() > 0.1


def test_participants_keep_their_own_level_and_one_age():
    rng = np.random.default_rng(4)
    person = np.repeat(np.arange(60), 20)
    y, age = rng.normal(0, 2, 60)[person] + rng.normal(size=1200), rng.normal(30, 5, 60)[person]
    gaps = {"y": rng.random(1200) < 0.4, "age": (person < 10) | (rng.random(1200) < 0.2)}
    table = pd.DataFrame({"Subject": person, "y": y, "age": age}).mask(
        pd.DataFrame({"Subject": False, **gaps})
    )
    completed = lmm.impute(table, 1, 1)[0]
    assert (completed.groupby("Subject").age.nunique() == 1).all()
    assert (completed.age == age)[person >= 10].all()
    assert np.std((completed.y - y)[gaps["y"]]) == pytest.approx(np.sqrt(2), rel=0.12)


def test_a_shift_moves_only_the_imputed_values(mixed):
    plain, shifted = (lmm.impute(mixed, 1, 1, shift=shift)[0] for shift in (None, {"time": 2, "smoker": 20}))
    assert (shifted.time - plain.time).to_numpy() == pytest.approx(2 * mixed.time.isna().to_numpy())
    assert set(shifted.smoker[mixed.smoker.isna().to_numpy()]) == {"yes"}
    assert shifted.age.equals(plain.age)


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({"empty": np.nan}, {}, "'empty' has no observed value"),
        ({"rare": [1.5, 2.5, 4.0] + [np.nan] * 297}, {}, "'rare' has 3 observed values"),
        ({"note": [None, *(f"text {k}" for k in range(299))]}, {}, "'note' cannot be imputed"),
        ({"z": np.inf}, {}, "'z' is infinite"),
        ({}, {"m": 0}, "at least 1"),
        ({}, {"columns": ["tim"]}, "Did you mean 'time'"),
        ({}, {"shift": {"z": 1}}, "no missing value to shift"),
        ({}, {"shift": {"colour": 1}}, "cannot be shifted"),
        ({}, {"method": {"colour": "normal"}}, "It takes logistic"),
        ({}, {"group": "smoker"}, "the group 'smoker' is missing"),
        ({}, {"method": {"time": "count"}}, "'time' cannot be imputed by 'count'"),
        ({}, {"formula": "time ~ agee"}, "Did you mean 'age'"),
        ({}, {"formula": "time ~ z + (1 | colour)"}, "the group 'colour' is missing"),
        ({}, {"formula": "time ~ log(z)"}, "'log.z.' is undefined"),
        ({}, {"formula": "time ~ system(z)"}, "system"),
        ({}, {"formula": ["z ~ mi(time)", "time | mi() ~ 1"]}, "need no mi"),
    ],
)
def test_what_cannot_be_imputed_is_refused_by_name(mixed, change, options, message):
    with pytest.raises(lmm.Error, match=message):
        lmm.impute(mixed.assign(**change), **options)


# From mice 3.19.0 with m = 400 and maxit = 10: pool(with(imputed, lm(chl ~ age + bmi))).
@pytest.mark.parametrize(
    ("method", "estimates", "errors"),
    [
        (dict.fromkeys(["bmi", "chl"], "pmm"), [-12.34, 33.18, 5.521], [67.92, 11.28, 2.109]),
        ({"bmi": "normal", "chl": "normal"}, [-65.13, 47.65, 6.627], [70.19, 12.36, 2.190]),
    ],
)
def test_nhanes_agrees_with_mice(shared, method, estimates, errors):
    tables = lmm.impute(shared("data/packaged/nhanes.csv"), 100, 1, method=method)
    found, found_errors = by_rubins_rules(tables, "chl", ["age", "bmi"])
    # Under half of each variance lies between tables, so the two means differ by 0.08 errors by chance.
    assert (np.abs(found - estimates) < 0.25 * np.array(errors)).all()
    assert found_errors == pytest.approx(errors, rel=0.12)


@pytest.fixture(scope="module")
def tables():
    return lmm.impute(missing_at_random(np.random.default_rng(5)), 8, 1)


@pytest.fixture(scope="module")
def pooled(tables):
    return lmm.fit("y ~ x", tables, **QUICK)


def test_pooled_draws_agree_with_rubins_rules_and_converge_within_each_table(tables, pooled):
    estimates, errors = by_rubins_rules(tables, "y", ["x"])
    table = pooled.summary().to_frame().loc[["b_Intercept", "b_x"]]
    assert table.estimate.to_numpy() == pytest.approx(estimates, abs=0.005)
    assert table.est_error.to_numpy() == pytest.approx(errors, rel=0.1)
    assert pooled.summary().convergence.converged
    assert "pooled over 8 completed tables" in repr(pooled)


def test_all_tables_share_the_first_ones_encoding_and_priors(tables):
    first, second = lmm.Model("y ~ scale(x)", tables[:2])._specification.completed
    expected = (tables[1].x - tables[0].x.mean()) / tables[0].x.std()
    assert second.structure.design.X.iloc[:, 1].to_numpy() == pytest.approx(expected)
    assert second.priors is first.priors
    assert second.structure.geometries is first.structure.geometries


@pytest.mark.parametrize(
    "ask",
    [
        lambda fit: fit.bayes_factor("x"),
        lambda fit: fit.tests(),
        lambda fit: fit.loo(),
        lambda fit: fit.waic(),
        lambda fit: fit.log_marginal_likelihood(),
    ],
)
def test_methods_that_are_invalid_on_pooled_draws_refuse_also_after_saving(pooled, ask, tmp_path):
    pooled.save(tmp_path / "pooled.nc")
    for fit in (pooled, lmm.load(tmp_path / "pooled.nc")):
        with pytest.raises(lmm.Error, match="pooled over imputed tables"):
            ask(fit)


def test_a_list_of_different_tables_is_refused(tables):
    for others in ([], [tables[0], tables[1][1:]], [tables[0], tables[1] + 1]):
        with pytest.raises(lmm.DataError, match=r"empty|pandas\.concat"):
            lmm.Model("y ~ x", others)


@pytest.mark.slow
def test_both_routes_cover_the_slope_where_dropping_rows_does_not():
    covered = {"mi()": 0, "impute": 0, "dropped": 0}
    for seed in range(500):
        table = missing_at_random(np.random.default_rng(seed))
        routes = {
            "mi()": (["y ~ mi(x)", "x | mi() ~ 1"], table, "bsp_mix", 1000),
            "impute": ("y ~ x", lmm.impute(table, 20, seed), "b_x", 100),
            "dropped": ("y ~ x", table, "b_x", 1000),
        }
        for route, (formula, data, slope, draws) in routes.items():
            with warnings.catch_warnings(action="ignore", category=lmm.AnalysisWarning):
                fit = lmm.fit(formula, data, chains=1, draws=draws, warmup=100, cores=1, seed=seed)
            lower, upper = np.quantile(fit._posterior.flat(slope), [0.025, 0.975])
            covered[route] += bool(lower < 0.6 < upper)
    print(covered)
    assert 460 <= covered["mi()"] <= 490
    assert 460 <= covered["impute"] <= 490
    assert covered["dropped"] < 460
