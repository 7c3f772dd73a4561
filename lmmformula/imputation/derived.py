"""Columns that were computed from incomplete ones, such as totals, z scores and median splits.

As a predictor, such a column would only hand each imputed value back to its source. So it is recomputed
instead. Where it was observed and a source was not, the imputed sources must agree with it.
"""

from collections.abc import Collection, Mapping, MutableMapping, Sequence
from dataclasses import replace
from graphlib import TopologicalSorter
from typing import Any

import numpy as np
import pandas as pd

from ..arrays import Floats
from ..designs.values import Mask
from ..errors import list_some, warn
from .linear import Clusters
from .ranges import FEW_VALUES
from .relations import Relation, of_group_means, of_one_column, of_several_columns, tolerance, worth_searching
from .variables import ImputedColumn

_SWEEPS = 12

type Values = MutableMapping[Any, Floats]  # by column


class Derived:
    """The derived columns among some variables, each after those that it is computed from."""

    def __init__(
        self,
        variables: Sequence[ImputedColumn],
        groups: Mapping[str, Clusters],
        preferred: Collection[Any],
        barred: Mapping[Any, Collection[Any]],
    ) -> None:
        """Of two columns that determine each other, a `preferred` one is imputed and the other recomputed.

        `barred` gives a column those that it must not be computed from, as a predictor its response.
        """
        self.variables = {x.name: x for x in variables}
        found = _find_relations(variables, groups, preferred, barred)
        order = TopologicalSorter({name: [x.name for x in own.sources] for name, own in found.items()})
        self.relations: dict[Any, Relation] = {}
        for name in order.static_order():
            if name not in found:
                continue
            self.relations[name] = found[name]
            if all(self.variables[x].is_complete for x in self.origins(name)):
                # With nothing left to draw, it is an ordinary complete column.
                values = {x.name: self.variables[x.name].values for x in found[name].sources}
                filled = self._with_gaps_computed(name, values, slice(None))
                self.variables[name] = replace(self.variables[name], values=filled)
                del self.relations[name]
        self._discard_skipped_sources()
        # The rows in which a derived column says something about missing values.
        self.informative: dict[Any, Mask] = {}
        for name, relation in self.relations.items():
            rows = self.variables[name].seen & ~self._all_seen(relation)
            if rows.any():
                self.informative[name] = rows
        self._totals = [name for name in self.informative if self.relations[name].kind != "steps"]
        self.parts = list(dict.fromkeys(x for name in self._totals for x in self.origins(name)))

    def origins(self, name: Any) -> list[Any]:
        """The columns that are not derived and from which this one is computed, or else itself."""
        return _origins(name, self.relations)

    def informed(self, name: Any) -> Mask:
        """The rows in which a column is observed, or a column that is computed from it."""
        masks = [rows for other, rows in self.informative.items() if name in self.origins(other)]
        return np.logical_or.reduce([self.variables[name].seen, *masks])

    def recompute(self, values: Values, changed: Collection[Any], rows: Any = None) -> None:
        """Update the columns that depend on `changed`. With `rows`, `values` hold only those."""
        changed = set(changed)
        for name, relation in self.relations.items():
            if any(x.name in changed for x in relation.sources) and (
                rows is None or relation.kind != "group mean"
            ):
                values[name] = self._with_gaps_computed(name, values, slice(None) if rows is None else rows)
                changed.add(name)

    def fixed_predictors(self, of: Any = None) -> list[ImputedColumn]:
        """The complete splits and curves, which can predict any column but their own sources."""
        return [
            self.variables[name]
            for name, relation in self.relations.items()
            if self.variables[name].is_complete and relation.kind != "linear" and of not in self.origins(name)
        ]

    def restrictions(self, source: Any) -> list[Any]:
        """The derived columns that rule out some values of `source`."""
        return [
            name
            for name, relation in self.relations.items()
            if source in self.origins(name) and self._restricts(name, relation)
        ]

    def is_ruled_out(self, source: Any, values: Values, rows: Any) -> Mask:
        """Whether values contradict an observed split, or make a derived column impossible."""
        found = np.zeros(len(values[source]), bool)
        for name in self.restrictions(source):
            variable, computed = self.variables[name], self._computed(name, values)
            if self.relations[name].kind == "steps":
                found |= variable.seen[rows] & (computed != variable.values[rows])
            else:
                found |= ~np.isfinite(computed)
                found |= variable.is_labelled & (np.abs(variable.scale.nearest(computed) - computed) > 0.1)
        return found

    def reconcile(self, rng: np.random.Generator, values: Values) -> list[Any]:
        """Move imputed parts until they give their observed total, and name the columns that moved.

        The parts share the difference in proportion to their variances, as normal variables would.
        """
        values.update({name: values[name].copy() for name in self.parts})
        for _ in range(_SWEEPS):
            if not sum(self._approach(rng, values, name) for name in self._totals):
                break
        return self.parts

    def _approach(self, rng: np.random.Generator, values: Values, name: Any) -> bool:
        """One Newton step towards an observed derived column. Tells whether any value moved."""
        rows = np.flatnonzero(self.informative[name])
        parts = [self.variables[x] for x in self.origins(name) if not self.variables[x].seen[rows].all()]
        own = {key: column[rows] for key, column in values.items()}

        def shortfall(changes: Mapping[Any, Floats]) -> Floats:
            trial = own | dict(changes)
            self.recompute(trial, [x.name for x in parts], rows)
            return self.variables[name].values[rows] - self._computed(name, trial)

        gap, moved = shortfall({}), False
        if not (np.abs(gap) > 1e-10 * self.variables[name].known.std()).any():
            return False
        parts = [parts[k] for k in rng.permutation(len(parts))]
        slopes = []  # in each part's SDs
        for part in parts:
            nudged = shortfall({part.name: own[part.name] + 1e-4 * part.known.std()})
            slope, current = np.nan_to_num(1e4 * (gap - nudged)), own[part.name]
            has_room = np.where(slope * gap > 0, current < part.scale.high, current > part.scale.low)
            slopes.append(slope * (has_room & ~part.seen[rows]))
        remaining = np.cumsum(np.square(slopes)[::-1], axis=0)[::-1]
        for part, slope, total in zip(parts, slopes, remaining, strict=True):
            step = np.nan_to_num(shortfall({}) * slope / np.where(total > 0, total, 1)) * part.known.std()
            new = np.where(step != 0, part.scale.nearest(own[part.name] + step), own[part.name])
            moved |= bool((np.abs(new - own[part.name]) > 1e-10 * part.known.std()).any())
            own[part.name] = values[part.name][rows] = new
        return moved

    def _restricts(self, name: Any, relation: Relation) -> bool:
        if relation.kind == "steps":
            return name in self.informative
        # Indicators that sum to 1 cannot be combined freely, and a count of 0 has no log.
        if relation.kind == "curved" and len(relation.sources) == 1:
            lowest = relation.sources[0].scale.low
            return bool(np.isfinite(lowest) and not np.isfinite(relation.function(np.array([[lowest]]))))
        return self.variables[name].is_labelled

    def _with_gaps_computed(self, name: Any, values: Values, rows: Any) -> Floats:
        variable, computed = self.variables[name], self._computed(name, values)
        possible = variable.scale.nearest if variable.is_labelled else variable.scale.rounded
        computed = np.where(np.isfinite(computed), possible(computed), np.nan)
        return np.where(variable.seen[rows], variable.values[rows], computed)

    def _computed(self, name: Any, values: Mapping[Any, Floats]) -> Floats:
        relation = self.relations[name]
        return relation.function(np.column_stack([values[x.name] for x in relation.sources]))

    def _all_seen(self, relation: Relation) -> Mask:
        return np.logical_and.reduce([self.variables[x.name].seen for x in relation.sources])

    def _discard_skipped_sources(self) -> None:
        """Treat as missing the values that ignore a missing source, and those computed from them."""
        discarded: dict[Any, Mask] = {}
        for name, relation in self.relations.items():
            variable = self.variables[name]
            inherited = (discarded[x.name] for x in relation.sources if x.name in discarded)
            rows = np.logical_or.reduce([_skipped_rows(variable, relation), *inherited])
            if (rows := rows & variable.seen).any():
                discarded[name] = rows
                values = np.where(rows, np.nan, variable.values)
                self.variables[name] = replace(variable, values=values, given=variable.given & ~rows)
                sources = list_some(f"'{x.name}'" for x in relation.sources)
                warn(
                    f"'{name}' is computed from {sources}, but in {rows.sum()} rows it ignores missing "
                    "values. There it is computed again from the imputed ones. To keep it as it is, leave it "
                    "out of columns=."
                )


