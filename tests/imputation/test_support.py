"""A pooled fit is refused if its imputation cannot support it, and only then."""

import ast
import re

import numpy as np
import pandas as pd
import pytest

import lmmformula as lmm


@pytest.fixture(scope="module")
def complete():
    rng = np.random.default_rng(1)
    x, z, other = rng.normal(size=(3, 480))
    table = pd.DataFrame({"id": np.arange(480) // 12, "school": np.arange(480) // 60, "x": x, "z": z})
    table["a"], table["b"] = np.tile(["p", "q"], 240), np.tile([1, 1, 2, 2, 3, 3], 80)
    table["rating"] = np.round(rng.normal(3, 1, 480)).clip(1, 5)
    table["size"] = pd.cut(other + rng.normal(size=480), [-9, -1, 1, 9], labels=["s", "m", "l"])
    table["time"], table["age"] = rng.lognormal(0, 0.7, 480), rng.normal(40, 9, 40).repeat(12)
    return table.assign(y=x + z**2 + rng.normal(size=40).repeat(12) + rng.normal(size=480))


def imputed(complete, lost, **options):
    rng = np.random.default_rng(2)
    data = complete.assign(**{name: complete[name].mask(rng.random(480) < 0.3) for name in lost})
    return data, lmm.impute(data, 2, 1, iterations=1, **options)


def remedy(error, data):
    """Make the call that the message ends with."""
    call = ast.parse(re.search(r"lmm\.impute\(data, .*\)", str(error))[0], mode="eval").body
    return lmm.impute(data, 2, 1, iterations=1, **{x.arg: ast.literal_eval(x.value) for x in call.keywords})


@pytest.mark.parametrize(
    ("lost", "options", "formula", "message"),
    [
        (["x"], {}, "y ~ x * z", "the term 'x:z'"),
        (["x"], {}, "y ~ x + I(x^2)", "the term 'I.x.2.'"),
        (["x"], {}, "y ~ ns(x, 3)", "the term 'ns"),
        (["x"], {}, "y ~ I(x > median(x))", "the term"),
        (["x"], {}, "y ~ x + I(z^2)", "the term 'I.z.2.'"),
        (["y"], {}, "y ~ poly(z, 2)", "the term 'poly"),
        (["a"], {}, "y ~ a * z", "the term 'a:z'"),
        (["rating"], {}, "y ~ factor(rating)", "the term 'factor"),
        (["rating"], {}, "y ~ mo(rating)", "the term 'mo"),
        (["x"], {}, "y ~ x + (x | id)", "let 'x' vary by 'id'"),
        (["x"], {}, "y ~ I(x - ave(x, id)) * age + (1 | id)", "the term"),
        (["y"], {}, "y ~ x + (1 | school/id)", "levels of 'school'"),
        (["y"], {"group": None}, "y ~ x + (1 | id)", "levels of 'id'"),
        (["y"], {}, ["y ~ a", "sigma ~ a"], "'a' in the formula of sigma"),
        (["y"], {}, ["y ~ a", "sigma ~ (1 | id)"], "'id' in the formula of sigma"),
        (["x"], {"columns": ["x", "y"]}, "y ~ x + z", "left out 'z'"),
        (["x"], {"columns": ["x", "z"], "shift": {"x": 1}}, "y ~ x", "left out the response 'y'"),
        (["x"], {"formula": "y ~ x * z"}, "y ~ x * z * a", "the term 'x:a'"),
        (["x"], {"formula": "y ~ x * z"}, "time ~ x * z", "the term 'x:z'"),
        (["x"], {"formula": "y ~ x + (1 | id)"}, "y ~ x + (x | id)", "vary by 'id'"),
    ],
)
def test_an_unsupported_fit_is_refused_with_a_call_that_works(complete, lost, options, formula, message):
    data, tables = imputed(complete, lost, **options)
    with pytest.raises(lmm.DataError, match=message) as caught:
        lmm.Model(formula, tables)
    assert len(lmm.Model(formula, remedy(caught.value, data))._specification.completed) == 2


@pytest.mark.parametrize(
    ("lost", "options", "formula"),
    [
        (["x", "y", "a", "size"], {}, "y ~ scale(x) + I(z / 10) + a + size + (1 | id)"),
        (["x"], {}, "y ~ I(x - ave(x, id)) + ave(x, id) + (1 | factor(id))"),
        (["x"], {}, "y ~ x + factor(id)"),
        (["x"], {}, "y ~ x + poly(age, 3) + log(time)"),
        (["x"], {}, "y ~ poly(z, 2) * a + (z | school)"),
        (["time", "size"], {}, "y ~ log(time) + mo(size)"),
        (["time"], {}, "log(time) ~ x"),
        (["y"], {}, "y ~ a * factor(b) + (a | id)"),
        (["y"], {"columns": ["y", "x", "z"]}, "y ~ x * z + (x + z | id)"),
        (["y"], {}, ["y ~ x", "sigma ~ 1"]),
        (["x", "y"], {"formula": "y ~ x * z + (x | id)"}, "y ~ scale(z) * scale(x) + age + (1 + x || id)"),
        (["x", "y"], {"formula": "y ~ x * z"}, "time ~ x + y + (1 | id)"),
        (["x"], {"formula": "y ~ poly(x, 2)"}, "y ~ x + I(x^2)"),
        (["x"], {"formula": "y ~ (. - id - school)^2", "columns": ["x"]}, "y ~ x * age"),
    ],
)
def test_a_supported_fit_is_accepted_however_it_is_spelt(complete, lost, options, formula):
    assert len(lmm.Model(formula, imputed(complete, lost, **options)[1])._specification.completed) == 2


def test_columns_computed_after_imputing_are_judged_by_what_they_hold(complete):
    def added(table):
        return table.assign(total=table.x + table.z, xz=table.x * table.z, merged=np.sin(np.arange(480)))

    data, tables = imputed(complete, ["x"])
    tables = [added(x).assign(standard=(x.x - x.x.mean()) / x.x.std(), high=x.y > 1) for x in tables]
    lmm.Model("y ~ total + standard", tables)
    lmm.Model("high ~ x", tables, family="bernoulli")
    for formula in ("y ~ x + z + xz", "y ~ x + merged", "merged ~ x"):
        with pytest.raises(lmm.DataError, match=r"Add '\w+' to the incomplete data") as caught:
            lmm.Model(formula, tables)
        lmm.Model(formula, remedy(caught.value, added(data)))


def test_a_formula_that_no_imputation_model_has_is_refused_by_both_with_a_remedy(complete):
    formula = ["y ~ x", "nu ~ z"]
    data, tables = imputed(complete, ["x", "y"])
    for ask in (lambda: lmm.impute(data, formula=formula), lambda: lmm.Model(formula, tables, "student")):
        with pytest.raises(lmm.DataError, match=re.escape("data.dropna(subset=['y'])")):
            ask()
    tables = lmm.impute(data.dropna(subset=["y"]), 2, 1, formula=formula, iterations=1)
    assert len(lmm.Model(formula, tables, "student")._specification.completed) == 2


def test_the_record_survives_a_file_and_a_subset_but_other_tables_need_none(complete, tmp_path):
    tables = imputed(complete, ["x"])[1]
    for k, table in enumerate(tables):
        table.to_parquet(tmp_path / f"{k}.parquet")
    for same in (
        [pd.read_parquet(x) for x in tmp_path.iterdir()],
        [x.loc[50:, ["y", "x", "z"]] for x in tables],
    ):
        with pytest.raises(lmm.DataError, match="the term 'x:z'"):
            lmm.Model("y ~ x * z", same)
    lmm.Model("y ~ x * z + (x | id)", [pd.DataFrame(dict(x.items())) for x in tables])
    lmm.Model("value ~ variable + (1 | school)", [x.melt("school", ["x", "z"]) for x in tables])


@pytest.mark.filterwarnings("ignore::lmmformula.AnalysisWarning")
def test_a_compatible_pooled_fit_is_saved_loaded_and_updated(complete, tmp_path):
    tables = imputed(complete, ["x"], formula="y ~ x * z")[1]
    fit = lmm.fit("y ~ x * z", tables, chains=1, draws=100, cores=1, seed=1)
    fit.save(tmp_path / "fit.nc")
    assert lmm.load(tmp_path / "fit.nc").fixef().equals(fit.fixef())
    with pytest.raises(lmm.DataError, match="the term 'I"):
        fit.update(". ~ . + I(x^2)")
