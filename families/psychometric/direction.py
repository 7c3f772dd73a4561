"""Tell whether answers rise or fall with the stimulus.

Stimuli are often placed around each person's or condition's own PSE, and then the trend across all rows
can have either sign. So the trend is measured within the cells that share a PSE, net of covariates.
"""

import numpy as np
import pandas as pd

from lmmformula.designs import Design
from lmmformula.errors import name_rows, warn

from ..base.family import Array

_MOST_LEVELS = 12  # a predictor with more values is a covariate, and does not split the cells
_CLEAR = 2.5  # z scores
_UNMISTAKABLE = 4.5


def find_direction(design: Design, level: Array, yes: Array, trials: Array) -> float:
    """Give 1 for a rising curve and -1 for a falling one."""
    matrices, stimulus = design.matrices, design.outcome.terms["stim"]["x"]
    sources = [x for name, x in matrices.predictors.items() if name not in ("noise", "guess", "lapse")]
    columns = [column[x.matrix.index] for x in sources for column in x.matrix.values.T]
    columns += [*(x.offset for x in sources if x.offset is not None), *matrices.covariates.values()]
    factors = [column for column in columns if len(pd.unique(column)) <= _MOST_LEVELS]
    covariates = [column for column in columns if len(pd.unique(column)) > _MOST_LEVELS]
    groups = list({term.group: term.codes for term in matrices.group_terms}.values())
    groups.sort(key=np.max)
    _refuse_stimulus_as_predictor(design, level)

    # From the finest cells to none: where a person or an item has one level, the finest say nothing.
    partitions = [(factors + groups[:k], covariates) for k in range(len(groups), -1, -1)]
    partitions += [(groups[:1], factors + covariates), ([], factors + covariates)]
    scores = []
    for keys, others in partitions:
        cells = _cells(keys, len(level))
        trend, variance = _trends(cells, others, level, yes, trials)
        scores.append(trend.sum() / np.sqrt(variance.sum()) if variance.any() else 0.0)
        if abs(scores[-1]) > _CLEAR:
            direction = float(np.sign(scores[-1]))
            is_contrary = (direction * trend < -_UNMISTAKABLE * np.sqrt(variance))[cells]
            if is_contrary.any():
                warn(
                    f"the answers mostly {'rise' if direction > 0 else 'fall'} with '{stimulus.text}', but "
                    f"go the other way in {name_rows(stimulus.values.index, is_contrary)}. All curves of a "
                    "fit share one direction. If the keys were reversed there, recode those answers."
                )
            return direction
    direction = -1.0 if next((score for score in scores if score), 0.0) < 0 else 1.0
    warn(
        f"the answers hardly depend on '{stimulus.text}', so the PSE and the noise rest mostly on their "
        f"priors, and the curve is only presumed to {'rise' if direction > 0 else 'fall'}. Check that the "
        "response is the answer itself for a signed stimulus, or accuracy for an unsigned one."
    )
    return direction


def _refuse_stimulus_as_predictor(design: Design, level: Array) -> None:
    if "mu" not in design.matrices.predictors:
        return
    matrix = design.matrices.predictors["mu"].matrix
    means = np.bincount(matrix.index, level) / np.maximum(np.bincount(matrix.index), 1)
    columns = np.column_stack([np.ones(len(means)), matrix.values[: len(means)]])
    fitted = columns @ np.linalg.lstsq(columns, means)[0]
    if np.std(level - fitted[matrix.index]) < 1e-8 * np.std(level):
        raise design.formulas.error(
            "mu",
            "these terms predict the PSE, but they determine the stimulus too, which leaves nothing to "
            "measure the curve's slope with. The stimulus belongs in stim() alone.",
        )


def _cells(keys: list[Array], rows: int) -> Array:
    cells = np.zeros(rows, np.int64)
    for key in keys:
        codes, values = pd.factorize(key)
        cells = pd.factorize(cells * len(values) + codes)[0]
    return cells


def _trends(
    cells: Array, covariates: list[Array], level: Array, yes: Array, trials: Array
) -> tuple[Array, Array]:
    """Each cell's Cochran-Armitage trend statistic, and its variance if there is no trend."""
    totals = np.maximum(np.bincount(cells, trials), 1)

    def centred(x: Array) -> Array:
        return x - (np.bincount(cells, trials * x) / totals)[cells]

    residual = centred(level)
    if covariates:
        others, root = np.column_stack([centred(x) for x in covariates]), np.sqrt(trials)
        residual -= others @ np.linalg.lstsq(others * root[:, None], residual * root)[0]
    residual[np.abs(residual) < 1e-9 * np.std(level)] = 0.0
    share = np.bincount(cells, yes) / totals
    variance = (
        share * (1 - share) * np.bincount(cells, trials * residual**2) * totals / np.maximum(totals - 1, 1)
    )
    return np.where(variance > 0, np.bincount(cells, residual * yes), 0.0), variance
