"""Compare the submodels of a formula: the model table and each term's inclusion Bayes factor."""

import textwrap
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from .. import apa
from ..arrays import Floats
from ..bayes_factors.reportable import Reportable
from ..bayes_factors.result import BayesFactor, exponentiate
from ..console import Printable, Prose
from ..errors import Error, FormulaError, did_you_mean
from ..results import Robustness
from .quadrature import log_sum_exp

if TYPE_CHECKING:
    from matplotlib.figure import Figure

type Terms = Mapping[str, frozenset[str]]  # each term's label, and the variables that it multiplies
type Model = tuple[str, ...]

_MODELS_SHOWN = 10
_PRIOR_MULTIPLES = np.array([0.1, 0.25, 0.5, 0.75, 1, 1.5, 2, 3])


def list_models(terms: Terms, limit: int) -> list[Model]:
    """List the submodels in which every interaction has its lower-order terms, the empty one first."""
    models: list[Model] = [()]
    for label in sorted(terms, key=lambda label: len(terms[label])):
        needs = {other for other in terms if terms[other] < terms[label]}
        models += [(*model, label) for model in models if needs.issubset(model)]
        if len(models) > limit:
            raise FormulaError(
                f"these {len(terms)} terms make more than {limit:,} models to compare. Leave out some terms "
                "(`(a + b + c)^2` stops at two-way interactions), or test each one with lmm.fit."
            )
    return models


