import dataclasses
import re

import numpy as np
import pandas as pd
import pytest

import lmmformula as lmm

LEVELS = ["=1+1", "$x_1$", 'a"b', "左向き"]
FORMULA = '`$y_1$` ~ `<script>` + x + (1 | `a"b`)'
QUICK = {"chains": 2, "draws": 500, "cores": 1}


def simulate():
    rng = np.random.default_rng(2)
    person = np.repeat(np.arange(12), 10)
    x = rng.normal(size=120)
    y = 5 + 0.3 * x + rng.normal(size=12)[person] + rng.normal(size=120)
    y[:3], x[2:5] = -50, np.nan
    condition = pd.Categorical.from_codes(person % 4, LEVELS)
    return pd.DataFrame({"$y_1$": y, "<script>": condition, "x": x, 'a"b': person, "secret": "a name"})


@pytest.fixture(scope="module")
def fit():
    prior = [lmm.prior("normal(0, 2)", class_="sd"), lmm.prior("gamma(2, 1)", class_="sigma")]
    return lmm.fit(FORMULA, simulate(), prior=prior, exclude={"slips": "`$y_1$` < -9"}, seed=3, **QUICK)


@pytest.fixture(scope="module")
def page(fit, tmp_path_factory, read_page):
    return read_page(fit.report(tmp_path_factory.mktemp("report") / "fit.html", embed_data=True))


def test_the_method_states_the_rows_priors_coding_and_sampler(fit):
    text = fit.text(bayes_factors=False)
    for claim in (
        "Of 120 observations, 5 (4.2%) were left out, in this order: 3 for slips (`$y_1$` < -9)",
        "and 2 for missing",
        '115 observations from 12 groups defined by a"b (5 to 10 each)',
        "with =1+1 as the reference",
        'that we set were normal(0, 2) above 0 for the SD of the intercepts across groups defined by a"b',
        "gamma(2, 1) for the residual SD.",
        f"{fit.priors['b_x'].distribution} for the coefficient of x",
        "2 chains of 500 draws",
        "seed 3",
        f"lmmformula {lmm.__version__}",
        f"NumPy {np.__version__}",
    ):
        assert claim in text
    assert "Bayes factor" not in text


def test_the_results_give_the_mean_and_quantiles_of_the_draws(fit):
    found = re.search(r"x, b = (\S+), 80% CrI \[(\S+), (\S+)\]", fit.text(level=0.8, bayes_factors=False))
    draws = fit.idata.posterior["b_x"].to_numpy()
    expected = [draws.mean(), *np.quantile(draws, [0.1, 0.9])]
    assert [float(x) for x in found.groups()] == pytest.approx(expected, abs=0.005)


def test_the_verdict_comes_first_and_a_missing_slope_is_a_caution(page):
    order = ["verdict", "cautions", "data", "estimates", "bayes-factors", "figures", "robustness", "text"]
    assert list(page.sections) == [*order, "script"]
    assert page.sections["verdict"].strip().startswith("Converged.")
    assert "lacks the varying slope" in page.sections["cautions"]


def test_each_bayes_factor_is_stated_in_the_direction_that_it_points(fit, page):
    for term, log_bf10 in fit.tests()["log_bf10"].items():
        side, name = ("for", "BF₁₀") if log_bf10 > 0 else ("against", "BF₀₁")
        found = re.search(
            rf"{side} an effect of {re.escape(term.strip('`'))} \({name} = ([\d.,]+)[);]",
            page.sections["text"],
        )
        assert float(found[1].replace(",", "")) == pytest.approx(np.exp(abs(log_bf10)), rel=0.005)


def test_hostile_names_stay_text(page):
    assert "script" not in {tag for tag, _ in page.tags}
    assert all(level in page.sections["data"] for level in LEVELS)
    assert not any("<script" in image or "Oblique" in image for image in page.images)
    assert any("IPAexGothic" in image for image in page.images)
    assert "'=1+1" in page.downloads["factors.csv"]
    assert r"\$y\_1\$" in page.downloads["numbers.tex"]


@pytest.mark.filterwarnings("ignore:.*no varying slope")
def test_the_reports_script_gives_the_same_draws_and_bayes_factors_from_a_frame(fit, page, run_script):
    again = run_script(page.script)["fit"]
    assert again.summary().to_dict() == fit.summary().to_dict()
    assert again.tests().equals(fit.tests())
    assert "secret" not in page.script
    assert "whoever has this report has them too" in page.sections["script"]


def test_a_script_reads_its_file_again_and_holds_the_seed_that_was_drawn(tmp_path, run_script):
    simulate().to_csv(path := tmp_path / "data.csv", sep=";", decimal=",", index=False)
    formulas = ["`$y_1$` ~ `<script>`", "sigma ~ 1"]
    fit = lmm.fit(
        formulas, path, contrasts={"<script>": "sum"}, link={"sigma": "softplus"}, warmup=200, **QUICK
    )
    assert "DataFrame" not in fit.script()
    assert run_script(fit.script())["fit"].summary().to_dict() == fit.summary().to_dict()
    assert "with sum contrasts" in fit.text(bayes_factors=False)
    with pytest.raises(lmm.Error, match="would overwrite the input"):
        fit.tables(bayes_factors=False)["estimates"].save(path)


def test_a_loaded_fit_has_the_same_text_and_script(fit, tmp_path):
    fit.save(tmp_path / "fit.nc")
    loaded = lmm.load(tmp_path / "fit.nc")
    assert loaded.text(bayes_factors=False) == fit.text(bayes_factors=False)
    assert loaded.script() == fit.script()


def test_a_fit_that_has_not_converged_says_so_and_gives_no_bayes_factor(fit, tmp_path, read_page):
    diverged = dataclasses.replace(fit.convergence, divergences=40)
    broken = lmm.Fit(dataclasses.replace(fit._posterior, convergence=diverged, cache={}))
    page = read_page(broken.report(tmp_path / "out.html"))
    assert page.sections["verdict"].strip().startswith("Not converged")
    assert "40 of 1,000 draws diverged" in page.sections["verdict"]
    assert "has not converged" in page.sections["bayes-factors"]
    assert "should not be relied on" in page.sections["text"]
    assert "BF₁₀" not in "".join(page.sections.values())
