"""What a family's functions read: each parameter on its natural scale, and the response's columns."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lmmformula.formula import Expression, evaluate
from lmmformula.numerics.special import Tensor

from .links import LINKS, SYMBOLIC, Namespace, with_safe_exp

COVARIATE = "covariate "  # prefixes a non-linear formula's columns, which may be named like a response's
SET = "set"  # the column that numbers each row's set of alternatives
PRESENT = "present"  # 1 for an alternative that the set has, and 0 for padding
ABSENT = -1  # pads a table of sets
_SLOT = "\x1f"  # joins a slot's number to the name that a kernel reads there


def table_of_sets(codes: NDArray[Any], order: NDArray[Any] | None = None) -> NDArray[np.intp]:
    """Row numbers shaped (set, slot), padded with `ABSENT`."""
    _, codes, sizes = np.unique(codes, return_inverse=True, return_counts=True)
    rows = np.lexsort((codes,) if order is None else (order, codes))
    sets = np.full((len(sizes), sizes.max()), ABSENT)
    sets[np.arange(sizes.max()) < sizes[:, None]] = rows
    return sets


def split_slot(name: str) -> tuple[int | None, str]:
    """The slot in which a kernel reads a name, if any, and the plain name."""
    slot, joined, plain = name.partition(_SLOT)
    return (int(slot), plain) if joined else (None, name)


def in_slot(sets: NDArray[np.intp], slot: int, name: str, read: Callable[[str], Any]) -> Any:
    """One slot's values for each set. Padding repeats the first row, so that densities stay finite."""
    present = sets[:, slot] != ABSENT
    if name == PRESENT:
        return present.astype(float)
    return take_rows(read(name), np.where(present, sets[:, slot], first_rows(sets)))


def first_rows(sets: NDArray[np.intp]) -> NDArray[np.intp]:
    return sets[np.arange(len(sets)), (sets != ABSENT).argmax(axis=1)]


def take_rows(values: Any, rows: NDArray[np.intp]) -> Any:
    """Index the last axis, unless one value stands for all rows."""
    return values if np.shape(values)[-1:] in ((), (1,)) else values[..., rows]


@dataclass(frozen=True)
class Wiring:
    """How a family's parameters follow from the linear predictors."""

    links: Mapping[str, str]  # for each of the family's parameters
    predictors: frozenset[str]  # names that have a linear predictor, be it only a constant
    nonlinear: Mapping[str, Expression] = field(default_factory=dict)
    tied: Mapping[str, str] = field(default_factory=dict)
    at_bound: Mapping[str, float] = field(default_factory=dict)  # fixed where the link is infinite
    settings: Mapping[str, Any] = field(default_factory=dict)  # what the family learnt from the data
    slots: int = 0  # the size of the largest set of alternatives


