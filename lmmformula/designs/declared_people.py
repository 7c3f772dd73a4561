"""A long table's note of the column that tells its people apart, which a wide table declares."""

import pandas as pd

from ..formula import Formulas, names_in
from ..formula.terms import expand

PEOPLE = "lmmformula people"  # among the attrs, which follow a table through filters and new columns


def declare_people(table: pd.DataFrame, people: str) -> pd.DataFrame:
    table.attrs[PEOPLE] = people
    return table


def ungrouped_people(formulas: Formulas, table: pd.DataFrame, known: str | None = None) -> str | None:
    """The people's column, if it is declared or `known`, repeats, and is in no group term of the formulas."""
    people = table.attrs.get(PEOPLE, known)
    if list(table.columns).count(people) != 1 or not table[people].duplicated().any():
        return None
    sides = [expand(right) for right in formulas.linear.values()]
    read = [
        node for side in sides for node in (*side.variables, *(x for bar in side.bars for x in bar.grouping))
    ]
    return None if any(people in names_in(node) for node in read) else people
