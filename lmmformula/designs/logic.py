"""Comparisons and three-valued logic. A truth value is 0, 1 or NaN."""

from typing import Any

import numpy as np

from ..arrays import Floats
from ..errors import did_you_mean, list_some
from ..formula import Expression, Literal
from ..formula.arithmetic import COMPARISONS
from ..formula.syntax import unbracket
from ..io.column_types import tidy_cell
from .cleaning import number_in, refuse_variants, spelling_key
from .scope import Scope
from .values import Factor, Numbers, factor_of, level_name


def truth(frame: Scope, node: Expression) -> Floats:
    """Evaluate a condition. As in R, any number but 0 is true."""
    return np.abs(np.sign(frame.numbers(node)))


def both(left: Floats, right: Floats) -> Floats:
    """R's `&`: false if either side is false, even where the other is missing."""
    return np.where((left == 0) | (right == 0), 0.0, left * right)


def either(left: Floats, right: Floats) -> Floats:
    """R's `|`: true if either side is true, even where the other is missing."""
    return 1 - both(1 - left, 1 - right)


def compare(frame: Scope, operator: str, left: Expression, right: Expression) -> Floats:
    """Compare two expressions row by row."""
    for side in (left, right):
        if str(side) == "NA":
            raise side.error("a comparison with NA is never true. Write is.na(x) to find missing values.")
    if operator in ("==", "!="):
        is_equal = _equal(frame, left, right)
        return is_equal if operator == "==" else 1 - is_equal
    values = [frame.measured(side) for side in (left, right)]
    scales = [value.levels for value in values if isinstance(value, Factor) and value.ordered]
    a, b = (_ranks(frame, side, scales[0]) if scales else frame.numbers(side) for side in (left, right))
    return np.where(np.isnan(a) | np.isnan(b), np.nan, getattr(np, COMPARISONS[operator])(a, b))


def member(frame: Scope, node: Expression, options: Expression) -> Numbers:
    """R's `%in%`, which is never missing."""
    wanted = frame.constants(options)
    has_missing = any(option != option for option in wanted)
    found = _is_among(frame, node, [option for option in wanted if option == option], options)
    return Numbers(np.nan_to_num(found, nan=float(has_missing)), logical=True)


def _equal(frame: Scope, left: Expression, right: Expression) -> Floats:
    for side, other in ((left, unbracket(right)), (right, unbracket(left))):
        if isinstance(other, Literal):
            return _is_among(frame, side, [other.value], other)
    a, b = frame.measured(left), frame.measured(right)
    is_missing = a.missing | b.missing
    if isinstance(a, Numbers) and isinstance(b, Numbers):
        return np.where(is_missing, np.nan, a.values == b.values)
    a, b = factor_of(a), factor_of(b)
    if a.is_text and b.is_text and not frame.is_new:
        refuse_variants(f"{left} and {right}", list(dict.fromkeys(a.levels + b.levels)))
    return np.where(is_missing, np.nan, a.codes == b.with_levels(a.levels).codes)


def _is_among(frame: Scope, node: Expression, wanted: list[Any], place: Expression) -> Floats:
    texts = [tidy_cell(option) for option in wanted if isinstance(option, str)]
    numbers = {float(option) for option in wanted if not isinstance(option, str)}
    if not texts and frame.holds_numbers(node):
        values = frame.numbers(node)
        return np.where(np.isnan(values), np.nan, np.isin(values, list(numbers)))
    factor = frame.labels(node, checked=False)
    truths = {"true": 1.0, "false": 0.0}
    as_numbers = [truths.get(level.casefold(), number_in(level)) for level in factor.levels]
    if frame.holds_numbers(node):
        numbers |= {truths.get(text.casefold(), number_in(text)) for text in texts}
    elif not frame.is_new:
        _refuse_near_misses(node, factor, texts, place)
        if numbers and factor.levels and np.isnan(as_numbers).all():
            found = list_some([repr(level) for level in factor.levels])
            raise place.error(f"'{node.text}' holds the labels {found}, so compare it with one in quotes.")
    numbers = {number for number in numbers if number == number}
    hits = (
        level in texts or number in numbers for level, number in zip(factor.levels, as_numbers, strict=True)
    )
    found_rows = factor.by_level(map(float, hits), np.nan)
    # A mark such as "" or "NA" was read as missing, yet a condition may ask for it by name.
    if marks := [text for text in texts if text not in factor.levels and factor.missing.any()]:
        found_rows[frame.rows_marked(node, marks)] = 1.0
    return found_rows


def _refuse_near_misses(node: Expression, factor: Factor, texts: list[str], place: Expression) -> None:
    keys = {spelling_key(text) for text in texts}
    for level in factor.levels:
        if level in texts or spelling_key(level) not in keys:
            continue
        text = next(text for text in texts if spelling_key(text) == spelling_key(level))
        if text not in factor.levels:
            raise place.error(f"'{node.text}' has no value '{text}'.{did_you_mean(level, [level])}")
        if factor.is_text:
            refuse_variants(node, [text, level])


def _ranks(frame: Scope, node: Expression, levels: tuple[str, ...]) -> Floats:
    factor = frame.labels(node).used()
    if unknown := [level for level in factor.levels if level not in levels]:
        raise node.error(f"'{level_name(unknown[0])}' is not among the ordered levels {list_some(levels)}.")
    return factor.by_level((float(levels.index(level)) for level in factor.levels), np.nan)
