"""Make one skewed coordinate normal, such as a log SD near zero."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from ..arrays import Floats

_KNOTS = np.array([-2.2, -1.6, -0.8, 0.0, 0.8, 1.6, 2.2])
_FAR = np.array([2.8, 3.5, 4.5, 6.0])


def _continued(inner: Floats, below: Floats, above: Floats) -> Floats:
    """With knots at these distances beyond the ends, and far-off ones that continue the last pieces."""
    x = np.r_[inner[0] + below[::-1], inner, inner[-1] + above]
    return np.r_[x[0] - 1e4 * (x[1] - x[0]), x, x[-1] + 1e4 * (x[-1] - x[-2])]


@dataclass(frozen=True)
class Straightener:
    """A piecewise linear map."""

    knots: Floats
    images: Floats

    @classmethod
    def fitted(cls, draws: Floats, weights: Floats | None = None) -> "Straightener":
        """It keeps the draws' median and the width of their bulk."""
        order = np.argsort(draws)
        shares = np.ones(len(draws)) if weights is None else weights[order]
        knots = np.interp(special.ndtr(_KNOTS) * shares.sum(), shares.cumsum() - shares / 2, draws[order])
        images = knots[3] + (knots[4] - knots[2]) / 1.6 * _KNOTS
        return cls(*(_continued(x, np.empty(0), np.empty(0)) for x in (knots, images)))

    def with_exponential_tails(self) -> "Straightener":
        """For a proposal, whose tails must not be lighter than those of a log SD or a correlation's logit."""
        knots, images = self.knots[1:-1], self.images[1:-1]
        depths = special.log_ndtr(-np.r_[_KNOTS[-2:], _FAR])
        further = (depths[2:] - depths[1]) / (depths[1] - depths[0])
        step = (images[-1] - images[-2]) / (_KNOTS[-1] - _KNOTS[-2])
        return Straightener(
            _continued(knots, (knots[0] - knots[1]) * further, (knots[-1] - knots[-2]) * further),
            _continued(images, -step * (_FAR - _KNOTS[-1]), step * (_FAR - _KNOTS[-1])),
        )

    def apply(self, x: Floats) -> Floats:
        return np.interp(x, self.knots, self.images)

    def invert(self, images: Floats) -> Floats:
        return np.interp(images, self.images, self.knots)

    def log_slope(self, x: Floats) -> Floats:
        piece = np.searchsorted(self.knots[1:-1], x)
        return np.log(np.diff(self.images) / np.diff(self.knots))[piece]
