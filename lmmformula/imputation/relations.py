"""Find the function by which one column was computed from others, if there is one.

A relation counts as exact if its residuals are no larger than the columns' rounding explains.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd
from scipy import special

from ..arrays import Floats
from ..designs.values import Codes, Mask
from .linear import Clusters
from .ranges import FEW_VALUES, read_scale
from .variables import ImputedColumn

_LEAST_EVIDENCE = 15  # minus the log of the chance that unrelated columns would agree as well
_MOST_UNEXPLAINED = 0.01  # of the variance; coarser rounding is not exact enough
_SPARE_ROWS = 6  # beyond the number of coefficients
_SEARCH_ROWS = 1000
_MOST_CANDIDATES = 150
_WIDE = 50  # columns

type Function = Callable[[Floats], Floats]  # of a column for each source


@dataclass(frozen=True)
class Relation:
    sources: tuple[ImputedColumn, ...]
    function: Function
    kind: Literal["linear", "curved", "steps", "group mean"]

    @property
    def weights(self) -> Floats:
        """Those of a linear relation."""
        count = len(self.sources)
        return self.function(np.eye(count)) - self.function(np.zeros((1, count)))


def _same(x: Floats) -> Floats:
    return x


# The features of one source, and whether they give the target's log.
_FORMS: tuple[tuple[Function, bool], ...] = (
    (_same, False),
    (np.log, False),
    (np.log1p, False),
    (np.sqrt, False),
    (np.reciprocal, False),
    (special.logit, False),
    (lambda x: np.arcsin(np.sqrt(x)), False),
    (_same, True),
    (np.log, True),
    (lambda x: np.hstack([x, x**2]), False),
    (lambda x: np.hstack([x, x**2, x**3]), False),
)


def of_one_column(target: ImputedColumn, source: ImputedColumn, rows: Codes) -> Relation | None:
    """A recoding, a split, or any function that only rises or only falls."""
    shared = rows[source.seen[rows]]
    x, y = source.values[shared], target.values[shared]
    is_few = source.distinct <= FEW_VALUES or source.is_labelled
    if len(x) < _SPARE_ROWS:
        return None
    if target.is_nominal and not is_few:
        y_in_order = pd.Series(x).groupby(y).transform("mean").to_numpy()  # as of "low", "middle", "high"
    else:
        y_in_order = y
    holds = _is_recoding if is_few else is_monotone
    if not (holds(x[:50], y_in_order[:50]) and holds(x, y_in_order)):
        return None
    points, firsts, places = np.unique(x, return_index=True, return_inverse=True)
    _, kinds, counts = np.unique(y, return_inverse=True, return_counts=True)
    surprises = -np.log(counts[kinds] / len(y))
    if (surprises.sum() - surprises[firsts].sum() if is_few else _log_orders(counts)) < _LEAST_EVIDENCE:
        return None
    if not (source.is_labelled or target.is_labelled):
        for curve, logged in _FORMS:
            if found := _fitted(target, [source], rows, curve, logged=logged, spare=2):
                return found
    unmatched = source.values[source.seen & ~target.seen]
    is_new = (
        ~np.isin(unmatched, points) if source.is_nominal else (unmatched < x.min()) | (unmatched > x.max())
    )
    if is_new.sum() > (0 if source.is_labelled else 2):
        return None
    if target.is_labelled or target.distinct <= FEW_VALUES:
        cuts, levels = (points[1:] + points[:-1]) / 2, y[firsts]
        is_exact = np.mean(levels[places] != y) <= 0.05  # a rounded source has both levels at each cut
        return (
            Relation((source,), lambda x: levels[np.searchsorted(cuts, x[:, 0])], "steps")
            if is_exact
            else None
        )
    heights = np.bincount(places, y) / np.bincount(places)
    if np.var(y - heights[places]) > _MOST_UNEXPLAINED * y.var():
        return None
    return Relation((source,), lambda x: np.interp(x[:, 0], points, heights), "curved")


def _log_orders(counts: Codes) -> float:
    return special.gammaln(counts.sum() + 1) - special.gammaln(counts + 1).sum()


def _is_recoding(x: Floats, y: Floats) -> bool:
    order = np.argsort(x, kind="stable")
    return not ((np.diff(x[order]) == 0) & (np.abs(np.diff(y[order])) > 1e-9 * np.abs(y).max())).any()


def is_monotone(x: Floats, y: Floats) -> bool:
    return any((np.diff(signed[np.lexsort((signed, x))]) >= 0).all() for signed in (y, -y))


def of_group_means(target: ImputedColumn, source: ImputedColumn, group: Clusters) -> Relation | None:
    """Each participant's mean of the values that were observed."""
    means = group.take(source.seen).means(source.known[:, None])[group.codes, 0]
    rows = target.seen & source.seen
    if source.is_nominal or len(np.unique(target.values[rows])) < _SPARE_ROWS:
        return None
    if np.abs(means - target.values)[rows].max() > tolerance(target) + tolerance(source):
        return None
    return Relation((source,), lambda x: group.means(x)[group.codes, 0], "group mean")


