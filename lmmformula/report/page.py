"""Put a write-up into one HTML file that needs no network and runs no script."""

import base64
import re
from collections.abc import Iterator, Mapping, Sequence
from importlib import resources

import jinja2

from .. import __version__
from ..errors import Error
from .scripts import Script
from .tables import Table
from .typesetting import typeset
from .write_up import Picture, WriteUp, shortened

_PIXELS_PER_INCH = 96


def as_page(write_up: WriteUp, text: Mapping[str, Sequence[str]], script: Script) -> bytes:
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
        shortened=shortened,
        as_address=_as_address,
        typeset=typeset,
    )
    return page.encode("utf-8", "replace")


def _as_address(content: bytes, kind: str) -> str:
    return f"data:{kind};base64,{base64.b64encode(content).decode()}"


def _downloads(table: Table) -> Iterator[tuple[str, str, str]]:
    for label, suffix in (("CSV", ".csv"), ("LaTeX", ".tex"), ("Markdown", ".md")):
        yield label, suffix, _as_address(table.to_bytes(suffix), "text/plain;charset=utf-8")


def _render(picture: Picture) -> dict[str, str | int]:
    """Give a figure's address and width, or the reason why there is none."""
    try:
        image, (width, _) = picture.render("svg", 150)
    except Error as error:
        return {"problem": str(error)}
    return {"address": _as_address(image, "image/svg+xml"), "width": round(width * _PIXELS_PER_INCH)}
