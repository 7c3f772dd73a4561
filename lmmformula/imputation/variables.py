"""A table's columns as the chained equations see them."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ..arrays import Floats
from ..designs.cleaning import read_column, read_labels, refuse_variants
from ..designs.values import Codes, Factor, Mask, Numbers, factor_of
from ..errors import DataError, Error, did_you_mean, list_some, name_rows, warn
from ..io.reshaping import person_columns
from .conditional_models import Alternatives, ExGaussian, Logistic, LogLink, Matching, Normal, Regression
from .linear import Clusters
from .patterns import missing_cells
from .ranges import FEW_VALUES, ValueRange, read_scale, scale_of_levels
from .transformed import Ordinal, Transformed

METHODS = ("normal", "transformed", "count", "ordinal", "logistic", "pmm")
MAX_LEVELS = 30
_MOST_ORDERED_COEFFICIENTS = 60  # up to here, an ordered factor may also be drawn as if it had no order


@dataclass(frozen=True, eq=False)
class ImputedColumn:
    column: pd.Series
    values: Floats  # numbers, or positions among the levels that occur; NaN where unknown
    given: Mask  # the cells of `column` that stay as they are
    method: str
    scale: ValueRange
    is_labelled: bool  # the values are positions
    is_crowded: bool = False  # rows are too few for it to predict by its log too, or by each ordered level
    level: str | None = None  # the grouping factor within whose levels it is constant

    @property
    def name(self) -> Any:
        return self.column.name

    @cached_property
    def seen(self) -> Mask:
        return ~np.isnan(self.values)

    @cached_property
    def known(self) -> Floats:
        return self.values[self.seen]

    @cached_property
    def is_complete(self) -> bool:
        return bool(self.seen.all())

    @cached_property
    def distinct(self) -> int:
        return len(np.unique(self.known))

    @property
    def is_nominal(self) -> bool:
        return self.method == "logistic" and self.distinct > 2

    @property
    def has_indicators(self) -> bool:
        return self.method == "logistic" or (self.is_labelled and not self.is_crowded)

    @cached_property
    def log_offset(self) -> int | None:
        """What to add before taking the log, by which a skewed column also predicts the others."""
        is_skewed = self.method in ("transformed", "count") and _skew(self.known) > 0.5
        if self.is_crowded or not is_skewed or (least := min(self.scale.low, self.known.min())) < 0:
            return None
        return 0 if least > 0 else 1 if self.scale.step == 1 else None

    @property
    def width(self) -> int:
        return len(self._standards[0])

    def as_predictors(self, values: Floats) -> Floats:
        centres, spreads = self._standards
        return (self._columns(values) - centres) / spreads

    def regression(self, width: int, *, has_sigma: bool = False) -> Regression:
        """The model of this column on `width` predictors. With `has_sigma`, its SD has predictors too."""
        known, scale = self.known, self.scale
        is_positive = scale.low > 0 and scale.high == np.inf and known.min() > scale.low
        if self.method == "logistic":
            return Logistic(self.distinct)
        if self.method in ("normal", "pmm"):
            return (Normal if self.method == "normal" else Matching)(known, scale)
        logged = [Normal(known, scale, logged=True)] if is_positive else []
        if has_sigma:
            return Alternatives([Normal(known, scale), *logged])
        if self.method == "ordinal":
            assert scale.levels is not None
            # A fit gives an ordered factor an effect for each level, and those need not rise in order.
            is_free = self.is_labelled and width * (self.distinct - 1) <= _MOST_ORDERED_COEFFICIENTS
            return Alternatives([Ordinal(known, scale.levels), *[Logistic(self.distinct)] * is_free])
        models: list[Regression] = [Transformed(known, scale)]
        if (counts := self.method == "count") or is_positive:
            models.append(LogLink(known, scale, counts=counts))
        if not counts:
            is_open = scale.low < known.min() and known.max() < scale.high
            models += [*logged, *[ExGaussian(known, scale)] * bool(is_open)]
        return Alternatives(models)

    def cells(self, values: Floats) -> Any:
        """Values as the user's column would hold them."""
        return self.column.array.take(self._examples[values.astype(np.intp)]) if self.is_labelled else values

    def completed(self, values: Floats) -> pd.Series:
        """The user's column with `values` where it was missing, in its own type if that can hold them."""
        column = self.column
        if self.is_labelled:
            rows = np.where(self.given, np.arange(len(column)), self._examples[values.astype(np.intp)])
            return column.iloc[rows].set_axis(column.index)
        keeps_type = pd.api.types.is_integer_dtype(column) and not (values % 1).any()
        return pd.Series(values, column.index).astype(column.dtype if keeps_type else float)

    @cached_property
    def _examples(self) -> Codes:
        """A row of the user's column for each level."""
        codes = factor_of(read_column(self.column)).used().codes
        return np.unique(codes, return_index=True)[1][int(codes.min() < 0) :]

    @cached_property
    def _standards(self) -> tuple[Floats, Floats]:
        columns = self._columns(self.known)
        spreads = np.ones(columns.shape[1]) if self.has_indicators else columns.std(axis=0)
        return columns.mean(axis=0), np.where(spreads > 0, spreads, 1.0)

    def _columns(self, values: Floats) -> Floats:
        if self.has_indicators:
            return (values[:, None] == np.arange(1, self.scale.high + 1)).astype(float)
        if self.log_offset is None:
            return values[:, None]
        return np.column_stack([values, np.log(values + self.log_offset)])


