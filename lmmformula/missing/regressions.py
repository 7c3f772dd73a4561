"""Draw one column's missing values from its regression on the others.

Each draw first takes the regression's parameters from their posterior. Without that step the completed
tables would be too alike, and pooled intervals too narrow (Rubin, 1987).
"""

from dataclasses import dataclass

import numpy as np
from scipy import linalg, sparse, special

from ..arrays import Floats
from ..matrices.values import Codes, Mask

DONORS = 5
_RANK_TOLERANCE = 1e-10
_GROUP_SHARES = (np.arange(50) + 0.5) / 50  # of the residual variance, equally likely beforehand
_LOGIT_PRIOR_SD = 2.5  # on standardised predictors; it keeps separated categories finite
_NEWTON_STEPS = 50


@dataclass(frozen=True)
class LinearDraw:
    fitted: Floats  # the best prediction for each observed row
    predicted: Floats  # for each missing row, under the drawn parameters
    sigma: float


def group_sums(values: Floats, groups: Codes, count: int) -> Floats:
    return (
        sparse.csr_array((np.ones(len(groups)), (groups, np.arange(len(groups)))), (count, len(groups)))
        @ values
    )


def draw_linear(
    rng: np.random.Generator, x: Floats, y: Floats, seen: Mask, groups: Codes | None
) -> LinearDraw:
    """A normal regression under flat priors, with varying intercepts if there are `groups`."""
    sizes, axes = np.linalg.eigh(x[seen].T @ x[seen])
    kept = sizes > _RANK_TOLERANCE * sizes[-1]
    x = x @ (axes[:, kept] / np.sqrt(sizes[kept]))  # orthonormal in the observed rows
    centre, width = y[seen].mean(), x.shape[1]
    both = np.column_stack([x[seen], y[seen] - centre])
    codes = np.zeros(len(y), np.intp) if groups is None else groups
    counts = np.bincount(codes[seen], minlength=codes.max() + 1)
    sums, products = group_sums(both, codes[seen], len(counts)), both.T @ both
    products[-1, -1] *= 1 + _RANK_TOLERANCE  # an exact fit, such as a sum score's, keeps a tiny residual

    # For each ratio of the two variances, the last diagonal entry of the factor is the residuals' length.
    ratios = np.zeros(1) if groups is None else _GROUP_SHARES / (1 - _GROUP_SHARES)
    shrinkages = ratios[:, None] / (1 + ratios[:, None] * counts)
    factors = np.linalg.cholesky([products - (sums.T * shrinkage) @ sums for shrinkage in shrinkages])
    logs, freedom = np.log(np.diagonal(factors, axis1=1, axis2=2)), seen.sum() - width
    evidence = (
        -0.5 * np.log1p(ratios[:, None] * counts).sum(axis=1)
        - logs[:, :-1].sum(axis=1)
        - freedom * logs[:, -1]
    )
    chosen = rng.choice(len(ratios), p=special.softmax(evidence))
    factor, shrinkage = factors[chosen], shrinkages[chosen]

    sigma = factor[-1, -1] / np.sqrt(rng.chisquare(freedom))
    sides = factor[-1, :-1, None] + np.outer(rng.standard_normal(width), [0, sigma])
    coefficients = linalg.solve_triangular(factor[:-1, :-1].T, sides)  # the best, and the drawn
    effects = shrinkage[:, None] * (sums[:, -1:] - sums[:, :-1] @ coefficients)
    effects[:, 1] += sigma * np.sqrt(shrinkage) * rng.standard_normal(len(counts))
    means = centre + x @ coefficients + effects[codes]
    return LinearDraw(means[seen, 0], means[~seen, 1], sigma)


def match_donors(rng: np.random.Generator, draw: LinearDraw) -> Codes:
    """For each missing row, one of the observed rows with the nearest predictions."""
    fitted, wanted = draw.fitted, draw.predicted
    order = np.argsort(fitted, kind="stable")
    ranked, donors = fitted[order], min(DONORS, len(fitted))
    width = min(2 * DONORS, len(fitted))
    starts = (np.searchsorted(ranked, wanted) - DONORS).clip(0, len(fitted) - width)
    near = starts[:, None] + np.arange(width)
    nearest = np.argsort(np.abs(ranked[near] - wanted[:, None]), axis=1, kind="stable")
    found = ranked[starts + nearest[np.arange(len(wanted)), rng.integers(donors, size=len(wanted))]]
    # Rows with equal predictions, as when all predictors are factors, are equally good donors.
    tie = 1e-9 * (np.ptp(ranked) + draw.sigma)
    return order[
        rng.integers(np.searchsorted(ranked, found - tie), np.searchsorted(ranked, found + tie, "right"))
    ]


def draw_categories(rng: np.random.Generator, x: Floats, y: Codes, seen: Mask, shift: float = 0.0) -> Codes:
    """A multinomial logit, with a normal approximation to its posterior. `shift` adds to the log odds."""
    known, others = x[seen], y[seen].max()
    chosen = np.eye(others + 1)[y[seen], 1:]
    prior = np.tile(np.append(0.1, np.ones(x.shape[1] - 1)), others) / _LOGIT_PRIOR_SD**2

    def log_shares(rows: Floats, coefficients: Floats, added: float = 0.0) -> Floats:
        odds = rows @ coefficients.reshape(others, -1).T + added
        return special.log_softmax(np.column_stack([np.zeros(len(rows)), odds]), axis=1)

    def log_posterior(coefficients: Floats) -> float:
        own = log_shares(known, coefficients)[np.arange(len(known)), y[seen]]
        return own.sum() - 0.5 * prior @ coefficients**2

    best = np.zeros(len(prior))
    for _ in range(_NEWTON_STEPS):
        shares = np.exp(log_shares(known, best))[:, 1:]
        blocks = [
            [(known.T * (shares[:, i] * ((i == k) - shares[:, k]))) @ known for k in range(others)]
            for i in range(others)
        ]
        factor = linalg.cholesky(np.block(blocks) + np.diag(prior))
        slope = ((chosen - shares).T @ known).ravel() - prior * best
        step, reached = linalg.cho_solve((factor, False), slope), log_posterior(best)
        if step @ slope < 1e-4:
            break
        while log_posterior(best + step) < reached:
            step /= 2
        best += step
    drawn = log_shares(
        x[~seen], best + linalg.solve_triangular(factor, rng.standard_normal(len(best))), shift
    )
    return np.argmax(drawn + rng.gumbel(size=drawn.shape), axis=1)
