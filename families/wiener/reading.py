"""Check response times and choices for the wiener family, and decide which answer is which boundary."""

from dataclasses import replace

import numpy as np
import pandas as pd

from lmmformula.designs import Design
from lmmformula.designs.records import Column, ResponseSide
from lmmformula.designs.response_side import Part, rows_that_need
from lmmformula.errors import DataError, list_some, name_rows, warn

from ...notes import with_paper_form
from ..base import answer_coding, checks
from ..base.contaminants import ndt_ceiling
from ..base.family import Array, Outcome

_EXAMPLE = "rt | dec(response) + target(side) ~ ..."
_LONGEST_MEDIAN = 50.0  # seconds; anything slower was measured in milliseconds
_SHORTEST_MEDIAN = 0.02  # seconds; anything quicker was divided once too often


def read(design: Design) -> Outcome:
    response, formulas = design.outcome, design.formulas
    column = checks.the_response(design, "wiener")
    choice = checks.required_term(response, "dec", f"{column.text} | dec(response) ~ ...")
    times, is_answered = read_seconds(column, "wiener"), _answered_rows(design)
    upper, labels = read_boundaries(choice, is_answered)
    notes = [
        with_paper_form(
            f"The upper boundary is {choice.text}: {labels[1]}, and the lower is {labels[0]}.",
            f"The upper boundary stood for {choice.text} = {labels[1]}, and the lower for {labels[0]}.",
        )
    ]

    has_target = "target" in response.terms
    if has_target:
        notes.append(
            f"A positive drift points at the boundary that {response.terms['target']['x'].text} names."
        )
    elif "bias" not in formulas.fixed:
        answer_coding.check_free_bias(design, np.where(is_answered, upper, np.nan), labels)
    answer_coding.check_comparison(design, formulas.response_terms["dec"]["x"], is_answered)
    _warn_of_dropped_timeouts(design, times)
    if not is_answered.all():
        notes.append(f"{np.sum(~is_answered)} censored trials count without their choice.")

    ceiling = ndt_ceiling(design, column, np.where(is_answered, times, np.nan))

    def encode(new: ResponseSide) -> dict[str, Array]:
        if not has_target:
            return {}
        return {"target": _targets(checks.required_term(new, "target", _EXAMPLE), choice, labels)}

    columns = {"y": times, "dec": upper, "target": np.ones(len(times))}
    settings = {"has_target": has_target, "ndt_ceiling": ceiling}
    columns |= encode(response)
    if has_target:
        answer_coding.check_targets(design, np.where(is_answered, upper, np.nan), columns["target"], labels)
    return Outcome(columns, settings, labels, tuple(notes), encode=encode)


def are_milliseconds(times: Array) -> bool:
    return bool(np.nanmedian(times) > _LONGEST_MEDIAN)


def read_seconds(column: Column, family: str) -> Array:
    """Positive response times that are plausibly in seconds."""
    times = checks.above_zero(column, family)
    if are_milliseconds(times):
        raise DataError(
            f"the {family} family needs times in seconds, but the median of '{column.text}' is "
            f"{np.median(times):g}, which looks like milliseconds. Drift and boundary assume seconds, so "
            f"divide in the formula, as in '{column.text} / 1000 | ...'."
        )
    median = np.median(times)
    if median < _SHORTEST_MEDIAN:
        raise DataError(
            f"the {family} family needs times in seconds, but the median of '{column.text}' is {median:g}, "
            "which is quicker than any response. If the times were in seconds already, do not divide them."
        )
    if (is_far := times > max(_LONGEST_MEDIAN, 100 * median)).any():
        warn(
            f"'{column.text}' is up to {times.max():g} s in {name_rows(column.values.index, is_far)}, though "
            f"its median is {median:g} s. If those are milliseconds or codes for a missed trial, convert or "
            "exclude them: they are otherwise taken for lapses, or without a contaminant distort the fit."
        )
    return times


