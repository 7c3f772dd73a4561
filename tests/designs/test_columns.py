import numpy as np
import pandas as pd
import pytest

from lmmformula import DataError, FormulaError
from lmmformula.designs import apply_exclusions, as_factor, build_design, evaluate_column


def design_of(formula, x, **options):
    return build_design(formula, pd.DataFrame({"y": np.arange(len(x)), "x": x}), **options)


@pytest.mark.parametrize("mark", [".", "n/a", "NA", " ", "None", "-", "#N/A"])
def test_a_missing_mark_leaves_numbers_numbers(mark):
    design = design_of("y ~ x", ["1", " 2", mark, "1", "2", "2"])
    assert design.X["x"].tolist() == [1, 2, 1, 2, 2]
    assert (design.dropped, design.removed) == ([2], {"missing values": 1})


@pytest.mark.parametrize("x", [[1.5, 2.5, "oops", 4], ["0,5", "1,5", "2,5", "oops"], [1, 1, 1, "oops"]])
def test_other_text_among_numbers_is_shown(x):
    with pytest.raises(DataError, match="'oops'"):
        design_of("y ~ x", x)


@pytest.mark.parametrize(
    ("values", "levels"),
    [
        (["b", "A", "_c", "10", "9", "é", "f"], ["_c", "10", "9", "A", "b", "é", "f"]),
        (["low ", "low", "None", "NA", ""], ["low", "None"]),
        (["m", "f", "."], ["f", "m"]),
        (["z", "."], [".", "z"]),
        (["10", "9", "."], ["9", "10"]),
        (["01", "02", "7b"], ["01", "02", "7b"]),
        ([10.0, 9.0, np.nan], ["9", "10"]),
        (np.float32([0.1, 0.2]), ["0.1", "0.2"]),
        ([2**60 + 1, 2**60], [str(2**60), str(2**60 + 1)]),
        (pd.array([True, None, False]), ["FALSE", "TRUE"]),
        (pd.array([2, None, 1]), ["1", "2"]),
        (pd.Categorical(["a", "A", "NA"], ["NA", "unused", "a", "A"]), ["NA", "a", "A"]),
    ],
)
def test_levels_are_cleaned_and_ordered(values, levels):
    assert list(as_factor(pd.Series(values)).cat.categories) == levels


@pytest.mark.parametrize("formula", ["y ~ x", "y ~ (1 | x)", "y ~ factor(x)", 'x == "s1" ~ y', "x ~ y"])
def test_levels_that_differ_by_case_are_refused(formula):
    with pytest.raises(DataError, match="has both"):
        design_of(formula, ["S1", "s1", "S2", "S2"])


@pytest.mark.parametrize(
    ("term", "columns"), [("tolower(x)", 2), ('factor(x, levels = c("a", "A", "b"))', 3)]
)
def test_case_variants_can_be_merged_or_kept_apart(term, columns):
    assert design_of(f"y ~ {term}", ["a", "A", "b", "b"]).X.shape == (4, columns)


def test_measurements_stored_as_text_are_numbers():
    assert list(design_of("y ~ x", ["0.2", "0.4", "0.5", None]).X) == ["(Intercept)", "x"]
    assert list(design_of("y ~ x", ["2", "4"] * 3 + ["."], exclude="is.na(x)").X) == ["(Intercept)", "x"]


@pytest.mark.parametrize(
    ("term", "fault"), [("x", "infinite"), ("log(1 - y)", "infinite"), ("sqrt(-y)", "undefined")]
)
def test_values_that_are_not_finite_name_their_rows(term, fault):
    with pytest.raises(DataError, match=rf"{fault} in . of 3 rows \(index 1"):
        design_of(f"y ~ {term}", [1, np.inf, 2])


