"""The stimulus level at which a psychometric curve reaches some performance."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from ..arrays import Floats
from ..errors import Error, list_some
from ..families.base.values import Values
from ..formula import names_in
from . import grid
from .conditional_coefficients import find_grouping
from .conditions import stimulus_of, variables_of
from .draws import Posterior
from .quantity import Quantity

_MOST_LOST = 0.005  # the share of draws that may be left out because their curve stops short
_MOST_NUMBERS = 2**27


def threshold(
    posterior: Posterior, performance: float | Sequence[float], by: str | None, at: grid.At, level: float
) -> Quantity:
    from ..families.psychometric.curve import level_at

    structure = posterior.structure
    stimulus = stimulus_of(structure)
    if stimulus is None:
        raise Error(f"thresholds need a fit of the psychometric family, not of the {structure.family.name}.")
    targets = _read_performance(performance)
    read = set(names_in(structure.design.formulas.response_terms["stim"]["x"]))
    if both := read & {variable.name for variable in variables_of(structure)}:
        raise Error(
            f"'{both.pop()}' is both the stimulus and a predictor, so the curve's parameters change along it "
            "and give no threshold. Read it off predict() instead."
        )
    grouping = None if by is None else find_grouping(structure, by)
    rows, labels = grid.observed(structure, grid.read_at(structure, at), grouping)
    if len(labels) * len(targets) * posterior.count > _MOST_NUMBERS:
        raise Error(f"that would be {len(labels) * len(targets):,} thresholds. Choose conditions with at=.")

    def levels(v: Values) -> Floats:
        return np.stack([level_at(v, target) for target in targets], axis=-1)

    parameters = posterior.parameters
    draws = rows.measured(parameters, levels).reshape(posterior.count, -1)
    labels = labels.loc[labels.index.repeat(len(targets))]
    if len(targets) > 1:
        labels.insert(labels.shape[1], "performance", np.resize(targets, len(labels)), allow_duplicates=True)
    is_lost = np.isnan(draws).any(axis=1)
    if is_lost.mean() > _MOST_LOST:
        worst = int(np.isnan(draws).sum(axis=0).argmax())
        v = rows.evaluation(parameters).values(np.array([worst // len(targets)]))
        place = ", ".join(f"{name} = {value}" for name, value in labels.iloc[worst].items())
        raise Error(
            f"the curve never reaches {targets[worst % len(targets)]:g}{f' at {place}' if place else ''} in "
            f"{np.isnan(draws[:, worst]).mean():.1%} of the draws: it runs from about "
            f"{np.mean(v.guess):.3g} (guess) to {1 - np.mean(v.lapse):.3g} (1 - lapse). "
            "Choose a performance well inside that range."
        )
    who = f"each {by}" if by else "the typical participant" if structure.groupings else "the observer"
    note = f"The value of {stimulus.name} at which the curve of {who} has that height.{rows.note}"
    if is_lost.any():
        note += f" {is_lost.sum()} of {len(draws)} draws, in which a curve stops short, are left out."
    name = f"{stimulus.name} at P = {list_some([f'{x:g}' for x in targets])}"
    return Quantity(name, draws[~is_lost], _as_index(labels), level, note)


def _read_performance(performance: float | Sequence[float]) -> Floats:
    targets = np.atleast_1d(performance)
    if (
        targets.dtype.kind != "f"
        or targets.ndim > 1
        or not len(targets)
        or not np.all(abs(targets - 0.5) < 0.5)
    ):
        raise Error(f"performance must be a probability between 0 and 1, such as 0.75, not {performance!r}.")
    return targets


def _as_index(labels: pd.DataFrame) -> pd.Index | None:
    if labels.shape[1] > 1:
        return pd.MultiIndex.from_frame(labels)
    return pd.Index(labels.iloc[:, 0]) if labels.shape[1] else None
