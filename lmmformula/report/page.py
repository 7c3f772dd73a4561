"""Put a write-up into one HTML file that needs no network and runs no script."""

import base64
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from importlib import resources
from io import BytesIO
from pathlib import Path
from typing import TYPE_CHECKING

from .. import __version__
from ..errors import Error
from ..io.files import PathLike, write_atomically
from .scripts import Script
from .tables import Table

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_PIXELS_PER_INCH = 96
_MOST_ROWS_SHOWN = 200


@dataclass(frozen=True)
class Picture:
    """A figure that is drawn only when the page is written."""

    title: str
    caption: str
    draw: Callable[[], "Figure"]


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


def write_page(
    path: PathLike, write_up: WriteUp, text: Mapping[str, Sequence[str]], script: Script, inputs: list[Path]
) -> Path:
    """Draw the figures and write the file. `text` maps headings to paragraphs."""
    import jinja2

    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    files = resources.files(__package__)
    page = environment.from_string(files.joinpath("page.html.jinja").read_text("utf-8")).render(
        write_up=write_up,
        text=text,
        script=script,
        # Compressed data are folded away on the page, but are copied with the rest.
        script_parts=re.split(r'(?<=unpack\(")([A-Za-z0-9+/=]{40,})', script.text),
        style=files.joinpath("page.css").read_text("utf-8"),
        version=__version__,
        render=_render,
        downloads=_downloads,
        shortened=_shortened,
        as_address=_as_address,
        typeset=_typeset,
    )
    with write_atomically(path, inputs) as temporary:
        temporary.write_text(page, encoding="utf-8", errors="replace")
    return Path(path)


def _as_address(content: bytes, kind: str) -> str:
    return f"data:{kind};base64,{base64.b64encode(content).decode()}"


def _downloads(table: Table) -> Iterator[tuple[str, str, str]]:
    for label, suffix in (("CSV", ".csv"), ("LaTeX", ".tex"), ("Markdown", ".md")):
        yield label, suffix, _as_address(table.to_bytes(suffix), "text/plain;charset=utf-8")


def _shortened(table: Table) -> Table:
    if len(table.data) <= _MOST_ROWS_SHOWN:
        return table
    note = f"The first {_MOST_ROWS_SHOWN} of {len(table.data):,} rows; the downloads have all. {table.note}"
    return Table(table.data.head(_MOST_ROWS_SHOWN), table.title, note, table.headings, table.hidden)


def _render(picture: Picture) -> dict[str, str | int]:
    """Give a figure's address and width, or the reason why there is none."""
    import matplotlib

    from ..plots.style import off_screen

    # Outlines keep Japanese labels visible on a machine without the font; the salt keeps the file the same.
    settings = {"svg.fonttype": "path", "svg.hashsalt": "lmmformula"}
    with matplotlib.rc_context(settings), off_screen():  # type: ignore[arg-type]
        try:
            figure = picture.draw()
        except Error as error:
            return {"problem": str(error)}
        image = BytesIO()
        figure.savefig(image, format="svg", dpi=150, metadata={"Date": None, "Creator": None})
    width = round(figure.get_figwidth() * _PIXELS_PER_INCH)
    return {"address": _as_address(image.getvalue(), "image/svg+xml"), "width": width}


def _typeset(paragraph: str) -> Iterator[tuple[str, str]]:
    """Split a paragraph into pieces, each with the tag that APA style gives it, if any."""
    marks = r"(?<![\w$])(?P<i>M|SD|N|n|t|r|b)(?=[₁₂]? = |\(\d)|(?<=BF)(?P<sub>incl|excl)"
    start = 0
    for found in re.finditer(marks, paragraph):
        yield "", paragraph[start : found.start()]
        yield found.lastgroup or "", found[0]
        start = found.end()
    yield "", paragraph[start:]
