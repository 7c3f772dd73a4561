"""Find a posterior's separate modes, from starts that are spread over the prior.

The search holds the group effects at zero, where a step is cheap. It climbs from draws of the prior, from the
likelihood's own mode, and from the peaks of scans along each parameter, which find a frequency's narrow
mode among its many false ones. Each distinct summit that might matter then gets a pilot of the whole model.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..arrays import Floats
from ..backends.compiled.builder import unconstrain
from ..backends.compiled.memory_layout import Slots
from ..backends.compiled.program import Preconditioner, Program
from ..priors.distribution import Distribution
from .cell_quadrature import CellQuadrature
from .initialise import initialise, log_mass
from .lbfgs import climb
from .precondition import shape_at, without_kinks

MOST_MODES = 8
_PRIOR_DRAWS, _CLIMBS = 300, 8
_SCANNED, _FINEST_SCAN, _COARSEST_SCAN = 2400, 600, 20  # points in all, and for one parameter
_SCAN_PEAKS, _SCANS = 6, 4
_MANY_SCALARS = 30
_VALLEY = 1.0  # the fall in log density that parts two summits
_HOPELESS, _HOPELESS_A_ROW = 25.0, 0.02  # a summit this far below the highest needs no pilot
_NEGLIGIBLE = 9.0  # nor does a mode this much lighter than the heaviest add anything
_APART = 3.0  # in posterior SDs


@dataclass(frozen=True)
class Search:
    """What the model's description tells of where modes may lie."""

    priors: Mapping[int, Distribution]  # by the places of those scalars that have one of their own
    mirrors: Sequence[Slots]  # places whose signs may turn together
    is_alias: Callable[[Floats, Floats], bool]  # whether two points mean the same, as angles a turn apart do
    observations: int
    has_effects: bool
    prior_sums: int  # how many of the program's first sums are priors


@dataclass(frozen=True)
class _Summit:
    point: Floats
    height: float
    exact_height: float = -np.inf  # without any quadrature


def find_modes(
    quadrature: CellQuadrature, search: Search | None, starts: Sequence[Floats] = ()
) -> list[Program]:
    """Pilots of the modes that matter, heaviest first, from the usual start, `starts` and the search's.

    Where there may be several, the pilots see every trial. A coarse quadrature can put a false spike on a
    node, and misjudges whether a person's fast trials are guesses.
    """
    program = quadrature.full if search else quadrature.for_pilot()
    usual = np.zeros(program.size)
    found = [initialise(program, x) for x in (usual, *starts) if np.isfinite(program(x)[0])]
    if search:
        found += _further_modes(quadrature, search, found)
    found = found or [initialise(program, usual)]  # which says what is wrong
    found.sort(key=log_mass, reverse=True)
    kept = found[:1]
    for mode in found[1:]:
        if log_mass(mode) > log_mass(found[0]) - _NEGLIGIBLE and not any(
            distance(other, _centre(mode)) < _APART
            or (search and search.is_alias(_centre(other), _centre(mode)))
            for other in kept
        ):
            kept.append(mode)
    return kept


def _further_modes(quadrature: CellQuadrature, search: Search, known: list[Program]) -> list[Program]:
    """Pilots from the summits that no `known` one has reached, and from the heaviest's mirror images."""
    program = quadrature.full
    flat, exact = _without_effects(quadrature.for_pilot()), _without_effects(program)
    # A pilot may have stalled on a saddle, or have left for another mode than its start leads to.
    reached = [_ascend(flat, _centre(mode) * flat.drives) for mode in known]

    def pilot(point: Floats) -> Program:
        return initialise(program, np.pad(point, (0, program.size - flat.size)))

    found = [pilot(x.point) for x in _summits(flat, exact, search) if _is_new(flat, x, reached)]
    best = max([*known, *found], key=log_mass, default=None)
    return [*found, *map(pilot, _mirrored(exact, best, search) if best else ())]


def distance(mode: Program, positions: Floats) -> Floats:
    """From a mode, in its own posterior SDs, along the scalar that differs most."""
    shape, count = mode.preconditioner, len(mode.scalars)
    assert shape
    return np.abs((positions[..., :count] - shape.centre[:count]) / shape.sds(count)).max(axis=-1, initial=0)


def _centre(mode: Program) -> Floats:
    assert mode.preconditioner
    return mode.preconditioner.centre[: len(mode.scalars)]


def _without_effects(program: Program) -> Program:
    return replace(without_kinks(program), blocks=(), starts=())


