"""Bayesian t-tests from observations, from summary statistics, and across studies."""

import math
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ..apa import decimals_for, format_number
from ..arguments import check_choice
from ..arrays import Floats
from ..bayes_factors.result import BayesFactor, check_alternative
from ..errors import DataError, Error
from ..io.recording import recorded
from .array_inputs import (
    LARGEST_EFFECT,
    as_counts,
    as_finite,
    as_numbers,
    broadcast,
    refuse_table_options,
    require,
)
from .batches import run_tests
from .one_effect import follow_evidence
from .outcomes import for_each_outcome
from .quadrature import Region
from .samples import Moments, Samples, find_moments, from_arrays
from .t_models import (
    EffectSizeModel,
    TModel,
    UnequalVariancesModel,
    log_jzs_of_t,
    read_effect_prior,
    tabulate_variance_ratios,
)
from .ttest_result import TTest

DEFAULT_SCALE = 2**-0.5
_LARGEST_T = 1e12


@recorded()
@for_each_outcome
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
    method: str = "t",
    null: Region | None = None,
    units: str = "standardised",
    against: str = "outside",
    aggregate: str | None = None,
    id: str | None = None,
    exclude: Mapping[str, str] | None = None,
) -> Any:
    """Weigh the evidence that a mean, or a difference of means, is not `mu`.

    The effect δ is `x` minus `y`, or the first level minus the second, less `mu`, in SDs.

    Parameters
    ----------
    x, y
        Arrays; or, with `data`, column names (a wide table); or `x` alone as ``"outcome ~ group"``.
        ``"a + b ~ group"`` tests each of several outcomes.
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
    method : {"t", "rank"}
        "rank" is the Mann-Whitney test of two groups, or Wilcoxon's signed-rank test. δ is then that of
        normal scores with the same ranks as the data.
    null
        ``(low, high)`` makes this an equivalence test, whose null hypothesis is that δ lies in that interval.
    units : {"standardised", "raw"}
        With "raw", `null` holds values of the mean or the difference, which are divided by the sample's SD.
    against : {"outside", "all"}
        Whether the interval is compared with the rest of the prior, or with the whole of it.
    aggregate : {"mean", "median"}, optional
        Reduces trials to one value for each person and condition.
    id
        The column that identifies people, for `aggregate` in a test that is not paired.
    exclude
        Maps a reason to a condition on the rows to leave out: ``{"too fast": "rt < 0.15"}``.

    Returns
    -------
    BayesFactor or Outcomes

    References
    ----------
    Rouder, Speckman, Sun, Morey and Iverson (2009), Psychonomic Bulletin & Review 16, 225-237.
    van Doorn, Ly, Marsman and Wagenmakers (2020), Journal of Applied Statistics 47, 2984-3006.
    """
    settings, mu = check_settings(alternative, prior, null, against), as_finite(mu, "mu")
    check_choice("method", method, ("t", "rank"))
    check_choice("units", units, ("standardised", "standardized", "raw"))
    if units == "raw" and null is None:
        raise Error("units= is for the interval in null=, so give one, as in null=(-5, 5).")
    if method == "rank" and (units == "raw" or not equal_var):
        raise Error("ranks have no units or variances, so leave out units= and equal_var=, or method=.")
    if data is None:
        refuse_table_options(paired=isinstance(paired, str), aggregate=aggregate, id=id, exclude=exclude)
        samples = from_arrays(x, y, bool(paired))
    else:
        from .long_samples import from_table

        samples = from_table(x, y, data, paired=paired, aggregate=aggregate, id=id, exclude=exclude)
    if method == "rank":
        from .rank_tests import weigh_ranks

        model, details = weigh_ranks(samples, mu, settings)
        effect = _describe_effect(samples, mu, "the latent standardised difference", "centre")
        return _result(model, effect=effect, notes=samples.notes, samples=samples, **details)
    if units == "raw":
        samples, settings["null"] = _standardise_null(samples, mu, equal_var, settings["null"])
    return weigh_samples(samples, mu, equal_var, settings)


@recorded()
def ttest_from_stats(
    t: Any,
    n1: Any,
    n2: Any = None,
    *,
    alternative: str = "two-sided",
    prior: float | str = DEFAULT_SCALE,
    null: Region | None = None,
    against: str = "outside",
) -> Any:
    """Run `ttest` from a t statistic and the sample sizes. Leave out `n2` for one sample or pairs.

    Returns
    -------
    BayesFactor or BayesFactors
        Arrays give a separate test for each element.
    """
    settings = check_settings(alternative, prior, null, against)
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


