"""Imputation that is compatible with an analysis (Bartlett, Seaman, White and Carpenter, 2015).

A missing response is drawn from a regression on the analysis's own terms. A missing predictor is proposed by
its regression on the other predictors, and weighed by how likely it makes the response.
"""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ..arrays import Floats
from ..designs.frames import Frame
from ..designs.values import Codes, Mask
from ..errors import DataError
from ..formula import Call
from ..formula.terms import Term
from .analysis import Analysis, SideMatrices
from .derived import Derived, Values
from .linear import Clusters, Predictors
from .sampler import ChainedEquations, Conditional
from .term_matrices import residuals
from .variables import ImputedColumn

_OUTCOME_SHARE = 0.1  # of the response's residual variance; a column that explains more is an outcome too
_FEW_PARTS = 3  # a response that is computed from more columns stands for them all


class CompatibleChain(ChainedEquations):
    """`start` comes from a chain without the formula, and `names` gives each grouping factor's key."""

    def __init__(
        self,
        rng: np.random.Generator,
        derived: Derived,
        groups: Mapping[str, Clusters],
        start: Values,
        analysis: Analysis,
        names: Mapping[Term, str],
        table: pd.DataFrame,
    ) -> None:
        self._analysis, self._table, self.derived = analysis, table[analysis.predictors], derived
        frame = Frame(self._read(start, np.arange(len(table))))
        self._mean = SideMatrices(analysis.mean, frame, groups, names)
        self._sigma = None
        if analysis.sigma:
            used = {names[x]: groups[names[x]] for x in analysis.sigma.slopes if x in names}
            self._sigma = SideMatrices(analysis.sigma, frame, used, names)
        self._memory = frame.memory
        self._evaluated: tuple[Predictors, Mask] | None = None
        self._sources = {x for name in analysis.predictors for x in derived.origins(name)}
        super().__init__(rng, derived, Predictors(np.ones((len(table), 1)), groups), start)

    def rounds_between_tables(self, iterations: int) -> int:
        return iterations if self._sigma else super().rounds_between_tables(iterations)

    def _plan(self) -> list[Conditional]:
        variables, origins = self.derived.variables, self.derived.origins
        responses = [variables[name] for name in self._analysis.responses if name in variables]
        for response in responses:
            if response.level and not all(variables[x].is_complete for x in variables):
                raise DataError(
                    f"the response '{response.name}' is constant within each level of '{response.level}'. "
                    "Reduce the table to one row for each level first."
                )
        parts = [variables[x] for own in responses for x in origins(own.name) if x not in self._sources]
        parts = list(dict.fromkeys(parts))
        free = [x for x in self.variables if x not in parts and x.name not in self._sources]
        # These hold no information on a predictor, and would only keep it from moving.
        predictors = [x for x in self._incomplete if x.name in self._sources]
        self._last = [x for x in free if self._is_echo(x, predictors)]
        further = [x for x in free if x not in self._last and self._is_outcome(x, responses)]
        self.outcomes = [*further, *parts]
        self._covariates = [x for x in self.variables if x not in self.outcomes and x not in self._last]
        self._auxiliary = [x for x in self._covariates if x.name not in self._analysis.predictors]
        for variable in self._incomplete:
            peers = (
                self.outcomes if variable in self.outcomes else self._last if variable in self._last else []
            )
            self._followers[variable.name] = [x for x in self._followers[variable.name] if x in peers]
        self._incomplete.sort(
            key=lambda x: (x.name not in self.derived.parts, x in self._last, x in self.outcomes)
        )
        self._plan_likelihood([*further, *(parts if 0 < len(parts) <= _FEW_PARTS else responses)])
        return super()._plan()

    def _plan_likelihood(self, columns: list[ImputedColumn]) -> None:
        """The outcomes' joint density is that of each given the terms and the outcomes before it."""
        self._likelihood: list[Conditional] = []
        if all(x.is_complete for x in self._covariates):
            return
        columns = sorted(
            (x for x in columns if x.distinct > 1 and x not in self._covariates), key=lambda x: -len(x.known)
        )
        incomplete = [x for x in self.outcomes if not x.is_complete]
        for k, column in enumerate(columns):
            # The rows that lack the one incomplete outcome say nothing about the predictors.
            rows = self.derived.informed(column.name) | (incomplete != [column])
            self._blocks.setdefault(column.name, column.as_predictors(self.values[column.name]))
            others = [*self._auxiliary, *columns[:k]]
            self._likelihood.append(self._with_regression(column, others, is_weighed=False, rows=rows))

    def _is_echo(self, variable: ImputedColumn, predictors: list[ImputedColumn]) -> bool:
        nested = [x for x in predictors if not (variable.seen & ~x.seen).any()]
        return variable.distinct > 1 and bool(self._close_to(variable, nested))

    def _is_outcome(self, variable: ImputedColumn, responses: list[ImputedColumn]) -> bool:
        """Held constant, a second measure of the response would hide the response's interactions."""
        if variable.level or variable.is_nominal or variable.distinct < 2 or not responses:
            return False
        columns = np.column_stack([self.values[x.name] for x in (variable, *responses)])
        own, *others = residuals(self._terms()[0].x, columns).T
        return any((own @ x) ** 2 > _OUTCOME_SHARE * (own @ own) * (x @ x) for x in others)

    def _conditional(self, variable: ImputedColumn) -> Conditional:
        if variable in self._covariates:
            others = [x for x in self._covariates if x is not variable]
            return self._with_regression(variable, others, is_weighed=True, rows=np.ones_like(variable.seen))
        candidates = [*self._auxiliary, *self.outcomes] if variable in self.outcomes else self.variables
        others = [x for x in candidates if x is not variable and x not in self._followers[variable.name]]
        return self._with_regression(
            variable, others, is_weighed=bool(self.derived.restrictions(variable.name))
        )

    def _shared(self, variable: ImputedColumn) -> Predictors:
        return self.common if variable in self._covariates else self._terms()[0]

    def _has_means(self, variable: ImputedColumn) -> bool:
        return variable in self._covariates

    def _set(self, variable: ImputedColumn, values: Floats, *, settle: bool = True) -> None:
        super()._set(variable, values, settle=settle)
        if variable.name in self._sources:
            self._evaluated = None

    def _begin_round(self, rng: np.random.Generator) -> None:
        if any(isinstance(key, Call) for key in self._memory) and self._likelihood:
            # Means, knots and the like follow the imputed values. Levels stay.
            self._memory = {key: x for key, x in self._memory.items() if not isinstance(key, Call)}
            self._evaluated = None
        for own in self._likelihood:
            self._blocks[own.variable.name] = own.variable.as_predictors(self.values[own.variable.name])
            self._fit(rng, replace(own, rows=own.rows & self._terms()[1]))

    def _log_weights(
        self, variable: ImputedColumn, trial: Values, rows: Codes, owners: Codes
    ) -> tuple[Floats, Callable[[Codes], None]]:
        weights, keep_nothing = super()._log_weights(variable, trial, rows, owners)
        if variable not in self._covariates or not self._likelihood:
            return weights, keep_nothing
        current, is_defined = self._terms()
        if variable.name in self._sources:
            terms, is_defined = self._evaluate(Frame(self._read(trial, rows), self._memory), rows)
        else:
            terms, is_defined = current.take(rows), is_defined[rows]
        blocks = {x: self._blocks[x.name].take(rows, axis=0) for x in self._likelihood[-1].others}
        blocks |= {variable: variable.as_predictors(trial[variable.name])} if variable in blocks else {}
        x, count = np.hstack([terms.x, *blocks.values()]), np.count_nonzero(~variable.seen)
        levels, moves = np.zeros(len(weights), np.intp), []
        for own in self._likelihood:
            predictors = replace(terms, x=x[:, : terms.x.shape[1] + sum(x.width for x in own.others)])
            eta, counts = own.regression.eta(predictors), own.rows[rows]
            for k, (linear, part) in enumerate(own.regression.parts(predictors)):
                if variable.level is not None and variable.level in part.groups:
                    # A person's own effects would pin their age in place, so they move along with it.
                    group = part.groups[variable.level]
                    levels[owners], by_candidate = group.codes, Clusters(owners, len(weights), group.z)
                    change = (eta[:, k] - np.resize(eta[:count, k], len(rows))) * counts
                    sums = by_candidate.products(change[:, None])[..., 0]
                    move, log_prior = linear.offsetting(variable.level, levels, sums)
                    eta[:, k] += by_candidate.times(move)
                    weights += log_prior
                    moves.append((linear.effects[variable.level], move))
            logs = own.regression.log_density(eta, self.values[own.variable.name][rows])
            weights += np.bincount(owners, np.where(counts, logs, 0))
        weights[owners[~is_defined]] = -np.inf

        def keep(chosen: Codes) -> None:
            for effects, move in moves:
                effects[levels[chosen]] += move[chosen]

        return weights, keep

    def _terms(self) -> tuple[Predictors, Mask]:
        """The analysis's terms at the current values, and the rows in which they are defined."""
        if self._evaluated is None:
            frame = Frame(self._read(self.values, np.arange(len(self._table))), self._memory)
            self._evaluated, self._memory = self._evaluate(frame, slice(None)), frame.memory
        return self._evaluated

    def _evaluate(self, frame: Frame, rows: Any) -> tuple[Predictors, Mask]:
        terms, is_defined = self._mean(frame, rows)
        if self._sigma is None:
            return terms, is_defined
        sigma, has_sigma = self._sigma(frame, rows)
        return replace(terms, sigma=sigma), is_defined & has_sigma

    def _read(self, values: Values, rows: Codes) -> pd.DataFrame:
        """The predictors' columns in some rows, for which `values` are given."""
        variables = self.derived.variables
        columns = {
            name: variables[name].cells(values[name]) if name in variables else column.array.take(rows)
            for name, column in self._table.items()
        }
        return pd.DataFrame(columns, index=pd.RangeIndex(len(rows)), copy=False)
