"""The posterior predictive check in words: whether the model misses the data, where, and what may help."""

import math
from dataclasses import dataclass

import numpy as np

from ... import apa
from ...errors import Error
from ...families.registry import find_family
from ...model.structure import Structure
from ...posterior import misfit
from ...posterior.conditions import response_of
from ...posterior.draws import Posterior
from ...posterior.measures import response_name
from ...posterior.misfit import Discrepancy, PredictiveCheck
from ...posterior.one_response import each_response
from ...posterior.population_average import transformation, untransformed
from ...posterior.replicates import MOST_ROWS
from ...posterior.response_labels import is_proportion
from .naming import name_rows

_FEW_VALUES = 11  # as on a rating scale from 0 to 10
_SKEWED = 0.05  # Bowley's skewness, of the deciles
_MANY_AT_AN_END = 0.05


@dataclass(frozen=True)
class CheckedResponse:
    structure: Structure
    check: PredictiveCheck | None
    refusal: str = ""

    @property
    def misfit(self) -> Discrepancy | None:
        return self.check.misfit if self.check else None

    def describe(self) -> str:
        name = response_name(self.structure)
        if self.check is None:
            return f"No posterior predictive check of {name} was made: {self.refusal}"
        if self.misfit is None:
            largest = self._describe_largest(self.check)
            return f"The posterior predictive check found no misfit for {name}{largest}."
        where, remedy = _locate(self.structure, self.misfit), _remedy(self.structure, self.misfit)
        return (
            f"The posterior predictive check found a misfit: {where}. {remedy} may describe the data better."
        )

    def _describe_largest(self, check: PredictiveCheck) -> str:
        """Any model matches the overall share of one of two answers, or of chosen alternatives."""
        if (
            len(check.largest.labels) == 2
            or self.structure.outcome.sets is not None
            or is_proportion(self.structure)
        ):
            return ""
        size = check.largest.size
        usual = ", which was within the range of the simulated sets" * (size >= misfit.VISIBLE_OVERALL)
        return (
            f": over all {name_rows(self.structure)}, observed and predicted shares differed by at most "
            f"{100 * size:.1f} percentage points{usual}"
        )


def check_responses(posterior: Posterior) -> list[CheckedResponse]:
    """Draws from the prior alone are not meant to fit."""
    if posterior.specification.request.ignores_responses:
        return []
    found = []
    for _, own in each_response(posterior):
        try:
            found.append(CheckedResponse(own.structure, misfit.check_predictions(own)))
        except Error as error:
            found.append(CheckedResponse(own.structure, None, str(error)))
    return found


def describe_method(responses: list[CheckedResponse]) -> list[str]:
    checks = [x.check for x in responses if x.check]
    if not checks:
        return []
    structure, rows = responses[0].structure, checks[0].rows
    is_sample = structure.outcome.sets is None and rows == MOST_ROWS < structure.matrices.rows
    checked = f"a random {rows:,} of the {name_rows(structure)}" if is_sample else "the data"
    return [
        f"A posterior predictive check compared {checked} with {checks[0].sets} data sets simulated from the "
        "fit. A misfit was a difference between an observed and a predicted share of the responses that "
        f"exceeded those in all simulated sets and was at least {100 * misfit.VISIBLE_OVERALL:g} percentage "
        f"points overall, or {100 * misfit.VISIBLE_IN_CONDITION:g} within a condition.",
        *["For this check, censored values were drawn from the fit."] * any(x.has_censoring for x in checks),
    ]


def _locate(structure: Structure, found: Discrepancy) -> str:
    rows = f"{found.observed:.0%} of the {name_rows(structure)}" + f" with {found.condition}" * bool(
        found.condition
    )
    if found.ends is None:
        where = f"lay outside their own {apa.format_level(misfit.INTERVAL_LEVEL)} predictive intervals"
    else:
        where = f"had {_describe_range(structure, found, *found.ends)}"
    return f"{rows} {where}, where the model predicted {found.predicted:.0%}"


def _describe_range(structure: Structure, found: Discrepancy, low: float, high: float) -> str:
    name = found.column
    if found.labels or found.is_whole:
        first, last = max(low, 0), high - 1
        lowest, highest = (
            found.labels[int(min(x, len(found.labels) - 1))] if found.labels else f"{x:,.0f}"
            for x in (first, last)
        )
        if lowest == highest:
            return f"{name} = {lowest}"
        return f"{name} of {lowest} or more" if math.isinf(last) else f"{name} from {lowest} to {highest}"
    if transformation(structure):
        name = response_name(structure)
        ends = np.array([low, high])
        low, high = np.where(np.isinf(ends), ends, untransformed(structure, ends)).tolist()
    # Three digits of the range's width, or of its one end.
    size = next((abs(x) for x in (high - low, low, high) if 0 < abs(x) < math.inf), 1.0)
    decimals = 2 - math.floor(math.log10(size))
    lowest, highest = (f"{round(x, decimals):z,.12g}" for x in (low, high))
    if math.isinf(low) or math.isinf(high):
        return f"{name} below {highest}" if math.isinf(low) else f"{name} of {lowest} or more"
    return f"{name} between {lowest} and {highest}"


def _remedy(structure: Structure, found: Discrepancy) -> str:
    """Begin a sentence. The advice follows from the kind of response, and so needs no list of families."""
    outcome, family = structure.outcome, structure.family
    if found.predictors:
        named = apa.join_words(found.predictors)
        is_binary = len(found.labels) == 2
        spread = "" if is_binary else f", or one in which the spread depends on {named},"
        return f"A model with a curve or an interaction in {named}{spread}"
    if "dec" in outcome.columns:
        return "A model in which more parameters vary between participants, conditions or trials"
    if found.labels or outcome.sets is not None or family.is_circular or response_of(structure).ndim > 1:
        return "A model with further predictors or random effects"
    y = untransformed(structure, outcome.columns["y"])
    y = y[np.isfinite(y)]
    if family.discrete:
        base = "beta_binomial" if "trials" in outcome.columns else "negbinomial"
        return _suggest(structure, [base, *[f"zero_inflated_{base}"] * bool((y == 0).any())])
    if len(np.unique(y)) <= _FEW_VALUES:
        return _suggest(structure, ["cumulative"])
    if (
        "cens" not in structure.design.outcome.terms
        and max(np.mean(y == y.min()), np.mean(y == y.max())) > _MANY_AT_AN_END
    ):
        return "A censored or hurdle model, for the many values at the end of the scale,"
    low, middle, high = np.quantile(y, [0.1, 0.5, 0.9])
    skewness = (high + low - 2 * middle) / (high - low or 1.0)
    if skewness > _SKEWED and y.min() > 0:
        return _suggest(structure, ["exgaussian", "shifted_lognormal"])
    return _suggest(structure, ["student", *["skew_normal"] * bool(abs(skewness) > _SKEWED)])


def _suggest(structure: Structure, families: list[str]) -> str:
    others = [find_family(name).printed_name for name in families if name != structure.family.name]
    if not others:
        return "A mixture, or a model with further predictors or random effects,"
    spread = ", or a spread that varies between participants," * bool(
        structure.participants and not structure.family.discrete and families != ["cumulative"]
    )
    return f"The {' or '.join(others)} family{spread}"
