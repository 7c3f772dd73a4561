"""Find the function by which one column was computed from others, if there is one.

A relation counts as exact if its residuals are no larger than the columns' rounding explains.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy import special

from ..arrays import Floats
from ..matrices.values import Codes
from .linear import Grouping
from .scales import FEW_VALUES
from .variables import Variable

_LEAST_EVIDENCE = 15  # minus the log of the chance that unrelated columns would agree as well
_MOST_UNEXPLAINED = 0.01  # of the variance; coarser rounding is not exact enough
_SPARE_ROWS = 6  # beyond the number of coefficients
_SEARCH_ROWS = 1000
_MOST_CANDIDATES = 150

type Function = Callable[[Floats], Floats]  # of a column for each source


@dataclass(frozen=True)
class Relation:
    sources: tuple[Variable, ...]
    function: Function
    kind: Literal["linear", "curved", "steps", "group mean"]


def _same(x: Floats) -> Floats:
    return x


_CURVES: tuple[Function, ...] = (
    np.log,
    np.log1p,
    np.sqrt,
    np.reciprocal,
    special.logit,
    lambda x: np.arcsin(np.sqrt(x)),
    lambda x: np.hstack([x, x**2]),
    lambda x: np.hstack([x, x**2, x**3]),
)


def of_one_column(target: Variable, source: Variable, rows: Codes) -> Relation | None:
    """A recoding, a split, or any function that only rises or only falls."""
    shared = rows[source.seen[rows]]
    is_few = source.distinct <= FEW_VALUES or source.is_labelled
    holds = _is_recoding if is_few else is_monotone
    x, y = source.values[shared], target.values[shared]
    if (
        len(x) < _SPARE_ROWS
        or not (holds(x[:50], y[:50]) and holds(x, y))
        or (target.is_nominal and not is_few)
    ):
        return _of_bands(target, source, x, y) if target.is_nominal and not is_few else None
    points, firsts, places = np.unique(x, return_index=True, return_inverse=True)
    _, kinds, counts = np.unique(y, return_inverse=True, return_counts=True)
    surprises = -np.log(counts[kinds] / len(y))
    if (surprises.sum() - surprises[firsts].sum() if is_few else _log_orders(counts)) < _LEAST_EVIDENCE:
        return None
    if not (source.is_labelled or target.is_labelled):
        forms = [(_same, False), *((curve, False) for curve in _CURVES), (_same, True), (np.log, True)]
        for curve, logged in forms:
            if found := _fitted(target, [source], rows, curve, logged=logged, spare=2):
                return found
    unmatched = source.values[source.seen & ~target.seen]
    is_new = (
        ~np.isin(unmatched, points) if source.is_nominal else (unmatched < x.min()) | (unmatched > x.max())
    )
    if is_new.sum() > (0 if source.is_labelled else 2):
        return None
    if target.is_labelled or target.distinct <= FEW_VALUES:
        relation = _steps(source, points, y[firsts])
        return relation if np.mean(relation.function(x[:, None]) != y) <= 0.02 else None
    heights = np.bincount(places, y) / np.bincount(places)
    if np.var(y - heights[places]) > _MOST_UNEXPLAINED * y.var():
        return None
    return Relation((source,), lambda x: np.interp(x[:, 0], points, heights), "curved")


def _of_bands(target: Variable, source: Variable, x: Floats, y: Floats) -> Relation | None:
    """Labels such as low, middle and high, whose alphabetical order says nothing."""
    order, counts = np.argsort(x, kind="stable"), np.unique(y, return_counts=True)[1]
    changes = np.count_nonzero(np.diff(y[order]))
    if changes >= len(counts) or _log_orders(counts) - special.gammaln(len(counts) + 1) < _LEAST_EVIDENCE:
        return None
    points, firsts = np.unique(x, return_index=True)
    return (
        _steps(source, points, y[firsts])
        if np.mean(y[firsts][np.searchsorted(points, x)] != y) <= 0.02
        else None
    )


def _steps(source: Variable, points: Floats, heights: Floats) -> Relation:
    cuts = (points[1:] + points[:-1]) / 2
    return Relation((source,), lambda x: heights[np.searchsorted(cuts, x[:, 0])], "steps")


def _log_orders(counts: Floats) -> float:
    return special.gammaln(counts.sum() + 1) - special.gammaln(counts + 1).sum()


def _is_recoding(x: Floats, y: Floats) -> bool:
    order = np.argsort(x, kind="stable")
    return not ((np.diff(x[order]) == 0) & (np.abs(np.diff(y[order])) > 1e-9 * np.abs(y).max())).any()


def is_monotone(x: Floats, y: Floats) -> bool:
    return any((np.diff(signed[np.lexsort((signed, x))]) >= 0).all() for signed in (y, -y))


def of_group_means(target: Variable, source: Variable, group: Grouping) -> Relation | None:
    """Each participant's mean of the values that were observed."""
    means = group.take(source.seen).means(source.known[:, None])[group.codes, 0]
    rows = target.seen & source.seen
    if source.is_nominal or len(np.unique(target.values[rows])) < _SPARE_ROWS:
        return None
    if np.abs(means - target.values)[rows].max() > tolerance(target) + tolerance(source):
        return None
    return Relation((source,), lambda x: group.means(x)[group.codes, 0], "group mean")


