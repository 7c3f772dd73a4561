import numpy as np
import pandas as pd
import pytest
from scipy import integrate

import lmmformula as lmm
from lmmformula.families.wiener.passage_times import draw_passages
from tests.families.contract import Row, check_gradient, check_mean, check_recovery, check_shares

pytestmark = pytest.mark.filterwarnings("error::lmmformula.AnalysisWarning")

TRUTH = {"b_Intercept": 1.5, "bs": 1.6, "ndt": 0.3, "bias": 0.4}
CODED = "rt | dec(key) + target(side) ~ 1"


def trials(count=60, sv=0.0, ndt=0.3):
    rng = np.random.default_rng(1)
    is_right = np.arange(count) % 2
    rt, upper = draw_passages(rng, rng.normal(1.5, sv, count) * (2 * is_right - 1), 1.6, ndt, 0.4)
    side, key = (np.where(x, "right", "left") for x in (is_right, upper))
    return pd.DataFrame({"rt": rt, "upper": upper, "key": key, "side": side, "acc": key == side})


def outcome_of(formula, data):
    return lmm.Model(formula, data, "wiener")._specification.structure.outcome


def fit(formula, data):
    return lmm.fit(formula, data, "wiener", seed=1, cores=1)


def test_the_start_is_bias_times_the_separation():
    row = Row("wiener", settings={"has_target": False}, at_bound={"sv": 0.0, "contaminant": 0.0})
    assert row.mean(mu=2.22, bs=1.51, ndt=0.196, bias=0.49) == pytest.approx(0.518, abs=5e-4)


@pytest.mark.parametrize(("anticipates", "unit"), [(False, 2.0), (True, 0.6)])
def test_density_tails_means_and_simulator_agree_with_sv_contaminants_and_a_target(anticipates, unit):
    settings = {"has_target": True, "anticipates": anticipates, "guess_unit": unit}
    row = Row("wiener", links={"anticipation": "logit"}, settings=settings, at_bound={})
    given = {
        "mu": 1.2,
        "bs": 1.4,
        "ndt": 0.3,
        "bias": 0.6,
        "sv": 1.5,
        "contaminant": 0.1,
        "target": 0,
        "anticipation": 0.7,
        "guess_rate": 1 / unit,
        "guess_height": 0.5 / unit,
    }
    points, time = np.array([0.1, 0.35, 0.5, 1.0, 1.9]), np.linspace(0, 1.9, 3801)
    masses = integrate.cumulative_simpson(
        np.exp(row.logp(y=time, dec=[[0], [1]], **given)), x=time, initial=0
    )
    below = np.array([np.interp(points, time, mass) for mass in masses])
    tails = row.linked(y=points, is_upper=[[0], [1]], **given)
    assert np.exp(row.tails(tails)) == pytest.approx(np.array([below.sum(0), 1 - below.sum(0)]), abs=1e-7)
    check_gradient(row.tails, tails)
    check_gradient(row.density, row.linked(y=points, dec=[[0], [1]], **given))

    drawn = row.simulate(**given)
    for side in (0, 1):
        check_shares((drawn["y"][:, None] < points) & (drawn["dec"][:, None] == side), below[side])
    check_mean(drawn["y"], row.mean(**given))


@pytest.mark.parametrize(
    ("lower", "upper", "shown"),
    [
        (1, 2, "2"),
        (-1, 1, "1"),
        (0, 1, "1"),
        (False, True, "TRUE"),
        ("m", "z", "z"),
        ("Lower", "Upper", "Upper"),
    ],
)
def test_two_values_map_in_level_order_and_the_mapping_is_printed(lower, upper, shown):
    data = trials().assign(choice=lambda x: np.where(x.upper, upper, lower))
    outcome = outcome_of("rt | dec(choice) ~ 1", data)
    assert (outcome.columns["dec"] == data.upper).all()
    assert outcome.notes[0].startswith(f"The upper boundary is choice: {shown},")


def test_lower_and_upper_go_by_name_whatever_their_order():
    data = trials()
    data["choice"] = pd.Categorical(np.where(data.upper, "upper", "lower"), ["upper", "lower"])
    assert (outcome_of("rt | dec(choice) ~ 1", data).columns["dec"] == data.upper).all()
    assert outcome_of("rt | dec(choice) ~ 1", data[data.upper == 1]).columns["dec"].all()


