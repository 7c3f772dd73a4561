"""`cs()`: a predictor with an effect of its own at each threshold of an ordinal response."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from ..arrays import Floats
from ..designs.coding import build_matrix, r_blocks
from ..designs.encoding import fitted_levels
from ..designs.records import HIDDEN
from ..designs.scope import Scope
from ..designs.special_calls import SpecialCall, no_columns
from ..designs.values import Factor, Mask, Value, factor_of
from ..families.base.values import COVARIATE, Values
from ..formula import Call, Name
from ..formula.terms import Terms
from ..model import names
from ..model.structure import Structure
from ..model.term import COEFFICIENTS, Declaration, ReportedParameter, Term
from ..model.wording import in_formula
from ..numerics.special import Tensor
from ..priors.defaults import COEFFICIENT_WIDTH, wide_prior
from ..priors.matching import SampledParameter
from ..priors.syntax import Prior
from .coefficients import tail_df


@dataclass(frozen=True, eq=False)
class CategorySpecific(Term, SpecialCall):
    parameter: str
    call: Call

    moves_thresholds = True

    @classmethod
    def evaluate(cls, frame: Scope, call: Call) -> Value:
        if not isinstance(node := cls.reads(call)[0], Name | Call):
            raise call.error("cs() takes one predictor. Write cs(a) + cs(b), or cs(I(a * b)) for a product.")
        return frame.value(node)

    @classmethod
    def encode(cls, frame: Scope, keep: Mask | slice, call: Call) -> tuple[Value, Mapping[str, Floats]]:
        (node,), value = cls.reads(call), frame.value(call).take(keep)
        if isinstance(value, Factor) or getattr(value, "logical", False):
            factor = factor_of(value)  # type: ignore[arg-type]
            levels = frame.remember((call, "coded"), lambda: factor.used().levels)
            value = replace(fitted_levels(node, factor, levels), contrast=frame.coding_of(node, factor))
        rows, values = len(value.missing), {node: value}
        matrix = build_matrix(r_blocks(Terms(True, ((node,),)), values), values, rows).matrix
        columns = zip(matrix.names[1:], matrix.values[matrix.index].T[1:], strict=True)
        return no_columns(rows), {f"{HIDDEN}{call} {name}": x for name, x in columns}

    @classmethod
    def find(cls, structure: Structure) -> Iterator[Self]:
        for parameter, call in (x for x in structure.matrices.calls if x[1].function == "cs"):
            outcome = structure.outcomes.get(parameter)
            if not (outcome and outcome.is_ordinal) or outcome.thresholds_rise or outcome.threshold_groups:
                raise call.error(
                    "cs() belongs in the first formula of the acat, cratio or sratio family, without "
                    "thres(gr = ). In a cumulative model it could give negative probabilities."
                )
            term = cls(structure, parameter, call)
            for column, covariate in term._columns.items():
                is_twice = column in structure.matrices.predictors[parameter].matrix.names
                if is_twice or not np.ptp(structure.matrices.covariates[covariate]):
                    raise call.error(
                        f"'{column}' is {'also an ordinary term' if is_twice else 'constant'}. Remove one."
                    )
            yield term

    @cached_property
    def _columns(self) -> dict[str, str]:
        """Each column's covariate."""
        start = f"{HIDDEN}{self.call} "
        return {x.removeprefix(start): x for x in self.structure.matrices.covariates if x.startswith(start)}

    def _labels(self, column: str) -> list[str]:
        count = self.structure.outcomes[self.parameter].thresholds
        return [names.qualified(self.parameter, f"{column}[{k + 1}]") for k in range(count)]

    def parameters(self) -> Iterator[ReportedParameter]:
        for label in (label for column in self._columns for label in self._labels(column)):
            yield ReportedParameter(
                f"bcs_{label}", "bcs", COEFFICIENTS, label, formula=self.parameter, input=f"bcs_{label}"
            )

    def describe(self) -> dict[str, str]:
        return {
            f"bcs_{label}": in_formula(self.structure, self.parameter, f"{column} at threshold {k + 1}")
            for column in self._columns
            for k, label in enumerate(self._labels(column))
        }

    def sampled(self, priors: Sequence[Prior]) -> Iterator[SampledParameter]:
        structure, dpar = self.structure, names.dpar_of(self.parameter)
        for column, covariate in self._columns.items():
            unit = structure.scales[self.parameter].unit / float(
                structure.matrices.covariates[covariate].std()
            )
            default = wide_prior(0.0, COEFFICIENT_WIDTH * unit, df=tail_df(structure, self.parameter))
            for label in self._labels(column):
                yield SampledParameter(f"bcs_{label}", "b", default, 0.0, unit, dpar, column)

    def declare(self, declared: Declaration) -> None:
        declared.scalars |= {row.name: declared.scalar(row.name) for row in self.parameters()}

    def additions(self, parameter: str, v: Values) -> Iterable[Tensor]:
        for column, covariate in self._columns.items():
            for threshold, label in zip(self._labels("Intercept"), self._labels(column), strict=True):
                if parameter == threshold:
                    yield -v.linear(f"bcs_{label}") * v.column(COVARIATE + covariate)


TERM = CategorySpecific