def of_several_columns(target: Variable, candidates: Sequence[Variable], rows: Codes) -> Relation | None:
    """A weighted sum, which may hold a square or a product, or a product of powers such as a ratio."""
    candidates = [x for x in candidates if not x.is_nominal and x.distinct > 1]
    if target.is_nominal or not candidates or len(rows) < _SPARE_ROWS:
        return None
    sample = rows[:: -(-len(rows) // _SEARCH_ROWS)]
    everything, y = np.column_stack([x.values[sample] for x in candidates]), target.values[sample]
    if np.ptp(y) == 0:
        return None
    chosen, complete = _observed_together(everything, y)
    if chosen and np.ptp(y[complete]) > 0:
        sources = [candidates[k] for k in chosen]
        if found := _search(target, sources, everything[complete][:, chosen], y[complete], rows):
            return found
    return _scale_score(target, candidates, everything, y, rows)


def _search(target: Variable, sources: list[Variable], x: Floats, y: Floats, rows: Codes) -> Relation | None:
    if kept := _needed(x, y):
        if found := _fitted(target, [sources[k] for k in kept], rows, _same):
            return found
    positive = [k for k, source in enumerate(sources) if source.scale.low > 0]
    if positive and y.min() > 0 and (kept := _needed(np.log(x[:, positive]), np.log(y))):
        if found := _fitted(target, [sources[positive[k]] for k in kept], rows, np.log, logged=True):
            return found
    for i, j in _likely_products(x, y):
        if len(sources) in (
            kept := _needed(np.column_stack([x, _standard(x[:, i]) * _standard(x[:, j])]), y)
        ):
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


def _observed_together(x: Floats, y: Floats) -> tuple[list[int], Floats]:
    """As many candidates as leave enough complete rows: first those with no gap, then the most correlated."""
    is_seen = ~np.isnan(x)
    strengths = np.abs(_standard(y) @ _standard(_filled(x)))
    chosen: list[int] = []
    complete = np.ones(len(y), bool)
    for k in np.lexsort((-strengths, ~is_seen.all(axis=0)))[:_MOST_CANDIDATES]:
        remaining = complete & is_seen[:, k]
        if remaining.sum() > (len(chosen) + 2 + _SPARE_ROWS) * (1 if is_seen[:, k].all() else 1.5):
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


def _scale_score(
    target: Variable, candidates: Sequence[Variable], x: Floats, y: Floats, rows: Codes
) -> Relation | None:
    """A plain sum or mean of so many incomplete items that too few rows are complete to estimate weights."""
    if len(y) < x.shape[1] + _SPARE_ROWS or not np.isnan(x).any():
        return None
    for filled in (_filled(x), np.nan_to_num(x)):
        standard = _standard(filled)
        weights = _inverse(standard) @ (y @ standard) / filled.std(axis=0).clip(1e-12)
        clear = weights[np.abs(weights) * filled.std(axis=0) > 0.2 * np.max(weights * filled.std(axis=0))]
        if not len(clear):
            continue
        sources = tuple(
            own for own, weight in zip(candidates, weights, strict=True) if weight > np.median(clear) / 2
        )
        if len(sources) < 2:
            continue
        items = np.column_stack([source.values[rows] for source in sources])
        counts, sums = np.sum(~np.isnan(items), axis=1), np.nansum(items, axis=1)
        for weight, of_observed in ((1.0, sums), (1 / len(sources), sums / counts.clip(1))):
            agrees = np.abs(of_observed - target.values[rows]) <= tolerance(target)
            complete = agrees[counts == len(sources)]
            if agrees[counts > 0].all() or (len(complete) >= _SPARE_ROWS and complete.all()):
                return Relation(sources, _times_sum(weight), "linear")
    return None


def _times_sum(weight: float) -> Function:
    return lambda x: weight * x.sum(axis=1)


def _fitted(
    target: Variable,
    sources: Sequence[Variable],
    rows: Codes,
    features: Function,
    *,
    logged: bool = False,
    spare: int = _SPARE_ROWS,
) -> Relation | None:
    """Regress the target, or its log, on features of the sources, and keep the result if it is exact."""
    rows = rows[np.logical_and.reduce([source.seen[rows] for source in sources])]
    x, y = np.column_stack([source.values[rows] for source in sources]), target.values[rows]
    with np.errstate(all="ignore"):
        columns, response = features(x), np.log(y) if logged else y
    # Repeated rows, as of one participant, add no evidence. Nor do the many zeros of a rare event.
    counts = np.unique(y, return_counts=True)[1]
    cases = len(counts) if len(counts) > FEW_VALUES or len(sources) == 1 else len(y) - counts.max()
    if not (np.isfinite(columns).all() and np.isfinite(response).all()) or cases < columns.shape[1] + spare:
        return None
    centres, spreads, centre = columns.mean(axis=0), columns.std(axis=0).clip(1e-300), response.mean()
    weights = np.linalg.lstsq((columns - centres) / spreads, response - centre)[0] / spreads

    def function(x: Floats) -> Floats:
        with np.errstate(all="ignore"):
            values = centre + (features(x) - centres) @ weights
            return np.exp(values) if logged else values

    fitted, expected = function(x), np.full(len(y), _rounding(target) ** 2)
    for k, source in enumerate(sources):
        if source.distinct > FEW_VALUES and source.known.std() > 5 * _rounding(source):
            expected += np.nan_to_num(function(x + _rounding(source) * np.eye(len(sources))[k]) - fitted) ** 2
    squares = (y - fitted) ** 2
    if not (np.mean(squares / expected) <= 2 / 12 and squares.mean() <= _MOST_UNEXPLAINED * y.var()):
        return None
    return Relation(tuple(sources), function, "linear" if features is _same and not logged else "curved")


def _rounding(variable: Variable) -> float:
    """The unit to which a column may have been rounded: its last decimal, or its sixth digit."""
    is_decimal = str(variable.scale.divisions).rstrip("0") == "1"
    return max(variable.scale.step * is_decimal, 1e-5 * np.abs(variable.known).max())


def tolerance(variable: Variable) -> float:
    """The furthest that rounding can have moved a value."""
    return 0.51 * _rounding(variable)
