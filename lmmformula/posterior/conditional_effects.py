"""What a coefficient becomes for one person, once the terms that modify it are folded in.

In `rt ~ task * age`, the coefficient of the task is its effect at age zero. A person's own effect is at their
own age, and at the mean of whatever varies within them.
"""

from collections.abc import Collection

import numpy as np

from ..arrays import Floats
from ..formula.terms import INTERCEPT, label
from ..model.cells import distinct
from ..model.groups import Grouping
from ..model.structure import Structure

_ROUNDING = 1e-9


def own_weights(
    structure: Structure, parameter: str, columns: Collection[int], grouping: Grouping
) -> dict[int, Floats]:
    """For each of the `columns` that changes: the levels' weights on all columns, shaped (level, column).

    The columns' own variables are left as they are, so a user who names an interaction handles it.
    """
    predictor, formula = structure.matrices.predictors[parameter], structure.formula_of(parameter)
    written = structure.design.encoder.layout.terms[formula].terms
    terms = {k: set(term) - {INTERCEPT} for term in written for k in predictor.terms.get(label(term), ())}
    named = {node for k in columns for node in terms.get(k, ())}
    interacting = {node for term in terms.values() if term & named for node in term}
    kept = [k for k in range(len(predictor.matrix.names)) if terms.get(k, set()) <= named]
    if len(kept) == len(predictor.matrix.names):
        return {}

    index, first = predictor.matrix.index, np.unique(grouping.codes, return_index=True)[1]
    shown, others = np.ones_like(predictor.matrix.values), np.ones((len(first), len(predictor.matrix.names)))
    pairs = distinct([grouping.codes, index], len(index))[1]
    for node, factors, means in structure.design.factors_of_columns(formula):
        if node in named:
            shown *= factors
        elif np.array_equal(factors[index[pairs]], factors[index[first]][grouping.codes[pairs]]):
            others *= factors[index[first]]
        else:
            is_read = np.array([node in terms.get(k, ()) for k in range(len(means))])
            others *= means if node in interacting else ~is_read
    known = predictor.matrix.values[:, kept]
    sizes = np.linalg.norm(known, axis=0).clip(1e-300)
    shares = np.linalg.lstsq(known / sizes, shown)[0]
    shares = np.where(np.abs(shares) > _ROUNDING * np.linalg.norm(shown, axis=0), shares, 0) / sizes[:, None]
    found = {k: shares[kept.index(k)] * others for k in columns}
    return {k: x for k, x in found.items() if np.delete(x, k, axis=1).any()}
