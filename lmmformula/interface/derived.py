"""Quantities derived from the parameters of a fit."""

from ..posterior import derivation
from ..posterior.derivation import Expressions
from ..posterior.quantity import Quantity
from .base import HasPosterior


class Derived(HasPosterior):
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
        return derivation.derive(self._posterior, expression, by, level)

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
