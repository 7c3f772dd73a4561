"""`s()` against brms's basis, and against the closed forms of a normal model."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import lmmformula as lmm
from tests.cases import SIMULATED

DATA = pd.read_csv(SIMULATED / "smooth_gaussian.csv.gz")


def basis(formula, data=None):
    """The line and the penalised columns, in the fitted rows or in others."""
    design = lmm.design(formula, DATA)
    matrices = design.matrices if data is None else design.encode(data)
    line = matrices.predictors["mu"].matrix
    curves = [x for name, x in matrices.covariates.items() if "rest" not in name]
    return line.values[line.index, 1], np.column_stack(curves)


@pytest.mark.parametrize(
    ("formula", "sizes", "line_sd"),
    [
        (
            "y ~ s(x)",
            [5.456682, 2.578151, 0.590933, 0.515137, 0.21917, 0.20101, 0.111887, 0.102258],
            0.152756,
        ),
        ("y ~ s(x, k = 5)", [3.242483, 1.82075, 0.364543], 0.152926),
    ],
)
def test_the_basis_is_that_of_brms(formula, sizes, line_sd):
    line, curves = basis(formula)
    assert np.linalg.svd(curves, compute_uv=False) == pytest.approx(sizes, abs=1e-6)
    assert line.std(ddof=1) == pytest.approx(line_sd, abs=1e-6)


def test_the_curve_and_a_bayes_factor_beside_it_are_exact_also_after_saving(tmp_path):
    priors = [
        lmm.prior("normal(0, 2)", "Intercept"),
        lmm.prior("normal(0, 1)"),
        lmm.prior("constant(5)", "sds"),
    ]
    data = DATA.assign(z=np.resize([-0.5, 0.5], len(DATA)))
    lmm.fit(["y ~ s(x) + z", "sigma = 0.5"], data, prior=priors, seed=1).save(tmp_path / "fit.nc")
    fit, new = lmm.load(tmp_path / "fit.nc"), pd.DataFrame({"x": [-1, 2.5, 7, 12], "z": 0.0})

    def scaled(rows):
        line, curves = basis("y ~ s(x)", rows)
        return np.column_stack([np.full(len(rows), 2), line, 5 * curves, rows.z])

    x = scaled(data)
    covariance = np.linalg.inv(x.T @ x / 0.25 + np.eye(x.shape[1]))
    predicted = fit.predict(new)
    errors = (predicted.estimate - scaled(new) @ covariance @ x.T @ data.y / 0.25) / predicted.est_error
    assert errors.abs().max() < 4 / 2000**0.5
    evidence = [
        stats.multivariate_normal.logpdf(data.y, cov=own @ own.T + 0.25 * np.eye(len(x)))
        for own in (x, x[:, :-1])
    ]
    result = fit.bayes_factor("z")
    assert result.log_bf10 == pytest.approx(evidence[0] - evidence[1], abs=4 * result.log_bf10_se + 0.005)
    assert fit.log_marginal_likelihood().value == pytest.approx(evidence[0], abs=0.05)
    with pytest.raises(lmm.Error, match="more than its coefficients"):
        fit.bayes_factor("s(x)")


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ s(id, k = 12)", "only 10 different values. Write k = 10"),
        ("y ~ s(x, id)", "one variable"),
        ("y ~ s(x, x)", "one variable"),
        ("y ~ s(x, bs = 'cr')", "only thin plate"),
        ("y ~ s(x):a", "cannot be part of an interaction"),
        ("y ~ s(x) + (s(x) | id)", "or of a group term"),
        ("y ~ s(a)", "'a'"),
        ("y ~ x + s(x)", "This formula works"),
    ],
)
def test_misuse_is_refused(formula, message):
    with pytest.raises(lmm.Error, match=message):
        lmm.Model(formula, DATA)
