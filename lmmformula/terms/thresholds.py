"""The cut points of an ordinal response, which take the place of its formula's intercept."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from ..arrays import Floats
from ..errors import Error
from ..families.base.family import Outcome
from ..families.base.links import LINKS
from ..model import names
from ..model.backend import Number
from ..model.structure import Structure
from ..model.term import COEFFICIENTS, Declaration, ReportedParameter, Term
from ..model.wording import in_formula
from ..priors.defaults import COEFFICIENT_WIDTH, wide_prior
from ..priors.distribution import truncated
from ..priors.matching import ResolvedPrior, SampledParameter
from ..priors.syntax import Prior
from .coefficients import Coefficients, coefficients_of, tail_df


@dataclass(frozen=True, eq=False)
class Thresholds(Term):
    parameter: str
    group: str = ""  # a level of thres(gr = )

    @classmethod
    def find(cls, structure: Structure) -> Iterator[Self]:
        for parameter, outcome in ((name, x) for name, x in structure.outcomes.items() if x.is_ordinal):
            if parameter in structure.matrices.predictors and not structure.is_centred(parameter):
                message = "the thresholds take the intercept's place, so do not remove it."
                raise structure.design.formulas.error(parameter, message)
            yield from (cls(structure, parameter, group) for group in outcome.threshold_groups or [""])

    @property
    def _outcome(self) -> Outcome:
        return self.structure.outcomes[self.parameter]

    @cached_property
    def labels(self) -> list[str]:
        count, group = self._outcome.threshold_groups.get(self.group, self._outcome.thresholds), self.group
        return [
            names.qualified(self.parameter, f"Intercept[{group}{',' * bool(group)}{k + 1}]")
            for k in range(count)
        ]

    @property
    def _slopes(self) -> Coefficients | None:
        is_linear = self.parameter in self.structure.matrices.predictors
        return coefficients_of(self.structure, self.parameter) if is_linear else None

    def parameters(self) -> Iterable[ReportedParameter]:
        return [
            ReportedParameter(f"b_{x}", "Intercept", COEFFICIENTS, x, formula=self.parameter, input=x)
            for x in self.labels
        ]

    def describe(self) -> dict[str, str]:
        categories = self._outcome.labels
        found: dict[str, str] = {}
        for k, label in enumerate(self.labels):
            words = f"threshold between {categories[k]} and {categories[k + 1]}"
            words = in_formula(self.structure, self.parameter, words + f" in {self.group}" * bool(self.group))
            found |= dict.fromkeys([label, f"b_{label}"], words)
        return found

    def sampled(self, priors: Sequence[Prior]) -> Iterator[SampledParameter]:
        unit, y = self.structure.scales[self.parameter].unit, self._outcome.columns["y"].astype(int)
        shares = (np.bincount(y, minlength=self._outcome.thresholds + 1) + 1.0).cumsum()
        starts = LINKS["logit"].forward(shares[:-1] / shares[-1]) * unit / COEFFICIENT_WIDTH
        default = wide_prior(0.0, COEFFICIENT_WIDTH * unit, df=tail_df(self.structure, self.parameter))
        for k, name in enumerate(self.labels):
            start, dpar = float(starts[k]) * self._outcome.thresholds_rise, names.dpar_of(self.parameter)
            yield SampledParameter(
                name, "Intercept", default, start, unit, dpar, str(k + 1), self.group or None
            )

    def declare(self, declared: Declaration) -> None:
        if self._outcome.thresholds_rise and not {self.labels[0], f"b_{self.labels[0]}"} & {
            *declared.sampled,
            *declared.scalars,
        }:
            name = "_".join(filter(None, ["centred_thresholds", names.dpar_of(self.parameter), self.group]))
            rising = declared.backend.ordered(name, [declared.priors[x] for x in self.labels])
            declared.sampled |= {name: rising[k] for k, name in enumerate(self.labels)}
        for name in (
            x for x in self.labels if f"b_{x}" not in declared.scalars
        ):  # or else it is being tested
            centred = declared.scalar(name)
            declared.scalars[f"b_{name}"] = (
                self._slopes.at_zero(declared, centred, -1) if self._slopes else centred
            )

    def declare_around(
        self, declared: Declaration, name: str, value: Number, typical: Mapping[str, float]
    ) -> None:
        """The others lie steps away from the tested one, and the steps have wide half-t priors."""
        if not self._outcome.thresholds_rise:
            declared.scalars[name] = value
            return
        unit, reported = self.structure.scales[self.parameter].unit, [f"b_{label}" for label in self.labels]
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
        steps = np.diff([scalars[f"b_{name}"] for name in self.labels], axis=0)
        if self._outcome.thresholds_rise and (steps <= 0).any():
            raise Error(f"the thresholds b_{self.labels[0]} and so on must rise.")


TERM = Thresholds
