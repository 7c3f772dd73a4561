import json
import runpy
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import lmmformula as lmm
from lmmformula.cli.options import as_exclusions
from lmmformula.cli.prior_option import read_priors
from lmmformula.cli.starters import write_starter
from lmmformula.templates.registry import find_template, template_names

RNG = np.random.default_rng(0)
TABLE = pd.DataFrame({"x": RNG.normal(size=60).round(3), "g": ["a", "b"] * 30})
TABLE["y"] = (0.5 * TABLE["x"] + RNG.normal(size=60)).round(3)
QUICK = ["--chains", 2, "--draws", 500, "--cores", 1, "--seed", 4]


@pytest.fixture
def fit(command):
    TABLE.to_csv("data.csv", index=False)
    return lambda *arguments: command("fit", "data.csv", *arguments)


def test_json_is_the_summary_of_the_same_call_in_python(fit):
    options = ["--prior", "normal(0, 2), coef = x", "--link", "sigma=softplus", "--contrast", "g=sum"]
    options += ["--exclude", "far: x > 1.5", "--level", 0.9, "--test", "x", "--save", "fit.nc"]
    status, output, _ = fit("y ~ x + g", "sigma ~ g", *options, *QUICK, "--json")
    expected = lmm.fit(
        ["y ~ x + g", "sigma ~ g"],
        TABLE,
        link={"sigma": "softplus"},
        prior=lmm.prior("normal(0, 2)", coef="x"),
        contrasts={"g": "sum"},
        exclude={"far": "x > 1.5"},
        chains=2,
        draws=500,
        seed=4,
    )
    printed = json.loads(output)
    assert status == 0
    assert printed.pop("bayes_factors")["x"]["log_bf10"] == expected.bayes_factor("x").log_bf10
    assert printed == expected.summary(0.9).to_dict() | {"bayes_factor_notes": []}
    assert lmm.load("fit.nc").fixef().equals(expected.fixef())


def test_bayes_factors_are_printed_on_request_and_are_in_the_report(fit):
    assert "BF₁₀" not in fit("y ~ x", *QUICK, "--report", "out.html")[1]
    assert "BF₁₀" in Path("out.html").read_text("utf-8")
    assert "BF₁₀" in fit("y ~ x", *QUICK, "--bayes-factors")[1]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("normal(0, 1)", [lmm.prior("normal(0, 1)")]),
        ("exponential(2), class=sd, group=id", [lmm.prior("exponential(2)", "sd", group="id")]),
        ("prior(normal(0, 1), b, coef = a:b, lb = -1)", [lmm.prior("normal(0, 1)", coef="a:b", lb=-1)]),
        ("set_prior('normal(0,1)', class='b', dpar=\"sigma\")", [lmm.prior("normal(0, 1)", dpar="sigma")]),
        ("prior(lkj(2), cor) + prior(cauchy(0, 1))", [lmm.prior("lkj(2)", "cor"), lmm.prior("cauchy(0, 1)")]),
        (
            "c(prior(lkj(2), cor), prior(cauchy(0, 1)))",
            [lmm.prior("lkj(2)", "cor"), lmm.prior("cauchy(0, 1)")],
        ),
    ],
)
def test_priors_are_read_as_brms_writes_them(text, expected):
    assert read_priors(text) == expected


def test_follow_ups_are_printed_and_are_in_the_json_and_the_text(fit):
    options = ["y ~ x + g", *QUICK, "--means", "g", "--pairs", "g", "--planned", "b vs a=-1,1"]
    printed = json.loads(fit(*options, "--text", "--json")[1])
    (row,) = printed["follow_ups"]["pairs_g"]["rows"]
    assert row["estimate"] == pytest.approx(printed["parameters"]["b_gb"]["estimate"]) and row["bf10"] > 0
    assert [row["g"] for row in printed["follow_ups"]["means_g"]["rows"]] == ["a", "b"]
    assert "In planned contrasts of g" in printed["text"]
    output = fit(*options, "--no-bayes-factors")[1]
    assert "b vs a" in output and "Estimated mean y by g" in output and "BF₁₀" not in output


