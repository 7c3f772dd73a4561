import numpy as np
import pandas as pd
import pytest

import lmmformula as lmm
from lmmformula.model.response_scale import response_scale_draws

TABLE = pd.DataFrame({"cond": ["b", "a"] * 20, "size": [1, 1, 2, 2] * 10, "x": np.arange(40.0)})
TABLE["y"] = np.random.default_rng(1).gamma(4, 1, 40)


def rows(formulas, family="gaussian", contrasts=None, **draws):
    structure = lmm.Model(formulas, TABLE, family, contrasts=contrasts)._specification.structure
    found = response_scale_draws(structure, {name: np.array([value]) for name, value in draws.items()})
    return {name: value.item() for name, value in found.items()}


def test_a_parameter_with_only_an_intercept_comes_back_under_its_own_name():
    assert rows(["y ~ x", "sigma ~ 1"], b_sigma_Intercept=1.0) == pytest.approx({"sigma": np.e})


@pytest.mark.parametrize(
    ("formula", "contrasts", "draws"),
    [
        ("sigma ~ cond", None, {"b_sigma_Intercept": 1.0, "b_sigma_condb": 2.0}),
        ("sigma ~ 0 + cond", None, {"b_sigma_conda": 1.0, "b_sigma_condb": 3.0}),
        ("sigma ~ cond", {"cond": "sum"}, {"b_sigma_Intercept": 2.0, "b_sigma_cond1": -1.0}),
    ],
)
def test_each_level_has_its_value_whatever_the_coding(formula, contrasts, draws):
    expected = {"sigma[conda]": np.exp(1), "sigma[condb]": np.exp(3)}
    assert rows(["y ~ 1", formula], contrasts=contrasts, **draws) == pytest.approx(expected)


def test_two_factors_give_their_cells():
    draws = {"b_sigma_Intercept": 0.0, "b_sigma_condb": 1.0, "b_sigma_factorsize2": 2.0}
    found = rows(["y ~ 1", "sigma ~ cond + factor(size)"], **draws)
    assert list(found) == [f"sigma[cond{level}:size{size}]" for level in "ab" for size in (1, 2)]
    assert np.log(list(found.values())) == pytest.approx([0, 2, 1, 3])


def test_with_a_numeric_predictor_only_the_intercept_is_a_value():
    draws = {"b_sigma_Intercept": 1.0, "b_sigma_condb": 1.0, "b_sigma_x": 1.0}
    assert rows(["y ~ 1", "sigma ~ cond + x"], **draws) == pytest.approx({"sigma[Intercept]": np.e})


def test_a_quantity_of_two_parameters_takes_both_in_the_same_cell():
    draws = {"b_conda": 5.0, "b_condb": 7.0, "b_beta_Intercept": 0.0, "b_beta_condb": np.log(4), "sigma": 1.0}
    found = rows(["y ~ 0 + cond", "beta ~ cond"], "exgaussian", **draws)
    assert (found["location[conda]"], found["location[condb]"]) == pytest.approx((4, 3))
    found = rows(["y ~ 0 + cond + x", "beta ~ cond"], "exgaussian", b_x=1.0, **draws)
    assert not any(name.startswith("location") for name in found)
