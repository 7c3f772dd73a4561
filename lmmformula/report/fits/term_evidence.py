"""The Bayes factors of a fit's terms, or the reason why there are none."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import pandas as pd

from ... import apa
from ...bayes_factors.parsing import term_labels
from ...bayes_factors.prior_choice import TestOptions
from ...bayes_factors.result import BayesFactor
from ...bayes_factors.testing import bayes_factor
from ...errors import Error
from ...posterior.draws import Posterior
from ..tables import Table


@dataclass(frozen=True)
class TermEvidence:
    tests: Mapping[str, BayesFactor] = field(default_factory=dict)
    refusals: Sequence[str] = ()  # a sentence for each test that could not be made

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
            shared.setdefault(test.prior, []).append(term)
        return [f"The test prior for {apa.join_words(terms)} was {prior}." for prior, terms in shared.items()]

    def tables(self) -> dict[str, Table]:
        rows = [
            {"Term": term}
            | dict(
                zip(
                    ("estimate", "lower", "upper"),
                    test.estimate if test.find_estimate else [math.nan] * 3,
                    strict=True,
                )
            )
            | {name: getattr(test, name) for name in ("log_bf10", "bf10", "bf01", "log_bf10_se")}
            | {"Evidence": _grade(test.log_bf10)}
            for term, test in self.tests.items()
        ]
        note = "BF₁₀ above 1 favours the effect. Each null model lacks that effect alone. "
        note += (
            "The estimate is of the tested effect, averaged over the other predictors, with its 95% interval."
        )
        note = " ".join([note, *self.priors])
        return (
            {"tests": Table(pd.DataFrame(rows), "Bayes factors", note, hidden=("log_bf10",))} if rows else {}
        )


def weigh_terms(posterior: Posterior, which: bool | str | Sequence[str]) -> TermEvidence:
    """Test every term, none, or those named. Only a named test that fails is an error."""
    if isinstance(which, str):
        which = [which]
    if not which:
        return TermEvidence()
    if not isinstance(which, bool):
        return TermEvidence(
            {name: bayes_factor(posterior, name, 0.0, "two-sided", TestOptions()) for name in which}
        )
    tests: dict[str, BayesFactor] = {}
    refused: dict[str, list[str]] = {}
    for term in term_labels(posterior):
        try:
            tests[term] = bayes_factor(posterior, term, 0.0, "two-sided", TestOptions())
        except Error as error:
            refused.setdefault(" ".join(str(error).split()), []).append(term)
    return TermEvidence(
        tests,
        [
            f"No Bayes factor was computed for {apa.join_words(terms)}: {why}"
            for why, terms in refused.items()
        ],
    )


def _grade(log_bf10: float) -> str:
    return f"{apa.grade_evidence(log_bf10)}, {'against' if log_bf10 < 0 else 'for'}"
