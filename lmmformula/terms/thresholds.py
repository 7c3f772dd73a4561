"""The rising cut points of an ordinal response, which take the place of the first formula's intercept."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, Self

import numpy as np

from ..arrays import Floats
from ..errors import Error
from ..families.base.links import LINKS
from ..model.backend import Number
from ..model.structure import Structure
from ..model.term import COEFFICIENTS, Declaration, ReportedParameter, Term
from ..priors.defaults import COEFFICIENT_WIDTH, wide_prior
from ..priors.distribution import truncated
from ..priors.matching import ResolvedPrior, SampledParameter
from ..priors.syntax import Prior
from .coefficients import Coefficients, coefficients_of, tail_df


class Thresholds(Term):
    @classmethod
    def find(cls, structure: Structure) -> Iterable[Self]:
        if not structure.outcome.is_ordinal:
            return ()
        if "mu" in structure.matrices.predictors and not structure.is_centred("mu"):
            message = "the thresholds take the intercept's place, so do not remove it."
            raise structure.design.formulas.error("mu", message)
        return [cls(structure)]

    @property
    def labels(self) -> list[str]:
        return [f"Intercept[{k + 1}]" for k in range(self.structure.outcome.thresholds)]

    @property
    def _slopes(self) -> Coefficients | None:
        return coefficients_of(self.structure, "mu") if "mu" in self.structure.matrices.predictors else None

    def parameters(self) -> Iterable[ReportedParameter]:
        return [
            ReportedParameter(f"b_{x}", "Intercept", COEFFICIENTS, x, formula="mu", input=x)
            for x in self.labels
        ]

    def sampled(self, priors: Sequence[Prior]) -> Iterator[SampledParameter]:
        unit, y = self.structure.scales["mu"].unit, self.structure.outcome.columns["y"].astype(int)
        shares = (np.bincount(y, minlength=len(self.labels) + 1) + 1.0).cumsum()
        starts = LINKS["logit"].forward(shares[:-1] / shares[-1]) * unit / COEFFICIENT_WIDTH
        default = wide_prior(0.0, COEFFICIENT_WIDTH * unit, df=tail_df(self.structure, "mu"))
        for k, name in enumerate(self.labels):
            yield SampledParameter(name, "Intercept", default, float(starts[k]), unit, coef=str(k + 1))

    def declare(self, declared: Declaration) -> None:
        if f"b_{self.labels[0]}" in declared.scalars:
            return  # one of them is being tested
        if self.labels[0] not in declared.sampled:
            rising = declared.backend.ordered("centred_thresholds", [declared.priors[x] for x in self.labels])
            declared.sampled |= {name: rising[k] for k, name in enumerate(self.labels)}
        for name in self.labels:
            centred = declared.sampled[name]
            declared.scalars[f"b_{name}"] = (
                self._slopes.at_zero(declared, centred, -1) if self._slopes else centred
            )

    def declare_around(
        self, declared: Declaration, name: str, value: Number, typical: Mapping[str, float]
    ) -> None:
        """The others lie steps away from the tested one, and the steps have wide half-t priors."""
        unit, reported = self.structure.scales["mu"].unit, [f"b_{label}" for label in self.labels]
        prior = truncated(wide_prior(0.0, COEFFICIENT_WIDTH * unit), 0.0)
        steps = [
            declared.backend.scalar(ResolvedPrior(SampledParameter("", "", None, gap, unit), prior, True))
            for gap in np.diff([typical[x] for x in reported])
        ]
        sums = np.tri(len(reported), len(steps), -1)
        weights = np.column_stack([np.ones(len(reported)), sums - sums[reported.index(name)]])
        found = declared.backend.dot(weights, declared.backend.stack([value, *steps]))
        declared.scalars |= dict(zip(reported, found, strict=True))

    def sampled_values(self, parameters: Any) -> Mapping[str, Floats]:
        found = {name: parameters.scalars[f"b_{name}"] for name in self.labels}
        return {
            k: self._slopes.at_mean(parameters.scalars, x, -1) if self._slopes else x
            for k, x in found.items()
        }

    def check_values(self, scalars: Mapping[str, Floats]) -> None:
        if (np.diff([scalars[f"b_{name}"] for name in self.labels], axis=0) <= 0).any():
            raise Error("the thresholds b_Intercept[1], b_Intercept[2] and so on must rise.")


TERM = Thresholds
