"""A psychometric curve: P(answer) = guess + (1 - guess - lapse) F((level - PSE) / noise).

Every curve F has median 0 and SD 1, so the PSE and the noise mean the same whichever is chosen.
"""

import math
from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pytensor.tensor as pt
from numpy.typing import ArrayLike
from pytensor.gradient import disconnected_grad

from lmmformula.designs import Design
from lmmformula.designs.records import Column, ResponseSide
from lmmformula.errors import DataError, warn
from lmmformula.formula import Formulas
from lmmformula.numerics.special import Tensor, log_ndtr

from ...notes import with_paper_form
from ..base import answer_coding, checks
from ..base.family import Array, Family, Outcome, Parameter, positive_parameter, probability_parameter
from ..base.links import LINKS, NUMERIC, SYMBOLIC, Link
from ..base.scales import Scale, positive
from ..base.values import Values
from ..binomial import count_logp
from .direction import find_direction

_EXAMPLE = "answer | stim(level) ~ ..."
_TYPICAL_LAPSE = 0.03
_LOWEST_CHANCE = 0.1


def read(design: Design) -> Outcome:
    response = design.outcome
    stimulus = checks.required_term(response, "stim", _EXAMPLE)
    is_counted = "trials" in response.terms or len(response.columns) == 2
    labels: tuple[str, ...] = ()
    if is_counted:
        y, trials = checks.successes_and_trials(design, "psychometric")
        notes = []
    else:
        column = checks.the_response(design, "psychometric")
        _refuse_proportions(column, stimulus)
        answer_coding.check_comparison(design, design.formulas.response[0])
        y, labels = checks.two_levels(column, "without trials(), the psychometric family needs")
        trials = np.ones(len(y))
        notes = [
            with_paper_form(
                f"The curve is the probability of {column.text}: {labels[1]}, not {labels[0]}.",
                f"The curve gave the probability of {column.text} being {labels[1]} rather than {labels[0]}.",
            )
        ]

    def encode(new: ResponseSide) -> dict[str, Array]:
        levels = checks.required_term(new, "stim", _EXAMPLE)
        if checks.is_labelled(levels):
            raise DataError(
                f"stim() needs the stimulus's level as a number, but '{levels.text}' holds labels."
            )
        x = checks.numbers(levels, "psychometric")
        return {"stim": x, "trials": checks.trials_of(new, "psychometric") if is_counted else np.ones(len(x))}

    x = encode(response)["stim"]
    if len(np.unique(x[trials > 0])) < 2:
        raise DataError(f"a curve needs at least two levels of the stimulus, but '{stimulus.text}' has one.")
    if y.sum() in (0, trials.sum()):
        raise DataError(
            f"every answer in '{response.columns[0].text}' is the same, so there is no curve to fit."
        )
    room = _room_between_asymptotes(design.formulas)
    direction = find_direction(design, x, y, trials)
    _check_floor(design, direction * x, y, trials, labels)
    if direction < 0:
        notes.append(f"The curve falls as {stimulus.text} rises: it is mirrored about the PSE.")
    notes.append(
        f"PSE (the curve's midpoint), SD (its noise) and JND are in units of {stimulus.text}. The JND is "
        "half the distance between the points 25% and 75% of the way from the curve's floor to its ceiling."
    )
    # The density reads the direction as a column, so that rising and falling curves share a compiled kernel.
    columns = {"y": y, "stim": x, "trials": trials, "direction": np.full(len(x), direction)}
    is_tied = bool({"guess", "lapse"} & design.formulas.tied.keys())
    settings = {"direction": direction, "is_counted": is_counted, "is_tied": is_tied, "room": room}
    return Outcome(columns, settings, labels, tuple(notes), encode=encode)


def _refuse_proportions(column: Column, stimulus: Column) -> None:
    values = column.values
    if values.dtype.kind == "f" and values.between(0, 1).all() and values.nunique() > 2:
        raise DataError(
            f"'{column.text}' holds proportions, which do not say how many trials are behind them. If n "
            f"counts those, write 'round({column.text} * n) | trials(n) + stim({stimulus.text}) ~ ...'."
        )


def _at_floor(oriented: Array, y: Array, trials: Array) -> tuple[float, float]:
    """The share of events at the tenth of the levels where the curve is lowest, and the trials there."""
    is_low = oriented <= np.quantile(oriented[trials > 0], 0.1)
    return y[is_low].sum() / trials[is_low].sum(), trials[is_low].sum()


def _check_floor(design: Design, oriented: Array, y: Array, trials: Array, labels: tuple[str, ...]) -> None:
    """A wrong floor shifts the PSE and every threshold, and nothing in the summary would show it."""
    formulas, (share, count) = design.formulas, _at_floor(oriented, y, trials)
    answer, guess = formulas.response[0], formulas.fixed.get("guess", 0.0)
    if share < guess - 4 * math.sqrt(guess * (1 - guess) / count):
        warn(
            f"guess is fixed at {guess:g}, but the answers go down to {share:.0%} at one end of the "
            "stimulus's range. guess is the curve's floor: 1 / n for accuracy among n alternatives, and "
            "near 0 for a yes or no."
        )
    is_accuracy = answer_coding.is_named_accuracy(answer, labels)
    if is_accuracy and share > _LOWEST_CHANCE and "guess" not in {*formulas.parameters, *formulas.tied}:
        warn(
            f"'{answer.text}' looks like accuracy, and is {share:.0%} at the hardest levels, but the curve "
            'goes down to 0. Give the chance level, as in "guess = 0.5" for two alternatives.'
        )


