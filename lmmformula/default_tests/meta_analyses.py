"""Bayesian meta-analysis, averaged over fixed-effect and random-effects models."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ..arrays import Floats
from ..bayes_factors.result import check_alternative
from ..errors import DataError, list_some
from ..io.recording import recorded
from .array_inputs import LARGEST_EFFECT, as_sample, note_missing, refuse_table_options
from .meta_models import Studies, read_heterogeneity_prior
from .meta_result import MetaAnalysis
from .t_models import read_effect_prior
from .table_inputs import numbers, open_table
from .ttests import DEFAULT_SCALE

_DEFAULT_HETEROGENEITY = "inv_gamma(1, 0.15)"
_LARGEST_STANDARDISED = 5  # of the median effect or standard error


@recorded()
def meta_analysis(
    effect: Any,
    se: Any,
    *,
    data: Any = None,
    labels: Any = None,
    prior: float | str = DEFAULT_SCALE,
    heterogeneity_prior: str = _DEFAULT_HETEROGENEITY,
    alternative: str = "two-sided",
    exclude: Mapping[str, str] | None = None,
) -> MetaAnalysis:
    """Weigh the evidence that independent studies share an effect, and that their true effects differ.

    Four models are equally probable beforehand: with and without an effect, and with and without
    heterogeneity.

    Parameters
    ----------
    effect, se
        Each study's estimate and its standard error, not its variance: arrays or, with `data`, columns.
    labels
        The studies' names, or their column.
    prior
        On the mean effect μ, as in `ttest`. The default suits standardised effects such as Cohen's d.
    heterogeneity_prior
        On the SD τ of the true effects: ``"inv_gamma(shape, scale)"``, or the positive half of
        ``"normal(0, scale)"`` or ``"cauchy(0, scale)"``.
    alternative : {"two-sided", "greater", "less"}
    exclude
        Maps a reason to a condition on the rows of `data` to leave out.

    References
    ----------
    Gronau, Heck, Berkhout, Haaf and Wagenmakers (2021), Advances in Methods and Practices in Psychological
    Science 4(3).
    """
    check_alternative(alternative)
    on_mean, on_spread = read_effect_prior(prior), read_heterogeneity_prior(heterogeneity_prior)
    notes: list[str] = []
    name = effect if isinstance(effect, str) else "effect size"
    if data is None:
        refuse_table_options(exclude=exclude, labels=isinstance(labels, str))
    else:
        table, notes = open_table(data, exclude)
        effect, se = numbers(table, effect), numbers(table, se)
        if isinstance(labels, str):
            labels = table[labels] if labels in table else numbers(table, labels)
    effects, errors = as_sample(effect, "effect"), as_sample(se, "se")
    names = np.array(
        [f"Study {k + 1}" for k in range(len(effects))] if labels is None else list(map(str, labels))
    )
    if not len(effects) == len(errors) == len(names):
        raise DataError(
            f"each study needs an effect, an se and a label, but there are {len(effects)}, {len(errors)} and "
            f"{len(names)}."
        )
    is_complete = ~np.isnan(effects + errors)
    effects, errors, names = effects[is_complete], errors[is_complete], names[is_complete]
    is_default = (prior == DEFAULT_SCALE, heterogeneity_prior == _DEFAULT_HETEROGENEITY)
    _check_studies(effects, errors, names, any(is_default))
    return MetaAnalysis(
        studies=Studies(effects, errors, on_spread),
        labels=tuple(names.tolist()),
        measure=name,
        prior=on_mean,
        has_default_prior=all(is_default),
        alternative=alternative,
        notes=(*notes, *note_missing(is_complete, "studies")),
    )


def _check_studies(effects: Floats, errors: Floats, names: np.ndarray, has_a_default: bool) -> None:
    if len(effects) < 2:
        raise DataError(
            f"too few values: a meta-analysis needs at least 2 complete studies, not {len(effects)}."
        )
    if (errors <= 0).any():
        raise DataError(
            f"standard errors must be positive, unlike those of {list_some(names[errors <= 0])}. Are effect "
            "and se the right way round?"
        )
    if (
        is_extreme := (np.maximum(np.abs(effects), errors) > LARGEST_EFFECT) | (errors < 1 / LARGEST_EFFECT)
    ).any():
        raise DataError(
            f"the numbers of {list_some(names[is_extreme])} are beyond a million or a millionth. Change "
            "their units."
        )
    if has_a_default and (size := max(np.median(np.abs(effects)), np.median(errors))) > _LARGEST_STANDARDISED:
        raise DataError(
            f"the default priors are for standardised effects, but these are of the order of {size:.3g}. "
            f"Give priors in their units, such as prior='cauchy(0, {size:.0f})' and "
            f"heterogeneity_prior='normal(0, {size:.0f})'."
        )
