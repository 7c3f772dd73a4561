"""When a Wiener process first leaves (0, bs), and by which boundary: symbolic densities and tails.

The process starts at `bias * bs` and has unit noise. Its drift may vary from trial to trial, normally
with SD `sv`. Inside, time is measured in units of bs^2, which puts the boundaries at 0 and 1. Each
quantity has one series that is quick for short times and one for long times (Navarro and Fuss, 2009).
Changing over at a fixed time lets both have a fixed number of terms, and leaves errors below 1e-9.
"""

import math

import numpy as np
import pytensor.tensor as pt

from lmmformula.numerics.special import LOG_SQRT_2PI, Tensor, magnitude, normal_excess

_DENSITY_CHANGEOVER = 0.4
_TAIL_CHANGEOVER = 0.08
_TAIL_WAVES = 7
_TAIL_NODES = 16
_SINE_SERIES = [(-1) ** k * math.pi ** (2 * k + 1) / math.factorial(2 * k + 1) for k in range(9)]


def _sine(x: Tensor) -> Tensor:
    """sin(pi x) for |x| <= 1/2. The library's sine would stop the rows from being vectorised."""
    square, total = x * x, _SINE_SERIES[-1]
    for coefficient in _SINE_SERIES[-2::-1]:
        total = total * square + coefficient
    return x * total


def _sine_and_cosine(start: Tensor) -> tuple[Tensor, Tensor]:
    return _sine(pt.switch(start < 0.5, start, 1 - start)), _sine(0.5 - start)


def density_parts(
    time: Tensor, upper: Tensor, drift: Tensor, bs: Tensor, ndt: Tensor, bias: Tensor, sv: Tensor = None
) -> tuple[Tensor, Tensor]:
    """The density as `factor * exp(exponent)`, for `time > ndt`. The factor never underflows."""
    elapsed, per_area = time - ndt, 1 / (bs * bs)
    start, away = pt.switch(upper > 0, 1 - bias, bias), pt.switch(upper > 0, -drift, drift)
    scaled = elapsed * per_area
    rate, is_short = 1 / scaled, scaled < _DENSITY_CHANGEOVER

    # Every term of either series is a product of powers of these two exponentials.
    near = pt.exp(pt.switch(is_short, -2 * start * rate, -0.5 * math.pi**2 * scaled))
    far = pt.exp(-2 * (1 - start) * rate)
    both = near * far
    later = start + 2 + both * both * both * near * (start + 4)
    images = start + far * (start - 2 + far * both * both * (start - 4)) + near * both * later
    sine, cosine = _sine_and_cosine(start)
    cube = near * near * near
    waves = sine * (1 + cube * (4 * cosine + cube * near * near * (12 * cosine * cosine - 3)))

    short = images * rate * pt.sqrt(rate / (2 * math.pi))
    factor = per_area * pt.switch(is_short, short, math.pi * waves)
    exponent = -0.5 * pt.switch(is_short, start * start * rate, math.pi**2 * scaled)
    distance = start * bs
    pull = -away * (distance + 0.5 * away * elapsed)
    if sv is None:
        return factor, exponent + pull
    shrinkage = 1 / (1 + sv * sv * elapsed)
    return factor * pt.sqrt(shrinkage), exponent + (pull + 0.5 * pt.sqr(sv * distance)) * shrinkage


def log_density(
    time: Tensor, upper: Tensor, drift: Tensor, bs: Tensor, ndt: Tensor, bias: Tensor, sv: Tensor = None
) -> Tensor:
    """The log density of a response at `time`, at the upper boundary if `upper` is 1 and else the lower."""
    factor, exponent = density_parts(time, upper, drift, bs, ndt, bias, sv)
    return pt.switch(time > ndt, pt.log(factor) + exponent, -math.inf)


