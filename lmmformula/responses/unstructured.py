"""`unstr()`: the residuals of a series have a correlation for each two times."""

from dataclasses import replace

import numpy as np

from ..designs import Design
from ..families.base.family import Array, Family, Outcome
from ..families.base.values import ABSENT, Values
from ..numerics.special import Tensor
from .correlated_normal import draw_scores, log_density, partial_name, quadratic_form, root_from_partials
from .series import TIME, Series, by_place, degrees_of_freedom, with_series

_MOST_TIMES = 10


def modify(design: Design, family: Family) -> Family:
    def describe(outcome: Outcome, series: Series) -> Outcome:
        if not 2 <= (count := len(series.labels)) <= _MOST_TIMES:
            raise design.formulas.error(
                "unstr",
                f"unstr() takes 2 to {_MOST_TIMES} times, not {count:,}. For more, use ar() or cosy().",
            )
        windows, (own, place) = np.full((len(series.rows), count), ABSENT), np.nonzero(series.rows != ABSENT)
        windows[own, series.times[series.rows[own, place]]] = series.rows[own, place]
        settings = {"times": count, "has_gaps": bool((windows == ABSENT).any())}
        return replace(
            outcome, windows=windows, settings=settings, correlation_matrix=("cortime", series.labels)
        )

    return with_series(design, family, "unstr", describe, _logp, _draw)


def _logp(v: Values) -> Tensor:
    rows = v.alternatives
    root = root_from_partials(lambda *pair: v.linear(partial_name(*pair)), v.times, v.xp.sqrt)
    present = [x.present for x in rows] if v.has_gaps else None
    squares, log_scale = quadratic_form(root, [(x.y - x.mu) / x.sigma for x in rows], present)
    log_scale += sum(x.present * x.log("sigma") for x in rows)
    return log_density(squares, log_scale, sum(x.present for x in rows), degrees_of_freedom(rows[0]))


def _draw(rng: np.random.Generator, v: Values, rows: Array) -> Array:
    def of_series(values: Array) -> Array:
        return by_place(values, v, rows)[..., 0]

    sigma, nu = by_place(v.sigma, v, rows), degrees_of_freedom(v)
    root = root_from_partials(lambda *pair: of_series(v.linear(partial_name(*pair))), v.times, np.sqrt)
    scores = np.stack(
        draw_scores(rng, root, sigma.shape[:-1], None if nu is None else of_series(nu)), axis=-1
    )
    return sigma * scores[..., np.arange(len(rows))[:, None], v.column(TIME)[rows].astype(np.intp)]
