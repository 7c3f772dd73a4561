"""Centre the numeric predictors of correlated group effects.

In `(age | id)` the varying intercept belongs to age zero, where it is almost a multiple of the slope. Wide
priors on its SD and correlation then shrink the slope's SD. Default priors therefore hold for the effects
at the predictors' means, which are also what is sampled. Draws are reported for the columns as written.
"""

import math
from collections.abc import Sequence

import numpy as np

from ..arrays import Floats
from ..designs import Design
from ..designs.records import GroupTerm, Matrices
from ..designs.special_calls import is_special
from ..designs.values import Factor, Numbers
from ..errors import warn
from ..formula.terms import Bar, label
from ..priors.defaults import geometry
from ..priors.syntax import Prior

_NEGLIGIBLE = 0.1  # SDs between a column's mean and zero
_DISTANT = 4


def centring_bases(design: Design, matrices: Matrices, priors: Sequence[Prior]) -> dict[int, Floats]:
    """For each group term that is centred, the matrix that turns its centred effects into the written ones.

    `matrices` may hold copies of the design's terms. A user's prior is for the effects as written, and
    independence at zero is part of the model, so neither kind of term is centred.
    """
    written = zip(design.encoder.layout.bars(), design.matrices.group_terms, strict=True)
    bars = {id(term.matrix): bar for (_, bar), term in written}
    bases = {}
    for index, term in enumerate(matrices.group_terms):
        bar = bars[id(term.matrix)]
        if not term.correlated or term.strata or any(_is_for(prior, term) for prior in priors):
            _warn_of_distant_zeros(design, bar, term)
        elif (basis := _basis(design, bar, term)) is not None:
            bases[index] = basis
    return bases


def _is_for(prior: Prior, term: GroupTerm) -> bool:
    is_own_sd = prior.class_ == "sd" and (prior.dpar or "mu") == term.parameter
    return (is_own_sd or prior.class_ == "cor") and prior.group in (None, term.group)


def _basis(design: Design, bar: Bar, term: GroupTerm) -> Floats | None:
    """Take from each numeric column whatever a shift of its predictors could add to it."""
    matrix, values = term.matrix, design.encoder.values(bar.effects)
    columns, read = design.encoder.code(bar.effects).terms, design.encoder.frame.columns.names_read
    weighted = matrix.values * np.sqrt(np.bincount(matrix.index, minlength=len(matrix.values)))[:, None]
    basis, level = np.eye(len(matrix.names)), geometry(matrix).level
    earlier: list[tuple[set[object], set[str], list[int]]] = []
    for effect in (effect for effect in bar.effects.terms if label(effect) in columns):
        factors: set[object] = {node for node in effect if isinstance(values.get(node), Factor)}
        numbers = {x.name for node in effect if node in values and node not in factors for x in read(node)}
        own = list(columns[label(effect)])
        margins = [
            column
            for other_factors, other_numbers, others in earlier
            if other_numbers <= numbers and (other_factors == factors or not other_numbers)
            if other_factors <= factors
            for column in others
        ]
        earlier.append((factors, numbers, own))
        # The constant counts only if the other columns make it up.
        lower = np.column_stack([basis[:, margins], *[level] * bool(level.any() and not level[own].any())])
        if numbers and lower.size:
            known = weighted @ lower
            sizes = np.linalg.norm(known, axis=0).clip(1e-300)
            shares = np.linalg.lstsq(known / sizes, weighted[:, own])[0] / sizes[:, None]
            removed = np.linalg.norm(known @ shares, axis=0)
            left = np.linalg.norm(weighted[:, own] - known @ shares, axis=0)
            basis[:, own] -= lower @ shares * ((removed > _NEGLIGIBLE * left) & (left > 1e-12 * removed))
    return None if np.array_equal(basis, np.eye(len(basis))) else basis


def _warn_of_distant_zeros(design: Design, bar: Bar, term: GroupTerm) -> None:
    for node, value in design.encoder.values(bar.effects).items() if bar.effects.intercept else ():
        if not isinstance(value, Numbers):
            continue
        mean, spread = value.values.mean(), value.values.std()
        if abs(mean) > _DISTANT * spread > 0:
            centre = round(mean, -math.floor(math.log10(spread)))
            centred = f"I({node.text} {'-' if centre > 0 else '+'} {abs(centre):.12g})"
            cause = "your priors apply to" if term.correlated else "the slopes are independent of"
            warn(
                f"'{node.text}' lies far from zero, and {cause} the intercepts of '{term.group}' at zero. "
                "That distorts the SDs and slows the chains. "
                + ("Centre the column." if is_special(node) else f"Centre it: write {centred} throughout.")
            )
