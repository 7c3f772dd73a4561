"""A mixture's shares, and the order of its components' intercepts, which tells them apart."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Self

import numpy as np

from ..errors import Error
from ..model.structure import Structure
from ..model.term import Declaration, ReportedParameter
from ..priors.matching import SampledParameter
from ..priors.syntax import Prior
from .simplex import Simplexes


class Mixing(Simplexes):
    @classmethod
    def find(cls, structure: Structure) -> Iterable[Self]:
        for name in structure.outcome.rising_intercepts:
            if name not in structure.matrices.predictors or not structure.is_centred(name):
                raise structure.design.formulas.error(
                    structure.formula_of(name),
                    "a mixture's components are told apart by their intercepts. Keep those, or identify the "
                    'components by your priors and write mixture(..., order = "none").',
                )
        return [cls(structure)] if structure.outcome.shares or structure.outcome.rising_intercepts else []

    @property
    def simplexes(self) -> Sequence[Sequence[str]]:
        return [self.structure.outcome.shares] if self.structure.outcome.shares else []

    def parameters(self) -> Iterator[ReportedParameter]:
        for name in self.structure.outcome.shares:
            yield ReportedParameter(
                name, "theta", "Further Distributional Parameters", name, (0.0, 1.0), input=name
            )

    def describe(self) -> dict[str, str]:
        return {name: self.structure.family.word_for(name) for name in self.structure.outcome.shares}

    def sampled(self, priors: Sequence[Prior]) -> Iterable[SampledParameter]:
        return [self.whole(shares, "theta") for shares in self.simplexes]

    def declare(self, declared: Declaration) -> None:
        super().declare(declared)
        means = self.structure.outcome.rising_intercepts
        rows = [declared.priors[f"Intercept_{name}"] for name in means]
        if any(row.distribution.fixed is not None for row in rows):
            raise Error('a fixed intercept needs no order: write mixture(..., order = "none").')
        if rows:
            # Tied data give the components one start, and they must rise.
            starts = np.sort([row.parameter.starts[0] for row in rows]) + 1e-3 * rows[
                0
            ].parameter.unit * np.arange(len(rows))
            rows = [
                replace(row, parameter=replace(row.parameter, start=float(x)))
                for row, x in zip(rows, starts, strict=True)
            ]
            rising = declared.backend.ordered("rising_intercepts", rows)
            declared.sampled |= {row.parameter.name: rising[k] for k, row in enumerate(rows)}


TERM = Mixing