def test_only_words_before_a_colon_are_a_reason():
    conditions = ["block %in% 1: 3", "key == 'a: b'", "too fast: rt < 0.1", "too fast: rt2 < 0.1"]
    assert as_exclusions(conditions) == {
        **{condition: condition for condition in conditions[:2]},
        "too fast": "(rt < 0.1) | (rt2 < 0.1)",
    }


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--report", "data.csv"], "would overwrite the input"),
        (["--save", "./data.csv"], "would overwrite the input"),
        (["--save", "notes.txt"], "It was left as it is"),
        (["--report", "notes.txt"], "must end in .html"),
        (["--report", "absent/out.html"], "there is no folder"),
        (["--report", "out.html", "--save", "out.html"], "both name"),
        (["--prior", "normal(0, 1), clas = b"], "Did you mean 'class'?"),
        (["--prior", "b ~ normal(0, 1)"], "as brms does"),
        (["--prior", "normal(0, 1), coef = z"], "matches no parameter"),
        (["--family", "gausian"], "Did you mean 'gaussian'?"),
        (["--contrast", "sum"], "COLUMN=CODING"),
        (["--exclude", "x = 1"], "=="),
        (["--pairs", "xx"], "no predictor 'xx'"),
        (["--by", "g"], "name a factor"),
        (["--level", 95], "between 0 and 1"),
        (["notes.txt"], "put the pattern in quotes"),
    ],
)
def test_bad_input_is_refused_before_sampling_and_changes_no_file(fit, monkeypatch, arguments, message):
    Path("notes.txt").write_text("mine")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    monkeypatch.setattr(lmm.Model, "fit", lambda *_, **__: pytest.fail("it sampled"))
    status, output, errors = fit("y ~ x", *arguments)
    assert (status, output) == (2, "")
    assert message in errors
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_the_priors_can_be_shown_without_fitting(fit):
    _, output, _ = fit("y ~ x", "--prior", "normal(0, 3)", "--show-priors", "--json")
    assert json.loads(output)["priors"]["b_x"]["prior"] == "normal(0, 3)"


def test_a_demo_finds_the_simulated_slope(command):
    status, output, _ = command("demo", "--variant", "correlated", "--json")
    slope = json.loads(output)["parameters"]["b_angle"]
    assert status == 0
    assert abs(slope["estimate"] - 0.0061) < 4 * slope["est_error"]


def test_a_starter_script_runs_on_a_file_and_is_never_replaced(command):
    name = "a'b.csv" if sys.platform == "win32" else 'a"b.csv'  # Windows forbids the double quote
    find_template("mental_rotation").simulate(seed=1, participants=8, repeats=4).to_csv(name)
    assert command("new", "mental-rotation", "--data", name)[0] == 0
    script = Path("mental_rotation.py")
    script.write_text(edited := script.read_text().replace('variant="exgaussian"', 'variant="correlated"'))
    assert runpy.run_path(str(script))["fit"].summary().to_dict()["observations"] == 160
    assert "Derived quantities" in Path("mental_rotation.html").read_text("utf-8")
    assert command("new", "mental_rotation")[0] == 2
    assert script.read_text() == edited


@pytest.mark.parametrize("name", template_names())
def test_every_templates_starter_makes_a_call_that_suits_its_simulation(name, command, monkeypatch):
    class CheckedError(Exception):
        pass

    def stop(*_, **__):
        raise CheckedError

    assert name in command("new")[1]
    monkeypatch.setattr(lmm.Model, "fit", stop)
    with pytest.raises(CheckedError):
        exec(write_starter(find_template(name), None, name), {})


def test_an_spss_file_goes_to_an_anova_report(command, shared):
    formula = "Days_One_to_Seven_Number_of_Intrusions ~ Condition"
    data = shared("data/fetched/as_saved/james2015_experiment2.sav")
    assert command("anova", data, formula, "--report", "out.html")[0] == 0
    assert "Reactivation+Tetris (18)" in Path("out.html").read_text("utf-8")


@pytest.mark.slow
def test_four_psychopy_files_go_to_a_wiener_report(command, shared):
    formula = "dots_keyboard_response.rt | dec(dots_keyboard_response.keys == 'j') ~ direction + (1 | file)"
    options = ["--family", "wiener", "--exclude", "practice: is.na(main_blocks_loop.thisN)", "--seed", 1]
    folder = shared("data/fetched/as_saved/psychopy_rdk")
    assert command("fit", folder, formula, "bias ~ cue", *options, "--report", "out.html")[0] == 0
    page = Path("out.html").read_text("utf-8")
    assert "<strong>Converged." in page
    assert "626 rows, from 4 levels of file" in page
