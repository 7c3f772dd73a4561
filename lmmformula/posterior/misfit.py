"""A posterior predictive check in numbers: where the data differ visibly from sets simulated from the fit.

Every discrepancy is a difference between two shares of observations, so one threshold serves all families.
Three kinds are sought:

1. Over all rows, the range of values whose observed share is furthest from the predicted one. This is
   Kuiper's statistic, on 20 bins.
2. The same within each condition, and each fifth of a numeric predictor.
3. The share of observations outside their own 90% predictive intervals. Where people differ widely, too much
   spread within each of them hardly shows in the pooled distribution.

A misfit must exceed the same discrepancy in every simulated set, which a true model does less than once in a
hundred times, and must be large enough to see, since with enough data every model is wrong.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from ..arrays import Floats
from ..errors import Error
from ..families.base.family import Array
from ..model.structure import Structure
from .conditions import Variable, conditions_of, design_conditions, plain_text, stimulus_of, variables_of
from .draws import Posterior
from .replicates import REPORTED_DRAWS, Replicates, replicate
from .rounding import find_heaps

VISIBLE_OVERALL, VISIBLE_IN_CONDITION = 0.05, 0.10  # differences between shares
INTERVAL_LEVEL = 0.9
_BINS, _PARTS_OF_A_NUMBER = 20, 5
_MOST_CONDITIONS, _MOST_PREDICTORS, _MOST_COMPONENTS = 12, 6, 6
_LEAST_ROWS = 20  # in a condition that is judged


@dataclass(frozen=True)
class Discrepancy:
    """The observed and the predicted share of some observations."""

    column: str
    observed: float
    predicted: float
    # They lie from the first value to below the second, or else outside their own predictive intervals.
    ends: tuple[float, float] | None
    labels: Sequence[str] = ()  # of the categories that `ends` number
    is_whole: bool = False  # the values are whole numbers
    condition: str = ""
    predictors: Sequence[str] = ()  # those that define the condition

    @property
    def size(self) -> float:
        return abs(self.observed - self.predicted)


@dataclass(frozen=True)
class PredictiveCheck:
    sets: int  # that were simulated
    rows: int  # that were checked, which in a large table are a random sample
    misfit: Discrepancy | None
    largest: Discrepancy  # over all rows, whether or not it is a misfit
    has_censoring: bool


@dataclass(frozen=True)
class _Series:
    """One column of the response: the data in the first row, and a simulated set in each of the others."""

    column: str
    values: Floats
    labels: Sequence[str] = ()
    is_whole: bool = False

    @property
    def is_nominal(self) -> bool:
        return bool(self.labels) and not self.is_whole


@dataclass(frozen=True)
class _Split:
    codes: Array  # each checked row's condition
    titles: Sequence[str]
    predictors: Sequence[str] = ()


def check_predictions(posterior: Posterior) -> PredictiveCheck:
    """For one response. The fit's seed fixes the result."""
    if "predictive check" not in posterior.cache:
        posterior.cache["predictive check"] = _check(posterior)
    return posterior.cache["predictive check"]


def _check(posterior: Posterior) -> PredictiveCheck:
    weights = posterior.structure.row_weights
    if (weights != weights.round()).any():
        raise Error("weights that are not whole numbers leave no sample to compare with simulated ones.")
    data = replicate(posterior, REPORTED_DRAWS)
    everything, splits = [_Split(np.zeros(len(data.rows), np.intp), [""])], list(_splits(data))
    largest, overall, spread, local = [], [], [], []
    for series in _series_of(data, posterior.rng("censored values")):
        edges = _edges(series)
        bins = np.searchsorted(edges, series.values, "right")
        pooled = list(_ranges(series, edges, bins, everything, 1))
        largest += [x for x, _ in pooled]
        overall += [x for x, is_beyond in pooled if is_beyond and x.size >= VISIBLE_OVERALL]
        within = _ranges(series, edges, bins, splits, _LEAST_ROWS)
        local += [x for x, is_beyond in within if is_beyond and x.size >= VISIBLE_IN_CONDITION]
        spread += [] if series.labels else _outside_intervals(series)
    misfit = max(overall or spread or local, key=lambda x: x.size, default=None)
    # A missing curve distorts the pooled distribution too, but shows far more in its own conditions.
    if misfit and (worse := [x for x in local if x.size > 2 * misfit.size]):
        misfit = max(worse, key=lambda x: x.size)
    sets = len(data.simulated["y"])
    return PredictiveCheck(
        sets, len(data.rows), misfit, max(largest, key=lambda x: x.size), not data.is_exact.all()
    )


def _series_of(data: Replicates, rng: np.random.Generator) -> Iterator[_Series]:
    structure, simulated = data.structure, data.simulated["y"]
    outcome, response = structure.outcome, structure.design.outcome
    if simulated.ndim == 3:
        for k, label in enumerate(outcome.labels[:_MOST_COMPONENTS]):
            yield _Series(label, np.vstack([data.observed["y"][:, k], simulated[..., k]]))
        return
    values, has_choice = np.vstack([_completed(data, rng), simulated]), "dec" in data.simulated
    labels = () if has_choice or "trials" in response.terms or len(response.columns) > 1 else outcome.labels
    is_whole = outcome.is_ordinal or (structure.family.discrete and not labels)
    yield _Series(plain_text(response.columns[0]), values, labels, is_whole)
    if has_choice and data.is_exact.all():  # a censored trial has no choice
        choices = np.vstack([data.observed["dec"], data.simulated["dec"]])
        labels = outcome.labels if outcome.sets is None else ("0", "1")
        yield _Series(plain_text(response.terms["dec"]["x"]), choices, labels)