def worth_searching(variables: Sequence[ImputedColumn]) -> list[ImputedColumn]:
    """In a wide table, pass over the complete columns that all the others together predict only loosely."""
    if len(variables) <= _WIDE:
        return list(variables)
    x = np.column_stack([own.values[:: -(-len(own.values) // _SEARCH_ROWS)] for own in variables])
    inflations = np.max([np.diag(_inverse(_standard(own))) for own in (_filled(x), np.nan_to_num(x))], axis=0)
    return [
        own for own, factor in zip(variables, inflations, strict=True) if factor > 5 or not own.is_complete
    ]


def of_several_columns(
    target: ImputedColumn, candidates: Sequence[ImputedColumn], rows: Codes
) -> Relation | None:
    """A weighted sum, which may hold a square or a product, or a product of powers such as a ratio."""
    # A rating is not computed from something finer, even if the relation can be solved for it.
    finest = target.distinct if target.distinct <= FEW_VALUES else np.inf
    everything = [x for x in candidates if not x.is_nominal and x.distinct > 1]
    if target.is_nominal or not everything or len(rows) < _SPARE_ROWS:
        return None
    sample = rows[:: -(-len(rows) // _SEARCH_ROWS)]
    x, y = np.column_stack([own.values[sample] for own in everything]), target.values[sample]
    if np.ptp(y) == 0:
        return None
    chosen, complete = _observed_together(x, y, [own.distinct <= finest for own in everything])
    if chosen and np.ptp(y[complete]) > 0:
        found = _search(target, [everything[k] for k in chosen], x[complete][:, chosen], y[complete], rows)
        if found:
            return found
    for items in _equally_weighted(x, y):
        if found := _of_sum(target, tuple(everything[k] for k in items), rows):
            return found
    return None


def _search(
    target: ImputedColumn, sources: list[ImputedColumn], x: Floats, y: Floats, rows: Codes
) -> Relation | None:
    kept = _needed(x, y)
    if found := _fitted(target, [sources[k] for k in kept], rows, _same):
        return found
    positive = [k for k, source in enumerate(sources) if source.scale.low > 0]
    kept = _needed(np.log(x[:, positive]), np.log(y)) if y.min() > 0 else []
    if found := _fitted(target, [sources[positive[k]] for k in kept], rows, np.log, logged=True):
        return found
    for i, j in _likely_products(x, y):
        kept = _needed(np.column_stack([x, _standard(x[:, i]) * _standard(x[:, j])]), y)
        if len(sources) in kept:
            used = sorted({*kept, i, j} - {len(sources)})
            product = _with_product(used.index(i), used.index(j))
            if found := _fitted(target, [sources[k] for k in used], rows, product):
                return found
    return None


def _with_product(i: int, j: int) -> Function:
    return lambda x: np.column_stack([x, x[:, i] * x[:, j]])


def _standard(x: Floats) -> Floats:
    """Centred columns of length 1."""
    centred = x - x.mean(axis=0)
    return centred / np.linalg.norm(centred, axis=0).clip(1e-300)


def _filled(x: Floats) -> Floats:
    is_seen = ~np.isnan(x)
    return np.where(is_seen, x, np.nansum(x, axis=0) / is_seen.sum(axis=0).clip(1))


def _inverse(x: Floats) -> Floats:
    return np.linalg.inv(x.T @ x + 1e-10 * np.eye(x.shape[1]))


def _observed_together(x: Floats, y: Floats, is_allowed: list[bool]) -> tuple[list[int], Mask]:
    """As many candidates as leave enough complete rows: first those with no gap, then the most correlated."""
    is_seen = ~np.isnan(x)
    strengths = np.abs(_standard(y) @ _standard(_filled(x)))
    chosen: list[int] = []
    complete = np.ones(len(y), bool)
    for k in np.lexsort((-strengths, ~is_seen.all(axis=0)))[:_MOST_CANDIDATES]:
        remaining = complete & is_seen[:, k]
        if is_allowed[k] and remaining.sum() > (len(chosen) + 2 + _SPARE_ROWS) * (
            1 if is_seen[:, k].all() else 1.5
        ):
            chosen, complete = [*chosen, int(k)], remaining
    return sorted(chosen), complete


def _needed(x: Floats, y: Floats) -> list[int]:
    """The columns that a nearly exact regression cannot do without, or none if it is not nearly exact."""
    x, y, kept = _standard(x), _standard(y), list(range(x.shape[1]))
    while kept:
        inverse = _inverse(x[:, kept])
        weights = inverse @ (y @ x[:, kept])
        variance = np.sum((y - x[:, kept] @ weights) ** 2) / (len(y) - len(kept) - 1)
        if variance * len(y) > 2 * _MOST_UNEXPLAINED:
            return []
        losses = weights**2 / np.diag(inverse)
        if losses.min() > max(_LEAST_EVIDENCE * variance, 1e-8):
            break
        del kept[int(np.argmin(losses))]
    return kept


def _likely_products(x: Floats, y: Floats) -> Iterator[tuple[int, int]]:
    x = _standard(x)
    residuals = _standard(y) - x @ (_inverse(x) @ (_standard(y) @ x))
    spreads = (x**2).T @ x**2 - (x.T @ x) ** 2 / len(x)
    scores = np.triu(((x.T * residuals) @ x) ** 2 / spreads.clip(1e-12))
    for place in np.argsort(-scores, axis=None)[:4]:
        yield divmod(int(place), x.shape[1])


def _equally_weighted(x: Floats, y: Floats) -> Iterator[Codes]:
    """Sets of columns with similar large weights, found with the gaps filled by means and then by zeros."""
    if len(y) < x.shape[1] + _SPARE_ROWS or x.shape[1] > _MOST_CANDIDATES:
        return
    for filled in (_filled(x), np.nan_to_num(x)):
        standard, spreads = _standard(filled), filled.std(axis=0).clip(1e-12)
        weights = _inverse(standard) @ (_standard(y) @ standard)
        if weights @ (_standard(y) @ standard) < 0.4:
            continue
        weights *= np.sign(weights[np.argmax(np.abs(weights))])
        typical = np.median((weights / spreads)[weights > 0.4 * weights.max()])
        if (
            len(items := np.flatnonzero((weights / spreads > typical / 2) & (weights > 0.1 * weights.max())))
            > 1
        ):
            yield items


def _of_sum(target: ImputedColumn, sources: tuple[ImputedColumn, ...], rows: Codes) -> Relation | None:
    """A function of a plain sum. This needs fewer complete rows than estimating each item's weight does."""
    items = np.column_stack([source.values for source in sources])
    counts, sums = np.sum(~np.isnan(items[rows]), axis=1), np.nansum(items[rows], axis=1)
    for weight, of_answered in ((1.0, sums), (1 / len(sources), sums / counts.clip(1))):
        errors = np.abs(of_answered - target.values[rows])[counts > 0]
        if errors.max() <= min(tolerance(target), 0.1 * target.known.std()):
            return Relation(sources, _times_sum(weight), "linear")
    totals = items.sum(axis=1).round(9)
    if len(np.unique(known := totals[~np.isnan(totals)])) < 2:
        return None
    total = ImputedColumn(target.column, totals, ~np.isnan(totals), "normal", read_scale(known), False)
    found = of_one_column(target, total, rows)
    return found and Relation(
        sources, lambda x: found.function(x.sum(axis=1, keepdims=True).round(9)), found.kind
    )


def _times_sum(weight: float) -> Function:
    return lambda x: weight * x.sum(axis=1)


def _fitted(
    target: ImputedColumn,
    sources: Sequence[ImputedColumn],
    rows: Codes,
    features: Function,
    *,
    logged: bool = False,
    spare: int = _SPARE_ROWS,
) -> Relation | None:
    """Regress the target, or its log, on features of the sources, and keep the result if it is exact."""
    if not sources:
        return None
    rows = rows[np.logical_and.reduce([source.seen[rows] for source in sources])]
    x, y = np.column_stack([source.values[rows] for source in sources]), target.values[rows]
    with np.errstate(all="ignore"):
        columns, response = features(x), np.log(y) if logged else y
    # Repeated rows, as of one participant, add no evidence. Nor do the many zeros of a rare event.
    counts = np.unique(y, return_counts=True)[1]
    cases = len(counts) if len(counts) > FEW_VALUES or len(sources) == 1 else len(y) - counts.max()
    if not (np.isfinite(columns).all() and np.isfinite(response).all()) or cases < columns.shape[1] + spare:
        return None
    centres, spreads = columns.mean(axis=0), columns.std(axis=0).clip(1e-300)
    trust = y if logged else np.ones(len(y))  # rounding moves the log of a small value most
    design = np.column_stack([np.ones(len(y)), (columns - centres) / spreads])
    weights = np.linalg.lstsq(design * trust[:, None], response * trust)[0]

    def function(x: Floats) -> Floats:
        with np.errstate(all="ignore"):
            values = weights[0] + (features(x) - centres) @ (weights[1:] / spreads)
            return np.exp(values) if logged else values

    fitted, expected = function(x), np.full(len(y), _rounding(target) ** 2)
    for k, source in enumerate(sources):
        if source.distinct > FEW_VALUES and source.known.std() > 5 * _rounding(source):
            expected += np.nan_to_num(function(x + _rounding(source) * np.eye(len(sources))[k]) - fitted) ** 2
    squares = (y - fitted) ** 2
    if not (np.mean(squares / expected) <= 2 / 12 and squares.mean() <= _MOST_UNEXPLAINED * y.var()):
        return None
    return Relation(tuple(sources), function, "linear" if features is _same and not logged else "curved")


def _rounding(variable: ImputedColumn) -> float:
    """The unit to which a column may have been rounded: its last decimal, or its sixth digit."""
    is_decimal = str(variable.scale.divisions).rstrip("0") == "1"
    return max(variable.scale.step * is_decimal, 1e-5 * np.abs(variable.known).max())


def tolerance(variable: ImputedColumn) -> float:
    """The furthest that rounding can have moved a value."""
    return 0.51 * _rounding(variable)
