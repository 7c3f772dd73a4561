"""One of two answers. The second level, or the larger number, is the event."""

import numpy as np
import pytensor.tensor as pt
from numpy.typing import ArrayLike

from lmmformula.designs import Design

from ..notes import with_paper_form
from .base import checks
from .base.family import Family, Outcome, probability_parameter
from .base.scales import probability
from .base.values import Values


def read(design: Design) -> Outcome:
    column = checks.the_response(design, "bernoulli")
    y, labels = checks.two_levels(column, "the bernoulli family needs")
    note = with_paper_form(
        f"The event is {column.text}: {labels[1]}, not {labels[0]}.",
        f"The predicted probability was that of {column.text} being {labels[1]} rather than {labels[0]}.",
    )
    return Outcome({"y": y}, labels=labels, notes=(note,))


def simulate(rng: np.random.Generator, v: Values) -> dict[str, ArrayLike]:
    return {"y": rng.binomial(1, v.mu)}


BERNOULLI = Family(
    name="bernoulli",
    parameters=(probability_parameter("mu"),),
    read=read,
    scales=lambda outcome, links: {"mu": probability(0.5, links["mu"])},
    logp=lambda v: pt.switch(v.y > 0, v.log("mu"), v.log1m("mu")),
    simulate=simulate,
    has_one_mode=True,
    discrete=True,
)