def log_tails(
    time: Tensor, drift: Tensor, bs: Tensor, ndt: Tensor, bias: Tensor, sv: Tensor = None
) -> tuple[Tensor, Tensor]:
    """The log probabilities that either boundary has been reached by `time`, and that neither has.

    Without boundaries the position would be normal. Given the position, the chance of having touched
    neither does not depend on the drift. Survival is the integral of their product from 0 to 1.
    """
    elapsed = pt.switch(time > ndt, time - ndt, 1.0)
    scaled = elapsed / (bs * bs)
    mean = bias + drift * bs * scaled
    variance = scaled if sv is None else scaled * (1 + sv * sv * elapsed)
    is_short, is_inside = scaled < _TAIL_CHANGEOVER, (mean > 0) & (mean <= 1)
    log_height, remainder = _survival_by_images(scaled, bias, mean, variance)
    short = pt.switch(is_inside, pt.log1p(remainder), log_height + pt.log(remainder))
    survival = pt.switch(is_short, short, _log_survival_by_waves(scaled, bias, mean, variance))
    return pt.switch(time > ndt, pt.log1mexp(survival), -math.inf), pt.switch(time > ndt, survival, 0.0)


def _survival_by_images(time: Tensor, start: Tensor, mean: Tensor, variance: Tensor) -> tuple[Tensor, Tensor]:
    """Survival is `exp(log_height) * remainder`, plus one if the mean lies between the boundaries."""
    sd = pt.sqrt(variance)
    log_height = -0.5 * pt.sqr(mean - pt.clip(mean, 0.0, 1.0)) / variance
    at_ends = [-0.5 * pt.sqr(end - mean) / variance - log_height - LOG_SQRT_2PI for end in (0, 1)]

    def beyond_ends(offset: Tensor, slope: Tensor) -> Tensor:
        """The tails' part in the integral of the normal density times exp(offset + slope x)."""
        centre, parts = mean + slope * variance, []
        for end, log_density_there in enumerate(at_ends):
            distance = magnitude(centre - end) / sd
            tail = pt.exp(log_density_there + offset + slope * end) / (distance + normal_excess(distance))
            parts.append(pt.switch(centre > end, -tail, tail))
        return parts[0] - parts[1]

    rate, remainder = 2 / time, beyond_ends(0.0, 0.0)
    # Paths that touch the lower or the upper boundary, and those that touch both in either order.
    for sign, offset, slope in (
        (-1, 0.0, -start * rate),
        (-1, (start - 1) * rate, (1 - start) * rate),
        (1, (start - 1) * rate, -rate),
        (1, -(start + 1) * rate, rate),
    ):
        centre = mean + slope * variance
        whole = pt.exp(offset + 0.5 * slope * (mean + centre) - log_height)
        remainder += sign * (pt.switch((centre > 0) & (centre <= 1), whole, 0.0) + beyond_ends(offset, slope))
    return log_height, remainder


def _log_survival_by_waves(time: Tensor, start: Tensor, mean: Tensor, variance: Tensor) -> Tensor:
    """Gauss-Legendre quadrature of the driftless position's sine series, reweighted for the drift."""
    sine, cosine = _sine_and_cosine(start)
    sines = [0.0, sine]
    while len(sines) <= _TAIL_WAVES:
        sines.append(2 * cosine * sines[-1] - sines[-2])
    decay = -0.5 * math.pi**2 * time
    waves = {k: sines[k] * pt.exp((k * k - 1) * decay) for k in range(1, _TAIL_WAVES + 1)}

    # The log weight is quadratic in the distance from the middle, and greatest at one end.
    curvature, slope = 0.5 * (1 / time - 1 / variance), (0.5 - start) / time - (0.5 - mean) / variance
    middle = 0.5 * (pt.sqr(0.5 - start) / time - pt.sqr(0.5 - mean) / variance)
    rise = 0.25 * curvature + 0.5 * magnitude(slope)
    total: Tensor = 0.0
    for node, weight in zip(*np.polynomial.legendre.leggauss(_TAIL_NODES), strict=True):
        if (x := float(node) / 2) > 0:
            odd, even = (
                sum(weight * math.sin(k * math.pi * (0.5 + x)) * waves[k] for k in list(waves)[first::2])
                for first in (0, 1)
            )
            level = curvature * (x * x) - rise
            total += (odd + even) * pt.exp(level + slope * x) + (odd - even) * pt.exp(level - slope * x)
    return pt.log(total * pt.sqrt(time / variance)) + decay + middle + rise
