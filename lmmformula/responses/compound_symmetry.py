"""`cosy()`: any two residuals of a series have the same positive correlation."""

from dataclasses import replace

import numpy as np
import pytensor.tensor as pt

from ..designs import Design
from ..families.base.family import Array, Family, Outcome
from ..families.base.values import Values
from ..numerics.special import Tensor
from .correlated_normal import log_density
from .series import Series, by_place, degrees_of_freedom, with_series

_LONGEST = 40


def modify(design: Design, family: Family) -> Family:
    def describe(outcome: Outcome, series: Series) -> Outcome:
        if (length := series.rows.shape[1]) > _LONGEST or length < 2:
            raise design.formulas.error(
                "cosy",
                f"cosy() takes series of 2 to {_LONGEST} rows, but the longest has {length:,}. A varying "
                "intercept, as in (1 | id), is the same model for any length.",
            )
        return replace(outcome, windows=series.rows, serial_correlations={"cosy": (0.0, 1.0)})

    return with_series(design, family, "cosy", describe, _logp, _draw)


def _logp(v: Values) -> Tensor:
    rows, correlation = v.alternatives, v.linear("cosy")
    scores, count = [x.present * (x.y - x.mu) / x.sigma for x in rows], sum(x.present for x in rows)
    # The matrix has one eigenvalue for the series' mean, and another for all the deviations from it.
    of_mean, of_rest, total = 1 + (count - 1) * correlation, 1 - correlation, sum(scores)
    squares = (sum(x * x for x in scores) - correlation * total * total / of_mean) / of_rest
    log_scale = (pt.log(of_mean) + (count - 1) * pt.log(of_rest)) / 2 + sum(
        x.present * x.log("sigma") for x in rows
    )
    return log_density(squares, log_scale, count, degrees_of_freedom(rows[0]))


def _draw(rng: np.random.Generator, v: Values, rows: Array) -> Array:
    correlation, sigma = by_place(v.linear("cosy"), v, rows), by_place(v.sigma, v, rows)
    shared, own = rng.standard_normal((*sigma.shape[:-1], 1)), rng.standard_normal(sigma.shape)
    if (nu := degrees_of_freedom(v)) is not None:
        nu = by_place(nu, v, rows)[..., :1]
        sigma = sigma * np.sqrt(nu / rng.chisquare(nu))
    return sigma * (np.sqrt(correlation) * shared + np.sqrt(1 - correlation) * own)
