"""The quantities, in the data's units, by which a paper describes conditions: observed and estimated."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..arrays import Floats
from ..backends.numpy.parameters import Parameters
from ..designs.column_words import plain
from ..errors import Error
from ..model.groups import Grouping
from ..model.structure import Structure
from . import response_labels
from .conditions import Conditions, response_of, variables_of
from .marginal_means import Margins, choose_target
from .population_average import is_exact, transformation, untransformed

_MOST_CATEGORIES = 5
_MOST_AVERAGED_OVER_GROUPS = 64  # combinations of levels, times categories; each takes a quadrature


@dataclass(frozen=True, eq=False)
class Measure:
    noun: str  # "mean rt", "drift rate"
    dpar: str | None = None  # None for the response's mean
    scores: Floats | None = None  # of the categories, whose shares they weigh
    is_proportion: bool = False

    def of(self, margins: Margins) -> Floats:
        """Shaped (draw, cell)."""
        return margins.draws if self.scores is None else margins.draws @ self.scores


def response_name(structure: Structure) -> str:
    """With any log() undone."""
    call = transformation(structure)
    return plain(call.arguments[0].text if call else structure.design.outcome.columns[0].text)


def response_measures(structure: Structure) -> list[Measure]:
    """The response's mean, or each category's share. An angle, or an alternative in a set, has none."""
    outcome, name = structure.outcome, response_name(structure)
    if outcome.sets is not None or structure.family.is_circular:
        return []
    if response_labels.is_proportion(structure):
        is_named = outcome.labels and outcome.labels[1] != "TRUE"
        noun = f"proportion with {name} = {outcome.labels[1]}" if is_named else f"proportion of {name}"
        return [Measure(noun, is_proportion=True)]
    if not response_labels.has_categories(structure):
        return [Measure(f"mean {name}")]
    if outcome.is_ordinal:
        scores = pd.to_numeric(pd.Series(outcome.labels), errors="coerce").to_numpy(float)
        if (np.diff(scores) > 0).all():
            return [Measure(f"mean {name}", scores=scores)]
        return [Measure(f"mean {name} (scored 1 to {len(scores)})", scores=np.arange(1.0, len(scores) + 1))]
    opening = f"proportion with {name} =" if response_of(structure).ndim == 1 else "share of"
    return [
        Measure(f"{opening} {label}", scores=scores, is_proportion=True)
        for label, scores in zip(outcome.labels, np.eye(len(outcome.labels)), strict=True)
        if len(scores) <= _MOST_CATEGORIES
    ]


def estimated_measures(parameters: Parameters, formula: str) -> list[Measure]:
    """What shows the effects of one formula's terms."""
    structure = parameters.structure
    family, is_first = structure.family, formula == "mu"
    if is_first and not response_measures(structure):
        return []
    if any(x.name == formula and x.follows for x in family.parameters):
        return []  # one category's log odds, say, which the first formula's measures cover
    # The mean of a time with a choice mixes the answers, and that of a curve depends on the stimulus.
    has_mean = is_first and not {"dec", "stim"} & set(structure.outcome.columns)
    if not (has_mean and choose_target(parameters, None, "response").is_mean_response):
        domain = next((x.domain for x in family.parameters if x.name == formula), None)
        return [Measure(family.word_for(formula), formula, is_proportion=domain == (0, 1))]
    if transformation(structure) and not is_exact(structure):
        return [Measure(f"back-transformed mean {response_name(structure)}")]
    return response_measures(structure)


def count_combinations(structure: Structure) -> int:
    """Of the factors' levels, over which marginal means are averaged."""
    return math.prod(
        len(x.distinct) for x in variables_of(structure) if x.levels is not None or len(x.distinct) == 2
    )


def steady_margins(
    parameters: Parameters, named: Sequence[str], dpar: str | None, at: Mapping[str, Any] | None = None
) -> Margins:
    """Means on the response's scale over the population of groups, or failing that for the typical group.

    The average fails where it would be slow, or where few groups leave it so long a tail that the mean of
    its draws says nothing, as that of exp(SD² / 2) does.
    """
    structure = parameters.structure
    categories = len(structure.outcome.labels) if response_labels.has_categories(structure) else 1
    if count_combinations(structure) * categories <= _MOST_AVERAGED_OVER_GROUPS:
        margins = Margins(parameters, named, dpar=dpar, at=at, scale="response")
        try:
            with np.errstate(over="ignore", invalid="ignore"):
                if not margins.is_over_groups or is_steady(margins.draws):
                    return margins
        except Error:  # related or shared levels have no one population
            pass
    return Margins(parameters, named, dpar=dpar, at=at, scale="response", groups=False)


def is_steady(draws: Floats) -> bool:
    """Whether no few draws rule the mean. A normal's SD is a quarter of its 95% interval's width."""
    if not np.isfinite(draws).all():
        return False
    width = np.ptp(np.quantile(draws, [0.025, 0.975], axis=0), axis=0)
    return bool((draws.std(axis=0) <= width + 1e-9 * np.abs(draws).max()).all())


def observed_values(structure: Structure) -> list[tuple[Measure, Floats]]:
    """Each measure with its value in each row. Censored or imputed values have no plain mean."""
    outcome, terms = structure.outcome, structure.design.outcome.terms
    if {"cens", "stim"} & set(terms):
        return []
    y, found = response_of(structure), []
    for measure in response_measures(structure):
        if measure.scores is None:
            values = untransformed(structure, y) / np.maximum(outcome.columns.get("trials", 1.0), 1)
        elif y.ndim > 1:
            values = y @ measure.scores
        else:
            values = np.where(np.isnan(y), np.nan, measure.scores[np.nan_to_num(y).astype(np.intp)])
        found.append((measure, values))
    if found and "dec" in terms:
        noun = f"proportion with {plain(terms['dec']['x'].text)} = {outcome.labels[1]}"
        found.append((Measure(noun, is_proportion=True), outcome.columns["dec"]))
    return found


def people_of(structure: Structure) -> Grouping | None:
    """The participants, unless they share rows or have one each, and so have no means of their own."""
    people = structure.participants
    return people if people and not people.is_multiple and len(people.levels) < len(people.codes) else None


def describe_conditions(structure: Structure, values: Floats, conditions: Conditions) -> pd.DataFrame:
    """`n`, `mean` and `sd` in each condition: of participants' own means if there are participants."""
    weights = structure.row_weights * structure.outcome.columns.get("trials", 1.0)
    people = people_of(structure)
    rows = pd.DataFrame({"cell": conditions.codes, "value": values, "weight": weights})
    rows = rows.assign(person=people.codes if people else 0).query("weight > 0").dropna()
    if people:
        sums = rows.assign(value=rows["value"] * rows["weight"]).groupby(["cell", "person"]).sum()
        rows = sums.assign(value=sums["value"] / sums["weight"], weight=1.0).reset_index()
    cells, weight = rows["cell"], rows["weight"]
    counts, totals = cells.groupby(cells).size(), weight.groupby(cells).sum()
    means = (weight * rows["value"]).groupby(cells).sum() / totals
    variances = (weight * (rows["value"] - cells.map(means)) ** 2).groupby(cells).sum() / totals
    sds = np.sqrt(variances * counts / (counts - 1).where(counts > 1))
    table = pd.DataFrame({"n": counts, "mean": means, "sd": sds})
    return table.set_axis([conditions.titles[k] for k in table.index])
