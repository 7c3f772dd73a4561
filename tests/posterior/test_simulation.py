import numpy as np
import pandas as pd
import pytest
from scipy import stats

import lmmformula as lmm
from lmmformula.families.registry import MODULES
from lmmformula.posterior.simulation import simulate_data
from tests.posterior.assumed import assumed_fit


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(2)
    table = pd.DataFrame({"g": np.repeat(range(8), 15), "task": np.repeat(range(40), 3), "n": 6})
    table = table.assign(x=rng.normal(5, 1, 120), z=rng.normal(size=120), t=rng.uniform(0.3, 0.9, 120))
    table = table.assign(
        k=rng.integers(0, 5, 120), f=rng.choice(["no", "yes"], 120), rank=np.tile([2, 1, 3], 40)
    )
    table = table.assign(side=rng.choice(["no", "yes"], 120), u=(1 - table.t) / 2, chosen=table["rank"] == 1)
    return table.assign(time=np.repeat(table.t[:40].to_numpy(), 3), late=table.t > 0.8)


def follows(draws, distribution):
    return stats.kstest(draws, distribution.cdf).pvalue > 0.001


def test_prior_draws_have_a_centred_intercept_and_lkj_correlations(data):
    priors = [lmm.prior("normal(3, 0.1)", "Intercept"), lmm.prior("normal(1, 2)"), lmm.prior("lkj(2)", "cor")]
    priors += [lmm.prior("normal(0, 1)", "sd")]
    drawn = lmm.Model("z ~ x + (x + t + k | g)", data, prior=priors).simulate(draws=3000, seed=1).parameters
    assert follows(drawn["b_Intercept"] + data.x.mean() * drawn["b_x"], stats.norm(3, 0.1))
    assert follows(drawn["sd_g__t"], stats.halfnorm())
    correlations = drawn.filter(like="cor_")
    assert correlations.shape[1] == 6
    assert all(follows(x, stats.beta(3, 3, -1, 2)) for _, x in correlations.items())  # eta - 1 + size / 2


def test_prior_draws_agree_with_the_sampler_when_the_data_weigh_nothing(data):
    priors = [lmm.prior(f"normal({k / 2}, 1)", "Intercept", coef=str(k)) for k in range(1, 5)]
    priors += [lmm.prior("normal(0.5, 0.3)")]
    model = lmm.Model("k | weights(w) ~ x", data.assign(w=1e-12), "cumulative", prior=priors)
    sampled = model.fit(seed=1, cores=1).summary().to_frame().filter(regex="^b_", axis=0)
    drawn = model.simulate(draws=4000, seed=1).parameters[sampled.index]
    error = sampled["est_error"] * np.sqrt(1 / sampled["ess_bulk"] + 1 / 4000)
    assert (abs(drawn.mean() - sampled["estimate"]) < 4 * error).all()
    assert (abs(drawn.std() - sampled["est_error"]) < 4 * error).all()


def test_given_values_come_back_with_the_effects_behind_the_table(data):
    values = {"b_Intercept": 1, "b_x": 2, "sd_g__Intercept": 3, "sd_g__x": 1, "sigma": 1e-9}
    simulation = lmm.Model("z ~ x + (x | g)", data).simulate(values, seed=1)
    own = simulation.ranef()["g"].iloc[data.g].to_numpy()
    np.testing.assert_allclose(simulation.table().z, 1 + own[:, 0] + (2 + own[:, 1]) * data.x, atol=1e-7)
    assert simulation.parameters.iloc[0].to_dict() == values | {"cor_g__Intercept__x": 0}


