"""The correlations of residuals: along a series (`ar`, `cosy`), or a whole matrix (`rescor`, `cortime`)."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np

from ..arrays import Floats
from ..errors import Error
from ..families.base.family import Array
from ..families.base.links import Namespace
from ..model.backend import Number
from ..model.structure import Structure
from ..model.term import Declaration, Input, Predictors, ReportedParameter, Term
from ..numerics.special import Tensor
from ..priors.distribution import part_of
from ..priors.joint import partial_correlation_prior
from ..priors.matching import ResolvedPrior, SampledParameter
from ..priors.syntax import NamedDistribution, Prior
from ..responses.correlated_normal import (
    cholesky,
    correlations_of,
    pairs_of,
    partial_name,
    root_from_partials,
)

_SECTION = "Residual Correlations"


class SerialCorrelations(Term):
    @classmethod
    def find(cls, structure: Structure) -> Iterable[Any]:
        outcome = structure.outcome
        return [cls(structure)] * bool(outcome.serial_correlations) + list(CorrelationMatrix.find(structure))

    def parameters(self) -> Iterator[ReportedParameter]:
        for name, bounds in self.structure.outcome.serial_correlations.items():
            yield ReportedParameter(name, name.partition("[")[0], _SECTION, name, bounds, input=name)

    def describe(self) -> dict[str, str]:
        return {
            row.name: f"autoregressive coefficient at lag {lag}"
            if row.class_ == "ar"
            else "residual correlation"
            for lag, row in enumerate(self.parameters(), 1)
        }

    def sampled(self, priors: Sequence[Prior]) -> Iterator[SampledParameter]:
        for row in self.parameters():
            default, start = NamedDistribution("uniform", row.bounds), 0.3 * sum(row.bounds)
            coef = row.name.partition("[")[2][:-1] or None
            yield SampledParameter(row.name, row.class_, default, start, 0.5, coef=coef, bounds=row.bounds)

    def declare(self, declared: Declaration) -> None:
        declared.scalars |= {row.name: declared.scalar(row.name) for row in self.parameters()}


class CorrelationMatrix(Term):
    """Under LKJ its partial correlations are independent, and those with the first label are plain ones."""

    @classmethod
    def find(cls, structure: Structure) -> Iterable[Self]:
        return [cls(structure)] if structure.outcome.correlation_matrix else []

    @cached_property
    def _names(self) -> dict[tuple[int, int], str]:
        class_, labels = self.structure.outcome.correlation_matrix
        return {(i, k): f"{class_}__{labels[i]}__{labels[k]}" for i, k in pairs_of(len(labels))}

    @cached_property
    def _sampled_names(self) -> dict[tuple[int, int], str]:
        return {pair: f"partial_{name}" if pair[0] else name for pair, name in self._names.items()}

    @property
    def _size(self) -> int:
        return len(self.structure.outcome.correlation_matrix[1])

    def parameters(self) -> Iterator[ReportedParameter]:
        class_, labels = self.structure.outcome.correlation_matrix
        for (i, k), name in self._names.items():
            label = f"{class_}({labels[i]},{labels[k]})"
            yield ReportedParameter(name, class_, _SECTION, label, (-1.0, 1.0), input=partial_name(i, k))

    def describe(self) -> dict[str, str]:
        labels = self.structure.outcome.correlation_matrix[1]
        found: dict[str, str] = {}
        for (i, k), name in self._names.items():
            words = f"residual correlation between {labels[i]} and {labels[k]}"
            found |= {self._sampled_names[i, k]: f"partial {words}", name: words}
        return found

    def sampled(self, priors: Sequence[Prior]) -> Iterator[SampledParameter]:
        class_, lkj = self.structure.outcome.correlation_matrix[0], NamedDistribution("lkj", (1.0,))
        yield SampledParameter(class_, class_, lkj, 0.0, 0.5, bounds=(-1.0, 1.0), joint="lkj")

    def split_prior(self, prior: ResolvedPrior) -> Iterator[ResolvedPrior]:
        whole = prior.distribution.spelling
        for (first, _), name in self._sampled_names.items():
            own = part_of(partial_correlation_prior(whole.arguments[0], self._size, first), whole)
            yield ResolvedPrior(replace(prior.parameter, name=name, joint=""), own, prior.is_default)

    def declare(self, declared: Declaration) -> None:
        declared.scalars |= {name: declared.scalar(name) for name in self._sampled_names.values()}

    def report(self, xp: Namespace, declared: Declaration) -> Mapping[str, Tensor]:
        root = root_from_partials(
            lambda *pair: declared.scalars[self._sampled_names[pair]], self._size, xp.sqrt
        )
        matrix = correlations_of(root)
        return {name: matrix[k][i] for (i, k), name in self._names.items() if i}

    def _partials(self, scalars: Mapping[str, Any]) -> dict[str, Any]:
        """A backend that declares the model has them already. Others have only the correlations."""
        if all(name in scalars for name in self._sampled_names.values()):
            return {name: scalars[name] for name in self._sampled_names.values()}
        matrix = [[*(scalars[self._names[i, k]] for i in range(k)), 1.0] for k in range(self._size)]
        root = cholesky(matrix, lambda x: x**0.5)
        return {
            name: root[k][i] / (1 - sum(x * x for x in root[k][:i])) ** 0.5
            for (i, k), name in self._sampled_names.items()
        }

    def sampled_values(self, parameters: Any) -> Mapping[str, Floats]:
        return self._partials(parameters.scalars)

    def check_values(self, scalars: Mapping[str, Floats]) -> None:
        with np.errstate(all="ignore"):
            if not (np.abs(list(self._partials(scalars).values())) < 1).all():
                raise Error("the residual correlations cannot all hold at once. Bring them closer to zero.")

    @cached_property
    def inputs(self) -> Mapping[str, Input]:
        return {partial_name(*pair): partial(self._input, name) for pair, name in self._sampled_names.items()}

    def _input(self, name: str, predictors: Predictors, rows: Array) -> Number:
        return (
            predictors.scalars[name]
            if name in predictors.scalars
            else self._partials(predictors.scalars)[name]
        )


TERM = SerialCorrelations
