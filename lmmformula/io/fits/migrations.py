"""Bring the description of a saved model up to the present format.

Where a default has changed, the arguments gain whatever asks for the earlier model by name.
"""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from ...designs.columns import parse_exclusions
from ...families.registry import find_family
from ...formula import Chain, Expression, parse_formulas
from ...formula.arithmetic import COMPARISONS, LOGIC
from ...formula.syntax import unbracket
from ...model.specification import Specification

type Description = dict[str, Any]
type Build = Callable[[Description], Specification]


def migrated(description: Mapping[str, Any], version: int, build: Build) -> Description:
    found = dict(description)
    for step in _STEPS[version - 1 :]:
        found = step(found, build)
    return found


def _from_format_1(model: Description, build: Build) -> Description:
    """Format 1 had one tail, uniform guesses only if asked for, uncentred slopes and a free disc."""
    formulas, sampled = parse_formulas(model["formula"]), model["sampled_priors"]
    model |= {"participants": None, "additions": [], "template": None, "centres_special_terms": False}
    model |= {"data2": None, "ignores_responses": False}
    model["exclude"] = _keeping_missing_rows(model["exclude"])
    parameters = () if model["is_own_family"] else find_family(model["family"]).parameters
    implied = {parameter.name: parameter.implied for parameter in parameters if parameter.implied}

    def with_line(line: str) -> Description:
        return model | {"formula": [*formulas.texts, line]}

    def with_prior(name: str, class_: str, **narrowed: str | None) -> Description:
        spelling = {key: sampled[name][key] for key in ("name", "arguments")}
        return model | {"prior": [*model["prior"], {"distribution": spelling, "class_": class_, **narrowed}]}

    for name, how in implied.items():
        if how == "first formula" and name in sampled and sampled[name]["is_default"]:
            model = with_prior(name, name)
    if "contaminant" in implied and "contaminant" not in formulas.parameters:
        model = with_line("contaminant = 0")
        model["layout"] = model["layout"] | {"links": model["layout"]["links"] | {"contaminant": "logit"}}
    structure = build(model).structure
    if "anticipation" in structure.wiring.links:
        model = with_line(f"guess_limit = {float(np.nanmax(structure.outcome.columns['y']))!r}")
    for group in dict.fromkeys(structure.matrices.group_terms[k].group for k in structure.bases):
        model = with_prior(f"cor_{group}", "cor", group=group)
    for name, row in build(model).priors.items():
        if row.distribution.fixed is not None and row.is_default and sampled[name]["name"] != "constant":
            model = with_prior(name, row.parameter.class_, dpar=row.parameter.dpar, coef=row.parameter.coef)
    is_special = any(x.parameter in structure.users_intercepts for x in structure.matrices.special)
    return model | {"centres_special_terms": is_special}


def _keeping_missing_rows(exclude: Any) -> Any:
    """Format 1 had R's logic, in which a comparison with a missing value excludes nothing."""
    conditions = parse_exclusions(exclude)
    changed = {reason: f"isTRUE({x.text})" for reason, x in conditions.items() if not _is_affirmative(x)}
    return {reason: x.text for reason, x in conditions.items()} | changed if changed else exclude


def _is_affirmative(node: Expression) -> bool:
    """Whether a comparison that turns from missing to false cannot make this condition true."""
    node = unbracket(node)
    if isinstance(node, Chain) and node.operators[0] in LOGIC:
        return all(map(_is_affirmative, node.operands))
    comparisons = [x for x in node.walk() if isinstance(x, Chain) and x.operators[0] in COMPARISONS]
    return not comparisons or (comparisons == [node] and "!=" not in comparisons[0].operators)


_STEPS = (_from_format_1,)
FORMAT = len(_STEPS) + 1
