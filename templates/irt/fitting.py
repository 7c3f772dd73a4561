"""`irt`: the one-, two- and three-parameter logistic models, written as formulas."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from lmmformula.api.design_matrices import design
from lmmformula.api.fit import Fit
from lmmformula.api.model import Model
from lmmformula.arrays import Floats
from lmmformula.console import Printable
from lmmformula.errors import Error, list_some, warn
from lmmformula.io.reshaping import as_text
from lmmformula.posterior.intervals import describe_draws
from lmmformula.priors.matching import with_defaults
from lmmformula.priors.syntax import Prior, as_priors
from lmmformula.priors.syntax import prior as set_prior

from .answers import Answers, read_answers
from .pool import Pool, read_pool

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_KNOWS = "easiness + discrimination * ability"
_PARTS = ["easiness + discrimination ~ 0 + item", "ability ~ 0 + (1 | person)", "nl = TRUE"]
# Slope and intercept mix far better than slope and difficulty, which is their ratio.
_FORMULAS = {
    "1pl": ["correct ~ 0 + item + (1 | person)"],
    "2pl": [f"correct ~ {_KNOWS}", *_PARTS],
    "3pl": [f"correct ~ guess + (1 - guess) * inv_logit({_KNOWS})", *_PARTS, "guess ~ 0 + item"],
}


class ItemFit(Printable):
    """Calibrated items and the people's abilities. `fit` is the `Fit` behind them."""

    def __init__(self, answers: Answers, fit: Fit) -> None:
        self.fit, self._answers = fit, answers
        predictors = fit.design.matrices.predictors
        self.model = "1pl" if "mu" in predictors else "3pl" if "guess" in predictors else "2pl"

    @cached_property
    def _item_draws(self) -> dict[str, Floats]:
        posterior = self.fit._posterior
        predictors = posterior.structure.matrices.predictors

        def draws(parameter: str) -> Floats:
            prefix = "b_" if parameter == "mu" else f"b_{parameter}_"
            return np.column_stack([posterior.flat(prefix + x) for x in predictors[parameter].matrix.names])

        easiness = draws("mu" if self.model == "1pl" else "easiness")
        slope = self._spread * np.ones_like(easiness) if self.model == "1pl" else draws("discrimination")
        guess = draws("guess") if self.model == "3pl" else np.zeros_like(easiness)
        return {"discrimination": slope, "difficulty": -easiness / slope, "guess": guess}

    @property
    def _spread(self) -> Floats:
        """The SD of the person effects, which in the 1PL is the items' common discrimination."""
        name = "sd_person__Intercept" if self.model == "1pl" else "sd_person__ability_Intercept"
        return self.fit._posterior.flat(name)[:, None]

    @property
    def items(self) -> pd.DataFrame:
        """A row an item: the posterior medians of discrimination, difficulty and guess, and their errors.

        A difficulty is a ratio and can have a long tail, so each error is the scaled MAD of the draws.
        """
        answers, columns, errors = self._answers, {}, {}
        for name, draws in self._item_draws.items():
            table = describe_draws(draws, index=answers.items, robust=True)
            columns[name], errors[f"{name}_se"] = table["estimate"], table["est_error"]
        given, right = answers.counts(answers.item, len(answers.items))
        return pd.DataFrame(columns | errors).assign(answers=given, correct=right)

    def item_intervals(self, level: float = 0.95) -> pd.DataFrame:
        """The median, scaled MAD and equal-tailed interval of each item's parameters."""
        tables = {n: describe_draws(x, level, self._answers.items, True) for n, x in self._item_draws.items()}
        return pd.concat(tables, names=["parameter"])

    @property
    def persons(self) -> pd.DataFrame:
        """A row a person: the posterior mean `ability`, its SD `se`, and the 95% equal-tailed interval."""
        return self._persons.copy()

    @cached_property
    def _persons(self) -> pd.DataFrame:
        answers, posterior = self._answers, self.fit._posterior
        given, right = answers.counts(answers.person, len(answers.persons))
        abilities = posterior.effects["person"].reshape(posterior.count, -1) / self._spread
        values = np.tile([0.0, 1.0, -1.959964, 1.959964], (len(given), 1))
        values[given > 0] = describe_draws(abilities).to_numpy()
        table = pd.DataFrame(values, answers.persons, ["ability", "se", "lower", "upper"])
        return table.assign(answers=given, correct=right)

    @property
    def reliability(self) -> float:
        """The share of the abilities' variance that their estimates capture."""
        answered = self._persons[self._persons["answers"] > 0]
        return float(1 / (1 + (answered["se"] ** 2).mean() / answered["ability"].var()))

    @cached_property
    def _pool(self) -> Pool:
        return read_pool(self.items)

    def _along(self, ability: ArrayLike | None, curve: Any) -> pd.DataFrame:
        grid = np.linspace(-4, 4, 161) if ability is None else np.atleast_1d(np.asarray(ability, float))
        return pd.DataFrame(curve(grid), pd.Index(grid, name="ability"), self._pool.names)

    def curves(self, ability: ArrayLike | None = None) -> pd.DataFrame:
        """Each item's chance of a right answer, a row an ability (by default -4 to 4)."""
        return self._along(ability, self._pool.probability)

    def information(self, ability: ArrayLike | None = None) -> pd.DataFrame:
        """Each item's Fisher information, a row an ability."""
        return self._along(ability, self._pool.information)

    def test_information(self, ability: ArrayLike | None = None) -> pd.DataFrame:
        """The items' total `information`, and the `se` of a maximum likelihood ability."""
        total = self.information(ability).sum(axis=1)
        return pd.DataFrame({"information": total, "se": total**-0.5})

    def plot(self) -> "Figure":
        """The characteristic curves, item and test information, and the abilities with their errors."""
        from lmmformula.plots.items import plot_calibration

        return plot_calibration(self.curves(), self.information(), self._persons)

    def __repr__(self) -> str:
        hidden = [] if self.model == "3pl" else ["guess", "guess_se"]
        return "\n".join(
            [
                f"{self.model.upper()} model of {len(self._answers.items)} items and "
                f"{len(self._answers.persons)} people, whose abilities are standard normal.",
                self.items.drop(columns=hidden).round(2).to_string(),
                f"\nPosterior medians and scaled MADs. The abilities' reliability is {self.reliability:.2f}.",
                str(self.fit.convergence),
            ]
        )


