"""The linear ballistic accumulator, from a table with a row a trial."""

from collections.abc import Sequence
from numbers import Real
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy import special

from lmmformula.api.fit import fitted_rows
from lmmformula.errors import DataError, Error, list_some
from lmmformula.io.reshaping import as_text, refuse_taken
from lmmformula.posterior.quantity import Quantity

from .model_facts import person_factor
from .roles import Roles
from .template import Figures, Recipe, Template

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from lmmformula.api.fit import Fit

type Terms = str | float | None


def _accumulators(columns: Roles, responses: list[object] | None) -> pd.DataFrame:
    """A row for each trial and response, with `race`, `accumulator`, `won` and, given a target, `match`."""
    table, answered = columns.table, columns.levels("response")
    refuse_taken(table, ["race", "accumulator", "won", "match"])
    known = columns.levels("target") if "target" in columns else answered
    labels = list(known if responses is None else _labels(pd.Series(responses)))
    if (
        len(labels) < 2
        or not set(labels) & set(answered)
        or ("target" in columns and set(known) - set(labels))
    ):
        raise DataError(
            f"a race needs two or more responses, named as the targets are, but {columns['response']} has "
            f"{list_some(answered)} and the targets are {list_some(known)}. Recode one of them; or for "
            "accuracy alone, give target=None and drift='accumulator'."
        )
    row, slot = np.divmod(np.arange(len(table) * len(labels)), len(labels))

    def is_own(role: str) -> np.ndarray:
        values = _labels(table[columns.names[role]]).to_numpy()[row]
        return np.where(pd.isna(values), np.nan, values == np.array(labels)[slot])

    # A race is named as its row is, so that an error about it leads back to the user's table.
    races = as_text(table.index if table.index.is_unique else np.arange(len(table))).to_numpy()[row]
    added = {"race": races, "accumulator": pd.Categorical.from_codes(slot, pd.Index(labels))}
    added |= {"won": is_own("response")} | ({"match": is_own("target") - 0.5} if "target" in columns else {})
    return table.iloc[row].assign(**added)


def _labels(values: pd.Series) -> pd.Series:
    return as_text(values).replace({"True": "TRUE", "False": "FALSE"})


def _write(
    columns: Roles,
    variant: str,
    drift: Terms = None,
    A: Terms = "1",
    B: Terms = None,
    ndt: Terms = "1",
    sv: Terms = 1,
    responses: list[object] | None = None,
    common: str | Sequence[str] = "ndt",
) -> Recipe:
    table = _accumulators(columns, responses)
    common = [common] if isinstance(common, str) else common
    if unknown := set(common) - {"drift", "A", "B", "ndt", "sv"}:
        raise Error(f"common= takes drift, A, B, ndt or sv, not {list_some(sorted(unknown))}.")
    condition = columns.factor("condition") if "condition" in columns else None
    evidence = "match" if "target" in columns else "accumulator"
    drift = drift or (f"{evidence} * {condition}" if condition else evidence)

    def formula(name: str, terms: Terms) -> str:
        if isinstance(terms, Real) and name not in ("drift", "B"):
            return f"{name} = {terms}"
        if not isinstance(terms, str) or "~" in terms:
            raise Error(
                f"{name}= takes the right side of a formula, such as '1' or 'condition', not {terms!r}."
            )
        varies = variant == "hierarchical" and "|" not in terms and name not in common
        left = f"{columns.number('rt')} | dec(won) + set(race)" if name == "drift" else name
        return f"{left} ~ {terms}" + (f" + ({terms} || {columns['participant']})" if varies else "")

    parameters = {"drift": drift, "A": A, "B": B or condition or "1", "ndt": ndt, "sv": sv}
    return Recipe(tuple(formula(name, terms) for name, terms in parameters.items()), "lba", table=table)


