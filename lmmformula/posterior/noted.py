"""A pandas table that says, when printed, what its numbers are."""

import html

import pandas as pd

from ..apa import format_level
from ..console import Printable


class NotedFrame(Printable, pd.DataFrame):
    """An ordinary DataFrame that prints `attrs["notes"]` below itself."""

    def __repr__(self) -> str:
        # A narrow terminal must not hide the intervals in the middle columns.
        with pd.option_context("display.max_columns", 40, "display.width", 120):
            return "\n".join([super().__repr__(), "", *self.attrs.get("notes", ())])

    def _repr_html_(self) -> str:
        notes = "".join(f"<p>{html.escape(note)}</p>" for note in self.attrs.get("notes", ()))
        return f'<div class="tex2jax_ignore mathjax_ignore">{super()._repr_html_()}{notes}</div>'


def noted(table: pd.DataFrame, *notes: str, level: float | None = None) -> pd.DataFrame:
    """Attach sentences to a table, and with `level` one that labels its intervals."""
    result = NotedFrame(table)
    if level is not None:
        result.attrs["interval"] = f"{format_level(level)} equal-tailed"
        notes += (f"Posterior means and SDs, with {result.attrs['interval']} credible intervals.",)
    result.attrs["notes"] = [note for note in notes if note]
    return result
