"""What is particular to responses that are categories, or shares of them."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

import lmmformula as lmm
from lmmformula.families.base.family import Outcome
from lmmformula.families.categorical import with_categories
from lmmformula.families.dirichlet import DIRICHLET, share_names
from lmmformula.model.request import Request
from lmmformula.model.specification import specify
from tests.families import contract

QUICK = {"chains": 2, "draws": 500, "cores": 1, "seed": 1, "progress": False}
LEVELS = ["never", "rarely", "often"]


def outcome(formula, family, **columns):
    return specify(Request(formula, family), pd.DataFrame(columns)).structure.outcome


@pytest.mark.parametrize(
    ("y", "event"),
    [
        (["yes", "no", "no"], "yes"),
        (pd.Categorical(["no", "yes", "yes"], ["yes", "no"]), "no"),
        ([2, 1, 1], "2"),
        ([1, -1, -1], "1"),
        ([True, False, False], "TRUE"),
    ],
)
def test_bernoullis_event_is_the_second_level_and_is_printed(y, event):
    found = outcome("y ~ 1", "bernoulli", y=y)
    assert found.columns["y"].tolist() == [1, 0, 0]
    assert f"The event is y: {event}," in found.notes[0]


def test_bernoulli_refuses_three_numbers():
    with pytest.raises(lmm.DataError, match="has 3: 0, 1, 9"):
        outcome("y ~ 1", "bernoulli", y=[0, 1, 9])


@pytest.mark.parametrize("y", [LEVELS, pd.Categorical(LEVELS, LEVELS)])
def test_labels_without_an_order_are_no_ordinal_response(y):
    with pytest.raises(lmm.DataError, match=r"ordered\(y, levels = c\("):
        outcome("y ~ 1", "cumulative", y=y)


def test_ordered_labels_keep_their_order():
    typed = outcome("ordered(y, levels = c('never', 'rarely', 'often')) ~ 1", "cumulative", y=LEVELS[::-1])
    stored = outcome("y ~ 1", "cumulative", y=pd.Categorical(LEVELS[::-1], LEVELS, ordered=True))
    for found in (typed, stored):
        assert (list(found.labels), found.columns["y"].tolist(), found.thresholds) == (LEVELS, [2, 1, 0], 2)


@pytest.mark.parametrize(
    ("left", "y", "labels", "unseen"),
    [
        ("y", [1, 2, 3], "1 2 3", None),
        ("y", [0, 1, 2], "0 1 2", None),
        ("y", [-1, 0, 1], "-1 0 1", None),
        ("y", [2, 3, 5], "1 2 3 4 5", "1, 4"),
        ("y | thres(3)", [1, 2, 3], "1 2 3 4", "4"),
        ("ordered(y)", [10, 20, 30], "10 20 30", None),
    ],
)
def test_integers_are_numbered_as_in_brms_and_unseen_categories_are_named(left, y, labels, unseen):
    found = outcome(f"{left} ~ 1", "cumulative", y=y)
    assert list(found.labels) == labels.split()
    assert [int(found.labels[int(code)]) for code in found.columns["y"]] == y
    assert f"No row has {unseen}," in found.notes[-1] if unseen else len(found.notes) == 1


def test_a_stray_code_among_ratings_is_pointed_out():
    with pytest.warns(lmm.AnalysisWarning, match="99 categories"):
        outcome("y ~ 1", "cumulative", y=[1, 2, 3, 99])


@pytest.mark.parametrize(
    ("left", "family", "y", "message"),
    [
        ("y | thres(1)", "cumulative", [1, 2, 3], r"1 of 3 rows \(index 2\)"),
        ("y | thres(2.5)", "cumulative", [1, 2, 3], "one whole number"),
        ("y | thres(gr = y)", "cumulative", [1, 2, 3], "only the lowest answer"),
        ("ordered(y) | thres(4)", "cumulative", [1, 2, 3], "integers from 1"),
        ("y", "cumulative", [3, 3, 3], "nothing to model"),
        ("y", "cumulative", [1, 2, 10**12], "up to 101"),
        ("y", "categorical", ["a", "a"], "only one category"),
        ("y", "categorical", range(200), "up to 101"),
        ("y", "dirichlet", [0.2, 0.4], "cbind"),
        ("cbind(y, 1 - y)", "dirichlet", [0.2, 0.0], r"1 of 2 rows \(index 1\)"),
        ("cbind(y, 0.8)", "dirichlet", [0.2, 0.4], r"sum to 1.*\(index 1\)"),
    ],
)
def test_bad_categories_are_refused(left, family, y, message):
    with pytest.raises(lmm.Error, match=message):
        outcome(f"{left} ~ 1", family, y=y)


@pytest.mark.parametrize(
    ("y", "names"),
    [
        (["A", "B b", "C_c"], ("muBb", "muCc")),
        ([1, 2, 10], ("mu2", "mu10")),
        ([-2, -1, 1], ("mu2", "mu3")),
    ],
)
def test_each_category_gets_brmss_name_unless_two_would_share_it(y, names):
    assert outcome("y ~ 1", "categorical", y=y).settings["log_odds"] == names


def test_thresholds_beside_unseen_categories_converge_and_the_others_match_the_shares():
    data = pd.DataFrame({"y": np.repeat([2, 3, 5], [100, 200, 100])})
    fit = lmm.fit("y | thres(5) ~ 1", data, "cumulative", **QUICK)
    quartile = special.logit(0.75)
    contract.check_recovery(
        fit, {"b_Intercept[2]": -quartile, "b_Intercept[3]": quartile, "b_Intercept[4]": quartile}
    )


def test_disc_recovers_unequal_variances():
    rng = np.random.default_rng(1)
    signal = np.tile([0, 1], 1000)
    y = 1 + np.digitize(rng.normal(signal, 1 + 0.5 * signal), [-0.5, 0.3, 0.9, 1.6])
    data = pd.DataFrame({"y": y, "signal": signal})
    fit = lmm.fit(["y ~ signal", "disc ~ 0 + signal"], data, "cumulative", link="probit", **QUICK)
    contract.check_recovery(fit, {"b_signal": 1.0, "b_disc_signal": -np.log(1.5), "b_Intercept[4]": 1.6})


def test_a_category_may_have_its_own_formula_and_group_effects():
    rng = np.random.default_rng(1)
    x, person = rng.normal(size=900), np.arange(900) % 30
    etas = np.column_stack([0 * x, 0.5 + x + rng.normal(0, 0.8, 30)[person], -0.5 + 0 * x])
    y = np.array(list("ABC"))[np.argmax(etas + rng.gumbel(size=etas.shape), axis=1)]
    data = pd.DataFrame({"y": y, "x": x, "person": person})
    fit = lmm.fit(["y ~ x + (1 | person)", "muC ~ 1"], data, "categorical", link="logit", **QUICK)
    truth = {"b_muB_Intercept": 0.5, "b_muB_x": 1.0, "b_muC_Intercept": -0.5, "sd_person__muB_Intercept": 0.8}
    contract.check_recovery(fit, truth)
    assert "b_muC_x" not in fit.summary().to_frame().index


@pytest.fixture(scope="module")
def dirichlet():
    settings = {"log_odds": ("mub", "muc")}
    return contract.Row(with_categories(DIRICHLET, Outcome({}, settings)), settings=settings)


@pytest.mark.parametrize("phi", [0.5, 12.0, 5000.0])
def test_dirichlets_density_simulator_and_mean_are_scipys(dirichlet, phi):
    values = {"mub": special.expit(0.4), "muc": special.expit(-1.0), "phi": phi}
    mean = special.softmax([0.0, 0.4, -1.0])
    shares = np.array([[0.3, 0.5, 0.2], [1e-40, 0.5, 0.5], [0.98, 0.01, 0.01]]).T
    linked = dirichlet.linked(**dict(zip(share_names(3), shares, strict=True)), **values)
    assert_allclose(dirichlet.density(linked), stats.dirichlet.logpdf(shares, phi * mean), rtol=1e-9)
    contract.check_gradient(dirichlet.density, linked)

    drawn = dirichlet.simulate(**values)["y"]
    assert_allclose(drawn.sum(axis=1), 1)
    assert_allclose(dirichlet.mean(**values), mean)
    for share in (0.1, 0.5, 0.8):
        contract.check_shares(drawn < stats.beta.ppf(share, phi * mean, phi * (1 - mean)), share)


def test_dirichlet_recovers_the_true_values_from_rounded_shares():
    rng, x = np.random.default_rng(1), np.linspace(-1, 1, 200)
    means = special.softmax([0 * x, 0.4 + 0.5 * x, -0.3 + 0 * x], axis=0).T
    data = (
        pd.DataFrame([rng.dirichlet(30 * mean) for mean in means], columns=list("abc")).round(2).assign(x=x)
    )
    fit = lmm.fit("cbind(a, b, c) ~ x", data, "dirichlet", **QUICK)
    truth = {"b_mub_Intercept": 0.4, "b_mub_x": 0.5, "b_muc_Intercept": -0.3, "b_muc_x": 0.0, "phi": 30.0}
    contract.check_recovery(fit, truth)
