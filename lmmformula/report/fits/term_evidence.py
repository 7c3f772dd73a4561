"""The Bayes factors of a fit's terms, or the reason why there are none."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from scipy.special import expit

from ... import apa
from ...bayes_factors.parsing import term_labels
from ...bayes_factors.prior_choice import TestOptions
from ...bayes_factors.result import BayesFactor
from ...bayes_factors.testing import bayes_factor
from ...errors import Error
from ...notes import without_advice
from ...posterior.draws import Posterior
from ..evidence_tables import find_curves
from ..tables import Table
from .naming import Names

type Tests = bool | str | Sequence[str]


@dataclass(frozen=True)
class TermEvidence:
    names: Names
    tests: Mapping[str, BayesFactor] = field(default_factory=dict)
    refused: Mapping[str, Sequence[str]] = field(default_factory=dict)  # the terms, by the reason

    @property
    def refusals(self) -> list[str]:
        """A sentence or two for each test that could not be made."""
        return [self._refuse(terms, why) for why, terms in self.refused.items()]

    @property
    def refusals_in_paper(self) -> list[str]:
        return [self._refuse(terms, without_advice(why)) for why, terms in self.refused.items()]

    def _refuse(self, terms: Sequence[str], why: str) -> str:
        named = apa.join_words(map(self.names.subject, terms))
        return f"No Bayes factor was computed for {named}: {self.names.in_words(why)}"

    @property
    def notes(self) -> list[str]:
        """What the reader should know, less each test's account of its null model, which is said once."""
        notes = dict.fromkeys(note for test in self.tests.values() for note in test.notes)
        return [note for note in notes if not note.startswith("The null model restricts only")]

    @property
    def priors(self) -> list[str]:
        """A sentence for each prior that the tests used."""
        shared: dict[str, list[str]] = {}
        for term, test in self.tests.items():
            shared.setdefault(self.names.in_prior(test.prior), []).append(self.names.subject(term))
        return [f"The test prior for {apa.join_words(terms)} was {prior}." for prior, terms in shared.items()]

    def tables(self) -> dict[str, Table]:
        rows = [
            {"Term": term, "Effect": self.names.term(term)}
            | dict(
                zip(
                    ("estimate", "lower", "upper"),
                    test.estimate if test.find_estimate else [math.nan] * 3,
                    strict=True,
                )
            )
            | {name: getattr(test, name) for name in ("log_bf10", "bf10", "bf01", "log_bf10_se")}
            | {"probability": float(expit(test.log_bf10)), "Evidence": _grade(test.log_bf10)}
            for term, test in self.tests.items()
        ]
        if not rows:
            return {}
        note = (
            "BF₁₀ above 1 favours the effect. Each null model lacks that effect alone. The estimate is of "
            "the tested effect, averaged over the other predictors, with its 95% interval. P(H₁ | data) "
            "assumes that the effect was as likely as not beforehand."
        )
        note, headings = " ".join([note, *self.priors]), {"probability": "P(H₁ | data)"}
        return {"tests": Table(pd.DataFrame(rows), "Bayes factors", note, headings, ("Term", "log_bf10"))}


def weigh_terms(posterior: Posterior, which: Tests) -> TermEvidence:
    """Test every term, none, or those named. Only a named test that fails is an error."""
    names = Names(posterior)
    if isinstance(which, str):
        which = [which]
    if not which:
        return TermEvidence(names)
    if not isinstance(which, bool):
        return TermEvidence(
            names, {name: bayes_factor(posterior, name, 0.0, "two-sided", TestOptions()) for name in which}
        )
    tests: dict[str, BayesFactor] = {}
    refused: dict[str, list[str]] = {}
    for term in term_labels(posterior):
        try:
            tests[term] = bayes_factor(posterior, term, 0.0, "two-sided", TestOptions())
        except Error as error:
            why = " ".join(str(error).replace(f"'{term}'", "the term").split())
            refused.setdefault(why, []).append(term)
    return TermEvidence(names, tests, refused)


def describe_robustness(test: BayesFactor) -> str:
    """The range of the Bayes factor, the way round that it is reported, under narrower and wider priors."""
    for curve in find_curves({"": test}).values():
        widths, is_near = curve.setting / curve.used, curve.is_near
        if is_near.sum() > 1:
            values = np.append(curve.log_bf10[is_near], test.log_bf10) * math.copysign(1, test.log_bf10)
            low, high = map(apa.format_bayes_factor, (values.min(), values.max()))
            narrowest, widest = widths[is_near].min(), widths[is_near].max()
            return f"{low} to {high} with priors {narrowest:.2g} to {widest:.2g} times as wide"
    return ""


def _grade(log_bf10: float) -> str:
    return f"{apa.grade_evidence(log_bf10)}, {'against' if log_bf10 < 0 else 'for'}"
