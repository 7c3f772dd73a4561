"""What an expression's names stand for: in the population, for a group's levels, or for new levels."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cached_property

import numpy as np

from ..arrays import Floats
from ..errors import Error, FormulaError, did_you_mean, list_some
from ..families.base.family import Array
from ..formula import Expression, Name, evaluate, names_in, parse_expression
from ..formula.participants import names_people
from ..formula.syntax import joined_name
from ..model import names
from ..model.groups import Grouping
from ..model.response_scale import response_scale_draws
from ..model.structure import Structure
from .conditional_effects import own_weights
from .draws import Posterior

_ROUNDING = 1e-8


def find_grouping(structure: Structure, name: str) -> Grouping:
    known = {grouping.name: grouping for grouping in structure.groupings}
    if not known:
        raise Error("this fit has no group terms. Add one to the formula, as in (x | participant).")
    if not isinstance(name, str) or name not in known:
        hint = did_you_mean(str(name), known) or f" It has {list_some(known)}."
        raise Error(f"this fit has no grouping factor {name!r}.{hint}")
    return known[name]


def people_among(groupings: list[Grouping]) -> list[Grouping]:
    """Those that are named like participants, or else all."""
    return [x for x in groupings if ":" not in x.name and names_people(x.name)] or groupings


def main_grouping(structure: Structure, name: str | None = None) -> Grouping:
    """The named grouping factor; by default the participants, or else the one with the most effects."""
    if name is not None or not structure.groupings:
        return find_grouping(structure, name or "")
    return max(people_among(list(structure.groupings)), key=lambda grouping: len(grouping.effects))


def loadings(structure: Structure, grouping: Grouping) -> dict[str, Floats]:
    """For each coefficient that varies, how much of each of the group's effects it takes.

    Matching by name is not enough. In `y ~ a + (0 + a | id)` the coefficient `a2` is a difference and the
    effect `a2` a level's mean, so each effect's column is written in terms of the population's columns.
    An effect that those cannot express is a coefficient of its own, with a population value of zero.
    """
    found: dict[str, Floats] = {}
    for position, effect in enumerate(grouping.effects):
        own = structure.matrices.group_terms[effect.term].matrix
        population = structure.matrices.predictors[effect.parameter].matrix
        cells = np.unique(population.index * len(own.values) + own.index)
        columns = population.values[cells // len(own.values)]
        # Over all its strata, an effect has the whole column.
        is_same = [name == effect.coefficient for name in own.names]
        target = own.values[cells % len(own.values)][:, is_same].sum(axis=1)
        shares = _shares(columns, target, population.names, effect.coefficient)
        for name, share in shares.items():
            key = names.coefficient_name(effect.parameter, name)
            found.setdefault(key, np.zeros(len(grouping.effects)))[position] = share
    return found


def _shares(columns: Floats, target: Floats, known: tuple[str, ...], name: str) -> dict[str, float]:
    if name in known and np.array_equal(columns[:, known.index(name)], target):
        return {name: 1.0}
    sizes, size = np.linalg.norm(columns, axis=0).clip(1e-300), np.linalg.norm(target) or 1.0
    weights = np.linalg.lstsq(columns / sizes, target / size)[0]
    if np.linalg.norm(columns / sizes @ weights - target / size) > _ROUNDING:
        return {name: 1.0}
    return {x: w * size / s for x, w, s in zip(known, weights, sizes, strict=True) if abs(w) > _ROUNDING}


class DrawScope(Mapping[str, Floats]):
    """Every parameter under its name in the summary, shaped (draw, 1), or (draw, level) if it varies.

    `effects`, shaped (draw, effect, level), are by default those of the grouping factor's fitted levels.
    With `like`, the fitted level that each of them resembles, an expression is of their `own_weights`.
    """

    def __init__(
        self,
        posterior: Posterior,
        grouping: Grouping | None = None,
        effects: Floats | None = None,
        like: Array | None = None,
    ) -> None:
        self._grouping, self._like = grouping, like
        self._posterior, self._structure = posterior, posterior.structure
        self._loadings: dict[str, Floats] = {}
        if grouping:
            key = ("loadings", grouping.name)
            if key not in posterior.cache:
                posterior.cache[key] = loadings(self._structure, grouping)
            self._loadings = dict(posterior.cache[key])
            self._effects = fitted_effects(posterior, grouping) if effects is None else effects
        self.varying = list(self._loadings)
        for name, row in self._structure.parameters.items():
            # A higher intercept is the same as lower cut points.
            if (
                row.class_ == "Intercept"
                and (own := names.coefficient_name(row.formula, "Intercept")) in self.varying
            ):
                self._loadings[name] = -self._loadings[own]
        self._names = dict.fromkeys([*posterior.draws, *self._loadings])

    @cached_property
    def coefficients(self) -> dict[str, str]:
        """The label of each, be it a population coefficient or one that only varies."""
        found = {name: row.label for name, row in self._structure.parameters.items() if row.is_coefficient}
        for effect in self._grouping.effects if self._grouping else ():
            name = names.coefficient_name(effect.parameter, effect.coefficient)
            outcome = self._structure.outcomes.get(effect.parameter)
            if name in self.varying and not (
                effect.coefficient == "Intercept" and outcome and outcome.is_ordinal
            ):
                found.setdefault(name, names.qualified(effect.parameter, effect.coefficient))
        return found

    def is_level(self, name: str) -> bool:
        """Whether a name is that of one level's effect."""
        return not self._spellings(name) and self._deviation(name) is not None

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)

    def __contains__(self, name: object) -> bool:
        return name in self._names

    def __getitem__(self, name: str) -> Floats:
        if name not in self._loadings:
            return self._posterior.flat(name)[:, None]
        deviation = np.einsum("e,del->dl", self._loadings[name], self._effects)
        return deviation + self._posterior.flat(name)[:, None] if name in self._posterior.draws else deviation

    def compute(self, text: str) -> Floats:
        """Evaluate an expression, which must be finite in every draw."""
        is_name = isinstance(text, str) and self._spellings(text)
        expression = Name(text) if is_name else parse_expression(text)
        own = {} if self._like is None else self.own_weights(text)

        def read(name: str) -> Floats:
            weights = own.get(next(iter(self._spellings(name)), name))
            if weights is None:
                return self._read(name, expression)
            return np.asarray(sum(self[other] * w[self._like] for other, w in weights.items()))

        with np.errstate(all="ignore"):
            values = np.asarray(evaluate(expression, read), dtype=float)
        values = values + np.zeros((self._posterior.count, 1))
        if (undefined := int((~np.isfinite(values)).any(axis=1).sum())) > 0:
            raise Error(
                f"'{text}' is infinite or undefined in {undefined} of {len(values)} draws, so it has no "
                "summary. Look for a division by zero, or the log or root of a negative number."
            )
        return values

    def own_weights(self, text: str) -> dict[str, dict[str, Floats]]:
        """For the expression's coefficients that other terms modify, each level's weight on each of those."""
        assert self._grouping
        key = ("own weights", self._grouping.name, text)
        if key not in self._posterior.cache:
            read = [text] if self._spellings(text) else names_in(parse_expression(text), coefficients=True)
            named, found = {}, {}
            for name in read:
                with suppress(FormulaError):
                    named[self.full_name(name)] = next(iter(self._spellings(name)), name)
            for parameter, predictor in self._structure.matrices.predictors.items():
                printed = [names.coefficient_name(parameter, x) for x in predictor.matrix.names]
                if columns := [k for k, name in enumerate(printed) if name in named]:
                    for k, weights in own_weights(
                        self._structure, parameter, columns, self._grouping
                    ).items():
                        pairs = zip(printed, weights.T, strict=True)
                        found[named[printed[k]]] = {name: w for name, w in pairs if w.any() and name in self}
            self._posterior.cache[key] = found
        return self._posterior.cache[key]

    def full_name(self, name: str, expression: Expression | None = None) -> str:
        """The summary's name for a parameter that is written with or without its `b_`."""
        place = _place_of(name, expression)
        spellings = self._spellings(name)
        if len(spellings) > 1:
            raise place.error(
                f"'{name}' is both a coefficient and another parameter of this fit. Write {spellings[0]} "
                "for the coefficient, or rename its column to reach the other."
            )
        if spellings:
            return spellings[0]
        for known in self:
            if ":" in name and self._parts(known) in (self._parts(name), self._parts(f"b_{name}")):
                return known
        short = [self.coefficients.get(known, known) for known in self]
        hint = did_you_mean(name.removeprefix("b_"), short)
        raise place.error(f"this fit has no parameter '{name}'.{hint} It has {list_some(short, 12)}.")

    def _spellings(self, name: str) -> list[str]:
        labelled = [full for full, label in self.coefficients.items() if label == name]
        return [full for full in dict.fromkeys([f"b_{name}", *labelled, name]) if full in self]

    def _parts(self, name: str) -> tuple[str, list[str]]:
        """A name without the order of an interaction's parts."""
        prefixes = [names.coefficient_name(x, "") for x in self._structure.matrices.predictors]
        prefix = max((x for x in prefixes if name.startswith(x)), key=len, default="")
        return prefix, sorted(name.removeprefix(prefix).split(":"))

    @cached_property
    def _natural(self) -> Mapping[str, Floats]:
        return response_scale_draws(self._structure, self) if self._loadings else {}

    def _read(self, name: str, expression: Expression) -> Floats:
        if not self._spellings(name):
            formulas = self._structure.design.formulas
            defaults = {p.name: p.default for p in self._structure.family.parameters}
            if name in formulas.tied:
                return self._read(formulas.tied[name], expression)
            if name in self._structure.fixed or name in self._structure.wiring.at_bound:
                return np.array(formulas.fixed.get(name, defaults.get(name)), dtype=float)
            if (deviation := self._deviation(name)) is not None:
                return deviation
        name = self.full_name(name, expression)
        is_sampled = name in self._structure.parameters or name in self._loadings
        return self[name] if is_sampled or name not in self._natural else self._natural[name]

    def _deviation(self, name: str) -> Floats | None:
        """brms's `r_participant[12,angle]` and `r_participant__sigma[12,Intercept]`."""
        head, _, inside = name.removesuffix("]").partition("[")
        level, _, coefficient = (part.strip() for part in inside.rpartition(","))
        for grouping in self._structure.groupings:
            for position, effect in enumerate(grouping.effects):
                suffix = "" if effect.parameter == "mu" else f"__{effect.parameter}"
                is_named = head == f"r_{grouping.name}{suffix}" and coefficient == effect.coefficient
                if is_named and level in grouping.levels:
                    effects = fitted_effects(self._posterior, grouping)
                    return effects[:, position, grouping.levels.index(level), None]
        return None


def fitted_effects(posterior: Posterior, grouping: Grouping) -> Floats:
    """The levels' deviations, shaped (draw, effect, level)."""
    draws = posterior.effects[grouping.name].reshape(posterior.count, len(grouping.effects), -1)
    if not grouping.effects[0].stratum:
        return draws
    # A level has only the effects of its own stratum.
    terms = posterior.structure.matrices.group_terms
    columns = [terms[x.term].matrix.values[terms[x.term].matrix.index, x.column] for x in grouping.effects]
    return draws * np.array([np.bincount(grouping.codes, x != 0, len(grouping.levels)) > 0 for x in columns])


def _place_of(name: str, expression: Expression | None) -> Expression:
    nodes = expression.walk() if expression else ()
    return next((node for node in nodes if joined_name(node) == name), Name(name))
