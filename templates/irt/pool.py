"""Calibrated items: P(correct) = guess + (1 - guess) logistic(discrimination (ability - difficulty))."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from lmmformula.arrays import Floats
from lmmformula.errors import DataError, did_you_mean, list_some
from lmmformula.io.sources import as_table


@dataclass(frozen=True)
class Pool:
    """Each method takes abilities of any shape, and adds a last axis for the items."""

    names: pd.Index
    discrimination: Floats
    difficulty: Floats
    guess: Floats

    def _log_odds(self, ability: ArrayLike, items: Any) -> Floats:
        return self.discrimination[items] * (np.asarray(ability, float)[..., None] - self.difficulty[items])

    def log_chances(self, ability: ArrayLike, items: Any = slice(None)) -> tuple[Floats, Floats]:
        """The log probabilities of a wrong and of a right answer."""
        log_odds, guess = self._log_odds(ability, items), self.guess[items]
        log_span, log_knows = np.log1p(-guess), -np.logaddexp(0, -log_odds)
        with np.errstate(divide="ignore"):
            return log_span + log_knows - log_odds, np.logaddexp(np.log(guess), log_span + log_knows)

    def probability(self, ability: ArrayLike) -> Floats:
        return np.exp(self.log_chances(ability)[1])

    def slopes(self, ability: ArrayLike, items: Any = slice(None)) -> tuple[Floats, Floats]:
        """The derivatives of `log_chances` in the ability."""
        log_odds = np.clip(self._log_odds(ability, items), -300, 300)
        knows, guess, steepness = 1 / (1 + np.exp(-log_odds)), self.guess[items], self.discrimination[items]
        known_if_right = (1 - guess) * knows / (guess + (1 - guess) * knows)
        return -steepness * knows, steepness * known_if_right / (1 + np.exp(log_odds))

    def information(self, ability: ArrayLike, items: Any = slice(None)) -> Floats:
        """Fisher's information, P'^2 / (P (1 - P))."""
        wrong, right = self.slopes(ability, items)
        return -wrong * right

    def position(self, item: Hashable) -> int:
        if not isinstance(item, Hashable) or item not in self.names:
            hint = did_you_mean(item, self.names) if isinstance(item, str) else ""
            raise DataError(f"the pool has no item {item!r}.{hint or f' It has {list_some(self.names)}.'}")
        return int(self.names.get_loc(item))


def read_pool(items: Any) -> Pool:
    """Check a table of items, which are named by its `item` column or else by its index."""
    table = as_table(items)
    table = table.set_index("item") if "item" in table.columns else table
    for name in ("discrimination", "difficulty"):
        if name not in table.columns:
            raise DataError(
                f"the items need a column '{name}', but have {list_some(table.columns) or 'none'}. "
                "Give the .items of lmm.irt, or a table of discrimination, difficulty and, for a 3PL, guess."
            )
    if table.empty:
        raise DataError("the pool has no items.")
    if table.index.has_duplicates:
        twice = list_some(table.index[table.index.duplicated()].unique())
        raise DataError(f"the pool lists {twice} more than once. Give each item its own name.")
    table = table if "guess" in table.columns else table.assign(guess=0.0)
    values = {}
    for name in ("discrimination", "difficulty", "guess"):
        x = values[name] = pd.to_numeric(table[name], errors="coerce").to_numpy(float, na_value=np.nan)
        is_bad = ~((x >= 0) & (x < 1)) if name == "guess" else ~np.isfinite(x)
        if is_bad.any():
            needs = "at least 0 and below 1" if name == "guess" else "a finite number"
            raise DataError(
                f"'{name}' must be {needs}, but is not for item {list_some(table.index[is_bad])}. "
                "Correct it, or drop the item from the pool."
            )
    return Pool(table.index, **values)
