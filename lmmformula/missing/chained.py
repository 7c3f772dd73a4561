"""Multiple imputation by chained equations (van Buuren and Groothuis-Oudshoorn, 2011)."""

import math
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from ..arguments import whole_number
from ..arrays import Floats
from ..errors import DataError, Error, did_you_mean, warn
from ..matrices.values import Codes, Mask
from ..reading import as_table
from . import IMPUTED_WITHIN
from .patterns import chosen_columns
from .regressions import draw_categories, draw_linear, group_sums, match_donors
from .variables import Variable, find_group, read_group, read_variables

MAX_PREDICTORS = 500
_MOST_LOGIT_COEFFICIENTS = 2000


def impute(
    data: Any,
    m: int = 20,
    seed: int | None = None,
    *,
    columns: Sequence[str] | None = None,
    group: str | None = "auto",
    method: Mapping[str, str] | None = None,
    shift: Mapping[str, float] | None = None,
    iterations: int = 10,
) -> list[pd.DataFrame]:
    """Fill in the missing values `m` times. `fit` takes the list and pools the draws.

    Each incomplete column is drawn in turn from its regression on all the others. This is valid if values
    are missing at random given those columns, which must include the outcome.

    Parameters
    ----------
    data
        A table or the path of a file. It is never modified.
    m, seed, iterations
        The number of completed tables, the seed, and the rounds through the columns for each table.
    columns
        Those to impute and to impute from; by default all. The others are left as they are.
    group
        The column of participants, if each has several rows. The regressions then have varying intercepts,
        and a column that is constant within participants stays so. "auto" finds names such as `id`,
        `participant` and `subject`.
    method
        Maps a column to "normal" (the default for numbers), "pmm" (an observed value with a similar
        prediction; the default for ratings, skewed numbers, ordered factors and fewer than 20 observed
        values) or "logistic" (for labels and two values).
    shift
        Maps a column to an amount that is added to its imputed values, to check how much a conclusion
        depends on their being missing at random. For a two-valued column it is added to the log odds of
        the second level.
    """
    for name, number, least in (("m", m, 1), ("iterations", iterations, 1), ("seed", seed or 0, 0)):
        whole_number(name, number, least)
    table = as_table(data)
    names = chosen_columns(table, columns)
    group = find_group(table) if group == "auto" else group
    groups = None if group is None else read_group(table[chosen_columns(table, [group])[0]])
    names = [name for name in names if name != group]
    variables = read_variables(table, names, _by_column("method", method, names))
    chain = _Chain(variables, groups, _read_shifts(_by_column("shift", shift, names), variables))
    if not chain.incomplete:
        warn("no value is missing, so the completed tables are all the same. Fit the data as they are.")
    tables = []
    for rng in np.random.default_rng(seed).spawn(m):
        completed = table.copy(deep=False)
        for variable, values in zip(chain.incomplete, chain.run(rng, iterations), strict=True):
            completed[variable.name] = variable.completed(table[variable.name], values)
        completed.attrs = {**table.attrs, IMPUTED_WITHIN: "" if group is None else str(group)}
        tables.append(completed)
    return tables


def _by_column[T](option: str, given: Mapping[str, T] | None, names: Sequence[Any]) -> Mapping[str, T]:
    if given is not None and not isinstance(given, Mapping):
        raise Error(f"{option} maps each column's name to its {option}, but is {given!r}.")
    for name in given or ():
        if name not in names:
            raise DataError(
                f"{option} names '{name}', which is not imputed.{did_you_mean(str(name), map(str, names))}"
            )
    return given or {}


def _read_shifts(shifts: Mapping[str, float], variables: Sequence[Variable]) -> Mapping[str, float]:
    incomplete = {variable.name: variable for variable in variables if not variable.seen.all()}
    for name, shift in shifts.items():
        if not isinstance(shift, Real) or not math.isfinite(shift):
            raise Error(f"the shift of '{name}' must be a finite number, not {shift!r}.")
        if name not in incomplete:
            raise DataError(f"'{name}' has no missing value to shift.")
        if incomplete[name].is_labelled and np.nanmax(incomplete[name].values) != 1:
            raise DataError(f"'{name}' cannot be shifted: only numbers and columns with two levels can.")
    return shifts


