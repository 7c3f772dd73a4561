"""Choices among products: the multinomial logit and probit, with tastes that vary between households."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from lmmformula.api.choices import choice_shares, observed_shares, willingness_to_pay
from lmmformula.errors import Error
from lmmformula.formula import Name
from lmmformula.io.reshaping import require_columns
from lmmformula.posterior.quantity import Quantity
from lmmformula.priors.syntax import prior

from .model_facts import person_factor
from .offers import Attributes, from_purchases, with_households
from .roles import Roles
from .template import Figures, Recipe, Template

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from lmmformula.api.fit import Fit

# The likelihood is flat as one utility's SD goes to zero, so the prior needs light tails.
SIGMA_PRIORS = [prior("normal(0, 0.5)", dpar="sigma"), prior("constant(0)", dpar="sigma", coef="Intercept")]
LOADING_PRIORS = [
    prior("normal(0, 1)", dpar="loading"),
    prior("constant(0)", dpar="loading", coef="Intercept"),
]


def _write(
    columns: Roles,
    variant: str,
    attributes: Attributes = ("price",),
    covariates: Sequence[str] = (),
    households: Any = None,
    constants: bool = True,
    correlated: bool = True,
    errors: str = "independent",
) -> Recipe:
    attributes, covariates = ([x] if isinstance(x, str) else x for x in (attributes, covariates))  # type: ignore[assignment]
    is_pooled, table, names = "pooled" in variant, columns.table, dict(columns.names)
    household = columns["household"] if not is_pooled or names["household"] in table.columns else None
    choice, named = columns["choice"], names["alternative"]
    if named in table.columns or named not in (None, "alternative"):
        sets = ":".join(filter(None, [household, columns["task"]]))
        require_columns(table, [named, *attributes])
        table = table.assign(alternative=table[named].astype("category"))
    else:
        table, choice, sets = from_purchases(table, str(names["choice"]), attributes), "chosen", "purchase"
    if households is not None:
        table = with_households(table, households, str(names["household"]), covariates)
    require_columns(table, covariates)

    tastes = " + ".join(["alternative"] * constants + [str(Name(x)) for x in attributes])
    if not tastes:
        raise Error("without constants, the alternatives need attributes.")
    right = f"({tastes}) * ({' + '.join(str(Name(x)) for x in covariates)})" if covariates else tastes
    right += "" if is_pooled else f" + ({tastes} {'|' if correlated else '||'} {household})"
    formulas = [f"{choice} | set({sets}) ~ {right}"]
    if errors not in ("independent", "correlated"):
        raise Error(f'errors must be "independent" or "correlated", not {errors!r}.')
    if errors == "correlated":
        if "probit" not in variant or not constants or table["alternative"].nunique() < 3:
            raise Error("correlated errors need a probit variant, constants, and three alternatives or more.")
        return Recipe(
            (*formulas, "loading ~ alternative"), "multinomial_probit", {"prior": LOADING_PRIORS}, table
        )
    if "probit" not in variant:
        return Recipe(tuple(formulas), "multinomial_logit", table=table)
    # With two alternatives, the one difference has one variance, which the scale fixes.
    if not constants or table["alternative"].nunique() == 2:
        return Recipe(tuple(formulas), "multinomial_probit", table=table)
    return Recipe((*formulas, "sigma ~ alternative"), "multinomial_probit", {"prior": SIGMA_PRIORS}, table)


def _generate(rng: np.random.Generator, households: int = 80, purchases: int = 15) -> pd.DataFrame:
    """Against a, b and c are worth 0.5 and -0.5 (SD 0.8). Price weighs -2 + 0.5 income (SD 0.5)."""
    income = rng.normal(size=households).round(2)
    tastes = rng.normal([0, 0.5, -0.5, -2], [0, 0.8, 0.8, 0.5], (households, 4))
    who = np.repeat(np.arange(households), purchases)
    prices = rng.uniform(1, 2.5, (len(who), 3)).round(2)
    utilities = rng.gumbel(tastes[who, :3] + (tastes[who, 3:] + 0.5 * income[who, None]) * prices)
    table = pd.DataFrame(prices, columns=["price.a", "price.b", "price.c"])
    choice = np.array(["a", "b", "c"])[utilities.argmax(axis=1)]
    return pd.DataFrame({"household": who + 1, "income": income[who], "choice": choice}).join(table)


def _error_correlations(fit: "Fit") -> Quantity:
    """Choices identify the correlations of the errors' differences from the first alternative."""
    columns = fit.design.matrices.predictors["loading"].matrix.names[1:]
    loadings = fit.draws()[[f"b_loading_{x}" for x in columns]].to_numpy()
    sds, (first, second) = np.sqrt(2 + loadings**2), np.triu_indices(len(columns), 1)
    draws = (1 + loadings[:, first] * loadings[:, second]) / (sds[:, first] * sds[:, second])
    labels = [x.removeprefix("alternative") for x in columns]
    index = pd.Index(
        [f"{labels[j]} with {labels[k]}" for j, k in zip(first, second, strict=True)], name="pair"
    )
    note = "Of differences from the first alternative. Independent errors of one size give 0.5."
    return Quantity("Correlation of the errors", draws, index, note=note)


def _derive(fit: "Fit") -> dict[str, "Quantity"]:
    variables = fit.design.variables()
    found = {"shares": choice_shares(fit)}
    if "loading" in fit.design.matrices.predictors:
        found["error correlations"] = _error_correlations(fit)
    prices = [name for name, levels in variables.items() if name.lower() == "price" and levels is None]
    return found | (
        {"willingness to pay": willingness_to_pay(fit, prices[0])} if prices and len(variables) > 1 else {}
    )


def _draw(fit: "Fit") -> Figures:
    def shares() -> "Figure":
        from lmmformula.plots.fits.choices import plot_shares

        return plot_shares(choice_shares(fit), observed_shares(fit))

    return {"shares": shares} | ({"households": fit.plot_groups} if person_factor(fit) else {})


consumer_choice = Template(
    name="consumer_choice",
    description="Choices among products with attributes, with market shares and willingness to pay.",
    columns={
        "choice": "the alternative that was chosen; or, with a row for each alternative, 1 if it was",
        "household": "who chose",
        "alternative": "only with a row for each alternative: which one",
        "task": "only with a row for each alternative: which of the household's choices",
    },
    variants={
        "pooled": "a multinomial logit with the same tastes for everybody",
        "hierarchical": "a multinomial logit whose tastes vary between households",
        "pooled_probit": "normal errors, with an SD for each alternative",
        "hierarchical_probit": "normal errors, and tastes that vary",
    },
    default="hierarchical",
    settings={
        "attributes": 'the attributes, by default ["price"], which finds price.a, price.b and so on',
        "covariates": "columns that describe a household, and on which every taste depends",
        "households": "a table with a row a household, if the covariates are not in the data",
        "constants": "False if the alternatives are only positions, with no appeal of their own",
        "errors": 'for a probit, "correlated" lets the errors share one factor',
        "correlated": "False to let a household's tastes vary independently",
    },
    write=_write,
    generate=_generate,
    derive=_derive,
    draw=_draw,
)
