"""What a report holds, whichever kind of file it goes into."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from io import BytesIO
from typing import TYPE_CHECKING

from .tables import Table

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_ROWS_SHOWN = 200


@dataclass(frozen=True)
class Picture:
    """A figure that is drawn only when the report is written."""

    title: str
    caption: str
    draw: Callable[[], "Figure"]

    def render(self, kind: str, dpi: int) -> tuple[bytes, tuple[float, float]]:
        """Give an "svg" or "png" image, and its size in inches."""
        import matplotlib

        from ..plots.style import off_screen

        # Outlines keep Japanese labels visible on a machine without the font; the salt keeps the file the
        # same.
        settings = {"svg.fonttype": "path", "svg.hashsalt": "lmmformula"}
        metadata = {"Date": None, "Creator": None} if kind == "svg" else {"Software": None}
        with matplotlib.rc_context(settings), off_screen():  # type: ignore[arg-type]
            figure, image = self.draw(), BytesIO()
            figure.savefig(image, format=kind, dpi=dpi, metadata=metadata)
        return image.getvalue(), (figure.get_figwidth(), figure.get_figheight())


@dataclass(frozen=True)
class Section:
    title: str
    paragraphs: Sequence[str] = ()
    tables: Mapping[str, Table] = field(default_factory=dict)
    pictures: Sequence[Picture] = ()


@dataclass(frozen=True)
class Verdict:
    """Whether the numbers can be trusted, which a report says first."""

    is_sound: bool
    headline: str
    details: Sequence[str] = ()
    cautions: Sequence[str] = ()


@dataclass(frozen=True)
class WriteUp:
    title: str
    formulas: Sequence[str]
    verdict: Verdict
    sections: Sequence[Section]

    @property
    def tables(self) -> dict[str, Table]:
        return {name: table for section in self.sections for name, table in section.tables.items()}

    @property
    def filled_sections(self) -> list[Section]:
        return [x for x in self.sections if x.paragraphs or x.tables or x.pictures]


def shortened(table: Table) -> Table:
    """Keep as many rows as anyone would read in a report."""
    if len(table.data) <= _MOST_ROWS_SHOWN:
        return table
    note = f"The first {_MOST_ROWS_SHOWN} of {len(table.data):,} rows; an export of the table has all."
    return replace(table, data=table.data.head(_MOST_ROWS_SHOWN), note=f"{note} {table.note}")