class _Chain:
    def __init__(
        self, variables: Sequence[Variable], groups: Codes | None, shifts: Mapping[str, float]
    ) -> None:
        self.groups, self.shifts = groups, shifts
        self.incomplete = [variable for variable in variables if not variable.seen.all()]
        self.complete = [x.as_predictors(x.values) for x in variables if x.seen.all()]
        self.of_groups = {x.name: own for x in self.incomplete if (own := self._group_values(x)) is not None}
        widths = {x.name: x.as_predictors(x.values[:1]).shape[1] for x in variables}
        for variable in self.incomplete:
            self._check_size(variable, sum(widths.values()) - widths[variable.name], widths[variable.name])

    def run(self, rng: np.random.Generator, iterations: int) -> list[Floats]:
        """One set of values for the incomplete variables."""
        values = [
            np.where(x.seen, x.values, rng.choice(x.values[x.seen], len(x.seen))) for x in self.incomplete
        ]
        blocks = [x.as_predictors(start) for x, start in zip(self.incomplete, values, strict=True)]

        def redraw(k: int, shift: float) -> Floats:
            others = [np.ones((len(values[k]), 1)), *self.complete, *blocks[:k], *blocks[k + 1 :]]
            return self._draw(rng, self.incomplete[k], np.hstack(others), shift)

        for _ in range(iterations if len(values) > 1 else 1):
            for k, variable in enumerate(self.incomplete):
                values[k] = redraw(k, 0.0)
                blocks[k] = variable.as_predictors(values[k])
        # Shifts come last, so that they do not feed back through the other columns and grow.
        for k, variable in enumerate(self.incomplete):
            if (shift := self.shifts.get(variable.name)) and variable.is_labelled:
                values[k] = redraw(k, shift)
            elif shift:
                own = self.of_groups.get(variable.name)
                values[k] = values[k] + shift * (
                    ~variable.seen if own is None else np.isnan(own)[self.groups]
                )
        return values

    def _draw(self, rng: np.random.Generator, variable: Variable, x: Floats, shift: float) -> Floats:
        groups = self.groups
        if groups is None:
            return _draw_values(rng, variable.method, x, variable.values, None, shift)
        count = int(groups.max()) + 1
        means = group_sums(x, groups, count) / np.bincount(groups)[:, None]
        if variable.name in self.of_groups:
            return _draw_values(rng, variable.method, means, self.of_groups[variable.name], None, shift)[
                groups
            ]
        # A predictor's effect between people need not equal its effect within them.
        x = np.hstack([x, means[groups, 1:]])
        if variable.method == "logistic":
            x = np.hstack([x, _shares_in_other_rows(variable, groups)])
        return _draw_values(rng, variable.method, x, variable.values, groups, shift)

    def _group_values(self, variable: Variable) -> Floats | None:
        """Each group's value, if the variable never differs between a group's rows."""
        if self.groups is None:
            return None
        own, seen = np.full(self.groups.max() + 1, np.nan), variable.seen
        own[self.groups[seen]] = variable.values[seen]
        return own if (own[self.groups[seen]] == variable.values[seen]).all() else None

    def _check_size(self, variable: Variable, predictors: int, levels: int) -> None:
        remedy = "Choose fewer with columns=, keeping those of the analysis."
        if predictors > MAX_PREDICTORS or predictors * levels > _MOST_LOGIT_COEFFICIENTS:
            raise DataError(
                f"'{variable.name}' would have {predictors} predictors, which is too many. {remedy}"
            )
        known = ~np.isnan(self.of_groups.get(variable.name, variable.values))
        is_within_groups = self.groups is not None and variable.name not in self.of_groups
        needed = predictors * (1 + is_within_groups) + 3
        if variable.method != "logistic" and not known.all() and known.sum() < needed:
            raise DataError(
                f"'{variable.name}' has {known.sum()} observed values, "
                "but its regression on the other columns "
                f"needs {needed}. {remedy}"
            )


def _shares_in_other_rows(variable: Variable, groups: Codes) -> Floats:
    """The log odds of each level in the rest of a row's group, shrunk towards those of all rows."""
    own = (variable.values[:, None] == np.arange(np.nanmax(variable.values) + 1)).astype(float)
    counts = (
        group_sums(own, groups, int(groups.max()) + 1)[groups] - own + 2 * own[variable.seen].mean(axis=0)
    )
    odds = np.log(counts[:, 1:] / counts[:, :1])
    return odds - odds.mean(axis=0)


def _draw_values(
    rng: np.random.Generator, method: str, x: Floats, y: Floats, groups: Codes | None, shift: float
) -> Floats:
    seen: Mask = ~np.isnan(y)
    values, known = y.copy(), y[seen]
    if seen.all() or np.ptp(known) == 0:
        return np.where(seen, y, known[0])
    if method == "logistic":
        values[~seen] = draw_categories(rng, x, np.nan_to_num(y).astype(np.intp), seen, shift)
        return values
    draw = draw_linear(rng, x, y, seen, groups)
    matched = known[match_donors(rng, draw)]
    values[~seen] = (
        matched if method == "pmm" else _possible(rng.normal(draw.predicted, draw.sigma), known, matched)
    )
    return values


def _possible(drawn: Floats, known: Floats, matched: Floats) -> Floats:
    """Keep whole numbers whole, and replace a negative time or a share above one by a donor's value."""
    drawn = drawn if (known % 1).any() else np.round(drawn)
    low, high = known.min(), known.max()
    is_impossible = (
        ((low >= 0) & (drawn < 0)) | ((low > 0) & (drawn == 0)) | ((low >= 0) & (high <= 1) & (drawn > 1))
    )
    return np.where(is_impossible, matched, drawn)
