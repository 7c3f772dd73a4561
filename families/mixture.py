"""A finite mixture of families. As in brms, mu1, mu2 and so on each follow the first formula."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import reduce

import numpy as np
import pytensor.tensor as pt

from lmmformula.designs import Design
from lmmformula.errors import FormulaError
from lmmformula.numerics.special import Tensor

from ..notes import with_paper_form
from .base.family import Array, Family, Outcome, Parameter
from .base.links import SYMBOLIC
from .base.scales import Scale
from .base.values import Values, renamed
from .categorical import draw_codes


def mixture(components: Sequence[Family], is_ordered: bool | None) -> Family:
    """The means' intercepts rise, by default where the families are all the same."""
    name = f"mixture({', '.join(x.name for x in components)})"
    for family in components:
        if family.curves or family.specialise or family.discrete != components[0].discrete:
            raise FormulaError(
                f"{name} is not available: a mixture's families are all continuous or all for counts, and "
                "have no categories, curves or choices."
            )
    names = [{p.name: f"{p.name}{k}" for p in x.parameters} for k, x in enumerate(components, 1)]
    shares = tuple(f"theta{k + 1}" for k in range(len(components)))
    is_ordered = len({x.name for x in components}) == 1 if is_ordered is None else is_ordered

    def read(design: Design) -> Outcome:
        first, *others = (family.read(design) for family in components)
        if any(x.settings or x.columns.keys() != first.columns.keys() for x in (first, *others)):
            raise FormulaError(f"{name} is not available: its families must read the response alike.")
        predicted = [x for x in shares if x in design.formulas.parameters]
        for share in (
            x for x in predicted if x not in design.formulas.linear or len(predicted) != len(shares) - 1
        ):
            raise design.formulas.error(
                share, "give a formula to every share but one, which is the reference, or to none of them."
            )
        means = tuple(own["mu"] for own in names)
        note = with_paper_form(
            f"The components are told apart by the order of their intercepts: {' < '.join(means)}.",
            "The components are numbered in the order of their intercepts.",
        )
        return replace(
            first,
            settings={"predicted_shares": tuple(predicted)},
            notes=(*first.notes, *[note] * is_ordered),
            shares=() if predicted else shares,
            rising_intercepts=means * is_ordered,
        )

    def scales(outcome: Outcome, links: Mapping[str, str]) -> dict[str, Scale]:
        found = dict.fromkeys(outcome.settings["predicted_shares"], Scale(0.0, 1.0, 1.0))
        # Each component starts on its own part of the data, under priors that are scaled to all of it.
        parts = np.array_split(np.argsort(outcome.columns["y"]), len(components))
        for family, own, rows in zip(components, names, parts, strict=True):
            own_links = {key: links[x] for key, x in own.items()}
            part = replace(outcome, columns={key: x[rows] for key, x in outcome.columns.items()})
            found |= {own[key]: x for key, x in family.scales(outcome, own_links).items()}
            found[own["mu"]] = replace(
                found[own["mu"]], starts=(family.scales(part, own_links)["mu"].centre,)
            )
        return found

    def log_shares(v: Values) -> list[Tensor]:
        if v.predicted_shares:
            sizes = [v.linear(x) if x in v.predicted_shares else 0.0 for x in shares]
        else:
            sizes = [v.xp.log(v.linear(x)) for x in shares]
        total = _log_sum(v, sizes)
        return [x - total for x in sizes]

    def parts(v: Values) -> Iterable[tuple[Family, Values, Tensor]]:
        return zip(components, (renamed(v, own) for own in names), log_shares(v), strict=True)

    def simulate(rng: np.random.Generator, v: Values) -> dict[str, Array]:
        drawn = [np.asarray(family.simulate(rng, own)["y"]) for family, own, _ in parts(v)]
        chances = np.exp(np.stack(np.broadcast_arrays(*log_shares(v), drawn[0])[:-1], axis=-1))
        return {"y": np.choose(draw_codes(rng, chances), drawn)}

    def tails(v: Values, x: Tensor) -> tuple[Tensor, Tensor]:
        each = [
            [share + tail for tail in family.tails(own, x)] for family, own, share in parts(v) if family.tails
        ]
        return _log_sum(v, [pair[0] for pair in each]), _log_sum(v, [pair[1] for pair in each])

    parameters = tuple(
        replace(p, name=own[p.name], follows="mu" if p.name == "mu" else None, implied=None)
        for family, own in zip(components, names, strict=True)
        for p in family.parameters
    )
    words = {share: f"share of component {k}" for k, share in enumerate(shares, 1)}
    for k, (family, own) in enumerate(zip(components, names, strict=True), 1):
        words |= {x: f"{family.word_for(key)} of component {k}" for key, x in own.items()}
    whole = Family(
        name=name,
        title=f"{' and '.join(dict.fromkeys(x.printed_name for x in components))} mixture",
        words=words,
        parameters=parameters,
        terms=components[0].terms,
        read=read,
        scales=scales,
        logp=lambda v: _log_sum(v, [share + family.logp(own) for family, own, share in parts(v)]),
        simulate=simulate,
        mean=lambda v: np.asarray(sum(np.exp(share) * x.mean(own) for x, own, share in parts(v))),
        tails=tails if all(x.tails for x in components) else None,
        discrete=components[0].discrete,
        target_accept=0.9,
    )

    def specialise(outcome: Outcome) -> Family:
        return replace(whole, parameters=(*parameters, *map(Parameter, outcome.settings["predicted_shares"])))

    return replace(whole, specialise=specialise)


def _log_sum(v: Values, terms: Sequence[Tensor]) -> Tensor:
    top = reduce(pt.maximum if v.xp is SYMBOLIC else np.maximum, terms)
    return top + v.xp.log(sum(v.xp.exp(x - top) for x in terms))
