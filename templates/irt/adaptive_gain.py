"""Compare an adaptive test with a fixed one on simulated people."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from numbers import Integral
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from lmmformula.console import Printable
from lmmformula.errors import Error

from .pool import Pool

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Rules(Protocol):
    """What a simulation asks of an adaptive test."""

    pool: Pool
    estimator: str
    length: int | None
    precision: float | None
    seconds: float | None

    @property
    def ability(self) -> float: ...
    @property
    def se(self) -> float: ...
    def fresh(self) -> "Rules": ...
    def next_item(self) -> Hashable | None: ...
    def answer(self, item: Hashable, correct: Any) -> Any: ...


@dataclass(frozen=True)
class AdaptiveComparison(Printable):
    """The same simulated people on both tests. Printing it gives `to_frame()`."""

    persons: pd.DataFrame  # a row a person and test: true_ability, ability, se, length
    fixed_items: tuple[object, ...]  # the fixed test

    def to_frame(self) -> pd.DataFrame:
        """For each test: its mean length, the bias, the root mean squared error and the mean SE."""
        error = self.persons["ability"] - self.persons["true_ability"]
        columns = {
            "length": self.persons["length"],
            "bias": error,
            "rmse": error**2,
            "se": self.persons["se"],
        }
        means = pd.DataFrame(columns).groupby(self.persons["test"]).mean()
        return means.assign(rmse=np.sqrt(means["rmse"]))

    def plot(self) -> "Figure":
        """Each test's error and length along the true ability."""
        from lmmformula.plots.items import plot_comparison

        return plot_comparison(self.persons)

    def __repr__(self) -> str:
        return self.to_frame().round(3).to_string()


def compare_with_fixed(
    test: Rules,
    make_test: Callable[..., Rules],
    people: int | ArrayLike,
    fixed: list[int] | None,
    seed: int | None,
) -> AdaptiveComparison:
    if test.seconds and not (test.length or test.precision):
        raise Error("simulated people answer at once, so time never stops them. Give length or precision.")
    rng, pool = np.random.default_rng(seed), test.pool
    is_count = isinstance(people, Integral)
    truths = rng.normal(size=max(int(people), 0)) if is_count else np.asarray(people, float)  # type: ignore[arg-type]
    if truths.ndim != 1 or not truths.size or not np.isfinite(truths).all():
        raise Error("people must be a positive whole number, or a list of finite abilities.")
    # Both tests see the same answers, which takes most of the noise out of their difference.
    answers = [rng.random(len(pool.names)) < pool.probability(truth) for truth in truths]

    def give(name: str, rules: Rules) -> pd.DataFrame:
        rows = []
        for truth, rights in zip(truths, answers, strict=True):
            taken, length = rules.fresh(), 0
            while (item := taken.next_item()) is not None:
                taken.answer(item, rights[pool.position(item)])
                length += 1
            rows.append((name, truth, taken.ability, taken.se, length))
        table = pd.DataFrame(rows, columns=["test", "true_ability", "ability", "se", "length"])
        return table.rename_axis("person").reset_index()

    adaptive = give("adaptive", test)
    if fixed is None:
        information = np.sum([pool.information(truth) for truth in truths], axis=0)
        fixed = np.argsort(-information)[: max(1, round(adaptive["length"].mean()))].tolist()
    names = pool.names[fixed].tolist()
    table = pd.DataFrame({x: getattr(pool, x) for x in ("discrimination", "difficulty", "guess")}, pool.names)
    same_for_all = make_test(table.iloc[fixed], estimator=test.estimator, opening=names)
    return AdaptiveComparison(
        pd.concat([adaptive, give("fixed", same_for_all)], ignore_index=True), tuple(names)
    )
