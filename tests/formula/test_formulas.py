import re

import pytest

from lmmformula import FormulaError
from lmmformula.formula import parse_formulas
from lmmformula.formula.terms import expand


@pytest.mark.parametrize(
    ("right", "expanded"),
    [
        ("a*b - b:a", "a + b"),
        ("x:z + z:x", "x:z"),
        ("b:a + a + b", "a + b + b:a"),
        ("(x | g/h)", "(x | g) + (x | g:h)"),
        ("(x - 1 | p | g) - 1", "0 + (0 + x | p | g)"),
        ("(x | gr(g, cor = FALSE))", "(x || g)"),
    ],
)
def test_terms_expand_as_in_r(right, expanded):
    assert str(expand(parse_formulas(f"y ~ {right}").linear["mu"])) == expanded


def test_parameters_are_predicted_fixed_or_tied():
    formulas = parse_formulas(["y ~ x", "noise + bs ~ a", "guess = 1/4", "lapse = guess"])
    assert list(formulas.linear) == ["mu", "noise", "bs"]
    assert (formulas.fixed, formulas.tied) == ({"guess": 0.25}, {"lapse": "guess"})
    assert str(formulas.error("bs", "no.")) == "no.\n    noise + bs ~ a\n            ^^"


@pytest.mark.parametrize(
    "formula",
    [
        ["y ~ a * exp(b)", "a + c ~ 1", "nlf(b ~ c * x)", "nl = TRUE"],
        "bf(y ~ a * exp(b), a + c ~ 1, nl = TRUE) + nlf(b ~ c * x)",
    ],
)
def test_nonlinear_formulas_follow_those_that_they_read(formula):
    formulas = parse_formulas(formula)
    assert [(name, str(x)) for name, x in formulas.nonlinear.items()] == [
        ("b", "c * x"),
        ("mu", "a * exp(b)"),
    ]
    assert list(formulas.linear) == ["a", "c"]


def test_response_terms_get_the_argument_names_of_brms():
    terms = parse_formulas("y | cens(c, upper) + trunc(ub = 3) + mi() ~ 1").response_terms
    assert {name: list(given) for name, given in terms.items()} == {
        "cens": ["x", "y2"],
        "trunc": ["ub"],
        "mi": [],
    }


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ x + 1 | g", "x + (1 | g)"),
        ("reaction time ~ x", "backticks"),
        ("y ~ (x", "never closed"),
        ("y ~ x +", "ends too early"),
        ("y ~ x / 100", "inside I()"),
        ("y ~ d$x", "without its table"),
        ("y ~ gp(x)", "gp() is not supported"),
        ("y | trails(n) ~ x", "Did you mean 'trials'"),
        ("y ~ a:(1 | g)", "interaction"),
        ("y ~ (0 | g)", "no effects"),
        ("y ~ Intercept + x", "0 + Intercept"),
        ("y = x", "needs a ~"),
        (["y ~ x", "bias ~ 0.5"], "bias = 0.5"),
        (["y ~ x", "sigma ~ 1", "sigma = 1"], "more than one"),
        (["y ~ x", "lapse = guess", "guess = lapse"], "defined by itself"),
        (["y ~ a * x", "nl = TRUE"], "a formula for each parameter"),
        (["y ~ a * x + (1 | g)", "a ~ 1", "nl = TRUE"], "own formulas"),
        (["y ~ open(a)", "a ~ 1", "nl = TRUE"], "no function 'open'"),
        (None, "must be a string"),
        ("y ~ " + "x + " * 5000 + "x", "limit is 20,000"),
        ("y ~ " + "(" * 500 + "x" + ")" * 500, "limit is 60"),
        ("y ~ " + "*".join(f"x{i}" for i in range(60)), "limit is 2,000"),
        ("y ~ (" + "+".join(f"x{i}" for i in range(1500)) + ")^9", "limit is 2,000"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_formula_is_refused_with_a_remedy(formula, message):
    with pytest.raises(FormulaError, match=re.escape(message)):
        parse_formulas(formula)


def test_a_long_sum_is_not_deep():
    formulas = parse_formulas("y ~ " + " + ".join(f"x{i}" for i in range(1500)))
    assert len(expand(formulas.linear["mu"]).terms) == 1500
