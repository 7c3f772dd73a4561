"""Columns that were computed from incomplete ones."""

import warnings

import numpy as np
import pandas as pd
import pytest

import lmmformula as lmm

pytestmark = pytest.mark.filterwarnings("error")

RECIPES = {
    "total": lambda t: t.a + t.b + t.c,
    "mean": lambda t: (t.a + t.b + t.c) / 3,
    "z score": lambda t: (t.a - 3.1) / 0.9,
    "log": lambda t: np.log(t.a),
    "inverse": lambda t: 10 / t.a,
    "change": lambda t: t.b - t.a,
    "product": lambda t: (t.a - 3) * (t.b - 3),
    "ratio": lambda t: 10 * t.a / t.b**2,
    "square": lambda t: (t.a - 3) ** 2,
    "reversed": lambda t: 6 - t.a,
    "log of a total": lambda t: np.log(t.a + t.b + t.c),
    "split": lambda t: (t.a > 3.005) + 0 * t.a,
}


def answers(kind, rows=400):
    """Complete rows in which the slope of y on a is 1, and the same with gaps in a and b."""
    rng = np.random.default_rng(1)
    table = pd.DataFrame(rng.multivariate_normal([0] * 3, (np.eye(3) + 1) / 2, rows), columns=list("abc"))
    table = (3 + table).round().clip(1, 5) if kind == "ratings" else 3 * np.exp(table / 4)
    table["y"] = table.a + rng.normal(0, 0.5, rows)
    return table, table.mask(rng.random(table.shape) < [0.3, 0.2, 0, 0])


def assert_slope_is_kept(tables, complete):
    slopes = [np.polyfit(table.a, table.y, 1)[0] for table in tables]
    # The slope's standard error is 0.03, and a derived predictor would take a fifth or more from it.
    assert np.mean(slopes) == pytest.approx(np.polyfit(complete.a, complete.y, 1)[0], abs=0.08)


@pytest.mark.parametrize("kind", ["amounts", "ratings", "rounded"])
@pytest.mark.parametrize("recipe", RECIPES)
def test_a_derived_column_is_recomputed_and_leaves_the_slope_alone(recipe, kind):
    complete, table = answers(kind)
    table["derived"] = RECIPES[recipe](table)
    tables = lmm.impute(table.round(2) if kind == "rounded" else table, 3, 1, iterations=2)
    assert_slope_is_kept(tables, complete)
    errors = (tables[0].derived - RECIPES[recipe](tables[0])).abs()
    if recipe == "split":
        assert errors.mean() < 0.01  # the cut is known only to lie between two observed values
    else:
        assert errors.max() < {"rounded": 0.15, "amounts": 1e-6, "ratings": 1e-6}[kind]


def test_columns_derived_from_derived_ones_are_recomputed_in_any_order():
    def scored(table):
        total = table.b + table.c + (turned := 6 - table.a)
        band = pd.cut(total, [0, 7, 10, 15], labels=["low", "middle", "high"]).astype("str")
        return table.assign(band=band, z=(total - 9) / 2, total=total, turned=turned)

    complete, table = answers("ratings")
    tables = lmm.impute(scored(table), 3, 1, iterations=2)
    assert_slope_is_kept(tables, complete)
    pd.testing.assert_frame_equal(tables[0], scored(tables[0]))


@pytest.mark.parametrize("kind", ["amounts", "ratings"])
def test_an_observed_total_gives_a_missing_part_and_binds_several(kind):
    complete, table = answers(kind)
    tables = lmm.impute(table.assign(total=RECIPES["total"](complete)), 3, 1, iterations=3)
    assert_slope_is_kept(tables, complete)
    for own in tables:
        assert own.total.to_numpy() == pytest.approx(RECIPES["total"](own).to_numpy())
        assert own.a[table.b.notna()].to_numpy() == pytest.approx(complete.a[table.b.notna()].to_numpy())
    assert not tables[0].a.equals(tables[1].a)


def test_an_observed_split_keeps_imputed_values_on_its_side():
    complete, table = answers("ratings")
    (own,) = lmm.impute(table.assign(high=complete.a > 3), 1, 1)
    assert own.high.equals(complete.a > 3)
    assert (own.high == (own.a > 3)).all()


