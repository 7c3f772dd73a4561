"""Find the data files that a path, a folder or a pattern stands for."""

import glob
import os
import re
from pathlib import Path

from ..errors import DataError, did_you_mean, list_some, warn
from .files import PathLike
from .format_registry import formats

_DATA_FILE = re.compile(r"(?P<stem>.+?)\.(?P<kind>\w+)(\.(gz|bz2|xz|zst|zip))?", re.IGNORECASE)


def find_files(path: PathLike) -> list[Path]:
    """List the files that `read` would read for a file, folder or pattern, in the order of their names."""
    text = os.path.expanduser(path)
    if re.match(r"[a-zA-Z][a-zA-Z0-9+]+://", text):
        raise DataError(f"'{text}' is an address, and only local files are read. Download the file first.")
    if not text or "\n" in text:
        raise DataError(
            "data given as text must be the path of a file, a folder or a pattern such as '*.csv'."
        )
    if os.path.isdir(text):
        files = _data_files(text)
    elif os.path.exists(text):
        return [Path(text)]
    elif re.search(r"[*?[]", text):
        files = [file for file in map(Path, glob.glob(text, recursive=True)) if _is_visible_file(file)]
        if not files:
            raise DataError(f"no file matches '{text}'. The working folder is '{Path.cwd()}'.")
    else:
        folder, name = os.path.split(text)
        nearest = did_you_mean(name, glob.glob("*", root_dir=folder or None))
        raise DataError(f"there is no file '{text}'.{nearest or f" The working folder is '{Path.cwd()}'."}")
    return sorted(files, key=lambda file: re.sub(r"[0-9]+", lambda digits: digits[0].zfill(20), str(file)))


def _is_visible_file(file: Path) -> bool:
    # Excel keeps a lock file, ~$name, beside an open workbook.
    return file.is_file() and not file.name.startswith((".", "~$"))


def _data_files(folder: str) -> list[Path]:
    is_aside = {suffix: format.may_be_aside for format in formats() for suffix in format.suffixes}
    found = {
        file: match
        for file in Path(folder).glob("*")
        if _is_visible_file(file) and (match := _DATA_FILE.fullmatch(file.name))
        if match["kind"].lower() in is_aside
        and match["stem"].casefold() not in ("readme", "license", "licence")
    }
    if main := {file: match for file, match in found.items() if not is_aside[match["kind"].lower()]}:
        named = {match["stem"] for match in main.values()}
        if others := sorted(file.name for file, match in found.items() if match["stem"] not in named):
            warn(
                f"'{folder}': files of other kinds were left out ({list_some(others)}). A pattern chooses "
                "files."
            )
        found = main
    kinds = sorted({match["kind"].lower() for match in found.values()})
    if not kinds:
        raise DataError(
            f"the folder '{folder}' holds no data files. For subfolders, use '{folder}/**/*.csv'."
        )
    stems = {match["stem"] for match in found.values()}
    if len(stems) < len(found):
        raise DataError(
            f"the folder '{folder}' holds files of the same name in several formats ({list_some(kinds)}), "
            f"which may be copies. Choose with a pattern, such as '{os.path.join(folder, '*.' + kinds[0])}'."
        )
    return list(found)
