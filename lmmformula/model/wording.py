"""What a paper calls a model's groups, columns and parameters. No phrase here begins with an article."""

from collections.abc import Iterator
from itertools import product

import numpy as np

from ..designs.coding import r_blocks
from ..designs.contrasts import Weights, contrast_matrix
from ..designs.special_calls import is_special, kind_of
from ..designs.values import Basis, Factor, Value
from ..formula import Expression
from ..formula.participants import name_levels
from ..formula.terms import Terms, label
from .groups import Effect, Grouping
from .structure import Structure

INTERCEPT = "intercept"
_TRENDS = ("linear", "quadratic", "cubic")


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


def name_term(term: str) -> str:
    """Give "angle × hand" for the label angle:hand. A colon in brackets or backticks is no interaction."""
    text, depth, is_quoted = "", 0, False
    for character in term:
        is_quoted ^= character == "`"
        depth += 0 if is_quoted else (character == "(") - (character == ")")
        text += " × " if character == ":" and not (depth or is_quoted) else character
    return plain(text)


def plain(text: str) -> str:
    return text.replace("`", "")


def describe_columns(structure: Structure, parameter: str) -> dict[str, str]:
    """The population columns of a formula, as in "condition (B vs. A)", by the coefficients' names."""
    return _columns_of(structure, structure.design.encoder.layout.terms[structure.formula_of(parameter)])


def describe_varying_column(structure: Structure, grouping: Grouping, effect: Effect) -> str:
    """A bar has its own coding: in (0 + a | id) a column is a level, whatever it is in the population."""
    for parameter, bar in structure.design.encoder.layout.bars():
        is_own = plain(label(bar.group)) == grouping.name or grouping.is_multiple
        if is_own and parameter == structure.formula_of(effect.parameter):
            columns = _columns_of(structure, bar.effects)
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


def _columns_of(structure: Structure, terms: Terms) -> dict[str, str]:
    encoder = structure.design.encoder
    values, found = encoder.values(terms), []
    for block in r_blocks(terms, values):
        each = [list(_describe_variable(x, values[x], x in block.indicators)) for x in block.variables]
        # As in R's matrix, the first variable changes fastest.
        found += [" × ".join(parts[::-1]) or INTERCEPT for parts in product(*each[::-1])]
    return dict(zip(encoder.code(terms).matrix.names, found, strict=True))


def _describe_variable(node: Expression, value: Value, has_indicators: bool) -> Iterator[str]:
    name = plain(kind_of(node).describe_call(node) if is_special(node) else node.text)
    if isinstance(value, Factor):
        yield from (f"{name} ({x})" for x in (value.levels if has_indicators else _describe_contrasts(value)))
    elif isinstance(value, Basis) and len(value.suffixes) != 1:
        yield from (f"{name} (component {k + 1})" for k in range(len(value.suffixes)))
    else:
        yield name


def _describe_contrasts(factor: Factor) -> Iterator[str]:
    """What each coefficient estimates, which is a row of the coding's inverse and not its column."""
    assert factor.contrast is not None
    (coding, base), levels = factor.contrast, factor.levels
    matrix, suffixes = contrast_matrix(coding, levels, levels.index(base) if base in levels else 0)
    count = len(levels)
    for k, weights in enumerate(np.linalg.inv(np.column_stack([np.ones(count), matrix]))[1:]):
        high, low = int(weights.argmax()), int(weights.argmin())
        own = np.arange(count) == high
        if np.allclose(weights, own * 1.0 - (np.arange(count) == low)):
            yield f"{levels[high]} vs. {levels[low]}"
        elif np.allclose(weights, own - 1 / count):
            yield f"{levels[high]} vs. the mean of its levels"
        elif count == 2:
            yield f"{levels[high]} vs. {levels[low]}, times {weights[high]:.3g}"
        elif coding == "poly":
            yield f"{_TRENDS[k]} trend" if k < len(_TRENDS) else f"trend of degree {k + 1}"
        else:
            yield f"contrast {suffixes[k] if isinstance(coding, Weights) else k + 1}"
