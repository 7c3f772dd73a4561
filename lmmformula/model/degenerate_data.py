"""Name what in the data leaves a posterior without bounds, so that no sampler could converge."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from ..errors import list_some
from ..families.base.family import Array
from ..families.base.links import LINKS, NUMERIC
from .cells import cells_of
from .structure import Structure

_SPREADS = {"sigma", "phi", "kappa", "shape"}


def _responses(structure: Structure) -> tuple[str, Array] | None:
    observations = structure.observations
    if observations.sets is not None or "y" not in observations.columns:
        return None
    return structure.responses[0].name, observations.columns["y"]


def _constant_levels(y: Array, codes: Array) -> Array:
    """The levels that have three or more responses, all the same."""
    levels = pd.Series(y).groupby(codes).agg(["min", "max", "count"])
    return levels.index[(levels["min"] == levels["max"]) & (levels["count"] > 2)].to_numpy()


def collapsing_ties(structure: Structure) -> str:
    """Equal responses that a density can make ever more likely, by shrinking its spread onto them."""
    # Censoring, known errors and a share of zeros all give equal responses a bounded likelihood.
    modifiers = {*structure.design.outcome.terms, *structure.wiring.links}
    if (
        structure.family.discrete
        or modifiers & {"cens", "se", "hu", "zi", "zoi"}
        or not (found := _responses(structure))
    ):
        return ""
    (name, y), matrices = found, structure.matrices
    for term in (term for term in matrices.group_terms if term.parameter in _SPREADS):
        if len(levels := _constant_levels(y, term.codes)):
            return (
                f"'{name}' never varies for {term.group} {list_some(term.levels[k] for k in levels)}, which "
                "draws their spread towards zero without limit. Exclude them, give everybody one "
                f"{term.parameter}, or if these are ratings use the cumulative family."
            )
    for parameter in sorted(_SPREADS & matrices.predictors.keys()):
        codes, first = cells_of(matrices, parameter)
        if len(first) <= len(matrices.predictors[parameter].matrix.names) and len(
            cells := _constant_levels(y, codes)
        ):
            return (
                f"'{name}' is always {y[first[cells[0]]]:g} in one of the conditions that have their own "
                f"{parameter}, so the model shrinks that spread to nothing. Exclude the condition, or drop "
                f"the formula for {parameter}."
            )
    return _ties_under_heavy_tails(structure, name, y) if "nu" in structure.wiring.links else ""


def _ties_under_heavy_tails(structure: Structure, name: str, y: Array) -> str:
    """As sigma vanishes, each exact fit gains log sigma and each other row loses only nu times that."""
    least_nu = 1.0
    if "nu" in structure.fixed:
        least_nu = float(LINKS[structure.wiring.links["nu"]].inverse(NUMERIC, structure.fixed["nu"]))
    for codes in (np.zeros(len(y), int), *(grouping.codes for grouping in structure.groupings)):
        commonest = pd.Series(y).groupby(codes).value_counts().groupby(level=0).max()
        if (commonest - 1).sum() > least_nu * (len(y) - commonest.sum()):
            return (
                f"{commonest.sum()} of the {len(y)} values of '{name}' are tied, so heavy tails let sigma "
                "shrink onto them without limit. Use the cumulative family for ratings, or the gaussian "
                "one."
            )
    return ""


def unbounded_parameters(structure: Structure) -> Iterator[str]:
    """What only the priors' tails hold back."""
    if not structure.family.discrete or not (found := _responses(structure)):
        return
    name, y = found
    for grouping in structure.groupings:
        if len(_constant_levels(y, grouping.codes)) > 0.9 * len(grouping.levels):
            yield (
                f"'{name}' hardly ever varies within a level of {grouping.name}, so the data put no limit on "
                f"that factor's SD. Fit one row for each {grouping.name}, or give the SD a prior such as "
                "normal(0, 3)."
            )
    if structure.outcome.is_ordinal:
        labels = structure.outcome.labels
        unused = [x for k, x in enumerate(labels) if not np.nanmin(y) <= k <= np.nanmax(y)]
        if unused:
            yield (
                f"'{name}' is never {list_some(unused)}, so the data put no limit on those thresholds. "
                "Make it an ordered factor of the answers that occur."
            )
