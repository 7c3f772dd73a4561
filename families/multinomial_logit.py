"""One choice among the rows of a set, with the softmax of their utilities as its probabilities."""

import numpy as np

from lmmformula.designs import Design
from lmmformula.responses.choosing import cancelled_columns, cancelled_note, log_shares, read_choice

from .base import checks
from .base.family import Array, Family, Outcome, Parameter
from .base.scales import probability
from .base.values import Values, mark_largest, stacked


def read(design: Design) -> Outcome:
    chosen, sets = read_choice(design, checks.the_response(design, "multinomial_logit"))
    pinned = cancelled_columns(design, sets)
    return Outcome({"y": chosen}, notes=cancelled_note(pinned), sets=sets, pinned=pinned)


def simulate(rng: np.random.Generator, v: Values) -> dict[str, Array]:
    return {"y": mark_largest(v, stacked(v, [rng.gumbel(a.mu) for a in v.alternatives], -np.inf))}


MULTINOMIAL_LOGIT = Family(
    name="multinomial_logit",
    meaning="the utility",
    parameters=(Parameter("mu"),),
    read=read,
    scales=lambda outcome, links: {"mu": probability(0.5, "logit")},
    logp=lambda v: log_shares(v)[0],
    simulate=simulate,
    has_one_mode=True,
    mean=lambda v: v.to_rows([np.exp(x) for x in log_shares(v)]),
    terms=("set",),
    discrete=True,
)
