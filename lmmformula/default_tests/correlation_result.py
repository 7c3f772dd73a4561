"""The result of a test of one correlation."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from ..arrays import Floats
from ..bayes_factors.result import BayesFactor

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from ..report.of_tests import Particulars


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Correlation(BayesFactor):
    """A `BayesFactor` that keeps the complete pairs, by the variables' names."""

    pairs: tuple[tuple[str, Floats], tuple[str, Floats]] = field(repr=False)

    @property
    def coefficient(self) -> float:
        """The sample's r or tau."""
        return self.statistics["r" if "r" in self.statistics else "tau"]

    def plot_scatter(self, *, ax: Any = None) -> "Figure":
        """Draw one variable against the other."""
        from ..plots.correlations import plot_scatter
        from ..plots.style import drawing_in

        with drawing_in(ax):
            return plot_scatter(self)

    def _particulars(self) -> "Particulars":
        from ..report.of_tests import Particulars
        from ..report.write_up import Picture

        return Particulars(pictures=[Picture("The complete pairs", "", self.plot_scatter)])
