"""The linear ballistic accumulator: the rows of a set race, and the first to finish is the response.

Each starts uniformly between 0 and `A`, and rises to the threshold `A + B` at a normal rate with mean `mu`
and SD `sv`. `lba` truncates the rates at zero. `lba_untruncated` asks only that one rate be positive.
In `lba_softmax`, `mu` is a utility and the mean rates are the softmax of the set's utilities.
"""

import math
from collections.abc import Callable, Mapping
from functools import reduce

import numpy as np
import pytensor.tensor as pt
from scipy import special

from lmmformula.designs import Design
from lmmformula.errors import Error
from lmmformula.numerics.special import Tensor
from lmmformula.responses.choosing import cancelled_columns, cancelled_note, log_shares, read_timed_choice

from ...notes import with_paper_form
from ..base import checks
from ..base.contaminants import earliest_decision, ndt_ceiling, ndt_scale, with_contaminant
from ..base.family import Array, Family, Outcome, Parameter, positive_parameter
from ..base.scales import Scale, positive, probability
from ..base.values import Values, mark_largest, stacked
from .accumulator import Accumulator, log_density, log_survival
from .mean_times import mean_race_time


def _read(design: Design, name: str) -> Outcome:
    column = checks.the_response(design, name)
    times = checks.above_zero(column, name)
    won, sets = read_timed_choice(design, times)
    settings = {"ndt_ceiling": ndt_ceiling(design, column, times)}
    pinned = cancelled_columns(design, sets) if name == "lba_softmax" else {}
    notes: tuple[str, ...] = (
        with_paper_form(
            "Starts are uniform from 0 to A, and the threshold is A + B.",
            "The starting points were uniformly distributed.",
        ),
        *cancelled_note(pinned),
    )
    # Multiplying every rate and distance by one number changes nothing, so one of them must be fixed.
    spread, fixed = design.matrices.predictors.get("sv"), design.formulas.fixed
    if spread and spread.has_intercept and name != "lba_softmax" and not fixed.keys() & {"A", "B"}:
        pinned["sv"] = frozenset({"Intercept"})
        notes += ("sv is 1 where its predictors are 0, which sets the scale.",)
    return Outcome({"y": times, "dec": won}, settings, notes=notes, sets=sets, pinned=pinned)


def _scales(outcome: Outcome, links: Mapping[str, str], drift: float, sv: float) -> dict[str, Scale]:
    """The distances follow from a typical drift and the times, whatever their unit."""
    distance = 1.3 * drift * (float(np.median(outcome.columns["y"])) - 0.6 * earliest_decision(outcome))
    return {
        "mu": Scale(drift, drift, sv),
        "A": positive(0.6 * distance, links["A"], log_unit=0.3),
        "B": positive(0.7 * distance, links["B"], log_unit=0.4),
        "ndt": ndt_scale(outcome, links["ndt"], 0.6, log_unit=0.3),
        "sv": positive(sv, links["sv"], log_unit=0.3),
    }


def _softmax_scales(outcome: Outcome, links: Mapping[str, str]) -> dict[str, Scale]:
    assert outcome.sets is not None
    return _scales(outcome, links, 1 / outcome.sets.shape[1], 0.25) | {"mu": probability(0.5, "logit")}


def _no_mean(v: Values) -> Array:
    raise Error(
        "lba_untruncated's time has no finite mean, because the only positive rate can be close to zero. "
        "Simulate responses with kind='response', or ask for a parameter such as dpar='mu'."
    )


