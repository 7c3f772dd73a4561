"""The observed means and SDs of a fit's conditions."""

import math
from collections.abc import Iterator

import pandas as pd

from ...model.structure import Structure
from ...model.wording import name_groups
from ...posterior.conditions import conditions_of, design_conditions, variables_of
from ...posterior.draws import Posterior
from ...posterior.measures import Measure, describe_conditions, observed_values, people_of
from ...posterior.one_response import each_response
from ..tables import Table
from .intervals import format_measured
from .naming import capitalised, join_clauses, name_rows

_MOST_IN_TEXT, _MOST_IN_TABLE = 8, 64  # conditions
_MOST_FACTORS_IN_TEXT = 4


def describe_observed(posterior: Posterior) -> Iterator[str]:
    """The design's cells if they are few, and otherwise each factor's levels."""
    for structure in _structures(posterior):
        splits = [design_conditions(structure, _MOST_IN_TABLE)]
        if len(splits[0].labels) > _MOST_IN_TEXT:
            factors = [
                x for x in variables_of(structure) if x.is_discrete and len(x.distinct) <= _MOST_IN_TEXT
            ]
            splits = [conditions_of([x], structure.matrices.rows) for x in factors[:_MOST_FACTORS_IN_TEXT]]
        for measure, values in observed_values(structure):
            clauses = [
                clause
                for conditions in splits or [conditions_of([], structure.matrices.rows)]
                for clause in _clauses(structure, measure, describe_conditions(structure, values, conditions))
            ]
            across = f"Across {_name_people(structure)}, the" if people_of(structure) else "The"
            yield f"{across} observed {measure.noun} was {join_clauses(clauses)}."


def _clauses(structure: Structure, measure: Measure, table: pd.DataFrame) -> Iterator[str]:
    # The SD of single answers follows from their proportion.
    has_sd = bool(people_of(structure)) or not measure.is_proportion
    # One precision for all conditions, which rounding error in a constant must not set.
    size, spread = table["mean"].abs().max(), table["sd"].max()
    spread = spread if spread > 1e-9 * size else size
    for title, (_, mean, sd) in zip(table.index, table.to_numpy(), strict=True):
        text = format_measured(mean, spread, measure.is_proportion)
        if has_sd and math.isfinite(sd):
            text += f" (SD = {format_measured(sd, spread, measure.is_proportion)})"
        yield f"{text} for {title}" if title else text


def descriptive_tables(posterior: Posterior) -> dict[str, Table]:
    frames, structures = [], _structures(posterior)
    for structure in structures:
        conditions = design_conditions(structure, _MOST_IN_TABLE)
        for measure, values in observed_values(structure):
            frame = describe_conditions(structure, values, conditions).rename_axis("Condition").reset_index()
            frame.insert(0, "Measure", capitalised(measure.noun))
            frames.append(frame.replace({"Condition": {"": "All"}}))
    if not frames:
        return {}
    data, structure = pd.concat(frames, ignore_index=True), structures[0]
    note = f"n counts {name_rows(structure)}."
    if people_of(structure):
        note = f"n counts {_name_people(structure)}, and M and SD are those of their own means."
    is_single = len(frames) == 1
    noun = data["Measure"][0][:1].lower() + data["Measure"][0][1:]
    title = f"Observed {noun}" if is_single else "Observed means"
    return {"descriptives": Table(data, title, note, hidden=("Measure",) * is_single)}


def _structures(posterior: Posterior) -> list[Structure]:
    """Imputed tables have no one observed mean."""
    return [own.structure for _, own in each_response(posterior) if not posterior.specification.completed]


def _name_people(structure: Structure) -> str:
    people = people_of(structure)
    return name_groups(structure, people) if people else ""
