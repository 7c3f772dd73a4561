"""Points of subjective equality from constant stimuli and from staircases, after Muto (2021)."""

from itertools import combinations
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy.special import ndtr

from lmmformula.errors import DataError, list_some
from lmmformula.formula import Literal

from .model_facts import cell_means, coefficients, person_factor
from .roles import Roles
from .template import Figures, Recipe, Template

if TYPE_CHECKING:
    from lmmformula.api.fit import Fit
    from lmmformula.posterior.quantity import Quantity

_COLUMNS = {
    "response": "which stimulus was chosen, with two values",
    "stimulus": "the level of the comparison stimulus",
    "condition": "which standard stimulus was shown",
    "participant": "who responded",
}
_EVENT = {"event": 'the response whose probability the curve is; by default "comparison" or the second level'}
_SMALLEST, _LARGEST, _REVERSALS, _MOST_TRIALS = 92, 108, 6, 40


def _response(columns: Roles, event: object) -> str:
    levels = columns.levels("response")
    if len(levels) > 2:
        # A comparison would count every invalid answer as the other stimulus.
        return f"{columns['response']} | stim({columns.number('stimulus')})"
    event = "comparison" if event is None and "comparison" in levels else event
    answer = columns["response"] if event is None else columns.equals("response", event)
    return f"{answer} | stim({columns.number('stimulus')})"


def _write_constant(columns: Roles, variant: str, event: object = None) -> Recipe:
    has_conditions = "condition" in columns and len(columns.levels("condition")) > 1
    terms = f"0 + {columns.factor('condition')}" if has_conditions else "1"
    formula = f"{_response(columns, event)} ~ {terms}"
    if variant == "pooled":
        return Recipe((formula,), "psychometric")
    person = columns["participant"]
    return Recipe(
        (f"{formula} + ({terms} | p | {person})", f"noise ~ 1 + (1 | p | {person})"), "psychometric"
    )


def _generate_constant(rng: np.random.Generator, participants: int = 25, repeats: int = 8) -> pd.DataFrame:
    """The Müller-Lyer illusion, with PSEs of 0.902 and 1.182 times the standard's length."""
    pse = rng.normal([0.902, 1.182], 0.05, (participants, 2))
    noise = rng.lognormal(np.log(0.12), 0.3, participants)
    who, figure, step, _ = np.indices((participants, 2, 11, repeats)).reshape(4, -1)
    length = (5 + step) / 10
    is_longer = length > rng.normal(pse[who, figure], noise[who])
    return pd.DataFrame(
        {
            "participant": who + 1,
            "condition": np.where(figure, "outwards", "inwards"),
            "stimulus": length,
            "response": np.where(is_longer, "comparison", "standard"),
        }
    )


def _derive_constant(fit: "Fit") -> dict[str, "Quantity"]:
    means = {"all": "b_Intercept"} if "Intercept" in coefficients(fit) else cell_means(fit)
    pses = {f"PSE {level}": name for level, name in means.items()}
    pses |= {f"{b} - {a}": f"{means[b]} - {means[a]}" for a, b in combinations(means, 2)}
    found = {"PSEs": fit.derive(pses), "noise": fit.derive({"SD": "SD", "JND": "JND"})}
    if person := person_factor(fit):
        found["each participant's PSEs"] = fit.derive(pses, by=person)
    return found


def _draw_constant(fit: "Fit") -> Figures:
    return {"curves": fit.plot_effects} | ({"participants": fit.plot_groups} if person_factor(fit) else {})


def _write_staircase(columns: Roles, variant: str, event: object = None, control: object = None) -> Recipe:
    levels = columns.levels("condition")
    if len(levels) != 2:
        raise DataError(
            f"staircase compares a control with one other condition, but {columns['condition']} has "
            f"{len(levels)}: {list_some(levels)}. Keep two, or use constant_stimuli, which fits any number "
            "from any method."
        )
    named = next((level for level in levels if level.lower() == "control"), levels[0])
    control = named if control is None else columns.label("condition", control)
    term = columns.factor("condition")
    term = term if control == levels[0] else f"relevel({term}, {Literal(control)})"
    is_illusory = columns.equals("condition", levels[control == levels[0]])
    varying = f"(0 + as.numeric({is_illusory}) | {columns['participant']})"
    return Recipe((f"{_response(columns, event)} ~ {term} + {varying}",), "psychometric")


def _generate_staircase(rng: np.random.Generator, participants: int = 20) -> pd.DataFrame:
    """The eyeshadow illusion: a control PSE of 100.6%, and an illusion of 3.8 points with SD 3.3."""
    rows = []
    for who, illusion in enumerate(rng.normal(3.8, 3.3, participants), 1):
        for condition, pse in (("control", 100.6), ("eyeshadow", 100.6 + illusion)):
            for size in (_SMALLEST, _LARGEST):
                answers: list[bool] = []
                while np.count_nonzero(np.diff(answers)) < _REVERSALS and len(answers) < _MOST_TRIALS:
                    answers.append(bool(rng.random() < ndtr((size - pse) / 3)))
                    rows.append((who, condition, size, "comparison" if answers[-1] else "standard"))
                    size = min(max(size + (-1 if answers[-1] else 1), _SMALLEST), _LARGEST)
    return pd.DataFrame(rows, columns=["participant", "condition", "stimulus", "response"])


def _derive_staircase(fit: "Fit") -> dict[str, "Quantity"]:
    control, illusion = coefficients(fit).values()
    return {
        "PSEs": fit.derive({"control PSE": control, "illusion": illusion, "SD": "SD", "JND": "JND"}),
        "share with a positive illusion": fit.prevalence(illusion),
        "each participant's illusion": fit.derive({"illusion": illusion}, by=person_factor(fit)),
    }


def _draw_staircase(fit: "Fit") -> Figures:
    illusion = {"illusion": list(coefficients(fit).values())[1]}
    return {
        "curves": fit.plot_effects,
        "participants": lambda: fit.plot_groups(illusion),
        "new participant": lambda: fit.plot_new_participant(illusion),
    }


constant_stimuli = Template(
    name="constant_stimuli",
    description="A psychometric curve for each condition, from choices between a comparison and a standard.",
    columns=_COLUMNS | {"condition": "which standard stimulus was shown; None if there is only one"},
    variants={
        "pooled": "one PSE a condition, and one noise, for everybody",
        "hierarchical": "the PSEs and the noise vary between participants, and are correlated",
    },
    default="hierarchical",
    settings=_EVENT,
    write=_write_constant,
    generate=_generate_constant,
    derive=_derive_constant,
    draw=_draw_constant,
)

staircase = Template(
    name="staircase",
    description="The size of an illusion and its individual differences, from up-down staircases.",
    columns=_COLUMNS,
    variants={"hierarchical": "only the illusion, the shift of the PSE from the control's, varies"},
    default="hierarchical",
    settings=_EVENT
    | {"control": 'the condition without the illusion; by default "control" or the first level'},
    write=_write_staircase,
    generate=_generate_staircase,
    derive=_derive_staircase,
    draw=_draw_staircase,
)
