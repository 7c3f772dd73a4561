"""The families by name. A module loads only when its family is used."""

import importlib

from lmmformula.errors import FormulaError, did_you_mean

from .family import Family

# Each name's module, in which the family is the constant of that name in capitals.
MODULES = {
    "gaussian": "gaussian",
    "lognormal": "lognormal",
    "bernoulli": "bernoulli",
    "binomial": "binomial",
    "poisson": "poisson",
    "exgaussian": "exgaussian",
    "exgaussian_location": "exgaussian",
    "psychometric": "psychometric",
    "wiener": "wiener",
}


def find_family(family: str | Family) -> Family:
    """Look a family up. R's spellings, such as `Gamma` and `inverse.gaussian`, work too."""
    if isinstance(family, Family):
        return family
    name = str(family).strip().removesuffix("()").lower().replace(".", "_")
    if name not in MODULES:
        hint = did_you_mean(name.partition("(")[0], MODULES) or f" There are {', '.join(MODULES)}."
        hint += ' Give a link as link="probit".' if "(" in name else ""
        raise FormulaError(
            f"there is no family '{family}'.{hint}\n    {family}\n    {'^' * len(str(family))}"
        )
    return getattr(importlib.import_module(f"{__package__}.{MODULES[name]}"), name.upper())
