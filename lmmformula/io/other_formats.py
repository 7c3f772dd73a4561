"""Refuse by name the files that are not read, each with the way to get a table out of it."""

import re
from pathlib import Path

from ..errors import DataError, list_some
from .unpacking import archive_members

_AS_CSV = "Export the data as CSV."
_UNPACK = "Unpack it, and give the folder or one file."
_BINARY = [
    (
        rb"MATLAB 7\.3",
        "a MATLAB file of version 7.3",
        "In MATLAB, use writetable(), or save the columns with save(name, '-v7').",
    ),
    (rb"\x89HDF\r\n", "an HDF5 or netCDF file", f"If it is a saved fit, open it with lmm.load. {_AS_CSV}"),
    (rb"\x80[\x02-\x05]", "a Python pickle, such as PsychoPy's .psydat", "Read the CSV file of that run."),
    (rb"\x93NUMPY", "a NumPy array", "Load it with numpy.load, and pass a mapping of named columns."),
    (rb"ARROW1|FEA1", "a Feather file", "Pass pandas.read_feather(path)."),
    (rb"SQLite format 3", "an SQLite database", "Pass the table that pandas.read_sql gives."),
    (rb"\x00{12}\xc2\xea\x81\x60|HEADER RECORD\*{7}", "a SAS file", "Pass pandas.read_sas(path)."),
    (rb"(?s).{0,250}SPSS PORT FILE", "an SPSS portable file", "In SPSS, save it as .sav."),
    (rb"SR_RESEARCH", "an EyeLink recording", "Export a trial report from Data Viewer."),
    (rb"7z\xbc\xaf|Rar!\x1a|(?s:.{257})ustar", "a 7z, RAR or tar archive", _UNPACK),
    (rb"%PDF", "a PDF document", _AS_CSV),
    (rb"\x89PNG|\xff\xd8\xff|GIF8[79]a", "an image", "Give the file that holds the data."),
]
_TEXT = [
    (rb"(?i)\s*<(!doctype|\?xml|html|table)", "a web page or XML", _AS_CSV),
    (rb"\s*\{\\rtf", "an RTF document", "Save it as plain text."),
    (rb"# Created by Octave", "Octave's text for MATLAB data", "Save it with save('-v7', name)."),
    (rb"\s*Subjects incorporated to date", "DMDX's .azk output", "Make a table of it with Analyze."),
    (rb"[0-9.]+ \t(DATA|EXP|WARNING|INFO|DEBUG) \t", "a PsychoPy log", "Read the CSV file of that run."),
]
_ARCHIVED = {
    "word/document.xml": ("a Word document", "Copy its table into a workbook."),
    "Index/Document.iwa": ("an Apple Numbers document", "Export it to Excel or CSV."),
    "outputViewer0000000000.xml": ("SPSS's output, not its data", "Give the .sav file."),
}
# These begin as Excel's older workbooks do, so only the name tells them apart.
_EPRIME = re.compile(r"\.(edat|emrg)[23]?", re.IGNORECASE)


def refuse_other_binary(content: bytes, file: Path) -> None:
    if _EPRIME.fullmatch(file.suffix):
        raise _refusal("E-Prime's binary data", "Read the run's .txt log, or export text from E-DataAid.")
    _refuse_listed(content, _BINARY)
    if file.suffix.lower() == ".mat" and b"\0" in content[:4]:  # it has no signature
        raise _refusal("a MATLAB file of version 4", "In MATLAB, save the columns with save(name, '-v7').")


def refuse_archive(content: bytes) -> None:
    """For a zip archive that no format has recognised."""
    if members := archive_members(content):
        for member in _ARCHIVED.keys() & members:
            raise _refusal(*_ARCHIVED[member])
        raise DataError(f"the archive holds {len(members)} files ({list_some(members)}). {_UNPACK}")


def refuse_other_text(content: bytes) -> None:
    _refuse_listed(content, _TEXT)
    if len(re.findall(rb"[\x01-\x08\x0e-\x19]", content[:2000])) > 5:
        raise DataError(f"the file is not text, or any kind of data file that is read. {_AS_CSV}")


def _refuse_listed(content: bytes, kinds: list[tuple[bytes, str, str]]) -> None:
    for signature, name, remedy in kinds:
        if re.match(signature, content[:1000]):
            raise _refusal(name, remedy)


def _refusal(name: str, remedy: str) -> DataError:
    return DataError(f"the file is {name}, which is not read. {remedy}")
