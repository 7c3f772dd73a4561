"""The arguments that define a model, apart from its data."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from ..designs.columns import Exclude
from ..designs.contrasts import ContrastChoice
from ..designs.group_options import Covariances
from ..families.base.family import Family
from ..priors.syntax import Prior

type LinkChoice = str | Mapping[str, str] | None
type FamilyChoice = str | Family | Sequence[str]


@dataclass(frozen=True)
class Request:
    formula: str | Sequence[str]
    family: FamilyChoice = "gaussian"
    link: LinkChoice = None
    prior: tuple[Prior, ...] = ()
    contrasts: ContrastChoice = None
    exclude: Exclude = None
    participants: str | None = None  # the people's column, if a wide table declared it and no formula has it
    data2: Covariances = None
    ignores_responses: bool = False  # the draws are the priors'
    template: str | None = None  # the name of the one that wrote this request
    centres_special_terms: bool = False  # even under the user's prior on the intercept, as format 1 did
