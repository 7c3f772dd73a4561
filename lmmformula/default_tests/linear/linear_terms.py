"""The response and the terms' columns, for ANOVA and regression alike."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from ...arrays import Floats
from ...designs import Design, build_design, check_estimable
from ...designs.values import Basis, to_series
from ...errors import DataError
from ...formula.participants import participants_among
from ...formula.terms import INTERCEPT, label
from ..array_inputs import measure, note_missing, unit_of
from ..table_inputs import Simple, as_measurements, spell
from .linear_model import Codes
from .model_space import Terms


@dataclass(frozen=True)
class LinearTerms:
    """A design on its complete rows, with centred columns of equal-prior contrasts.

    Coefficients are on the columns of `matrix` and in the units of `y`. The first is the mean of `y`.
    """

    design: Design
    response: pd.Series
    y: Floats  # the response less `y_centre`, over `y_width`
    y_centre: float
    y_width: float
    matrix: Floats  # the contrasts less `centres`, over `widths`; the intercept's column is zero
    centres: Floats
    widths: Floats
    weights: Floats  # with a mean of 1; the centres are weighted, and `y` has a weighted sum of squares of 1
    columns: dict[str, Codes]  # by term
    notes: list[str]

    def standardised(self, terms: Collection[str]) -> Self:
        """Give the columns of these terms a root mean square of 1."""
        widths = np.ones_like(self.widths)
        for term in terms:
            widths[self.columns[term]] = root_mean_square(self.matrix[:, self.columns[term]])
        return replace(self, matrix=self.matrix / widths, widths=self.widths * widths)

    @property
    def predictors(self) -> pd.DataFrame:
        """The factors and the numbers; a basis such as `poly(x, 2)` is left out."""
        encoder, index = self.design.encoder, self.response.index
        values = encoder.values(encoder.layout.terms["mu"]).items()
        return pd.DataFrame(
            {spell(node): to_series(x, index, None) for node, x in values if not isinstance(x, Basis)}, index
        )

    @property
    def people(self) -> pd.Series | None:
        encoder = self.design.encoder
        group = participants_among(bar.group for bar in encoder.layout.terms["mu"].bars)
        return to_series(encoder.group(group), self.response.index, label(group)) if group else None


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
    simple: Simple, table: pd.DataFrame, like: Design | None = None, weights: Floats | None = None
) -> LinearTerms:
    """Build a formula's columns. Cell means are encoded `like` their trials."""
    design = build_design(simple.formulas, table, like=like)
    y = as_measurements(
        design.outcome.columns[0].values, "For categories, use lmm.fit with a family."
    ).to_numpy()
    unit = unit_of(y)
    if not measure(y / unit, f"'{simple.response}'", least=3)[1]:
        raise DataError(f"'{simple.response}' has zero variance: every value is {y[0]:g}.")
    check_estimable(design)
    weights = np.ones(len(y)) if weights is None else weights[design.kept] / weights[design.kept].mean()
    centre = float(np.average(y / unit, weights=weights))
    width = float(np.sqrt(weights @ (y / unit - centre) ** 2))
    predictor = design.equal_prior_matrix()
    matrix = predictor.matrix.values[predictor.matrix.index]
    centres = np.average(matrix, axis=0, weights=weights)
    return LinearTerms(
        design=design,
        response=pd.Series(y, name=simple.response),
        y=(y / unit - centre) / width,
        y_centre=centre * unit,
        y_width=width * unit,
        matrix=matrix - centres,
        centres=centres,
        widths=np.ones(len(centres)),
        weights=weights,
        columns={term: np.array(predictor.terms[term]) for term in read_terms(simple)},
        notes=note_missing(design.kept, "observations"),
    )


def root_mean_square(columns: Floats) -> Floats:
    """Whatever their units, without overflow."""
    largest = np.abs(columns).max(axis=0)
    return largest * np.sqrt(((columns / largest) ** 2).mean(axis=0))
