import numpy as np
import pandas as pd
from scipy import optimize, special

import lmmformula as lmm
from lmmformula.backends.compiled.assembly import assemble
from lmmformula.sampling.initialise import initialise
from lmmformula.sampling.nuts import run_nuts
from lmmformula.sampling.precondition import shape_for_draws


def scalars_at_the_start(formula, data, family):
    program = assemble(lmm.Model(formula, data, family)._specification).program
    shaped = initialise(program)
    return shaped.values(np.zeros((1, program.size)), program.scalars["slot"])[0]


def test_few_trials_a_person_do_not_draw_an_ex_gaussians_sigma_to_zero():
    rng = np.random.default_rng(1)
    who, x = np.repeat(np.arange(200), 15), rng.normal(size=3000)
    effects = rng.normal(0, (0.3, 0.15), (200, 2))[who]
    rt = rng.normal(5 + effects[:, 0] + (0.15 + effects[:, 1]) * x, 0.3) + rng.exponential(1, 3000)
    formulas = ["rt ~ x + (x | id)", "sigma ~ (1 | id)", "beta ~ (1 | id)"]
    found = scalars_at_the_start(formulas, pd.DataFrame({"id": who, "x": x, "rt": rt}), "exgaussian")
    # The joint mode has a log sigma near -8, where chains take a thousand steps a draw and never leave.
    assert abs(found[2] - np.log(0.3)) < np.log(2)


def test_three_answers_a_person_do_not_shrink_a_logit_models_sd():
    rng = np.random.default_rng(1)
    right = rng.random((1000, 3)) < special.expit(rng.normal(0, 3, (1000, 1)))
    nodes, weights = np.polynomial.hermite_e.hermegauss(100)

    def deviance(sd):
        chance, count = special.expit(sd * nodes), right.sum(axis=1, keepdims=True)
        return -np.log((chance**count * (1 - chance) ** (3 - count)) @ weights).sum()

    exact = optimize.minimize_scalar(deviance, bounds=(1, 6)).x
    data = pd.DataFrame({"id": np.repeat(np.arange(1000), 3), "y": right.ravel()})
    # The mode is about 0.6 times the exact value. A normal approximation to each person loses a little too.
    assert 0.8 < scalars_at_the_start("y ~ (1 | id)", data, "bernoulli")[1] / exact < 1.1


def test_few_trials_a_person_do_not_draw_each_shift_up_to_the_fastest_time():
    rng = np.random.default_rng(1)
    who = np.repeat(np.arange(200), 8)
    rt = 250 * rng.lognormal(0, 0.15, 200)[who] + rng.lognormal(rng.normal(5.5, 0.2, 200)[who], 0.45)
    data = pd.DataFrame({"id": who, "rt": rt})
    sigma = scalars_at_the_start(["rt ~ (1 | id)", "ndt ~ (1 | id)"], data, "shifted_lognormal")[3]
    assert abs(np.log(sigma / 0.45)) < np.log(1.5)


def test_the_noise_in_a_few_draws_is_not_taken_for_information_about_the_effects():
    rng = np.random.default_rng(1)
    data = pd.DataFrame({"id": np.repeat(np.arange(100), 2), "y": rng.normal(0, 100, 200), "se": 100.0})
    prior = [lmm.prior("lognormal(0, 0.1)", "sd")]
    model = lmm.Model("y | se(se) ~ (1 | id)", data, prior=prior)
    shaped = initialise(assemble(model._specification).program)
    run = run_nuts(shaped, chains=1, draws=16, warmup=60, target_accept=0.8, cores=1, seed=1)
    again = shape_for_draws(shaped, run.positions[0])
    targets = again.laplace.offsets[again.blocks[0].targets]
    # The data give each level a target of about 0.014, and the plain mean of 16 draws would add 0.25.
    assert np.sqrt(np.mean(targets**2)) < 0.07
