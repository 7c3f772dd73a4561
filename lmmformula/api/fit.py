"""`Fit`: everything that can be asked of a fitted model. Each method only checks and delegates."""

import pickle
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import pandas as pd

from ..arguments import check_level, whole_number
from ..backends.numpy.evaluation import Evaluation, Groups
from ..bayes_factors import testing
from ..bayes_factors.pairs import Contrasts, contrast_table, slope_table
from ..bayes_factors.prior_choice import PriorChoice, TestOptions
from ..bayes_factors.result import BayesFactor
from ..bayes_factors.submodels import log_evidence
from ..comparison.compare import compare_posteriors
from ..console import Printable
from ..designs import Design
from ..errors import DataError, Error, FormulaError, list_some
from ..families.base.family import Family
from ..io.files import PathLike
from ..io.provenance import Source, naming_file_rows
from ..io.reshaping import require_columns
from ..io.sources import as_table
from ..model.request import Request
from ..model.updating import updated_formulas
from ..posterior import coefficient_tables, derivation, stimulus_thresholds
from ..posterior.conditional_coefficients import find_grouping
from ..posterior.conditions import as_names
from ..posterior.derivation import Expressions
from ..posterior.draw_tables import describe_posterior, draw_table
from ..posterior.draws import Posterior
from ..posterior.grid import At
from ..posterior.marginal_means import Margins, margins_table
from ..posterior.one_response import one_response
from ..posterior.prediction import Prediction, as_observed, beside, r2_draws
from ..posterior.quantity import Quantity
from ..posterior.residuals import residuals
from ..posterior.summary import Summary, summarise
from ..priors.matching import PriorTable, with_defaults
from ..priors.syntax import as_priors
from ..sampling.convergence import Convergence
from ..sampling.log_estimate import LogEstimate
from .running import read_and_specify, sample_or_reuse, with_sample_prior
from .unknown_arguments import explaining_arguments, refuse_unknown
from .written_up import WrittenUp

if TYPE_CHECKING:
    from arviz_stats.utils import ELPDData
    from matplotlib.figure import Figure
    from xarray import DataTree

type Names = str | Sequence[str] | None

_MOST_NUMBERS = 2**27  # a gigabyte


