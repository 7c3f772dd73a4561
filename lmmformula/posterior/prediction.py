"""Predictions for each row, as draws or as a table, and the share of variance that they explain."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ..arguments import check_choice
from ..arrays import Floats
from ..backends.numpy.evaluation import Evaluation
from ..backends.numpy.responses import expectation, is_truncated, simulate
from ..errors import Error, warn
from ..families.base.family import Array
from ..families.base.values import Values
from ..model.structure import Structure
from .intervals import describe_draws
from .noted import noted

KINDS = ("mean", "response", "linear")
_STATISTICS = ["estimate", "est_error", "lower", "upper"]


def parameter_names(structure: Structure) -> list[str]:
    """The family's parameters, and then those of non-linear formulas."""
    return list(
        dict.fromkeys([*structure.wiring.links, *structure.matrices.predictors, *structure.wiring.nonlinear])
    )


def main_parameters(structure: Structure) -> list[str]:
    """What the first formula predicts: mu, or one parameter for each category but the reference."""
    return (
        ["mu"]
        if "mu" in structure.wiring.links
        else [p.name for p in structure.family.parameters if p.follows]
    )


def natural(v: Values, name: str) -> Floats:
    """A parameter on its own scale. That of a non-linear formula has no link."""
    return v[name] if name in v.wiring.links else v.linear(name)


def linear(v: Values, parameters: Sequence[str]) -> Floats:
    """One parameter on the scale of its link, or several along a last axis."""
    for name in parameters:
        if name in v.wiring.at_bound:
            raise Error(f"'{name}' is fixed at {v.wiring.at_bound[name]:g}, where its link is infinite.")
    return (
        v.linear(parameters[0]) if len(parameters) == 1 else np.stack([v.linear(x) for x in parameters], -1)
    )


class Prediction:
    """One kind of prediction for the rows of an evaluation."""

    def __init__(
        self,
        evaluation: Evaluation,
        kind: str,
        rng: np.random.Generator | None = None,
        dpar: str | None = None,
    ) -> None:
        structure = evaluation.structure
        parameters = parameter_names(structure)
        check_choice("kind", kind, list(dict.fromkeys([*KINDS, *parameters, *structure.family.derived])))
        if dpar is not None:
            check_choice("dpar", dpar, parameters)
            if kind == "response":
                raise Error(f"a new response has no dpar. For the parameter itself, give kind={dpar!r}.")
        self.evaluation, self.structure, self.kind = evaluation, structure, kind
        self.labels: Sequence[str] = structure.outcome.labels
        self._compute: Callable[[Values], dict[str, Array]]
        if kind == "response":
            assert rng is not None
            self._compute = lambda v: simulate(structure, rng, v)
        elif kind == "linear":
            self.labels = main_parameters(structure) if dpar is None else [dpar]
            self._compute = lambda v: {"y": linear(v, self.labels)}
        elif kind == "mean" and dpar is None:
            self._compute = lambda v: {"y": expectation(structure, v)}
        else:
            self.kind = name = dpar or kind
            quantity = (lambda v: natural(v, name)) if name in parameters else structure.family.derived[name]
            self._compute = lambda v: {"y": quantity(v)}

    def draws(self) -> dict[str, Array]:
        """Each column that is predicted, shaped (draw, row) or (draw, row, category)."""
        found: dict[str, Array] = {}
        for rows, columns in self._chunks(None):
            for name, x in columns.items():
                if name not in found:
                    found[name] = np.empty((len(x), self.evaluation.matrices.rows, *x.shape[2:]))
                found[name][:, rows] = x
        return found

    def table(self, level: float) -> pd.DataFrame:
        """A row for each row. Those that agree in everything are computed once."""
        cell, first = self.evaluation.cells(columns=self.columns_read())
        summaries, labels = np.empty(0), pd.Index([])
        for rows, columns in self._chunks(first):
            values, labels = self._describe(columns, level)
            summaries = summaries if summaries.size else np.empty((len(first), len(labels)))
            summaries[cell[rows]] = values
        table = pd.DataFrame(summaries[cell], index=self.evaluation.index, columns=labels, copy=False)
        if self.kind == "response" and self.is_categorical:
            return noted(table, "The share of simulated responses in each category.")
        what = {"mean": "the mean response", "response": "a new response", "linear": "the linear predictor"}
        return noted(table, f"Predictions of {what.get(self.kind, self.kind)}.", level=level)

    @cached_property
    def is_categorical(self) -> bool:
        """Whether a response is the number of one of several categories."""
        if not self.has_categories:
            return False
        return simulate(self.structure, np.random.default_rng(0), self._example)["y"].ndim == 2

    @cached_property
    def has_categories(self) -> bool:
        """Whether the mean is a share for each category."""
        outcome = self.structure.outcome
        if not outcome.labels or outcome.sets is not None:
            return False
        return np.ndim(self.structure.family.mean(self._example)) == 3

    @property
    def _is_parameter(self) -> bool:
        return self.kind not in ("mean", "response")

    @property
    def _reads_other_rows(self) -> bool:
        """A choice depends on its set, and a new response on its series."""
        return self.kind == "response" or (self.kind == "mean" and self.structure.outcome.sets is not None)

    @property
    def _example(self) -> Values:
        return Evaluation(self.evaluation.parameters.take(slice(1)), groups=False).values(np.arange(1))

    def _chunks(self, rows: Array | None) -> Iterator[tuple[Array, dict[str, Array]]]:
        for at, v in self.evaluation.chunks(rows, whole_sets=self._reads_other_rows):
            shape = (self.evaluation.parameters.count, len(at))
            yield (
                at,
                {name: np.broadcast_to(x, shape + np.shape(x)[2:]) for name, x in self._compute(v).items()},
            )

    def columns_read(self) -> list[str]:
        """The columns beside the parameters, such as trials, in which two rows' predictions may differ."""
        structure = self.structure
        if self._is_parameter or (structure.outcome.windows is not None and self.kind == "mean"):
            return []
        return [
            *structure.outcome.encode(structure.design.outcome),
            *(("lb", "ub") * is_truncated(structure)),
        ]

    def _describe(self, columns: dict[str, Array], level: float) -> tuple[Floats, pd.Index]:
        y = columns["y"]
        if self.kind == "response" and self.is_categorical:
            shares = np.column_stack([(y == k).mean(axis=0) for k in range(len(self.labels))])
            return shares, pd.MultiIndex.from_product([["estimate"], self.labels], names=[None, "category"])
        table = describe_draws(y.reshape(len(y), -1), level).to_numpy()
        if y.ndim == 3:
            labels = self.labels if len(self.labels) == y.shape[2] else range(y.shape[2])
            header = pd.MultiIndex.from_product([_STATISTICS, labels], names=[None, "category"])
            return table.reshape(*y.shape[1:], -1).swapaxes(1, 2).reshape(y.shape[1], -1), header
        others = {f"mean_{name}": x.mean(axis=0) for name, x in columns.items() if name != "y"}
        return np.column_stack([table, *others.values()]), pd.Index([*_STATISTICS, *others])


