"""Guesses among response times, for the families whose times cannot come before `ndt`.

Without them one anticipation drags `ndt` down to its own time, and every other parameter follows. A share
`contaminant` of the trials are guesses, with any answer equally often. A share `anticipation` of those
come early, and the rest are lapses of attention. Both kinds are scaled by the median, which no single trial
can move. Neither is dense among the ordinary times, where it would explain the errors away.
With `guess_limit = 2`, all guesses are uniform up to 2.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np
import pytensor.tensor as pt
from scipy import special

from lmmformula.designs import Design
from lmmformula.designs.records import Column
from lmmformula.errors import name_rows, warn
from lmmformula.numerics.special import Tensor, log_add, ndtr

from . import checks
from .family import Array, Family, Outcome, probability_parameter
from .links import LINKS
from .scales import Scale, positive, probability
from .values import ABSENT, Values, mark_largest, stacked

_ANTICIPATION = 0.2  # of the median time
_EARLY = 1 / 3  # medians in the scale of the anticipations' half-normal distribution
_LATE = 3  # medians in that of the lapses' log-logistic distribution, whose shape is 2
_GUESSING = (0.15, 0.35)  # shares of fast guesses from which the search for the best mode also starts


def has_contaminant(design: Design) -> bool:
    return design.formulas.fixed.get("contaminant") != 0


def ndt_ceiling(design: Design, column: Column, times: Array) -> float:
    """The bound that the answered `times` put on the non-decision time. With guesses there is none."""
    if has_contaminant(design):
        return math.inf
    limit, remedy = _ANTICIPATION * float(np.nanmedian(times)), 'remove "contaminant = 0"'
    if (ndt := design.formulas.fixed.get("ndt")) is not None:
        needs = f"ndt is fixed at {ndt:g}, and every response must come later"
        checks.refuse_rows(column, times <= ndt, needs, "does not", f"Lower it, or {remedy}.")
    elif (times < limit).any():
        warn(
            f"'{column.text}' is under {limit:.2g} in {name_rows(column.values.index, times < limit)}, down "
            f"to {np.nanmin(times):g}. Such anticipations cap ndt, and so distort the other parameters. To "
            f"model them as guesses, {remedy}. To drop them, give "
            f"exclude={{'anticipations': '{column.text} < {1.5 * limit:.2g}'}}."
        )
    return float(np.nanmin(times))


def earliest_decision(outcome: Outcome) -> float:
    """A time that few decisions undercut."""
    return min(outcome.settings["ndt_ceiling"], float(np.quantile(outcome.columns["y"], 0.05)))


def ndt_scale(outcome: Outcome, link: str, share: float, log_unit: float) -> Scale:
    """For a non-decision time that is typically this `share` of the earliest decision's time."""
    times, ceiling = outcome.columns["y"], outcome.settings["ndt_ceiling"]
    prior = f"uniform(0, {min(ceiling, float(np.median(times)))!r})"
    scale = positive(share * earliest_decision(outcome), link, log_unit=log_unit, prior=prior, upper=ceiling)
    if math.isfinite(ceiling):
        return scale
    # Many fast guesses also fit, far worse, as decisions after a tiny ndt. These starts lie above them.
    return replace(
        scale, starts=tuple(LINKS[link].forward(share * np.quantile(times, np.add(_GUESSING, 0.05))))
    )


