"""Residuals that are correlated within a series of rows: what `ar()`, `cosy()` and `unstr()` share."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

import numpy as np

from ..designs import Design
from ..designs.records import Column, ResponseSide
from ..errors import DataError, name_rows
from ..families.base.family import Array, Family, Outcome
from ..families.base.values import ABSENT, SET, Values, table_of_sets
from ..numerics.special import Tensor

TIME = "time"  # each row's place among the times that occur
_FAMILIES = ("gaussian", "student")


@dataclass(frozen=True)
class Series:
    """The rows of each series in the order of time, shaped (series, place) and padded with `ABSENT`."""

    rows: Array
    times: Array  # for each row
    labels: tuple[str, ...]  # of the times


def with_series(
    design: Design,
    family: Family,
    term: str,
    describe: Callable[[Outcome, Series], Outcome],
    logp: Callable[[Values], Tensor],
    draw: Callable[[np.random.Generator, Values, Array], Array],
) -> Family:
    """The family with another likelihood. `draw` gives standardised residuals for a table of rows."""
    formulas = design.formulas
    if family.name not in _FAMILIES:
        raise formulas.error(
            term,
            f"{term}() is for the residuals of the gaussian and student families, and {family.name} has "
            "none. Model a transformed response, or give each series group effects.",
        )
    for other in design.outcome.terms.keys() - {term}:
        raise formulas.error(other, f"{other}() cannot be combined with {term}().")
    if "nu" in formulas.linear:
        raise formulas.error("nu", f"with {term}(), a series has one nu.")
    labels = _times(design.outcome.terms[term].get("time"), design.matrices.rows)[1]

    def encode(response: ResponseSide) -> Mapping[str, Array]:
        given = response.terms.get(term, {})
        for argument in design.outcome.terms[term].keys() & {"time", "gr"} - given.keys():
            column = design.outcome.terms[term][argument].text
            raise DataError(f"the new data lack '{column}', which {term}() reads to draw new responses.")
        return _columns(given, term, labels, response.rows)

    def read(design: Design) -> Outcome:
        outcome, columns = family.read(design), encode(design.outcome)
        series = Series(table_of_sets(columns[SET], columns[TIME]), columns[TIME], labels)
        return describe(replace(outcome, columns={**outcome.columns, **columns}, encode=encode), series)

    def simulate(rng: np.random.Generator, v: Values) -> dict[str, Array]:
        rows = table_of_sets(v.column(SET), v.column(TIME))
        shape = np.broadcast_shapes(np.shape(v.mu), v.column(SET).shape)
        residuals = np.empty(shape)
        residuals[..., rows[rows != ABSENT]] = draw(rng, v, rows)[..., rows != ABSENT]
        return {"y": v.mu + residuals}

    return replace(family, read=read, logp=logp, simulate=simulate, terms=(term,), tails=None, to_normal=None)


def degrees_of_freedom(v: Values) -> Tensor | None:
    return v.nu if "nu" in v.wiring.links else None


def by_place(values: Array, v: Values, rows: Array) -> Array:
    """From (draw, row) to (draw, series, place)."""
    return np.broadcast_to(values, np.broadcast_shapes(np.shape(v.mu), v.column(SET).shape))[..., rows]


def _times(column: Column | None, rows: int) -> tuple[Array, tuple[str, ...]]:
    """Each row's time as a label, and the labels in order. Without a column the rows are in order."""
    if column is None:
        return np.arange(rows), ()
    factor = column.values.astype("category").cat.remove_unused_categories()
    names = [f"{x:.15g}" if isinstance(x, float) else str(x) for x in factor.cat.categories]
    return factor.cat.codes.to_numpy(np.intp), tuple(names)


def _columns(given: Mapping[str, Column], term: str, fitted: tuple[str, ...], rows: int) -> dict[str, Array]:
    series = given["gr"].values.cat.codes.to_numpy(np.intp) if "gr" in given else np.zeros(rows, np.intp)
    times, labels = _times(given.get("time"), rows)
    if labels and set(labels) <= set(fitted):
        times = np.array([fitted.index(x) for x in labels])[times] if labels != fitted else times
    elif term == "unstr":
        raise DataError(f"the new data give '{given['time'].text}' times that were not fitted.")
    order = np.lexsort((times, series))
    is_repeated = np.zeros(rows, bool)
    is_repeated[order[1:]] = (np.diff(series[order]) == 0) & (np.diff(times[order]) == 0)
    if is_repeated.any():
        within = f" within a level of '{given['gr'].text}'" if "gr" in given else ""
        raise DataError(
            f"{term}() needs one row for each time, but '{given['time'].text}' repeats{within} in "
            f"{name_rows(given['time'].values.index, is_repeated)}. Name all that tells the series apart, as "
            f"in {term}(time, gr = id:block)."
        )
    return {SET: series, TIME: times}