def _skipped_rows(target: ImputedColumn, relation: Relation) -> Mask:
    """The rows in which a derived column was computed as if its missing sources did not exist."""
    is_lacking = ~np.logical_and.reduce([x.seen for x in relation.sources])
    if relation.kind == "group mean":
        return target.seen & (relation.function(is_lacking[:, None] * 1.0) > 0)
    rows = target.seen & is_lacking
    return rows & (rows.any() and _skips_missing(target, relation, rows))


def _skips_missing(target: ImputedColumn, relation: Relation, rows: Mask) -> bool:
    """Tell a sum or mean of the answered items, or a split that sends all gaps one way, from a real one."""
    y, x = target.values[rows], np.column_stack([source.values[rows] for source in relation.sources])
    if relation.kind != "linear" or len(relation.sources) == 1:
        rest = target.seen & np.logical_and.reduce([source.seen for source in relation.sources])
        source = relation.sources[0]
        others = source.values[rest & (target.values != y[0])]
        # A missing amount for those who said yes is a real answer: all the others have zero.
        is_filter = len(np.unique(others)) == 1 and others[0] == source.known.min()
        share = max(np.mean(target.values[rest] == y[0]), 0.2)
        return bool(np.ptp(y) == 0 and share ** len(y) < 0.02 and not (source.is_nominal or is_filter))
    counts, base = np.sum(~np.isnan(x), axis=1), relation.function(np.zeros_like(x[:1]))
    summed = relation.function(np.nan_to_num(x))
    amounts = [tolerance(own) * (own.distinct > FEW_VALUES) for own in relation.sources]
    allowed = 1.5 * (tolerance(target) + np.linalg.norm(relation.weights * amounts))
    patterns = pd.factorize(pd.Series(map(bytes, np.isnan(x))))[0]
    for skipped in (summed, base + (summed - base) * x.shape[1] / counts.clip(1)):
        # A reversed or standardised item leaves a constant for each pattern of gaps.
        errors = y - skipped
        within = errors - (np.bincount(patterns, errors) / np.bincount(patterns))[patterns]
        has_repeats = len(y) - patterns.max() > 6
        if np.abs(within if has_repeats else errors).max() <= allowed:
            return True
    return False


