"""True parameter values under a test's two hypotheses."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from ..arrays import Floats
from ..errors import Error
from ..evidence.asking import ask
from ..evidence.bayes_factor import check_alternative
from ..evidence.contrasts import needs_measured_unit, within_bounds
from ..evidence.effect_priors import Independent, StandardisedCauchy
from ..evidence.questions import ContrastQuestion, Question
from ..families.links import NUMERIC
from ..model.specification import Specification
from ..posterior.record import Posterior
from ..priors.distribution import truncated
from .refits import Test

type Scalars = Mapping[str, Floats]  # one draw of each, shaped (1,)


def as_posterior(specification: Specification, scalars: Scalars, effects: Mapping[str, Floats]) -> Posterior:
    """Values shaped (draw, ...) as one chain, for what reads a fit's draws but not its sampler."""
    draws, varying = ({name: x[None] for name, x in part.items()} for part in (scalars, effects))
    unsampled: Any = None
    statistics = {"diverging": np.zeros(next(iter(draws.values())).shape, bool)}
    return Posterior(specification, draws, varying, statistics, unsampled, unsampled, unsampled, unsampled)


def question_of(specification: Specification, scalars: Scalars, test: Test) -> Question:
    """What a fit of this model would make of the test. It is refused here if it would be refused there."""
    check_alternative(test.alternative)
    question = ask(as_posterior(specification, scalars, {}), test.what, test.options.prior, test.null)
    if not isinstance(question, ContrastQuestion) and question.fitted_prior is None:
        raise Error(f"'{test.what}' is tied to other parameters, so its null cannot be simulated.")
    numbers = question.effect(scalars).shape[1]
    if numbers > 1 and (test.alternative != "two-sided" or test.null):
        raise Error(
            f"'{test.what}' has {numbers} coefficients, so it can only be tested two-sided against 0."
        )
    if not (question.allows(test.null) and within_bounds(question, _side(test))):
        raise Error(f"'{test.what}' leaves no room for one of the hypotheses. Change null= or alternative=.")
    return question


def is_measured(specification: Specification, question: Question, test: Test) -> bool:
    """Whether each study measures the unit of the test's prior in its own data."""
    return test.options.unit == "participant" and needs_measured_unit(question, specification.structure)


def describe_prior(specification: Specification, question: Question, test: Test) -> str:
    if is_measured(specification, question, test):
        return f"JZS of scale {question.prior.scale:.3g}, in the SD of one participant's observed effect"
    return str(question.prior)


def with_value(question: Question, scalars: Scalars, value: Floats | float) -> dict[str, Floats]:
    """The same values with this as the effect. The grand mean and the other terms stay as they are."""
    if not isinstance(question, ContrastQuestion):
        return {**scalars, question.name: np.full(1, value)}
    others = question.nuisance_rows @ question.space.draws(scalars)[0]
    return question.with_coordinates(scalars, np.full(len(question.offsets), value), others)


def draw_null(
    question: Question, test: Test, scalars: Scalars, rng: np.random.Generator
) -> dict[str, Floats]:
    """Turn a draw from the model's priors into one from the prior of the test's null model."""
    if not isinstance(question, ContrastQuestion):
        return with_value(question, scalars, test.null)
    # A test restates the other terms' priors so that the coding does not matter.
    others = np.array([row.distribution.draw(rng, 1)[0] for row in question.nuisance])
    return question.with_coordinates(scalars, np.full(len(question.offsets), test.null), others)


def with_effect(
    question: Question, test: Test, scalars: Scalars, rng: np.random.Generator
) -> dict[str, Floats]:
    """The same values with an effect from the test's prior."""
    return with_value(question, scalars, _draw_effect(question, test, scalars, rng))


def _side(test: Test) -> tuple[float, float]:
    sides = {"greater": (test.null, math.inf), "less": (-math.inf, test.null)}
    return sides.get(test.alternative, (-math.inf, math.inf))


def _draw_effect(question: Question, test: Test, scalars: Scalars, rng: np.random.Generator) -> Floats:
    prior, (low, high) = question.prior, _side(test)
    if isinstance(prior, Independent):
        cut = [truncated(x.spelling, max(low, x.lower), min(high, x.upper)) for x in prior.distributions]
        return np.concatenate([distribution.draw(rng, 1) for distribution in cut])
    if not isinstance(prior, StandardisedCauchy):
        raise Error(
            f"the model's own priors give '{test.what}' a prior only indirectly, so its null model cannot be "
            'simulated. Give the test its own, as in prior="normal(0, 1)".'
        )
    width = prior.scale * prior.unit(NUMERIC, question.typical(scalars).__getitem__)
    low, high = within_bounds(question, (low, high))[0]
    while True:
        standard = rng.standard_normal(len(prior.shape)) / abs(rng.standard_normal())
        effect = prior.centre + width * (prior.shape @ standard)
        if not (effect[0] < low or effect[0] > high):
            return effect
