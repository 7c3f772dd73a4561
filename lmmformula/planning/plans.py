"""What `plan` gives: the chances of strong, weak and misleading evidence in each design."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..console import Printable
from ..errors import Error, warn
from ..posterior.noted import noted
from .shared import count_failures, describe_failures

if TYPE_CHECKING:
    from matplotlib.figure import Figure

OUTCOMES = ("strong", "weak", "misleading", "failed")
_WORRYING_SHARE = 0.05


@dataclass(frozen=True)
class Goal:
    threshold: float
    sequential: bool
    truths: tuple[str, ...]
    studies: int  # of each design under each truth


@dataclass(frozen=True)
class Arm:
    """Studies that share a truth and a design."""

    truth: str
    looks: Sequence[int]  # one in a fixed design
    others: Mapping[str, int]  # the design's other sizes
    paths: NDArray[np.float64]  # log BF10 shaped (study, look); NaN for a failed fit, and after stopping

    def endings(self, threshold: float) -> Iterator[tuple[int, NDArray[np.int64], NDArray[np.float64]]]:
        """If the study went no further than each look: the size at which it ends, and its log BF10."""
        size, value = np.zeros(len(self.paths), np.int64), np.zeros(len(self.paths))
        for n, current in zip(self.looks, self.paths.T, strict=True):
            has_stopped = np.abs(value) >= math.log(threshold)
            size, value = np.where(has_stopped, size, n), np.where(has_stopped, value, current)
            yield n, size, value

    def outcomes(self, log_bf10: NDArray[np.float64], threshold: float) -> NDArray[np.int64]:
        """Positions in `OUTCOMES`."""
        for_truth, limit = log_bf10 * (1 if self.truth == "effect" else -1), math.log(threshold)
        return np.select([for_truth >= limit, np.abs(for_truth) < limit, for_truth <= -limit], [0, 1, 2], 3)


class Plan(Printable):
    """The evidence that simulated studies reached. Printing it gives the table.

    Attributes
    ----------
    failures : pandas.Series
        The number of fits that gave no Bayes factor, by reason.
    threshold, sequential, seed
        What was used.
    """

    def __init__(
        self, arms: Sequence[Arm], goal: Goal, description: str, seed: int, failures: Sequence[str] = ()
    ) -> None:
        self._arms, self._goal, self._description = arms, goal, description
        self.threshold, self.sequential, self.seed = goal.threshold, goal.sequential, seed
        self.failures = count_failures(failures)
        if (worst := self.to_frame()["failed"].max()) > _WORRYING_SHARE:
            warn(f"up to {worst:.0%} of a design's studies failed: {self.failures.index[0]}")

    def to_frame(self) -> pd.DataFrame:
        """A row for each truth and design, with each chance and its Monte Carlo error.

        `strong` evidence passes the threshold in favour of the truth, and `misleading` evidence against it.
        With `weak` and `failed` they add up to one. In a sequential plan, a row is for the design that
        gives up at that `n`, and `mean_n` is the mean size at which it ends.
        """
        rows = []
        for arm in self._arms:
            count = len(arm.paths)
            for n, size, log_bf10 in arm.endings(self.threshold):
                shares = np.bincount(arm.outcomes(log_bf10, self.threshold), minlength=len(OUTCOMES)) / count
                # Wilson's error, which unlike the usual one is not zero for what never happened.
                errors = np.sqrt(shares * (1 - shares) * count + 0.25) / (count + 1)
                row: dict[str, Any] = {"truth": arm.truth, **arm.others, "n": n}
                row |= zip(OUTCOMES, shares, strict=True)
                row |= zip((f"{name}_se" for name in OUTCOMES), errors, strict=True)
                if self.sequential:
                    row |= {"mean_n": size.mean(), "mean_n_se": size.std(ddof=1) / math.sqrt(count)}
                rows.append(row)
        return pd.DataFrame(rows).set_index(["truth", *self._arms[0].others, "n"]).sort_index()

    @property
    def studies(self) -> pd.DataFrame:
        """A row for each simulated study: its truth, the size at which it ended, `log_bf10` and `outcome`."""
        parts = []
        for arm in self._arms:
            *_, (_, size, log_bf10) = arm.endings(self.threshold)
            outcome = pd.Categorical.from_codes(arm.outcomes(log_bf10, self.threshold), OUTCOMES)
            columns = {"truth": arm.truth, **arm.others, "n": size, "log_bf10": log_bf10, "outcome": outcome}
            parts.append(pd.DataFrame(columns).rename_axis("study").reset_index())
        return pd.concat(parts, ignore_index=True)

    def needed(self, chance: float = 0.8) -> pd.Series:
        """The smallest simulated `n` at which strong evidence has this chance; missing if there is none."""
        if not 0 < chance < 1:
            raise Error(f"chance must lie between 0 and 1, such as 0.8, not {chance!r}.")
        table = self.to_frame().reset_index("n")
        enough = table["n"].where(table["strong"] >= chance).astype("Int64")
        return enough.groupby(level=list(table.index.names)).min()

    def plot(self) -> "Figure":
        """Each chance against `n`, with bands of two Monte Carlo errors."""
        from .plan_figures import plot_chances

        return plot_chances(self.to_frame(), self.threshold, self.sequential)

    def _shown(self) -> pd.DataFrame:
        table = self.to_frame()
        digits = {name: 3 for name in OUTCOMES if name != "failed" or len(self.failures)}
        digits |= {"mean_n": 1} if self.sequential else {}
        cells = {
            name: [f"{x:.{k}f} ± {se:.{k}f}" for x, se in zip(table[name], table[f"{name}_se"], strict=True)]
            for name, k in digits.items()
        }
        stops = " A study stops at the first such look, or else at n." if self.sequential else ""
        return noted(
            pd.DataFrame(cells, table.index),
            self._description,
            f"Strong evidence is a Bayes factor of at least {self.threshold:g} for the truth, and misleading "
            f"evidence one against it.{stops}",
            f"Chances ± Monte Carlo errors, from {self._goal.studies:,} studies a row (seed {self.seed}).",
            *describe_failures(self.failures),
        )

    def __repr__(self) -> str:
        with pd.option_context("display.max_columns", None, "display.width", 120):
            return repr(self._shown())

    def _repr_html_(self) -> str:
        return self._shown()._repr_html_()
