"""Predictions, marginal means and contrasts of a fit."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from ..arguments import check_level, whole_number
from ..backends.numpy.evaluation import Evaluation, Groups
from ..bayes_factors.pairs import Contrasts, contrast_table, slope_table
from ..bayes_factors.prior_choice import TestOptions
from ..errors import Error
from ..io.sources import as_table
from ..posterior.conditions import as_names
from ..posterior.marginal_means import Margins, margins_table
from ..posterior.prediction import Prediction, as_observed, r2_draws
from ..posterior.quantity import Quantity
from .arguments import explaining_arguments
from .base import HasPosterior

type Names = str | Sequence[str] | None

_MOST_NUMBERS = 2**27  # a gigabyte


class Predictions(HasPosterior):
    @explaining_arguments
    def predict(
        self,
        newdata: Any = None,
        *,
        kind: str = "mean",
        groups: Groups = True,
        dpar: str | None = None,
        level: float = 0.95,
        summary: bool = True,
        draws: int | None = None,
        seed: int | None = None,
    ) -> Any:
        """Predict for the fitted rows, or for new data in the fit's own encoding.

        Parameters
        ----------
        newdata
            A table or the path of a file. Each new person or item gets its own draw from the population.
        kind
            "mean" (the expected response), "response" (a new observation), "linear" (the linear
            predictor), or a parameter's name, such as "sigma", for its value on its own scale.
        groups
            True for all group effects, False for none, or the names of the grouping factors to use.
        dpar
            With "linear", the parameter whose linear predictor is meant.
        level
            Of the equal-tailed intervals.
        summary
            If False, give the draws: an array shaped (draw, row), with a last axis for categories'
            probabilities. A response of several columns, such as time and choice, is a dict of arrays.
        draws
            Use only this many draws, evenly spaced.
        seed
            For new responses and new levels. By default the fit's, so that a call can be repeated.

        Returns
        -------
        pandas.DataFrame
            A row for each row, with `estimate`, `est_error`, `lower` and `upper`. For the probabilities
            of categories, each of these has a column for each category.
        """
        check_level(level)
        posterior = self._posterior
        count = None if draws is None else whole_number("draws", draws, 1 + bool(summary))
        seed = None if seed is None else whole_number("seed", seed, 0)
        evaluation = Evaluation(
            posterior.parameters.thinned(count),
            None if newdata is None else as_table(newdata),
            groups=groups,
            rng=posterior.rng("new levels", seed),
        )
        prediction = Prediction(evaluation, kind, posterior.rng("responses", seed), dpar)
        if summary:
            return prediction.table(level)
        if draws is None and (size := posterior.count * evaluation.matrices.rows) > _MOST_NUMBERS:
            raise Error(
                f"all draws for {evaluation.matrices.rows:,} rows would take {8 * size / 1e9:.1f} GB. "
                "Say how many you want, as in draws=100, or take the summary."
            )
        return as_observed(prediction, prediction.draws())

    @explaining_arguments
    def bayes_r2(self, *, groups: Groups = True, level: float = 0.95) -> Quantity:
        """The share of the response's variance that the model explains, as brms's `bayes_R2` defines it.

        With `groups=False`, only the population terms count as explaining it.
        """
        check_level(level)
        draws = r2_draws(Evaluation(self._posterior.parameters, groups=groups))
        return Quantity("R²", draws[:, None], level=level)

    @explaining_arguments
    def means(
        self,
        factors: Names = None,
        by: Names = None,
        *,
        dpar: str | None = None,
        at: Mapping[str, Any] | None = None,
        scale: str = "link",
        weights: str = "equal",
        groups: bool = True,
        level: float = 0.95,
        summary: bool = True,
    ) -> pd.DataFrame:
        """Marginal means, as in emmeans.

        Parameters
        ----------
        factors, by
            Predictors whose combinations get a row each; those of `by` come first. Other factors are
            averaged over, and other numbers are held at their means.
        dpar
            A parameter of the family, or of a non-linear formula. By default the first formula's.
        at
            Maps a predictor to the values or levels to use, as in `{"age": [20, 40]}`.
        scale
            "link" for the linear predictor. "response" for the parameter itself if `dpar` is given, and
            otherwise the expected response, with any `log(y)` undone, or the categories' probabilities.
        weights
            "equal", or "proportional" to weigh the levels that are averaged over by their numbers of rows.
        groups
            On the response scale: whether to average over the population of people and items. False gives
            the typical person, whose group effects are zero, as emmeans does.
        level
            Of the equal-tailed intervals.
        summary
            If False, give the draws, with a column for each mean.
        """
        check_level(level)
        named = [*as_names(by), *as_names(factors)]
        margins = Margins(
            self._posterior.parameters,
            named,
            dpar=dpar,
            at=at,
            scale=scale,
            weights=weights,
            groups=groups,
        )
        return margins_table(margins, level, summary)

    @explaining_arguments
    def pairs(
        self,
        factor: str | Sequence[str],
        by: Names = None,
        *,
        dpar: str | None = None,
        at: Mapping[str, Any] | None = None,
        scale: str = "link",
        weights: str = "equal",
        groups: bool = True,
        slope: str | None = None,
        contrasts: Contrasts = None,
        bayes_factors: bool = True,
        unit: str = "participant",
        as_written: bool = False,
        level: float = 0.95,
        summary: bool = True,
    ) -> pd.DataFrame:
        """Differences between marginal means, the earlier level minus the later, with Bayes factors.

        The arguments that are not listed here are those of `means`.

        Parameters
        ----------
        factor
            The predictor whose levels are compared, or several whose combinations are.
        by
            Compare within each level of these, which gives simple effects.
        slope
            Compare the slopes in this numeric predictor, and not the means.
        contrasts
            In place of all pairs, maps labels to a weight for each level: `{"a vs rest": [1, -0.5, -0.5]}`.
        bayes_factors
            Whether to add `log_bf10`, `bf10` and `log_bf10_se`, against a contrast of zero. Where no Bayes
            factor is valid they are missing, and the printed table says why.
        unit, as_written
            As in `bayes_factor`.
        """
        check_level(level)
        if not (compared := as_names(factor)):
            raise Error("name the predictor whose levels are to be compared.")
        options: dict[str, Any] = {"dpar": dpar, "at": at, "scale": scale, "weights": weights, "slope": slope}
        margins = Margins(self._posterior.parameters, [*as_names(by), *compared], groups=groups, **options)
        return contrast_table(
            self._posterior,
            margins,
            len(compared),
            contrasts,
            level=level,
            summary=summary,
            tests=TestOptions(None, unit, as_written) if bayes_factors else None,
        )

    @explaining_arguments
    def slopes(
        self,
        variable: str,
        by: Names = None,
        *,
        dpar: str | None = None,
        at: Mapping[str, Any] | None = None,
        scale: str = "link",
        weights: str = "equal",
        groups: bool = True,
        bayes_factors: bool = True,
        unit: str = "participant",
        as_written: bool = False,
        level: float = 0.95,
        summary: bool = True,
    ) -> pd.DataFrame:
        """The slope in a numeric predictor, per unit of its column, within each level of `by`.

        This is emmeans's `emtrends`. A curve's slope is taken at the predictor's mean, or where `at` says.
        The other arguments are those of `means` and `pairs`; `pairs(by, slope=variable)` compares the slopes.
        """
        check_level(level)
        options: dict[str, Any] = {"dpar": dpar, "at": at, "scale": scale, "weights": weights}
        margins = Margins(
            self._posterior.parameters, as_names(by), slope=str(variable), groups=groups, **options
        )
        if summary and bayes_factors:
            return slope_table(self._posterior, margins, level, TestOptions(None, unit, as_written))
        return margins_table(margins, level, summary)
