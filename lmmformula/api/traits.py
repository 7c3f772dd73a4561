"""Loadings, trait scores and the MSSRT index, from a fit of the forced-choice template."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from ..errors import DataError, Error, list_some, warn
from ..model import names
from ..model.groups import Effect, Grouping
from ..posterior.conditional_coefficients import fitted_effects
from ..posterior.intervals import describe_draws
from ..posterior.quantity import Quantity
from .fit import fitted_rows

if TYPE_CHECKING:
    from .fit import Fit


def _statements(fit: "Fit") -> pd.DataFrame:
    structure = fit._posterior.structure
    if not {"location", "loading", "score"} <= structure.matrices.predictors.keys():
        raise Error("this needs a fit from the forced_choice template.")
    return structure.design.table


def _traits(fit: "Fit") -> tuple[Grouping, dict[str, Effect]]:
    labels = _statements(fit)["trait"].cat.remove_unused_categories().cat.categories
    (people,) = fit._posterior.structure.groupings
    return people, dict(zip(labels, (x for x in people.effects if x.parameter == "score"), strict=True))


def loadings(fit: "Fit") -> Quantity:
    """Each statement's loading, with the sign of its keying."""
    items = _statements(fit).drop_duplicates("item").sort_values("item")
    columns = fit.design.matrices.predictors["loading"].matrix.names
    draws = np.column_stack([fit._posterior.flat(names.coefficient_name("loading", x)) for x in columns])
    index = pd.MultiIndex.from_frame(items[["trait", "item"]].astype(str))
    return Quantity("Loadings", draws * items["keying"].to_numpy(), index)


def warn_of_wrong_keys(fit: "Fit") -> None:
    """Name the statements whose 95% interval lies on the other side of zero than their key."""
    items = _statements(fit).drop_duplicates("item").sort_values("item")
    is_wrong = (loadings(fit).draws * items["keying"].to_numpy() < 0).mean(axis=0) > 0.975
    if is_wrong.any():
        warn(
            f"The answers contradict the keying of item {list_some(items['item'][is_wrong], 12)}. The "
            "loadings and scores follow the answers. Check the key."
        )


def correlations(fit: "Fit") -> dict[str, Quantity]:
    """The traits' correlations under their title; nothing for a single trait."""
    people, effects = _traits(fit)
    found = {
        f"{a} with {b}": fit._posterior.flat(name)
        for a, first in effects.items()
        for b, second in effects.items()
        if (name := names.correlation_name(people.name, first.name, second.name)) in fit.parameters
    }
    if not found:
        return {}
    draws = np.column_stack(list(found.values()))
    return {"trait correlations": Quantity("Trait correlations", draws, pd.Index(list(found)))}


def boundaries(fit: "Fit") -> dict[str, Quantity]:
    """In a timed model, the person's and the block's parameters whose quotient is the boundary."""
    posterior = fit._posterior
    if not (
        parameter := next((x for x in ("bs", "B") if x in posterior.structure.matrices.predictors), None)
    ):
        return {}
    (people,), columns = (
        posterior.structure.groupings,
        posterior.structure.matrices.predictors[parameter].matrix.names,
    )
    own = [x.parameter for x in people.effects].index(parameter)
    blocks = np.column_stack([posterior.flat(names.coefficient_name(parameter, x)) for x in columns])
    labels = pd.Index(_statements(fit)["block"].cat.remove_unused_categories().cat.categories, name="block")
    note = "The boundary is the person's parameter over the block's. The typical person's is 1."
    by_person = np.exp(fitted_effects(posterior, people)[:, own])
    return {
        "block boundaries": Quantity("Boundary parameters of blocks", np.exp(-blocks), labels, note=note),
        "person boundaries": Quantity(
            "Boundary parameters of people", by_person, pd.Index(people.levels, name=people.name), note=note
        ),
    }


def trait_scores(fit: "Fit", level: float = 0.95) -> pd.DataFrame:
    """Each participant's standard normal trait scores, from a fit of the forced-choice template.

    The columns are `estimate`, `est_error`, `lower` and `upper`, each with a column for each trait.
    """
    (people, effects), posterior = _traits(fit), fit._posterior
    draws = posterior.effects[people.name].reshape(posterior.count, len(people.effects), -1)
    index = pd.Index(people.levels, name=people.name)
    tables = {
        trait: describe_draws(draws[:, people.effects.index(x)], level, index) for trait, x in effects.items()
    }
    table = pd.concat(tables, axis=1, names=["trait", None]).swaplevel(axis=1)
    return table[["estimate", "est_error", "lower", "upper"]]


def mssrt(fit: "Fit", rt: str = "rt", *, log: bool = False) -> pd.DataFrame:
    """The mean signed standardised response time of Bunji and Okada (2020), by participant and trait.

    Times, or with `log` their logs, are standardised within each block. The sign is reversed where the
    trait's statement was not chosen, and again where it is keyed negatively. Low values suggest a high
    trait: quick answers in its direction and slow ones against it.
    """
    people, effects = _traits(fit)
    table = fitted_rows(fit, rt, "chosen").reset_index(drop=True)
    if not pd.api.types.is_numeric_dtype(table[rt]) or (table[rt] <= 0).any():
        raise DataError(f"'{rt}' must hold positive times.")
    times = np.log(table[rt]) if log else table[rt]
    # Each statement of a block has one row a person, so its times are the block's.
    blocks = times.groupby([table["block"], table["item"]])
    signed = (
        (times - blocks.transform("mean"))
        / blocks.transform("std")
        * (2 * table["chosen"] - 1)
        * table["keying"]
    )
    by_person = signed.groupby([people.codes, table["trait"].astype(str)]).mean().unstack()
    return by_person[list(effects)].set_axis(pd.Index(people.levels, name=people.name))
