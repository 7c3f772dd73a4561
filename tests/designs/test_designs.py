import pickle

import numpy as np
import pandas as pd
import pytest

import lmmformula as lmm
from lmmformula import DataError
from lmmformula.designs import build_design, check_estimable


def dense(matrix):
    return matrix.values[matrix.index]


def test_one_mask_covers_all_formulas_and_the_source_rebuilds_the_design(table):
    table.index = ["same"] * len(table)
    before = table.copy()
    formulas, options = ["y ~ scale(x) + (1 | g)", "sigma ~ w"], {"exclude": {"first": "id == 1"}}
    design = lmm.design(formulas, table, **options)
    assert design.removed == {"first": 4, "missing values": (table.w.isna() & (table.id != 1)).sum()}
    assert len(design.X) == len(design.groups[0].Z) == len(design.table) == 36 - len(design.dropped)
    assert list(design.source) == ["y", "x", "g", "id", "w"]
    pd.testing.assert_frame_equal(build_design(formulas, design.source, **options).X, design.X)
    pd.testing.assert_frame_equal(table, before)


def test_a_matrix_is_stored_once_per_cell(table):
    assert build_design("y ~ a * b", table).matrices.predictors["mu"].matrix.values.shape == (6, 6)


def test_a_written_intercept_keeps_treatment_coding(table):
    predictor = build_design("y ~ 0 + Intercept + a", table).matrices.predictors["mu"]
    assert predictor.matrix.names == ("Intercept", "alo")
    assert (predictor.has_intercept, predictor.terms) == (False, {"a": (1,)})


def test_a_level_lost_with_its_rows_is_dropped(table):
    assert list(build_design("y ~ dose", table, exclude='dose == "none"').X) == ["(Intercept)", "dosehigh"]


def test_cells_that_print_alike_stay_apart():
    table = pd.DataFrame({"y": [1, 2], "g": ["a_b", "a"], "h": ["c", "b_c"]})
    design = build_design("y ~ (1 | g:h)", table)
    (term,) = design.matrices.group_terms
    assert len(set(term.levels)) == 2
    assert design.encode(table.iloc[::-1]).group_terms[0].codes.tolist() == term.codes[::-1].tolist()


@pytest.mark.parametrize(
    "censored", [[0, 1, 0, 0], ["none", "right", "none", "none"], [False, True, False, False]]
)
def test_a_timeout_is_kept_without_a_decision(censored):
    table = pd.DataFrame({"rt": [0.4, 2, 0.5, 0.6], "key": ["j", None, None, "f"], "late": censored})
    design = build_design('rt | dec(key == "j") + cens(late) + trunc(0.1, Inf) ~ 1', table)
    assert design.dropped == [2]
    np.testing.assert_array_equal(design.outcome.terms["dec"]["x"].values, [1, np.nan, 0])
    assert design.outcome.terms["trunc"]["lb"].values.tolist() == [0.1] * 3


def test_a_prediction_takes_the_response_terms_that_are_present(table):
    design = build_design("b | trials(n) + target(a) + dec(c) + set(g:h) ~ x", table)
    assert design.outcome.terms["set"]["x"].values.nunique() == 18
    response = design.encode_response(pd.DataFrame({"n": [5], "a": ["lo"]}))
    assert (response.columns, set(response.terms)) == ((), {"trials", "target"})
    assert list(response.terms["target"]["x"].values.cat.categories) == ["hi", "lo"]


def test_a_nonlinear_formula_reads_covariates(table):
    design = build_design(["y ~ top * exp(-rate * w)", "top ~ a", "rate ~ 1", "nl = TRUE"], table)
    assert list(design.matrices.predictors) == ["top", "rate"]
    np.testing.assert_array_equal(design.matrices.covariates["w"], table.w.dropna())
    assert design.variables("mu") == {"a": ("hi", "lo"), "w": None}


