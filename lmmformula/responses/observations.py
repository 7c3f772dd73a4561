"""Which rows add what to the likelihood, given weights(), cens() and trunc()."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pytensor.tensor as pt

from ..designs import Design
from ..designs.call_options import flag_option
from ..designs.records import Column, ResponseSide
from ..errors import DataError, list_some, name_rows
from ..families.base import checks
from ..families.base.family import Array, Family, Outcome
from ..families.base.values import Values, in_slot, split_slot, take_rows
from ..numerics.special import Tensor, log_between
from .choice_sets import refuse_sets, varies_within

_CENSORING = {"left": -1, "none": 0, "right": 1, "interval": 2}
_NOT_OBSERVED = 3  # a missing response has probability one, so it adds nothing


@dataclass(frozen=True)
class Contribution:
    """Some observations' share of the log likelihood. An observation is a row, or a set of alternatives."""

    density: Callable[[Values], Tensor]
    rows: Array


@dataclass(frozen=True)
class Observations:
    columns: Mapping[str, Array]  # the outcome's, with any censoring and truncation points
    weights: Array  # for each observation
    contributions: tuple[Contribution, ...]
    is_plain: bool  # every row adds its density and nothing else
    sets: Array | None = None

    @cached_property
    def observed(self) -> Array:
        """The observations that have a response, which is all of them unless it has `| mi()`."""
        return np.unique(np.concatenate([part.rows for part in self.contributions]))

    def gather(self, name: str, read: Callable[[str], Any], chosen: Array) -> Any:
        """What a kernel reads as `name` in the `chosen` observations. `read` gives values row by row."""
        if self.sets is None:
            return take_rows(read(name), chosen)
        slot, plain = split_slot(name)
        return in_slot(self.sets[chosen], slot or 0, plain, read)


@dataclass(frozen=True)
class Response:
    """An observed variable of a model, with its likelihood."""

    name: str
    family: Family
    observations: Observations


def read_observations(design: Design, family: Family, outcome: Outcome) -> Observations:
    response, rows = design.outcome, design.matrices.rows
    allowed = {*family.terms, "weights", "mi", *(("cens", "trunc") if family.tails else ())}
    for term in response.terms.keys() - allowed:
        raise design.formulas.error(term, f"the {family.name} family does not take {term}().")
    if outcome.sets is not None:
        return _read_sets(design, family, outcome, outcome.sets)
    if outcome.windows is not None:
        whole = Contribution(family.logp, np.arange(len(outcome.windows)))
        return Observations(outcome.columns, np.ones(len(whole.rows)), (whole,), False, outcome.windows)
    columns = {**outcome.columns, **truncation_points(response, family)}
    kinds = censoring_codes(response) if "cens" in response.terms else np.zeros(rows, int)

    def tails(v: Values, column: str, shift: float = 0.0) -> tuple[Tensor, Tensor]:
        assert family.tails
        return family.tails(v, v[column] + shift)

    def within(v: Values, lower: bool, upper: bool) -> Tensor:
        above = tails(v, "lb", -_step_below(family)) if lower else None
        below = tails(v, "ub") if upper else None
        return log_between(above, below) if above and below else above[1] if above else below and below[0]

    densities: dict[int, Callable[[Values], Tensor]] = {
        0: family.logp,
        -1: lambda v: tails(v, "y")[0],
        1: lambda v: tails(v, "y")[1],
        2: lambda v: log_between(tails(v, "y"), tails(v, "y2")),
    }
    if (kinds == 2).any():
        columns["y2"] = _interval_ends(response, columns["y"], kinds == 2, family)
    if "trunc" in response.terms:
        _check_truncated(response, columns, kinds, family)
        kinds, columns = _cut_censored_to_range(kinds, columns, family)
    if "mi" in response.terms:
        kinds = np.where(np.isnan(columns["y"]), _NOT_OBSERVED, kinds)
    parts = [Contribution(density, np.flatnonzero(kinds == kind)) for kind, density in densities.items()]
    if "trunc" in response.terms:
        has_lower, has_upper = np.isfinite(columns["lb"]), np.isfinite(columns["ub"])
        for ends in ((True, False), (False, True), (True, True)):
            bounded = np.flatnonzero((has_lower == ends[0]) & (has_upper == ends[1]))
            parts.append(Contribution(lambda v, ends=ends: pt.neg(within(v, *ends)), bounded))  # type: ignore[misc]
    used = tuple(part for part in parts if len(part.rows))
    weights = _scaled(design, _weights(response, family, rows))
    return Observations(columns, weights, used, len(used) == 1 and not kinds.any())


