"""Find the values to which measurements were rounded, exactly or, as by a screen's refresh, with jitter."""

import numpy as np

from ..arrays import Floats

_COVERED = 0.7  # of the bulk's range, by its widest gaps; unrounded values need a third of their gaps for it
_FEW_GAPS = 0.1
_STRAY = 0.1  # of the smaller neighbour's count


def find_heaps(values: Floats) -> Floats:
    """The centres of the heaps in which the values lie, in order. It is empty if they are not rounded."""
    distinct, counts = np.unique(values, return_counts=True)
    is_tied = counts > 1
    # One or two heaps, such as a ceiling, are not rounding.
    is_exact = is_tied.sum() > 2 and counts[is_tied].sum() > len(values) / 2
    ordered = np.sort(values)
    gaps = np.sort(np.diff(ordered[len(values) // 10 : len(values) - len(values) // 10]))[::-1]
    needed = int(np.searchsorted(gaps.cumsum(), _COVERED * gaps.sum())) + 1
    if not 2 < needed < _FEW_GAPS * len(gaps):
        return distinct if is_exact else np.empty(0)
    heap = np.r_[0, np.cumsum(np.diff(ordered) > gaps[needed - 1] / 4)]
    sizes = np.bincount(heap)
    neighbours = np.minimum(np.r_[0, sizes[:-1]], np.r_[sizes[1:], 0])
    return (np.bincount(heap, ordered) / sizes)[sizes >= _STRAY * neighbours]


def find_step(values: Floats) -> tuple[float, float] | None:
    """If the values lie on an even grid: its step, and one of its points."""
    distinct = np.unique(values)
    if not len(distinct):
        return None
    heaps, (low, high) = find_heaps(values), np.quantile(values, [0.1, 0.9])
    gaps = np.diff(central := heaps[(heaps >= low) & (heaps <= high)])
    if len(gaps) > 2 and np.ptp(gaps) < 0.1 * gaps.mean():
        return float(gaps.mean()), float(central[0])
    step = np.diff(distinct).min() if len(distinct) > 1 else 1.0
    steps = (distinct - distinct[0]) / step
    return (float(step), float(distinct[0])) if np.allclose(steps, steps.round(), atol=0.01) else None
