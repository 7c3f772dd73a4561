"""Under default settings, means are means, and a few guesses distort nothing."""

import numpy as np
import pandas as pd
import pytest

import lmmformula as lmm
from lmmformula.families.wiener.passage_times import draw_passages
from tests.families.contract import check_mean, check_recovery
from tests.studies import study


def own_slopes(data):
    slopes = data.groupby("id").apply(lambda x: np.polyfit(x.x, x.y, 1)[0])
    return slopes.mean(), slopes.sem()


@pytest.fixture(scope="module")
def tail_effect():
    rng, (who, x, _) = np.random.default_rng(1), np.indices((20, 2, 40)).reshape(3, -1)
    tail = 120 * np.exp(0.6 * x + rng.normal(0, 0.2, 20)[who])
    return pd.DataFrame(
        {"id": who, "x": x, "y": rng.normal(450 + rng.normal(0, 40, 20)[who], 40) + rng.exponential(tail)}
    )


@pytest.mark.parametrize("family", ["exgaussian", "skew_normal", "weibull"])
def test_an_effect_in_the_tail_counts_in_the_mean(tail_effect, family):
    fit, (expected, error) = lmm.fit("y ~ x + (x | id)", tail_effect, family, seed=1), own_slopes(tail_effect)
    difference = fit.pairs("x", scale="response", bayes_factors=False).estimate.item()
    assert -difference == pytest.approx(expected, abs=1.25 * error)


@pytest.mark.parametrize(
    ("formula", "prior", "expected", "correlations"),
    [
        ("y ~ x + (x | id)", [], "beta ~ x + (x | id)", 6),
        ("y ~ x + (1 | id) + offset(x)", [], "beta ~ x + (1 | id)", 1),
        ("y ~ x + (x || id)", [], "beta ~ x + (x || id)", 0),
        ("y ~ 0 + x", [], "beta ~ x", 0),
        ("y ~ 1", [], None, 0),
        (["y ~ x + (x | id)", "beta ~ 1"], [], "beta ~ 1", 1),
        (["y ~ x", "beta = 100"], [], "beta = 100", 0),
        ("y ~ x + (x | id)", lmm.prior("gamma(2, 0.01)", "beta"), None, 1),
        (
            ["y ~ exp(a * x)", "a ~ (1 | id)", "nl = TRUE"],
            lmm.prior("normal(6, 1)", nlpar="a"),
            "beta ~ x + (1 | id)",
            0,
        ),
    ],
)
def test_the_tail_follows_the_first_formula_unless_the_user_decides(
    tail_effect, formula, prior, expected, correlations
):
    structure = lmm.Model(formula, tail_effect, "exgaussian", prior=prior)._specification.structure
    assert (
        next((text for text in structure.design.formulas.texts if text.startswith("beta")), None) == expected
    )
    assert sum(len(grouping.correlated_pairs) for grouping in structure.groupings) == correlations


def test_a_logged_response_has_the_means_of_the_lognormal_family():
    data = study(np.random.default_rng(2), "lognormal", effect=1)
    observed = data.groupby("x").y.mean().to_numpy()
    for left, family in (("log(y)", "gaussian"), ("log10(y)", "gaussian"), ("y", "lognormal")):
        table = lmm.fit(f"{left} ~ x + (x | id)", data, family, seed=1).means("x", scale="response")
        assert table.estimate.values == pytest.approx(observed, abs=table.est_error.min() / 4)


@pytest.mark.parametrize("family", ["wiener", "shifted_lognormal", "lba"])
def test_one_anticipation_a_person_and_a_lapse_leave_the_estimates_as_they_were(family):
    if family == "lba":
        data = lmm.templates.lba.simulate(seed=1, participants=1, trials=600)
    else:
        data = lmm.templates.flanker.simulate(seed=1, participants=6)
    spoilt = data.copy()
    spoilt.loc[::80, "rt"], spoilt.loc[7, "rt"] = 0.1, 30

    def fit(table):
        if family == "lba":
            return lmm.templates.lba(table, variant="pooled", seed=1, progress=False)
        left = "rt | dec(response) + target(target)" if family == "wiener" else "rt"
        return lmm.fit(f"{left} ~ congruency + (1 | participant)", table, family, seed=1)

    clean, found = (fit(table).summary().to_frame() for table in (data, spoilt))
    rows = clean.index[~clean.index.str.contains("contaminant|anticipation")]
    assert ((found.estimate - clean.estimate).abs() < 0.75 * clean.est_error)[rows].all()


@pytest.mark.parametrize("fastest", [(0.05, 0.2), (0.1, 0.15)])
def test_many_fast_guesses_are_not_taken_for_decisions_after_a_tiny_ndt(fastest):
    rng = np.random.default_rng(3)
    rt, upper = draw_passages(rng, np.full(300, 0.5), 1.3, 0.45, 0.5)
    rt[:60], upper[:60] = rng.uniform(*fastest, 60), rng.integers(2, size=60)
    fit = lmm.fit("rt | dec(upper) ~ 1", {"rt": rt, "upper": upper}, "wiener", seed=1)
    check_recovery(fit, {"b_Intercept": 0.5, "bs": 1.3, "ndt": 0.45, "contaminant": 0.2})


