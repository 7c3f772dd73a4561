"""The families by name. A module loads only when its family is used."""

import importlib
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from lmmformula.errors import FormulaError, did_you_mean
from lmmformula.formula import Formulas

from .spelling import Spelling, listed_families, read_spelling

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
    "acat": "sequential",
    "cratio": "sequential",
    "sratio": "sequential",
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
        raise FormulaError(f'family takes a name, as in family="bernoulli", not {family!r}.')
    return _checked(read_spelling(family), family)


def _checked(spelling: Spelling, text: str) -> str:
    if spelling.components:
        return f"mixture({', '.join(_checked(own, text) for own in spelling.components)})"
    name = spelling.name.lower().replace(".", "_")
    if name not in MODULES:
        hint = did_you_mean(name, MODULES) or f" There are {', '.join(MODULES)}."
        raise FormulaError(f"there is no family '{spelling.name}'.{hint}\n    {text}\n    {'^' * len(text)}")
    return name


def find_family(family: "str | Family") -> "Family":
    """Load a family by its name."""
    from .base.family import Family

    if isinstance(family, Family):
        return family
    name, spelling = family_name(family), read_spelling(family)
    if spelling.components:
        from .mixture import mixture

        return mixture([find_family(own.name) for own in spelling.components], spelling.is_ordered)
    return getattr(importlib.import_module(f"{__package__}.{MODULES[name]}"), name.upper())


def families_for(given: Any, responses: Sequence[Formulas]) -> list[Any]:
    """One for each response. As in brms, one that is written with a formula comes before the argument."""
    listed = (
        given
        if isinstance(given, list | tuple)
        else listed_families(given)
        if isinstance(given, str)
        else None
    )
    if listed is not None and (len(listed) != len(responses) or not all(isinstance(x, str) for x in listed)):
        raise FormulaError(
            f"family takes one name, or one for each response, of which there are {len(responses)}. Give a "
            'link as link="probit", and a mixture as "mixture(gaussian, gaussian)".'
        )
    return [
        own.family or family
        for own, family in zip(responses, listed or [given] * len(responses), strict=True)
    ]


def links_for(family: "str | Family", link: Any) -> Any:
    """The argument `link`, with those that the family's spelling holds."""
    if not (spelt := read_spelling(family).links if isinstance(family, str) else {}):
        return link
    given = dict(link) if isinstance(link, Mapping) else {} if link is None else {"mu": link}
    for name in (name for name in given.keys() & spelt.keys() if given[name] != spelt[name]):
        raise FormulaError(f"'{name}' has the link '{spelt[name]}' in family=, but '{given[name]}' in link=.")
    return spelt | given
