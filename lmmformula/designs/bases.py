"""Polynomials and splines as R computes them. Each learns from data and returns a function of new values."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from ..arrays import Floats

type Transform = Callable[[Floats], Floats]


def orthogonal_polynomial(x: Floats, degree: int) -> Transform:
    """R's `poly`."""
    from formulae.transforms import Polynomial

    # The basis does not depend on the units, but its rounding errors do.
    centre, spread = x.mean(), x.std()
    polynomial = Polynomial()
    polynomial((x - centre) / spread, degree)
    return partial(_polynomial, polynomial, centre, spread)


def quantile_knots(x: Floats, count: int, bounds: tuple[float, float]) -> Floats:
    """Place inner knots at quantiles. As in R, those that fall on a bound move a little inwards."""
    inside = x[(x >= bounds[0]) & (x <= bounds[1])]
    knots = np.quantile(inside, np.linspace(0, 1, count + 2)[1:-1])
    for bound in bounds:
        others = knots[knots != bound]
        if 0 < len(others) < len(knots):
            knots[knots == bound] += (others[np.argmin(abs(others - bound))] - bound) / 8
    return knots


def b_spline(knots: Floats, bounds: tuple[float, float], degree: int, intercept: bool) -> Any:
    """R's `bs`. Beyond the bounds the outer pieces go on."""
    from scipy.interpolate import BSpline

    all_knots = np.sort([*bounds * (degree + 1), *knots])
    return BSpline(all_knots, np.eye(len(all_knots) - degree - 1)[:, 0 if intercept else 1 :], degree)


def natural_spline(knots: Floats, bounds: tuple[float, float], intercept: bool) -> Transform:
    """R's `ns`: the cubic B-splines with no curvature at the bounds, and straight beyond them."""
    spline = b_spline(knots, bounds, 3, intercept)
    without_curvature = np.linalg.qr(spline(bounds, nu=2).T, mode="complete").Q[:, 2:]
    return partial(_natural, spline, bounds, without_curvature)


def _polynomial(polynomial: Any, centre: float, spread: float, x: Floats) -> Floats:
    return polynomial.eval((x - centre) / spread)


def _natural(spline: Any, bounds: tuple[float, float], projection: Floats, x: Floats) -> Floats:
    inside = np.clip(x, *bounds)
    return (spline(inside) + (x - inside)[:, None] * spline(inside, nu=1)) @ projection
