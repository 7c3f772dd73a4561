"""All that the write-up of a fit reports, each part computed once and only if it is needed."""

from functools import cached_property

from ...follow_ups import FollowUps
from ...posterior.draws import Posterior
from ...posterior.summary import summarise
from .effects import Effects, effects_of_terms
from .follow_ups import FollowUp, follow_up, read_requests
from .naming import Names
from .predictive_check import CheckedResponse, check_responses
from .term_evidence import TermEvidence, Tests, weigh_terms


class Findings:
    def __init__(self, posterior: Posterior, level: float, tests: Tests, asked: FollowUps) -> None:
        self.posterior, self.structure, self.level = posterior, posterior.structure, level
        self.summary, self.names = summarise(posterior, level), Names(posterior)
        self._tests, self._requests = tests, read_requests(posterior.structure, asked)

    @cached_property
    def evidence(self) -> TermEvidence:
        return weigh_terms(self.posterior, self._tests)

    @cached_property
    def effects(self) -> Effects:
        return effects_of_terms(self.posterior)

    @cached_property
    def checks(self) -> list[CheckedResponse]:
        return check_responses(self.posterior)

    @cached_property
    def follow_ups(self) -> list[FollowUp]:
        return [follow_up(self.posterior, x, self.level, bool(self._tests)) for x in self._requests]
