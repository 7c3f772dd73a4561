"""The draws of something computed from a fit, with their summary."""

import html
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from ..apa import as_plain, decimals_for, format_level
from ..arguments import check_level
from ..arrays import Floats
from ..console import Printable
from ..errors import warn
from .intervals import describe_draws

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_PRINTED = 60


@dataclass(frozen=True, repr=False, eq=False)
class Quantity(Printable):
    """A derived quantity. Print it, or take `to_frame()` or `draws`.

    `estimate` (the posterior mean), `est_error`, `lower` and `upper` are numbers for a single quantity,
    and Series if there is a row for each person, condition or expression.
    """

    name: str
    _draws: Floats  # shaped (draw, row)
    index: pd.Index | None = None  # None for a single quantity
    level: float = 0.95
    note: str = ""

    def __post_init__(self) -> None:
        check_level(self.level)

    def warn_if_unsteady(self) -> Self:
        """Warn if a few extreme draws decide the mean and the SD."""
        table = self._table if self.level == 0.95 else describe_draws(self._draws)
        width = table["upper"] - table["lower"]  # about four SDs, for a normal
        if ((table["est_error"] > width) & (width > 0)).any():
            warn(
                f"a few extreme draws decide the mean and SD of '{self.name}', as when a denominator comes "
                "close to zero. Report its .median and the interval instead."
            )
        return self

    @property
    def draws(self) -> Floats:
        """A row for each draw, chain after chain; and a column for each row of the table, if several."""
        return np.array(self._draws[:, 0] if self.index is None else self._draws)

    @property
    def estimate(self) -> Any:
        return self._column("estimate")

    @property
    def est_error(self) -> Any:
        return self._column("est_error")

    @property
    def lower(self) -> Any:
        return self._column("lower")

    @property
    def upper(self) -> Any:
        return self._column("upper")

    @property
    def median(self) -> Any:
        """Steadier than the mean for a ratio whose denominator comes close to zero."""
        medians = np.median(self._draws, axis=0)
        return float(medians[0]) if self.index is None else pd.Series(medians, self.index, name="median")

    def to_frame(self) -> pd.DataFrame:
        """The posterior mean, SD and equal-tailed interval of each row."""
        return self._table.copy()

    def to_dict(self) -> dict[str, Any]:
        """The summary in strict JSON types."""
        labels = self._table.index.tolist()
        rows = [{"row": x} | row for x, row in zip(labels, self._table.to_dict("records"), strict=True)]
        return as_plain({"name": self.name, "level": self.level, "note": self.note, "rows": rows})

    def plot(self, *, ax: Any = None) -> "Figure":
        """The posterior density of a single quantity, or a forest of several."""
        from ..plots.estimates import plot_quantity
        from ..plots.style import drawing_in

        with drawing_in(ax):
            return plot_quantity(self.name, self._table, self.draws, self.level)

    @cached_property
    def _table(self) -> pd.DataFrame:
        return describe_draws(self._draws, self.level, [self.name] if self.index is None else self.index)

    def _column(self, name: str) -> Any:
        return float(self._table[name].iloc[0]) if self.index is None else self._table[name].copy()

    def _formatted(self) -> pd.DataFrame:
        percent = format_level(self.level)
        rows = [[f"{x:z.{min(decimals_for(row[1]), 12)}f}" for x in row] for row in self._table.to_numpy()]
        columns = ["Estimate", "Est.Error", f"l-{percent} CI", f"u-{percent} CI"]
        return pd.DataFrame(rows, index=self._table.index, columns=columns)

    def _notes(self) -> list[str]:
        kind = (
            f"Posterior means and SDs, with {format_level(self.level)} equal-tailed credible intervals (CI)."
        )
        return [*filter(None, [self.note]), kind]

    def __repr__(self) -> str:
        with pd.option_context("display.unicode.east_asian_width", True):
            body = self._formatted().to_string(max_rows=_MOST_PRINTED)
        title = [] if self.index is None else [self.name]
        return "\n".join([*title, body, "", *self._notes()])

    def _repr_html_(self) -> str:
        title = "" if self.index is None else f"<h4>{html.escape(self.name)}</h4>"
        notes = "".join(f"<p>{html.escape(note)}</p>" for note in self._notes())
        table = self._formatted().to_html(border=0, max_rows=_MOST_PRINTED)
        return f'<div class="tex2jax_ignore mathjax_ignore">{title}{table}{notes}</div>'
