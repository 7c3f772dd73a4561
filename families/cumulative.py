"""Ordered categories: P(y <= k) = F(disc * (threshold k - mu)), where the link chooses F."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd
import pytensor.tensor as pt

from lmmformula.designs import Design
from lmmformula.designs.records import Column
from lmmformula.errors import DataError, list_some, warn
from lmmformula.numerics.special import Tensor, log_between

from ..apa import join_words
from ..notes import with_paper_form
from .base import checks
from .base.family import Array, Family, Outcome, Parameter, positive_parameter
from .base.links import LINKS, PROBABILITY_LINKS
from .base.scales import Scale, positive, probability
from .base.values import Values
from .categorical import draw_codes, pick, refuse_category_count


def _asked_thresholds(design: Design, family: str) -> tuple[int | None, dict[str, int]]:
    """The number of thresholds if it was given, and with thres(gr = ) any that each group was given."""
    given = design.outcome.terms.get("thres", {})
    if "x" not in given:
        return None, {}
    asked = pd.Series(checks.numbers(given["x"], family))
    groups = asked.groupby(given["gr"].values.to_numpy() if "gr" in given else np.zeros(len(asked)))
    if (groups.nunique() > 1).any() or asked.min() < 1 or (asked % 1).any():
        message = "thres() takes one whole number, or one for each group: the number of categories less one."
        raise design.formulas.error("thres", message)
    return int(asked.max()), groups.first().astype(int).to_dict()


def _threshold_groups(design: Design, y: Array, asked: Mapping[str, int]) -> dict[str, int]:
    """As in brms, a group's categories run up to its own highest answer."""
    if not (column := design.outcome.terms.get("thres", {}).get("gr")):
        return {}
    highest = pd.Series(y).groupby(column.values.array, observed=True).max()
    counts = {level: asked.get(level, int(top)) for level, top in highest.items()}
    if faulty := [level for level, top in highest.items() if not 1 <= counts[level] >= top]:
        raise DataError(
            f"'{column.text}' = {list_some(faulty)} has only the lowest answer, or one above its thresholds. "
            f"Give their number, as in thres({int(highest.max())}, gr = {column.text})."
        )
    return counts


def _from_labels(column: Column, asked: int | None, family: str) -> tuple[Array, list[str]]:
    labels = list(column.values.cat.categories)
    if not column.values.cat.ordered:
        example = ", ".join(repr(label) for label in labels[:7])
        raise DataError(
            f"the {family} family needs integers or ordered categories, but '{column.text}' holds labels "
            "without an order. List them from lowest to highest, as in "
            f"ordered({column.text}, levels = c({example})), or use the categorical family."
        )
    if asked not in (None, len(labels) - 1):
        raise DataError(
            f"thres({asked}) asks for {asked + 1} categories, but {len(labels)} occur in '{column.text}'. "
            "To keep categories that nobody chose, give the response as integers from 1."
        )
    return checks.label_codes(column), labels


def _from_integers(column: Column, asked: int | None, family: str) -> tuple[Array, list[str]]:
    """As in brms, the categories run from 1 to the largest; but the scale may start at 0 or below."""
    y, needs = checks.numbers(column, family), f"the {family} family needs whole numbers"
    remedy = f"To make each distinct value a category, write ordered({column.text})."
    checks.refuse_rows(column, y % 1 > 0, needs, "is fractional", remedy)
    low = int(min(np.nanmin(y), 1))
    high = int(np.nanmax(y)) if asked is None else low + asked
    needs = f"thres({asked}) gives the categories {low} to {high}"
    checks.refuse_rows(column, y > high, needs, "is higher", "Give the number of categories less one.")
    refuse_category_count(column.text, high - low + 1, family, remedy)
    return y - low, [str(k) for k in range(low, high + 1)]


def read(design: Design, family: str = "cumulative") -> Outcome:
    column, (asked, by_group) = checks.the_response(design, family), _asked_thresholds(design, family)
    if column.values.nunique() == 1:
        raise DataError(f"'{column.text}' is the same in every row, so there is nothing to model.")
    y, labels = (_from_labels if checks.is_labelled(column) else _from_integers)(column, asked, family)
    refuse_category_count(column.text, len(labels), family)
    order, listed = f"The categories of {column.text}, from lowest to highest", list_some(labels, 12)
    in_words = join_words(labels) if len(labels) <= 12 else f"{labels[0]} to {labels[-1]}"
    notes = [with_paper_form(f"{order}: {listed}.", f"{order}, were {in_words}.")]
    seen = np.isin(np.arange(len(labels)), y)
    if unseen := [label for label, is_seen in zip(labels, seen, strict=True) if not is_seen]:
        notes.append(f"No row has {list_some(unseen)}, so the thresholds there depend on their prior.")
        if asked is None and len(unseen) > len(labels) / 2:
            warn(
                f"'{column.text}' is read as {len(labels)} categories, {labels[0]} to {labels[-1]}, but only "
                f"{seen.sum()} occur. Drop any codes for missing values, or write ordered({column.text}) to "
                "keep only the values that occur."
            )
    if "disc" in design.matrices.predictors:
        notes.append(
            with_paper_form(
                "Only ratios of disc are identified. Unless it has your own prior, disc is 1 at the mean of "
                "its predictors, or without an intercept in the first level.",
                "Only ratios of the discrimination are identified.",
            )
        )
    count = len(labels) - 1
    outcome = Outcome({"y": y}, {"thresholds": count}, tuple(labels), tuple(notes), count)
    return replace(
        outcome,
        thresholds_rise=family == "cumulative",
        threshold_groups=_threshold_groups(design, y, by_group),
    )


def scales(outcome: Outcome, links: Mapping[str, str]) -> dict[str, Scale]:
    latent = probability(0.5, outcome.settings["curve"])
    disc = positive(1.0, links["disc"], log_unit=0.5, prior="lognormal(0, 1)")
    return {"mu": Scale(0.0, latent.unit, latent.effect), "disc": disc}


def thresholds_of(v: Values) -> list[Tensor]:
    return [v.linear(f"Intercept[{k + 1}]") for k in range(v.thresholds)]


def logp(v: Values) -> Tensor:
    thresholds, link = thresholds_of(v), LINKS[v.curve]
    lower, upper = (link.tails(v.xp, v.disc * (pick(k, thresholds) - v.mu)) for k in (v.y - 1, v.y))
    return pt.switch(v.y < 1, upper[0], pt.switch(v.y < v.thresholds, log_between(lower, upper), lower[1]))


def probabilities(v: Values) -> Array:
    etas = np.stack(np.broadcast_arrays(*(v.disc * (t - v.mu) for t in thresholds_of(v))), axis=-1)
    return np.diff(LINKS[v.curve].inverse(v.xp, etas), prepend=0.0, append=1.0)


CUMULATIVE = Family(
    name="cumulative",
    title="cumulative ordinal",
    meaning="the latent mean",
    words={"disc": "discrimination"},
    parameters=(Parameter("mu"), replace(positive_parameter("disc", default=1.0), is_relative=True)),
    curves=PROBABILITY_LINKS,
    terms=("thres",),
    read=read,
    scales=scales,
    logp=logp,
    simulate=lambda rng, v: {"y": draw_codes(rng, probabilities(v))},
    has_one_mode=True,
    mean=probabilities,
    discrete=True,
)
