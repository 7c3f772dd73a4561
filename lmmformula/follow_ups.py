"""The marginal means, pairwise comparisons and planned contrasts that a write-up is asked to include."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from .errors import Error

type Factors = str | Sequence[str] | None
type Planned = Mapping[str, Any] | None  # each label's weights, one for each level


@dataclass(frozen=True)
class FollowUps:
    """Each entry of `means` and `pairs` gets a table of its own, within the levels of `by`."""

    means: tuple[tuple[str, ...], ...] = ()
    pairs: tuple[tuple[str, ...], ...] = ()
    by: tuple[str, ...] = ()
    contrasts: Planned = None  # in place of all pairs

    def __bool__(self) -> bool:
        return bool(self.means or self.pairs)


def read_follow_ups(
    means: Factors = None, pairs: Factors = None, by: Factors = None, contrasts: Planned = None
) -> FollowUps:
    """Check the keywords of `text`, `tables` and `report`. "a:b" stands for the combinations of a and b."""
    asked = FollowUps(_entries(means), _entries(pairs), sum(_entries(by), ()), contrasts or None)
    if asked.contrasts and len(asked.pairs) != 1:
        raise Error("planned contrasts weigh the levels of one factor, so name just that one in pairs=.")
    if asked.by and not asked:
        raise Error("by= splits the comparisons or the means, so name a factor in pairs= or means= too.")
    return asked


def _entries(factors: Factors) -> tuple[tuple[str, ...], ...]:
    listed = [factors] if isinstance(factors, str) else list(factors or ())
    return tuple(tuple(name.strip() for name in str(entry).split(":")) for entry in dict.fromkeys(listed))
