"""Chained equations (van Buuren and Groothuis-Oudshoorn, 2011): each column in turn, given the others."""

import copy
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..arrays import Floats
from ..designs.values import Codes, Mask
from ..errors import DataError
from .conditional_models import Regression
from .derived import Derived, Values
from .linear import Predictors, intercepts
from .variables import ImputedColumn

MAX_PREDICTORS = 500
_MOST_LOGIT_COEFFICIENTS = 2000
_CANDIDATES = 8  # for each missing value in each round, where they are weighed
_CLOSE = 0.5  # the squared partial correlation beyond which a column would hold another in place


@dataclass(frozen=True)
class Conditional:
    """How one incomplete column is drawn."""

    variable: ImputedColumn
    others: Sequence[ImputedColumn]  # its predictors
    rows: Mask  # those that its regression is fitted to
    is_weighed: bool  # its regression only proposes values
    regression: Regression


class ChainedEquations:
    """Holds the current value of every cell. `common` has the terms that all regressions share."""

    def __init__(
        self, rng: np.random.Generator, derived: Derived, common: Predictors, start: Values | None = None
    ) -> None:
        self.derived, self.common = derived, common
        self.variables = [x for name, x in derived.variables.items() if name not in derived.relations]
        self.values: Values = {name: x.values for name, x in derived.variables.items()}
        self._blocks = {x.name: x.as_predictors(x.values) for x in derived.fixed_predictors()}
        for variable in self.variables:
            self._set(variable, start[variable.name] if start else self._donated(rng, variable), settle=False)
        derived.recompute(self.values, derived.variables)
        # The parts of an observed total come first, so that the other columns see them add up.
        incomplete = [x for x in self.variables if not x.is_complete and x.distinct > 1]
        self._incomplete = sorted(incomplete, key=lambda x: (x.name not in derived.parts, -len(x.known)))
        self._followers = self._find_followers()
        self._schedule = self._plan()

    def rounds_between_tables(self, iterations: int) -> int:
        """A lone column forgets its last values at once, and the variances of its group terms soon."""
        if len(self._schedule) > 1 or self.derived.informative or any(x.is_weighed for x in self._schedule):
            return iterations
        return -(-iterations // 3) if self.common.groups else 1

    def advance(self, rng: np.random.Generator, rounds: int) -> None:
        parts = [own for own in self._schedule if own.variable.name in self.derived.parts]
        for _ in range(rounds):
            self._begin_round(rng)
            for own in parts:
                self._fit(rng, own)
            for own in parts:
                self._draw(rng, own, self._predictors(own.variable, own.others))
            if parts:
                for name in self.derived.reconcile(rng, self.values):
                    self._set(self.derived.variables[name], self.values[name])
            for own in self._schedule[len(parts) :]:
                self._draw(rng, own, self._fit(rng, own))

    def shifted(self, rng: np.random.Generator, shifts: Mapping[Any, float]) -> Values:
        """The current values with `shifts`, which must not feed back through the other columns and grow."""
        variables, values = self.derived.variables, dict(self.values)
        for name in sorted(shifts, key=lambda name: name in self.derived.relations):
            if variables[name].is_labelled:
                values[name] = copy.deepcopy(self)._with_odds_shifted(rng, name, shifts[name])
            else:
                values[name] = values[name] + shifts[name] * ~variables[name].seen
            self.derived.recompute(values, [name])
        return values

    def _with_odds_shifted(self, rng: np.random.Generator, name: Any, shift: float) -> Floats:
        own = next(own for own in self._schedule if own.variable.name == name)
        predictors = self._fit(rng, own)
        for _ in range(10 if own.is_weighed else 1):
            self._draw(rng, own, predictors, shift)
        return self.values[name]

    def _plan(self) -> list[Conditional]:
        conditionals = {x.name: self._conditional(x) for x in self._incomplete}
        schedule: list[Conditional] = []
        for variable in self._incomplete:
            followers = self._followers[variable.name]
            is_first_of_block = not any(
                variable in self._followers[x.name] and len(x.known) == len(variable.known)
                for x in self._incomplete
            )
            if variable.name in self.derived.parts:
                schedule.append(conditionals[variable.name])
            elif is_first_of_block:
                schedule += [conditionals[x.name] for x in (variable, *followers)]
        return schedule

    def _conditional(self, variable: ImputedColumn) -> Conditional:
        others = [x for x in self.variables if x is not variable and x not in self._followers[variable.name]]
        others += self.derived.fixed_predictors(variable.name)
        return self._with_regression(
            variable, others, is_weighed=bool(self.derived.restrictions(variable.name))
        )

    def _with_regression(
        self,
        variable: ImputedColumn,
        others: Sequence[ImputedColumn],
        *,
        is_weighed: bool,
        rows: Mask | None = None,
    ) -> Conditional:
        rows = self.derived.informed(variable.name) if rows is None else rows
        predictors = self._predictors(variable, others)
        width, known = predictors.x.shape[1], int(variable.seen[self._units(variable)].sum())
        remedy = "Choose fewer with columns=, keeping those of the analysis."
        if (count := sum(x.width for x in others)) > MAX_PREDICTORS or (
            variable.is_nominal and count * (variable.distinct - 1) > _MOST_LOGIT_COEFFICIENTS
        ):
            raise DataError(f"'{variable.name}' would have {count} predictors, which is too many. {remedy}")
        if variable.method != "logistic" and known < width + 2:
            raise DataError(
                f"'{variable.name}' has {known} observed values, but its regression on the other columns "
                f"needs {width + 2}. {remedy}"
            )
        regression = variable.regression(width, has_sigma=predictors.sigma is not None)
        return Conditional(variable, others, rows, is_weighed, regression)

    def _find_followers(self) -> dict[Any, list[ImputedColumn]]:
        """For each column, those that are left out of its regression and drawn right after it.

        A column that is missing wherever another is says nothing about that one's gaps, so the two can be
        drawn as a block. Drawn from each other, closely related ones would stay near their starting values.
        """
        columns = self._incomplete
        seen = np.array([x.seen for x in columns], np.float32).reshape(len(columns), len(self.common.x))
        is_nested = (1 - seen) @ seen.T == 0
        followers: dict[Any, list[ImputedColumn]] = {x.name: [] for x in columns}
        for k, later in enumerate(columns):
            earlier = [x for i, x in enumerate(columns[:k]) if is_nested[i, k] and self._can_follow(later, x)]
            close = self._close_to(later, earlier)
            for variable in earlier:
                inherits = any(x in followers[variable.name] for x in close)
                if len(variable.known) == len(later.known) or variable in close or inherits:
                    followers[variable.name].append(later)
        return followers

    def _can_follow(self, later: ImputedColumn, earlier: ImputedColumn) -> bool:
        are_parts = {x.name in self.derived.parts for x in (later, earlier)}
        is_free = not (self.derived.restrictions(later.name) or self.derived.restrictions(earlier.name))
        is_block = len(later.known) == len(earlier.known)
        return (
            is_free
            and later.level == earlier.level
            and (are_parts == {False} or (is_block and all(are_parts)))
        )

    def _close_to(self, variable: ImputedColumn, candidates: Sequence[ImputedColumn]) -> list[ImputedColumn]:
        if not candidates:
            return []
        columns = [variable, *(x for x in self.variables if x is not variable and x.distinct > 1)]
        table = np.column_stack([self.values[x.name][variable.seen] / x.known.std() for x in columns])
        inverse = np.linalg.inv(np.cov(table.T) + 1e-8 * np.eye(len(columns)))
        partial = inverse[0] ** 2 / (inverse[0, 0] * np.diag(inverse))
        return [x for x in candidates if partial[columns.index(x)] > _CLOSE]

    def _units(self, variable: ImputedColumn) -> Any:
        """The rows that hold a column's values: all, or the first of each level if it is constant there."""
        return slice(None) if variable.level is None else self.common.groups[variable.level].firsts

    def _shared(self, variable: ImputedColumn) -> Predictors:
        return self.common

    def _has_means(self, variable: ImputedColumn) -> bool:
        return True

    def _predictors(self, variable: ImputedColumn, others: Sequence[ImputedColumn]) -> Predictors:
        shared = self._shared(variable)
        if variable.level is not None:
            group = shared.groups[variable.level]
            x = group.means(np.hstack([shared.x[:, :1], *(self._blocks[x.name] for x in others)]))
            coarser = {
                name: intercepts(own.codes[group.firsts])
                for name, own in shared.groups.items()
                if own.count < group.count and (own.codes[group.firsts][group.codes] == own.codes).all()
            }
            return Predictors(x, coarser)
        blocks = [shared.x, *(self._blocks[x.name] for x in others)]
        # A predictor's effect between people need not equal its effect within them.
        if self._has_means(variable) and (within := [self._blocks[x.name] for x in others if not x.level]):
            blocks += [own.means(np.hstack(within)).take(own.codes, axis=0) for own in shared.groups.values()]
        return replace(shared, x=np.hstack(blocks))

    def _begin_round(self, rng: np.random.Generator) -> None:
        """Draw the parameters that the columns' own regressions do not hold."""

    def _fit(self, rng: np.random.Generator, own: Conditional) -> Predictors:
        predictors, units = self._predictors(own.variable, own.others), self._units(own.variable)
        rows = np.flatnonzero(own.rows[units])
        own.regression.fit(rng, predictors.take(rows), self.values[own.variable.name][units][rows])
        return predictors

    def _draw(
        self, rng: np.random.Generator, own: Conditional, predictors: Predictors, shift: float = 0
    ) -> None:
        variable, units = own.variable, self._units(own.variable)
        gaps, values = np.flatnonzero(~variable.seen[units]), self.values[variable.name][units].copy()
        eta = own.regression.eta(predictors.take(gaps)) + shift
        if own.is_weighed:
            values[gaps] = self._choose(rng, variable, gaps, *_candidates(rng, own, eta, values[gaps]))
        else:
            values[gaps] = own.regression.draw(rng, eta)
        self._set(
            variable, values if variable.level is None else values[self.common.groups[variable.level].codes]
        )

    def _choose(
        self,
        rng: np.random.Generator,
        variable: ImputedColumn,
        gaps: Codes,
        candidates: Floats,
        priors: Floats,
    ) -> Floats:
        """Pick one candidate for each gap. They come as one round of all gaps after another."""
        missing, copies = np.flatnonzero(~variable.seen), len(candidates) // len(gaps)
        level = variable.level and self.common.groups[variable.level]
        places = np.searchsorted(gaps, level.codes[missing] if level else missing)
        rows, owners = np.tile(missing, copies), (np.arange(copies)[:, None] * len(gaps) + places).ravel()
        trial = _Rows(self.values, rows)
        trial[variable.name] = candidates[owners]
        self.derived.recompute(trial, [variable.name], rows)
        weights, keep = self._log_weights(variable, trial, rows, owners)
        weights[owners[self.derived.is_ruled_out(variable.name, trial, rows)]] = -np.inf
        noisy = (weights + priors + rng.gumbel(size=len(weights))).reshape(copies, -1)
        chosen = np.argmax(noisy, axis=0) * len(gaps) + np.arange(len(gaps))
        keep(chosen)
        return candidates[chosen]

    def _log_weights(
        self, variable: ImputedColumn, trial: Values, rows: Codes, owners: Codes
    ) -> tuple[Floats, Callable[[Codes], None]]:
        """Each candidate's weight, and what to call with the chosen. `owners` gives each row's candidate."""
        return np.zeros(owners.max() + 1), lambda chosen: None

    def _donated(self, rng: np.random.Generator, variable: ImputedColumn) -> Floats:
        """Observed values in the gaps, to start from."""
        return np.where(variable.seen, variable.values, rng.choice(variable.known, len(variable.seen)))

    def _set(self, variable: ImputedColumn, values: Floats, *, settle: bool = True) -> None:
        if variable.level is not None:
            values = values[self._units(variable)][self.common.groups[variable.level].codes]
        self.values[variable.name], self._blocks[variable.name] = values, variable.as_predictors(values)
        if settle:
            self.derived.recompute(self.values, [variable.name])


def _candidates(
    rng: np.random.Generator, own: Conditional, eta: Floats, current: Floats
) -> tuple[Floats, Floats]:
    """Values for the gaps, and the log weights that make up for how they were proposed.

    The current ones come first. With them among the candidates, the step is exact however few there are.
    """
    variable, scale, count = own.variable, own.variable.scale, len(current)
    if variable.method in ("ordinal", "logistic", "pmm") or rng.random() < 0.6:
        drawn = np.append(current, own.regression.draw(rng, np.tile(eta, (_CANDIDATES, 1))))
        return drawn, np.zeros(len(drawn))
    # Draws from the regression seldom reach a far tail, so some rounds look around the current value.
    steps = (
        rng.normal(size=(_CANDIDATES + 1, count)) * variable.known.std() * 10 ** rng.uniform(-1.3, 0.3, count)
    )
    steps = scale.rounded(steps)
    near = scale.rounded(current + (steps - steps[0]))
    is_inside = (near > scale.low) & (near < scale.high)
    is_inside &= is_inside[0]
    near = np.where(is_inside, near, current).ravel()
    logs = own.regression.log_density(np.tile(eta, (_CANDIDATES + 1, 1)), near)
    return near, np.where(is_inside.ravel(), logs, -np.inf)


class _Rows(dict[Any, Floats]):
    """Some rows of the current values, of which only the columns that are read get copied."""

    def __init__(self, values: Values, rows: Codes) -> None:
        self._values, self._rows = values, rows

    def __missing__(self, name: Any) -> Floats:
        return self.setdefault(name, self._values[name][self._rows])
