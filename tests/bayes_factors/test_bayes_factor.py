import math

import pytest

import lmmformula as lmm

BARE = lmm.BayesFactor(
    log_bf10=-math.log(4),
    log_bf10_se=0.02,
    test="test of a term",
    effect="the effect of angle",
    symbol="b",
    alternative="greater",
    h1="b > 0",
    h0="b = 0",
    prior="Normal(0, 1)",
    method="bridge sampling",
)


def test_the_text_names_the_winner_the_direction_the_prior_and_the_error():
    assert "under H₀ as under H₊, BF₀₊ = 4.00 (±2.0%), which is moderate evidence for H₀" in BARE.text()
    assert "Normal(0, 1), restricted to b > 0" in BARE.text()
    assert "BF₊₀       0.250" in str(BARE)
    assert "median" not in BARE.to_dict()


@pytest.mark.parametrize("part", ["median", "interval", "curves", "robustness", "sequential"])
def test_an_absent_part_is_a_clear_error(part):
    with pytest.raises(lmm.Error, match="this test of a term has no"):
        getattr(BARE, part)
