import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import lmmformula as lmm
from lmmformula.families.psychometric.curve import just_noticeable_difference, level_at, probability
from tests.families.contract import Row, check_gradient, check_recovery, check_shares

pytestmark = pytest.mark.filterwarnings("error::lmmformula.AnalysisWarning")

CASES = json.loads(Path(__file__).with_name("psychometric_densities.json").read_text())  # from mpmath
CURVES = {"probit": stats.norm(), "logit": stats.logistic(), "cloglog": stats.gumbel_l()}


def row(curve="probit", *, direction=1.0, is_counted=False, **options):
    return Row(
        "psychometric", settings={"curve": curve, "direction": direction, "is_counted": is_counted}, **options
    )


def answers(seed=1, pses=(0.0,), noise=1.0, direction=1, guess=0.0, lapse=0.0, repeats=20, centres=None):
    """Seven levels around each person's centre, which is by default the PSE."""
    who, step, _ = np.indices((len(pses), 7, repeats)).reshape(3, -1)
    level = np.take(pses if centres is None else centres, who) + noise * (step - 3)
    chance = guess + (1 - guess - lapse) * stats.norm.cdf(direction * (level - np.take(pses, who)) / noise)
    return pd.DataFrame({"id": who, "level": level, "yes": np.random.default_rng(seed).binomial(1, chance)})


def direction_of(formula, data):
    return lmm.Model(formula, data, "psychometric")._specification.structure.outcome.settings["direction"]


@pytest.mark.parametrize("rates", [(0.0, 0.0), (0.5, 0.02), (0.25, 0.0)])
def test_the_density_and_its_gradient_match_the_reference(rates):
    rates = dict(zip(("guess", "lapse"), rates, strict=True))
    off = {name: 0.0 for name, rate in rates.items() if not rate}
    cases = [case for case in CASES if rates.items() <= case["input"].items()]
    assert len(cases) == 20
    psychometric = row(at_bound=off)
    z, y = ([case["input"][name] for case in cases] for name in ("z", "y"))
    values = psychometric.linked(y=y, stim=z, mu=0, noise=1, direction=1, **rates)
    assert psychometric.density(values) == pytest.approx(
        [case["logp"] for case in cases], rel=1e-10, abs=1e-10
    )
    slopes = psychometric.density.gradient(values)
    found = {"z": -slopes["mu"]} | {n: slopes[n] / (p * (1 - p)) for n, p in rates.items() if p}
    for name, slope in found.items():
        assert slope == pytest.approx([case["grad"][name] for case in cases], rel=1e-8, abs=1e-8)


@pytest.mark.parametrize(("curve", "is_counted"), [("probit", True), ("logit", False), ("cloglog", True)])
def test_each_curve_has_its_midpoint_at_the_pse_and_the_noise_as_its_sd(curve, is_counted):
    shape, level = CURVES[curve], np.linspace(-6, 8, 15)
    chance = 0.25 + 0.7 * shape.cdf(shape.median() - shape.std() * (level - 1) / 2)
    trials = 5 if is_counted else 1
    psychometric = row(curve, direction=-1.0, is_counted=is_counted)
    given = {
        "stim": level,
        "mu": 1,
        "noise": 2,
        "guess": 0.25,
        "lapse": 0.05,
        "trials": trials,
        "direction": -1,
    }
    y = np.arange(trials + 1)[:, None]
    assert psychometric.logp(y=y, **given) == pytest.approx(stats.binom.logpmf(y, trials, chance), abs=1e-10)
    check_gradient(psychometric.density, psychometric.linked(y=y, **given))

    v = psychometric.values(len(level), **given)
    assert probability(v)[0] == pytest.approx(chance)
    assert probability(v, level_at(v, 0.75)) == pytest.approx(0.75)
    assert np.isnan([level_at(v, 0.2), level_at(v, 0.96)]).all()
    quartiles = level_at(v, 0.25 + 0.7 * 0.25) - level_at(v, 0.25 + 0.7 * 0.75)
    assert just_noticeable_difference(v) == pytest.approx(quartiles / 2)
    drawn = psychometric.simulate(**given | {"stim": 2})["y"]
    check_shares(drawn[:, None] == y.T, stats.binom.pmf(y.ravel(), trials, chance[8]))


@pytest.mark.parametrize("direction", [1, -1])
@pytest.mark.parametrize("formula", ["(1 | id)", "0 + factor(id)", "pse", "pse + (1 | id)"])
def test_the_direction_is_found_when_the_trend_across_people_is_the_opposite(formula, direction):
    # Those with high PSEs saw mostly levels below their own, and the reverse.
    pses = np.linspace(-100, 100, 20)
    data = answers(pses=pses, centres=0.975 * pses, direction=direction, repeats=3).assign(
        pse=lambda x: pses[x.id]
    )
    assert np.sign(data.level.corr(data.yes)) == -direction
    assert direction_of(f"yes | stim(level) ~ {formula}", data) == direction


