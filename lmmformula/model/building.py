"""From a request's formulas and one table to a structure, for one response or for several."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import pandas as pd

from ..designs import Design, build_design
from ..errors import FormulaError
from ..families.base.family import Family
from ..families.registry import families_for, find_family, links_for
from ..formula import Formulas, parse_formulas
from ..formula.formulas import join_formulas
from ..formula.several_responses import joint_name
from ..priors.responses import own_priors
from ..priors.syntax import Prior
from .implied import lacking_intercept, with_implied
from .request import Request
from .several_responses import join_structures
from .structure import Part, Structure, build_structure


def structure_for(
    request: Request,
    written: Formulas,
    table: pd.DataFrame,
    priors: Sequence[Prior],
    like: Structure | None = None,
) -> Structure:
    """Another imputed table is encoded `like` the first."""
    build = partial(
        build_design,
        table=table,
        contrasts=request.contrasts,
        exclude=request.exclude,
        keep=request.participants,
        data2=request.data2,
    )
    if written.responses:
        return _of_several(request, written, build, priors)
    (spelt,) = families_for(request.family, [written])
    family = find_family(spelt)
    design = (
        build(like.design.formulas, like=like.design) if like else _design(written, family, priors, build)
    )
    return build_structure(design, family, links_for(spelt, request.link), priors)


def _design(written: Formulas, family: Family, priors: Sequence[Prior], build: Any) -> Design:
    design = build(with_implied(written, family, priors))
    if lacking := lacking_intercept(design):
        design = build(with_implied(written, family, priors, lacking))
    return design


def _of_several(request: Request, written: Formulas, build: Any, priors: Sequence[Prior]) -> Structure:
    if request.link is not None:
        raise FormulaError('with several responses, each family has its own link, as in bernoulli("probit").')
    spellings = dict(
        zip(written.responses, families_for(request.family, [*written.responses.values()]), strict=True)
    )
    designs = {
        name: _design(_standing_alone(own), find_family(spellings[name]), own_priors(priors, name), build)
        for name, own in written.responses.items()
    }
    joint = build(
        join_formulas(written.texts, {name: x.formulas for name, x in designs.items()}, written.rescor)
    )
    parts = {}
    for name, design in designs.items():
        if (design.kept != joint.kept).any():
            design = build(design.formulas, only=joint.kept)
        family, links = find_family(spellings[name]), links_for(spellings[name], None)
        own = build_structure(design, family, links, own_priors(priors, name))
        imputed = {
            joint_name(x, column) for column in design.formulas.further_responses for x in ("mu", "sigma")
        }
        names = {p.name: joint_name(p.name, name) for p in own.family.parameters if p.name not in imputed}
        parts[name] = Part(name, own, {"mu": name} | names, written.responses[name].texts)
    return join_structures(joint, parts, priors)


def _standing_alone(own: Formulas) -> Formulas:
    """Each response that it reads through mi() gets a line, which the whole model's draws fill in."""
    return parse_formulas([*own.texts, *(f"{x} | mi() ~ 1" for x in own.imputed_predictors)])
