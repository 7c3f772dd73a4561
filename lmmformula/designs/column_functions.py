"""The functions that a formula can apply to columns, beyond plain arithmetic. There are no others."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from ..arrays import Floats
from ..errors import DataError
from ..formula import Call, Expression, Name, names_in
from ..io.lists import items_of
from . import bases, factor_functions, logic
from .call_options import flag_option, numbers_option, observed, option, whole_option
from .cleaning import read_column
from .scope import Scope
from .values import Basis, Factor, Numbers, Value, factor_of

MAX_DEGREE = 25
MAX_SPLINE_COLUMNS = 200
LABEL_FUNCTIONS = {
    "factor",
    "as.factor",
    "ordered",
    "as.ordered",
    "as.character",
    "relevel",
    "C",
    "interaction",
}

_SUMMARIES: dict[str, Callable[[Floats], float]] = {
    "mean": np.mean,
    "median": np.median,
    "min": np.min,
    "max": np.max,
    "sum": np.sum,
    "sd": lambda x: float(np.sqrt(_variance(x))),
    "var": lambda x: _variance(x),
    "mad": lambda x: 1.4826 * float(np.median(np.abs(x - np.median(x)))),
    "IQR": lambda x: float(np.ptp(np.quantile(x, [0.25, 0.75]))),
}


def _variance(x: Floats) -> float:
    return float(x.var(ddof=1)) if len(x) > 1 else np.nan


def _identity(frame: Scope, call: Call) -> Value:
    return frame.value(call.bind(["x"])["x"])


def _summary(frame: Scope, call: Call) -> Value:
    x = call.bind(["x", "na.rm"])["x"]
    if call.keywords[1:] == (None,):
        raise call.error(f"{call.function}() summarises one column. To compare two, use pmin() or pmax().")
    return frame.repeat(frame.remember(call, lambda: float(_SUMMARIES[call.function](observed(frame, x)))))


def _group_summary(frame: Scope, call: Call) -> Numbers:
    """R's `ave(x, g)`: each row gets the mean, or another summary, of its group."""
    pairs = list(zip(call.keywords, call.arguments, strict=True))
    nodes = [node for keyword, node in pairs if keyword is None]
    summary = str(dict(pairs).get("FUN", "mean"))
    if len(nodes) < 2 or set(call.keywords) - {None, "FUN"} or summary not in _SUMMARIES:
        raise call.error(f"write ave(x, group), or add FUN = one of {', '.join(_SUMMARIES)}.")
    groups = frame.labels(Call("interaction", tuple(nodes[1:]), (None,) * len(nodes[1:]), span=call.span))

    def learn() -> dict[str, float]:
        x = frame.numbers(nodes[0])
        known = ~np.isnan(x) & ~groups.missing
        by_group = pd.Series(x[known]).groupby(groups.codes[known])
        return {groups.levels[code]: _SUMMARIES[summary](part.to_numpy()) for code, part in by_group}

    fitted = frame.remember(call, learn)
    summaries = fitted if fitted.keys() >= set(groups.levels) or not frame.is_new else learn() | fitted
    return Numbers(groups.by_level((summaries.get(level, np.nan) for level in groups.levels), np.nan))


def _constant(frame: Scope, call: Call) -> Value:
    if (
        call.function == "c"
        and len(call.arguments) == 1
        and any(name in frame.columns for name in names_in(call))
    ):
        return frame.value(call.arguments[0])
    return frame.repeat(option(frame, call))


def _is_missing(frame: Scope, call: Call) -> Numbers:
    node = call.bind(["x"])["x"]
    is_text = isinstance(node, Name) and not frame.holds_numbers(node)
    value = frame.labels(node, checked=False) if is_text else frame.value(node)
    return Numbers(value.missing.astype(float), logical=True)


def _is_finite(frame: Scope, call: Call) -> Numbers:
    test = np.isfinite if call.function == "is.finite" else np.isinf
    return Numbers(test(frame.numbers(call.bind(["x"])["x"])).astype(float), logical=True)


def _as_logical(frame: Scope, call: Call) -> Numbers:
    return Numbers(logic.truth(frame, call.bind(["x"])["x"]), logical=True)


def _is_true(frame: Scope, call: Call) -> Numbers:
    return Numbers(np.nan_to_num(logic.truth(frame, call.bind(["x"])["x"])), logical=True)


def _item_of_list(frame: Scope, call: Call) -> Numbers | Factor:
    """`first` and `last`, for cells such as [0.52, 0.87]. Any other cell is its own only item."""
    if not isinstance(node := call.bind(["x"])["x"], Name):
        raise call.error(f"{call.function}() takes a column whose cells are lists, such as [0.52, 0.87].")
    position, cells = 0 if call.function == "first" else -1, frame.raw(node)

    def item(cell: Any) -> Any:
        items = items_of(cell.strip()) if isinstance(cell, str) else cell
        if not isinstance(items, list | tuple | np.ndarray):
            return None if isinstance(cell, str) and cell == "None" else cell
        return items[position] if len(items) else None

    return read_column(pd.Series([item(cell) for cell in cells], cells.index, object, call.text))


def _round(frame: Scope, call: Call) -> Numbers:
    given = call.bind(["x", "digits"])
    digits = whole_option(frame, given["digits"], -15, 15) if "digits" in given else 0
    return Numbers(np.round(frame.numbers(given["x"]), digits))