def beside(rows: pd.DataFrame, table: pd.DataFrame) -> pd.DataFrame:
    """The rows' own columns, then their predictions. Those of categories get flat names, as estimate_low."""
    flat = table.set_axis(
        ["_".join(map(str, x)) if isinstance(x, tuple) else x for x in table.columns], axis=1
    )
    if taken := [name for name in flat.columns if name in rows.columns]:
        raise Error(f"the data have their own column '{taken[0]}'. Rename it, or leave out with_data=.")
    joined = pd.concat([rows.reset_index(drop=True), flat.reset_index(drop=True)], axis=1).set_axis(
        rows.index
    )
    return noted(joined, *table.attrs["notes"])


def prediction_draws(
    evaluation: Evaluation, kind: str, rng: np.random.Generator | None = None
) -> dict[str, Array]:
    """The draws of each predicted column. Categories are numbered from 0."""
    return Prediction(evaluation, kind, rng).draws()


def as_observed(prediction: Prediction, columns: dict[str, Array]) -> Any:
    """Draws as users get them: categories under their labels, and a lone column as a plain array."""
    if prediction.kind == "response" and prediction.is_categorical:
        labels = pd.Series(prediction.labels, dtype=object)
        numbers = pd.to_numeric(labels, errors="coerce")
        codes = columns["y"]
        known = (labels if numbers.isna().any() else numbers).to_numpy()
        return known[codes.astype(np.intp)] if np.isfinite(codes).all() else _with_gaps(known, codes)
    return columns["y"] if len(columns) == 1 else columns


def _with_gaps(labels: Array, codes: Floats) -> Array:
    return np.append(labels, np.nan)[np.nan_to_num(codes, nan=-1).astype(np.intp)]


def r2_draws(evaluation: Evaluation) -> Floats:
    """The variance of the fitted means over itself plus that of the residuals, for each draw.

    References
    ----------
    Gelman, Goodrich, Gabry and Vehtari (2019), The American Statistician 73, 307-309.
    """
    structure, prediction = evaluation.structure, Prediction(evaluation, "mean")
    outcome, family = structure.outcome, structure.family.name
    is_nominal = prediction.has_categories and not outcome.is_ordinal
    if is_nominal or outcome.sets is not None or family == "von_mises":
        raise Error(f"the {family} family's response has no variance to explain. Compare models with loo().")
    if outcome.is_ordinal:
        warn("R² treats the ordered categories as equally spaced numbers, which the model does not.")
    if "cens" in structure.design.outcome.terms:
        warn("R² takes each censored response at its censoring point, so it may mislead.")

    weights = np.where(np.isnan(outcome.columns["y"]), 0.0, structure.row_weights)
    weights, y = weights / weights.sum(), np.nan_to_num(outcome.columns["y"])
    centre = weights @ y
    cell, first = evaluation.cells(columns=prediction.columns_read())
    shares, totals = np.bincount(cell, weights), np.bincount(cell, weights * (y - centre))
    mean, square, product = np.zeros((3, evaluation.parameters.count))
    for rows, v in evaluation.chunks(first):
        fitted = expectation(structure, v)
        fitted = (fitted @ np.arange(fitted.shape[2]) if fitted.ndim == 3 else fitted) - centre
        mean += fitted @ shares[cell[rows]]
        square += fitted**2 @ shares[cell[rows]]
        product += fitted @ totals[cell[rows]]
    explained = (square - mean**2).clip(0)
    return explained / (2 * explained - 2 * product + weights @ (y - centre) ** 2)