def test_exclusions_apply_in_turn():
    table = pd.DataFrame({"rt": ["0.1", "timeout", "0.5", None, "9"]}, index=[7, 7, 8, 8, 9])
    exclude = {"timeouts": 'rt == "timeout"', "extreme": "rt <= 0.15 | rt >= 3", "fast": "rt < 0.2"}
    kept, counts, _ = apply_exclusions(table, exclude)
    assert counts == {"timeouts": 1, "extreme": 2, "fast": 0}
    np.testing.assert_array_equal(evaluate_column("rt * 2", kept).values, [1, np.nan])


@pytest.mark.parametrize(
    ("condition", "rows"),
    [("x > 1 | y > 1", 2), ("x > 1 & y > 5", 0), ('k == "n/a"', 1), ("k %in% c('a', NA)", 2), ("id == 1", 1)],
)
def test_conditions_follow_three_valued_logic(condition, rows):
    table = pd.DataFrame(
        {"x": [1, 2, None], "y": [0, 0, 2], "k": ["a", "n/a", "b"], "id": ["01", "02", "3b"]}
    )
    assert apply_exclusions(table, {"why": condition})[1] == {"why": rows}


@pytest.mark.parametrize(
    ("condition", "message"),
    [
        ("x", "true or false"),
        ("x > 0", "leaves no rows"),
        ('a == "HI"', "Did you mean 'hi'"),
        ("x = 2", "=="),
    ],
)
def test_a_bad_condition_is_refused(condition, message, table):
    with pytest.raises((DataError, FormulaError), match=message):
        apply_exclusions(table, {"why": condition})


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ (1 | itme)", r"Did you mean 'item'\?\n.*\n {13}\^{4}$"),
        ("y ~ . - zz", "no column 'zz'"),
        ("y ~ __import__('os')", "no function '__import__'"),
        ("y ~ open('file')", "no function 'open'"),
        ("y ~ relevel(b, 'b4')", "no level 'b4'"),
        ("y ~ (1 | g:h) + (x | h:g)", "two group terms"),
        ("y ~ (1 | p | g) + (1 | p | id)", "own label"),
    ],
)
def test_a_formula_that_does_not_suit_the_table_is_refused(formula, message, table):
    with pytest.raises(FormulaError, match=message):
        build_design(formula, table)


@pytest.mark.parametrize("pattern", ["({})", "{}-", "{} ms", "${}", "{}%"])
def test_decorated_measurements_never_become_a_factor(pattern):
    x = [pattern.format(k / 10) for k in range(1, 31)]
    with pytest.raises(DataError, match="holds numbers, but also text"):
        build_design("y ~ x", pd.DataFrame({"y": range(30), "x": x}))


def test_a_closing_stop_is_a_spelling_variant():
    with pytest.raises(DataError, match=r"both 'congruent' and 'congruent\.'"):
        build_design("y ~ x", pd.DataFrame({"y": range(3), "x": ["congruent", "congruent.", "neutral"]}))


@pytest.mark.parametrize(
    "formula", ["y ~ x", "y ~ (x)", "y ~ I(x)", "y ~ 0 + x", "y ~ (x | I(y > 3))", ["y ~ 1", "sigma ~ x"]]
)
@pytest.mark.parametrize("values", [["0", "60", "120"], ["01", "02", "03"], ["0.5", "1", None]])
def test_numbers_stored_as_text_never_become_a_factor_unasked(formula, values):
    with pytest.raises(DataError, match=r"as\.numeric\(x\) for a slope"):
        design_of(formula, values * 3)


def test_the_formula_says_what_numbers_stored_as_text_are():
    table = pd.DataFrame({"y": range(9), "x": ["0", "60", "120"] * 3})
    assert build_design("y ~ x", table, contrasts={"x": "sum"}).X.shape == (9, 3)
    assert build_design("y ~ factor(x) + (1 | x)", table).X.shape == (9, 3)
    assert build_design("y ~ as.numeric(x)", table).X.iloc[:3, 1].tolist() == [0, 60, 120]
