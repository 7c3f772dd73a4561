"""Compare the submodels of a formula: the model table and each term's inclusion Bayes factor."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Protocol

import numpy as np
import pandas as pd

from ...arrays import Floats
from ...bayes_factors.result import BayesFactor, exponentiate
from ...designs.column_words import name_term
from ...errors import Error, FormulaError, did_you_mean
from ...results import Robustness
from ..one_effect import NEARBY
from ..quadrature import log_sum_exp
from .model_averaging import AveragedPosterior
from .model_space import ModelSpace, Terms

_PRIOR_MULTIPLES = np.array([0.1, 0.25, 0.5, 0.75, 1, 1.5, 2, 3])
_MATCHING = {
    "matched": "across matched models",
    "all": "across all models",
    "full": "against the full model less each term",
}


@dataclass(frozen=True)
class Evidence:
    """Each model's log Bayes factor against the intercept alone, with its error."""

    log_bf: Floats
    errors: Floats


class Submodels(Protocol):
    """What computes a formula's submodels."""

    def weigh(self, times: float) -> Evidence:
        """Give their evidence, with the terms' priors so many times as wide."""

    def estimate(self, probabilities: Floats) -> AveragedPosterior:
        """Average their coefficients."""

    def explained_by_groups(self, residuals: Floats, model: int) -> Floats:
        """Give the part of the residuals that the group terms of one model account for."""


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class ModelTables:
    """The evidence for every submodel of a formula."""

    test: str
    formula: str
    prior: str
    method: str
    sample: str
    notes: tuple[str, ...]
    has_default_prior: bool
    group_terms: tuple[str, ...] = ()
    space: ModelSpace
    submodels: Submodels
    evidence: Evidence
    sample_r2: Floats | None = None
    scales: Mapping[str, float]  # of each term's prior
    _by_multiple: dict[float, Evidence] = field(default_factory=dict)

    @property
    def terms(self) -> Terms:
        """Each term's label, and the variables that it multiplies."""
        return self.space.terms

    @property
    def baseline(self) -> str:
        """The model that the others are compared with: "full" where each of them lacks a single term."""
        return "full" if self.space.inclusion == "full" else "null"

    @property
    def matching(self) -> str:
        """Which models a term's Bayes factor compares."""
        return _MATCHING[self.space.inclusion]

    @cached_property
    def models(self) -> pd.DataFrame:
        """A row for each model, the most probable first.

        `log_bf10` is against the `baseline`. `prior_probability` and `probability` are before and after the
        data, and `bf_model` is the change in the model's odds against all the others, JASP's BFM.
        """
        log_bf10 = self.evidence.log_bf - self.evidence.log_bf[0]
        errors = np.hypot(self.evidence.errors, self.evidence.errors[0])
        errors[0] = 0
        log_bf_model = _log_odds(self._log_posterior) - _log_odds(self.space.log_prior)
        columns = {"terms": self.space.models, "log_bf10": log_bf10, "bf10": exponentiate(log_bf10)}
        columns |= {"log_bf10_se": errors, "prior_probability": np.exp(self.space.log_prior)}
        columns |= {"probability": np.exp(self._log_posterior)}
        columns |= {"log_bf_model": log_bf_model, "bf_model": exponentiate(log_bf_model)}
        table = pd.DataFrame(columns if self.sample_r2 is None else columns | {"r2": self.sample_r2})
        return table.iloc[np.argsort(-self._log_posterior, kind="stable")].reset_index(drop=True)

    @cached_property
    def effects(self) -> pd.DataFrame:
        """A row for each tested term, with its inclusion Bayes factor.

        That is the change in the odds between two sets of models: from `prior_included` over `prior_excluded`
        to `p_included` over `p_excluded`. Matched models hold the term but no interaction with it, or are
        those less the term, so their probabilities need not add up to 1.
        """
        rows = {}
        for term, sides in self.space.sides.items():
            log_bf10, error = self._include(term, self.evidence)
            rows[term] = {"log_bf10": log_bf10, "bf10": exponentiate(log_bf10), "log_bf10_se": error}
            for stem, logs in (("prior", self.space.log_prior), ("p", self._log_posterior)):
                shares = (np.exp(logs[members]).sum() for members in sides)
                rows[term] |= zip((f"{stem}_included", f"{stem}_excluded"), shares, strict=True)
        return pd.DataFrame.from_dict(rows, orient="index").rename_axis("term")

    @property
    def log_bf_groups(self) -> float:
        """The log Bayes factor for the group terms against the intercept alone."""
        if self.space.kept:
            raise Error("the null model holds more than the group terms. Leave out null= to test them alone.")
        return float(self.evidence.log_bf[0])

    def bayes_factor(self, term: str) -> BayesFactor:
        """Give one term's inclusion Bayes factor."""
        label = self._find(term)
        log_bf10, error = self._include(label, self.evidence)
        return BayesFactor(
            log_bf10=log_bf10,
            log_bf10_se=error,
            test=self.test,
            effect=f"a term of {self.formula}, tested {self.matching}",
            symbol=label,
            h1=f"models with {name_term(label)}",
            h0="matched models without it" if self.space.inclusion == "matched" else "models without it",
            prior=self.prior,
            has_default_prior=self.has_default_prior,
            method=self.method,
            sample=self.sample,
            notes=self.notes,
            find_robustness=partial(self._robustness, label, _PRIOR_MULTIPLES),
        )

    def _find(self, term: str, *, among_all: bool = False) -> str:
        labels = {tuple(sorted(label.replace("`", "").split(":"))): label for label in self.terms}
        label = labels.get(tuple(sorted(part.strip() for part in term.replace("`", "").split(":"))))
        if label is None:
            raise FormulaError(f"the formula has no term '{term}'.{did_you_mean(term, self.terms)}")
        if label in self.space.kept and not among_all:
            raise FormulaError(f"'{term}' is in every model, so it was not tested. Take it out of null=.")
        return label

    @cached_property
    def _log_posterior(self) -> Floats:
        logs = self.evidence.log_bf + self.space.log_prior
        return logs - log_sum_exp(logs)

    def _include(self, term: str, evidence: Evidence) -> tuple[float, float]:
        averages, variance = [], 0.0
        for members in self.space.sides[term]:
            logs = evidence.log_bf[members] + self.space.log_prior[members]
            averages.append(log_sum_exp(logs) - log_sum_exp(self.space.log_prior[members]))
            # The models share their integration points, so their errors may add in full.
            variance += float(np.exp(logs - log_sum_exp(logs)) @ evidence.errors[members]) ** 2
        return float(averages[0] - averages[1]), float(np.sqrt(variance))

    def _robustness(self, term: str, multiples: Floats = NEARBY) -> Robustness:
        self._by_multiple[1] = self.evidence
        for times in set(multiples).difference(self._by_multiple):
            self._by_multiple[times] = self.submodels.weigh(times)
        log_bf10 = np.array([self._include(term, self._by_multiple[times])[0] for times in multiples])
        return Robustness("Cauchy prior scale", multiples * self.scales[term], log_bf10, self.scales[term])


def _log_odds(logs: Floats) -> Floats:
    """Of each probability against the rest, which for the largest may be far below its rounding error."""
    best = logs.argmax()
    rest = np.log1p(-np.exp(np.minimum(logs, -0.5)))
    rest[best] = log_sum_exp(np.delete(logs, best))
    return logs - rest
