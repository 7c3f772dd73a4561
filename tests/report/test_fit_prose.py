"""A fit's write-up against two checklists: Kruschke's (2021) Bayesian Analysis Reporting Guidelines (BARG),
and the guidelines of van Doorn et al. (2021) for JASP.

`CHECKLIST` has the points that software can meet. Only authors can meet these:

- BARG's preamble: why the analysis is Bayesian, and what it is for. Van Doorn: the question and the plan.
- BARG 1.A: what the variables mean and their units. 1.C: why the priors suit the field.
- BARG 1.E: a prior predictive check, for which `sample_prior="only"` gives the draws.
- BARG 4: whether to make a decision, and its loss function, threshold or region of practical equivalence.
- BARG 5.A to 5.C: how far the estimates depend on the priors, which `Fit.prior_sensitivity` shows.
- BARG 6.C, 6.E and 6.G: posting the data, the script and the draws. Van Doorn: what the result means.
"""

import re

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import lmmformula as lmm
from lmmformula.formula.participants import name_levels
from lmmformula.model.wording import describe_parameters
from tests import catalogue

pytestmark = pytest.mark.filterwarnings("ignore::lmmformula.AnalysisWarning")
QUICK = {"chains": 2, "draws": 500, "seed": 1, "cores": 1, "progress": False}
NUMBER = r"-?[\d,]*\.?\d+"
INTERVAL = rf"({NUMBER}), 95% CrI \[({NUMBER}), ({NUMBER})\]"
RAW_NAME = re.compile(
    r"__|\b(b|bs|bsp|bcs|sd|sds|cor|simo|Intercept)_|\b(sd|cor)\(|\bmu\d?\b|Intercept\[|levels of id"
)
MODELS = {
    "crossed times": ("log(rt) ~ cue + (cue | id) + (1 | item)", "gaussian"),
    "accuracy": ("correct ~ cue", "bernoulli"),
    "regression": ("score ~ age * group", "gaussian"),
}
CHECKLIST = {
    "BARG 1.A, the data": r"We analysed 384 observations",
    "BARG 1.B, the likelihood": r"We fitted a Bayesian (multilevel )?(Gaussian|Bernoulli) model",
    "BARG 1.C, the priors": r"weakly informative and scaled to the data, were student_t\(",
    "BARG 1.D, a formal specification": r"with the formula \S+ ~ ",
    "BARG 2.A and 6.A, the software": r"lmmformula \d\S+ on Python \d",
    "BARG 2.B, convergence": r"R-hat was at most 1\.\d{3}",
    "BARG 2.C, resolution": r"effective sample size was at least [\d,]+ in the bulk and [\d,]+ in the tails",
    "BARG 3.A, a posterior predictive check": r"The posterior predictive check found no misfit",
    "BARG 3.B, the kind of summary": r"posterior means with 95% equal-tailed credible intervals",
    "BARG 3.B and 4.E, each effect's size": rf"(difference|slope) [^.]*was {INTERVAL}",
    "BARG 3.C, Bayes factors": r"evidence (for [^()]+ \(BF₁₀|against [^()]+ \(BF₀₁) = \d",
    "BARG 5.D, their sensitivity to the prior": r"with priors 0\.\d+ to \d\S* times as wide",
    "BARG 6.H, the seed": r"seed 1\)",
    "van Doorn, the hypotheses and their sidedness": r"null model that lacked only.*tests were two-sided",
    "van Doorn, the test's prior": r"The test prior for .+ was Cauchy\(0, ",
    "van Doorn, the numerical error": r"Monte Carlo errors were (at most|under) \d",
    "van Doorn, the source of the verbal labels": r"Lee and Wagenmakers \(2013\)",
    "van Doorn, descriptive statistics": rf"observed (mean \w+ was {NUMBER} \(SD = |proportion with)",
}


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(3)
    person, item, invalid = np.indices((16, 12, 2)).reshape(3, -1)
    own, rows = rng.normal(size=(2, 16))[:, person], len(person)
    log_rt = 6.2 + 0.15 * own[0] + (0.12 + 0.04 * own[1]) * invalid + rng.normal(0, 0.05, 12)[item]
    age, group = rng.uniform(20, 60, rows), rng.choice(["control", "drug", "placebo"], rows)
    return pd.DataFrame(
        {
            "id": person,
            "item": item,
            "cue": pd.Categorical.from_codes(invalid, ["valid", "invalid"]),
            "rt": np.exp(log_rt + rng.normal(0, 0.2, rows)),
            "correct": 1 * (rng.random(rows) < expit(1.5 - invalid)),
            "age": age,
            "group": group,
            "score": 50 - 0.3 * age + 3 * (group == "drug") + rng.normal(0, 5, rows),
        }
    )


@pytest.fixture(scope="module")
def fits(data):
    return {name: lmm.fit(formula, data, family, **QUICK) for name, (formula, family) in MODELS.items()}


def numbers_in(pattern, text):
    return [float(number.replace(",", "")) for number in re.search(pattern, text).groups()]


