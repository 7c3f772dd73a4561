"""The result of a contingency table's test, with Cramér's V."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from .. import apa
from ..arrays import Floats
from ..bayes_factors.result import BayesFactor
from .count_models import TableModel

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

    from ..report.of_tests import Particulars

_MOST_DRAWS, _FEWEST_DRAWS, _MOST_NUMBERS = 40_000, 20, 4_000_000
_BATCHES = 10


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class ContingencyTest(BayesFactor):
    """A `BayesFactor` that also gives the strength of the association."""

    model: TableModel

    @cached_property
    def cramers_v(self) -> "pd.Series":
        """Cramér's V: the `sample`'s, and given an association its `median` and 95% `lower` and `upper`.

        Those come from a fixed set of draws, and `mc_error` is the median's Monte Carlo error. V cannot be
        negative, so its interval never holds 0, and with few observations in a cell the median lies above the
        true value.
        `median_yates` is what JASP prints: in a 2 × 2 table it subtracts Yates's correction from every draw.
        """
        import pandas as pd

        counts, rng = self.model.counts, np.random.default_rng(0)
        each = int(np.clip(_MOST_NUMBERS // counts.size, _FEWEST_DRAWS, _MOST_DRAWS)) // _BATCHES
        batches, corrected = [], []
        for _ in range(_BATCHES):
            cells = rng.gamma(counts + self.model.concentration, size=(each, *counts.shape))
            if axis := {"rows": 2, "columns": 1}.get(self.model.sampling):
                cells *= counts.sum(axis=axis - 1, keepdims=True) / cells.sum(axis=axis, keepdims=True)
            batches.append(_cramers_v(cells))
            corrected.append(_cramers_v(cells, 0.5 / counts.sum() * (counts.shape == (2, 2))))
        lower, median, upper = np.quantile(batches, [0.025, 0.5, 0.975])
        error = np.median(batches, axis=1).std(ddof=1) / math.sqrt(_BATCHES)
        row = {
            "sample": _cramers_v(counts[None])[0],
            "median": median,
            "lower": lower,
            "upper": upper,
            "mc_error": error,
            "median_yates": np.median(corrected),
        }
        return pd.Series(row, name="Cramér's V")

    def plot_data(self, *, ax: Any = None) -> "Figure":
        """Draw how each row is divided among the columns."""
        from ..plots.counts import plot_table
        from ..plots.style import drawing_in

        with drawing_in(ax):
            return plot_table(self._counts)

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | {"cramers_v": apa.as_plain(self.cramers_v.to_dict())}

    @property
    def _counts(self) -> "pd.DataFrame":
        import pandas as pd

        return pd.DataFrame(*(self.statistics[name] for name in ("counts", "rows", "columns")))

    def _opening(self) -> list[str]:
        counts = self._counts
        if counts.shape[1] > 2 or len(counts) > 6:
            return []
        shares = (
            f"{k:,} of {k + rest:,} ({k / (k + rest):.0%}) for {row}"
            for row, (k, rest) in counts.iterrows()
            if k + rest
        )
        return [f"The share of {counts.columns[0]} was {apa.join_words(shares)}."]

    def _closing(self) -> list[str]:
        sample, median, lower, upper = (apa.format_number(x, bounded=True) for x in self.cramers_v.iloc[:4])
        kind = " (equal-tailed credible interval)" * (self.find_estimate is None)
        posterior = f"its posterior median was {median}, 95% CrI [{lower}, {upper}]{kind}"
        return [f"Cramér's V was {sample} in the sample; given an association, {posterior}."]

    def _particulars(self) -> "Particulars":
        from ..report.of_tests import Particulars
        from ..report.tables import Table, with_labels
        from ..report.write_up import Picture

        counts, strength = self._counts, self.cramers_v.to_frame().T
        note = "The posterior median and 95% equal-tailed credible interval, given an association."
        table = Table(
            with_labels(strength),
            "Strength of association",
            note,
            {"sample": "Sample"},
            ("mc_error", "median_yates"),
            bounded=tuple(strength),
        )
        return Particulars(
            {"counts": Table(with_labels(counts), "Counts", headings={name: name for name in counts})},
            {"cramers_v": table},
            [Picture("Each row's shares", "", self.plot_data)],
            is_of_counts=True,
        )


def _cramers_v(tables: Floats, correction: float = 0) -> Floats:
    """Of each table along the first axis. Empty rows and columns do not count."""
    shares = tables / tables.sum(axis=(1, 2), keepdims=True)
    rows, columns = shares.sum(axis=2, keepdims=True), shares.sum(axis=1, keepdims=True)
    departures = (np.abs(shares - rows * columns) - correction).clip(0)
    phi_squared = (departures**2 / (rows * columns).clip(1e-300)).sum(axis=(1, 2))
    return np.sqrt(phi_squared / max(1, min(np.count_nonzero(rows[0]), np.count_nonzero(columns[0])) - 1))
