"""A response with `| mi()`, whose missing values keep their rows."""

from dataclasses import replace

import numpy as np

from ..designs import Design
from ..errors import DataError
from ..families.base.family import Family, Outcome

_BESIDE_MI = ("mi", "weights", "se")


def read_outcome(design: Design, family: Family) -> Outcome:
    """Read the response. Under `| mi()` its missing values stay, as NaN in the column "y"."""
    formulas, response = design.formulas, design.outcome
    if "mi" not in response.terms:
        return family.read(design)
    for term in response.terms.keys() - _BESIDE_MI:
        raise formulas.error(term, f"{term}() cannot be combined with mi(). lmm.impute has no such limit.")
    column = response.columns[0]
    is_missing = column.values.isna().to_numpy()
    if is_missing.all():
        raise DataError(f"'{column.text}' is missing in every row.")
    # The family checks the observed values, which stand in for the missing ones meanwhile.
    rows = np.arange(len(is_missing))
    rows[is_missing] = np.resize(rows[~is_missing], is_missing.sum())
    whole = replace(column, values=column.values.iloc[rows].set_axis(column.values.index))
    outcome = family.read(replace(design, outcome=replace(response, columns=(whole, *response.columns[1:]))))
    if family.discrete or outcome.labels or outcome.is_ordinal or len(response.columns) > 1:
        raise formulas.error(
            "mi",
            f"mi() needs a continuous response, which {family.name} lacks. Remove it, or use lmm.impute.",
        )
    note = f"'{column.text}' is missing in {is_missing.sum()} rows, which are kept and can be predicted."
    return replace(
        outcome,
        columns={**outcome.columns, "y": np.where(is_missing, np.nan, outcome.columns["y"])},
        notes=(*outcome.notes, *[note] * bool(is_missing.any())),
    )


def observed_part(design: Design, outcome: Outcome) -> Outcome:
    """The outcome without its missing values, from which default priors are scaled."""
    if "mi" not in design.outcome.terms:
        return outcome
    rows = ~np.isnan(outcome.columns["y"])
    return replace(outcome, columns={name: x[rows] for name, x in outcome.columns.items()})
