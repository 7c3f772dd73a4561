import numpy as np
import pytest
from scipy import stats

from lmmformula.families.base.links import NUMERIC
from lmmformula.priors.standard import STANDARD


@pytest.mark.parametrize("name", STANDARD)
@pytest.mark.parametrize(("a", "b"), [(0.4, 0.7), (1.0, 1.0), (7.0, 30.0)])
def test_each_standard_distribution_is_scipys_far_into_its_tails(name, a, b):
    ours, theirs = STANDARD[name], getattr(stats, name)
    theirs = theirs(*(a, b)[: theirs.numargs])
    shares = np.array([0, 1e-9, 0.01, 0.3, 0.5, 0.8, 1 - 1e-6, 1])
    z = theirs.ppf(shares)
    assert ours.support == theirs.support()
    with np.errstate(all="ignore"):
        for method, x in {"cdf": z, "sf": z, "ppf": shares, "isf": shares}.items():
            np.testing.assert_allclose(
                getattr(ours, method)(x, a, b), getattr(theirs, method)(x), 1e-8, 1e-300
            )
    density = ours.log_kernel(NUMERIC, z[1:-1], a, b) + ours.log_constant(a, b)
    np.testing.assert_allclose(density, theirs.logpdf(z[1:-1]), atol=1e-10)
