"""True parameter values under a test's two hypotheses."""

import math
from collections.abc import Mapping

import numpy as np

from ..arrays import Floats
from ..backends.numpy.parameters import Parameters
from ..bayes_factors.default_priors import Independent, StandardisedCauchy
from ..bayes_factors.hypotheses import ContrastHypothesis, Hypothesis
from ..bayes_factors.parsing import parse_hypothesis
from ..bayes_factors.result import check_alternative
from ..bayes_factors.testing import needs_measured_unit, within_bounds
from ..errors import Error
from ..families.base.links import NUMERIC
from ..model.specification import Specification
from ..posterior.draws import as_posterior
from ..priors.distribution import truncated
from .refits import Test

type Scalars = Mapping[str, Floats]  # one draw of each, shaped (1,)


def hypothesis_of(specification: Specification, scalars: Scalars, test: Test) -> Hypothesis:
    """What a fit of this model would make of the test. It is refused here if it would be refused there."""
    check_alternative(test.alternative)
    hypothesis = parse_hypothesis(
        as_posterior(specification, Parameters(specification.structure, 1, scalars)),
        test.what,
        test.options.prior,
        test.null,
    )
    if not isinstance(hypothesis, ContrastHypothesis) and hypothesis.fitted_prior is None:
        raise Error(f"'{test.what}' is tied to other parameters, so its null cannot be simulated.")
    numbers = hypothesis.effect(scalars).shape[1]
    if numbers > 1 and (test.alternative != "two-sided" or test.null):
        raise Error(
            f"'{test.what}' has {numbers} coefficients, so it can only be tested two-sided against 0."
        )
    if not (hypothesis.allows(test.null) and within_bounds(hypothesis, _side(test))):
        raise Error(f"'{test.what}' leaves no room for one of the hypotheses. Change null= or alternative=.")
    return hypothesis


def is_measured(specification: Specification, hypothesis: Hypothesis, test: Test) -> bool:
    """Whether each study measures the unit of the test's prior in its own data."""
    return test.options.unit == "participant" and needs_measured_unit(hypothesis, specification.structure)


def describe_prior(specification: Specification, hypothesis: Hypothesis, test: Test) -> str:
    if is_measured(specification, hypothesis, test):
        return f"JZS of scale {hypothesis.prior.scale:.3g}, in the SD of one participant's observed effect"
    return str(hypothesis.prior)


def with_value(hypothesis: Hypothesis, scalars: Scalars, value: Floats | float) -> dict[str, Floats]:
    """The same values with this as the effect. The grand mean and the other terms stay as they are."""
    if not isinstance(hypothesis, ContrastHypothesis):
        return {**scalars, hypothesis.name: np.full(1, value)}
    others = hypothesis.nuisance_rows @ hypothesis.space.draws(scalars)[0]
    return hypothesis.with_coordinates(scalars, np.full(len(hypothesis.offsets), value), others)


def draw_null(
    hypothesis: Hypothesis, test: Test, scalars: Scalars, rng: np.random.Generator
) -> dict[str, Floats]:
    """Turn a draw from the model's priors into one from the prior of the test's null model."""
    if not isinstance(hypothesis, ContrastHypothesis):
        return with_value(hypothesis, scalars, test.null)
    # A test restates the other terms' priors so that the coding does not matter.
    others = np.array([row.distribution.draw(rng, 1)[0] for row in hypothesis.nuisance])
    return hypothesis.with_coordinates(scalars, np.full(len(hypothesis.offsets), test.null), others)


def with_effect(
    hypothesis: Hypothesis, test: Test, scalars: Scalars, rng: np.random.Generator
) -> dict[str, Floats]:
    """The same values with an effect from the test's prior."""
    return with_value(hypothesis, scalars, _draw_effect(hypothesis, test, scalars, rng))


def _side(test: Test) -> tuple[float, float]:
    sides = {"greater": (test.null, math.inf), "less": (-math.inf, test.null)}
    return sides.get(test.alternative, (-math.inf, math.inf))


def _draw_effect(hypothesis: Hypothesis, test: Test, scalars: Scalars, rng: np.random.Generator) -> Floats:
    prior, (low, high) = hypothesis.prior, _side(test)
    if isinstance(prior, Independent):
        cut = [truncated(x.spelling, max(low, x.lower), min(high, x.upper)) for x in prior.distributions]
        return np.concatenate([distribution.draw(rng, 1) for distribution in cut])
    if not isinstance(prior, StandardisedCauchy):
        raise Error(
            f"the model's own priors give '{test.what}' a prior only indirectly, so its null model cannot be "
            'simulated. Give the test its own, as in prior="normal(0, 1)".'
        )
    width = prior.scale * prior.unit(NUMERIC, hypothesis.typical(scalars).__getitem__)
    low, high = within_bounds(hypothesis, (low, high))[0]
    while True:
        standard = rng.standard_normal(len(prior.shape)) / abs(rng.standard_normal())
        effect = prior.centre + width * (prior.shape @ standard)
        if not (effect[0] < low or effect[0] > high):
            return effect
