"""A Word document in APA style, into which users' text only ever goes as plain runs."""

import math
import re
from collections.abc import Sequence
from datetime import UTC, datetime
from io import BytesIO
from typing import Any

import docx
from docx.enum.style import WD_STYLE_TYPE
from docx.enum.text import WD_ALIGN_PARAGRAPH
from docx.oxml import OxmlElement
from docx.oxml.ns import qn
from docx.shared import Inches, Pt, RGBColor

from ..io.files import AUTHOR
from .typesetting import typeset

_WIDTH, _HEIGHT = 6.25, 7.0  # of a table or figure, in inches, on letter paper and on A4
_CHARACTER, _PADDING = 0.07, 0.17  # in inches, in a table of 10 points
_LEAST_SHARE = 0.3  # of the room that labels would need to stay on one line
_ROWS_KEPT_TOGETHER = 30
_MINUS = re.compile(r"(?<=[ \[(])-(?=\.?\d)")
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
# Each style's size, boldness, and space before and after, in points.
_STYLES = {
    "Normal": (12, False, 0, 6),
    "Title": (14, True, 0, 10),
    "Heading 1": (12, True, 16, 6),
    "Heading 2": (12, True, 10, 4),
    "Caption": (12, False, 14, 6),
    "Table Text": (10, False, 2, 2),
    "Small Table Text": (8, False, 2, 2),
    "Note": (10, False, 4, 10),
    "Code": (9, False, 0, 6),
}


class WordDocument:
    """Numbers its tables and figures as they are added."""

    def __init__(self, title: str) -> None:
        self._document = docx.Document()
        self._counts = {"Table": 0, "Figure": 0}
        properties, page = self._document.core_properties, self._document.sections[0]
        properties.author = properties.last_modified_by = AUTHOR
        properties.title, properties.comments = _legal(title)[:255], ""
        properties.created = properties.modified = datetime.now(UTC)
        page.left_margin = page.right_margin = Inches(1)
        for name, look in _STYLES.items():
            self._set_style(name, *look)

    def add_text(self, text: str, style: str = "Normal", *, lead: str = "") -> None:
        """`lead` opens the paragraph in bold."""
        paragraph = self._document.add_paragraph(style=style)
        if lead:
            paragraph.add_run(_legal(f"{lead} ")).bold = True
        if style == "Code":
            paragraph.add_run(_legal(text))
        else:
            _add_runs(paragraph, typeset(text))

    def add_table(self, cells: list[list[str]], is_numeric: Sequence[bool], title: str, note: str) -> None:
        """Rule the table above and below, and under the headings in its first row."""
        self._add_caption("Table", title)
        table = self._document.add_table(len(cells), len(is_numeric))
        widths, is_crowded = _column_widths(cells, is_numeric)
        style = self._document.styles["Small Table Text" if is_crowded else "Table Text"].style_id
        table.autofit = False
        for column, width in zip(table.columns, widths, strict=True):
            column.width = Inches(width)
        for place, (row, texts) in enumerate(zip(table.rows, cells, strict=True)):
            is_last = place == len(cells) - 1
            _append(row._tr.get_or_add_trPr(), "cantSplit")
            if not place:
                _append(row._tr.get_or_add_trPr(), "tblHeader")  # repeated on each page
            for cell, text, width, is_number in zip(row.cells, texts, widths, is_numeric, strict=True):
                cell.width, paragraph = Inches(width), cell.paragraphs[0]
                paragraph._p.style = style  # the public setter searches the styles for every cell
                paragraph.alignment = WD_ALIGN_PARAGRAPH.RIGHT if is_number else None
                is_held = bool(note) if is_last else len(cells) <= _ROWS_KEPT_TOGETHER or not place
                paragraph.paragraph_format.keep_with_next = is_held
                _add_runs(paragraph, [("", text)] if place else typeset(text, is_heading=True))
                if is_last or not place:
                    borders = _append(cell._tc.get_or_add_tcPr(), "tcBorders")
                    for side in ("bottom",) if place else ("top", "bottom"):
                        _append(borders, side, val="single", sz="6", color="000000")
        self._add_note(note)

    def add_figure(self, image: bytes, size: tuple[float, float], title: str, note: str) -> None:
        """`size` is in inches."""
        self._add_caption("Figure", title)
        paragraph = self._document.add_paragraph()
        paragraph.paragraph_format.keep_with_next = bool(note)
        width = size[0] * min(1, _WIDTH / size[0], _HEIGHT / size[1])
        shape = paragraph.add_run().add_picture(BytesIO(image), Inches(width))
        shape._inline.docPr.set("descr", _legal(title))  # for screen readers
        self._add_note(note)

    def to_bytes(self) -> bytes:
        self._document.save(content := BytesIO())
        return content.getvalue()

    def _add_caption(self, kind: str, title: str) -> None:
        self._counts[kind] += 1
        paragraph = self._document.add_paragraph(style="Caption")
        paragraph.add_run(f"{kind} {self._counts[kind]}").bold = True
        if title:
            paragraph.add_run(_legal(f"\n{title}")).italic = True

    def _add_note(self, note: str) -> None:
        if note:
            _add_runs(self._document.add_paragraph(style="Note"), [("i", "Note."), *typeset(f" {note}")])

    def _set_style(self, name: str, size: int, is_bold: bool, before: int, after: int) -> None:
        styles = self._document.styles
        style: Any = styles[name] if name in styles else styles.add_style(name, WD_STYLE_TYPE.PARAGRAPH)
        # The template's theme fonts and rules would win over what is set here.
        for element in style.element.xpath("./w:rPr | ./w:pPr/w:pBdr"):
            element.getparent().remove(element)
        style.font.name = "Courier New" if name == "Code" else "Times New Roman"
        style.font.size, style.font.bold, style.font.color.rgb = Pt(size), is_bold, RGBColor(0, 0, 0)
        layout = style.paragraph_format
        layout.space_before, layout.space_after = Pt(before), Pt(after)
        layout.line_spacing = 1.25 if name == "Normal" else 1.0
        layout.keep_with_next = is_bold or name == "Caption"
        layout.alignment = WD_ALIGN_PARAGRAPH.CENTER if name in ("Title", "Heading 1") else None


