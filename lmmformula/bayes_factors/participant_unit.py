"""The unit of default test priors: the SD of one participant's observed effect.

That is what a t-test on people's means divides by, so its Cauchy prior then means the same here. It is the
effect's sampling SD times the root of the effective number of participants. The posterior gives the former in
any family, once the items' effects are held fixed. The design gives the latter.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from ..arrays import Floats
from ..designs.values import Factor
from ..formula.participants import names_people
from ..formula.terms import Terms
from ..model.groups import Grouping
from ..model.structure import Structure
from ..model.varying_slopes import variables_of_term, within_variables
from ..posterior.draws import Posterior
from ..sampling.log_estimate import error_of_mean
from .coefficient_space import DIFFERENCE_SCALE
from .default_priors import MeasuredUnit, Standardised, StandardisedCauchy


@dataclass(frozen=True)
class Sample:
    """How many participants inform some standardised effects, whose variance is a unit's square over that."""

    size: float
    is_within: bool  # each participant has an effect of their own, and not just a mean


def effective_sample(structure: Structure, effect: Standardised, people: Grouping | None) -> Sample:
    weights, shares = _row_weights(structure, people), _least_squares(structure, effect, people)
    squares = (
        weights * np.sum(shares**2, axis=1)[structure.matrices.predictors[effect.parameter].matrix.index]
    )
    variables = [variables_of_term(structure, effect.parameter, term) for term in effect.terms]
    within = [within_variables(structure, x, people) for x in variables] if people else []
    if not (people and any(within)):
        return Sample(len(effect.rows) / float(squares.sum()), False)
    sizes = np.sqrt(np.bincount(people.codes, squares))
    values = structure.design.encoder.values(Terms(True, tuple(variables))).values()
    # Unequal groups count as in a t-test. Along a number everybody counts, as in a regression.
    is_factorial = all(isinstance(value, Factor) for value in values)
    count = sizes.sum() ** 2 / (sizes @ sizes) if is_factorial else np.sum(sizes > 1e-6 * sizes.max())
    # An average of people's effects is a one-sample test. A difference between people halves them twice.
    is_average = any(own == whole for own, whole in zip(within, variables, strict=True))
    return Sample(float(count) / (1 if is_average else 4), True)


def in_participant_units(
    prior: StandardisedCauchy, posterior: Posterior, draws: Floats, weights: Floats
) -> StandardisedCauchy:
    """`draws` of the standardised effects are shaped (draw, number), and their `weights` average one."""
    structure, effect = posterior.structure, prior.effect
    assert effect
    people = effect.grouping or structure.participants
    known = np.column_stack([np.ones(len(draws)), *_other_groups(posterior, effect, people)])
    root = np.sqrt(weights)[:, None]
    distances = weights * np.linalg.norm(
        draws - known @ np.linalg.lstsq(known * root, draws * root)[0], axis=1
    )
    # The mean distance gives a normal posterior's SD, and is steady where few people leave it heavy tails.
    count = draws.shape[1]
    spread = distances.mean() / (math.sqrt(2) * special.poch(count / 2, 0.5))
    error = error_of_mean(distances.reshape(posterior.statistics["diverging"].shape)) / distances.mean()
    sample = effective_sample(structure, effect, people)
    return with_unit(prior, spread * math.sqrt(sample.size), sample, people, error)


def with_unit(
    prior: StandardisedCauchy, size: float, sample: Sample, people: Grouping | None, error: float = 0.0
) -> StandardisedCauchy:
    """`size` is the SD of one participant's standardised effect, or of their mean."""
    assert prior.effect
    structure, parameter = prior.unit.structure, prior.effect.parameter
    link = structure.wiring.links.get(parameter, "identity")
    seen = "observed effect" if sample.is_within else "observed mean"
    whose = (
        "one observation"
        if people is None
        else f"one participant's {seen}"
        if names_people(people.name)
        else f"the {seen} in one level of {people.name}"
    )
    what = f"the SD of {whose}" + f" on the {link} scale" * (link != "identity")
    if not sample.is_within:
        return replace(prior, unit=MeasuredUnit(structure, size, error, what))
    # Whatever a term's usual scale, it then has the t-test's prior on people's own effects.
    return replace(
        prior, unit=MeasuredUnit(structure, size, error, what, DIFFERENCE_SCALE / prior.effect.scale)
    )


def _row_weights(structure: Structure, people: Grouping | None) -> Floats:
    """Each participant has a weight of one. Without participants, each trial or set of alternatives has."""
    observations, rows = structure.observations, structure.matrices.rows
    weights = np.ones(rows) * observations.columns.get("trials", 1.0)
    if observations.sets is None:
        weights *= observations.weights
    elif structure.outcome.sets is not None:
        is_present = observations.sets >= 0
        sizes = is_present.sum(axis=1)
        weights[observations.sets[is_present]] = np.repeat(observations.weights / sizes, sizes)
    return (
        weights if people is None else weights / np.bincount(people.codes, weights).clip(1e-300)[people.codes]
    )


def _least_squares(structure: Structure, effect: Standardised, people: Grouping | None) -> Floats:
    """Shaped (cell, number): what a weighted response in each cell adds to the least-squares estimates."""
    matrix = structure.matrices.predictors[effect.parameter].matrix
    centred = matrix.values - structure.geometries[effect.parameter].means
    weighted = (
        centred * np.sqrt(np.bincount(matrix.index, _row_weights(structure, people), len(centred)))[:, None]
    )
    sizes = np.linalg.norm(weighted, axis=0).clip(1e-300)
    inverse = np.linalg.pinv(np.linalg.qr(weighted / sizes, mode="r"), rtol=1e-12) / sizes[:, None]
    return centred @ inverse @ (effect.rows @ inverse).T


def _other_groups(posterior: Posterior, effect: Standardised, people: Grouping | None) -> Sequence[Floats]:
    """The draws of what the items of this study, say, add to the estimates. Everybody shares those."""
    structure = posterior.structure
    others = [x for x in structure.groupings if people and not x.is_nested_in(people)]
    if not others:
        return []
    formula, found = structure.formula_of(effect.parameter), dict[str, Floats]()
    index = structure.matrices.predictors[effect.parameter].matrix.index
    shares, weights = _least_squares(structure, effect, people), _row_weights(structure, people)
    for grouping in others:
        for k, own in enumerate(grouping.effects):
            if structure.formula_of(own.parameter) == formula:
                matrix = structure.matrices.group_terms[own.term].matrix
                values = weights * matrix.values[matrix.index, own.column]
                by_level = np.array([np.bincount(grouping.codes, values * x[index]) for x in shares.T])
                draws = posterior.effects[grouping.name][:, :, k].reshape(posterior.count, -1)
                found[own.parameter] = found.get(own.parameter, 0.0) + draws @ by_level.T
    return list(found.values())
