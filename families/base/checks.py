"""Checks of a response against a family's support. Each error names the rows and a remedy."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from lmmformula.designs import Design
from lmmformula.designs.records import Column, ResponseSide
from lmmformula.errors import DataError, list_some, name_rows

from .family import Array, Outcome


def the_response(design: Design, family: str) -> Column:
    if len(design.outcome.columns) != 1:
        raise design.formulas.left.error(f"the {family} family takes one response column, not cbind().")
    return design.outcome.columns[0]


def reader(check: Callable[[Column, str], Array], family: str) -> Callable[[Design], Outcome]:
    """The `read` of a family whose response is one column that must pass `check`."""
    return lambda design: Outcome({"y": check(the_response(design, family), family)})


def required_term(response: ResponseSide, term: str, example: str) -> Column:
    """The argument of a response term that the family cannot do without."""
    if "x" not in response.terms.get(term, {}):
        raise DataError(f"this family needs {term}() and its column in the data, as in '{example}'.")
    return response.terms[term]["x"]


def is_labelled(column: Column) -> bool:
    return isinstance(column.values.dtype, pd.CategoricalDtype)


def numbers(column: Column, family: str) -> Array:
    if is_labelled(column):
        raise DataError(
            f"the {family} family needs numbers in '{column.text}', but it holds the labels "
            f"{list_some(column.values.cat.categories)}. For labels, use the bernoulli, cumulative or "
            "categorical family."
        )
    return column.values.to_numpy(dtype=float, na_value=np.nan)


def refuse_rows(column: Column, is_bad: Array, needs: str, fault: str, remedy: str) -> None:
    if is_bad.any():
        where = name_rows(column.values.index, is_bad)
        raise DataError(f"{needs}, but '{column.text}' {fault} in {where}. {remedy}")


def varying(column: Column, family: str) -> Array:
    """Numbers that are not all the same, which would leave no spread to estimate."""
    y = numbers(column, family)
    if np.nanmin(y) == np.nanmax(y):
        raise DataError(f"'{column.text}' is {np.nanmin(y):g} in every row, so there is nothing to model.")
    return y


def above_zero(column: Column, family: str) -> Array:
    y = varying(column, family)
    remedy = f"If those are missed trials, drop them with exclude={{'missed': '{column.text} <= 0'}}."
    if family in ("gamma", "lognormal"):
        remedy += f" If zeros are real, use the hurdle_{family} family."
    refuse_rows(column, y <= 0, f"the {family} family needs positive values", "is 0 or less", remedy)
    return y


def times_or_scores(column: Column, family: str) -> Array:
    """Any numbers, except a few recorded ones of 0 or less among positive ones: those are missed trials.

    Scores that centre near zero pass, and so do simulated times, whose digits never end.
    """
    y = varying(column, family)
    is_missed = (y <= 0) & (y == y.round(6))
    if (y <= 0).mean() < 0.25:
        remedy = (
            f"If those are missed trials, drop them with exclude={{'missed': '{column.text} <= 0'}}. "
            "If the response is not a time, add a constant to it."
        )
        refuse_rows(column, is_missed, f"the {family} family needs positive times", "is 0 or less", remedy)
    return y


def zero_or_above(column: Column, family: str) -> Array:
    y = varying(column, family)
    remedy = (
        f"If those are codes for missing values, drop them with exclude={{'codes': '{column.text} < 0'}}."
    )
    refuse_rows(column, y < 0, f"the {family} family needs values of 0 or more", "is negative", remedy)
    return y


def proportions(column: Column, family: str, ends: tuple[int, ...] = ()) -> Array:
    """Numbers between 0 and 1, or at those of the two that are in `ends`."""
    y, needs = varying(column, family), f"the {family} family needs proportions"
    remedy = f"Divide by the scale's maximum, as in I({column.text} / 100) for percentages."
    refuse_rows(column, (y < 0) | (y > 1), needs, "is below 0 or above 1", remedy)
    barred = [end for end in (0, 1) if end not in ends]
    remedy = "Use the zero_one_inflated_beta family, or binomial for counts out of a known total."
    refuse_rows(column, np.isin(y, barred), needs, f"is exactly {' or '.join(map(str, barred))}", remedy)
    return y


def counts(column: Column, family: str) -> Array:
    y = numbers(column, family)
    whole = np.round(y)
    # Counts that were computed, as proportion * n is, may be off by rounding.
    is_bad = (y < 0) | (np.abs(y - whole) > 1e-9 * np.maximum(whole, 1))
    remedy = "Give whole counts, not rates or proportions, or choose a continuous family."
    refuse_rows(column, is_bad, f"the {family} family needs counts", "is negative or fractional", remedy)
    return whole


def successes_and_trials(design: Design, family: str) -> tuple[Array, Array]:
    """Read `k | trials(n)` or `cbind(k, n - k)`."""
    response = design.outcome
    if len(response.columns) == 2 and "trials" not in response.terms:
        successes, failures = (counts(column, family) for column in response.columns)
        return successes, successes + failures
    column = the_response(design, family)
    if "trials" not in response.terms and column.values.nunique() <= 2:
        raise DataError(
            f"'{column.text}' is a single answer in each row, so give family=\"bernoulli\". The {family} "
            f"family needs trials(), as in '{column.text} | trials(n) ~ ...'."
        )
    total = required_term(response, "trials", f"{column.text} | trials(n) ~ ...")
    successes, trials = counts(column, family), counts(total, family)
    remedy = "Check that the two columns are not swapped."
    refuse_rows(
        column, successes > trials, "successes cannot exceed trials", f"is above '{total.text}'", remedy
    )
    return successes, trials


def trials_reader(family: str) -> Callable[[Design], Outcome]:
    """The `read` of a family for successes out of a known number of trials."""

    def read(design: Design) -> Outcome:
        y, trials = successes_and_trials(design, family)
        pair = " and ".join(f"'{column.text}'" for column in design.outcome.columns)

        def encode(new: ResponseSide) -> dict[str, Array]:
            if len(design.outcome.columns) == 2 and not new.columns:
                raise DataError(
                    f"the number of trials is the sum of {pair}, which the new data lack. Add them, or "
                    'give kind="mu" for the probability.'
                )
            return {"trials": trials_of(new, family)}

        return Outcome({"y": y, "trials": trials}, encode=encode)

    return read


def trials_of(response: ResponseSide, family: str) -> Array:
    """The number of trials in new data."""
    if len(response.columns) == 2:
        return counts(response.columns[0], family) + counts(response.columns[1], family)
    return counts(required_term(response, "trials", "k | trials(n) ~ ..."), family)


def two_levels(column: Column, needs: str) -> tuple[Array, tuple[str, str]]:
    """Code a two-valued column as 0 and 1, in level order. Missing values stay missing."""
    values = column.values
    levels: list[Any] = (
        list(values.cat.categories) if is_labelled(column) else sorted(values.dropna().unique())
    )
    if not is_labelled(column) and set(levels) <= {0, 1}:
        labels = ("FALSE", "TRUE") if values.dtype.kind == "b" else ("0", "1")
        return values.to_numpy(dtype=float, na_value=np.nan), labels
    shown = [str(level) if is_labelled(column) else f"{level:g}" for level in levels]
    if len(levels) != 2:
        event = f'"{shown[-1]}"' if is_labelled(column) else shown[-1]
        raise DataError(
            f"{needs} two different values, but '{column.text}' has {len(levels)}: {list_some(shown)}. "
            f"Drop invalid answers with exclude=, or name the event, as in {column.text} == {event}."
        )
    return np.where(values.isna(), np.nan, values == levels[1]), (shown[0], shown[1])


def label_codes(column: Column) -> Array:
    """Each label's position among the levels. Missing values stay missing."""
    codes = column.values.cat.codes.to_numpy()
    return np.where(codes < 0, np.nan, codes)
