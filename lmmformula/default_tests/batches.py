"""The result of many separate tests, from arrays of summary statistics."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from .. import apa
from ..arrays import Floats
from ..bayes_factors.result import BayesFactor, exponentiate
from ..console import Printable
from .one_effect import FIXED_RULE_ERROR

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False, repr=False)
class BayesFactors(Printable):
    """Arrays of Bayes factors, shaped like the statistics. Indexing gives one `BayesFactor`."""

    log_bf10: Floats
    log_bf10_se: Floats
    statistics: dict[str, Floats]
    run_one: Callable[..., BayesFactor]

    @property
    def bf10(self) -> Floats:
        """The evidence for each effect."""
        return exponentiate(self.log_bf10)

    @property
    def bf01(self) -> Floats:
        """The evidence for each null hypothesis."""
        return exponentiate(-self.log_bf10)

    @property
    def median(self) -> Floats:
        """Each effect's posterior median."""
        return self._summaries[0]

    @property
    def interval(self) -> tuple[Floats, Floats]:
        """The lower and the upper ends of the 95% equal-tailed credible intervals."""
        return self._summaries[1], self._summaries[2]

    def to_frame(self) -> "pd.DataFrame":
        """Give a row for each test."""
        import pandas as pd

        return pd.DataFrame({name: values.ravel() for name, values in self._columns.items()})

    def to_dict(self) -> dict[str, Any]:
        """Give the arrays as strict JSON types."""
        return apa.as_plain(self._columns)

    def __len__(self) -> int:
        return len(self.log_bf10)

    def __getitem__(self, index: Any) -> Any:
        chosen = {name: np.asarray(values[index]) for name, values in self.statistics.items()}
        if self.log_bf10[index].ndim == 0:
            return self.run_one(**{name: value.item() for name, value in chosen.items()})
        return BayesFactors(self.log_bf10[index], self.log_bf10_se[index], chosen, self.run_one)

    def __iter__(self) -> Iterator[Any]:
        return (self[index] for index in range(len(self)))

    def __repr__(self) -> str:
        return f"{self.log_bf10.size:,} separate Bayes factors\n{self.to_frame()}"

    @property
    def _columns(self) -> dict[str, Floats]:
        return self.statistics | {name: getattr(self, name) for name in ("log_bf10", "bf10", "log_bf10_se")}

    @cached_property
    def _summaries(self) -> Floats:
        tests = (self[index] for index in np.ndindex(self.log_bf10.shape))
        return np.array([(test.median, *test.interval) for test in tests]).T.reshape(3, *self.log_bf10.shape)


def run_tests(
    run_one: Callable[..., BayesFactor],
    statistics: dict[str, Floats],
    run_all: Callable[..., Floats] | None = None,
) -> Any:
    """Give a `BayesFactor` for single numbers and `BayesFactors` for arrays of one shape.

    `run_all` is a vectorised log BF10 that may leave NaN for `run_one` to fill in.
    """
    shape = next(iter(statistics.values())).shape
    if not shape:
        return run_one(**{name: value.item() for name, value in statistics.items()})
    log_bf10 = np.full(shape, np.nan)
    if run_all is not None:
        log_bf10 = run_all(**{name: values.ravel() for name, values in statistics.items()}).reshape(shape)
    copies = {name: values.copy() for name, values in statistics.items()}
    result = BayesFactors(log_bf10, np.full(shape, FIXED_RULE_ERROR), copies, run_one)
    for index in map(tuple, np.argwhere(np.isnan(log_bf10))):
        test = result[index]
        log_bf10[index], result.log_bf10_se[index] = test.log_bf10, test.log_bf10_se
    return result
