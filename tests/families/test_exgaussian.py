import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from tests.families import contract

CASES = pd.json_normalize(json.loads(Path(__file__).with_name("exgaussian_densities.json").read_text()))


@pytest.mark.parametrize("name", ["exgaussian_location", "exgaussian"])
def test_the_density_and_its_gradient_are_mpmaths_far_into_the_tails(name):
    x, location, sigma, tau = (CASES[f"input.{key}"].to_numpy() for key in ("x", "mu", "sigma", "tau"))
    slopes = {key: CASES[f"expected.grad.{key}"].to_numpy() for key in ("mu", "sigma", "tau")}
    is_mean = name == "exgaussian"
    row = contract.Row(name)
    linked = row.linked(y=x, mu=location + is_mean * tau, sigma=sigma, beta=tau)
    assert_allclose(row.density(linked), CASES["expected.logp"], rtol=1e-8, atol=1e-8)

    found = row.density.gradient(linked)
    expected = {"mu": slopes["mu"], "sigma": slopes["sigma"], "beta": slopes["tau"] - is_mean * slopes["mu"]}
    for key, chain in {"mu": np.ones(len(x)), "sigma": sigma, "beta": tau}.items():
        # Slopes are compared per normal SD, so that the absolute tolerance has no unit.
        assert_allclose(found[key] / chain * sigma, expected[key] * sigma, rtol=1e-6, atol=1e-6, err_msg=key)
