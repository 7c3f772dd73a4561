"""`ar()`: each residual is regressed on those before it in its series, whatever the gaps between their times.

As in brms, a series starts from zero residuals, or with `cov = TRUE` from the stationary distribution.
"""

from dataclasses import replace

import numpy as np
import pytensor.tensor as pt

from ..designs import Design
from ..designs.call_options import whole_option
from ..families.base.family import Array, Family, Outcome
from ..families.base.values import ABSENT, Values
from ..numerics.special import Tensor
from .correlated_normal import log_density
from .observations import response_flag
from .series import Series, by_place, degrees_of_freedom, with_series

_HIGHEST_ORDER = 10


def modify(design: Design, family: Family) -> Family:
    given, is_stationary = design.formulas.response_terms["ar"], response_flag(design, "ar", "cov")
    order = whole_option(design.encoder.frame, given["p"], 1, _HIGHEST_ORDER) if "p" in given else 1
    if is_stationary and (order > 1 or family.name == "student"):
        raise given["cov"].error("cov = TRUE is for order 1 in the gaussian family. Leave it out.")
    names = [f"ar[{k + 1}]" for k in range(order)]

    def describe(outcome: Outcome, series: Series) -> Outcome:
        padded = np.pad(series.rows, ((0, 0), (order, 0)), constant_values=ABSENT)
        windows = np.lib.stride_tricks.sliding_window_view(padded, order + 1, axis=1)[series.rows != ABSENT]
        windows = windows[np.argsort(windows[:, -1]), ::-1]  # each row, and then those before it
        return replace(outcome, windows=windows, serial_correlations=dict.fromkeys(names, (-1.0, 1.0)))

    def logp(v: Values) -> Tensor:
        now, *earlier = v.alternatives
        weights = [v.linear(name) for name in names]
        scale, residual = now.sigma, now.y - now.mu
        for weight, row in zip(weights, earlier, strict=True):
            residual -= weight * row.present * (row.y - row.mu) * (scale / row.sigma if is_stationary else 1)
        if is_stationary:
            scale = scale / pt.sqrt(1 - (1 - earlier[0].present) * weights[0] ** 2)
        return log_density(pt.sqr(residual / scale), pt.log(scale), 1.0, degrees_of_freedom(now))

    def draw(rng: np.random.Generator, v: Values, rows: Array) -> Array:
        sigma, nu = by_place(v.sigma, v, rows), degrees_of_freedom(v)
        weights = [by_place(v.linear(name), v, rows)[..., 0] for name in names]
        found = rng.standard_normal(sigma.shape) if nu is None else rng.standard_t(by_place(nu, v, rows))
        if is_stationary:
            found[..., 0] /= np.sqrt(1 - weights[0] ** 2)
        else:
            found *= sigma
        for place in range(1, rows.shape[1]):
            found[..., place] += sum(x * found[..., place - lag] for lag, x in enumerate(weights[:place], 1))
        return found * sigma if is_stationary else found

    return with_series(design, family, "ar", describe, logp, draw)
