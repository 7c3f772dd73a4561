"""Shares of a whole, `cbind(a, b, c)`, with means as in the categorical family and precision `phi`."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pytensor.tensor as pt
from numpy.typing import ArrayLike
from scipy import special

from lmmformula.designs import Design
from lmmformula.errors import DataError, name_rows
from lmmformula.numerics.special import Tensor

from . import categorical
from .base import checks
from .base.family import Family, Outcome, Parameter, positive_parameter
from .base.scales import Scale, precision
from .base.values import Values

_ROUNDING = 0.005  # of a share that was saved with two decimals


def share_names(count: int) -> list[str]:
    """The outcome's columns, in the order of its labels."""
    return ["y", *(f"y[{k}]" for k in range(2, count + 1))]


def read(design: Design) -> Outcome:
    columns = design.outcome.columns
    if len(columns) < 2:
        raise design.formulas.left.error("the dirichlet family takes a column a share, as in cbind(a, b, c).")
    labels = [column.text for column in columns]
    categorical.refuse_category_count("cbind()", len(labels), "dirichlet")
    shares = np.array([checks.numbers(column, "dirichlet") for column in columns])
    for column, share in zip(columns, shares, strict=True):
        remedy = "Merge a category that is sometimes empty with another."
        checks.refuse_rows(
            column, share <= 0, "the dirichlet family needs positive shares", "is 0 or less", remedy
        )
    totals = shares.sum(axis=0)
    if (is_bad := np.abs(totals - 1) > min(_ROUNDING * len(labels), 0.05)).any():
        raise DataError(
            f"the dirichlet family needs shares that sum to 1, but {' + '.join(labels)} does not in "
            f"{name_rows(columns[0].values.index, is_bad)}. Divide each share by its row's total."
        )
    named = dict(zip(share_names(len(labels)), shares / totals, strict=True))
    return categorical.against_reference(named, labels, "the shares")


def scales(outcome: Outcome, links: Mapping[str, str]) -> dict[str, Scale]:
    shares = np.array([outcome.columns[name] for name in share_names(len(outcome.labels))])
    means, variance = shares.mean(axis=1), float(shares.var(axis=1).sum())
    phi = max(float(means @ (1 - means)) / (variance or 1.0) - 1, 1.0)
    spreads = np.log(shares[1:] / shares[0]).std(axis=1)
    odds = {
        name: replace(scale, effect=min(float(spread) or 1.0, scale.effect))
        for (name, scale), spread in zip(categorical.log_odds_scales(outcome).items(), spreads, strict=True)
    }
    return odds | {"phi": precision(phi, links["phi"])}


def logp(v: Values) -> Tensor:
    etas = categorical.log_odds(v)
    log_unit, total = v.log("phi") - categorical.log_total_odds(etas), pt.gammaln(v.phi)
    for name, eta in zip(share_names(len(etas) + 1), (0.0, *etas), strict=True):
        alpha = pt.exp(eta + log_unit)
        total += (alpha - 1) * pt.log(v[name]) - pt.gammaln(alpha)
    return total


def simulate(rng: np.random.Generator, v: Values) -> dict[str, ArrayLike]:
    alpha = np.maximum(categorical.probabilities(v) * np.expand_dims(v.phi, -1), 1e-300)
    # Gamma draws on the log scale, since with small shapes all of a row's can round to zero.
    log_parts = np.log(rng.gamma(alpha + 1)) - rng.standard_exponential(alpha.shape) / alpha
    return {"y": np.maximum(special.softmax(log_parts, axis=-1), 1e-300)}


DIRICHLET: Family = Family(
    name="dirichlet",
    parameters=(Parameter("mu", ("logit",)), positive_parameter("phi")),
    read=read,
    specialise=lambda outcome: categorical.with_categories(DIRICHLET, outcome),
    scales=scales,
    logp=logp,
    simulate=simulate,
    has_one_mode=True,
    mean=categorical.probabilities,
)
