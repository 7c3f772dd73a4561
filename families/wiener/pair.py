"""A diffusion between the two rows of a set: the drift is their utilities' difference, from midway."""

import math
from collections.abc import Mapping

import numpy as np

from lmmformula.designs import Design
from lmmformula.numerics.special import Tensor
from lmmformula.responses.choice_sets import refuse_sets
from lmmformula.responses.choosing import cancelled_columns, cancelled_note, read_timed_choice

from ..base import checks
from ..base.contaminants import ndt_ceiling, ndt_scale, with_contaminant
from ..base.family import Array, Family, Outcome, Parameter, positive_parameter
from ..base.scales import Scale, positive
from ..base.values import ABSENT, Values
from .first_passage import log_density
from .passage_times import draw_passages, mean_decision_time
from .reading import read_seconds


def read(design: Design) -> Outcome:
    column = checks.the_response(design, "wiener_pair")
    times = read_seconds(column, "wiener_pair")
    chosen, sets = read_timed_choice(design, times)
    remedy = "A diffusion decides between two. For more, use the lba_softmax family."
    refuse_sets(design.outcome, sets, (sets != ABSENT).sum(axis=1) > 2, "more than two rows", remedy)
    pinned = cancelled_columns(design, sets)
    settings = {"ndt_ceiling": ndt_ceiling(design, column, times)}
    return Outcome(
        {"y": times, "dec": chosen}, settings, notes=cancelled_note(pinned), sets=sets, pinned=pinned
    )


def scales(outcome: Outcome, links: Mapping[str, str]) -> dict[str, Scale]:
    size = math.sqrt(np.median(outcome.columns["y"]))
    return {
        "mu": Scale(0.0, 1 / size, 1 / size),
        "bs": positive(2 * size, links["bs"], log_unit=0.4),
        "ndt": ndt_scale(outcome, links["ndt"], 0.7, log_unit=0.5),
    }


def _drift(v: Values) -> Tensor:
    first, second = v.alternatives
    return first.mu - second.mu


def simulate(rng: np.random.Generator, v: Values) -> dict[str, Array]:
    first = v.alternatives[0]
    time, upper = draw_passages(rng, _drift(v), first.bs, first.ndt, 0.5)
    return {"y": v.to_rows([time, time]), "dec": v.to_rows([1.0 * upper, 1.0 - upper])}


def mean_time(v: Values) -> Array:
    return v.ndt + v.to_rows([mean_decision_time(_drift(v), v.alternatives[0].bs, np.array(0.5))] * 2)


WIENER_PAIR = with_contaminant(
    Family(
        name="wiener_pair",
        title="Wiener diffusion",
        meaning="the drift rate",
        parameters=(Parameter("mu"), positive_parameter("bs"), positive_parameter("ndt")),
        read=read,
        scales=scales,
        # The chosen row comes first, so its boundary is the upper one.
        logp=lambda v: log_density(v.y, np.float64(1), _drift(v), v.bs, v.ndt, np.float64(0.5)),
        simulate=simulate,
        is_smooth_in_time=True,
        mean=mean_time,
        terms=("dec", "set"),
        target_accept=0.95,
    )
)
