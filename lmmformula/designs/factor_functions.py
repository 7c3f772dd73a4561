"""The functions of the formula language that make or change factors."""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from ..arrays import Floats
from ..errors import DataError, FormulaError, did_you_mean, list_some
from ..formula import Call, Expression, Literal, Name
from ..io.column_types import tidy_cell
from .call_options import flag_option, numbers_option, observed, option, whole_option
from .cleaning import number_in
from .contrasts import contrast_name
from .scope import Scope
from .values import Factor, Numbers, crossed, level_name

FACTOR_ARGUMENTS = ("x", "levels", "labels", "ordered")
_MOST_INTERVALS = 1_000


def factor(frame: Scope, call: Call) -> Factor:
    """`factor`, `ordered` and their `as.` forms."""
    given = call.bind(FACTOR_ARGUMENTS)
    result = frame.labels(given["x"], checked="levels" not in given).used()
    if "levels" in given:
        levels = _names(frame, given["levels"])
        if len(set(levels)) < len(levels):
            raise given["levels"].error("a level is listed twice.")
        unlisted = [level for level in result.levels if level not in levels]
        absent = [level for level in levels if level not in result.levels]
        if unlisted and absent and not frame.is_new:
            raise _no_level(given["levels"], given["x"], absent[0], result.levels)
        result = result.with_levels(levels)
    if "labels" in given:
        names = _names(frame, given["labels"])
        old = frame.remember((call, "labelled"), lambda: result.levels)
        if len(names) != len(old):
            raise given["labels"].error(f"there are {len(names)} labels for the levels {list_some(old)}.")
        new = dict(zip(old, names, strict=True))
        result = result.renamed([new.get(level, level) for level in result.levels])
    ordered = flag_option(frame, given.get("ordered"), result.ordered or "ordered" in call.function)
    return Factor(result.codes, result.levels, ordered)


def relevel(frame: Scope, call: Call) -> Factor:
    """Put one level first. As in R, a number is a position, and text is a name."""
    given = call.bind(["x", "ref"], 2)
    result = frame.labels(given["x"])
    reference = option(frame, given["ref"])
    if not isinstance(reference, str):
        position = whole_option(frame, given["ref"], 1, 10**15) - 1
        name = level_name(reference)
        if position >= len(result.levels) or (name in result.levels and result.levels[position] != name):
            raise given["ref"].error(f'a number here is a position. For the level {name}, write "{name}".')
        reference = result.levels[position]
    if (reference := tidy_cell(reference)) not in result.levels:
        raise _no_level(given["ref"], given["x"], reference, result.levels)
    result = result.with_levels([reference, *(level for level in result.levels if level != reference)])
    return Factor(result.codes, result.levels)


def with_contrasts(frame: Scope, call: Call) -> Factor:
    """R's `C(x, sum)`, also with `contr.sum`, `"contr.sum"` or `contr.treatment(3, base = 2)`."""
    given = call.bind(["object", "contr", "base"])
    result = replace(frame.labels(given["object"]), is_text=False)
    coding = given.get("contr", Name("poly" if result.ordered else "treatment"))
    if isinstance(coding, Call):
        given |= coding.bind(["n", "base"], 0)
    elif "contr" not in given and "base" not in given:
        return result
    name = (
        coding.function
        if isinstance(coding, Call)
        else coding.value
        if isinstance(coding, Literal)
        else str(coding)
    )
    try:
        name = contrast_name(name)
    except FormulaError as error:
        raise coding.error(str(error)) from None
    if "base" not in given:
        return replace(result, contrast=(name, None))
    if name != "treatment":
        raise given["base"].error("only treatment contrasts have a base level.")
    return replace(
        result, contrast=(name, result.levels[whole_option(frame, given["base"], 1, len(result.levels)) - 1])
    )


def interaction(frame: Scope, call: Call) -> Factor:
    """One level for each combination that occurs."""
    pairs = list(zip(call.keywords, call.arguments, strict=True))
    parts = [frame.labels(node) for keyword, node in pairs if keyword is None]
    if not parts or set(call.keywords) - {None, "sep", "drop"}:
        raise call.error("interaction() takes the factors to cross, and optionally sep.")
    return crossed(parts, str(option(frame, dict(pairs).get("sep"), ".")))


