"""The families by name. A module loads only when its family is used."""

import importlib
from typing import TYPE_CHECKING

from lmmformula.errors import FormulaError, did_you_mean

if TYPE_CHECKING:
    from .base.family import Family

# Each name's module, in which the family is the constant of that name in capitals.
MODULES = {
    "gaussian": "gaussian",
    "lognormal": "lognormal",
    "bernoulli": "bernoulli",
    "binomial": "binomial",
    "poisson": "poisson",
    "exgaussian": "exgaussian",
    "exgaussian_location": "exgaussian",
    "student": "student",
    "skew_normal": "skew_normal",
    "laplace": "laplace",
    "asym_laplace": "laplace",
    "shifted_lognormal": "shifted_lognormal",
    "gamma": "gamma",
    "exponential": "gamma",
    "weibull": "weibull",
    "inverse_gaussian": "inverse_gaussian",
    "beta": "beta",
    "von_mises": "von_mises",
    "negbinomial": "negbinomial",
    "geometric": "negbinomial",
    "beta_binomial": "beta_binomial",
    "zero_inflated_poisson": "inflated",
    "zero_inflated_negbinomial": "inflated",
    "zero_inflated_binomial": "inflated",
    "zero_inflated_beta_binomial": "inflated",
    "zero_inflated_beta": "inflated",
    "zero_one_inflated_beta": "inflated",
    "hurdle_poisson": "hurdle",
    "hurdle_negbinomial": "hurdle",
    "hurdle_gamma": "hurdle",
    "hurdle_lognormal": "hurdle",
    "cumulative": "cumulative",
    "categorical": "categorical",
    "dirichlet": "dirichlet",
    "psychometric": "psychometric.curve",
    "wiener": "wiener.single",
    "wiener_pair": "wiener.pair",
    "lba": "lba.race",
    "lba_untruncated": "lba.race",
    "lba_softmax": "lba.race",
    "multinomial_logit": "multinomial_logit",
    "multinomial_probit": "normal_utilities",
    "ranked_probit": "normal_utilities",
}


def family_name(family: object) -> str:
    """Check a name without loading anything. R's spellings, such as `Gamma` and `inverse.gaussian`, work."""
    if not isinstance(family, str):
        raise FormulaError(
            f'family takes one name, as in family="bernoulli", not {family!r}. Give a link as link="probit". '
            "Models of several responses and mixtures of families are not available."
        )
    name = family.strip().removesuffix("()").lower().replace(".", "_")
    if name not in MODULES:
        hint = did_you_mean(name.partition("(")[0], MODULES) or f" There are {', '.join(MODULES)}."
        hint += ' Give a link as link="probit".' if "(" in name else ""
        raise FormulaError(f"there is no family '{family}'.{hint}\n    {family}\n    {'^' * len(family)}")
    return name


def find_family(family: "str | Family") -> "Family":
    """Load a family by its name."""
    from .base.family import Family

    if isinstance(family, Family):
        return family
    name = family_name(family)
    return getattr(importlib.import_module(f"{__package__}.{MODULES[name]}"), name.upper())