def _origins(name: Any, relations: Mapping[Any, Relation]) -> list[Any]:
    if name not in relations:
        return [name]
    return list(
        dict.fromkeys(x for source in relations[name].sources for x in _origins(source.name, relations))
    )


def _depends(name: Any, on: Any, relations: Mapping[Any, Relation]) -> bool:
    return name == on or (
        name in relations and any(_depends(x.name, on, relations) for x in relations[name].sources)
    )


def _find_relations(
    variables: Sequence[ImputedColumn],
    groups: Mapping[str, Clusters],
    preferred: Collection[Any],
    barred: Mapping[Any, Collection[Any]],
) -> dict[Any, Relation]:
    found: dict[Any, Relation] = {}
    if all(x.is_complete for x in variables):
        return found
    # A relation can be solved for any of its columns. The derived one is taken to have more values than a
    # rating, then the most gaps, and then to stand furthest right.
    ranks = {
        x.name: (min(x.distinct, FEW_VALUES + 1), -len(x.known), x.name not in preferred, position)
        for position, x in enumerate(variables)
    }
    targets = sorted((x for x in variables if x.distinct > 1), key=lambda x: ranks[x.name], reverse=True)
    tried: set[tuple[Any, Any]] = set()
    unsearched = set(worth_searching(variables))
    # A complete column matters only as a function of an incomplete or derived one, hence the second pass.
    for _ in range(2):
        for target in (x for x in targets if x.name not in found):  # evaluated as it goes
            unusable = [target.name, *barred.get(target.name, ())]
            others = [x for x in variables if not any(_depends(x.name, name, found) for name in unusable)]
            rows, relation = np.flatnonzero(target.seen), None
            if target.level is not None:
                group = groups[target.level]
                means = (
                    of_group_means(target, x, group) for x in others if not x.level and not x.is_complete
                )
                relation = next(filter(None, means), None)
                rows = rows[np.unique(group.codes[rows], return_index=True)[1]]
                others = [x for x in others if x.level is not None]
            for source in others:
                matters = source.name in found or not (source.is_complete and target.is_complete)
                if not relation and matters and (target.name, source.name) not in tried:
                    tried.add((target.name, source.name))
                    relation = of_one_column(target, source, rows)
            if not relation and target in unsearched:
                unsearched.remove(target)
                basic = [x for x in others if x.name not in found or found[x.name].kind != "linear"]
                relation = of_several_columns(target, basic, rows)
            if relation:
                name, relation = _turned(target, relation, found) or (target.name, relation)
                found[name] = relation
    return {
        name: own
        for name, own in found.items()
        if not any(_depends(name, x, found) for x in barred.get(name, ()))
    }


def _turned(
    target: ImputedColumn, relation: Relation, found: Mapping[Any, Relation]
) -> tuple[Any, Relation] | None:
    """The relation solved for a source that ignores the target's gaps, and so must be the derived one."""
    sources = [x for x in relation.sources if (x.seen & ~target.seen).any()]
    if relation.kind == "linear" and len(relation.sources) > 1:
        # Solved for any part, a sum that skips a gap would still seem to. The sum has only positive weights.
        rising = [x for x, weight in zip(relation.sources, relation.weights, strict=True) if weight > 0]
        sources = [] if len(rising) == len(relation.sources) else rising if len(rising) == 1 else sources
    for source in sources:
        if source.name in found or relation.kind == "group mean":
            continue
        rest, rows = [x for x in relation.sources if x is not source], np.flatnonzero(source.seen)
        if any(_depends(x.name, source.name, found) for x in rest):
            continue
        turned = (
            of_several_columns(source, [target, *rest], rows) if rest else of_one_column(source, target, rows)
        )
        if turned and _skipped_rows(source, turned).any():
            return source.name, turned
    return None