def read_variables(
    table: pd.DataFrame, names: Sequence[Any], methods: Mapping[Any, str], in_formula: Collection[Any] = ()
) -> list[ImputedColumn]:
    """Read the columns that can be imputed or can predict. Complete ids and dates are passed over."""
    variables, unused = [], []
    for name in names:
        column = table[name]
        if (is_missing := missing_cells(column)).all():
            raise DataError(
                f"'{name}' has no observed value to impute from. Drop it, or leave it out of columns=."
            )
        is_date = column.dtype.kind in "mM"
        value = read_labels(column) if is_date else read_column(column)
        if isinstance(value, Factor) and (is_date or len(value.used().levels) > MAX_LEVELS):
            if is_missing.any():
                remedy = "Name the columns to use with columns=."
                raise DataError(
                    f"'{name}' cannot be imputed: it holds dates, or more than {MAX_LEVELS} labels. "
                    + ("Fill it in, or remove those rows." if name in in_formula else remedy)
                )
            is_id = is_date or len(value.used().levels) == len(column)
            unused += [name] * (not is_id and name not in in_formula)
            continue
        variables.append(_variable(column, value, methods.get(name)))
    if unused:
        warn(
            f"{list_some(map(repr, unused))} has more than {MAX_LEVELS} labels, so the imputation does not "
            "use it. If it names participants or items, give it as group= or in a group term of formula=."
        )
    if 3 * sum(x.width for x in variables) > min((len(x.known) for x in variables), default=0):
        return [replace(x, is_crowded=True) for x in variables]
    return variables


def _variable(column: pd.Series, value: Numbers | Factor, method: str | None) -> ImputedColumn:
    name, seen = column.name, ~value.missing
    allowed: tuple[str, ...]
    if isinstance(value, Factor):
        if value.is_text:
            refuse_variants(name, value.levels)
        is_ordered = value.ordered and len(value.used().levels) > 2
        allowed = ("ordinal", "logistic", "pmm") if is_ordered else ("logistic",)
    else:
        if (is_infinite := np.isinf(value.values)).any():
            raise DataError(
                f"'{name}' is infinite in {name_rows(column.index, is_infinite)}. Correct those rows."
            )
        scale = read_scale(value.values[seen])
        allowed = _methods_for(value.values[seen], scale)
    if method is not None and method not in allowed:
        hint = did_you_mean(str(method), METHODS) if method not in METHODS else ""
        raise Error(f"'{name}' cannot be imputed by {method!r}.{hint} It takes {' or '.join(allowed)}.")
    method = method or allowed[0]
    if not seen.all() and column[seen].nunique() == 1:
        warn(f"'{name}' has one observed value, which fills its gaps. If a blank means no, recode it first.")
    if isinstance(value, Factor) or method == "logistic":
        factor = factor_of(value).used()
        scale = scale_of_levels(np.arange(len(factor.levels), dtype=float))
        return ImputedColumn(column, np.where(seen, factor.codes, np.nan), seen, method, scale, True)
    if method == "ordinal" and scale.levels is None:
        scale = scale_of_levels(np.unique(value.values[seen]))
    elif method == "count" and scale.high < np.inf:
        scale = ValueRange(0, np.inf, 1)
    return ImputedColumn(column, value.values, seen, method, scale, False)


def _methods_for(known: Floats, scale: ValueRange) -> tuple[str, ...]:
    """The methods that suit some numbers, the default first."""
    count, sd = len(np.unique(known)), known.std()
    if count <= 2:
        return ("logistic",)
    is_whole = scale.step == 1 and known.min() >= 0
    is_near_bound = min(known.mean() - scale.low, scale.high - known.mean()) < 2.5 * sd
    if scale.levels is not None:
        default = "ordinal"
    elif not (is_near_bound or abs(_skew(known)) > max(0.2, 1.5 * np.sqrt(6 / len(known)))):
        default = "normal"
    else:
        is_count = is_whole and scale.low <= 1 and known.min() < sd and scale.high == np.inf
        default = "count" if is_count else "transformed"
    is_few = count <= FEW_VALUES and 2 * count <= len(known)
    suits = {"count": is_whole, "ordinal": count <= MAX_LEVELS, "logistic": is_few}
    return (default, *(x for x in METHODS if x != default and suits.get(x, True)))


def _skew(known: Floats) -> float:
    return float(np.mean(((known - known.mean()) / known.std()) ** 3))


def at_its_level(
    variable: ImputedColumn, groups: Mapping[str, Clusters], participants: str | None
) -> ImputedColumn:
    """Find the coarsest grouping factor within which a column is constant, and fill in what that implies."""
    for name, group in sorted(groups.items(), key=lambda item: item[1].count):
        own, codes = np.full(group.count, np.nan), group.codes[variable.seen]
        own[codes] = variable.known
        # Age may be written in only one row a participant. Of other factors, single values prove nothing.
        is_shown = name == participants or np.count_nonzero(~np.isnan(own)) < len(codes) - 2
        if is_shown and (own[codes] == variable.known).all():
            return replace(variable, values=own[group.codes], level=name)
    return variable


def find_group(table: pd.DataFrame) -> Any:
    """The column that by its name tells participants apart, if they have several rows."""
    return next((name for name in person_columns(table) if table[name].dropna().duplicated().any()), None)


def group_codes(name: Any, labels: Factor, index: pd.Index) -> Codes:
    if labels.missing.any():
        rows = name_rows(index, labels.missing)
        raise DataError(f"the group '{name}' is missing in {rows}. Fill in or remove those rows.")
    return labels.used().codes
