"""Put a write-up into a Word file: the text first, as in a manuscript, then its tables and figures."""

from collections.abc import Mapping, Sequence

from ..errors import Error
from .scripts import Script
from .word_document import WordDocument
from .write_up import Section, WriteUp, shortened

_DOTS_PER_INCH = 220


def as_word_report(write_up: WriteUp, text: Mapping[str, Sequence[str]], script: Script) -> bytes:
    document, verdict = WordDocument(write_up.title), write_up.verdict
    document.add_text(write_up.title, "Title")
    for formula in write_up.formulas:
        document.add_text(formula, "Code")
    document.add_text(" ".join(verdict.details), "Note", lead=verdict.headline)
    for caution in verdict.cautions:
        document.add_text(caution, "Note", lead="Caution.")
    for heading, paragraphs in text.items():
        document.add_text(heading, "Heading 1")
        for paragraph in paragraphs:
            document.add_text(paragraph)
    document.add_text("Tables and Figures", "Heading 1")
    for section in write_up.filled_sections:
        _add_section(document, section)
    document.add_text("Script", "Heading 1")
    document.add_text(script.remark)
    document.add_text(script.text.rstrip(), "Code")
    return document.to_bytes()


def _add_section(document: WordDocument, section: Section) -> None:
    document.add_text(section.title, "Heading 2")
    for paragraph in section.paragraphs:
        document.add_text(paragraph)
    for table in map(shortened, section.tables.values()):
        document.add_table(table.cells(), table.is_numeric, table.title, table.note)
    for picture in section.pictures:
        try:
            document.add_figure(*picture.render("png", _DOTS_PER_INCH), picture.title, picture.caption)
        except Error as error:
            document.add_text(f"“{picture.title}” is not shown: {error}", "Note")