class Fit(Printable, WrittenUp):
    """A fitted model. Printing it gives the summary."""

    def __init__(self, posterior: Posterior, source: Source | list[Source] | None = None) -> None:
        self._posterior = posterior
        self._source = source  # a loaded fit has none, and one that pools imputed tables has one for each

    @property
    def design(self) -> Design:
        """The model matrices, as `lmmformula.design` gives them."""
        return self._posterior.structure.design

    @property
    def family(self) -> str:
        """The family's name."""
        return self._posterior.structure.family.name

    @property
    def parameters(self) -> list[str]:
        """The names of the summary's rows."""
        return list(self._posterior.draws)

    @explaining_arguments
    def summary(self, level: float = 0.95, *, robust: bool = False) -> Summary:
        """The estimates in brms's layout, with equal-tailed intervals. `robust` gives medians and MADs."""
        return summarise(self._posterior, level, robust)

    @explaining_arguments
    def fixef(self, level: float = 0.95, *, summary: bool = True) -> pd.DataFrame:
        """The population coefficients, a row each. `summary=False` gives their draws, a column each."""
        return coefficient_tables.population_table(self._posterior, level, summary)

    @explaining_arguments
    def ranef(self, level: float = 0.95, *, summary: bool = True) -> dict[str, pd.DataFrame]:
        """For each grouping factor, its levels' deviations, indexed by level and coefficient."""
        return coefficient_tables.group_tables(self._posterior, level, with_population=False, summary=summary)

    @explaining_arguments
    def coef(self, level: float = 0.95, *, summary: bool = True) -> dict[str, pd.DataFrame]:
        """For each grouping factor, its levels' own coefficients: `fixef` plus `ranef`."""
        return coefficient_tables.group_tables(self._posterior, level, with_population=True, summary=summary)

    @explaining_arguments
    def draws(self, variables: Names = None) -> pd.DataFrame:
        """The draws as brms's `as_draws_df` gives them: a row each, with `.chain`, `.iteration` and `.draw`.

        `variables` are names such as "b_x", "r_id" for all of `r_id[p1,Intercept]` and so on, or "b_*".
        """
        return draw_table(self._posterior, variables)

    @explaining_arguments
    def describe_posterior(
        self, rope: tuple[float, float] | None = None, *, level: float = 0.95
    ) -> pd.DataFrame:
        """bayestestR's table: `median`, `hdi_lower`, `hdi_upper`, `pd` and `in_rope`.

        `in_rope` is the share of a coefficient's highest-density interval that lies in `rope`, by default
        a tenth of the response's SD to each side of zero, on the scale of the link.
        """
        return describe_posterior(self._posterior, rope, level)

    @property
    def data(self) -> pd.DataFrame:
        """The rows that were used, with the columns that the formulas read."""
        return self.design.table.copy()

    @explaining_arguments
    def residuals(
        self, *, kind: str = "response", resp: str | None = None, level: float = 0.95, summary: bool = True
    ) -> Any:
        """Each row's response less its prediction, as in brms. `kind` and the others are as in `predict`."""
        return residuals(one_response(self._posterior, resp), kind, level, summary)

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

    def bayes_factor(
        self,
        what: str | Sequence[str],
        *,
        null: testing.Null = 0,
        alternative: str = "two-sided",
        prior: PriorChoice = None,
        unit: str = "participant",
        as_written: bool = False,
    ) -> BayesFactor:
        """Weigh the evidence that something differs from `null`. Values of `bf10` above 1 favour an effect.

        The null model fixes the tested quantity and keeps every other term and prior.

        Parameters
        ----------
        what
            A term ("angle": its effect averaged over the other factors, all its columns at once), a printed
            coefficient ("b_angle"), a linear expression ("b_x - b_z"), a term of another formula
            ("sigma_group"), an SD ("sd_id__angle"), a correlation, a threshold, or a constant such as "bias".
            A list of terms is tested at once.
        null
            A value, or an interval such as (-10, 10), in the units of the coefficient.
        alternative
            "two-sided", "greater" or "less".
        prior
            By default your own prior on the term if the fit has one, else a JZS Cauchy prior. A number is
            that Cauchy's scale, and text such as "normal(0, 20)" a distribution in the data's units.
        unit
            Of the JZS prior. "participant" is the SD of one participant's observed effect, as in a t-test
            on people's means. "residual" is the SD of single trials, as in the BayesFactor package.
        as_written
            A JZS test adds any varying slope that its term needs, and says so. True tests the model as it is.

        References
        ----------
        Wagenmakers, Lodewyckx, Kuriyal and Grasman (2010), Cognitive Psychology 60, 158-189.
        """
        return testing.bayes_factor(
            self._posterior, what, null, alternative, TestOptions(prior, unit, as_written)
        )

    def tests(
        self, *, prior: PriorChoice = None, unit: str = "participant", as_written: bool = False
    ) -> pd.DataFrame:
        """`bayes_factor` for every population term of every formula, a row each, with the tested effect."""
        return testing.term_table(self._posterior, TestOptions(prior, unit, as_written))

    def hypothesis(
        self,
        text: str | Sequence[str] | Mapping[str, str],
        *,
        alpha: float = 0.05,
        class_: str | None = "b",
        group: str | None = None,
        scope: str = "standard",
    ) -> pd.DataFrame:
        """Give brms's table for claims such as "x = 0", "exp(x) > 2" and "a < b < c", a row each.

        `Evid.Ratio` is always a Bayes factor for the claim, and `Ratio` says which. For an equality it is
        BF01. For an order it is the posterior odds divided by the prior odds, where brms gives the former.

        Parameters
        ----------
        text
            One claim, several in a list or between semicolons, or a mapping from labels to claims. A
            name is any row of the summary, and a coefficient needs no `b_`.
        alpha
            An equality gets a 1 - alpha interval, and an inequality a 1 - 2 alpha interval.
        class_
            With "sd" or "cor", the names are those of `group`'s SDs or correlations, without their prefix.
        scope
            "coef" judges each level of `group` by its own coefficients, and "ranef" by its deviations.
        """
        from ..bayes_factors.hypothesis_table import hypothesis_table

        return hypothesis_table(self._posterior, text, alpha, class_, group, scope)

    def log_marginal_likelihood(self) -> LogEstimate:
        """The log marginal likelihood, as `.value` with its Monte Carlo error `.se`."""
        return log_evidence(self._posterior)

    def loo(self, by: str | None = None, *, refit: bool = True, resp: str | None = None) -> "ELPDData":
        """Pareto-smoothed leave-one-out cross-validation; a higher `.elpd` predicts better.

        Parameters
        ----------
        by
            A grouping factor, whose levels are left out whole. By default single rows are.
        refit
            Whether to fit again, up to ten times, without the rows or levels whose Pareto k is too high.
        resp
            Of several responses, the one to score. By default a row is scored on all of them.
        """
        from ..comparison.loo import loo

        posterior = one_response(self._posterior, resp) if resp else self._posterior
        return loo(posterior, None if by is None else find_grouping(posterior.structure, by), refit)

    def kfold(self, k: int = 10, by: str | None = None, *, resp: str | None = None) -> "ELPDData":
        """K-fold cross-validation, on the scale of `loo`. It fits the model `k` times.

        With `by`, whole levels of that grouping factor are held out, and predicted as new ones.
        """
        from ..comparison.kfold import kfold

        posterior = one_response(self._posterior, resp) if resp else self._posterior
        return kfold(posterior, k, None if by is None else find_grouping(posterior.structure, by))

    def waic(self) -> "ELPDData":
        """The widely applicable information criterion, on the scale of `loo`."""
        from ..comparison.loo import waic

        return waic(self._posterior)

    def prior_sensitivity(self) -> pd.DataFrame:
        """How far each estimate moves when the prior or the likelihood is raised to a power, from ArviZ."""
        from ..comparison.sensitivity import prior_sensitivity

        return prior_sensitivity(self._posterior)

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
        resp: str | None = None,
        with_data: bool = False,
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
        resp
            Which of several responses to predict.
        with_data
            Whether the table begins with the rows' own columns, ready for plotting.

        Returns
        -------
        pandas.DataFrame
            A row for each row, with `estimate`, `est_error`, `lower` and `upper`. For the probabilities
            of categories, each of these has a column for each category.
        """
        check_level(level)
        posterior = one_response(self._posterior, resp)
        count = None if draws is None else whole_number("draws", draws, 1 + bool(summary))
        seed = None if seed is None else whole_number("seed", seed, 0)
        table = None if newdata is None else as_table(newdata)
        with naming_file_rows(table):
            evaluation = Evaluation(
                posterior.parameters.thinned(count),
                table,
                groups=groups,
                rng=posterior.rng("new levels", seed),
            )
        prediction = Prediction(evaluation, kind, posterior.rng("responses", seed), dpar)
        if summary:
            found = prediction.table(level)
            return beside(self.data if table is None else table, found) if with_data else found
        if draws is None and (size := posterior.count * evaluation.matrices.rows) > _MOST_NUMBERS:
            raise Error(
                f"all draws for {evaluation.matrices.rows:,} rows would take {8 * size / 1e9:.1f} GB. "
                "Say how many you want, as in draws=100, or take the summary."
            )
        return as_observed(prediction, prediction.draws())

    @explaining_arguments
    def bayes_r2(self, *, groups: Groups = True, resp: str | None = None, level: float = 0.95) -> Quantity:
        """The share of the response's variance that the model explains, as brms's `bayes_R2` defines it.

        With `groups=False`, only the population terms count as explaining it.
        """
        check_level(level)
        draws = r2_draws(Evaluation(one_response(self._posterior, resp).parameters, groups=groups))
        return Quantity("R²", draws[:, None], level=level)

    @explaining_arguments
    def means(
        self,
        factors: Names = None,
        by: Names = None,
        *,
        dpar: str | None = None,
        resp: str | None = None,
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
        dpar, resp
            A parameter of the family, or of a non-linear formula, by default the first formula's; and
            which of several responses is meant.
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
            one_response(self._posterior, resp).parameters,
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
        resp: str | None = None,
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
        posterior = one_response(self._posterior, resp)
        margins = Margins(posterior.parameters, [*as_names(by), *compared], groups=groups, **options)
        return contrast_table(
            posterior,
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
        resp: str | None = None,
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
        posterior = one_response(self._posterior, resp)
        margins = Margins(posterior.parameters, as_names(by), slope=str(variable), groups=groups, **options)
        if summary and bayes_factors:
            return slope_table(posterior, margins, level, TestOptions(None, unit, as_written))
        return margins_table(margins, level, summary)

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
        return stimulus_thresholds.threshold(self._posterior, performance, by, at, level)

    @explaining_arguments
    def plot(self, parameters: Expressions | None = None, *, level: float = 0.95) -> "Figure":
        """Draw each parameter's posterior density beside the trace of its chains.

        `parameters` are names or expressions, as in `derive`; by default the summary's first 24.
        """
        from ..plots.fits.traces import plot_draws

        return plot_draws(self._posterior, parameters, level)

    @explaining_arguments
    def plot_halfeye(
        self, parameters: Expressions | None = None, *, level: float = 0.95, ax: Any = None
    ) -> "Figure":
        """Draw each density above its median and intervals; by default of the slopes and contrasts."""
        from ..plots.fits.half_eyes import plot_halfeye
        from ..plots.style import drawing_in

        with drawing_in(ax):
            return plot_halfeye(self._posterior, parameters, level)

    @explaining_arguments
    def plot_groups(
        self,
        coefficients: Expressions | None = None,
        group: str | None = None,
        *,
        level: float = 0.95,
        ax: Any = None,
    ) -> "Figure":
        """Draw a forest of each participant's own coefficients, against the population's.

        Parameters
        ----------
        coefficients
            Names or expressions, as in `derive`; by default the coefficients that vary.
        group
            The grouping factor; by default the participants.
        """
        from ..plots.fits.individuals import plot_groups
        from ..plots.style import drawing_in

        with drawing_in(ax):
            return plot_groups(self._posterior, coefficients, group, level)

    @explaining_arguments
    def plot_new_participant(
        self,
        coefficients: Expressions | None = None,
        group: str | None = None,
        *,
        level: float = 0.95,
        ax: Any = None,
    ) -> "Figure":
        """Draw the predicted distribution of a new participant's coefficients, and the share above zero.

        The arguments are those of `plot_groups`.
        """
        from ..plots.fits.individuals import plot_new_participant
        from ..plots.style import drawing_in

        with drawing_in(ax):
            return plot_new_participant(self._posterior, coefficients, group, level)

    @explaining_arguments
    def plot_effects(
        self,
        effects: str | Sequence[str] | None = None,
        *,
        dpar: str | None = None,
        by: str | None = "auto",
        data: bool = True,
        panels: str | None = None,
        at: At = None,
        level: float = 0.95,
        resp: str | None = None,
        ax: Any = None,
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
        panels
            A grouping factor, for a panel for each level with its own estimates and data; or a predictor.
        ax
            Matplotlib's axes to draw in, one for each panel. The other figures take it too.
        at
            Maps predictors to the values at which they are shown or held. By default those that are not
            shown are at their means, or are averaged over if they are factors.
        """
        from ..plots.fits.effects import plot_effects
        from ..plots.style import drawing_in

        with drawing_in(ax):
            return plot_effects(
                one_response(self._posterior, resp), effects, dpar, by, data, at, level, split=panels
            )

    @explaining_arguments
    def pp_check(
        self,
        kind: str | None = None,
        *,
        by: str | Sequence[str] | None = None,
        stat: Any = None,
        draws: int = 200,
        level: float = 0.95,
        resp: str | None = None,
        ax: Any = None,
    ) -> "Figure":
        """Compare the data with data sets that the fit simulates for the same rows.

        Parameters
        ----------
        kind
            By default what suits the family: "histogram" for measurements, "bars" for counts and
            categories, "proportions" for binary answers, "responses" for a choice with its time, and
            "choices" for sets of alternatives. "means" and "quantiles" compare those by condition.
            "dens_overlay" and "stat" are brms's.
        stat
            For "stat": "mean", "median", "sd", "min", "max", or a function of the responses.
        by
            Columns or grouping factors by which to split the check, as in `"condition:hand"`.
        draws
            The number of simulated data sets.
        """
        from ..plots.fits.predictive_checks import pp_check
        from ..plots.style import drawing_in

        with drawing_in(ax):
            return pp_check(one_response(self._posterior, resp), kind, by, draws, level, stat)

    @explaining_arguments
    def plot_accumulation(
        self, *, at: At = None, level: float = 0.95, resp: str | None = None, ax: Any = None
    ) -> "Figure":
        """Draw a diffusion model's boundaries, start, non-decision time and drifts, for the population.

        `at` maps predictors to the values to show; by default the conditions in the data.
        """
        from ..plots.fits.accumulation import plot_accumulation
        from ..plots.style import drawing_in

        with drawing_in(ax):
            return plot_accumulation(one_response(self._posterior, resp), at, level)

    def save(self, path: PathLike) -> None:
        """Write the draws, data, formulas, priors and settings to one netCDF file, which `load` opens.

        An earlier fit of that name is replaced, but never any other file.
        """
        from ..io.fits.storage import save_posterior

        save_posterior(self._posterior, path, self._inputs)

    def __reduce__(self) -> tuple[Any, ...]:
        # Worker processes return their results by pickle, which cannot hold a family's functions.
        import cloudpickle

        from ..io.fits.models import is_own_family
        from ..io.fits.storage import to_content

        family = self._posterior.specification.request.family
        own = cloudpickle.dumps(family if is_own_family(family) else None)
        return _from_content, (to_content(self._posterior), own)

    def __deepcopy__(self, _: Any = None) -> "Fit":
        return self  # nothing changes a fit

    __copy__ = __deepcopy__

    def update(self, formula: str | Sequence[str] | None = None, data: Any = None, **changes: Any) -> "Fit":
        """Fit again with some arguments of `lmmformula.fit` changed, and all others as they were.

        Parameters
        ----------
        formula
            A string replaces the formula of its own parameter, and "." stands for what was there, as in
            ". ~ . + age" or "sigma ~ group". A list replaces all the formulas.
        data
            By default the same. A loaded fit has only the columns that its model used.
        **changes
            New priors are added to the earlier ones, and `prior=[]` goes back to the defaults. An earlier
            prior on a parameter that the new model lacks is dropped. A new family has its default links.
        """
        specification, settings = self._posterior.specification, self._posterior.requested
        request = specification.request
        if specification.additions:
            raise Error(
                "an update would lose what was added in PyMC. Make the new lmm.Model, and extend that."
            )
        defining = {
            name: getattr(request, name) for name in ("family", "link", "contrasts", "exclude", "data2")
        }
        sampling = {
            name: getattr(settings, name) for name in ("chains", "draws", "warmup", "seed", "backend")
        }
        known = [*defining, "prior", *sampling, "cores", "file", "progress", "sample_prior"]
        refuse_unknown("update", changes, known)
        defining |= {"link": None} if "family" in changes else {}
        defining |= {name: changes.pop(name) for name in defining.keys() & changes.keys()}
        sample_prior = changes.pop("sample_prior", "only" if request.ignores_responses else "no")
        is_reset = "prior" in changes and not changes["prior"]
        added = as_priors(changes.pop("prior", ()))
        kept = [] if is_reset else with_defaults(added, request.prior)[len(added) :]
        formula = request.formula if formula is None else updated_formulas(specification, formula)
        if data is None:
            saved = [own.structure.design.source for own in specification.completed]
            data = self._source or saved or specification.structure.design.source
        try:
            updated, source = read_and_specify(
                Request(formula, prior=added, participants=request.participants, **defining), data, kept
            )
        except FormulaError as error:
            if self._source is None and "have no column" in str(error):
                raise FormulaError(
                    f"{error}\nA saved fit holds only the columns that it used: give data=."
                ) from None
            raise
        return Fit(
            sample_or_reuse(with_sample_prior(updated, sample_prior), source, **sampling | changes), source
        )