def _ifelse(frame: Scope, call: Call) -> Numbers | Factor:
    given = call.bind(["test", "yes", "no"], 3)
    test = logic.truth(frame, given["test"])
    yes, no = frame.single(given["yes"]), frame.single(given["no"])
    if isinstance(yes, Numbers) and isinstance(no, Numbers):
        logical = all(side.logical or str(given[key]) == "NA" for key, side in (("yes", yes), ("no", no)))
        return Numbers(np.select([test == 1, test == 0], [yes.values, no.values], np.nan), logical)
    yes, no = factor_of(yes), factor_of(no)
    levels = tuple(dict.fromkeys(yes.levels + no.levels))
    codes = np.select(
        [test == 1, test == 0], [yes.with_levels(levels).codes, no.with_levels(levels).codes], -1
    )
    return Factor(codes, levels, is_text=True).used().sorted()


def _scale(frame: Scope, call: Call) -> Numbers:
    given = call.bind(["x", "center", "scale"])

    def learn() -> tuple[float, float]:
        x = observed(frame, given["x"])
        centre = option(frame, given.get("center"), True)
        spread = option(frame, given.get("scale"), call.function == "scale")
        if isinstance(centre, str) or isinstance(spread, str):
            raise call.error("center and scale are TRUE, FALSE or a number.")
        if spread is True and np.ptp(x) <= 1e-14 * np.abs(x).max():
            raise DataError(
                f"'{given['x'].text}' is constant ({x[0]:g} in every row), so it cannot be scaled."
            )
        centre = x.mean() if centre is True else float(centre)
        if spread is True:
            return centre, np.sqrt(np.sum((x - centre) ** 2) / (len(x) - 1))
        return centre, 1.0 if spread is False else spread

    centre, spread = frame.remember(call, learn)
    return Numbers((frame.numbers(given["x"]) - centre) / spread)


def _basis(frame: Scope, node: Expression, transform: bases.Transform) -> Basis:
    observed(frame, node)
    codes, distinct = pd.factorize(frame.numbers(node))
    rows = transform(distinct)
    count = rows.shape[1]
    return Basis(codes, rows, tuple(str(i + 1) for i in range(count)) if count > 1 else ("",))


def _powers(degree: int, x: Floats) -> Floats:
    return x[:, None] ** np.arange(1, degree + 1)


def _poly(frame: Scope, call: Call) -> Basis:
    given = call.bind(["x", "degree", "raw"])
    degree = whole_option(frame, given["degree"], 1, MAX_DEGREE) if "degree" in given else 1

    def learn() -> bases.Transform:
        if flag_option(frame, given.get("raw")):
            return partial(_powers, degree)
        x = observed(frame, given["x"])
        if (count := len(pd.unique(x))) <= degree:
            raise call.error(f"the degree must be below the number of distinct values, which is {count}.")
        return bases.orthogonal_polynomial(x, degree)

    return _basis(frame, given["x"], frame.remember(call, learn))


def _spline(frame: Scope, call: Call) -> Basis:
    is_natural = call.function == "ns"
    given = call.bind(
        ["x", "df", "knots", *([] if is_natural else ["degree"]), "intercept", "Boundary.knots"]
    )

    def learn() -> bases.Transform:
        x = observed(frame, given["x"])
        intercept = flag_option(frame, given.get("intercept"))
        degree = whole_option(frame, given["degree"], 1, MAX_DEGREE) if "degree" in given else 3
        ends = numbers_option(frame, given["Boundary.knots"]) if "Boundary.knots" in given else x
        bounds = (float(ends.min()), float(ends.max()))
        if not 0 < bounds[1] - bounds[0] < np.inf or not ((x >= bounds[0]) & (x <= bounds[1])).any():
            raise call.error("a spline needs values that vary, between two different boundary knots.")
        fewest = (1 if is_natural else degree) + intercept
        if "knots" in given:
            knots = numbers_option(frame, given["knots"])
        else:
            df = whole_option(frame, given["df"], fewest, MAX_SPLINE_COLUMNS) if "df" in given else fewest
            knots = bases.quantile_knots(x, df - fewest, bounds)
        if len(knots) > MAX_SPLINE_COLUMNS or ((knots <= bounds[0]) | (knots >= bounds[1])).any():
            raise call.error(
                f"a spline takes up to {MAX_SPLINE_COLUMNS} knots, strictly between {bounds[0]:g} and "
                f"{bounds[1]:g}. Lower df, or give other knots."
            )
        if is_natural:
            return bases.natural_spline(knots, bounds, intercept)
        return bases.b_spline(knots, bounds, degree, intercept)

    return _basis(frame, given["x"], frame.remember(call, learn))


def _offset(frame: Scope, call: Call) -> Numbers:
    return Numbers(frame.numbers(call.bind(["object"])["object"]))


FUNCTIONS: dict[str, Callable[[Scope, Call], Value]] = {
    **dict.fromkeys(_SUMMARIES, _summary),
    **dict.fromkeys(["factor", "as.factor", "ordered", "as.ordered"], factor_functions.factor),
    **dict.fromkeys(["as.numeric", "as.double", "as.integer"], factor_functions.as_numeric),
    **dict.fromkeys(["tolower", "toupper", "as.character"], factor_functions.change_text),
    **dict.fromkeys(["c", "quantile"], _constant),
    **dict.fromkeys(["scale", "center"], _scale),
    **dict.fromkeys(["ns", "bs"], _spline),
    **dict.fromkeys(["is.finite", "is.infinite"], _is_finite),
    **dict.fromkeys(["first", "last"], _item_of_list),
    "C": factor_functions.with_contrasts,
    "I": _identity,
    "as.logical": _as_logical,
    "ave": _group_summary,
    "cut": factor_functions.cut,
    "ifelse": _ifelse,
    "interaction": factor_functions.interaction,
    "is.na": _is_missing,
    "isTRUE": _is_true,
    "offset": _offset,
    "poly": _poly,
    "relevel": factor_functions.relevel,
    "round": _round,
}
