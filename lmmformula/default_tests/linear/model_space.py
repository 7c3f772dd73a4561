"""The submodels of a formula, their prior probabilities, and the sets of them that test each term."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...arguments import check_choice
from ...arrays import Floats
from ...errors import Error, FormulaError, PriorError
from ...formula import Name
from ...formula.terms import label
from ..array_inputs import as_scale
from ..prior_text import read_numbers
from ..quadrature import log_sum_exp
from ..table_inputs import Simple, read_formula

type Terms = Mapping[str, frozenset[str]]  # each term's label, and the variables that it multiplies
type Model = tuple[str, ...]


@dataclass(frozen=True)
class ModelOptions:
    """How the user wants the models compared."""

    null: str = ""  # the right of a formula
    inclusion: str = "matched"
    shapes: tuple[float, float] | None = None  # of a beta-binomial prior on the number of terms


def read_model_options(null: str | Sequence[str] | None, inclusion: str, model_prior: str) -> ModelOptions:
    check_choice("inclusion", inclusion, ("matched", "all"))
    shapes = None
    if model_prior != "uniform":
        numbers = read_numbers(model_prior, "beta_binomial")
        if numbers is None or len(numbers) not in (0, 2):
            raise PriorError(
                f"model_prior must be 'uniform' or such as 'beta_binomial(1, 1)', not {model_prior!r}."
            )
        a, b = (as_scale(x, "each number in model_prior") for x in numbers or (1, 1))
        shapes = a, b
    if not isinstance(null, str | list | tuple | None):
        raise Error(f'null names the terms that every model keeps, as in null="age + gender", not {null!r}.')
    return ModelOptions(
        null.strip().removeprefix("~") if isinstance(null, str) else " + ".join(map(str, null or ())),
        inclusion,
        shapes,
    )


def with_null_terms(formula: str, simple: Simple, options: ModelOptions) -> str:
    """Add to the formula those terms of the null model that it lacks."""
    present = {frozenset(term) for term in simple.terms.terms}
    return " + ".join([formula, *(label(x) for x in _null_terms(options) if frozenset(x) not in present)])


def _null_terms(options: ModelOptions) -> tuple:
    if not options.null:
        return ()
    return read_formula(
        f"{Name('the response')} ~ {options.null}", groups="Write them in the formula."
    ).terms.terms


@dataclass(frozen=True)
class ModelSpace:
    """The first model is the baseline of all the Bayes factors."""

    terms: Terms
    kept: Model  # in every model
    models: Sequence[Model]
    inclusion: str  # "matched", "all", or "full" where each other model lacks one term of the first
    shapes: tuple[float, float] | None = None

    @property
    def tested(self) -> list[str]:
        return [term for term in self.terms if term not in self.kept]

    @cached_property
    def log_prior(self) -> Floats:
        logs = np.zeros(len(self.models))
        if self.shapes:
            (a, b), count = self.shapes, len(self.tested)
            by_size = np.array([math.lgamma(a + k) + math.lgamma(b + count - k) for k in range(count + 1)])
            logs = by_size[[len(model) - len(self.kept) for model in self.models]]
        return logs - log_sum_exp(logs)

    @cached_property
    def sides(self) -> dict[str, tuple[list[int], list[int]]]:
        """For each tested term, the positions of the models that speak for it, and of those against it."""
        sides: dict[str, tuple[list[int], list[int]]] = {term: ([], []) for term in self.tested}
        position = {model: index for index, model in enumerate(self.models)}
        for model, index in position.items():
            for term, (holding, lacking) in sides.items():
                if self.inclusion == "all":
                    (holding if term in model else lacking).append(index)
                elif term in model:
                    place = model.index(term)
                    if (smaller := position.get(model[:place] + model[place + 1 :])) is not None:
                        holding.append(index)
                        lacking.append(smaller)
        return sides


def list_models(terms: Terms, options: ModelOptions, limit: int) -> ModelSpace:
    """List the submodels in which every interaction has its lower-order terms, the null model first."""
    kept = keep_terms(terms, options)
    models: list[Model] = [kept]
    for name in sorted((name for name in terms if name not in kept), key=lambda name: len(terms[name])):
        needs = {other for other in terms if terms[other] < terms[name]}
        models += [(*model, name) for model in models if needs.issubset(model)]
        if len(models) > limit:
            raise FormulaError(
                f"these {len(terms)} terms make more than {limit:,} models to compare. Keep some terms in "
                "every model with null=, leave some out (`(a + b + c)^2` stops at two-way interactions), or "
                "test each one with lmm.fit."
            )
    return ModelSpace(terms, kept, models, options.inclusion, options.shapes)


def keep_terms(terms: Terms, options: ModelOptions) -> Model:
    """Give the null model's terms, with the lower-order terms of its interactions."""
    named = [frozenset(map(str, term)) for term in _null_terms(options)]
    kept = tuple(name for name, variables in terms.items() if any(variables <= other for other in named))
    if len(kept) == len(terms):
        raise FormulaError(
            "null= holds every term of the formula, so none is left to test. Take one out of null=."
        )
    return kept