def shown(tables):
    cells = [cell for table in tables.values() for row in table.cells() for cell in row]
    return "\n".join([*cells, *(f"{table.title} {table.note}" for table in tables.values())])


@pytest.mark.parametrize("model", MODELS)
def test_the_text_meets_every_point_that_software_can(fits, model):
    text = fits[model].text()
    assert [point for point, pattern in CHECKLIST.items() if not re.search(pattern, text)] == []


@pytest.mark.parametrize("model", MODELS)
def test_the_tables_give_every_parameters_diagnostics_and_each_effects_probability(fits, model):
    """BARG 2.B, 2.C and 3.C."""
    fit, tables = fits[model], fits[model].tables()
    estimates, tests = tables["estimates"].data, tables["tests"].data
    assert sorted(estimates["Parameter"]) == sorted(fit.parameters)
    assert estimates[["rhat", "ess_bulk", "ess_tail"]].notna().all(axis=None)
    assert list(tests["probability"]) == pytest.approx(list(tests["bf10"] / (1 + tests["bf10"])))


@pytest.mark.parametrize("model", MODELS)
def test_no_raw_name_is_shown_but_the_csv_keeps_them(fits, model):
    fit, tables = fits[model], fits[model].tables()
    assert not RAW_NAME.search(fit.text() + shown(tables))
    assert not re.search(r"cueinvalid|groupdrug|\bsigma\b", fit.text() + shown(tables))
    assert all(name in tables["estimates"].to_csv() for name in fit.parameters)


def test_a_crossed_experiment_is_told_in_lme4s_words(fits):
    text = fits["crossed times"].text(bayes_factors=False)
    for claim in (
        "from 16 participants (24 each) and 12 items (32 each)",
        "The participants had random intercepts and random slopes for cue (invalid vs. valid)",
        "The items had random intercepts,",
        "The SD of participants' intercepts was",
        "The coefficients are on the scale of log(rt).",
    ):
        assert claim in text


def test_conditions_have_the_mean_and_sd_of_participants_own_means(fits, data):
    means = data.groupby(["cue", "id"], observed=True).rt.mean()["invalid"]
    pattern = rf"({NUMBER}) \(SD = ({NUMBER})\) for cue = invalid"
    found = numbers_in(pattern, fits["crossed times"].text(bayes_factors=False))
    assert found == pytest.approx([means.mean(), means.std()], abs=0.005)


def test_an_effect_on_a_logarithm_is_given_in_the_datas_units(fits):
    fit = fits["crossed times"]
    x = fit.draws()
    shared = x["sigma"] ** 2 + x["sd_item__Intercept"] ** 2 + x["sd_id__Intercept"] ** 2
    slope = x["sd_id__cueinvalid"]
    added = slope**2 + 2 * x["cor_id__Intercept__cueinvalid"] * x["sd_id__Intercept"] * slope
    difference = np.exp(x["b_Intercept"] + shared / 2) * np.expm1(x["b_cueinvalid"] + added / 2)
    text = fit.text(bayes_factors=False)
    expected = [difference.mean(), *difference.quantile([0.025, 0.975])]
    assert numbers_in(rf"\(invalid minus valid\) was {INTERVAL}", text) == pytest.approx(expected, abs=0.006)
    assert "mean rt was higher for cue = invalid" in text


def test_an_effect_on_log_odds_is_given_as_proportions(fits):
    x, text = fits["accuracy"].draws(), fits["accuracy"].text(bayes_factors=False)
    difference = expit(x["b_Intercept"] + x["b_cueinvalid"]) - expit(x["b_Intercept"])
    assert numbers_in(rf"minus valid\) was {INTERVAL}", text)[0] == pytest.approx(
        difference.mean(), abs=0.005
    )
    assert "proportion with correct = 1 was lower for cue = invalid" in text


def test_a_slope_beside_an_interaction_is_the_average_over_the_groups(fits):
    x, text = fits["regression"].draws(), fits["regression"].text(bayes_factors=False)
    slope = x["b_age"] + (x["b_age:groupdrug"] + x["b_age:groupplacebo"]) / 3
    assert numbers_in(rf"slope per unit of age was {INTERVAL}", text)[0] == pytest.approx(
        slope.mean(), abs=0.005
    )
    assert "mean score fell with age" in text


def test_the_range_of_a_bayes_factor_is_that_of_tests_with_those_priors(fits):
    fit = fits["accuracy"]
    low, high = numbers_in(rf"; ({NUMBER}) to ({NUMBER}) with priors 0.5 to 2 times", fit.text())
    others = [fit.bayes_factor("cue", prior=scale).bf10 for scale in (0.25, 0.5, 1.0)]
    assert [low, high] == pytest.approx([min(others), max(others)], rel=0.1)


