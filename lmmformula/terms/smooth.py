"""`s()`: a thin plate regression spline whose wiggliness is estimated (Wood, 2003).

As in brms, it is a mixed model. The straight line is an ordinary column, and the other basis functions have
normal coefficients with the SD `sds`.
"""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy import linalg

from ..arrays import Floats
from ..designs.call_options import option, whole_option
from ..designs.records import HIDDEN, SpecialColumn
from ..designs.scope import Scope
from ..designs.special_calls import SpecialCall
from ..designs.values import Basis, Mask, Numbers, Value
from ..families.base.family import Array
from ..families.base.values import Values
from ..formula import Call, Expression
from ..formula.syntax import Literal
from ..model import names
from ..model.backend import NormalEffects, Vector
from ..model.structure import Structure
from ..model.term import Declaration, Input, Predictors, ReportedParameter, Term
from ..numerics.special import Tensor
from ..priors.defaults import COEFFICIENT_WIDTH, wide_prior
from ..priors.matching import SampledParameter
from ..priors.syntax import Prior
from .coefficients import coefficients_of
from .group_effects import SD_START

_DEFAULT_SIZE, _LARGEST_SIZE = 10, 100
_MOST_KNOTS = 500
_AT_ONCE = 2000  # values whose distances to the knots are held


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


@dataclass(frozen=True, eq=False)
class Smooth(Term, SpecialCall):
    column: SpecialColumn

    arguments = ("x", "k", "bs")
    coefficient_prefix = "bs"

    @classmethod
    def reads(cls, call: Call) -> tuple[Expression, ...]:
        if call.keywords.count(None) > 1 or set(call.keywords) - {None, *cls.arguments}:
            raise call.error("s() takes one variable and the size of its basis, as in s(age, k = 10).")
        return super().reads(call)

    @classmethod
    def stem(cls, call: Call) -> str:
        return f"s({cls.reads(call)[0]})"

    @classmethod
    def ordinary_form(cls, call: Call) -> Expression:
        return Call("ns", (*cls.reads(call), Literal(4.0)), (None, "df"), span=call.span)

    @classmethod
    def evaluate(cls, frame: Scope, call: Call) -> Value:
        return Numbers(frame.numbers(cls.reads(call)[0]))

    @classmethod
    def encode(cls, frame: Scope, keep: Mask | slice, call: Call) -> tuple[Value, Mapping[str, Floats]]:
        x, given = frame.numbers(call)[keep], call.bind(cls.arguments)

        def learn() -> _Spline:
            if option(frame, given.get("bs"), "tp") != "tp":
                raise given["bs"].error(
                    'only thin plate splines are available. Leave out bs, or write bs = "tp".'
                )
            size = whole_option(frame, given["k"], 3, _LARGEST_SIZE) if "k" in given else _DEFAULT_SIZE
            if (count := len(np.unique(x))) < size:
                remedy = f"Write k = {count}." if count >= 3 else "Use it as an ordinary predictor."
                raise call.error(
                    f"this smooth has {size} basis functions, but its variable has only {count} "
                    f"different values. {remedy}"
                )
            return _learn(x, size)

        line, *curves = frame.remember((call, "spline"), learn)(x).T
        distinct, codes = np.unique(line, return_inverse=True)
        return Basis(codes, distinct[:, None], ("_1",)), {
            f"{HIDDEN}{call} {k}": x for k, x in enumerate(curves)
        }

    @classmethod
    def find(cls, structure: Structure) -> Iterable[Self]:
        return [cls(structure, x) for x in structure.matrices.special if x.calls[0].function == "s"]

    @property
    def _label(self) -> str:
        return names.qualified(self.column.parameter, self.column.coefficient)

    @cached_property
    def _curves(self) -> list[str]:
        """The covariates that hold the penalised basis."""
        return [
            x for x in self.structure.matrices.covariates if x.startswith(f"{HIDDEN}{self.column.calls[0]} ")
        ]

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
            self.column.parameter,
            is_scale=True,
        )

    def sampled(self, priors: Sequence[Prior]) -> Iterator[SampledParameter]:
        spread = math.sqrt(sum(np.mean(self.structure.matrices.covariates[x] ** 2) for x in self._curves))
        unit = coefficients_of(self.structure, self.column.parameter).unit(priors) / spread
        yield SampledParameter(
            f"sds_{self._label}",
            "sds",
            wide_prior(0.0, COEFFICIENT_WIDTH * unit),
            SD_START * unit,
            unit,
            names.dpar_of(self.column.parameter),
            self.column.calls[0].text,
            bounds=(0.0, math.inf),
            is_scale=True,
        )

    def declare(self, declared: Declaration) -> None:
        name, levels = f"sds_{self._label}", range(1, self.levels + 1)
        declared.scalars[name] = declared.scalar(name)
        sds = [] if declared.is_zero(name) else [declared.scalars[name]]
        units, basis = np.full(len(sds), declared.priors[name].parameter.unit), np.ones((1, len(sds)))
        declared.add_effects(
            NormalEffects(f"s_{self._label}", levels, ["weight"], sds, units, basis, np.array(levels) - 1)
        )

    @cached_property
    def inputs(self) -> Mapping[str, Input]:
        return {f"{HIDDEN}curve of {self._label}": self._curve}

    def _curve(self, predictors: Predictors, rows: Array) -> Vector:
        backend, effects, first = (
            predictors.backend,
            predictors.effects[f"s_{self._label}"],
            np.zeros(len(rows), np.intp),
        )
        columns = (predictors.matrices.covariates[name][rows, None] for name in self._curves)
        return backend.add(
            backend.stack([0.0])[first], None, [(effects, first + k, x) for k, x in enumerate(columns)]
        )

    def additions(self, parameter: str, v: Values) -> Iterable[Tensor]:
        return map(v.linear, self.inputs) if parameter == self.column.parameter else ()


TERM = Smooth
