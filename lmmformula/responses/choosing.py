"""What the families share in which the alternatives of a set compete."""

from typing import Any

import numpy as np

from ..designs import Design
from ..designs.records import Column, Matrix
from ..errors import DataError, list_some
from ..families.base import checks
from ..families.base.family import Array
from ..families.base.values import ABSENT, Values
from ..notes import with_paper_form
from .choice_sets import read_sets, refuse_sets, varies_within


def read_choice(design: Design, column: Column) -> tuple[Array, Array]:
    """The 0/1 mark of each row, and the sets with their chosen row first."""
    if "set" not in design.outcome.terms:
        raise design.formulas.left.error(
            "this family needs a row for each alternative, and set() to join them, as in set(id:trial). "
            "For a row a trial, use lmm.templates.lba or lmm.templates.consumer_choice."
        )
    values = column.values
    is_labelled = checks.is_labelled(column)
    marks = values.astype(str).str.lower().map({"no": 0, "yes": 1}) if is_labelled else values
    chosen = marks.to_numpy(dtype=float, na_value=np.nan)
    needs = "a row for each alternative must say whether it was chosen, with 1 or 0"
    remedy = f"If it names the choice, compare it with the row's alternative: {column.text} == alternative."
    checks.refuse_rows(column, ~np.isin(chosen, (0, 1)), needs, "is something else", remedy)
    sets = read_sets(design.outcome, -chosen)
    counts = np.where(sets == ABSENT, 0, chosen[sets]).sum(axis=1)
    remedy = "Drop invalid answers with exclude=, or give 'none of these' a row of its own in every set."
    refuse_sets(design.outcome, sets, counts == 0, "no choice", remedy)
    remedy = "Name every column that tells sets apart, as in set(participant:trial)."
    refuse_sets(design.outcome, sets, counts > 1, "more than one choice", remedy)
    return chosen, sets


def read_timed_choice(design: Design, times: Array) -> tuple[Array, Array]:
    """`read_choice` for the mark in dec(), where the response is the set's one time."""
    response, example = design.outcome, "rt | dec(response == alternative) + set(trial) ~ ..."
    chosen, sets = read_choice(design, checks.required_term(response, "dec", example))
    fault, remedy = f"several values of '{response.columns[0].text}'", "Repeat the time in each of its rows."
    refuse_sets(response, sets, varies_within(sets, times), fault, remedy)
    return chosen, sets


def _differences(matrix: Matrix, sets: Array) -> Array:
    """The distinct differences between a set's first row and its others."""
    cells = matrix.index[np.where(sets == ABSENT, sets[:, :1], sets)].astype(np.int64)
    size = len(matrix.values)
    first, other = np.divmod(np.unique(cells[:, :1] * size + cells[:, 1:]), size)
    return matrix.values[other] - matrix.values[first]


def cancelled_columns(design: Design, sets: Array) -> dict[str, frozenset[str]]:
    """For `Outcome.pinned`: only differences of utility matter, so what a set's rows share cancels."""
    predictor = design.matrices.predictors.get("mu")
    if predictor is None:
        return {}
    matrices = [predictor.matrix, *(x.matrix for x in design.matrices.group_terms if x.parameter == "mu")]
    cancelled: set[str] = set()
    for matrix in matrices:
        differences, names = _differences(matrix, sets), np.array(matrix.names, dtype=object)
        sizes = np.linalg.norm(differences, axis=0)
        cancelled |= set(names[sizes == 0])
        if matrix is predictor.matrix and sizes.any():
            _refuse_dependent(differences[:, sizes > 0] / sizes[sizes > 0], names[sizes > 0])
        elif matrix is not predictor.matrix and not sizes.any():
            raise DataError(
                "a group term that is the same for all the alternatives of a set cannot change a choice. "
                "Let attributes vary between people instead, as in (brand + price | id)."
            )
    parts = {term: set(term.split(":")) for term in predictor.terms}
    for term, columns in predictor.terms.items():
        is_margin = any(parts[term] < other for other in parts.values())
        if not is_margin and all(predictor.matrix.names[k] in cancelled for k in columns):
            raise DataError(
                f"'{term}' is the same for all the alternatives of a set, so alone it cannot change a "
                f"choice. Let it interact with something that differs between them, as in brand * {term}."
            )
    return {"mu": frozenset(cancelled)}


def _refuse_dependent(differences: Array, names: Array) -> None:
    sizes, axes = np.linalg.eigh(differences.T @ differences)
    if sizes[0] < 1e-12 * sizes[-1]:
        raise DataError(
            f"a combination of {list_some(names[np.abs(axes[:, 0]) > 1e-4])} is the same for all the "
            "alternatives of every set, so choices cannot identify it. Keep the intercept and write "
            "brand * x for brand:x, so that one alternative is the reference, or drop one of these columns."
        )


def cancelled_note(pinned: dict[str, frozenset[str]]) -> tuple[str, ...]:
    names = list_some(sorted(pinned.get("mu", ())))
    return (
        (
            with_paper_form(
                f"Fixed at 0, since what all the alternatives of a set share cancels: {names}.",
                "Effects that all the alternatives of a set share cancel, and were fixed at 0.",
            ),
        )
        if names
        else ()
    )


def log_shares(v: Values) -> list[Any]:
    """The log softmax of the alternatives' utilities, symbolic or not."""
    alternatives, xp = v.alternatives, v.xp
    top = alternatives[0].mu
    for other in alternatives[1:]:
        top = xp.where(other.mu > top, other.mu, top)
    log_total = top + xp.log(sum(a.present * xp.exp(a.mu - top) for a in alternatives))
    return [a.mu - log_total for a in alternatives]
