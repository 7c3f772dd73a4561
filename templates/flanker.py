"""The flanker task under the drift diffusion model, after Muto (2021)."""

from itertools import combinations
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from lmmformula.errors import DataError, Error, list_some
from lmmformula.families.wiener.passage_times import draw_passages
from lmmformula.families.wiener.reading import are_milliseconds

from .model_facts import cell_means, person_factor
from .roles import Roles
from .template import Figures, Recipe, Template

if TYPE_CHECKING:
    from lmmformula.api.fit import Fit
    from lmmformula.posterior.quantity import Quantity

_UNITS = {"s": "", "ms": " / 1000"}


def _write(
    columns: Roles, variant: str, unit: str = "s", correct: object = None, contaminant: bool | None = None
) -> Recipe:
    if unit not in _UNITS:
        raise Error(f'unit must be "s" or "ms", not {unit!r}.')
    time = columns.number("rt")
    if unit == "s" and are_milliseconds(columns.numbers("rt")):
        raise DataError(f'{time} looks like milliseconds, but the model assumes seconds. Add unit="ms".')
    drifts = f"0 + {columns.factor('congruency')}"
    formula = f"{time}{_UNITS[unit]} | {_choice(columns, correct)} ~ {drifts}"
    # Nobody can lean towards being right, so with accuracy for boundaries the start is midway.
    free, fixed = (["bs", "ndt", "bias"], []) if "target" in columns else (["bs", "ndt"], ["bias = 0.5"])
    has_guesses = variant != "hierarchical" if contaminant is None else contaminant
    fixed += [] if has_guesses else ["contaminant = 0"]
    if variant == "pooled":
        return Recipe((formula, *fixed), "wiener")
    person = columns["participant"]
    others = [f"{name} ~ 1 + (1 | {person})" for name in free]
    bar = "|" if variant == "correlated" else "||"
    return Recipe((f"{formula} + ({drifts} {bar} {person})", *others, *fixed), "wiener")


def _choice(columns: Roles, correct: object) -> str:
    if "target" in columns:
        if correct is not None:
            raise Error("correct= is for a response that is coded as accuracy. Give target=None with it.")
        return f"dec({columns['response']}) + target({columns['target']})"
    levels = columns.levels("response")
    if correct is None or len(levels) > 2:
        raise DataError(
            f"without a target, {columns['response']} must hold accuracy, as two values, and correct= must "
            f"say which of them is a right answer. It has {list_some(levels)}."
        )
    return f"dec({columns.equals('response', correct)})"


def _generate(rng: np.random.Generator, participants: int = 28, repeats: int = 20) -> pd.DataFrame:
    """Drifts of 3.8 and 2.2, a boundary separation of 1.5 and a non-decision time of 0.25 s."""
    drift = rng.normal([3.8, 2.2], 0.5, (participants, 2))
    bs, ndt = rng.lognormal(np.log([1.5, 0.25]), [0.15, 0.12], (participants, 2)).T
    who, is_incongruent, is_right, _ = np.indices((participants, 2, 2, repeats)).reshape(4, -1)
    rt, upper = draw_passages(rng, drift[who, is_incongruent] * (2 * is_right - 1), bs[who], ndt[who], 0.49)
    return pd.DataFrame(
        {
            "participant": who + 1,
            "congruency": np.where(is_incongruent, "incongruent", "congruent"),
            "target": np.where(is_right, "right", "left"),
            "response": np.where(upper, "right", "left"),
            "rt": rt.round(3),
        }
    )


def _interference(fit: "Fit") -> dict[str, str]:
    drifts = cell_means(fit)
    return {f"drift {a} - {b}": f"{drifts[a]} - {drifts[b]}" for a, b in combinations(drifts, 2)}


def _parameters(fit: "Fit") -> dict[str, str]:
    names = {"boundary separation": "bs", "non-decision time (s)": "ndt", "bias": "bias"}
    estimated = fit.parameters
    found = {label: name for label, name in names.items() if name in estimated}
    return found | {f"drift {level}": name for level, name in cell_means(fit).items()} | _interference(fit)


def _derive(fit: "Fit") -> dict[str, "Quantity"]:
    found = {"parameters": fit.derive(_parameters(fit))}
    if person := person_factor(fit):
        found |= {f"share with {name} > 0": fit.prevalence(x) for name, x in _interference(fit).items()}
        found["each participant's interference"] = fit.derive(_interference(fit), by=person)
    return found


def _draw(fit: "Fit") -> Figures:
    found: Figures = {"accumulation": fit.plot_accumulation, "distributions": fit.pp_check}
    if not person_factor(fit):
        return found
    return {**found, "new participant": lambda: fit.plot_new_participant(_parameters(fit))}


flanker = Template(
    name="flanker",
    description="A drift diffusion model of choices and their times, with a drift for each congruency.",
    columns={
        "rt": "the response time, errors included",
        "response": "the answer given; or its accuracy, with target=None",
        "target": "the right answer, with the labels of the response",
        "congruency": "the condition, with two or more levels",
        "participant": "who responded",
    },
    variants={
        "pooled": "one set of parameters for everybody",
        "correlated": "drifts, boundary, non-decision time and bias all vary; the drifts are correlated",
        "hierarchical": "the paper's model, in which all vary independently and no trial is a guess",
    },
    default="correlated",
    settings={
        "unit": 'of the times: "s" (the default) or "ms"',
        "correct": "with target=None, the value of the response that means a right answer",
        "contaminant": "whether some trials are guesses; by default in all variants but the paper's",
    },
    write=_write,
    generate=_generate,
    derive=_derive,
    draw=_draw,
)
