"""Notice a term that varies within people or items but whose effect is not allowed to vary between them."""

import numpy as np

from ..engine.layout import Slots
from ..errors import warn
from ..model import names
from ..model.cells import distinct
from ..model.structure import Structure


def warn_of_missing_slopes(structure: Structure, parameter: str, label: str) -> tuple[str, ...]:
    """A sentence for each grouping factor within which the term varies, with trials to spare."""
    if not structure.groupings:
        return ()
    matrices, design, formula = structure.matrices, structure.design, structure.formula_of(parameter)
    matrix, columns = matrices.predictors[parameter].matrix, list(matrices.predictors[parameter].terms[label])
    pattern = distinct(matrix.values[:, columns].T, len(matrix.values))[0][matrix.index]
    trials = structure.outcome.columns.get("trials", np.ones(matrices.rows)).sum()
    # An interaction with a between-person predictor cannot vary by person.
    read = design.term_variables(formula).get(label, ()) if ":" in label else ()
    parts = [design.table[name].to_numpy() for name in read]
    is_factorial = bool(read) and all(design.variables(formula)[name] for name in read)
    place = "" if formula == "mu" else f" to the formula for {formula}"
    notes = []
    for grouping in structure.groupings:
        count = len(grouping.levels)
        cells, *others = (len(distinct([grouping.codes, x], matrices.rows)[1]) for x in [pattern, *parts])
        if min([cells, *others]) == count or trials <= min(cells, count * (len(columns) + 1)):
            continue
        # With one row a cell, the residual is the interaction's varying slope.
        if is_factorial and trials <= len(distinct([grouping.codes, *parts], matrices.rows)[1]):
            continue
        terms = [x for x in matrices.group_terms if x.parameter == parameter]
        if any(_is_cell_intercept(x.codes, grouping.codes, pattern, cells) for x in terms):
            continue
        varying = [x.matrix for x in terms if x.group == grouping.name]
        first = distinct([pattern, *(x.index for x in varying)], matrices.rows)[1]
        slopes = np.hstack([np.ones((len(first), 1)), *(x.values[x.index[first]] for x in varying)])
        slopes /= np.linalg.norm(slopes, axis=0).clip(1e-300)
        wanted = matrix.values[matrix.index[first]][:, columns]
        left = wanted - slopes @ np.linalg.lstsq(slopes, wanted)[0]
        if np.any(np.abs(left) > 1e-6 * np.abs(wanted).max(axis=0)):
            notes.append(
                f"'{names.qualified(formula, label)}' varies within '{grouping.name}' but has no varying "
                f"slope there, which overstates the evidence for it. "
                f"Add it{place}, as in ({label} | {grouping.name})."
            )
            warn(notes[-1])
    return tuple(notes)


def _is_cell_intercept(codes: Slots, group: Slots, pattern: Slots, cells: int) -> bool:
    """Whether a grouping has a level for each of a person's conditions, as `(1 | id:a)` has."""
    return len(distinct([codes, group, pattern], len(codes))[1]) == int(codes.max()) + 1 == cells