def check_settings(
    alternative: str, prior: float | str, null: Any, against: str = "outside"
) -> dict[str, Any]:
    """Give the hypotheses and the prior as a `TModel` takes them."""
    check_alternative(alternative)
    check_choice("against", against, ("outside", "all"))
    if against == "all" and (null is None or alternative != "two-sided"):
        raise Error(
            "against='all' compares an interval with the whole prior, so it needs null= and no direction."
        )
    if null is not None:
        ends = as_numbers(null, "null")
        if ends.shape != (2,) or not -LARGEST_EFFECT <= ends[0] < ends[1] <= LARGEST_EFFECT:
            raise Error(
                f"null must be an interval of effect sizes, such as (-0.1, 0.1), not {null!r}. "
                "For another point null, use mu=."
            )
        null = tuple(ends.tolist())
    return {
        "alternative": alternative,
        "prior": read_effect_prior(prior),
        "null": null,
        "overlaps": against == "all",
    }


def _standardise_null(samples: Samples, mu: float, equal_var: bool, null: Region) -> tuple[Samples, Region]:
    """Divide by the sample's SD, as JASP does, and add a note that says so."""
    low, high = null
    if mu and not low <= mu <= high:
        raise Error(
            f"with units='raw', null= holds values of the mean itself, so it should surround mu: "
            f"perhaps null=({mu + low:g}, {mu + high:g})."
        )
    moments = find_moments(samples, mu, equal_var)
    weights = np.subtract(moments.counts, 1) if equal_var else None
    sd = moments.unit * math.sqrt(np.average(moments.variances, weights=weights))
    kind = "SD of the differences" if samples.members else "SD" if len(moments.counts) == 1 else "pooled SD"
    note = (
        f"The equivalence region was {low:g} to {high:g} in the data's units, standardised by the {kind}, "
        f"{format_number(sd, decimals_for(sd / 10))}."
    )
    return replace(samples, notes=(note, *samples.notes)), ((low - mu) / sd, (high - mu) / sd)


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


def model_of_one(t: float, df: float, size: float, settings: Mapping[str, Any]) -> TModel:
    return TModel(t=np.array([t]), df=np.array([float(df)]), size=np.array([size]), **settings)


def _test_statistic(settings: Mapping[str, Any], t: float, n1: float, n2: float | None = None) -> BayesFactor:
    df, size = _df_and_size(n1, n2)
    counts = (int(n1),) if n2 is None else (int(n1), int(n2))
    return _result(
        model_of_one(t, df, size, settings),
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
        return model_of_one(t, df, size, settings)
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
    test = f"{samples.design.replace('independent', 'independent-samples')} t-test"
    unit = "pairs" if samples.design == "paired" else "observations"
    model_of_first = partial(_model_of_first, samples, mu, equal_var, settings)
    return _result(
        _model_of_moments(moments, equal_var, settings),
        test=test if equal_var else f"{test} with unequal variances",
        effect=_describe_effect(samples, mu, "the standardised difference", "mean"),
        assumes_equal_sds=equal_var,
        sample=("" if equal_var else "Welch's ") + _describe_t(t, df, moments.counts),
        statistics=statistics,
        notes=samples.notes,
        samples=samples,
        find_sequential=partial(follow_evidence, model_of_first, len(samples.values), f"Number of {unit}"),
    )


def _describe_effect(samples: Samples, mu: float, name: str, centre: str) -> str:
    if samples.design == "one-sample":
        return f"{name}, the {centre} of {samples.names[0]} minus {mu:g}"
    outcome = f" in {samples.outcome}" if samples.outcome else ""
    return f"{name}{outcome}, {' minus '.join(samples.names)}" + f", less {mu:g}" * bool(mu)


def _describe_t(t: float, df: float, counts: tuple[int, ...]) -> str:
    sizes = f"n = {counts[0]:,}" if len(counts) == 1 else f"n₁ = {counts[0]:,}, n₂ = {counts[1]:,}"
    return f"t({df:.{0 if df == int(df) else 2}f}) = {format_number(t)}, {sizes}"


def _result(model: EffectSizeModel, **details: Any) -> BayesFactor:
    kind = TTest if "samples" in details else BayesFactor
    if model.null is not None:
        details["statistics"] = {**details["statistics"], **model.equivalence()}
    is_default = model.prior.is_jzs and abs(model.prior.scale - DEFAULT_SCALE) < 5e-4
    fields: dict[str, Any] = {
        "prior": str(model.prior),
        "has_default_prior": is_default,
        "method": "quadrature",
    }
    return kind(**model.fields("δ"), **fields | details)
