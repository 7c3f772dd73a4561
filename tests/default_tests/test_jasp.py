"""Every value that JASP's own tests and examples expect."""

import json
import re
from functools import cache

import pytest

import lmmformula as lmm

from ..cases import SHARED
from .independent import integrate_ab

FILE = SHARED / "reference/jasp.json"
CASES = json.loads(FILE.read_text("utf-8")) if FILE.exists() else []
pytestmark = pytest.mark.filterwarnings("ignore::lmmformula.AnalysisWarning")


def path(name="test.csv"):
    return str(SHARED / "data/jasp" / name)


def model(result, *terms):
    return result.models.bf10[result.models.terms.map(set) == set(terms)].item()


def rm(*columns):
    return lmm.from_wide(path(), columns, within="RM", response="y")


def beer():
    wide = lmm.read(path("AnovaRepeatedMeasures.csv"))
    cells = {x: (x[:4], x[4:]) for x in wide if re.match("beer|wine|wate", x)}
    cells = {x: (drink, rest.removeprefix("r")[:3]) for x, (drink, rest) in cells.items()}
    return lmm.from_wide(wide, cells, within=["Drink", "Imagery"], response="y", id="participant")


@cache
def albums():
    options = {"prior": 0.354, "inclusion": "all", "model_prior": "beta_binomial(1, 1)"}
    return lmm.regression("sales ~ adverts * airplay", path("Album_Sales.csv"), **options)


def equivalence(what):
    """JASP's paired test is wrong, as the file's notes say; the mass inside is from direct integration."""
    design, _, wanted = what.partition(": ")
    x, options = {
        "independentsamplesttest": (["contNormal ~ contBinom"], {"null": (-0.05, 0.05)}),
        "onesamplettest": (["contNormal"], {"null": (-0.05, 0.05)}),
        "pairedsamplesttest": (["contNormal", "contGamma"], {"null": (-1.5, 0), "paired": True}),
    }[design]
    result = lmm.ttest(*x, data=path(), prior=0.707, against="all", **options)
    mass = result.statistics["posterior_inside"]
    assert result.bf01 == pytest.approx(mass / result.statistics["prior_inside"])
    return mass if "mass" in wanted else result.bf01


def ranks(what, x, **options):
    result = lmm.ttest(x, data=path(), method="rank", alternative="greater", prior=0.707, **options)
    return result.statistics["W"] if what == "W" else result.bf10


def ab(what):
    alternative = {"BF+0": "greater", "BF-0": "less", "BF10": "two-sided"}[what[:4]]
    counts = (5, 25, 10, 27) if "5/25" in what else lmm.read(path("ab_data.csv")).iloc[-1]
    return lmm.ab_test(*counts, alternative=alternative).bf10


def meta(what):
    result = lmm.meta_analysis("yi", "sei", data=path("bcg.csv"), prior=0.707)
    return (
        result.models.probability.iloc[3] if what.startswith("P(") else result.effects.bf10["heterogeneity"]
    )


def alpha(what):
    result = lmm.reliability(path("ASRM_Mania_Scale.csv"))
    row = result.to_frame().loc["alpha"]
    return {"alpha": row.estimate, "alpha lower HDI": row.lower, "P(alpha > .7)": result.probability(0.7)}[
        what
    ]


def regression_options(what):
    if what.startswith("BFincl"):
        return albums().effects.bf10[what.split()[1].rstrip(";")]
    formula, prior = "contNormal ~ contGamma + contExpon + contcor1", "beta_binomial(2, 3)"
    models = lmm.regression(formula, path(), prior=0.354, model_prior=prior).models
    return models.probability[models.terms == ()].item()


def bf_model(what):
    models = lmm.anova("contNormal ~ facGender * contBinom", path()).models
    return models.bf_model[models.terms == ("facGender",)].item()


def with_null(what):
    options = {
        "prior": 0.8,
        "group_prior": 0.8,
        "covariate_prior": 0.3,
        "covariates": "contcor1",
        "null": "RM",
    }
    formula = "y ~ RM + facGender + contcor1 + (1 | id)"
    return model(lmm.anova(formula, rm("contNormal", "contGamma"), **options), "RM", "facGender")


# For the cases that the file describes only in words, by how their analysis begins.
DESCRIBED = {
    "Mann-Whitney": lambda what: ranks(what, "contNormal ~ contBinom"),
    "Wilcoxon": lambda what: ranks(what, what.split()[1].rstrip(","), mu=1),
    "equivalence": equivalence,
    "contingency": lambda what: lmm.contingency("~ facExperim + contBinom", data=path()).cramers_v[
        "median_yates"
    ],
    "ANOVA: inclusion": lambda what: lmm.anova(
        "contNormal ~ facFive * contBinom", path(), inclusion="all"
    ).effects.bf10[what.split()[0]],
    "ANOVA: BF_M": bf_model,
    "ANOVA: single": lambda what: (
        lmm.anova("contNormal ~ facGender * facFive", path())
        .coefficients("facGender + facFive")
        .estimate["facGender[m]"]
    ),
    "ANCOVA": lambda what: lmm.anova(
        "contcor2 ~ facGender * contcor1", path(), covariates="contcor1"
    ).estimates.estimate["contcor1"],
    "RM ANOVA": with_null,
    "regression: beta": regression_options,
    "regression: model": lambda what: albums().estimates.loc[
        what.split()[0], "estimate" if " mean" in what else "est_error"
    ],
    "regression: WLS": lambda what: lmm.regression(
        "contNormal ~ contGamma", path(), prior=0.354, weights="facFifty"
    ).effects.bf10.item(),
    "A/B": ab,
    "meta-analysis": meta,
    "reliability": alpha,
}
INTEGRATED_MASS = 0.9968168
# JASP's one-sided A/B tests divide a few importance draws by Laplace's approximation, and so do not average
# to its two-sided test, as they must. These three are 2.4% to 8.7% from the double integral, which replaces
# them.
APPROXIMATED = {
    "BF+0, N(0,1) on log odds ratio, last row of file": ((2, 4, 3, 4), 0, 12),
    "BF-0, N(0,1) on log odds ratio, last row of file": ((2, 4, 3, 4), -12, 0),
    "BF+0, 5/25 vs 10/27": ((5, 25, 10, 27), 0, 12),
}


@pytest.mark.skipif(not CASES, reason="JASP's values and data are not in ../shared")
@pytest.mark.parametrize(
    "case", CASES or [{"analysis": "", "what": ""}], ids=lambda x: f"{x['analysis']}: {x['what']}"
)
def test_jasps_value_is_met(case):
    expected = case.get("independent", case["jasp"])
    if case["call"] and "only inclusion" not in case["what"]:
        call = re.sub(r'"([\w.]+\.csv)"', r'path("\1")', case["call"])
        found = eval(call, {"lmm": lmm, "path": path, "model": model, "rm": rm, "beer": beer})
    else:
        found = next(run for start, run in DESCRIBED.items() if case["analysis"].startswith(start))(
            case["what"]
        )
        if str(INTEGRATED_MASS) in case.get("note", ""):
            paired = {
                x["what"].split(": ")[1][:6]: x["jasp"] for x in CASES if x["what"].startswith("pairedsamp")
            }
            expected *= INTEGRATED_MASS / paired["poster"]
    if case["what"] in APPROXIMATED:
        assert found == pytest.approx(integrate_ab(*APPROXIMATED[case["what"]]), rel=1e-6)
        return
    assert found == pytest.approx(expected, rel=case["rel_tolerance"], abs=0)
