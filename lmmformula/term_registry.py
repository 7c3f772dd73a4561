"""The kinds of term, each a module of `terms` that names its class `TERM`.

They are loaded by name, so that the design and the model can call on terms without knowing any.
"""

import importlib
from collections.abc import Iterable
from typing import Any

_IN_EVERY_MODEL = (
    "thresholds",
    "mixing",
    "coefficients",
    "group_effects",
    "constants",
    "residual_correlations",
    "products",
)
# By the function that a formula calls. Each loads only when it is used.
SPECIAL_TERMS = {
    "mo": "monotonic",
    "mi": "imputed",
    "me": "measured",
    "s": "smooth",
    "t2": "tensor_smooth",
    "cs": "category_specific",
    "thres": "threshold_groups",
}
# Classes of prior: those that a formula owns, and those that several responses share.
CLASSES_OF_FORMULAS = ("b", "Intercept", "sd", "sds", "simo")
SHARED_CLASSES = ("cor", "rescor", "meanme", "sdme")
# The terms that give a family another likelihood, each a module of `responses` with a function `modify`.
_MODIFIERS = {
    "se": "known_errors",
    "ar": "autoregression",
    "cosy": "compound_symmetry",
    "unstr": "unstructured",
}


def modifiers(terms: Iterable[str]) -> list[Any]:
    modules = (_MODIFIERS[term] for term in terms if term in _MODIFIERS)
    return [importlib.import_module(f"{__package__}.responses.{module}").modify for module in modules]


def special_term(function: str) -> Any:
    return _load(SPECIAL_TERMS[function])


def kinds_of_term(functions: frozenset[str]) -> list[Any]:
    """For formulas that call these functions, in the order of the summary."""
    return [*map(_load, _IN_EVERY_MODEL), *special_terms(functions)]


def special_terms(functions: frozenset[str]) -> list[Any]:
    return [special_term(function) for function in SPECIAL_TERMS if function in functions]


def _load(module: str) -> Any:
    return importlib.import_module(f"{__package__}.terms.{module}").TERM
