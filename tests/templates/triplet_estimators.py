"""Two estimators of a Thurstonian model's trait correlations that share no code with the package.

`ranks` is shaped (person, block, 3), with NaN for a block that was skipped. `trait` (from 0) and `keying`
have a value for each statement, in the same order. Both give the correlations above the diagonal.
"""

from itertools import combinations

import numpy as np
from scipy import optimize, special, stats


def tetrachoric(first, second):
    a, b = np.nanmean(first), np.nanmean(second)
    counts = [np.sum((first == x) & (second == y)) for x in (1, 0) for y in (1, 0)]
    (h, k), (nodes, weights) = special.ndtri([a, b]), special.roots_sh_legendre(20)

    def deviance(rho):
        angles = np.arcsin(rho) * nodes  # Sheppard's integral for the bivariate normal
        heights = np.exp(-(h * h + k * k - 2 * h * k * np.sin(angles)) / (2 * np.cos(angles) ** 2))
        both = a * b + np.arcsin(rho) * (weights @ heights) / (2 * np.pi)
        return -np.log(np.maximum([both, a - both, b - both, 1 - a - b + both], 1e-12)) @ counts

    return optimize.minimize_scalar(deviance, bounds=(-0.99, 0.99)).x


def correlation_matrix(above, size):
    matrix = np.zeros((size, size))
    matrix[np.triu_indices(size, 1)] = above
    return matrix + matrix.T + np.eye(size)


def by_least_squares(ranks, trait, keying):
    """As Mplus's ULSMV: fit the tetrachoric correlations of the pairwise comparisons."""
    contrasts = np.kron(np.eye(ranks.shape[1]), [[1, -1, 0], [1, 0, -1], [0, 1, -1]])
    leads = contrasts @ np.nan_to_num(ranks).reshape(len(ranks), -1).T
    observed = [tetrachoric(a, b) for a, b in combinations(np.where(leads == 0, np.nan, leads < 0), 2)]
    count, traits = len(trait), trait.max() + 1
    is_free, pairs = np.arange(count) % 3 > 0, traits * (traits - 1) // 2

    def residuals(x):
        above, loadings, log_variances = np.split(x, [pairs, pairs + count])
        common = np.outer(loadings, loadings) * correlation_matrix(above, traits)[np.ix_(trait, trait)]
        covariance = contrasts @ (common + np.diag(np.exp(is_free * log_variances))) @ contrasts.T
        sds = np.sqrt(np.diag(covariance))
        return (covariance / np.outer(sds, sds))[np.triu_indices(count, 1)] - observed

    return optimize.least_squares(residuals, np.r_[np.zeros(pairs), 0.7 * keying, np.zeros(count)]).x[:pairs]


def by_gibbs_sampling(ranks, trait, keying, sweeps, seed=1):
    """Draws under the template's priors, with every utility as an unknown (Albert and Chib, 1993)."""
    rng, people, count, traits = np.random.default_rng(seed), len(ranks), len(trait), trait.max() + 1
    is_free, is_skipped = np.arange(count) % 3 > 0, np.isnan(ranks[..., 0]).ravel()
    order = np.nan_to_num(ranks).reshape(-1, 3).argsort().T + 3 * np.arange(len(is_skipped))
    utility = -np.nan_to_num(ranks - 2).reshape(people, count)
    location, loading, sd = np.zeros(count), 0.7 * keying, np.ones(count)
    above, draws = np.zeros(traits * (traits - 1) // 2), []

    def accept(old, new, log_density):
        gain = log_density(new) - log_density(old)
        return np.where(np.log(rng.random(np.shape(gain))) < gain, new, old)

    def log_correlation(x):
        matrix = correlation_matrix(x, traits)
        if np.linalg.eigvalsh(matrix)[0] <= 0:
            return -np.inf
        return -(people * np.linalg.slogdet(matrix)[1] + np.trace(np.linalg.solve(matrix, scatter))) / 2

    def log_sd(x):
        return -people * x - squares / (2 * np.exp(2 * x)) + stats.norm.logpdf(x, 0, 0.5)

    for _ in range(sweeps):
        pattern = loading[:, None] * np.eye(traits)[trait] / sd[:, None]
        spread = np.linalg.inv(np.linalg.inv(correlation_matrix(above, traits)) + pattern.T @ pattern)
        scores = (utility - location) / sd @ pattern @ spread
        scores += rng.normal(size=scores.shape) @ np.linalg.cholesky(spread).T
        own, scatter = scores[:, trait], scores.T @ scores

        means, flat = (location + loading * own).ravel(), utility.reshape(-1)
        for place, at in enumerate(order):
            mean, scale = means[at], sd[at % count]
            low = 0 if place == 2 else special.ndtr((flat[order[place + 1]] - mean) / scale)
            high = 1 if place == 0 else special.ndtr((flat[order[place - 1]] - mean) / scale)
            share = rng.random(len(at))
            share = np.where(is_skipped, share, low + share * (high - low))
            flat[at] = mean + scale * special.ndtri(share.clip(1e-15, 1 - 1e-15))

        precision = people / sd**2 + 1 / 4
        location = is_free * rng.normal((utility - loading * own).sum(0) / sd**2 / precision, precision**-0.5)
        size = np.diag(scatter)[trait]
        proposal = rng.normal(((utility - location) * own).sum(0) / size, sd / np.sqrt(size))
        loading = accept(loading, proposal, lambda x: stats.gamma.logpdf(keying * x, 2, scale=0.5))
        squares = ((utility - location - loading * own) ** 2).sum(0)
        sd = np.exp(accept(np.log(sd), is_free * rng.normal(np.log(sd), 1.7 / np.sqrt(people)), log_sd))
        for _ in range(10):
            above = accept(above, rng.normal(above, 0.5 / np.sqrt(people)), log_correlation)
        draws.append(above)
    return np.array(draws[sweeps // 5 :])
