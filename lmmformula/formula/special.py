"""brms's terms whose values are estimated: `mo()` for ordinal predictors, `mi()` for missing ones."""

from collections.abc import Collection, Iterator, Mapping
from typing import TypeGuard

from .syntax import Call, Expression, Name
from .terms import Terms, label

_ARGUMENTS = {"mo": ("x", "id"), "mi": ("x",)}


def is_special(node: Expression, *functions: str) -> TypeGuard[Call]:
    """Whether an expression is a call of `mo` or `mi`, or of the one that is named."""
    return isinstance(node, Call) and node.function in (functions or _ARGUMENTS)


def arguments_of(call: Call) -> dict[str, Expression]:
    return call.bind(_ARGUMENTS[call.function])


def refuse_special(expression: Expression) -> None:
    """Refuse `mo()` and `mi()` anywhere within an expression."""
    for node in expression.walk():
        if is_special(node):
            raise node.error(
                f"{node.function}() can only be a term of a linear formula, or part of an interaction. It "
                "cannot stand inside a calculation or after a bar."
            )


def imputed_in(parameter: str, terms: Terms, imputed: Collection[str]) -> list[str]:
    """Check one formula's special terms, and list the columns that it reads through `mi()`."""
    found = []
    population = {label(term) for term in terms.terms}
    for bar in terms.bars:
        for term in bar.effects.terms:
            if any(map(is_special, term)) and label(term) not in population:
                raise bar.written.error(
                    f"'{label(term)}' can vary only if it is also a population term, "
                    "written in the same order."
                )
    for variable in _variables(terms):
        if not is_special(variable, "mi"):
            for inner in variable.children if is_special(variable) else (variable,):
                refuse_special(inner)
                refuse_bare(inner, imputed)
            continue
        column = arguments_of(variable)["x"]
        if not isinstance(column, Name):
            raise column.error("mi() takes the name of a column. Add the calculation to the table first.")
        if column.name not in imputed:
            raise variable.error(
                f"{variable} needs a model for the missing values. "
                f"Add a formula such as '{column} | mi() ~ 1' "
                "after the first, with the other predictors on its right."
                + " The first formula's response cannot be a predictor."
                * (parameter != "mu")
            )
        found.append(column.name)
    for node in (node for bar in terms.bars for node in bar.group):
        refuse_special(node)
        refuse_bare(node, imputed)
    return found


def refuse_bare(expression: Expression, imputed: Collection[str]) -> None:
    """Refuse an imputed column outside `mi()`, where its missing values would drop their rows after all."""
    for node in expression.walk():
        if isinstance(node, Name) and node.name in imputed:
            raise node.error(f"'{node.name}' is imputed, so it can only be read as the term mi({node}).")


def refuse_unread(
    reads: Mapping[str, list[str]], imputed: Collection[str], places: Mapping[str, Expression]
) -> None:
    for name in imputed:
        if not any(name in names for names in reads.values()):
            raise places[name].error(
                f"no formula has the term mi({Name(name)}), and only the first formula has a response. "
                "Add the term, or remove this formula."
            )


def _variables(terms: Terms) -> Iterator[Expression]:
    yield from (*terms.variables, *terms.offsets)
    for bar in terms.bars:
        yield from bar.effects.variables
