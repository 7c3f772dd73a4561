import re

import numpy as np
import pytest

from lmmformula import FormulaError
from lmmformula.formula import evaluate, names_in, parse_expression


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("-2^2", -4),
        ("2^-1", 0.5),
        ("2^3^2", 512),
        ("2^-1*4", 2),
        ("2**3", 8),
        ("10 - 3 - 2", 5),
        ("12 / 3 * 2", 8),
        ("-7 %% 3", 2),
        ("2 * 7 %/% 2", 6),
        ("!x > 5", 1),
        ("0 & 0 | 1", 1),
        ("1 < x < 2", 0),
        ("(x > 1) + (x > 2)", 2),
        ("log(8, base = 2)", 3),
        ("ifelse(x == 3, pmin(1, x, -4), 0)", -4),
        ("logit(plogis(x)) + qnorm(Phi(1))", 4),
        ("x:b - b_Intercept[1]", 8),
    ],
)
def test_arithmetic_follows_r(text, value):
    lookup = {"x": np.float64(3), "x:b": 10.0, "b_Intercept[1]": 2.0}
    assert evaluate(parse_expression(text), lookup) == pytest.approx(value)


@pytest.mark.parametrize(
    ("text", "spelling"),
    [
        ("I(a+b*c / d**2)", "I(a + b * c/d^2)"),
        ("f(x,k='a',100000,1e-3,2L)", 'f(x, k = "a", 1e+05, 0.001, 2)'),
        ("`a b`+`c`", "`a b` + c"),
        ("得点　～　条件＋（1｜参加者）", "得点 ~ 条件 + (1 | 参加者)"),
        ("key == “j”  # the right key", 'key == "j"'),
        ('word == "it’s"', 'word == "it’s"'),
    ],
)
def test_an_expression_is_spelt_as_r_deparses_it(text, spelling):
    assert str(parse_expression(text)) == spelling
    assert {parse_expression(text)} == {parse_expression(spelling)}


def test_names_are_listed_once_in_order():
    expression = parse_expression("b * log(a, base = b) + x:c")
    assert names_in(expression) == ("b", "a", "x", "c")
    assert names_in(expression, coefficients=True) == ("b", "a", "x:c")


def test_the_underline_allows_for_wide_characters():
    with pytest.raises(FormulaError) as error:
        evaluate(parse_expression("年齢 + slop"), {"年齢": 1, "slope": 2})
    assert str(error.value).splitlines() == [
        "'slop' is not known here. Did you mean 'slope'?",
        "    年齢 + slop",
        "           ^^^^",
    ]


def test_any_jumble_of_tokens_parses_or_raises_a_formula_error():
    rng = np.random.default_rng(1)
    tokens = np.array(re.split(" ", "x y f( ( ) ) , = + - * ^ : | ~ ! 1 'a' ` %in% < ."))
    parsed = 0
    for _ in range(3000):
        try:
            tree = parse_expression(" ".join(rng.choice(tokens, rng.integers(1, 7))))
        except FormulaError:
            continue
        parsed += 1
        assert parse_expression(str(tree)) == tree
    assert parsed > 100
