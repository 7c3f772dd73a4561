"""The estimates, model options and follow-up tests of ANOVA and regression."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, special, stats

import lmmformula as lmm

RNG = np.random.default_rng(3)
DATA = pd.DataFrame(
    {
        "x": RNG.normal(20, 4, 24),
        "z": RNG.normal(size=24),
        "g": ["a", "b", "c"] * 8,
        "w": RNG.uniform(1, 5, 24),
    }
)
DATA["y"] = 100 + 0.8 * DATA.x + DATA.z + 3 * (DATA.g == "c") + RNG.normal(0, 3, 24)
WIDE = pd.DataFrame(
    RNG.normal(size=(14, 3)) + RNG.normal(size=(14, 1)) + [0, 0.6, 1.2], columns=["t1", "t2", "t3"]
)
WIDE = WIDE.assign(group=["p"] * 6 + ["q"] * 8, site=["u", "v"] * 7)
LONG = lmm.from_wide(WIDE, ["t1", "t2", "t3"], within="time", response="y")


def given_prior(y, design, covariance, noise):
    """The evidence and the t posterior of [intercept, coefficients], through the rows' covariance."""
    n, ones = len(y), np.ones(len(y))
    inverse = np.linalg.inv(noise + design @ covariance @ design.T)
    total = ones @ inverse @ ones
    projection = inverse - np.outer(inverse @ ones, inverse @ ones) / total
    squares, gain = y @ projection @ y, covariance @ design.T
    log_evidence = (np.linalg.slogdet(inverse)[1] - np.log(total) - (n - 1) * np.log(squares)) / 2
    cross = -gain @ inverse @ ones / total
    scale = np.block([[1 / total, cross], [cross[:, None], covariance - gain @ projection @ gain.T]])
    return (
        log_evidence,
        np.append(ones @ inverse @ y / total, gain @ projection @ y),
        scale * squares / (n - 1),
    )


def summarise(parts, df):
    """Each part has a log weight, a location and a scale."""
    logs, centres, widths = np.array(parts).T
    weights, widths = special.softmax(logs), np.sqrt(widths.clip(1e-30))
    mean = weights @ centres
    ends = [
        optimize.brentq(lambda x, p=p: weights @ special.stdtr(df, (x - centres) / widths) - p, -1e3, 1e3)
        for p in (0.025, 0.975)
    ]
    return [mean, np.sqrt(weights @ (widths**2 * df / (df - 2) + (centres - mean) ** 2)), *ends]


def nodes(scale, step=0.4):
    """Values of g with the logs of their prior weights."""
    log_g = np.arange(-4, 14, step)
    return zip(
        scale**2 * np.exp(log_g), np.log(step) - (log_g + np.exp(-log_g) + np.log(2 * np.pi)) / 2, strict=True
    )


@pytest.mark.parametrize("weights", [None, "w"])
def test_averaged_slopes_agree_with_quadrature_on_the_rows(weights):
    result = lmm.regression("y ~ x + z", DATA, weights=weights, model_prior="beta_binomial(2, 1)")
    w, parts = (
        (DATA.w / DATA.w.mean()).to_numpy() if weights else np.ones(24),
        {"Intercept": [], "x": [], "z": []},
    )
    for names in ([], ["x"], ["z"], ["x", "z"]):
        design = DATA[names].to_numpy()
        centred = design - w @ design / 24
        for g, log_weight in nodes(2**0.5 / 4) if names else [(0, 0)]:
            prior = 24 * g * np.linalg.inv(centred.T * w @ centred)
            log_evidence, mean, scale = given_prior(DATA.y.to_numpy(), design, prior, np.diag(1 / w))
            log_weight += log_evidence + special.betaln(2 + len(names), 3 - len(names))
            own = dict(zip(["Intercept", *names], zip(mean, np.diag(scale), strict=True), strict=True))
            for name, found in parts.items():
                found.append((log_weight, *own.get(name, (0, 0))))
    for name, found in parts.items():
        ours = result.estimates.loc[name, ["estimate", "posterior_sd", "lower", "upper"]]
        assert ours.tolist() == pytest.approx(summarise(found, 23), rel=1e-4, abs=1e-6)