def test_new_groups_follow_the_fitted_ones_and_leave_the_design_alone(table):
    design = pickle.loads(pickle.dumps(build_design("y ~ poly(x, 2) + (1 | id)", table)))
    (term,) = design.encode(pd.DataFrame({"x": 1, "id": ["new", "2", "other"]})).group_terms
    assert term.levels == (*design.matrices.group_terms[0].levels, "new", "other")
    assert term.codes.tolist() == [9, 1, 10]
    assert len(design.encode(table).group_terms[0].levels) == 9
    assert design.encode(pd.DataFrame({"x": [1]}), groups=False).group_terms == ()


@pytest.mark.parametrize(
    ("change", "message"),
    [({"b": "b9"}, "not fitted: 'b9'"), ({"x": None}, "lack 'x'"), ({"x": "high"}, "held numbers")],
)
def test_new_data_that_cannot_be_encoded_are_refused(change, message, table):
    with pytest.raises(DataError, match=message):
        build_design("y ~ x + b", table).encode(table.assign(**change))


def test_variables_and_terms_are_found_by_their_columns(table):
    design = build_design("y ~ factor(set.size) * log(x) + flag + dose + I(z > 0) + factor(id / 2)", table)
    assert design.variables("mu") == {
        "set.size": (2, 4, 12),
        "x": None,
        "flag": (False, True),
        "dose": ("none", "low", "high"),
        "z": None,
        "id": (1, 2, 3, 4, 9, 10, 11, 12, 13),
    }
    term = design.find_term("mu", "log( x ):factor(set.size)")
    assert design.term_variables("mu")[term] == ("set.size", "x")
    assert design.find_term("mu", "x") is None


@pytest.mark.parametrize("right", ["0 + b", "relevel(b, 'b3')", "C(b, sum)"])
def test_equal_prior_columns_treat_all_levels_alike_whatever_the_coding(right, table):
    columns = dense(build_design(f"y ~ {right}", table).equal_prior_matrix().matrix)[:, 1:]
    same_level = table.b.to_numpy()[:, None] == table.b.to_numpy()
    np.testing.assert_allclose(columns @ columns.T, same_level - 1 / 3, atol=1e-12)


def test_equal_prior_columns_centre_numbers_before_products(table):
    design = build_design("y ~ x * a", table)
    expected = (table.x - table.x.mean()) * np.where(table.a == "lo", 1, -1) / 2**0.5
    np.testing.assert_allclose(dense(design.equal_prior_matrix().matrix)[:, 3], expected)
    np.testing.assert_allclose(dense(design.equal_prior_matrix("mu", table[:2]).matrix)[:, 3], expected[:2])
    assert build_design("y ~ 0 + a:b", table).equal_prior_matrix().terms == {"a:b": (1, 2, 3, 4, 5)}


@pytest.mark.parametrize(
    ("formula", "message", "repaired"),
    [
        ("y ~ one + x", "'one' is constant", "y ~ x"),
        ("y ~ x + z + I(2 * x + 1) + (1 | g)", "computed from 'x',", "y ~ x + z + (1 | g)"),
        ("y ~ a * b", "no row has a = 'lo' and b = 'b3'", "y ~ a + b"),
        ("y ~ x + (1 | one)", "one level", "y ~ x"),
        ("y ~ (one | g)", "cannot vary", "y ~ (1 | g)"),
        (["y ~ 1", "sigma ~ a:c"], "collinear", "sigma ~ 0 + a:c"),
    ],
)
def test_what_cannot_be_estimated_is_refused_with_a_formula_that_works(formula, message, repaired, table):
    design = build_design(formula, table.assign(one=7), exclude='a == "lo" & b == "b3"')
    with pytest.raises(DataError, match=message) as error:
        check_estimable(design)
    assert str(error.value).splitlines()[-1].strip() == repaired


@pytest.mark.parametrize(("unit", "origin"), [(1e-12, 0), (1e12, 0), (1, 1.7e9)])
def test_estimability_does_not_depend_on_units(unit, origin, table):
    table["u"] = table.n * unit + origin
    check_estimable(build_design("y ~ u + z", table))
    check_estimable(build_design("y ~ 0 + a + u", table))
    with pytest.raises(DataError, match="collinear"):
        check_estimable(build_design("y ~ u + z + I(n - z)", table))
