"""What figures and reports read from a test's result.

Results call on `plots` and `report`, which therefore know them only by these records and protocols.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure


@dataclass(frozen=True)
class Curves:
    """The effect's prior and posterior densities under the alternative, on an increasing grid."""

    effect: NDArray[np.float64]
    prior: NDArray[np.float64]
    posterior: NDArray[np.float64]
    null: tuple[float, float]  # equal ends for a point null


@dataclass(frozen=True)
class Robustness:
    """The Bayes factor as one setting of the prior varies and the others stay."""

    label: str  # "Cauchy prior scale"
    setting: NDArray[np.float64]
    log_bf10: NDArray[np.float64]
    used: float  # the setting of the test itself

    @property
    def is_near(self) -> NDArray[np.bool_]:
        """Whether each point has a value, and a setting from half to twice the one used."""
        return (np.abs(np.log2(self.setting / self.used)) < 1.003) & np.isfinite(self.log_bf10)


@dataclass(frozen=True)
class Sequential:
    """The Bayes factor after the first `n` observations."""

    n: NDArray[np.int64]
    log_bf10: NDArray[np.float64]
    label: str = "Number of observations"


class Tested(Protocol):
    """How a test was done, in words."""

    @property
    def test(self) -> str: ...
    @property
    def prior(self) -> str: ...
    @property
    def method(self) -> str: ...
    @property
    def sample(self) -> str: ...


class BayesFactorLike(Tested, Protocol):
    """The evidence for one effect. A `find_` member is None where the test lacks that part."""

    @property
    def log_bf10(self) -> float: ...
    @property
    def log_bf10_se(self) -> float: ...
    @property
    def effect(self) -> str: ...
    @property
    def symbol(self) -> str: ...
    @property
    def names(self) -> tuple[str, str]: ...
    @property
    def hypotheses(self) -> tuple[str, str]: ...
    @property
    def statistics(self) -> Mapping[str, Any]: ...
    @property
    def estimate(self) -> tuple[float, float, float]: ...
    @property
    def bounded(self) -> bool: ...
    @property
    def estimated(self) -> str: ...
    @property
    def median(self) -> float: ...
    @property
    def interval(self) -> tuple[float, float]: ...
    @property
    def curves(self) -> Curves: ...
    @property
    def robustness(self) -> Robustness: ...
    @property
    def sequential(self) -> Sequential: ...
    @property
    def find_quantiles(self) -> object: ...
    @property
    def find_curves(self) -> object: ...
    @property
    def find_robustness(self) -> object: ...
    @property
    def find_sequential(self) -> object: ...
    def describe_estimate(self, *, restricted: bool = False) -> str: ...
    def plot(self) -> "Figure": ...
    def plot_robustness(self) -> "Figure": ...
    def plot_sequential(self) -> "Figure": ...


class DescriptivesLike(Protocol):
    """The statistics of each condition."""

    @property
    def table(self) -> "pd.DataFrame": ...
    @property
    def response(self) -> str: ...
    @property
    def factors(self) -> tuple[str, ...]: ...
    @property
    def interval_name(self) -> str: ...
    @property
    def observations(self) -> "pd.DataFrame": ...


class CorrelationLike(BayesFactorLike, Protocol):
    """A correlation that keeps its pairs."""

    @property
    def pairs(self) -> tuple[tuple[str, NDArray[np.float64]], ...]: ...


class CorrelationMatrixLike(Protocol):
    """A correlation for each pair of columns."""

    @property
    def values(self) -> "pd.DataFrame": ...
    @property
    def tests(self) -> Mapping[tuple[str, str], CorrelationLike]: ...
