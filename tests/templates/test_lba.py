import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot

import lmmformula as lmm
from lmmformula.templates import lba


@pytest.fixture(scope="module")
def trials():
    return lba.simulate(seed=1, participants=8, trials=200, choices=3)


@pytest.fixture(scope="module")
def fit(trials):
    return lba(trials, drift="match", common=(), seed=1, chains=2, draws=600, cores=1, progress=False)


def test_three_accumulators_recover_their_parameters(fit):
    truth = {"drift other": 1, "drift matching": 3, "A": 0.8, "B accuracy": 0.5, "B speed": 0.25, "ndt": 0.25}
    table = lba.derived(fit)["parameters"].to_frame().loc[list(truth)]
    assert fit.convergence.converged
    assert (np.abs(table.estimate - pd.Series(truth)) / table.est_error).max() < 3.5


def test_the_figure_shows_each_conditions_accuracy(fit, trials):
    figure = lba.figures(fit)["distributions"]
    for axes, (name, own) in zip(figure.axes, trials.groupby("condition"), strict=True):
        correct = axes.lines[0]
        share = ((own.response == own.target) & (own.rt < correct.get_xdata()[-1])).mean()
        assert (axes.get_title(), correct.get_ydata()[-1]) == (f"condition = {name}", pytest.approx(share))
    pyplot.close("all")


def test_predicted_times_average_to_each_conditions_own(fit, trials):
    table = lba.recipe(trials, drift="match").table
    predicted, observed = (
        fit.predict().estimate.groupby(table.condition.array),
        trials.groupby("condition").rt,
    )
    assert ((predicted.mean() - observed.mean()).abs() < 3 * observed.sem()).all()


def test_each_parameter_takes_terms_or_a_value_and_the_scale_stays_fixed(trials):
    recipe = lba.recipe(trials, variant="pooled", sv="match", ndt=0.05, A="condition", B="accumulator")
    assert recipe.formulas[1:] == ("A ~ condition", "B ~ accumulator", "ndt = 0.05", "sv ~ match")
    assert lba.recipe(trials, common="A").formulas[1::2] == ("A ~ 1", "ndt ~ 1 + (1 || participant)")
    model = lmm.Model(list(recipe.formulas), recipe.table, recipe.family)
    assert model.priors["b_sv_Intercept"].distribution.fixed == 0


def test_invalid_responses_are_named_until_they_are_excluded(trials):
    recipe = lba.recipe(trials.assign(response=trials.response.mask(trials.index == 17, 9)))
    with pytest.raises(lmm.DataError, match=r"no choice \(17\)"):
        lmm.Model(list(recipe.formulas), recipe.table, "lba")
    model = lmm.Model(list(recipe.formulas), recipe.table, "lba", exclude={"invalid": "response == 9"})
    assert len(model._specification.structure.outcome.sets) == len(trials) - 1
    with pytest.raises(lmm.DataError, match="named as the targets are"):
        lba.recipe(trials.assign(response=trials.response.map({1: "f", 2: "g", 3: "h"})))


@pytest.mark.slow
def test_it_converges_on_forstmann_and_speed_lowers_the_threshold(shared):
    path = shared("data/fetched/forstmann.csv.gz")
    fit = lba(path, response="R", target="S", condition="E", participant="subjects", seed=1)
    assert fit.convergence.converged and fit.fixef().upper["B_Espeed"] < 0


@pytest.mark.slow
def test_it_converges_on_a_three_choice_stroop_task(shared):
    columns = {"response": "resp", "target": "color", "condition": "cond", "participant": "sub"}
    exclude = {"invalid": "resp == 4", "anticipations": "rt < 0.25"}
    fit = lba(shared("data/fetched/pratte2010_stroop.csv.gz"), **columns, B="1", exclude=exclude, seed=1)
    assert fit.convergence.converged
