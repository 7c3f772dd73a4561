"""Bring the description of a saved model up to the present format.

Where a default has changed, the arguments gain whatever asks for the earlier model by name.
"""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from ...families.registry import find_family
from ...formula import parse_formulas
from ...model.specification import Specification

type Description = dict[str, Any]
type Build = Callable[[Description], Specification]


def migrated(description: Mapping[str, Any], version: int, build: Build) -> Description:
    found = dict(description)
    for step in _STEPS[version - 1 :]:
        found = step(found, build)
    return found


def _from_format_1(model: Description, build: Build) -> Description:
    """Format 1 had one tail, no contaminant unless asked for, uniform guesses and uncentred slopes."""
    formulas, sampled = parse_formulas(model["formula"]), model["sampled_priors"]
    model |= {"participants": None, "additions": []}
    parameters = () if model["is_own_family"] else find_family(model["family"]).parameters
    implied = {parameter.name: parameter.implied for parameter in parameters if parameter.implied}

    def with_line(line: str) -> Description:
        return model | {"formula": [*formulas.texts, line]}

    def with_prior(name: str, class_: str, group: str | None = None) -> Description:
        spelling = {key: sampled[name][key] for key in ("name", "arguments")}
        return model | {
            "prior": [*model["prior"], {"distribution": spelling, "class_": class_, "group": group}]
        }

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
        model = with_prior(f"cor_{group}", "cor", group)
    return model


_STEPS = (_from_format_1,)
FORMAT = len(_STEPS) + 1
