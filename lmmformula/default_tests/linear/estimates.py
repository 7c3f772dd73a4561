"""The estimates of an ANOVA or a regression, in the data's units."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from ...apa import format_level
from ...arguments import check_level
from ...arrays import Floats
from ...errors import FormulaError, did_you_mean, list_some
from ...follow_ups import Factors
from ..assumptions import Assumptions, check_residuals
from .linear_functions import marginal_means
from .linear_terms import LinearTerms
from .model_averaging import AveragedPosterior
from .model_tables import ModelTables


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Estimates(ModelTables):
    """Adds to the evidence what the models estimate, each in proportion to its posterior probability."""

    encoded: LinearTerms
    find_coefficients: Callable[[LinearTerms], pd.DataFrame]  # one of `linear_functions`

    _is_sampled = False  # if so, the estimates are the full model's alone

    @property
    def response(self) -> pd.Series:
        """The values that were analysed."""
        return self.encoded.response

    @cached_property
    def factors(self) -> pd.DataFrame:
        """The levels that go with them."""
        return self.encoded.predictors.select_dtypes("category")

    @cached_property
    def people(self) -> pd.Series | None:
        """Whose they are, if the formula has a group term."""
        return self.encoded.people

    @cached_property
    def estimates(self) -> pd.DataFrame:
        """The model-averaged coefficients: `estimate`, `est_error`, and the 95% `lower` and `upper`.

        A coefficient is zero in the models that lack it. A regression's are coded as in `lm`, and have
        `standardised` slopes too; their `est_error` is JASP's, which holds the residual variance fixed, and
        `posterior_sd` is exact. An ANOVA's are the grand mean, each level's departure from it, such as
        `group[control]`, and the covariates' slopes.
        """
        return self.coefficients()

    def coefficients(self, model: str | None = None, *, level: float = 0.95) -> pd.DataFrame:
        """Give `estimates` at another level, or those of one `model` alone, such as ``"a + b"``."""
        functions, posterior = self._coefficients, self._posterior
        if model is not None:
            terms = {self._find(term, among_all=True) for term in model.split("+")}.union(self.space.kept)
            is_it = np.array([set(own) == terms for own in self.space.models])
            if not is_it.any():
                raise FormulaError(
                    f"'{model}' is not among the models. An interaction needs its lower-order terms."
                )
            functions = functions[functions.index.get_level_values(1).isin(["", *terms])]
            posterior = self.submodels.estimate(1.0 * is_it)
        table = self._summarise(functions, level, posterior)
        if posterior.plug_in is not None:
            spreads = self.encoded.predictors.select_dtypes("number").std() / self.response.std()
            table["standardised"] = (
                table["estimate"] * spreads.reindex(table.index.get_level_values(2)).to_numpy()
            )
        return table.droplevel([1, 2]).rename_axis("coefficient")

    def means(self, factors: Factors = None, by: Factors = None, *, level: float = 0.95) -> pd.DataFrame:
        """Give the model-averaged mean of each level or cell, by default of every cell, with its interval.

        The levels of other factors count equally, and covariates are at their means.
        """
        named = self._factor_names(by) + self._factor_names(factors) if factors or by else list(self.factors)
        return self._summarise(marginal_means(self.encoded, list(dict.fromkeys(named))), level)

    @cached_property
    def r2(self) -> pd.Series:
        """The share of variance that the terms explain: `estimate`, `est_error`, `lower` and `upper`.

        It is the model-averaged Bayesian R² of Gelman et al. (2019). Group terms count as unexplained.
        """
        draws, weights = self._posterior.draws()
        weighted = self.encoded.matrix[:, 1:].T * self.encoded.weights
        explained = np.einsum(
            "di,di->d", draws[:, 1:] @ (weighted @ self.encoded.matrix[:, 1:]), draws[:, 1:]
        )
        shares = explained / (1 + 2 * explained - 2 * draws[:, 1:] @ (weighted @ self.encoded.y))
        mean = weights @ shares
        lower, upper = np.quantile(shares, [0.025, 0.975], weights=weights, method="inverted_cdf").round(12)
        row = {
            "estimate": mean,
            "est_error": np.sqrt(weights @ (shares - mean) ** 2),
            "lower": lower,
            "upper": upper,
        }
        return pd.Series(row, name="r2")

    @cached_property
    def residuals(self) -> pd.Series:
        """Each response less its model-averaged fitted value, the group terms included."""
        left = (
            self.encoded.y - self._posterior.mean[0] - self.encoded.matrix[:, 1:] @ self._posterior.mean[1:]
        )
        left = left - self.submodels.explained_by_groups(left, int(self._log_posterior.argmax()))
        return pd.Series(left * self.encoded.y_width, self.encoded.design.table.index, name="residual")

    @cached_property
    def _posterior(self) -> AveragedPosterior:
        return self.submodels.estimate(np.exp(self._log_posterior))

    @cached_property
    def _coefficients(self) -> pd.DataFrame:
        return self.find_coefficients(self.encoded)

    @property
    def _weighted_residuals(self) -> Floats:
        return self.residuals.to_numpy() * np.sqrt(self.encoded.weights)

    @cached_property
    def _assumptions(self) -> Assumptions:
        residuals, between = pd.Series(self._weighted_residuals), self._between
        groups = residuals.groupby([self.factors[name] for name in between], observed=True) if between else ()
        return check_residuals(
            residuals.to_numpy(),
            [values.to_numpy() for _, values in groups],
            if_not_normal=(
                "Look at their figure, and consider a transformation, or lmm.fit with another family."
            ),
            if_unequal='Consider lmm.fit with a formula for sigma, such as "sigma ~ group".',
        )

    @cached_property
    def _between(self) -> list[str]:
        """The factors of which nobody has more than one level."""
        if self.people is None:
            return list(self.factors)
        levels = self.factors.groupby(self.people, observed=True).nunique()
        return [name for name in self.factors if levels[name].max() == 1]

    def _factor_names(self, given: Factors) -> list[str]:
        names = list(given) if isinstance(given, list | tuple) else [] if given is None else [given]
        for name in names:
            if not isinstance(name, str) or name not in self.factors:
                hint = (
                    did_you_mean(str(name), self.factors)
                    or f" It has {list_some(self.factors.columns) or 'none'}."
                )
                raise FormulaError(f"the formula has no factor '{name}'.{hint}")
        return list(dict.fromkeys(names))  # type: ignore[arg-type]

    def _summarise(
        self, functions: pd.DataFrame, level: float, posterior: AveragedPosterior | None = None
    ) -> pd.DataFrame:
        check_level(level)
        posterior, rows, width = posterior or self._posterior, functions.to_numpy(), self.encoded.y_width
        origin = self.encoded.y_centre * rows[:, 0].round(9)

        def spread(covariance: Floats) -> Floats:
            return width * np.sqrt(np.einsum("fi,fi->f", rows @ covariance, rows).clip(0))

        lower, upper = origin + width * posterior.quantiles(rows, np.array([1 - level, 1 + level]) / 2).T
        columns = {
            "estimate": origin + width * rows @ posterior.mean,
            "est_error": spread(posterior.covariance),
        }
        columns |= {"lower": lower, "upper": upper}
        if posterior.plug_in is not None:
            columns |= {"est_error": spread(posterior.plug_in), "posterior_sd": columns["est_error"]}
        table = pd.DataFrame(columns, functions.index)
        table.attrs["interval"] = f"{format_level(level)} equal-tailed"
        return table
