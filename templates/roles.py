"""The user's columns, by the part that each plays in a template, spelt safely for a formula."""

from collections.abc import Mapping
from dataclasses import dataclass

import pandas as pd

from lmmformula.arrays import Floats
from lmmformula.designs.frames import Frame
from lmmformula.designs.values import Factor
from lmmformula.errors import DataError, did_you_mean, list_some, no_such_column
from lmmformula.formula import Literal, Name


@dataclass(frozen=True)
class Roles:
    """`columns["rt"]` is the name of the column in that role, in backticks if it needs them."""

    table: pd.DataFrame
    names: Mapping[str, str | None]  # by role; None where the user has no such column

    def __contains__(self, role: str) -> bool:
        return self.names.get(role) is not None

    def __getitem__(self, role: str) -> str:
        return str(self._node(role))

    def number(self, role: str) -> str:
        """The name of a column that must hold numbers, and would otherwise become a factor unnoticed."""
        self.numbers(role)
        return self[role]

    def numbers(self, role: str) -> Floats:
        if isinstance(value := Frame(self.table).measured(self._node(role)), Factor):
            raise DataError(
                f"{role}= must name a column of numbers, but '{self.names[role]}' holds "
                f"{list_some(value.levels)}."
            )
        return value.values

    def factor(self, role: str) -> str:
        """A term that has a level for each of the column's values, even if they are numbers."""
        return f"factor({self[role]})" if self._holds_numbers(role) else self[role]

    def levels(self, role: str) -> tuple[str, ...]:
        """The column's values as labels, in level order."""
        return tuple(Frame(self.table).labels(self._node(role)).used().levels)

    def equals(self, role: str, level: object) -> str:
        """The condition that the column has this value."""
        label, levels = self.label(role, level), self.levels(role)
        if set(levels) <= {"FALSE", "TRUE"} or self._holds_numbers(role):
            return f"{self[role]} == {label}"
        return f"{self[role]} == {Literal(label)}"

    def label(self, role: str, level: object) -> str:
        """The label of one of the column's values, which must occur."""
        label = (
            level
            if isinstance(level, str)
            else Frame(pd.DataFrame({"x": [level]})).labels(Name("x")).levels[0]
        )
        if label not in (levels := self.levels(role)):
            hint = did_you_mean(label, levels) or f" It has {list_some(levels)}."
            raise DataError(f"'{self.names[role]}' has no value '{label}'.{hint}")
        return label

    def _holds_numbers(self, role: str) -> bool:
        return not isinstance(Frame(self.table).value(self._node(role)), Factor)

    def _node(self, role: str) -> Name:
        name, known = self.names[role], Frame(self.table).columns
        if name is None:
            raise DataError(f"this analysis needs a column for {role}=.")
        name = str(name)
        if name not in known:
            raise DataError(f'{no_such_column(name, known.names)} Name yours with {role}="...".')
        if "`" in name:
            raise DataError(f"a formula cannot name the column '{name}', because of its backtick. Rename it.")
        return Name(name)