@pytest.mark.parametrize("kind", ["amounts", "ratings"])
@pytest.mark.parametrize(
    "recipe",
    [
        lambda t: t[list("abc")].sum(axis=1),
        lambda t: t[list("abc")].mean(axis=1),
        lambda t: pd.Series(np.where(t.a > 3.5, 1.0, 0.0)),
        lambda t: t.a.fillna(3),
    ],
)
def test_a_score_that_skipped_the_gaps_is_not_taken_for_information(recipe, kind):
    complete, table = answers(kind)
    with pytest.warns(lmm.AnalysisWarning, match="'score' is computed from .* ignores missing"):
        tables = lmm.impute(table.assign(score=recipe(table)), 3, 1, iterations=2)
    assert_slope_is_kept(tables, complete)
    assert np.mean(np.abs(tables[0].score - recipe(tables[0])) > 1e-6) < 0.01
    kept = lmm.impute(table.assign(score=recipe(table)), 1, 1, columns=list("abcy"), iterations=1)[0]
    assert kept.score.equals(recipe(table))


def test_the_mean_of_a_long_scale_is_found_although_hardly_a_row_is_complete():
    rng = np.random.default_rng(2)
    items = pd.DataFrame((rng.normal(3, 0.7, (150, 1)) + rng.normal(size=(150, 20))).round().clip(1, 5))
    items = items.add_prefix("q").mask(rng.random(items.shape) < 0.15)
    with pytest.warns(lmm.AnalysisWarning, match="'score' is computed from"):
        (own,) = lmm.impute(items.assign(score=items.mean(axis=1)), 1, 1, iterations=1)
    assert own.score.to_numpy() == pytest.approx(own[items.columns].mean(axis=1).to_numpy())


@pytest.mark.parametrize("formula", [None, "y ~ a"])
def test_a_nearly_exact_relation_does_not_hold_its_source_in_place(formula):
    complete, table = answers("amounts")
    table["near"] = RECIPES["total"](table) + np.random.default_rng(3).normal(0, 0.01, len(table))
    assert_slope_is_kept(lmm.impute(table, 3, 1, formula=formula, iterations=3), complete)


def test_indicators_of_one_factor_stay_exclusive():
    rng = np.random.default_rng(4)
    table = pd.get_dummies(rng.choice(list("abc"), 300), dtype=float).mask(
        np.tile(rng.random((300, 1)) < 0.3, 3)
    )
    (own,) = lmm.impute(table.assign(y=rng.normal(size=300)), 1, 1)
    assert (own[list("abc")].sum(axis=1) == 1).all()


def test_a_persons_mean_follows_the_imputed_trials_and_the_pooled_fit_can_be_saved(tmp_path):
    def centred(table):
        usual = table.groupby("id").x.transform("mean")
        return table.assign(usual=usual, today=table.x - usual)

    rng = np.random.default_rng(5)
    x = rng.normal(rng.normal(size=30).repeat(10))
    table = pd.DataFrame({"id": np.arange(300) // 10, "x": x, "y": rng.normal(x)})
    with pytest.warns(lmm.AnalysisWarning, match="ignores missing"):
        tables = lmm.impute(centred(table.assign(x=table.x.mask(np.arange(300) % 3 == 0))), 2, 1)
    pd.testing.assert_frame_equal(tables[0], centred(tables[0]))
    with warnings.catch_warnings(action="ignore"):
        fit = lmm.fit("y ~ usual + today", tables, chains=1, draws=100, cores=1, seed=1)
        fit.save(tmp_path / "fit.nc")
        assert lmm.load(tmp_path / "fit.nc").fixef().equals(fit.fixef())


def test_a_product_in_the_table_is_imputed_as_the_interaction_that_it_is():
    rng = np.random.default_rng(6)
    x, z = rng.normal(size=(2, 1500))
    table = pd.DataFrame({"x": np.where(rng.random(1500) < 0.5, np.nan, x), "z": z, "y": rng.normal(x * z)})
    tables = lmm.impute(table.assign(xz=table.x * z), 3, 1, formula="y ~ x + z + xz", iterations=4)
    assert tables[0].xz.to_numpy() == pytest.approx(tables[0].x * z)
    assert np.mean([np.polyfit(own.xz, own.y, 1)[0] for own in tables]) == pytest.approx(1, abs=0.1)
