"""One linear ballistic accumulator's finishing time (Brown and Heathcote, 2008).

To finish at time t from a start k, the drift must be z = ((b - k) / t - v) / s SDs above its mean. Over the
starts, z covers a range, and the density and the survivor function are means over that range. The usual
closed forms subtract nearly equal numbers in the tails. Here each is written through the normal's mean
excess, and scaled by the normal density at the end of the range that is nearest to zero.
"""

import math
from typing import NamedTuple

import pytensor.tensor as pt

from lmmformula.numerics.special import LOG_SQRT_2PI, Tensor, magnitude, normal_excess

_PEAK = math.exp(-LOG_SQRT_2PI)
_NARROW = 0.01  # below this, a series about the range's middle replaces the difference of its ends


class Accumulator(NamedTuple):
    drift: Tensor
    sd: Tensor
    start_range: Tensor  # A
    gap: Tensor  # the threshold b, less A


class _End(NamedTuple):
    """The normal distribution at one point, scaled. Tail and excess are negative on the left of zero."""

    height: Tensor
    tail: Tensor
    excess: Tensor


def _end(z: Tensor, nearest: Tensor) -> _End:
    excess = pt.switch(z < 0, -1.0, 1.0) * normal_excess(magnitude(z))
    height = _PEAK * pt.exp(0.5 * (nearest - z) * (nearest + z))
    return _End(height, height / (z + excess), excess)


def _range(time: Tensor, x: Accumulator) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """The ends of z's range, its width, and whether it is so narrow that both ends are its middle."""
    low, width = (x.gap / time - x.drift) / x.sd, x.start_range / time / x.sd
    is_narrow = width * (1 + abs(low)) < _NARROW
    middle = low + 0.5 * width
    return pt.switch(is_narrow, middle, low), pt.switch(is_narrow, middle, low + width), width, is_narrow


def _nearest_to_zero(low: Tensor, high: Tensor) -> Tensor:
    return pt.switch(low > 0, low, pt.switch(high < 0, high, 0.0))


def _positive_share(x: Accumulator) -> tuple[Tensor, Tensor]:
    """P(drift > 0), as a factor and the log of another."""
    z = -x.drift / x.sd
    nearest = pt.switch(z > 0, z, 0.0)
    return pt.switch(z < 0, 1.0, 0.0) + _end(z, nearest).tail, -0.5 * nearest * nearest


def _finish(scaled: Tensor, nearest: Tensor, x: Accumulator, truncated: bool) -> Tensor:
    share, log_share = _positive_share(x) if truncated else (1.0, 0.0)
    return pt.log(scaled / share) - 0.5 * nearest * nearest - log_share


def log_density(time: Tensor, x: Accumulator, *, truncated: bool) -> Tensor:
    """Of finishing at `time`. `truncated` drifts are positive."""
    low, high, width, is_narrow = _range(time, x)
    nearest = _nearest_to_zero(low, high)
    first, last = _end(low, nearest), _end(high, nearest)
    slowest, fastest = x.gap / time, (x.gap + x.start_range) / time
    ends = first.tail * (slowest + x.sd * first.excess) - last.tail * (fastest + x.sd * last.excess)
    wide = (ends + pt.switch((low < 0) & (high >= 0), x.drift, 0.0)) / width
    middle = 0.5 * (slowest + fastest)
    narrow = first.height * (middle + width * width / 24 * (middle * (low * low - 1) - 2 * x.sd * low))
    return _finish(pt.switch(is_narrow, narrow, wide) / time / x.sd, nearest, x, truncated)


def log_survival(time: Tensor, x: Accumulator, *, truncated: bool) -> Tensor:
    """Of not having finished by `time`."""
    low, high, width, is_narrow = _range(time, x)
    floor = -x.drift / x.sd
    nearest = _nearest_to_zero(floor, high) if truncated else pt.switch(high < 0, high, 0.0)
    first, last = _end(low, nearest), _end(high, nearest)
    wide = (last.tail * last.excess - first.tail * first.excess) / width
    narrow = -first.tail - width * width / 24 * low * first.height
    right_of_zero = pt.switch(low >= 0, 1.0, pt.switch(high >= 0, high / width, 0.0))
    whole = (
        pt.switch(floor < 0, right_of_zero, 0.0) + _end(floor, nearest).tail if truncated else right_of_zero
    )
    return _finish(whole + pt.switch(is_narrow, narrow, wide), nearest, x, truncated)
