"""A fit's summary, coefficients and draws."""

from functools import cached_property
from typing import TYPE_CHECKING

import pandas as pd

from ..posterior import coefficients
from ..posterior.summary import Summary, summarise
from ..priors.matching import PriorTable
from ..sampling.convergence import Convergence
from .arguments import explaining_arguments
from .base import HasPosterior

if TYPE_CHECKING:
    from xarray import DataTree


class Estimates(HasPosterior):
    @explaining_arguments
    def summary(self, level: float = 0.95, *, robust: bool = False) -> Summary:
        """The estimates in brms's layout, with equal-tailed intervals. `robust` gives medians and MADs."""
        return summarise(self._posterior, level, robust)

    @explaining_arguments
    def fixef(self, level: float = 0.95) -> pd.DataFrame:
        """The population coefficients, a row each."""
        return coefficients.population_table(self._posterior, level)

    @explaining_arguments
    def ranef(self, level: float = 0.95) -> dict[str, pd.DataFrame]:
        """For each grouping factor, its levels' deviations, indexed by level and coefficient."""
        return coefficients.group_tables(self._posterior, level, with_population=False)

    @explaining_arguments
    def coef(self, level: float = 0.95) -> dict[str, pd.DataFrame]:
        """For each grouping factor, its levels' own coefficients: `fixef` plus `ranef`."""
        return coefficients.group_tables(self._posterior, level, with_population=True)

    @cached_property
    def idata(self) -> "DataTree":
        """The draws as ArviZ's DataTree, under brms's names."""
        from ..posterior.inference_data import to_datatree

        return to_datatree(self._posterior)

    @property
    def priors(self) -> PriorTable:
        """Every prior that was sampled."""
        return self._posterior.specification.priors

    @property
    def convergence(self) -> Convergence:
        """The verdict on the chains: `.converged`, `.divergences` and `.problems`."""
        return self._posterior.convergence

    def __repr__(self) -> str:
        return str(self.summary())

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()
