"""Slow, plain ways to the same numbers, which share no code with the package."""

import math

import numpy as np
from scipy import integrate, special, stats


def integrate_ab(counts, low, high, centre=0.0, sd=1.0):
    k1, n1, k2, n2 = counts

    def joint(mean, psi):
        p1, p2 = special.expit([mean - psi / 2, mean + psi / 2])
        logs = (
            k1 * math.log(2 * p1)
            + (n1 - k1) * math.log(2 - 2 * p1)
            + k2 * math.log(2 * p2)
            + (n2 - k2) * math.log(2 - 2 * p2)
        )
        return math.exp(logs - mean**2 / 2)

    def with_prior(mean, psi):
        return joint(mean, psi) * math.exp(-0.5 * ((psi - centre) / sd) ** 2) / (sd * math.sqrt(2 * math.pi))

    null = integrate.quad(joint, -9, 9, args=(0,), epsabs=0)[0]
    mass = np.diff(stats.norm.cdf([low, high], centre, sd)).item()
    return integrate.dblquad(with_prior, low, high, -9, 9, epsabs=0)[0] / null / mass


def log_rank_probability(sets, deltas, signed, points=3001):
    """Integrate the scores from the lowest set of ties to the highest, on a grid, in every order of each set.

    A set is (first group's count, second group's count), or for zeros their number alone.
    """
    z = np.linspace(0, 22, points) if signed else np.linspace(-14, 14, points)
    mean = np.asarray(deltas)[:, None] / (1 if signed else 2)
    first, second = stats.norm.pdf(z - mean), stats.norm.pdf(z + mean)
    below, log_scale = np.ones_like(first), 0.0

    def add(below, density):
        return integrate.cumulative_simpson(below * density, x=z, initial=0).clip(0)

    for own in sets:
        if isinstance(own, int):
            for _ in range(own):
                below = add(below, first + second)
            continue
        states = {(0, 0): below}
        for a in range(own[0] + 1):
            for b in range(own[1] + 1):
                if a or b:
                    states[a, b] = (add(states[a - 1, b], first) if a else 0) + (
                        add(states[a, b - 1], second) if b else 0
                    )
        log_scale = log_scale + np.log(states[own][:, -1])
        below = states[own] / states[own][:, -1:]
    return log_scale


def rank_log_bf(sets, signed, low=-np.inf, high=np.inf):
    """Under a Cauchy(0, 0.707) prior, by Gauss's rule in the prior's quantiles."""
    nodes, weights = np.polynomial.legendre.leggauss(48)
    ends = stats.cauchy.cdf([low, high], scale=2**-0.5)
    deltas = stats.cauchy.ppf(ends[0] + np.diff(ends) * (nodes + 1) / 2, scale=2**-0.5)
    with np.errstate(divide="ignore", invalid="ignore"):
        logs = log_rank_probability(sets, np.append(0, deltas.clip(-12, 12)), signed)
    return special.logsumexp(np.nan_to_num(logs[1:], nan=-np.inf) - logs[0], b=weights / 2)
