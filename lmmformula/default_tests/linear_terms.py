"""The response and the terms' columns, for ANOVA and regression alike."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..arrays import Floats
from ..designs import Design, build_design, check_estimable
from ..errors import DataError
from ..formula.terms import INTERCEPT, label
from .array_inputs import measure, note_missing, unit_of
from .linear_model import Codes
from .model_tables import Model, Terms, list_models
from .table_inputs import Simple, as_measurements


@dataclass(frozen=True)
class LinearTerms:
    """A design on its complete rows, with centred columns of equal-prior contrasts."""

    design: Design
    y: Floats  # centred, of length 1
    matrix: Floats
    columns: dict[str, Codes]  # by term
    terms: Terms
    submodels: list[Model]
    notes: list[str]


def read_terms(simple: Simple) -> Terms:
    """Give the terms to test."""
    right = simple.formulas.linear["mu"]
    if not simple.terms.intercept or (INTERCEPT,) in simple.terms.terms:
        raise right.error(
            "every model of this test has the usual intercept. Leave out the 0, -1 or Intercept."
        )
    if not simple.terms.terms:
        raise right.error("there is no term to test. For a mean, use ttest.")
    return {label(term): frozenset(map(str, term)) for term in simple.terms.terms}


def encode_terms(
    simple: Simple, table: pd.DataFrame, most_models: int, like: Design | None = None
) -> LinearTerms:
    """Check a formula and build its columns. Cell means are encoded `like` their trials."""
    terms = read_terms(simple)
    submodels = list_models(terms, most_models)
    design = build_design(simple.formulas, table, like=like)
    y = as_measurements(design.outcome.columns[0].values).to_numpy()
    scaled = y / unit_of(y)
    mean, squares = measure(scaled, f"'{simple.response}'", least=3)
    if not squares:
        raise DataError(f"'{simple.response}' has zero variance: every value is {y[0]:g}.")
    check_estimable(design)
    predictor = design.equal_prior_matrix()
    matrix = predictor.matrix.values[predictor.matrix.index]
    columns = {term: np.array(predictor.terms[term]) for term in terms}
    notes = note_missing(design.kept, "rows")
    return LinearTerms(
        design,
        (scaled - mean) / np.sqrt(squares),
        matrix - matrix.mean(axis=0),
        columns,
        terms,
        submodels,
        notes,
    )


def standardise(columns: Floats) -> Floats:
    """Give centred columns a root mean square of 1, whatever their units."""
    columns = columns / np.abs(columns).max(axis=0)
    return columns / np.sqrt((columns**2).mean(axis=0))