def compare(*fits: Any, by: str = "loo", leave_out: str | None = None) -> pd.DataFrame:
    """Rank fits of the same rows and response, the best first.

    Parameters
    ----------
    fits
        Two or more fits, which are called "model 1" and so on, or one mapping from names to fits.
    by
        "loo" and "waic" give `elpd`, and `elpd_diff` and `se_diff` against the best. "evidence" gives
        `log_marginal_likelihood`, `log_bf` against the best, and each model's posterior `probability`.
    leave_out
        A grouping factor, or "row". By default whole participants are left out if the models differ in
        something that a participant's own effects can mimic, such as a term between people.
    """
    if len(fits) == 1 and isinstance(fits[0], list | tuple):
        fits = tuple(fits[0])
    is_named = len(fits) == 1 and isinstance(fits[0], Mapping)
    named = fits[0] if is_named else {f"model {k + 1}": fit for k, fit in enumerate(fits)}
    if len(named) < 2 or not all(isinstance(fit, Fit) for fit in named.values()):
        raise Error("compare takes two or more fits, as in lmm.compare(first, second).")
    return compare_posteriors({str(name): fit._posterior for name, fit in named.items()}, by, leave_out)


def load(path: PathLike, *, family: Family | None = None) -> Fit:
    """Open a fit that `Fit.save` or `file=` wrote. Nothing in the file is run as code.

    A fit with a family of your own needs that `family` again, since its code is not saved.
    """
    from ..io.fits.storage import load_posterior

    return Fit(load_posterior(path, family))


def _from_content(content: bytes, family: bytes) -> Fit:
    from ..io.fits.storage import from_content

    return Fit(from_content(content, pickle.loads(family)))


def fitted_rows(fit: Fit, *needed: str) -> pd.DataFrame:
    """The rows that were fitted, with columns that the formulas do not read."""
    design = fit.design
    if isinstance(fit._source, Source):
        require_columns(fit._source.table, needed)
        return fit._source.table[design.kept]
    if lacking := [name for name in needed if name not in design.table.columns]:
        raise DataError(
            f"a loaded fit holds only the columns that its formulas read, and not {list_some(lacking)}. "
            "Call the template on the data with file=, which reuses the saved draws."
        )
    return design.table
