"""Numbers as APA style writes them, including Bayes factors too large for a float."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

_SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")
VISIBLE_ERROR = 5e-4  # a smaller numerical error would print as 0.0%
# Jeffreys's grades, with the labels of Lee and Wagenmakers (2013), by their lower limits.
GRADES = ((1, "anecdotal"), (3, "moderate"), (10, "strong"), (30, "very strong"), (100, "extreme"))


def format_number(value: float, decimals: int = 2, *, bounded: bool = False) -> str:
    """Round a number. A `bounded` one cannot exceed 1 in size, and so has no leading zero."""
    text = f"{value:z,.{decimals}f}"
    return text.replace("0.", ".", 1) if bounded and abs(value) < 1 else text


def decimals_for(spread: float, least: int = 2) -> int:
    """Count the decimals that show two digits of `spread`, such as an interval's width."""
    return max(least, 1 - math.floor(math.log10(spread))) if 0 < spread < math.inf else least


def format_interval(lower: float, upper: float, decimals: int = 2, *, bounded: bool = False) -> str:
    """Write an interval in square brackets."""
    return "[{}, {}]".format(*(format_number(end, decimals, bounded=bounded) for end in (lower, upper)))


def format_probability(value: float) -> str:
    """Write three decimals, without ever rounding to impossible or certain: '.042', '< .001'."""
    return (
        "< .001" if value < 0.0005 else "> .999" if value >= 0.9995 else format_number(value, 3, bounded=True)
    )


def format_level(level: float) -> str:
    """Write an interval's level: '95%'."""
    return f"{100 * level:g}%"


def format_bayes_factor(log_value: float) -> str:
    """Write a Bayes factor, given its natural log, to at least three digits: '1.50', '1.46 × 10³⁵⁰'."""
    if not math.isfinite(log_value):
        return f"{math.exp(log_value):g}"
    power = log_value / math.log(10)
    if -3 <= power < 5:
        value = math.exp(log_value)
        rounded_power = math.floor(math.log10(float(f"{value:.3g}")))
        return format_number(value, max(0, 2 - rounded_power))
    exponent = math.floor(power)
    mantissa, carry = f"{10 ** (power - exponent):.2e}".split("e")
    return f"{mantissa} × {format_power_of_ten(exponent + int(carry))}"


def format_power_of_ten(exponent: int) -> str:
    """Write '10⁻⁶' as plain text, which needs no markup in a terminal or a figure."""
    return f"10{str(exponent).translate(_SUPERSCRIPTS)}" if exponent else "1"


def grade_evidence(log_value: float) -> str:
    """Name the strength of a Bayes factor, whichever way it points: 'moderate'."""
    return [name for limit, name in GRADES if abs(log_value) >= math.log(limit) or limit == 1][-1]


def join_words(words: Iterable[str]) -> str:
    """Join as in a sentence: 'a and b', 'a, b, and c'."""
    *rest, last = words
    return " and ".join([*rest, last]) if len(rest) < 2 else f"{', '.join(rest)}, and {last}"


def as_plain(value: Any) -> Any:
    """Convert to the types of strict JSON, in which a number that is not finite is `None`."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): as_plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [as_plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