def with_contaminant(family: Family, density: Callable[[Values], Tensor] | None = None) -> Family:
    """`density` is the exponential of the family's `logp`, if that has a quicker form."""

    def read(design: Design) -> Outcome:
        outcome = family.read(design)
        return _with_guesses(design, outcome) if has_contaminant(design) else outcome

    def scales(outcome: Outcome, links: Mapping[str, str]) -> dict[str, Scale]:
        share = probability(0.02, links["contaminant"], unit=0.4, prior="beta(1, 9)")
        starts = tuple(LINKS[links["contaminant"]].forward(np.array(_GUESSING)))
        early = {"anticipation": probability(0.5, links.get("anticipation", "logit"), unit=0.5)}
        return {**family.scales(outcome, links), **early, "contaminant": replace(share, starts=starts)}

    def logp(v: Values) -> Tensor:
        if not v.has("contaminant"):
            return family.logp(v)
        decided = density(v) if density else pt.switch(v.y > v.ndt, pt.exp(family.logp(v)), 0.0)
        guessed = v.column("guess_height") * _guess_density(v, v.y * v.column("guess_rate"))
        return pt.log((1 - v.contaminant) * decided + v.contaminant * guessed)

    def tails(v: Values, x: Tensor) -> tuple[Tensor, Tensor]:
        assert family.tails
        below, above = family.tails(v, x)
        if not v.has("contaminant"):
            return below, above
        share = _guess_cdf(v, x * v.column("guess_rate"))
        decided, guessed = v.log1m("contaminant"), v.log("contaminant")
        return (
            pt.switch(x > 0, log_add(decided + below, guessed + pt.log(share)), -math.inf),
            log_add(decided + above, guessed + pt.log1p(-share)),
        )

    def simulate(rng: np.random.Generator, v: Values) -> dict[str, Array]:
        decided = dict(family.simulate(rng, v))
        if not v.has("contaminant"):
            return decided
        shape = np.shape(decided["y"])
        chance, place, kind = rng.random((3, *shape))
        guessed = {"dec": rng.integers(2, size=shape)}
        if v.wiring.slots:  # a set is guessed as a whole
            slots = v.alternatives
            sets = np.broadcast_shapes(np.shape(slots[0].ndt), slots[0].present.shape)
            chance, place, kind = (v.to_rows([rng.random(sets)] * len(slots)) for _ in range(3))
            guessed["dec"] = mark_largest(v, stacked(v, [rng.random(sets) for _ in slots], -1.0))
        guessed["y"] = v.guess_unit * _guess_times(v, kind, 1 - place)
        return {name: np.where(chance < v.contaminant, guessed[name], x) for name, x in decided.items()}

    def mean(v: Values) -> Array:
        if not v.has("contaminant"):
            return family.mean(v)
        guessed = v.guess_unit * _guess_mean(v)
        return (1 - v.contaminant) * family.mean(v) + v.contaminant * guessed

    def specialise(outcome: Outcome) -> Family:
        early = (probability_parameter("anticipation"),) if outcome.settings.get("anticipates") else ()
        return replace(whole, parameters=(*whole.parameters, *early), specialise=None)

    whole = replace(
        family,
        parameters=(
            *family.parameters,
            replace(probability_parameter("contaminant", 0.0), implied="participants"),
        ),
        options=(*family.options, "guess_limit", "guess_scale"),
        read=read,
        scales=scales,
        logp=logp,
        tails=tails if family.tails else None,
        simulate=simulate,
        mean=mean,
        specialise=specialise,
    )
    return whole


def _guess_density(v: Values, time: Tensor) -> Tensor:
    """This and the next three measure time in the median, or in the limit of uniform guesses."""
    if not v.anticipates:
        return 1.0
    early = math.sqrt(2 / math.pi) / _EARLY * pt.exp(-0.5 * pt.sqr(time / _EARLY))
    late = 2 * time / pt.sqr(_LATE + time * time / _LATE)
    return v.anticipation * early + (1 - v.anticipation) * late


def _guess_cdf(v: Values, time: Tensor) -> Tensor:
    if not v.anticipates:
        return pt.clip(time, 0.0, 1.0)
    early, late = 1 - 2 * ndtr(-time / _EARLY), time * time / (_LATE**2 + time * time)
    return v.anticipation * early + (1 - v.anticipation) * late


def _guess_times(v: Values, kind: Array, share: Array) -> Array:
    """From two arrays of uniform draws."""
    if not v.anticipates:
        return share
    return np.where(kind < v.anticipation, -_EARLY * special.ndtri(share / 2), _LATE * np.sqrt(1 / share - 1))


def _guess_mean(v: Values) -> Array | float:
    if not v.anticipates:
        return 0.5
    return v.anticipation * _EARLY * math.sqrt(2 / math.pi) + (1 - v.anticipation) * _LATE * math.pi / 2


def _with_guesses(design: Design, outcome: Outcome) -> Outcome:
    times, limit = outcome.columns["y"], design.formulas.fixed.get("guess_limit")
    for name in ("guess_limit", "guess_scale"):
        if design.formulas.fixed.get(name, 1) <= 0:
            raise design.formulas.error(name, f"{name} is a time, and must be above 0.")
    if limit is None:
        unit = design.formulas.fixed.get("guess_scale", float(np.nanmedian(times)))
        early, late = (f"{float(f'{time:.2g}'):,g}" for time in (2 * _EARLY * unit, unit))
        how = f"anticipations, mostly under {early}, or lapses, mostly over {late}"
    else:
        unit, how = limit, f"at times that are uniform from 0 to {limit:g}"
        needs = f"guess_limit is {limit:g}, and no response can come later"
        column = design.outcome.columns[0]
        checks.refuse_rows(column, times > limit, needs, "does", "Raise it, or leave it out.")
    answers = np.full(len(times), 1.0 + ("dec" in outcome.columns))
    if outcome.sets is not None:
        is_present = outcome.sets != ABSENT
        answers[outcome.sets[is_present]] = np.repeat(is_present.sum(axis=1), is_present.sum(axis=1))
    columns = {"guess_height": 1 / (unit * answers), "guess_rate": np.full(len(times), 1 / unit)}
    return replace(
        outcome,
        columns={**outcome.columns, **columns},
        settings={**outcome.settings, "guess_unit": unit, "anticipates": limit is None},
        learnt={} if {"guess_limit", "guess_scale"} & {*design.formulas.fixed} else {"guess_scale": unit},
        notes=(*outcome.notes, f"Contaminants are guesses: {how}."),
    )
