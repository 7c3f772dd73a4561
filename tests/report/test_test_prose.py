"""The reporting stage of van Doorn et al.'s (2021) guidelines, as a checklist for the simple tests' text.

Only authors can state the goal of a study, justify a prior other than the default, or share their data.
"""

import re

import numpy as np
import pandas as pd
import pytest

import lmmformula as lmm

RNG = np.random.default_rng(2)
WIDE = pd.DataFrame(
    RNG.normal(50, 10, (45, 3)) + RNG.normal(0, 10, (45, 1)) + [0, 8, 0], columns=["pre", "post", "stress"]
)
WIDE = WIDE.assign(arm=["control", "drug"] * 22 + ["drug"], stress=WIDE.stress.mask(WIDE.index == 4))
LONG = lmm.from_wide(WIDE, ["pre", "post"], within="time", response="score")
NUMBER = r"-?[\d.,]+"
CHECKLIST = {
    "the analysis is named": r"Bayesian",
    "the hypotheses are stated": r"compared H. \(.+\) with H₀ \(.+\)|compared \d+ models|Four models",
    "the prior is stated, with its source": r"prior.* the default|default priors were",
    "the Bayes factor says which way it points": rf"BF(?:[₁₊₋]₀|₀[₁₊₋]|incl|excl) = {NUMBER}",
    "it is interpreted as graded evidence": r"(anecdotal|moderate|strong|extreme) evidence (for|against)",
    "its robustness is assessed": r"With a prior \w+ of|With priors half and twice",
    "the effect is estimated with an interval": rf"{NUMBER}, 95% CrI \[{NUMBER}, {NUMBER}\]",
    "the kind of interval is named": r"equal-tailed",
    "the sample is described": r"\b[nN] = \d|\d+ (participants|studies|of \d+)",
}
OF_MEANS = {
    "descriptives are in the data's units": rf"M = {NUMBER}.*SD = {NUMBER}",
    "assumptions are checked": r"skewness of",
}
CALLS = {
    "paired": (lambda: lmm.ttest("post", "pre", data=WIDE, paired=True, alternative="greater"), OF_MEANS),
    "independent": (
        lambda: lmm.ttest("stress ~ arm", data=WIDE),
        OF_MEANS | {"missing data are counted": "1 was dropped"},
    ),
    "equivalence": (lambda: lmm.ttest("pre ~ arm", data=WIDE, null=(-3, 3), units="raw"), OF_MEANS),
    "rank": (lambda: lmm.ttest("pre ~ arm", data=WIDE, method="rank"), {"medians are given": "Mdn = "}),
    "anova": (
        lambda: lmm.anova("score ~ time * arm", LONG),
        OF_MEANS | {"people are counted": "45 participants"},
    ),
    "regression": (
        lambda: lmm.regression("post ~ pre + arm", WIDE, null="stress"),
        OF_MEANS | {"slopes have a sign": r"pre, b = 0\.\d"},
    ),
    "partial": (
        lambda: lmm.correlation("pre", "post", data=WIDE, control="stress"),
        {"controls are named": "controlling for stress"},
    ),
    "table": (lambda: lmm.contingency([[20, 9, 4], [11, 25, 8]]), {"strength is given": "Cramér's V"}),
    "multinomial": (lambda: lmm.multinomial_test([18, 31, 11]), {}),
    "ab": (lambda: lmm.ab_test(5, 25, 10, 27), {"shares are given": r"20\.0%"}),
    "meta": (lambda: lmm.meta_analysis([0.1, 0.5, 0.3], [0.1, 0.2, 0.15]), {}),
}


@pytest.mark.parametrize("name", CALLS)
def test_the_text_meets_the_checklist_in_plain_words(name):
    call, own = CALLS[name]
    text = call().text()
    assert [point for point, pattern in (CHECKLIST | own).items() if not re.search(pattern, text)] == []
    assert not re.search(r"levels of id|\w_\w|\w:\w|`|~|\bnan\b|  | \.\s|\.\.|\(\)", text)
    for symbol in re.findall(r"where (\S+) is", text):  # whatever is defined is also reported
        assert f"of {symbol} was" in text


def test_the_direction_in_words_is_that_of_the_data():
    gain = (WIDE.post - WIDE.pre).mean()
    assert (
        f"{gain:.2f} lower for pre (M = {WIDE.pre.mean():.2f}" in lmm.ttest("score ~ time", data=LONG).text()
    )
    assert "score was higher for post than for pre by" in lmm.anova("score ~ time", LONG).text()


def test_one_terms_evidence_reads_as_a_sentence():
    text = lmm.anova("score ~ time * arm", LONG).bayes_factor("time:arm").text()
    assert "compared H₁ (models with time × arm) with H₀ (matched models without it)." in text


def test_doubtful_assumptions_reach_the_text_and_the_verdict(tmp_path, read_page):
    skewed = lmm.ttest(np.exp(2 * RNG.normal(size=80)))
    assert "normality is doubtful" in skewed.text()
    assert "an assumption is in doubt" in read_page(skewed.report(tmp_path / "out.html")).sections["verdict"]
    assert "equal variances are doubtful" in lmm.ttest(RNG.normal(0, 1, 50), RNG.normal(0, 4, 50)).text()
    assert sum("doubtful" in lmm.ttest(*RNG.normal(size=(2, 30))).text() for _ in range(200)) <= 4
