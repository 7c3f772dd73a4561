"""Write a report in the format that its name asks for."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from ..io.files import PathLike, check_report_path, write_atomically
from .scripts import Script
from .write_up import WriteUp


def write_report(
    path: PathLike, write_up: WriteUp, text: Mapping[str, Sequence[str]], script: Script, inputs: list[Path]
) -> Path:
    """Draw the figures and write the file. `text` maps headings to paragraphs."""
    if check_report_path(path, inputs).suffix.lower() == ".docx":
        from .word_report import as_word_report

        content = as_word_report(write_up, text, script)
    else:
        from .page import as_page

        content = as_page(write_up, text, script)
    with write_atomically(path, inputs) as temporary:
        temporary.write_bytes(content)
    return Path(path)