def test_follow_ups_enter_the_text_tables_and_script_as_the_fit_gives_them(
    fits, tmp_path, read_page, run_script
):
    fit, planned = fits["regression"], {"drug vs rest": [-0.5, 1, -0.5]}
    asked = {"means": "group", "pairs": "group", "contrasts": planned, "bayes_factors": ["age"]}
    tables, expected = fit.tables(**asked), fit.pairs("group", contrasts=planned)
    assert list(tables["means_group"].data["estimate"]) == pytest.approx(list(fit.means("group")["estimate"]))
    assert tables["pairs_group"].data["log_bf10"][0] == pytest.approx(expected["log_bf10"].iloc[0])
    page = read_page(fit.report(tmp_path / "out.html", embed_data=True, **asked))
    found = numbers_in(rf"{INTERVAL}, for drug vs rest \(BF₁₀", page.sections["text"])
    assert found == pytest.approx(list(expected.iloc[0][["estimate", "lower", "upper"]]), abs=0.005)
    assert "weights of control, drug, and placebo were (-0.5, 1, -0.5)" in page.sections["follow-up-analyses"]
    assert "The predictive check found no misfit." in page.sections["verdict"]
    again, call = run_script(page.script), re.search(r"print\((fit\.pairs.*)\)", page.script)[1]
    assert eval(call, again)["estimate"].iloc[0] == pytest.approx(expected["estimate"].iloc[0])


def test_a_contrast_that_only_the_link_can_test_is_reported_on_that_scale(data):
    fit, planned = lmm.fit("correct ~ group", data, "bernoulli", **QUICK), {"drug vs rest": [-0.5, 1, -0.5]}
    table = fit.tables(pairs="group", contrasts=planned)["pairs_group"]
    assert table.data["estimate"][0] == pytest.approx(
        fit.pairs("group", contrasts=planned)["estimate"].iloc[0]
    )
    assert table.data["bf10"][0] > 0 and "on the logit scale" in table.note


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        ({"pairs": "grup"}, "Did you mean 'group'"),
        ({"means": "group", "by": "id"}, "no predictor 'id'"),
        ({"pairs": "group", "contrasts": {"short": [1, -1]}}, "3 weights"),
        ({"pair": "group"}, "Did you mean 'pairs'"),
    ],
)
def test_a_wrong_follow_up_is_refused(fits, asked, message):
    with pytest.raises(lmm.Error, match=message):
        fits["regression"].text(**asked)


@pytest.mark.parametrize(
    ("formula", "contrasts", "name", "words"),
    [
        ("score ~ group", "treatment", "b_groupplacebo", "group (placebo vs. control)"),
        ("score ~ group", "sum", "b_group2", "group (drug vs. the mean of its levels)"),
        ("score ~ group", "sdif", "b_groupplaceboMdrug", "group (placebo vs. drug)"),
        ("score ~ group", "poly", "b_group.Q", "group (quadratic trend)"),
        ("score ~ 0 + group", "treatment", "b_groupdrug", "group (drug)"),
        (
            "score ~ group * cue",
            "treatment",
            "b_groupplacebo:cueinvalid",
            "group (placebo vs. control) × cue (invalid vs. valid)",
        ),
        (
            "score ~ group + (0 + group | id)",
            "treatment",
            "sd_id__groupdrug",
            "SD of participants' slopes for group (drug)",
        ),
    ],
)
def test_a_coefficient_is_named_for_what_its_coding_estimates(data, formula, contrasts, name, words):
    model = lmm.Model(formula, data, contrasts={"group": contrasts})
    assert describe_parameters(model._specification.structure)[name] == words


def test_groups_get_a_noun_only_where_their_name_gives_one():
    nouns = {"subj": "participants", "ParticipantID": "participants", "item_id": "items", "class": "classes"}
    nouns |= {"patient": "patients", "personality": "personalities", "g": "groups defined by g"}
    nouns |= {"subject_area": "groups defined by subject_area"}
    assert {name: name_levels(name) for name in nouns} == nouns


@pytest.mark.parametrize("name", catalogue.NAMES)
def test_every_kind_of_model_has_distinct_words_for_its_parameters(name):
    specification = catalogue.model_of(name)._specification
    structure = specification.structure
    words = describe_parameters(structure)
    assert not RAW_NAME.search(
        "\n".join(words[key] for key in (*structure.parameters, *specification.priors))
    )
    assert len({words[key] for key in structure.parameters}) == len(structure.parameters)
    assert not [
        x for x in structure.family.parameters if structure.family.word_for(x.name).startswith("parameter ")
    ]


@pytest.mark.slow
@pytest.mark.parametrize("name", catalogue.NAMES)
def test_every_kind_of_model_is_written_up_without_raw_names(name):
    fit = catalogue.model_of(name).fit(**QUICK)
    text = re.sub(r"with the formulas? .*?\. ", "", fit.text())
    assert not RAW_NAME.search(text + shown(fit.tables()))
    assert not re.search(r"\b(nan|None|inf)\b|  |\.\.|\bthe the\b| [,.;] ", text)
    assert "The posterior predictive check found" in text


def test_beside_an_empty_cell_only_the_cells_that_exist_are_compared(data):
    fit = lmm.fit("score ~ cue * group", data.query("cue == 'valid' or group != 'drug'"), **QUICK)
    effects = fit.tables(bayes_factors=False)["effects"].data
    assert list(effects["Within"]) == ["group = control", "group = placebo"]
