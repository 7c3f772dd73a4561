import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import lmmformula as lmm
from lmmformula.templates import constant_stimuli, flanker, mental_rotation, staircase
from lmmformula.templates.registry import find_template, template_names
from lmmformula.templates.template import Recipe

MUTO = (mental_rotation, constant_stimuli, staircase, flanker)


def test_a_template_loads_only_when_it_is_used():
    script = (
        "import sys, lmmformula as lmm; lmm.templates.mental_rotation.simulate(1);"
        "assert not {'lmmformula.templates.flanker', 'pytensor', 'matplotlib'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


def test_the_registry_finds_each_template_under_its_own_name():
    assert [find_template(name).name for name in template_names()] == template_names()
    assert find_template("mental-rotation") is mental_rotation
    with pytest.raises(lmm.Error, match="Did you mean 'flanker'"):
        find_template("flankers")


@pytest.mark.parametrize("template", MUTO, ids=lambda x: x.name)
def test_simulated_data_have_the_default_columns_and_follow_the_seed(template):
    data = template.simulate(seed=1, participants=3)
    assert set(data) == set(template.columns)
    assert data.participant.nunique() == 3
    assert data.equals(template.simulate(seed=1, participants=3))
    assert not data.equals(template.simulate(seed=2, participants=3))


@pytest.mark.parametrize("template", MUTO, ids=lambda x: x.name)
@pytest.mark.parametrize("pattern", ["{} (s)", '1) + {} | "x" ~ \'', "反応 {}"])
def test_odd_column_names_stay_names(template, pattern):
    data = template.simulate(seed=1, participants=3)
    names = {role: pattern.format(role) for role in template.columns}
    odd, plain = template.recipe(data.rename(columns=names), **names), template.recipe(data)
    designs = lmm.design(odd.formulas, data.rename(columns=names)), lmm.design(plain.formulas, data)
    assert np.array_equal(designs[0].X, designs[1].X)
    assert np.array_equal(designs[0].groups[0].Z, designs[1].groups[0].Z)
    calls = []
    exec(str(odd), {"lmm": type("Spy", (), {"fit": lambda x, *_, **__: calls.append(x)}), "data": None})
    assert list(np.atleast_1d(calls[0])) == list(odd.formulas)


def test_a_template_prints_its_call_and_passes_options_on(capsys):
    data = mental_rotation.simulate(seed=1, participants=4)
    options = {"seed": 5, "chains": 2, "cores": 1, "exclude": {"slow": "rt > 2"}}
    fit = mental_rotation(data, variant="intercept", prior=lmm.prior("normal(0, 0.01)"), **options)
    call = capsys.readouterr().out.partition("fits\n")[2]
    assert '"rt ~ angle + (1 | participant)"' in call
    assert fit.summary().to_dict()["priors"]["b_angle"] == "normal(0, 0.01)"
    by_hand = eval(call, {"lmm": lmm, "data": data})
    pd.testing.assert_frame_equal(fit.summary().to_frame(), by_hand.summary().to_frame())


@pytest.mark.parametrize(
    ("template", "keywords", "message"),
    [
        (mental_rotation, {"variant": "corelated"}, "Did you mean 'correlated'"),
        (mental_rotation, {"particpant": "id"}, "no argument 'particpant'. Did you mean 'participant'"),
        (mental_rotation, {"rt": "RT"}, "no column 'RT'. Did you mean 'rt'"),
        (mental_rotation, {"participant": None}, "needs a column for participant="),
        (mental_rotation, {"angle": "word"}, "angle= must name a column of numbers"),
        (mental_rotation, {"angle": "a`b"}, "backtick"),
        (constant_stimuli, {"event": "comparsion"}, "Did you mean 'comparison'"),
        (constant_stimuli, {"response": "word"}, "needs two different values"),
        (staircase, {"condition": "word"}, "has 3"),
        (flanker, {"rt": "ms"}, 'Add unit="ms"'),
        (flanker, {"target": None}, "correct= must say"),
        (flanker, {"correct": "left"}, "Give target=None"),
    ],
)
def test_bad_input_is_refused_with_its_remedy(template, keywords, message):
    data = template.simulate(seed=1, participants=3)
    data["word"], data["ms"], data["a`b"] = np.resize(["comparison", "b", "c"], len(data)), 500, 1
    with pytest.raises(lmm.Error, match=message):
        template(data, **keywords)


def test_conditions_that_are_numbers_are_still_levels():
    data = constant_stimuli.simulate(seed=1, participants=3)
    data["condition"] = np.where(data.condition == "inwards", 1, 5)
    assert lmm.design(constant_stimuli.recipe(data).formulas, data).X.shape[1] == 2
    assert lmm.design(constant_stimuli.recipe(data, condition=None).formulas, data).X.shape[1] == 1


@pytest.mark.parametrize(
    ("control", "other", "given"),
    [
        ("Control", "Blush", None),
        ("plain", 'a "b"', "plain"),
        (2, 1, 2),
        (0.5, 1.5, None),
        (True, False, True),
    ],
)
def test_the_illusion_is_measured_from_the_control_wherever_that_sorts(control, other, given):
    data = staircase.simulate(seed=1, participants=3)
    is_other = data.condition == "eyeshadow"
    data["condition"] = np.where(is_other, other, control)
    design = lmm.design(staircase.recipe(data, control=given).formulas, data)
    assert np.array_equal(design.X.iloc[:, 1], is_other)
    assert np.array_equal(design.groups[0].Z.iloc[:, 0], is_other)


def test_accuracy_in_milliseconds_puts_right_answers_on_the_upper_boundary():
    data = flanker.simulate(seed=1, participants=3)
    data = data.assign(rt=1000 * data.rt, error=(data.response != data.target).astype(int))
    recipe = flanker.recipe(data, response="error", target=None, correct=0, unit="ms", variant="pooled")
    assert recipe.formulas == ("rt / 1000 | dec(error == 0) ~ 0 + congruency", "bias = 0.5")


def test_a_users_prior_leaves_the_templates_other_priors_in_place():
    scale, slopes = lmm.prior("constant(1)", "sd"), lmm.prior("normal(0, 1)")
    recipe = Recipe(("y ~ x + (1 | id)",), "bernoulli", {"prior": (scale, slopes)})
    own = lmm.prior("normal(0, 5)")
    assert set(recipe.with_options({"prior": own}).options["prior"]) == {scale, own}