def test_a_guessed_race_has_one_time_and_one_winner():
    races = pd.DataFrame({"race": np.arange(6) // 3, "rt": np.repeat([0.5, 0.7], 3), "won": [1, 0, 0] * 2})
    model = lmm.Model("rt | dec(won) + set(race) ~ 1", races, "lba")
    values = {"b_Intercept": 2, "A": 0.5, "B": 0.5, "ndt": 0.2, "contaminant": 0.5, "anticipation": 1}
    drawn = model.simulate(values, draws=4000, seed=1).responses
    assert (drawn["y"][:, :3].std(axis=1) < 1e-12).all() and (drawn["dec"][:, :3].sum(axis=1) == 1).all()
    check_mean(drawn["dec"][:, 0], 1 / 3)


def real_times(shared):
    def read(name, **options):
        return pd.read_csv(shared(f"data/{name}"), **options)

    def table(d, who, x, y):
        return pd.DataFrame({"id": d[who], "x": d.eval(x) * 1.0, "y": d.eval(y)}).dropna()

    return {
        "pratte": lambda: table(
            read("fetched/pratte2010_stroop.csv.gz").query("acc == 1 and cond < 2 and 0.2 < rt < 3"),
            "sub",
            "cond == 0",
            "rt",
        ),
        "ganis": lambda: table(
            read("fetched/ganis2015_rotation.csv.gz").query("DesiredResponse == ActualResponse"),
            "Participant",
            "Angle",
            "Time",
        ),
        "ulrich": lambda: table(
            read("fetched/ulrich2015_flanker.csv").query("Error == 0"), "Subject", "Comp == 'incomp'", "RT"
        ),
        "hedge": lambda: table(
            read("fetched/hedge2018_flanker.csv.gz").query("acc == 1 and cond != 1 and 0.1 < rt < 3"),
            "sub",
            "cond == 2",
            "rt",
        ),
        "lef": lambda: table(
            read("fetched/as_saved/lef_flanker.csv", sep=";").query(
                "accuracy == 1 and congruency != 'neutral'"
            ),
            "ID",
            "congruency == 'incongruent'",
            "RT",
        ),
        "kb07": lambda: table(read("fetched/kb07.csv"), "subj", "prec == 'break'", "rt_raw"),
        "lexdec": lambda: table(read("fetched/lexdec.csv.gz"), "Subject", "Frequency", "exp(RT)"),
        "forstmann": lambda: table(
            read("fetched/forstmann.csv.gz").query("E != 'neutral'"), "subjects", "E == 'speed'", "rt"
        ),
        "speed_acc": lambda: table(
            read("fetched/speed_acc.csv.gz").query("not censor"), "id", "condition == 'speed'", "rt"
        ),
        "rr98": lambda: table(
            read("fetched/rr98.csv.gz").query("not outlier"), "id", "instruction == 'speed'", "rt"
        ),
        "cavanagh": lambda: table(
            read("packaged/cavanagh_theta.csv"), "participant_id", "conf == 'HC'", "rt"
        ),
        "sleepstudy": lambda: table(read("packaged/sleepstudy.csv"), "Subject", "Days", "Reaction"),
        "stroop": lambda: table(
            read("packaged/stroop.csv.gz").query("acc == 1 and study == 1"),
            "pno",
            "congruency == 'incongruent'",
            "rt",
        ),
    }


@pytest.mark.slow
@pytest.mark.parametrize("name", real_times(None))
def test_the_mean_effect_in_real_times_is_that_of_peoples_own_slopes(shared, name):
    data = real_times(shared)[name]()
    (expected, error), fit = own_slopes(data), lmm.fit("y ~ x + (x | id)", data, "exgaussian", seed=1)
    assert fit.fixef().estimate["x"] == pytest.approx(expected, abs=1.25 * error)


@pytest.mark.slow
def test_the_errors_of_a_real_flanker_task_are_not_explained_as_guesses(shared):
    data = pd.read_csv(shared("data/fetched/ulrich2015_flanker.csv"))
    columns = {"rt": "RT", "unit": "ms", "congruency": "Comp", "participant": "Subject", "response": "Error"}
    options = {"target": None, "correct": 0, "seed": 1, "progress": False, **columns}
    fit = lmm.templates.flanker(data, **options)
    # Without guesses, the paper's model is sound only once the anticipations and lapses are gone.
    papers = lmm.templates.flanker(data.query("250 < RT < 1200"), variant="hierarchical", **options)
    assert fit.derive("bs").estimate == pytest.approx(papers.derive("bs").estimate, rel=0.15)
    assert fit.bayes_factor("Comp").bf10 > 100