@dataclass(frozen=True)
class Evidence:
    """Each model's log Bayes factor against the intercept alone, with its error."""

    log_bf: Floats
    errors: Floats


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class ModelComparison(Printable, Reportable):
    """The evidence for every submodel of a formula, all equally likely beforehand.

    Attributes
    ----------
    test, formula, prior, method, sample : str
        What was done, in words.
    notes : tuple of str
        Sentences on rows left out and on anything else that the reader should know.
    """

    test: str
    formula: str
    prior: str
    method: str
    sample: str
    notes: tuple[str, ...]
    terms: Terms
    group_terms: tuple[str, ...] = ()
    submodels: Sequence[Model]
    evidence: Evidence
    r2: Floats | None = None
    scale: float
    find_evidence: Callable[[float], Evidence] | None  # under another prior scale for the tested terms

    @property
    def baseline(self) -> str:
        """The model that the others are compared with: "full" where each of them lacks a single term."""
        return "full" if self.submodels[0] else "null"

    @property
    def matching(self) -> str:
        """Which models a term's Bayes factor compares."""
        return "against the full model less each term" if self.submodels[0] else "across matched models"

    @cached_property
    def models(self) -> pd.DataFrame:
        """A row for each model, best first; `log_bf10` is against the `baseline`."""
        log_bf10 = self.evidence.log_bf - self.evidence.log_bf[0]
        errors = np.hypot(self.evidence.errors, self.evidence.errors[0])
        errors[0] = 0
        columns = {"terms": self.submodels, "log_bf10": log_bf10, "bf10": exponentiate(log_bf10)}
        columns |= {"log_bf10_se": errors, "probability": self._probabilities}
        table = pd.DataFrame(columns if self.r2 is None else columns | {"r2": self.r2})
        return table.sort_values("log_bf10", ascending=False, kind="stable", ignore_index=True)

    @cached_property
    def effects(self) -> pd.DataFrame:
        """A row for each term, with its inclusion Bayes factor over matched models.

        That compares the models that hold the term, but no interaction with it, with the same models
        less the term. `p_included` and `p_excluded` are the posterior probabilities of the two sets.
        """
        rows = {}
        for term in self.terms:
            log_bf10, error = self._include(term, self.evidence)
            holding, lacking = self._matched[term]
            rows[term] = {"log_bf10": log_bf10, "bf10": exponentiate(log_bf10), "log_bf10_se": error}
            rows[term]["p_included"] = self._probabilities[holding].sum()
            rows[term]["p_excluded"] = self._probabilities[lacking].sum()
        return pd.DataFrame.from_dict(rows, orient="index").rename_axis("term")

    @property
    def log_bf_groups(self) -> float:
        """The log Bayes factor for the group terms against the intercept alone."""
        if self.submodels[0] or self.find_evidence is None:
            raise Error("a mixed model's tests keep its group terms. Test their SDs with fit.bayes_factor.")
        return float(self.evidence.log_bf[0])

    def bayes_factor(self, term: str) -> BayesFactor:
        """Give one term's inclusion Bayes factor over matched models."""
        label = self._find(term)
        log_bf10, error = self._include(label, self.evidence)
        return BayesFactor(
            log_bf10=log_bf10,
            log_bf10_se=error,
            test=self.test,
            effect=f"a term of {self.formula}, tested over matched models",
            symbol=label,
            h1=f"{label} has an effect",
            h0="it has none",
            prior=self.prior,
            method=self.method,
            sample=self.sample,
            notes=self.notes,
            find_robustness=partial(self._robustness, label),
        )

    def plot(self, *, ax: Any = None) -> "Figure":
        """Draw each term's inclusion Bayes factor."""
        from ..plots.model_tables import plot_inclusion
        from ..plots.style import drawing_in

        with drawing_in(ax):
            return plot_inclusion(self)

    def plot_robustness(self, *, ax: Any = None) -> "Figure":
        """Draw each term's inclusion Bayes factor against the prior scale."""
        from ..plots.model_tables import plot_robustness
        from ..plots.style import drawing_in

        with drawing_in(ax):
            return plot_robustness(self)

    def text(self) -> str:
        """Report the comparison in APA style."""
        best, runner_up = self.models.iloc[0], self.models.iloc[1]
        null = (
            f"the model with {apa.join_words(self.group_terms)} alone"
            if self.group_terms
            else "the intercept alone"
        )
        if self.baseline == "full":
            verdict = "Each term was tested by removing it from the full model."
        elif best["terms"]:
            verdict = f"The best model held {apa.join_words(best['terms'])}, BF₁₀ = "
            verdict += f"{apa.format_bayes_factor(best['log_bf10'])} against {null}."
        else:
            verdict = f"The best model was {null}, BF₀₁ = {apa.format_bayes_factor(-runner_up['log_bf10'])} "
            verdict += f"against the next best, which held {apa.join_words(runner_up['terms'])}."
        findings = [
            f"{apa.grade_evidence(value)} evidence {'against' if value < 0 else 'for'} {term} "
            f"(BF{'excl' if value < 0 else 'incl'} = {apa.format_bayes_factor(abs(value))})"
            for term, value in self.effects["log_bf10"].items()
        ]
        error = self.models["log_bf10_se"].max()
        return Prose(
            " ".join(
                [
                    f"A Bayesian {self.test} of {self.formula} ({self.sample}) compared "
                    f"{len(self.submodels):,} models with equal prior probabilities; the prior was "
                    f"{self.prior}.",
                    verdict,
                    f"{self.matching.capitalize()} there was {apa.join_words(findings)}.",
                    *(
                        [f"Numerical standard errors were at most {error:.1%}."]
                        if error >= apa.VISIBLE_ERROR
                        else []
                    ),
                    *self.notes,
                ]
            )
        )

    def to_dict(self) -> dict[str, Any]:
        """Give the result as strict JSON types."""
        names = ("test", "formula", "prior", "method", "sample", "group_terms", "notes")
        tables = {
            "models": self.models.to_dict("records"),
            "effects": self.effects.reset_index().to_dict("records"),
        }
        return apa.as_plain({name: getattr(self, name) for name in names} | tables | {"text": self.text()})

    def __repr__(self) -> str:
        best = self.models.head(_MODELS_SHOWN)
        models = _show(best, "BF₁₀", {"probability": "P(M | data)"})
        models.index = pd.Index([" + ".join(terms) or "Null model" for terms in best["terms"]])
        if self.r2 is not None:
            models["R²"] = [apa.format_number(value, 3, bounded=True) for value in best["r2"]]
        kept = f"; all include {' + '.join(self.group_terms)}" if self.group_terms else ""
        shown = f", the best {len(best)} of {len(self.models):,}" if len(best) < len(self.models) else ""
        titles = {"p_included": "P(incl | data)", "p_excluded": "P(excl | data)"}
        effects = _show(self.effects, "BF incl", titles).rename_axis(None)
        lines = [f"Bayesian {self.test}: {self.formula}", f"Data: {self.sample}", f"Prior: {self.prior}", ""]
        lines += [f"Models against the {self.baseline} model{shown}{kept}", models.to_string(col_space=9), ""]
        lines += [f"Effects, {self.matching}", effects.to_string(col_space=9)]
        return "\n".join([*lines, *(textwrap.fill(note, 100) for note in self.notes)])

    def _find(self, term: str) -> str:
        labels = {tuple(sorted(label.split(":"))): label for label in self.terms}
        label = labels.get(tuple(sorted(part.strip() for part in term.split(":"))))
        if label is None:
            raise FormulaError(f"the formula has no term '{term}'.{did_you_mean(term, self.terms)}")
        return label

    @cached_property
    def _probabilities(self) -> Floats:
        return np.exp(self.evidence.log_bf - log_sum_exp(self.evidence.log_bf))

    @cached_property
    def _matched(self) -> dict[str, tuple[list[int], list[int]]]:
        """For each term, the positions of the models from which it can be removed, and of the results."""
        position = {model: index for index, model in enumerate(self.submodels)}
        matched: dict[str, tuple[list[int], list[int]]] = {term: ([], []) for term in self.terms}
        for model, index in position.items():
            for place, term in enumerate(model):
                if (smaller := position.get(model[:place] + model[place + 1 :])) is not None:
                    matched[term][0].append(index)
                    matched[term][1].append(smaller)
        return matched

    def _include(self, term: str, evidence: Evidence) -> tuple[float, float]:
        totals, variance = [], 0.0
        for members in self._matched[term]:
            totals.append(log_sum_exp(evidence.log_bf[members]))
            # The models share their integration points, so their errors may add in full.
            variance += float(np.exp(evidence.log_bf[members] - totals[-1]) @ evidence.errors[members]) ** 2
        return float(totals[0] - totals[1]), float(np.sqrt(variance))

    @cached_property
    def _other_priors(self) -> list[Evidence]:
        assert self.find_evidence
        return [
            self.evidence if times == 1 else self.find_evidence(times * self.scale)
            for times in _PRIOR_MULTIPLES
        ]

    def _robustness(self, term: str) -> Robustness:
        log_bf10 = np.array([self._include(term, evidence)[0] for evidence in self._other_priors])
        return Robustness("Cauchy prior scale", _PRIOR_MULTIPLES * self.scale, log_bf10, self.scale)


def _show(table: pd.DataFrame, title: str, probabilities: Mapping[str, str]) -> pd.DataFrame:
    shown = pd.DataFrame(index=table.index)
    for name, heading in probabilities.items():
        shown[heading] = [apa.format_number(value, 3, bounded=True) for value in table[name]]
    shown[title] = table["log_bf10"].map(apa.format_bayes_factor)
    if table["log_bf10_se"].max() >= apa.VISIBLE_ERROR:
        shown["error"] = table["log_bf10_se"].map("{:.1%}".format)
    return shown
