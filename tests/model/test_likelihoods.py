"""Pointwise likelihoods against SciPy, and their sum against the density that is sampled."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytensor.tensor as pt
import pytest
from scipy import special, stats

import lmmformula as lmm
from lmmformula.backends.compiled.assembly import assemble
from lmmformula.backends.compiled.sufficient_statistics import sufficient_statistics
from lmmformula.backends.numpy.evaluation import Evaluation
from lmmformula.families.base.family import Family, Outcome, Parameter
from lmmformula.families.base.scales import Scale
from lmmformula.posterior.pointwise import pointwise_log_likelihood
from lmmformula.responses.choice_sets import read_sets
from tests.sampling.agreement import without_integration

pytestmark = pytest.mark.filterwarnings("ignore::lmmformula.AnalysisWarning")

ROWS = 120


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "x": rng.normal(size=ROWS),
            "z": rng.normal(size=ROWS),
            "a": rng.choice(["p", "q", "r"], ROWS),
            "level": rng.choice([2, 3, 4, 6], ROWS),
            "id": np.arange(ROWS) % 4,
            "w": rng.choice([0, 0.5, 1, 3], ROWS),
            "error": rng.uniform(0.2, 0.6, ROWS),
            "kind": rng.choice(["left", "none", "right", "interval"], ROWS),
            "count": rng.poisson(3, ROWS),
        }
    )
    table["y"] = np.exp(0.5 + 0.2 * table.x + rng.normal(0, 0.3, ROWS))
    return table


def fitted(formula, data, family="gaussian", **options):
    with without_integration():
        fit = lmm.fit(formula, data, family, chains=1, draws=40, warmup=60, cores=1, seed=1, **options)
    return fit._posterior


def draws_of(posterior):
    return {name: posterior.flat(name)[:, None] for name in posterior.draws}


def pointwise(posterior, size=1000):
    return np.hstack(list(pointwise_log_likelihood(posterior, size)))


def sampled_likelihood(posterior):
    """The sampled density less that of its priors, which are the first term."""
    (run,) = posterior.get_sampled().mixture.runs
    program, points = run.whitened, run.chains.positions[0]
    priors = replace(program, terms=program.terms[:1], constant=0.0)
    return program.log_densities(points) - priors.log_densities(points)


def assert_likelihood(posterior, expected, beside=0.0):
    assert pointwise(posterior) == pytest.approx(expected, rel=1e-8, abs=1e-9)
    assert sampled_likelihood(posterior) == pytest.approx(expected.sum(axis=1) + beside, rel=1e-8)


def distribution(family, b, x):
    eta = b["b_Intercept"] + b["b_x"] * x
    if family == "poisson":
        return stats.poisson(np.exp(eta))
    return stats.norm(eta, b["sigma"]) if family == "gaussian" else stats.lognorm(b["sigma"], 0, np.exp(eta))


@pytest.mark.parametrize("is_truncated", [False, True])
@pytest.mark.parametrize("family", ["gaussian", "lognormal", "poisson"])
def test_every_kind_of_censoring_matches_scipy_with_weights_and_truncation(data, family, is_truncated):
    rng, is_count = np.random.default_rng(1), family == "poisson"
    y = data["count" if is_count else "y"].to_numpy()
    # Bounds are absent, outside the support, at its edge, and between two counts.
    lower = rng.choice([-np.inf, -2, 0, 0.5, 0.5], ROWS) if is_truncated else np.full(ROWS, -np.inf)
    lower = np.where(lower == 0.5, y - (1.5 if is_count else 0.4), lower)
    upper = y + (rng.choice([np.inf, 1.5, 4], ROWS) if is_truncated else np.inf)
    table = data.assign(y=y, end=np.where(data.kind == "interval", y + 2, np.nan), lower=lower, upper=upper)
    terms = "cens(kind, end) + weights(w)" + " + trunc(lb = lower, ub = upper)" * is_truncated
    posterior = fitted(f"y | {terms} ~ x", table, family)

    d = distribution(family, draws_of(posterior), data.x.to_numpy())
    below = d.cdf(np.ceil(lower) - 1 if is_count else lower)
    chances = {
        "none": d.pmf(y) if is_count else d.pdf(y),
        "left": d.cdf(y) - below,
        "right": d.sf(y) - d.sf(upper),
        "interval": d.sf(y) - d.sf(np.minimum(y + 2, upper)),
    }
    chance = np.select([data.kind.to_numpy() == kind for kind in chances], list(chances.values()))
    assert_likelihood(posterior, np.log(chance / (d.cdf(upper) - below)) * data.w.to_numpy())


def test_truncation_far_in_the_tail_stays_exact():
    y = 30 + np.random.default_rng(2).exponential(1 / 30, 20)
    prior = lmm.prior("normal(0, 0.01)", "Intercept")
    posterior = fitted(["y | trunc(lb = 30) ~ 1", "sigma = 1"], {"y": y}, prior=prior)
    mu = draws_of(posterior)["b_Intercept"]
    assert_likelihood(posterior, stats.truncnorm.logpdf(y, 30 - mu, np.inf, mu))


@pytest.mark.parametrize(
    ("left", "family", "message"),
    [
        ("y | trunc(lb = 1.5)", "gaussian", "outside the range of trunc"),
        ("y | cens(kind, y + 1) + trunc(lb = y)", "gaussian", "outside the range of trunc"),
        ("y | cens(a)", "gaussian", "cens\\(\\) takes"),
        ("y | cens(kind)", "gaussian", "upper end"),
        ("y | cens(kind, y)", "gaussian", "must end above"),
        ("y | weights(x)", "gaussian", "cannot be negative"),
        ("y | weights(0 * x)", "gaussian", "leaves no data"),
        ("y | weights(w, scale = w)", "gaussian", "a fixed value"),
        ("y | se(w)", "gaussian", "standard errors are positive"),
        ("count | se(error)", "poisson", "gaussian, student"),
        ("count | mi()", "poisson", "continuous response"),
    ],
)
def test_bad_response_terms_are_refused(data, left, family, message):
    with pytest.raises(lmm.Error, match=message):
        lmm.Model(f"{left} ~ x", data, family)


@pytest.mark.parametrize(
    ("formula", "family", "link", "is_rotated"),
    [
        ("y ~ a + (1 | id)", "gaussian", None, False),
        ("y | weights(w) ~ x + offset(z) + (x | id)", "gaussian", None, True),
        ("y | weights(w * (id > 0), scale = TRUE) ~ 0 + a + x + (0 + z | id)", "lognormal", None, True),
        (["y ~ x + z", "sigma ~ a + (1 | id)"], "gaussian", None, True),
        (["y ~ a", "sigma ~ x + offset(z / 10)"], "gaussian", None, False),
        (["y ~ x + (1 | id) + (0 + x | a)", "sigma = 0.4"], "lognormal", None, True),
        ("y | weights(w) ~ a + (1 | id)", "gaussian", "log", False),
    ],
)
def test_pooled_rows_have_the_density_of_the_single_rows(data, formula, family, link, is_rotated):
    posterior = fitted(formula, data, family, link=link)
    structure = posterior.structure
    assert (sufficient_statistics(structure).columns["weight"] == 1).all() or not is_rotated
    assert sufficient_statistics(structure).matrices.rows < ROWS or not is_rotated
    v, y = Evaluation(posterior.parameters).values(), data.y.to_numpy()
    d = stats.norm(v.mu, v.sigma) if family == "gaussian" else stats.lognorm(v.sigma, 0, np.exp(v.mu))
    assert_likelihood(posterior, d.logpdf(y) * structure.observations.weights)


def test_scaled_weights_average_one(data):
    structure = lmm.Model("y | weights(w, scale = TRUE) ~ x", data)._specification.structure
    assert structure.observations.weights == pytest.approx(data.w / data.w.mean())


def test_a_nonlinear_formula_matches_scipy(data):
    formulas = [
        "y ~ top * inv_logit(rate * x) + ifelse(z > 0, z^2, pmax(z, -1)) / 10",
        "top ~ 1 + (1 | id)",
        "rate ~ 0 + a",
        "nlf(sigma ~ spread + log(top^2) / 2)",
        "spread ~ 1",
        "nl = TRUE",
    ]
    priors = [lmm.prior(f"normal({at}, 1)", nlpar=p) for p, at in {"top": 3, "rate": 0, "spread": -2}.items()]
    posterior = fitted(formulas, data, prior=priors)
    b, x, z = draws_of(posterior), data.x.to_numpy(), data.z.to_numpy()
    top = b["b_top_Intercept"] + posterior.effects["id"][0, :, 0][:, data.id]
    rate = np.hstack([b[f"b_rate_a{level}"] for level in data.a])
    mu = top * special.expit(rate * x) + np.where(z > 0, z**2, np.maximum(z, -1)) / 10
    assert_likelihood(posterior, stats.norm.logpdf(data.y, mu, np.exp(b["b_spread_Intercept"]) * np.abs(top)))


@pytest.mark.parametrize(
    ("family", "has_sigma"), [("gaussian", False), ("gaussian", True), ("student", True)]
)
def test_known_errors_replace_sigma_or_add_to_it(data, family, has_sigma):
    posterior = fitted(f"y | se(error, sigma = {str(has_sigma).upper()}) ~ x", data, family)
    b = draws_of(posterior)
    assert ("sigma" in b) == has_sigma
    mu, scale = (
        b["b_Intercept"] + b["b_x"] * data.x.to_numpy(),
        np.hypot(b.get("sigma", 0), data.error.to_numpy()),
    )
    d = stats.norm(mu, scale) if family == "gaussian" else stats.t(b["nu"], mu, scale)
    assert_likelihood(posterior, d.logpdf(data.y))


def test_a_meta_analysis_may_have_a_level_for_each_row(data):
    assert (
        "sd_study__Intercept"
        in lmm.Model("y | se(error) ~ (1 | study)", data.assign(study=range(ROWS))).priors
    )


def monotonic(b, simplex, level):
    """Levels 2 to 6 make four steps, although 5 never occurs."""
    shares = np.hstack([b[f"simo_{simplex}[{k}]"] for k in (1, 2, 3, 4)])
    assert shares.sum(axis=1) == pytest.approx(1)
    return 4 * np.hstack([np.zeros((len(shares), 1)), shares.cumsum(axis=1)])[:, level - 2]


def test_monotonic_terms_follow_brms_with_interactions_and_varying_slopes(data):
    posterior = fitted(["y ~ mo(level) * x + (0 + mo(level) | id)", "sigma ~ mo(level)"], data)
    b, x = draws_of(posterior), data.x.to_numpy()
    slope = b["bsp_molevel"] + posterior.effects["id"][0, :, 0][:, data.id]
    mu = b["b_Intercept"] + b["b_x"] * x + slope * monotonic(b, "molevel1", data.level)
    mu += b["bsp_molevel:x"] * x * monotonic(b, "molevel:x1", data.level)
    sigma = np.exp(
        b["b_sigma_Intercept"] + b["bsp_sigma_molevel"] * monotonic(b, "sigma_molevel1", data.level)
    )
    assert_likelihood(posterior, stats.norm.logpdf(data.y, mu, sigma))
    assert Evaluation(posterior.parameters, data.iloc[5:8]).values().mu == pytest.approx(mu[:, 5:8])


def test_imputed_predictors_are_drawn_from_their_own_formulas(data):
    rng = np.random.default_rng(3)
    gaps = {name: rng.random(ROWS) < 0.2 for name in "xzy"}
    table = data.assign(**{name: data[name].mask(gap) for name, gap in gaps.items()})
    posterior = fitted(["y | mi() ~ mi(x) * mi(z)", "x | mi() ~ mi(z)", "z | mi() ~ error"], table)
    b, residuals = draws_of(posterior), np.zeros((40, 2, ROWS))
    residuals[:, :, gaps["x"] | gaps["z"]] = posterior.effects["mi()"][0]
    mean_z = b["b_z_Intercept"] + b["b_z_error"] * data.error.to_numpy()
    z = np.where(gaps["z"], mean_z + b["sigma_z"] * residuals[:, 1], data.z)
    mean_x = b["b_x_Intercept"] + b["bsp_x_miz"] * z
    x = np.where(gaps["x"], mean_x + b["sigma_x"] * residuals[:, 0], data.x)
    mu = b["b_Intercept"] + b["bsp_mix"] * x + b["bsp_miz"] * z + b["bsp_mix:miz"] * x * z
    predictors = stats.norm.logpdf(x, mean_x, b["sigma_x"]) @ ~gaps["x"]
    predictors += stats.norm.logpdf(z, mean_z, b["sigma_z"]) @ ~gaps["z"]
    assert_likelihood(posterior, stats.norm.logpdf(data.y, mu, b["sigma"])[:, ~gaps["y"]], predictors)


def _read_choices(design):
    chosen = design.outcome.columns[0].values.to_numpy(float)
    return Outcome({"y": chosen}, sets=read_sets(design.outcome, order=-chosen))


def _shares(v):
    weights = [np.exp(a.mu) * a.present for a in v.alternatives]
    return v.to_rows([weight / sum(weights) for weight in weights])


LOGIT = Family(
    name="logit",
    parameters=(Parameter("mu"),),
    read=_read_choices,
    scales=lambda outcome, links: {"mu": Scale(0.0, 1.0, 1.0)},
    logp=lambda v: v.alternatives[0].mu - pt.log(sum(pt.exp(a.mu) * a.present for a in v.alternatives)),
    simulate=lambda rng, v: {},
    mean=_shares,
    terms=("set",),
)


@pytest.fixture(scope="module")
def choices(data):
    """Sets of two to four rows, shuffled."""
    task = np.repeat(np.arange(40), np.tile([2, 3, 4, 3], 10))
    table = data.assign(task=task, chosen=np.diff(task, prepend=-1), w=1 + task % 2)
    return table.sample(frac=1, random_state=1).reset_index(drop=True)


def test_a_set_of_alternatives_is_one_observation(choices):
    posterior = fitted("chosen | set(task) + weights(w) ~ 0 + x + mo(level)", choices, LOGIT)
    b = draws_of(posterior)
    odds = np.exp(
        b["b_x"] * choices.x.to_numpy() + b["bsp_molevel"] * monotonic(b, "molevel1", choices.level)
    )
    shares = odds / pd.DataFrame(odds.T).groupby(choices.task).transform("sum").to_numpy().T
    rows = choices[choices.chosen == 1].reset_index().set_index("task").loc[choices.task.unique()]
    assert_likelihood(posterior, np.log(shares[:, rows["index"]]) * rows.w.to_numpy())
    assert LOGIT.mean(Evaluation(posterior.parameters).values()) == pytest.approx(shares)


def test_a_set_that_loses_a_row_goes_as_a_whole(choices):
    first = choices.drop_duplicates("task").set_index("task").x
    table = choices.assign(z=choices.z.mask(choices.x == first[1]))
    design = lmm.design("chosen | set(task) ~ z", table, exclude={"odd": f"x == {float(first[2])!r}"})
    assert design.removed == {"odd": 1, "missing values": 1, "the rest of their sets": 5}
    assert set(table.task[design.dropped]) == {1, 2}
    with pytest.raises(lmm.DataError, match="may lack an alternative"):
        lmm.design("chosen | set(task) ~ x", choices.assign(task=choices.task.mask(choices.index == 3)))
    with pytest.raises(lmm.DataError, match="only as a whole"):
        lmm.design("chosen | set(task) ~ x", choices, exclude="chosen == 1")


def test_what_belongs_to_a_whole_set_may_not_differ_between_its_rows(choices):
    with pytest.raises(lmm.DataError, match="unequal weights"):
        lmm.Model("chosen | set(task) + weights(error) ~ 0 + x", choices, LOGIT)
    model = lmm.Model("chosen | set(task) ~ 0 + x", choices, replace(LOGIT, logp=lambda v: -v.mu * v.mu))
    with pytest.raises(lmm.DataError, match="rows that differ in 'mu'"):
        assemble(model._specification)
