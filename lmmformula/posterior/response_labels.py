"""What kind of response a model has, and what it is called."""

from ..model.structure import Structure
from .conditions import plain_text


def is_proportion(structure: Structure) -> bool:
    """Whether the response is one of two answers, or a count of them."""
    outcome = structure.outcome
    is_binary = len(outcome.labels) == 2 and structure.family.discrete and "mu" in structure.wiring.links
    return "trials" in outcome.columns or (is_binary and not outcome.is_ordinal)


def has_categories(structure: Structure) -> bool:
    """Whether the response's mean is a probability or share for each of several labels."""
    return (
        bool(structure.outcome.labels)
        and not is_proportion(structure)
        and "dec" not in structure.outcome.columns
    )


def mean_label(structure: Structure) -> str:
    """What the response's mean is called on an axis."""
    name, labels = plain_text(structure.design.outcome.columns[0]), structure.outcome.labels
    if structure.outcome.sets is not None:
        return f"P({name})" if structure.outcome.columns["y"].max() == 1 else f"Mean of {name}"
    if not is_proportion(structure):
        return name
    return f"P({name} = {labels[1]})" if labels and labels[1] != "TRUE" else f"P({name})"
