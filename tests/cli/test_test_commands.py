import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import lmmformula as lmm

RNG = np.random.default_rng(0)
TABLE = pd.DataFrame(RNG.normal(size=(24, 3)).round(3), columns=["pre", "post", "age"]).assign(
    group=["a", "b"] * 12, sex=["f"] * 10 + ["m"] * 14
)
LONG = lmm.from_wide(TABLE, ["pre", "post"], within="time", response="y")
WIDE = ["--within", "time", "--cell", "pre", "--cell", "post"]


@pytest.fixture
def run(command):
    TABLE.to_csv("data.csv", index=False)
    return command


@pytest.mark.parametrize(
    ("arguments", "call"),
    [
        (
            ["ttest", "pre ~ group", "--alternative", "less", "--prior", "1", "--exclude", "age > 1"],
            lambda: lmm.ttest("pre ~ group", data=TABLE, alternative="less", prior=1, exclude="age > 1"),
        ),
        (
            ["ttest", "post", "pre", "--paired", "--null", "-0.1", "0.1"],
            lambda: lmm.ttest("post", "pre", data=TABLE, paired=True, null=(-0.1, 0.1)),
        ),
        (
            ["correlation", "pre", "age", "--method", "kendall"],
            lambda: lmm.correlation("pre", "age", data=TABLE, method="kendall"),
        ),
        (
            ["ttest", "post", "pre", "--paired"],
            lambda: lmm.ttest("post", "pre", data=TABLE, paired=True),
        ),
        (["correlation"], lambda: lmm.correlation(TABLE)),
        (
            ["anova", "pre ~ group + age", "--covariate", "age"],
            lambda: lmm.anova("pre ~ group + age", TABLE, covariates="age"),
        ),
        (["anova", "y ~ time + (1 | id)", *WIDE], lambda: lmm.anova("y ~ time + (1 | id)", LONG)),
        (["regression", "post ~ pre + age"], lambda: lmm.regression("post ~ pre + age", TABLE)),
        (["binomial", "sex", "--p0", "0.4"], lambda: lmm.binomial_test("sex", data=TABLE, p0=0.4)),
        (["contingency", "~ group + sex"], lambda: lmm.contingency("~ group + sex", data=TABLE)),
        (
            ["ttest", "pre + post ~ group", "--null", "-1", "1", "--units", "raw", "--against", "all"],
            lambda: lmm.ttest("pre + post ~ group", data=TABLE, null=(-1, 1), units="raw", against="all"),
        ),
        (
            ["ttest", "pre ~ sex", "--method", "rank"],
            lambda: lmm.ttest("pre ~ sex", data=TABLE, method="rank"),
        ),
        (["correlation", "--control", "sex"], lambda: lmm.correlation(TABLE, control="sex")),
        (
            [
                "regression",
                "post ~ pre * sex",
                "--inclusion",
                "all",
                "--model-prior",
                "beta_binomial(1, 1)",
                "--weights",
                "exp(age)",
            ],
            lambda: lmm.regression(
                "post ~ pre * sex",
                TABLE,
                inclusion="all",
                model_prior="beta_binomial(1, 1)",
                weights="exp(age)",
            ),
        ),
        (
            ["multinomial", "sex", "--p", "m=0.3,f=0.7"],
            lambda: lmm.multinomial_test("sex", {"m": 3, "f": 7}, data=TABLE),
        ),
        (["ab", "sex ~ group"], lambda: lmm.ab_test("sex ~ group", data=TABLE)),
        (["reliability", "pre:age"], lambda: lmm.reliability(TABLE, ["pre", "post", "age"])),
        (["meta", "pre", "exp(age)"], lambda: lmm.meta_analysis("pre", "exp(age)", data=TABLE)),
        (["describe", "y ~ time", *WIDE], lambda: lmm.describe("y ~ time", LONG, id="id")),
    ],
)
def test_a_subcommand_gives_what_its_function_does(run, arguments, call):
    command, *rest = arguments
    expected = call()
    status, output, _ = run(command, "data.csv", *rest, "--json")
    assert status == 0
    assert json.loads(output)["text"] == expected.text()
    assert run(command, "data.csv", *rest)[1] == f"{expected}\n\n{expected.text()}\n"


