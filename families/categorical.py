"""Unordered categories. Each but the first has a linear predictor: its log odds against the first."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import reduce

import numpy as np
import pytensor.tensor as pt
from pytensor.gradient import disconnected_grad
from scipy import special

from lmmformula.designs import Design
from lmmformula.designs.values import level_name
from lmmformula.errors import DataError
from lmmformula.numerics.special import Tensor

from ..notes import with_paper_form
from .base import checks
from .base.family import Array, Family, Outcome, Parameter
from .base.scales import Scale, probability
from .base.values import Values

MOST_CATEGORIES = 101  # a scale from 0 to 100


def refuse_category_count(text: str, count: int, family: str, remedy: str = "") -> None:
    if count < 2:
        raise DataError(f"'{text}' has only one category, so there is nothing to model.")
    if count > MOST_CATEGORIES:
        raise DataError(
            f"the {family} family takes up to {MOST_CATEGORIES} categories, but '{text}' gives {count}. "
            f"Merge some, or use a continuous family. {remedy}".strip()
        )


def pick(code: Tensor, options: Sequence[Tensor]) -> Tensor:
    """The option at position `code`, or zero if there is none."""
    return reduce(pt.add, (pt.switch(pt.eq(code, k), option, 0.0) for k, option in enumerate(options)))


def draw_codes(rng: np.random.Generator, probabilities: Array) -> Array:
    below = np.cumsum(probabilities[..., :-1], axis=-1)
    return np.sum(below <= rng.random((*below.shape[:-1], 1)), axis=-1)


def against_reference(columns: Mapping[str, Array], labels: Sequence[str], text: str) -> Outcome:
    """Name each category's parameter as brms does, or by its position if two names would be the same."""
    names = ["mu" + re.sub(r"[\W_]", "", label) for label in labels[1:]]
    notes = [f"The reference category of {text} is {labels[0]}."]
    if len({"mu", *names}) < len(labels):
        names = [f"mu{k + 2}" for k in range(len(names))]
        key = ", ".join(f"{n} is for {label}" for n, label in zip(names, labels[1:], strict=True))
        notes.append(with_paper_form(f"{key}.", ""))
    return Outcome(columns, {"log_odds": tuple(names)}, tuple(labels), tuple(notes))


def with_categories(family: Family, outcome: Outcome) -> Family:
    """Put a parameter for each category in the place of `mu`."""
    added = (Parameter(name, ("logit",), follows="mu") for name in outcome.settings["log_odds"])
    odds = (f"log odds of {label} vs. {outcome.labels[0]}" for label in outcome.labels[1:])
    words = dict(zip(outcome.settings["log_odds"], odds, strict=False))
    return replace(family, parameters=(*added, *family.parameters[1:]), words=words, specialise=None)


def log_odds_scales(outcome: Outcome) -> dict[str, Scale]:
    return dict.fromkeys(outcome.settings["log_odds"], probability(0.5, "logit"))


def log_odds(v: Values) -> list[Tensor]:
    return [v.linear(name) for name in v.log_odds]


def log_total_odds(etas: Sequence[Tensor]) -> Tensor:
    # The result does not depend on the shift, so its slopes would only cancel.
    top = disconnected_grad(reduce(pt.maximum, etas, 0.0))
    return top + pt.log(pt.add(pt.exp(-top), *(pt.exp(eta - top) for eta in etas)))


def probabilities(v: Values) -> Array:
    return special.softmax(np.stack(np.broadcast_arrays(0.0, *log_odds(v)), axis=-1), axis=-1)


def read(design: Design) -> Outcome:
    column = checks.the_response(design, "categorical")
    if checks.is_labelled(column):
        y, labels = checks.label_codes(column), list(column.values.cat.categories)
    else:
        codes, values = column.values.factorize(sort=True)
        y, labels = np.where(codes < 0, np.nan, codes), [level_name(value) for value in values]
    refuse_category_count(column.text, len(labels), "categorical")
    return against_reference({"y": y}, labels, column.text)


CATEGORICAL: Family = Family(
    name="categorical",
    parameters=(Parameter("mu", ("logit",)),),
    read=read,
    specialise=lambda outcome: with_categories(CATEGORICAL, outcome),
    scales=lambda outcome, links: log_odds_scales(outcome),
    logp=lambda v: pick(v.y - 1, log_odds(v)) - log_total_odds(log_odds(v)),
    simulate=lambda rng, v: {"y": draw_codes(rng, probabilities(v))},
    has_one_mode=True,
    mean=probabilities,
    discrete=True,
)