def test_a_repeated_measures_anovas_means_agree_with_quadrature_on_the_rows():
    data = LONG.drop(index=[4, 20])
    result = lmm.anova("y ~ time + (1 | id)", data)
    people, levels = (pd.get_dummies(data[name]).to_numpy(float) for name in ("id", "time"))
    basis = np.linalg.svd(np.eye(3) - 1 / 3)[0][:, :2]
    means, effects = [], []
    for h, outer in nodes(1, 0.6):
        for g, inner in [(0, 0), *nodes(0.5, 0.6)]:
            log_evidence, mean, scale = given_prior(
                data.y.to_numpy(), levels @ basis, g * np.eye(2), np.eye(40) + h * people @ people.T
            )
            for found, row in ((means, np.append(1, basis[2])), (effects, np.append(0, basis[2]))):
                found.append((log_evidence + outer + inner, row @ mean, row @ scale @ row))
    for found, ours in ((means, result.means("time").loc["t3"]), (effects, result.estimates.loc["time[t3]"])):
        assert ours.tolist() == pytest.approx(summarise(found, 39), abs=0.02 * ours.est_error)


def test_with_many_rows_the_estimates_are_those_of_least_squares():
    rng = np.random.default_rng(1)
    data = pd.DataFrame(
        {
            "year": rng.normal(2000, 5, 20_000),
            "a": rng.choice(["p", "q", "r"], 20_000),
            "b": rng.choice(["u", "v"], 20_000),
        }
    )
    slopes = data.a.map({"p": 1, "q": 2, "r": 6})
    data["y"] = slopes * (data.year - 2000) + 4 * (data.b == "v") + rng.normal(0, 3, 20_000)
    result = lmm.regression("y ~ a * year + b", data)
    design = lmm.design("y ~ a * year + b", data).X
    fitted = np.linalg.lstsq(design, data.y)[0]
    assert result.estimates.estimate.tolist() == pytest.approx(fitted, rel=1e-3)
    assert result.residuals.tolist() == pytest.approx(data.y - design @ fitted, abs=0.02)
    assert result.r2.estimate == pytest.approx(result.models.r2[0], abs=result.r2.est_error / 2)
    ancova = lmm.anova("y ~ a * year + b", data, covariates="year")
    truth = {"year": 3, "a[r]:year": 3, "a[p]:year": -2, "b[v]": 2}
    found = ancova.estimates.loc[list(truth)]
    assert (abs(found.estimate - list(truth.values())) < 4 * found.est_error).all()
    assert ancova.means(["a", "b"]).estimate.tolist() == pytest.approx(
        result.means(["a", "b"]).estimate, abs=0.01
    )


def test_r_squared_agrees_with_draws_from_the_one_likely_model():
    rng = np.random.default_rng(2)
    x = rng.normal(size=30)
    y = 2 * x + rng.normal(size=30)
    x, y, parts = x - x.mean(), y - y.mean(), []
    for g, log_weight in nodes(2**0.5 / 4):
        log_evidence, mean, scale = given_prior(y, x[:, None], np.array([[30 * g / (x @ x)]]), np.eye(30))
        parts.append((log_weight + log_evidence, mean[1], np.sqrt(scale[1, 1])))
    logs, centres, widths = np.array(parts).T
    chosen = rng.choice(len(logs), 40_000, p=special.softmax(logs))
    fitted = np.outer(centres[chosen] + widths[chosen] * rng.standard_t(29, 40_000), x)
    shares = fitted.var(axis=1) / (fitted.var(axis=1) + (y - fitted).var(axis=1))
    expected = [shares.mean(), shares.std(), *np.quantile(shares, [0.025, 0.975])]
    assert lmm.regression("y ~ x", {"x": x, "y": y}).r2.tolist() == pytest.approx(
        expected, abs=0.15 * shares.std()
    )


def test_null_terms_are_in_every_model_whether_or_not_the_formula_has_them():
    kept, whole = lmm.regression("y ~ z", DATA, null="x + g"), lmm.regression("y ~ z + x + g", DATA)
    log_bf = {frozenset(terms): x for terms, x in zip(whole.models.terms, whole.models.log_bf10, strict=True)}
    assert kept.effects.log_bf10.to_dict() == {
        "z": pytest.approx(log_bf[frozenset("xgz")] - log_bf[frozenset("xg")])
    }
    assert lmm.regression("y ~ x + z + g", DATA, null=["g", "x"]).effects.log_bf10["z"] == pytest.approx(
        kept.effects.log_bf10["z"]
    )
    assert "ΔR² = " in kept.text()
    assert list(lmm.anova("y ~ time * group * site", LONG, null="site:time").effects.index) == [
        "group",
        "time:group",
        "group:site",
        "time:group:site",
    ]


@pytest.mark.parametrize("inclusion", ["matched", "all"])
def test_the_printed_probabilities_give_each_bayes_factor(inclusion):
    result = lmm.regression("y ~ x * z + g", DATA, inclusion=inclusion, model_prior="beta_binomial(1, 2)")
    effects, models = result.effects, result.models
    odds = effects.p_included / effects.p_excluded / (effects.prior_included / effects.prior_excluded)
    assert odds.tolist() == pytest.approx(effects.bf10)
    change = special.logit(models.probability) - special.logit(models.prior_probability)
    assert change.tolist() == pytest.approx(models.log_bf_model)
    assert models.probability.is_monotonic_decreasing