def _summits(flat: Program, exact: Program, search: Search) -> list[_Summit]:
    """Those that might matter, highest first."""
    rng, free, usual = np.random.default_rng(0), np.flatnonzero(flat.drives).tolist(), np.zeros(flat.size)
    summits: list[_Summit] = []

    def explore(points: Iterable[Floats]) -> None:
        for point in points:
            start = _Summit(point, flat(point)[0])
            if _is_new(flat, start, summits) and _is_new(flat, summit := _ascend(flat, point), summits):
                summits[:] = [other for other in summits if _has_valley(flat, summit.point, other.point)]
                summits.append(replace(summit, exact_height=exact(summit.point)[0]))

    explore([usual])
    draws = np.zeros((_PRIOR_DRAWS, flat.size))
    for place in free:
        draws[:, place] = _prior_positions(flat, search, place, rng.random(_PRIOR_DRAWS))
    # Where the data contradict a prior, their own mode lies beyond all its draws.
    explore([_ascend(replace(flat, terms=flat.terms[search.prior_sums :]), usual).point])
    heights = flat.log_densities(draws)
    # The highest draws tend to lie in one wide basin, so the rest of the better half have a turn too.
    ranked = np.argsort(-heights)[: np.isfinite(heights).sum()]
    spaced = ranked[_CLIMBS :: max(1, len(ranked) // _CLIMBS)]
    explore(draws[np.r_[ranked[: _CLIMBS // 2], spaced[: _CLIMBS // 2]]])
    scanned: list[_Summit] = []
    while summits and len(scanned) < _SCANS:
        best = max(summits, key=lambda summit: summit.exact_height)
        if any(best is other for other in scanned):
            break
        scanned.append(best)
        explore(_scan(flat, search, best.point, free))

    summits.sort(key=lambda summit: -summit.exact_height)
    allowance = _HOPELESS + _HOPELESS_A_ROW * search.observations * search.has_effects
    kept: list[_Summit] = []
    for summit in summits:
        if summit.exact_height > summits[0].exact_height - allowance and not any(
            search.is_alias(x.point, summit.point) for x in kept
        ):
            kept.append(summit)
    return kept[: MOST_MODES + 1]


def _prior_positions(program: Program, search: Search, place: int, shares: Floats) -> Floats:
    if place not in search.priors:
        return np.log(shares / (1 - shares))
    return _positions(program, place, search.priors[place].quantile(shares))


def _positions(program: Program, place: int, values: Floats) -> Floats:
    """NaN for a value outside the scalar's bounds."""
    own = program.scalars[place]
    bounds = float(own["lower"]), float(own["upper"])
    points = [unconstrain(x, bounds)[0] if bounds[0] < x < bounds[1] else np.nan for x in values.tolist()]
    return (np.array(points) - own["centre"]) / own["scale"]


def _scan(flat: Program, search: Search, point: Floats, free: list[int]) -> list[Floats]:
    """The highest other peaks along each parameter, over its prior."""
    count = min(_FINEST_SCAN, _SCANNED // max(1, len(free)))
    peaks: list[_Summit] = []
    for place in free if count >= _COARSEST_SCAN else ():
        # Evenly spaced, as far as the prior reaches, and by its quantiles, which are dense where it is.
        quantiles = _prior_positions(flat, search, place, np.linspace(0.001, 0.999, count // 2))
        quantiles = quantiles[np.isfinite(quantiles)]
        grid = np.unique(
            np.r_[quantiles, np.linspace(quantiles.min(), quantiles.max(), count // 2), point[place]]
        )
        points = np.tile(point, (len(grid), 1))
        points[:, place] = grid
        heights = np.pad(flat.log_densities(points), 1, constant_values=-np.inf)
        is_peak = (heights[1:-1] > heights[:-2]) & (heights[1:-1] > heights[2:])
        is_peak &= np.abs(np.arange(len(grid)) - np.searchsorted(grid, point[place])) > 1
        peaks += map(_Summit, points[is_peak], heights[1:-1][is_peak])
    return [peak.point for peak in sorted(peaks, key=lambda peak: -peak.height)[:_SCAN_PEAKS]]


def _ascend(flat: Program, point: Floats) -> _Summit:
    """The SDs and correlations stay put, since they have no say while the effects are zero."""
    # Measuring the curvature takes two gradients a scalar, which with many of them is more than the climb.
    is_measured = flat.size <= _MANY_SCALARS
    for _ in range((4 if is_measured else 2) if np.isfinite(flat(point)[0]) else 0):
        unscaled = Preconditioner(point, np.ones(flat.size), np.empty((0, flat.size)), np.empty(0))
        shaped = shape_at(flat, point) if is_measured else replace(flat, preconditioner=unscaled)
        assert shaped.preconditioner
        shape = replace(shaped.preconditioner, scale=shaped.preconditioner.scale * flat.drives)
        x, gain = climb(replace(shaped, preconditioner=shape))
        point = shape.apply(x)
        if gain < _VALLEY:
            break
    return _Summit(point, flat(point)[0])


def _is_new(flat: Program, own: _Summit, known: Sequence[_Summit]) -> bool:
    """Not on the slopes of a known summit. A saddle, where a climb may stall, hides nothing above it."""
    higher = (other for other in known if other.height > own.height - _VALLEY)
    return bool(np.isfinite(own.height)) and all(
        _has_valley(flat, own.point, other.point) for other in higher
    )


def _has_valley(flat: Program, first: Floats, second: Floats) -> bool:
    """Whether the density falls and then rises on the straight way between two points."""
    heights = flat.log_densities(first + np.linspace(0, 1, 16)[:, None] * (second - first)).clip(-1e300)
    rims = np.minimum(np.maximum.accumulate(heights), np.maximum.accumulate(heights[::-1])[::-1])
    return bool((rims - heights).max() > _VALLEY)


def _mirrored(flat: Program, mode: Program, search: Search) -> Iterator[Floats]:
    """Starts with one parameter's signs turned. With the effects at zero, no climb can tell a loading's."""
    centre = _centre(mode)
    for places in search.mirrors:
        point, values = centre.copy(), flat.values(centre[None], flat.scalars["slot"][places])[0]
        point[places] = [
            _positions(flat, place, -x[None])[0] for place, x in zip(places, values, strict=True)
        ]
        if distance(mode, point) > _APART and flat(point)[0] > flat(centre)[0] - _NEGLIGIBLE:
            yield point
