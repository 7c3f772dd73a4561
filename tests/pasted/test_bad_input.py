import pytest

import lmmformula as lmm
from tests.pasted.calls import DATA, KINSHIP

IMPOSSIBLE = KINSHIP.copy()
IMPOSSIBLE.iloc[0, 1] = IMPOSSIBLE.iloc[1, 0] = 3
MATRICES = {"impossible": IMPOSSIBLE, "short": KINSHIP.iloc[1:, 1:], "lopsided": KINSHIP.cumsum()}


@pytest.mark.parametrize(
    ("formula", "family", "cause"),
    [
        ("serial ~ ar(seen, id)", "gaussian", "'seen' repeats within a level of 'id'"),
        ("serial ~ unstr(time, id) + ar(time, id)", "gaussian", "one correlation of residuals"),
        ("yes ~ ar(time, id)", "bernoulli", "bernoulli has none"),
        ("kin ~ (1 | gr(id, cov = impossible))", "gaussian", "not positive definite"),
        ("kin ~ (1 | gr(id, cov = lopsided))", "gaussian", "not symmetric"),
        ("kin ~ (1 | gr(id, cov = short))", "gaussian", "lacks the level p00 of 'id'"),
        ("kin ~ (1 | gr(id, cov = B))", "gaussian", "no matrix 'B'.*data2"),
        ("a ~ s(time, k = 8)", "gaussian", "only 5 different values"),
        ("a ~ t2(x, seen)", "gaussian", "only 2 different values"),
        ("a ~ (1 | gr(id, by = f))", "gaussian", "constant within each level of 'id'"),
        (
            "bf(a ~ x) + bf(yes ~ x, family = bernoulli()) + set_rescor(TRUE)",
            "gaussian",
            "all gaussian or all",
        ),
        ("a ~ gp(x)", "gaussian", "Model.pymc"),
        ("rating ~ cs(x)", "cumulative", "negative probabilities"),
        ("a ~ me(noisy, x)", "gaussian", "'x' must be positive"),
        ("a ~ (1 | mm(id))", "gaussian", "two or more columns"),
        ("a ~ x", "mixture(gaussian, poisson)", "all continuous or all for counts"),
        ("bf(a ~ x) + system('ls')", "gaussian", "no family 'system'"),
    ],
)
def test_the_error_names_the_cause(formula, family, cause):
    with pytest.raises(lmm.Error, match=cause):
        lmm.Model(formula, DATA, family, data2=MATRICES)


@pytest.mark.parametrize(
    ("prior", "cause"),
    [("prior(horseshoe(1), class = b)", "Model.pymc"), ("c(prior(normal(0, 1)), system('ls'))", "prior")],
)
def test_a_pasted_prior_is_read_and_never_run(prior, cause):
    with pytest.raises(lmm.Error, match=cause):
        lmm.Model("a ~ x", DATA, prior=prior)
