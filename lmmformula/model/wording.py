"""What a paper calls a model's groups, columns and parameters. No phrase here begins with an article."""

from ..designs.column_words import INTERCEPT, name_columns, plain
from ..formula.participants import name_levels
from ..formula.terms import label
from .groups import Effect, Grouping
from .structure import Structure


def describe_parameters(structure: Structure) -> dict[str, str]:
    """By the names of the parameter table and of the priors. A term without words keeps its labels."""
    found = {name: row.label for name, row in structure.parameters.items()}
    for term in structure.terms:
        found |= term.describe()
    return found


def name_groups(structure: Structure, grouping: Grouping) -> str:
    """The plural for a grouping factor's levels, which no other factor of the model has."""
    if grouping.is_multiple:
        return "groups with shared members"
    noun = name_levels(grouping.name)
    is_shared = sum(name_levels(other.name) == noun for other in structure.groupings) > 1
    return f"groups defined by {grouping.name}" if is_shared else noun


def name_formula(structure: Structure, parameter: str) -> str:
    """What a formula predicts: "the non-decision time", a response's name, or nothing for the only mean."""
    if parameter in structure.parts:
        return plain(structure.parts[parameter].structure.design.outcome.columns[0].text)
    return "" if parameter == "mu" else f"the {structure.family.word_for(parameter)}"


def in_formula(structure: Structure, parameter: str, words: str, preposition: str = "for") -> str:
    """Add which formula is meant, unless it is the first: "intercept for the non-decision time"."""
    predicted = name_formula(structure, parameter)
    return f"{words} {preposition} {predicted}" if predicted else words


def describe_columns(structure: Structure, parameter: str) -> dict[str, str]:
    """The population columns of a formula, as in "condition (B vs. A)", by the coefficients' names."""
    return name_columns(
        structure.design.encoder, structure.design.encoder.layout.terms[structure.formula_of(parameter)]
    )


def describe_varying_column(structure: Structure, grouping: Grouping, effect: Effect) -> str:
    """A bar has its own coding: in (0 + a | id) a column is a level, whatever it is in the population."""
    for parameter, bar in structure.design.encoder.layout.bars():
        is_own = plain(label(bar.group)) == grouping.name or grouping.is_multiple
        if is_own and parameter == structure.formula_of(effect.parameter):
            columns = name_columns(structure.design.encoder, bar.effects)
            if effect.coefficient in columns:
                return columns[effect.coefficient]
    return INTERCEPT if effect.coefficient == "Intercept" else effect.coefficient


def describe_effects(structure: Structure, grouping: Grouping, effect: Effect) -> str:
    """Give "intercepts", or "slopes for angle"."""
    column = describe_varying_column(structure, grouping, effect)
    if column == INTERCEPT:
        words = in_formula(structure, effect.parameter, "intercepts")
    else:
        words = in_formula(structure, effect.parameter, f"slopes for {column}", "on")
    return words + f" in {effect.stratum}" * bool(effect.stratum)