def test_targets_are_matched_by_label_and_not_by_order():
    data = trials()
    data["side"] = pd.Categorical(data.side, ["right", "left"])
    assert (outcome_of(CODED, data).columns["target"] == (data.side == "right")).all()
    assert (
        outcome_of("rt | dec(upper) + target(side == 'right') ~ 1", data).columns["target"]
        == (data.side == "right")
    ).all()


def test_other_labels_in_the_target_are_refused_with_the_comparison_that_the_data_suggest():
    data = trials().assign(key=lambda x: np.where(x.upper, "m", "z"))
    with pytest.raises(lmm.DataError, match=r'dec\(key == "m"\) \+ target\(side == "right"\)'):
        outcome_of(CODED, data)


@pytest.mark.parametrize("choice", ["acc", "key == side", "isCorrect", "key_resp.corr", "result"])
def test_a_free_bias_between_correct_and_error_gets_a_warning(choice):
    data = trials().assign(isCorrect=lambda x: x.acc, result=lambda x: np.where(x.acc, "correct", "error"))
    data["key_resp.corr"] = data.acc.astype(int)
    with pytest.warns(lmm.AnalysisWarning, match="lean towards being right"):
        outcome_of(f"rt | dec({choice}) ~ 1", data)
    outcome_of([f"rt | dec({choice}) ~ 1", "bias = 0.5"], data)


def test_without_contaminants_anticipations_are_named():
    data = trials()
    data.loc[[7, 31], "rt"] = 0.02
    with pytest.warns(lmm.AnalysisWarning, match=r'index 7, 31\).* cap ndt.*remove "contaminant = 0"'):
        model = lmm.Model([CODED, "contaminant = 0"], data, "wiener")
    assert not any("contaminant" in name for name in model.priors)
    assert "contaminant" in lmm.Model(CODED, data, "wiener").priors


@pytest.mark.parametrize(
    ("formulas", "message"),
    [
        (["rt ~ 1"], r"needs dec\(\)"),
        (["ms | dec(key) ~ 1"], "'ms / 1000 | "),
        (["rt - 0.5 | dec(key) ~ 1"], "is 0 or less"),
        (["rt | dec(round(rt * 3)) ~ 1"], "needs two different values"),
        (["rt | dec(key) ~ 1", "ndt = 0.5", "contaminant = 0"], "ndt is fixed at 0.5"),
        (["rt | dec(key) ~ 1", "guess_limit = 1"], "guess_limit is 1"),
        (["rt | dec(key) + cens(rt > 0) ~ 1"], "every trial is censored"),
        (["answered | dec(key) + cens(rt > 1) ~ 1"], "needs the deadline as its time"),
    ],
)
def test_bad_input_is_refused_with_its_remedy(formulas, message):
    data = trials().assign(ms=lambda x: 1000 * x.rt, answered=lambda x: x.rt.where(x.rt <= 1))
    with pytest.raises(lmm.Error, match=message.replace(" | ", r" \| ")):
        outcome_of(formulas, data)


@pytest.mark.parametrize("no_choice", [None, "timeout"])
def test_timeouts_without_a_choice_count_as_censored(no_choice):
    data = trials(3000).assign(late=lambda x: x.rt > 0.8)
    data = data.assign(rt=data.rt.clip(upper=0.8), key=data.key.where(~data.late, no_choice))
    result = fit("rt | dec(key) + target(side) + cens(late) ~ 1", data)
    assert result.summary().to_dict()["observations"] == 3000
    check_recovery(result, TRUTH)


def test_sv_and_contaminants_are_recovered():
    data, rng = trials(3000, sv=1.2), np.random.default_rng(2)
    data.loc[:149, "rt"] = rng.uniform(0, data.rt.max(), 150)
    data.loc[:149, "key"] = rng.choice(["left", "right"], 150)
    check_recovery(fit([CODED, "sv ~ 1", "contaminant ~ 1"], data), TRUTH | {"sv": 1.2, "contaminant": 0.05})


def test_each_person_is_bounded_by_their_own_fastest_trial():
    who = np.arange(600) // 100
    data = trials(600, ndt=np.geomspace(0.12, 0.9, 6)[who]).assign(id=who)
    result = fit([CODED, "ndt ~ 1 + (1 | id)", "contaminant = 0"], data)
    own, fastest = result.derive("ndt", by="id").draws, data.groupby("id").rt.min().to_numpy()
    assert (own < fastest).all()
    assert own.mean(axis=0) == pytest.approx(np.geomspace(0.12, 0.9, 6), abs=4 * own.std(axis=0).max())
