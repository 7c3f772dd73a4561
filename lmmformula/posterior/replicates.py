"""The data beside sets of data that the fit simulates for the same rows."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from ..arguments import whole_number
from ..arrays import Floats
from ..backends.numpy.evaluation import Evaluation
from ..backends.numpy.responses import simulate
from ..errors import Error
from ..families.base.family import Array
from ..model.structure import Structure
from ..responses.observations import censoring_codes
from .conditions import response_of
from .draws import Posterior
from .rounding import find_step

MOST_ROWS = 20_000
REPORTED_DRAWS = 100  # a report's figure and its verdict read the same simulated sets
_MOST_NUMBERS = 2**22  # rows times draws
_LEAST_DRAWS = 20
_EM_STEPS = 300


@dataclass(frozen=True)
class Replicates:
    structure: Structure
    rows: Array  # positions among the fitted rows; a row with a weight of 2 comes twice
    observed: Mapping[str, Array]  # shaped (row,)
    simulated: Mapping[str, Array]  # shaped (draw, row)
    # What is known of each observed value: low == high unless it is censored.
    low: Floats
    high: Floats
    note: str

    @property
    def is_exact(self) -> Array:
        return self.low == self.high

    @property
    def window(self) -> tuple[float, float]:
        """The range in which no censored value can lie, so that data and simulations compare exactly."""
        is_left, is_right = np.isneginf(self.low), np.isposinf(self.high)
        low, high = self.high[is_left].max(initial=-np.inf), self.low[is_right].min(initial=np.inf)
        if low >= high or (~self.is_exact & ~is_left & ~is_right).any():
            raise Error('this censoring leaves no exact summary of the data. Use pp_check("histogram").')
        return low, high

    def shares(self, edges: Floats, chosen: Array) -> tuple[Floats, Floats]:
        """The share of the `chosen` rows in each bin: in the data, and in each simulated set."""
        simulated = binned_counts(self.simulated["y"][:, chosen], edges) / chosen.sum()
        exact = binned_counts(self.low[None, chosen & self.is_exact], edges, with_outside=True)[0]
        vague = chosen & ~self.is_exact
        return _spread_censored(exact, self.low[vague], self.high[vague], edges)[1:-1], simulated


def replicate(posterior: Posterior, draws: int) -> Replicates:
    """Simulate the fitted rows, with their own group effects, from evenly spaced draws."""
    whole_number("draws", draws, _LEAST_DRAWS)
    if draws != REPORTED_DRAWS:
        return _replicate(posterior, draws)
    if "replicates" not in posterior.cache:
        posterior.cache["replicates"] = _replicate(posterior, draws)
    return posterior.cache["replicates"]


def _replicate(posterior: Posterior, draws: int) -> Replicates:
    structure, rng = posterior.structure, posterior.rng("predictive check")
    parameters = posterior.parameters.thinned(draws)
    rows, note = _choose_rows(structure, min(MOST_ROWS, _MOST_NUMBERS // parameters.count), rng)
    order, pieces = [], []
    for positions, values in Evaluation(parameters).chunks(rows):
        order.append(positions)
        pieces.append(simulate(structure, rng, values))
    rows = np.concatenate(order)
    simulated = {name: np.concatenate([piece[name] for piece in pieces], axis=1) for name in pieces[0]}
    observed = {name: column[rows] for name, column in structure.observations.columns.items()}
    low = high = observed["y"] = y = response_of(structure)[rows]
    if "cens" in structure.design.outcome.terms:
        kinds, shift = censoring_codes(structure.design.outcome)[rows], 0.5 * structure.family.discrete
        low = np.select([kinds == -1, kinds == 0], [-np.inf, y], y + shift)
        upper = observed.get("y2", y) + shift
        high = np.select([kinds == -1, kinds == 0, kinds == 1], [y + shift, y, np.inf], upper)
    note = f"{parameters.count} data sets simulated from the fit{note}"
    return Replicates(structure, rows, observed, simulated, low, high, note)


def _choose_rows(structure: Structure, most: int, rng: np.random.Generator) -> tuple[Array, str]:
    """Each row as often as its weight, or a random sample of such rows if they are too many."""
    weights, sets = structure.row_weights, structure.outcome.sets
    if sets is not None:
        usable = np.flatnonzero(weights > 0)
        kept = sets[rng.permutation(usable)[: max(1, most // sets.shape[1])]]
        note = f", for a random {len(kept):,} of {len(usable):,} sets" * (len(kept) < len(usable))
        return np.sort(kept[kept >= 0]), note
    weights = np.where(np.isnan(structure.outcome.columns["y"]), 0, weights)
    total = max(round(float(weights.sum())), int(np.count_nonzero(weights)))
    count, order = min(total, most), rng.permutation(len(weights))
    places = (np.arange(count) + 0.5) * weights.sum() / count
    rows = order[np.searchsorted(np.cumsum(weights[order]), places)]
    return np.sort(rows), f", for a random {count:,} of {total:,} observations" * (count < total)


def binned_counts(values: Floats, edges: Floats, *, with_outside: bool = False) -> Array:
    """A histogram of each row of `values`, over even bins that hold their lower edge. NaN is left out."""
    count = len(edges) - 1
    with np.errstate(invalid="ignore", over="ignore"):
        places = np.floor((values - edges[0]) * (count / (edges[-1] - edges[0]))).clip(-1, count) + 1
    bins = (
        np.nan_to_num(places, nan=count + 2).astype(np.intp) + (count + 3) * np.arange(len(values))[:, None]
    )
    table = np.bincount(bins.ravel(), minlength=len(values) * (count + 3)).reshape(len(values), -1)
    return table[:, :-1] if with_outside else table[:, 1:-2]


def _spread_censored(exact: Array, low: Floats, high: Floats, edges: Floats) -> Floats:
    """Turnbull's estimate of the bins' shares: each censored value is shared among the bins it may lie in."""
    total = exact.sum() + len(low)
    if not len(low):
        return exact / total
    ranges, counts = np.unique(np.column_stack([low, high]), axis=0, return_counts=True)
    inside = np.diff(edges.clip(ranges[:, :1], ranges[:, 1:]), axis=1) / np.diff(edges)
    covered = np.column_stack([ranges[:, 0] < edges[0], inside, ranges[:, 1] > edges[-1]])
    shares = np.full(len(exact), 1 / len(exact))
    for _ in range(_EM_STEPS):
        shares = (exact + shares * ((counts / (covered @ shares)) @ covered)) / total
    return shares


def histogram_edges(observed: Floats, simulated: Floats, bins: int) -> Floats:
    """Even bins over the bulk of both. Rounded data get a whole number of their steps in each bin."""
    sample = simulated.ravel()[:: max(1, simulated.size // 50_000) | 1]
    both = [x[np.isfinite(x)] for x in (observed, sample)]
    marks = np.array([np.quantile(x, [0, 0.002, 0.25, 0.75, 0.996, 1]) for x in both if len(x)])
    least, low, first = marks[:, :3].min(axis=0)
    third, high, most = marks[:, 3:].max(axis=0)
    if third > first:
        low, high = max(low, first - 5 * (third - first)), min(high, third + 8 * (third - first))
    # A bound that the data come close to, such as zero, is shown.
    margin = 0.03 * (high - low)
    low, high = (least if low - least <= margin else low), (most if most - high <= margin else high)
    width = (high - low) / bins or 1.0
    step, origin = find_step(both[0]) or (0.0, 0.0)
    if step > width / 20:
        width = step * max(1, round(width / step))
        low = origin + step * (math.floor((low - origin) / step + 1e-6) - 0.5)
    elif high > low:
        return np.linspace(low, high + 1e-9 * (high - low), bins + 1)
    return low + width * np.arange(math.floor((high - low) / width) + 2)


def quantiles_of(values: Floats, probabilities: Floats, least: int) -> Floats:
    """Each row's quantiles, shaped (row, probability), without NaN. They are NaN for under `least` values."""
    ordered, counts = np.sort(values, axis=1), (~np.isnan(values)).sum(axis=1, keepdims=True)
    if not ordered.size:
        return np.full((len(values), len(probabilities)), np.nan)
    places = probabilities * (counts - 1).clip(0)
    below, above = (np.take_along_axis(ordered, f(places).astype(np.intp), 1) for f in (np.floor, np.ceil))
    return np.where(counts >= least, below + (above - below) * (places % 1), np.nan)
