"""Quantities derived from the parameters of a fit."""

from collections.abc import Sequence

from ..posterior import derivation, thresholds
from ..posterior.derivation import Expressions
from ..posterior.grid import At
from ..posterior.quantity import Quantity
from .arguments import explaining_arguments
from .base import HasPosterior


class Derived(HasPosterior):
    @explaining_arguments
    def derive(self, expression: Expressions, by: str | None = None, *, level: float = 0.95) -> Quantity:
        """Compute a function of the parameters in every draw.

        Parameters
        ----------
        expression
            Arithmetic on the summary's names, with or without `b_`, as in `"1000 / angle"`. A list, or a
            mapping from labels to expressions, gives a row for each.
        by
            A grouping factor. Each of its levels then gets a row, computed from its own coefficients.
        level
            The probability inside the equal-tailed interval.
        """
        return derivation.derive(self._posterior, expression, by, level).warn_if_unsteady()

    @explaining_arguments
    def prevalence(
        self, coef: str, group: str | None = None, *, above: float = 0.0, level: float = 0.95
    ) -> Quantity:
        """The share of new participants whose effect is positive.

        It is the share of true effects, free of trial noise, and relies on their being normally
        distributed, as the model assumes.

        Parameters
        ----------
        coef
            A coefficient, or an expression such as `"condb - conda"`, whose spread takes the
            coefficients' correlations into account.
        group
            The grouping factor. It is needed if `coef` varies by several, unless just one of them has
            a name such as "participant", "subject" or "id".
        above
            The value that an effect must exceed.
        level
            The probability inside the equal-tailed interval.
        """
        return derivation.prevalence(self._posterior, coef, group, above, level)

    @explaining_arguments
    def threshold(
        self,
        performance: float | Sequence[float],
        by: str | None = None,
        *,
        at: At = None,
        level: float = 0.95,
    ) -> Quantity:
        """The stimulus level at which a psychometric curve reaches `performance`, in each condition.

        It is on the scale inside `stim()`, as the PSE is: with `stim(log(contrast))`, a log contrast.

        Parameters
        ----------
        performance
            The probability of the answer, guesses and lapses included; or a list of them. One that the
            curve does not reach is an error.
        by
            A grouping factor, for a threshold for each of its levels.
        at
            Maps predictors to one or more values. By default there is a row for each combination of factors,
            and of numbers with up to six values, that the data have. Other numbers are at their means.
        level
            The probability inside the equal-tailed interval.
        """
        return thresholds.threshold(self._posterior, performance, by, at, level)