def _legal(text: str) -> str:
    return _NOT_IN_XML.sub(" ", text)


def _add_runs(paragraph: Any, pieces: Any) -> None:
    for tag, piece in pieces:
        if piece:
            first, *rest = _MINUS.split(_legal(piece))
            run = paragraph.add_run(first)
            for part in rest:  # Word would break the line after an ordinary hyphen
                _append(run._r, "noBreakHyphen")
                run.add_text(part)
            if tag:
                setattr(run.font, "italic" if tag == "i" else "subscript", True)


def _append(parent: Any, tag: str, **attributes: str) -> Any:
    parent.append(
        element := OxmlElement(f"w:{tag}", {qn(f"w:{x}"): value for x, value in attributes.items()})
    )
    return element


def _column_widths(cells: list[list[str]], is_numeric: Sequence[bool]) -> tuple[list[float], bool]:
    """Share the page so that labels wrap before numbers do, and tell whether smaller type is needed."""
    least, wanted = [], []
    for (heading, *texts), is_number in zip(zip(*cells, strict=True), is_numeric, strict=True):
        words = [*heading.split(), *(texts if is_number else " ".join(texts).split())]
        longest = max(map(len, [heading, *texts]))
        shortest = max(min(max(map(len, words), default=1), 24), 0 if is_number else min(longest, 14))
        least.append(_PADDING + _CHARACTER * shortest)
        wanted.append(_PADDING + _CHARACTER * max(min(longest, 80), shortest))
    lowest, highest = math.fsum(least), math.fsum(wanted)
    is_crowded = lowest + _LEAST_SHARE * (highest - lowest) > _WIDTH
    room = _WIDTH * (1.2 if is_crowded else 1)  # in the larger type's inches
    share = min(1, max(0, room - lowest) / max(highest - lowest, 1e-9))
    widths = [low + share * (high - low) for low, high in zip(least, wanted, strict=True)]
    return [width * _WIDTH / math.fsum(widths) for width in widths], is_crowded
