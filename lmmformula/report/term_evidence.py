"""The Bayes factors of a fit's terms, or the reason why there are none."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from ..errors import AnalysisWarning, Error
from ..evidence import apa
from ..evidence.bayes_factor import BayesFactor
from .tables import Table


@dataclass(frozen=True)
class TermEvidence:
    tests: Mapping[str, BayesFactor] = field(default_factory=dict)
    refusals: Sequence[str] = ()  # a sentence for each test that could not be made
    cautions: Sequence[str] = ()

    @property
    def notes(self) -> list[str]:
        return list(dict.fromkeys([*self.cautions, *(x for test in self.tests.values() for x in test.notes)]))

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
            | {name: getattr(test, name) for name in ("log_bf10", "bf10", "bf01", "log_bf10_se")}
            | {"Evidence": _grade(test.log_bf10)}
            for term, test in self.tests.items()
        ]
        note = "BF₁₀ above 1 favours the effect. Each null model lacks that effect and keeps all else."
        note = " ".join([note, *self.priors])
        return (
            {"tests": Table(pd.DataFrame(rows), "Bayes factors", note, hidden=("log_bf10",))} if rows else {}
        )


def weigh_terms(fit: Any, which: bool | str | Sequence[str]) -> TermEvidence:
    """Test every term, none, or those named. Only a named test that fails is an error."""
    if isinstance(which, str):
        which = [which]
    if not which:
        return TermEvidence()
    tests: dict[str, BayesFactor] = {}
    refusals: list[str] = []

    def run() -> None:
        if not isinstance(which, bool):
            tests.update({name: fit.bayes_factor(name) for name in which})
            return
        try:
            terms = fit.tests().index
        except Error as error:
            refusals.append(f"No Bayes factors were computed: {error}")
            return
        for term in terms:
            try:
                tests[term] = fit.bayes_factor(term)
            except Error as error:
                refusals.append(f"No Bayes factor was computed for {term}: {error}")

    cautions = collect_warnings(run)
    return TermEvidence(tests, refusals, cautions)


def collect_warnings(action: Callable[[], object]) -> list[str]:
    """Run something and give its `AnalysisWarning`s, which belong in a write-up."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", AnalysisWarning)
        action()
    return list(dict.fromkeys(str(x.message) for x in caught if issubclass(x.category, AnalysisWarning)))


def _grade(log_bf10: float) -> str:
    return f"{apa.grade_evidence(log_bf10)}, {'against' if log_bf10 < 0 else 'for'}"
