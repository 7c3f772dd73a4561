"""A computerised adaptive test: each item is the most informative one at the current ability."""

import copy
import math
import time
from collections.abc import Callable, Hashable, Sequence
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from lmmformula.console import Printable
from lmmformula.errors import DataError, Error

from .adaptive_gain import AdaptiveComparison, compare_with_fixed
from .pool import read_pool

# The trapezoid rule is exact to rounding while the posterior's SD exceeds the step.
_STEP = 0.025
_MARGIN, _FURTHEST = 8.0, 30.0
_NEWTON_STEPS = 3


class AdaptiveTest(Printable):
    """One person's adaptive test, with a standard normal prior on the ability.

    Parameters
    ----------
    items
        A table or file like the `.items` of `irt`: `discrimination`, `difficulty` and optionally `guess`.
        Items are named by the column `item`, or else by the index.
    estimator
        "eap", the posterior mean, or "map", its mode. Both are finite when every answer is right.
    opening
        Items that are given first, in this order.
    length, precision, seconds
        The test is done after this many answers, once `se` is at most `precision`, or with the first answer
        that comes `seconds` after the first item. Precision never cuts the opening items short.
    clock
        Gives the time in seconds.

    Examples
    --------
    >>> test = AdaptiveTest({"discrimination": [1.0, 1.5], "difficulty": [-1.0, 0.0]})
    >>> while not test.done:
    ...     test.answer(test.next_item(), correct=True)
    """

    def __init__(
        self,
        items: Any,
        *,
        estimator: str = "eap",
        opening: Sequence[Hashable] = (),
        length: int | None = None,
        precision: float | None = None,
        seconds: float | None = None,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self.pool = read_pool(items)
        self.estimator = str(estimator).lower()
        if self.estimator not in ("eap", "map"):
            raise Error(f"estimator must be 'eap' or 'map', not {estimator!r}.")
        self._opening = self._positions(opening, "opening")
        self.length = _limit("length", length, Integral)
        self.precision, self.seconds = _limit("precision", precision, Real), _limit("seconds", seconds, Real)
        if self.length is not None and self.length < len(self._opening):
            raise Error(f"length is {length}, which is less than the {len(self._opening)} opening items.")
        self._clock = clock
        reach = _MARGIN + min(np.abs(self.pool.difficulty).max(), _FURTHEST)
        self._grid = _STEP * np.arange(-round(reach / _STEP), round(reach / _STEP) + 1)
        self._begin()

    def _begin(self) -> None:
        self._log_posterior = -0.5 * self._grid**2
        self._asked: list[int] = []
        self._steps: list[tuple[bool, float, float]] = []
        self._started: float | None = None
        self._elapsed = 0.0  # at the last answer, so that `done` and `next_item` always agree

    def _positions(self, items: Sequence[Hashable], name: str) -> list[int]:
        positions = [self.pool.position(item) for item in ([items] if np.isscalar(items) else items)]
        if len(set(positions)) < len(positions):
            raise DataError(f"{name} names an item twice. An item is given only once.")
        return positions

    def fresh(self) -> "AdaptiveTest":
        """The same test for the next person."""
        test = copy.copy(self)
        test._begin()
        return test

    @property
    def ability(self) -> float:
        """The estimate from the answers so far."""
        return self._steps[-1][1] if self._steps else 0.0

    @property
    def se(self) -> float:
        """For EAP the posterior SD, and for MAP one over the root of the test information plus one."""
        return self._steps[-1][2] if self._steps else 1.0

    @property
    def stopped_by(self) -> str | None:
        """Why the test is done: "length", "precision", "time" or "pool". None while it goes on."""
        if self.length is not None and len(self._asked) >= self.length:
            return "length"
        if self.precision and self.se <= self.precision and set(self._opening) <= set(self._asked):
            return "precision"
        if self.seconds and self._elapsed >= self.seconds:
            return "time"
        return "pool" if len(self._asked) == len(self.pool.names) else None

    @property
    def done(self) -> bool:
        """Whether a stopping rule is met, or no item is left."""
        return self.stopped_by is not None

    @property
    def history(self) -> pd.DataFrame:
        """A row for each answer, with the ability and its error after it."""
        table = pd.DataFrame(self._steps, columns=["correct", "ability", "se"])
        table.insert(0, "item", self.pool.names[self._asked])
        return table

    def next_item(self) -> Any:
        """The name of the item to give now, or None if the test is done."""
        if self.done:
            return None
        self._time_so_far()
        waiting = [position for position in self._opening if position not in self._asked]
        information = self.pool.information(self.ability)
        information[self._asked] = -1.0
        best = waiting[0] if waiting else int(information.argmax())
        return self.pool.names[best : best + 1].tolist()[0]

    def _time_so_far(self) -> float:
        now = self._clock()
        self._started = now if self._started is None else self._started
        return now - self._started

    def answer(self, item: Hashable, correct: bool) -> None:
        """Record whether the answer to `item` was right, and update the ability."""
        position = self.pool.position(item)
        if position in self._asked:
            raise DataError(f"item {item!r} has been answered already. Use .fresh() for the next person.")
        if not isinstance(correct, Real | np.bool_) or correct not in (0, 1):
            raise DataError(f"the answer to item {item!r} must be True or False, or 1 or 0, not {correct!r}.")
        self._elapsed = self._time_so_far()
        self._asked.append(position)
        self._log_posterior += self.pool.log_chances(self._grid, [position])[int(correct)][:, 0]
        rights = [*(step[0] for step in self._steps), bool(correct)]
        self._steps.append(
            (bool(correct), *(self._mean() if self.estimator == "eap" else self._mode(rights)))
        )

    def _mean(self) -> tuple[float, float]:
        weights = np.exp(self._log_posterior - self._log_posterior.max())
        mean = float(weights @ self._grid / weights.sum())
        return mean, math.sqrt(weights @ (self._grid - mean) ** 2 / weights.sum())

    def _mode(self, rights: list[bool]) -> tuple[float, float]:
        # The grid finds the highest peak, of which a 3PL may have several, and Newton's steps refine it.
        peak, asked = 1 + int(self._log_posterior[1:-1].argmax()), np.array(self._asked)
        curvature = -np.diff(self._log_posterior[peak - 1 : peak + 2], 2)[0] / _STEP**2
        mode = float(self._grid[peak])
        for _ in range(_NEWTON_STEPS):
            wrong, right = self.pool.slopes(mode, asked)
            mode += float((np.where(rights, right, wrong).sum() - mode) / curvature)
        return mode, 1 / math.sqrt(1 + self.pool.information(mode, asked).sum())

    def simulate(
        self,
        people: int | ArrayLike = 1000,
        *,
        fixed: Sequence[Hashable] | None = None,
        seed: int | None = None,
    ) -> AdaptiveComparison:
        """Give this test and a fixed one to simulated people, who answer at once.

        Parameters
        ----------
        people
            How many to draw from the standard normal, or their true abilities.
        fixed
            The fixed test's items. By default it has the adaptive test's mean length, and the items
            that are most informative on average over these people.
        seed
            The same seed gives the same people and answers.
        """
        return compare_with_fixed(
            self, AdaptiveTest, people, None if fixed is None else self._positions(fixed, "fixed"), seed
        )

    def __repr__(self) -> str:
        state = f", stopped by {self.stopped_by}" if self.done else ""
        return (
            f"Adaptive test: {len(self._asked)} of {len(self.pool.names)} items answered{state}. "
            f"Ability ({self.estimator.upper()}) {self.ability:.2f}, SE {self.se:.2f}."
        )


def _limit(name: str, value: Any, kind: type) -> Any:
    if value is not None and (isinstance(value, bool) or not isinstance(value, kind) or not value > 0):  # type: ignore[operator]
        raise Error(f"{name} must be a positive {'whole ' * (kind is Integral)}number, not {value!r}.")
    return value