def test_counts_need_no_file(run):
    assert json.loads(run("binomial", "4", "15", "--json")[1])["mean"] == pytest.approx(5 / 17)
    assert json.loads(run("ab", 5, 25, 10, 27, "--json")[1]) == lmm.ab_test(5, 25, 10, 27).to_dict()
    assert (
        json.loads(run("multinomial", 3, 9, "--p", "1,2", "--json")[1])["bf10"]
        == lmm.multinomial_test([3, 9], [1, 2]).bf10
    )


def test_planned_contrasts_and_means_are_printed_and_scores_replace_no_file(run):
    asked = ["--pairs", "group", "--by", "sex", "--planned", "b first=-1,1", "--means", "group"]
    output = run("anova", "data.csv", "pre ~ group * sex", *asked)[1]
    assert "Planned contrasts of group by sex" in output
    assert "For sex m, the contrast “b first” was" in output
    assert "Estimated means of pre by sex and group" in output
    status, _, message = run("scores", "data.csv", "data.csv", "--scale", "both=pre,post")
    assert status == 2
    assert "no data are replaced" in message


def test_post_hoc_pairs_join_the_json(run):
    pair = json.loads(run("anova", "data.csv", "pre ~ group", "--pairs", "group", "--json")[1])["pairs"][0]
    assert pair["log_bf10"] == pytest.approx(lmm.ttest("pre ~ group", data=TABLE).log_bf10)


def test_reading_options_reach_the_reader(run):
    TABLE.assign(pre=[-99, *TABLE["pre"][1:]]).to_csv("coded.csv", index=False, sep=";", decimal=",")
    output = run("ttest", "coded.csv", "pre", "--read", "missing=-99", "--read", "decimal=,", "--json")[1]
    assert json.loads(output)["log_bf10"] == pytest.approx(lmm.ttest(TABLE["pre"][1:]).log_bf10)


@pytest.mark.filterwarnings("default")
def test_warnings_stay_off_standard_output(run):
    _, output, errors = run("ttest", "data.csv", "pre", "group == 'a'", "--independent", "--json")
    assert json.loads(output)["statistics"]["n2"] == 24
    assert errors.startswith("Warning: ")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["ttest", "absent.csv", "pre"], "absent.csv"),
        (["ttest", "data.csv", "pre ~ grop"], "Did you mean 'group'"),
        (["ttest", "data.csv", "pre", "post"], "--paired or --independent"),
        (["ttest", "data.csv", "pre", "post", "--paired", "--independent"], "contradict"),
        (["ttest", "data.csv", "pre", "--prior", "wide"], "0.707, 1 and 1.414"),
        (["ttest", "pre ~ group", "data.csv"], "the data file comes first"),
        (["anova", "data.csv", "pre", "~", "group"], "in quotes"),
        (["fit", "data.csv", "pre", str(Path.home()), "group"], "in quotes"),
        (["correlation", "data.csv", "pre,post"], "spaces between"),
        (["ttest", "data.csv", "pre", "--mu", "abc"], "--mu"),
        (["ttest", "data.csv", "pre", "--read", "colour=red"], "decimal"),
        (["anova", "data.csv", "pre ~ group +"], "^"),
        (["anova", "data.csv", "y ~ time", "--within", "time"], "--cell"),
        (["anova", "data.csv", "pre ~ age"], "covariates= is --covariate"),
        (["binomial", "9", "5"], "more successes"),
    ],
)
def test_bad_input_exits_with_status_2_and_a_message(run, arguments, message):
    status, output, errors = run(*arguments, "--json")
    assert (status, output) == (2, "")
    assert message in errors


def test_help_loads_no_numerical_library():
    command = [sys.executable, "-X", "importtime", "-m", "lmmformula", "--help"]
    finished = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "ttest" in finished.stdout
    assert "numpy" not in finished.stderr
