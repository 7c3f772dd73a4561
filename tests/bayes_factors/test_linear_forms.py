"""Linearity is read from the syntax tree, so a kink or a second root far from the draws cannot hide."""

import numpy as np
import pytest

import lmmformula as lmm
from lmmformula.bayes_factors.linear_forms import linear_form, zero_plane
from lmmformula.formula import evaluate, parse_expression
from tests.catalogue import table
from tests.posterior.assumed import assumed_fit

VALUES = {"b_Intercept": 1, "b_x": 0.5, "b_level": 2, "sigma": 1, "beta": 2}


@pytest.fixture(scope="module")
def posterior():
    model = lmm.Model("y ~ x + level", table(), "exgaussian", prior=lmm.prior("gamma(2, 1)", "beta"))
    return assumed_fit(model, VALUES)._posterior


@pytest.mark.parametrize(
    "text",
    [
        "(x + 1)^2 - x^2 - level",
        "x / (x + level) - 0.2",
        "exp(x) / exp(level) - 3",
        "exp(Intercept + x) - exp(Intercept)",
        "2^x - 8",
        "log(sigma) - log(beta) - 1",
        "sigma^2 - 4 * beta^2",
        "sqrt(sigma) - 1.2",
        "x^3 - 8",
        "pnorm(x - level) - 0.3",
        "plogis(x) - plogis(2 * level)",
        "log10(x + level) - 1",
        "tanh(x)",
    ],
)
def test_an_expression_is_zero_on_its_plane(posterior, text):
    form, rng = zero_plane(posterior, parse_expression(text)), np.random.default_rng(1)
    point = {name: rng.uniform(0.5, 1, 5) for name in VALUES}
    name, weight = next(iter(form.weights.items()))
    point[name] = point[name] - form(point) / weight
    values = evaluate(parse_expression(text), {key.removeprefix("b_"): x for key, x in point.items()})
    assert values == pytest.approx(np.zeros(5), abs=1e-9)


def test_a_derived_quantity_is_the_function_that_it_stands_for(posterior):
    form = zero_plane(posterior, parse_expression("rate - 4"))
    assert list(form.weights) == ["beta"] and -form.constant / form.weights["beta"] == pytest.approx(0.25)


@pytest.mark.parametrize(
    "text",
    [
        "pmin(x, 1e9)",
        "ifelse(x > 1e9, 0, x)",
        "x * (x - 1e9)",
        "sqrt(x^2) - 1",
        "x %% 1e9",
        "exp(x) + 1",
        "x * level",
        "sin(x)",
    ],
)
def test_what_is_linear_only_near_the_draws_is_not_linear(posterior, text):
    expression = parse_expression(text)
    assert linear_form(posterior, expression) is None and zero_plane(posterior, expression) is None
