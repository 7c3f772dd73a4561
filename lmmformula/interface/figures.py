"""Figures of a fit. Matplotlib is loaded by the first of them."""

from typing import TYPE_CHECKING

from ..posterior.derivation import Expressions
from .base import HasPosterior

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Figures(HasPosterior):
    def plot(self, parameters: Expressions | None = None, *, level: float = 0.95) -> "Figure":
        """Draw each parameter's posterior density beside the trace of its chains.

        `parameters` are names or expressions, as in `derive`; by default the summary's first 24.
        """
        from ..plots.draws import plot_draws

        return plot_draws(self._posterior, parameters, level)

    def plot_groups(
        self, coefficients: Expressions | None = None, group: str | None = None, *, level: float = 0.95
    ) -> "Figure":
        """Draw a forest of each participant's own coefficients, against the population's.

        Parameters
        ----------
        coefficients
            Names or expressions, as in `derive`; by default the coefficients that vary.
        group
            The grouping factor; by default the participants.
        """
        from ..plots.groups import plot_groups

        return plot_groups(self._posterior, coefficients, group, level)

    def plot_new_participant(
        self, coefficients: Expressions | None = None, group: str | None = None, *, level: float = 0.95
    ) -> "Figure":
        """Draw the predicted distribution of a new participant's coefficients, and the share above zero.

        The arguments are those of `plot_groups`.
        """
        from ..plots.groups import plot_new_participant

        return plot_new_participant(self._posterior, coefficients, group, level)
