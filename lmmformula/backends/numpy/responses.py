"""Expected and simulated responses for a chunk of parameter values, within any bounds of trunc()."""

import numpy as np

from ...arrays import Floats
from ...errors import Error
from ...families.base.family import Array
from ...families.base.links import NUMERIC
from ...families.base.values import Values
from ...model.structure import Structure
from ...responses.observations import Response
from .truncation import Truncated

_REDRAWS = 30
_MOST_REDRAWS = 2000


def is_truncated(structure: Structure) -> bool:
    return "trunc" in structure.design.outcome.terms


def shape_of(structure: Structure, v: Values) -> tuple[int, ...]:
    """The numbers of draws and rows."""
    return np.shape(v[structure.family.parameters[0].name])


def expectation(structure: Structure, v: Values) -> Floats:
    """The mean response, shaped (draw, row), or the categories' shares, shaped (draw, row, category)."""
    shape = shape_of(structure, v)
    if is_truncated(structure):
        with np.errstate(all="ignore"):
            return Truncated(structure, v, np.ones(shape, bool)).mean().reshape(shape)
    mean = np.asarray(structure.family.mean(v), dtype=float)
    return np.broadcast_to(mean, shape + mean.shape[2:])


def simulate(
    structure: Structure, rng: np.random.Generator, v: Values, response: Response | None = None
) -> dict[str, Array]:
    """New outcome columns, each shaped (draw, row) or (draw, row, category). None is censored."""
    response = response or structure.responses[0]
    if structure.parts and response is structure.responses[0] and not structure.outcome.correlation_matrix:
        drawn = ((part, simulate(part.structure, rng, part.values(v))) for part in structure.parts.values())
        return {part.column(name): x for part, own in drawn for name, x in own.items()}
    columns = {name: np.asarray(x) for name, x in response.family.simulate(rng, v).items()}
    if "lb" not in response.observations.columns:
        return columns
    columns = {name: x.astype(float) for name, x in columns.items()}
    y, lower, upper = columns["y"], v.column("lb"), v.column("ub")
    draws, rows = np.nonzero((y < lower) | (y > upper))
    # A time that comes with a choice cannot be drawn alone from its quantiles.
    for _ in range(_REDRAWS if len(columns) == 1 else _MOST_REDRAWS):
        if not len(rows):
            break
        for name, x in structure.family.simulate(rng, _pairs(v, draws, rows)).items():
            columns[name][draws, rows] = x[0]
        is_outside = (y[draws, rows] < lower[rows]) | (y[draws, rows] > upper[rows])
        draws, rows = draws[is_outside], rows[is_outside]
    if len(rows) and len(columns) > 1:
        raise Error("almost no simulated response falls within the range of trunc(). Widen the range.")
    if len(rows):
        with np.errstate(all="ignore"):
            remaining = Truncated(structure, _pairs(v, draws, rows), np.ones((1, len(rows)), bool))
            y[draws, rows] = remaining.quantile(1 - rng.random(len(rows)))
    return columns


def _pairs(v: Values, draws: Array, rows: Array) -> Values:
    """Some (draw, row) pairs, as the rows of a single draw."""
    return Values(
        v.wiring, NUMERIC, lambda name: v.linear(name)[draws, rows][None], lambda name: v.column(name)[rows]
    )