LEFT = {
    "k": "poisson negbinomial geometric categorical zero_inflated_poisson zero_inflated_negbinomial "
    "hurdle_poisson hurdle_negbinomial",
    "k | trials(n)": "binomial beta_binomial zero_inflated_binomial zero_inflated_beta_binomial",
    "f": "bernoulli",
    "k + 1 | thres(4)": "cumulative acat cratio sratio",
    "cbind(t, u, 1 - t - u)": "dirichlet",
    "f | stim(x)": "psychometric",
    "t | dec(f) + target(side)": "wiener",
    "time | dec(chosen) + set(task)": "lba lba_untruncated lba_softmax wiener_pair",
    "chosen | set(task)": "multinomial_logit multinomial_probit",
    "rank | set(task)": "ranked_probit",
}
CASES = [
    (next((left for left, names in LEFT.items() if name in names.split()), "t"), name) for name in MODULES
]
CASES += [(left, "gaussian") for left in ("log(t)", "-1000 / t", "scale(t)", "x - t", "t | cens(late)")]
CASES += [("cbind(k, n - k)", "binomial"), ("f == 'no'", "bernoulli"), ("f == side", "bernoulli")]


@pytest.mark.filterwarnings("ignore::lmmformula.AnalysisWarning")
@pytest.mark.parametrize(("left", "family"), CASES)
def test_a_simulated_table_is_read_back_as_the_simulated_responses(data, left, family):
    data = data[data["rank"] < 3] if family == "wiener_pair" else data
    model = lmm.Model(f"{left} ~ z", data, family)
    values = model.simulate(draws=200, seed=1).parameters.median()
    values[values.index.str.startswith("b_") & values.index.str.endswith("_z")] = 0.01
    simulation = model.simulate(values, seed=2)
    before = data.copy()
    fitted = model._specification.structure
    again = fitted.design.encode_response(simulation.table())
    if left == "scale(t)":
        read = {"y": again.columns[0].values}
    else:
        read = lmm.Model(f"{left} ~ z", simulation.table(), family)._specification.structure.outcome.columns
    for name, x in simulation._columns.items():
        np.testing.assert_allclose(read[name], x[0] if x.ndim == 2 else x[0, :, 0], atol=1e-9)
    pd.testing.assert_frame_equal(data, before)

    fit = assumed_fit(model, values, 20)
    has_mean = not family.startswith("lba")
    for kind in ("response", "linear", *["mean"] * has_mean):
        assert fit.predict(kind=kind).notna().all(axis=None)
    pd.testing.assert_frame_equal(fit.predict(data, kind="response"), fit.predict(kind="response"))
    assert fit.means("z", at={"z": [0, 1]}, scale="response" if has_mean else "link").notna().all(axis=None)


def test_a_censoring_rule_in_the_formula_applies_to_simulated_data(data):
    model = lmm.Model("t | cens(t >= 0.8) ~ 1", data.assign(t=data.t.clip(upper=0.8)))
    table, truth = simulate_data(
        model._specification, np.random.default_rng(1), {"b_Intercept": 0.8, "sigma": 1}
    )
    assert table.t.max() == 0.8 and 40 < (table.t == 0.8).sum() < 80
    assert truth.scalars["sigma"] == [1]


def test_draws_too_extreme_to_simulate_are_missing_and_counted(data):
    model = lmm.Model("k | trials(n) ~ 1", data, "binomial", link="identity")
    with pytest.warns(lmm.AnalysisWarning, match="1 of 3 draws"):
        responses = model.simulate({"b_Intercept": [0.5, 99, 0.1]}).responses
    assert np.isnan(responses).all(axis=1).tolist() == [False, True, False]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"b_xx": 1}, "no parameter 'b_xx'"),
        ({"sigma": None}, "'sigma' must be a finite number"),
        ({"sd_g__x": -1}, "from 0 to inf"),
        ({"cor_g__Intercept__x": 0.9, "cor_g__x__t": 0.9, "cor_g__Intercept__t": -0.9}, "cannot all hold"),
    ],
)
def test_impossible_values_are_refused(data, changes, message):
    model = lmm.Model("z ~ 1 + (x + t | g)", data)
    values = dict.fromkeys(["b_Intercept", "sigma", "sd_g__Intercept", "sd_g__x", "sd_g__t"], 1)
    with pytest.raises(lmm.Error, match=message):
        model.simulate(values | changes)
    with pytest.raises(lmm.Error, match="lacks b_Intercept"):
        model.simulate({"sigma": 1})
