import numpy as np
import pandas as pd
import pytest

import lmmformula as lmm


@pytest.mark.parametrize("family", ["exgaussian", "exgaussian_location"])
@pytest.mark.parametrize("code", [0, -1, -0.25, -999])
def test_a_missed_trial_is_never_fitted_as_a_time(family, code):
    times = np.random.default_rng(1).lognormal(0, 0.3, 50)
    with pytest.raises(lmm.DataError, match=r"0 or less in 1 of 51 rows \(index 50\)"):
        lmm.Model("rt ~ 1", pd.DataFrame({"rt": [*times, code]}), family)
    scores = pd.DataFrame({"rt": (times - 1).round(2)})
    assert "beta" in lmm.Model("rt ~ 1", scores, family).priors


def test_glmers_binomial_for_single_answers_is_pointed_to_bernoulli():
    with pytest.raises(lmm.DataError, match='family="bernoulli"'):
        lmm.Model("y ~ 1", pd.DataFrame({"y": [0, 1, 1]}), "binomial")