def test_planned_contrasts_are_the_t_tests_of_each_persons_score():
    result, trend = lmm.anova("y ~ time * group * site", LONG), WIDE.t3 - WIDE.t1
    within = result.pairs("time", contrasts={"trend": [-5, 0, 5], "late": {"t3": 1, "t1": -0.5, "t2": -0.5}})
    assert within.log_bf10.tolist() == pytest.approx(
        [lmm.ttest(x).log_bf10 for x in (trend, WIDE.t3 - (WIDE.t1 + WIDE.t2) / 2)]
    )
    assert within.difference[0] == pytest.approx(5 * trend.mean())
    mixed = result.pairs(["time", "group"], contrasts={"interaction": [-1, 1, 0, 0, 1, -1]})
    cells = WIDE.assign(trend=trend).groupby(["group", "site"]).trend
    assert mixed.log_bf10.item() == pytest.approx(lmm.ttest(trend[:6], trend[6:]).log_bf10)
    simple = result.pairs("time", by=["group", "site"]).query("first == 't1' and second == 't3'")
    assert simple.log_bf10.tolist() == pytest.approx([lmm.ttest(own).log_bf10 for _, own in cells])


def test_a_contrast_between_groups_has_the_t_of_least_squares():
    row = lmm.anova("y ~ g", DATA).pairs("g", contrasts={"c vs rest": [-0.33, -0.33, 0.66]}).iloc[0]
    design = np.column_stack([np.ones(24), DATA.g == "c", (DATA.g == "a") * 1.0 - (DATA.g == "b")])
    fitted, squares = np.linalg.lstsq(design, DATA.y)[:2]
    t = fitted[1] / np.sqrt(squares.item() / 21 * np.linalg.inv(design.T @ design)[1, 1])
    delta = np.linspace(-9, 9, 4001)
    marginal = np.trapezoid(
        stats.nct.pdf(t, 21, delta * np.sqrt(16 / 3)) * stats.cauchy.pdf(delta, scale=2**-0.5), delta
    )
    assert [row.t, row.df, row.bf10] == pytest.approx([t, 21, marginal / stats.t.pdf(t, 21)], rel=1e-4)


def test_follow_ups_enter_the_text_and_tables_and_survive_pickling():
    result = pickle.loads(pickle.dumps(lmm.anova("y ~ time * group", LONG)))
    asked = {"pairs": "time", "by": "group", "contrasts": {"trend": [-1, 0, 1]}, "means": "time"}
    assert "For group q, the contrast “trend” was" in result.text(**asked)
    assert "were -1 for t1, 0 for t2, and 1 for t3." in result.text(**asked)
    assert "trend" not in result.text()
    tables = result.tables(**asked)
    assert len(tables["pairs_1"].data) == 2
    assert len(tables["means_1"].data) == 6


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: lmm.regression("I(y > 117) ~ x", DATA), r'lmm.fit\(.*family="bernoulli"'),
        (lambda: lmm.regression("ok ~ x", DATA.assign(ok=[0, 1] * 12)), "bernoulli"),
        (lambda: lmm.regression("ok ~ x", DATA.assign(ok=["no", "yes"] * 12)), "lmm.fit"),
        (lambda: lmm.regression("y ~ x", DATA, null="x"), "none is left to test"),
        (lambda: lmm.regression("y ~ x", DATA, null="zz"), "no column 'zz'"),
        (lambda: lmm.regression("y ~ x", DATA, weights="z"), "weights must be positive"),
        (lambda: lmm.regression("y ~ x", DATA, inclusion="al"), "Did you mean 'all'"),
        (lambda: lmm.regression("y ~ x", DATA, model_prior="beta(1, 1)"), "beta_binomial"),
        (lambda: lmm.regression("y ~ g", DATA).text(pairs="g"), "Use anova"),
        (lambda: lmm.anova("y ~ g", DATA).pairs("g", contrasts={"k": [1, 1, 0]}), "add up to zero"),
        (
            lambda: lmm.anova("y ~ g", DATA).pairs("g", contrasts={"k": [1, -1]}),
            "needs 3 weights, for a, b, c",
        ),
        (lambda: lmm.anova("y ~ g", DATA).text(means="gg"), "no factor 'gg'"),
        (lambda: lmm.ttest([1, 2, 4]).tables(pairs="g"), "for an ANOVA"),
    ],
)
def test_bad_input_names_its_cause(call, message):
    with pytest.raises(lmm.Error, match=message):
        call()