@pytest.mark.parametrize("seed", range(3))
def test_the_direction_of_staircases_is_found(seed):
    data = lmm.templates.staircase.simulate(seed, participants=3)
    for event, direction in (("comparison", 1), ("standard", -1)):
        assert (
            direction_of(f"response == '{event}' | stim(stimulus) ~ condition + (1 | participant)", data)
            == direction
        )


def test_the_direction_is_found_when_each_item_has_one_level():
    data = answers(pses=[0, 0.5, 1], centres=[0, 0, 0], direction=-1)
    assert direction_of("yes | stim(level) ~ (1 | id) + (1 | item)", data.assign(item=data.level + 9)) == -1


def test_a_person_with_reversed_keys_is_pointed_out():
    data = answers(pses=np.zeros(5))
    with pytest.warns(lmm.AnalysisWarning, match=r"other way in 140 of 700 rows \(index 280"):
        direction_of("yes | stim(level) ~ (1 | id)", data.assign(yes=data.yes ^ (data.id == 2)))


def test_answers_that_ignore_the_stimulus_get_a_warning():
    with pytest.warns(lmm.AnalysisWarning, match="hardly depend on 'level'"):
        direction_of("yes | stim(level) ~ 1", answers().assign(yes=[0, 1] * 70))


def test_a_falling_curve_is_the_mirror_image_and_the_summary_says_so():
    data = answers(pses=[3.0], noise=0.5, direction=-1, guess=0.25, repeats=100)
    fit = lmm.fit(["yes | stim(level) ~ 1", "guess = 0.25"], data, "psychometric", seed=1, cores=1)
    check_recovery(fit, {"PSE": 3.0, "SD": 0.5, "JND": 0.5 * stats.norm.ppf(0.75)})
    assert "The curve falls as level rises" in str(fit)
    assert "The JND is half the distance" in str(fit)


@pytest.mark.parametrize(
    ("formulas", "truth"),
    [
        (["guess = 0.5", "lapse ~ 1"], {"guess": 0.5, "lapse": 0.06}),
        (["guess ~ 1", "lapse ~ 1"], {"guess": 0.5, "lapse": 0.06}),
        (["lapse = guess"], {"guess": 0.08, "lapse": 0.08}),
    ],
)
def test_fixed_free_and_tied_rates_are_recovered(formulas, truth):
    data = answers(pses=[40.0], noise=6, repeats=600, **truth)
    fit = lmm.fit(["yes | stim(level) ~ 1", *formulas], data, "psychometric", seed=1, cores=1)
    free = {
        name: rate for name, rate in truth.items() if not any(x.startswith(f"{name} =") for x in formulas)
    }
    check_recovery(fit, {"PSE": 40, "SD": 6, **free})


def test_counts_single_trials_and_other_units_give_one_answer():
    data = answers(pses=[1.0], noise=0.12)
    counts = data.groupby("level").yes.agg(k="sum", n="size").reset_index()
    tables = [
        lmm.fit(formula, table, "psychometric", seed=1, cores=1).summary().to_frame().loc[["PSE", "SD"]]
        for formula, table in (
            ("yes | stim(level) ~ 1", data),
            ("k | trials(n) + stim(1000 * level) ~ 1", counts),
        )
    ]
    error = tables[0].est_error * np.sqrt(1 / tables[0].ess_bulk + 1 / tables[1].ess_bulk)
    assert ((tables[0].estimate - tables[1].estimate / 1000).abs() < 4 * error).all()


@pytest.mark.parametrize(
    ("formulas", "message"),
    [
        (["yes ~ level"], r"needs stim\(\)"),
        (["yes | stim(level) ~ level"], r"belongs in stim\(\) alone"),
        (["yes | stim(level) ~ factor(level)"], r"belongs in stim\(\) alone"),
        (["yes | stim(factor(level)) ~ 1"], "holds labels"),
        (["yes | stim(id) ~ 1"], "at least two levels"),
        (["id | stim(level) ~ 1"], "every answer in 'id' is the same"),
        (["level | stim(yes) ~ 1"], r"without trials\(\).* two different values"),
        (["yes | stim(level) ~ 1", "guess = 0.5", "lapse = 0.5"], "add up to less than 1"),
        (["yes | stim(level) ~ 1", "guess = 0.5", "lapse = guess"], "add up to less than 1"),
    ],
)
def test_bad_input_is_refused_with_its_remedy(formulas, message):
    with pytest.raises(lmm.Error, match=message):
        lmm.Model(formulas, answers(), "psychometric")


def test_a_predicted_noise_is_kept_from_a_step_like_a_constant_one():
    data = answers(pses=(0.0, 1.0, 2.0))
    constant, predicted = (
        lmm.Model(["yes | stim(level) ~ 1", *more], data, "psychometric").priors.to_frame()["prior"]
        for more in ([], ["noise ~ (1 | id)"])
    )
    centre = np.log(0.6 * data.level.std(ddof=0))
    assert constant["noise"] == f"lognormal({round(centre, 3)}, 1)"
    assert predicted["Intercept_noise"] == f"student_t(3, {round(centre, 2)}, 1.25)"
