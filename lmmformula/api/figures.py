"""Figures of a fit. Matplotlib is loaded by the first of them."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from ..posterior.derivation import Expressions
from ..posterior.grid import At
from .arguments import explaining_arguments
from .base import HasPosterior

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Figures(HasPosterior):
    @explaining_arguments
    def plot(self, parameters: Expressions | None = None, *, level: float = 0.95) -> "Figure":
        """Draw each parameter's posterior density beside the trace of its chains.

        `parameters` are names or expressions, as in `derive`; by default the summary's first 24.
        """
        from ..plots.fits.draws import plot_draws

        return plot_draws(self._posterior, parameters, level)

    @explaining_arguments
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
        from ..plots.fits.groups import plot_groups

        return plot_groups(self._posterior, coefficients, group, level)

    @explaining_arguments
    def plot_new_participant(
        self, coefficients: Expressions | None = None, group: str | None = None, *, level: float = 0.95
    ) -> "Figure":
        """Draw the predicted distribution of a new participant's coefficients, and the share above zero.

        The arguments are those of `plot_groups`.
        """
        from ..plots.fits.groups import plot_new_participant

        return plot_new_participant(self._posterior, coefficients, group, level)

    @explaining_arguments
    def plot_effects(
        self,
        effects: str | Sequence[str] | None = None,
        *,
        dpar: str | None = None,
        by: str | None = "auto",
        data: bool = True,
        at: At = None,
        level: float = 0.95,
    ) -> "Figure":
        """Draw conditional effects: the population's lines and each participant's, over the data.

        A psychometric fit gives its curves, an ordinal or categorical one each answer's probability, and
        a diffusion model its parameters.

        Parameters
        ----------
        effects
            A predictor, an interaction such as `"angle:hand"`, or a list of them. The first name is the x
            axis, the second gives the colours, and any others give panels. By default, each term that is
            not part of a higher one.
        dpar
            A parameter to draw in place of the response's mean, such as `"sigma"`, `"JND"` or `"mu"`.
        by
            The grouping factor whose levels get thin lines, or None; by default the participants.
        data
            Whether to draw the data.
        at
            Maps predictors to the values at which they are shown or held. By default those that are not
            shown are at their means, or are averaged over if they are factors.
        """
        from ..plots.fits.effects import plot_effects

        return plot_effects(self._posterior, effects, dpar, by, data, at, level)

    @explaining_arguments
    def pp_check(
        self,
        kind: str | None = None,
        *,
        by: str | Sequence[str] | None = None,
        draws: int = 200,
        level: float = 0.95,
    ) -> "Figure":
        """Compare the data with data sets that the fit simulates for the same rows.

        Parameters
        ----------
        kind
            By default what suits the family: "histogram" for measurements, "bars" for counts and
            categories, "proportions" for binary answers, "responses" for a choice with its time, and
            "choices" for sets of alternatives. "means" and "quantiles" compare those by condition.
        by
            Columns or grouping factors by which to split the check, as in `"condition:hand"`.
        draws
            The number of simulated data sets.
        """
        from ..plots.fits.checks import pp_check

        return pp_check(self._posterior, kind, by, draws, level)

    @explaining_arguments
    def plot_accumulation(self, *, at: At = None, level: float = 0.95) -> "Figure":
        """Draw a diffusion model's boundaries, start, non-decision time and drifts, for the population.

        `at` maps predictors to the values to show; by default the conditions in the data.
        """
        from ..plots.fits.accumulation import plot_accumulation

        return plot_accumulation(self._posterior, at, level)
