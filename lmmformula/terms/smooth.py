"""`s()`: a thin plate regression spline whose wiggliness is estimated (Wood, 2003).

As in brms, it is a mixed model. The straight line is an ordinary column, and the other basis functions have
normal coefficients with the SD `sds`. With `by`, each level has its own smooth, or a number multiplies it.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, ClassVar, Self

import numpy as np
from scipy import linalg

from ..arrays import Floats
from ..designs.call_options import option, whole_option
from ..designs.coding import brms_spelling
from ..designs.encoding import fitted_levels
from ..designs.records import HIDDEN
from ..designs.scope import Scope
from ..designs.special_calls import SpecialCall
from ..designs.values import Basis, Mask, Numbers, Value, factor_of
from ..families.base.family import Array
from ..families.base.values import Values
from ..formula import Call, Expression
from ..formula.syntax import Literal
from ..model import names
from ..model.backend import NormalEffects, Vector
from ..model.cells import distinct
from ..model.structure import Structure
from ..model.term import Declaration, Input, Predictors, ReportedParameter, Term
from ..model.wording import in_formula
from ..numerics.special import Tensor
from ..priors.defaults import COEFFICIENT_WIDTH, wide_prior
from ..priors.matching import SampledParameter
from ..priors.syntax import Prior
from .coefficients import coefficients_of
from .group_effects import SD_START

_DEFAULT_SIZE, _LARGEST_SIZE = 10, 100
_MOST_KNOTS = 500
_BEFORE_BLOCK = "\x1e"  # in the names of covariates
_AT_ONCE = 2000  # values whose distances to the knots are held

# From the variables to the unpenalised columns, and the blocks of penalised ones.
type SmoothBasis = Callable[[Sequence[Floats]], tuple[Floats, list[Floats]]]


@dataclass(frozen=True)
class _Spline:
    """Functions of x: weights on its cubed distances to the knots, on 1 and on x itself."""

    centre: float
    knots: Floats
    weights: Floats

    def __call__(self, x: Floats) -> Floats:
        distinct, place = np.unique(x - self.centre, return_inverse=True)
        parts = np.split(distinct, range(_AT_ONCE, len(distinct), _AT_ONCE))
        return np.vstack(
            [
                np.column_stack([_radial(part, self.knots), np.ones(len(part)), part]) @ self.weights
                for part in parts
            ]
        )[place]


def _radial(x: Floats, knots: Floats) -> Floats:
    return np.abs(x[:, None] - knots) ** 3 / 12


def _learn(x: Floats, size: int) -> _Spline:
    """The centred line, then centred functions whose penalty is the sum of their squared weights."""
    centre = float(x.mean())
    knots = np.unique(x - centre)
    knots = knots[np.unique(np.linspace(0, len(knots) - 1, _MOST_KNOTS).round().astype(int))]
    values, vectors = np.linalg.eigh(_radial(knots, knots))
    largest = np.sort(np.argsort(-np.abs(values))[:size])[::-1]
    values, vectors = values[largest], vectors[:, largest]
    # The radial weights are orthogonal to the lines, which go unpenalised.
    lines = np.column_stack([np.ones(len(knots)), knots])
    free = np.linalg.qr((vectors.T @ lines)[::-1], mode="complete").Q[::-1, :1:-1]
    spline = _Spline(centre, knots, linalg.block_diag(vectors @ free, np.eye(2)))
    basis, penalty = spline(x), free.T @ (values[:, None] * free)
    # mgcv scales the penalty by these norms, which gives sds the meaning that it has in brms.
    sizes = np.sqrt(np.mean(basis**2, axis=0))
    penalty /= np.outer(sizes[:-2], sizes[:-2])
    penalty *= np.linalg.norm(basis / sizes, np.inf) ** 2 / np.linalg.norm(penalty, 1)
    wiggles = np.linalg.inv(np.linalg.cholesky(penalty)).T / sizes[:-2, None]
    means = basis[:, :-2].mean(axis=0) @ wiggles
    # A rotation leaves the prior as it is, and orthogonal columns suit the sampler.
    rotation = np.linalg.svd(basis[:, :-2] @ wiggles - means, full_matrices=False).Vh.T
    curves = np.vstack([wiggles, -means, np.zeros(size - 2)]) @ rotation
    curves *= np.sign(basis[x.argmax()] @ curves)  # so that a saved fit's draws mean the same on any machine
    line = np.eye(size)[-1] / x.std() * np.sqrt(np.mean((basis @ curves) ** 2))  # of their size, as in brms
    return replace(spline, weights=spline.weights @ np.column_stack([line, curves]))


def refuse_few_values(call: Call, x: Floats, size: int) -> None:
    if (count := len(np.unique(x))) < size:
        remedy = f"Write k = {count}." if count >= 3 else "Use it as an ordinary predictor."
        raise call.error(
            f"this smooth has {size} basis functions, but its variable has only {count} different values. "
            f"{remedy}"
        )


def _line_and_curves(spline: _Spline, variables: Sequence[Floats]) -> tuple[Floats, list[Floats]]:
    values = spline(variables[0])
    return values[:, :1], [values[:, 1:]]


@dataclass(frozen=True, eq=False)
class Smooth(Term, SpecialCall):
    """One block of a smooth's penalised functions, which share an SD."""

    parameter: str
    call: Call
    block: str

    coefficient_prefix = "bs"
    function: ClassVar[str] = "s"
    variable_counts: ClassVar[tuple[int, ...]] = (1,)

    @classmethod
    def variables(cls, call: Call) -> list[Expression]:
        found = [x for keyword, x in zip(call.keywords, call.arguments, strict=True) if keyword is None]
        if len(found) not in cls.variable_counts or set(call.keywords) - {None, "k", "bs", "by"}:
            raise call.error(
                "s() takes one variable and t2() two or three, with k and by, as in s(age, k = 10, by = "
                "group)."
            )
        return found

    @classmethod
    def options(cls, call: Call) -> dict[str, Expression]:
        return {keyword: x for keyword, x in zip(call.keywords, call.arguments, strict=True) if keyword}

    @classmethod
    def reads(cls, call: Call) -> tuple[Expression, ...]:
        return (*cls.variables(call), *filter(None, [cls.options(call).get("by")]))

    @classmethod
    def stem(cls, call: Call) -> str:
        return f"{call.function}({', '.join(map(str, cls.variables(call)))})"

    @classmethod
    def ordinary_form(cls, call: Call) -> Expression:
        return Call("ns", (cls.reads(call)[0], Literal(4.0)), (None, "df"), span=call.span)

    @classmethod
    def evaluate(cls, frame: Scope, call: Call) -> Value:
        total = sum(frame.numbers(node) for node in cls.variables(call))
        is_missing = np.any([frame.value(node).missing for node in cls.reads(call)], axis=0)
        return Numbers(np.where(is_missing, np.nan, total))

    @classmethod
    def learn(cls, frame: Scope, call: Call, variables: Sequence[Floats]) -> SmoothBasis:
        given = cls.options(call)
        if option(frame, given.get("bs"), "tp") != "tp":
            raise given["bs"].error(
                'only thin plate splines are available. Leave out bs, or write bs = "tp".'
            )
        size = whole_option(frame, given["k"], 3, _LARGEST_SIZE) if "k" in given else _DEFAULT_SIZE
        refuse_few_values(call, variables[0], size)
        return partial(_line_and_curves, _learn(variables[0], size))

    @classmethod
    def encode(cls, frame: Scope, keep: Mask | slice, call: Call) -> tuple[Value, Mapping[str, Floats]]:
        variables = [frame.numbers(node)[keep] for node in cls.variables(call)]
        straight, blocks = frame.remember((call, "basis"), lambda: cls.learn(frame, call, variables))(
            variables
        )
        multipliers = cls._multipliers(frame, keep, call)
        if (by := cls.options(call).get("by")) and str(by) in multipliers:
            # As in mgcv, the smooth of a number's slope holds that slope's own level too.
            size = frame.remember((call, "size"), lambda: np.sqrt(np.mean(straight**2)))
            straight = np.column_stack([np.full(len(straight), size), straight])
        columns = np.hstack([straight * x[:, None] for x in multipliers.values()])
        suffixes = [
            f"{':' * bool(by)}{name}_{k + 1}" for name in multipliers for k in range(straight.shape[1])
        ]
        codes, first = distinct(columns.T, len(columns))
        curves = {
            f"{HIDDEN}{call}{_BEFORE_BLOCK}{name}_{number}{_BEFORE_BLOCK}{k}": curve * x
            for name, x in multipliers.items()
            for number, block in enumerate(blocks, 1)
            for k, curve in enumerate(block.T)
        }
        return Basis(codes, columns[first], tuple(suffixes)), curves

    @classmethod
    def _multipliers(cls, frame: Scope, keep: Mask | slice, call: Call) -> dict[str, Floats]:
        if not (by := cls.options(call).get("by")):
            return {"": np.ones(len(frame.table))[keep]}
        value = frame.single(by).take(keep)
        if isinstance(value, Numbers) and not value.logical:
            return {str(by): value.values}
        factor = factor_of(value)
        levels = frame.remember((call, "by"), lambda: factor.used().levels)
        codes = fitted_levels(by, factor, levels).codes
        # As in mgcv, an ordered factor's smooths are differences from its first level's.
        return {
            f"{by}{level}": (codes == k) * 1.0 for k, level in enumerate(levels) if k or not factor.ordered
        }

    @classmethod
    def find(cls, structure: Structure) -> Iterator[Self]:
        for parameter, call in (x for x in structure.matrices.calls if x[1].function == cls.function):
            split = (name.split(_BEFORE_BLOCK) for name in structure.matrices.covariates)
            for block in dict.fromkeys(parts[1] for parts in split if parts[0] == f"{HIDDEN}{call}"):
                yield cls(structure, parameter, call, block)

    @property
    def scaled_effects(self) -> str:
        return f"s_{self._label}"

    @property
    def _label(self) -> str:
        return names.qualified(self.parameter, brms_spelling(self.stem(self.call) + self.block))

    @cached_property
    def _curves(self) -> list[str]:
        """The covariates that hold the penalised basis."""
        start = _BEFORE_BLOCK.join([f"{HIDDEN}{self.call}", self.block, ""])
        return [name for name in self.structure.matrices.covariates if name.startswith(start)]

    @property
    def levels(self) -> int:
        return len(self._curves)

    def parameters(self) -> Iterator[ReportedParameter]:
        label, section = self._label, "Smoothing Spline Hyperparameters"
        yield ReportedParameter(
            f"sds_{label}",
            "sds",
            section,
            f"sds({label})",
            (0.0, math.inf),
            self.parameter,
            is_scale=True,
        )

    def describe(self) -> dict[str, str]:
        # Its number tells the penalties of one smooth apart, after any level of `by`.
        level, _, number = self.block.rpartition("_")
        words = f"wiggliness of {self._name_curve(self.call)}" + f" for {level}" * bool(level)
        words += f" (penalty {number})" * (number != "1")
        return {f"sds_{self._label}": in_formula(self.structure, self.parameter, words)}

    @classmethod
    def describe_call(cls, call: Call) -> str:
        return f"linear part of {cls._name_curve(call)}"

    @classmethod
    def _name_curve(cls, call: Call) -> str:
        return f"the smooth of {' and '.join(node.text for node in cls.variables(call))}"

    def sampled(self, priors: Sequence[Prior]) -> Iterator[SampledParameter]:
        spread = math.sqrt(sum(np.mean(self.structure.matrices.covariates[x] ** 2) for x in self._curves))
        unit = coefficients_of(self.structure, self.parameter).unit(priors) / spread
        yield SampledParameter(
            f"sds_{self._label}",
            "sds",
            wide_prior(0.0, COEFFICIENT_WIDTH * unit),
            SD_START * unit,
            unit,
            names.dpar_of(self.parameter),
            self.call.text,
            bounds=(0.0, math.inf),
            is_scale=True,
        )

    def declare(self, declared: Declaration) -> None:
        name, levels = f"sds_{self._label}", range(1, self.levels + 1)
        declared.scalars[name] = declared.scalar(name)
        sds = [] if declared.is_zero(name) else [declared.scalars[name]]
        units, basis = np.full(len(sds), declared.priors[name].parameter.unit), np.ones((1, len(sds)))
        declared.add_effects(
            NormalEffects(self.scaled_effects, levels, ["weight"], sds, units, basis, np.array(levels) - 1)
        )

    @cached_property
    def inputs(self) -> Mapping[str, Input]:
        return {f"{HIDDEN}curve of {self._label}": self._curve}

    def _curve(self, predictors: Predictors, rows: Array) -> Vector:
        zeros = predictors.backend.stack([0.0])[np.zeros(len(rows), np.intp)]
        return predictors.backend.add(zeros, None, self.as_effects(predictors, rows))

    def as_effects(self, predictors: Predictors, rows: Array) -> list[Any]:
        effects, covariates = predictors.effects[self.scaled_effects], predictors.matrices.covariates
        return [
            (effects, np.full(len(rows), k), covariates[x][rows, None]) for k, x in enumerate(self._curves)
        ]

    def additions(self, parameter: str, v: Values) -> Iterable[Tensor]:
        return map(v.linear, self.inputs) if parameter == self.parameter else ()


TERM = Smooth