def _family(
    name: str, drifts: Callable[[Values], list[Tensor]], *, truncated: bool, sv: float | None
) -> Family:
    def accumulators(v: Values) -> list[Accumulator]:
        return [Accumulator(x, a.sv, a.A, a.B) for a, x in zip(v.alternatives, drifts(v), strict=True)]

    def logp(v: Values) -> Tensor:
        time, (winner, *losers) = v.y - v.ndt, accumulators(v)
        total = log_density(time, winner, truncated=truncated)
        for a, loser in zip(v.alternatives[1:], losers, strict=True):
            total += pt.switch(a.present > 0, log_survival(time, loser, truncated=truncated), 0.0)
        if not truncated:
            total -= pt.log(sum(_first_positive(v)))
        # An identity link can take a distance below zero.
        is_possible = reduce(pt.and_, ((a.A >= 0) & (a.B > 0) for a in v.alternatives), time > 0)
        return pt.switch(is_possible, total, -math.inf)

    def simulate(rng: np.random.Generator, v: Values) -> dict[str, Array]:
        signs: list[Tensor] = [1] * len(v.alternatives) if truncated else _signs(rng, v)
        speeds = stacked(v, [_speed(rng, *x) for x in zip(accumulators(v), signs, strict=True)], 0.0)
        times = v.to_rows([1 / speeds.max(axis=0)] * len(speeds)) + v.ndt
        return {"y": times, "dec": mark_largest(v, speeds)}

    def mean_time(v: Values) -> Array:
        parts = [x for a, own in zip(v.alternatives, accumulators(v), strict=True) for x in (*own, a.present)]
        by_slot = np.stack(np.broadcast_arrays(*parts))
        times = mean_race_time(by_slot.reshape(len(v.alternatives), 5, *by_slot.shape[1:]).swapaxes(0, 1))
        return v.to_rows([times] * len(v.alternatives)) + v.ndt

    race = Family(
        name=name,
        title="linear ballistic accumulator",
        meaning="the drift rate",
        words={
            "A": "range of starting points",
            "B": "gap from the highest start to the threshold",
            "threshold": "threshold",
        },
        parameters=(
            Parameter("mu", ("identity", "log") if sv else ("identity",)),
            *(positive_parameter(parameter) for parameter in ("A", "B", "ndt")),
            positive_parameter("sv", default=sv),
        ),
        read=lambda design: _read(design, name),
        scales=_drift_scales if sv else _softmax_scales,
        logp=logp,
        simulate=simulate,
        is_smooth_in_time=True,
        mean=mean_time if truncated else _no_mean,
        terms=("dec", "set"),
        target_accept=0.95,
        derived={"threshold": lambda v: v.A + v.B},
    )
    return with_contaminant(race)


def _drift_scales(outcome: Outcome, links: Mapping[str, str]) -> dict[str, Scale]:
    scales = _scales(outcome, links, 1.5, 1.0)
    return scales | ({"mu": positive(1.5, "log")} if links["mu"] == "log" else {})


def _first_positive(v: Values) -> list[Tensor]:
    """The chance that each accumulator is the first in its set with a positive rate."""
    chances, none_yet = [], 1.0
    for a in v.alternatives:
        chances.append(none_yet * a.present * v.xp.ndtr(a.mu / a.sv))
        none_yet = none_yet - chances[-1]
    return chances


def _signs(rng: np.random.Generator, v: Values) -> list[Array]:
    """Each rate's sign, given that one is positive: -1 before the first that is, and 0 (either) after."""
    totals = np.cumsum(stacked(v, _first_positive(v), 0.0), axis=0)
    first = (totals < rng.random(totals.shape[1:]) * totals[-1]).sum(axis=0)
    return [np.select([slot < first, slot == first], [-1, 1]) for slot in range(len(totals))]


def _speed(rng: np.random.Generator, x: Accumulator, sign: Array | int) -> Array:
    """One over a random finishing time, or 0 where the rate's `sign` is negative."""
    drift, sd, start_range, gap, sign = np.broadcast_arrays(*x, sign)
    log_kept = np.where(sign > 0, special.log_ndtr(drift / sd), 0.0)
    rate = drift - sd * special.ndtri_exp(log_kept - rng.standard_exponential(drift.shape))
    return (sign >= 0) * rate / (gap + start_range * rng.random(drift.shape))


def _own_drifts(v: Values) -> list[Tensor]:
    return [a.mu for a in v.alternatives]


LBA = _family("lba", _own_drifts, truncated=True, sv=1.0)
LBA_UNTRUNCATED = _family("lba_untruncated", _own_drifts, truncated=False, sv=1.0)
LBA_SOFTMAX = _family("lba_softmax", lambda v: [v.xp.exp(x) for x in log_shares(v)], truncated=True, sv=None)
