import math

import pytest

from lmmformula import apa


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (1.5, "1.50"),
        (9.996, "10.0"),
        (0.00628, "0.00628"),
        (8103.1, "8,103"),
        (9.999e7, "1.00 × 10⁸"),
        (2e-5, "2.00 × 10⁻⁵"),
    ],
)
def test_bayes_factors_have_three_digits(value, text):
    assert apa.format_bayes_factor(math.log(value)) == text


def test_bounded_numbers_lose_their_zero_and_no_zero_is_negative():
    assert apa.format_interval(-0.134, 0.9996, 3, bounded=True) == "[-.134, 1.000]"
    assert apa.format_number(-0.001) == "0.00"


def test_grades_are_the_same_both_ways():
    assert [apa.grade_evidence(math.log(x)) for x in (1, 2.9, 1 / 3.1, 1 / 101)] == [
        "anecdotal",
        "anecdotal",
        "moderate",
        "extreme",
    ]
