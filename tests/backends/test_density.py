"""The compiled density against the model written out with SciPy."""

import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import lmmformula as lmm
from lmmformula.backends.compiled.assembly import assemble, scalar_draws
from lmmformula.sampling.initialise import initialise
from lmmformula.sampling.precondition import with_skews


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"id": np.repeat(np.arange(6), 24), "item": np.tile(np.arange(8), 18)})
    frame = frame.assign(
        x=rng.normal(1, 1, 144), z=rng.normal(size=144), school=frame.id // 2, a=["p", "q", "r"] * 48
    )
    return frame.assign(y=frame.x + rng.normal(size=6)[frame.id] + rng.normal(size=144))


def shaped(formula, data, family="gaussian", **options):
    specification = lmm.Model(formula, data, family, **options)._specification
    assembly = assemble(specification)
    return specification, assembly, initialise(assembly.program)


def jacobian(function, x, step=1e-6):
    return np.array([(function(x + step * e) - function(x - step * e)) / (2 * step) for e in np.eye(len(x))])


@pytest.mark.parametrize(
    ("formula", "family"),
    [
        ("y ~ x", "gaussian"),
        ("y ~ x * a + (x + z + a | id)", "gaussian"),
        ("y ~ x + (x || id) + (z | item) + (1 | school)", "gaussian"),
        ("y ~ x + (x | school/id)", "gaussian"),
        (["y ~ x + (x | p | id)", "sigma ~ z + (1 | p | id)", "beta ~ (1 | id)"], "exgaussian"),
    ],
)
def test_the_gradient_matches_differences(data, formula, family):
    program = with_skews(shaped(formula, data, family)[2])
    for x in np.random.default_rng(1).normal(0, 0.7, (2, program.size)):
        np.testing.assert_allclose(program(x)[1], jacobian(lambda x: program(x)[0], x), rtol=1e-5, atol=1e-5)


def lkj_logpdf(matrix, eta):
    """Lewandowski, Kurowicka and Joe (2009), equation 16."""
    d = len(matrix)
    halves = [(d - k, eta + (d - k - 1) / 2) for k in range(1, d)]
    constant = sum(n * ((2 * eta - 2 + n) * np.log(2) + special.betaln(b, b)) for n, b in halves)
    return (eta - 1) * np.linalg.slogdet(matrix)[1] - constant


@pytest.mark.parametrize("eta", [1, 2.5])
def test_the_whitened_density_is_the_written_model_times_its_jacobian(data, eta):
    priors = [
        lmm.prior("normal(1, 2)", "Intercept"),
        lmm.prior("gamma(2, 1)"),
        lmm.prior("cauchy(0, 1)", "sd"),
        lmm.prior(f"lkj({eta})", "cor"),
        lmm.prior("uniform(0.2, 4)", "sigma"),
    ]
    specification, assembly, program = shaped("y ~ x + (x + z + I(x * z) | id)", data, prior=priors)
    position = program.preconditioner.apply(np.random.default_rng(2).normal(size=program.size))
    program = replace(program, preconditioner=None)

    def natural(x):
        named = scalar_draws(specification, assembly, program.values, x[None])
        return np.r_[
            np.concatenate(list(named.values())),
            program.values(x[None], assembly.declared.effects["id"].values).ravel(),
        ]

    (a, b), sds, correlations, (sigma,), effects = np.split(natural(position), [2, 6, 12, 13])
    matrix, effects = np.eye(4), effects.reshape(4, 6).T
    matrix[np.tril_indices(4, -1)] = correlations
    matrix = matrix + np.tril(matrix, -1).T
    Z = np.column_stack([np.ones(144), data.x, data.z, data.x * data.z])
    written = (
        stats.norm.logpdf(data.y, a + b * data.x + np.sum(Z * effects[data.id], axis=1), sigma).sum()
        + stats.multivariate_normal.logpdf(effects, cov=matrix * np.outer(sds, sds)).sum()
        + stats.norm.logpdf(a + b * data.x.mean(), 1, 2)
        + stats.gamma.logpdf(b, 2)
        + stats.halfcauchy.logpdf(sds).sum()
        + lkj_logpdf(matrix, eta)
        - np.log(3.8)
    )
    assert program(position)[0] == pytest.approx(
        written + np.linalg.slogdet(jacobian(natural, position))[1], abs=1e-5
    )


def test_a_pickled_program_holds_no_addresses(data):
    program = shaped("y ~ x + (1 | id)", data)[2]
    x = np.full(program.size, 0.1)
    expected, copy = program(x)[0], pickle.loads(pickle.dumps(program))
    assert copy.address != program.address
    assert copy(x)[0] == expected
