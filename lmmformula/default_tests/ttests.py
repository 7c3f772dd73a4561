"""Bayesian t-tests from observations, from summary statistics, and across studies."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from ..apa import format_number
from ..arrays import Floats
from ..bayes_factors.result import BayesFactor, check_alternative
from ..errors import DataError, Error, PriorError
from ..io.recording import recorded
from .array_inputs import (
    LARGEST_EFFECT,
    as_counts,
    as_finite,
    as_numbers,
    as_scale,
    broadcast,
    refuse_table_options,
    require,
)
from .batches import run_tests
from .one_effect import follow_evidence
from .quadrature import Region
from .samples import Moments, Samples, find_moments, from_arrays
from .t_models import EffectSizePrior, TModel, UnequalVariancesModel, log_jzs_of_t, tabulate_variance_ratios

if TYPE_CHECKING:
    from .descriptives import Descriptives

DEFAULT_SCALE = 2**-0.5
_LARGEST_T = 1e12


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class TTest(BayesFactor):
    """A `BayesFactor` that keeps the observations that were tested."""

    samples: Samples

    def describe(self, level: float = 0.95) -> "Descriptives":
        """Summarise the sample or the two conditions, as `lmm.describe` does."""
        from .descriptives import summarise_samples

        return summarise_samples(self.samples, level)


@recorded()
def ttest(
    x: Any,
    y: Any = None,
    *,
    data: Any = None,
    paired: bool | str = False,
    mu: float = 0,
    alternative: str = "two-sided",
    prior: float | str = DEFAULT_SCALE,
    equal_var: bool = True,
    null: Region | None = None,
    aggregate: str | None = None,
    id: str | None = None,
    exclude: Mapping[str, str] | None = None,
) -> BayesFactor:
    """Weigh the evidence that a mean, or a difference of means, is not `mu`.

    The effect δ is `x` minus `y`, or the first level minus the second, less `mu`, in SDs.

    Parameters
    ----------
    x, y
        Arrays; or, with `data`, column names (a wide table); or `x` alone as ``"outcome ~ group"``.
    data
        A table or a path.
    paired
        True pairs `x` and `y` by position. With a formula, name the column that identifies people.
    mu
        The mean or difference under the null hypothesis, in the data's units.
    alternative : {"two-sided", "greater", "less"}
    prior
        The scale of a Cauchy prior on δ, or ``"cauchy(0.5, 0.3)"``, ``"normal(0.3, 0.15)"`` or
        ``"student_t(3, 0.35, 0.102)"``.
    equal_var
        If False, each group has its own variance, and δ is in units of their root mean.
    null
        ``(low, high)`` tests δ outside that interval against δ inside it.
    aggregate : {"mean", "median"}, optional
        Reduces trials to one value for each person and condition.
    id
        The column that identifies people, for `aggregate` in a test that is not paired.
    exclude
        Maps a reason to a condition on the rows to leave out: ``{"too fast": "rt < 0.15"}``.

    References
    ----------
    Rouder, Speckman, Sun, Morey and Iverson (2009), Psychonomic Bulletin & Review 16, 225-237.
    """
    settings = check_settings(alternative, prior, null)
    if data is None:
        refuse_table_options(paired=isinstance(paired, str), aggregate=aggregate, id=id, exclude=exclude)
        samples = from_arrays(x, y, bool(paired))
    else:
        from .long_samples import from_table

        samples = from_table(x, y, data, paired=paired, aggregate=aggregate, id=id, exclude=exclude)
    return weigh_samples(samples, as_finite(mu, "mu"), equal_var, settings)


@recorded()
def ttest_from_stats(
    t: Any,
    n1: Any,
    n2: Any = None,
    *,
    alternative: str = "two-sided",
    prior: float | str = DEFAULT_SCALE,
    null: Region | None = None,
) -> Any:
    """Run `ttest` from a t statistic and the sample sizes. Leave out `n2` for one sample or pairs.

    Returns
    -------
    BayesFactor or BayesFactors
        Arrays give a separate test for each element.
    """
    settings = check_settings(alternative, prior, null)
    is_jzs = settings["prior"].is_jzs and null is None
    run_all = partial(_log_jzs, settings["prior"].scale, alternative) if is_jzs else None
    return run_tests(partial(_test_statistic, settings), _check_statistics(t, n1, n2), run_all)


@recorded()
def meta_ttest(
    t: Any,
    n1: Any,
    n2: Any = None,
    *,
    alternative: str = "two-sided",
    prior: float | str = DEFAULT_SCALE,
    null: Region | None = None,
) -> BayesFactor:
    """Weigh the evidence for one effect size that several studies share, from their t statistics.

    This is not the product of the studies' Bayes factors, which would give each its own effect.
    """
    settings = check_settings(alternative, prior, null)
    studies = {name: values.flatten() for name, values in _check_statistics(t, n1, n2).items()}
    count = len(studies["t"])
    total = int(studies["n1"].sum() + np.sum(studies.get("n2", 0)))
    return _result(
        _model_of_studies(studies, settings, count),
        test="meta-analytic t-test",
        effect="the standardised effect common to the studies, with the sign of t",
        sample=f"{count} {'study' if count == 1 else 'studies'}, N = {total:,}",
        statistics=studies,
        find_sequential=partial(
            follow_evidence, partial(_model_of_studies, studies, settings), count, "Number of studies"
        ),
    )


def check_settings(alternative: str, prior: float | str, null: Any) -> dict[str, Any]:
    """Give the hypotheses and the prior as a `TModel` takes them."""
    check_alternative(alternative)
    if null is not None:
        ends = as_numbers(null, "null")
        if ends.shape != (2,) or not -LARGEST_EFFECT <= ends[0] < ends[1] <= LARGEST_EFFECT:
            raise Error(
                f"null must be an interval of effect sizes, such as (-0.1, 0.1), not {null!r}. "
                "For another point null, use mu=."
            )
        null = tuple(ends.tolist())
    return {"alternative": alternative, "prior": _read_prior(prior), "null": null}


def _read_prior(prior: float | str) -> EffectSizePrior:
    if not isinstance(prior, str):
        return EffectSizePrior(as_scale(prior))
    from .prior_text import read_prior

    name, (*df, location, scale) = read_prior(prior, ("cauchy", "normal", "student_t"))
    if df and df[0] < 1:
        raise PriorError(f"the prior '{prior}' needs at least 1 degree of freedom.")
    scale = as_scale(scale, "the prior's scale")
    return EffectSizePrior(scale, location, df[0] if df else {"cauchy": 1, "normal": math.inf}[name])


def _check_statistics(t: Any, n1: Any, n2: Any) -> dict[str, Floats]:
    given = {"t": as_numbers(t, "t"), "n1": as_counts(n1, "n1", least=2)}
    require(np.abs(given["t"]) <= _LARGEST_T, given["t"], f"t must be a number within ±{_LARGEST_T:g}")
    if n2 is not None:
        given["n2"] = as_counts(n2, "n2", least=2)
    return dict(zip(given, broadcast(**given), strict=True))


def _df_and_size(n1: Any, n2: Any) -> tuple[Any, Any]:
    return (n1 - 1, n1) if n2 is None else (n1 + n2 - 2, n1 * n2 / (n1 + n2))


def _log_jzs(scale: float, alternative: str, t: Floats, n1: Floats, n2: Floats | None = None) -> Floats:
    return log_jzs_of_t(t, *_df_and_size(n1, n2), scale, alternative)


def _model_of_studies(studies: Mapping[str, Floats], settings: Mapping[str, Any], count: int) -> TModel:
    df, size = _df_and_size(studies["n1"], studies.get("n2"))
    return TModel(t=studies["t"][:count], df=df[:count], size=size[:count], **settings)


def _model_of_one(t: float, df: float, size: float, settings: Mapping[str, Any]) -> TModel:
    return TModel(t=np.array([t]), df=np.array([float(df)]), size=np.array([size]), **settings)


def _test_statistic(settings: Mapping[str, Any], t: float, n1: float, n2: float | None = None) -> BayesFactor:
    df, size = _df_and_size(n1, n2)
    counts = (int(n1),) if n2 is None else (int(n1), int(n2))
    return _result(
        _model_of_one(t, df, size, settings),
        test="one-sample or paired t-test" if n2 is None else "independent-samples t-test",
        effect="the standardised effect, with the sign of t",
        sample=_describe_t(t, df, counts),
        statistics={"t": t, "df": int(df)} | dict(zip(("n1", "n2"), counts, strict=False)),
    )


def _model_of_moments(moments: Moments, equal_var: bool, settings: Mapping[str, Any]) -> TModel:
    t, df, size = moments.student()
    if not abs(t) <= _LARGEST_T:
        raise DataError(
            f"t is {t:.3g}: the variance is all but zero beside the effect. Check the data and mu."
        )
    if equal_var:
        return _model_of_one(t, df, size, settings)
    farthest = max(abs(effect) for effect in (settings["prior"].location, *(settings["null"] or ())))
    arrays = tabulate_variance_ratios(moments.difference, moments.variances, moments.counts, farthest)
    effect = moments.difference / math.sqrt(sum(moments.variances) / 2)
    estimate = effect, math.sqrt((1 + t * t / (2 * df)) / size)
    return UnequalVariancesModel(**arrays, estimate=estimate, **settings)  # type: ignore[arg-type]


def _model_of_first(
    samples: Samples, mu: float, equal_var: bool, settings: Mapping[str, Any], n: int
) -> TModel:
    return _model_of_moments(find_moments(samples.first(n), mu, equal_var), equal_var, settings)


def weigh_samples(samples: Samples, mu: float, equal_var: bool, settings: Mapping[str, Any]) -> BayesFactor:
    """Run the t-test that suits the samples."""
    equal_var = equal_var or samples.design != "independent"
    moments = find_moments(samples, mu, equal_var)
    t, df = moments.student()[:2] if equal_var else moments.welch()
    statistics: dict[str, Any] = {"t": t, "df": df}
    statistics |= zip(("n1", "n2"), moments.counts, strict=False)
    statistics["means"] = [mean * moments.unit for mean in moments.means]
    statistics["sds"] = [math.sqrt(variance) * moments.unit for variance in moments.variances]
    if samples.design == "one-sample":
        effect = f"the standardised difference, the mean of {samples.names[0]} minus {mu:g}"
    else:
        outcome = f" in {samples.outcome}" if samples.outcome else ""
        effect = f"the standardised difference{outcome}, {' minus '.join(samples.names)}"
        effect += f", less {mu:g}" if mu else ""
    test = f"{samples.design.replace('independent', 'independent-samples')} t-test"
    unit = "pairs" if samples.design == "paired" else "observations"
    model_of_first = partial(_model_of_first, samples, mu, equal_var, settings)
    return _result(
        _model_of_moments(moments, equal_var, settings),
        test=test if equal_var else f"{test} with unequal variances",
        effect=effect,
        sample=("" if equal_var else "Welch's ") + _describe_t(t, df, moments.counts),
        statistics=statistics,
        notes=samples.notes,
        samples=samples,
        find_sequential=partial(follow_evidence, model_of_first, len(samples.values), f"Number of {unit}"),
    )


def _describe_t(t: float, df: float, counts: tuple[int, ...]) -> str:
    sizes = f"n = {counts[0]:,}" if len(counts) == 1 else f"n₁ = {counts[0]:,}, n₂ = {counts[1]:,}"
    return f"t({df:.{0 if df == int(df) else 2}f}) = {format_number(t)}, {sizes}"


def _result(model: TModel, **details: Any) -> BayesFactor:
    kind = TTest if "samples" in details else BayesFactor
    result = kind(**model.fields("δ"), **details, prior=str(model.prior), method="quadrature")
    if model.null is None:
        return result
    against_point = {
        "log_bf_inside_vs_point": model.log_bf_of_null_interval,
        "log_bf_outside_vs_point": model.log_bf_against_point,
    }
    return replace(result, statistics={**result.statistics, **against_point})