def _warn_of_dropped_timeouts(design: Design, times: Array) -> None:
    """A trial that outlasted all the answered ones, and has no choice, met a deadline."""
    formulas, frame = design.formulas, design.encoder.frame
    if not {"cens", "trunc"}.isdisjoint(formulas.response_terms):
        return
    time, choice = formulas.response[0], formulas.response_terms["dec"]["x"]
    is_late = frame.measured(choice).missing & (frame.numbers(time) >= times.max())
    if is_late.any():
        warn(
            f"the slowest trials have no choice, and were dropped: {name_rows(frame.table.index, is_late)}. "
            "If they timed out, that makes decisions look quicker than they were. Keep them by adding "
            f"cens({time.text} >= {frame.numbers(time)[is_late].min():g}) after dec()."
        )


def _answered_rows(design: Design) -> Array:
    """The rows that are not censored. A timeout that was dropped for lack of a time is an error."""
    formulas, frame = design.formulas, design.encoder.frame
    is_answered = rows_that_need(Part("dec", "x", formulas.response_terms["dec"]["x"]), formulas, frame)
    time = formulas.response[0]
    is_lost = ~is_answered & frame.measured(time).missing
    if is_lost.any():
        raise DataError(
            f"a censored trial needs the deadline as its time, but '{time.text}' is missing in "
            f"{name_rows(frame.table.index, is_lost)}. Fill in the deadline there."
        )
    if not is_answered[design.encoder.keep].any():
        raise DataError("every trial is censored. In cens(), true or 1 marks a trial that timed out.")
    return is_answered[design.encoder.keep]


def read_boundaries(choice: Column, is_answered: Array) -> tuple[Array, tuple[str, str]]:
    """Code the lower boundary as 0 and the upper as 1: by those names, or else in level order."""
    values = choice.values.where(is_answered) if not is_answered.all() else choice.values
    if checks.is_labelled(choice):
        values = values.cat.remove_unused_categories()
        named = {str(level).lower(): level for level in values.cat.categories}
        if named.keys() <= {"lower", "upper"} and len(named) == len(values.cat.categories):
            values = values.cat.set_categories([named.get(name, name) for name in ("lower", "upper")])
    elif choice.values.dtype.kind == "b":
        values = values.astype("boolean")
    return checks.two_levels(replace(choice, values=values), "dec() needs")


def _targets(target: Column, choice: Column, labels: tuple[str, str]) -> Array:
    """Match by label and never by order, which could reverse the drift."""
    codes, levels = pd.factorize(target.values, sort=True)
    shown = [str(level) if checks.is_labelled(target) else f"{level:g}" for level in levels]
    as_number = {"FALSE": "0", "TRUE": "1"}
    known = [as_number.get(label.upper(), label) for label in labels]
    found = [as_number.get(label.upper(), label) for label in shown]
    if set(found) <= set(known):
        return np.array([float(known.index(label)) for label in found])[codes]

    def compared(column: Column, label: str) -> str:
        if column.values.dtype.kind == "b":
            return column.text
        return f'{column.text} == "{label}"' if checks.is_labelled(column) else f"{column.text} == {label}"

    answer = _likeliest(choice, target, labels, levels[-1])
    raise DataError(
        f"dec() and target() must have the same labels, but '{choice.text}' has {list_some(labels)} and "
        f"'{target.text}' has {list_some(shown)}. Matching them in order could reverse the drift. Name one "
        f"answer and the target for which it is right, as in dec({compared(choice, answer)}) + "
        f"target({compared(target, shown[-1])})."
    )


def _likeliest(choice: Column, target: Column, labels: tuple[str, str], level: object) -> str:
    """The answer that is given more often for one target than for the others."""
    if len(choice.values) != len(target.values):
        return labels[1]
    is_upper = choice.values.map(lambda x: f"{x:g}" if isinstance(x, float) else str(x)) == labels[1]
    is_level = (target.values == level).to_numpy()
    return labels[int(is_upper[is_level].mean() >= is_upper.mean())]