def _generate(
    rng: np.random.Generator, participants: int = 10, trials: int = 200, choices: int = 2
) -> pd.DataFrame:
    """Drifts of 3 and 1, A of 0.8, ndt of 0.25 s, and B of 0.5 for accuracy and 0.25 for speed."""
    who, trial = np.indices((participants, trials)).reshape(2, -1)
    is_fast, target = trial % 2, rng.integers(choices, size=len(who))
    mean, advantage = rng.normal([2.0, 2.0], 0.3, (participants, 2))[who].T
    start_range, gap, ndt = rng.lognormal(np.log([0.8, 0.5, 0.25]), [0.15, 0.15, 0.1], (participants, 3))[
        who
    ].T
    drift = mean + advantage * ((np.arange(choices)[:, None] == target) - 0.5)
    rates = drift - special.ndtri(special.ndtr(drift) * rng.random(drift.shape))
    times = (gap * np.where(is_fast, 0.5, 1) + start_range * rng.random(drift.shape)) / rates
    return pd.DataFrame(
        {
            "participant": who + 1,
            "condition": np.where(is_fast, "speed", "accuracy"),
            "target": target + 1,
            "response": times.argmin(axis=0) + 1,
            "rt": (ndt + times.min(axis=0)).round(3),
        }
    )


def _predictors(fit: "Fit") -> tuple[pd.DataFrame, list[str], list[str]]:
    """The fitted table, and the factors and the numbers that the population terms read."""
    design = fit.design
    read = {x: levels for name in design.formulas.linear for x, levels in design.variables(name).items()}
    factors = [x for x, levels in read.items() if levels or x == "match"]
    return fitted_rows(fit), factors, [x for x in read if x not in factors]


def _derive(fit: "Fit") -> dict[str, Quantity]:
    """Each parameter on its own scale, for the average participant."""
    table, keys, numbers = _predictors(fit)
    grid = table.drop_duplicates(keys).sort_values(keys) if keys else table.iloc[:1]
    grid = grid.assign(race=0, **{x: table[x].mean() for x in numbers})
    shown = grid[keys].astype(object).replace({"match": {0.5: "matching", -0.5: "other"}}).astype(str)
    found = {}
    for name, kind in {"drift": "mu", "A": "A", "B": "B", "threshold": "threshold", "ndt": "ndt"}.items():
        draws = fit.predict(grid, kind=kind, groups=False, summary=False)
        cell = np.unique(draws, axis=1, return_inverse=True)[1].ravel()
        own = [x for x in keys if shown[x].groupby(cell).nunique().max() == 1 and cell.any()]
        for first in np.sort(np.unique(cell, return_index=True)[1]):
            found[" ".join([name, *shown[own].iloc[first]])] = draws[:, first]
    return {
        "parameters": Quantity("Parameters", np.column_stack(list(found.values())), pd.Index(list(found)))
    }


def _draw(fit: "Fit") -> Figures:
    def distributions() -> "Figure":
        from lmmformula.plots.fits.choices import plot_races

        table, factors, _ = _predictors(fit)
        factors = [x for x in factors if x not in ("match", "accumulator")]
        has_target = "match" in table.columns
        kinds = np.where(table["match"] > 0, "correct", "error") if has_target else table["accumulator"]
        named = ([f"{name} = {x}" for x in table[name]] for name in factors)
        panels = [", ".join(parts) for parts in zip(*named, strict=True)] or [""] * len(table)
        return plot_races(fit._posterior, np.asarray(kinds), np.asarray(panels))

    return {"distributions": distributions} | (
        {"participants": fit.plot_groups} if person_factor(fit) else {}
    )


lba = Template(
    name="lba",
    description="A linear ballistic accumulator for two or more responses and their times.",
    columns={
        "rt": "the response time, errors included",
        "response": "the answer given",
        "target": "the right answer, with the labels of the response; or None",
        "condition": "a factor that may change the drifts and B; or None",
        "participant": "who responded",
    },
    variants={
        "pooled": "one set of parameters for everybody",
        "hierarchical": "all but ndt vary between participants, independently",
    },
    default="hierarchical",
    settings={
        "drift": 'terms for the mean drift, by default "match * condition"; match is 0.5 or -0.5',
        "A": "terms for the range of the starts, or a fixed value",
        "B": 'terms for the distance from A to the threshold, by default "condition"',
        "ndt": "terms for the non-decision time, or a fixed value",
        "sv": "terms for the drift's SD, or a fixed value, by default 1",
        "common": 'the parameters that do not vary between participants, by default "ndt"',
        "responses": "the possible answers, if some are never the target",
    },
    write=_write,
    generate=_generate,
    derive=_derive,
    draw=_draw,
)
