import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from scipy import special

import lmmformula as lmm
from lmmformula.templates.irt.answers import read_answers

QUICK = {"seed": 1, "chains": 2, "draws": 600, "cores": 1}
DIFFICULTY, DISCRIMINATION = np.linspace(-1.5, 1.5, 12), np.tile([0.8, 1.3, 1.8], 4)


@pytest.fixture(scope="module")
def long():
    return lmm.templates.item_response.simulate(seed=1)


@pytest.fixture(scope="module")
def wide(long):
    table = long.pivot(index="person", columns="item", values="response")[long["item"].unique()]
    return table.mask(np.random.default_rng(1).random(table.shape) < 0.1)


@pytest.fixture(scope="module")
def fitted(wide):
    awkward = wide.assign(easy=1.0, q5=1 - wide["q5"])
    awkward.loc[7] = np.nan
    with pytest.warns(lmm.AnalysisWarning) as caught:
        return lmm.irt(awkward, **QUICK), " ".join(str(x.message) for x in caught)


def test_the_2pl_recovers_items_and_people_despite_missing_answers(fitted, long):
    result = fitted[0]
    items, signs = result.items.drop("easy"), np.where(np.arange(12) == 4, -1, 1)
    assert result.fit.convergence.converged
    assert np.abs((items.difficulty - DIFFICULTY) / items.difficulty_se).max() < 3.5
    assert np.abs((items.discrimination - signs * DISCRIMINATION) / items.discrimination_se).max() < 3.5
    z = (result.persons.ability - long.groupby("person").true_ability.first()) / result.persons.se
    assert z.std() == pytest.approx(1, abs=4 / np.sqrt(600))


def test_awkward_items_and_people_are_named_and_handled(fitted):
    result, warnings = fitted
    assert "Everyone got easy right" in warnings and "worse on q5." in warnings and "person 7," in warnings
    assert result.persons.loc[7, ["ability", "se", "answers"]].tolist() == [0, 1, 0]
    assert -np.inf < result.items.difficulty["easy"] < -3


def test_curves_and_information_follow_from_the_items(fitted):
    result = fitted[0]
    a, b = result.items.discrimination.to_numpy(), result.items.difficulty.to_numpy()
    p = special.expit(a * (0.5 - b))
    assert result.curves(0.5).to_numpy()[0] == pytest.approx(p)
    assert result.test_information(0.5).se.item() == pytest.approx(np.sum(a * a * p * (1 - p)) ** -0.5)
    assert lmm.AdaptiveTest(result.items).next_item() == result.information(0).iloc[0].idxmax()
    figure = result.plot()
    assert len(figure.axes[0].lines) == 13
    pyplot.close(figure)


@pytest.mark.parametrize(("model", "guess"), [("1pl", 0.0), ("3pl", 0.2)])
def test_the_other_models_recover_their_items(model, guess):
    rng = np.random.default_rng(2)
    difficulty = DIFFICULTY[:10]
    chances = guess + (1 - guess) * special.expit(1.5 * (rng.normal(size=(400, 1)) - difficulty))
    result = lmm.irt(pd.DataFrame(rng.random(chances.shape) < chances), model, **QUICK)
    truth = np.concatenate([np.full(10, 1.5), difficulty, np.full(10, guess)])
    table = result.item_intervals()
    assert result.fit.convergence.converged
    assert np.all(np.abs(table.estimate - truth) <= 3.5 * table.est_error)


def as_table(answers):
    index = [answers.persons[answers.person], answers.items[answers.item]]
    return pd.Series(answers.correct, index).unstack().sort_index(axis=1).to_numpy()


def test_every_layout_and_coding_gives_the_same_answers(wide):
    expected = wide.sort_index(axis=1).to_numpy()
    stacked = wide.stack().rename("answer").reset_index().sample(frac=1, random_state=1)
    words, letters = (wide.map({1: a, 0: b}.get) for a, b in (("Correct", "wrong"), ("b", "a")))
    for arguments in [
        (wide.reset_index(), "person", None, None, None),
        (stacked, "person", "item", "answer", None),
        (words, None, None, None, None),
        (letters, None, None, None, dict.fromkeys(wide, "b")),
        (wide.assign(age=30) + 1, None, list(wide), None, 2),
    ]:
        np.testing.assert_array_equal(as_table(read_answers(*arguments)), expected)


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda x: x.reset_index(names="pupil"), {}, "'pupil' holds 2, 3"),
        (lambda x: x.assign(q3=np.nan), {}, "nobody answered q3"),
        (lambda x: x, {"key": {"q1": 1, "q22": 1}}, "the key names 'q22'"),
        (lambda x: x, {"key": {"q1": 1}}, "no answer for q2"),
        (lambda x: x, {"key": "z"}, "no item has both"),
        (lambda x: x, {"model": "4pl"}, "model must be"),
        (
            lambda x: pd.concat([x, x[:1]]).stack().rename("y").reset_index(),
            {"person": "person", "item": "item", "response": "y"},
            "person 1 answered item q. more than once",
        ),
    ],
)
def test_bad_answers_are_refused_by_name(wide, change, options, message):
    with pytest.raises(lmm.Error, match=message):
        lmm.irt(change(wide), **options)


@pytest.mark.slow
def test_the_2pl_of_the_lsat_agrees_with_mirt(shared):
    result = lmm.irt(shared("data/packaged/lsat.csv"), seed=1)
    items = result.items
    assert result.fit.convergence.converged
    assert np.all(
        np.abs(items.discrimination - [0.825, 0.723, 0.890, 0.689, 0.658]) < items.discrimination_se / 2
    )
    assert np.all(
        np.abs(items.difficulty - [-3.361, -1.370, -0.280, -1.866, -3.123]) < items.difficulty_se / 2
    )


@pytest.mark.slow
def test_the_1pl_of_verbal_aggression_agrees_with_lme4(shared):
    easiness = [1.221, 0.565, 0.080, 1.749, 0.708, 0.012, 0.530, -0.686, -1.527, 1.082, -0.349, -1.044]
    easiness += [1.221, 0.390, -0.871, 0.873, -0.056, -1.482, -0.211, -1.504, -2.975, 0.708, -0.384, -1.999]
    result = lmm.irt(
        shared("data/packaged/verbagg.csv.gz"), "1pl", person="id", item="item", response="r2", seed=1
    )
    items = result.items
    assert result.fit.convergence.converged
    assert np.all(np.abs(items.discrimination - 1.378) < items.discrimination_se / 2)
    assert np.all(np.abs(items.difficulty + np.array(easiness) / 1.378) < items.difficulty_se / 2)


def test_a_column_of_ids_is_no_item_and_a_bare_matrix_needs_none():
    matrix = np.array([[1, 0, 1], [0, 0, 1], [1, 1, 0]])
    table = pd.DataFrame(matrix).assign(Subject_ID=["ann", "bo", "cy"])
    named, bare = (read_answers(data, None, None, None, None) for data in (table, matrix))
    assert (list(named.persons), list(named.items)) == (["ann", "bo", "cy"], [0, 1, 2])
    np.testing.assert_array_equal([named.correct, bare.correct], [matrix.ravel()] * 2)