def _read_sets(design: Design, family: Family, outcome: Outcome, sets: Array) -> Observations:
    response = design.outcome
    weights = _weights(response, family, design.matrices.rows)
    remedy = "A set is one observation, so give all its rows the same weight."
    refuse_sets(response, sets, varies_within(sets, weights), "unequal weights", remedy)
    whole = Contribution(family.logp, np.arange(len(sets)))
    return Observations(outcome.columns, _scaled(design, weights[sets[:, 0]]), (whole,), False, sets)


def censoring_codes(response: ResponseSide) -> Array:
    """brms's coding: -1 left, 0 none, 1 right, 2 interval. True means right."""
    column = response.terms["cens"]["x"]
    if checks.is_labelled(column):
        words = {
            label: next((code for word, code in _CENSORING.items() if word.startswith(label.lower())), 9)
            for label in column.values.cat.categories
        }
        codes = column.values.map(words).to_numpy(dtype=float)
    else:
        codes = column.values.to_numpy(dtype=float)
    needs = f"cens() takes {list_some(_CENSORING)}, or -1, 0, 1, 2, or true for right-censored"
    remedy = "A comparison works too, as in cens(rt >= 2)."
    checks.refuse_rows(column, ~np.isin(codes, list(_CENSORING.values())), needs, "is something else", remedy)
    return codes.astype(int)


def truncation_points(response: ResponseSide, family: Family) -> dict[str, Array]:
    if "trunc" not in response.terms:
        return {}
    given = {name: checks.numbers(column, family.name) for name, column in response.terms["trunc"].items()}
    if not given:
        raise DataError("the data lack the columns that trunc() reads.")
    unbounded = np.full(len(next(iter(given.values()))), np.inf)
    bounds = {"lb": -unbounded, "ub": unbounded} | given
    return {"lb": np.ceil(bounds["lb"]), "ub": np.floor(bounds["ub"])} if family.discrete else bounds


def _step_below(family: Family) -> float:
    """The lower bound is inside the range, which matters for a count and for a hurdle's zeros."""
    return 1.0 if family.discrete else 1e-300


def _interval_ends(response: ResponseSide, y: Array, is_interval: Array, family: Family) -> Array:
    if "y2" not in response.terms["cens"]:
        raise DataError("interval censoring needs each interval's upper end, as in cens(kind, upper).")
    column = response.terms["cens"]["y2"]
    ends = checks.numbers(column, family.name)
    ends = np.floor(ends) if family.discrete else ends
    is_bad = is_interval & ~((ends > y) & np.isfinite(ends))
    remedy = "Mark a row without an upper end as right-censored."
    checks.refuse_rows(column, is_bad, "an interval must end above the response", "does not", remedy)
    return np.where(is_interval, ends, y)


def _check_truncated(
    response: ResponseSide, columns: Mapping[str, Array], kinds: Array, family: Family
) -> None:
    y, lower, upper = columns["y"], columns["lb"], columns["ub"]
    is_bad = (y < lower) | (y > upper) | (lower >= upper) | ((kinds > 0) & (y == upper))
    is_bad |= (kinds == -1) & (y == lower) & (not family.discrete)
    if is_bad.any():
        column: Column = response.columns[0]
        raise DataError(
            f"'{column.text}' lies outside the range of trunc() in {name_rows(column.values.index, is_bad)}. "
            "Drop such rows with exclude=, or widen the range."
        )


def _cut_censored_to_range(
    kinds: Array, columns: dict[str, Array], family: Family
) -> tuple[Array, dict[str, Array]]:
    """A censored value of a truncated response lies between its censoring point and the bound."""
    y, lower, upper = columns["y"], columns["lb"], columns["ub"]
    left, right = (kinds == -1) & np.isfinite(lower), (kinds == 1) & np.isfinite(upper)
    ends = np.where(right, upper, np.minimum(columns.get("y2", y), upper))
    return np.where(left | right, 2, kinds), columns | {
        "y": np.where(left, lower - _step_below(family), y),
        "y2": ends,
    }


def _weights(response: ResponseSide, family: Family, rows: int) -> Array:
    if "weights" not in response.terms:
        return np.ones(rows)
    column = response.terms["weights"]["x"]
    weights = checks.numbers(column, family.name)
    checks.refuse_rows(column, weights < 0, "weights cannot be negative", "is", "Give 0 to ignore a row.")
    if not weights.any():
        raise DataError(f"'{column.text}' is 0 in every row, which leaves no data.")
    return weights


def _scaled(design: Design, weights: Array) -> Array:
    return weights / weights.mean() if response_flag(design, "weights", "scale") else weights


def response_flag(design: Design, term: str, argument: str) -> bool:
    """An option of a response term, such as the `sigma = TRUE` of se()."""
    return flag_option(design.encoder.frame, design.formulas.response_terms.get(term, {}).get(argument))