def _completed(data: Replicates, rng: np.random.Generator) -> Floats:
    """The responses, with each censored one drawn from those of its simulations that agree with it."""
    values, censored = data.observed["y"].astype(float), np.flatnonzero(~data.is_exact)
    low, high, simulated = data.low[censored], data.high[censored], data.simulated["y"][:, censored]
    agrees = (simulated >= low) & (simulated <= high)
    chosen = (agrees + rng.random(agrees.shape)).argmax(axis=0)
    values[censored] = simulated[chosen, np.arange(len(censored))].clip(low, high)
    return values


def _edges(series: _Series) -> Floats:
    """The inner edges of bins that the model fills about evenly, at round numbers."""
    if series.labels:
        return np.arange(1.0, len(series.labels))
    sample = series.values[1:].ravel()
    sample = sample[:: max(1, sample.size // 50_000) | 1]
    cuts = np.quantile(sample[np.isfinite(sample)], np.arange(1, _BINS) / _BINS, method="lower")
    if series.is_whole:
        return np.unique(np.append(cuts, cuts + 1))
    # Each edge is rounded to the precision of its own bins, which in skewed data differ greatly.
    widths = np.gradient(cuts)
    steps = 10 ** np.floor(np.log10(np.where(widths > 0, widths, np.ptp(cuts) or 1.0) / 2))
    cuts = np.round(cuts / steps) * steps
    # Rounding is no misfit, so an edge lies halfway between two of the values to which data were rounded.
    if len(heaps := find_heaps(series.values[0])):
        around = np.r_[2 * heaps[0] - heaps[1], heaps, 2 * heaps[-1] - heaps[-2]]
        above = np.searchsorted(around, cuts).clip(1, len(around) - 1)
        is_coarse = around[above] - around[above - 1] > widths / _BINS
        cuts = np.where(is_coarse, (around[above - 1] + around[above]) / 2, cuts)
    return np.unique(cuts)


def _splits(data: Replicates) -> Iterator[_Split]:
    """The cells of the design, and each other predictor on its own."""
    structure = data.structure
    cells = design_conditions(structure, _MOST_CONDITIONS)
    crossed = [x.name for x in variables_of(structure) if x.name in cells.title.split(", ")]
    if crossed:
        yield _Split(cells.codes[data.rows], cells.titles, crossed)
    for variable in _other_predictors(structure, crossed)[:_MOST_PREDICTORS]:
        own = conditions_of([variable], structure.matrices.rows, _MOST_CONDITIONS, _PARTS_OF_A_NUMBER)
        yield _Split(own.codes[data.rows], own.titles, [variable.name])


def _other_predictors(structure: Structure, crossed: Sequence[str]) -> list[Variable]:
    return [
        x
        for x in (stimulus_of(structure), *variables_of(structure))
        if x and x.name not in crossed and len(x.levels or ()) <= _MOST_CONDITIONS
    ]


def _ranges(
    series: _Series, edges: Floats, bins: Array, splits: Sequence[_Split], least: int
) -> Iterator[tuple[Discrepancy, bool]]:
    """Each condition's worst range of values, and whether it is beyond all the simulated sets'."""
    found, scores, width = [], [], len(edges) + 1
    limits = np.r_[-math.inf, edges, math.inf]
    for split in splits:
        cells = len(split.titles) * width
        places = bins + width * split.codes + cells * np.arange(len(bins))[:, None]
        counts = np.bincount(places.ravel(), minlength=len(bins) * cells).reshape(len(bins), -1, width)
        for title, own in zip(split.titles, counts.swapaxes(0, 1), strict=True):
            if (rows := own[0].sum()) < least:
                continue
            shares = own / rows
            # The data join the mean, so that they and the simulated sets are judged alike.
            sizes, (first, last) = _worst_ranges(shares - shares.mean(axis=0), series.is_nominal)
            scores.append(sizes * math.sqrt(rows))
            observed, *predicted = shares[:, first:last].sum(axis=1).tolist()
            ends = float(limits[first]), float(limits[last])
            where = (series.labels, series.is_whole, title, split.predictors)
            found.append(Discrepancy(series.column, observed, float(np.mean(predicted)), ends, *where))
    # One limit for all conditions allows for there being many.
    limit = max((own[1:].max() for own in scores), default=0.0)
    yield from ((x, bool(own[0] > limit)) for x, own in zip(found, scores, strict=True))


def _worst_ranges(excess: Floats, is_nominal: bool) -> tuple[Floats, tuple[int, int]]:
    """For each set, the largest excess or lack over neighbouring bins; and the data's first and last edge."""
    if is_nominal:
        # Of two categories, the second is the event.
        worst = 1 if excess.shape[1] == 2 else int(np.abs(excess[0]).argmax())
        return np.abs(excess).max(axis=1), (worst, worst + 1)
    below = np.pad(excess.cumsum(axis=1), ((0, 0), (1, 0)))[:, :-1]
    first, last = sorted((int(below[0].argmin()), int(below[0].argmax())))
    return np.ptp(below, axis=1), (first, max(last, first + 1))


def _outside_intervals(series: _Series) -> list[Discrepancy]:
    """Only too many count: a fit has seen its data, so they lie closer to it than new data would."""
    ordered = np.sort(series.values, axis=0)
    tail = int(len(ordered) * (1 - INTERVAL_LEVEL) / 2)
    shares = ((series.values < ordered[tail]) | (series.values > ordered[-1 - tail])).mean(axis=1)
    found = Discrepancy(series.column, float(shares[0]), float(shares[1:].mean()), None)
    return [found] if shares[0] > shares[1:].max() and found.size >= VISIBLE_OVERALL else []
