import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from scipy import optimize, special

import lmmformula as lmm
from lmmformula.templates import consumer_choice

QUICK = {"seed": 1, "chains": 2, "draws": 500, "cores": 1, "progress": False}


def errors(fit, truth):
    table = fit.summary().to_frame().loc[list(truth)]
    return np.abs(table.estimate - pd.Series(truth)) / table.est_error


def maximum_likelihood(table, attributes):
    x = pd.get_dummies(table[["alternative", *attributes]], drop_first=True, prefix_sep="").astype(float)

    def deviance(b):
        utility = x @ b
        return np.log(np.exp(utility).groupby(table.purchase).sum()).sum() - utility @ table.chosen

    best = optimize.minimize(deviance, np.zeros(x.shape[1])).x
    return dict(zip("b_" + x.columns, best, strict=True))


@pytest.fixture(scope="module")
def purchases():
    return consumer_choice.simulate(seed=1)


@pytest.fixture(scope="module")
def hierarchical(purchases):
    households = purchases[["household", "income"]].drop_duplicates()[::-1]
    return consumer_choice(
        purchases.drop(columns="income"), covariates="income", households=households, **QUICK
    )


def test_the_hierarchical_logit_recovers_tastes_and_their_covariate(hierarchical):
    truth = {"b_alternativeb": 0.5, "b_alternativec": -0.5, "b_price": -2, "b_price:income": 0.5}
    truth |= {"sd_household__alternativeb": 0.8, "sd_household__price": 0.5}
    assert hierarchical.convergence.converged and errors(hierarchical, truth).max() < 3.5


def test_willingness_to_pay_is_the_ratio_for_the_average_household(hierarchical, purchases):
    b, income = hierarchical._posterior.flat, purchases.income.mean()
    ratio = -(b("b_alternativeb") + income * b("b_alternativeb:income")) / (
        b("b_price") + income * b("b_price:income")
    )
    found = lmm.willingness_to_pay(hierarchical)
    assert list(found.index) == ["alternative b - a", "alternative c - a"]
    assert found.draws[:, 0] == pytest.approx(ratio)
    with pytest.raises(lmm.Error, match="no numeric predictor 'prise'"):
        lmm.willingness_to_pay(hierarchical, "prise")


def test_shares_match_the_data_and_answer_to_new_offers(hierarchical, purchases):
    shares = consumer_choice.derived(hierarchical)["shares"]
    observed = purchases.choice.value_counts(normalize=True)
    assert shares.draws.sum(axis=1) == pytest.approx(1) and np.all(
        abs(shares.estimate - observed) < shares.est_error
    )
    offer = pd.DataFrame(
        {"household": 1, "purchase": 1, "alternative": ["a", "b"], "price": [1.0, 2.0], "income": 0.0}
    )
    b = hierarchical._posterior.flat
    found = lmm.choice_shares(hierarchical, offer, groups=False, draws=1000)
    assert found.draws[:, 1] == pytest.approx(special.expit(b("b_alternativeb") + b("b_price")))
    assert set(consumer_choice.figures(hierarchical)) == {"shares", "households"}
    pyplot.close("all")


def test_with_sets_of_varying_size_the_pooled_logit_agrees_with_maximum_likelihood(purchases):
    gaps = purchases.assign(
        **{"price.c": purchases["price.c"].mask((purchases.choice != "c") & (purchases.index % 2))}
    )
    table = consumer_choice.recipe(gaps, variant="pooled").table
    assert set(table.groupby("purchase").size()) == {2, 3}
    fit = consumer_choice(
        table.sample(frac=1, random_state=1), choice="chosen", task="purchase", variant="pooled", **QUICK
    )
    assert errors(fit, maximum_likelihood(table, ["price"])).max() < 0.25


def test_without_constants_there_are_still_shares_after_exclusions(purchases):
    fit = consumer_choice(
        purchases, variant="pooled", constants=False, exclude={"rich": "income > 1"}, **QUICK
    )
    assert lmm.choice_shares(fit).estimate.to_numpy() == pytest.approx(1 / 3, abs=0.03)