def _room_between_asymptotes(formulas: Formulas) -> float:
    """How much of the range from 0 to 1 the fixed guess and lapse rates leave."""
    room = 1 - sum(formulas.fixed.get(formulas.tied.get(name, name), 0.0) for name in ("guess", "lapse"))
    if room <= 0:
        raise formulas.error(
            "lapse" if "lapse" in formulas.parameters else "guess",
            "guess and lapse must add up to less than 1: the curve runs from guess to 1 - lapse.",
        )
    return room


def scales(outcome: Outcome, links: Mapping[str, str]) -> dict[str, Scale]:
    x, y, trials = (outcome.columns[name] for name in ("stim", "y", "trials"))
    centre = float(np.average(x, weights=trials))
    spread = math.sqrt(np.average((x - centre) ** 2, weights=trials))
    # A free guess rate may be a lapse's mirror image or an n-AFC task's chance level. The answers tell which.
    lowest, _ = _at_floor(outcome.settings["direction"] * x, y, trials)
    floor = 0.0 if outcome.settings["is_tied"] else 0.7 * lowest

    def rate(name: str, typical: float) -> Scale:
        link = LINKS[links[name]]
        start = min(max(typical, _TYPICAL_LAPSE), 0.45 * outcome.settings["room"])
        unit = 0.25 * (link.latent_sd or 0.2)
        return Scale(float(link.forward(np.float64(start))), unit, unit, "beta(1, 9)")

    # With guesses or lapses even a step fits a few trials, so the prior must keep the noise from zero.
    typical = 0.6 * spread
    noise = positive(typical, links["noise"], log_unit=0.5, prior=f"lognormal({math.log(typical):.3f}, 1)")
    return {
        "mu": Scale(centre, spread, spread / 2),
        "noise": replace(noise, effect=noise.unit),
        "guess": rate("guess", floor),
        "lapse": rate("lapse", 0.0),
    }


def _curve(v: Values) -> tuple[Link, float, float]:
    """The curve's link, with the median and the SD that standardise it."""
    link = LINKS[v.curve]
    assert link.latent_sd
    return link, float(link.forward(0.5)), link.latent_sd


def logp(v: Values) -> Tensor:
    link, median, sd = _curve(v)
    assert link.log and link.log1m
    eta = median + sd * v.column("direction") * (v.stim - v.mu) / v.noise

    def with_floor(log_tail: Tensor, log_floor: Tensor) -> Tensor:
        if not (v.has("guess") or v.has("lapse")):
            return log_tail
        # The span may be negative, so that someone at chance meets no wall where the curve turns flat.
        top = disconnected_grad(pt.maximum(log_floor, log_tail))
        return top + pt.log(pt.exp(log_floor - top) + (1 - v.guess - v.lapse) * pt.exp(log_tail - top))

    # Each answer uses its own tail, because one minus the other rounds to zero far from the PSE.
    log_yes, log_no = link.log(SYMBOLIC, eta), link.log1m(SYMBOLIC, eta)
    if v.is_counted:
        return count_logp(v, with_floor(log_yes, v.log("guess")), with_floor(log_no, v.log("lapse")))
    is_yes = v.y > 0
    if v.curve == "probit":
        log_tail = log_ndtr(pt.switch(is_yes, eta, -eta))
    else:
        log_tail = pt.switch(is_yes, log_yes, log_no)
    return with_floor(log_tail, pt.switch(is_yes, v.log("guess"), v.log("lapse")))


def probability(v: Values, level: ArrayLike | None = None) -> Array:
    """The curve at `level`, on the scale inside stim(); by default at each row's own."""
    link, median, sd = _curve(v)
    distance = v.direction * ((v.stim if level is None else level) - v.mu) / v.noise
    with np.errstate(over="ignore"):
        return v.guess + (1 - v.guess - v.lapse) * link.inverse(NUMERIC, median + sd * distance)


def level_at(v: Values, performance: ArrayLike) -> Array:
    """Where, on the scale inside stim(), the curve equals `performance`; NaN if it never does."""
    link, median, sd = _curve(v)
    share = (np.asarray(performance) - v.guess) / (1 - v.guess - v.lapse)
    distance = (link.forward(np.where((share > 0) & (share < 1), share, np.nan)) - median) / sd
    return v.mu + v.direction * v.noise * distance


def just_noticeable_difference(v: Values) -> Array:
    link, _, sd = _curve(v)
    return v.noise * (link.forward(0.75) - link.forward(0.25)) / (2 * sd)


def simulate(rng: np.random.Generator, v: Values) -> dict[str, ArrayLike]:
    return {"y": rng.binomial(np.asarray(v.trials).astype(int), probability(v))}


PSYCHOMETRIC = Family(
    name="psychometric",
    words={
        "noise": "noise",
        "guess": "guess rate",
        "lapse": "lapse rate",
        "PSE": "PSE",
        "SD": "SD of the curve",
        "JND": "JND",
    },
    parameters=(
        Parameter("mu"),
        positive_parameter("noise"),
        probability_parameter("guess", default=0.0),
        probability_parameter("lapse", default=0.0),
    ),
    terms=("stim", "trials"),
    curves=("probit", "logit", "cloglog"),
    read=read,
    scales=scales,
    logp=logp,
    simulate=simulate,
    mean=lambda v: v.trials * probability(v),
    discrete=True,
    meaning="the point of subjective equality",
    effect_unit=lambda v: v.noise,
    derived={"PSE": lambda v: v.mu, "SD": lambda v: v.noise, "JND": just_noticeable_difference},
)
