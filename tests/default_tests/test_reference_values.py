"""Values from mpmath and from BayesFactor; each case names its source. All the data are simulated."""

import json
from pathlib import Path

import pandas as pd
import pytest

import lmmformula as lmm

CASES = json.loads((Path(__file__).parent / "bayes_factors.json").read_text())
PLANS = {"poisson": "none", "jointMulti": "total", "hypergeom": "both", "rows": "rows", "cols": "columns"}


def cases(*kinds):
    chosen = [case for case in CASES if case["kind"] in kinds]
    arguments = [(case["input"], case["expected"]) for case in chosen]
    return pytest.mark.parametrize(("given", "expected"), arguments, ids=[case["id"] for case in chosen])


def close(value):
    return pytest.approx(value, rel=1e-7, abs=1e-7)


def check(result, expected):
    assert result.log_bf10 == close(expected["log_bf10"])
    assert [result.median, *result.interval] == pytest.approx(
        [expected["median"], *expected["ci95"]], rel=1e-5, abs=1e-8
    )


def spell(prior):
    family = f"student_t({prior['df']}, " if prior["family"] == "t" else f"{prior['family']}("
    return f"{family}{prior['location']}, {prior['scale']})"


@cases("ttest")
def test_t_tests(given, expected):
    options = {"alternative": given["alternative"], "prior": spell(given["prior"])}
    if "x" in given:
        result = lmm.ttest(given["x"], given.get("y"), mu=given["mu"], **options)
        assert result.statistics["t"] == close(expected["t"])
    else:
        result = lmm.ttest_from_stats(given["t"], given["n1"], given["n2"], **options)
    check(result, expected)


@cases("ttest_interval")
def test_interval_nulls(given, expected):
    result = lmm.ttest_from_stats(given["t"], given["n1"], given["n2"], null=given["interval"])
    assert result.log_bf10 == close(expected["log_bf_outside_vs_inside"])
    for name in ("log_bf_inside_vs_point", "log_bf_outside_vs_point"):
        assert result.statistics[name] == close(expected[name])


@cases("meta_ttest")
def test_meta_analyses(given, expected):
    check(lmm.meta_ttest(**given | {"prior": given["prior"]["scale"]}), expected)


@cases("pearson", "kendall")
def test_correlations(given, expected):
    method = "kendall" if "tau" in given | expected else "pearson"
    options = {"method": method, "prior": given["kappa"], "alternative": given["alternative"]}
    if "x" in given:
        check(lmm.correlation(given["x"], given["y"], **options), expected)
    else:
        check(lmm.correlation_from_stats(given.get("r", given.get("tau")), given["n"], **options), expected)


@cases("binomial", "proportion_logistic")
def test_proportions(given, expected):
    prior = f"beta({given['a']}, {given['b']})" if "a" in given else f"logistic(0, {given['rscale']})"
    options = {"p0": given["p0"], "prior": prior, "alternative": given["alternative"]}
    check(lmm.binomial_test(given["k"], given["n"], **options), expected)


@cases("contingency")
def test_contingency_tables(given, expected):
    sampling = PLANS[given["fixed_margin"] or given["sampling"]]
    result = lmm.contingency(given["table"], sampling=sampling, prior=given["prior_concentration"])
    assert result.log_bf10 == close(expected["log_bf10"])


@cases("regression_r2")
def test_regressions_from_r_squared(given, expected):
    result = lmm.regression_from_stats(given["r2"], given["n"], given["p"], prior=given["rscale"])
    assert result.log_bf10 == close(expected["log_bf10"])


def by_terms(models):
    return {as_set(terms): value for terms, value in zip(models["terms"], models["log_bf10"], strict=True)}


def as_set(terms):
    return frozenset(frozenset(term.split(":")) for term in terms if "ID" not in term)


@cases("regression")
def test_regressions(given, expected):
    found = by_terms(lmm.regression(given["formula"], given["data"], prior=given["rscale"]).models)
    wanted = {as_set(model["terms"]): model["log_bf10"] for model in expected["models"]}
    assert found == close(wanted | {frozenset(): 0})


@cases("anova", "lm")
def test_analyses_of_variance(given, expected):
    formula = given.get("formula") or "y ~ " + given["models"][-1]
    formula = formula.replace("ID + A:ID + B:ID", "(A + B | ID)").replace("+ ID", "+ (1 | ID)")
    covariates = [name for name in given["data"] if name.startswith("x")]
    data = pd.DataFrame(given["data"])
    if "A*B + (1 | ID)" in formula and data.groupby("ID")["A"].nunique().max() > 1:
        with pytest.warns(lmm.AnalysisWarning, match=r"\(A \+ B \| ID\)"):
            result = lmm.anova(formula, data, prior=given["rscale_fixed"])
    else:
        result = lmm.anova(formula, data, prior=given["rscale_fixed"], covariates=covariates)
    found = by_terms(result.models)
    baseline = 0 if expected["against"] else result.log_bf_groups
    for model in expected["models"]:
        tolerance = max(0.015, model["tolerance_qmc"])  # five times the integrator's target error
        assert found[as_set(model["terms"])] + baseline == pytest.approx(model["log_bf10_qmc"], abs=tolerance)
