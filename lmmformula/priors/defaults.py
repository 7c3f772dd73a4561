"""Default priors: Student t distributions, scaled to the response and to each predictor."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..designs.records import Matrix
from .syntax import NamedDistribution

COEFFICIENT_WIDTH = 2.5  # in units of a large but plausible difference


def wide_prior(centre: float, scale: float, df: float = 3.0) -> NamedDistribution:
    """Rounded to three digits of the scale, so that the prior that is printed is the one that is sampled."""
    digits = 2 - math.floor(math.log10(scale))
    return NamedDistribution(
        "student_t", (float(df), round(float(centre), digits) + 0.0, round(float(scale), digits))
    )


@dataclass(frozen=True)
class Geometry:
    """How a matrix's coefficients answer to changes in the predictor that they make up."""

    means: NDArray[np.float64]  # of the columns; zero for an intercept, and if nothing is centred
    # How far each coefficient can move while the predictor moves by about one. It allows for correlated
    # columns: a main effect beside an interaction with the calendar year must be free to be huge.
    reach: NDArray[np.float64]
    level: NDArray[np.float64]  # the coefficients that make the predictor one everywhere, or zeros


def geometry(matrix: Matrix, *, centred: bool = False) -> Geometry:
    shares = np.bincount(matrix.index, minlength=len(matrix.values)) / len(matrix.index)
    means = shares @ matrix.values * (np.arange(len(matrix.names)) > 0) * centred
    if not matrix.names:
        return Geometry(means, means, means)
    columns = (matrix.values - means) * np.sqrt(shares)[:, None]
    sizes = np.linalg.norm(columns, axis=0)
    sizes[sizes == 0] = 1.0
    inverse = np.linalg.pinv(np.linalg.qr(columns / sizes, mode="r"), rtol=1e-10) / sizes[:, None]
    reach = np.linalg.norm(inverse, axis=1)
    level = inverse @ (inverse.T @ (np.sqrt(shares) @ columns))
    is_exact = np.allclose((matrix.values - means) @ level, 1.0, atol=1e-3)
    level = np.where(is_exact & (np.abs(level) > 1e-4 * reach), level, 0.0)
    return Geometry(means, np.where(reach > 0, reach, 1 / sizes), level)