def change_text(frame: Scope, call: Call) -> Factor:
    """`tolower`, `toupper` and `as.character`."""
    result = frame.labels(call.bind(["x"])["x"], checked=call.function == "as.character")
    change = {"tolower": str.lower, "toupper": str.upper}.get(call.function, str)
    return Factor(result.codes, (), is_text=True).renamed([change(level) for level in result.levels]).sorted()


def as_numeric(frame: Scope, call: Call) -> Numbers:
    """`as.numeric` and `as.integer`. As in R, a factor gives the positions of its levels."""
    node = call.bind(["x"])["x"]
    if isinstance(node, Name) and not frame.holds_numbers(node):
        labels = frame.labels(node, checked=False)
        numbers = [number_in(level) for level in labels.levels]
        if labels.is_text and not np.isnan(numbers).any():
            return _whole_if_asked(call, labels.by_level(numbers, np.nan))
    value = frame.measured(node)
    if isinstance(value, Numbers):
        return _whole_if_asked(call, value.values)
    if value.is_text:
        raise node.error(
            f"'{node.text}' holds text, not numbers. For the positions of its levels, "
            f"write {call.function}(factor({node.text}))."
        )
    known = frame.remember((call, "count"), lambda: len(value.levels))
    if unknown := value.levels[known:]:
        raise DataError(f"the new data give '{node.text}' levels that were not fitted: {list_some(unknown)}.")
    return Numbers(np.where(value.missing, np.nan, value.codes + 1.0))


def cut(frame: Scope, call: Call) -> Factor:
    """Divide numbers into intervals."""
    given = call.bind(["x", "breaks", "labels", "include.lowest", "right"], 2)
    breaks = frame.remember((call, "breaks"), lambda: _breaks(frame, given["x"], given["breaks"]))
    right = flag_option(frame, given.get("right"), True)
    x = frame.numbers(given["x"])
    codes = np.searchsorted(breaks, x, side="left" if right else "right") - 1
    codes[codes >= len(breaks) - 1] = -1
    spellings = ([f"{edge:.{digits}g}".replace("inf", "Inf") for edge in breaks] for digits in range(3, 18))
    edges = next(edges for edges in spellings if len(set(edges)) == len(edges))
    names = [f"({a},{b}]" if right else f"[{a},{b})" for a, b in pairwise(edges)]
    if flag_option(frame, given.get("include.lowest")):
        end = 0 if right else len(names) - 1
        codes[x == breaks[0 if right else -1]] = end
        names[end] = f"[{names[end][1:-1]}]"
    if "labels" in given and len(names := _names(frame, given["labels"])) != len(breaks) - 1:
        raise given["labels"].error(f"{len(breaks) - 1} labels are needed, one for each interval.")
    return Factor(codes, ()).renamed(names)


def _breaks(frame: Scope, x: Expression, node: Expression) -> Floats:
    breaks = np.sort(numbers_option(frame, node))
    if len(breaks) == 1:
        values = observed(frame, x)
        breaks = np.linspace(values.min(), values.max(), whole_option(frame, node, 2, _MOST_INTERVALS) + 1)
        breaks[[0, -1]] += np.array([-1, 1]) * np.ptp(values) / 1000
    if not (np.diff(breaks) > 0).all():
        raise node.error("the breaks must all differ.")
    return breaks


def _whole_if_asked(call: Call, values: Floats) -> Numbers:
    return Numbers(np.trunc(values) if call.function == "as.integer" else values)


def _names(frame: Scope, node: Expression) -> list[str]:
    return [tidy_cell(level_name(value)) for value in frame.constants(node)]


def _no_level(place: Expression, variable: Expression, name: str, levels: tuple[str, ...]) -> FormulaError:
    hint = did_you_mean(name, levels) or f" It has {list_some(levels)}."
    return place.error(f"'{variable.text}' has no level '{name}'.{hint}")