def irt(
    data: Any,
    model: str = "2pl",
    *,
    person: Hashable | None = None,
    item: Hashable | Sequence[Hashable] | None = None,
    response: Hashable | None = None,
    key: Any = None,
    prior: Prior | Sequence[Prior] = (),
    **sampling: Any,
) -> ItemFit:
    """Fit P(correct) = guess + (1 - guess) logistic(discrimination (ability - difficulty)).

    Parameters
    ----------
    data
        A table, file or matrix with a row a person and a column an item. Answers may be missing.
    model
        "1pl" (one discrimination for all items), "2pl", or "3pl" (which adds guessing).
    person
        The column that names the people. In wide data the default is a column with a name such as "id" or
        "participant", or else the index.
    item, response
        For data with a row an answer, the columns of the items and of the answers. For wide data,
        `item` may list the columns to use.
    key
        The right answer: one for all items, or a mapping from item to answer. Without it, answers must be
        1 and 0, true and false, yes and no, or correct and incorrect.
    prior
        Replaces defaults, as in `prior("beta(5, 17)", nlpar="guess", lb=0, ub=1)`.
    **sampling
        `seed`, `chains`, `draws` and the other settings of `fit`.
    """
    name = str(model).lower()
    if name not in _FORMULAS:
        raise Error(f"model must be '1pl', '2pl' or '3pl', not {model!r}.")
    answers = read_answers(data, person, item, response, key)
    formulas, table, options = write_model(name, answers, as_priors(prior))
    return ItemFit(answers, Model(formulas, table, "bernoulli", **options).fit(**sampling))


def write_model(
    model: str, answers: Answers, priors: Sequence[Prior] = ()
) -> tuple[list[str], pd.DataFrame, dict[str, Any]]:
    """The formulas, the table with a row an answer, and the link and priors."""
    present = np.unique(answers.person)
    labels = as_text(answers.persons if answers.persons.is_unique else np.arange(len(answers.persons)))
    person = pd.Categorical.from_codes(np.searchsorted(present, answers.person), pd.Index(labels)[present])
    item = pd.Categorical.from_codes(answers.item, pd.Index(as_text(answers.items)))
    table = pd.DataFrame({"person": person, "item": item, "correct": answers.correct})
    priors = with_defaults(_bounded(priors), _default_priors(model, answers, table))
    return _FORMULAS[model], table, {"link": "identity" if model == "3pl" else "logit", "prior": priors}


def _bounded(priors: Sequence[Prior]) -> list[Prior]:
    """A guess is a probability, whatever its prior."""
    return [replace(x, lb=x.lb or 0.0, ub=x.ub or 1.0) if x.dpar == "guess" else x for x in priors]


def _default_priors(model: str, answers: Answers, table: pd.DataFrame) -> list[Prior]:
    is_reversed = answers.reversed_items()
    if is_reversed.any():
        result = "It gets a negative discrimination" if model != "1pl" else "The 1PL cannot fit this"
        warn(
            f"Abler people do worse on {list_some(answers.items[is_reversed])}. {result}. "
            "Check whether its key is wrong or its scoring reversed."
        )
    if model == "1pl":
        return [set_prior("normal(0, 3)"), set_prior("lognormal(0, 1)", "sd")]
    # With guessing, a short test cannot rule out an item that is a step, so the prior's far tail must.
    slopes = "gamma(3, 2)" if model == "3pl" else "lognormal(0, 0.7)"
    priors = [
        set_prior("normal(0, 3)", nlpar="easiness"),
        set_prior(slopes, nlpar="discrimination"),
        set_prior("constant(1)", "sd", nlpar="ability"),
    ]
    if is_reversed.any():
        names = np.array(design("correct ~ 0 + item", table).matrices.predictors["mu"].matrix.names)
        priors += [
            set_prior("normal(-1, 1.5)", nlpar="discrimination", coef=x, ub=0) for x in names[is_reversed]
        ]
    return priors + ([set_prior("beta(3, 12)", nlpar="guess", lb=0, ub=1)] if model == "3pl" else [])