class Values:
    """`v.sigma` is a parameter, `v.y` a column of the outcome, and `v.curve` one of its settings.

    The values are symbols when a density is compiled, and arrays shaped (draw, row) otherwise. `v.xp`
    has the matching functions.
    """

    def __init__(
        self,
        wiring: Wiring,
        xp: Namespace,
        predictor: Callable[[str], Tensor],
        column: Callable[[str], Tensor],
    ) -> None:
        self.wiring, self.xp, self._predictor, self.column = wiring, xp, predictor, column

    def __getattr__(self, name: str) -> Tensor:
        if name.startswith("_"):
            raise AttributeError(name)
        self.__dict__[name] = self[name]
        return self.__dict__[name]

    def __getitem__(self, name: str) -> Tensor:
        name = self._untied(name)
        if name in self.wiring.at_bound:
            return self.wiring.at_bound[name]
        if name in self.wiring.links:
            return LINKS[self.wiring.links[name]].inverse(self.xp, self.linear(name))
        return self.wiring.settings[name] if name in self.wiring.settings else self.column(name)

    @cached_property
    def alternatives(self) -> list["Values"]:
        """The rows of a set, slot by slot, each with the column `present`. Arrays are shaped (draw, set)."""

        def reader(read: Callable[[str], Tensor], slot: int) -> Callable[[str], Tensor]:
            if self.xp is SYMBOLIC:
                return lambda name: read(f"{slot}{_SLOT}{name}")
            return lambda name: in_slot(self._sets, slot, name, read)

        slots = self.wiring.slots if self.xp is SYMBOLIC else self._sets.shape[1]
        return [
            Values(self.wiring, self.xp, reader(self._predictor, slot), reader(self.column, slot))
            for slot in range(slots)
        ]

    def to_rows(self, by_slot: Sequence[Any]) -> NDArray[Any]:
        """Turn an array shaped (draw, set) for each of the `alternatives` into one shaped (draw, row)."""
        present = self._sets != ABSENT
        stacked = np.stack(np.broadcast_arrays(*by_slot, present[:, 0])[:-1], axis=-1)
        return stacked[..., present][..., np.argsort(self._sets[present])]

    @cached_property
    def _sets(self) -> NDArray[np.intp]:
        codes = np.asarray(self.column(SET))
        return table_of_sets(codes.reshape(-1, codes.shape[-1])[0])

    def has(self, name: str) -> bool:
        """Whether an optional parameter is anything other than a fixed zero."""
        return self.wiring.at_bound.get(self._untied(name)) != 0

    def linear(self, name: str) -> Tensor:
        """A parameter on the scale of its link."""
        name = self._untied(name)
        if name in self.wiring.nonlinear:
            return evaluate(self.wiring.nonlinear[name], self._in_formula, with_safe_exp(self.xp))
        return self._predictor(name)

    def log(self, name: str) -> Tensor:
        """The log of a parameter, exact where the parameter itself would round to zero."""
        return self._through_link(name, "log", self.xp.log)

    def log1m(self, name: str) -> Tensor:
        """The log of one minus a probability."""
        return self._through_link(name, "log1m", lambda p: self.xp.log1p(-p))

    def _through_link(self, name: str, form: str, plain: Callable[[Tensor], Tensor]) -> Tensor:
        name = self._untied(name)
        exact = None if name in self.wiring.at_bound else getattr(LINKS[self.wiring.links[name]], form)
        return exact(self.xp, self.linear(name)) if exact else plain(self[name])

    def _untied(self, name: str) -> str:
        while name in self.wiring.tied:
            name = self.wiring.tied[name]
        return name

    def _in_formula(self, name: str) -> Tensor:
        name = self._untied(name)
        if name in self.wiring.links:
            return self[name]
        if name in self.wiring.nonlinear or name in self.wiring.predictors:
            return self.linear(name)
        return self.column(COVARIATE + name)


def renamed(v: Values, names: Mapping[str, str]) -> Values:
    """Some of the parameters, under the names that their own family reads."""
    links, at_bound = (
        {own: known[x] for own, x in names.items() if x in known}
        for known in (v.wiring.links, v.wiring.at_bound)
    )
    wiring = Wiring(links, frozenset(), at_bound=at_bound)  # type: ignore[arg-type]
    return Values(wiring, v.xp, lambda name: v.linear(names[name]), v.column)


def stacked(v: Values, values: Sequence[Any], absent: float) -> NDArray[Any]:
    """An array for each slot as one shaped (slot, draw, set), with `absent` where a set has no such row."""
    masked = (np.where(a.present > 0, x, absent) for a, x in zip(v.alternatives, values, strict=True))
    return np.stack(np.broadcast_arrays(*masked))


def mark_largest(v: Values, values: NDArray[Any]) -> NDArray[Any]:
    """1 in the row of each set's largest value, of `values` from `stacked`."""
    best = values.argmax(axis=0)
    return v.to_rows([(best == slot).astype(float) for slot in range(len(values))])
