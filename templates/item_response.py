"""The logistic item response models, from a table with a row an answer. `irt` also takes wide data."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy import special

from lmmformula.posterior.quantity import Quantity

from .irt.answers import Answers, read_answers
from .irt.fitting import ItemFit, write_model
from .roles import Roles
from .template import Recipe, Template

if TYPE_CHECKING:
    from lmmformula.api.fit import Fit


def _write(columns: Roles, variant: str, key: Any = None) -> Recipe:
    person, item, response = (columns.names[role] for role in ("person", "item", "response"))
    formulas, table, options = write_model(variant, read_answers(columns.table, person, item, response, key))
    return Recipe(tuple(formulas), "bernoulli", options, table)


def _generate(rng: np.random.Generator, people: int = 300, items: int = 12) -> pd.DataFrame:
    """A 2PL with difficulties from -1.5 to 1.5, and discriminations of 0.8, 1.3 and 1.8 in turn."""
    person, item = np.indices((people, items)).reshape(2, -1)
    ability, difficulty = rng.normal(size=people)[person], np.linspace(-1.5, 1.5, items)[item]
    response = rng.binomial(1, special.expit((0.8 + 0.5 * (item % 3)) * (ability - difficulty)))
    names = [f"q{k + 1}" for k in item]
    return pd.DataFrame({"person": person + 1, "item": names, "response": response, "true_ability": ability})


def _results(fit: "Fit") -> ItemFit:
    table = fit.design.table
    person, item = (table[name].cat.remove_unused_categories().array for name in ("person", "item"))
    answers = Answers(
        person.categories, item.categories, person.codes, item.codes, table["correct"].to_numpy()
    )
    return ItemFit(answers, fit)


def _derive(fit: "Fit") -> dict[str, Quantity]:
    results = _results(fit)
    shown = [name for name in results._item_draws if name != "guess" or results.model == "3pl"]
    return {
        name: Quantity(name, results._item_draws[name], results.items.index.rename("item")) for name in shown
    }


item_response = Template(
    name="item_response",
    description="Right and wrong answers to a test's items, under the 1PL, 2PL or 3PL model.",
    columns={"person": "who answered", "item": "the question", "response": "1 if right, or a raw answer"},
    variants={
        "1pl": "a difficulty for each item, and one discrimination",
        "2pl": "a difficulty and a discrimination for each item",
        "3pl": "also a chance of guessing each item",
    },
    default="2pl",
    settings={"key": "for raw answers, the right one, or a mapping from each item to it"},
    write=_write,
    generate=_generate,
    derive=_derive,
    draw=lambda fit: {"items": _results(fit).plot},
)
