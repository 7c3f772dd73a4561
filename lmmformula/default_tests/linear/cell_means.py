"""Reduce an ANOVA's single trials to each person's cell means, as JASP and afex take them.

On single trials the priors would be scaled by the trial noise, which is many times what a person's mean has.
"""

from dataclasses import replace
from itertools import combinations

import numpy as np
import pandas as pd

from ...designs import Design
from ...designs.values import Codes, Factor, Numbers, distinct_rows
from ...formula import Name
from ...formula.participants import participants_among
from ...formula.terms import Bar, Term, Terms
from ..table_inputs import Simple, as_measurements, read_formula

_FEWEST_PEOPLE = 3  # a grouping factor of two levels is a block or a site


class Trials:
    """How the rows of a design with group terms lie in its people and cells."""

    def __init__(self, simple: Simple, design: Design) -> None:
        self.simple, self.design = simple, design
        self.terms = design.encoder.layout.terms["mu"]
        group = participants_among(bar.group for bar in simple.terms.bars) or ()
        self.people = next(bar for bar in self.terms.bars if set(bar.group) == set(group))
        self._person = design.encoder.group(self.people.group).codes
        self._values = design.encoder.values(self.terms)
        self._factors = {node: x.codes for node, x in self._values.items() if isinstance(x, Factor)}
        self.cell, self.first = distinct_rows([self._person, *self._factors.values()], len(self._person))

    @property
    def are_repeated(self) -> bool:
        """Whether people have several rows in a cell."""
        return int(self._person.max()) + 1 >= _FEWEST_PEOPLE and len(self.first) < len(self.cell)

    @property
    def can_be_averaged(self) -> bool:
        """Means would lose items that people share, and covariates that differ within a cell."""
        numbers = [x.values if isinstance(x, Numbers) else x.codes for x in self._values.values()]
        groups = [self.design.encoder.group(bar.group).codes for bar in self.terms.bars]
        return all(_is_fixed_by(x, self.cell) for x in numbers) and all(
            _is_fixed_by(self._person, x) or _is_fixed_by(x, self._person) for x in groups
        )

    def averaged(self) -> tuple[Simple, pd.DataFrame]:
        values = as_measurements(self.design.outcome.columns[0].values).to_numpy()
        means = np.bincount(self.cell, values) / np.bincount(self.cell)
        table = self.design.table.iloc[self.first].assign(**{self.simple.response: means})
        return read_formula(f"{Name(self.simple.response)} ~ {self.with_person_terms()}"), table

    def with_person_terms(self) -> Terms:
        """With JASP's varying slopes for one row a cell: all but the highest, which is the residual."""
        within = {node for node, codes in self._factors.items() if not _is_fixed_by(codes, self._person)}
        parts = (tuple(node for node in term if node in within) for term in self.terms.terms)
        slopes: dict[frozenset[object], Term] = {
            frozenset(margin): margin
            for part in parts
            for size in range(1, len(within))
            for margin in combinations(part, size)
        }
        effects = Terms(True, tuple(sorted(slopes.values(), key=len)))
        own = [Bar(effects, self.people.group, True, None, self.people.written)] * bool(within)
        coarser = [
            bar
            for bar in self.terms.bars
            if not _is_fixed_by(self._person, self.design.encoder.group(bar.group).codes)
        ]
        return replace(self.terms, bars=(*own, *coarser))


def _is_fixed_by(values: np.ndarray, codes: Codes) -> bool:
    own = np.zeros(codes.max() + 1, values.dtype)
    own[codes] = values
    return np.array_equal(own[codes], values)