def test_the_probit_recovers_unequal_error_variances():
    rng = np.random.default_rng(1)
    prices = pd.DataFrame(rng.uniform(0, 3, (1200, 3)), columns=["price1", "price2", "price3"])
    choice = 1 + rng.normal([0, 0.5, -0.5] - prices, [1, 0.7, 1.6]).argmax(axis=1)
    fit = consumer_choice(prices.assign(choice=choice), variant="pooled_probit", **QUICK)
    truth = {"b_alternative2": 0.5, "b_alternative3": -0.5, "b_price": -1}
    truth |= {"b_sigma_alternative2": np.log(0.7), "b_sigma_alternative3": np.log(1.6)}
    assert fit.convergence.converged and errors(fit, truth).max() < 3.5


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda x: x.replace({"choice": {"c": "d"}}), {}, "'choice' is d in"),
        (lambda x: x, {"attributes": ["size"]}, "no column of 'size'"),
        (lambda x: x.assign(size_a=1, size_b=2), {"attributes": ["price", "size"]}, "no column for c"),
        (
            lambda x: x,
            {"covariates": ["age"], "households": {"household": [1], "age": [30]}},
            "no row for 2, 3",
        ),
    ],
)
def test_bad_purchases_are_refused_by_name(purchases, change, options, message):
    with pytest.raises(lmm.DataError, match=message):
        consumer_choice.recipe(change(purchases), **options)


def test_a_column_that_only_looks_like_an_attribute_is_not_an_alternative(purchases):
    table = consumer_choice.recipe(purchases.assign(total_price=1.0)).table
    assert list(table.alternative.cat.categories) == ["a", "b", "c"]
    with pytest.warns(lmm.AnalysisWarning, match="Nobody chose mean"):
        consumer_choice.recipe(purchases.assign(**{"price.mean": 1.0}))


CATSUP = {"household": "id", "attributes": ["price", "disp", "feat"]}


@pytest.mark.slow
def test_the_pooled_logit_of_catsup_agrees_with_maximum_likelihood(shared):
    path = shared("data/packaged/catsup.csv")
    best = maximum_likelihood(consumer_choice.recipe(path, **CATSUP).table, CATSUP["attributes"])
    assert errors(consumer_choice(path, variant="pooled", seed=1, **CATSUP), best).max() < 0.15


@pytest.mark.slow
@pytest.mark.parametrize("name", ["catsup.csv", "margarine.csv", "camera.csv.gz"])
def test_the_hierarchical_logit_converges_on_real_panels(shared, name):
    table = lmm.read(shared(f"data/packaged/{name}"))
    options = {
        "catsup.csv": CATSUP,
        "margarine.csv": {"household": "hhid", "attributes": {"price": list(table.columns[2:])}},
        "camera.csv.gz": {"household": "id", "choice": "chosen", "alternative": "alt", "constants": False}
        | {"attributes": list(table.columns[4:])},
    }[name]
    assert consumer_choice(table, seed=1, **options).convergence.converged


def test_the_probit_recovers_correlated_errors():
    """With three alternatives one factor gives any covariance, so the errors here come from no factor."""
    rng = np.random.default_rng(1)
    prices = pd.DataFrame(rng.uniform(0, 3, (1000, 3)), columns=["price1", "price2", "price3"])
    differences = rng.multivariate_normal([0, 0], [[2, 2.4], [2.4, 4]], len(prices))
    choice = 1 + ([0, 0.5, -0.5] - prices.to_numpy() + np.c_[np.zeros(1000), differences]).argmax(axis=1)
    fit = consumer_choice(prices.assign(choice=choice), variant="pooled_probit", errors="correlated", **QUICK)
    found = consumer_choice.derived(fit)["error correlations"]
    assert fit.convergence.converged
    assert abs(found.estimate.item() - 2.4 / np.sqrt(8)) < 3.5 * found.est_error.item()
    assert found.lower.item() > 0.5
    shares = lmm.choice_shares(fit, draws=20).estimate.to_numpy()
    assert shares == pytest.approx(np.bincount(choice)[1:] / 1000, abs=0.02)
