"""`t2()`: a smooth surface, from products of cubic splines (Wood, Scheipl and Faraway, 2013)."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import product

import numpy as np
from scipy.interpolate import CubicSpline

from ..arrays import Floats
from ..designs.call_options import numbers_option
from ..designs.scope import Scope
from ..formula import Call
from .smooth import Smooth, SmoothBasis, refuse_few_values

_DEFAULT_SIZE, _MOST_FUNCTIONS = 5, 400


@dataclass(frozen=True)
class _Margin:
    """Wiggly functions of one variable, whose penalty is the sum of squared weights, then 1 and a line."""

    spline: CubicSpline

    def __call__(self, x: Floats) -> tuple[Floats, Floats]:
        inside = x.clip(self.spline.x[0], self.spline.x[-1])
        values = self.spline(inside) + self.spline(inside, 1) * (x - inside)[:, None]
        return values[:, :-2], values[:, -2:]


def _learn_margin(x: Floats, size: int) -> _Margin:
    knots = np.quantile(np.unique(x), np.linspace(0, 1, size))
    cardinal = CubicSpline(knots, np.eye(size), bc_type="natural")
    # The second derivatives are linear between the knots, so Simpson's rule integrates their squares exactly.
    ends, middles, widths = (
        cardinal(knots, 2),
        cardinal((knots[1:] + knots[:-1]) / 2, 2),
        np.diff(knots)[:, None],
    )
    penalty = sum(
        weight * (part * widths).T @ part for part, weight in ((ends[:-1], 1), (middles, 4), (ends[1:], 1))
    )
    variances, axes = np.linalg.eigh(penalty)
    wiggles = axes[:, 2:] / np.sqrt(variances[2:])
    wiggles *= np.sign(wiggles[-1]) / np.sqrt(np.mean((cardinal(x) @ wiggles) ** 2))
    weights = np.column_stack([wiggles, _lines(knots, x)])
    return _Margin(CubicSpline(knots, weights, bc_type="natural"))


def _lines(knots: Floats, x: Floats) -> Floats:
    """A constant and a line at the knots, weighted against each other as in mgcv.

    They come from two lines of equal size: the nearest to a spike at the first knot, and its complement.
    """
    at_knots, at_rows = (np.column_stack([np.ones(len(v)), (v - x.mean()) / x.std()]) for v in (knots, x))
    axes, triangle = np.linalg.qr(at_knots)
    (a, b) = axes[0]
    pair = np.linalg.solve(triangle, [[a, -b], [b, a]])
    pair /= np.sqrt(np.mean((at_rows @ pair) ** 2, axis=0))
    # The rotation that makes the first constant.
    (a, b) = pair[1] / np.hypot(*pair[1])
    pair = pair @ [[b, a], [-a, b]]
    return at_knots @ (pair * np.sign(np.diag(pair)))


def _products(margins: Sequence[_Margin], variables: Sequence[Floats]) -> list[Floats]:
    """A block for each choice of the wiggly or the straight functions of each variable, the straight last."""
    parts = [margin(x) for margin, x in zip(margins, variables, strict=True)]
    return [
        reduce(lambda a, b: (a[:, :, None] * b[:, None]).reshape(len(a), -1), chosen[::-1])
        for chosen in product(*parts[::-1])
    ]


@dataclass(frozen=True)
class _Surface:
    margins: Sequence[_Margin]
    means: Floats  # of the straight functions but the constant
    scale: float

    def __call__(self, variables: Sequence[Floats]) -> tuple[Floats, list[Floats]]:
        *wiggly, straight = _products(self.margins, variables)
        return straight[:, 1:] - self.means, [block / self.scale for block in wiggly]


class TensorSmooth(Smooth):
    function = "t2"
    variable_counts = (2, 3)

    @classmethod
    def learn(cls, frame: Scope, call: Call, variables: Sequence[Floats]) -> SmoothBasis:
        given = cls.options(call)
        if "bs" in given and set(frame.constants(given["bs"])) != {"cr"}:
            raise given["bs"].error('t2() has cubic regression splines. Leave out bs, or write bs = "cr".')
        sizes = numbers_option(frame, given["k"]) if "k" in given else np.array([_DEFAULT_SIZE])
        sizes = np.repeat(sizes, len(variables)) if len(sizes) == 1 else sizes
        if (
            len(sizes) != len(variables)
            or (sizes % 1).any()
            or sizes.min() < 3
            or sizes.prod() > _MOST_FUNCTIONS
        ):
            raise given["k"].error(
                f"k is 3 or more for each variable, with a product of at most {_MOST_FUNCTIONS}."
            )
        for x, size in zip(variables, sizes, strict=True):
            refuse_few_values(call, x, int(size))
        margins = [_learn_margin(x, int(size)) for x, size in zip(variables, sizes, strict=True)]
        blocks = _products(margins, variables)
        # mgcv scales the penalties by this norm, which gives sds the meaning that it has in brms.
        return _Surface(
            margins, blocks[-1][:, 1:].mean(axis=0), float(np.linalg.norm(np.hstack(blocks), np.inf))
        )


TERM = TensorSmooth
